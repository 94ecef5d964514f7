//! Reads the JSON-RPC envelope. Params and results stay raw slices of the message.

use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::code;
use super::content::says_all;
use crate::json::{Fault, Json};
use crate::{Error, ErrorCode, Limits};

/// A request id: a JSON string or number, as it was written.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Id(Json);

impl Id {
    pub(crate) fn new(json: Json) -> Option<Self> {
        json.as_str().starts_with(|first| matches!(first, '"' | '-' | '0'..='9')).then_some(Self(json))
    }

    pub(crate) fn detached(&self) -> Self {
        Self(self.0.detached())
    }

    pub(crate) fn json(&self) -> &Json {
        &self.0
    }

    /// The id as one of our counters. Some servers echo `7` as `"7"` or `7.0`.
    pub(crate) fn number(&self) -> Option<u64> {
        self.0.as_str().parse().ok().or_else(|| {
            let text = self.0.as_str().trim_matches('"');
            text.strip_suffix(".0").unwrap_or(text).parse().ok()
        })
    }
}

/// A JSON-RPC error object.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RpcError {
    pub code: i64,
    #[serde(default)]
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Json>,
}

impl RpcError {
    pub(crate) fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    pub(crate) fn with_data(self, data: Json) -> Self {
        Self { data: Some(data), ..self }
    }

    /// Tells a stateless client which capabilities it `needed`.
    pub(crate) fn missing_capability(message: impl Into<String>, needed: &Json) -> Self {
        let data = Json::object([("requiredCapabilities", needed.clone())]);
        Self::new(code::MISSING_CAPABILITY, message).with_data(data)
    }

    /// An error of any other shape is still an error, and keeps what it said.
    fn read(json: &Json) -> Self {
        json.decode().unwrap_or_else(|_| {
            let message = json.get("message").unwrap_or_else(|| json.clone());
            Self::new(code::INTERNAL_ERROR, message.text().unwrap_or_default()).with_data(json.clone())
        })
    }
}

impl From<RpcError> for Error {
    fn from(error: RpcError) -> Self {
        let code = if error.code == code::INVALID_PARAMS {
            ErrorCode::InvalidParameters
        } else {
            ErrorCode::ServerError
        };
        let message = if error.message.is_empty() { "MCP error" } else { &error.message };
        Self::new(code, message).with_details(Json::of(&error))
    }
}

/// A result, with what the client acts on, noted while the envelope was read.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Reply {
    pub body: Json,
    pub result_type: Option<Json>,
    pub is_error: bool,
    /// It is known to say all in its blocks or its structured content, so it need not be scanned again.
    pub is_readable: bool,
}

/// Absent or null params read as `{}`.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Message {
    Request { id: Id, method: String, params: Json },
    Notification { method: String, params: Json },
    Response { id: Option<Id>, outcome: Result<Reply, RpcError> },
}

/// Text that is no JSON-RPC message, with what could be told about it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Malformed {
    pub id: Option<Id>,
    /// It has a method, so its id is from the sender's own series.
    pub is_request: bool,
    /// The answer that it deserves.
    pub error: RpcError,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Decoded {
    Single(Result<Message, Malformed>),
    /// The elements of an array, each still to be decoded.
    Batch(Vec<Json>),
}

const MAX_BATCH: usize = 10_000;

#[derive(Default)]
struct Envelope {
    version: Option<Range<usize>>,
    id: Option<Range<usize>>,
    method: Option<Range<usize>>,
    params: Option<Range<usize>>,
    result: Option<Range<usize>>,
    error: Option<Range<usize>>,
    result_type: Option<Range<usize>>,
    is_error: Option<Range<usize>>,
    content: Option<Range<usize>>,
    structured: Option<Range<usize>>,
    old_result: Option<Range<usize>>,
    children: usize,
}

pub(crate) fn decode(bytes: Bytes, limits: &Limits) -> Decoded {
    let mut envelope = Envelope::default();
    let scanned = Json::scan(bytes.clone(), limits.max_depth, |text, child| {
        envelope.children += usize::from(child.depth == 1);
        let slot = match (child.depth, child.name(text).as_deref()) {
            (1, Some("jsonrpc")) => &mut envelope.version,
            (1, Some("id")) => &mut envelope.id,
            (1, Some("method")) => &mut envelope.method,
            (1, Some("params")) => &mut envelope.params,
            (1, Some("result")) => &mut envelope.result,
            (1, Some("error")) => &mut envelope.error,
            (2, Some("resultType")) => &mut envelope.result_type,
            (2, Some("isError")) => &mut envelope.is_error,
            (2, Some("content")) => &mut envelope.content,
            (2, Some("structuredContent")) => &mut envelope.structured,
            (2, Some("toolResult")) => &mut envelope.old_result,
            _ => return,
        };
        *slot = Some(child.value);
    });
    match scanned {
        Ok(json) if json.is_array() && (1..=MAX_BATCH).contains(&envelope.children) => {
            Decoded::Batch(json.elements())
        }
        Ok(json) => Decoded::Single(envelope.into_message(&json)),
        Err(fault) => {
            let code =
                if matches!(fault, Fault::Syntax(_)) { code::PARSE_ERROR } else { code::INVALID_REQUEST };
            Decoded::Single(Err(Malformed::salvage(&bytes, RpcError::new(code, fault.to_string()))))
        }
    }
}

