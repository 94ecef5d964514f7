//! Many servers: parallel start, isolation, status and routing. Depends on `client` and `tools`.

mod frameworks;
mod options;
mod roster;
mod routing;
mod search;
mod survey;
mod tasks;
mod view;
mod watch;

use std::fmt;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use indexmap::{IndexMap, IndexSet};
use parking_lot::Mutex;

pub use self::frameworks::ApprovalRule;
pub use self::options::PoolOptions;
use self::roster::{Change, Roster};
use self::routing::Routing;
use self::search::Finder;
pub(crate) use self::search::Step;
pub use self::survey::ServerStatus;
pub use self::watch::ConfigWatch;
use crate::json::Object;
use crate::link::printable;
use crate::tools::{Budget, Builtin};
use crate::{
    Client, ClientOptions, Error, ErrorCode, Event, EventKind, Handler, Level, RequestKind, Result, Source,
    State,
};

/// Clients of several servers, of which any may fail without harm to the rest. Clones share it.
///
/// Dropping the last clone stops every server whose [`Client`] nobody else holds.
#[derive(Clone)]
pub struct Pool(Arc<Inner>);

struct Inner {
    roster: Mutex<Roster>,
    /// Held by `connect_all`, and by `reload`.
    connecting: tokio::sync::Mutex<()>,
    /// Touched whenever a view of the pool goes out of date.
    changes: tokio::sync::watch::Sender<()>,
    routing: Routing,
    finder: Finder,
    budget: Option<Arc<Budget>>,
    /// Names in approval rules that have not been looked for among the tools yet.
    unconfirmed: Mutex<IndexSet<String>>,
}

impl Pool {
    /// A pool that has started nothing yet.
    pub fn new(options: PoolOptions) -> Self {
        let budget = options.result_budget.map(Budget::new).map(Arc::new);
        Self(Arc::new(Inner {
            roster: Roster { options, ..Roster::default() }.into(),
            connecting: tokio::sync::Mutex::default(),
            changes: tokio::sync::watch::Sender::default(),
            routing: Routing::new(budget.iter().map(|_| Builtin::ReadResult.name()).collect()),
            finder: Finder::default(),
            budget,
            unconfirmed: Mutex::default(),
        }))
    }

    /// Sets who takes the events and answers the requests of every server.
    pub fn set_handler(&self, handler: Arc<dyn Handler>) {
        let mut roster = self.0.roster.lock();
        roster.members.values().for_each(|client| client.set_handler(handler.clone()));
        roster.handler = Some(handler);
    }

    /// Connects, in parallel, every server that is not connected. One that fails is logged and skipped.
    /// The only error is that another such call is under way.
    pub async fn connect_all(&self) -> Result<()> {
        self.change_alone(Change::Fill).await
    }

    /// Stops every server, whoever else holds its client, waits until all have gone, and empties the pool.
    pub async fn disconnect_all(&self) {
        drop(self.change(Change::Empty));
        let departing = join_all(self.0.roster.lock().departing.iter().map(|(_, gone)| gone.clone()));
        departing.await;
    }

    /// With `None`, restarts the configured servers and forgets added ones. With a new list,
    /// touches only the servers that were added, removed or changed, or are not connected.
    pub async fn reload(&self, servers: Option<Vec<ClientOptions>>) -> Result<()> {
        self.change_alone(servers.map_or(Change::Restart(None), Change::Replace)).await
    }

    /// As `reload(None)`, but from a list that replaces the configured one.
    #[doc(hidden)]
    pub async fn restart_from(&self, servers: Vec<ClientOptions>) -> Result<()> {
        self.change_alone(Change::Restart(Some(servers))).await
    }

    /// Adds and connects a server. False if it is turned off, its name is taken or connecting fails.
    pub async fn add_server(&self, server: ClientOptions) -> bool {
        self.change(Change::Add(server.into())).await.connected > 0
    }

    /// Stops a server and waits until it has gone. False if the pool has none by that name.
    pub async fn remove_server(&self, name: &str) -> bool {
        self.change(Change::Remove(name.to_owned())).await.left > 0
    }

    /// The name of each member and configured server, and whether `add_server` would find it taken.
    #[doc(hidden)]
    pub fn names(&self) -> IndexMap<String, bool> {
        let roster = self.0.roster.lock();
        let names = roster.members.keys().chain(roster.options.servers.iter().map(|server| &server.name));
        names.map(|name| (name.clone(), roster.is_taken(name))).collect()
    }

