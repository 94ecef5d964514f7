//! The streams between the host and a server.

use std::io::{self, IoSlice};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use rustix::net::sockopt::{set_socket_send_buffer_size, socket_send_buffer_size};
use rustix::net::{SendAncillaryBuffer, Shutdown, sendmsg, shutdown};
pub(crate) use tokio::net::unix::pipe::Receiver as Pipe;

use super::fork::Private;
use super::kernel;
use crate::sys::Streams;

/// macOS would give a socket 8 KiB.
const LEAST_BUFFER: usize = 128 << 10;

/// A server's stdin. It is a socket, since only a socket can be written to with no risk of SIGPIPE.
#[derive(Clone)]
pub(crate) struct Sink(Arc<Private<OwnedFd>>);

impl Sink {
    /// Writes what fits, and never blocks or raises a signal.
    pub(crate) fn write(&self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        Ok(sendmsg(&**self.0, slices, &mut SendAncillaryBuffer::default(), kernel::SEND_FLAGS)?)
    }

    pub(crate) async fn writable(&self) -> io::Result<()> {
        super::writable(self.0.clone()).await
    }

    /// Gives the server end of input.
    pub(crate) fn close(self) {
        let _ = shutdown(&**self.0, Shutdown::Write);
    }
}

/// Our ends, and the server's stdin, stdout and stderr.
pub(super) fn connect() -> io::Result<(Streams, [OwnedFd; 3])> {
    let (stdin, their_stdin) = socket_pair()?;
    stdin.set_nonblocking(true)?;
    if socket_send_buffer_size(&stdin)? < LEAST_BUFFER {
        let _ = set_socket_send_buffer_size(&stdin, LEAST_BUFFER);
    }
    let (stdout, their_stdout) = io::pipe()?;
    let (stderr, their_stderr) = io::pipe()?;
    let streams = Streams {
        stdin: Sink(Arc::new(Private::new(stdin.into()))),
        stdout: Private::new(Pipe::from_owned_fd(stdout.into())?),
        stderr: Private::new(Pipe::from_owned_fd(stderr.into())?),
    };
    Ok((streams, [their_stdin.into(), their_stdout.into(), their_stderr.into()]))
}

/// Our end, which raises no SIGPIPE if it is sent to with `SEND_FLAGS`, and a child's.
pub(super) fn socket_pair() -> io::Result<(UnixStream, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    kernel::refuse_sigpipe(ours.as_fd())?;
    Ok((ours, theirs))
}

/// Fewer wake-ups for large results. Do it only on need, as large pipes count against a per-user quota.
pub(crate) fn enlarge(pipe: &Pipe) {
    kernel::enlarge(pipe.as_fd());
}
