//! A tool's input schema, and the keys that a model is shown in place of those that providers refuse.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::mend::mend;
use super::names::{Claim, PROPERTY};
use crate::Json;
use crate::schema::{Document, required};

/// An input schema as its server sent it, with a stand-in for each key that providers refuse.
#[derive(Debug)]
pub(crate) struct Parameters {
    pub schema: Document,
    /// The length of its text.
    pub bytes: usize,
    aliases: HashMap<String, String>,
    originals: HashMap<String, String>,
}

impl Parameters {
    pub(crate) fn new(schema: &Json) -> Self {
        let (bytes, schema) = (schema.as_str().len(), Document::read(schema));
        let mut keys = BTreeSet::new();
        property_keys(schema.root(), &mut keys);
        let mut aliases = HashMap::new();
        if !keys.iter().all(|key| PROPERTY.fits(key)) {
            let claims: Vec<_> =
                keys.iter().map(|&key| Claim { wanted: key.into(), identity: key.into() }).collect();
            let named = claims.iter().map(|claim| claim.wanted.clone()).zip(PROPERTY.assign(&claims));
            aliases.extend(named.filter(|(key, alias)| key != alias));
        }
        let originals = aliases.iter().map(|(key, alias)| (alias.clone(), key.clone())).collect();
        Self { schema, bytes, aliases, originals }
    }

    /// The key that a model is shown.
    pub(crate) fn alias<'a>(&'a self, key: &'a str) -> &'a str {
        self.aliases.get(key).map_or(key, String::as_str)
    }

    /// The key behind one that a model is shown.
    pub(crate) fn original<'a>(&'a self, alias: &'a str) -> &'a str {
        self.originals.get(alias).map_or(alias, String::as_str)
    }

    /// Undoes the renaming of keys and two habits of models: `null` for an argument that they mean to
    /// omit, and JSON inside a string. A value that the schema's types allow is never touched.
    pub(crate) fn restore(&self, arguments: Json) -> Json {
        mend(&arguments, &self.schema, &self.originals).unwrap_or(arguments)
    }
}

/// Looks inside every value, since a `$ref` may point anywhere. A key too many only reserves a name.
fn property_keys<'a>(value: &'a Value, keys: &mut BTreeSet<&'a str>) {
    match value {
        Value::Object(members) => {
            let declared = members.get("properties").and_then(Value::as_object).into_iter().flatten();
            keys.extend(declared.map(|(key, _)| key.as_str()).chain(required(members)));
            members.values().for_each(|member| property_keys(member, keys));
        }
        Value::Array(elements) => elements.iter().for_each(|element| property_keys(element, keys)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn restored(schema: Value, arguments: &'static str) -> String {
        Parameters::new(&schema.into()).restore(Json::from_static(arguments)).to_string()
    }

    #[test]
    fn a_key_is_renamed_back_only_where_the_schema_declares_it() {
        let schema =
            json!({"properties": {"$top": {}, "free": {"type": "object"}, "rows": {"items": {"$ref": "#"}}}});
        assert_eq!(
            restored(schema, r#"{"_top":1,"free":{"_top":2},"rows":[{"_top":3}]}"#),
            r#"{"$top":1,"free":{"_top":2},"rows":[{"$top":3}]}"#
        );
    }

    #[test]
    fn a_string_is_unwrapped_only_where_no_string_is_allowed() {
        let schema = json!({"properties": {
            "o": {"type": "object", "properties": {"n": {"type": "integer"}}},
            "either": {"anyOf": [{"type": "object"}, {"type": "string"}]},
            "any": {},
            "wrong": {"type": "array"},
        }});
        assert_eq!(
            restored(
                schema,
                r#"{"o":"{\"n\":\"12345678901234567890123\"}","either":"{}","any":"1","wrong":"{}"}"#
            ),
            r#"{"o":{"n":12345678901234567890123},"either":"{}","any":"1","wrong":"{}"}"#
        );
    }

    #[test]
    fn null_is_dropped_only_for_an_optional_argument_that_cannot_be_null() {
        let schema = json!({
            "properties": {"a": {"type": "string"}, "b": {"type": ["string", "null"]}, "c": {"type": "string"}},
            "required": ["c"],
        });
        assert_eq!(restored(schema, r#"{"a":null,"b":null,"c":null}"#), r#"{"b":null,"c":null}"#);
    }

    #[test]
    fn a_schema_that_refers_to_itself_in_place_leaves_the_arguments_alone() {
        let schema = json!({"allOf": [{"$ref": "#"}, {"$ref": "#"}], "properties": {"a": {"$ref": "#"}}});
        assert_eq!(restored(schema, r#"{ "a": "1" }"#), r#"{ "a": "1" }"#);
    }
}
