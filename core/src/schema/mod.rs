//! JSON Schemas for models and agent frameworks, and validation. Depends only on `json`.
//!
//! Every conversion accepts at least the values that its input accepts. Local `$ref`s are inlined;
//! recursive ones stay, with their `$defs`; remote ones accept anything and are never fetched.
//! When inlining would add more than 256 KiB or nest deeper than 48 schemas, every `$ref` stays.
//! What is still nested deeper than that accepts anything.
//!
//! ```
//! use indusagi_mcp::{Json, schema};
//!
//! let server = Json::from_static(r##"{"$ref":"#/$defs/Id","$defs":{"Id":{"type":"integer"}}}"##);
//! assert_eq!(schema::convert(&server).as_str(), r#"{"type":"integer"}"#);
//! ```

mod convert;
mod document;
mod normalize;
mod passthrough;
mod rewrite;
#[cfg(test)]
mod tests;
mod typebox;
mod validate;

use serde_json::{Map, Value};

pub(crate) use self::document::{Document, Resolver};
#[doc(hidden)]
pub use self::typebox::with_typebox_marks;
pub(crate) use self::validate::Validator;
use crate::Json;

/// The keywords of one schema.
pub(crate) type Node = Map<String, Value>;

/// What `type` may name.
pub(crate) const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];

/// Keywords that hold one schema, for members or elements.
const OF_MEMBERS: [&str; 3] = ["items", "additionalItems", "additionalProperties"];

/// Keywords that hold one schema, where accepting more may make the whole accept less.
const DELICATE: [&str; 8] =
    ["not", "if", "then", "else", "contains", "propertyNames", "unevaluatedItems", "unevaluatedProperties"];

/// Reduces a schema to the keywords that agent frameworks know: `jsonSchemaToTypeBox`.
pub fn convert(schema: &Json) -> Json {
    Json::of(&rewrite::rewrite(&Document::read(schema), convert::keywords))
}

/// Makes objects accept members that they do not list: `applyPassthrough`.
/// A map keeps the schema of its values.
pub fn passthrough(schema: &Json) -> Json {
    match schema.decode::<Value>() {
        Ok(mut value) => {
            passthrough::open(&mut value);
            value.into()
        }
        Err(_) if schema.is_object() => convert_input(schema),
        Err(_) => schema.clone(),
    }
}

/// [`convert`], then [`passthrough`]: `convertMCPInputSchema`.
pub fn convert_input(schema: &Json) -> Json {
    let mut value = Value::Object(rewrite::rewrite(&Document::read(schema), convert::keywords));
    passthrough::open(&mut value);
    // Conversion leaves no `not` or `oneOf`, under which a looser definition could reject more.
    if let Some(Value::Object(definitions)) = value.get_mut("$defs") {
        definitions.values_mut().for_each(passthrough::open);
    }
    value.into()
}

/// As [`convert_input`], but nothing for `null` or `{}`: `convertMCPOutputSchema`.
pub fn convert_output(schema: &Json) -> Option<Json> {
    let absent = schema.is_null() || (schema.is_object() && schema.inside_braces().is_empty());
    (!absent).then(|| convert_input(schema))
}

/// Removes identifiers and annotations, and keeps every constraint: `normalizeSchema`.
/// What is not a schema gives that of a tool with no parameters.
pub fn normalize(schema: &Json) -> Json {
    let document = Document::read(schema);
    if document.root().is_object() || document.root().is_boolean() {
        Json::of(&rewrite::rewrite(&document, normalize::keywords))
    } else {
        as_parameters(&Json::empty_object())
    }
}

/// Says that a tool's arguments are an object, which the protocol guarantees and providers want stated.
pub(crate) fn as_parameters(schema: &Json) -> Json {
    let [kind, properties] = schema.pick(["type", "properties"]);
    let missing = |present: Option<Json>, text| present.is_none().then(|| Json::from_static(text));
    crate::json::Object::new()
        .optional("type", missing(kind, "\"object\"").as_ref())
        .extend(schema)
        .optional("properties", missing(properties, "{}").as_ref())
        .finish()
}

/// The types that a node names, or `None` if it does not restrict them.
fn types(node: &Node) -> Option<Vec<&str>> {
    let written = match node.get("type")? {
        Value::Array(list) => list.as_slice(),
        single => std::slice::from_ref(single),
    };
    let mut names = Vec::new();
    for name in written {
        let name = name.as_str().filter(|name| TYPES.contains(name))?;
        if !names.contains(&name) {
            names.push(name);
        }
    }
    (!names.is_empty()).then_some(names)
}

fn names_type(node: &Node, name: &str) -> bool {
    types(node).is_some_and(|names| names.contains(&name))
}

fn single(keyword: &str, value: impl Into<Value>) -> Node {
    Node::from_iter([(keyword.to_owned(), value.into())])
}

fn copy(node: &Node, out: &mut Node, keywords: &[&str], usable: fn(&Value) -> bool) {
    for &keyword in keywords {
        if let Some(value) = node.get(keyword).filter(|value| usable(value)) {
            out.insert(keyword.into(), value.clone());
        }
    }
}

/// Whether a keyword's value is one schema.
pub(crate) fn holds_schema(keyword: &str) -> bool {
    OF_MEMBERS.contains(&keyword) || DELICATE.contains(&keyword) || keyword == "contentSchema"
}

/// The names in `required`.
pub(crate) fn required(node: &Node) -> impl Iterator<Item = &str> {
    node.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}
