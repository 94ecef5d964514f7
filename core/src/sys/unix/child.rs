//! One child process. Its exit is noticed without SIGCHLD, whose handler belongs to the host.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, test_kill_process_group, waitpid};
use tokio::io::Interest;

use super::{fork, kernel, watch};

pub(super) struct Child {
    pid: Pid,
    fork_depth: usize,
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    Running,
    Exited(Option<ExitStatus>),
}

impl Child {
    pub(super) fn new(pid: Pid) -> Self {
        Self { pid, fork_depth: fork::depth(), state: State::Running }
    }

    pub(super) fn pid(&self) -> Pid {
        self.pid
    }

    /// False in a forked copy of the host, which must leave its parent's children alone.
    pub(super) fn is_ours(&self) -> bool {
        self.fork_depth == fork::depth()
    }

    /// Whether anyone in the child's process group was there to receive the signal.
    pub(super) fn signal_group(&self, signal: Signal) -> bool {
        kill_process_group(self.pid, signal).is_ok()
    }

    pub(super) fn group_exists(&self) -> bool {
        test_kill_process_group(self.pid).is_ok()
    }

    /// Only for a child that has just been killed.
    pub(super) fn reap_blocking(self) {
        let _ = waitpid(Some(self.pid), WaitOptions::empty());
    }

    pub(super) async fn exited(&mut self) -> Option<ExitStatus> {
        let mut pause = Duration::from_millis(1);
        loop {
            if let State::Exited(status) = self.poll() {
                return status;
            }
            if exit_notice(self.pid).await.is_err() || matches!(self.poll(), State::Running) {
                tokio::time::sleep(pause).await;
                pause = (pause * 2).min(Duration::from_millis(250));
            }
        }
    }

    fn poll(&mut self) -> State {
        if let State::Running = self.state {
            self.state = match waitpid(Some(self.pid), WaitOptions::NOHANG) {
                Ok(None) | Err(Errno::INTR) => State::Running,
                Ok(Some((_, status))) => State::Exited(Some(ExitStatus::from_raw(status.as_raw()))),
                Err(_) => State::Exited(None),
            };
        }
        self.state
    }
}

async fn exit_notice(pid: Pid) -> std::io::Result<()> {
    watch(kernel::exit_notice(pid)?, Interest::READABLE)?.readable().await.map(drop)
}
