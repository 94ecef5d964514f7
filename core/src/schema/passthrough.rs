//! Opens objects to members that they do not list.

use serde_json::Value;

use super::{Node, names_type};

pub(super) fn open(schema: &mut Value) {
    let Value::Object(node) = schema else { return };
    if names_type(node, "object") || node.contains_key("properties") {
        node.entry("properties").or_insert_with(|| Node::new().into());
        let others = node.entry("additionalProperties").or_insert(Value::Null);
        if others.as_object().is_none_or(Node::is_empty) {
            *others = true.into();
        }
    }
    for (keyword, value) in node {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties", Value::Object(named)) => named.values_mut().for_each(open),
            ("items" | "prefixItems" | "anyOf" | "allOf", Value::Array(list)) => {
                list.iter_mut().for_each(open)
            }
            ("items" | "additionalProperties", each) => open(each),
            _ => {}
        }
    }
}