    /// The client of a server that connected, even if it has dropped since.
    pub fn client(&self, name: &str) -> Option<Client> {
        self.0.roster.lock().members.get(name).filter(|client| client.was_ready()).cloned()
    }

    /// The clients of all servers that connected, in the config's order.
    pub fn clients(&self) -> Vec<Client> {
        self.members().into_iter().filter(Client::was_ready).collect()
    }

    /// Every server's client, those that failed or are still starting included.
    pub fn members(&self) -> Vec<Client> {
        self.0.roster.lock().members.values().cloned().collect()
    }

    /// Why each server failed that could not be connected, or does not answer a listing, by name.
    pub fn failures(&self) -> IndexMap<String, Error> {
        let failure = |client: &Client| if client.was_ready() { client.trouble() } else { client.failure() };
        self.members()
            .iter()
            .filter_map(|client| Some((client.name().to_owned(), failure(client)?)))
            .collect()
    }

    /// Logs what concerns no one server.
    fn log(&self, level: Level, text: impl fmt::Display) {
        let handler = {
            let Roster { options, handler, .. } = &*self.0.roster.lock();
            handler
                .clone()
                .filter(|_| options.quiet != Some(true) || options.handles.contains(&RequestKind::Log))
        };
        let params = Object::new().value("level", &level).text("message", &printable(&text.to_string()));
        let event = Event { kind: EventKind::Log, params: params.finish() };
        // A log that finds no room is dropped, which is no failure.
        let _ = handler.map(|handler| handler.notify(&Source::pool(), event));
    }

    async fn change_alone(&self, change: Change) -> Result<()> {
        let busy = |_| Error::new(ErrorCode::ConnectionFailed, "Already connecting to servers");
        let _only_one = self.0.connecting.try_lock().map_err(busy)?;
        self.change(change).await;
        Ok(())
    }

    /// Changes the roster at once, waits until who left has gone, and only then starts who came: a
    /// successor may need its predecessor's port or files. Changes to other servers wait for none of that.
    fn change(&self, change: Change) -> BoxFuture<'static, Changed> {
        let (plan, in_the_way) = {
            let mut roster = self.0.roster.lock();
            let plan = roster.apply(change);
            self.0.changes.send_replace(());
            plan.starting.iter().filter(|client| roster.starts(client)).for_each(Client::expect);
            let departing = &mut roster.departing;
            departing.retain(|(_, gone)| gone.clone().now_or_never().is_none());
            departing
                .extend(plan.leaving.iter().map(|it| (it.name().to_owned(), it.stop().boxed().shared())));
            let is_touched =
                |name: &str| plan.leaving.iter().chain(&plan.starting).any(|it| it.name() == name);
            let in_the_way =
                departing.iter().filter(|(name, _)| is_touched(name)).map(|(_, gone)| gone.clone());
            let in_the_way: Vec<_> = in_the_way.collect();
            (plan, in_the_way)
        };
        for client in &plan.repeated {
            client.host().log(Level::Warning, "Several servers have this name; the last one is used");
        }
        let replaces = !in_the_way.is_empty() && !plan.starting.is_empty();
        let (pool, starting, left) = (Arc::downgrade(&self.0), plan.starting, plan.leaving.len());
        let rest = Box::pin(async move {
            join_all(in_the_way).await;
            // The attempts start under the roster's lock, so none can revive a server that was just removed.
            let attempts: Vec<_> = pool.upgrade().map_or_else(Vec::new, |pool| {
                let roster = pool.roster.lock();
                starting.iter().filter(|client| roster.starts(client)).map(connect).collect()
            });
            Changed { left, connected: join_all(attempts).await.into_iter().filter(|ok| *ok).count() }
        });
        // What has been stopped gets its successor, even if the caller leaves.
        if replaces { tokio::spawn(rest).map(Result::unwrap_or_default).boxed() } else { rest }
    }
}

/// How many servers a change stopped, and how many of those that it wanted running are.
#[derive(Default)]
struct Changed {
    left: usize,
    connected: usize,
}

fn connect(client: &Client) -> impl Future<Output = bool> + Send + use<> {
    let (attempt, client) = (client.start_if_needed(), client.unowned());
    async move {
        let outcome = attempt.connected().await;
        if let Err(error) = &outcome
            && client.state() != State::Closed
        {
            client.host().log(Level::Error, error);
        }
        outcome.is_ok()
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.members()).finish()
    }
}
