//! One server: connecting, negotiation, requests, timeouts, handlers and lists.
//! Depends on `transport`, `link` and `wire`.

mod answers;
mod call;
mod connection;
mod gate;
mod incoming;
mod life;
mod listing;
mod lists;
mod methods;
mod negotiate;
mod notifications;
mod open;
mod pending;
mod questions;
mod rounds;
mod session;
mod setup;
mod subscriptions;
mod terms;

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

pub use self::call::CallOptions;
pub(crate) use self::call::Relay;
use self::connection::Connection;
pub use self::life::State;
use self::life::{Life, Waiter};
pub use self::listing::Listing;
use self::setup::Setup;
pub use self::terms::Handshake;
use crate::link::Host;
use crate::{ClientOptions, Error, Handler, Level, RequestKind, Result, Root};

/// A client of one server. Clones share it, and dropping the last one starts the shutdown.
///
/// Its async methods need a tokio runtime with I/O and time enabled. Dropping a call's future cancels the call.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    _owner: Option<Arc<Owner>>,
}

struct Shared {
    setup: Arc<Setup>,
    life: Mutex<Option<Arc<Life>>>,
}

struct Owner(Arc<Shared>);

impl Drop for Owner {
    fn drop(&mut self) {
        let life = self.0.life.lock().clone();
        life.inspect(|life| life.end());
    }
}

impl Client {
    /// A client that has not connected yet.
    pub fn new(options: ClientOptions) -> Self {
        let shared = Arc::new(Shared { setup: Arc::new(Setup::new(options)), life: Mutex::default() });
        Self { _owner: Some(Arc::new(Owner(shared.clone()))), shared }
    }

    /// The same client, without keeping its server running.
    #[must_use]
    #[doc(hidden)]
    pub fn unowned(&self) -> Self {
        Self { shared: self.shared.clone(), _owner: None }
    }

    /// A number that no other client in this process has.
    pub fn id(&self) -> u64 {
        self.host().source().id
    }

    /// The server's name.
    pub fn name(&self) -> &str {
        &self.options().name
    }

    /// The options that it was made with.
    pub fn options(&self) -> &ClientOptions {
        &self.shared.setup.options
    }

    /// Sets who takes its events and answers its requests.
    pub fn set_handler(&self, handler: Arc<dyn Handler>) {
        self.host().set_handler(handler);
    }

    /// Adds to what the handler takes care of. A capability that a handshake has already
    /// settled applies from the next connection, and a warning says so.
    pub fn handle(&self, kinds: &[RequestKind]) {
        self.redeclare(|| self.host().add_handles(kinds));
    }

    /// Connects, unless it is connected. Concurrent callers share one attempt, which is given up when all have left.
    pub async fn connect(&self) -> Result<()> {
        self.start().connected().await
    }

    /// Stops the server or ends the session, whoever else holds the client, and waits until that is done.
    pub async fn disconnect(&self) {
        self.stop().await;
    }

    /// Whether calls can be made.
    pub fn connected(&self) -> bool {
        self.connection().is_some()
    }

    /// Where it stands.
    pub fn state(&self) -> State {
        self.life().map_or(State::Idle, |life| life.state())
    }

    /// Why it is faulted or reconnecting.
    pub fn failure(&self) -> Option<Error> {
        self.life()?.failure()
    }

    /// What the server said of itself, while connected.
    pub fn handshake(&self) -> Option<Handshake> {
        Some(self.connection()?.terms().handshake.clone())
    }

    /// The roots on offer.
    pub fn roots(&self) -> Vec<Root> {
        self.shared.setup.roots.lock().clone().unwrap_or_default()
    }

    pub(crate) fn start(&self) -> Waiter {
        let mut life = self.shared.life.lock();
        let running = life.clone().filter(|life| !matches!(life.state(), State::Closed | State::Faulted));
        let running = running.unwrap_or_else(|| Life::begin(self.shared.setup.clone(), life.as_deref()));
        *life = Some(running.clone());
        Waiter::new(running)
    }

    /// Starts the shutdown at once. The future ends when the server has gone, and may be dropped.
    pub(crate) fn stop(&self) -> impl Future<Output = ()> + Send + use<> {
        self.shared.setup.subscriptions.lock().clear();
        let life = self.life().inspect(|life| life.end());
        async move {
            if let Some(life) = life {
                life.gone().await;
            }
        }
    }

    /// Whether its latest `connect` succeeded, whatever has happened since.
    pub(crate) fn was_ready(&self) -> bool {
        self.life().is_some_and(|life| life.was_ready())
    }

    pub(crate) fn host(&self) -> &Host {
        &self.shared.setup.host
    }

    fn life(&self) -> Option<Arc<Life>> {
        self.shared.life.lock().clone()
    }

    fn connection(&self) -> Option<Arc<Connection>> {
        self.shared.life.lock().as_ref()?.connection()
    }

    /// Makes a change that may need another capability.
    fn redeclare(&self, change: impl FnOnce()) {
        let setup = &self.shared.setup;
        let fixed =
            self.connection().map(|connection| connection.terms()).filter(|terms| !terms.is_stateless());
        let declared = || fixed.as_ref().map(|terms| setup.capabilities(terms.revision()));
        let before = declared();
        change();
        if declared() != before {
            let advice = "The server learns of this capability at the next connect; to have it from the start, pass it in the options";
            self.host().log(Level::Warning, advice);
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("name", &self.name()).field("state", &self.state()).finish()
    }
}
