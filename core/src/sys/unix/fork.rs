//! Keeps a forked copy of the host away from its parent's servers. A copy that held their
//! input open, or the watcher's, would keep them running after the parent had gone.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Deref;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::watcher::{self, Watcher};

static DEPTH: AtomicUsize = AtomicUsize::new(0);
static PRIVATE: Mutex<BTreeSet<RawFd>> = Mutex::new(BTreeSet::new());

type Locks = (MutexGuard<'static, Watcher>, MutexGuard<'static, BTreeSet<RawFd>>);

thread_local! {
    /// Held across a fork by the thread that makes it, so that the copy is consistent.
    static HELD: RefCell<Option<Locks>> = const { RefCell::new(None) };
}

/// How many forks lie between this process and the one that first called this function.
///
/// Clients and runtimes made at a lower depth belong to an ancestor. Leak them; do not use them.
pub(crate) fn depth() -> usize {
    // Not a `Once`: a copy that was forked while another thread ran it would wait for ever.
    static HOOKED: AtomicBool = AtomicBool::new(false);
    if !HOOKED.load(Ordering::Relaxed) && !HOOKED.swap(true, Ordering::Relaxed) {
        // SAFETY: the three hooks take no arguments, do not unwind, and stay loaded.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
    }
    DEPTH.load(Ordering::Relaxed)
}

/// A descriptor that a forked copy of the host does not get.
#[derive(Debug)]
pub(crate) struct Private<T: AsRawFd>(T);

impl<T: AsRawFd> Private<T> {
    pub(crate) fn new(descriptor: T) -> Self {
        depth();
        private().insert(descriptor.as_raw_fd());
        Self(descriptor)
    }
}

impl<T: AsRawFd> Deref for Private<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: AsRawFd> std::ops::DerefMut for Private<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: AsRawFd> AsRawFd for Private<T> {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

impl<T: AsRawFd> Drop for Private<T> {
    fn drop(&mut self) {
        private().remove(&self.0.as_raw_fd());
    }
}

fn private() -> MutexGuard<'static, BTreeSet<RawFd>> {
    PRIVATE.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn before_fork() {
    let _ = HELD.try_with(|held| held.replace(Some((watcher::lock(), private()))));
}

extern "C" fn in_parent() {
    let _ = HELD.try_with(RefCell::take);
}

extern "C" fn in_child() {
    DEPTH.fetch_add(1, Ordering::Relaxed);
    let Ok(Some((mut watcher, descriptors))) = HELD.try_with(RefCell::take) else { return };
    std::mem::forget(std::mem::take(&mut *watcher));
    // Each number is pointed at /dev/null, not closed: its owner still exists in this copy, and
    // must not come to name a file that the copy opens later.
    // SAFETY: these calls are async-signal-safe, and the descriptors are open while they are listed.
    unsafe {
        let null = libc::open(c"/dev/null".as_ptr(), libc::O_RDWR | libc::O_CLOEXEC);
        for &descriptor in descriptors.iter() {
            libc::dup2(null, descriptor);
            libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
        }
        libc::close(null);
    }
}
