//! A session's way out: sends a request, waits for its end, and cancels it if the caller leaves.

use std::sync::{Arc, Weak};
use std::time::Duration;

use http::{HeaderMap, HeaderValue};
use parking_lot::{Mutex, RwLock};
use tokio::sync::oneshot;

use super::call::{Call, Outbound};
use super::pending::{Ending, Pending, Registered};
use super::queue::{Errand, Place, Queue};
use super::setup::Setup;
use super::terms::Terms;
use crate::error::Delivery;
use crate::json::Object;
use crate::link::Host;
use crate::tasks::Tasks;
use crate::transport::{Failure, Inbox, Outgoing, Transport};
use crate::wire::{Reply, encode};
use crate::{Error, ErrorCode, EventKind, Json, Level, RequestKind, Result, Revision};

/// How long a notification or reply that is on its way may hold up a disconnect.
const LAST_POST: Duration = Duration::from_millis(250);

/// In an error, what introduces the server's stray output.
pub(crate) const BEFORE_STRAY: &str = "; the server's last output that answered no request was ";

pub(crate) struct Connection {
    pub(super) setup: Arc<Setup>,
    pub(super) transport: Transport,
    pub(super) tasks: Tasks,
    pub(super) pending: Pending,
    /// The last output that belonged to no request, which may explain a timeout.
    pub(super) stray: Mutex<Option<String>>,
    pub(super) queue: Queue,
    terms: RwLock<Arc<Terms>>,
    /// Takes what comes in the response to an HTTP request.
    inbox: Weak<dyn Inbox>,
}

impl Connection {
    pub(super) fn new(
        transport: Transport,
        inbox: Weak<dyn Inbox>,
        setup: Arc<Setup>,
        tasks: Tasks,
    ) -> Arc<Self> {
        Arc::new(Self {
            pending: Pending::new(setup.host.clock().clone()),
            terms: Arc::new(Terms::proposed(Revision::LATEST_HANDSHAKE, transport.name())).into(),
            stray: Mutex::default(),
            queue: Queue::new(setup.host.limits().places()),
            inbox,
            setup,
            transport,
            tasks,
        })
    }

