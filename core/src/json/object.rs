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
        Self::with_capacity(128)
    }

    pub(crate) fn with_capacity(bytes: usize) -> Self {
        let mut text = String::with_capacity(bytes);
        text.push('{');
        Self(text)
    }

    /// The members of `object`, but for those under the given keys.
    pub fn without(object: &Json, keys: &[&str]) -> Self {
        Self::new().extend_without(object, keys)
    }

    pub(crate) fn extend_without(self, object: &Json, keys: &[&str]) -> Self {
        let kept = object.members().into_iter().filter(|(key, _)| !keys.contains(&key.as_str()));
        kept.fold(self, |object, (key, value)| object.raw(&key, &value))
    }

    /// Adds a value that is already JSON.
    #[inline]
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
    #[inline]
    pub fn text(self, key: &str, value: &str) -> Self {
        self.key(key).quote(value)
    }

    /// Adds anything that serde can write.
    pub fn value(self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        self.raw(key, &Json::of(value))
    }

    #[inline(always)]
    pub(crate) fn number(self, key: &str, value: u64) -> Self {
        self.key(key).append(itoa::Buffer::new().format(value))
    }

    /// Adds an object whose members are written in place.
    #[inline]
    pub(crate) fn nested(self, key: &str, members: impl FnOnce(Self) -> Self) -> Self {
        members(self.key(key).append("{")).append("}")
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

    #[inline(always)]
    fn comma(self) -> Self {
        if self.0.ends_with('{') { self } else { self.append(",") }
    }

    /// Inlined, a literal key is checked at compile time and copied without a call.
    #[inline(always)]
    fn key(self, key: &str) -> Self {
        self.comma().quote(key).append(":")
    }

    #[inline(always)]
    fn quote(self, text: &str) -> Self {
        if text.bytes().any(|byte| matches!(byte, b'"' | b'\\' | 0..0x20)) {
            self.escape(text)
        } else {
            self.append("\"").append(text).append("\"")
        }
    }

    #[cold]
    fn escape(self, text: &str) -> Self {
        self.append(Json::of(text).as_str())
    }

    #[inline(always)]
    fn append(mut self, text: &str) -> Self {
        if text.len() > self.0.capacity() - self.0.len() {
            // The spare room keeps what follows a large value from doubling the buffer.
            self.0.reserve(text.len() + 512);
        }
        self.0.push_str(text);
        self
    }
}
