//! Serves tools, resources and prompts to clients of every revision, over stdio, Streamable HTTP
//! or memory. What is served comes from a [`Service`]; [`Registry`] is the usual one.
//!
//! ```
//! use indusagi_mcp::Json;
//! use indusagi_mcp::server::{Registry, Server, ServerOptions};
//!
//! # fn main() -> indusagi_mcp::Result<()> {
//! let registry = Registry::new();
//! let echo = Json::parse(r#"{"name": "echo", "inputSchema": {"required": ["text"]}}"#)?;
//! registry.add_tool(&echo, |arguments, _context| async move { Ok(arguments.get("text").unwrap_or_default()) })?;
//! let server = Server::new(ServerOptions::new("echoes"), registry)?;
//! // server.start_stdio().await
//! # Ok(()) }
//! ```

mod call;
mod callers;
mod changes;
mod connection;
mod context;
mod dispatch;
mod http;
mod methods;
mod options;
mod outlet;
mod paging;
mod peer;
mod question;
mod registry;
mod request;
mod rounds;
mod service;
mod shape;
mod skills;
mod spans;
mod stdio;
mod tasks;
#[cfg(test)]
mod tests;
mod user;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ::http::request::Parts;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use url::Url;

use self::callers::Callers;
pub(crate) use self::callers::check_callers;
pub use self::callers::{AuthOptions, UserOptions};
pub use self::changes::{Announcer, Change};
pub use self::context::Context;
#[doc(hidden)]
pub use self::http::Monitor;
pub use self::http::Mount;
pub use self::options::{HttpOptions, ServerLimits, ServerOptions};
pub use self::question::{Question, QuestionKind};
pub use self::registry::Registry;
#[doc(hidden)]
pub use self::registry::TOOL_FIELDS;
pub use self::service::Service;
pub(crate) use self::service::{NO_COMPLETIONS, unknown};
pub use self::user::User;
use crate::trace::Span;
use crate::wire::RpcError;
use crate::{Channel, Connector, Error, ErrorCode, Json, Result};

/// How long the last replies get to reach a client that is slow to read them.
const LAST_WRITES: Duration = Duration::from_secs(2);

/// An MCP server. It can serve on several transports at once; clones are the same server.
#[derive(Clone)]
pub struct Server(Arc<Engine>);

/// What all of a server's connections share.
struct Engine {
    service: Box<dyn service::Erased>,
    /// `{name, version, …}`.
    identity: Json,
    /// The `_meta` of a stateless result.
    signature: Json,
    instructions: Option<Json>,
    limits: ServerLimits,
    seal: rounds::Seal,
    audience: Arc<changes::Audience>,
    callers: watch::Sender<Arc<Callers>>,
    calls: AtomicUsize,
    tasks: tasks::TaskStore,
    run: Mutex<Run>,
    observer: OnceLock<spans::Observer>,
    monitor: OnceLock<Box<dyn Monitor>>,
}

/// One spell of serving, from the first transport to the end of `stop`.
#[derive(Clone, Default)]
struct Run {
    /// No new work is taken.
    draining: CancellationToken,
    /// What still runs is cancelled.
    ended: CancellationToken,
    calls: TaskTracker,
    transports: TaskTracker,
}

impl Server {
    /// A server that is not serving yet.
    pub fn new(options: ServerOptions, service: impl Service) -> Result<Self> {
        options.check()?;
        let audience = Arc::default();
        service.attach(Announcer::new(&audience));
        let identity = options.identity();
        let server = Self(Arc::new(Engine {
            service: Box::new(service),
            signature: crate::json::Object::new().raw(crate::wire::meta::SERVER_INFO, &identity).finish(),
            identity,
            instructions: options.instructions.as_ref().map(Json::of),
            limits: options.limits,
            seal: rounds::Seal::new(options.state_key.as_deref())?,
            audience,
            callers: watch::Sender::default(),
            calls: AtomicUsize::new(0),
            tasks: tasks::TaskStore::new(options.limits),
            run: Mutex::default(),
            observer: OnceLock::new(),
            monitor: OnceLock::new(),
        }));
        server.set_callers(options.auth, options.users)?;
        Ok(server)
    }

    /// Replaces [`auth`](ServerOptions::auth) and [`users`](ServerOptions::users). Those who may no longer
    /// call lose their sessions, streams, tasks and running calls at once. A server that has had users stays
    /// closed when none is left.
    pub fn set_callers(&self, auth: Option<AuthOptions>, users: BTreeMap<String, UserOptions>) -> Result<()> {
        check_callers(auth.as_ref(), &users)?;
        self.0.callers.send_modify(|callers| Arc::make_mut(callers).replace(auth, &users));
        Ok(())
    }

