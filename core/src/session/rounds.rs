//! Follows a stateless request to its final result: through rounds of `input_required`,
//! and through a task if the server makes one of it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, try_join_all};
use tokio::time::sleep;

use super::answers::answer;
use super::call::{Call, Outbound};
use super::{Session, task};
use crate::error::Delivery;
use crate::json::Object;
use crate::transport::Failure;
use crate::wire::Reply;
use crate::{Error, ErrorCode, Json, Result};

const MAX_ROUNDS: u32 = 20;
const MAX_INPUT_REQUESTS: usize = 256;
/// Before a round that only carries state, growing with the rounds.
const STATE_ONLY_PAUSE: Duration = Duration::from_millis(25);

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
    fn follow<'a>(
        &'a mut self,
        mut reply: Reply,
        request: &'a Outbound<'a>,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            for round in 0..=MAX_ROUNDS {
                match reply.result_type.as_ref().and_then(Json::text).as_deref() {
                    None | Some("complete") => return Ok(reply),
                    Some("task") => return task::follow(self.session, reply.body, self.call).await,
                    Some("input_required") if self.call.relay.is_some() => return Ok(reply),
                    Some("input_required") if round < MAX_ROUNDS => {}
                    Some("input_required") => break,
                    Some(_) => return Err(broken("the result has an unknown resultType").into()),
                }
                let [questions, state] = reply.body.pick(["inputRequests", "requestState"]);
                let (questions, state) =
                    (questions.unwrap_or_default().members(), state.filter(|state| !state.is_null()));
                let answers = match (questions.is_empty(), &state) {
                    (false, _) => Some(gather(self.session, self.call, questions).await?),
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
}

/// The host's answers to `inputRequests`.
pub(super) async fn gather(
    session: &Session,
    call: &mut Call,
    questions: Vec<(String, Json)>,
) -> Result<Json> {
    if questions.len() > MAX_INPUT_REQUESTS {
        return Err(broken(&format!(
            "the server asks more than the limit of {MAX_INPUT_REQUESTS} questions at once"
        )));
    }
    let (host, connection) = (call.host.clone(), &session.connection);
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
    let answering = connection.tasks.stop.run_until_cancelled(try_join_all(answering.collect::<Vec<_>>()));
    let Some(answers) = call.uncharged(answering).await.transpose()? else {
        return Err(Delivery::Unknown.mark(connection.closed().await));
    };
    Ok(questions
        .iter()
        .zip(&answers)
        .fold(Object::new(), |object, ((key, _), answer)| object.raw(key, answer))
        .finish())
}

pub(super) fn broken(why: &str) -> Error {
    Error::new(ErrorCode::ProtocolError, why)
}
