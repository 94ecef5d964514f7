//! Tasks that a program holds by their ids, and may come back to from another process.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::Client;
use crate::json::Object;
use crate::session::{Gate, RemoteTask, Tasking, ToolCall, is_started};
use crate::{CallOptions, Json, Result};

impl Client {
    /// Starts a tool as a task and gives `{taskId, status, …}`, as [`get_task`](Self::get_task) does. `ttl` is
    /// how long the server is asked to keep it. If the server makes no task, this waits for the call and gives
    /// `{status: "completed", result}`.
    pub fn start_task<'a>(
        &'a self,
        name: &'a str,
        arguments: Json,
        ttl: Option<Duration>,
        options: &'a CallOptions,
    ) -> BoxFuture<'a, Result<Json>> {
        Box::pin(async move {
            let ttl = ttl.map(|ttl| Json::of(&u64::try_from(ttl.as_millis()).unwrap_or(u64::MAX)));
            let wish = Object::new().optional("ttl", ttl.as_ref()).finish();
            let options = CallOptions { tasking: Some(Arc::new(Tasking::Start(wish))), ..options.clone() };
            let result = self.call_tool(name, arguments, &options).await?;
            let task = match is_started(&result) {
                true => Object::without(&result, &["resultType"]),
                false => Object::new().text("status", "completed").raw("result", &result),
            };
            Ok(task.finish())
        })
    }

    /// How a task stands: `{taskId, status, statusMessage?, createdAt, lastUpdatedAt, ttlMs?, pollIntervalMs?}`.
    pub fn get_task<'a>(&'a self, id: &'a str, options: &'a CallOptions) -> BoxFuture<'a, Result<Json>> {
        Box::pin(async move {
            let polled = async {
                let (session, mut call) = self.begin(options).await?;
                RemoteTask::new(&session, id, &mut call).summary().await
            };
            self.traced("tasks/get", None, None, pin!(polled)).await
        })
    }

    /// Waits for a task's result, and answers its questions meanwhile. The task goes on if this is given up.
    /// A client with an `afterCall` hook or `validateOutput` must be told the task's `tool`.
    pub fn get_task_result<'a>(
        &'a self,
        id: &'a str,
        tool: Option<&'a str>,
        options: &'a CallOptions,
    ) -> BoxFuture<'a, Result<Json>> {
        Box::pin(async move {
            let fetched = async {
                let (session, call) = self.begin(options).await?;
                let (arguments, extra) = (Json::empty_object(), Json::empty_object());
                let tool = ToolCall { name: tool.unwrap_or_default(), arguments, extra };
                Gate { session: &session, tool, call }.collect(id).await
            };
            self.traced("tasks/result", None, None, pin!(fetched)).await
        })
    }

    /// Asks the server to stop a task. One that has ended stays as it is.
    pub fn cancel_task<'a>(&'a self, id: &'a str, options: &'a CallOptions) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let cancelled = async {
                let (session, mut call) = self.begin(options).await?;
                RemoteTask::new(&session, id, &mut call).cancel().await
            };
            self.traced("tasks/cancel", None, None, pin!(cancelled)).await
        })
    }
}
