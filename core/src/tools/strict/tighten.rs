//! Rewrites an adapted schema for a strict mode: every value has a type, and every object lists all its keys.
//! A model can still give each argument that the original names, with each value that it allows.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::Provider;
use super::keywords::{BARRED, constrains};
use crate::catalog::parameters::Parameters;
use crate::schema::{Node, required};
use crate::tools::adapt::Adapted;
use crate::tools::ledger::{Ledger, Unfit, weight};
use crate::tools::respell::has_type;

/// Schemas inside each other, counting each reference and union.
const DEEPEST: usize = 48;

/// Fails with a path and a reason.
pub(super) fn tighten(
    adapted: &Adapted,
    parameters: &Parameters,
    provider: Provider,
) -> Result<Adapted, (String, String)> {
    let mut root = into_node(adapted.schema.clone());
    root.shift_remove("$defs");
    root.shift_remove("nullable");
    // With no properties, this is how tools without parameters are written.
    if !root.contains_key("unevaluatedProperties") {
        root.entry("additionalProperties").or_insert(false.into());
    }
    let ledger = Ledger::new(parameters.bytes);
    let mut this = Tightener {
        adapted,
        parameters,
        provider,
        ledger,
        definitions: Node::new(),
        open: Vec::new(),
        depth: 0,
    };
    let mut root = this.node(root).map_err(|why| this.ledger.here(&why))?;
    if !this.definitions.is_empty() {
        root.insert("$defs".into(), this.definitions.into());
    }
    Ok(Adapted { schema: root.into(), losses: this.ledger.close(), origins: IndexMap::new() })
}

/// After a failure, the ledger's path is still where that was.
struct Tightener<'a> {
    adapted: &'a Adapted,
    parameters: &'a Parameters,
    provider: Provider,
    ledger: Ledger,
    /// The strict form of each definition that is still referred to.
    definitions: Node,
    /// The definitions that are being written out in place.
    open: Vec<String>,
    depth: usize,
}

