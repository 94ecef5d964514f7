//! The one way to a tool. Every call passes the filter, the `beforeCall` hook, approval,
//! the server, output validation and the `afterCall` hook, in that order.

use super::call::Call;
use super::connection::{Connection, Outbound};
use super::lists::{Freshness, List};
use crate::error::Delivery;
use crate::json::Object;
use crate::transport::Failure;
use crate::wire::{Reply, code};
use crate::{Error, ErrorCode, Json, Request, RequestKind, Result};

/// A call to a tool, with any members of its params that are neither of the two.
pub(super) struct ToolCall<'a> {
    pub name: &'a str,
    pub arguments: Json,
    pub extra: Json,
}

impl Connection {
    pub(super) async fn call_tool(&self, tool: &mut ToolCall<'_>, call: &mut Call) -> Result<Json> {
        let options = &self.setup.options;
        let allowed =
            options.tools.as_ref().is_none_or(|tools| tools.iter().any(|allowed| allowed.name == tool.name));
        if !allowed || options.policy.exclude.iter().any(|excluded| excluded == tool.name) {
            return Err(not_found(tool.name));
        }
        let hooked = [RequestKind::BeforeCall, RequestKind::Approval, RequestKind::AfterCall]
            .iter()
            .any(|kind| call.host.handles(*kind));
        if hooked || options.policy.read_only || options.validate_output == Some(true) {
            return Box::pin(self.call_guarded(tool, call)).await;
        }
        self.send_call(tool, call).await.map(|reply| reply.body)
    }

    async fn call_guarded(&self, tool: &mut ToolCall<'_>, call: &mut Call) -> Result<Json> {
        let (options, name) = (&self.setup.options, tool.name);
        let validates = options.validate_output == Some(true);
        let mut definition = None;
        if options.policy.read_only || validates || call.host.handles(RequestKind::Approval) {
            definition = self.list(List::Tools, Freshness::Valid, call).await?.get(name).cloned();
            if definition.is_none() && options.policy.read_only {
                return Err(not_found(name));
            }
        }
        let about = |arguments: &Json| Object::new().text("toolName", name).raw("arguments", arguments);

        match ask(RequestKind::BeforeCall, about(&tool.arguments), call).await {
            Some(Ok(answer)) => {
                if let Some(arguments) = answer.get("arguments").filter(Json::is_object) {
                    tool.arguments = arguments;
                }
            }
            Some(Err(error)) => {
                return Ok(refusal(&format!("The call to {name} was stopped before it began: {error}")));
            }
            None => {}
        }
        match ask(RequestKind::Approval, about(&tool.arguments).optional("tool", definition.as_ref()), call)
            .await
        {
            Some(Ok(answer)) if !answer.is_true() => {
                return Ok(refusal(&format!("The call to {name} was not approved.")));
            }
            Some(Err(error)) => return Ok(refusal(&format!("The call to {name} was not approved: {error}"))),
            _ => {}
        }

        let outcome = self.send_call(tool, call).await.and_then(|reply| {
            let schema =
                definition.and_then(|definition| definition.get("outputSchema")).filter(Json::is_object);
            schema
                .filter(|_| validates && !reply.is_error)
                .map_or(Ok(()), |schema| validate(&reply.body, &schema))?;
            Ok(reply.body)
        });

        let report = match &outcome {
            Ok(result) => about(&tool.arguments).raw("result", result),
            Err(error) => {
                about(&tool.arguments).value("error", &call.host.secrets().mask_error(error.clone()))
            }
        };
        match ask(RequestKind::AfterCall, report, call).await {
            Some(Ok(answer)) => answer.get("result").filter(Json::is_object).map_or(outcome, Ok),
            // The hook may be what removes secrets, so the result does not get past its failure.
            Some(Err(error)) => {
                Ok(refusal(&format!("{name} was called, but its result was withheld: {error}")))
            }
            None => outcome,
        }
    }

    async fn send_call(&self, tool: &ToolCall<'_>, call: &mut Call) -> Result<Reply> {
        let outcome = if self.terms().is_stateless_http() {
            Box::pin(self.send_mirrored(tool, call)).await
        } else {
            self.complete(&Outbound::tool_call(tool, None), call).await
        };
        match outcome {
            Ok(reply) if !reply.body.is_object() => {
                Err(Error::new(ErrorCode::ProtocolError, "the result of tools/call is not an object"))
            }
            Ok(reply) if !reply.is_error => Ok(reply),
            failed => Box::pin(self.diagnose(tool.name, failed, call)).await,
        }
    }

    /// A header mismatch means that the call was not run, and that our copy of its schema is old.
    async fn send_mirrored(&self, tool: &ToolCall<'_>, call: &mut Call) -> Result<Reply, Failure> {
        let mut freshness = Freshness::Hint;
        loop {
            let mirrored = match self.list(List::Tools, freshness, call).await {
                Ok(tools) => Some(tools.mirror(tool.name, &tool.arguments)),
                Err(error) if error.code() == ErrorCode::Timeout => {
                    return Err(Delivery::NotSent.mark(error).into());
                }
                Err(_) => None,
            };
            match self.complete(&Outbound::tool_call(tool, mirrored.as_ref()), call).await {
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
    async fn diagnose(&self, name: &str, failed: Result<Reply, Failure>, call: &Call) -> Result<Reply> {
        let lacks = async |freshness| {
            self.list(List::Tools, freshness, call).await.is_ok_and(|tools| tools.lacks(name))
        };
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
}

/// `None` if the host does not take part in this step.
async fn ask(kind: RequestKind, params: Object, call: &mut Call) -> Option<Result<Json>> {
    let host = Some(call.host.clone()).filter(|host| host.handles(kind))?;
    Some(call.uncharged(host.ask_between_requests(Request { kind, params: params.finish() })).await)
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
    crate::wire::content::text_result(text, true)
}

fn not_found(name: &str) -> Error {
    Error::new(ErrorCode::ToolNotFound, format!("Tool not found: {name}")).with_detail("toolName", name)
}
