//! What becomes of each keyword in a strict mode.

use serde_json::Value;

use super::Provider;
use crate::schema::Node;
use crate::tools::ledger::Ledger;
use crate::tools::pattern;
use crate::tools::respell::describe;

/// Keywords that give a value its structure, and that have a strict form.
const STRUCTURE: [&str; 12] = [
    "type",
    "enum",
    "const",
    "properties",
    "required",
    "additionalProperties",
    "unevaluatedProperties",
    "items",
    "$ref",
    "allOf",
    "anyOf",
    "oneOf",
];

/// Keywords that have no strict form, and without which a model could not write some valid arguments.
pub(super) const BARRED: [&str; 6] =
    ["patternProperties", "prefixItems", "then", "else", "dependentSchemas", "dependencies"];

/// The bounds that OpenAI enforces and Anthropic does not.
const BOUNDS: [&str; 9] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

/// Other keywords that only narrow the values down, so that they can be left to the server.
const CHECKS: [&str; 12] = [
    "pattern",
    "format",
    "not",
    "uniqueItems",
    "contains",
    "minContains",
    "maxContains",
    "unevaluatedItems",
    "minProperties",
    "maxProperties",
    "propertyNames",
    "dependentRequired",
];

const FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

/// Whether a keyword has a say in which values are valid.
pub(super) fn constrains(keyword: &str) -> bool {
    [&STRUCTURE[..], &BARRED, &BOUNDS, &CHECKS].iter().any(|keywords| keywords.contains(&keyword))
}

impl Provider {
    /// Of a node whose structure has been taken out, what the provider takes. The description tells the model
    /// the rest.
    pub(super) fn sift(self, node: Node, ledger: &mut Ledger) -> Node {
        let (mut kept, mut notes) = (Node::new(), Vec::new());
        let is_typed = node.contains_key("type");
        for (keyword, value) in node {
            let length = ledger.enter(&keyword);
            match keyword.as_str() {
                _ if self.takes(&keyword, &value, is_typed) => drop(kept.insert(keyword, value)),
                "default" if value.is_null() => {}
                "default" | "examples" => notes.push(note(&keyword, &value)),
                _ if constrains(&keyword) => {
                    ledger.lose(format_args!(
                        "strict mode does not enforce this {keyword}; the description now gives it"
                    ));
                    notes.push(note(&keyword, &value));
                }
                _ => ledger.lose(format_args!("{keyword} is dropped: strict mode does not take it")),
            }
            ledger.path.truncate(length);
        }
        notes.iter().for_each(|note| describe(&mut kept, note));
        kept
    }

    fn takes(self, keyword: &str, value: &Value, is_typed: bool) -> bool {
        let text = value.as_str().unwrap_or_default();
        match (self, keyword) {
            (_, "type" | "enum" | "title" | "description") => true,
            (_, "pattern") => pattern::is_simple(text),
            (_, "format") => FORMATS.contains(&text) || self == Self::Anthropic && text == "uri",
            (Self::OpenAi, _) => BOUNDS.contains(&keyword),
            (Self::Anthropic, "minItems") => value.as_u64().is_some_and(|count| count <= 1),
            (Self::Anthropic, _) => keyword == "default" && is_typed,
        }
    }
}

fn note(keyword: &str, value: &Value) -> String {
    match (keyword, value) {
        ("pattern", Value::String(source)) => pattern::in_words(source),
        _ => format!("{keyword}: {value}"),
    }
}
