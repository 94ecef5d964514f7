//! From the arguments that a model wrote to the ones that a tool's schema describes.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::json::Object;
use crate::schema::{Document, Resolver};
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
        match Types::of(value) {
            Types::OBJECT => self.mend_object(value, &self.applicable(schemas), depth),
            Types::ARRAY => self.mend_array(value, &self.applicable(schemas), depth),
            Types::STRING => {
                let allowed = Some(self.allowed(schemas)).filter(|allowed| !allowed.has(Types::STRING))?;
                let inner = Json::parse(value.text()?.into_owned()).ok()?;
                allowed.has(Types::of(&inner)).then(|| self.mend(&inner, schemas, depth).unwrap_or(inner))
            }
            _ => None,
        }
    }

    fn mend_object(&self, value: &Json, schemas: &[&'a Value], depth: usize) -> Option<Json> {
        let declared = |key: &str| -> Vec<&'a Value> {
            schemas.iter().filter_map(|schema| schema.get("properties")?.get(key)).collect()
        };
        let required_keys = LazyCell::new(|| {
            let lists = schemas.iter().filter_map(|schema| schema.get("required")?.as_array());
            lists.flatten().filter_map(Value::as_str).collect::<HashSet<_>>()
        });
        let required = |key: &str| required_keys.contains(key);
        let mut changed = false;
        let mut members = value.members();
        members.retain_mut(|(key, member)| {
            let mut own = declared(key);
            let original = self.originals.get(key).filter(|key| !declared(key).is_empty() || required(key));
            if let Some(original) = original {
                (own, changed) = (declared(original), true);
                key.clone_from(original);
            }
            if member.is_null() && !own.is_empty() && !self.allowed(&own).has(Types::NULL) && !required(key) {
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
        let add = |object: Object, (key, member): &(String, Json)| object.raw(key, member);
        changed.then(|| members.iter().fold(Object::new(), add).finish())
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

    /// `schemas`, and all that they bring to bear on the same value.
    fn applicable(&self, schemas: &[&'a Value]) -> Vec<&'a Value> {
        let mut found = schemas.to_vec();
        let mut next = 0;
        while let Some(&schema) = found.get(next) {
            let lists = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema.get(key)?.as_array());
            let branches = ["then", "else"].into_iter().filter_map(|key| schema.get(key));
            let parts = self.referent(schema).into_iter().chain(lists.flatten()).chain(branches);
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
    fn allowed(&self, schemas: &[&Value]) -> Types {
        let mut fuel = CONSULTED;
        Types::any(schemas.iter().map(|schema| self.types(schema, &mut fuel)))
    }

    fn types(&self, schema: &Value, fuel: &mut usize) -> Types {
        let Some(left) = fuel.checked_sub(1) else { return Types::ALL };
        *fuel = left;
        let list = |key: &str| schema.get(key).and_then(Value::as_array);
        let mut types = match schema.get("type") {
            Some(Value::Array(names)) => Types::any(names.iter().map(Types::named)),
            Some(name) => Types::named(name),
            None => Types::ALL,
        };
        if let Some(values) = list("enum") {
            types.0 &= Types::any(values.iter().map(Types::of_value)).0;
        }
        types.0 &= schema.get("const").map_or(Types::ALL, Types::of_value).0;
        for part in self.referent(schema).into_iter().chain(list("allOf").into_iter().flatten()) {
            types.0 &= self.types(part, fuel).0;
        }
        for branches in ["anyOf", "oneOf"].into_iter().filter_map(list) {
            types.0 &= Types::any(branches.iter().map(|branch| self.types(branch, fuel))).0;
        }
        if schema.get("nullable") == Some(&Value::Bool(true)) {
            types.0 |= Types::NULL.0;
        }
        types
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
    match Types::of(&arguments) {
        Types::NULL => Ok(Json::empty_object()),
        Types::OBJECT => Ok(arguments),
        _ => Err(invalid("the arguments must be a JSON object".into())),
    }
}

fn item_schema(schema: &Value, index: usize) -> Option<&Value> {
    match (schema.get("prefixItems"), schema.get("items")) {
        (_, Some(Value::Array(tuple))) => tuple.get(index).or_else(|| schema.get("additionalItems")),
        (prefix, rest) => prefix.and_then(|prefix| prefix.get(index)).or(rest),
    }
}

/// A set of JSON types.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Types(u8);

impl Types {
    const NULL: Self = Self(1);
    const BOOLEAN: Self = Self(2);
    const NUMBER: Self = Self(4);
    const STRING: Self = Self(8);
    const ARRAY: Self = Self(16);
    const OBJECT: Self = Self(32);
    const ALL: Self = Self(63);

    fn of(value: &Json) -> Self {
        match value.as_str().as_bytes().first() {
            Some(b'n') => Self::NULL,
            Some(b't' | b'f') => Self::BOOLEAN,
            Some(b'"') => Self::STRING,
            Some(b'[') => Self::ARRAY,
            Some(b'{') => Self::OBJECT,
            _ => Self::NUMBER,
        }
    }

    fn of_value(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(_) => Self::NUMBER,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    fn named(name: &Value) -> Self {
        match name.as_str() {
            Some("null") => Self::NULL,
            Some("boolean") => Self::BOOLEAN,
            Some("number" | "integer") => Self::NUMBER,
            Some("string") => Self::STRING,
            Some("array") => Self::ARRAY,
            Some("object") => Self::OBJECT,
            _ => Self::ALL,
        }
    }

    /// Looks at a bounded number of sets; more count as everything.
    fn any(mut sets: impl Iterator<Item = Self>) -> Self {
        let union = sets.by_ref().take(CONSULTED).fold(0, |union, set| union | set.0);
        if sets.next().is_some() { Self::ALL } else { Self(union) }
    }

    fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}
