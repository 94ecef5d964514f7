//! What a handler can do while it runs, the same way for clients of either era.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::User;
use super::call::Incoming;
use super::question::{self, Question, QuestionKind};
use crate::json::Object;
use crate::wire::task::TaskSupport;
use crate::{Json, Level, Result, Revision};

/// The request being served. It can be cloned and used from any thread, and does nothing once
/// the request is over.
///
/// A stateless client cannot be asked anything in mid-call. Its request is answered with the
/// question instead, and the handler is dropped; when the client comes back, the handler runs
/// **again from the top** and gets its earlier answers at once. So ask before any side effect.
#[derive(Clone)]
pub struct Context(pub(super) Arc<Incoming>);

impl Context {
    /// The revision that the client speaks.
    pub fn revision(&self) -> Revision {
        self.0.terms.revision
    }

    /// The client's capabilities.
    pub fn capabilities(&self) -> &Json {
        &self.0.terms.capabilities
    }

    /// The request's `_meta`.
    pub fn meta(&self) -> Option<&Json> {
        self.0.meta.as_ref()
    }

    /// Who is calling. It is known for HTTP requests to a server with `auth` or `users`.
    pub fn user(&self) -> Option<&User> {
        self.0.user.as_ref()
    }

    /// The head of the HTTP request, with its headers but without a user's token. Other transports have none.
    pub fn http(&self) -> Option<&http::request::Parts> {
        self.0.http.as_deref()
    }

    /// The request's span, for a host language that traces.
    #[doc(hidden)]
    pub fn span(&self) -> Option<&crate::trace::Span> {
        self.0.span.as_ref()
    }

    /// Turns a tool's call into a task from here on, and gives its id. `None` if the client cannot take one.
    /// The handler of a task runs once, and its questions wait for their answers.
    pub fn start_task(&self) -> Result<Option<String>> {
        Ok(self.0.start_task()?.map(|task| task.id.clone()))
    }

    /// Makes a task of the call if the tool and the client both allow it, and fails if they cannot agree.
    pub(crate) fn follow(&self, support: TaskSupport, tool: &str) -> Result<()> {
        self.0.follow(support, tool)
    }

    /// Whether the client asked for a task.
    pub(crate) fn wants_task(&self) -> bool {
        self.0.wanted_task.is_some()
    }

    /// How long the call may last, if it is a task.
    pub(crate) fn task_ttl(&self) -> Option<Duration> {
        self.0.life.task.get().map(|task| task.ttl)
    }

    /// Closes the HTTP connection of a 2025-11-25 client, which comes back for the rest while the call
    /// goes on. For any other client it does nothing.
    pub fn close_stream(&self) {
        if self.0.http.is_some() {
            self.0.with_stream(|stream| stream.interrupt());
        }
    }

    /// Whether the client asked for progress, or the call is a task, whose status shows it.
    pub fn wants_progress(&self) -> bool {
        self.0.progress_token.is_some() || self.0.life.task.get().is_some()
    }

    /// Reports `{progress?, total?, message?}`. A string, or the text of a partial tool result, is
    /// the message. Without `progress` the count goes up by one; one that does not rise is dropped.
    pub fn progress(&self, update: &Json) {
        if !self.wants_progress() {
            return;
        }
        let [progress, total, message, content] = update.pick(["progress", "total", "message", "content"]);
        let number = |value: Option<Json>| value.and_then(|value| Some((value.decode::<f64>().ok()?, value)));
        let texts = content.iter().flat_map(Json::elements).filter_map(|block| block.get("text"));
        let texts: Vec<String> = [update.clone()]
            .into_iter()
            .chain(message)
            .chain(texts)
            .filter_map(|text| text.decode().ok())
            .collect();

        let mut last = self.0.life.last_progress.lock();
        let (count, written) = number(progress).unwrap_or_else(|| {
            let next = last.unwrap_or(0.0).floor() + 1.0;
            (next, Json::of(&(next as i64)))
        });
        if last.is_some_and(|last| count <= last) {
            return;
        }
        *last = Some(count);
        let total = number(total).map(|(_, total)| total);
        let message = (!texts.is_empty()).then(|| texts.join("\n"));
        if let Some(task) = self.0.life.task.get() {
            let of_total = total.as_ref().map(|total| format!(" of {total}")).unwrap_or_default();
            task.say(message.as_ref().unwrap_or(&format!("{written}{of_total}")));
        }
        let Some(token) = &self.0.progress_token else { return };
        let params = Object::new()
            .raw("progressToken", token)
            .raw("progress", &written)
            .optional("total", total.as_ref())
            .optional("message", message.as_ref().map(Json::of).as_ref());
        self.0.notify("notifications/progress", &params.finish());
    }

    /// Sends the client a log message, if it wants this level.
    pub fn log(&self, level: Level, data: &Json) {
        if self.0.terms.wants(level) {
            self.log_params(level, &Object::new().value("level", &level).raw("data", data).finish());
        }
    }

    /// The least severe messages that the client wants.
    pub(crate) fn log_level(&self) -> Option<Level> {
        self.0.terms.log_level
    }

    /// As [`log`](Self::log), given the whole params of `notifications/message`.
    pub(crate) fn log_params(&self, level: Level, params: &Json) {
        if self.0.terms.wants(level) {
            self.0.notify("notifications/message", params);
        }
    }

    /// Asks the user, with the params of `elicitation/create`. Gives `{action, content?}`.
    pub async fn elicit(&self, params: Json) -> Result<Json> {
        self.ask_one(QuestionKind::Elicitation, params).await
    }

    /// Asks the client's model, with the params of `sampling/createMessage`. Gives its result.
    pub async fn sample(&self, params: Json) -> Result<Json> {
        self.ask_one(QuestionKind::Sampling, params).await
    }

    /// Asks for the client's roots. Gives `{roots}`.
    pub async fn roots(&self) -> Result<Json> {
        self.ask_one(QuestionKind::Roots, Json::empty_object()).await
    }

    /// Asks several questions in one round trip. The answers come in the same order.
    pub async fn ask(&self, questions: Vec<Question>) -> Result<Vec<Json>> {
        question::ask(&self.0, questions).await
    }

    /// Whether a service may run the rounds itself, by returning an `input_required` result. The
    /// server signs that result's `requestState`, and hands it back as [`request_state`](Self::request_state).
    pub(crate) fn takes_rounds(&self) -> bool {
        self.0.round.is_some() && self.0.life.task.get().is_none()
    }

    /// The `requestState` that the service returned in the round before, verified.
    pub(crate) fn request_state(&self) -> Option<&Json> {
        self.0.round.as_ref()?.own_state.as_ref()
    }

    /// This round's `inputResponses`, unchecked.
    pub(crate) fn input_responses(&self) -> Option<&Json> {
        self.0.round.as_ref()?.responses.as_ref()
    }

    /// For a host that answers from a thread of its own: runs `answer`, and may then finish the
    /// handler on this thread.
    #[doc(hidden)]
    pub fn resume_after(&self, answer: impl FnOnce()) {
        self.0.resume_after(answer);
    }

    async fn ask_one(&self, kind: QuestionKind, params: Json) -> Result<Json> {
        Ok(self.ask(vec![Question::new(kind, params)]).await?.pop().unwrap_or_default())
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("id", self.0.id.json()).field("revision", &self.revision()).finish()
    }
}
