//! A response whose body is read as what it expands to, so that every size limit applies to that.

use std::future::poll_fn;
use std::io;
use std::net::IpAddr;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::header::CONTENT_ENCODING;
use http::{HeaderMap, StatusCode};
use hyper::body::{Body as _, Incoming};

use super::Fault;
use super::decoder::{Decoder, PIECE, Step};
use super::lines::Seat;
use super::pool::Loan;

/// Bytes expanded before other work gets a turn. A small body can expand for minutes with no wait for the network.
const TURN: usize = 8 * PIECE;

pub(crate) struct Response {
    status: StatusCode,
    headers: HeaderMap,
    peer: Option<IpAddr>,
    body: Body,
    coding: Coding,
}

/// The bytes as they come.
struct Body {
    /// Dropped first, which tells hyper that no more of it is wanted.
    frames: Incoming,
    carrier: Carrier,
}

/// The connection that a response is coming on.
pub(super) enum Carrier {
    Own(Loan),
    Shared(Option<Seat>),
}

enum Coding {
    /// A body with no bytes needs no decoder, whatever the head says.
    Unread,
    Plain,
    Compressed {
        decoder: Box<Decoder>,
        since_turn: usize,
    },
}

/// Why a body could not be read to its end.
pub(crate) enum BodyError {
    Lost(Fault),
    Undecodable(io::Error),
}

impl Response {
    pub(super) fn new(response: http::Response<Incoming>, carrier: Carrier, peer: Option<IpAddr>) -> Self {
        let (head, frames) = response.into_parts();
        let coding = if head.headers.contains_key(CONTENT_ENCODING) { Coding::Unread } else { Coding::Plain };
        Self { status: head.status, headers: head.headers, peer, body: Body { frames, carrier }, coding }
    }

    pub(crate) fn status(&self) -> StatusCode {
        self.status
    }

    pub(crate) fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// The address that it came from, which may be a proxy's.
    pub(crate) fn peer(&self) -> Option<IpAddr> {
        self.peer
    }

    /// How many bytes [`chunk`](Self::chunk) has still to give, where that is known.
    pub(crate) fn content_length(&self) -> Option<u64> {
        self.body.frames.size_hint().exact().filter(|_| matches!(self.coding, Coding::Plain))
    }

    /// The next piece of the body, as soon as there is one.
    pub(crate) async fn chunk(&mut self) -> Result<Option<Bytes>, BodyError> {
        loop {
            if let Coding::Compressed { decoder, since_turn } = &mut self.coding {
                if *since_turn >= TURN {
                    *since_turn = 0;
                    tokio::task::yield_now().await;
                }
                match decoder.step().map_err(BodyError::Undecodable)? {
                    Step::Piece(piece) => {
                        *since_turn += piece.len();
                        return Ok(Some(piece));
                    }
                    // Brotli ends before HTTP does, and only a response read to its end frees its connection.
                    Step::End => return self.body.skip().await.map(|()| None),
                    Step::NeedsInput => {}
                }
            }
            let chunk = self.body.next().await?;
            match &mut self.coding {
                Coding::Compressed { decoder, .. } => decoder.feed(chunk),
                Coding::Unread if chunk.as_ref().is_some_and(|chunk| !chunk.is_empty()) => {
                    let decoder = Decoder::for_body(&self.headers).map_err(BodyError::Undecodable)?;
                    let Some(mut decoder) = decoder.map(Box::new) else {
                        self.coding = Coding::Plain;
                        return Ok(chunk);
                    };
                    decoder.feed(chunk);
                    self.coding = Coding::Compressed { decoder, since_turn: 0 };
                }
                Coding::Unread | Coding::Plain => return Ok(chunk),
            }
        }
    }

    /// Reads the rest only to throw it away. From now on it does not count as a request in flight.
    pub(super) fn discard(self) -> impl Future<Output = ()> + Send {
        let mut body = self.body;
        if let Carrier::Shared(seat) = &mut body.carrier {
            *seat = None;
        }
        async move { drop(body.skip().await) }
    }
}

impl Body {
    fn next(&mut self) -> impl Future<Output = Result<Option<Bytes>, BodyError>> {
        poll_fn(|context| self.poll_next(context).map_err(|error| BodyError::Lost(Fault::lost(error))))
    }

    async fn skip(&mut self) -> Result<(), BodyError> {
        while self.next().await?.is_some() {}
        Ok(())
    }

    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<hyper::Result<Option<Bytes>>> {
        let mut frame = Pin::new(&mut self.frames).poll_frame(context);
        if frame.is_pending()
            && let Carrier::Own(Loan { connection: Some(connection), .. }) = &mut self.carrier
        {
            connection.advance(context);
            frame = Pin::new(&mut self.frames).poll_frame(context);
        }
        // Any frame but data holds trailers, which come last.
        Poll::Ready(Ok(ready!(frame).transpose()?.and_then(|frame| frame.into_data().ok())))
    }
}
