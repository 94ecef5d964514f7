//! A client's life from one `connect` to its end: the one place where its state changes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde::Serialize;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::connection::{Connection, disconnected};
use super::open::open;
use super::setup::Setup;
use crate::backoff::Backoff;
use crate::error::Delivery;
use crate::json::Object;
use crate::tasks::Tasks;
use crate::{Error, ErrorCode, EventKind, Json, Level, Result};

/// Where a client stands with its server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum State {
    /// It has never been asked to connect.
    Idle,
    /// The first attempt is under way.
    Connecting,
    /// Calls can be made.
    Ready,
    /// The server was lost and is being restarted. Calls wait for the next attempt.
    Reconnecting,
    /// It was told to disconnect.
    Closed,
    /// Connecting failed, or the server was lost.
    Faulted,
}

#[derive(Clone)]
enum Stage {
    Connecting,
    Ready(Arc<Connection>),
    Reconnecting { cause: Error, failed_attempts: u64 },
    Closed,
    Faulted(Error),
}

impl Stage {
    fn state(&self) -> State {
        match self {
            Self::Connecting => State::Connecting,
            Self::Ready(_) => State::Ready,
            Self::Reconnecting { .. } => State::Reconnecting,
            Self::Closed => State::Closed,
            Self::Faulted(_) => State::Faulted,
        }
    }

    fn cause(&self) -> Option<Error> {
        match self {
            Self::Reconnecting { cause, .. } | Self::Faulted(cause) => Some(cause.clone()),
            Self::Ready(connection) => connection.pending.closed(),
            Self::Connecting | Self::Closed => None,
        }
    }
}

pub(super) struct Life {
    setup: Arc<Setup>,
    tasks: Tasks,
    stage: watch::Sender<Stage>,
    was_ready: AtomicBool,
    /// Callers of `connect`. When the last one leaves, the attempt is given up.
    waiters: AtomicUsize,
}

impl Life {
    /// Starts connecting, once all that the previous life started has gone.
    pub(super) fn begin(setup: Arc<Setup>, previous: Option<&Self>) -> Arc<Self> {
        let life = Arc::new(Self {
            setup,
            tasks: Tasks::new(CancellationToken::new()),
            stage: watch::Sender::new(Stage::Connecting),
            was_ready: false.into(),
            waiters: 0.into(),
        });
        previous.inspect(|previous| previous.end());
        let (running, previous) = (life.clone(), previous.map(|previous| previous.tasks.clone()));
        life.tasks.spawn_to_end(async move {
            running.announce(&Stage::Connecting);
            if let Some(previous) = previous {
                previous.finished().await;
            }
            running.tasks.stop.run_until_cancelled(running.run()).await;
        });
        life
    }

    async fn run(&self) {
        let (mut backoff, mut failed_attempts) = (Backoff::default(), 0);
        let host = &self.setup.host;
        loop {
            let attempt = self.tasks.child();
            let (cause, lasted) = match Box::pin(open(&self.setup, &attempt)).await {
                Ok(connection) => {
                    let since = Instant::now();
                    self.was_ready.store(true, Ordering::Relaxed);
                    host.log(Level::Info, "Connected to MCP server");
                    self.enter(Stage::Ready(connection.clone()));
                    let cause = connection.closed().await;
                    if self.tasks.stop.is_cancelled() {
                        return;
                    }
                    host.log(Level::Warning, format_args!("Connection lost: {cause}"));
                    (cause, since.elapsed())
                }
                Err(cause) => {
                    failed_attempts += 1;
                    (cause, std::time::Duration::ZERO)
                }
            };
            attempt.stop.cancel();
            let cause = host.secrets().mask_error(cause).on_server(&self.setup.options.name);
            if !self.will_reconnect() {
                return self.enter(Stage::Faulted(cause));
            }
            self.enter(Stage::Reconnecting { cause, failed_attempts });
            sleep(backoff.after(lasted)).await;
        }
    }

