//! Writes JSON objects around raw values, which are copied but not scanned again.

use serde::Serialize;

use super::Json;

/// A JSON object being written, member by member.
#[derive(Debug)]
#[must_use]
pub struct Object(String);

impl Default for Object {
    fn default() -> Self {
        Self::new()
    }
}

impl Object {
    /// An empty object.
    pub fn new() -> Self {
        let mut text = String::with_capacity(128);
        text.push('{');
        Self(text)
    }

    /// The members of `object`, but for those under the given keys.
    pub fn without(object: &Json, keys: &[&str]) -> Self {
        let kept = object.members().into_iter().filter(|(key, _)| !keys.contains(&key.as_str()));
        kept.fold(Self::new(), |object, (key, value)| object.raw(&key, &value))
    }

    /// Adds a value that is already JSON.
    pub fn raw(self, key: &str, value: &Json) -> Self {
        self.key(key).append(value.as_str())
    }

    /// Adds a value if there is one.
    pub fn optional(self, key: &str, value: Option<&Json>) -> Self {
        match value {
            Some(value) => self.raw(key, value),
            None => self,
        }
    }

    /// Adds a string.
    pub fn text(self, key: &str, value: &str) -> Self {
        self.key(key).quote(value)
    }

    /// Adds anything that serde can write.
    pub fn value(self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.raw(key, &Json::of(value))
    }

    /// Adds every member of another object; any other value adds nothing.
    pub fn extend(self, object: &Json) -> Self {
        match object.inside_braces() {
            "" => self,
            members => self.comma().append(members),
        }
    }

    /// Closes the object.
    pub fn finish(self) -> Json {
        Json::trusted(self.append("}").0)
    }

    fn comma(self) -> Self {
        if self.0.len() > 1 { self.append(",") } else { self }
    }

    fn key(self, key: &str) -> Self {
        self.comma().quote(key).append(":")
    }

    fn quote(self, text: &str) -> Self {
        if text.bytes().any(|byte| matches!(byte, b'"' | b'\\' | 0..0x20)) {
            self.append(Json::of(text).as_str())
        } else {
            self.append("\"").append(text).append("\"")
        }
    }

    fn append(mut self, text: &str) -> Self {
        // The spare room keeps a closing brace from doubling a large buffer.
        self.0.reserve(text.len() + 16);
        self.0.push_str(text);
        self
    }
}
