//! Takes this process's standard input and output for a protocol, and gives them back.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::{BufMut, BytesMut};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{FileType, OFlags, fcntl_getfl, fcntl_setfl, fstat};
use rustix::io::{Errno, fcntl_dupfd_cloexec, retry_on_intr};
use rustix::net::{RecvFlags, SendFlags, recv, send};
use rustix::stdio::{dup2_stdin, dup2_stdout, stderr, stdin, stdout};

use super::Private;
use super::signals::without_sigpipe;

static TAKEN: AtomicBool = AtomicBool::new(false);

/// The real input and output. While this exists, descriptor 0 is empty and 1 is stderr, so that
/// neither a stray print nor a child process can touch the protocol.
pub(crate) struct Standard {
    pub input: Arc<Stream>,
    pub output: Arc<Stream>,
    _claim: Claim,
}

struct Claim;

pub(crate) struct Stream {
    descriptor: Private<OwnedFd>,
    kind: FileType,
    /// A pipe's flags before it was made non-blocking.
    flags: Option<OFlags>,
}

impl Standard {
    pub(crate) fn take() -> io::Result<Self> {
        if TAKEN.swap(true, Ordering::AcqRel) {
            return Err(io::Error::other("a server is already using it"));
        }
        let claim = Claim;
        let standard = Self {
            input: Arc::new(Stream::new(stdin())?),
            output: Arc::new(Stream::new(stdout())?),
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
        let _ = dup2_stdin(&*self.input);
        let _ = dup2_stdout(&*self.output);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        TAKEN.store(false, Ordering::Release);
    }
}

/// What a C tool printed may still be buffered, and must not come out on the real output later.
fn flush_printf() {
    unsafe extern "C" {
        #[cfg_attr(target_os = "linux", link_name = "stdout")]
        #[cfg_attr(not(target_os = "linux"), link_name = "__stdoutp")]
        static C_STDOUT: *mut libc::FILE;
    }
    // SAFETY: the C library keeps this stream valid for the life of the process, and locks it itself.
    unsafe { libc::fflush(C_STDOUT) };
}

impl Stream {
    fn new(original: BorrowedFd<'_>) -> io::Result<Self> {
        let descriptor = Private::new(fcntl_dupfd_cloexec(original, 3)?);
        let kind = FileType::from_raw_mode(fstat(&*descriptor)?.st_mode);
        // Only pipes: a terminal's flags are shared with the shell, and sockets take them per call.
        let flags = (kind == FileType::Fifo).then(|| fcntl_getfl(&*descriptor)).transpose()?;
        if let Some(flags) = flags {
            fcntl_setfl(&*descriptor, flags | OFlags::NONBLOCK)?;
        }
        Ok(Self { descriptor, kind, flags })
    }

    /// Appends what can be read without waiting. Gives the count, and whether that was surely all.
    pub(crate) fn read(&self, buffer: &mut BytesMut) -> io::Result<(usize, bool)> {
        let room = buffer.spare_capacity_mut();
        let size = room.len();
        let is_stream = matches!(self.kind, FileType::Socket | FileType::Fifo);
        let count = retry_on_intr(|| {
            if self.kind == FileType::Socket {
                return recv(self, &mut *room, RecvFlags::DONTWAIT).map(|((filled, _), _)| filled.len());
            }
            if !is_stream && poll(&mut [PollFd::new(self, PollFlags::IN)], Some(&Timespec::default()))? == 0 {
                return Err(Errno::AGAIN);
            }
            rustix::io::read(self, &mut *room).map(|(filled, _)| filled.len())
        })?;
        // SAFETY: the system call has just filled that much of the spare room.
        unsafe { buffer.advance_mut(count) };
        Ok((count, is_stream && count < size))
    }

    /// Writes what fits, and never raises SIGPIPE.
    pub(crate) fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        Ok(retry_on_intr(|| match self.kind {
            FileType::Socket => send(self, bytes, SendFlags::NOSIGNAL | SendFlags::DONTWAIT),
            FileType::Fifo => without_sigpipe(|| rustix::io::write(self, bytes)),
            _ => rustix::io::write(self, bytes),
        })?)
    }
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
