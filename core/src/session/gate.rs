//! The one way to a tool. Every call passes the filter, the `beforeCall` hook, approval,
//! the server, output validation and the `afterCall` hook, in that order.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::Session;
use super::call::{Call, Outbound, ToolCall};
use super::kept::Freshness;
use super::lists::Lists;
use super::rounds::complete;
use super::task::{RemoteTask, call_as_task, is_started};
use super::vetting::is_excluded;
use crate::catalog::List;
use crate::error::Delivery;
use crate::json::Object;
use crate::transport::Failure;
use crate::wire::content::{text_result, with_blocks};
use crate::wire::task::TaskSupport;
use crate::wire::{Reply, code};
use crate::{Error, ErrorCode, Json, Listing, Request, RequestKind, Result};

/// One call to a tool, on its way through.
pub(crate) struct Gate<'a> {
    pub session: &'a Arc<Session>,
    pub tool: ToolCall<'a>,
    pub call: Call,
}

impl Gate<'_> {
    pub(crate) async fn pass(&mut self) -> Result<Json> {
        let (options, tool, call) = (&self.session.setup().options, &self.tool, &self.call);
        let allowed =
            options.tools.as_ref().is_none_or(|tools| tools.iter().any(|allowed| allowed.name == tool.name));
        if !allowed || is_excluded(tool.name, &options.policy) {
            return Err(not_found(tool.name));
        }
        let hooked = [RequestKind::BeforeCall, RequestKind::Approval, RequestKind::AfterCall]
            .iter()
            .any(|kind| call.host.handles(*kind));
        if hooked || options.policy.read_only || options.validate_output == Some(true) {
            return self.call_guarded().await;
        }
        self.send_call().await.map(|reply| reply.body)
    }

    fn call_guarded<'a>(&'a mut self) -> BoxFuture<'a, Result<Json>> {
        Box::pin(async move {
            let (options, name) = (&self.session.setup().options, self.tool.name);
            let validates = options.validate_output == Some(true);
            let mut definition = None;
            if options.policy.read_only || validates || self.call.host.handles(RequestKind::Approval) {
                definition = self.tools(Freshness::Valid).await?.get(name).cloned();
                if definition.is_none() && options.policy.read_only {
                    return Err(not_found(name));
                }
            }

            match self.ask(RequestKind::BeforeCall, self.about()).await {
                Some(Ok(answer)) => {
                    if let Some(arguments) = answer.get("arguments").filter(Json::is_object) {
                        self.tool.arguments = arguments;
                    }
                }
                Some(Err(error)) => {
                    return Ok(refusal(&format!("The call to {name} was stopped before it began: {error}")));
                }
                None => {}
            }
            match self.ask(RequestKind::Approval, self.about().optional("tool", definition.as_ref())).await {
                Some(Ok(answer)) if !answer.is_true() => {
                    return Ok(refusal(&format!("The call to {name} was not approved.")));
                }
                Some(Err(error)) => {
                    return Ok(refusal(&format!("The call to {name} was not approved: {error}")));
                }
                _ => {}
            }

            match self.send_call().await {
                Ok(started) if self.call.task_to_start().is_some() && is_started(&started.body) => {
                    Ok(started.body)
                }
                outcome => self.conclude(outcome, definition).await,
            }
        })
    }

    /// The second half of the way, for the result of a task that was started earlier.
    pub(crate) async fn collect(&mut self, task: &str) -> Result<Json> {
        let validates = self.session.setup().options.validate_output == Some(true);
        if self.tool.name.is_empty() && (validates || self.call.host.handles(RequestKind::AfterCall)) {
            let message = "pass the task's toolName, which afterCall and validateOutput need";
            return Err(Error::new(ErrorCode::InvalidParameters, message));
        }
        let mut definition = None;
        if validates {
            definition = self.tools(Freshness::Valid).await?.get(self.tool.name).cloned();
        }
        let outcome = RemoteTask::new(self.session, task, &mut self.call).result().await;
        self.conclude(outcome.and_then(well_formed).map_err(Error::from), definition).await
    }

    async fn conclude(&mut self, outcome: Result<Reply>, definition: Option<Json>) -> Result<Json> {
        let (validates, name) = (self.session.setup().options.validate_output == Some(true), self.tool.name);
        let outcome = outcome.and_then(|reply| {
            let schema =
                definition.and_then(|definition| definition.get("outputSchema")).filter(Json::is_object);
            schema
                .filter(|_| validates && !reply.is_error)
                .map_or(Ok(()), |schema| validate(&reply.body, &schema))?;
            Ok(reply.body)
        });

        let report = match &outcome {
            Ok(result) => self.about().raw("result", result),
            Err(error) => self.about().value("error", &self.call.host.secrets().mask_error(error.clone())),
        };
        match self.ask(RequestKind::AfterCall, report).await {
            Some(Ok(answer)) => answer.get("result").filter(Json::is_object).map_or(outcome, Ok),
            // The hook may be what removes secrets, so the result does not get past its failure.
            Some(Err(error)) => {
                Ok(refusal(&format!("{name} was called, but its result was withheld: {error}")))
            }
            None => outcome,
        }
    }

    /// What each hook is told.
    fn about(&self) -> Object {
        Object::new()
            .text("toolName", self.tool.name)
            .raw("arguments", &self.tool.arguments)
            .optional("meta", self.call.meta())
    }

    async fn send_call(&mut self) -> Result<Reply> {
        let terms = self.session.connection.terms();
        let outcome = if terms.mirrors_in_headers() {
            Box::pin(self.send_mirrored()).await
        } else if terms.asks_for_tasks && self.needs_task().await? {
            call_as_task(self.session, &Outbound::tool_call(&self.tool, None), &mut self.call).await
        } else {
            complete(self.session, &Outbound::tool_call(&self.tool, None), &mut self.call).await
        };
        match outcome.and_then(well_formed) {
            Ok(reply) if !reply.is_error => Ok(reply),
            failed => Box::pin(self.diagnose(failed)).await,
        }
    }

    /// Only the list says which tools take a task. A caller who has written `task` itself follows it itself.
    fn needs_task(&self) -> BoxFuture<'_, Result<bool>> {
        Box::pin(async move {
            let tools = self.tools_if_any(Freshness::Hint).await?;
            let support = tools.and_then(|tools| tools.get(self.tool.name).map(TaskSupport::of));
            Ok(match support.unwrap_or_default() {
                TaskSupport::Required => self.tool.extra.get("task").is_none(),
                TaskSupport::Optional => self.call.task_to_start().is_some(),
                TaskSupport::Forbidden => false,
            })
        })
    }

    /// A header mismatch means that the call was not run, and that our copy of its schema is old.
    async fn send_mirrored(&mut self) -> Result<Reply, Failure> {
        let mut freshness = Freshness::Hint;
        loop {
            let tools = self.tools_if_any(freshness).await?;
            let mirrored = tools.map(|tools| tools.mirror(self.tool.name, &self.tool.arguments));
            match complete(self.session, &Outbound::tool_call(&self.tool, mirrored.as_ref()), &mut self.call)
                .await
            {
                Err(failure)
                    if failure.rpc_code() == Some(code::HEADER_MISMATCH) && freshness == Freshness::Hint =>
                {
                    freshness = Freshness::New
                }
                outcome => return outcome,
            }
        }
    }

    /// Servers report an unknown tool as `isError` or as -32602, so only their list can tell.
    async fn diagnose(&self, failed: Result<Reply, Failure>) -> Result<Reply> {
        let name = self.tool.name;
        let lacks = async |freshness| self.tools(freshness).await.is_ok_and(|tools| tools.lacks(name));
        match failed {
            Ok(_) if lacks(Freshness::Valid).await && lacks(Freshness::New).await => Err(not_found(name)),
            Ok(reply) => Ok(reply),
            Err(failure)
                if failure.rpc_code() == Some(code::INVALID_PARAMS) && lacks(Freshness::New).await =>
            {
                Err(failure.error.with_code(ErrorCode::ToolNotFound))
            }
            Err(failure) if Delivery::Unknown.is_marked_on(&failure.error) => {
                let message = format!("{} (the outcome is unknown: the tool may have run)", failure.error);
                Err(failure.error.with_message(message))
            }
            Err(failure) => Err(failure.error),
        }
    }

    async fn tools(&self, freshness: Freshness) -> Result<Arc<Listing>> {
        Lists(self.session).get(List::Tools, freshness, &self.call).await
    }

    /// For a call that can do without the list, unless waiting for it has used up its time.
    async fn tools_if_any(&self, freshness: Freshness) -> Result<Option<Arc<Listing>>> {
        match self.tools(freshness).await {
            Err(error) if error.code() == ErrorCode::Timeout => Err(Delivery::NotSent.mark(error)),
            listed => Ok(listed.ok()),
        }
    }

    /// `None` if the host does not take part in this step.
    async fn ask(&mut self, kind: RequestKind, params: Object) -> Option<Result<Json>> {
        let host = Some(self.call.host.clone()).filter(|host| host.handles(kind))?;
        Some(self.call.uncharged(host.ask_between_requests(Request { kind, params: params.finish() })).await)
    }
}

/// The reply to a call, with all that it says in its blocks.
fn well_formed(reply: Reply) -> Result<Reply, Failure> {
    if !reply.body.is_object() {
        return Err(Error::new(ErrorCode::ProtocolError, "the result of tools/call is not an object").into());
    }
    if reply.is_readable {
        return Ok(reply);
    }
    let body = with_blocks(reply.body);
    Ok(Reply { is_error: body.get("isError").is_some_and(|flag| flag.is_true()), body, ..reply })
}

fn validate(result: &Json, schema: &Json) -> Result<()> {
    let invalid = |why: String| {
        Error::new(
            ErrorCode::ProtocolError,
            format!("the result does not match the tool's outputSchema: {why}"),
        )
    };
    let structured =
        result.get("structuredContent").ok_or_else(|| invalid("it has no structuredContent".into()))?;
    crate::schema::Validator::new(schema)?.check(&structured).map_err(invalid)
}

/// A result rather than an error, since it is the model that has to hear it.
fn refusal(text: &str) -> Json {
    text_result(text, true)
}

fn not_found(name: &str) -> Error {
    Error::new(ErrorCode::ToolNotFound, format!("Tool not found: {name}")).with_detail("toolName", name)
}
