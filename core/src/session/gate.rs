//! The one way to a tool. Every call passes the filter, the `beforeCall` hook, approval,
//! the server, output validation and the `afterCall` hook, in that order.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::Session;
use super::call::{Call, Outbound, ToolCall};
use super::kept::Freshness;
use super::lists::Lists;
use super::rounds::complete;
use crate::catalog::List;
use crate::error::Delivery;
use crate::json::Object;
use crate::transport::Failure;
use crate::wire::content::{text_result, with_blocks};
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
        if !allowed || options.policy.exclude.iter().any(|excluded| excluded == tool.name) {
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
            let meta = self.call.meta().cloned();
            let about = |arguments: &Json| {
                Object::new()
                    .text("toolName", name)
                    .raw("arguments", arguments)
                    .optional("meta", meta.as_ref())
            };

            match self.ask(RequestKind::BeforeCall, about(&self.tool.arguments)).await {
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
            match self
                .ask(RequestKind::Approval, about(&self.tool.arguments).optional("tool", definition.as_ref()))
                .await
            {
                Some(Ok(answer)) if !answer.is_true() => {
                    return Ok(refusal(&format!("The call to {name} was not approved.")));
                }
                Some(Err(error)) => {
                    return Ok(refusal(&format!("The call to {name} was not approved: {error}")));
                }
                _ => {}
            }

            let outcome = self.send_call().await.and_then(|reply| {
                let schema =
                    definition.and_then(|definition| definition.get("outputSchema")).filter(Json::is_object);
                schema
                    .filter(|_| validates && !reply.is_error)
                    .map_or(Ok(()), |schema| validate(&reply.body, &schema))?;
                Ok(reply.body)
            });

            let report = match &outcome {
                Ok(result) => about(&self.tool.arguments).raw("result", result),
                Err(error) => about(&self.tool.arguments)
                    .value("error", &self.call.host.secrets().mask_error(error.clone())),
            };
            match self.ask(RequestKind::AfterCall, report).await {
                Some(Ok(answer)) => answer.get("result").filter(Json::is_object).map_or(outcome, Ok),
                // The hook may be what removes secrets, so the result does not get past its failure.
                Some(Err(error)) => {
                    Ok(refusal(&format!("{name} was called, but its result was withheld: {error}")))
                }
                None => outcome,
            }
        })
    }

    async fn send_call(&mut self) -> Result<Reply> {
        let outcome = if self.session.connection.terms().mirrors_in_headers() {
            Box::pin(self.send_mirrored()).await
        } else {
            complete(self.session, &Outbound::tool_call(&self.tool, None), &mut self.call).await
        };
        match outcome.map(readable) {
            Ok(reply) if !reply.body.is_object() => {
                Err(Error::new(ErrorCode::ProtocolError, "the result of tools/call is not an object"))
            }
            Ok(reply) if !reply.is_error => Ok(reply),
            failed => Box::pin(self.diagnose(failed)).await,
        }
    }

    /// A header mismatch means that the call was not run, and that our copy of its schema is old.
    async fn send_mirrored(&mut self) -> Result<Reply, Failure> {
        let mut freshness = Freshness::Hint;
        loop {
            let mirrored = match self.tools(freshness).await {
                Ok(tools) => Some(tools.mirror(self.tool.name, &self.tool.arguments)),
                Err(error) if error.code() == ErrorCode::Timeout => {
                    return Err(Delivery::NotSent.mark(error).into());
                }
                Err(_) => None,
            };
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

    /// `None` if the host does not take part in this step.
    async fn ask(&mut self, kind: RequestKind, params: Object) -> Option<Result<Json>> {
        let host = Some(self.call.host.clone()).filter(|host| host.handles(kind))?;
        Some(self.call.uncharged(host.ask_between_requests(Request { kind, params: params.finish() })).await)
    }
}

/// A tool's final result with all that it says in its blocks. A question or a task is not one.
fn readable(reply: Reply) -> Reply {
    let is_unfinished = || {
        reply.result_type.as_ref().is_some_and(|kind| kind.as_str() != "\"complete\"")
            || reply.body.get("task").is_some_and(|task| task.get("taskId").is_some())
    };
    if reply.has_blocks || !reply.body.is_object() || is_unfinished() {
        return reply;
    }
    let body = with_blocks(reply.body);
    Reply { is_error: body.get("isError").is_some_and(|flag| flag.is_true()), body, ..reply }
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
