//! A session's way in. A reply goes to its request, a question to `questions`, and a notification becomes an
//! event. What is unreadable, too large or nobody's ends the request that it seems to answer, or is kept to
//! explain a timeout.

use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;

use super::connection::Connection;
use super::kept::{KeptLists, change_of};
use super::pending::Ending;
use super::questions::Questions;
use crate::catalog::List;
use crate::error::Delivery;
use crate::json::Object;
use crate::link::{Host, excerpt};
use crate::transport::{Failure, Inbox};
use crate::wire::{self, Decoded, Id, Malformed, Message, Reply, RpcError, code, encode, meta};
use crate::{Error, ErrorCode, EventKind, Json, Level};

/// The first request of a connection, which is the probe if there is one.
const PROBE: u64 = 1;

pub(super) struct Reader {
    pub connection: Arc<Connection>,
    questions: Questions,
    kept: Arc<KeptLists>,
}

impl Inbox for Reader {
    fn deliver(&self, message: Bytes, origin: Option<u64>) {
        match wire::decode(message.clone(), self.host().limits()) {
            Decoded::Single(decoded) => self.receive(decoded, &message, origin),
            Decoded::Batch(elements) => {
                for text in elements.into_iter().map(Json::into_bytes) {
                    match wire::decode(text.clone(), self.host().limits()) {
                        Decoded::Single(decoded) => self.receive(decoded, &text, origin),
                        Decoded::Batch(_) => self.keep_stray(&text),
                    }
                }
            }
        }
    }

    fn oversized(&self, outline: Bytes) {
        let error = wire::too_large(self.host().limits().max_message_bytes);
        self.host().log(Level::Warning, &error);
        let messages = match wire::decode(outline.clone(), self.host().limits()) {
            Decoded::Batch(messages) => messages.into_iter().map(Json::into_bytes).collect(),
            Decoded::Single(_) => vec![outline],
        };
        for text in messages {
            let found = Malformed::salvage(&text, RpcError::new(code::INVALID_REQUEST, error.message()));
            match (found.is_request, found.id) {
                (true, id) => id.iter().for_each(|id| self.reply(encode::error(Some(id), &found.error))),
                (false, id) => {
                    let failed = Ending::Answered(Err(Delivery::Unknown.mark(error.clone()).into()));
                    if !claimed(id, &text).is_some_and(|id| self.connection.pending.end(id, failed)) {
                        self.keep_stray(error.message().as_bytes());
                    }
                }
            }
        }
    }

    fn awaits(&self, id: u64) -> bool {
        self.connection.pending.contains(id)
    }

    fn close(&self, cause: Error) {
        self.connection.fail(cause);
    }
}

impl Reader {
    pub(super) fn new(connection: Arc<Connection>, kept: Arc<KeptLists>) -> Self {
        Self { connection, questions: Questions::default(), kept }
    }

    fn host(&self) -> &Host {
        self.connection.host()
    }

    fn receive(&self, decoded: Result<Message, Malformed>, text: &[u8], origin: Option<u64>) {
        match decoded {
            Ok(Message::Response { id, outcome }) => self.on_response(id, outcome, text, origin),
            Ok(Message::Notification { method, params }) => self.on_notification(&method, params, origin),
            Ok(Message::Request { id, method, params }) => {
                self.questions.take(&self.connection, id, method, params, origin)
            }
            Err(Malformed { id: Some(id), is_request: true, error }) => {
                self.reply(encode::error(Some(&id), &error))
            }
            Err(Malformed { id, is_request, error }) => {
                let unreadable = || {
                    let shown = excerpt(text, self.host().secrets());
                    let error = Error::new(
                        ErrorCode::ProtocolError,
                        format!("unreadable reply ({}): {shown}", error.message),
                    );
                    Ending::Answered(Err(Delivery::Unknown.mark(error).into()))
                };
                if !origin
                    .or(claimed(id, text))
                    .filter(|_| !is_request)
                    .is_some_and(|id| self.connection.pending.end(id, unreadable()))
                {
                    self.keep_stray(text);
                }
            }
        }
    }

    fn on_response(
        &self,
        id: Option<Id>,
        outcome: Result<Reply, RpcError>,
        text: &[u8],
        origin: Option<u64>,
    ) {
        let ours = id.as_ref().and_then(Id::number);
        let outcome = outcome.map_err(Failure::from);
        let (request, outcome) = match (ours, origin) {
            (Some(id), None) => (id, outcome),
            (Some(id), Some(origin)) if id == origin => (id, outcome),
            // The POST that drew an error is the one that it is about, whatever its id says.
            (_, Some(origin)) => {
                let wrong_id = Error::new(ErrorCode::ProtocolError, "the reply carries another request's id");
                (origin, outcome.and(Err(Delivery::Unknown.mark(wrong_id).into())))
            }
            (None, None) if outcome.is_err() && self.is_probing() => (PROBE, outcome),
            (None, None) => return self.keep_stray(text),
        };
        if !self.connection.pending.end(request, Ending::Answered(outcome))
            && !self.connection.pending.was_issued(request)
        {
            self.keep_stray(text);
        }
    }

