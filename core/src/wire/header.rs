//! The HTTP headers that mirror a request's body, and how their values are written.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderName, HeaderValue};
use serde_json::Value;

use crate::json::Json;

pub(crate) const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub(crate) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub(crate) const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub(crate) const NAME: HeaderName = HeaderName::from_static("mcp-name");

const ANNOTATION: &str = "x-mcp-header";

/// The member of `params` that `Mcp-Name` mirrors for a method.
pub(crate) fn name_key(method: &str) -> Option<&'static str> {
    match method {
        "tools/call" | "prompts/get" => Some("name"),
        "resources/read" => Some("uri"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => Some("taskId"),
        _ => None,
    }
}

/// Any text as a header value: as it is where that is safe, else wrapped Base64.
pub(crate) fn encode(text: &str) -> HeaderValue {
    let plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && wrapped(text).is_none();
    let value = if plain { text.to_owned() } else { format!("=?base64?{}?=", STANDARD.encode(text)) };
    // Either form is printable ASCII, which cannot be refused.
    HeaderValue::try_from(value).unwrap_or(HeaderValue::from_static(""))
}

/// The text that a header value stands for; `None` if it is malformed.
pub(crate) fn decode(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let text = value.to_str().ok()?.trim();
    match wrapped(text) {
        Some(base64) => String::from_utf8(STANDARD.decode(base64).ok()?).ok().map(Cow::Owned),
        None => Some(Cow::Borrowed(text)),
    }
}

fn wrapped(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

/// The arguments that a tool's schema asks to have mirrored as `Mcp-Param-*`, each with its path.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct ParamHeaders(Vec<(HeaderName, Vec<String>)>);

impl ParamHeaders {
    /// Fails, with the reason, when any annotation is invalid.
    pub(crate) fn from_schema(schema: &Json) -> Result<Self, String> {
        let mut headers = Self::default();
        if schema.as_str().contains(ANNOTATION) {
            headers.collect(&schema.decode().map_err(|error| error.to_string())?, Some(&[]))?;
        }
        Ok(headers)
    }

    /// Every annotated header, with the text of its argument unless that is absent or null.
    pub(crate) fn values(&self, arguments: &Json) -> impl Iterator<Item = (&HeaderName, Option<String>)> {
        self.0.iter().map(|(name, path)| {
            let value = path.iter().try_fold(arguments.clone(), |value, key| value.get(key));
            let text = value.and_then(|value| match value.decode().ok()? {
                Value::String(text) => Some(text),
                Value::Bool(flag) => Some(flag.to_string()),
                Value::Number(number) if number.is_f64() => number.as_f64().map(|number| number.to_string()),
                Value::Number(number) => Some(number.to_string()),
                _ => None,
            });
            (name, text)
        })
    }

    /// `path` is the way from the root while that has led through `properties` alone.
    fn collect(&mut self, schema: &Value, path: Option<&[String]>) -> Result<(), String> {
        if let Value::Array(schemas) = schema {
            return schemas.iter().try_for_each(|schema| self.collect(schema, None));
        }
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            match keyword.as_str() {
                ANNOTATION => self.add(value, schema.get("type"), path)?,
                "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
                    for (key, schema) in value.as_object().into_iter().flatten() {
                        let path = path
                            .filter(|_| keyword == "properties")
                            .map(|path| [path, std::slice::from_ref(key)].concat());
                        self.collect(schema, path.as_deref())?;
                    }
                }
                "const" | "default" | "enum" | "examples" => {}
                _ => self.collect(value, None)?,
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        annotation: &Value,
        kind: Option<&Value>,
        path: Option<&[String]>,
    ) -> Result<(), String> {
        let invalid = |why| format!("{ANNOTATION} {annotation} {why}");
        let path = path
            .filter(|path| !path.is_empty())
            .ok_or_else(|| invalid("is not on a property reached through properties alone"))?;
        let name = annotation
            .as_str()
            .filter(|name| !name.is_empty())
            .and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok());
        let name = name.ok_or_else(|| invalid("is not a header name"))?;
        let is_scalar = |kind: &Value| matches!(kind.as_str(), Some("string" | "integer" | "boolean"));
        let mirrors = kind.is_some_and(|kind| match kind.as_array() {
            Some(kinds) => kinds.iter().all(|kind| is_scalar(kind) || kind == "null"),
            None => is_scalar(kind),
        });
        if !mirrors {
            return Err(invalid("is not on a string, integer or boolean"));
        }
        if self.0.len() >= 256 {
            return Err(invalid("is past the limit of 256 in one tool"));
        }
        if self.0.iter().any(|(other, _)| *other == name) {
            return Err(invalid("is used twice"));
        }
        self.0.push((name, path.to_vec()));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_survives_a_header_and_only_unsafe_text_is_wrapped() {
        for (text, is_wrapped) in [
            ("a b", false),
            ("", false),
            ("=?base64?x", false),
            (" a", true),
            ("é", true),
            ("a\r\nb: c", true),
            ("=?base64?eA==?=", true),
        ] {
            let value = encode(text);
            assert_eq!((value != text, decode(&value).as_deref()), (is_wrapped, Some(text)));
        }
    }

    #[test]
    fn a_property_named_like_the_annotation_is_only_a_property() {
        let schema =
            r#"{"properties":{"x-mcp-header":{"properties":{"n":{"type":"integer","x-mcp-header":"N"}}}}}"#;
        let headers = ParamHeaders::from_schema(&Json::from_static(schema)).unwrap();
        let arguments = Json::from_static(r#"{"x-mcp-header":{"n":4.0}}"#);
        let values: Vec<_> = headers.values(&arguments).map(|(name, text)| (name.as_str(), text)).collect();
        assert_eq!(values, [("mcp-param-n", Some("4".to_owned()))]);
    }
}
