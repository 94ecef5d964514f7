//! Checks values against a schema, in any common dialect, without fetching anything.

use std::collections::HashMap;

use jsonschema::{Draft, ValidationError};
use serde_json::Value;

use super::document::{Address, Document, Place, Resolver};
use crate::{Error, ErrorCode, Json, Result};

/// The validator recurses once for each schema that applies to one value through another.
const MAX_CHAIN: usize = 48;
const MAX_MESSAGE_CHARS: usize = 500;

/// A compiled schema. `format` is an annotation, as the current draft has it.
#[derive(Debug)]
pub(crate) struct Validator(jsonschema::Validator);

impl Validator {
    pub(crate) fn new(schema: &Json) -> Result<Self> {
        let unusable = |why: String| {
            Error::new(ErrorCode::SchemaConversionError, format!("the schema cannot be used: {why}"))
        };
        let document = Document::read(schema);
        if document.incomplete {
            return Err(unusable("it nests deeper than 128 levels, or has a number out of range".into()));
        }
        if !chains_are_short(&document.resolver()) {
            return Err(unusable(format!("its $refs form a loop, or a chain of more than {MAX_CHAIN}")));
        }
        let mut root = document.root().clone();
        let stated = root.as_object_mut().and_then(|root| root.shift_remove("$schema"));
        let build = |draft| indusagi_mcp_validator::compile(&root, draft);
        // Schemas often use an older draft's tuples or bounds without saying so.
        let built = build(draft(stated.as_ref().and_then(Value::as_str).unwrap_or_default()))
            .or_else(|error| build(Draft::Draft7).or_else(|_| build(Draft::Draft4)).map_err(|_| error));
        built.map(Self).map_err(|error| unusable(describe(&error)))
    }

    /// The error names the first wrong field and the rule that it breaks, but never its value.
    pub(crate) fn check(&self, value: &Json) -> Result<(), String> {
        let value: Value = serde_json::from_str(value.as_str())
            .map_err(|_| "the value nests deeper than 128 levels, or has a number out of range")?;
        if self.0.is_valid(&value) {
            Ok(())
        } else {
            self.0.validate(&value).map_err(|error| describe(&error))
        }
    }
}

fn draft(uri: &str) -> Draft {
    let known = [
        ("draft-04", Draft::Draft4),
        ("draft-06", Draft::Draft6),
        ("draft-07", Draft::Draft7),
        ("2019-09", Draft::Draft201909),
    ];
    known.into_iter().find(|(name, _)| uri.contains(name)).map_or(Draft::Draft202012, |(_, draft)| draft)
}

fn describe(error: &ValidationError<'_>) -> String {
    let rule = error.masked_with("the value");
    let text = match error.instance_path().as_str().trim_start_matches('/') {
        "" => rule.to_string(),
        field => format!("{field}: {rule}"),
    };
    text.chars().take(MAX_MESSAGE_CHARS).collect()
}

fn chains_are_short<'a>(resolver: &Resolver<'a>) -> bool {
    // A reference that only the validator can follow may join two chains, so few are allowed.
    let opaque = |place: &Place<'a>| {
        let reference = place.schema.get("$ref").and_then(Value::as_str);
        reference.is_some_and(|reference| resolver.follow(*place, reference).is_none())
            || place.schema.get("$dynamicRef").is_some()
    };
    let mut lengths = HashMap::new();
    resolver.root().descendants().filter(opaque).count() <= MAX_CHAIN
        && resolver
            .root()
            .descendants()
            .all(|place| chain(resolver, place, MAX_CHAIN, &mut lengths).is_some())
}

/// The longest chain from `place`, unless it is longer than `room`.
fn chain<'a>(
    resolver: &Resolver<'a>,
    place: Place<'a>,
    room: usize,
    lengths: &mut HashMap<Address, usize>,
) -> Option<usize> {
    if let Some(&length) = lengths.get(&place.address()) {
        return (length <= room).then_some(length);
    }
    let mut next = Vec::new();
    for (keyword, value) in place.schema.as_object().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("$ref", Value::String(reference)) => next.extend(resolver.follow(place, reference)),
            ("allOf" | "anyOf" | "oneOf", Value::Array(list)) => {
                next.extend(list.iter().map(|part| place.enter(part)))
            }
            ("dependentSchemas" | "dependencies", Value::Object(named)) => {
                next.extend(named.values().map(|part| place.enter(part)))
            }
            ("not" | "if" | "then" | "else", part) => next.push(place.enter(part)),
            _ => {}
        }
    }
    let mut longest = 0;
    for part in next {
        longest = longest.max(1 + chain(resolver, part, room.checked_sub(1)?, lengths)?);
    }
    lengths.insert(place.address(), longest);
    Some(longest)
}
