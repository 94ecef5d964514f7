//! A response whose body is read as what it expands to, so that every size limit applies to that.

use std::io;
use std::ops::Deref;

use bytes::Bytes;
use http::header::CONTENT_ENCODING;

use super::decoder::{Decoder, PIECE, Step};

/// Bytes expanded before other work gets a turn. A small body can expand for minutes with no wait for the network.
const TURN: usize = 8 * PIECE;

/// Its head is reached through `Deref`.
pub(crate) struct Response {
    inner: reqwest::Response,
    body: Body,
}

enum Body {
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
    Lost(reqwest::Error),
    Undecodable(io::Error),
}

impl Response {
    pub(crate) fn new(inner: reqwest::Response) -> Self {
        let body = if inner.headers().contains_key(CONTENT_ENCODING) { Body::Unread } else { Body::Plain };
        Self { inner, body }
    }

    /// How many bytes [`chunk`](Self::chunk) has still to give, where that is known.
    pub(crate) fn content_length(&self) -> Option<u64> {
        self.inner.content_length().filter(|_| matches!(self.body, Body::Plain))
    }

    /// The next piece of the body, as soon as there is one.
    pub(crate) async fn chunk(&mut self) -> Result<Option<Bytes>, BodyError> {
        loop {
            if let Body::Compressed { decoder, since_turn } = &mut self.body {
                if *since_turn >= TURN {
                    *since_turn = 0;
                    tokio::task::yield_now().await;
                }
                match decoder.step().map_err(BodyError::Undecodable)? {
                    Step::Piece(piece) => {
                        *since_turn += piece.len();
                        return Ok(Some(piece));
                    }
                    Step::End => {
                        // Brotli ends before HTTP does, and only a response read to its end frees its connection.
                        while self.inner.chunk().await.map_err(BodyError::Lost)?.is_some() {}
                        return Ok(None);
                    }
                    Step::NeedsInput => {}
                }
            }
            let chunk = self.inner.chunk().await.map_err(BodyError::Lost)?;
            match &mut self.body {
                Body::Compressed { decoder, .. } => decoder.feed(chunk),
                Body::Unread if chunk.as_ref().is_some_and(|chunk| !chunk.is_empty()) => {
                    let decoder = Decoder::for_body(self.inner.headers()).map_err(BodyError::Undecodable)?;
                    let Some(mut decoder) = decoder.map(Box::new) else {
                        self.body = Body::Plain;
                        return Ok(chunk);
                    };
                    decoder.feed(chunk);
                    self.body = Body::Compressed { decoder, since_turn: 0 };
                }
                Body::Unread | Body::Plain => return Ok(chunk),
            }
        }
    }

    /// For reading the rest only to throw it away.
    pub(crate) fn into_inner(self) -> reqwest::Response {
        self.inner
    }
}

impl Deref for Response {
    type Target = reqwest::Response;

    fn deref(&self) -> &reqwest::Response {
        &self.inner
    }
}
