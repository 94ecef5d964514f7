//! Waiting without sleeping. Waking a thread takes longer than a quick local server does, so a host
//! that is about to sleep first borrows the runtime for a moment and does the I/O itself.

use std::cell::Cell;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, Instant};

use indusagi_mcp::{stack_size, without_signals};
use tokio::runtime::{Handle, Runtime};
use tokio::sync::Notify;

use crate::engine::Worker;

/// The longest that a thread waits for a server while it lingers.
pub const A_MOMENT: Duration = Duration::from_micros(250);
/// An answer that took this long, as on a busy machine, would have come as soon with sleeping.
const TOO_LONG: Duration = Duration::from_millis(2);
/// After a miss, this many waits at most go by before the next try, so slow servers cost next to nothing.
const MOST_SKIPPED: u32 = 1024;
/// The I/O thread takes the runtime back after one to two of these with no borrower.
const LEASE: Duration = Duration::from_millis(1);
/// How long after a hit a thread that is busy with calls keeps the runtime without running it.
const STREAK: Duration = Duration::from_millis(8);
/// A borrower reads every server's JSON, however deep, on its own stack.
const LEAST_STACK: usize = 3 << 20;

/// The lease counts down from `LENT`, one step for each `LEASE`.
const RETURNED: u8 = 0;
const LENT: u8 = 2;

thread_local! {
    /// Waits still to skip, and how many to skip after the next miss.
    static PAUSE: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
    static LAST_HIT: Cell<Option<Instant>> = const { Cell::new(None) };
    static HAS_ROOM: bool = stack_size() >= LEAST_STACK;
}

/// Keeps the I/O thread off the runtime between a busy host's calls, since each handover is a wake-up.
#[derive(Default)]
pub(crate) struct Lease {
    state: AtomicU8,
    wanted: Notify,
}

impl Lease {
    fn claim(&self) {
        if self.state.swap(LENT, Ordering::AcqRel) == RETURNED {
            self.wanted.notify_one();
        }
    }

    /// Called as a host works through a burst, after which it will linger again. Were the I/O thread to
    /// step in, the queue would seldom be empty, and the two would go on waking each other.
    pub(crate) fn renew(&self) {
        let lapsing = self.state.load(Ordering::Relaxed) != LENT;
        if lapsing && PAUSE.get().0 == 0 && is_on_a_streak() {
            self.claim();
        }
    }

    /// The I/O thread's whole life.
    pub(crate) fn drive_when_free(&self, runtime: &Runtime) -> ! {
        loop {
            runtime.block_on(self.wanted.notified());
            let age = |state: u8| state.checked_sub(1);
            while self.state.fetch_update(Ordering::AcqRel, Ordering::Acquire, age) == Ok(LENT) {
                std::thread::park_timeout(LEASE);
            }
        }
    }
}

fn may_borrow() -> bool {
    HAS_ROOM.with(|has_room| *has_room) && Handle::try_current().is_err()
}

fn is_on_a_streak() -> bool {
    LAST_HIT.get().is_some_and(|hit| hit.elapsed() < STREAK)
}

impl Worker {
    /// For a thread whose events were there before it came to wait: starts a streak with one turn of the runtime.
    pub(crate) fn join_in(&self) {
        if PAUSE.get().0 == 0 && !is_on_a_streak() && may_borrow() {
            self.lease.claim();
            without_signals(|| self.runtime.block_on(tokio::task::yield_now()));
            LAST_HIT.set(Some(Instant::now()));
        }
    }

    /// Runs the runtime on this thread until `look` finds something, for a moment at most,
    /// and only while this thread's recent tries have paid off.
    pub(crate) fn linger<T>(&self, mut look: impl FnMut() -> Option<T>) -> Option<T> {
        let (skipping, next) = PAUSE.get();
        if skipping > 0 || !may_borrow() {
            PAUSE.set((skipping.saturating_sub(1), next));
            return None;
        }
        self.lease.claim();
        let started = Instant::now();
        let looking = async {
            let mut found = look();
            while found.is_none() && started.elapsed() < A_MOMENT {
                tokio::task::yield_now().await;
                found = look();
                if found.is_none() {
                    // The server may be waiting for this very core.
                    std::thread::yield_now();
                }
            }
            found
        };
        let found = without_signals(|| self.runtime.block_on(looking));
        if found.is_some() && started.elapsed() < TOO_LONG {
            PAUSE.set((0, 0));
            LAST_HIT.set(Some(started));
        } else {
            PAUSE.set((next, (2 * next + 1).min(MOST_SKIPPED)));
            self.lease.state.store(RETURNED, Ordering::Release);
            self.thread.unpark();
        }
        found
    }
}
