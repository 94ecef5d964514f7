//! When a server starts, restarts and stops, as a state machine with no I/O and no clock.
//! Its methods are the events. What must be done about them comes out of [`Machine::next_action`], in order.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::backoff::Backoff;
use crate::{Error, ErrorCode, Result};

/// Where a client stands with its server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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
    /// The server is not running, and the next request starts it. Its lists are answered from its catalogue.
    Dormant,
}

/// Tickets count from 1.
const NO_TICKET: u64 = 0;

/// Which failures lead to another attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Restart {
    Never,
    OnceReady,
    /// Also for a server that has never been ready, unless its config is at fault.
    Always,
}

/// What the server is doing. [`State`] is what callers are told, and can run ahead of this:
/// a client is closed, or connecting anew, while its last process is still stopping.
#[derive(Debug)]
enum Stage<S> {
    Down,
    Starting,
    Ready(S, Instant),
    /// With how long it had been ready.
    Stopping(Duration),
    BackingOff,
}

/// `S` is a session, and `W` is whatever wakes a caller.
#[derive(Debug)]
pub(super) enum Action<S, W> {
    /// Start the server, and report to [`Machine::opened`].
    Open,
    /// Look for a saved catalogue and report to [`Machine::recalled`]. If there is none, do as for `Open`.
    Recall,
    /// Report the end of this session to [`Machine::lost`].
    Watch(S),
    /// Stop all that the last `Open` started, and report to [`Machine::gone`]. It holds the cause of a loss.
    Close(Option<Error>),
    /// Wait, and report to [`Machine::rested`].
    Pause(Duration),
    Announce(State, Option<Error>),
    /// The outcome that callers waited for. It holds no session if the server is dormant, or has gone.
    Answer(Vec<W>, Result<Option<S>>),
}

pub(super) struct Machine<S, W> {
    stage: Stage<S>,
    state: State,
    cause: Option<Error>,
    /// It has been ready or dormant since the latest `connect`.
    was_ready: bool,
    /// It is dormant, or has not managed to start since it was. Each request then tries to start it.
    on_demand: bool,
    /// It is idle, and about to be asked to connect.
    is_expected: bool,
    /// A caller of the first attempt wants more than a saved catalogue.
    must_start: bool,
    restart: Restart,
    backoff: Backoff,
    /// Those who wait for the attempt that is under way or comes next, by ticket.
    waiting: BTreeMap<u64, W>,
    last_ticket: u64,
    /// Those who wait for the server to have gone.
    leaving: Vec<W>,
    actions: VecDeque<Action<S, W>>,
}

impl<S: Clone, W> Machine<S, W> {
    pub(super) fn new(restart: Restart) -> Self {
        Self {
            stage: Stage::Down,
            state: State::Idle,
            cause: None,
            was_ready: false,
            on_demand: false,
            is_expected: false,
            must_start: false,
            restart,
            backoff: Backoff::default(),
            waiting: BTreeMap::new(),
            last_ticket: 0,
            leaving: Vec::new(),
            actions: VecDeque::new(),
        }
    }

    pub(super) fn state(&self) -> State {
        self.state
    }

    pub(super) fn cause(&self) -> Option<&Error> {
        self.cause.as_ref()
    }

    pub(super) fn was_ready(&self) -> bool {
        self.was_ready
    }

    pub(super) fn is_on_demand(&self) -> bool {
        self.on_demand
    }

    pub(super) fn is_coming(&self) -> bool {
        match self.state {
            State::Idle => self.is_expected,
            State::Connecting => !self.was_ready,
            _ => false,
        }
    }

    pub(super) fn expect(&mut self) {
        self.is_expected = true;
    }

    pub(super) fn session(&self) -> Option<&S> {
        if let Stage::Ready(session, _) = &self.stage { Some(session) } else { None }
    }

    pub(super) fn next_action(&mut self) -> Option<Action<S, W>> {
        self.actions.pop_front()
    }

    pub(super) fn has_actions(&self) -> bool {
        !self.actions.is_empty()
    }

    /// Whether no report is outstanding.
    pub(super) fn is_down(&self) -> bool {
        matches!(self.stage, Stage::Down)
    }

    /// A caller wants the server running or, if it asks `lazily`, at least dormant.
    /// The ticket is for [`Machine::leave`].
    pub(super) fn connect(&mut self, caller: W, lazily: bool) -> u64 {
        match self.state {
            State::Dormant if lazily => {
                self.actions.push_back(Action::Answer(vec![caller], Ok(None)));
                return NO_TICKET;
            }
            State::Dormant => self.begin(),
            State::Idle | State::Closed | State::Faulted => {
                (self.was_ready, self.on_demand, self.must_start) = (false, false, !lazily);
                self.begin();
            }
            _ => self.must_start |= !lazily,
        }
        self.enqueue(caller)
    }

    /// A call found no session. It gets a ticket only if one is on its way, or it can start one.
    pub(super) fn demand(&mut self, caller: W) -> Option<u64> {
        if self.on_demand && self.state != State::Connecting {
            self.begin();
        }
        (self.on_demand || matches!(self.state, State::Ready | State::Reconnecting))
            .then(|| self.enqueue(caller))
    }

