//! Takes this process's standard input and output for a protocol, and gives them back.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;

use bytes::{BufMut, BytesMut};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, OFlags, fcntl_getfl, fcntl_setfl, fstat};
use rustix::io::{Errno, fcntl_dupfd_cloexec, retry_on_intr};
use rustix::net::send;
use rustix::stdio::{dup2_stdin, dup2_stdout, stderr, stdin, stdout};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::fork::Private;
use super::kernel::{C_STDOUT, SEND_FLAGS, refuse_sigpipe};
use super::signals::without_sigpipe;
use super::watch;
use crate::sys::Claim;

/// The real input and output. While this exists, descriptor 0 is empty and 1 is stderr, so that
/// neither a stray print nor a child process can touch the protocol.
pub(crate) struct Standard {
    pub input: StandardInput,
    pub output: StandardOutput,
    _claim: Claim,
}

pub(crate) struct StandardInput {
    stream: Arc<Stream>,
    /// Files cannot be watched, and are always ready.
    watched: Option<AsyncFd<Arc<Stream>>>,
}

#[derive(Clone)]
pub(crate) struct StandardOutput(Arc<Stream>);

struct Stream {
    descriptor: Private<OwnedFd>,
    kind: FileType,
    /// Its flags before we made it non-blocking, if we did.
    flags: Option<OFlags>,
}

impl Standard {
    pub(crate) fn take() -> io::Result<Self> {
        let claim = Claim::new()?;
        let (input, output) = (Arc::new(Stream::new(stdin())?), Arc::new(Stream::new(stdout())?));
        if is_stream(output.kind) {
            refuse_sigpipe(output.as_fd())?;
        }
        let watched =
            (!input.kind.is_file()).then(|| watch(input.clone(), Interest::READABLE).ok()).flatten();
        let standard = Self {
            input: StandardInput { stream: input, watched },
            output: StandardOutput(output),
            _claim: claim,
        };
        let nothing = File::options().read(true).write(true).open("/dev/null")?;
        dup2_stdin(&nothing)?;
        dup2_stdout(stderr()).or_else(|_| dup2_stdout(&nothing))?;
        Ok(standard)
    }
}

impl Drop for Standard {
    fn drop(&mut self) {
        flush_printf();
        let _ = dup2_stdin(&*self.input.stream);
        let _ = dup2_stdout(&*self.output.0);
    }
}

/// What a C tool printed may still be buffered, and must not come out on the real output later.
fn flush_printf() {
    // SAFETY: the C library keeps this stream valid for the life of the process, and locks it itself.
    unsafe { libc::fflush(C_STDOUT) };
}

impl StandardInput {
    /// Waits for input and appends it. Gives 0 at the end.
    pub(crate) async fn read(&mut self, buffer: &mut BytesMut) -> io::Result<usize> {
        loop {
            let ready = match &self.watched {
                Some(watched) => watched.readable().await.ok(),
                None => {
                    tokio::task::yield_now().await;
                    None
                }
            };
            let room = buffer.capacity() - buffer.len();
            let outcome = self.stream.read(buffer);
            let drained = outcome.map_or(true, |count| is_stream(self.stream.kind) && count < room);
            if let (true, Some(mut ready)) = (drained, ready) {
                ready.clear_ready();
            }
            if outcome != Err(Errno::AGAIN) {
                return Ok(outcome?);
            }
            tokio::task::coop::consume_budget().await;
        }
    }
}

impl StandardOutput {
    /// Writes what fits, and never raises SIGPIPE.
    pub(crate) fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let stream = &*self.0;
        Ok(retry_on_intr(|| match stream.kind {
            FileType::Socket => send(stream, bytes, SEND_FLAGS),
            FileType::Fifo => without_sigpipe(|| rustix::io::write(stream, bytes)),
            _ => rustix::io::write(stream, bytes),
        })?)
    }

    pub(crate) async fn writable(&self) -> io::Result<()> {
        super::writable(self.0.clone()).await
    }

    /// Waits until all that was written has left this process, which here it has.
    pub(crate) async fn flushed(&self) {}
}

impl Stream {
    fn new(original: BorrowedFd<'_>) -> io::Result<Self> {
        let descriptor = Private::new(fcntl_dupfd_cloexec(original, 3)?);
        let kind = FileType::from_raw_mode(fstat(&*descriptor)?.st_mode);
        // Not a terminal, whose flags are shared with the shell.
        let flags = is_stream(kind).then(|| fcntl_getfl(&*descriptor)).transpose()?;
        // Input and output may be one socket, whose flags must be put back only once.
        let flags = flags.filter(|flags| !flags.contains(OFlags::NONBLOCK));
        if let Some(flags) = flags {
            fcntl_setfl(&*descriptor, flags | OFlags::NONBLOCK)?;
        }
        Ok(Self { descriptor, kind, flags })
    }

    /// Appends what can be read without waiting.
    fn read(&self, buffer: &mut BytesMut) -> rustix::io::Result<usize> {
        let room = buffer.spare_capacity_mut();
        let count = retry_on_intr(|| {
            let now = Some(&Timespec::default());
            if !is_stream(self.kind) && poll(&mut [PollFd::new(self, PollFlags::IN)], now)? == 0 {
                return Err(Errno::AGAIN);
            }
            rustix::io::read(self, &mut *room).map(|(filled, _)| filled.len())
        })?;
        // SAFETY: the system call has just filled that much of the spare room.
        unsafe { buffer.advance_mut(count) };
        Ok(count)
    }
}

fn is_stream(kind: FileType) -> bool {
    matches!(kind, FileType::Socket | FileType::Fifo)
}

impl AsFd for Stream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

impl AsRawFd for Stream {
    fn as_raw_fd(&self) -> RawFd {
        self.descriptor.as_raw_fd()
    }
}

impl super::Owned for Arc<Stream> {}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Some(flags) = self.flags {
            let _ = fcntl_setfl(&*self.descriptor, flags);
        }
    }
}
