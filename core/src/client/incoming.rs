//! What a server sends: each reply goes to its request, each notification becomes an event,
//! and each request is answered off the reader, so that no handler can stall the connection.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;
use tokio_util::sync::CancellationToken;

use super::answers::answer;
use super::connection::Connection;
use super::lists::List;
use super::pending::{Debt, Ending, Suspects};
use crate::host::{Host, excerpt};
use crate::json::Object;
use crate::transport::{Failure, Inbox, Outcome};
use crate::wire::{self, Decoded, Id, Malformed, Message, Reply, RpcError, code, encode, meta};
use crate::{Error, ErrorCode, EventKind, Json, Level, Limits, RequestKind};

/// The first request of a connection, which is the probe if there is one.
const PROBE: u64 = 1;

impl Inbox for Connection {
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

    fn oversized(&self, start: &[u8]) {
        let error = wire::too_large(self.host().limits().max_message_bytes);
        self.host().log(Level::Warning, &error);
        let found = Malformed::salvage(start, RpcError::new(code::INVALID_REQUEST, error.message()));
        // Some SDKs write the id last. The reply could then be anyone's, and no one may be left waiting.
        let affected = match (found.is_request, found.id) {
            (true, id) => return id.iter().for_each(|id| self.reply(encode::error(Some(id), &found.error))),
            (false, Some(id)) => id.number().into_iter().collect(),
            (false, None) if matches!(start.trim_ascii_start(), [b'{' | b'[', ..]) => self.pending.calls(),
            (false, None) => return,
        };
        for id in affected {
            self.pending.end(id, Ending::Answered(Err(Outcome::Unknown.mark(error.clone()).into())));
        }
    }

    fn awaits(&self, id: u64) -> bool {
        self.pending.contains(id)
    }

    fn close(&self, cause: Error) {
        self.fail(cause);
    }
}

impl Connection {
    fn receive(&self, decoded: Result<Message, Malformed>, text: &[u8], origin: Option<u64>) {
        match decoded {
            Ok(Message::Response { id, outcome }) => self.on_response(id, outcome, text, origin),
            Ok(Message::Notification { method, params }) => self.on_notification(&method, params, origin),
            Ok(Message::Request { id, method, params }) => self.on_request(id, method, params, origin),
            Err(Malformed { id: Some(id), is_request: true, error }) => {
                self.reply(encode::error(Some(&id), &error))
            }
            Err(Malformed { id, is_request, error }) => {
                // A line of JSON logging can have an id too.
                let claimed = id.and_then(|id| id.number()).filter(|_| {
                    ["\"jsonrpc\"", "\"result\""]
                        .iter()
                        .any(|key| memchr::memmem::find(text, key.as_bytes()).is_some())
                });
                let unreadable = || {
                    let shown = excerpt(text, self.host().secrets());
                    let error = Error::new(
                        ErrorCode::ProtocolError,
                        format!("unreadable reply ({}): {shown}", error.message),
                    );
                    Ending::Answered(Err(Outcome::Unknown.mark(error).into()))
                };
                if !origin
                    .or(claimed)
                    .filter(|_| !is_request)
                    .is_some_and(|id| self.pending.end(id, unreadable()))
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
                (origin, outcome.and(Err(Outcome::Unknown.mark(wrong_id).into())))
            }
            (None, None) if outcome.is_err() && self.is_probing() => (PROBE, outcome),
            (None, None) => return self.keep_stray(text),
        };
        if !self.pending.end(request, Ending::Answered(outcome)) && !self.pending.was_issued(request) {
            self.keep_stray(text);
        }
    }

    fn is_probing(&self) -> bool {
        self.pending.sole_call() == Some(PROBE)
    }

    fn keep_stray(&self, text: &[u8]) {
        let shown = excerpt(text, self.host().secrets());
        if !shown.is_empty() {
            self.host().log(Level::Debug, format_args!("ignored output that answers no request: {shown}"));
            *self.stray.lock() = Some(shown);
        }
    }

