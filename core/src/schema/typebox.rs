//! Says which TypeBox 0.34 kind each node of a schema has, for the Node package to set as symbols.
//!
//! `Value.Check` reads some keywords more strictly than JSON Schema does, and has no type lists.
//! Such a node becomes a union of variants that it reads correctly. The union is hidden from JSON.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::{Value, json};

use super::rewrite::weight;
use super::{Node, copy, required, single, types};
use crate::Json;
use crate::json::Object;

/// Every JavaScript object has these, so `Value.Check` finds them present when they are not.
const INHERITED: [&str; 12] = [
    "constructor",
    "hasOwnProperty",
    "isPrototypeOf",
    "propertyIsEnumerable",
    "toLocaleString",
    "toString",
    "valueOf",
    "__proto__",
    "__defineGetter__",
    "__defineSetter__",
    "__lookupGetter__",
    "__lookupSetter__",
];

/// What a `RegExp` with no flags refuses, or reads in another way.
const FOREIGN_SYNTAX: [&str; 16] = [
    "\\p", "\\P", "\\u{", "\\A", "\\Z", "\\z", "[[:", "(?P", "(?i", "(?m", "(?s", "(?x", "(?u", "(?>", "*+",
    "++",
];

/// How much the variants may repeat of the schema. Past it, a node that needs them is not checked.
const MAX_COPIED: usize = 4 << 20;

#[derive(Serialize)]
struct Mark {
    /// The position of an earlier mark, from whose node `path` leads to this one.
    parent: Option<usize>,
    path: Value,
    kind: &'static str,
    optional: bool,
    /// Its `anyOf` is for TypeBox only.
    hidden: bool,
}

struct Marker {
    marks: Vec<Mark>,
    budget: usize,
}

/// How a node is reached from its parent.
struct Step {
    parent: Option<usize>,
    path: Value,
    optional: bool,
    visible: bool,
}

/// `{schema, marks}`.
pub fn with_typebox_marks(schema: &Json) -> Json {
    let mut marker = Marker { marks: Vec::new(), budget: MAX_COPIED };
    let marked = schema.decode::<Value>().map_or_else(
        |_| schema.clone(),
        |mut value| {
            marker.mark(&mut value, Step { parent: None, path: json!([]), optional: false, visible: true });
            value.into()
        },
    );
    Object::new().raw("schema", &marked).value("marks", &marker.marks).finish()
}

impl Marker {
    fn mark(&mut self, schema: &mut Value, Step { parent, path, optional, visible }: Step) {
        let Value::Object(node) = schema else { return };
        let (kind, substituted) = match kind(node) {
            Ok(kind) => (kind, false),
            Err(_) if !self.afford(node) => ("Any", false),
            Err(names) => {
                let variants: Vec<_> = names.into_iter().flat_map(|name| variants(node, name)).collect();
                if !visible {
                    node.clear();
                }
                node.insert("anyOf".into(), variants.into());
                ("Union", true)
            }
        };
        let this = Some(self.marks.len());
        self.marks.push(Mark { parent, path, kind, optional, hidden: substituted && visible });
        let wanted: HashSet<String> = required(node).map(String::from).collect();
        for (keyword, value) in node {
            let visible = visible && !(substituted && keyword == "anyOf");
            let step = |path, optional| Step { parent: this, path, optional, visible };
            match (keyword.as_str(), value) {
                ("properties" | "patternProperties" | "$defs", Value::Object(named)) => {
                    for (name, child) in named {
                        let optional = keyword == "properties" && !wanted.contains(name);
                        self.mark(child, step(json!([keyword, name]), optional));
                    }
                }
                ("items" | "prefixItems" | "anyOf" | "allOf", Value::Array(list)) => {
                    for (index, child) in list.iter_mut().enumerate() {
                        self.mark(child, step(json!([keyword, index]), false));
                    }
                }
                ("items" | "additionalProperties", child) => self.mark(child, step(json!([keyword]), false)),
                _ => {}
            }
        }
    }

