//! Turns whatever a handler returned into the protocol's result.

use super::definition::without_nulls;
use crate::json::Object;
use crate::schema::Validator;
use crate::wire::content::{RESULT_KEYS, is_block, readable, text_result};
use crate::{Error, ErrorCode, Json, Result};

const MAX_COMPLETIONS: usize = 100;
const BLOCK_TYPES: [&str; 5] = ["text", "image", "audio", "resource", "resource_link"];

pub(super) fn failure(message: &str) -> Json {
    text_result(message, true)
}

/// A value is a result if its `content` holds only blocks and strings, and it has no key that a result lacks.
/// With `isError`, one of the two is enough. Any other value is data, and is sent whole.
pub(super) fn tool(returned: &Json, output: Option<&Validator>) -> Json {
    let ([content, structured, is_error, meta, _, _], has_others) =
        returned.sift(["content", "structuredContent", "isError", "_meta", "resultType", "details"]);
    let [content, structured] = [content, structured].map(|member| member.filter(|value| !value.is_null()));
    let items = match &content {
        Some(content) => content.is_array().then(|| content.elements()),
        None => structured.as_ref().map(|_| Vec::new()),
    };
    let is_error = is_error.filter(|flag| items.is_some() && matches!(flag.as_str(), "true" | "false"));
    let blocks = items.and_then(|items| {
        // Beside a real block, an item of an unknown type is taken for a newer kind of block.
        let is_typed =
            |item: &Json| item.is_string() || item.get("type").is_some_and(|kind| kind.is_string());
        let are_typed = items.iter().all(is_typed);
        let (blocks, were_blocks): (Vec<_>, Vec<_>) = items.into_iter().map(block).unzip();
        let are_blocks = were_blocks.is_empty() || were_blocks.contains(&true) && are_typed;
        let signs = [are_blocks, !has_others, is_error.is_some()];
        (signs.iter().filter(|sign| **sign).count() >= 2).then_some(blocks)
    });
    let others = match blocks {
        Some(_) if has_others => Object::without(returned, &[&RESULT_KEYS[..], &["details"]].concat()),
        _ => Object::new(),
    };
    let (content, structured, is_error, meta) = match blocks {
        Some(blocks) => {
            let blocks = if blocks.is_empty() { structured.iter().map(as_text).collect() } else { blocks };
            (Json::array(blocks), structured, is_error, meta.filter(Json::is_object))
        }
        None => {
            let structured = output.map(|_| returned.clone());
            (Json::array([as_text(returned)]), structured, is_error.filter(Json::is_true), None)
        }
    };
    if let Some(output) = output.filter(|_| !is_error.as_ref().is_some_and(Json::is_true)) {
        let checked = structured
            .as_ref()
            .map_or(Err("structuredContent is missing".to_owned()), |value| output.check(value));
        if let Err(problem) = checked {
            return failure(&format!("Error: the tool's result does not fit its output schema: {problem}"));
        }
    }
    others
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
        Object::new().raw("role", &role).raw("content", &block(content.unwrap_or(message)).0).finish()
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

/// A content block as it is. Anything else becomes text, which no client can refuse. With it comes whether
/// the item was meant as a block: it is a string, or names a block's type.
fn block(item: Json) -> (Json, bool) {
    if !is_block(&item) {
        let is_known = |kind: Json| kind.text().is_some_and(|kind| BLOCK_TYPES.contains(&&*kind));
        return (as_text(&item), item.is_string() || item.get("type").is_some_and(is_known));
    }
    let has_nulls = memchr::memmem::find(item.as_str().as_bytes(), b"null").is_some() && {
        let [uri, annotations, meta] = item.pick(["uri", "annotations", "_meta"]);
        uri.is_some() || [annotations, meta].iter().flatten().any(Json::is_null)
    };
    (if has_nulls { without_nulls(&item) } else { item }, true)
}

fn as_text(value: &Json) -> Json {
    Object::new().text("type", "text").raw("text", &text_of(value)).finish()
}

/// A string as it is, and any other value as a string of indented JSON.
fn text_of(value: &Json) -> Json {
    if value.is_string() { value.clone() } else { Json::of(&readable(value)) }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn sent(returned: &Value) -> Value {
        tool(&returned.clone().into(), None).decode().unwrap()
    }

    fn text(text: &str) -> Value {
        json!({"type": "text", "text": text})
    }

    #[test]
    fn a_record_that_resembles_a_result_is_sent_whole() {
        for record in [
            json!({"title": "T", "content": [{"id": 1}], "total": 1}),
            json!({"content": [{"id": 1}], "details": "d"}),
            json!({"content": [{"type": "paragraph"}], "details": "d"}),
            json!({"content": [{"type": "row", "id": 1}, {"type": "row", "id": 2}]}),
            json!({"content": [], "total": 0}),
            json!({"role": "assistant", "content": [text("a")]}),
            json!({"structuredContent": {}, "id": 1}),
            json!({"content": "a", "structuredContent": {}}),
            json!({"title": "T", "content": [1], "isError": false}),
        ] {
            assert_eq!(sent(&record), json!({"content": [text(&format!("{record:#}"))]}));
        }
    }

    #[test]
    fn a_result_stays_one_and_a_failure_stays_a_failure() {
        let result = json!({"content": [text("a"), "b"], "details": 1, "structuredContent": null});
        assert_eq!(sent(&result), json!({"content": [text("a"), text("b")]}));
        let newer = json!({"content": [text("a"), {"type": "chart"}]});
        assert_eq!(sent(&newer), json!({"content": [text("a"), text("{\n  \"type\": \"chart\"\n}")]}));
        let with_code = json!({"content": [text("a")], "isError": true, "code": 7});
        assert_eq!(sent(&with_code), with_code);
        assert_eq!(
            sent(&json!({"content": [1], "isError": true})),
            json!({"content": [text("1")], "isError": true})
        );
        assert_eq!(sent(&json!({"content": [1], "isError": true, "code": 7}))["isError"], true);
    }
}
