//! The requests of one connection that await an answer, and their deadlines.
//! One alarm serves them all: a timer per request would wake the runtime's thread on every call.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::call::{Acknowledgement, Call, Personal, TimeLimit};
use crate::Error;
use crate::link::{Clock, Host};
use crate::transport::Failure;
use crate::wire::Reply;

/// Each look at the deadlines visits every request, so the alarm rings no more often than this.
const ALARM_STEP: Duration = Duration::from_millis(5);
/// How often a question of unknown origin looks for its callers. Polling costs other calls nothing.
const SUSPECTS_STEP: Duration = Duration::from_millis(50);

/// How a request ended.
pub(super) enum Ending {
    Answered(Result<Reply, Failure>),
    TimedOut(TimeLimit),
    Closed(Error),
}

pub(super) struct Pending {
    table: Mutex<Table>,
    rearm: Notify,
    clock: Clock,
}

#[derive(Default)]
struct Table {
    requests: FxHashMap<u64, Entry>,
    /// How many of them are listens, which stay open and cause nothing.
    listens: usize,
    last_id: u64,
    /// How many calls have been given up.
    abandoned: u64,
    alarm: Option<Duration>,
    closed: Option<Error>,
}

struct Entry {
    ending: oneshot::Sender<Ending>,
    host: Host,
    personal: Option<Arc<Personal>>,
    progress: bool,
    listen: Option<Acknowledgement>,
    idle: Duration,
    idle_ends: Duration,
    ends: Duration,
    /// Answers that the host owes the server on this request's behalf, and since when.
    owed: usize,
    owed_since: Duration,
    /// Withdraws those questions if the caller gives up.
    abandoned: Option<CancellationToken>,
}

pub(super) struct Registered {
    pub id: u64,
    pub ending: oneshot::Receiver<Ending>,
    /// Other calls are in flight.
    pub busy: bool,
}

/// The request that a server's question belongs to. Its timeouts stand still until [`Pending::repay`].
pub(super) struct Debt {
    pub id: u64,
    pub host: Host,
    pub abandoned: CancellationToken,
}

/// The calls in flight when a question came that none of them could be charged with.
#[derive(Clone, Copy)]
pub(super) struct Suspects {
    last_id: u64,
    abandoned: u64,
}

impl Entry {
    fn deadline(&self) -> Option<Duration> {
        (self.owed == 0 && self.listen.is_none()).then(|| self.idle_ends.min(self.ends))
    }
}

impl Table {
    fn remove(&mut self, id: u64) -> Option<Entry> {
        let entry = self.requests.remove(&id)?;
        self.listens -= usize::from(entry.listen.is_some());
        Some(entry)
    }

    fn sole_call(&self) -> Option<u64> {
        let mut calls = self.requests.iter().filter(|(_, entry)| entry.listen.is_none());
        (self.requests.len() - self.listens == 1).then(|| calls.next().map(|(id, _)| *id))?
    }

    /// Whether the alarm had to be brought forward.
    fn arm(&mut self, deadline: Option<Duration>) -> bool {
        let sooner = deadline.is_some_and(|deadline| self.alarm.is_none_or(|alarm| deadline < alarm));
        if sooner {
            self.alarm = deadline;
        }
        sooner
    }
}

impl Pending {
    pub(super) fn new(clock: Clock) -> Self {
        Self { table: Mutex::default(), rearm: Notify::new(), clock }
    }

    pub(super) fn register(&self, call: &Call) -> Result<Registered, Error> {
        let (sender, ending) = oneshot::channel();
        let entry = Entry {
            ending: sender,
            host: call.host.clone(),
            personal: call.personal.clone(),
            progress: call.progress,
            listen: call.listen.clone(),
            idle: call.idle,
            idle_ends: self.clock.now() + call.idle,
            ends: call.ends,
            owed: 0,
            owed_since: Duration::ZERO,
            abandoned: None,
        };
        let mut table = self.table.lock();
        if let Some(cause) = &table.closed {
            return Err(cause.clone());
        }
        if table.arm(entry.deadline()) {
            self.rearm.notify_one();
        }
        let (id, busy) = (table.last_id + 1, table.requests.len() > table.listens);
        table.last_id = id;
        table.listens += usize::from(entry.listen.is_some());
        table.requests.insert(id, entry);
        Ok(Registered { id, ending, busy })
    }

    /// Whether the request was still waiting.
    pub(super) fn end(&self, id: u64, ending: Ending) -> bool {
        let entry = self.table.lock().remove(id);
        entry.map(|entry| entry.ending.send(ending)).is_some()
    }

    pub(super) fn abandon(&self, id: u64) {
        let mut table = self.table.lock();
        let Some(entry) = table.remove(id) else { return };
        table.abandoned += u64::from(entry.listen.is_none());
        drop(table);
        entry.abandoned.inspect(|questions| questions.cancel());
    }

