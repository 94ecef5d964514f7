//! Calls that outlive their request. A task is the same thing for clients of both eras, which only see
//! it differently, so one may start it and another fetch it.

mod methods;
mod start;
mod store;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use tokio::sync::{oneshot, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub(super) use self::methods::{await_result, needs_extension, status};
pub(super) use self::store::TaskStore;
use super::call::Incoming;
use super::{Question, User};
use crate::json::Object;
use crate::wire::{Era, RpcError};
use crate::{Error, ErrorCode, Json, Result};

/// Of a status message, in bytes.
const LONGEST_MESSAGE: usize = 1024;
/// Clients are asked to poll after half of a task's age, within these bounds.
const QUICKEST_POLL: Duration = Duration::from_millis(100);
const SLOWEST_POLL: Duration = Duration::from_secs(2);

pub(super) struct Task {
    pub id: String,
    /// From its creation until it is forgotten.
    pub ttl: Duration,
    /// The name of the user who made it.
    owner: Option<String>,
    created: SystemTime,
    began: Instant,
    call: Weak<Incoming>,
    state: watch::Sender<State>,
    /// Its owner has fetched or cancelled it, so it may make room for another.
    is_collected: AtomicBool,
    /// It has left the store, or the server has stopped.
    forgotten: CancellationToken,
}

struct State {
    updated: SystemTime,
    message: Option<String>,
    /// By a number that no other question of the task gets.
    questions: BTreeMap<u64, Open>,
    last_question: u64,
    ending: Option<Ending>,
}

struct Open {
    question: Question,
    answer: oneshot::Sender<Result<Json>>,
}

#[derive(Clone)]
enum Ending {
    /// The result is not yet fitted to any revision.
    Completed {
        result: Json,
        is_error: bool,
    },
    Failed(RpcError),
    Cancelled,
}

impl Task {
    fn new(id: String, ttl: Duration, call: &Arc<Incoming>) -> Self {
        let created = SystemTime::now();
        Self {
            id,
            ttl,
            owner: call.user.as_ref().map(|user| user.name().to_owned()),
            created,
            began: Instant::now(),
            call: Arc::downgrade(call),
            state: watch::Sender::new(State {
                updated: created,
                message: None,
                questions: BTreeMap::new(),
                last_question: 0,
                ending: None,
            }),
            is_collected: AtomicBool::new(false),
            forgotten: call.peer.run.ended.child_token(),
        }
    }

    /// Sets the status message of a task that is still running.
    pub(super) fn say(&self, message: &str) {
        self.change(|state| state.message = Some(shortened(message)));
    }

    /// Waits for an answer from whichever client attends to the task.
    pub(super) async fn ask(&self, question: &Question) -> Result<Json> {
        let (answer, answered) = oneshot::channel();
        let mut posed = Posed { task: self, number: 0 };
        self.change(|state| {
            state.last_question += 1;
            posed.number = state.last_question;
            state.questions.insert(posed.number, Open { question: question.clone(), answer });
        });
        answered.await.unwrap_or_else(|_| Err(Error::new(ErrorCode::Cancelled, "the task is over")))
    }

    /// An answer to a question that is not open is ignored.
    fn answer(&self, number: u64, answer: Result<Json>) {
        if let Some(open) = self.take_question(number) {
            let _ = open.answer.send(answer);
        }
    }

    fn take_question(&self, number: u64) -> Option<Open> {
        let mut open = None;
        self.change(|state| open = state.questions.remove(&number));
        open
    }

    fn end(&self, ending: Ending) {
        self.change(|state| {
            state.questions.clear();
            state.message = match &ending {
                Ending::Completed { result, is_error: true } => first_text(result),
                Ending::Failed(error) => Some(shortened(&error.message)),
                _ => None,
            };
            state.ending = Some(ending);
        });
    }

    /// Nothing changes once it has ended.
    fn change(&self, change: impl FnOnce(&mut State)) {
        self.state.send_if_modified(|state| {
            let is_running = state.ending.is_none();
            if is_running {
                state.updated = SystemTime::now();
                change(state);
            }
            is_running
        });
    }

    fn is_owned_by(&self, user: Option<&User>) -> bool {
        self.owner.as_deref() == user.map(User::name)
    }

    fn note_collected(&self) {
        self.is_collected.store(true, Ordering::Relaxed);
    }

    /// The members of the protocol's `Task`.
    fn describe(&self, state: &State, era: Era) -> Object {
        let status = match (&state.ending, era) {
            (None, _) if state.questions.is_empty() => "working",
            (None, _) => "input_required",
            // 2025-11-25 counts a tool's own failure as the task's, which the extension forbids.
            (Some(Ending::Failed(_)), _)
            | (Some(Ending::Completed { is_error: true, .. }), Era::Handshake) => "failed",
            (Some(Ending::Completed { .. }), _) => "completed",
            (Some(Ending::Cancelled), _) => "cancelled",
        };
        let [ttl, poll] =
            if era == Era::Stateless { ["ttlMs", "pollIntervalMs"] } else { ["ttl", "pollInterval"] };
        let pause = (self.began.elapsed() / 2).clamp(QUICKEST_POLL, SLOWEST_POLL);
        let time = |time| humantime::format_rfc3339_millis(time).to_string();
        Object::new()
            .text("taskId", &self.id)
            .text("status", status)
            .optional("statusMessage", state.message.as_ref().map(Json::of).as_ref())
            .text("createdAt", &time(self.created))
            .text("lastUpdatedAt", &time(state.updated))
            .number(ttl, self.ttl.as_millis() as u64)
            .number(poll, pause.as_millis() as u64)
    }

    /// As it stands now, without its questions or its result.
    fn summary(&self, era: Era) -> Json {
        self.describe(&self.state.borrow(), era).finish()
    }
}

/// Withdraws a question that is dropped unanswered.
struct Posed<'a> {
    task: &'a Task,
    number: u64,
}

impl Drop for Posed<'_> {
    fn drop(&mut self) {
        self.task.take_question(self.number);
    }
}

fn first_text(result: &Json) -> Option<String> {
    Some(shortened(&result.get("content")?.elements().first()?.get("text")?.text()?))
}

fn shortened(message: &str) -> String {
    message[..message.floor_char_boundary(LONGEST_MESSAGE)].to_owned()
}
