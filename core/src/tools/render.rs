//! Tool results as the messages that each provider expects after a model's calls.

use serde_json::{Value, json};

use super::content::{Content, Part};
use super::media::{PDF, audio_format};
use super::{Format, cut, framework};
use crate::json::Object;
use crate::wire::content::{text_block, text_result};
use crate::{Error, ErrorCode, Json, Result};

/// How one of a model's calls ended.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Outcome {
    /// The provider's id of the call. Only Gemini has calls without one.
    pub id: Option<String>,
    /// The name that the model called. Only Gemini needs it.
    pub name: Option<String>,
    /// The tool's result, or the text of the error that stands in for it.
    pub result: Result<Json, String>,
}

impl Outcome {
    /// The end of the call that the model made with this id and name.
    pub fn new(id: Option<String>, name: Option<String>, result: Result<Json, String>) -> Self {
        Self { id, name, result }
    }
}

/// The messages to append to a conversation for all the calls of one turn, as a JSON array.
///
/// A turn is rendered at once because Anthropic and Gemini want its results in one message, and OpenAI
/// wants them all before the user message that carries their media. Media that the provider would refuse
/// become a note. No text is cut, unless its pool has a [`result_budget`](crate::PoolOptions::result_budget).
pub fn render(format: Format, outcomes: &[Outcome]) -> Result<Json> {
    let (mut results, mut attachments) = (Vec::new(), Vec::new());
    for (index, outcome) in outcomes.iter().enumerate() {
        let invalid = |why: &str| Error::new(ErrorCode::InvalidParameters, format!("calls[{index}] {why}"));
        let id = || outcome.id.as_deref().ok_or_else(|| invalid("needs the id that the model gave it"));
        let result = match &outcome.result {
            Ok(result) if result.is_object() => cut(result).unwrap_or_else(|| result.clone()),
            Ok(_) => return Err(invalid("needs a tool's result, or an error")),
            Err(message) => text_result(message, true),
        };
        let read = || Content::read(&result, format);
        results.push(match format {
            Format::Mcp => result.clone(),
            Format::Framework => framework::message(&result, read()),
            Format::OpenAi => openai(id()?, read(), &mut attachments).into(),
            Format::OpenAiResponses => responses(id()?, read()).into(),
            Format::Anthropic => anthropic(id()?, &read()).into(),
            Format::Gemini => {
                let name =
                    outcome.name.as_deref().ok_or_else(|| invalid("needs the name that was called"))?;
                gemini(outcome.id.as_deref(), name, &read(), &mut attachments)
            }
        });
    }
    let user = |key: &str, parts: Vec<Json>| {
        (!parts.is_empty()).then(|| Object::new().text("role", "user").raw(key, &Json::array(parts)).finish())
    };
    Ok(match format {
        Format::Mcp | Format::Framework | Format::OpenAiResponses => Json::array(results),
        Format::OpenAi => Json::array(results.into_iter().chain(user("content", attachments))),
        Format::Anthropic => Json::array(user("content", results)),
        Format::Gemini => Json::array(user("parts", results).into_iter().chain(user("parts", attachments))),
    })
}

/// A Chat Completions tool message holds only text, so media follow in a user message.
fn openai(id: &str, content: Content, attachments: &mut Vec<Json>) -> Value {
    let content = content.marked();
    for (number, media) in content.media() {
        let label = format!("Attachment {number} of the result of tool call {id}:");
        attachments.push(text_block(&label));
        attachments.push(Json::from(match audio_format(&media.mime) {
            Some(format) => {
                json!({"type": "input_audio", "input_audio": {"data": media.data, "format": format}})
            }
            None if media.mime == PDF => {
                json!({"type": "file", "file": {"filename": "result.pdf", "file_data": media.url()}})
            }
            None => json!({"type": "image_url", "image_url": {"url": media.url()}}),
        }));
    }
    json!({"role": "tool", "tool_call_id": id, "content": content.text()})
}

fn responses(id: &str, content: Content) -> Value {
    let content = content.marked();
    let part = |part: &Part| match part {
        Part::Text(text) => json!({"type": "input_text", "text": text}),
        Part::Media(media) if media.mime == PDF => {
            json!({"type": "input_file", "filename": "result.pdf", "file_data": media.url()})
        }
        Part::Media(media) => json!({"type": "input_image", "image_url": media.url(), "detail": "auto"}),
    };
    let output: Value = match content.media().next() {
        Some(_) => content.parts.iter().map(part).collect(),
        None => content.text().into(),
    };
    json!({"type": "function_call_output", "call_id": id, "output": output})
}

fn anthropic(id: &str, content: &Content) -> Value {
    let block = |part: &Part| match part {
        // The API refuses a text block with nothing to read.
        Part::Text(text) if text.trim().is_empty() => None,
        Part::Text(text) => Some(json!({"type": "text", "text": text})),
        Part::Media(media) => Some(json!({
            "type": if media.mime == PDF { "document" } else { "image" },
            "source": {"type": "base64", "media_type": media.mime, "data": media.data},
        })),
    };
    let mut blocks: Vec<_> = content.parts.iter().filter_map(block).collect();
    if blocks.is_empty() && content.failed {
        blocks.push(json!({"type": "text", "text": "The tool failed."}));
    }
    json!({"type": "tool_result", "tool_use_id": id, "content": blocks, "is_error": content.failed})
}

/// Media follow in a content of their own. Gemini 3 refuses them beside a response, and Gemini 2 inside one.
fn gemini(id: Option<&str>, name: &str, content: &Content, attachments: &mut Vec<Json>) -> Json {
    for (number, media) in content.media() {
        let label = format!("Attachment {number} of the result of {}:", id.unwrap_or(name));
        attachments.push(json!({"text": label}).into());
        attachments.push(json!({"inlineData": {"mimeType": media.mime, "data": media.data}}).into());
    }
    let response = Object::new().text(if content.failed { "error" } else { "output" }, &content.text());
    let call = Object::new().optional("id", id.map(Json::of).as_ref()).text("name", name);
    Object::new().raw("functionResponse", &call.raw("response", &response.finish()).finish()).finish()
}
