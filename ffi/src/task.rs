//! One submitted call. Its first step runs on the caller's thread, which for a tool call writes the
//! request; a tokio task would wake the I/O thread for that, and again for the reply.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures_util::future::BoxFuture;
use indusagi_mcp::{Handler, Request, Source};
use parking_lot::Mutex;

use crate::engine::{Pollable, worker};
use crate::queue::{Queue, Unfinished};
use crate::route::Route;
use crate::router::InFlight;
use crate::{Error, ErrorCode, Event, EventKind, Handle, Json, Result, Status, guard};

pub(crate) struct Task {
    pub route: Route,
    future: Mutex<Option<BoxFuture<'static, Result<Json>>>>,
    /// It is waiting in the worker's channel, so another wake-up need not send it again.
    scheduled: AtomicBool,
    pub in_flight: Mutex<Option<InFlight>>,
}

impl Task {
    pub(crate) fn new(queue: Arc<Queue>, source: Handle) -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let route = Route { queue, source, call: NEXT.fetch_add(1, Ordering::Relaxed) };
        Arc::new(Self {
            route,
            future: Mutex::default(),
            scheduled: false.into(),
            in_flight: Mutex::default(),
        })
    }

    pub(crate) fn id(&self) -> u64 {
        self.route.call
    }

    pub(crate) fn queue(&self) -> &Arc<Queue> {
        &self.route.queue
    }

    pub(crate) fn run(self: &Arc<Self>, future: BoxFuture<'static, Result<Json>>) -> Result<()> {
        let _context = worker()?.runtime.enter();
        *self.future.lock() = Some(future);
        self.queue().track(self.id(), self.clone()).inspect_err(|_| self.give_up())?;
        self.clone().poll();
        Ok(())
    }

    pub(crate) fn complete(&self, outcome: Result<Json>) {
        self.in_flight.lock().take();
        let (status, json) = Status::split(outcome);
        self.queue().complete(Event { status, ..self.route.event(EventKind::Completion, json) });
    }
}

impl Pollable for Task {
    fn poll(self: Arc<Self>) {
        let mut slot = self.future.lock();
        self.scheduled.store(false, Ordering::SeqCst);
        let Some(future) = slot.as_mut() else { return };
        let waker = Waker::from(self.clone());
        let polled = guard(|| Ok(future.as_mut().poll(&mut Context::from_waker(&waker))));
        if let Poll::Ready(outcome) = polled.unwrap_or_else(|panic| Poll::Ready(Err(panic))) {
            *slot = None;
            drop(slot);
            self.complete(outcome);
        }
    }
}

impl Unfinished for Task {
    /// The server is told before this returns, where that takes no waiting.
    fn give_up(&self) {
        let Some(future) = self.future.lock().take() else { return };
        let _context = worker().map(|worker| worker.runtime.enter());
        drop(future);
        self.complete(Err(Error::new(ErrorCode::Cancelled, "the call was cancelled")));
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        if !self.scheduled.swap(true, Ordering::SeqCst) {
            let _ = worker().map(|worker| worker.woken.send(self));
        }
    }
}

/// What a call causes goes to that call's queue.
impl Handler for Task {
    fn notify(&self, from: &Source, event: indusagi_mcp::Event) -> Result<()> {
        self.route.notify(from, &event)
    }

    fn answer(&self, from: &Source, request: Request) -> BoxFuture<'static, Result<Json>> {
        Box::pin(self.route.ask(&Json::of(&request.kind), &from.name, &request.params, None))
    }
}
