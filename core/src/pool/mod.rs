//! Many servers: parallel start, isolation, status and routing. Depends on `client` and `tools`.

mod options;
mod routing;
mod survey;

use std::fmt;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, join_all};
use indexmap::IndexMap;
use parking_lot::Mutex;

pub use self::options::PoolOptions;
use self::routing::Routing;
pub use self::survey::ServerStatus;
use crate::{Client, ClientOptions, Error, ErrorCode, Handler, Level, Result, State};

/// Clients of several servers, of which any may fail without harm to the rest. Clones share it.
///
/// Dropping the last clone stops every server whose [`Client`] nobody else holds.
#[derive(Clone)]
pub struct Pool(Arc<Inner>);

struct Inner {
    roster: Mutex<Roster>,
    /// Held by `connect_all`, and by `reload`.
    connecting: tokio::sync::Mutex<()>,
    routing: Routing,
}

struct Roster {
    options: PoolOptions,
    members: IndexMap<String, Client>,
    /// Servers that were let go and may not have gone yet.
    departing: Vec<Shared<BoxFuture<'static, ()>>>,
    handler: Option<Arc<dyn Handler>>,
}

impl Roster {
    fn admit(&self, options: ClientOptions) -> Client {
        let client = Client::new(options);
        self.handler.clone().into_iter().for_each(|handler| client.set_handler(handler));
        client
    }

    /// The configured servers by name, with whether that name was repeated.
    fn configured(&self) -> IndexMap<String, (ClientOptions, bool)> {
        let mut servers = IndexMap::new();
        for server in &self.options.servers {
            let repeated = servers.contains_key(&server.name);
            servers.insert(server.name.clone(), (self.options.complete(server.clone()), repeated));
        }
        servers
    }

    /// Admits the configured servers that are not members, and puts all in the config's order.
    fn fill(&mut self) {
        let mut others = std::mem::take(&mut self.members);
        for (name, (options, repeated)) in self.configured() {
            let client = others.shift_remove(&name).unwrap_or_else(|| self.admit(options));
            if repeated && client.state() == State::Idle {
                client.host().log(Level::Warning, "Several servers have this name; the last one is used");
            }
            self.members.insert(name, client);
        }
        self.members.extend(others);
    }

    /// Stops the members that `leaves` picks. The future ends when they have gone.
    fn dismiss(&mut self, leaves: &dyn Fn(&Client) -> bool) -> impl Future<Output = ()> + Send + use<> {
        self.departing.retain(|gone| gone.peek().is_none());
        let mut leaving = Vec::new();
        self.members.retain(|_, client| {
            let stays = !leaves(client);
            if !stays {
                leaving.push(client.stop().boxed().shared());
            }
            stays
        });
        self.departing.extend(leaving.iter().cloned());
        join_all(leaving).map(drop)
    }
}

impl Pool {
    /// A pool that has started nothing yet.
    pub fn new(options: PoolOptions) -> Self {
        let roster = Roster { options, members: IndexMap::new(), departing: Vec::new(), handler: None };
        Self(Arc::new(Inner {
            roster: roster.into(),
            connecting: tokio::sync::Mutex::default(),
            routing: Routing::default(),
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
        let _only_one = self.take_turn()?;
        self.connect_members().await;
        Ok(())
    }

    /// Stops every server, whoever else holds its client, waits until all have gone, and empties the pool.
    pub async fn disconnect_all(&self) {
        let departing = {
            let mut roster = self.0.roster.lock();
            drop(roster.dismiss(&|_| true));
            roster.departing.clone()
        };
        join_all(departing).await;
    }

    /// With `None`, restarts the configured servers and forgets added ones. With a new list,
    /// touches only the servers that were added, removed or changed, or are not connected.
    pub async fn reload(&self, servers: Option<Vec<ClientOptions>>) -> Result<()> {
        let _only_one = self.take_turn()?;
        let gone = {
            let mut roster = self.0.roster.lock();
            let restart_all = servers.map(|servers| roster.options.servers = servers).is_none();
            let configured = roster.configured();
            roster.dismiss(&|client| {
                restart_all
                    || configured.get(client.name()).is_none_or(|(options, _)| options != client.options())
            })
        };
        gone.await;
        self.connect_members().await;
        Ok(())
    }

    /// Adds and connects a server. False if its name is taken or connecting fails.
    pub async fn add_server(&self, server: ClientOptions) -> bool {
        let connecting = {
            let mut roster = self.0.roster.lock();
            if roster
                .members
                .get(&server.name)
                .is_some_and(|client| client.was_ready() || client.state() == State::Connecting)
            {
                return false;
            }
            drop(roster.dismiss(&|client| client.name() == server.name));
            let client = roster.admit(roster.options.complete(server));
            roster.members.insert(client.name().to_owned(), client.clone());
            connect(&client)
        };
        connecting.await
    }

    /// Stops a server and waits until it has gone. False if the pool has none by that name.
    pub async fn remove_server(&self, name: &str) -> bool {
        let (known, gone) = {
            let mut roster = self.0.roster.lock();
            (roster.members.contains_key(name), roster.dismiss(&|client| client.name() == name))
        };
        gone.await;
        known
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
        let failure = |client: &Client| if client.was_ready() { client.stall() } else { client.failure() };
        self.members()
            .iter()
            .filter_map(|client| Some((client.name().to_owned(), failure(client)?)))
            .collect()
    }

    fn take_turn(&self) -> Result<tokio::sync::MutexGuard<'_, ()>> {
        self.0
            .connecting
            .try_lock()
            .map_err(|_| Error::new(ErrorCode::ConnectionFailed, "Already connecting to servers"))
    }

    /// The attempts start under the roster's lock, so none can revive a server that was just removed.
    async fn connect_members(&self) {
        let attempts: Vec<_> = {
            let mut roster = self.0.roster.lock();
            roster.fill();
            roster.members.values().map(connect).collect()
        };
        join_all(attempts).await;
    }
}

fn connect(client: &Client) -> impl Future<Output = bool> + Send + use<> {
    let (attempt, client) = (client.start(), client.unowned());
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
