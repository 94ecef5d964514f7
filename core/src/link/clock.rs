//! The clock that timeouts run on. It stands still while the host owes an answer,
//! so that a person's thinking time is never charged to the server.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// How often a sleeper looks again while the clock stands still.
const RECHECK: Duration = Duration::from_millis(100);

#[derive(Debug, Clone)]
pub(crate) struct Clock(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    /// What the clock showed at `since`.
    shown: Duration,
    since: Instant,
    pauses: usize,
}

impl State {
    fn now(&self) -> Duration {
        if self.pauses > 0 { self.shown } else { self.shown + self.since.elapsed() }
    }
}

/// Holds the clock still until dropped.
#[derive(Debug)]
#[must_use]
pub(crate) struct Pause(Clock);

impl Clock {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Mutex::new(State { shown: Duration::ZERO, since: Instant::now(), pauses: 0 })))
    }

    pub(crate) fn now(&self) -> Duration {
        self.0.lock().now()
    }

    pub(crate) fn pause(&self) -> Pause {
        self.count_pauses(1);
        Pause(self.clone())
    }

    /// Returns once the clock shows `deadline`.
    pub(crate) async fn sleep_until(&self, deadline: Duration) {
        loop {
            let (left, paused) = {
                let state = self.0.lock();
                (deadline.saturating_sub(state.now()), state.pauses > 0)
            };
            if left.is_zero() {
                return;
            }
            tokio::time::sleep(if paused { left.max(RECHECK) } else { left }).await;
        }
    }

    fn count_pauses(&self, change: isize) {
        let mut state = self.0.lock();
        *state = State {
            shown: state.now(),
            since: Instant::now(),
            pauses: state.pauses.saturating_add_signed(change),
        };
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        self.0.count_pauses(-1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_pause_pushes_a_deadline_back_by_its_length() {
        let (clock, started) = (Clock::new(), Instant::now());
        let pause = clock.pause();
        tokio::join!(clock.sleep_until(Duration::from_secs(2)), async {
            tokio::time::sleep(Duration::from_secs(7)).await;
            drop(pause);
        });
        assert_eq!(started.elapsed().as_secs(), 9);
    }
}
