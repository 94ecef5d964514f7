//! One request in flight. It is answered at most once, by whichever thread gets there first.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::outlet::{Outlet, Route};
use super::peer::{Peer, Terms};
use super::rounds::Round;
use super::shape::{self, Shape};
use crate::wire::{Era, Id, RpcError, code};
use crate::{Error, ErrorCode, Json};

#[derive(Clone, Copy)]
pub(super) enum Phase {
    /// Answered or cancelled.
    Over = 1,
    /// Its work has been dropped as well.
    Gone = 2,
}

pub(super) struct Call {
    pub id: Id,
    pub peer: Arc<Peer>,
    pub terms: Terms,
    pub meta: Option<Json>,
    pub progress_token: Option<Json>,
    /// Present when a stateless client can be asked for input.
    pub round: Option<Round>,
    pub shape: Shape,
    pub life: Life,
}

pub(super) struct Life {
    /// Taken by whoever ends the call.
    route: Mutex<Option<Route>>,
    phase: AtomicU8,
    changed: Notify,
    pub last_progress: Mutex<Option<f64>>,
    /// Why a question could not be asked, in case the work fails for that.
    pub lack: Mutex<Option<RpcError>>,
}

impl Life {
    pub(super) fn new(route: Route) -> Self {
        Self {
            route: Mutex::new(Some(route)),
            phase: AtomicU8::new(0),
            changed: Notify::new(),
            last_progress: Mutex::default(),
            lack: Mutex::default(),
        }
    }
}

impl Call {
    /// Runs the work in a task of its own, until it or the call ends.
    pub(super) fn start(
        self: Arc<Self>,
        work: impl Future<Output = Result<Json, RpcError>> + Send + 'static,
    ) {
        let running = Running(self);
        let calls = running.0.peer.run.calls.clone();
        calls.spawn(async move {
            let call = &running.0;
            tokio::select! {
                biased;
                () = call.reached(Phase::Over) => {}
                outcome = AssertUnwindSafe(work).catch_unwind() => call.finish(
                    outcome.unwrap_or_else(|_| Err(RpcError::new(code::INTERNAL_ERROR, "the handler panicked"))),
                ),
            }
            drop(running);
        });
    }

    pub(super) fn finish(&self, outcome: Result<Json, RpcError>) {
        let outcome = outcome.and_then(|result| shape::result(self, result));
        self.end(|route, alone| route.respond(&self.id, &outcome, alone));
    }

    pub(super) fn cancel(&self) {
        self.end(|_, _| {});
    }

    fn end(&self, respond: impl FnOnce(Route, bool)) {
        let Some(route) = self.life.route.lock().take() else { return };
        // The slot is free before the client can know that it is.
        self.peer.engine.calls.fetch_sub(1, Ordering::Relaxed);
        self.peer.end(&self.id, |alone| respond(route, alone));
        self.advance(Phase::Over);
    }

    /// Uses the stream that leads to the response, unless there is none or the call is over.
    pub(super) fn with_stream<T>(&self, action: impl FnOnce(&Arc<dyn Outlet>) -> T) -> Option<T> {
        self.life.route.lock().as_ref()?.stream.as_ref().map(action)
    }

    pub(super) async fn reached(&self, phase: Phase) {
        loop {
            let changed = self.life.changed.notified();
            if self.life.phase.load(Ordering::Acquire) >= phase as u8 {
                return;
            }
            changed.await;
        }
    }

    fn advance(&self, phase: Phase) {
        self.life.phase.fetch_max(phase as u8, Ordering::Release);
        self.life.changed.notify_waiters();
    }

    pub(super) fn is_stateless(&self) -> bool {
        self.terms.revision.era() == Era::Stateless
    }

    /// The JSON-RPC error for a service's failure. `uri` is the resource concerned, if any.
    pub(super) fn failure(&self, error: &Error, uri: Option<&str>) -> RpcError {
        if let Some(lack) = self.life.lack.lock().take() {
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

/// Ends the call even when its task is dropped with the runtime.
struct Running(Arc<Call>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.cancel();
        self.0.advance(Phase::Gone);
    }
}
