//! Turns whatever a handler returned into the protocol's result.

use super::definition::without_nulls;
use crate::json::Object;
use crate::schema::Validator;
use crate::wire::content::{readable, text_result};
use crate::{Error, ErrorCode, Json, Result};

const MAX_COMPLETIONS: usize = 100;

pub(super) fn failure(message: &str) -> Json {
    text_result(message, true)
}

pub(super) fn tool(returned: &Json, output: Option<&Validator>) -> Json {
    let [content, structured, is_error, meta] =
        returned.pick(["content", "structuredContent", "isError", "_meta"]);
    let content = content.filter(Json::is_array);
    let structured = structured.filter(|value| !value.is_null());
    let (content, structured, is_error, meta) = if content.is_some() || structured.is_some() {
        let blocks = content.map(|content| Json::array(content.elements().into_iter().map(block)));
        let copy = || Json::array(structured.iter().map(as_text));
        let blocks = blocks.filter(|blocks| blocks.as_str() != "[]").unwrap_or_else(copy);
        (
            blocks,
            structured,
            is_error.filter(|flag| matches!(flag.as_str(), "true" | "false")),
            meta.filter(Json::is_object),
        )
    } else {
        (Json::array([as_text(returned)]), output.map(|_| returned.clone()), None, None)
    };
    if let Some(output) = output.filter(|_| !is_error.as_ref().is_some_and(Json::is_true)) {
        let checked = structured
            .as_ref()
            .map_or(Err("structuredContent is missing".to_owned()), |value| output.check(value));
        if let Err(problem) = checked {
            return failure(&format!("Error: the tool's result does not fit its output schema: {problem}"));
        }
    }
    Object::new()
        .raw("content", &content)
        .optional("structuredContent", structured.as_ref())
        .optional("isError", is_error.as_ref())
        .optional("_meta", meta.as_ref())
        .finish()
}

/// `None` stands for a resource that does not exist.
pub(super) fn resource(returned: &Json, uri: &str, mime_type: Option<Json>) -> Option<Json> {
    let parts = match returned.get("contents").filter(Json::is_array) {
        Some(contents) => contents.elements(),
        None if returned.is_null() => Vec::new(),
        None => vec![returned.clone()],
    };
    let part = |part: &Json| {
        let is_part = part.pick(["text", "blob"]).iter().flatten().any(Json::is_string);
        let part =
            if is_part { without_nulls(part) } else { Object::new().raw("text", &text_of(part)).finish() };
        let [own_uri, own_type] = part.pick(["uri", "mimeType"]);
        Object::new()
            .optional("uri", own_uri.is_none().then(|| Json::of(uri)).as_ref())
            .optional("mimeType", mime_type.as_ref().filter(|_| own_type.is_none()))
            .extend(&part)
            .finish()
    };
    (!parts.is_empty()).then(|| Object::new().raw("contents", &Json::array(parts.iter().map(part))).finish())
}

pub(super) fn prompt(returned: &Json) -> Result<Json> {
    let [messages, description] = returned.pick(["messages", "description"]);
    let messages = match messages.as_ref().unwrap_or(returned) {
        list if list.is_array() => list.elements(),
        text if text.is_string() => vec![text.clone()],
        _ => {
            let message = "a prompt must return a string, messages or {messages}";
            return Err(Error::new(ErrorCode::Internal, message));
        }
    };
    let messages = messages.into_iter().map(|message| {
        let [role, content] = message.pick(["role", "content"]);
        let role = role.filter(Json::is_string).unwrap_or(Json::from_static("\"user\""));
        Object::new().raw("role", &role).raw("content", &block(content.unwrap_or(message))).finish()
    });
    let description = description.filter(Json::is_string);
    Ok(Object::new()
        .optional("description", description.as_ref())
        .raw("messages", &Json::array(messages))
        .finish())
}

pub(super) fn completion(returned: &Json) -> Json {
    if returned.get("completion").is_some() {
        return returned.clone();
    }
    let values = returned.elements();
    let completion = Object::new()
        .raw("values", &Json::array(values.iter().take(MAX_COMPLETIONS).map(text_of)))
        .value("total", &values.len())
        .value("hasMore", &(values.len() > MAX_COMPLETIONS));
    Object::new().raw("completion", &completion.finish()).finish()
}

/// A content block as it is. Anything else becomes text, which no client can refuse.
fn block(block: Json) -> Json {
    let [kind, text, data, mime_type, resource, uri, name, annotations, meta] =
        block.pick(["type", "text", "data", "mimeType", "resource", "uri", "name", "annotations", "_meta"]);
    let strings =
        |members: &[&Option<Json>]| members.iter().all(|member| member.as_ref().is_some_and(Json::is_string));
    let is_block = match kind.as_ref().and_then(Json::text).as_deref() {
        Some("text") => strings(&[&text]),
        Some("image" | "audio") => strings(&[&data, &mime_type]),
        Some("resource") => resource.is_some_and(|resource| resource.is_object()),
        Some("resource_link") => strings(&[&uri, &name]),
        _ => false,
    };
    if !is_block {
        as_text(&block)
    } else if uri.is_some() || [annotations, meta].iter().flatten().any(Json::is_null) {
        without_nulls(&block)
    } else {
        block
    }
}

fn as_text(value: &Json) -> Json {
    Object::new().text("type", "text").raw("text", &text_of(value)).finish()
}

/// A string as it is, and any other value as a string of indented JSON.
fn text_of(value: &Json) -> Json {
    if value.is_string() { value.clone() } else { Json::of(&readable(value)) }
}
