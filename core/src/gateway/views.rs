//! The gateway as each caller sees it: a pool of only what they may use, with their own instances in
//! place of `perUser` entries. All that a caller is told comes from their view, so nothing else shows.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::task::TaskTracker;

use super::access::Rules;
use super::forward::blame;
use super::listener::Listener;
use super::resources::Directory;
use crate::catalog::Patterns;
use crate::catalog::names::could_own;
use crate::config::for_user;
use crate::options::{Instance, Places};
use crate::server::User;
use crate::{Client, ClientOptions, Error, ErrorCode, Pool, ServerConfig, State};

/// An instance's `idleTimeout`, unless its entry has one.
const IDLE: Duration = Duration::from_secs(600);
/// A user who sends nothing for this long, and has nothing running, is forgotten.
const ABSENCE: Duration = Duration::from_secs(3600);
/// How soon a user's `envFile` is looked for again.
const RETRY: Duration = Duration::from_secs(5);

pub(super) struct View {
    /// The servers of which the caller may use some tool or prompt, with only those.
    pub pool: Pool,
    /// Those of which they may use everything. Resources and instructions go with that.
    pub whole: Pool,
    pub directory: Directory,
    /// What it was made by. A gateway with no settings has no rules.
    pub rules: Option<(Arc<Rules>, Patterns)>,
    instances: Vec<Client>,
    departing: TaskTracker,
}

pub(super) struct Views {
    pool: Pool,
    listener: Arc<Listener>,
    /// The whole pool, for a gateway with no settings.
    plain: Arc<View>,
    pub places: Arc<Places>,
    /// Instances that were let go and have not gone yet.
    departing: TaskTracker,
    table: Mutex<Table>,
}

struct Table {
    pool_changes: watch::Receiver<()>,
    rules: watch::Receiver<Option<Arc<Rules>>>,
    seats: HashMap<String, Seat>,
    nameless: Seat,
    /// Callers with the same rights and no instances share a view, and so its catalogue and search index.
    common: HashMap<Patterns, Weak<View>>,
}

/// What is kept for one user.
#[derive(Default)]
struct Seat {
    /// Their view, for a token with these scopes.
    view: Option<(Arc<View>, Vec<String>)>,
    expires: Option<Instant>,
    used: Option<Instant>,
    /// By the id of the entry's client in the pool, with the user as they were when last given it.
    instances: HashMap<u64, (Client, Option<User>)>,
}

impl View {
    /// Whether the caller could use a tool or prompt of this name, if there were one.
    pub(super) fn permits(&self, name: &str) -> bool {
        self.rules.as_ref().is_none_or(|(_, granted)| {
            granted.matches(name) || self.whole.members().iter().any(|it| could_own(it.namespace(), name))
        })
    }

    /// Starts the `wanted` instances that have yet to run. After that each stops and starts by itself.
    pub(super) async fn wake(&self, wanted: impl Fn(&Client) -> bool) {
        let asleep: Vec<_> = self.instances.iter().filter(|it| !it.was_ready() && wanted(it)).collect();
        if asleep.is_empty() {
            return;
        }
        // A successor may need its predecessor's files.
        self.departing.wait().await;
        let attempts = asleep.into_iter().filter_map(|client| {
            let has_hung = client.failure().is_some_and(|cause| cause.code() == ErrorCode::Timeout);
            // It goes on if the caller leaves, and one that has hung before is not waited for again.
            Some(tokio::spawn(client.start_if_needed().connected())).filter(|_| !has_hung)
        });
        Box::pin(join_all(attempts.collect::<Vec<_>>())).await;
    }

    /// As [`wake`](Self::wake), for those of [`whole`](Self::whole).
    pub(super) async fn wake_whole(&self) {
        self.wake(|it| self.rules.as_ref().is_none_or(|(_, granted)| granted.covers(it.namespace()))).await;
    }

    /// Why an instance that might have this name could not be started.
    pub(super) fn failure_behind(&self, name: &str) -> Option<Error> {
        let mut failed =
            self.instances.iter().filter(|it| !it.was_ready() && could_own(it.namespace(), name));
        failed.find_map(|it| Some(blame(it.failure()?, it)))
    }
}

impl Views {
    pub(super) fn new(pool: Pool, listener: Arc<Listener>) -> Self {
        let departing = TaskTracker::new();
        // A closed tracker still takes tasks; closing only lets `wait` return.
        departing.close();
        let plain = Arc::new(View {
            pool: pool.clone(),
            whole: pool.clone(),
            directory: Directory::default(),
            rules: None,
            instances: Vec::new(),
            departing: departing.clone(),
        });
        let table = Table {
            pool_changes: pool.changes(),
            rules: listener.rules.subscribe(),
            seats: HashMap::new(),
            nameless: Seat::default(),
            common: HashMap::new(),
        };
        Self { pool, listener, plain, places: Arc::default(), departing, table: table.into() }
    }

    pub(super) fn of(&self, user: Option<&User>) -> Arc<View> {
        if !self.listener.has_rules() {
            return self.plain.clone();
        }
        let mut table = self.table.lock();
        let Some(rules) = self.catch_up(&mut table) else { return self.plain.clone() };
        let Table { seats, nameless, common, .. } = &mut *table;
        let seat = user.map_or(nameless, |user| seats.entry(user.name().to_owned()).or_default());
        let (now, scopes) = (Instant::now(), user.map_or(&[][..], User::scopes));
        seat.used = Some(now);
        if let Some((view, _)) = seat.view.as_ref().filter(|(_, held)| held == scopes)
            && seat.expires.is_none_or(|expires| now < expires)
        {
            return view.clone();
        }
        seat.expires = None;
        let view = self.build(rules, user, seat, common);
        seat.view = Some((view.clone(), scopes.to_vec()));
        view
    }

