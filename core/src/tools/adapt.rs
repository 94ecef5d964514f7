//! Rewrites an input schema into JSON Schema 2020-12 that providers accept outside their strict modes.
//! References stay references, so the result is about as large as the original.

use std::collections::HashMap;
use std::fmt::Write;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::ledger::{Ledger, Unfit, weight};
use super::respell::{describe, isolate_reference, modernise};
use super::{Format, pattern};
use crate::catalog::names::PROPERTY;
use crate::catalog::parameters::Parameters;
use crate::schema::{Node, Resolver, TYPES, holds_schema};

/// A schema for a provider, and what it no longer says: a JSON Pointer into the original and a message.
#[derive(Debug)]
pub(super) struct Adapted {
    pub schema: Value,
    pub losses: Vec<(String, String)>,
    /// Where in the original each of its `$defs` was.
    pub origins: IndexMap<String, String>,
}

pub(super) fn adapt(parameters: &Parameters, format: Format) -> Result<Adapted, Unfit> {
    let mut adapter = Adapter {
        parameters,
        resolver: parameters.schema.resolver(),
        format,
        ledger: Ledger::new(parameters.bytes),
        names: HashMap::new(),
        definitions: Node::new(),
        pending: Vec::new(),
    };
    let mut root = adapter.root()?;
    let mut origins = IndexMap::new();
    while let Some((name, reference, target)) = adapter.pending.pop() {
        adapter.ledger.path = reference.trim_start_matches('#').to_owned();
        origins.insert(name.clone(), adapter.ledger.path.clone());
        let definition = adapter.schema(target)?;
        adapter.definitions.insert(name, definition);
    }
    if !adapter.definitions.is_empty() {
        root.insert("$defs".into(), adapter.definitions.into());
    }
    Ok(Adapted { schema: root.into(), losses: adapter.ledger.close(), origins })
}

pub(super) struct Adapter<'a> {
    pub parameters: &'a Parameters,
    pub resolver: Resolver<'a>,
    format: Format,
    pub ledger: Ledger,
    /// The name in `definitions` of each target, by its address.
    names: HashMap<*const Value, String>,
    definitions: Node,
    pending: Vec<(String, &'a str, &'a Value)>,
}

impl<'a> Adapter<'a> {
    /// Does `work` one step further into the original.
    pub(super) fn within<T>(&mut self, step: &str, work: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.ledger.enter(step);
        let outcome = work(self);
        self.ledger.path.truncate(length);
        outcome
    }

    fn schema(&mut self, schema: &'a Value) -> Result<Value, Unfit> {
        self.ledger.spend(0)?;
        Ok(match schema {
            Value::Object(node) => self.node(node, &[])?.into(),
            Value::Bool(true) => json!({}),
            Value::Bool(false) => json!({"not": {}}),
            _ => {
                self.ledger.lose("this is not a schema, so it allows any value");
                json!({})
            }
        })
    }