    pub(super) fn start(self: &Arc<Self>, inbox: Arc<dyn Inbox>) {
        self.transport.start(inbox);
        self.tasks.spawn_to_end(self.clone().run());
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

    pub(crate) fn terms(&self) -> Arc<Terms> {
        self.terms.read().clone()
    }

    pub(super) fn adopt(&self, terms: Arc<Terms>) {
        *self.terms.write() = terms;
    }

    /// Why it ended, if it has.
    pub(crate) fn ended(&self) -> Option<Error> {
        self.pending.closed()
    }

    pub(super) fn fail(&self, cause: Error) {
        self.pending.close(cause);
        self.tasks.stop.cancel();
    }

    /// Why it ended, once it has.
    pub(crate) async fn closed(&self) -> Error {
        self.tasks.stop.cancelled().await;
        self.pending.closed().unwrap_or_else(disconnected)
    }

    /// One request and its answer, with the session id that came with it.
    pub(super) async fn exchange(
        self: &Arc<Self>,
        terms: &Terms,
        request: &Outbound<'_>,
        call: &Call,
    ) -> Result<(Reply, Option<HeaderValue>), Failure> {
        let Registered { id, mut ending, busy } = self
            .pending
            .register(call, request.method.ends_with("/list"))
            .map_err(|cause| Delivery::NotSent.mark(cause))?;
        let silent = request.is_opening() || terms.cancels_by_closing();
        let mut flight = Flight { connection: self, id, call, silent, is_queued: false, over: false };

        let token = Some(id).filter(|_| !request.is_opening() && call.listen.is_none());
        crate::trace::note_request(request.method, id, terms.handshake.protocol_version);
        let message = encode::request(id, request.method, |members| {
            terms.add_meta(request.add_params(members), token, call, &self.setup)
        });
        let mut session = None;
        let ended = if let Transport::Stdio(stdio) = &self.transport {
            stdio.send(message, Some(id), busy);
            (&mut ending).await.ok()
        } else {
            let errand = if self.transport.is_http() { Errand::of(request) } else { Errand::Free };
            let manner = self.queue.manner(errand);
            // Both futures are boxed, so that the state of a call over stdio stays small.
            let entered = match self.queue.try_enter(errand) {
                Some(place) => Ok(place),
                None => Box::pin(flight.wait_for_place(errand, &mut ending)).await,
            };
            match entered {
                Ok(place) => {
                    let (headers, resumable) =
                        (terms.request_headers(request, call), terms.resumes_streams());
                    let outgoing =
                        Outgoing { message, id: Some(id), headers, resumable, manner, host: &call.host };
                    Box::pin(self.post(outgoing, place, &mut ending, &mut session)).await
                }
                Err(ended) => ended,
            }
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
                let error = call.timed_out(request.method, limit);
                let error = if flight.is_queued { self.with_queue(error) } else { self.with_stray(error) };
                Err(flight.abandon().mark(error).into())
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
        place: Place<'_>,
        ending: &mut oneshot::Receiver<Ending>,
        session: &mut Option<HeaderValue>,
    ) -> Option<Ending> {
        tokio::select! {
            biased;
            sent = self.carry(outgoing) => match sent {
                Ok(issued) => {
                    // Over legacy SSE the answer is still to come, on a stream that all requests share.
                    drop(place);
                    *session = issued;
                    ending.await.ok()
                }
                Err(failure) => Some(ending.try_recv().unwrap_or(Ending::Answered(Err(failure)))),
            },
            ended = &mut *ending => ended.ok(),
        }
    }

    async fn carry(&self, outgoing: Outgoing<'_>) -> Result<Option<HeaderValue>, Failure> {
        self.transport.send(outgoing, &*self.inbox.upgrade().ok_or_else(disconnected)?).await
    }

    /// Tells the host. One that lets events pile up unread loses the connection.
    pub(super) fn emit(&self, host: &Host, kind: EventKind, params: Json) {
        if let Err(overflow) = host.notify(kind, params) {
            self.fail(overflow);
        }
    }

    /// Tells of progress, if its call `asked` for that or the host wants all.
    pub(super) fn report_progress(&self, host: &Host, asked: bool, params: Json) {
        if asked
            || host.handles(RequestKind::Progress)
            || self.setup.options.enable_progress_tracking == Some(true)
        {
            self.emit(host, EventKind::Progress, params);
        }
    }

    /// Adds what the server last wrote to its stderr.
    pub(super) fn with_stderr(&self, error: Error) -> Error {
        if let Transport::Stdio(stdio) = &self.transport { stdio.explain(error) } else { error }
    }

    pub(super) fn with_stray(&self, error: Error) -> Error {
        let Some(stray) = self.stray.lock().clone() else { return error };
        let message = format!("{}{BEFORE_STRAY}{stray}", error.message());
        error.with_message(message)
    }

    fn with_queue(&self, error: Error) -> Error {
        let size = self.host().limits().places();
        let message = format!(
            "{}; it was still queued behind {size} requests in flight (maxConnections)",
            error.message()
        );
        error.with_message(message)
    }

    /// Sends a notification or a reply. `headers` are the caller's, if a call is behind it.
    pub(crate) async fn send(&self, message: Json, mut headers: HeaderMap) -> Result<(), Failure> {
        let _place = self.queue.enter(Errand::Post).await;
        headers.extend(self.terms().headers.clone());
        let manner = self.queue.manner(Errand::Post);
        let outgoing = Outgoing { message, id: None, headers, resumable: false, manner, host: self.host() };
        let call = Call::routine(&self.setup);
        let sent = call.within_timeout(self.carry(outgoing)).await;
        sent.unwrap_or_else(|| {
            Err(Error::new(ErrorCode::Timeout, "the server did not accept a message in time").into())
        })
        .map(drop)
    }

    /// Runs something that must not wait for its caller, and may finish during a disconnect.
    pub(super) fn in_background(
        self: &Arc<Self>,
        what: &'static str,
        work: impl Future<Output = Result<(), Failure>> + Send + 'static,
    ) {
        let Some(inbox) = self.inbox.upgrade().filter(|_| self.ended().is_none()) else { return };
        let me = self.clone();
        self.tasks.spawn_to_end(async move {
            let _until_done = inbox;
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
    connection: &'a Arc<Connection>,
    id: u64,
    call: &'a Call,
    /// The server needs no notification.
    silent: bool,
    /// It waits for a place, so nothing of it has left.
    is_queued: bool,
    over: bool,
}

impl<'a> Flight<'a> {
    /// Fails with the request's end, if that comes first.
    async fn wait_for_place(
        &mut self,
        errand: Errand,
        ending: &mut oneshot::Receiver<Ending>,
    ) -> Result<Place<'a>, Option<Ending>> {
        self.is_queued = true;
        let place = tokio::select! {
            biased;
            ended = ending => return Err(ended.ok()),
            place = self.connection.queue.enter(errand) => place,
        };
        self.is_queued = false;
        Ok(place)
    }

    fn abandon(&mut self) -> Delivery {
        self.over = true;
        self.connection.pending.abandon(self.id);
        let outcome =
            if self.is_queued { Delivery::NotSent } else { self.connection.transport.withdraw(self.id) };
        if outcome == Delivery::Unknown && !self.silent {
            let params =
                Object::new().value("requestId", &self.id).text("reason", "the caller stopped waiting");
            let message = encode::notification("notifications/cancelled", &params.finish());
            if let Transport::Stdio(stdio) = &self.connection.transport {
                stdio.send(message, None, false);
            } else {
                let (connection, headers) = (self.connection.clone(), self.call.headers());
                self.connection.in_background("cancel a request", async move {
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
