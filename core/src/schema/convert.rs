//! Conversion: the keywords that TypeBox has types for, and those that tell a model what to send.
//! Only keywords under which a looser part makes a looser whole are kept.

use std::collections::HashSet;

use serde_json::Value;

use super::rewrite::{At, Rewriter};
use super::{Node, copy, names_type, required, single, types};

const BOUNDS: [&str; 5] = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];

pub(super) fn keywords<'a>(rewriter: &mut Rewriter<'a>, at: At<'a>, node: &'a Node) -> Node {
    let literals = if rewriter.document.incomplete { None } else { literals(node) };
    let mut out = literals.unwrap_or_else(|| {
        let mut out = typed(rewriter, at, node);
        combine(rewriter, at, node, &mut out);
        out
    });
    copy(node, &mut out, &["title", "description"], Value::is_string);
    copy(node, &mut out, &["default"], |_| true);
    out
}

fn filled<'a>(node: &'a Node, keyword: &str) -> Option<&'a [Value]> {
    node.get(keyword)?.as_array().map(Vec::as_slice).filter(|list| !list.is_empty())
}

fn literals(node: &Node) -> Option<Node> {
    let literal =
        |value: &Value| if value.is_null() { single("type", "null") } else { single("const", value.clone()) };
    match filled(node, "enum") {
        Some([only]) => Some(literal(only)),
        Some(values) => Some(single("anyOf", values.iter().map(literal).collect::<Vec<_>>())),
        None => node.get("const").map(literal),
    }
}

fn typed<'a>(rewriter: &mut Rewriter<'a>, at: At<'a>, node: &'a Node) -> Node {
    let names = types(node);
    let admits = |name| names.as_ref().is_none_or(|names| names.contains(&name));
    let mut out = match names.as_deref() {
        None => Node::new(),
        Some([only]) => single("type", *only),
        Some(several) => single("type", several),
    };
    if admits("object") {
        object(rewriter, at, node, &mut out);
    }
    if admits("array") {
        array(rewriter, at, node, &mut out);
    }
    if admits("string") {
        copy(node, &mut out, &["minLength", "maxLength"], Value::is_number);
        copy(node, &mut out, &["pattern", "format"], Value::is_string);
    }
    if admits("number") || admits("integer") {
        copy(node, &mut out, &BOUNDS, Value::is_number);
    }
    out
}

fn object<'a>(rewriter: &mut Rewriter<'a>, at: At<'a>, node: &'a Node, out: &mut Node) {
    if let Some(Value::Object(properties)) = node.get("properties") {
        out.insert("properties".into(), rewriter.named(at, properties));
        let wanted: HashSet<_> = required(node).collect();
        let declared: Vec<_> =
            properties.keys().filter(|name| wanted.contains(name.as_str())).cloned().collect();
        if !declared.is_empty() {
            out.insert("required".into(), declared.into());
        }
    } else if names_type(node, "object") {
        out.insert("properties".into(), Node::new().into());
    }
    if let Some(Value::Object(patterns)) = node.get("patternProperties") {
        out.insert("patternProperties".into(), rewriter.named(at, patterns));
    }
    let listed = ["properties", "patternProperties"]
        .iter()
        .filter_map(|keyword| node.get(*keyword))
        .all(Value::is_object);
    if let Some(others) = node.get("additionalProperties").filter(|_| listed) {
        out.insert("additionalProperties".into(), rewriter.child_or_flag(at, others));
    }
}

fn array<'a>(rewriter: &mut Rewriter<'a>, at: At<'a>, node: &'a Node, out: &mut Node) {
    if let Some(first) = filled(node, "prefixItems").filter(|_| !rewriter.document.legacy) {
        out.insert("prefixItems".into(), rewriter.list(at, first));
    }
    let items = match node.get("items") {
        Some(Value::Array(tuple)) => Some(rewriter.list(at, tuple)),
        Some(each) => Some(rewriter.child(at, each)),
        None => names_type(node, "array").then(|| Node::new().into()),
    };
    out.extend(items.map(|items| ("items".to_owned(), items)));
    copy(node, out, &["minItems", "maxItems"], Value::is_number);
}

fn combine<'a>(rewriter: &mut Rewriter<'a>, at: At<'a>, node: &'a Node, out: &mut Node) {
    let choices = filled(node, "oneOf").or_else(|| filled(node, "anyOf"));
    for (keyword, parts) in [("anyOf", choices), ("allOf", filled(node, "allOf"))] {
        let Some(parts) = parts.map(|parts| rewriter.list(at, parts)) else { continue };
        let says_something = |part: &Value| part.as_object().is_some_and(|part| !part.is_empty());
        if parts.as_array().is_some_and(|parts| parts.iter().any(says_something)) {
            out.insert(keyword.into(), parts);
        }
    }
}
