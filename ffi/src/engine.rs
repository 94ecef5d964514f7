//! What one process has one of: the handle table, and the thread that does the I/O.
//! A forked child gets its own, and leaves its parent's as they are, never to be dropped.

use std::sync::Arc;
use std::thread::Thread;

use indusagi_mcp::without_signals;
use once_cell::race::OnceBox;
use once_cell::sync::OnceCell;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::handles::Table;
use crate::linger::Lease;
use crate::task::Task;
use crate::{Error, ErrorCode, Result};

/// Deep enough for the deepest JSON that any limit allows, in a debug build too.
const STACK: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Engine {
    pub handles: Table,
    pub worker: OnceCell<Worker>,
    forked: OnceBox<Self>,
}

pub(crate) struct Worker {
    pub runtime: Arc<Runtime>,
    pub lease: Arc<Lease>,
    pub thread: Thread,
    pub woken: UnboundedSender<Arc<Task>>,
}

pub(crate) fn engine() -> &'static Engine {
    static FIRST: OnceBox<Engine> = OnceBox::new();
    (0..indusagi_mcp::fork_depth())
        .fold(FIRST.get_or_init(Box::default), |engine, _| engine.forked.get_or_init(Box::default))
}

/// Started on first use.
pub(crate) fn worker() -> Result<&'static Worker> {
    let started = engine().worker.get_or_try_init(|| {
        let runtime = Arc::new(Builder::new_current_thread().enable_all().build()?);
        let (woken, mut tasks) = unbounded_channel::<Arc<Task>>();
        runtime.spawn(async move {
            while let Some(task) = tasks.recv().await {
                task.poll();
            }
        });
        let lease = Arc::<Lease>::default();
        let (its_runtime, its_lease) = (runtime.clone(), lease.clone());
        // The thread inherits the mask, so it takes none of the host's signals.
        let builder = std::thread::Builder::new().name("indusagi-mcp".into()).stack_size(STACK);
        let thread = without_signals(|| builder.spawn(move || its_lease.drive_when_free(&its_runtime)))?;
        Ok(Worker { runtime, woken, lease, thread: thread.thread().clone() })
    });
    started.map_err(|error: std::io::Error| {
        Error::new(ErrorCode::Internal, format!("cannot start the I/O thread: {error}"))
    })
}

pub(crate) fn runtime() -> Result<&'static Handle> {
    worker().map(|worker| worker.runtime.handle())
}
