//! What Linux does in its own way. `macos.rs` has the same items.

use std::ffi::c_short;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::PathBuf;

use rustix::net::SendFlags;
use rustix::process::{Pid, PidfdFlags, pidfd_open};

pub(super) const BROWSER: &str = "xdg-open";
pub(super) const CACHE_IN_HOME: &str = ".cache";
pub(super) const SPAWN_FLAGS: c_short = libc::POSIX_SPAWN_SETSID;
pub(super) const SEND_FLAGS: SendFlags = SendFlags::NOSIGNAL;

unsafe extern "C" {
    #[link_name = "stdout"]
    pub(super) static C_STDOUT: *mut libc::FILE;
}

/// A descriptor that turns readable when the process exits.
pub(super) fn exit_notice(pid: Pid) -> io::Result<OwnedFd> {
    Ok(pidfd_open(pid, PidfdFlags::empty())?)
}

/// Linux has no such setting. `SEND_FLAGS` covers a socket, and `discard_sigpipe` a pipe.
pub(super) fn refuse_sigpipe(_: BorrowedFd<'_>) -> io::Result<()> {
    Ok(())
}

/// Takes the SIGPIPE that is pending on this thread, if there is one.
pub(super) fn discard_sigpipe(sigpipe: &libc::sigset_t) {
    // SAFETY: the set is initialised, and a time of zeros is valid.
    unsafe { libc::sigtimedwait(sigpipe, std::ptr::null_mut(), &std::mem::zeroed()) };
}

pub(super) fn enlarge(pipe: BorrowedFd<'_>) {
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20);
}

pub(super) fn terminal() -> Option<PathBuf> {
    Some("/dev/tty".into())
}

/// The size in bytes of this thread's stack; 0 if that cannot be told.
pub fn stack_size() -> usize {
    let (mut attributes, mut size) = (MaybeUninit::uninit(), 0);
    // SAFETY: the attributes are read and destroyed only once they have been filled in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstacksize(attributes.as_ptr(), &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    size
}
