//! One live connection: sends a request, waits for its end, and cancels it if the caller leaves.

use std::sync::{Arc, Weak};
use std::time::Duration;

use http::{HeaderMap, HeaderValue};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Semaphore, oneshot};

use super::call::Call;
use super::gate::ToolCall;
use super::lists::Lists;
use super::pending::{Ending, Pending, Registered};
use super::questions::Questions;
use super::setup::Setup;
use super::subscriptions::Streams;
use super::terms::Terms;
use crate::error::Delivery;
use crate::json::Object;
use crate::link::Host;
use crate::tasks::Tasks;
use crate::transport::{Failure, Outgoing, Transport};
use crate::wire::{Reply, encode};
use crate::{Error, ErrorCode, Json, Level, Result, Revision};

/// Notifications and replies being sent at once. Over HTTP each takes a socket.
const MAX_POSTS: usize = 32;
/// How long one that is on its way may hold up a disconnect.
const LAST_POST: Duration = Duration::from_millis(250);

pub(super) struct Connection {
    pub setup: Arc<Setup>,
    pub transport: Transport,
    pub tasks: Tasks,
    pub pending: Pending,
    pub lists: Lists,
    pub streams: Mutex<Streams>,
    pub questions: Mutex<Questions>,
    /// The last output that belonged to no request, which may explain a timeout.
    pub stray: Mutex<Option<String>>,
    /// Held while an expired session is replaced.
    pub renewal: tokio::sync::Mutex<()>,
    terms: RwLock<Arc<Terms>>,
    posts: Semaphore,
    me: Weak<Self>,
}

/// A request before the terms have shaped it.
pub(super) struct Outbound<'a> {
    pub method: &'a str,
    /// For `tools/call`, whose `params` then hold only the rest.
    pub tool: Option<&'a ToolCall<'a>>,
    pub params: &'a Json,
    /// `Mcp-Param-*`.
    pub mirrored: Option<&'a HeaderMap>,
}

impl<'a> Outbound<'a> {
    pub(super) fn new(method: &'a str, params: &'a Json) -> Self {
        Self { method, tool: None, params, mirrored: None }
    }

    pub(super) fn tool_call(tool: &'a ToolCall<'a>, mirrored: Option<&'a HeaderMap>) -> Self {
        Self { method: "tools/call", tool: Some(tool), params: &tool.extra, mirrored }
    }

    fn add_params(&self, mut members: Object) -> Object {
        if let Some(tool) = self.tool {
            members = members.text("name", tool.name).raw("arguments", &tool.arguments);
        }
        members.extend(self.params)
    }

    /// An opening request is never cancelled, and has no progress.
    fn is_opening(&self) -> bool {
        matches!(self.method, "initialize" | "server/discover")
    }
}

impl Connection {
    /// Starts reading. The connection closes when `tasks` stops, and stops it on closing.
    pub(super) fn start(transport: Transport, setup: Arc<Setup>, tasks: Tasks) -> Arc<Self> {
        let connection = Arc::new_cyclic(|me| Self {
            pending: Pending::new(setup.host.clock().clone()),
            terms: Arc::new(Terms::proposed(Revision::LATEST_HANDSHAKE, transport.name())).into(),
            lists: Lists::default(),
            streams: Mutex::default(),
            questions: Mutex::default(),
            stray: Mutex::default(),
            renewal: tokio::sync::Mutex::default(),
            posts: Semaphore::new(MAX_POSTS),
            me: me.clone(),
            setup,
            transport,
            tasks,
        });
        connection.transport.start(connection.clone());
        connection.tasks.spawn_to_end(connection.clone().run());
        connection
    }

    async fn run(self: Arc<Self>) {
        self.tasks.stop.run_until_cancelled(self.pending.watch_deadlines()).await;
        self.pending.close(disconnected());
        let terms = self.terms();
        if let Some(http) = self.transport.streamable().filter(|_| terms.has_session()) {
            Box::pin(http.end_session(terms.headers.clone(), self.host())).await;
        }
    }

    pub(super) fn host(&self) -> &Host {
        &self.setup.host
    }

    pub(super) fn terms(&self) -> Arc<Terms> {
        self.terms.read().clone()
    }

    pub(super) fn adopt(&self, terms: Arc<Terms>) {
        *self.terms.write() = terms;
    }

    pub(super) fn is_open(&self) -> bool {
        self.pending.closed().is_none()
    }

    /// Whether another notification or reply would have to wait its turn.
    pub(super) fn is_congested(&self) -> bool {
        self.posts.available_permits() == 0
    }

    pub(super) fn fail(&self, cause: Error) {
        self.pending.close(cause);
        self.tasks.stop.cancel();
    }

    /// Why it ended, once it has.
    pub(super) async fn closed(&self) -> Error {
        self.tasks.stop.cancelled().await;
        self.pending.closed().unwrap_or_else(disconnected)
    }