    fn will_reconnect(&self) -> bool {
        self.was_ready() && self.setup.options.reconnect == Some(true)
    }

    /// Nothing follows `Closed`.
    fn enter(&self, next: Stage) {
        let mut left = None;
        self.stage.send_if_modified(|stage| {
            left = (!matches!(stage, Stage::Closed)).then(|| std::mem::replace(stage, next.clone()));
            left.is_some()
        });
        if let (Some(Stage::Ready(connection)), Stage::Closed) = (&left, &next) {
            connection.pending.close(disconnected());
        }
        if left.is_some() {
            self.announce(&next);
        }
    }

    fn announce(&self, stage: &Stage) {
        let cause = stage.cause().map(|cause| Json::of(&cause));
        let params = Object::new().value("state", &stage.state()).optional("error", cause.as_ref());
        // A host that takes no events has no connection left to lose over it.
        let _ = self.setup.host.notify(EventKind::StateChanged, params.finish());
    }

    /// Starts the shutdown. It needs no runtime and does not block.
    pub(super) fn end(&self) {
        self.tasks.stop.cancel();
        self.enter(Stage::Closed);
    }

    /// Returns when every process and task of this life and those before it has gone.
    pub(super) async fn gone(&self) {
        self.tasks.finished().await;
    }

    pub(super) fn state(&self) -> State {
        match &*self.stage.borrow() {
            Stage::Ready(connection) if !connection.is_open() && self.will_reconnect() => State::Reconnecting,
            Stage::Ready(connection) if !connection.is_open() => State::Faulted,
            stage => stage.state(),
        }
    }

    pub(super) fn failure(&self) -> Option<Error> {
        self.stage.borrow().cause()
    }

    pub(super) fn was_ready(&self) -> bool {
        self.was_ready.load(Ordering::Relaxed)
    }

    pub(super) fn connection(&self) -> Option<Arc<Connection>> {
        match &*self.stage.borrow() {
            Stage::Ready(connection) if connection.is_open() => Some(connection.clone()),
            _ => None,
        }
    }

    /// The outcome of the attempt that is under way or comes next.
    pub(super) async fn next_connection(&self) -> Result<Arc<Connection>> {
        let (mut stages, mut failed_before) = (self.stage.subscribe(), None);
        let settled = stages.wait_for(|stage| match stage {
            Stage::Connecting => false,
            Stage::Ready(connection) => connection.is_open(),
            Stage::Reconnecting { failed_attempts, .. } => {
                failed_attempts != failed_before.get_or_insert(*failed_attempts)
            }
            Stage::Closed | Stage::Faulted(_) => true,
        });
        match settled.await.as_deref() {
            Ok(Stage::Ready(connection)) => Ok(connection.clone()),
            stage => Err(stage.ok().and_then(Stage::cause).unwrap_or_else(disconnected)),
        }
    }

    /// The error for a call that finds no connection.
    pub(super) fn unreachable(&self) -> Error {
        match self.failure().filter(|_| self.was_ready()) {
            Some(cause) => Delivery::NotSent.mark(cause.with_code(ErrorCode::NotConnected)),
            None => not_connected(),
        }
    }
}

/// One caller's interest in a connection attempt.
pub(crate) struct Waiter(Arc<Life>);

impl Waiter {
    pub(super) fn new(life: Arc<Life>) -> Self {
        life.waiters.fetch_add(1, Ordering::AcqRel);
        Self(life)
    }

    pub(crate) async fn connected(self) -> Result<()> {
        self.0.next_connection().await.map(drop).map_err(|error| error.on_server(&self.0.setup.options.name))
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        if self.0.waiters.fetch_sub(1, Ordering::AcqRel) == 1 && self.0.state() == State::Connecting {
            self.0.end();
        }
    }
}

pub(super) fn not_connected() -> Error {
    Error::new(ErrorCode::NotConnected, "Not connected to MCP server")
}
