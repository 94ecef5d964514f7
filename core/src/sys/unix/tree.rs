//! A server's tree of processes: spawning it, noticing its exit, and ending all of it.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::Signal;
use tokio::time::{sleep, timeout};

use super::child::Child;
use super::spawn::spawn;
use super::{pipes, watcher};
use crate::sys::{Command, GRACE, Streams};

/// A server and all that it started, in a session of their own.
pub(crate) struct Tree {
    leader: Child,
    ended: bool,
}

impl Tree {
    pub(crate) fn spawn(command: &Command) -> io::Result<(Self, Streams)> {
        // A fork waits for this lock, so it never copies the child's ends of the streams.
        let mut watcher = watcher::lock();
        let (streams, their_streams) = pipes::connect()?;
        let leader = spawn(command, their_streams)?;
        if let Err(error) = watcher.watch(leader.pid()) {
            leader.signal_group(Signal::KILL);
            leader.reap_blocking();
            return Err(error);
        }
        Ok((Self { leader, ended: false }, streams))
    }

    /// Waits for the server itself to exit. The status is unknown if the host reaped it first.
    pub(crate) async fn exited(&mut self) -> Option<ExitStatus> {
        self.leader.exited().await
    }

    /// Ends the tree, whose input the caller has closed. `patient` lets it leave by itself first.
    pub(crate) async fn end(mut self, patient: bool) {
        if patient {
            let _ = timeout(GRACE, self.leader.exited()).await;
        }
        for (signal, wait) in [(Signal::TERM, GRACE), (Signal::KILL, GRACE / 4)] {
            if !self.leader.signal_group(signal) || timeout(wait, self.emptied()).await.is_ok() {
                break;
            }
        }
        // A process that was stuck in the kernel, or a large one, can outlast the last wait.
        let _ = timeout(GRACE, self.leader.exited()).await;
        self.ended = true;
        let idle_watcher = watcher::lock().forget(self.leader.pid());
        if let Some(mut watcher) = idle_watcher {
            let _ = timeout(GRACE, watcher.exited()).await;
        }
    }

    async fn emptied(&mut self) {
        self.leader.exited().await;
        while self.leader.group_exists() {
            sleep(Duration::from_millis(10)).await;
        }
    }
}

/// Reached only when the runtime is torn down under a running server.
impl Drop for Tree {
    fn drop(&mut self) {
        if !self.ended && self.leader.is_ours() {
            self.leader.signal_group(Signal::KILL);
            watcher::lock().forget(self.leader.pid());
        }
    }
}

/// The signal that ended a process, if one did.
pub(crate) fn fatal_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}
