//! The names of the options, for code that must know them all. An option is declared once, as a field.

use serde::de::value::Error;
use serde::de::{self, DeserializeOwned, Deserializer, Visitor};

/// The options that hold a function in Python and Node, each with the type of event that it takes.
pub const CALLBACKS: &[(&str, &str)] = &[
    ("logger", "log"),
    ("onProgress", "progress"),
    ("onElicitation", "elicitation"),
    ("onSampling", "sampling"),
    ("onEvent", "event"),
    ("onSignIn", "signIn"),
    ("tokenStore", "tokenStore"),
    ("embed", "embed"),
];

/// The JSON names of a struct's fields, aliases included.
pub fn names<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut names: &[&str] = &[];
    let _ = T::deserialize(Asking(&mut names));
    names
}

/// Has no data. It only notes the fields that a struct asks it for.
struct Asking<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for Asking<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(de::Error::custom("no data"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
