//! Rewrites an input schema into JSON Schema 2020-12 that providers accept outside their strict modes.
//! References stay references, so the result is about as large as the original.

use std::collections::HashMap;
use std::fmt::{Display, Write};

use serde_json::{Value, json};

use super::Format;
use super::respell::{describe, isolate_reference, modernise};
use crate::catalog::names::PROPERTY;
use crate::catalog::parameters::Parameters;
use crate::schema::{Node, Resolver, TYPES, holds_schema};

/// Losses listed for one tool; one more entry counts the rest.
const MOST_LOSSES: usize = 100;

/// Why a tool cannot be offered.
pub(super) type Unfit = String;

/// A schema for a provider, and what it no longer says: a JSON Pointer into the original and a message.
#[derive(Debug)]
pub(super) struct Adapted {
    pub schema: Value,
    pub losses: Vec<(String, String)>,
}

pub(super) fn adapt(parameters: &Parameters, format: Format) -> Result<Adapted, Unfit> {
    let mut adapter = Adapter {
        parameters,
        resolver: parameters.schema.resolver(),
        format,
        path: String::new(),
        losses: Vec::new(),
        lost: 0,
        room: 8 * parameters.bytes + (64 << 10),
        names: HashMap::new(),
        definitions: Node::new(),
        pending: Vec::new(),
    };
    let mut root = adapter.root()?;
    while let Some((name, reference, target)) = adapter.pending.pop() {
        adapter.path = reference.trim_start_matches('#').to_owned();
        let definition = adapter.schema(target)?;
        adapter.definitions.insert(name, definition);
    }
    if !adapter.definitions.is_empty() {
        root.insert("$defs".into(), adapter.definitions.into());
    }
    if adapter.lost > MOST_LOSSES {
        adapter.losses.push((String::new(), format!("and {} more losses", adapter.lost - MOST_LOSSES)));
    }
    Ok(Adapted { schema: root.into(), losses: adapter.losses })
}

pub(super) struct Adapter<'a> {
    pub parameters: &'a Parameters,
    pub resolver: Resolver<'a>,
    format: Format,
    /// Where in the original the work is.
    pub path: String,
    losses: Vec<(String, String)>,
    lost: usize,
    /// Bytes that may still be written. References into each other's targets could multiply them.
    room: usize,
    /// The name in `definitions` of each target, by its address.
    names: HashMap<*const Value, String>,
    definitions: Node,
    pending: Vec<(String, &'a str, &'a Value)>,
}

impl<'a> Adapter<'a> {
    pub(super) fn lose(&mut self, message: impl Display) {
        self.lost += 1;
        if self.lost <= MOST_LOSSES {
            let cut = |text: &str| text[..text.floor_char_boundary(300)].to_owned();
            self.losses.push((cut(&self.path), cut(&message.to_string())));
        }
    }

    pub(super) fn spend(&mut self, bytes: usize) -> Result<(), Unfit> {
        self.room =
            self.room.checked_sub(bytes + 1).ok_or("its references expand to over 8 times its size")?;
        Ok(())
    }

    /// Does `work` one step further into the original.
    pub(super) fn within<T>(&mut self, step: &str, work: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.path.len();
        let _ = write!(self.path, "/{}", step.replace('~', "~0").replace('/', "~1"));
        let outcome = work(self);
        self.path.truncate(length);
        outcome
    }

    fn schema(&mut self, schema: &'a Value) -> Result<Value, Unfit> {
        self.spend(0)?;
        Ok(match schema {
            Value::Object(node) => self.node(node, &[])?.into(),
            Value::Bool(true) => json!({}),
            Value::Bool(false) => json!({"not": {}}),
            _ => {
                self.lose("this is not a schema, so it allows any value");
                json!({})
            }
        })
    }

    /// Adapts every keyword of `node` but those to `skip`.
    pub(super) fn node(&mut self, node: &'a Node, skip: &[&str]) -> Result<Node, Unfit> {
        let mut adapted = Node::new();
        let mut notes = Vec::new();
        for (keyword, value) in node.iter().filter(|(keyword, _)| !skip.contains(&keyword.as_str())) {
            self.spend(keyword.len())?;
            let lost = self.lost;
            let kept = self.within(keyword, |this| this.keyword(keyword, value, &mut notes))?;
            // A looser subschema makes these stricter, and the server's schema must stay the stricter one.
            let keyword = match keyword.as_str() {
                "not" | "if" if self.lost > lost => continue,
                "oneOf" if self.lost > lost && !node.contains_key("anyOf") => "anyOf",
                "patternProperties" if self.lost > lost => continue,
                keyword => keyword,
            };
            adapted.extend(kept.map(|kept| (keyword.to_owned(), kept)));
        }
        for (dropped, dependent) in
            [("if", "then"), ("if", "else"), ("patternProperties", "additionalProperties")]
        {
            if node.contains_key(dropped) && !adapted.contains_key(dropped) {
                adapted.shift_remove(dependent);
            }
        }
        notes.iter().for_each(|note| describe(&mut adapted, note));
        modernise(&mut adapted);
        if self.format == Format::Gemini {
            isolate_reference(&mut adapted);
        }
        Ok(adapted)
    }