    /// Adapts every keyword of `node` but those to `skip`.
    pub(super) fn node(&mut self, node: &'a Node, skip: &[&str]) -> Result<Node, Unfit> {
        let mut adapted = Node::new();
        let mut notes = Vec::new();
        for (keyword, value) in node.iter().filter(|(keyword, _)| !skip.contains(&keyword.as_str())) {
            self.ledger.spend(keyword.len())?;
            let lost = self.ledger.lost;
            let kept = self.within(keyword, |this| this.keyword(keyword, value, &mut notes))?;
            // A looser subschema makes these stricter, and the server's schema must stay the stricter one.
            let keyword = match keyword.as_str() {
                "not" | "if" if self.ledger.lost > lost => continue,
                "oneOf" if self.ledger.lost > lost && !node.contains_key("anyOf") => "anyOf",
                "patternProperties" if self.ledger.lost > lost => continue,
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
            _ if let Some(why) = malformation(keyword, value) => why,
            (
                "$schema" | "$id" | "$anchor" | "$dynamicAnchor" | "$recursiveAnchor" | "$vocabulary"
                | "$defs" | "definitions",
                _,
            ) => {
                return Ok(None);
            }
            ("$ref", Value::String(reference)) => match self.define(reference) {
                Some(name) => return Ok(Some(format!("#/$defs/{name}").into())),
                None => "it points outside the schema, or at nothing",
            },
            ("$ref" | "$dynamicRef" | "$recursiveRef", _) => "it cannot be resolved",
            ("pattern", Value::String(source)) if let Some(why) = pattern::refusal(source) => {
                self.ledger.spend(source.len())?;
                notes.push(pattern::in_words(source));
                self.ledger
                    .lose(format_args!("pattern is dropped: {why}; the description now gives the pattern"));
                return Ok(None);
            }
            ("patternProperties", Value::Object(schemas))
                if let Some(why) = schemas.keys().find_map(|key| pattern::refusal(key)) =>
            {
                why
            }
            ("type", Value::Array(names)) if !names.is_empty() && names.iter().all(is_type) => {
                return self.copy(
                    &names.iter().filter_map(Value::as_str).collect::<IndexSet<_>>().into_iter().collect(),
                );
            }
            ("type", name) if !is_type(name) => "it names no JSON type",
            ("required", Value::Array(keys)) => return self.keys(keys).map(Some),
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
            ("properties" | "patternProperties" | "dependentSchemas" | "dependencies", _) => {
                "it holds no schemas"
            }
            _ if holds_schema(keyword) => return self.schema(value).map(Some),
            _ => return self.copy(value),
        };
        self.ledger.lose(format_args!("{keyword} is dropped: {why}"));
        Ok(None)
    }

    fn copy(&mut self, value: &Value) -> Result<Option<Value>, Unfit> {
        self.ledger.spend(weight(value))?;
        Ok(Some(value.clone()))
    }

    fn list(&mut self, schemas: &'a [Value]) -> Result<Value, Unfit> {
        let each = |(index, schema): (usize, _)| self.within(&index.to_string(), |this| this.schema(schema));
        schemas.iter().enumerate().map(each).collect()
    }

    fn map(&mut self, keyword: &str, schemas: &'a Node) -> Result<Value, Unfit> {
        let mut adapted = Node::new();
        for (key, schema) in schemas {
            self.ledger.spend(key.len())?;
            let alias = if keyword == "patternProperties" { key } else { self.parameters.alias(key) };
            let schema = self.within(key, |this| {
                if alias != key && keyword == "properties" {
                    this.ledger.lose(format_args!("the key is shown as {alias:?}, and restored in calls"));
                }
                match schema {
                    Value::Array(keys) if matches!(keyword, "dependentRequired" | "dependencies") => {
                        this.keys(keys)
                    }
                    _ => this.schema(schema),
                }
            })?;
            adapted.insert(alias.to_owned(), schema);
        }
        Ok(adapted.into())
    }

    fn keys(&mut self, keys: &[Value]) -> Result<Value, Unfit> {
        self.ledger.spend(keys.iter().map(weight).sum())?;
        if !keys.iter().all(Value::is_string) {
            self.ledger.lose("the entries that are not strings are dropped");
        }
        let aliases = keys.iter().filter_map(Value::as_str).map(|key| self.parameters.alias(key));
        Ok(aliases.collect::<IndexSet<_>>().into_iter().collect())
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

/// Why a keyword that holds no schema cannot have this value. Providers check a schema against the metaschema.
fn malformation(keyword: &str, value: &Value) -> Option<&'static str> {
    let is = |holds: fn(f64) -> bool| value.as_f64().is_some_and(holds);
    let (is_right, why) = match keyword {
        "minimum" | "maximum" => (value.is_number(), "it is not a number"),
        "exclusiveMinimum" | "exclusiveMaximum" => {
            (value.is_number() || value.is_boolean(), "it is not a number")
        }
        "multipleOf" => (is(|number| number > 0.0), "it is not a number above 0"),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties"
        | "minContains" | "maxContains" => {
            (is(|count| count >= 0.0 && count.fract() == 0.0), "it is not a whole number from 0 up")
        }
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => {
            (value.is_boolean(), "it is not true or false")
        }
        "description" | "title" | "pattern" | "format" | "$comment" | "contentEncoding"
        | "contentMediaType" => (value.is_string(), "it is not a string"),
        "required" | "examples" => (value.is_array(), "it is not a list"),
        "enum" => (value.as_array().is_some_and(|values| !values.is_empty()), "it is not a list of values"),
        "dependentRequired" => (
            value.as_object().is_some_and(|lists| lists.values().all(Value::is_array)),
            "it does not hold lists",
        ),
        _ => return None,
    };
    (!is_right).then_some(why)
}
