//! A server's tasks, in either form: starting one, asking after it, and waiting for its result.
//! In 2025-11-25 a request asks for a task, and `tasks/result` brings its questions and its result.
//! Under the extension the server decides, and `tasks/get` brings both.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::time::sleep;

use super::Session;
use super::call::{Call, Outbound, Tasking, TimeLimit};
use super::rounds::{broken, gather};
use crate::error::Delivery;
use crate::json::Object;
use crate::transport::Failure;
use crate::wire::task::relate;
use crate::wire::{Reply, RpcError, code, meta};
use crate::{Error, ErrorCode, Json, Result};

const DEFAULT_POLL: Duration = Duration::from_millis(500);
const MIN_POLL: Duration = Duration::from_millis(10);
/// After a poll that the server was too busy for.
const BUSY_PAUSE: Duration = Duration::from_secs(1);
const BUSY: [u16; 4] = [429, 502, 503, 504];

/// The `resultType` of a reply that stands for a task.
const TASK: Json = Json::from_static("\"task\"");

/// What a server said of a task.
struct Task {
    id: String,
    status: String,
    body: Json,
}

impl Task {
    fn read(body: Json) -> Result<Self> {
        let [id, status] = body.pick(["taskId", "status"]).map(|text| text?.decode::<String>().ok());
        let (id, status) =
            id.zip(status).ok_or_else(|| broken("unreadable task: it lacks a taskId or a status"))?;
        Ok(Self { id, status, body })
    }

    fn is_over(&self) -> bool {
        matches!(self.status.as_str(), "completed" | "failed" | "cancelled")
    }

    fn member(&self, key: &str) -> Option<Json> {
        self.body.get(key).filter(|value| !value.is_null())
    }

    fn message(&self) -> Option<String> {
        self.member("statusMessage")?.decode().ok()
    }

    fn poll_interval(&self) -> Option<Json> {
        self.member("pollIntervalMs").or_else(|| self.member("pollInterval"))
    }

    fn pause(&self) -> Duration {
        let millis = self.poll_interval().and_then(|millis| millis.decode::<f64>().ok());
        let asked = millis.and_then(|millis| Duration::try_from_secs_f64(millis / 1000.0).ok());
        // A finished task whose result has yet to be fetched needs no waiting for.
        if self.is_over() { MIN_POLL } else { asked.unwrap_or(DEFAULT_POLL).max(MIN_POLL) }
    }

    /// The same members for both forms. The result is left out, since it has the gate to pass.
    fn summary(&self) -> Object {
        let same = ["taskId", "status", "statusMessage", "createdAt", "lastUpdatedAt"].into_iter();
        same.fold(Object::new(), |summary, key| summary.optional(key, self.member(key).as_ref()))
            .optional("ttlMs", self.member("ttlMs").or_else(|| self.member("ttl")).as_ref())
            .optional("pollIntervalMs", self.poll_interval().as_ref())
    }

    fn ended(&self, how: &str) -> Failure {
        let why = self.message().map(|message| format!(": {message}")).unwrap_or_default();
        Error::new(ErrorCode::ServerError, format!("the server's task {how}{why}")).into()
    }

    /// How it ended, as the extension says that.
    fn outcome(&self) -> Option<Result<Reply, Failure>> {
        match self.status.as_str() {
            "completed" => self.member("result").map(|body| {
                let is_error = body.get("isError").is_some_and(|flag| flag.is_true());
                Ok(Reply { body, result_type: None, is_error, is_readable: false })
            }),
            "failed" => {
                let error = self.member("error").and_then(|error| error.decode::<RpcError>().ok());
                Some(Err(error.map_or_else(|| self.ended("failed"), Failure::from)))
            }
            _ => None,
        }
    }
}

/// Whether the result of a call that only starts a task is that task's summary, and not the tool's result.
pub(crate) fn is_started(result: &Json) -> bool {
    result.get("resultType") == Some(TASK)
}

