//! A tool's result and its content blocks, read once for every view that shows them to a model.

use std::borrow::Cow;

use serde_json::Value;

use crate::Json;
use crate::json::Object;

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
