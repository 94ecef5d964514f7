//! Fits a result or an error, written for any revision, to the revision of the client that gets it.

use super::call::Incoming;
use crate::json::Object;
use crate::wire::content::text_block;
use crate::wire::{RpcError, code, meta};
use crate::{Json, Revision};

/// The kinds of result that need different treatment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Plain,
    /// One that carries cache hints for a stateless client.
    Cacheable,
    Tools,
    ToolResult,
    Prompt,
}

const STATELESS_ONLY: [&str; 4] = ["resultType", "ttlMs", "cacheScope", "_meta"];

pub(super) fn result_as(call: &Incoming, shape: Shape, result: Json) -> Result<Json, RpcError> {
    if !result.is_object() {
        return Err(RpcError::new(code::INTERNAL_ERROR, "the handler's result is not an object"));
    }
    let revision = call.terms.revision;
    let result = match shape {
        Shape::Tools if !call.is_stateless() => map_list(&result, "tools", without_loose_output),
        Shape::ToolResult if !call.is_stateless() => tool_result(result, revision),
        Shape::Prompt if revision < Revision::V2025_06_18 => map_list(&result, "messages", |message| {
            let content = message.get("content").map(|content| block(content, revision));
            Object::without(&message, &["content"]).optional("content", content.as_ref()).finish()
        }),
        _ => result,
    };

    let [kind, ttl, scope, own_meta] = result.pick(STATELESS_ONLY);
    if kind.as_ref().is_some_and(|kind| kind.as_str() == "\"input_required\"") {
        return unfinished(call, &result);
    }
    let is_bare = [&kind, &ttl, &scope, &own_meta].iter().all(|member| member.is_none());
    if is_bare && !call.is_stateless() {
        return Ok(result);
    }
    let body =
        if is_bare { Object::new().extend(&result) } else { Object::without(&result, &STATELESS_ONLY) };
    let own_meta = own_meta.map(|own| Object::without(&own, &[meta::SERVER_INFO]));
    if !call.is_stateless() {
        let own_meta = own_meta.map(Object::finish).filter(|own| *own != Json::empty_object());
        return Ok(body.optional("_meta", own_meta.as_ref()).finish());
    }
    let signature = &call.peer.engine.signature;
    let own_meta = own_meta.map(|own| own.extend(signature).finish());
    let body = body.text("resultType", "complete").raw("_meta", own_meta.as_ref().unwrap_or(signature));
    Ok(match shape {
        Shape::Cacheable | Shape::Tools => body
            .raw("ttlMs", &ttl.unwrap_or(Json::from_static("0")))
            .raw("cacheScope", &scope.unwrap_or(Json::from_static("\"private\"")))
            .finish(),
        _ => body.finish(),
    })
}

/// 2026-07-28 forbids two codes that a server behind a gateway may use.
pub(super) fn error(call: &Incoming, error: RpcError) -> RpcError {
    match error.code {
        code::RESOURCE_NOT_FOUND if call.is_stateless() => RpcError { code: code::INVALID_PARAMS, ..error },
        code::URL_REQUIRED if call.is_stateless() => RpcError { code: code::INTERNAL_ERROR, ..error },
        _ => error,
    }
}

fn unfinished(call: &Incoming, result: &Json) -> Result<Json, RpcError> {
    let engine = &call.peer.engine;
    let round = call.round.as_ref();
    let round = round
        .ok_or_else(|| RpcError::new(code::INTERNAL_ERROR, "this request cannot take input_required"))?;
    let [requests, own_state] = result.pick(["inputRequests", "requestState"]);
    Ok(Object::new()
        .text("resultType", "input_required")
        .optional("inputRequests", requests.as_ref())
        .text("requestState", &round.state(&engine.seal, own_state))
        .raw("_meta", &engine.signature)
        .finish())
}

fn map_list(result: &Json, key: &str, change: impl Fn(Json) -> Json) -> Json {
    let items = result.get(key).unwrap_or_default().elements().into_iter().map(change);
    Object::without(result, &[key]).raw(key, &Json::array(items)).finish()
}

/// Before 2026-07-28 only objects are structured output, and a client may refuse a list that says otherwise.
fn without_loose_output(tool: Json) -> Json {
    match tool.get("outputSchema") {
        Some(schema) if schema.get("type").is_none_or(|kind| kind.as_str() != "\"object\"") => {
            Object::without(&tool, &["outputSchema"]).finish()
        }
        _ => tool,
    }
}

fn tool_result(mut result: Json, revision: Revision) -> Json {
    if memchr::memmem::find(result.as_str().as_bytes(), b"\"structuredContent\"").is_some()
        && let [Some(structured), content] = result.pick(["structuredContent", "content"])
        && !structured.is_object()
    {
        let content = content.filter(|content| !content.elements().is_empty());
        let content = content.unwrap_or_else(|| Json::array([text_block(structured.as_str())]));
        result =
            Object::without(&result, &["structuredContent", "content"]).raw("content", &content).finish();
    }
    if revision < Revision::V2025_06_18 {
        result = map_list(&result, "content", |content| block(content, revision));
    }
    result
}

/// A client may refuse a whole result over one kind of block that it has never heard of.
fn block(block: Json, revision: Revision) -> Json {
    let [kind, uri, mime] = block.pick(["type", "uri", "mimeType"]).map(|value| value.unwrap_or_default());
    let note = match kind.text().as_deref() {
        Some("audio") if revision < Revision::V2025_03_26 => {
            format!("[Audio: {}]", mime.text().unwrap_or_default())
        }
        Some("resource_link") => format!("[Resource: {}]", uri.text().unwrap_or_default()),
        _ => return block,
    };
    text_block(&note)
}
