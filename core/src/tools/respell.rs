//! Edits to one node of a schema that change how it is written, and not which values it accepts.

use serde_json::{Value, json};

use crate::schema::Node;

/// Respells what older drafts wrote differently, and gives every array its `items`.
pub(super) fn modernise(node: &mut Node) {
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(is_exclusive) = node.get(exclusive).and_then(Value::as_bool) {
            node.shift_remove(exclusive);
            let bound = is_exclusive.then(|| node.shift_remove(bound)).flatten();
            node.extend(bound.map(|bound| (exclusive.to_owned(), bound)));
        }
    }
    let rest = node.shift_remove("additionalItems");
    if let Some(items) = node.get_mut("items").filter(|items| items.is_array()) {
        let tuple = std::mem::replace(items, rest.unwrap_or(Value::Bool(true)));
        if tuple != json!([]) {
            node.insert("prefixItems".into(), tuple);
        }
    }
    if let Some(more) = node.get("items").and_then(Value::as_bool) {
        if !more {
            let length = node.get("prefixItems").and_then(Value::as_array).map_or(0, Vec::len);
            node.entry("maxItems").or_insert(length.into());
        }
        node.insert("items".into(), json!({}));
    }
    if has_type(node, "array") == Some(true) {
        node.entry("items").or_insert_with(|| json!({}));
    }
}

/// Gemini refuses a `$ref` beside anything but `description` and `default`.
pub(super) fn isolate_reference(node: &mut Node) {
    if node.keys().all(|key| matches!(key.as_str(), "$ref" | "description" | "default")) {
        return;
    }
    let Some(reference) = node.shift_remove("$ref") else { return };
    let wrapper = if node.contains_key("anyOf") { "allOf" } else { "anyOf" };
    if let Value::Array(parts) = node.entry(wrapper).or_insert_with(|| json!([])) {
        parts.push(json!({"$ref": reference}));
    }
}

/// Adds a sentence to the description.
pub(super) fn describe(node: &mut Node, note: &str) {
    let description = match node.get("description").and_then(Value::as_str) {
        Some(description) if !description.is_empty() => format!("{description}\n{note}"),
        _ => note.to_owned(),
    };
    node.insert("description".into(), description.into());
}

/// `None` when no type is stated.
pub(super) fn has_type(node: &Node, name: &str) -> Option<bool> {
    let stated = node.get("type")?;
    Some(stated == name || stated.as_array().is_some_and(|names| names.iter().any(|other| other == name)))
}
