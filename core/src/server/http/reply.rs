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

use super::replay::Reader;
use super::sessions::Visit;
use crate::Json;
use crate::server::callers::{Pass, REVOKED};
use crate::server::dispatch::UNAVAILABLE;
use crate::server::outlet::{End, Item, Outbox};
use crate::server::peer::{Peer, STOPPED};
use crate::server::user::{Place, TOO_MANY};
use crate::wire::{Id, RpcError, code, encode};

/// Proxies and clients give up on a response that stays silent for long.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// A reply that takes longer becomes a stream, since only that can be resumed.
const PRIME_AFTER: Duration = Duration::from_millis(200);
/// How long a client is to wait before it resumes.
const RETRY_MS: u32 = 500;

/// The forms of response that a client takes.
#[derive(Clone, Copy)]
pub(super) struct Accepted {
    pub json: bool,
    pub events: bool,
    /// An event with no data, which clients before 2025-11-25 fail to parse.
    pub priming: bool,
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
    outbox: Arc<Outbox>,
    caller: Caller,
    pass: Arc<Pass>,
    /// Set once a session's reply is a stream, which can then be resumed.
    reader: Option<Reader>,
}

impl Reply {
    pub(super) fn new(outbox: Arc<Outbox>, caller: Caller, pass: Arc<Pass>) -> Self {
        Self { outbox, caller, pass, reader: None }
    }

    /// The response to a GET.
    pub(super) fn stream(reader: Reader, caller: Caller, pass: Arc<Pass>, accepted: Accepted) -> Response {
        Self { outbox: reader.outbox.clone(), caller, pass, reader: Some(reader) }.open(accepted)
    }

    pub(super) async fn into_response(mut self, accepted: Accepted) -> Response {
        let polls = accepted.events && accepted.priming && matches!(self.caller, Caller::Session(_));
        loop {
            match self.next(if polls { PRIME_AFTER } else { KEEP_ALIVE }).await {
                Some(Item::End(End { response: Some(response), code })) => {
                    let status = self.status(code);
                    return if accepted.json || status != StatusCode::OK {
                        json(status, response)
                    } else {
                        let only = self.event(&response);
                        self.into_stream(only, false)
                    };
                }
                Some(Item::End(_)) if !accepted.events => return empty(StatusCode::ACCEPTED),
                Some(Item::Break) if !polls => {}
                Some(first) => break self.outbox.put_back(first),
                None if accepted.events => break,
                None => {}
            }
        }
        if let Caller::Session(visit) = &self.caller {
            self.reader = Some(visit.record(self.outbox.clone(), false, &self.pass));
        }
        self.open(accepted)
    }

    /// A client that is primed has an id to resume from, though nothing else has been sent.
    fn open(self, accepted: Accepted) -> Response {
        match self.reader.as_ref().filter(|_| accepted.priming).map(Reader::place) {
            Some(id) => self.into_stream(format!("id: {id}\nretry: {RETRY_MS}\ndata:\n\n").into(), true),
            None => self.into_stream(comment(), false),
        }
    }

    fn into_stream(self, first: Bytes, is_primed: bool) -> Response {
        let rest = stream::unfold(self, move |reply| async move {
            let chunk = match reply.next(KEEP_ALIVE).await {
                Some(Item::Message(message)) => reply.event(&message),
                Some(Item::End(end)) => reply.event(&end.response?),
                Some(Item::Break) if is_primed => return None,
                Some(Item::Break) | None => comment(),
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

    fn event(&self, message: &Json) -> Bytes {
        let id = self.reader.as_ref().map(|reader| format!("id: {}\n", reader.place())).unwrap_or_default();
        [id.as_str(), "event: message\ndata: ", message.as_str(), "\n\n"].concat().into()
    }

    async fn item(&self) -> Item {
        match &self.reader {
            Some(reader) => reader.next().await,
            None => self.outbox.next().await,
        }
    }

    /// The next item, or `None` when it is time to show a sign of life.
    async fn next(&self, patience: Duration) -> Option<Item> {
        let next = async {
            // A call that has begun is answered though its token expires: it may have had its effect.
            let is_listening = matches!(self.caller, Caller::Listening(_) | Caller::Stream(..));
            let peer = self.caller.lone_peer();
            tokio::select! {
                biased;
                item = self.item(), if !self.pass.revoked.is_cancelled() => return item,
                () = self.pass.revoked.cancelled() => self.caller.end(REVOKED),
                () = self.pass.expired(), if is_listening => match peer {
                    Some(peer) => peer.close("the token has expired; listen again with a new one"),
                    None => return Item::End(End::default()),
                },
                Some(()) = OptionFuture::from(peer.map(|peer| peer.run.ended.cancelled())) => self.caller.end(STOPPED),
            }
            self.item().await
        };
        timeout(patience, next).await.ok()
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
        if self.reader.is_none() {
            self.outbox.abandon();
        }
        if let Some(peer) = self.caller.lone_peer() {
            peer.hang_up();
        }
    }
}

fn comment() -> Bytes {
    Bytes::from_static(b":\n\n")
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
