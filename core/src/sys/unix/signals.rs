//! Keeps signals from our work by masking one thread, since their handlers belong to the host.

use libc::sigset_t;
use rustix::io::Errno;

use super::kernel::discard_sigpipe;

/// Runs `work` with every signal blocked on this thread, and discards any SIGPIPE that it raises.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    struct Discard;

    impl Drop for Discard {
        fn drop(&mut self) {
            discard_sigpipe(&sigpipe());
        }
    }

    let _blocked = Blocked::new(&every_signal());
    let _discard = Discard;
    work()
}

/// Blocks SIGPIPE on this thread for one write, and takes it if the write raised it.
pub(super) fn without_sigpipe(
    write: impl FnOnce() -> rustix::io::Result<usize>,
) -> rustix::io::Result<usize> {
    let sigpipe = sigpipe();
    let _blocked = Blocked::new(&sigpipe);
    let outcome = write();
    if outcome == Err(Errno::PIPE) {
        discard_sigpipe(&sigpipe);
    }
    outcome
}

pub(super) fn has_default_action(signal: libc::c_int) -> bool {
    // SAFETY: an action of zeros is valid, and without a new one the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_DFL
    }
}

/// Holds the thread's earlier mask, and puts it back.
struct Blocked(sigset_t);

impl Blocked {
    fn new(signals: &sigset_t) -> Self {
        // SAFETY: a set of zeros is valid, and only this thread's mask changes.
        unsafe {
            let mut before = std::mem::zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, signals, &mut before);
            Self(before)
        }
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        // SAFETY: the set is initialised, and only this thread's mask changes.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
    }
}

fn every_signal() -> sigset_t {
    // SAFETY: a set of zeros is valid.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigfillset(&mut set);
        set
    }
}

fn sigpipe() -> sigset_t {
    // SAFETY: a set of zeros is valid, and empty.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigaddset(&mut set, libc::SIGPIPE);
        set
    }
}
