//! A question for the host: an event with a handle that takes the answer.

use std::any::Any;
use std::sync::Arc;

use indusagi_mcp::server::Context;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::handles::{self, Object};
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
    ) -> impl Future<Output = Result<Json>> + Send + use<> {
        let (answer, answered) = oneshot::channel();
        let request = Arc::new(Request { answer: Mutex::new(Some(answer)), context });
        let handle = handles::insert(request.clone());
        let event =
            Event { request: handle, ..self.event(EventKind::Request, envelope(kind, server_name, params)) };
        if self.queue.ask(event, &request).is_err() {
            handles::close(handle);
        }
        let asked = Asked { route: self.clone(), request, handle };
        async move {
            let _asked = asked;
            answered.await.unwrap_or_else(|_| Err(declined("the host declined the request")))
        }
    }
}

struct Asked {
    route: Route,
    request: Arc<Request>,
    handle: Handle,
}

impl Drop for Asked {
    fn drop(&mut self) {
        let unanswered = self.request.answer.lock().take();
        let withdrawal =
            || Event { request: self.handle, ..self.route.event(EventKind::Withdrawn, Json::empty_object()) };
        self.route.queue.settle(self.handle, unanswered.map(|_| withdrawal()));
    }
}

pub(crate) fn declined(why: &str) -> Error {
    Error::new(ErrorCode::Cancelled, why)
}
