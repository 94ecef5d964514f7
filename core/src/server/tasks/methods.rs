//! The `tasks/` methods of both eras.
//!
//! | | 2025-11-25 | The extension |
//! |---|---|---|
//! | The result | `tasks/result`, which waits | inside `tasks/get` |
//! | A question | a request, while `tasks/result` waits | inside `tasks/get`, answered by `tasks/update` |
//! | Cancelling a task that has ended | an error | does nothing |

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use super::{Ending, Task};
use crate::json::Object;
use crate::server::call::Incoming;
use crate::server::methods::Job;
use crate::server::paging::Page;
use crate::server::peer::{Peer, Terms};
use crate::server::request::{Request, invalid, text, unknown_method};
use crate::server::shape::{self, Shape};
use crate::server::{Question, User, question};
use crate::wire::task::{EXTENSION, is_declared_in, relate};
use crate::wire::{Era, RpcError, code};
use crate::{ErrorCode, Json};

/// The refusal for a stateless client that has not declared tasks.
pub(in crate::server) fn needs_extension() -> RpcError {
    let needed = Object::new().raw("extensions", &EXTENSION).finish();
    RpcError::missing_capability(
        format!("this needs a task, and the client lacks the capability {needed}"),
        &needed,
    )
}

impl Peer {
    pub(in crate::server) fn task_job(
        &self,
        request: &Request,
        terms: &Terms,
        user: Option<&User>,
    ) -> Result<(Job, Shape), RpcError> {
        let (era, tasks) = (terms.revision.era(), &self.engine.tasks);
        let task = || {
            if era == Era::Stateless && !is_declared_in(&terms.capabilities) {
                return Err(needs_extension());
            }
            tasks.find(&text(request.params.get("taskId").as_ref(), "taskId")?, user)
        };
        let done = |result| Ok((Job::Done(result), Shape::Plain));
        match (request.method.as_str(), era) {
            (method, Era::Handshake) if !terms.has_tasks => Err(unknown_method(method)),
            ("tasks/get", _) => Ok((Job::TaskStatus(task()?), Shape::Plain)),
            ("tasks/cancel", _) => done(cancel(&*task()?, era)?),
            ("tasks/update", Era::Stateless) => done(update(&*task()?, request.responses.as_ref())?),
            ("tasks/result", Era::Handshake) => Ok((Job::TaskResult(task()?), Shape::ToolResult)),
            // Callers with no name cannot be told apart, so a list would show each of them everyone's.
            ("tasks/list", Era::Handshake) if user.is_some() => {
                let page = Page::new(request.params.get("cursor"), self.engine.limits.page_size)?;
                done(page.of("tasks", tasks.all_of(user).iter().map(|task| task.summary(era)).collect()))
            }
            (method, _) => Err(unknown_method(method)),
        }
    }
}

/// The result of `tasks/get`.
pub(in crate::server) fn status(call: &Incoming, task: &Task) -> Result<Json, RpcError> {
    if !call.is_stateless() {
        return Ok(task.summary(Era::Handshake));
    }
    let state = task.state.borrow();
    let described = task.describe(&state, Era::Stateless);
    state.ending.as_ref().inspect(|_| task.note_collected());
    let described = match &state.ending {
        Some(Ending::Completed { result, .. }) => {
            described.raw("result", &shape::result_as(call, Shape::ToolResult, result.clone())?)
        }
        Some(Ending::Failed(error)) => described.value("error", &shape::error(call, error.clone())),
        None if !state.questions.is_empty() => {
            let open = state.questions.iter().map(|(number, open)| {
                (number.to_string(), open.question.as_input_request(&["elicitationId"]))
            });
            described.raw("inputRequests", &Json::object(open))
        }
        _ => described,
    };
    Ok(described.finish())
}

/// The result of `tasks/result`. Until there is one, the task's questions are put to this client.
pub(in crate::server) async fn await_result(call: &Incoming, task: &Task) -> Result<Json, RpcError> {
    let (mut changes, mut asking, mut last_asked) = (task.state.subscribe(), FuturesUnordered::new(), 0);
    let ending = loop {
        {
            let state = changes.borrow_and_update();
            if let Some(ending) = &state.ending {
                break ending.clone();
            }
            for (number, open) in state.questions.range(last_asked + 1..) {
                asking.push(pass_on(call, task, *number, open.question.clone()));
            }
            last_asked = state.last_question;
        }
        tokio::select! {
            _ = changes.changed() => {}
            Some(()) = asking.next() => {}
        }
    };
    task.note_collected();
    match ending {
        Ending::Completed { result, .. } => Ok(relate(result, Some(&task.id))),
        Ending::Failed(error) => Err(error),
        Ending::Cancelled => Err(RpcError::new(code::INTERNAL_ERROR, "the task was cancelled")),
    }
}

/// A question that this client cannot answer stays open for another.
async fn pass_on(call: &Incoming, task: &Task, number: u64, mut asked: Question) {
    if asked.lacks(&call.terms.capabilities).is_some() {
        return;
    }
    asked.params = relate(asked.params, Some(&task.id));
    let mut changes = task.state.subscribe();
    tokio::select! {
        biased;
        () = changes.wait_for(|state| !state.questions.contains_key(&number)).map(drop) => {}
        answer = question::request(call, &asked) => {
            if !answer.as_ref().is_err_and(|error| error.code() == ErrorCode::NotConnected) {
                task.answer(number, answer.map(|answer| relate(answer, None)));
            }
        }
    }
}

fn update(task: &Task, responses: Option<&Json>) -> Result<Json, RpcError> {
    let responses =
        responses.filter(|it| it.is_object()).ok_or_else(|| invalid("inputResponses must be an object"))?;
    for (key, answer) in responses.members() {
        let Ok(number) = key.parse::<u64>() else { continue };
        let question = task.state.borrow().questions.get(&number).map(|open| open.question.clone());
        if let Some(question) = question {
            question.check_answer(&answer).map_err(invalid)?;
            task.answer(number, Ok(answer));
        }
    }
    Ok(Json::empty_object())
}

fn cancel(task: &Task, era: Era) -> Result<Json, RpcError> {
    let running = task.call.upgrade().filter(|_| task.state.borrow().ending.is_none());
    running.as_ref().inspect(|call| call.cancel());
    // A caller who gives up just as its task ends will not come for the result.
    task.note_collected();
    match (era, running) {
        (Era::Stateless, _) => Ok(Json::empty_object()),
        (Era::Handshake, Some(_)) => Ok(task.summary(era)),
        (Era::Handshake, None) => Err(invalid("the task has already ended")),
    }
}
