//! What macOS does in its own way. `linux.rs` has the same items.

use std::ffi::{OsString, c_short};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rustix::event::kqueue::{Event, EventFilter, EventFlags, ProcessEvents, kevent, kqueue};
use rustix::net::SendFlags;
use rustix::process::Pid;

pub(super) const BROWSER: &str = "open";
pub(super) const CACHE_IN_HOME: &str = "Library/Caches";
/// From `sys/spawn.h`; the libc crate lacks it.
const POSIX_SPAWN_SETSID: c_short = 0x400;
/// A descriptor cannot be made close-on-exec as it is opened here, so the child is given only its three.
pub(super) const SPAWN_FLAGS: c_short = POSIX_SPAWN_SETSID | libc::POSIX_SPAWN_CLOEXEC_DEFAULT as c_short;
pub(super) const SEND_FLAGS: SendFlags = SendFlags::empty();

unsafe extern "C" {
    #[link_name = "__stdoutp"]
    pub(super) static C_STDOUT: *mut libc::FILE;
}

/// A descriptor that turns readable when the process exits.
pub(super) fn exit_notice(pid: Pid) -> io::Result<OwnedFd> {
    let queue = kqueue()?;
    let exit = EventFilter::Proc { pid, flags: ProcessEvents::EXIT };
    let change = Event::new(exit, EventFlags::ADD, std::ptr::null_mut());
    // SAFETY: the change names no descriptor.
    unsafe { kevent(&queue, &[change], &mut [change; 0], None) }?;
    Ok(queue)
}

/// Makes a write to a closed pipe or socket fail without a signal, which macOS would send to any thread.
pub(super) fn refuse_sigpipe(descriptor: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: the descriptor is open, and this command takes an integer.
    let outcome = unsafe { libc::fcntl(descriptor.as_raw_fd(), libc::F_SETNOSIGPIPE, 1) };
    if outcome == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// None is raised: all that we write to has been through `refuse_sigpipe` or, if TCP, has `SO_NOSIGPIPE`.
pub(super) fn discard_sigpipe(_: &libc::sigset_t) {}

/// A pipe grows by itself, as far as it can.
pub(super) fn enlarge(_: BorrowedFd<'_>) {}

/// kqueue refuses `/dev/tty`, but takes the same terminal under its own name.
pub(super) fn terminal() -> Option<PathBuf> {
    let name = rustix::termios::ttyname(io::stderr(), Vec::new()).ok()?;
    Some(OsString::from_vec(name.into_bytes()).into())
}

/// The size in bytes of this thread's stack.
pub fn stack_size() -> usize {
    // SAFETY: the calling thread is alive.
    unsafe { libc::pthread_get_stacksize_np(libc::pthread_self()) }
}
