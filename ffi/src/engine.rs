//! The runtime that does the I/O, and its thread. A forked child gets its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::thread::Thread;
use std::time::Duration;

use indusagi_mcp::PerProcess;
use indusagi_mcp::sys::{stay_loaded, without_signals};
use once_cell::sync::OnceCell;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::{Error, ErrorCode, Result};

/// Deep enough for the deepest JSON that any limit allows, in a debug build too.
const STACK: usize = 16 << 20;
/// How often the I/O thread looks whether the lease has been renewed.
const TICK: Duration = Duration::from_millis(1);
/// The ticks that a fresh lease has left. The first may be nearly over, so it lasts one to two.
const FRESH: u8 = 2;

static WORKER: PerProcess<OnceCell<Worker>> = PerProcess::new();

pub(crate) struct Worker {
    pub runtime: Arc<Runtime>,
    pub lease: Arc<Lease>,
    /// Takes the calls that have been woken, to be polled by whichever thread runs the runtime.
    pub woken: UnboundedSender<Arc<dyn Pollable>>,
    thread: Thread,
}

pub(crate) trait Pollable: Send + Sync {
    fn poll(self: Arc<Self>);
}

/// A host thread's right to run the runtime in place of the I/O thread. It outlasts a single call,
/// because each handover wakes a thread, and lapses by itself if the host does not come back.
#[derive(Default)]
pub(crate) struct Lease {
    /// At 0, the I/O thread has the runtime.
    ticks_left: AtomicU8,
    claimed: Notify,
}

impl Lease {
    pub(crate) fn claim(&self) {
        if self.ticks_left.swap(FRESH, Ordering::AcqRel) == 0 {
            self.claimed.notify_one();
        }
    }

    pub(crate) fn is_fresh(&self) -> bool {
        self.ticks_left.load(Ordering::Relaxed) == FRESH
    }

    /// The I/O thread's whole life: run the runtime until it is claimed, then sleep until the lease lapses.
    fn drive_when_free(&self, runtime: &Runtime) -> ! {
        loop {
            runtime.block_on(self.claimed.notified());
            let tick = |left: u8| left.checked_sub(1);
            while self.ticks_left.fetch_update(Ordering::AcqRel, Ordering::Acquire, tick) == Ok(FRESH) {
                std::thread::park_timeout(TICK);
            }
        }
    }
}

impl Worker {
    /// Hands the runtime back to the I/O thread at once.
    pub(crate) fn end_lease(&self) {
        self.lease.ticks_left.store(0, Ordering::Release);
        self.thread.unpark();
    }
}

/// The worker, if anything has needed it yet.
pub(crate) fn started_worker() -> Option<&'static Worker> {
    WORKER.get().get()
}

/// Started on first use.
pub(crate) fn worker() -> Result<&'static Worker> {
    let started = WORKER.get().get_or_try_init(|| {
        stay_loaded();
        let runtime = Arc::new(Builder::new_current_thread().enable_all().build()?);
        let (woken, tasks) = unbounded_channel();
        runtime.spawn(poll_in_rounds(tasks));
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

/// The runtime has a turn between rounds, so a call that keeps waking itself holds up no timer or other server.
async fn poll_in_rounds(mut woken: UnboundedReceiver<Arc<dyn Pollable>>) -> Option<()> {
    loop {
        let (first, others) = (woken.recv().await?, woken.len());
        first.poll();
        for _ in 0..others {
            woken.recv().await?.poll();
        }
        if !woken.is_empty() {
            tokio::task::yield_now().await;
        }
    }
}

pub(crate) fn runtime() -> Result<&'static Handle> {
    worker().map(|worker| worker.runtime.handle())
}
