//! Waiting for a reply without going to sleep.
//!
//! Normally the I/O thread reads a reply and then wakes the host's thread. Those two wake-ups take longer
//! than a quick local server needs to answer. So a host thread that is about to sleep first *lingers*:
//! it takes the runtime's lease and does the I/O itself for a moment. If the reply comes in that time,
//! that is a *hit*, and no thread was woken. Otherwise it is a *miss*: the thread hands the runtime back,
//! sleeps as usual, and lingers less often from then on.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indusagi_mcp::sys::{stack_size, without_signals};
use tokio::runtime::Handle;

use crate::engine::Worker;

/// The longest that a thread waits for a server while it lingers.
pub const A_MOMENT: Duration = Duration::from_micros(250);
/// On a busy machine, a thread that gives way loses its core for milliseconds, where one that sleeps would
/// get it back with the reply. So lingering that has taken this long is followed by a [`PAUSE`].
const TOO_LONG: Duration = Duration::from_millis(2);
pub(crate) const PAUSE: Duration = Duration::from_millis(100);
/// A thread that lingers gives way to other processes after this many turns of the runtime, or about 10 µs.
/// Doing so at every turn would put that system call between each reply and its reading.
const TURNS: u32 = 8;
/// The first try after a rest often misses only because the cores have gone to sleep.
const TRIES: u32 = 3;
/// Each time that all tries miss, four times as many waits go by without lingering, up to this many,
/// so that slow servers cost next to no CPU.
const MOST_SKIPPED: u32 = 1024;
/// For this long after a hit, a thread is *on a streak*: it is expected to linger again soon.
const STREAK: Duration = Duration::from_millis(8);
/// A thread that lingers scans every server's JSON, however deep, on its own stack.
const LEAST_STACK: usize = 3 << 20;

/// `INDUSAGI_MCP_SPIN=0` turns lingering off, for programs to which CPU time matters more than latency.
static IS_WANTED: LazyLock<bool> = LazyLock::new(|| {
    let value = std::env::var("INDUSAGI_MCP_SPIN").unwrap_or_default().to_ascii_lowercase();
    !matches!(value.trim(), "0" | "false" | "no" | "off")
});

thread_local! {
    /// Waits that this thread still lets go by before it lingers again.
    static SKIPPING: Cell<u32> = const { Cell::new(0) };
    static PAUSED_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) };
    /// Since the last hit.
    static MISSES: Cell<u32> = const { Cell::new(0) };
    static LAST_HIT: Cell<Option<Instant>> = const { Cell::new(None) };
    static MAY_LINGER: bool = *IS_WANTED && stack_size() >= LEAST_STACK;
}

/// A thread that is inside a tokio runtime already cannot run another.
fn may_run_the_runtime() -> bool {
    MAY_LINGER.with(|may| *may) && Handle::try_current().is_err()
}

fn is_resting() -> bool {
    PAUSED_UNTIL.set(PAUSED_UNTIL.get().filter(|until| Instant::now() < *until));
    SKIPPING.get() > 0 || PAUSED_UNTIL.get().is_some()
}

fn is_on_a_streak() -> bool {
    LAST_HIT.get().is_some_and(|hit| hit.elapsed() < STREAK)
}

impl Worker {
    /// Called at each submission, so that a thread on a streak keeps the lease while it works through a
    /// burst of calls. If the lease lapsed, the I/O thread would deliver the replies, and the two threads
    /// would go on waking each other.
    pub(crate) fn keep_lease(&self) {
        if !self.lease.is_fresh() && !is_resting() && is_on_a_streak() {
            self.lease.claim();
        }
    }

    /// For a thread that came to wait and found events already there. Under load that happens every time,
    /// so it would never linger and never take over. One turn of the runtime starts its streak.
    pub(crate) fn start_streak(&self) {
        if !is_resting() && !is_on_a_streak() && may_run_the_runtime() {
            self.lease.claim();
            without_signals(|| self.runtime.block_on(tokio::task::yield_now()));
            LAST_HIT.set(Some(Instant::now()));
        }
    }

    /// Runs the runtime on this thread until `look` finds something, for [`A_MOMENT`] at most.
    /// After a few misses, it gives `None` at once for a while.
    pub(crate) fn linger<T>(&self, mut look: impl FnMut() -> Option<T>) -> Option<T> {
        if is_resting() || !may_run_the_runtime() {
            SKIPPING.set(SKIPPING.get().saturating_sub(1));
            return None;
        }
        self.lease.claim();
        let started = Instant::now();
        let looking = async {
            let (mut found, mut turns) = (look(), 0_u32);
            while found.is_none() && started.elapsed() < A_MOMENT {
                tokio::task::yield_now().await;
                found = look();
                turns += 1;
                if found.is_none() && turns.is_multiple_of(TURNS) {
                    // The server may be waiting for the CPU core that this thread is on.
                    std::thread::yield_now();
                }
            }
            found
        };
        let found = without_signals(|| self.runtime.block_on(looking));
        if started.elapsed() >= TOO_LONG {
            PAUSED_UNTIL.set(Some(Instant::now() + PAUSE));
            self.end_lease();
        } else if found.is_some() {
            MISSES.set(0);
            LAST_HIT.set(Some(started));
        } else {
            MISSES.set(MISSES.get().wrapping_add(1));
            if MISSES.get().is_multiple_of(TRIES) {
                SKIPPING.set(4_u32.saturating_pow(MISSES.get() / TRIES).min(MOST_SKIPPED));
            }
            self.end_lease();
        }
        found
    }
}