impl Tightener<'_> {
    fn node(&mut self, mut node: Node) -> Result<Node, Unfit> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(format!("its schemas nest over {DEEPEST} deep"));
        }
        let is_nullable = node.shift_remove("nullable") == Some(Value::Bool(true));
        let strict = if let Some(reference) = node.shift_remove("$ref") {
            self.reference(&reference, node)
        } else if let Some(Value::Array(parts)) = node.shift_remove("allOf") {
            self.intersection(parts, node)
        } else if let Some(Value::Array(branches)) = node.shift_remove("anyOf") {
            self.union("anyOf", branches, node)
        } else if let Some(Value::Array(branches)) = node.shift_remove("oneOf") {
            self.ledger.lose("oneOf becomes anyOf: strict mode does not check that only one branch fits");
            self.union("oneOf", branches, node)
        } else {
            self.typed(node)
        }?;
        self.depth -= 1;
        Ok(if is_nullable { or_null(strict) } else { strict })
    }

    /// The node that is `steps` further into the original.
    fn inner(&mut self, steps: &[&str], node: Node) -> Result<Node, Unfit> {
        let length = self.ledger.path.len();
        for step in steps {
            self.ledger.enter(step);
        }
        let strict = self.node(node)?;
        self.ledger.path.truncate(length);
        Ok(strict)
    }

    /// OpenAI takes a reference with nothing beside it. Anthropic takes no recursion, and with each target
    /// written out, what it counts is plain to see.
    fn reference(&mut self, reference: &Value, beside: Node) -> Result<Node, Unfit> {
        let name = name_in(reference);
        if self.provider == Provider::Anthropic || beside.keys().any(|keyword| constrains(keyword)) {
            if self.open.iter().any(|open| open == name) {
                return Err("it is recursive".into());
            }
            self.open.push(name.into());
            let strict = self.definition(name, beside)?;
            self.open.pop();
            return Ok(strict);
        }
        if !self.definitions.contains_key(name) {
            self.definitions.insert(name.into(), Value::Null);
            let strict = self.definition(name, Node::new())?;
            self.definitions.insert(name.into(), strict.into());
        }
        let (mut notes, reference) =
            (self.provider.sift(beside, &mut self.ledger), json!({"$ref": reference}));
        if notes.is_empty() {
            return Ok(into_node(reference));
        }
        notes.insert("anyOf".into(), json!([reference]));
        Ok(notes)
    }

    fn definition(&mut self, name: &str, beside: Node) -> Result<Node, Unfit> {
        let merged = merge(beside, self.target(name)?)?;
        let origin = self.adapted.origins.get(name).cloned().unwrap_or_default();
        let path = std::mem::replace(&mut self.ledger.path, origin);
        let strict = self.node(merged)?;
        self.ledger.path = path;
        Ok(strict)
    }

    fn target(&mut self, name: &str) -> Result<Node, Unfit> {
        let target = &self.adapted.schema["$defs"][name];
        self.ledger.spend(weight(target))?;
        Ok(into_node(target.clone()))
    }

    fn intersection(&mut self, parts: Vec<Value>, mut whole: Node) -> Result<Node, Unfit> {
        let are_several = parts.len() > 1;
        for mut part in parts.into_iter().map(into_node) {
            if are_several && let Some(reference) = part.shift_remove("$ref") {
                part = merge(part, self.target(name_in(&reference))?)?;
            }
            whole = merge(whole, part)?;
        }
        self.node(whole)
    }

    /// Only notes may stand beside a union, so each branch gets the rest.
    fn union(&mut self, keyword: &str, branches: Vec<Value>, beside: Node) -> Result<Node, Unfit> {
        let (shared, notes): (Node, Node) = beside.into_iter().partition(|(keyword, _)| constrains(keyword));
        let cost: usize = shared.values().map(weight).sum();
        let mut kept = Vec::new();
        // Zod writes `undefined` as a branch that nothing fits.
        for (index, branch) in
            branches.into_iter().enumerate().filter(|(_, branch)| branch["not"] != json!({}))
        {
            self.ledger.spend(cost)?;
            let mut strict =
                self.inner(&[keyword, &index.to_string()], merge(into_node(branch), shared.clone())?)?;
            let is_bare = strict.len() == 1;
            match strict.get_mut("anyOf") {
                Some(Value::Array(inner)) if is_bare => kept.append(inner),
                _ => kept.push(strict.into()),
            }
        }
        if kept.is_empty() {
            return Err("no value is allowed here".into());
        }
        let mut strict = self.provider.sift(notes, &mut self.ledger);
        strict.insert("anyOf".into(), kept.into());
        Ok(strict)
    }

    fn typed(&mut self, mut node: Node) -> Result<Node, Unfit> {
        if let Some(keyword) = BARRED.iter().find(|keyword| node.contains_key(**keyword)) {
            return Err(format!("strict mode has nothing like {keyword}"));
        }
        let listed = node.shift_remove("enum");
        if let Some(Value::Array(values)) = node.shift_remove("const").map(|value| json!([value])).or(listed)
        {
            let mut choices = self.choices(values, &node)?;
            node.shift_remove("type");
            if choices.len() != 1 {
                return self.union("enum", choices, node);
            }
            node.extend(choices.pop().map(into_node).unwrap_or_default());
        }
        if node.get("type").ok_or("a value of any type is allowed here")? == "null" {
            node.retain(|keyword, _| keyword == "type" || !constrains(keyword));
        }
        let keys = required(&node).map(str::to_owned).collect();
        let [properties, _, additional, unevaluated, items] =
            ["properties", "required", "additionalProperties", "unevaluatedProperties", "items"]
                .map(|keyword| node.shift_remove(keyword));
        let mut strict = self.provider.sift(node, &mut self.ledger);
        if has_type(&strict, "object") == Some(true) {
            strict.extend(self.object(
                properties.map(into_node).unwrap_or_default(),
                keys,
                additional.or(unevaluated),
            )?);
        }
        if has_type(&strict, "array") == Some(true) {
            let items = self.inner(&["items"], items.map(into_node).unwrap_or_default())?;
            strict.insert("items".into(), items.into());
        }
        Ok(strict)
    }

    /// A schema for each type among an enum's values, since an enum must have one type.
    fn choices(&self, values: Vec<Value>, node: &Node) -> Result<Vec<Value>, Unfit> {
        let is_integer = has_type(node, "integer") == Some(true) && has_type(node, "number") != Some(true);
        let mut by_type: IndexMap<&str, Vec<Value>> = IndexMap::new();
        for value in values {
            let kind = match &value {
                Value::Null => "null",
                Value::Bool(_) => "boolean",
                Value::Number(_) if is_integer => "integer",
                Value::Number(_) => "number",
                Value::String(text) if self.provider == Provider::OpenAi && text.contains(['"', '\n']) => {
                    return Err("an enum value holds a quote or a line feed".into());
                }
                Value::String(_) => "string",
                Value::Array(_) | Value::Object(_) => {
                    return Err("an enum value is an object or a list".into());
                }
            };
            if has_type(node, kind) != Some(false) {
                by_type.entry(kind).or_default().push(value);
            }
        }
        let schema = |(kind, values): (&str, Vec<Value>)| match kind {
            "null" => json!({"type": kind}),
            _ => json!({"type": kind, "enum": values}),
        };
        Ok(by_type.into_iter().map(schema).collect())
    }

    /// An object that lists properties and says nothing of `others` is taken to have none.
    fn object(
        &mut self,
        properties: Node,
        keys: HashSet<String>,
        others: Option<Value>,
    ) -> Result<Node, Unfit> {
        let is_closed = others.map_or(!properties.is_empty(), |others| others == false);
        if !is_closed || keys.iter().any(|key| !properties.contains_key(key)) {
            return Err("this object takes keys that it does not list".into());
        }
        let (mut strict, mut demanded, parameters) = (Node::new(), Vec::new(), self.parameters);
        for (key, schema) in properties {
            let (is_optional, defaults_to_null) =
                (!keys.contains(&key), schema.get("default") == Some(&Value::Null));
            let length = self.ledger.enter("properties");
            self.ledger.enter(parameters.original(&key));
            let mut schema = self.node(into_node(schema))?;
            // OpenAI wants every key, so null stands for one that is left out. Calls drop it again.
            let needs_null = is_optional && self.provider == Provider::OpenAi;
            if needs_null && takes_null(&schema) && !defaults_to_null {
                self.ledger
                    .lose("the model can no longer leave this out, and its null reaches the server as null");
            }
            if needs_null {
                schema = or_null(schema);
            }
            self.ledger.path.truncate(length);
            demanded.extend((needs_null || !is_optional).then(|| key.clone()));
            strict.insert(key, schema.into());
        }
        Ok(into_node(json!({"required": demanded, "additionalProperties": false}))
            .into_iter()
            .chain([("properties".to_owned(), strict.into())])
            .collect())
    }
}

