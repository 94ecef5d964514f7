//! The requests of one connection that await an answer, and when each runs out of time.
//!
//! A request has two limits: `timeout`, which progress restarts, and `maxTotalTimeout`. While the host is
//! thinking about a question from the server, the time is not the server's fault:
//!
//! | The question belongs to | What stands still |
//! |---|---|
//! | one known call | both limits of that call |
//! | one of several, or none | the `timeout` of the calls that were in flight when it came |
//!
//! One alarm serves all requests, since a timer for each would wake the runtime's thread on every call.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use http::HeaderMap;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::call::{Acknowledgement, Call, Personal, Tasking, TimeLimit};
use crate::Error;
use crate::link::{Clock, Host};
use crate::transport::Failure;
use crate::wire::Reply;

/// Each look at the deadlines visits every request, so the alarm rings no more often than this.
const ALARM_STEP: Duration = Duration::from_millis(5);
/// How often a question with several possible callers checks whether any of them is left.
const ASKERS_STEP: Duration = Duration::from_millis(50);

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
    /// The requests whose tasks may still report progress.
    followed: FxHashMap<u64, Followed>,
    /// How many of the requests are `subscriptions/listen`. Those never time out, and do not count as calls.
    listens: usize,
    last_id: u64,
    /// How many calls have been cancelled or have timed out.
    abandoned: u64,
    /// When to look at the deadlines next. All times here are on the host's [`Clock`].
    alarm: Option<Duration>,
    closed: Option<Error>,
}

struct Entry {
    ending: oneshot::Sender<Ending>,
    host: Host,
    personal: Option<Arc<Personal>>,
    progress: bool,
    tasking: Option<Arc<Tasking>>,
    listen: Option<Acknowledgement>,
    /// Its `timeout`, and when that runs out.
    idle: Duration,
    idle_ends: Duration,
    /// When its `maxTotalTimeout` runs out.
    ends: Duration,
    /// A list seldom causes a question, so it is never guessed to have.
    is_listing: bool,
    /// How many open questions are known to be its own, and since when it has had one.
    own_questions: usize,
    asked_at: Duration,
    /// How many open questions might be.
    possible_questions: usize,
    /// Withdraws its own questions if the caller gives up.
    abandoned: Option<CancellationToken>,
}

struct Followed {
    host: Host,
    progress: bool,
    has_progressed: bool,
}

pub(super) struct Registered {
    pub id: u64,
    pub ending: oneshot::Receiver<Ending>,
    /// Other calls are in flight.
    pub busy: bool,
}

/// Who may have caused a question. Their time stands still until [`Pending::resume`].
pub(super) enum Askers {
    /// The token is cancelled if that call is given up.
    One { id: u64, abandoned: CancellationToken },
    /// Every call with an id up to this one. `abandoned` is the table's count when the question came.
    Several { last_id: u64, abandoned: u64 },
}

impl Entry {
    fn may_be_asking(&self) -> bool {
        self.possible_questions > 0 && !self.is_listing
    }

    fn deadline(&self) -> Option<Duration> {
        let deadline = if self.may_be_asking() { self.ends } else { self.idle_ends.min(self.ends) };
        (self.own_questions == 0 && self.listen.is_none()).then_some(deadline)
    }
}

impl Table {
    fn remove(&mut self, id: u64) -> Option<Entry> {
        let entry = self.requests.remove(&id)?;
        self.listens -= usize::from(entry.listen.is_some());
        Some(entry)
    }

    /// The only call in flight, if there is exactly one.
    fn sole_call(&self) -> Option<u64> {
        let mut calls = self.requests.iter().filter(|(_, entry)| entry.listen.is_none());
        (self.requests.len() - self.listens == 1).then(|| calls.next().map(|(id, _)| *id))?
    }

    /// Makes the alarm ring by `deadline`, and tells whether that is sooner than it would have.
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

