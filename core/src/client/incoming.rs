//! Sorts what a server sends. A reply goes to its request, and what is unreadable, too large or
//! nobody's ends the request that it seems to answer, or is kept to explain a timeout.

use bytes::Bytes;
use http::HeaderMap;

use super::connection::Connection;
use super::pending::Ending;
use crate::error::Delivery;
use crate::link::excerpt;
use crate::transport::{Failure, Inbox};
use crate::wire::{self, Decoded, Id, Malformed, Message, Reply, RpcError, code, encode};
use crate::{Error, ErrorCode, Json, Level};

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
            self.pending.end(id, Ending::Answered(Err(Delivery::Unknown.mark(error.clone()).into())));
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
                    Ending::Answered(Err(Delivery::Unknown.mark(error).into()))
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
                (origin, outcome.and(Err(Delivery::Unknown.mark(wrong_id).into())))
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

    /// Refuses a malformed request, unless the server is not taking what it has been sent already.
    fn reply(&self, message: Json) {
        if self.is_congested() {
            return;
        }
        self.in_background("answer the server", |connection| async move {
            connection.send(message, HeaderMap::new()).await
        });
    }
}