    /// Runs `task` on this connection until it ends or `tasks` stops.
    pub(super) fn spawn<F>(&self, tasks: &Tasks, task: impl FnOnce(Arc<Self>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        if let Some(me) = self.me.upgrade() {
            tasks.spawn(task(me));
        }
    }

    /// One request and its answer, with the session id that came with it.
    pub(super) async fn exchange(
        &self,
        terms: &Terms,
        request: &Outbound<'_>,
        call: &Call,
    ) -> Result<(Reply, Option<HeaderValue>), Failure> {
        let Registered { id, mut ending, busy } =
            self.pending.register(call).map_err(|cause| Delivery::NotSent.mark(cause))?;
        let silent = request.is_opening() || terms.is_stateless_http();
        let mut flight = Flight { connection: self, id, call, silent, over: false };

        let token = Some(id).filter(|_| !request.is_opening() && call.listen.is_none());
        let message = encode::request(id, request.method, |members| {
            terms.add_meta(request.add_params(members), token, call, &self.setup)
        });
        let mut session = None;
        let ended = if let Transport::Stdio(stdio) = &self.transport {
            stdio.send(message, Some(id), busy);
            (&mut ending).await.ok()
        } else {
            let (headers, resumable) = (terms.request_headers(request, call), !terms.is_stateless());
            let outgoing = Outgoing { message, id: Some(id), headers, resumable, host: &call.host };
            // Boxed, so that the state of a call over stdio stays small.
            Box::pin(self.post(outgoing, &mut ending, &mut session)).await
        };
        match ended.unwrap_or_else(|| Ending::Closed(disconnected())) {
            Ending::Answered(Ok(reply)) => {
                flight.over = true;
                Ok((reply, session))
            }
            Ending::Answered(Err(failure)) => {
                // After a broken stream the server may still be at work, and is told to stop.
                flight.silent |= failure.status.is_some() || !Delivery::Unknown.is_marked_on(&failure.error);
                Err(failure)
            }
            Ending::TimedOut(limit) => {
                Err(flight.abandon().mark(self.with_stray(call.timed_out(request.method, limit))).into())
            }
            Ending::Closed(cause) => {
                flight.silent = true;
                Err(flight.abandon().mark(cause).into())
            }
        }
    }

    /// Sends a request where that takes waiting, which the request's end cuts short.
    async fn post(
        &self,
        outgoing: Outgoing<'_>,
        ending: &mut oneshot::Receiver<Ending>,
        session: &mut Option<HeaderValue>,
    ) -> Option<Ending> {
        tokio::select! {
            biased;
            sent = self.transport.send(outgoing, self) => match sent {
                Ok(issued) => {
                    *session = issued;
                    ending.await.ok()
                }
                Err(failure) => Some(ending.try_recv().unwrap_or(Ending::Answered(Err(failure)))),
            },
            ended = &mut *ending => ended.ok(),
        }
    }

    pub(super) fn with_stray(&self, error: Error) -> Error {
        let Some(stray) = self.stray.lock().clone() else { return error };
        let message =
            format!("{}; the server's last output that answered no request was {stray}", error.message());
        error.with_message(message)
    }

    /// Sends a notification or a reply. `headers` are the caller's, if a call is behind it.
    pub(super) async fn send(&self, message: Json, mut headers: HeaderMap) -> Result<(), Failure> {
        let _turn = self.posts.acquire().await;
        headers.extend(self.terms().headers.clone());
        let outgoing = Outgoing { message, id: None, headers, resumable: false, host: self.host() };
        let call = Call::routine(&self.setup);
        let sent = call.within_timeout(self.transport.send(outgoing, self)).await;
        sent.unwrap_or_else(|| {
            Err(Error::new(ErrorCode::Timeout, "the server did not accept a message in time").into())
        })
        .map(drop)
    }

    /// Runs something that must not wait for its caller, and may finish during a disconnect.
    pub(super) fn in_background<F>(&self, what: &'static str, work: impl FnOnce(Arc<Self>) -> F)
    where
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        let Some(me) = self.me.upgrade().filter(|me| me.is_open()) else { return };
        let work = work(me.clone());
        self.tasks.spawn_to_end(async move {
            let late = async {
                me.tasks.stop.cancelled().await;
                tokio::time::sleep(LAST_POST).await;
            };
            tokio::select! {
                done = work => if let Err(failure) = done {
                    me.host().log(Level::Debug, format_args!("could not {what}: {}", failure.error));
                },
                () = late => {}
            }
        });
    }
}

/// A request on its way. Dropping it is what cancels the request.
struct Flight<'a> {
    connection: &'a Connection,
    id: u64,
    call: &'a Call,
    /// The server needs no notification.
    silent: bool,
    over: bool,
}

impl Flight<'_> {
    fn abandon(&mut self) -> Delivery {
        self.over = true;
        self.connection.pending.abandon(self.id);
        let outcome = self.connection.transport.withdraw(self.id);
        if outcome == Delivery::Unknown && !self.silent {
            let params =
                Object::new().value("requestId", &self.id).text("reason", "the caller stopped waiting");
            let message = encode::notification("notifications/cancelled", &params.finish());
            if let Transport::Stdio(stdio) = &self.connection.transport {
                stdio.send(message, None, false);
            } else {
                let headers = self.call.headers();
                self.connection.in_background("cancel a request", |connection| async move {
                    connection.send(message, headers).await
                });
            }
        }
        outcome
    }
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        if !self.over {
            self.abandon();
        }
    }
}

pub(super) fn disconnected() -> Error {
    Error::new(ErrorCode::NotConnected, "Connection closed")
}