    pub(super) fn register(&self, call: &Call, is_listing: bool) -> Result<Registered, Error> {
        let (sender, ending) = oneshot::channel();
        let entry = Entry {
            ending: sender,
            host: call.host.clone(),
            personal: call.personal.clone(),
            progress: call.progress,
            tasking: call.tasking.clone(),
            listen: call.listen.clone(),
            idle: call.idle,
            idle_ends: self.clock.now() + call.idle,
            ends: call.ends,
            is_listing,
            own_questions: 0,
            asked_at: Duration::ZERO,
            possible_questions: 0,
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
        if let Some(Tasking::Follow(token)) = call.tasking.as_deref()
            && token.compare_exchange(0, id, Ordering::Relaxed, Ordering::Relaxed).is_ok()
        {
            let followed =
                Followed { host: call.host.clone(), progress: call.progress, has_progressed: false };
            table.followed.insert(id, followed);
        }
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

    pub(super) fn contains(&self, id: u64) -> bool {
        self.table.lock().requests.contains_key(&id)
    }

    pub(super) fn was_issued(&self, id: u64) -> bool {
        (1..=self.table.lock().last_id).contains(&id)
    }

    pub(super) fn sole_call(&self) -> Option<u64> {
        self.table.lock().sole_call()
    }

    /// A request that stays open for this task.
    pub(super) fn awaiting(&self, task: &str) -> Option<u64> {
        let awaits =
            |entry: &Entry| matches!(entry.tasking.as_deref(), Some(Tasking::Await(id)) if id == task);
        self.table.lock().requests.iter().find(|(_, entry)| awaits(entry)).map(|(id, _)| *id)
    }

    pub(super) fn has_progressed(&self, token: &AtomicU64) -> bool {
        self.table.lock().followed.get(&token.load(Ordering::Relaxed)).is_some_and(|task| task.has_progressed)
    }

    pub(super) fn unfollow(&self, token: &AtomicU64) {
        self.table.lock().followed.remove(&token.load(Ordering::Relaxed));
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
        let followed = table.followed.get_mut(&id).map(|followed| {
            followed.has_progressed = true;
            (followed.host.clone(), followed.progress)
        });
        let Some(entry) = table.requests.get_mut(&id) else { return followed };
        entry.idle_ends = self.clock.now() + entry.idle;
        Some((entry.host.clone(), entry.progress))
    }

    /// Stops time for a question: that of its `origin`, else of the only call in flight, else of every call.
    pub(super) fn suspend(&self, origin: Option<u64>) -> Option<Askers> {
        let mut table = self.table.lock();
        let may_ask = |id: &u64| table.requests.get(id).is_some_and(|entry| !entry.is_listing);
        let Some(id) = origin.or_else(|| table.sole_call().filter(may_ask)) else {
            table.requests.values_mut().for_each(|entry| entry.possible_questions += 1);
            let askers = Askers::Several { last_id: table.last_id, abandoned: table.abandoned };
            return (table.requests.len() > table.listens).then_some(askers);
        };
        let entry = table.requests.get_mut(&id)?;
        if entry.own_questions == 0 {
            entry.asked_at = self.clock.now();
        }
        entry.own_questions += 1;
        Some(Askers::One { id, abandoned: entry.abandoned.get_or_insert_default().clone() })
    }

    /// The question is over. Each `timeout` starts afresh, and a known asker gets its time back.
    pub(super) fn resume(&self, askers: &Askers) {
        let (mut table, now) = (self.table.lock(), self.clock.now());
        let restart = |entry: &mut Entry| {
            entry.idle_ends = now + entry.idle;
            entry.deadline()
        };
        let deadline = match *askers {
            Askers::One { id, .. } => table.requests.get_mut(&id).and_then(|entry| {
                entry.own_questions -= 1;
                entry.ends += now.saturating_sub(std::mem::replace(&mut entry.asked_at, now));
                restart(entry)
            }),
            Askers::Several { last_id, .. } => {
                let earlier = table.requests.iter_mut().filter(|(id, _)| **id <= last_id);
                let restarted = earlier.filter_map(|(_, entry)| {
                    entry.possible_questions -= 1;
                    restart(entry)
                });
                restarted.min()
            }
        };
        if table.arm(deadline) {
            self.rearm.notify_one();
        }
    }

    /// Returns when a question is no longer worth answering: its call was given up, or all of the calls
    /// that may have asked it are over, and one of them was given up. Otherwise it never returns.
    pub(super) async fn given_up(&self, askers: Option<&Askers>) {
        match askers {
            Some(Askers::One { abandoned, .. }) => return abandoned.cancelled().await,
            Some(&Askers::Several { last_id, abandoned }) => {
                let is_asker = |(id, entry): (&u64, &Entry)| *id <= last_id && entry.listen.is_none();
                while self.table.lock().requests.iter().any(is_asker) {
                    tokio::time::sleep(ASKERS_STEP).await;
                }
                if self.table.lock().abandoned != abandoned {
                    return;
                }
            }
            None => {}
        }
        std::future::pending().await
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
        table.abandoned += due.len() as u64;
        drop(table);
        for (_, entry) in due {
            let was_idle = !entry.may_be_asking() && entry.idle_ends <= entry.ends;
            let limit = if was_idle { TimeLimit::Idle } else { TimeLimit::Total };
            let _ = entry.ending.send(Ending::TimedOut(limit));
        }
    }
}
