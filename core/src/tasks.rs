//! Background work that stops together and can be waited for.

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// A scope for tasks. It remembers its runtime, so that even a `Drop` can start one.
#[derive(Debug, Clone)]
pub(crate) struct Tasks {
    runtime: Handle,
    tracker: TaskTracker,
    pub stop: CancellationToken,
}

impl Tasks {
    pub(crate) fn new(stop: CancellationToken) -> Self {
        let tracker = TaskTracker::new();
        // A closed tracker still takes tasks; closing only lets `finished` return.
        tracker.close();
        Self { runtime: Handle::current(), tracker, stop }
    }

    /// A scope that stops with this one, or earlier, and that this one waits for.
    pub(crate) fn child(&self) -> Self {
        Self { stop: self.stop.child_token(), ..self.clone() }
    }

    /// Runs `task` until it ends or the scope stops.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let stop = self.stop.clone();
        self.spawn_to_end(async move {
            stop.run_until_cancelled(task).await;
        });
    }

    /// Runs `task` whether or not the scope stops. It must end by itself soon after that.
    pub(crate) fn spawn_to_end(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tracker.spawn_on(task, &self.runtime);
    }

    pub(crate) async fn finished(&self) {
        self.tracker.wait().await;
    }
}
