//! Whether a server is in use, for `idleTimeout`. Without that option this keeps nothing and costs nothing.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

pub(crate) struct Activity(Option<(Duration, Arc<Mutex<Use>>)>);

struct Use {
    holders: usize,
    last: Instant,
}

/// Keeps the server from being stopped for idleness, until it is dropped.
pub(crate) struct Hold {
    of: Arc<Mutex<Use>>,
    is_use: bool,
}

impl Activity {
    pub(super) fn new(idle_timeout: Option<Duration>) -> Self {
        Self(idle_timeout.map(|limit| (limit, Arc::new(Use { holders: 0, last: Instant::now() }.into()))))
    }

    /// For a request or a question. The idle time starts afresh when it ends.
    pub(crate) fn in_use(&self) -> Option<Hold> {
        self.hold(true)
    }

    /// For work of our own, which should finish but is no reason to keep the server for longer.
    pub(crate) fn at_work(&self) -> Option<Hold> {
        self.hold(false)
    }

    /// How long to wait before the server can have been idle for long enough. `None` if it is never stopped.
    pub(crate) fn time_left(&self) -> Option<Duration> {
        let (limit, using) = self.0.as_ref()?;
        let using = using.lock();
        Some(if using.holders > 0 { *limit } else { limit.saturating_sub(using.last.elapsed()) })
    }

    fn hold(&self, is_use: bool) -> Option<Hold> {
        let (_, using) = self.0.as_ref()?;
        using.lock().holders += 1;
        Some(Hold { of: using.clone(), is_use })
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut using = self.of.lock();
        using.holders -= 1;
        if self.is_use {
            using.last = Instant::now();
        }
    }
}