    fn on_notification(&self, method: &str, params: Json, origin: Option<u64>) {
        let number = |id: Option<Json>| id.and_then(Id::new)?.number();
        let subscription = || number(params.get("_meta")?.get(meta::SUBSCRIPTION_ID));
        let changed = |lists: &[List], kind| {
            lists.iter().for_each(|list| self.lists.invalidate(*list));
            self.emit(self.host(), kind, Json::empty_object());
        };
        match method {
            "notifications/progress" => {
                let Some((host, asked)) =
                    number(params.get(meta::PROGRESS_TOKEN)).and_then(|id| self.pending.progressed(id))
                else {
                    return;
                };
                if asked
                    || host.handles(RequestKind::Progress)
                    || self.setup.options.enable_progress_tracking == Some(true)
                {
                    self.emit(&host, EventKind::Progress, params);
                }
            }
            "notifications/message" => self.on_log(&params, origin),
            "notifications/tools/list_changed" => changed(&[List::Tools], EventKind::ToolListChanged),
            "notifications/prompts/list_changed" => changed(&[List::Prompts], EventKind::PromptListChanged),
            "notifications/resources/list_changed" => {
                changed(&[List::Resources, List::Templates], EventKind::ResourceListChanged)
            }
            // It was on its way when its subscription ended.
            "notifications/resources/updated"
                if subscription().is_some_and(|id| self.pending.listen(id).is_none()) => {}
            "notifications/resources/updated" => {
                self.emit(
                    self.host(),
                    EventKind::ResourceUpdated,
                    Object::without(&params, &["_meta"]).finish(),
                );
            }
            "notifications/subscriptions/acknowledged" => {
                let id = origin.or_else(subscription);
                if let Some(listen) = id.and_then(|id| self.pending.listen(id)) {
                    let granted = params.get("notifications").unwrap_or_default();
                    // A change made while the stream was down went unannounced.
                    if listen.send_replace(Some(Ok(granted))).is_some() {
                        self.lists.invalidate_all();
                    }
                }
            }
            "notifications/cancelled" => self.on_cancelled(params.get("requestId").and_then(Id::new)),
            _ => {
                let event = Object::new().text("method", method).raw("params", &params);
                self.emit(self.host(), EventKind::Notification, event.finish());
            }
        }
    }

    fn on_log(&self, params: &Json, origin: Option<u64>) {
        let options = &self.setup.options;
        let [level, data] = params.pick(["level", "data"]);
        let level = level.and_then(|level| level.decode().ok()).unwrap_or(Level::Info);
        if options.enable_server_logs == Some(false) || options.log_level.is_some_and(|least| level < least) {
            return;
        }
        let data = data.unwrap_or_default();
        let text = excerpt(data.text().as_deref().unwrap_or(data.as_str()).as_bytes(), self.host().secrets());
        let caller = origin.or_else(|| self.pending.sole_call()).and_then(|id| self.pending.host_of(id));
        caller.as_ref().unwrap_or(self.host()).log_with(level, format_args!("[SERVER] {text}"), Some(params));
    }

    fn on_cancelled(&self, id: Option<Id>) {
        let Some(id) = id else { return };
        if let Some((question, _)) = self.questions.lock().open.get(&id) {
            return question.cancel();
        }
        if let Some(id) = id.number().filter(|id| self.pending.listen(*id).is_some()) {
            let ended = Reply { body: Json::empty_object(), result_type: None, is_error: false };
            self.pending.end(id, Ending::Answered(Ok(ended)));
        }
    }

    pub(super) fn emit(&self, host: &Host, kind: EventKind, params: Json) {
        if let Err(overflow) = host.notify(kind, params) {
            self.fail(overflow);
        }
    }

    /// Refuses a malformed request, unless the server is not taking what it has been sent already.
    fn reply(&self, message: Json) {
        if self.is_congested() {
            return;
        }
        self.in_background("answer the server", |connection| async move {
            connection.send(message, HeaderMap::new()).await
        });
    }