    /// `None` if no call is in flight.
    pub(super) fn suspects(&self) -> Option<Suspects> {
        let table = self.table.lock();
        (table.requests.len() > table.listens)
            .then_some(Suspects { last_id: table.last_id, abandoned: table.abandoned })
    }

    /// Waits until all of `suspects` are over, and tells whether a call was given up meanwhile.
    pub(super) async fn any_given_up(&self, suspects: Suspects) -> bool {
        loop {
            tokio::time::sleep(SUSPECTS_STEP).await;
            let table = self.table.lock();
            if table.requests.iter().all(|(id, entry)| *id > suspects.last_id || entry.listen.is_some()) {
                return table.abandoned != suspects.abandoned;
            }
        }
    }

    pub(super) fn contains(&self, id: u64) -> bool {
        self.table.lock().requests.contains_key(&id)
    }

    pub(super) fn was_issued(&self, id: u64) -> bool {
        (1..=self.table.lock().last_id).contains(&id)
    }

    pub(super) fn sole_call(&self) -> Option<u64> {
        self.table.lock().sole_call()
    }

    pub(super) fn calls(&self) -> Vec<u64> {
        self.table
            .lock()
            .requests
            .iter()
            .filter(|(_, entry)| entry.listen.is_none())
            .map(|(id, _)| *id)
            .collect()
    }

    pub(super) fn host_of(&self, id: u64) -> Option<Host> {
        self.table.lock().requests.get(&id).map(|entry| entry.host.clone())
    }

    pub(super) fn headers_of(&self, id: u64) -> Option<HeaderMap> {
        Some(self.table.lock().requests.get(&id)?.personal.as_ref()?.headers.clone())
    }

    pub(super) fn listen(&self, id: u64) -> Option<Acknowledgement> {
        self.table.lock().requests.get(&id)?.listen.clone()
    }

    /// Restarts a request's idle time. Returns its host, and whether its caller asked for progress.
    pub(super) fn progressed(&self, id: u64) -> Option<(Host, bool)> {
        let mut table = self.table.lock();
        let entry = table.requests.get_mut(&id)?;
        entry.idle_ends = self.clock.now() + entry.idle;
        Some((entry.host.clone(), entry.progress))
    }

    pub(super) fn owe(&self, id: u64) -> Option<Debt> {
        let mut table = self.table.lock();
        let entry = table.requests.get_mut(&id)?;
        if entry.owed == 0 {
            entry.owed_since = self.clock.now();
        }
        entry.owed += 1;
        Some(Debt {
            id,
            abandoned: entry.abandoned.get_or_insert_default().clone(),
            host: entry.host.clone(),
        })
    }

    pub(super) fn repay(&self, debt: &Debt) {
        let (mut table, now) = (self.table.lock(), self.clock.now());
        let Some(entry) = table.requests.get_mut(&debt.id) else { return };
        entry.owed -= 1;
        entry.ends += now.saturating_sub(std::mem::replace(&mut entry.owed_since, now));
        entry.idle_ends = now + entry.idle;
        let deadline = entry.deadline();
        if table.arm(deadline) {
            self.rearm.notify_one();
        }
    }

    /// Ends every request, and refuses later ones. The first cause stands.
    pub(super) fn close(&self, cause: Error) {
        let (cause, requests) = {
            let mut table = self.table.lock();
            table.listens = 0;
            (table.closed.get_or_insert(cause).clone(), std::mem::take(&mut table.requests))
        };
        for entry in requests.into_values() {
            let _ = entry.ending.send(Ending::Closed(cause.clone()));
        }
    }

    pub(super) fn closed(&self) -> Option<Error> {
        self.table.lock().closed.clone()
    }

    /// Ends requests as their time runs out. Never returns.
    pub(super) async fn watch_deadlines(&self) {
        loop {
            let Some(alarm) = self.table.lock().alarm else {
                self.rearm.notified().await;
                continue;
            };
            tokio::select! {
                () = self.rearm.notified() => {}
                () = self.clock.sleep_until(alarm) => self.expire(),
            }
        }
    }

    fn expire(&self) {
        let (mut table, now) = (self.table.lock(), self.clock.now());
        let is_due = |_: &u64, entry: &mut Entry| entry.deadline().is_some_and(|deadline| deadline <= now);
        let due: Vec<_> = table.requests.extract_if(is_due).collect();
        table.alarm =
            table.requests.values().filter_map(Entry::deadline).min().map(|next| next.max(now + ALARM_STEP));
        drop(table);
        for (_, entry) in due {
            let limit = if entry.idle_ends <= entry.ends { TimeLimit::Idle } else { TimeLimit::Total };
            let _ = entry.ending.send(Ending::TimedOut(limit));
        }
    }
}
