//! From the arguments that a model wrote to the ones that a tool's schema describes.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use jsonschema::{JsonType, JsonTypeSet};
use serde_json::Value;

use crate::schema::{Document, Resolver, required};
use crate::{Error, ErrorCode, Json, Result};

/// Levels of arguments that are mended. Deeper ones pass as they are.
const DEEPEST: usize = 32;
/// Subschemas consulted about one value. Past that, the schema is taken to allow it.
const CONSULTED: usize = 256;

/// `None` when there is nothing to change. `originals` has the key behind each stand-in.
pub(crate) fn mend(arguments: &Json, schema: &Document, originals: &HashMap<String, String>) -> Option<Json> {
    Mender { originals, resolver: schema.resolver() }.mend(arguments, &[schema.root()], 0)
}

/// Walks arguments and the schemas that describe them together.
struct Mender<'a> {
    originals: &'a HashMap<String, String>,
    resolver: Resolver<'a>,
}

impl<'a> Mender<'a> {
    /// `None` when there is nothing to change.
    fn mend(&self, value: &Json, schemas: &[&'a Value], depth: usize) -> Option<Json> {
        if schemas.is_empty() || depth > DEEPEST {
            return None;
        }
        match type_of(value) {
            JsonType::Object => self.mend_object(value, schemas, depth),
            JsonType::Array => self.mend_array(value, &self.applicable(schemas, true), depth),
            JsonType::String => {
                let allowed =
                    Some(self.allowed(schemas)).filter(|allowed| !allowed.contains(JsonType::String))?;
                let inner = Json::parse(value.text()?.into_owned()).ok()?;
                allowed.contains(type_of(&inner)).then(|| self.mend(&inner, schemas, depth).unwrap_or(inner))
            }
            _ => None,
        }
    }

    fn mend_object(&self, value: &Json, choices: &[&'a Value], depth: usize) -> Option<Json> {
        let schemas = self.applicable(choices, true);
        let declared = |key: &str| -> Vec<&'a Value> {
            schemas.iter().filter_map(|schema| schema.get("properties")?.get(key)).collect()
        };
        let mentioned = LazyCell::new(|| required_by(&schemas));
        // A key that only some branches require is optional: the value may be meant for another.
        let demanded = LazyCell::new(|| {
            let each = choices.iter().map(|choice| required_by(&self.applicable(&[*choice], false)));
            each.reduce(|common, keys| &common & &keys).unwrap_or_default()
        });
        let mut changed = false;
        let mut members = value.members();
        members.retain_mut(|(key, member)| {
            let mut own = declared(key);
            let original = self
                .originals
                .get(key)
                .filter(|key| !declared(key).is_empty() || mentioned.contains(key.as_str()));
            if let Some(original) = original {
                (own, changed) = (declared(original), true);
                key.clone_from(original);
            }
            if member.is_null()
                && !own.is_empty()
                && !self.allowed(&own).contains(JsonType::Null)
                && !demanded.contains(key.as_str())
            {
                changed = true;
                return false;
            }
            if own.is_empty() && schemas.iter().all(|schema| schema.get("patternProperties").is_none()) {
                own.extend(schemas.iter().filter_map(|schema| schema.get("additionalProperties")));
            }
            if let Some(mended) = self.mend(member, &own, depth + 1) {
                (*member, changed) = (mended, true);
            }
            true
        });
        changed.then(|| Json::object(members))
    }

    fn mend_array(&self, value: &Json, schemas: &[&'a Value], depth: usize) -> Option<Json> {
        let mut changed = false;
        let mut elements = value.elements();
        for (index, element) in elements.iter_mut().enumerate() {
            let own: Vec<_> = schemas.iter().filter_map(|schema| item_schema(schema, index)).collect();
            if let Some(mended) = self.mend(element, &own, depth + 1) {
                (*element, changed) = (mended, true);
            }
        }
        changed.then(|| Json::array(elements))
    }

    /// `schemas`, and all that they bring to bear on the same value: always, or `with_branches` in some case.
    fn applicable(&self, schemas: &[&'a Value], with_branches: bool) -> Vec<&'a Value> {
        let mut found = schemas.to_vec();
        let mut next = 0;
        while let Some(&schema) = found.get(next) {
            let list = |key| schema.get(key).and_then(Value::as_array).into_iter().flatten();
            let cases = ["then", "else"].into_iter().filter_map(|key| schema.get(key));
            let branches = with_branches.then(|| list("anyOf").chain(list("oneOf")).chain(cases));
            let parts =
                self.referent(schema).into_iter().chain(list("allOf")).chain(branches.into_iter().flatten());
            for part in parts.take(CONSULTED.saturating_sub(found.len())) {
                if !found.iter().any(|known| std::ptr::eq(*known, part)) {
                    found.push(part);
                }
            }
            next += 1;
        }
        found
    }

    fn referent(&self, schema: &Value) -> Option<&'a Value> {
        self.resolver.target(schema.get("$ref")?.as_str()?)
    }

    /// The types that any of `schemas` lets through.
    fn allowed(&self, schemas: &[&Value]) -> JsonTypeSet {
        let mut fuel = CONSULTED;
        any(schemas.iter().map(|schema| self.types(schema, &mut fuel)))
    }

    fn types(&self, schema: &Value, fuel: &mut usize) -> JsonTypeSet {
        let Some(left) = fuel.checked_sub(1) else { return JsonTypeSet::all() };
        *fuel = left;
        let list = |key: &str| schema.get(key).and_then(Value::as_array);
        let only = |value: &Value| JsonTypeSet::from(JsonType::from(value));
        let mut types = match schema.get("type") {
            Some(Value::Array(names)) => any(names.iter().map(named)),
            name => name.map_or(JsonTypeSet::all(), named),
        };
        let values = list("enum").map(|values| any(values.iter().map(only)));
        types = values.into_iter().chain(schema.get("const").map(only)).fold(types, JsonTypeSet::intersect);
        for part in self.referent(schema).into_iter().chain(list("allOf").into_iter().flatten()) {
            types = types.intersect(self.types(part, fuel));
        }
        for branches in ["anyOf", "oneOf"].into_iter().filter_map(list) {
            types = types.intersect(any(branches.iter().map(|branch| self.types(branch, fuel))));
        }
        if schema.get("nullable") == Some(&Value::Bool(true)) { types | JsonType::Null } else { types }
    }
}

/// The arguments as an object. OpenAI hands them over as JSON text, and as nothing when there are none.
pub(crate) fn as_object(arguments: Json) -> Result<Json> {
    let invalid = |message: String| Error::new(ErrorCode::InvalidParameters, message);
    let arguments = match arguments.text() {
        Some(text) if text.trim().is_empty() => Json::null(),
        Some(text) => Json::parse(text.into_owned())
            .map_err(|error| invalid(format!("the arguments are not valid JSON: {error}")))?,
        None => arguments,
    };
    match type_of(&arguments) {
        JsonType::Null => Ok(Json::empty_object()),
        JsonType::Object => Ok(arguments),
        _ => Err(invalid("the arguments must be a JSON object".into())),
    }
}

fn required_by<'a>(schemas: &[&'a Value]) -> HashSet<&'a str> {
    schemas.iter().filter_map(|schema| schema.as_object()).flat_map(required).collect()
}

