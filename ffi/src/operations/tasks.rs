//! The operations on tasks that a program holds by their ids.

use std::time::Duration;

use super::client::client;
use super::pool::pool;
use super::{Operation, Submission, finish, later, row};
use crate::{Error, ErrorCode, Result};

fn ttl(call: &Submission<'_>) -> Result<Option<Duration>> {
    match call.param::<Option<f64>>("ttl")? {
        Some(millis) if millis < 1.0 => {
            Err(Error::new(ErrorCode::InvalidParameters, "ttl: must be a positive number of milliseconds"))
        }
        millis => Ok(millis.map(|millis| Duration::from_millis(millis as u64))),
    }
}

pub(super) const CLIENT: &[Operation] = &[
    row(
        "startTask",
        "{name, arguments?, ttl?, ...call options}",
        "a task, or {status, result} if the server made none",
        |call| {
            let (client, (name, arguments, options), ttl) = (client(call)?, call.tool_call()?, ttl(call)?);
            later(async move { client.start_task(&name, arguments, ttl, &options).await })
        },
    ),
    row(
        "getTask",
        "{taskId, ...call options}",
        "{taskId, status, statusMessage?, createdAt, lastUpdatedAt, ttlMs?, pollIntervalMs?}",
        |call| {
            let (client, id, options) = (client(call)?, call.param::<String>("taskId")?, call.options()?);
            later(async move { client.get_task(&id, &options).await })
        },
    ),
    row("getTaskResult", "{taskId, toolName?, ...call options}", "as for callTool", |call| {
        let (client, id, options) = (client(call)?, call.param::<String>("taskId")?, call.options()?);
        let tool: Option<String> = call.param("toolName")?;
        later(async move { client.get_task_result(&id, tool.as_deref(), &options).await })
    }),
    row("cancelTask", "{taskId, ...call options}", "null", |call| {
        let (client, id, options) = (client(call)?, call.param::<String>("taskId")?, call.options()?);
        finish(async move { client.cancel_task(&id, &options).await })
    }),
];

pub(super) const POOL: &[Operation] = &[
    row(
        "startTask",
        "{name, arguments?, ttl?, ...call options}",
        "a task, or {status, result} if the server made none",
        |call| {
            let (pool, (name, arguments, options), ttl) = (pool(call)?, call.tool_call()?, ttl(call)?);
            later(async move { pool.start_task(&name, arguments, ttl, &options).await })
        },
    ),
    row(
        "getTask",
        "{taskId, ...call options}",
        "{taskId, status, statusMessage?, createdAt, lastUpdatedAt, ttlMs?, pollIntervalMs?}",
        |call| {
            let (pool, id, options) = (pool(call)?, call.param::<String>("taskId")?, call.options()?);
            later(async move { pool.get_task(&id, &options).await })
        },
    ),
    row("getTaskResult", "{taskId, ...call options}", "as for callTool", |call| {
        let (pool, id, options) = (pool(call)?, call.param::<String>("taskId")?, call.options()?);
        later(async move { pool.get_task_result(&id, &options).await })
    }),
    row("cancelTask", "{taskId, ...call options}", "null", |call| {
        let (pool, id, options) = (pool(call)?, call.param::<String>("taskId")?, call.options()?);
        finish(async move { pool.cancel_task(&id, &options).await })
    }),
];
