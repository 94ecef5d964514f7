//! The completion queue. Waking a thread is the main cost of a call, so the host is woken only
//! when the queue turns non-empty, and takes what has gathered in one go.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indusagi_mcp::Source;
use indusagi_mcp::sys::Wakeup;
use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use crate::engine::started_worker;
use crate::handles::{self, Object};
use crate::{Error, ErrorCode, Event, EventKind, Handle, Json, Result, linger, misuse};

/// A call or a request that a queue has not seen the end of.
pub(crate) trait Unfinished: Send + Sync {
    /// Cancels the call, or declines the request.
    fn give_up(&self);
}

pub(crate) struct Queue {
    state: Mutex<State>,
    /// Changed only under the lock.
    closed: AtomicBool,
    /// What a lingering thread looks at, in place of the lock.
    has_events: AtomicBool,
    filled: Condvar,
    on_ready: Option<Box<dyn Fn() + Send + Sync>>,
}

#[derive(Default)]
struct State {
    events: VecDeque<(Event, Option<Lane>)>,
    calls: FxHashMap<u64, Arc<dyn Unfinished>>,
    requests: FxHashMap<Handle, Arc<dyn Unfinished>>,
    backlogs: HashMap<Lane, Backlog>,
    /// Threads that are lingering, and so will see a new event without being woken.
    lingerers: usize,
    /// The host has been told that events wait.
    signalled: bool,
    /// Set while `signalled`.
    wakeup: Option<Wakeup>,
}

/// Waiting notifications are limited by server and kind. A flood of one kind then crowds out no other,
/// such as the change of state that reports the flood.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Lane {
    source: u64,
    kind: indusagi_mcp::EventKind,
}

#[derive(Default)]
struct Backlog {
    count: usize,
    bytes: usize,
    /// The waiting notices that only say that something changed. A repeat of one adds nothing.
    changes: HashSet<Json>,
}

impl Queue {
    pub(crate) fn new(on_ready: Option<Box<dyn Fn() + Send + Sync>>) -> Self {
        Self {
            state: Mutex::default(),
            closed: false.into(),
            has_events: false.into(),
            filled: Condvar::new(),
            on_ready,
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.closed.load(Ordering::Relaxed)
    }

    pub(crate) fn track(&self, call: u64, task: Arc<dyn Unfinished>) -> Result<()> {
        self.open_state()?.calls.insert(call, task);
        Ok(())
    }

    pub(crate) fn cancel(&self, call: u64) {
        let task = self.state.lock().calls.get(&call).cloned();
        task.inspect(|task| task.give_up());
    }

    pub(crate) fn complete(&self, event: Event) {
        if let Ok(mut state) = self.open_state() {
            state.calls.remove(&event.call);
            self.push(state, event, None);
        }
    }

    /// Fails when an event that may not be dropped finds no room.
    pub(crate) fn notify(&self, event: Event, from: &Source, kind: indusagi_mcp::EventKind) -> Result<()> {
        let Ok(mut state) = self.open_state() else { return Ok(()) };
        let (lane, limits) = (Lane { source: from.id, kind }, &from.limits);
        let backlog = state.backlogs.entry(lane).or_default();
        let (name, limit) = if backlog.changes.contains(&event.json) {
            return Ok(());
        } else if backlog.count >= limits.max_queued_events {
            ("maxQueuedEvents", limits.max_queued_events)
        } else if backlog.bytes >= limits.max_message_bytes {
            ("maxMessageBytes", limits.max_message_bytes)
        } else {
            backlog.count += 1;
            backlog.bytes += event.json.as_str().len();
            backlog.changes.extend(is_change(kind).then(|| event.json.clone()));
            self.push(state, event, Some(lane));
            return Ok(());
        };
        if kind.droppable() {
            return Ok(());
        }
        let message = format!("the server's events are piling up unread, past the limit of {limit} ({name})");
        Err(Error::new(ErrorCode::ProtocolError, message).with_detail("limit", name))
    }

    /// Queues a notification that no client's limits bound, unless `most` events wait already.
    pub(crate) fn offer(&self, event: Event, most: usize) {
        if let Some(state) = self.open_state().ok().filter(|state| state.events.len() < most) {
            self.push(state, event, None);
        }
    }

    /// A closed queue declines.
    pub(crate) fn ask(&self, event: Event, request: Arc<dyn Unfinished>) {
        let Ok(mut state) = self.open_state() else { return drop(handles::close(event.request)) };
        state.requests.insert(event.request, request);
        self.push(state, event, None);
    }

    /// Takes a request out of the queue, if the host has not seen it yet.
    pub(crate) fn take_back(&self, request: Handle) -> Option<Event> {
        let mut state = self.open_state().ok()?;
        let at = state.events.iter().rposition(|(event, _)| event.request == request)?;
        let unseen = state.events.remove(at);
        state.requests.remove(&request);
        self.signal(state);
        unseen.map(|(event, _)| event)
    }

    /// A request is over. `withdrawal` tells the host, if it has not answered.
    pub(crate) fn settle(&self, request: Handle, withdrawal: Option<Event>) {
        let Ok(mut state) = self.open_state() else { return };
        state.requests.remove(&request);
        if let Some(withdrawal) = withdrawal {
            self.push(state, withdrawal, None);
        }
    }

    pub(crate) fn take(&self, most: usize, timeout: Option<Duration>) -> Result<Vec<Event>> {
        let (mut state, mut deadline) = (self.open_state()?, None);
        if timeout != Some(Duration::ZERO) {
            self.linger(&mut state);
        }
        let timeout =
            timeout.map(|timeout| if timeout <= linger::A_MOMENT { Duration::ZERO } else { timeout });
        while state.events.is_empty() {
            if !self.is_open() {
                return Err(was_closed());
            }
            match timeout.map(|timeout| *deadline.get_or_insert_with(|| Instant::now() + timeout)) {
                Some(deadline) if deadline <= Instant::now() => return Ok(Vec::new()),
                Some(deadline) => drop(self.filled.wait_until(&mut state, deadline)),
                None => self.filled.wait(&mut state),
            }
        }
        let State { events, backlogs, .. } = &mut *state;
        let taken = events.drain(..most.min(events.len())).map(|(event, lane)| {
            if let Some((lane, backlog)) = lane.and_then(|lane| Some((lane, backlogs.get_mut(&lane)?))) {
                backlog.count -= 1;
                backlog.bytes -= event.json.as_str().len();
                if !backlog.changes.is_empty() {
                    backlog.changes.remove(&event.json);
                }
                if backlog.count == 0 {
                    backlogs.remove(&lane);
                }
            }
            event
        });
        let taken = taken.collect();
        self.signal(state);
        Ok(taken)
    }

    pub(crate) fn linger_for(&self, call: u64) -> Result<Option<Event>> {
        let mut state = self.open_state()?;
        self.linger(&mut state);
        let is_wanted = |event: &Event| event.kind == EventKind::Completion && event.call == call;
        let taken = state.events.pop_front_if(|(event, _)| is_wanted(event));
        self.signal(state);
        Ok(taken.map(|(event, _)| event))
    }

    fn linger(&self, state: &mut MutexGuard<'_, State>) {
        let Some(worker) = started_worker() else { return };
        if !state.events.is_empty() {
            return MutexGuard::unlocked(state, || worker.start_streak());
        }
        state.lingerers += 1;
        MutexGuard::unlocked(state, || {
            worker.linger(|| self.has_events.load(Ordering::Acquire).then_some(()))
        });
        state.lingerers = state.lingerers.saturating_sub(1);
    }

    pub(crate) fn descriptor(&self) -> Result<c_int> {
        let mut state = self.open_state()?;
        if let Some(wakeup) = &state.wakeup {
            return Ok(wakeup.descriptor());
        }
        let mut wakeup = Wakeup::new().map_err(|error| {
            Error::new(ErrorCode::Internal, format!("cannot make the queue's descriptor: {error}"))
        })?;
        if state.signalled {
            wakeup.set();
        }
        Ok(state.wakeup.insert(wakeup).descriptor())
    }

    fn open_state(&self) -> Result<MutexGuard<'_, State>> {
        Some(self.state.lock()).filter(|_| self.is_open()).ok_or_else(was_closed)
    }