/// Calls a tool as a task of 2025-11-25.
pub(super) fn call_as_task<'a>(
    session: &'a Arc<Session>,
    request: &'a Outbound<'a>,
    call: &'a mut Call,
) -> BoxFuture<'a, Result<Reply, Failure>> {
    Box::pin(async move {
        let wish = call.task_to_start().cloned().unwrap_or_else(Json::empty_object);
        let params = Object::new().extend(request.params).raw("task", &wish).finish();
        let following = Following { session, tasking: Arc::new(Tasking::Follow(0.into())) };
        call.tasking.get_or_insert_with(|| following.tasking.clone());
        let reply = session.request(&Outbound { params: &params, ..*request }, call).await?;
        match reply.body.get("task").filter(Json::is_object) {
            Some(created) => follow(session, created, call).await,
            None => Ok(reply),
        }
    })
}

/// While this lives, progress under the token of the request that made a task reaches its caller.
struct Following<'a> {
    session: &'a Session,
    tasking: Arc<Tasking>,
}

impl Drop for Following<'_> {
    fn drop(&mut self) {
        if let Tasking::Follow(token) = &*self.tasking {
            self.session.connection.pending.unfollow(token);
        }
    }
}

/// Waits for the task that a call has made, and cancels it if the caller leaves. A call that only
/// starts one gets its summary.
pub(super) async fn follow(session: &Arc<Session>, created: Json, call: &mut Call) -> Result<Reply, Failure> {
    let mut task = Task::read(created)?;
    if call.task_to_start().is_some() {
        let body = task.summary().raw("resultType", &TASK).finish();
        return Ok(Reply { body, result_type: Some(TASK), is_error: false, is_readable: false });
    }
    let id = task.id.clone();
    let mut remote = RemoteTask { session, id: &id, call, is_own: true };
    // Only `tasks/get` has to give the error of a task that failed at once.
    if task.status == "failed" && task.member("error").is_none() {
        task = remote.poll().await.unwrap_or(task);
    }
    remote.wait(task).await.map_err(|failure| if remote.is_own { lost_track(failure) } else { failure })
}

/// One task of a server's.
pub(crate) struct RemoteTask<'a> {
    session: &'a Arc<Session>,
    id: &'a str,
    call: &'a mut Call,
    /// It is running for this call alone, and is cancelled with it.
    is_own: bool,
}

impl<'a> RemoteTask<'a> {
    pub(crate) fn new(session: &'a Arc<Session>, id: &'a str, call: &'a mut Call) -> Self {
        Self { session, id, call, is_own: false }
    }

    pub(crate) async fn summary(&self) -> Result<Json> {
        Ok(self.poll().await?.summary().finish())
    }

    /// A task that has ended stays as it is. 2025-11-25 calls that an error, and the extension does not.
    pub(crate) async fn cancel(&self) -> Result<()> {
        match self.ask("tasks/cancel", self.params(), self.call).await {
            Err(failure)
                if failure.rpc_code() == Some(code::INVALID_PARAMS) && self.poll().await?.is_over() =>
            {
                Ok(())
            }
            outcome => Ok(outcome.map(drop)?),
        }
    }

    /// Waits for its result. It goes on if the caller leaves.
    pub(super) async fn result(&mut self) -> Result<Reply, Failure> {
        let task = self.poll().await?;
        self.wait(task).await
    }

    fn params(&self) -> Object {
        Object::new().text("taskId", self.id)
    }

    async fn ask(&self, method: &str, params: Object, call: &Call) -> Result<Reply, Failure> {
        self.session.request(&Outbound::new(method, &params.finish()), call).await
    }

    async fn poll(&self) -> Result<Task, Failure> {
        Ok(Task::read(self.ask("tasks/get", self.params(), self.call).await?.body)?)
    }

