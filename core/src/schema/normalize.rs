//! Normalisation: identifiers and annotations go, and constraints stay unless they depend on
//! a part that could not be carried over exactly.

use serde_json::Value;

use super::rewrite::{At, Rewriter, drop_unevaluated};
use super::{DELICATE, Node, OF_MEMBERS, names_type, required};

const REMOVED: [&str; 17] = [
    "$schema",
    "$id",
    "$ref",
    "$defs",
    "definitions",
    "$comment",
    "$anchor",
    "$dynamicAnchor",
    "$recursiveAnchor",
    "default",
    "examples",
    "deprecated",
    "readOnly",
    "writeOnly",
    "contentEncoding",
    "contentMediaType",
    "contentSchema",
];

pub(super) fn keywords<'a>(rewriter: &mut Rewriter<'a>, at: At<'a>, node: &'a Node) -> Node {
    let mut out = Node::new();
    let mut loosened = Vec::new();
    for (keyword, value) in node.iter().filter(|(keyword, _)| !REMOVED.contains(&keyword.as_str())) {
        let losses = rewriter.losses;
        match member(rewriter, at, keyword, value) {
            Some(value) => drop(out.insert(keyword.clone(), value)),
            None => rewriter.losses += 1,
        }
        if rewriter.losses != losses {
            loosened.push(keyword.as_str());
        }
    }
    for keyword in loosened {
        drop_dependents(&mut out, keyword);
    }
    modernize_tuple(&mut out);
    if names_type(&out, "object") && !at.delicate {
        declare_properties(&mut out);
    }
    out
}

fn member<'a>(rewriter: &mut Rewriter<'a>, at: At<'a>, keyword: &str, value: &'a Value) -> Option<Value> {
    let mut delicate = at;
    delicate.delicate = true;
    Some(match (keyword, value) {
        ("$dynamicRef" | "$recursiveRef", _) => return None,
        ("const" | "enum", _) if rewriter.document.incomplete => return None,
        (_, Value::Null) if rewriter.document.incomplete => return None,
        ("prefixItems", _) if rewriter.document.legacy => return None,
        ("properties" | "patternProperties", Value::Object(schemas)) => rewriter.named(at, schemas),
        ("items" | "prefixItems", Value::Array(schemas)) => rewriter.list(at, schemas),
        _ if OF_MEMBERS.contains(&keyword) => rewriter.child_or_flag(at, value),
        ("anyOf" | "oneOf" | "allOf", Value::Array(schemas)) => rewriter.list(delicate, schemas),
        ("dependentSchemas" | "dependencies", Value::Object(schemas)) => {
            let each = schemas.iter().map(|(name, value)| {
                (name.clone(), if value.is_array() { value.clone() } else { rewriter.child(delicate, value) })
            });
            each.collect()
        }
        _ if DELICATE.contains(&keyword) => rewriter.child_or_flag(delicate, value),
        _ => value.clone(),
    })
}

/// Removes what could reject more now that `keyword` accepts more.
fn drop_dependents(node: &mut Node, keyword: &str) {
    let dependents: &[&str] = match keyword {
        "not" => &["not"],
        "if" => &["if", "then", "else"],
        "contains" => &["maxContains"],
        "properties" | "patternProperties" if !node.contains_key(keyword) => &["additionalProperties"],
        _ => &[],
    };
    node.retain(|keyword, _| !dependents.contains(&keyword.as_str()));
    if keyword == "oneOf"
        && let Some(choices) = node.shift_remove("oneOf")
    {
        node.entry("anyOf").or_insert(choices);
    }
    drop_unevaluated(node);
}

/// Without `$schema` the result is read as draft 2020-12, which spells tuples differently.
fn modernize_tuple(node: &mut Node) {
    let Some(Value::Array(tuple)) = node.get_mut("items") else { return };
    let tuple = std::mem::take(tuple);
    let rest = node.shift_remove("additionalItems").unwrap_or_else(|| Node::new().into());
    node.insert("items".into(), rest);
    if !tuple.is_empty() {
        node.insert("prefixItems".into(), tuple.into());
    }
}

fn declare_properties(node: &mut Node) {
    if !node.get("properties").is_some_and(Value::is_object) {
        node.insert("properties".into(), Node::new().into());
    }
    let is_declared =
        |name: &&str| node.get("properties").is_some_and(|properties| properties.get(name).is_some());
    let declared: Vec<Value> = required(node).filter(is_declared).map(Value::from).collect();
    if declared.is_empty() {
        node.shift_remove("required");
    } else {
        node.insert("required".into(), declared.into());
    }
}