fn into_node(schema: Value) -> Node {
    match schema {
        Value::Object(node) => node,
        _ => Node::new(),
    }
}

fn name_in(reference: &Value) -> &str {
    reference.as_str().and_then(|reference| reference.strip_prefix("#/$defs/")).unwrap_or_default()
}

/// One node that asks for all that both do. The notes of the first win.
fn merge(mut first: Node, second: Node) -> Result<Node, Unfit> {
    for (keyword, value) in second {
        match (first.get_mut(&keyword), value) {
            (None, value) => drop(first.insert(keyword, value)),
            (Some(Value::Array(keys)), Value::Array(more)) if keyword == "required" => keys.extend(more),
            (Some(Value::Object(properties)), Value::Object(more)) if keyword == "properties" => {
                for (key, schema) in more {
                    let own = properties.entry(key).or_insert_with(|| json!({}));
                    *own = merge(into_node(own.take()), into_node(schema))?.into();
                }
            }
            (Some(own), value) if *own == value || !constrains(&keyword) => {}
            _ => return Err(format!("its parts disagree on {keyword}")),
        }
    }
    Ok(first)
}

fn takes_null(strict: &Node) -> bool {
    let branches = strict.get("anyOf").and_then(Value::as_array).into_iter().flatten();
    has_type(strict, "null") == Some(true) || branches.filter_map(Value::as_object).any(takes_null)
}

fn or_null(mut strict: Node) -> Node {
    if takes_null(&strict) {
        return strict;
    }
    if let Some(Value::Array(branches)) = strict.get_mut("anyOf") {
        branches.push(json!({"type": "null"}));
        return strict;
    }
    let is_plain = !["enum", "properties", "items"].iter().any(|keyword| strict.contains_key(*keyword));
    match strict.get_mut("type").filter(|_| is_plain) {
        Some(Value::Array(types)) => types.push("null".into()),
        Some(one) => *one = json!([one.take(), "null"]),
        None => {
            let (mut notes, value): (Node, Node) =
                strict.into_iter().partition(|(keyword, _)| keyword == "title" || keyword == "description");
            notes.insert("anyOf".into(), json!([value, {"type": "null"}]));
            return notes;
        }
    }
    strict
}