    async fn wait(&mut self, mut task: Task) -> Result<Reply, Failure> {
        let is_inline = self.session.connection.terms().has_rounds();
        let (mut answered, mut said, mut times_said) = (HashSet::new(), None, 0);
        loop {
            self.is_own &= !task.is_over();
            let outcome = match task.status.as_str() {
                "cancelled" => Some(Err(task.ended("was cancelled"))),
                _ if is_inline => task.outcome(),
                "completed" | "failed" | "input_required" => self.fetch(&task).await,
                _ => None,
            };
            if let Some(outcome) = outcome {
                return outcome;
            }
            if let Some(message) = task.message().filter(|message| said.as_ref() != Some(message)) {
                times_said += 1;
                self.report(times_said, said.insert(message));
            }
            let mut questions =
                task.member("inputRequests").filter(|_| is_inline).unwrap_or_default().members();
            questions.retain(|(key, _)| answered.insert(key.clone()));
            if questions.is_empty() {
                self.rest(task.pause()).await?;
            } else {
                let answers = gather(self.session, self.call, questions).await?;
                self.ask("tasks/update", self.params().raw("inputResponses", &answers), self.call).await?;
            }
            task = loop {
                match self.poll().await {
                    Err(failure) if is_busy(&failure) => self.rest(BUSY_PAUSE).await?,
                    polled => break polled?,
                }
            };
        }
    }

    /// `tasks/result` stays open, and may be silent, until the task ends. `None` if it can be asked again.
    async fn fetch(&mut self, task: &Task) -> Option<Result<Reply, Failure>> {
        let idle = if task.is_over() { self.call.idle } else { self.call.total };
        let call =
            Call { idle, tasking: Some(Arc::new(Tasking::Await(self.id.to_owned()))), ..self.call.clone() };
        let outcome = match self.ask("tasks/result", self.params(), &call).await {
            Ok(reply) => Ok(Reply { body: relate(reply.body, None), ..reply }),
            Err(failure) if is_busy(&failure) && !task.is_over() => return None,
            Err(failure) if failure.rpc.is_none() => {
                let was_cut = failure.error.code() == ErrorCode::TransportError && !task.is_over();
                return (!was_cut).then_some(Err(failure));
            }
            // Some servers keep the cause of a failure in the status alone.
            Err(failure) => Err(match task.message().filter(|_| task.status == "failed") {
                Some(why) if !failure.error.message().contains(&why) => {
                    Failure { error: failure.error.context(why), ..failure }
                }
                _ => failure,
            }),
        };
        self.is_own = false;
        Some(outcome)
    }

    /// A task's status messages are its progress, unless the server sends that too.
    fn report(&self, count: u64, message: &str) {
        if let Some(Tasking::Follow(token)) = self.call.tasking.as_deref()
            && self.session.connection.pending.has_progressed(token)
        {
            return;
        }
        let params = Object::new().text(meta::PROGRESS_TOKEN, self.id).number("progress", count);
        let params = params.text("message", message).finish();
        self.session.connection.report_progress(&self.call.host, self.call.progress, params);
    }

    async fn rest(&self, pause: Duration) -> Result<()> {
        let (call, connection) = (&self.call, &self.session.connection);
        let left = call.ends.saturating_sub(call.host.clock().now());
        if connection.tasks.stop.run_until_cancelled(sleep(pause.min(left))).await.is_none() {
            return Err(connection.closed().await);
        }
        if call.ends <= call.host.clock().now() {
            return Err(call.timed_out("tasks/get", TimeLimit::Total));
        }
        Ok(())
    }
}

impl Drop for RemoteTask<'_> {
    fn drop(&mut self) {
        if !self.is_own {
            return;
        }
        let call = Call { personal: self.call.personal.clone(), ..Call::routine(self.session.setup()) };
        let (session, params) = (self.session.clone(), self.params().finish());
        self.session.connection.in_background("cancel a task", async move {
            session.request(&Outbound::new("tasks/cancel", &params), &call).await.map(drop)
        });
    }
}

/// Our own servers give these statuses as error codes too, on any transport.
fn is_busy(failure: &Failure) -> bool {
    failure.has_status(&BUSY) || BUSY.iter().any(|status| failure.rpc_code() == Some(i64::from(*status)))
}

/// The task may still be running, so no failure may read as "not sent" or "no such tool".
fn lost_track(failure: Failure) -> Failure {
    Delivery::Unknown.mark(failure.error).into()
}
