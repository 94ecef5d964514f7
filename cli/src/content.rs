//! Results as text for a person. What is not text is described, and `--json` has all of it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use console::style;
use indusagi_mcp::{Error, ErrorCode, Json};

use crate::failure::Done;
use crate::output::{block, json_text, line, plain};

pub(crate) fn tool_result(result: &Json) -> String {
    let [content, structured] = result.pick(["content", "structuredContent"]);
    match (content.unwrap_or_default().elements(), structured) {
        (blocks, Some(structured)) if blocks.is_empty() => json_text(&structured, true),
        (blocks, _) => blocks.iter().map(content_block).collect::<Vec<_>>().join("\n"),
    }
}

pub(crate) fn messages(prompt: &Json) -> String {
    let show = |message: &Json| {
        let [role, content] = message.pick(["role", "content"]);
        let role = style(format!("{}:", line(&plain(role)))).bold();
        format!("{role} {}", content_block(&content.unwrap_or_default()))
    };
    prompt.get("messages").unwrap_or_default().elements().iter().map(show).collect::<Vec<_>>().join("\n\n")
}

pub(crate) fn resource(contents: &Json) -> String {
    match contents.pick(["text", "blob", "uri", "mimeType"]) {
        [Some(text), ..] if !text.is_null() => block(&plain(Some(text))),
        [_, blob, uri, media_type] => binary(&plain(uri), media_type, blob),
    }
}

/// A resource's text or blob, exactly.
pub(crate) fn bytes(contents: &Json) -> Done<Vec<u8>> {
    match contents.pick(["text", "blob"]) {
        [Some(text), _] if !text.is_null() => Ok(plain(Some(text)).into_bytes()),
        [_, blob] => STANDARD.decode(plain(blob)).map_err(|error| {
            Error::new(ErrorCode::ProtocolError, format!("the resource's blob is not base64: {error}")).into()
        }),
    }
}

fn content_block(one: &Json) -> String {
    match &*plain(one.get("type")) {
        "text" => block(&plain(one.get("text"))),
        kind @ ("image" | "audio") => binary(kind, one.get("mimeType"), one.get("data")),
        "resource" => resource(&one.get("resource").unwrap_or_default()),
        "resource_link" => line(&format!("[link: {}]", plain(one.get("uri")))),
        _ => json_text(one, true),
    }
}

fn binary(what: &str, media_type: Option<Json>, base64: Option<Json>) -> String {
    let size = plain(base64).trim_end_matches('=').len() * 3 / 4;
    let media_type = Some(plain(media_type)).filter(|text| !text.is_empty());
    line(&format!("[{what}: {}, {size} bytes]", media_type.as_deref().unwrap_or("binary")))
}
