//! JSON kept as text. Payloads cross the engine as slices of the bytes that arrived,
//! so unknown fields and large numbers survive, and nothing is parsed twice.

mod long;
mod object;
mod scan;
mod slices;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use bytes::Bytes;
use bytestring::ByteString;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;

pub use self::long::{Part, Parted};
pub use self::object::Object;
pub(crate) use self::scan::{Child, Fault};
use crate::limits::DEEPEST;

/// One valid JSON value as text, with no space around it. Cloning and slicing share the bytes.
///
/// Equality compares the text. With serde it works through `serde_json` only.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Json(ByteString);

impl Json {
    /// Like [`Json::parse`], and shows the outer values to `visit` on the way, with the text that
    /// their ranges refer to. The same ranges suit [`Json::slice`] on the result.
    pub(crate) fn scan(
        mut bytes: Bytes,
        max_depth: usize,
        mut visit: impl FnMut(&str, Child),
    ) -> Result<Self, Fault> {
        if bytes.trim_ascii().len() < bytes.len() {
            bytes = bytes.slice_ref(bytes.trim_ascii());
        }
        let text = ByteString::try_from(bytes.clone())
            .unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned().into());
        let lone_surrogates = scan::scan(text.as_bytes(), max_depth, |child| visit(&text, child))?;
        if lone_surrogates.is_empty() {
            return Ok(Self(text));
        }
        let mut mended = String::from(&*text);
        for at in lone_surrogates {
            mended.replace_range(at..at + 6, "\\ufffd");
        }
        Ok(Self::trusted(mended))
    }

    /// Writes a value. One that JSON cannot hold, such as a map with compound keys, becomes `null`.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        serde_json::to_string(value).map_or_else(|_| Self::null(), Self::trusted)
    }

    /// Wraps a literal, which the caller vouches for.
    pub const fn from_static(text: &'static str) -> Self {
        Self(ByteString::from_static(text))
    }

    /// `null`.
    pub const fn null() -> Self {
        Self::from_static("null")
    }

    /// `{}`.
    pub const fn empty_object() -> Self {
        Self::from_static("{}")
    }

    /// An array of the given values.
    pub fn array<T: std::borrow::Borrow<Self>>(elements: impl IntoIterator<Item = T>) -> Self {
        let mut text = String::from("[");
        for element in elements {
            if text.len() > 1 {
                text.push(',');
            }
            text.push_str(element.borrow().as_str());
        }
        Self::trusted(text + "]")
    }

    pub(crate) fn object(members: impl IntoIterator<Item = (impl AsRef<str>, Self)>) -> Self {
        members.into_iter().fold(Object::new(), |all, (key, value)| all.raw(key.as_ref(), &value)).finish()
    }

    pub(crate) fn trusted(text: String) -> Self {
        Self(text.into())
    }

    pub(crate) fn slice(&self, range: Range<usize>) -> Self {
        self.0.get(range).map_or_else(Self::null, |part| Self(self.0.slice_ref(part)))
    }

    /// A copy that does not keep alive the larger buffer that this is a slice of.
    pub(crate) fn detached(&self) -> Self {
        Self::trusted(self.as_str().to_owned())
    }

    /// The JSON text.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The JSON text, without a copy.
    pub fn into_bytes(self) -> Bytes {
        self.0.into_bytes()
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        self.as_str() == "null"
    }

    /// Whether this is `true`.
    pub fn is_true(&self) -> bool {
        self.as_str() == "true"
    }

    /// Whether this is an object.
    pub fn is_object(&self) -> bool {
        self.0.starts_with('{')
    }

    /// Whether this is an array.
    pub fn is_array(&self) -> bool {
        self.0.starts_with('[')
    }

    pub(crate) fn is_string(&self) -> bool {
        self.0.starts_with('"')
    }

    /// The content of a string.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        unquote(&self.0)
    }

    /// A member of an object; the last, if the key is repeated. Each call scans the object.
    pub fn get(&self, key: &str) -> Option<Self> {
        let [value] = self.pick([key]);
        value
    }

    /// Several members of an object, in one scan.
    pub fn pick<const N: usize>(&self, keys: [&str; N]) -> [Option<Self>; N] {
        self.sift(keys).0
    }

    /// As [`pick`](Self::pick), and whether the object has any other member.
    #[doc(hidden)]
    pub fn sift<const N: usize>(&self, keys: [&str; N]) -> ([Option<Self>; N], bool) {
        let mut values = [const { None }; N];
        let has_others = self.sift_into(&keys, &mut values);
        (values, has_others)
    }

    /// Not generic, so that the scanner is compiled for it only once.
    fn sift_into(&self, keys: &[&str], values: &mut [Option<Self>]) -> bool {
        let mut has_others = false;
        self.visit_children(|key, value| {
            match keys.iter().position(|wanted| Some(*wanted) == key.as_deref()) {
                Some(at) => values[at] = Some(self.slice(value)),
                None => has_others = true,
            }
        });
        has_others
    }

    /// The members of an object, in order; none for any other value.
    pub fn members(&self) -> Vec<(String, Self)> {
        let mut members = Vec::new();
        self.visit_children(|key, value| {
            members.extend(key.map(|key| (key.into_owned(), self.slice(value))))
        });
        members
    }

    /// The elements of an array; none for any other value.
    pub fn elements(&self) -> Vec<Self> {
        let mut elements = Vec::new();
        if self.is_array() {
            self.visit_children(|_, value| elements.push(self.slice(value)));
        }
        elements
    }

    /// The members of an object as text; empty for any other value.
    pub(crate) fn inside_braces(&self) -> &str {
        self.0.strip_prefix('{').and_then(|text| text.strip_suffix('}')).map_or("", str::trim_ascii)
    }

    fn visit_children(&self, mut visit: impl FnMut(Option<Cow<'_, str>>, Range<usize>)) {
        // The text is known to be valid, and builders wrap it in only a few more levels.
        let _ = scan::scan(self.0.as_bytes(), usize::MAX, |child| {
            if child.depth == 1 {
                visit(child.name(&self.0), child.value);
            }
        });
    }
}