    fn afford(&mut self, node: &Node) -> bool {
        if self.budget > 0 {
            self.budget = self.budget.saturating_sub(node.values().map(weight).sum());
        }
        self.budget > 0
    }
}

/// The kind under which `Value.Check` reads the node correctly, else the types that need variants.
fn kind(node: &Node) -> Result<&'static str, Vec<&str>> {
    let schemas = |keyword| {
        node.get(keyword).and_then(Value::as_array).is_some_and(|list| list.iter().all(Value::is_object))
    };
    let has_properties =
        node.get("properties").and_then(Value::as_object).is_some_and(|named| !named.is_empty());
    let names = types(node);
    if let Some(Value::Bool(_) | Value::Number(_) | Value::String(_)) = node.get("const") {
        return Ok("Literal");
    }
    if node.get("not").and_then(Value::as_object).is_some_and(Node::is_empty) {
        return Ok("Never");
    }
    if schemas("anyOf") && !has_properties {
        return Ok("Union");
    }
    if schemas("allOf") && !has_properties && !node.contains_key("unevaluatedProperties") {
        return Ok("Intersect");
    }
    if names.is_none() && !has_properties && !node.contains_key("items") {
        return Ok("Any");
    }
    let names = names.unwrap_or_else(|| vec!["object", "array", "string", "number", "boolean", "null"]);
    if let [name] = names[..]
        && let Some(kind) = plain_kind(node, name)
    {
        return Ok(kind);
    }
    if node.contains_key("anyOf") {
        return Ok(if schemas("anyOf") { "Union" } else { "Any" });
    }
    Err(names)
}

fn plain_kind(node: &Node, name: &str) -> Option<&'static str> {
    let is_schema = |keyword| node.get(keyword).is_some_and(Value::is_object);
    let lacks = |keywords: &[&str]| keywords.iter().all(|keyword| !node.contains_key(*keyword));
    let exact_steps = node.get("multipleOf").is_none_or(Value::is_u64);
    let numeric_bounds = ["exclusiveMinimum", "exclusiveMaximum"]
        .iter()
        .filter_map(|bound| node.get(*bound))
        .all(Value::is_number);
    match name {
        "null" => Some("Null"),
        "boolean" => Some("Boolean"),
        "integer" => (exact_steps && numeric_bounds).then_some("Integer"),
        "number" => (exact_steps && numeric_bounds).then_some("Number"),
        "string" => (node.contains_key(CHECKED) || strings(node).is_none()).then_some("String"),
        "array" if lacks(&["prefixItems", "contains", "minContains", "maxContains"]) => {
            match node.get("items")? {
                Value::Array(tuple) => {
                    let is_length = |keyword| node.get(keyword).is_some_and(|length| *length == tuple.len());
                    (is_length("minItems") && is_length("maxItems") && tuple.iter().all(Value::is_object))
                        .then_some("Tuple")
                }
                _ => is_schema("items").then_some("Array"),
            }
        }
        "object" if lacks(&["patternProperties"]) => {
            let usable =
                |(name, schema): (&String, &Value)| schema.is_object() && !INHERITED.contains(&name.as_str());
            let others = node.get("additionalProperties").is_none_or(is_schema_or_flag);
            let names = node.get("required").is_none_or(Value::is_array);
            (others && names && node.get("properties")?.as_object()?.iter().all(usable)).then_some("Object")
        }
        _ => None,
    }
}

fn pick(node: &Node, name: &str, keywords: &[&str], usable: fn(&Value) -> bool) -> Node {
    let mut picked = single("type", name);
    copy(node, &mut picked, keywords, usable);
    picked
}

fn is_schema_or_flag(value: &Value) -> bool {
    value.is_object() || value.is_boolean()
}

fn as_schema(value: &Value) -> Value {
    if value.is_object() { value.clone() } else { json!({}) }
}

fn variants(node: &Node, name: &str) -> Vec<Node> {
    match name {
        "object" => vec![object(node)],
        "array" => arrays(node),
        "string" => {
            strings(node).unwrap_or_else(|| vec![pick(node, name, &["minLength", "pattern"], |_| true)])
        }
        "integer" | "number" => {
            let bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];
            let mut number = pick(node, name, &bounds, Value::is_number);
            copy(node, &mut number, &["multipleOf"], Value::is_u64);
            vec![number]
        }
        _ => vec![single("type", name)],
    }
}

