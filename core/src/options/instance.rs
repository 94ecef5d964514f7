//! What marks a client as one user's instance of a `perUser` entry, and the cap on how many of those run.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Error, ErrorCode, Result};

/// It stays in a `perUser` entry's options until there is a user.
pub(crate) const USER_VARIABLE: &str = "${user}";

#[derive(Debug, Clone)]
pub(crate) struct Instance {
    pub user: String,
    pub places: Arc<Places>,
}

/// How many instances may run, and how many do.
#[derive(Debug, Default)]
pub(crate) struct Places {
    most: AtomicUsize,
    taken: AtomicUsize,
}

/// The right to run, from before a server starts until it has gone.
pub(crate) struct Place(Arc<Places>);

impl Places {
    /// Those that run past a lowered cap run on.
    pub(crate) fn allow(&self, most: usize) {
        self.most.store(most, Ordering::Relaxed);
    }

    pub(crate) fn take(self: &Arc<Self>) -> Result<Place> {
        let most = self.most.load(Ordering::Relaxed);
        let one_more = |taken| (taken < most).then_some(taken + 1);
        if self.taken.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).is_ok() {
            return Ok(Place(self.clone()));
        }
        let message = format!(
            "the limit of {most} running perUser instances is reached (gateway.maxInstances); try again later"
        );
        Err(Error::new(ErrorCode::ConnectionFailed, message).with_detail("limit", "maxInstances"))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.taken.fetch_sub(1, Ordering::Relaxed);
    }
}

impl PartialEq for Instance {
    fn eq(&self, other: &Self) -> bool {
        self.user == other.user
    }
}
