//! A server run as a child process, one message per line.

mod command;
mod framing;
mod input;
mod output;

use std::pin::pin;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::FusedFuture;
use parking_lot::Mutex;
use tokio::time::timeout;

use self::input::{Input, MAX_UNREAD, Stall};
use self::output::Stderr;
use super::Inbox;
use crate::link::Host;
use crate::sys::{self, Private, Tree};
use crate::tasks::Tasks;
use crate::{Error, ErrorCode, Json, Result, StdioConfig};

/// A dying server's exit, end of stdout and end of stderr come in any order, or not at all where a
/// grandchild holds a pipe. After the first, each of the others is awaited this long.
const STRAGGLE: Duration = Duration::from_millis(250);
/// How much of stderr goes in an error's message. Its details have all that was kept.
const QUOTED_LINES: usize = 12;
const QUOTED_BYTES: usize = 1500;

type Pipe = Private<sys::Pipe>;

pub(crate) struct Stdio {
    shared: Arc<Shared>,
    unstarted: Mutex<Option<(Tree, Pipe, Pipe)>>,
}

struct Shared {
    input: Input,
    stderr: Stderr,
    /// The server has written something, so it may have state to save before it goes.
    patient: AtomicBool,
    host: Host,
    tasks: Tasks,
}

impl Stdio {
    pub(crate) fn spawn(
        config: &StdioConfig,
        options: &crate::ClientOptions,
        host: Host,
        tasks: Tasks,
    ) -> Result<Self> {
        let command = command::prepare(config, options)?;
        let cannot_run = |error| command::failed(format!("cannot run {:?}: {error}", config.command));
        let (tree, streams) = Tree::spawn(&command).map_err(cannot_run)?;
        let unstarted = Some((tree, streams.stdout, streams.stderr)).into();
        let shared = Shared {
            input: Input::new(streams.stdin),
            stderr: Stderr::default(),
            patient: false.into(),
            host,
            tasks,
        };
        Ok(Self { shared: Arc::new(shared), unstarted })
    }

    pub(super) fn start(&self, inbox: Arc<dyn Inbox>) {
        let Some((tree, stdout, stderr)) = self.unstarted.lock().take() else { return };
        self.shared.tasks.spawn_to_end(self.shared.clone().supervise(tree, stdout, stderr, inbox));
    }

    pub(crate) fn send(&self, message: Json, id: Option<u64>, busy: bool) {
        self.shared.input.send(message, id, busy);
    }

    pub(super) fn withdraw(&self, id: u64) -> bool {
        self.shared.input.withdraw(id)
    }

    /// From now on the server gets time to leave by itself. Before the handshake it has nothing to save.
    pub(crate) fn be_patient(&self) {
        self.shared.patient.store(true, Ordering::Relaxed);
    }

    /// Adds the server's last words to an error.
    pub(crate) fn explain(&self, error: Error) -> Error {
        self.shared.explain(error)
    }
}

impl Shared {
    async fn supervise(
        self: Arc<Self>,
        mut tree: Tree,
        mut stdout: Pipe,
        mut stderr: Pipe,
        inbox: Arc<dyn Inbox>,
    ) {
        let mut stderr = pin!(self.stderr.drain(&mut stderr, &self.host).fuse());
        let watch = async {
            let mut reading = pin!(
                output::read_messages(&mut stdout, &*inbox, self.host.limits().max_message_bytes).fuse()
            );
            let (mut writing, mut exit) = (pin!(self.input.run()), pin!(tree.exited().fuse()));
            let mut status = None;
            let symptom = loop {
                tokio::select! {
                    biased;
                    stall = &mut writing => match stall {
                        Stall::Closed => break "closed its stdin",
                        Stall::Unread => return self.fault(&format!("stopped reading, past the limit of {MAX_UNREAD} unread bytes")),
                    },
                    () = &mut stderr => {}
                    exited = &mut exit => {
                        status = Some(exited);
                        break "exited";
                    }
                    read = &mut reading => match read {
                        Ok(()) => break "closed its stdout",
                        Err(error) => return error,
                    },
                }
            };
            let _ =
                timeout(STRAGGLE, async { tokio::join!(rest_of(reading), rest_of(stderr.as_mut())) }).await;
            if status.is_none() {
                status = timeout(STRAGGLE, exit).await.ok();
            }
            status.flatten().map_or_else(|| self.fault(symptom), |status| self.exited(status))
        };
        if let Some(cause) = self.tasks.stop.run_until_cancelled(watch).await {
            inbox.close(cause);
        }

        self.input.close();
        // A server that says goodbye must not block on a full pipe.
        let discard = async {
            let mut sink = tokio::io::sink();
            let _ = tokio::join!(tokio::io::copy(&mut *stdout, &mut sink), rest_of(stderr));
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = tree.end(self.patient.load(Ordering::Relaxed)) => {}
            () = discard => {}
        }
    }

    fn exited(&self, status: ExitStatus) -> Error {
        match (status.code(), sys::fatal_signal(status)) {
            (Some(code), _) => {
                self.fault(&format!("exited with status {code}")).with_detail("exitCode", &code)
            }
            (None, signal) => self
                .fault(&format!("was killed by signal {}", signal.unwrap_or_default()))
                .with_detail("signal", &signal),
        }
    }

    fn fault(&self, what: &str) -> Error {
        self.explain(Error::new(
            ErrorCode::NotConnected,
            format!("server {:?} {what}", self.host.source().name),
        ))
    }

    fn explain(&self, error: Error) -> Error {
        let stderr = self.stderr.text(&self.host);
        if stderr.is_empty() {
            return error;
        }
        let last_lines = stderr.rmatch_indices('\n').nth(QUOTED_LINES - 1).map_or(0, |(at, _)| at + 1);
        let start = last_lines.max(stderr.ceil_char_boundary(stderr.len().saturating_sub(QUOTED_BYTES)));
        let message = format!("{}: {}", error.message(), &stderr[start..]);
        error.with_message(message).with_detail("stderr", &stderr)
    }
}

async fn rest_of(future: impl FusedFuture) {
    if !future.is_terminated() {
        future.await;
    }
}