impl Envelope {
    fn into_message(self, json: &Json) -> Result<Message, Malformed> {
        let part = |range: Option<Range<usize>>| range.map(|range| json.slice(range));
        let present = |range| part(range).filter(|value| !value.is_null());
        let has_id = self.id.is_some();
        let id = part(self.id).and_then(Id::new);
        let is_request = self.method.is_some();
        let invalid = |why: &str| {
            Err(Malformed { id: id.clone(), is_request, error: RpcError::new(code::INVALID_REQUEST, why) })
        };

        if let Some(method) = part(self.method) {
            let Some(method) = method.text().map(String::from) else {
                return invalid("the method is not a string");
            };
            let params = present(self.params).unwrap_or_else(Json::empty_object);
            if part(self.version).is_none_or(|version| version.as_str() != "\"2.0\"") {
                return invalid("jsonrpc is not \"2.0\"");
            }
            return match id {
                Some(id) => Ok(Message::Request { id, method, params }),
                None if has_id => invalid("the id is neither a string nor a number"),
                None => Ok(Message::Notification { method, params }),
            };
        }
        let outcome = match (present(self.error), self.result) {
            (Some(error), _) => Err(RpcError::read(&error)),
            (None, Some(result)) => {
                let inner = |range: Option<Range<usize>>| {
                    present(range.filter(|range| result.contains(&range.start)))
                };
                let is_error = inner(self.is_error).is_some_and(|flag| flag.is_true());
                let (content, structured) = (inner(self.content), inner(self.structured));
                let is_readable = says_all(content.as_ref(), structured.is_some(), self.old_result.is_some());
                Ok(Reply {
                    result_type: inner(self.result_type),
                    is_error,
                    is_readable,
                    body: json.slice(result),
                })
            }
            (None, None) if json.is_array() => {
                return invalid(&format!("a batch holds from 1 to {MAX_BATCH} messages"));
            }
            (None, None) => return invalid("the message has no method, result or error"),
        };
        Ok(Message::Response { id, outcome })
    }
}

impl Malformed {
    /// Looks for the id in text that is broken or cut short, so that its caller need not wait.
    pub(crate) fn salvage(text: &[u8], error: RpcError) -> Self {
        let mut found = Self { id: None, is_request: false, error };
        let mut rest = text.trim_ascii_start().strip_prefix(b"{").unwrap_or_default();
        let mut depth = 1_usize;
        while let Some((byte, after)) = rest.split_first() {
            rest = match byte {
                b'"' => after_string(after),
                _ => after,
            };
            match byte {
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth = depth.saturating_sub(1),
                b'"' if depth == 1 => {
                    let Some(value) = rest.trim_ascii_start().strip_prefix(b":") else { continue };
                    found.is_request |= after.starts_with(b"method\"");
                    if after.starts_with(b"id\"") {
                        let written =
                            value.get(..memchr::memchr2(b',', b'}', value).unwrap_or(0)).unwrap_or_default();
                        found.id = Json::parse(Bytes::copy_from_slice(written)).ok().and_then(Id::new);
                    }
                }
                _ => {}
            }
            if found.id.is_some() && depth > 1 {
                break;
            }
        }
        found
    }
}

fn after_string(mut text: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', text) {
        if text.get(at) == Some(&b'"') {
            return text.get(at + 1..).unwrap_or_default();
        }
        text = text.get(at + 2..).unwrap_or_default();
    }
    &[]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn single(text: impl Into<Bytes>) -> Result<Message, Malformed> {
        match decode(text.into(), &Limits::default()) {
            Decoded::Single(message) => message,
            Decoded::Batch(_) => panic!("a batch"),
        }
    }

    #[test]
    fn only_the_results_own_flags_are_noted() {
        let text =
            r#"{"result":{"resultType":"task","x":{"isError":true}},"extra":{"isError":true},"id":"7"}"#;
        let Ok(Message::Response { id: Some(id), outcome: Ok(reply) }) = single(text) else { panic!() };
        assert_eq!((id.number(), reply.is_error), (Some(7), false));
        assert_eq!(reply.result_type.unwrap().as_str(), "\"task\"");
    }

    #[test]
    fn the_id_of_an_unreadable_reply_is_recovered_wherever_it_stands() {
        let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
        for text in [
            format!(r#"{{"result":{{"id":1,"x":{deep}}},"id":42}}"#),
            r#"{"id": 42, "result": {"x": NaN, "id": 1}}"#.to_owned(),
            r#"{"note":"\"id\":1,","id":42,"result":{"text":"cut sho"#.to_owned(),
        ] {
            let malformed = single(text).unwrap_err();
            assert_eq!((malformed.id.and_then(|id| id.number()), malformed.is_request), (Some(42), false));
        }
    }

    #[test]
    fn an_error_of_the_wrong_shape_keeps_its_text() {
        let Ok(Message::Response { id: None, outcome: Err(error) }) =
            single(r#"{"id":null,"error":"no way"}"#)
        else {
            panic!()
        };
        assert_eq!(error.message, "no way");
    }
}
