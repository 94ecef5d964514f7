//! Keeps signals from our work by masking one thread, since their handlers belong to the host.

use std::mem::MaybeUninit;

use rustix::io::Errno;

/// Runs `work` with every signal blocked on this thread, and discards any SIGPIPE that it raises.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(libc::sigset_t);

    impl Drop for Restore {
        fn drop(&mut self) {
            let mut pipe = self.0;
            // SAFETY: both sets are initialised, and only this thread's signals and mask change.
            unsafe {
                libc::sigemptyset(&mut pipe);
                libc::sigaddset(&mut pipe, libc::SIGPIPE);
                libc::sigtimedwait(&pipe, std::ptr::null_mut(), &std::mem::zeroed());
                libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut());
            }
        }
    }

    // SAFETY: a set of zeros is valid, and only this thread's mask changes.
    let _restore = unsafe {
        let (mut all, mut before) = std::mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before);
        Restore(before)
    };
    work()
}

/// Blocks SIGPIPE on this thread for one write, and takes it if the write raised it.
pub(super) fn without_sigpipe(
    write: impl FnOnce() -> rustix::io::Result<usize>,
) -> rustix::io::Result<usize> {
    let [mut only, mut before, mut pending] = [MaybeUninit::<libc::sigset_t>::zeroed(); 3];
    // SAFETY: each set is initialised before it is read, and only this thread's mask is changed.
    // `sigwait` cannot wait: the signal that the write raised is pending on this very thread.
    unsafe {
        libc::sigemptyset(only.as_mut_ptr());
        libc::sigaddset(only.as_mut_ptr(), libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, only.as_ptr(), before.as_mut_ptr());
        let outcome = write();
        if outcome == Err(Errno::PIPE)
            && libc::sigpending(pending.as_mut_ptr()) == 0
            && libc::sigismember(pending.as_ptr(), libc::SIGPIPE) == 1
        {
            libc::sigwait(only.as_ptr(), &mut 0);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        outcome
    }
}
