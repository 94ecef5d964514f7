//! What a model is shown of a call: text and images, which is all that agent loops pass on.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Number;

use crate::json::Object;
use crate::tools::{Format, Media};
use crate::wire::content::{ToolResult, readable, text_block};
use crate::{Error, ErrorCode, Json, ToolOutput};

const PREVIEW_LINES: usize = 4;
const PREVIEW_CHARS: usize = 500;
const ABORTED: &str = "Tool execution aborted";

/// `{content, isError}` for whatever a client returned. A block that is neither text nor an image
/// that every provider takes is described in text.
pub fn show_result(result: &Json, output: ToolOutput) -> Json {
    if let Some(start) = crate::tools::cut(result) {
        // A preview of it would leave a gap before the notice's offset.
        return show_result(&start, ToolOutput::Full);
    }
    let ToolResult { blocks, structured, is_error } = ToolResult::read(result);
    let whole = |value: &Json| vec![text_block(&cut(&readable(value), output))];
    let blocks = match (blocks, structured) {
        (None, _) => whole(result),
        (Some(blocks), Some(structured)) if blocks.is_empty() => whole(&structured),
        (Some(blocks), _) => blocks.iter().map(|block| show_block(block, output, is_error)).collect(),
    };
    Object::new().raw("content", &Json::array(blocks)).value("isError", &is_error).finish()
}

/// The partial result that reports a progress notification.
pub fn progress_update(progress: &Json) -> Json {
    let [done, total, message] = progress.pick(["progress", "total", "message"]);
    let number = |value: Option<Json>| value?.decode::<Number>().ok()?.as_f64();
    let mut text = format!("Progress: {}", number(done).unwrap_or_default());
    text.extend(number(total).map(|total| format!("/{total}")));
    text.extend(message.as_ref().and_then(Json::text).map(|message| format!(" {message}")));
    outcome(&text, progress, false)
}

/// Why a call has no result.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(tag = "reason", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are those of `Error`")]
pub enum Failure {
    /// The client failed with an [`Error`].
    McpError { message: String, code: String, server_name: Option<String>, tool_name: Option<String> },
    /// The client was not connected.
    NotConnected { server_name: String, tool_name: String },
    /// The caller had given up before the call.
    AlreadyAborted { server_name: String, tool_name: String },
    /// The caller gave up during the call.
    Aborted,
    /// The client failed in some other way.
    Exception { message: String },
}

impl Failure {
    /// `{content, details, isError: true}`.
    pub fn show(self) -> Json {
        let plain =
            |text: &str, error: &str| outcome(text, &Object::new().text("error", error).finish(), true);
        let coded = |code, message: String, server, tool| {
            Self::from(&Error::new(code, message).on_server(server).on_tool(tool)).show()
        };
        match self {
            Self::McpError { message, code, server_name, tool_name } => {
                let details = Object::new().text("error", &message).text("code", &code);
                let details = details.value("serverName", &server_name).value("toolName", &tool_name);
                outcome(&format!("MCP Error: {message}"), &details.finish(), true)
            }
            Self::NotConnected { server_name, tool_name } => coded(
                ErrorCode::NotConnected,
                format!("MCP server {server_name} not connected"),
                server_name,
                tool_name,
            ),
            Self::AlreadyAborted { server_name, tool_name } => {
                coded(ErrorCode::Timeout, ABORTED.into(), server_name, tool_name)
            }
            Self::Aborted => plain(ABORTED, "Aborted"),
            Self::Exception { message } => plain(&format!("Error: {message}"), &message),
        }
    }
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        Self::McpError {
            message: error.message().into(),
            code: Json::of(&error.code()).text().unwrap_or_default().into_owned(),
            server_name: error.server_name().map(String::from),
            tool_name: error.tool_name().map(String::from),
        }
    }
}

fn outcome(text: &str, details: &Json, is_error: bool) -> Json {
    Object::new()
        .raw("content", &Json::array([text_block(text)]))
        .raw("details", details)
        .value("isError", &is_error)
        .finish()
}

fn cut(text: &str, output: ToolOutput) -> Cow<'_, str> {
    if output == ToolOutput::Full {
        return text.into();
    }
    let mut breaks = memchr::memchr_iter(b'\n', text.as_bytes());
    let last_break = breaks.nth(PREVIEW_LINES - 1);
    let lines = &text[..last_break.unwrap_or(text.len())];
    let shown = lines.char_indices().nth(PREVIEW_CHARS).map_or(lines, |(end, _)| &lines[..end]);
    match last_break {
        Some(_) => format!("{shown}\n... ({} more lines)", breaks.count() + 1).into(),
        None if shown.len() < text.len() => format!("{shown}...").into(),
        None => text.into(),
    }
}

fn string(value: &Option<Json>) -> Option<Cow<'_, str>> {
    value.as_ref()?.text()
}

