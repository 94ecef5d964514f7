//! Where a server's messages go: a connection's one stream, or the reply to one HTTP request.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use http::request::Parts;
use parking_lot::Mutex;

use super::User;
use super::callers::Pass;
use crate::Json;
use crate::wire::{Id, RpcError, encode};

/// With this much unread by a client, its notifications are dropped and its requests wait.
pub(super) const MAX_BACKLOG: usize = 8 << 20;

pub(super) trait Outlet: Send + Sync {
    /// Queues a message. `alone` says that no other is likely to follow at once.
    fn send(&self, message: Json, alone: bool);

    /// Bytes that the client has yet to take.
    fn backlog(&self) -> usize;

    fn is_pipe(&self) -> bool {
        false
    }

    /// Asks for the connection to be closed, if the client can resume the stream.
    fn interrupt(&self) {}

    fn notify(&self, method: &str, params: &Json) {
        if self.backlog() < MAX_BACKLOG {
            self.send(encode::notification(method, params), false);
        }
    }
}

/// Messages waiting for one reader.
#[derive(Default)]
pub(super) struct Outbox(Mutex<Waiting>);

#[derive(Default)]
struct Waiting {
    messages: VecDeque<Json>,
    bytes: usize,
    end: Option<End>,
    is_interrupted: bool,
    reader: Option<Waker>,
}

/// How an [`Outbox`] was closed.
#[derive(Clone, Default)]
pub(super) struct End {
    pub response: Option<Json>,
    /// The response's error code.
    pub code: Option<i64>,
}

pub(super) enum Item {
    Message(Json),
    /// See [`Outlet::interrupt`].
    Break,
    End(End),
}

impl Outbox {
    pub(super) fn close(&self, end: End) {
        self.change(|waiting| waiting.end = Some(end));
    }

    pub(super) fn poll_next(&self, context: &Context<'_>) -> Poll<Item> {
        let mut waiting = self.0.lock();
        if let Some(message) = waiting.messages.pop_front() {
            waiting.bytes -= message.as_str().len();
            return Poll::Ready(Item::Message(message));
        }
        if std::mem::take(&mut waiting.is_interrupted) {
            return Poll::Ready(Item::Break);
        }
        if let Some(end) = &mut waiting.end {
            return Poll::Ready(Item::End(std::mem::take(end)));
        }
        waiting.reader = Some(context.waker().clone());
        Poll::Pending
    }

    pub(super) async fn next(&self) -> Item {
        std::future::poll_fn(|context| self.poll_next(context)).await
    }

    /// Undoes the taking of an item.
    pub(super) fn put_back(&self, item: Item) {
        let mut waiting = self.0.lock();
        match item {
            Item::Message(message) => {
                waiting.bytes += message.as_str().len();
                waiting.messages.push_front(message);
            }
            Item::Break => waiting.is_interrupted = true,
            Item::End(end) => waiting.end = Some(end),
        }
    }

    /// The reader has gone.
    pub(super) fn abandon(&self) {
        *self.0.lock() = Waiting { end: Some(End::default()), ..Waiting::default() };
    }

    fn change(&self, change: impl FnOnce(&mut Waiting)) {
        let mut waiting = self.0.lock();
        if waiting.end.is_none() {
            change(&mut waiting);
            let reader = waiting.reader.take();
            drop(waiting);
            reader.into_iter().for_each(Waker::wake);
        }
    }
}

impl Outlet for Outbox {
    fn send(&self, message: Json, _alone: bool) {
        self.change(|waiting| {
            waiting.bytes += message.as_str().len();
            waiting.messages.push_back(message);
        });
    }

    fn backlog(&self) -> usize {
        self.0.lock().bytes
    }

    fn interrupt(&self) {
        self.change(|waiting| waiting.is_interrupted = true);
    }
}

/// The way back to the sender of a request.
#[derive(Clone)]
pub(super) struct Route {
    /// Takes what comes before the response. An HTTP client that refuses streams has none.
    pub stream: Option<Arc<dyn Outlet>>,
    /// The head of the POST that brought the request.
    pub http: Option<Arc<Parts>>,
    pub user: Option<User>,
    /// What let that POST in.
    pub pass: Option<Arc<Pass>>,
    gathered: Option<Arc<Gathered>>,
}

/// Holds responses back until the last [`Route`] to it is dropped: a batch's, or one POST's.
struct Gathered {
    responses: Mutex<(Vec<Json>, Option<i64>)>,
    batch: bool,
    target: Target,
}

enum Target {
    Stream(Arc<dyn Outlet>),
    Reply(Arc<Outbox>),
}

impl Route {
    pub(super) fn direct(outlet: Arc<dyn Outlet>, user: Option<User>) -> Self {
        Self { stream: Some(outlet), http: None, user, pass: None, gathered: None }
    }

    pub(super) fn batch(outlet: Arc<dyn Outlet>, user: Option<User>) -> Self {
        Self::gathering(Some(outlet.clone()), true, Target::Stream(outlet), user)
    }

    pub(super) fn reply(
        outbox: &Arc<Outbox>,
        streams: bool,
        batch: bool,
        head: &Arc<Parts>,
        pass: &Arc<Pass>,
    ) -> Self {
        let stream = streams.then(|| outbox.clone() as _);
        Self {
            http: Some(head.clone()),
            pass: Some(pass.clone()),
            ..Self::gathering(stream, batch, Target::Reply(outbox.clone()), pass.user.clone())
        }
    }

    /// For a call whose request has been answered with a task.
    pub(super) fn leading_nowhere(&self) -> Self {
        Self { stream: None, gathered: None, ..self.clone() }
    }

    fn gathering(stream: Option<Arc<dyn Outlet>>, batch: bool, target: Target, user: Option<User>) -> Self {
        Self {
            stream,
            http: None,
            user,
            pass: None,
            gathered: Some(Arc::new(Gathered { responses: Mutex::default(), batch, target })),
        }
    }

    pub(super) fn respond(&self, id: &Id, outcome: &Result<Json, RpcError>, alone: bool) {
        self.deliver(encode::response(id, outcome), outcome.as_ref().err().map(|error| error.code), alone);
    }

    pub(super) fn refuse(&self, id: Option<&Id>, error: &RpcError) {
        self.deliver(encode::error(id, error), Some(error.code), false);
    }

    fn deliver(&self, response: Json, code: Option<i64>, alone: bool) {
        if let Some(gathered) = &self.gathered {
            let mut responses = gathered.responses.lock();
            responses.0.push(response);
            responses.1 = code;
        } else if let Some(stream) = &self.stream {
            stream.send(response, alone);
        }
    }
}

impl Drop for Gathered {
    fn drop(&mut self) {
        let (mut responses, code) = std::mem::take(self.responses.get_mut());
        let end = if self.batch && !responses.is_empty() {
            End { response: Some(Json::array(responses)), code: None }
        } else {
            End { response: responses.pop(), code }
        };
        match &self.target {
            Target::Reply(outbox) => outbox.close(end),
            Target::Stream(stream) => {
                end.response.into_iter().for_each(|response| stream.send(response, false))
            }
        }
    }
}