    fn on_request(&self, id: Id, method: String, params: Json, origin: Option<u64>) {
        let (id, params) = (id.detached(), params.detached());
        let size = id.json().as_str().len() + method.len() + params.as_str().len();
        let admitted = self.questions.lock().admit(&id, size, self.host().limits());
        let withdrawn = match admitted {
            Ok(Some(withdrawn)) => withdrawn,
            Ok(None) => return,
            Err(overflow) => return self.fail(overflow),
        };

        let for_host = !matches!(method.as_str(), "ping" | "roots/list");
        let call = origin.or_else(|| self.pending.sole_call());
        let headers = call.and_then(|id| self.pending.headers_of(id)).unwrap_or_default();
        let debt = call.filter(|_| for_host).and_then(|id| self.pending.owe(id));
        let suspects = self.pending.suspects();
        let question = Question { id, method, params, debt, suspects, headers, withdrawn };
        self.spawn(&self.tasks, |connection| question.settle(connection));
    }
}

/// The server's requests that we have not answered yet.
#[derive(Default)]
pub(super) struct Questions {
    /// What withdraws each, and its size.
    open: HashMap<Id, (CancellationToken, usize)>,
    bytes: usize,
}

impl Questions {
    /// `None` for an id that is open already.
    fn admit(&mut self, id: &Id, size: usize, limits: &Limits) -> Result<Option<CancellationToken>, Error> {
        let (name, limit) = if self.open.len() >= limits.max_queued_events {
            ("maxQueuedEvents", limits.max_queued_events)
        } else if self.bytes >= limits.max_message_bytes {
            ("maxMessageBytes", limits.max_message_bytes)
        } else if self.open.contains_key(id) {
            return Ok(None);
        } else {
            let withdrawn = CancellationToken::new();
            self.open.insert(id.clone(), (withdrawn.clone(), size));
            self.bytes += size;
            return Ok(Some(withdrawn));
        };
        let message =
            format!("the server's requests are piling up unanswered, past the limit of {limit} ({name})");
        Err(Error::new(ErrorCode::ProtocolError, message).with_detail("limit", name))
    }

    fn remove(&mut self, id: &Id) {
        self.bytes -= self.open.remove(id).map_or(0, |(_, size)| size);
    }
}

/// A request from the server.
struct Question {
    id: Id,
    method: String,
    params: Json,
    /// The call that it seems to belong to.
    debt: Option<Debt>,
    /// The calls that it may belong to, if no one of them is known to have caused it.
    suspects: Option<Suspects>,
    /// Its call's own headers, without which a server may not know whose answer this is.
    headers: HeaderMap,
    withdrawn: CancellationToken,
}

impl Question {
    async fn settle(self, connection: Arc<Connection>) {
        let host = self.debt.as_ref().map_or(connection.host(), |debt| &debt.host);
        // Any of the calls in flight may be waiting on a question that none can be charged with.
        let pause = self.debt.is_none().then(|| host.pause());
        let call_ended = async {
            match (&self.debt, self.suspects) {
                (Some(debt), _) => debt.abandoned.cancelled().await,
                (None, Some(suspects)) if connection.pending.any_given_up(suspects).await => {}
                _ => std::future::pending().await,
            }
        };
        let outcome = tokio::select! {
            biased;
            () = self.withdrawn.cancelled() => None,
            outcome = answer(&connection.setup, host, &self.method, &self.params) => Some(outcome),
            () = call_ended => Some(Err(RpcError::new(code::INTERNAL_ERROR, "the call that this request belongs to was cancelled"))),
        };
        drop(pause);
        if let Some(debt) = &self.debt {
            connection.pending.repay(debt);
        }
        if let Some(outcome) = outcome
            && let Err(failure) = connection.send(encode::response(&self.id, &outcome), self.headers).await
        {
            host.log(Level::Warning, format_args!("could not answer {}: {}", self.method, failure.error));
        }
        connection.questions.lock().remove(&self.id);
    }
}
