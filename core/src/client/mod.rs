//! The public face of one server: its lifecycle, and what can be asked of it.
//! Depends on `member` and `session`.

mod methods;
mod skills;
mod tasks;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::future::BoxFuture;

use crate::auth::SignOut;
use crate::catalog::{List, Shelf};
use crate::link::Host;
use crate::member::{Member, Waiter};
use crate::session::{Known, Setup};
use crate::{ClientOptions, Error, Handler, Handshake, Level, RequestKind, Result, Root, State};

/// A client of one server. Clones share it, and dropping the last one starts the shutdown.
///
/// Its async methods need a tokio runtime with I/O and time enabled. Dropping a call's future cancels the call.
#[derive(Clone)]
pub struct Client {
    member: Arc<Member>,
    _owner: Option<Arc<Owner>>,
}

struct Owner(Arc<Member>);

impl Drop for Owner {
    fn drop(&mut self) {
        drop(self.0.stop());
    }
}

impl Client {
    /// A client that has not connected yet.
    pub fn new(options: ClientOptions) -> Self {
        let member = Member::new(options);
        Self { _owner: Some(Arc::new(Owner(member.clone()))), member }
    }

    /// The same client, without keeping its server running.
    #[must_use]
    #[doc(hidden)]
    pub fn unowned(&self) -> Self {
        Self { member: self.member.clone(), _owner: None }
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
        &self.setup().options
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

    /// Connects, unless it is connected. A lazy or dormant server is started too.
    /// Concurrent callers share one attempt, which is given up when all have left.
    pub async fn connect(&self) -> Result<()> {
        self.start().connected().await
    }

    /// Stops the server or ends the session, whoever else holds the client, and waits until that is done.
    pub async fn disconnect(&self) {
        self.stop().await;
    }

    /// Disconnects, removes the login from this client's store, and asks the issuer to revoke it.
    pub fn sign_out(&self) -> BoxFuture<'_, Result<SignOut>> {
        Box::pin(async move {
            // Ending the session takes the token.
            self.disconnect().await;
            self.finish(self.setup().sign_out().await)
        })
    }

    /// Whether calls can be made. That is so for a dormant server too, which a call starts.
    pub fn connected(&self) -> bool {
        self.member.takes_calls()
    }

    /// Where it stands.
    pub fn state(&self) -> State {
        self.member.state()
    }

    /// Why it is faulted or reconnecting.
    pub fn failure(&self) -> Option<Error> {
        self.member.failure()
    }

    /// What the server said of itself, while connected or dormant.
    pub fn handshake(&self) -> Option<Handshake> {
        match self.member.session() {
            Some(session) => Some(session.connection.terms().handshake.clone()),
            None => self.member.is_on_demand().then(|| self.setup().handshake.lock().clone())?,
        }
    }

    /// The roots on offer.
    pub fn roots(&self) -> Vec<Root> {
        self.setup().roots.lock().clone().unwrap_or_default()
    }

    pub(crate) fn start(&self) -> Waiter {
        self.member.connect(false)
    }

    /// As a pool starts its servers: a lazy one stays dormant if its catalogue is saved.
    pub(crate) fn start_if_needed(&self) -> Waiter {
        self.member.connect(self.options().starts_on_demand())
    }

    /// Starts the shutdown at once. The future ends when the server has gone, and may be dropped.
    pub(crate) fn stop(&self) -> impl Future<Output = ()> + Send + use<> {
        self.setup().subscriptions.lock().clear();
        self.member.stop()
    }

    /// Notes that a pool will start it as soon as the server that it replaces has gone.
    pub(crate) fn expect(&self) {
        self.member.expect();
    }

    /// Whether it is expected, or on its first attempt.
    pub(crate) fn is_coming(&self) -> bool {
        self.member.is_coming()
    }

    /// Returns once it is no longer [coming](Self::is_coming). It takes no part in the attempt.
    pub(crate) async fn arrived(&self) {
        loop {
            let changed = self.member.changed.notified();
            if !self.is_coming() {
                return;
            }
            changed.await;
        }
    }

    /// Whether its latest `connect` succeeded, whatever has happened since.
    pub(crate) fn was_ready(&self) -> bool {
        self.member.was_ready()
    }

    /// Why a server that has connected is of no use: a list of its has stalled, or it would not start on demand.
    pub(crate) fn trouble(&self) -> Option<Error> {
        if self.member.is_on_demand() {
            return self.failure();
        }
        List::ALL
            .into_iter()
            .find_map(|list| self.setup().stall(list))
            .filter(|_| matches!(self.state(), State::Ready | State::Reconnecting))
    }

    /// Whether it is dormant on a catalogue that a program with other handlers saved.
    pub(crate) fn has_borrowed_catalog(&self) -> bool {
        self.setup().is_borrowed.load(Ordering::Relaxed) && self.member.is_on_demand()
    }

    /// What its tools' names start with.
    pub(crate) fn namespace(&self) -> &str {
        self.options().prefix()
    }

    /// What it last listed, for a catalog.
    pub(crate) fn shelf(&self, list: List) -> Shelf {
        let Known { listing, failure, .. } = self.setup().known(list);
        let failure = match self.state() {
            State::Ready => failure,
            // Calls wait for a server that is on its way back, so its tools stay on offer.
            State::Reconnecting if listing.is_some() => None,
            _ if listing.is_some() && self.member.is_on_demand() => None,
            _ => Some(self.setup().fit_to_show(self.member.unreachable())),
        };
        Shelf { server: self.name().to_owned(), namespace: self.namespace().to_owned(), listing, failure }
    }

    pub(crate) fn host(&self) -> &Host {
        &self.setup().host
    }

    fn setup(&self) -> &Setup {
        &self.member.setup
    }

    /// Makes a change that may need another capability.
    fn redeclare(&self, change: impl FnOnce()) {
        let session = self.member.session();
        let declared = || session.as_ref()?.connection.terms().would_declare(self.setup());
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
