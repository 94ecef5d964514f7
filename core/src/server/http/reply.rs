//! Turns what a request produces into an HTTP response: plain JSON if the result is the first
//! thing to come, else an event stream.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum_core::body::Body;
use axum_core::response::Response;
use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, StatusCode};
use tokio::time::timeout;

use super::sessions::Visit;
use crate::Json;
use crate::server::dispatch::UNAVAILABLE;
use crate::server::outlet::{End, Item, Outbox};
use crate::server::peer::{Peer, STOPPED};
use crate::wire::{Id, RpcError, code, encode};

/// Proxies and clients give up on a response that stays silent for long.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// The forms of response that a client takes.
#[derive(Clone, Copy)]
pub(super) struct Accepted {
    pub json: bool,
    pub events: bool,
}

pub(super) enum Caller {
    /// Its request is cancelled when the response is dropped.
    Stateless(Arc<Peer>),
    /// Its requests run on.
    Session(#[expect(dead_code, reason = "held to keep the session from expiring")] Visit),
}

pub(super) struct Reply {
    pub outbox: Arc<Outbox>,
    pub caller: Caller,
}

impl Reply {
    pub(super) async fn into_response(self, accepted: Accepted) -> Response {
        loop {
            match self.next().await {
                Some(Item::End(End { response: Some(response), code })) => {
                    let status = self.status(code);
                    return if accepted.json || status != StatusCode::OK {
                        json(status, response)
                    } else {
                        self.into_stream(event(&response))
                    };
                }
                Some(Item::End(_)) if !accepted.events => return empty(StatusCode::ACCEPTED),
                Some(Item::Message(message)) => return self.into_stream(event(&message)),
                _ if accepted.events => return self.into_stream(comment()),
                _ => {}
            }
        }
    }

    pub(super) fn into_stream(self, first: Bytes) -> Response {
        let rest = stream::unfold(self, |reply| async {
            let chunk = match reply.next().await {
                Some(Item::Message(message)) => event(&message),
                Some(Item::End(end)) => event(&end.response?),
                None => comment(),
            };
            Some((chunk, reply))
        });
        let mut response =
            Response::new(Body::from_stream(stream::iter([first]).chain(rest).map(Ok::<_, Infallible>)));
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/event-stream"));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
        response
    }

    /// The next item, or `None` when it is time to show a sign of life.
    async fn next(&self) -> Option<Item> {
        let next = async {
            if let Caller::Stateless(peer) = &self.caller {
                match peer.run.ended.run_until_cancelled(self.outbox.next()).await {
                    Some(item) => return item,
                    None => peer.close(STOPPED),
                }
            }
            self.outbox.next().await
        };
        timeout(KEEP_ALIVE, next).await.ok()
    }

    fn status(&self, code: Option<i64>) -> StatusCode {
        match (code, &self.caller) {
            (Some(UNAVAILABLE), _) => StatusCode::SERVICE_UNAVAILABLE,
            (Some(code::METHOD_NOT_FOUND), Caller::Stateless(_)) => StatusCode::NOT_FOUND,
            (
                Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION),
                Caller::Stateless(_),
            ) => StatusCode::BAD_REQUEST,
            _ => StatusCode::OK,
        }
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        self.outbox.abandon();
        if let Caller::Stateless(peer) = &self.caller {
            peer.hang_up();
        }
    }
}

pub(super) fn comment() -> Bytes {
    Bytes::from_static(b":\n\n")
}

fn event(message: &Json) -> Bytes {
    ["event: message\ndata: ", message.as_str(), "\n\n"].concat().into()
}

pub(super) fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

pub(super) fn json(status: StatusCode, body: Json) -> Response {
    let mut response = Response::new(Body::from(body.into_bytes()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if status == StatusCode::SERVICE_UNAVAILABLE {
        response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
    }
    response
}

/// A request turned away before any handler saw it.
pub(super) struct Refusal {
    pub status: StatusCode,
    pub id: Option<Id>,
    pub error: RpcError,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self { status, id: None, error: RpcError::new(code::INVALID_REQUEST, why) }
    }

    pub(super) fn bad(id: Option<&Id>, error: RpcError) -> Self {
        Self { status: StatusCode::BAD_REQUEST, id: id.cloned(), error }
    }

    pub(super) fn into_response(self) -> Response {
        json(self.status, encode::error(self.id.as_ref(), &self.error))
    }
}
