//! One request in flight. It is answered at most once, by whichever thread gets there first.
//! If the answer is a task, the work goes on, and its outcome is kept in that task.
//!
//! The call holds its own work rather than leaving it to a task, so that a thread which brings the
//! answer can also write the response, instead of waking another thread to do it.

use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Wake, Waker};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::request::Parts;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::SetOnce;

use super::User;
use super::outlet::{Outlet, Route};
use super::peer::{Peer, Terms};
use super::rounds::Round;
use super::shape::{self, Shape};
use super::tasks::Task;
use super::user::Place;
use crate::trace::Span;
use crate::wire::task::relate;
use crate::wire::{Era, Id, RpcError, code};
use crate::{Error, ErrorCode, Json};

pub(super) struct Incoming {
    pub id: Id,
    pub peer: Arc<Peer>,
    pub user: Option<User>,
    pub terms: Terms,
    pub meta: Option<Json>,
    pub progress_token: Option<Json>,
    /// Present when a stateless client can be asked for input.
    pub round: Option<Round>,
    /// The `{ttl?}` with which the client asked for a task.
    pub wanted_task: Option<Json>,
    pub shape: Shape,
    pub http: Option<Arc<Parts>>,
    pub span: Option<Span>,
    pub life: Life,
}

pub(super) struct Life {
    /// Taken by whoever ends the call.
    pub route: Mutex<Option<(Route, Option<Place>)>>,
    /// Set, with `route` locked, when the call becomes a task.
    pub task: OnceLock<Arc<Task>>,
    work: Mutex<Option<BoxFuture<'static, Result<Json, RpcError>>>>,
    pub runtime: Handle,
    /// A poll is coming, or none is needed.
    scheduled: AtomicBool,
    /// Set once the work has been dropped.
    pub gone: SetOnce<()>,
    pub last_progress: Mutex<Option<f64>>,
    /// Why a question could not be asked, in case the work fails for that.
    pub lack: Mutex<Option<RpcError>>,
}

impl Life {
    pub(super) fn new(route: Route, place: Option<Place>) -> Self {
        Self {
            route: Mutex::new(Some((route, place))),
            task: OnceLock::new(),
            work: Mutex::default(),
            runtime: Handle::current(),
            scheduled: AtomicBool::new(true),
            gone: SetOnce::new(),
            last_progress: Mutex::default(),
            lack: Mutex::default(),
        }
    }
}

impl Incoming {
    /// Runs the work until it or the call ends.
    pub(super) fn start(
        self: Arc<Self>,
        work: impl Future<Output = Result<Json, RpcError>> + Send + 'static,
    ) {
        let work = AssertUnwindSafe(work).catch_unwind().map(|outcome| {
            outcome.unwrap_or_else(|_| Err(RpcError::new(code::INTERNAL_ERROR, "the handler panicked")))
        });
        // It counts as running until it is dropped, which is after the response.
        *self.life.work.lock() = Some(Box::pin(self.peer.run.calls.track_future(work)));
        self.schedule();
    }

    /// Runs `event`, which lets the work go on, and carries the work on from this thread if that
    /// gets a lone response out sooner.
    pub(super) fn resume_after(self: &Arc<Self>, event: impl FnOnce()) {
        let here = self.peer.has_lone_call() && !self.life.scheduled.swap(true, Ordering::SeqCst);
        event();
        if here {
            let _runtime = self.life.runtime.enter();
            self.poll();
        }
    }

    fn schedule(self: Arc<Self>) {
        let runtime = self.life.runtime.clone();
        let turn = Turn(Some(self));
        runtime.spawn(async move { turn.take() });
    }

    fn poll(self: &Arc<Self>) {
        let mut slot = self.life.work.lock();
        let Some(work) = slot.as_mut() else { return };
        self.life.scheduled.store(false, Ordering::SeqCst);
        if self.life.route.lock().is_some() {
            let _entered = self.span.as_ref().map(|span| span.traced().enter());
            let waker = Waker::from(self.clone());
            let Poll::Ready(outcome) = work.as_mut().poll(&mut std::task::Context::from_waker(&waker)) else {
                return;
            };
            self.life.scheduled.store(true, Ordering::SeqCst);
            self.finish(outcome);
        }
        *slot = None;
        let _ = self.life.gone.set(());
    }

