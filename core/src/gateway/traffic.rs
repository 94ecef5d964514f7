//! Whose calls each server has, and so whose a question or a log message can be that the transport does
//! not tie to a request.
//!
//! A question comes from a call that has not been answered. That includes a call that was given up, since
//! a server need not say when it has stopped working on one. A log message can come from any call that
//! the server ever had.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::caller::Caller;
use super::listener::declined;
use crate::error::Delivery;
use crate::server::Question;
use crate::{Client, ErrorCode, Json, Result, Source};

/// How long a question stays with a parked call alone, if it may be another call's.
const ASK_AGAIN: Duration = Duration::from_secs(30);
/// How often it looks for a call to go out with.
const LOOK_AGAIN: Duration = Duration::from_millis(100);

/// A user's name. Callers without one cannot be told apart.
pub(super) type Who = Option<Arc<str>>;

/// By the id of each server's client.
#[derive(Default)]
pub(super) struct Traffic(Mutex<HashMap<u64, Load>>);

#[derive(Default)]
struct Load {
    /// The oldest first.
    running: BTreeMap<u64, Arc<Caller>>,
    /// Who has a subscription under way. Such a request can draw a question, but cannot carry one.
    subscribing: HashMap<u64, Who>,
    /// Until when the server may still be at work for each user who gave up a call.
    given_up: HashMap<Who, Instant>,
    callers: Callers,
    last_number: u64,
}

/// Who has called a server since it started.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) enum Callers {
    #[default]
    Nobody,
    One(Who),
    Several,
}

/// Why a question has nobody to go to.
#[derive(Debug, Clone, Copy)]
pub(super) enum Doubt {
    NoCall,
    SeveralCallers,
    GivenUp,
}

/// A call that a server has. Dropped before its [`end`](Self::end), it counts as given up.
pub(super) struct Running {
    traffic: Arc<Traffic>,
    server: u64,
    number: u64,
    /// How long the server may go on with it.
    lingers: Option<Duration>,
}

impl Callers {
    fn add(&mut self, who: &Who) {
        match self {
            Self::Nobody => *self = Self::One(who.clone()),
            Self::One(one) if one != who => *self = Self::Several,
            _ => {}
        }
    }
}

impl Traffic {
    pub(super) fn begin(self: &Arc<Self>, client: &Client, caller: Arc<Caller>) -> Running {
        self.count(client, &caller.who.clone(), |load, number| drop(load.running.insert(number, caller)))
    }

    pub(super) fn begin_subscribing(self: &Arc<Self>, client: &Client, who: Who) -> Running {
        self.count(client, &who.clone(), |load, number| drop(load.subscribing.insert(number, who)))
    }

    fn count(self: &Arc<Self>, client: &Client, who: &Who, enter: impl FnOnce(&mut Load, u64)) -> Running {
        let mut loads = self.0.lock();
        let load = loads.entry(client.id()).or_default();
        load.callers.add(who);
        load.last_number += 1;
        let (number, lingers) = (load.last_number, Some(client.options().total_timeout()));
        enter(load, number);
        Running { traffic: self.clone(), server: client.id(), number, lingers }
    }

    /// For a server that ran before its calls were followed.
    pub(super) fn assume_used(&self, client: &Client) {
        let mut loads = self.0.lock();
        let load = loads.entry(client.id()).or_default();
        load.callers.add(&None);
        load.given_up.insert(None, Instant::now() + client.options().total_timeout());
    }

    /// A new process or session knows only the calls that were waiting for it.
    pub(super) fn restarted(&self, server: u64) {
        let mut loads = self.0.lock();
        let Some(Load { running, given_up, callers, .. }) = loads.get_mut(&server) else { return };
        // A parked call notices that its server has gone only when its caller comes back.
        running.retain(|_, caller| caller.times_asked() == 0);
        given_up.clear();
        *callers = Callers::Nobody;
        running.values().for_each(|caller| callers.add(&caller.who));
    }

    pub(super) fn closed(&self, server: u64) {
        self.0.lock().remove(&server);
    }

