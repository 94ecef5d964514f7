//! Child processes and what the operating system does to them: spawning, noticing an exit, ending
//! a whole tree, and surviving the host's death or fork. The core's only unsafe code lives here.
#![allow(unsafe_code)]

mod child;
pub(crate) mod fork;
mod signals;
mod spawn;
mod stack;
pub(crate) mod standard;
mod watcher;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use rustix::process::Signal;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::time::{sleep, timeout};

use self::child::Child;
pub(crate) use self::fork::Private;
pub use self::signals::without_signals;
pub(crate) use self::spawn::Command;
pub use self::stack::stack_size;

/// How long a server gets after the end of its input, and again after TERM.
const GRACE: Duration = Duration::from_secs(2);

/// A server and all that it started, in a session of their own.
pub(crate) struct Tree {
    leader: Child,
    ended: bool,
}

/// Our ends of a server's standard streams.
pub(crate) struct Streams {
    /// A socket, since only a socket can be written to with no risk of SIGPIPE.
    pub stdin: Private<OwnedFd>,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
}

impl Tree {
    pub(crate) fn spawn(command: &Command) -> io::Result<(Self, Streams)> {
        // A fork waits for this lock, so it never copies the child's ends of the streams.
        let mut watcher = watcher::lock();
        let (stdin, their_stdin) = UnixStream::pair()?;
        let (stdout, their_stdout) = io::pipe()?;
        let (stderr, their_stderr) = io::pipe()?;
        let leader = command.spawn([their_stdin.into(), their_stdout.into(), their_stderr.into()])?;
        if let Err(error) = watcher.watch(leader.pid()) {
            leader.signal_group(Signal::KILL);
            leader.reap_blocking();
            return Err(error);
        }
        let streams =
            Streams { stdin: Private::new(stdin.into()), stdout: stdout.into(), stderr: stderr.into() };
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

/// An owner of one descriptor, which stays open and the same for as long as the owner lives.
pub(crate) trait Owned: AsRawFd {}

impl Owned for OwnedFd {}
impl Owned for Arc<Private<OwnedFd>> {}

/// Lets the runtime wait on a descriptor.
pub(crate) fn watch<T: Owned>(descriptor: T, interest: Interest) -> io::Result<AsyncFd<T>> {
    // SAFETY: an `Owned` keeps its descriptor open and unchanged until the `AsyncFd` drops it.
    Ok(unsafe { AsyncFd::register_with_interest(descriptor, interest) }?)
}
