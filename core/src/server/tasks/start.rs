//! When a call becomes a task. In 2025-11-25 the client asks for one, and under the extension the server decides.

use std::sync::Arc;
use std::time::Duration;

use super::{Task, needs_extension};
use crate::json::Object;
use crate::server::call::Incoming;
use crate::server::quoted;
use crate::server::shape::Shape;
use crate::wire::task::{self, TaskSupport};
use crate::wire::{RpcError, code};
use crate::{Error, ErrorCode, Result};

impl Incoming {
    /// Makes a task of the call if the tool and the client both allow it, and fails if they cannot agree.
    pub(in crate::server) fn follow(self: &Arc<Self>, support: TaskSupport, tool: &str) -> Result<()> {
        let refuse =
            |why| Err(RpcError::new(code::METHOD_NOT_FOUND, format!("tool {} {why}", quoted(tool))).into());
        match support {
            TaskSupport::Forbidden if self.wanted_task.is_some() && !self.is_stateless() => {
                refuse("cannot be called as a task")
            }
            TaskSupport::Forbidden => Ok(()),
            _ if self.start_task()?.is_some() => Ok(()),
            TaskSupport::Required if self.is_stateless() => Err(needs_extension().into()),
            TaskSupport::Required if self.terms.has_tasks => refuse("must be called as a task"),
            // A session that was offered no tasks has no other way to call a tool that requires one.
            _ => Ok(()),
        }
    }

    /// Answers the request with a task, as which the work goes on. `None` if the client cannot take one.
    pub(in crate::server) fn start_task(self: &Arc<Self>) -> Result<Option<Arc<Task>>> {
        let can_take = match self.is_stateless() {
            true => task::is_declared_in(&self.terms.capabilities),
            false => self.wanted_task.is_some(),
        };
        if !can_take || self.shape != Shape::ToolResult {
            return Ok(None);
        }
        let mut owed = self.life.route.lock();
        if let Some(task) = self.life.task.get() {
            return Ok(Some(task.clone()));
        }
        let Some((route, place)) = owed.as_mut() else {
            return Err(Error::new(ErrorCode::Cancelled, "the request is over"));
        };
        let engine = &self.peer.engine;
        let task = engine.tasks.create(self, self.wanted_ttl(), route.pass.clone()).inspect_err(|error| {
            engine.report_refusal(
                self.user.as_ref().map(|user| user.name()),
                error.code as u16,
                &error.message,
            );
        })?;
        let summary = task.summary(self.terms.revision.era());
        let created = match self.is_stateless() {
            true => Object::new().text("resultType", "task").extend(&summary).raw("_meta", &engine.signature),
            false => Object::new().raw("task", &summary),
        };
        let nowhere = route.leading_nowhere();
        let (route, place) = (std::mem::replace(route, nowhere), place.take());
        self.life.task.get_or_init(|| task.clone());
        drop(owed);
        self.respond(route, place, Some(&Ok(created.finish())));
        Ok(Some(task))
    }

    fn wanted_ttl(&self) -> Option<Duration> {
        let millis: f64 = self.wanted_task.as_ref()?.get("ttl")?.decode().ok()?;
        (millis >= 1.0).then(|| Duration::from_millis(millis as u64))
    }
}
