//! From a file to JSON: bounded reading, UTF-8, comments and trailing commas.

use std::io::{self, Read};
use std::path::Path;

use jsonc_parser::ast::Value;
use jsonc_parser::errors::{ParseError, ParseErrorKind};
use jsonc_parser::{CollectOptions, ParseOptions, ParseStringErrorKind};

use super::report::Flaw;
use crate::json::Object;
use crate::{Json, sys};

/// The most that is read from a file, and the most that its variables may add.
pub(super) const MAX_BYTES: usize = 16 << 20;

const JSON_WITH_COMMENTS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub(super) fn read_text(path: &Path) -> Result<String, Flaw> {
    let bytes = read_bytes(path).map_err(|error| Flaw::new(format_args!("cannot be read: {error}")))?;
    if bytes.len() > MAX_BYTES {
        return Err(Flaw::new(format_args!("is larger than {} MiB", MAX_BYTES >> 20)));
    }
    match String::from_utf8(bytes) {
        Ok(text) if text.contains('\0') => {
            Err(Flaw::new("has NUL bytes, as UTF-16 does; save it again as UTF-8"))
        }
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        Err(_) => Err(Flaw::new("is not UTF-8 text; save it again as UTF-8")),
    }
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    sys::open_without_waiting(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(super) fn parse(text: &str) -> Result<Json, Flaw> {
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &JSON_WITH_COMMENTS);
    let value = parsed.map_err(|error| explain(&error))?.value.ok_or_else(|| Flaw::new("is empty"))?;
    Json::parse(plain(&value).into_bytes()).map_err(Flaw::new)
}

/// Numbers keep their spelling, since `3.10` in `args` is not `3.1`, and repeated keys stay.
fn plain(value: &Value<'_>) -> Json {
    match value {
        Value::StringLit(text) => Json::of(&text.value),
        Value::NumberLit(number) => Json::trusted(number.value.to_owned()),
        Value::BooleanLit(flag) => Json::of(&flag.value),
        Value::NullKeyword(_) => Json::null(),
        Value::Array(array) => Json::array(array.elements.iter().map(plain)),
        Value::Object(object) => {
            let members = object.properties.iter();
            members.fold(Object::new(), |all, one| all.raw(one.name.as_str(), &plain(&one.value))).finish()
        }
    }
}

fn explain(error: &ParseError) -> Flaw {
    let why = match error.kind() {
        ParseErrorKind::String(
            ParseStringErrorKind::InvalidEscape
            | ParseStringErrorKind::ExpectedFourHexDigits
            | ParseStringErrorKind::InvalidEscapeInDoubleQuoteString,
        ) => r"a backslash starts an escape in JSON; in a path, write \\ or / instead".to_owned(),
        // The parser's own message would quote part of the value.
        ParseErrorKind::String(ParseStringErrorKind::InvalidUnicodeEscapeSequence(_)) => {
            r"a \u escape is not a whole character".to_owned()
        }
        ParseErrorKind::UnexpectedToken | ParseErrorKind::UnexpectedWord => {
            "this is not JSON; names and strings need straight double quotes, and nothing but comments \
             may stand around the outer braces"
                .to_owned()
        }
        other => other.to_string().to_lowercase(),
    };
    Flaw { position: Some((error.line_display(), error.column_display())), ..Flaw::new(why) }
}