    fn on_notification(&self, method: &str, params: Json, origin: Option<u64>) {
        let number = |id: Option<Json>| id.and_then(Id::new)?.number();
        let subscription = || number(params.get("_meta")?.get(meta::SUBSCRIPTION_ID));
        let changed = |lists: &[List]| {
            lists.iter().for_each(|list| self.kept.invalidate(*list));
            self.connection.emit(self.host(), change_of(lists[0]), Json::empty_object());
        };
        match method {
            "notifications/progress" => {
                let Some((host, asked)) = number(params.get(meta::PROGRESS_TOKEN))
                    .and_then(|id| self.connection.pending.progressed(id))
                else {
                    return;
                };
                self.connection.report_progress(&host, asked, params);
            }
            "notifications/message" => self.on_log(&params, origin),
            "notifications/tools/list_changed" => changed(&[List::Tools]),
            "notifications/prompts/list_changed" => changed(&[List::Prompts]),
            "notifications/resources/list_changed" => changed(&[List::Resources, List::Templates]),
            // It was on its way when its subscription ended.
            "notifications/resources/updated"
                if subscription().is_some_and(|id| self.connection.pending.listen(id).is_none()) => {}
            "notifications/resources/updated" => {
                self.connection.emit(
                    self.host(),
                    EventKind::ResourceUpdated,
                    Object::without(&params, &["_meta"]).finish(),
                );
            }
            "notifications/subscriptions/acknowledged" => {
                let id = origin.or_else(subscription);
                if let Some(listen) = id.and_then(|id| self.connection.pending.listen(id)) {
                    let granted = params.get("notifications").unwrap_or_default();
                    // A change made while the stream was down went unannounced.
                    if listen.send_replace(Some(Ok(granted))).is_some() {
                        self.kept.invalidate_all();
                    }
                }
            }
            "notifications/cancelled" => self.on_cancelled(params.get("requestId").and_then(Id::new)),
            _ => {
                let event = Object::new().text("method", method).raw("params", &params);
                self.connection.emit(self.host(), EventKind::Notification, event.finish());
            }
        }
    }

    fn on_log(&self, params: &Json, origin: Option<u64>) {
        let options = &self.connection.setup.options;
        let [level, data] = params.pick(["level", "data"]);
        let level = level.and_then(|level| level.decode().ok()).unwrap_or(Level::Info);
        if options.enable_server_logs == Some(false) || options.log_level.is_some_and(|least| level < least) {
            return;
        }
        let data = data.unwrap_or_default();
        let text = excerpt(data.text().as_deref().unwrap_or(data.as_str()).as_bytes(), self.host().secrets());
        let caller = origin
            .or_else(|| self.connection.pending.sole_call())
            .and_then(|id| self.connection.pending.host_of(id));
        caller.as_ref().unwrap_or(self.host()).log_with(level, format_args!("[SERVER] {text}"), Some(params));
        if self.host().serves_several() {
            let event = Object::new().text("method", "notifications/message");
            let event = event.raw("params", &self.host().secrets().mask_json(params)).finish();
            let tied = caller.as_ref().filter(|_| origin.is_some());
            self.connection.emit(tied.unwrap_or(self.host()), EventKind::Notification, event);
        }
    }

    fn on_cancelled(&self, id: Option<Id>) {
        let Some(id) = id else { return };
        if self.questions.withdraw(&id) {
            return;
        }
        if let Some(id) = id.number().filter(|id| self.connection.pending.listen(*id).is_some()) {
            let ended =
                Reply { body: Json::empty_object(), result_type: None, is_error: false, is_readable: false };
            self.connection.pending.end(id, Ending::Answered(Ok(ended)));
        }
    }

    fn is_probing(&self) -> bool {
        self.connection.pending.sole_call() == Some(PROBE)
    }

    fn keep_stray(&self, text: &[u8]) {
        let shown = excerpt(text, self.host().secrets());
        if !shown.is_empty() {
            self.host().log(Level::Debug, format_args!("ignored output that answers no request: {shown}"));
            *self.connection.stray.lock() = Some(shown);
        }
    }

    /// Refuses a malformed request, unless the server is not taking what it has been sent already.
    fn reply(&self, message: Json) {
        if self.connection.queue.is_congested() {
            return;
        }
        let connection = self.connection.clone();
        self.connection.in_background("answer the server", async move {
            connection.send(message, HeaderMap::new()).await
        });
    }
}

/// The request that unreadable text with this id answers. A line of JSON logging can have an id too.
fn claimed(id: Option<Id>, text: &[u8]) -> Option<u64> {
    let has = |key: &&str| memchr::memmem::find(text, key.as_bytes()).is_some();
    id?.number().filter(|_| ["\"jsonrpc\"", "\"result\""].iter().any(has))
}