    /// A caller stopped waiting. A first attempt that nobody waits for any more is given up.
    pub(super) fn leave(&mut self, ticket: u64) {
        let was_last = self.waiting.remove(&ticket).is_some() && self.waiting.is_empty();
        if was_last && !self.was_ready && self.restart != Restart::Always {
            self.stop(None);
        }
    }

    /// `caller` waits for what is running now, and for nothing that a later `connect` starts.
    pub(super) fn stop(&mut self, caller: Option<W>) {
        if self.state == State::Idle {
            self.is_expected = false;
            return;
        }
        if self.state != State::Closed {
            self.on_demand = false;
            self.enter(State::Closed, None);
            self.answer(Err(Error::new(ErrorCode::NotConnected, "Connection closed")));
        }
        match self.stage {
            Stage::Down => return self.actions.push_back(Action::Answer(Vec::from_iter(caller), Ok(None))),
            Stage::Stopping(_) => {}
            _ => self.close(Duration::ZERO, None),
        }
        self.leaving.extend(caller);
    }

    pub(super) fn opened(&mut self, outcome: Result<S>, now: Instant) {
        if !matches!(self.stage, Stage::Starting) {
            return;
        }
        match &outcome {
            Ok(session) => {
                self.stage = Stage::Ready(session.clone(), now);
                (self.was_ready, self.on_demand) = (true, false);
                self.actions.push_back(Action::Watch(session.clone()));
                self.enter(State::Ready, None);
            }
            Err(cause) => {
                self.close(Duration::ZERO, None);
                self.fail(cause.clone());
            }
        }
        self.answer(outcome.map(Some));
    }

    /// A saved catalogue stands in for the server.
    pub(super) fn recalled(&mut self) {
        if !matches!(self.stage, Stage::Starting) {
            return;
        }
        if self.must_start {
            return self.open();
        }
        self.stage = Stage::Down;
        self.doze();
        self.answer(Ok(None));
    }

    /// The server has been idle for long enough.
    pub(super) fn retire(&mut self) {
        if self.session().is_some() {
            self.close(Duration::ZERO, None);
            self.doze();
        }
    }

    pub(super) fn lost(&mut self, cause: Error, now: Instant) {
        if let Stage::Ready(_, since) = self.stage {
            self.close(now - since, Some(cause.clone()));
            self.fail(cause);
        }
    }

    pub(super) fn gone(&mut self) {
        let Stage::Stopping(lasted) = self.stage else { return };
        self.stage = Stage::Down;
        self.actions.push_back(Action::Answer(std::mem::take(&mut self.leaving), Ok(None)));
        let may_pass = !self.on_demand
            && self.cause.as_ref().is_some_and(|cause| cause.code() != ErrorCode::ConfigError);
        if self.state == State::Connecting {
            self.open();
        } else if self.state == State::Reconnecting || self.restart == Restart::Always && may_pass {
            self.stage = Stage::BackingOff;
            self.actions.push_back(Action::Pause(self.backoff.after(lasted)));
        }
    }

    pub(super) fn rested(&mut self) {
        if matches!(self.stage, Stage::BackingOff) {
            if self.state == State::Faulted {
                self.enter(State::Connecting, None);
            }
            self.open();
        }
    }

    /// The runtime has ended, and with it the server and whoever would have acted.
    pub(super) fn abandoned(&mut self) {
        self.stop(None);
        self.gone();
        self.actions.clear();
    }

    fn doze(&mut self) {
        (self.was_ready, self.on_demand) = (true, true);
        self.enter(State::Dormant, None);
    }

    /// If the last server is still stopping, the next starts when that one has gone.
    fn begin(&mut self) {
        self.enter(State::Connecting, None);
        if matches!(self.stage, Stage::Down | Stage::BackingOff) {
            self.open();
        }
    }

    fn enqueue(&mut self, caller: W) -> u64 {
        self.last_ticket += 1;
        self.waiting.insert(self.last_ticket, caller);
        if let Some(session) = self.session().cloned() {
            self.answer(Ok(Some(session)));
        }
        self.last_ticket
    }

    fn answer(&mut self, outcome: Result<Option<S>>) {
        let callers = std::mem::take(&mut self.waiting).into_values().collect();
        self.actions.push_back(Action::Answer(callers, outcome));
    }

    fn open(&mut self) {
        self.stage = Stage::Starting;
        self.actions.push_back(if self.must_start || self.was_ready { Action::Open } else { Action::Recall });
    }

    fn close(&mut self, lasted: Duration, loss: Option<Error>) {
        self.stage = Stage::Stopping(lasted);
        self.actions.push_back(Action::Close(loss));
    }

    fn fail(&mut self, cause: Error) {
        let restarts = self.was_ready && !self.on_demand && self.restart != Restart::Never;
        self.enter(if restarts { State::Reconnecting } else { State::Faulted }, Some(cause));
    }

    fn enter(&mut self, state: State, cause: Option<Error>) {
        (self.state, self.cause) = (state, cause.clone());
        self.actions.push_back(Action::Announce(state, cause));
    }
}
