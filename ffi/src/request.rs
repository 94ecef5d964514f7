//! A question for the host: an event with a handle that takes the answer.

use std::any::Any;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use indusagi_mcp::server::Context;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::handles::{self, Object};
use crate::queue::Unfinished;
use crate::route::{Route, envelope};
use crate::{Error, ErrorCode, Event, EventKind, Handle, Json, Result};

pub(crate) struct Request {
    answer: Mutex<Option<oneshot::Sender<Result<Json>>>>,
    /// What the request's other operations work on.
    pub context: Option<Box<dyn Any + Send + Sync>>,
}

impl Request {
    /// A late answer is ignored.
    pub(crate) fn respond(&self, answer: Result<Json>) {
        let waiting = self.answer.lock().take();
        let send = || drop(waiting.map(|waiting| waiting.send(answer)));
        match self.served() {
            Some(context) => context.resume_after(send),
            None => send(),
        }
    }

    /// The client's request, if this one comes from a server.
    pub(crate) fn served(&self) -> Option<&Context> {
        self.context.as_ref()?.downcast_ref()
    }
}

impl Object for Request {
    fn kind(&self) -> &'static str {
        "request"
    }

    fn closed(&self) {
        self.give_up();
    }
}

impl Unfinished for Request {
    fn give_up(&self) {
        self.answer.lock().take();
    }
}

impl Route {
    /// Queues a request at once; dropping the future withdraws it. `kind` is a JSON string.
    pub(crate) fn ask(
        &self,
        kind: &Json,
        server_name: &str,
        params: &Json,
        context: Option<Box<dyn Any + Send + Sync>>,
    ) -> Asked {
        let (answer, answered) = oneshot::channel();
        let request = Arc::new(Request { answer: Mutex::new(Some(answer)), context });
        let handle = handles::insert(request.clone());
        let event =
            Event { request: handle, ..self.event(EventKind::Request, envelope(kind, server_name, params)) };
        self.queue.ask(event, request.clone());
        Asked { route: self.clone(), request, handle, answered }
    }
}

/// The answer to come.
pub(crate) struct Asked {
    pub route: Route,
    request: Arc<Request>,
    handle: Handle,
    answered: oneshot::Receiver<Result<Json>>,
}

impl Asked {
    /// Does nothing once the host has seen the request.
    pub(crate) fn move_to(&mut self, route: Route) {
        let Some(event) = self.route.queue.take_back(self.handle) else { return };
        route.queue.ask(Event { source: route.source, ..event }, self.request.clone());
        self.route = route;
    }
}

impl Future for Asked {
    type Output = Result<Json>;

    fn poll(mut self: Pin<&mut Self>, context: &mut std::task::Context<'_>) -> Poll<Result<Json>> {
        let declined = |_| Err(Error::new(ErrorCode::Cancelled, "the host declined the request"));
        self.answered.poll_unpin(context).map(|answer| answer.unwrap_or_else(declined))
    }
}

impl Drop for Asked {
    fn drop(&mut self) {
        let (queue, is_unanswered) = (&self.route.queue, self.request.answer.lock().take().is_some());
        // An unseen one leaves no trace, or a peer could fill the queue by asking and withdrawing.
        if is_unanswered && queue.take_back(self.handle).is_some() {
            return drop(handles::close(self.handle));
        }
        let withdrawal =
            || Event { request: self.handle, ..self.route.event(EventKind::Withdrawn, Json::empty_object()) };
        queue.settle(self.handle, is_unanswered.then(withdrawal));
    }
}

pub(crate) fn no_queue() -> BoxFuture<'static, Result<Json>> {
    let declined = Error::new(ErrorCode::Cancelled, "no queue is there to take the request");
    Box::pin(std::future::ready(Err(declined)))
}
