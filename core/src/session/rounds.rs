//! Follows a stateless request to its final result: through rounds of `input_required`,
//! and through a task if the server makes one of it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, try_join_all};
use serde::Deserialize;
use tokio::time::sleep;

use super::Session;
use super::answers::answer;
use super::call::{Call, Outbound, TimeLimit};
use crate::error::Delivery;
use crate::json::Object;
use crate::transport::Failure;
use crate::wire::{Reply, RpcError};
use crate::{Error, ErrorCode, Json, Result};

const MAX_ROUNDS: u32 = 20;
const MAX_INPUT_REQUESTS: usize = 256;
/// Before a round that only carries state, growing with the rounds.
const STATE_ONLY_PAUSE: Duration = Duration::from_millis(25);
const DEFAULT_POLL: Duration = Duration::from_millis(500);
const MIN_POLL: Duration = Duration::from_millis(10);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Task {
    task_id: String,
    status: String,
    status_message: Option<String>,
    poll_interval_ms: Option<f64>,
    input_requests: Option<Json>,
    result: Option<Json>,
    error: Option<RpcError>,
}

/// A request and its final result.
pub(crate) async fn complete(
    session: &Arc<Session>,
    request: &Outbound<'_>,
    call: &mut Call,
) -> Result<Reply, Failure> {
    let has_rounds = || session.connection.terms().has_rounds();
    let relay = call.relay.as_ref().filter(|_| has_rounds());
    let continued =
        relay.map(|relay| Object::new().extend(request.params).extend(&relay.continuation).finish());
    let request = &Outbound { params: continued.as_ref().unwrap_or(request.params), ..*request };
    let reply = session.request(request, call).await?;
    match &reply.result_type {
        Some(kind) if kind.as_str() != "\"complete\"" && has_rounds() => {
            Rounds { session, call }.follow(reply, request).await
        }
        _ => Ok(reply),
    }
}

/// A call whose first reply was not its last.
struct Rounds<'a> {
    session: &'a Arc<Session>,
    call: &'a mut Call,
}