fn object(node: &Node) -> Node {
    let listed = node.get("properties").and_then(Value::as_object).into_iter().flatten();
    let properties: Node = listed
        .clone()
        .filter(|(name, _)| !INHERITED.contains(&name.as_str()))
        .map(|(name, schema)| (name.clone(), as_schema(schema)))
        .collect();
    let mut object = pick(node, "object", &["required"], Value::is_array);
    if properties.len() == listed.count() && !node.contains_key("patternProperties") {
        copy(node, &mut object, &["additionalProperties"], is_schema_or_flag);
    }
    object.insert("properties".into(), properties.into());
    object
}

/// TypeBox's tuples have one length, so arrays of other lengths are checked only for that.
fn arrays(node: &Node) -> Vec<Node> {
    let with = |mut array: Node, members: Value| {
        array.extend(members.as_object().cloned().unwrap_or_default());
        array
    };
    let bounded = pick(node, "array", &["minItems", "maxItems"], Value::is_u64);
    let Some(tuple) = ["prefixItems", "items"].iter().find_map(|keyword| node.get(*keyword)?.as_array())
    else {
        return vec![with(bounded, json!({"items": node.get("items").map_or_else(|| json!({}), as_schema)}))];
    };
    let length = tuple.len() as u64;
    let bound = |keyword| bounded.get(keyword).and_then(Value::as_u64);
    let (least, most) = (bound("minItems").unwrap_or(0), bound("maxItems").unwrap_or(u64::MAX));
    let items: Vec<_> = tuple.iter().map(as_schema).collect();
    let mut arrays =
        vec![with(bounded.clone(), json!({"items": items, "minItems": length, "maxItems": length}))];
    if least < length {
        arrays.push(with(bounded.clone(), json!({"items": {}, "maxItems": most.min(length - 1)})));
    }
    if most > length {
        arrays.push(with(bounded.clone(), json!({"items": {}, "minItems": least.max(length + 1)})));
    }
    arrays
}

/// Marks a string variant as one that needs no further variants.
const CHECKED: &str = "x-utf16";

/// `Value.Check` fails unregistered formats, and counts and matches UTF-16 units, not characters.
/// `None` if this node uses none of that.
fn strings(node: &Node) -> Option<Vec<Node>> {
    let pattern = node.get("pattern").map(|pattern| pattern.as_str().unwrap_or("\\p"));
    let foreign = pattern.is_some_and(|pattern| {
        pattern.chars().any(|c| c.len_utf16() > 1)
            || FOREIGN_SYNTAX.iter().any(|syntax| pattern.contains(syntax))
    });
    let matches_any =
        |pattern: &str| [".", "[^", "\\S", "\\W", "\\D"].iter().any(|class| pattern.contains(class));
    let counts_units = node.contains_key("maxLength") || pattern.is_some_and(matches_any);
    if !foreign && !counts_units && !node.contains_key("format") {
        return None;
    }
    let mut narrow = pick(node, "string", &["minLength", "maxLength"], Value::is_number);
    narrow.extend(pattern.filter(|_| !foreign).map(|pattern| ("pattern".to_owned(), pattern.into())));
    let mut strings = vec![narrow];
    if counts_units {
        let most = node
            .get("maxLength")
            .and_then(Value::as_f64)
            .map_or_else(String::new, |most| (most as u32).to_string());
        let mut wide = pick(node, "string", &["minLength"], Value::is_number);
        let pattern = format!(
            r"^(?=[^]*[\ud800-\udbff])(?:[\ud800-\udbff][\udc00-\udfff]|[^\ud800-\udbff]){{0,{most}}}$"
        );
        wide.insert("pattern".into(), pattern.into());
        strings.push(wide);
    }
    for string in &mut strings {
        string.insert(CHECKED.into(), true.into());
    }
    Some(strings)
}
