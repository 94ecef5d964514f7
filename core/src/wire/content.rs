//! A tool's result and its content blocks, read once for every view that shows them to a model.

use std::borrow::Cow;

use serde_json::Value;

use crate::Json;
use crate::json::Object;

/// The members that the protocol gives a tool's result.
pub(crate) const RESULT_KEYS: [&str; 5] = ["content", "structuredContent", "isError", "_meta", "resultType"];

/// The members of a tool's result that anything acts on.
pub(crate) struct ToolResult {
    /// `None` if the result has no array of them.
    pub blocks: Option<Vec<Json>>,
    pub structured: Option<Json>,
    pub is_error: bool,
}

impl ToolResult {
    pub(crate) fn read(result: &Json) -> Self {
        let [content, structured, is_error] = result.pick(["content", "structuredContent", "isError"]);
        Self {
            blocks: content.filter(Json::is_array).map(|content| content.elements()),
            structured: structured.filter(|value| !value.is_null()),
            is_error: is_error.is_some_and(|flag| flag.is_true()),
        }
    }
}

/// The result, with blocks for what it says elsewhere: in the `toolResult` of the protocol's first draft, in
/// a `content` that is no list, or in members of the server's own. Callers look only at the blocks.
/// A question or a task is not yet a result, and stays as it is.
pub(crate) fn with_blocks(result: Json) -> Json {
    let present = |value: Option<Json>| value.filter(|value| !value.is_null());
    let [content, old, kind, task, structured] =
        result.pick(["content", "toolResult", "resultType", "task", "structuredContent"]).map(present);
    if kind.is_some_and(|kind| kind.as_str() != r#""complete""#)
        || task.is_some_and(|task| task.get("taskId").is_some())
        || says_all(content.as_ref(), structured.is_some(), old.is_some())
    {
        return result;
    }
    let said = match (content, old) {
        (Some(content), _) if !content.is_array() => Some(content),
        (_, Some(old)) => return in_place_of_content(&result, Some(old), "toolResult"),
        // An SDK may put an empty list beside whatever a handler returned.
        (_, None) => None,
    };
    in_place_of_content(&result, said, "content")
}

/// Makes blocks of `said`, the value under `key`, and of all members that a result does not have.
fn in_place_of_content(result: &Json, said: Option<Json>, key: &str) -> Json {
    let as_text = |value: &Json| text_block(&value.text().unwrap_or(value.as_str().into()));
    let others = Object::without(result, &[&RESULT_KEYS[..], &[key]].concat()).finish();
    let mut own = ToolResult::read(result);
    let mut blocks = Vec::new();
    if let Some(said) = said {
        let (inner, has_others) = (ToolResult::read(&said), said.sift(RESULT_KEYS).1);
        own.is_error |= inner.is_error;
        match inner.blocks.filter(|blocks| !has_others && blocks.iter().all(is_block)) {
            Some(inside) => (blocks, own.structured) = (inside, own.structured.or(inner.structured)),
            None => blocks.push(if is_block(&said) { said } else { as_text(&said) }),
        }
    } else if others == Json::empty_object() {
        return result.clone();
    }
    blocks.extend((others != Json::empty_object()).then(|| as_text(&others)));
    Object::without(result, &["content", "structuredContent", "isError"])
        .raw("content", &Json::array(blocks))
        .optional("structuredContent", own.structured.as_ref())
        .value("isError", &own.is_error)
        .finish()
}

/// Whether a result with this `content` needs no more blocks: it has some, or has an empty list beside
/// `structuredContent` and no `toolResult`.
pub(super) fn says_all(content: Option<&Json>, is_structured: bool, has_old: bool) -> bool {
    let list = content.and_then(|content| content.as_str().strip_prefix('['));
    list.is_some_and(|rest| !rest.trim_ascii_start().starts_with(']') || is_structured && !has_old)
}

/// Whether it is a content block of a known kind, with all that this kind needs.
pub(crate) fn is_block(value: &Json) -> bool {
    let [kind, text, data, mime_type, resource, uri, name] =
        value.pick(["type", "text", "data", "mimeType", "resource", "uri", "name"]);
    let strings =
        |members: &[&Option<Json>]| members.iter().all(|member| member.as_ref().is_some_and(Json::is_string));
    match kind.as_ref().and_then(Json::text).as_deref() {
        Some("text") => strings(&[&text]),
        Some("image" | "audio") => strings(&[&data, &mime_type]),
        Some("resource") => resource.is_some_and(|resource| resource.is_object()),
        Some("resource_link") => strings(&[&uri, &name]),
        _ => false,
    }
}

/// A string's content, or indented JSON.
pub(crate) fn readable(value: &Json) -> Cow<'_, str> {
    value.text().unwrap_or_else(|| {
        value.decode::<Value>().map_or(value.as_str().into(), |value| format!("{value:#}").into())
    })
}

pub(crate) fn text_block(text: &str) -> Json {
    Object::new().text("type", "text").text("text", text).finish()
}

/// A result of one text block.
pub(crate) fn text_result(text: &str, is_error: bool) -> Json {
    Object::new().raw("content", &Json::array([text_block(text)])).value("isError", &is_error).finish()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn text(text: &str) -> Value {
        json!({"type": "text", "text": text})
    }

    #[test]
    fn what_a_result_says_outside_its_blocks_becomes_blocks() {
        for (result, blocks, failed) in [
            (json!({"toolResult": {"rows": [1]}}), json!([text(r#"{"rows":[1]}"#)]), false),
            (json!({"toolResult": false, "content": []}), json!([text("false")]), false),
            (json!({"toolResult": {"content": [text("no")], "isError": true}}), json!([text("no")]), true),
            (json!({"toolResult": {"content": [7]}}), json!([text(r#"{"content":[7]}"#)]), false),
            (json!({"content": "hi", "page": 2}), json!([text("hi"), text(r#"{"page":2}"#)]), false),
            (json!({"content": [], "rows": [1]}), json!([text(r#"{"rows":[1]}"#)]), false),
            (json!({"content": text("hi")}), json!([text("hi")]), false),
            (
                json!({"content": null, "error": "no", "isError": true}),
                json!([text(r#"{"error":"no"}"#)]),
                true,
            ),
        ] {
            let mended: Value = with_blocks(result.clone().into()).decode().unwrap();
            assert_eq!((&mended["content"], &mended["isError"]), (&blocks, &json!(failed)), "{result}");
            assert_eq!(mended.get("toolResult"), result.get("toolResult"));
        }
    }

    #[test]
    fn a_result_that_hides_nothing_is_untouched() {
        for result in [
            json!({}),
            json!({"structuredContent": {"a": 1}, "_meta": {}}),
            json!({"content": [], "isError": false, "_meta": {}}),
            json!({"content": [], "structuredContent": {}, "own": 1}),
            json!({"resultType": "input_required", "inputRequests": {}}),
            json!({"task": {"taskId": "1"}}),
            json!({"content": [text("a")], "toolResult": 1}),
        ] {
            assert_eq!(with_blocks(result.clone().into()), result.into());
        }
    }
}
