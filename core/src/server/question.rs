//! Questions to the client: requests of the server's own in the handshake era, round trips after it.
//! A task keeps its questions until a client comes for them.

use std::sync::Arc;

use futures_util::future::try_join_all;
use serde::Deserialize;

use super::call::Incoming;
use super::outlet::Outlet;
use super::rounds::Round;
use crate::hex::unguessable;
use crate::json::Object;
use crate::schema::Validator;
use crate::wire::{RpcError, code, encode};
use crate::{Error, ErrorCode, Json, Result};

/// What a client can be asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum QuestionKind {
    /// Input from its user.
    Elicitation,
    /// A message from its model.
    Sampling,
    /// Its roots.
    Roots,
}

/// One thing to ask a client.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// What is asked for.
    pub kind: QuestionKind,
    /// The request's params.
    #[serde(default = "Json::empty_object")]
    pub params: Json,
    /// Ties the answer to the question across a stateless client's rounds. By default the text of
    /// the question does, so one that is worded differently on each run needs a key.
    #[serde(default)]
    pub key: Option<String>,
}

impl Question {
    /// A question with no key.
    pub fn new(kind: QuestionKind, params: Json) -> Self {
        Self { kind, params, key: None }
    }

    pub(crate) fn method(&self) -> &'static str {
        match self.kind {
            QuestionKind::Elicitation => "elicitation/create",
            QuestionKind::Sampling => "sampling/createMessage",
            QuestionKind::Roots => "roots/list",
        }
    }

    /// The question as a member of `inputRequests`, without these members of its params.
    pub(crate) fn as_input_request(&self, omitted: &[&str]) -> Json {
        let params = Object::without(&self.params, omitted).finish();
        Object::new().text("method", self.method()).raw("params", &params).finish()
    }

    pub(crate) fn is_url(&self) -> bool {
        self.kind == QuestionKind::Elicitation
            && self.params.get("mode").is_some_and(|mode| mode.as_str() == "\"url\"")
    }

    /// The capabilities that the question needs, if the client has not declared them.
    pub(crate) fn lacks(&self, declared: &Json) -> Option<Json> {
        let has = |path: &[&str]| {
            path.iter()
                .try_fold(declared.clone(), |value, key| value.get(key))
                .is_some_and(|value| value.is_object())
        };
        let (present, needed) = match self.kind {
            QuestionKind::Elicitation if self.is_url() => {
                (has(&["elicitation", "url"]), r#"{"elicitation":{"url":{}}}"#)
            }
            QuestionKind::Elicitation => (
                has(&["elicitation", "form"]) || has(&["elicitation"]) && !has(&["elicitation", "url"]),
                r#"{"elicitation":{"form":{}}}"#,
            ),
            QuestionKind::Sampling if self.params.get("tools").is_some() => {
                (has(&["sampling", "tools"]), r#"{"sampling":{"tools":{}}}"#)
            }
            QuestionKind::Sampling => (has(&["sampling"]), r#"{"sampling":{}}"#),
            QuestionKind::Roots => (has(&["roots"]), r#"{"roots":{}}"#),
        };
        (!present).then(|| Json::from_static(needed))
    }

    pub(crate) fn check(&self) -> Result<()> {
        let needed: &[&str] = match self.kind {
            QuestionKind::Elicitation if self.is_url() => &["message", "url"],
            QuestionKind::Elicitation => &["message", "requestedSchema"],
            QuestionKind::Sampling => &["messages", "maxTokens"],
            QuestionKind::Roots => &[],
        };
        if self.params.is_object() && needed.iter().all(|key| self.params.get(key).is_some()) {
            return Ok(());
        }
        let message = format!("the params of {} must be an object with {needed:?}", self.method());
        Err(Error::new(ErrorCode::InvalidParameters, message))
    }

    /// A handler may rely on the shape of an answer, and on an accepted form fitting its schema.
    pub(super) fn check_answer(&self, answer: &Json) -> Result<(), String> {
        let [action, content, roots] = answer.pick(["action", "content", "roots"]);
        let problem = match (self.kind, action.as_ref().and_then(Json::text).as_deref()) {
            (QuestionKind::Elicitation, Some("accept")) => {
                let form = self.params.get("requestedSchema").and_then(|schema| Validator::new(&schema).ok());
                let content = content.filter(|content| !content.is_null()).unwrap_or_else(Json::empty_object);
                form.and_then(|form| form.check(&content).err())
            }
            (QuestionKind::Elicitation, Some("decline" | "cancel")) => None,
            (QuestionKind::Elicitation, _) => Some("action is not accept, decline or cancel".to_owned()),
            (QuestionKind::Sampling, _) => content.is_none().then(|| "it has no content".to_owned()),
            (QuestionKind::Roots, _) => {
                (!roots.is_some_and(|roots| roots.is_array())).then(|| "it has no list of roots".to_owned())
            }
        };
        problem.map_or(Ok(()), |problem| {
            Err(format!("the client's answer to {} is invalid: {problem}", self.method()))
        })
    }
}

pub(super) async fn ask(call: &Arc<Incoming>, questions: Vec<Question>) -> Result<Vec<Json>> {
    for question in &questions {
        question.check()?;
        if let Some(needed) = question.lacks(&call.terms.capabilities) {
            let message =
                format!("the client cannot answer {}: it lacks the capability {needed}", question.method());
            if call.is_stateless() {
                *call.life.lack.lock() = Some(RpcError::missing_capability(&message, &needed));
            }
            return Err(Error::new(ErrorCode::ProtocolError, message));
        }
    }
    let asking = async {
        if let Some(task) = call.life.task.get() {
            return try_join_all(questions.iter().map(|question| task.ask(question))).await;
        }
        match &call.round {
            Some(round) => match replay(call, round, &questions) {
                Some(answers) => Ok(answers),
                None => std::future::pending().await,
            },
            None if call.is_stateless() => Err(Error::new(
                ErrorCode::Misuse,
                "only a tool, a resource or a prompt can ask a stateless client",
            )),
            None => try_join_all(questions.iter().map(|question| request(call, question))).await,
        }
    };
    // Waiting until the work is gone keeps a handler from catching the failure and carrying on.
    tokio::select! {
        biased;
        _ = call.life.gone.wait() => Err(Error::new(ErrorCode::Cancelled, "the request is over")),
        answers = asking => answers,
    }
}

/// The answers, if the client has given them all. Otherwise this ends the call.
fn replay(call: &Arc<Incoming>, round: &Round, questions: &[Question]) -> Option<Vec<Json>> {
    let (mut answers, mut open) = (Vec::new(), Object::new());
    for question in questions {
        let key = round.key_for(question);
        let Some(answer) = round.answer(&key) else {
            open = open.raw(&key, &question.as_input_request(&["elicitationId"]));
            continue;
        };
        if let Err(problem) = question.check_answer(answer) {
            call.finish(Err(RpcError::new(code::INVALID_PARAMS, problem)));
            return None;
        }
        answers.push(answer.clone());
    }
    if answers.len() == questions.len() {
        return Some(answers);
    }
    let result = Object::new().text("resultType", "input_required").raw("inputRequests", &open.finish());
    call.finish(Ok(result.optional("requestState", round.own_state.as_ref()).finish()));
    None
}

pub(super) async fn request(call: &Incoming, question: &Question) -> Result<Json> {
    let mut params = question.params.clone();
    if question.is_url() && params.get("elicitationId").is_none() {
        params = Object::new().extend(&params).text("elicitationId", &unguessable()?).finish();
    }
    let (id, answer) = call.peer.expect();
    let mut asked = Asked { call, id, stream: None };
    asked.stream = call.with_stream(|stream| {
        stream.send(encode::request(id, question.method(), |object| object.extend(&params)), true);
        stream.clone()
    });
    let answer = match asked.stream {
        Some(_) => call.peer.silent.run_until_cancelled(answer).await.and_then(Result::ok),
        None => None,
    };
    let answer = answer.ok_or_else(|| {
        Error::new(ErrorCode::NotConnected, format!("the client cannot be reached for {}", question.method()))
    })??;
    question.check_answer(&answer).map_err(|problem| Error::new(ErrorCode::ProtocolError, problem))?;
    Ok(answer)
}

/// Withdraws a question that is dropped unanswered.
struct Asked<'a> {
    call: &'a Incoming,
    id: u64,
    stream: Option<Arc<dyn Outlet>>,
}

impl Drop for Asked<'_> {
    fn drop(&mut self) {
        if let (Some(_), Some(stream)) = (self.call.peer.take_question(self.id), &self.stream) {
            stream.notify("notifications/cancelled", &Object::new().value("requestId", &self.id).finish());
        }
    }
}