    /// Asks the user who has every call that may have drawn the question.
    pub(super) fn ask(
        self: &Arc<Self>,
        from: &Source,
        question: &Question,
    ) -> Result<BoxFuture<'static, Result<Json>>, Doubt> {
        let (first, is_alone) = self.asker(from.id)?;
        if is_alone {
            return Ok(first.ask(from, question.clone()));
        }
        Ok(Box::pin(self.clone().ask_through_any(from.clone(), first.who.clone(), question.clone())))
    }

    /// The oldest call in flight, and whether it is the only one.
    fn asker(&self, server: u64) -> Result<(Arc<Caller>, bool), Doubt> {
        let loads = self.0.lock();
        let Load { running, subscribing, given_up, .. } = loads.get(&server).ok_or(Doubt::NoCall)?;
        let mut calls = running.values();
        let first = calls.next().ok_or(Doubt::NoCall)?;
        let is_same = |other: &Who| other.is_some() && *other == first.who;
        if !calls.map(|caller| &caller.who).chain(subscribing.values()).all(is_same) {
            return Err(Doubt::SeveralCallers);
        }
        let now = Instant::now();
        if given_up.iter().any(|(other, until)| now < *until && !is_same(other)) {
            return Err(Doubt::GivenUp);
        }
        Ok((first.clone(), running.len() == 1))
    }

    /// Any of the user's calls can carry the question, but not a parked one: a stateless client that gives
    /// up a call says nothing, and just never comes back. If it does that with the question, another asks again.
    async fn ask_through_any(self: Arc<Self>, from: Source, who: Who, question: Question) -> Result<Json> {
        let (mut carriers, mut asking) = (Vec::<Arc<Caller>>::new(), FuturesUnordered::new());
        loop {
            let mut calls = self.calls_of(from.id, &who);
            if calls.is_empty() && asking.is_empty() {
                return Err(declined());
            }
            calls.retain(|call| {
                !call.is_parked() && carriers.iter().all(|carrier| !Arc::ptr_eq(carrier, call))
            });
            let best = calls.into_iter().min_by_key(|call| (!call.can_answer(&question), call.times_asked()));
            let is_wanted = |call: &Arc<Caller>| {
                carriers.iter().all(|carrier| carrier.is_parked() && call.can_answer(&question))
            };
            let mut pause = LOOK_AGAIN;
            if let Some(carrier) = best.filter(is_wanted) {
                asking.push(carrier.clone().ask_for_any(&from, question.clone()));
                carriers.push(carrier);
                pause = ASK_AGAIN;
            }
            tokio::select! {
                biased;
                Some(answer) = asking.next() => return answer,
                () = sleep(pause) => {}
            }
        }
    }

    fn calls_of(&self, server: u64, who: &Who) -> Vec<Arc<Caller>> {
        let loads = self.0.lock();
        let calls = loads.get(&server).into_iter().flat_map(|load| load.running.values());
        calls.filter(|caller| caller.who == *who).cloned().collect()
    }

    /// Who a log message can be about, and their latest call if one is running.
    pub(super) fn callers(&self, server: u64) -> (Callers, Option<Arc<Caller>>) {
        let loads = self.0.lock();
        let Some(load) = loads.get(&server) else { return (Callers::Nobody, None) };
        (load.callers.clone(), load.running.values().next_back().cloned())
    }
}

impl Running {
    /// A lost connection takes its work with it. Any other request of unknown fate may still be running.
    pub(super) fn end<T>(mut self, client: &Client, outcome: &Result<T>) {
        let may_go_on = outcome.as_ref().is_err_and(|error| {
            Delivery::Unknown.is_marked_on(error)
                && (error.code() == ErrorCode::Timeout || client.connected())
        });
        self.lingers = self.lingers.filter(|_| may_go_on);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let mut loads = self.traffic.0.lock();
        let Some(load) = loads.get_mut(&self.server) else { return };
        let caller = load.running.remove(&self.number);
        let who = caller.as_ref().map(|caller| caller.who.clone()).or(load.subscribing.remove(&self.number));
        if let Some((who, lingers)) = who.zip(self.lingers) {
            let now = Instant::now();
            load.given_up.retain(|_, until| now < *until);
            load.given_up.insert(who, now + lingers);
        }
        drop(loads);
    }
}
