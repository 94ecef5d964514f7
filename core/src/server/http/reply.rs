//! Turns what a request produces into an HTTP response: plain JSON if the result is the first
//! thing to come, else an event stream.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum_core::body::Body;
use axum_core::response::Response;
use bytes::Bytes;
use futures_util::future::OptionFuture;
use futures_util::stream::{self, StreamExt};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, StatusCode};
use tokio::time::timeout;

use super::sessions::{REVOKED, Visit};
use crate::Json;
use crate::server::callers::Pass;
use crate::server::dispatch::UNAVAILABLE;
use crate::server::outlet::{End, Item, Outbox};
use crate::server::peer::{Peer, STOPPED};
use crate::server::user::{Place, TOO_MANY};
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
    /// The same, for a request that only listens.
    Listening(Arc<Peer>),
    /// Its requests run on.
    Session(Visit),
    /// A session's stream of notifications.
    Stream(Visit, #[expect(dead_code, reason = "held to count against the user's limit")] Option<Place>),
}

impl Caller {
    /// The client, if it exists for this request alone.
    fn lone_peer(&self) -> Option<&Arc<Peer>> {
        match self {
            Self::Stateless(peer) | Self::Listening(peer) => Some(peer),
            Self::Session(_) | Self::Stream(..) => None,
        }
    }

    fn end(&self, reason: &str) {
        match self {
            Self::Stateless(peer) | Self::Listening(peer) => peer.close(reason),
            Self::Session(visit) | Self::Stream(visit, _) => visit.end(reason),
        }
    }
}

pub(super) struct Reply {
    pub outbox: Arc<Outbox>,
    pub caller: Caller,
    pub pass: Arc<Pass>,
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
            // A call that has begun is answered though its token expires: it may have had its effect.
            let is_listening = matches!(self.caller, Caller::Listening(_) | Caller::Stream(..));
            let peer = self.caller.lone_peer();
            tokio::select! {
                biased;
                item = self.outbox.next(), if !self.pass.revoked.is_cancelled() => return item,
                () = self.pass.revoked.cancelled() => self.caller.end(REVOKED),
                () = self.pass.expired(), if is_listening => match peer {
                    Some(peer) => peer.close("the token has expired; listen again with a new one"),
                    None => self.outbox.close(End::default()),
                },
                Some(()) = OptionFuture::from(peer.map(|peer| peer.run.ended.cancelled())) => self.caller.end(STOPPED),
            }
            self.outbox.next().await
        };
        timeout(KEEP_ALIVE, next).await.ok()
    }

    fn status(&self, code: Option<i64>) -> StatusCode {
        match (code, self.caller.lone_peer()) {
            (Some(UNAVAILABLE), _) => StatusCode::SERVICE_UNAVAILABLE,
            (Some(TOO_MANY), _) if self.pass.user.is_some() => StatusCode::TOO_MANY_REQUESTS,
            (Some(code::METHOD_NOT_FOUND), Some(_)) => StatusCode::NOT_FOUND,
            (Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION), Some(_)) => {
                StatusCode::BAD_REQUEST
            }
            _ => StatusCode::OK,
        }
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        self.outbox.abandon();
        if let Some(peer) = self.caller.lone_peer() {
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
    if matches!(status, StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS) {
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
