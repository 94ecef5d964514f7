//! What Linux does in its own way. `macos.rs` has the same items.

use std::ffi::c_short;
use std::hash::{BuildHasher, RandomState};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io, ptr};

use rustix::net::{SendFlags, sockopt};
use rustix::process::{Pid, PidfdFlags, getpgid, pidfd_open};
use tokio::net::TcpStream;

pub(super) const BROWSER: &str = "xdg-open";
pub(super) const CACHE_IN_HOME: &str = ".cache";
pub(super) const SPAWN_FLAGS: c_short = libc::POSIX_SPAWN_SETSID;
pub(super) const SEND_FLAGS: SendFlags = SendFlags::NOSIGNAL;

unsafe extern "C" {
    #[link_name = "stdout"]
    pub(super) static C_STDOUT: *mut libc::FILE;
}

/// Ends a connection once what was sent on it has gone unacknowledged this long. Linux would try for a quarter of an hour.
pub(crate) fn limit_unacknowledged(socket: &TcpStream, limit: Duration) {
    let _ = sockopt::set_tcp_user_timeout(socket, limit.as_millis().try_into().unwrap_or(u32::MAX));
}

/// A descriptor that turns readable when the process exits.
pub(super) fn exit_notice(pid: Pid) -> io::Result<OwnedFd> {
    Ok(pidfd_open(pid, PidfdFlags::empty())?)
}

/// A server's descendants, known by a mark: a large random number as their soft `RLIMIT_LOCKS`, which Linux
/// does not enforce. Only descent passes a limit on. A variable or a descriptor can be handed to a stranger,
/// and a daemon may drop either.
pub(super) struct Kin {
    leader: Pid,
    mark: u64,
}

impl Kin {
    /// Marks a process that has just been started, and any that it has had the time to start.
    pub(super) fn of(leader: Pid) -> Self {
        let mark = (RandomState::new().hash_one(leader) >> 2) | (1 << 62);
        let mut unmarked = vec![leader];
        while let Some(pid) = unmarked.pop() {
            let marked = lock_limit(pid, None).filter(|limit| limit.rlim_cur != mark);
            if marked
                .and_then(|limit| lock_limit(pid, Some(&libc::rlimit { rlim_cur: mark, ..limit })))
                .is_some()
            {
                let children =
                    fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
                unmarked.extend(children.split(' ').filter_map(read_pid));
            }
        }
        Self { leader, mark }
    }

    pub(super) fn mark(&self) -> u64 {
        self.mark
    }

    /// A mark outlasts its bearer's parents, so there is nothing to note while they live.
    pub(super) fn note(&mut self) {}

    /// Those that run outside the server's process group. Each is checked as it is asked for, so its id has
    /// no time to become another's.
    pub(super) fn strays(&mut self) -> impl Iterator<Item = Pid> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| read_pid(entry.file_name().to_str()?)).filter(|&pid| {
            lock_limit(pid, None).is_some_and(|limit| limit.rlim_cur == self.mark)
                && getpgid(Some(pid)).is_ok_and(|group| group != self.leader)
                && is_running(pid)
        })
    }
}

fn read_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}

/// The limit that a process had. rustix can only read another's by replacing it.
fn lock_limit(pid: Pid, new: Option<&libc::rlimit>) -> Option<libc::rlimit> {
    let (new, mut old) = (new.map_or(ptr::null(), ptr::from_ref), libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    // SAFETY: `new` is NULL or a live limit, and `old` is one that may be written to.
    (unsafe { libc::prlimit(pid.as_raw_pid(), libc::RLIMIT_LOCKS, new, &mut old) } == 0).then_some(old)
}

/// In a container, an orphan that has ended may never be reaped.
fn is_running(pid: Pid) -> bool {
    let status = fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    status
        .rsplit(|byte| *byte == b')')
        .next()
        .is_some_and(|state| !state.is_empty() && !state.starts_with(b" Z"))
}

/// Linux has no such setting. `SEND_FLAGS` covers a socket, and `discard_sigpipe` a pipe.
pub(super) fn refuse_sigpipe(_: BorrowedFd<'_>) -> io::Result<()> {
    Ok(())
}

/// Takes the SIGPIPE that is pending on this thread, if there is one.
pub(super) fn discard_sigpipe(sigpipe: &libc::sigset_t) {
    // SAFETY: the set is initialised, and a time of zeros is valid.
    unsafe { libc::sigtimedwait(sigpipe, ptr::null_mut(), &std::mem::zeroed()) };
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
