//! How long to wait before trying again.

use std::time::Duration;

/// Pauses between attempts: doubling from 100 ms to a cap of 10 s, each shortened by up to half.
#[derive(Debug, Default)]
pub(crate) struct Backoff {
    failures: u32,
}

impl Backoff {
    /// The pause before the next attempt. A last attempt that held for a while starts the series over.
    pub(crate) fn after(&mut self, lasted: Duration) -> Duration {
        if lasted > Duration::from_secs(3) {
            self.failures = 0;
        }
        let pause =
            (Duration::from_millis(100) * 2_u32.pow(self.failures.min(7))).min(Duration::from_secs(10));
        self.failures = self.failures.saturating_add(1);
        pause.mul_f64(1.0 - fastrand::f64() / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_a_cap_vary_and_start_over_after_a_good_run() {
        let mut backoff = Backoff::default();
        let pauses: Vec<_> = (0..40).map(|_| backoff.after(Duration::ZERO).as_millis()).collect();
        assert!((50..=100).contains(&pauses[0]) && (400..=800).contains(&pauses[3]));
        assert!(pauses[7..].iter().all(|pause| (5000..=10_000).contains(pause)));
        assert!(pauses[8..].iter().any(|pause| *pause != pauses[7]));
        assert!(backoff.after(Duration::from_secs(60)).as_millis() <= 100);
    }
}