    /// What to write for one keyword, if anything.
    fn keyword(
        &mut self,
        keyword: &str,
        value: &'a Value,
        notes: &mut Vec<String>,
    ) -> Result<Option<Value>, Unfit> {
        let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
        let why = match (keyword, value) {
            ("$schema" | "$id" | "$anchor" | "$dynamicAnchor" | "$defs" | "definitions", _) => {
                return Ok(None);
            }
            ("$ref", Value::String(reference)) => match self.define(reference) {
                Some(name) => return Ok(Some(format!("#/$defs/{name}").into())),
                None => "it points outside the schema, or at nothing",
            },
            ("$ref" | "$dynamicRef" | "$recursiveRef", _) => "it cannot be resolved",
            ("pattern", Value::String(pattern)) if looks_around(pattern) => {
                self.spend(pattern.len())?;
                notes.push(format!("Must match the regular expression {pattern}"));
                "providers refuse lookaround; the description now gives the pattern"
            }
            ("patternProperties", Value::Object(schemas)) if schemas.keys().any(|key| looks_around(key)) => {
                "providers refuse lookaround"
            }
            ("type", Value::Array(names)) if !names.is_empty() && names.iter().all(is_type) => {
                return self.copy(value);
            }
            ("type", name) if !is_type(name) => "it names no JSON type",
            ("required", Value::Array(keys)) => return self.keys(keys).map(Some),
            ("required" | "enum" | "examples", _) if !value.is_array() => "it is not a list",
            ("description" | "title" | "pattern" | "format", _) if !value.is_string() => "it is not a string",
            (
                "additionalProperties" | "unevaluatedProperties" | "additionalItems" | "items",
                Value::Bool(_),
            ) => {
                return self.copy(value);
            }
            ("items", Value::Array(schemas)) => return self.list(schemas).map(Some),
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", _) => match value {
                Value::Array(schemas) if !schemas.is_empty() => return self.list(schemas).map(Some),
                _ => "it holds no schemas",
            },
            (
                "properties" | "patternProperties" | "dependentSchemas" | "dependentRequired"
                | "dependencies",
                Value::Object(schemas),
            ) => return self.map(keyword, schemas).map(Some),
            ("properties" | "patternProperties" | "dependentSchemas", _) => "it holds no schemas",
            _ if holds_schema(keyword) => return self.schema(value).map(Some),
            _ => return self.copy(value),
        };
        self.lose(format_args!("{keyword} is dropped: {why}"));
        Ok(None)
    }

    fn copy(&mut self, value: &Value) -> Result<Option<Value>, Unfit> {
        self.spend(weight(value))?;
        Ok(Some(value.clone()))
    }

    fn list(&mut self, schemas: &'a [Value]) -> Result<Value, Unfit> {
        let each = |(index, schema): (usize, _)| self.within(&index.to_string(), |this| this.schema(schema));
        schemas.iter().enumerate().map(each).collect()
    }

    fn map(&mut self, keyword: &str, schemas: &'a Node) -> Result<Value, Unfit> {
        let mut adapted = Node::new();
        for (key, schema) in schemas {
            self.spend(key.len())?;
            let alias = if keyword == "patternProperties" { key } else { self.parameters.alias(key) };
            let schema = self.within(key, |this| {
                if alias != key && keyword == "properties" {
                    this.lose(format_args!("the key is shown as {alias:?}, and restored in calls"));
                }
                match schema {
                    Value::Array(keys) if keyword.starts_with("dependen") => this.keys(keys),
                    _ => this.schema(schema),
                }
            })?;
            adapted.insert(alias.to_owned(), schema);
        }
        Ok(adapted.into())
    }

    fn keys(&mut self, keys: &[Value]) -> Result<Value, Unfit> {
        self.spend(keys.iter().map(weight).sum())?;
        let aliases = keys.iter().filter_map(Value::as_str).map(|key| self.parameters.alias(key));
        Ok(aliases.collect::<indexmap::IndexSet<_>>().into_iter().collect())
    }

    /// The name under which `$defs` will hold the target of a local reference, wherever that was.
    fn define(&mut self, reference: &'a str) -> Option<String> {
        let target = self.resolver.target(reference)?;
        if let Some(name) = self.names.get(&std::ptr::from_ref(target)) {
            return Some(name.clone());
        }
        let last = reference.rsplit(['/', '#']).next().filter(|last| PROPERTY.fits(last));
        let mut name = last.unwrap_or("Schema").to_owned();
        while self.definitions.contains_key(&name) {
            let _ = write!(name, "_{}", self.names.len());
        }
        self.names.insert(target, name.clone());
        self.definitions.insert(name.clone(), Value::Null);
        self.pending.push((name.clone(), reference, target));
        Some(name)
    }
}

fn looks_around(pattern: &str) -> bool {
    let (mut escaped, mut in_class) = (false, false);
    pattern.char_indices().any(|(at, character)| {
        match character {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '[' => in_class = true,
            ']' => in_class = false,
            '(' if !in_class => {
                return ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|start| pattern[at..].starts_with(start));
            }
            _ => {}
        }
        false
    })
}

/// No more than the length of a value's text.
fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len(),
        Value::Array(elements) => elements.iter().map(weight).sum(),
        Value::Object(members) => members.iter().map(|(key, member)| key.len() + weight(member)).sum(),
        _ => 0,
    }
}