    fn push(&self, mut state: MutexGuard<'_, State>, event: Event, lane: Option<Lane>) {
        state.events.push_back((event, lane));
        self.signal(state);
    }

    /// Brings the descriptor and the sleepers up to date. A thread that lingers needs no waking.
    fn signal(&self, mut state: MutexGuard<'_, State>) {
        let has_events = !state.events.is_empty();
        let wanted = has_events && (state.signalled || state.lingerers == 0);
        let changed = std::mem::replace(&mut state.signalled, wanted) != wanted;
        if let Some(wakeup) = state.wakeup.as_mut().filter(|_| changed) {
            if wanted { wakeup.set() } else { wakeup.clear() }
        }
        self.has_events.store(has_events, Ordering::Release);
        if !(changed && wanted) {
            return;
        }
        drop(state);
        self.filled.notify_all();
        self.on_ready.as_ref().inspect(|on_ready| on_ready());
    }
}

impl Object for Queue {
    fn kind(&self) -> &'static str {
        "queue"
    }

    /// Cancels its calls and declines its requests.
    fn closed(&self) {
        let state = {
            let mut state = self.state.lock();
            self.closed.store(true, Ordering::Relaxed);
            std::mem::take(&mut *state)
        };
        self.filled.notify_all();
        state.calls.values().chain(state.requests.values()).for_each(|work| work.give_up());
        let undelivered = state.events.iter().filter(|(event, _)| event.kind == EventKind::Request);
        undelivered.for_each(|(event, _)| drop(handles::close(event.request)));
    }
}

fn is_change(kind: indusagi_mcp::EventKind) -> bool {
    use indusagi_mcp::EventKind::{PromptListChanged, ResourceListChanged, ResourceUpdated, ToolListChanged};
    matches!(kind, ToolListChanged | ResourceListChanged | PromptListChanged | ResourceUpdated)
}

fn was_closed() -> Error {
    misuse("the queue is closed")
}