    pub(super) fn finish(self: &Arc<Self>, outcome: Result<Json, RpcError>) {
        // A task's outcome is fitted to whichever client fetches it.
        let outcome = match (self.life.task.get(), outcome) {
            (Some(_), Ok(result)) if result.is_object() => Ok(result),
            (Some(_), Err(error)) => Err(error),
            (_, Ok(result)) => shape::result_as(self, self.shape, result),
            (_, Err(error)) => Err(shape::error(self, error)),
        };
        self.end(Some(&outcome));
    }

    pub(super) fn cancel(self: &Arc<Self>) {
        self.end(None);
    }

    /// A cancelled call has no `outcome`.
    fn end(self: &Arc<Self>, outcome: Option<&Result<Json, RpcError>>) {
        let Some((route, place)) = self.life.route.lock().take() else { return };
        if let Some(span) = &self.span {
            self.peer.engine.end_span(span, outcome.map(Result::as_ref), &route);
        }
        match self.life.task.get() {
            Some(task) => self.peer.engine.tasks.settle(task, outcome),
            None => self.respond(route, place, outcome),
        }
        self.wake_by_ref();
    }

    /// Ends the request, which for a task is sooner than the call.
    pub(super) fn respond(
        &self,
        route: Route,
        place: Option<Place>,
        outcome: Option<&Result<Json, RpcError>>,
    ) {
        // The slot is free before the client can know that it is.
        self.peer.engine.calls.fetch_sub(1, Ordering::Relaxed);
        drop(place);
        self.peer.end(&self.id, move |alone| {
            outcome.into_iter().for_each(|outcome| route.respond(&self.id, outcome, alone))
        });
    }

    /// Sends progress or a log message. A task's go to its session, and the extension has none for them.
    pub(super) fn notify(&self, method: &str, params: &Json) {
        match self.life.task.get() {
            None => drop(self.with_stream(|stream| stream.notify(method, params))),
            Some(_) if self.is_stateless() || self.life.route.lock().is_none() => {}
            Some(task) => self.peer.notify(method, &relate(params.clone(), Some(&task.id))),
        }
    }

    /// Uses the stream that leads to the response, unless there is none or the call is over.
    pub(super) fn with_stream<T>(&self, action: impl FnOnce(&Arc<dyn Outlet>) -> T) -> Option<T> {
        self.life.route.lock().as_ref()?.0.stream.as_ref().map(action)
    }

    pub(super) fn is_stateless(&self) -> bool {
        self.terms.revision.era() == Era::Stateless
    }

    /// The refusal for a missing capability, if that is what the work failed for. On its way
    /// through a host language an error keeps only its text.
    pub(super) fn lack_behind(&self, error: &Error) -> Option<RpcError> {
        self.life.lack.lock().clone().filter(|lack| error.message().contains(&lack.message))
    }

    /// The JSON-RPC error for a service's failure. `uri` is the resource concerned, if any.
    pub(super) fn failure(&self, error: &Error, uri: Option<&str>) -> RpcError {
        if let Some(lack) = self.lack_behind(error) {
            return lack;
        }
        if error.code() == ErrorCode::ResourceNotFound {
            let code = if self.is_stateless() { code::INVALID_PARAMS } else { code::RESOURCE_NOT_FOUND };
            let data = uri.map(|uri| crate::json::Object::new().text("uri", uri).finish());
            return RpcError { code, message: error.message().to_owned(), data };
        }
        // Errors about another connection's headers or version would mislead this client.
        let relayed = error
            .details()
            .and_then(|details| details.decode::<RpcError>().ok())
            .filter(|relayed| ![code::HEADER_MISMATCH, code::UNSUPPORTED_VERSION].contains(&relayed.code));
        relayed.unwrap_or_else(|| {
            let code = match error.code() {
                ErrorCode::ToolNotFound | ErrorCode::PromptNotFound | ErrorCode::InvalidParameters => {
                    code::INVALID_PARAMS
                }
                _ => code::INTERNAL_ERROR,
            };
            RpcError::new(code, error.message())
        })
    }
}

impl Wake for Incoming {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.life.scheduled.swap(true, Ordering::SeqCst) {
            self.clone().schedule();
        }
    }
}

/// A poll that is due. A runtime that has shut down drops it, which must free the work: that
/// refers back to its call.
struct Turn(Option<Arc<Incoming>>);

impl Turn {
    fn take(mut self) {
        self.0.take().inspect(|call| call.poll());
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let Some(call) = &self.0 else { return };
        let _work = call.life.work.try_lock().and_then(|mut work| work.take());
        let _ = call.life.gone.set(());
    }
}
