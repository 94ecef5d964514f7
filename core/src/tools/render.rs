//! Tool results as the messages that each provider expects after a model's calls. No text is cut.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use serde_json::{Value, json};

use super::Format;
use crate::json::Object;
use crate::{Error, ErrorCode, Json, Result};

const PDF: &str = "application/pdf";
const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/webp", "image/gif"];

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
/// wants them all before the user message that carries their media.
pub fn render(format: Format, outcomes: &[Outcome]) -> Result<Json> {
    let (mut results, mut attachments) = (Vec::new(), Vec::new());
    for (index, outcome) in outcomes.iter().enumerate() {
        let invalid = |why: &str| Error::new(ErrorCode::InvalidParameters, format!("calls[{index}] {why}"));
        let id = || outcome.id.as_deref().ok_or_else(|| invalid("needs the id that the model gave it"));
        let result = match &outcome.result {
            Ok(result) if result.is_object() => result.clone(),
            Ok(_) => return Err(invalid("needs a tool's result, or an error")),
            Err(message) => json!({"content": [{"type": "text", "text": message}], "isError": true}).into(),
        };
        let read = || Content::read(&result, format);
        results.push(match format {
            Format::Mcp => result.clone(),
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
        Format::Mcp | Format::OpenAiResponses => Json::array(results),
        Format::OpenAi => Json::array(results.into_iter().chain(user("content", attachments))),
        Format::Anthropic => Json::array(user("content", results)),
        Format::Gemini => Json::array(user("parts", [results, attachments].concat())),
    })
}

/// A Chat Completions tool message holds only text, so media follow in a user message.
fn openai(id: &str, content: Content, attachments: &mut Vec<Json>) -> Value {
    let content = content.marked();
    for (number, media) in content.media() {
        let label = format!("Attachment {number} of the result of tool call {id}:");
        attachments.push(json!({"type": "text", "text": label}).into());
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

/// Media go beside the responses, where every Gemini model takes them.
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

/// A result as the text and media that one provider can take.
struct Content {
    parts: Vec<Part>,
    failed: bool,
}

enum Part {
    Text(String),
    Media(Media),
}

struct Media {
    mime: String,
    /// Base64.
    data: String,
}

impl Content {
    fn read(result: &Json, format: Format) -> Self {
        let [blocks, structured, failed] = result.pick(["content", "structuredContent", "isError"]);
        let mut content = Self { parts: Vec::new(), failed: failed.is_some_and(|failed| failed.is_true()) };
        for block in blocks.iter().flat_map(Json::elements) {
            if content.add(&block, format).is_none() {
                // Links, and kinds of block yet to be invented, read well enough as JSON.
                content.parts.push(Part::Text(block.to_string()));
            }
        }
        let structured =
            structured.filter(|structured| !structured.is_null() && !content.repeats(structured));
        content.parts.extend(structured.map(|structured| Part::Text(structured.to_string())));
        content
    }

    fn add(&mut self, block: &Json, format: Format) -> Option<()> {
        let string = |value: Option<Json>| Some(value?.text()?.into_owned());
        let [kind, text, data, mime, resource] = block.pick(["type", "text", "data", "mimeType", "resource"]);
        let part = match kind?.text()?.as_ref() {
            "text" => Part::Text(string(text)?),
            "image" | "audio" => Part::binary(string(mime), string(data)?, format),
            "resource" => {
                let [uri, mime, text, blob] = resource?.pick(["uri", "mimeType", "text", "blob"]);
                let mime = string(mime);
                let kind = mime.as_ref().map(|mime| format!(" ({mime})")).unwrap_or_default();
                let body = string(text)
                    .map(Part::Text)
                    .or_else(|| Some(Part::binary(mime, string(blob)?, format)))?;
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
    fn marked(mut self) -> Self {
        match self.parts.first_mut() {
            _ if !self.failed => {}
            Some(Part::Text(text)) if text.starts_with("Error") => {}
            Some(Part::Text(text)) => text.insert_str(0, "Error: "),
            _ => self.parts.insert(0, Part::Text("Error: the tool failed.".into())),
        }
        self
    }

    fn media(&self) -> impl Iterator<Item = (usize, &Media)> {
        (1..).zip(self.parts.iter().filter_map(|part| match part {
            Part::Media(media) => Some(media),
            Part::Text(_) => None,
        }))
    }

    /// All the text, with a pointer in the place of each attachment.
    fn text(&self) -> String {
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

impl Part {
    /// Media if the provider takes them, else text if that is what they hold, else a note. Never base64 as text.
    fn binary(mime: Option<String>, data: String, format: Format) -> Self {
        let mime =
            mime.as_deref().and_then(|mime| mime.split(';').next()).unwrap_or("application/octet-stream");
        let mime = mime.trim().to_ascii_lowercase().replace("image/jpg", "image/jpeg");
        let packed: Vec<u8> =
            data.bytes().filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=').collect();
        let Ok(bytes) = STANDARD_NO_PAD.decode(packed) else {
            return Self::Text(format!("[{mime} whose data is not valid base64]"));
        };
        let taken = mime == PDF
            || match format {
                Format::OpenAi => IMAGES.contains(&&*mime) || audio_format(&mime).is_some(),
                Format::Gemini => {
                    matches!(&*mime, "image/png" | "image/jpeg" | "image/webp" | "image/heic" | "image/heif")
                        || mime.starts_with("audio/")
                        || mime.starts_with("video/")
                }
                _ => IMAGES.contains(&&*mime),
            };
        if taken && !bytes.is_empty() {
            return Self::Media(Media { mime, data: STANDARD.encode(bytes) });
        }
        let size = bytes.len();
        let is_binary = |c: char| c.is_control() && !c.is_whitespace();
        let text = String::from_utf8(bytes).ok().filter(|text| !text.is_empty() && !text.contains(is_binary));
        Self::Text(
            text.unwrap_or_else(|| format!("[{size} bytes of {mime}, which this model's API cannot take]")),
        )
    }
}

impl Media {
    fn url(&self) -> String {
        format!("data:{};base64,{}", self.mime, self.data)
    }
}

fn audio_format(mime: &str) -> Option<&'static str> {
    match mime {
        "audio/wav" | "audio/x-wav" | "audio/wave" => Some("wav"),
        "audio/mpeg" | "audio/mp3" => Some("mp3"),
        _ => None,
    }
}