impl Rounds<'_> {
    async fn ask(&self, method: &str, params: &Json) -> Result<Reply, Failure> {
        self.session.request(&Outbound::new(method, params), self.call).await
    }

    fn follow<'a>(
        &'a mut self,
        mut reply: Reply,
        request: &'a Outbound<'a>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            for round in 0..=MAX_ROUNDS {
                match reply.result_type.as_ref().and_then(Json::text).as_deref() {
                    None | Some("complete") => return Ok(reply),
                    Some("task") => return self.await_task(&reply.body).await,
                    Some("input_required") if self.call.relay.is_some() => return Ok(reply),
                    Some("input_required") if round < MAX_ROUNDS => {}
                    Some("input_required") => break,
                    Some(_) => return Err(broken("the result has an unknown resultType").into()),
                }
                let [questions, state] = reply.body.pick(["inputRequests", "requestState"]);
                let (questions, state) =
                    (questions.unwrap_or_default().members(), state.filter(|state| !state.is_null()));
                let answers = match (questions.is_empty(), &state) {
                    (false, _) => Some(self.gather(questions).await?),
                    (true, Some(_)) => {
                        sleep(STATE_ONLY_PAUSE * round).await;
                        None
                    }
                    (true, None) => return Err(broken("an input_required result asks for nothing").into()),
                };
                let params = Object::without(request.params, &["inputResponses", "requestState"])
                    .optional("inputResponses", answers.as_ref())
                    .optional("requestState", state.as_ref())
                    .finish();
                reply = self.session.request(&Outbound { params: &params, ..*request }, self.call).await?;
            }
            Err(broken(&format!("the server still asks for input after the limit of {MAX_ROUNDS} rounds"))
                .into())
        })
    }

    async fn gather(&mut self, questions: Vec<(String, Json)>) -> Result<Json> {
        if questions.len() > MAX_INPUT_REQUESTS {
            return Err(broken(&format!(
                "the server asks more than the limit of {MAX_INPUT_REQUESTS} questions at once"
            )));
        }
        let (host, connection) = (self.call.host.clone(), &self.session.connection);
        let answering = questions.iter().map(async |(_, question)| {
            let [method, params] = question.pick(["method", "params"]);
            let method = method.and_then(|method| method.decode::<String>().ok()).unwrap_or_default();
            let answered =
                answer(&connection.setup, &host, &method, &params.unwrap_or_else(Json::empty_object)).await;
            answered.map_err(|error| {
                Error::new(
                    ErrorCode::ServerError,
                    format!("cannot give the server the input that it needs: {}", error.message),
                )
            })
        });
        let answering =
            connection.tasks.stop.run_until_cancelled(try_join_all(answering.collect::<Vec<_>>()));
        let Some(answers) = self.call.uncharged(answering).await.transpose()? else {
            return Err(Delivery::Unknown.mark(connection.closed().await));
        };
        Ok(questions
            .iter()
            .zip(&answers)
            .fold(Object::new(), |object, ((key, _), answer)| object.raw(key, answer))
            .finish())
    }

    async fn await_task(&mut self, created: &Json) -> Result<Reply, Failure> {
        let read =
            |json: &Json| json.decode::<Task>().map_err(|error| broken(&format!("unreadable task: {error}")));
        let mut task = read(created)?;
        let id = Object::new().text("taskId", &task.task_id).finish();
        let mut running = Running { session: self.session, id: Some(id.clone()), call: self.call.clone() };
        let mut answered = HashSet::new();
        // Only `tasks/get` has to give the error of a task that failed at once.
        if task.status == "failed" && task.error.is_none() {
            running.id = None;
            if let Ok(polled) = self.ask("tasks/get", &id).await {
                task.error = read(&polled.body)?.error;
            }
        }
        loop {
            let (pause, outcome) = (task.pause(), task.outcome());
            if let Some(outcome) = outcome {
                running.id = None;
                return outcome;
            }
            let mut questions = task.input_requests.unwrap_or_default().members();
            questions.retain(|(key, _)| answered.insert(key.clone()));
            if questions.is_empty() {
                let (call, connection) = (&self.call, &self.session.connection);
                let left = call.ends.saturating_sub(call.host.clock().now());
                if left.is_zero() {
                    return Err(Delivery::Unknown.mark(call.timed_out("tasks/get", TimeLimit::Total)).into());
                }
                if connection.tasks.stop.run_until_cancelled(sleep(pause.min(left))).await.is_none() {
                    return Err(Delivery::Unknown.mark(connection.closed().await).into());
                }
            } else {
                let params =
                    Object::new().extend(&id).raw("inputResponses", &self.gather(questions).await?).finish();
                self.ask("tasks/update", &params).await.map_err(lost_track)?;
            }
            let polled = self.ask("tasks/get", &id).await.map_err(lost_track)?;
            task = read(&polled.body)?;
        }
    }
}

impl Task {
    fn pause(&self) -> Duration {
        let asked =
            self.poll_interval_ms.and_then(|millis| Duration::try_from_secs_f64(millis / 1000.0).ok());
        // A finished task whose result has yet to be fetched needs no waiting for.
        if self.status == "completed" { MIN_POLL } else { asked.unwrap_or(DEFAULT_POLL).max(MIN_POLL) }
    }

    fn outcome(&self) -> Option<Result<Reply, Failure>> {
        let ended = |how: &str| {
            let why = self.status_message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
            Error::new(ErrorCode::ServerError, format!("the server's task {how}{why}")).into()
        };
        match self.status.as_str() {
            "completed" => self.result.clone().map(|body| {
                let is_error = body.get("isError").is_some_and(|flag| flag.is_true());
                Ok(Reply { body, result_type: None, is_error, has_blocks: false })
            }),
            "failed" => Some(Err(self.error.clone().map_or_else(|| ended("failed"), Failure::from))),
            "cancelled" => Some(Err(ended("was cancelled"))),
            _ => None,
        }
    }
}

/// Cancels a task that nobody waits for any more.
struct Running<'a> {
    session: &'a Arc<Session>,
    id: Option<Json>,
    call: Call,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let Some(id) = self.id.take() else { return };
        let call = Call { personal: self.call.personal.take(), ..Call::routine(self.session.setup()) };
        let session = self.session.clone();
        self.session.connection.in_background("cancel a task", async move {
            session.request(&Outbound::new("tasks/cancel", &id), &call).await.map(drop)
        });
    }
}

/// The task exists, so no failure of a later request may read as "not sent" or "no such tool".
fn lost_track(failure: Failure) -> Failure {
    Delivery::Unknown.mark(failure.error).into()
}

fn broken(why: &str) -> Error {
    Error::new(ErrorCode::ProtocolError, why)
}
