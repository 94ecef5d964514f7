//! One open connection, of either version of HTTP.

use std::error::Error as _;
use std::future::poll_fn;
use std::net::IpAddr;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::FutureExt;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::task::coop::unconstrained;

use super::dial::Dialled;
use super::socket::Backlog;
use super::{Fault, Stream};
use crate::error::root_cause;

/// A response's head over HTTP/2, where hyper's own 16 KiB is less than a few large cookies take.
const MAX_HEAD: u32 = 256 << 10;

pub(super) type Outgoing = http::Request<Full<Bytes>>;
type Io = TokioIo<Box<dyn Stream>>;

pub(super) enum Connection {
    Http1(Box<Http1>),
    Http2(Http2),
}

impl Connection {
    pub(super) async fn over(Dialled { stream, backlog, is_http2, peer }: Dialled) -> Result<Self, Fault> {
        let stream = TokioIo::new(stream);
        if is_http2 {
            let mut builder = http2::Builder::new(TokioExecutor::new());
            let opened = builder.max_header_list_size(MAX_HEAD).handshake(stream).await;
            let (sender, work) = opened.map_err(Fault::unreached)?;
            tokio::spawn(work);
            return Ok(Self::Http2(Http2 { sender, peer }));
        }
        let (sender, work) = http1::handshake(stream).await.map_err(Fault::unreached)?;
        Ok(Self::Http1(Box::new(Http1 { sender, work: Work(Some(work)), backlog, has_served: false, peer })))
    }
}

/// It has no task of its own. The one request that is using it does its reading and writing, which saves
/// handing each request to another task, and on most calls to another thread, and the response back.
pub(super) struct Http1 {
    sender: http1::SendRequest<Full<Bytes>>,
    work: Work,
    backlog: Backlog,
    pub has_served: bool,
    pub peer: Option<IpAddr>,
}

impl Http1 {
    /// The error holds the request if none of it was written.
    pub(super) async fn send(
        &mut self,
        request: Outgoing,
    ) -> Result<http::Response<Incoming>, Box<TrySendError<Outgoing>>> {
        let (mut response, mut polls) = (pin!(self.sender.try_send_request(request)), 0_usize);
        let response = poll_fn(|context| {
            polls += 1;
            self.work.advance(context);
            response.as_mut().poll(context).map_err(Box::new)
        });
        let response = response.await?;
        self.has_served = true;
        if polls == 1 {
            // This may still be the thread that made the call, whose stack is not known to fit deep JSON.
            tokio::task::yield_now().await;
        }
        Ok(response)
    }

    /// Reads on, for the body of the response.
    pub(super) fn advance(&mut self, context: &mut Context<'_>) {
        self.work.advance(context);
    }

    /// Reads what has come of the last response, and tells how the connection then stands.
    pub(super) fn settle(&mut self) -> Standing {
        self.work.advance_now();
        self.standing()
    }

    /// Works until it is no longer [`Standing::Busy`].
    pub(super) async fn finish(&mut self) {
        poll_fn(|context| {
            // hyper asks for another request only in the turn after its last write.
            self.work.advance(context);
            self.work.advance(context);
            if self.standing() == Standing::Busy { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
    }

    fn standing(&self) -> Standing {
        if self.work.0.is_none() {
            Standing::Closed
        } else if self.sender.is_ready() && !self.backlog.exists() {
            Standing::Free
        } else {
            Standing::Busy
        }
    }
}

#[derive(PartialEq)]
pub(super) enum Standing {
    Free,
    /// Its last request is not yet all written, as when a server answers before it has read.
    Busy,
    Closed,
}

/// hyper's side of a connection, until that has ended.
struct Work(Option<http1::Connection<Io, Full<Bytes>>>);

impl Work {
    /// hyper passes any error on to the request or the body that it concerns.
    fn advance(&mut self, context: &mut Context<'_>) {
        self.0.take_if(|work| Pin::new(work).poll(context).is_ready());
    }

    /// Does what needs no waiting, and leaves no task to be woken.
    fn advance_now(&mut self) {
        let once = poll_fn(|context| {
            self.advance(context);
            Poll::Ready(())
        });
        unconstrained(once).now_or_never();
    }
}

impl Drop for Work {
    /// The sender has gone, so hyper now takes its leave as TLS asks.
    fn drop(&mut self) {
        self.advance_now();
    }
}

/// It runs in a task of its own, which ends when every copy and every stream has gone.
#[derive(Clone)]
pub(super) struct Http2 {
    sender: http2::SendRequest<Full<Bytes>>,
    pub peer: Option<IpAddr>,
}

impl Http2 {
    pub(super) fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    pub(super) async fn send(&mut self, request: Outgoing) -> Result<http::Response<Incoming>, Fault> {
        self.sender.try_send_request(request).await.map_err(|failed| match failed.into_error() {
            error if was_not_processed(&error) => Fault::TurnedAway(root_cause(&error)),
            error => Fault::lost(error),
        })
    }
}

/// RFC 9113, 8.7. Only requests past a GOAWAY's last stream fail with it, and hyper cancels only
/// what it has not begun to write.
fn was_not_processed(error: &hyper::Error) -> bool {
    let is_refusal = |error: &h2::Error| {
        error.is_remote() && (error.is_go_away() || error.reason() == Some(h2::Reason::REFUSED_STREAM))
    };
    error.is_canceled() || error.source().and_then(|cause| cause.downcast_ref()).is_some_and(is_refusal)
}