impl Child {
    #[inline]
    pub(crate) fn name<'a>(&self, text: &'a str) -> Option<Cow<'a, str>> {
        if self.key_has_escapes {
            return unquote(text.get(self.key.clone())?);
        }
        text.get(self.key.start + 1..self.key.end.checked_sub(1)?).map(Cow::Borrowed)
    }
}

fn unquote(text: &str) -> Option<Cow<'_, str>> {
    let inner = text.strip_prefix('"')?.strip_suffix('"')?;
    if inner.contains('\\') {
        serde_json::from_str(text).ok().map(Cow::Owned)
    } else {
        Some(Cow::Borrowed(inner))
    }
}

impl Default for Json {
    fn default() -> Self {
        Self::null()
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        Self::of(&value)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(&self.0).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        Self::scan(String::from(text).into(), DEEPEST, |_, _| {}).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn broken_text_is_mended_and_whole_pairs_are_kept() {
        let json = Json::parse(&b"[\"a\xff\", \"\\ud800 \\udc00 \\ud83d\\ude00 \\\\ud800\"]"[..]).unwrap();
        assert_eq!(json.decode::<[String; 2]>().unwrap(), ["a\u{fffd}", "\u{fffd} \u{fffd} 😀 \\ud800"]);
    }

    #[test]
    fn members_keep_their_number_text() {
        let json = Json::parse(r#" {"i\u0064": 123456789012345678901234567890, "x": {"id": 1}} "#).unwrap();
        assert_eq!(json.get("id").unwrap().as_str(), "123456789012345678901234567890");
        assert_eq!(
            Object::without(&json, &["id"]).text("q\"", "\n").finish().as_str(),
            r#"{"x":{"id": 1},"q\"":"\n"}"#
        );
    }

    #[test]
    fn a_decoding_error_names_the_field_but_not_its_value() {
        let json = Json::from_static(r#"{"env":"hunter2, expected nothing"}"#);
        let error = json.decode::<std::collections::HashMap<String, Vec<u8>>>().unwrap_err();
        assert_eq!(error.message(), "env: expected a sequence");
    }
}
