//! The two ways of reading JSON that can fail. They stand apart from `json` because an [`Error`] holds JSON.

use bytes::Bytes;
use serde::Deserialize;

use crate::limits::DEEPEST;
use crate::{Error, ErrorCode, Json, Result};

impl Json {
    /// Checks `text`. Invalid UTF-8 and halves of surrogate pairs become U+FFFD.
    pub fn parse(text: impl Into<Bytes>) -> Result<Self> {
        Self::scan(text.into(), DEEPEST, |_, _| {})
            .map_err(|fault| Error::new(ErrorCode::InvalidParameters, fault.to_string()))
    }

    /// Reads a typed value. The error names the field and what it should be, never what it was.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        serde_json::from_str(self.as_str()).or_else(|_| {
            // Tracking the path costs time, so only a failure is read again with it.
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(self.as_str()))
                .map_err(explain)
        })
    }
}

fn explain(error: serde_path_to_error::Error<serde_json::Error>) -> Error {
    let message = error.inner().to_string();
    let message = message.rsplit_once(" at line ").map_or(&*message, |(message, _)| message);
    let message = match message.rfind(", expected ") {
        Some(at) if message.starts_with("invalid ") => &message[at + 2..],
        _ => message,
    };
    let message = match message {
        "expected f64" => "expected a number",
        "expected u16" | "expected u32" | "expected u64" | "expected usize" => {
            "expected a whole number, from 0 up"
        }
        "expected a nonzero usize" => "expected a whole number, from 1 up",
        _ => message,
    };
    let message = match error.path().to_string().as_str() {
        "." => message.to_owned(),
        path => format!("{path}: {message}"),
    };
    Error::new(ErrorCode::InvalidParameters, message)
}
