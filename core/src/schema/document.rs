//! A schema as a tree, and where its local `$ref`s lead.

use std::cell::OnceCell;
use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::Json;

/// Just under the depth at which `serde_json` gives up.
const READABLE_DEPTH: usize = 120;

/// Keywords whose value is data, in which an `$anchor` means nothing.
const DATA: [&str; 4] = ["const", "enum", "default", "examples"];

#[derive(Debug)]
pub(crate) struct Document {
    root: Value,
    /// Parts were too deep or too large to read, and are `null`.
    pub(super) incomplete: bool,
    /// Draft 7 or older, where the keywords beside a `$ref` are ignored.
    pub(super) legacy: bool,
}

/// A schema, and the resource that `#` means inside it.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) schema: &'a Value,
    resource: &'a Value,
}

/// Identifies a node of one document.
pub(super) type Address = *const Value;

pub(crate) struct Resolver<'a> {
    root: Place<'a>,
    anchors: OnceCell<HashMap<(Address, &'a str), Place<'a>>>,
}

impl Document {
    pub(crate) fn read(schema: &Json) -> Self {
        let whole = serde_json::from_str::<Value>(schema.as_str());
        let incomplete = whole.is_err();
        let root = whole.unwrap_or_else(|_| readable_part(schema, READABLE_DEPTH));
        let legacy = root.get("$schema").and_then(Value::as_str).is_some_and(|uri| uri.contains("/draft-0"));
        Self { root, incomplete, legacy }
    }

    pub(crate) fn root(&self) -> &Value {
        &self.root
    }

    pub(crate) fn resolver(&self) -> Resolver<'_> {
        Resolver { root: Place { schema: &self.root, resource: &self.root }, anchors: OnceCell::new() }
    }
}

fn readable_part(json: &Json, depth: usize) -> Value {
    let Some(depth) = depth.checked_sub(1) else { return Value::Null };
    if json.is_object() {
        json.members().into_iter().map(|(key, value)| (key, readable_part(&value, depth))).collect()
    } else if json.is_array() {
        json.elements().iter().map(|value| readable_part(value, depth)).collect()
    } else {
        serde_json::from_str(json.as_str()).unwrap_or_default()
    }
}

fn id(schema: &Value) -> Option<&str> {
    schema.get("$id")?.as_str()
}

impl<'a> Place<'a> {
    /// The place of a value inside this one.
    pub(super) fn enter(self, schema: &'a Value) -> Self {
        let starts_resource = id(schema).is_some_and(|id| !id.starts_with('#'));
        Self { schema, resource: if starts_resource { schema } else { self.resource } }
    }

    pub(super) fn address(self) -> Address {
        self.schema
    }

    /// Every object in this place or below it that is not data.
    pub(super) fn descendants(self) -> impl Iterator<Item = Self> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || {
            loop {
                let place = waiting.pop()?;
                match place.schema {
                    Value::Array(list) => waiting.extend(list.iter().map(|value| place.enter(value))),
                    Value::Object(members) => {
                        for (key, value) in members {
                            match (key.as_str(), value) {
                                ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                                    waiting.extend(named.values().map(|value| place.enter(value)));
                                }
                                (key, _) if DATA.contains(&key) => {}
                                _ => waiting.push(place.enter(value)),
                            }
                        }
                        return Some(place);
                    }
                    _ => {}
                }
            }
        })
    }
}

impl<'a> Resolver<'a> {
    pub(super) fn root(&self) -> Place<'a> {
        self.root
    }

    /// What a reference in the root resource leads to.
    pub(crate) fn target(&self, reference: &str) -> Option<&'a Value> {
        self.follow(self.root, reference).map(|place| place.schema)
    }

    /// Follows a pointer or an anchor within the resource around `from`.
    pub(super) fn follow(&self, from: Place<'a>, reference: &str) -> Option<Place<'a>> {
        let (uri, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        if !uri.is_empty() && id(from.resource).map(|id| id.trim_end_matches('#')) != Some(uri) {
            return None;
        }
        let fragment = percent_decode_str(fragment).decode_utf8().ok()?;
        let top = Place { schema: from.resource, resource: from.resource };
        let Some(pointer) = fragment.strip_prefix('/') else {
            return if fragment.is_empty() { Some(top) } else { self.anchor(top, &fragment) };
        };
        pointer.split('/').try_fold(top, |place, token| {
            let token = token.replace("~1", "/").replace("~0", "~");
            let next = match place.schema {
                Value::Array(list) => list.get(token.parse::<usize>().ok()?),
                other => other.get(&token),
            };
            next.map(|schema| place.enter(schema))
        })
    }

    fn anchor(&self, resource: Place<'a>, name: &str) -> Option<Place<'a>> {
        let anchors = self.anchors.get_or_init(|| {
            let named = self.root.descendants().filter_map(|place| {
                let anchor = place.schema.get("$anchor").and_then(Value::as_str);
                let name = anchor.or_else(|| id(place.schema)?.strip_prefix('#'))?;
                Some(((place.resource as Address, name), place))
            });
            named.collect()
        });
        anchors.get(&(resource.address(), name)).copied()
    }
}