/// `[{title}: {fact}, {fact}]`
fn note<const N: usize>(title: &str, facts: [Option<Cow<'_, str>>; N]) -> String {
    format!("[{title}: {}]", facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

fn size(base64: &Option<Json>) -> Option<Cow<'static, str>> {
    Some(format!("{} bytes", string(base64)?.trim_end_matches('=').len() * 3 / 4).into())
}

fn show_block(block: &Json, output: ToolOutput, failed: bool) -> Json {
    let [kind, text, data, mime, resource, uri, name, description] =
        block.pick(["type", "text", "data", "mimeType", "resource", "uri", "name", "description"]);
    let noted = |note: String| text_block(&cut(&note, output));
    match (string(&kind).as_deref(), string(&text), resource) {
        (Some("text"), Some(text), _) => text_block(&cut(&text, output)),
        (Some("image"), ..) if let Some(base64) = string(&data) => {
            match Media::read(string(&mime).as_deref(), &base64, Format::Framework, failed) {
                Ok(Media { mime, data }) if mime.starts_with("image/") => {
                    Object::new().text("type", "image").text("data", &data).text("mimeType", &mime).finish()
                }
                Ok(other) => noted(note("File", [Some(other.mime.into()), size(&data)])),
                Err(text) => noted(text),
            }
        }
        (Some("audio"), ..) => noted(note("Audio", [string(&mime), size(&data)])),
        (Some("resource_link"), ..) => {
            noted(note("Resource link", [&uri, &name, &mime, &description].map(string)))
        }
        (Some("resource"), _, Some(resource)) => {
            let [uri, mime, text, blob] = resource.pick(["uri", "mimeType", "text", "blob"]);
            let heading = note("Resource", [string(&uri), string(&mime), size(&blob)]);
            match string(&text) {
                Some(text) => text_block(&format!("{}\n{}", cut(&heading, output), cut(&text, output))),
                None => noted(heading),
            }
        }
        _ => noted(block.as_str().into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB";

    fn shown(result: Value) -> Value {
        show_result(&result.into(), ToolOutput::Preview).decode::<Value>().unwrap()["content"].take()
    }

    #[test]
    fn a_preview_is_four_lines_and_five_hundred_characters() {
        let preview = |text: &str| cut(text, ToolOutput::Preview).into_owned();
        let long = "é".repeat(500);
        assert_eq!(preview("1\n2\n3\n4"), "1\n2\n3\n4");
        assert_eq!(preview("1\n2\n3\n4\n5\n6"), "1\n2\n3\n4\n... (2 more lines)");
        assert_eq!(preview(&long), long);
        assert_eq!(preview(&format!("{long}x")), format!("{long}..."));
        assert_eq!(preview(&format!("{long}x\n2\n3\n4\n5")), format!("{long}\n... (1 more lines)"));
        assert_eq!(cut(&long.repeat(2), ToolOutput::Full), long.repeat(2));
    }

    #[test]
    fn no_block_is_dropped() {
        let image = json!({"type": "image", "data": PNG, "mimeType": "image/png"});
        let content = json!([
            image,
            {"type": "audio", "data": "AAA=", "mimeType": "audio/wav"},
            {"type": "resource", "resource": {"uri": "a:1", "text": "hi"}},
            {"type": "resource", "resource": {"uri": "a:2", "mimeType": "x/y", "blob": "AAAA"}},
            {"type": "resource_link", "uri": "a:3", "name": "three"},
            {"type": "hologram"},
        ]);
        let text = |text| json!({"type": "text", "text": text});
        let expected = json!([
            image,
            text("[Audio: audio/wav, 2 bytes]"),
            text("[Resource: a:1]\nhi"),
            text("[Resource: a:2, x/y, 3 bytes]"),
            text("[Resource link: a:3, three]"),
            text(r#"{"type":"hologram"}"#),
        ]);
        assert_eq!(shown(json!({"content": content})), expected);
    }

    #[test]
    fn an_image_is_one_that_a_provider_takes_or_a_note() {
        let image = |data| json!([{"type": "image", "data": data, "mimeType": "image/jpeg"}]);
        assert_eq!(shown(json!({"content": image(PNG)}))[0]["mimeType"], "image/png");
        for (result, why) in [
            (json!({"content": image(PNG), "isError": true}), "in a failed result"),
            (json!({"content": image("iVBORw0KGgoAAAANSUhEUgAAAAgAACMo")}), "8 by 9000 pixels"),
            (json!({"content": image("AAAA")}), "not of that type"),
        ] {
            assert!(shown(result)[0]["text"].as_str().unwrap().contains(why), "{why}");
        }
    }

    #[test]
    fn a_result_with_no_blocks_is_shown_as_its_data() {
        assert_eq!(shown(json!("plain"))[0]["text"], "plain");
        assert_eq!(shown(json!({"a": 1}))[0]["text"], "{\n  \"a\": 1\n}");
        assert_eq!(shown(json!({"content": [], "structuredContent": [1]}))[0]["text"], "[\n  1\n]");
    }
}
