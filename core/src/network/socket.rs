//! The socket under a connection. Any thread may work it, the host's too, so it must neither raise a signal
//! nor keep that thread for long.

use std::io::{self, IoSlice};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::Stream;

/// Bytes read with no wait before other work gets a turn. A read counts as a sixteenth of this at least.
const TURN: usize = 256 << 10;
/// The most bytes that are copied together to make one write of several pieces.
const GATHERED: usize = 64 << 10;

pub(super) struct Socket<S> {
    stream: S,
    backlog: Backlog,
    read_in_turn: usize,
}

/// Tells whether a socket's last write had to wait, so that the layers above it still hold bytes.
#[derive(Clone, Default)]
pub(super) struct Backlog(Arc<AtomicBool>);

impl Backlog {
    pub(super) fn exists(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl<S: Stream + 'static> Socket<S> {
    pub(super) fn around(stream: S) -> (Box<dyn Stream>, Backlog) {
        let backlog = Backlog::default();
        (Box::new(Self { stream, backlog: backlog.clone(), read_in_turn: 0 }), backlog)
    }
}

impl<S: Stream> AsyncRead for Socket<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (before, filled) = (std::mem::take(&mut self.read_in_turn), buffer.filled().len());
        if before >= TURN {
            return pin!(tokio::task::yield_now()).poll(context).map(Ok);
        }
        let read = Pin::new(&mut self.stream).poll_read(context, buffer);
        if read.is_ready() {
            self.read_in_turn = before + (buffer.filled().len() - filled).max(TURN / 16);
        }
        read
    }
}

impl<S: Stream> AsyncWrite for Socket<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.backlog.0.store(written.is_pending(), Ordering::Relaxed);
        written
    }

    /// The system's own vectored write can raise SIGPIPE, where a plain one cannot.
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match pieces {
            [first, others @ ..] if others.is_empty() || first.len() >= GATHERED => {
                self.poll_write(context, first)
            }
            _ => {
                let size = pieces.iter().map(|piece| piece.len()).sum::<usize>().min(GATHERED);
                let mut gathered = Vec::with_capacity(size);
                for piece in pieces {
                    gathered.extend_from_slice(&piece[..piece.len().min(size - gathered.len())]);
                }
                self.poll_write(context, &gathered)
            }
        }
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
