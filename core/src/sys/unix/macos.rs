//! What macOS does in its own way. `linux.rs` has the same items.

use std::ffi::{OsString, c_short};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use rustix::event::kqueue::{Event, EventFilter, EventFlags, ProcessEvents, kevent, kqueue};
use rustix::net::SendFlags;
use rustix::process::Pid;
use tokio::net::TcpStream;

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

/// The system's own limit applies.
pub(crate) fn limit_unacknowledged(_: &TcpStream, _: Duration) {}

/// A descriptor that turns readable when the process exits.
pub(super) fn exit_notice(pid: Pid) -> io::Result<OwnedFd> {
    let queue = kqueue()?;
    let exit = EventFilter::Proc { pid, flags: ProcessEvents::EXIT };
    let change = Event::new(exit, EventFlags::ADD, std::ptr::null_mut());
    // SAFETY: the change names no descriptor.
    unsafe { kevent(&queue, &[change], &mut [change; 0], None) }?;
    Ok(queue)
}

/// A server's descendants: those in its session, and those whose parent has been seen to be one.
pub(super) struct Kin {
    leader: Pid,
    /// Each with the time of its start, since an id is used again.
    known: Vec<(u32, (u64, u64))>,
}

impl Kin {
    pub(super) fn of(leader: Pid) -> Self {
        Self { leader, known: Vec::new() }
    }

    /// No process bears it: the watching shell knows only groups here.
    pub(super) fn mark(&self) -> u64 {
        0
    }

    /// Looks for them now, since an orphan cannot be traced to its parent.
    pub(super) fn note(&mut self) {
        self.strays().for_each(drop);
    }

    /// Those that run outside the server's process group.
    pub(super) fn strays(&mut self) -> impl Iterator<Item = Pid> {
        let started = |process: &libc::proc_bsdinfo| (process.pbi_start_tvsec, process.pbi_start_tvusec);
        let mut all: Vec<_> = processes().collect();
        // A parent then comes before its children.
        all.sort_by_key(|(_, process)| started(process));
        let (before, mut strays) = (std::mem::take(&mut self.known), Vec::new());
        for (pid, process) in all {
            let identity = (process.pbi_pid, started(&process));
            // SAFETY: it only takes a number. rustix would take the kernel's session, 0, for an id.
            let session = unsafe { libc::getsid(pid.as_raw_pid()) };
            if before.contains(&identity)
                || self.known.iter().any(|(parent, _)| *parent == process.pbi_ppid)
                || session == self.leader.as_raw_pid()
            {
                self.known.push(identity);
                let has_left = process.pbi_pgid.cast_signed() != self.leader.as_raw_pid();
                strays.extend((has_left && process.pbi_status != libc::SZOMB).then_some(pid));
            }
        }
        strays.into_iter()
    }
}

/// Every process that this user may look at.
fn processes() -> impl Iterator<Item = (Pid, libc::proc_bsdinfo)> {
    // SAFETY: without a buffer, it only counts.
    let count = unsafe { libc::proc_listallpids(std::ptr::null_mut(), 0) };
    let mut pids: Vec<libc::pid_t> = vec![0; usize::try_from(count).unwrap_or(0) + 64];
    // SAFETY: the buffer has the size that is given, in bytes.
    unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&pids[..]) as libc::c_int) };
    pids.into_iter().filter_map(Pid::from_raw).filter_map(|pid| {
        let (mut process, size) =
            (MaybeUninit::<libc::proc_bsdinfo>::uninit(), size_of::<libc::proc_bsdinfo>() as libc::c_int);
        // SAFETY: the buffer has the size that is given, and is read only if all of it was filled in.
        unsafe {
            let filled = libc::proc_pidinfo(
                pid.as_raw_pid(),
                libc::PROC_PIDTBSDINFO,
                0,
                process.as_mut_ptr().cast(),
                size,
            );
            (filled == size).then(|| (pid, process.assume_init()))
        }
    })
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
