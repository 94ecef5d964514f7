//! Schema conversion. The input chooses keywords and values, since random text is rarely a schema.

use jsonschema::Draft;
use serde_json::{Value, json};

use crate::Json;
use crate::schema::{self, Validator};

const NAMES: [&str; 3] = ["a", "b", "$ref"];
const TYPES: [&str; 7] = ["object", "array", "string", "integer", "number", "null", "boolean"];
const REFERENCES: [&str; 7] =
    ["#", "#/$defs/a", "#/$defs/b", "#/properties/a", "#/anyOf/0", "#/items", "#/definitions/a"];
const HOLD_ONE: [&str; 8] =
    ["items", "additionalProperties", "not", "if", "then", "else", "contains", "unevaluatedProperties"];
const HOLD_LIST: [&str; 5] = ["anyOf", "oneOf", "allOf", "prefixItems", "items"];
const HOLD_MAP: [&str; 4] = ["properties", "$defs", "definitions", "patternProperties"];
const HOLD_DATA: [&str; 10] = [
    "const",
    "enum",
    "default",
    "minimum",
    "maxItems",
    "minLength",
    "required",
    "type",
    "properties",
    "$ref",
];
/// Keywords that draft 4 lacks, and `$ref`, beside which older drafts read no other.
const NEWER: [&str; 9] =
    ["$ref", "const", "contains", "if", "then", "else", "prefixItems", "unevaluatedProperties", "$defs"];

struct Choices<'a>(std::slice::Iter<'a, u8>);

impl Choices<'_> {
    /// Zero once the input has run out, which ends every recursion.
    fn below(&mut self, count: usize) -> usize {
        self.0.next().map_or(0, |byte| usize::from(*byte) % count)
    }

    fn pick(&mut self, names: &[&str]) -> String {
        names[self.below(names.len())].to_owned()
    }

    fn several<T, C: FromIterator<T>>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> C {
        (0..self.below(4)).map(|_| make(self)).collect()
    }

    fn data(&mut self, depth: usize) -> Value {
        match self.below(if depth == 0 { 5 } else { 7 }) {
            0 => Value::Null,
            1 => true.into(),
            2 => self.below(3).into(),
            3 => 0.5.into(),
            4 => self.pick(&NAMES).into(),
            5 => self.several(|choices| choices.data(depth - 1)),
            _ => self.several(|choices| (choices.pick(&NAMES), choices.data(depth - 1))),
        }
    }

    fn schema(&mut self, depth: usize) -> Value {
        match self.below(8) {
            7 => (self.below(2) == 0).into(),
            _ => self.several(|choices| choices.keyword(depth)),
        }
    }

    fn keyword(&mut self, depth: usize) -> (String, Value) {
        match self.below(if depth == 0 { 6 } else { 10 }) {
            0 => ("type".into(), self.pick(&TYPES).into()),
            1 => ("type".into(), self.several(|choices| choices.pick(&TYPES))),
            2 => ("$ref".into(), self.pick(&REFERENCES).into()),
            3 => ("required".into(), self.several(|choices| choices.pick(&NAMES))),
            4 => (self.pick(&HOLD_DATA), self.data(2)),
            5 => ("title".into(), json!("")),
            6 => (self.pick(&HOLD_ONE), self.schema(depth - 1)),
            7 => (self.pick(&HOLD_LIST), self.several(|choices| choices.schema(depth - 1))),
            _ => (
                self.pick(&HOLD_MAP),
                self.several(|choices| (choices.pick(&NAMES), choices.schema(depth - 1))),
            ),
        }
    }
}

/// Any JSON converts, to a bounded size, and a conversion accepts whatever a valid original accepts.
pub fn schema(input: &[u8]) {
    let mut choices = Choices(input.iter());
    let value = Json::from(choices.data(2));
    let written = choices.schema(6);
    let is_current = indusagi_mcp_validator::compile(&written, Draft::Draft202012).is_ok();
    let original = Json::from(written);
    // Any other schema is checked by an older draft. That passes over the newer keywords, which a conversion keeps.
    let is_valid =
        is_current || !NEWER.iter().any(|keyword| original.as_str().contains(&format!("\"{keyword}\"")));
    let accepted =
        is_valid && Validator::new(&original).is_ok_and(|validator| validator.check(&value).is_ok());
    for conversion in [schema::convert, schema::convert_input, schema::normalize] {
        let converted = conversion(&original);
        assert!(converted.is_object() && converted.as_str().len() < 4 << 20, "{original}");
        if accepted {
            let verdict = Validator::new(&converted).map(|validator| validator.check(&value));
            assert_eq!(verdict, Ok(Ok(())), "{original} accepts {value}, but {converted} does not");
        }
    }
}
