//! Answers to a server's questions. They are the same whether the question came as a request
//! of its own or inside an `input_required` result.

use super::setup::Setup;
use crate::json::Object;
use crate::link::Host;
use crate::wire::{RpcError, code};
use crate::{ErrorCode, Json, Level, Request, RequestKind};

/// The customary code for a user who refuses to sample.
const REFUSED: i64 = -1;

pub(super) async fn answer(
    setup: &Setup,
    host: &Host,
    method: &str,
    params: &Json,
) -> Result<Json, RpcError> {
    let unknown = || RpcError::new(code::METHOD_NOT_FOUND, format!("this client does not handle {method}"));
    match method {
        "ping" => Ok(Json::empty_object()),
        "roots/list" => {
            let roots = setup.roots.lock().as_ref().map(Json::of).ok_or_else(unknown)?;
            Ok(Object::new().raw("roots", &roots).finish())
        }
        "elicitation/create" => elicit(host, params).await,
        "sampling/createMessage" if host.handles(RequestKind::Sampling) => sample(host, params).await,
        _ => Err(unknown()),
    }
}

async fn elicit(host: &Host, params: &Json) -> Result<Json, RpcError> {
    let just = |action| Ok(Object::new().text("action", action).finish());
    if !host.handles(RequestKind::Elicitation) {
        return just("decline");
    }
    let [mode, schema] = params.pick(["mode", "requestedSchema"]);
    let is_form = match mode.as_ref().and_then(Json::text).as_deref() {
        None | Some("form") => true,
        Some("url") if host.handles(RequestKind::UrlElicitation) => false,
        Some(_) => {
            return Err(RpcError::new(
                code::INVALID_PARAMS,
                "this client did not declare that mode of elicitation",
            ));
        }
    };
    let answered =
        host.ask_between_requests(Request { kind: RequestKind::Elicitation, params: params.clone() }).await;
    let problem = match answered {
        Ok(answer) => {
            let [action, content] = answer.pick(["action", "content"]);
            match action.as_ref().and_then(Json::text).as_deref() {
                Some("accept") if is_form => {
                    let content = with_defaults(&content.unwrap_or_default(), &schema.unwrap_or_default());
                    return Ok(Object::new().text("action", "accept").raw("content", &content).finish());
                }
                Some(action @ ("accept" | "decline" | "cancel")) => {
                    return Ok(Object::new().text("action", action).finish());
                }
                _ => "its action is not accept, decline or cancel".to_owned(),
            }
        }
        Err(error) if error.code() == ErrorCode::Cancelled => return just("decline"),
        Err(error) => error.to_string(),
    };
    host.log(Level::Error, format_args!("The elicitation handler failed: {problem}"));
    just("cancel")
}

fn with_defaults(content: &Json, schema: &Json) -> Json {
    let mut fields: indexmap::IndexMap<_, _> =
        content.members().into_iter().filter(|(_, value)| !value.is_null()).collect();
    for (name, property) in schema.get("properties").unwrap_or_default().members() {
        if let Some(default) = property.get("default").filter(|default| !default.is_null()) {
            fields.entry(name).or_insert(default);
        }
    }
    Json::of(&fields)
}

async fn sample(host: &Host, params: &Json) -> Result<Json, RpcError> {
    if params.get("tools").is_some() && !host.handles(RequestKind::SamplingTools) {
        return Err(RpcError::new(code::INVALID_PARAMS, "this client did not declare sampling with tools"));
    }
    let problem = match host
        .ask_between_requests(Request { kind: RequestKind::Sampling, params: params.clone() })
        .await
    {
        Ok(result) if result.is_object() => return Ok(result),
        Ok(_) => "it returned no result".to_owned(),
        Err(error) if error.code() == ErrorCode::Cancelled => {
            return Err(RpcError::new(REFUSED, "sampling was declined"));
        }
        Err(error) => error.to_string(),
    };
    // The cause is the host's own business, and may hold its provider's keys.
    host.log(Level::Error, format_args!("The sampling handler failed: {problem}"));
    Err(RpcError::new(code::INTERNAL_ERROR, "the sampling handler failed"))
}
