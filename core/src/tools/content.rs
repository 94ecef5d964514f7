//! Reads a tool's result into the text and media that one provider can take.

use serde_json::Value;

use super::{Format, Media};
use crate::Json;
use crate::wire::content::{ToolResult, with_blocks};

/// A result as the text and media that one provider can take.
pub(super) struct Content {
    pub parts: Vec<Part>,
    pub failed: bool,
}

pub(super) enum Part {
    Text(String),
    Media(Media),
}

impl Content {
    pub(super) fn read(result: &Json, format: Format) -> Self {
        Self::read_noting_media(result, format, |_| {})
    }

    /// All of a result's text, and the blocks that some provider would take as media.
    pub(super) fn text_and_media(result: &Json) -> (String, Vec<Json>) {
        let mut media = Vec::new();
        let mut content = Self::read_noting_media(result, Format::Mcp, |block| media.push(block));
        content.parts.retain(|part| matches!(part, Part::Text(_)));
        (content.text(), media)
    }

    fn read_noting_media(result: &Json, format: Format, mut note: impl FnMut(Json)) -> Self {
        let ToolResult { blocks, structured, is_error } = match ToolResult::read(result) {
            read if read.blocks.as_ref().is_some_and(|blocks| !blocks.is_empty()) => read,
            _ => ToolResult::read(&with_blocks(result.clone())),
        };
        let mut content = Self { parts: Vec::new(), failed: is_error };
        for block in blocks.unwrap_or_default() {
            if content.add(&block, format).is_none() {
                // Links, and kinds of block yet to be invented, read well enough as JSON.
                content.parts.push(Part::Text(block.to_string()));
            } else if let Some(Part::Media(_)) = content.parts.last() {
                note(block);
            }
        }
        let structured = structured.filter(|structured| !content.repeats(structured));
        content.parts.extend(structured.map(|structured| Part::Text(structured.to_string())));
        content
    }

    fn add(&mut self, block: &Json, format: Format) -> Option<()> {
        let string = |value: Option<Json>| Some(value?.text()?.into_owned());
        let failed = self.failed;
        let binary = |mime: Option<String>, data: Option<Json>| {
            Some(
                Media::read(mime.as_deref(), &data?.text()?, format, failed)
                    .map_or_else(Part::Text, Part::Media),
            )
        };
        let [kind, text, data, mime, resource] = block.pick(["type", "text", "data", "mimeType", "resource"]);
        let part = match kind?.text()?.as_ref() {
            "text" => Part::Text(string(text)?),
            "image" | "audio" => binary(string(mime), data)?,
            "resource" => {
                let [uri, mime, text, blob] = resource?.pick(["uri", "mimeType", "text", "blob"]);
                let mime = string(mime);
                let kind = mime.as_ref().map(|mime| format!(" ({mime})")).unwrap_or_default();
                let body = string(text).map(Part::Text).or_else(|| binary(mime, blob))?;
                self.parts.push(Part::Text(format!("Resource {}{kind}:", string(uri).unwrap_or_default())));
                body
            }
            _ => return None,
        };
        self.parts.push(part);
        Some(())
    }

    /// Whether a text block already says `structured`: as JSON, or as the value of its only member,
    /// which is how the SDKs wrap a plain return value.
    fn repeats(&self, structured: &Json) -> bool {
        let Ok(whole) = serde_json::from_str::<Value>(structured.as_str()) else { return false };
        let wrapped = whole
            .as_object()
            .filter(|members| members.len() == 1)
            .and_then(|members| members.get("result").or_else(|| members.get("content")));
        self.parts.iter().any(|part| {
            let Part::Text(text) = part else { return false };
            wrapped.is_some_and(|wrapped| wrapped == text.as_str())
                || serde_json::from_str::<Value>(text)
                    .is_ok_and(|said| said == whole || Some(&said) == wrapped)
        })
    }

    /// Says in words that the tool failed, for providers that have no flag for it.
    pub(super) fn marked(mut self) -> Self {
        match self.parts.first_mut() {
            _ if !self.failed => {}
            Some(Part::Text(text)) if text.starts_with("Error") => {}
            Some(Part::Text(text)) => text.insert_str(0, "Error: "),
            _ => self.parts.insert(0, Part::Text("Error: the tool failed.".into())),
        }
        self
    }

    pub(super) fn media(&self) -> impl Iterator<Item = (usize, &Media)> {
        (1..).zip(self.parts.iter().filter_map(|part| match part {
            Part::Media(media) => Some(media),
            Part::Text(_) => None,
        }))
    }

    /// All the text, with a pointer in the place of each attachment.
    pub(super) fn text(&self) -> String {
        let mut number = 0;
        let lines = self.parts.iter().map(|part| match part {
            Part::Text(text) => std::borrow::Cow::from(text),
            Part::Media(media) => {
                number += 1;
                format!("[Attachment {number} ({}) follows]", media.mime).into()
            }
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}