    /// Scopes for clients to ask for, besides those that every token must have.
    pub(crate) fn advertise_scopes(&self, scopes: Vec<String>) {
        self.0.callers.send_modify(|callers| Arc::make_mut(callers).advertise(scopes));
    }

    /// Reads the issuer's keys if that has yet to succeed, and fails with the reason if it cannot.
    #[doc(hidden)]
    pub async fn check_issuer(&self) -> Result<()> {
        self.0.callers().check_issuer().await.map_err(|why| Error::new(ErrorCode::ConnectionFailed, why))
    }

    /// Adds `/healthz`, `/readyz` and `/metrics` to the HTTP listeners. Only the first monitor counts.
    #[doc(hidden)]
    pub fn set_monitor(&self, monitor: impl Monitor) {
        let _ = self.0.monitor.set(Box::new(monitor));
    }

    /// Serves on descriptors 0 and 1 until input ends or [`stop`](Self::stop) is called.
    /// Meanwhile anything else that the process writes to 1 goes to stderr, and 0 reads as empty.
    pub fn start_stdio(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let run = self.0.run();
            run.transports.track_future(stdio::serve(&self.0, &run)).await
        })
    }

    /// Starts serving Streamable HTTP in the background, until [`stop`](Self::stop). Returns the URL.
    pub fn start_http(&self, options: HttpOptions) -> BoxFuture<'_, Result<Url>> {
        Box::pin(async move { http::listen(&self.0, self.0.run(), options).await })
    }

    /// The same endpoint for a web application of your own, which chooses the address and the path.
    /// Without a token or users, `Host` must be a loopback name or one of `allowed_hosts`.
    pub fn mount_http(&self, options: &HttpOptions) -> Result<Mount> {
        Mount::new(&self.0, options)
    }

    /// Has a host language told of the end of each request's span. Only the first observer counts.
    #[doc(hidden)]
    pub fn observe_spans(&self, observer: impl Fn(&Span, Option<&Parts>) + Send + Sync + 'static) {
        let _ = self.0.observer.set(Box::new(observer));
    }

    /// Serves one client on a channel, until its other end is dropped or [`stop`](Self::stop) is called.
    pub async fn serve_channel(&self, channel: Channel) {
        self.serve_channel_as(channel, None).await;
    }

    pub(crate) fn serve_channel_as(&self, channel: Channel, user: Option<User>) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let run = self.0.run();
            run.transports.track_future(connection::serve_channel(&self.0, &run, channel, user)).await;
        })
    }

    /// Lets a client in this process connect, through [`ServerConfig::Channel`](crate::ServerConfig).
    pub fn connector(&self) -> Connector {
        let server = self.clone();
        Connector::new(move || {
            let (server, (theirs, ours)) = (server.clone(), Channel::pair());
            tokio::spawn(async move { server.serve_channel(ours).await });
            Ok(theirs)
        })
    }

    /// Tells clients of a change.
    pub fn announce(&self, change: Change) {
        self.0.audience.announce(&change, &|_| true);
    }

    /// Refuses new calls, gives running ones `stopTimeout` to finish, cancels the rest and closes
    /// every transport. The server can be started again afterwards.
    pub async fn stop(&self) {
        let run = self.0.run();
        // A caller who gives up waiting still stops the server.
        let ending = run.ended.clone().drop_guard();
        run.draining.cancel();
        run.calls.close();
        let _ = timeout(self.0.limits.stop_timeout, run.calls.wait()).await;
        drop(ending);
        run.transports.close();
        run.transports.wait().await;
    }

    /// Stops without waiting for running calls or for the transports to close. It needs no runtime.
    pub fn abort(&self) {
        let run = self.0.run();
        run.draining.cancel();
        run.ended.cancel();
    }
}

impl Engine {
    fn run(&self) -> Run {
        let mut run = self.run.lock();
        if run.ended.is_cancelled() {
            *run = Run::default();
        }
        run.clone()
    }

    fn callers(&self) -> Arc<Callers> {
        self.callers.borrow().clone()
    }

    fn in_flight(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }

    fn report_refusal(&self, user: Option<&str>, status: u16, why: &str) {
        self.monitor.get().inspect(|monitor| monitor.refused(user, status, why));
    }

    /// A place for one more of the user's requests.
    fn place_for(&self, user: Option<&User>) -> Result<Option<user::Place>, RpcError> {
        let place = user.map(|user| user.take_place(&self.limits)).transpose();
        place.inspect_err(|error| self.report_refusal(user.map(User::name), 429, &error.message))
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Server").field(&self.0.identity).finish()
    }
}

/// The start of a name that a client sent, quoted for an error message.
fn quoted(name: &str) -> Json {
    Json::of(&name[..name.floor_char_boundary(200)])
}