    /// Stops instances as soon as their entry or their user's right to it goes, and forgets absent users.
    pub(super) async fn follow(&self) {
        let (mut changes, mut rules) = (self.pool.changes(), self.listener.rules.subscribe());
        let _ = rules.wait_for(Option::is_some).await;
        let mut entries = self.entries();
        loop {
            self.catch_up(&mut self.table.lock());
            tokio::select! {
                _ = changes.changed() => {}
                _ = rules.changed() => {}
                () = sleep(ABSENCE) => {}
            }
            self.forget_absent();
            // An entry never runs, so no event tells of its coming. Its going closes its instances.
            let now = self.entries();
            let added = now.iter().filter(|entry| entries.iter().all(|known| known.id() != entry.id()));
            added.for_each(|entry| self.listener.announce_all(entry.host().source()));
            entries = now;
        }
    }

    /// Stops every instance, and waits until all have gone.
    pub(super) async fn close(&self) {
        let seats = std::mem::take(&mut self.table.lock().seats);
        seats.values().flat_map(|seat| seat.instances.values()).for_each(|(client, _)| self.dismiss(client));
        self.departing.wait().await;
    }

    fn entries(&self) -> Vec<Client> {
        self.pool.members().iter().filter(|it| is_per_user(it)).map(Client::unowned).collect()
    }

    /// Drops what a change has outdated, and gives the rules in force.
    fn catch_up(&self, table: &mut Table) -> Option<Arc<Rules>> {
        let is_outdated = table.pool_changes.has_changed().is_ok_and(|it| it)
            || table.rules.has_changed().is_ok_and(|it| it);
        if !is_outdated {
            return table.rules.borrow().clone();
        }
        table.pool_changes.mark_unchanged();
        let rules = table.rules.borrow_and_update().clone()?;
        let entries = self.entries();
        table.common.clear();
        for seat in table.seats.values_mut().chain([&mut table.nameless]) {
            seat.view = None;
            let is_gone = |id: &u64, (client, user): &mut (Client, Option<User>)| {
                entries.iter().all(|entry| entry.id() != *id)
                    || !rules.granted(user.as_ref()).reaches(client.namespace())
            };
            seat.instances.extract_if(is_gone).for_each(|(_, (client, _))| self.dismiss(&client));
        }
        Some(rules)
    }

    fn build(
        &self,
        rules: Arc<Rules>,
        user: Option<&User>,
        seat: &mut Seat,
        common: &mut HashMap<Patterns, Weak<View>>,
    ) -> Arc<View> {
        let granted = rules.granted(user);
        if let Some(view) = common.get(&granted).and_then(Weak::upgrade) {
            return view;
        }
        let (mut clients, mut instances) = (self.pool.members(), Vec::new());
        clients.retain(|client| granted.reaches(client.namespace()));
        for client in clients.iter_mut().filter(|client| is_per_user(client)) {
            *client = self.instance(client, user, seat);
            instances.push(client.clone());
        }
        let pool = self.pool.view(&clients, granted.clone());
        clients.retain(|client| granted.covers(client.namespace()));
        let view = Arc::new(View {
            pool,
            whole: self.pool.view(&clients, granted.clone()),
            directory: Directory::default(),
            rules: Some((rules, granted.clone())),
            instances,
            departing: self.departing.clone(),
        });
        if view.instances.is_empty() {
            common.insert(granted, Arc::downgrade(&view));
        }
        view
    }

    fn instance(&self, entry: &Client, user: Option<&User>, seat: &mut Seat) -> Client {
        if let Some((client, holder)) = seat.instances.get_mut(&entry.id()) {
            *holder = user.cloned();
            return client.clone();
        }
        // For a caller with no name it keeps `perUser`, and so fails with the reason.
        let mut options =
            user.map_or_else(|| entry.options().clone(), |it| for_user(entry.options(), it.name()));
        options.instance =
            user.map(|it| Instance { user: it.name().to_owned(), places: self.places.clone() });
        options.idle_timeout.get_or_insert(IDLE);
        let client = Client::new(ClientOptions { persistent: false, ..options });
        client.set_handler(self.listener.clone());
        if matches!(client.options().config, ServerConfig::Invalid(_)) {
            seat.expires = Some(Instant::now() + RETRY);
        } else {
            seat.instances.insert(entry.id(), (client.clone(), user.cloned()));
        }
        client
    }

    fn forget_absent(&self) {
        let mut table = self.table.lock();
        let is_absent = |_: &String, seat: &mut Seat| {
            seat.used.is_none_or(|used| used.elapsed() >= ABSENCE)
                && seat.instances.values().all(|(client, _)| client.state() != State::Ready)
        };
        for (client, _) in
            table.seats.extract_if(is_absent).flat_map(|(_, seat)| seat.instances.into_values())
        {
            // Were its user told, their client would list again and so start it.
            self.listener.forget(&client);
            self.dismiss(&client);
        }
        table.common.retain(|_, view| view.strong_count() > 0);
    }

    fn dismiss(&self, client: &Client) {
        self.departing.spawn(client.stop());
    }
}

fn is_per_user(client: &Client) -> bool {
    client.options().per_user == Some(true)
}
