//! A server's tree of processes: spawning it, noticing its exit, and ending all of it.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::{Signal, kill_process};
use tokio::time::{sleep, timeout};

use super::child::Child;
use super::kernel::Kin;
use super::spawn::spawn;
use super::{pipes, watcher};
use crate::sys::{Command, GRACE, Streams};

/// A server and all that it started: its process group, and the strays that have left that group.
pub(crate) struct Tree {
    leader: Child,
    kin: Kin,
    ended: bool,
}

impl Tree {
    pub(crate) fn spawn(command: &Command) -> io::Result<(Self, Streams)> {
        // A fork waits for this lock, so it never copies the child's ends of the streams.
        let mut watcher = watcher::lock();
        let (streams, their_streams) = pipes::connect()?;
        let leader = spawn(command, their_streams)?;
        let kin = Kin::of(leader.pid());
        if let Err(error) = watcher.watch((leader.pid(), kin.mark())) {
            leader.signal_group(Signal::KILL);
            leader.reap_blocking();
            return Err(error);
        }
        Ok((Self { leader, kin, ended: false }, streams))
    }

    /// Waits for the server itself to exit. The status is unknown if the host reaped it first.
    pub(crate) async fn exited(&mut self) -> Option<ExitStatus> {
        self.leader.exited().await
    }

    /// Ends the tree, whose input the caller has closed. `patient` lets it leave by itself first.
    pub(crate) async fn end(mut self, patient: bool) {
        self.kin.note();
        if patient {
            let _ = timeout(GRACE, self.leader.exited()).await;
        }
        for (signal, wait) in [(Signal::TERM, GRACE), (Signal::KILL, GRACE / 4)] {
            if !self.signal(signal) || timeout(wait, self.emptied()).await.is_ok() {
                break;
            }
        }
        // A process that was stuck in the kernel, or a large one, can outlast the last wait.
        let _ = timeout(GRACE, self.leader.exited()).await;
        self.ended = true;
        let idle_watcher = watcher::lock().forget((self.leader.pid(), self.kin.mark()));
        if let Some(mut watcher) = idle_watcher {
            let _ = timeout(GRACE, watcher.exited()).await;
        }
    }

    /// Whether anyone was there to receive it.
    fn signal(&mut self, signal: Signal) -> bool {
        let in_group = self.leader.signal_group(signal);
        self.kin.strays().filter(|stray| kill_process(*stray, signal).is_ok()).count() > 0 || in_group
    }

    async fn emptied(&mut self) {
        self.leader.exited().await;
        while self.leader.group_exists() || self.kin.strays().next().is_some() {
            sleep(Duration::from_millis(10)).await;
        }
    }
}

/// Reached only when the runtime is torn down under a running server.
impl Drop for Tree {
    fn drop(&mut self) {
        if !self.ended && self.leader.is_ours() {
            self.signal(Signal::KILL);
            watcher::lock().forget((self.leader.pid(), self.kin.mark()));
        }
    }
}

/// The signal that ended a process, if one did.
pub(crate) fn fatal_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}
