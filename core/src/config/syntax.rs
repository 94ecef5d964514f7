//! From a file to JSON: bounded reading, UTF-8, comments and trailing commas, or TOML.

use std::io::{self, Read};
use std::path::Path;

use jsonc_parser::ast::Value;
use jsonc_parser::cst::CstRootNode;
use jsonc_parser::errors::{ParseError, ParseErrorKind};
use jsonc_parser::{CollectOptions, ParseOptions, ParseStringErrorKind};
use toml::de::{DeTable, DeValue};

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
    read_marked_text(path).map(|text| text.trim_start_matches('\u{feff}').to_owned())
}

/// With its byte order mark, if it has one.
pub(super) fn read_marked_text(path: &Path) -> Result<String, Flaw> {
    let bytes = read_bytes(path).map_err(|error| Flaw::new(format_args!("cannot be read: {error}")))?;
    if bytes.len() > MAX_BYTES {
        return Err(Flaw::new(format_args!("is larger than {} MiB", MAX_BYTES >> 20)));
    }
    match String::from_utf8(bytes) {
        Ok(text) if text.contains('\0') => {
            Err(Flaw::new("has NUL bytes, as UTF-16 does; save it again as UTF-8"))
        }
        Ok(text) => Ok(text),
        Err(_) => Err(Flaw::new("is not UTF-8 text; save it again as UTF-8")),
    }
}

fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    sys::open_without_waiting(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(super) fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"))
}

pub(super) fn parse_file(path: &Path, text: &str) -> Result<Json, Flaw> {
    if is_toml(path) { parse_toml(text) } else { parse(text) }
}

/// A tree that keeps every comment and space.
pub(super) fn parse_to_edit(text: &str) -> Result<CstRootNode, Flaw> {
    CstRootNode::parse(text, &JSON_WITH_COMMENTS).map_err(|error| explain(&error))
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

fn parse_toml(text: &str) -> Result<Json, Flaw> {
    let table = DeTable::parse(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start));
        let position = before.map(|before| {
            (before.matches('\n').count() + 1, before.chars().rev().take_while(|letter| *letter != '\n').count() + 1)
        });
        // The error as a whole would quote the line, which may hold a secret.
        let line = before.and_then(|before| text[before.rfind('\n').map_or(0, |at| at + 1)..].lines().next());
        let why = match error.message() {
            _ if line.is_some_and(|line| line.contains(['\u{a0}', '“', '”', '‘', '’'])) => {
                "the line has a no-break space or a curly quote; type a plain one instead"
            }
            why if why.contains("escape") || why.contains("unicode value") => {
                r"a backslash starts an escape between double quotes; put a path in single quotes, or write \\"
            }
            why => why,
        };
        Flaw { position, ..Flaw::new(format_args!("this is not TOML: {why}")) }
    })?;
    Json::parse(from_toml(&DeValue::Table(table.into_inner())).into_bytes()).map_err(Flaw::new)
}

/// What JSON has no form for, such as a date or `inf`, becomes its text.
fn from_toml(value: &DeValue<'_>) -> Json {
    let number =
        |text: &str| Json::parse(text.trim_start_matches('+').to_owned()).unwrap_or_else(|_| Json::of(text));
    match value {
        DeValue::String(text) => Json::of(text),
        DeValue::Integer(whole) => i128::from_str_radix(whole.as_str(), whole.radix())
            .map_or_else(|_| number(&whole.to_string()), |whole| Json::of(&whole)),
        DeValue::Float(fraction) => number(fraction.as_str()),
        DeValue::Boolean(flag) => Json::of(flag),
        DeValue::Datetime(time) => Json::of(&time.to_string()),
        DeValue::Array(array) => Json::array(array.iter().map(|element| from_toml(element.get_ref()))),
        DeValue::Table(table) => {
            Json::object(table.iter().map(|(key, value)| (key.get_ref(), from_toml(value.get_ref()))))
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