fn item_schema(schema: &Value, index: usize) -> Option<&Value> {
    match (schema.get("prefixItems"), schema.get("items")) {
        (_, Some(Value::Array(tuple))) => tuple.get(index).or_else(|| schema.get("additionalItems")),
        (prefix, rest) => prefix.and_then(|prefix| prefix.get(index)).or(rest),
    }
}

fn type_of(value: &Json) -> JsonType {
    match value.as_str().as_bytes().first() {
        Some(b'n') => JsonType::Null,
        Some(b't' | b'f') => JsonType::Boolean,
        Some(b'"') => JsonType::String,
        Some(b'[') => JsonType::Array,
        Some(b'{') => JsonType::Object,
        _ => JsonType::Number,
    }
}

/// An integer counts as any number, and an unknown name as every type.
fn named(name: &Value) -> JsonTypeSet {
    match name.as_str().and_then(|name| name.parse().ok()) {
        Some(JsonType::Integer) => JsonType::Number.into(),
        kind => kind.map_or(JsonTypeSet::all(), JsonTypeSet::from),
    }
}

/// Looks at a bounded number of sets; more count as everything.
fn any(mut sets: impl Iterator<Item = JsonTypeSet>) -> JsonTypeSet {
    let union = sets.by_ref().take(CONSULTED).fold(JsonTypeSet::empty(), JsonTypeSet::union);
    if sets.next().is_some() { JsonTypeSet::all() } else { union }
}
