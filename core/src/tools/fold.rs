//! Providers want one plain object at the root of a schema, where MCP allows references and unions.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::adapt::Adapter;
use super::ledger::Unfit;
use super::respell::{describe, has_type};
use crate::schema::{self, Node};

/// Levels of references and unions at the root.
const DEEPEST: usize = 16;

/// Keywords that say nothing about which values are valid.
const ANNOTATIONS: [&str; 6] = ["title", "description", "default", "examples", "$comment", "type"];

impl<'a> Adapter<'a> {
    pub(super) fn root(&mut self) -> Result<Node, Unfit> {
        let parameters = self.parameters;
        let mut folded = match parameters.schema.root() {
            Value::Null => Node::new(),
            schema => self.fold(schema, 0)?.ok_or("its schema does not describe an object")?,
        };
        for keyword in ["enum", "const", "not"] {
            if folded.shift_remove(keyword).is_some() {
                self.within(keyword, |this| {
                    this.ledger.lose(format_args!("{keyword} is dropped: it is at the root"))
                });
            }
        }
        folded.shift_remove("type");
        let mut properties = take_properties(&mut folded);
        for key in required(&folded) {
            properties.entry(key).or_insert_with(|| json!({}));
        }
        let mut root =
            Node::from_iter([("type".into(), "object".into()), ("properties".into(), properties.into())]);
        root.extend(folded);
        Ok(root)
    }

    /// `schema` as one node with no reference or union of its own; `None` if no object satisfies it.
    fn fold(&mut self, schema: &'a Value, depth: usize) -> Result<Option<Node>, Unfit> {
        self.ledger.spend(0)?;
        if depth > DEEPEST {
            return Err(format!("references and unions at the root of its schema nest over {DEEPEST} deep"));
        }
        let Value::Object(node) = schema else {
            return Ok((schema == &Value::Bool(true)).then(Node::new));
        };
        let mut whole = self.node(node, &["$ref", "allOf", "anyOf", "oneOf"])?;
        if has_type(&whole, "object") == Some(false) {
            return Ok(None);
        }
        let mut parts = Vec::new();
        if let Some(reference) = node.get("$ref") {
            let reference = reference.as_str().unwrap_or_default();
            let target = self
                .resolver
                .target(reference)
                .ok_or("the $ref at the root of its schema points outside it, or at nothing")?;
            let path = std::mem::replace(&mut self.ledger.path, reference.trim_start_matches('#').to_owned());
            parts.push(self.fold(target, depth + 1)?);
            self.ledger.path = path;
        }
        for keyword in ["allOf", "anyOf", "oneOf"] {
            let Some(schemas) = node.get(keyword) else { continue };
            self.within(keyword, |this| {
                let Value::Array(schemas) = schemas else {
                    this.ledger.lose(format_args!("{keyword} is dropped: it holds no schemas"));
                    return Ok(());
                };
                let mut folded = Vec::new();
                for (index, schema) in schemas.iter().enumerate() {
                    folded.push(this.within(&index.to_string(), |this| this.fold(schema, depth + 1))?);
                }
                match keyword {
                    "allOf" => parts.extend(folded),
                    _ => parts.push(this.unite(folded.into_iter().flatten().collect(), &mut whole)),
                }
                Ok::<_, Unfit>(())
            })?;
        }
        Ok(parts.into_iter().collect::<Option<Vec<_>>>().map(|parts| self.intersect(whole, parts)))
    }

    /// One node that asks for all that `whole` and `parts` ask for.
    fn intersect(&mut self, whole: Node, parts: Vec<Node>) -> Node {
        if parts.is_empty() {
            return whole;
        }
        let (mut merged, mut variants, mut keys) = (Node::new(), Variants::default(), IndexSet::new());
        for mut part in std::iter::once(whole).chain(parts) {
            keys.extend(required(&part));
            variants.add(take_properties(&mut part));
            for (keyword, value) in part.into_iter().filter(|(keyword, _)| keyword != "required") {
                match merged.get(&keyword) {
                    None => drop(merged.insert(keyword, value)),
                    Some(first) if *first == value || ANNOTATIONS.contains(&keyword.as_str()) => {}
                    Some(_) => {
                        self.ledger.lose(format_args!("only the first {keyword} of the root's parts is kept"))
                    }
                }
            }
        }
        finish(merged, variants.join("allOf"), keys)
    }

    /// One node with the properties of every branch, which requires what all of them require.
    fn unite(&mut self, mut branches: Vec<Node>, whole: &mut Node) -> Option<Node> {
        if branches.len() < 2 {
            return branches.pop();
        }
        self.ledger.lose("the alternatives are folded into one object; the description now lists them");
        let (mut variants, mut forms) = (Variants::default(), Vec::new());
        let mut common: Option<IndexSet<String>> = None;
        for mut branch in branches {
            let keys = required(&branch);
            let properties = take_properties(&mut branch);
            forms.push(form(&branch, &properties, &keys));
            variants.add(properties);
            common = Some(match common {
                Some(common) => common.intersection(&keys).cloned().collect(),
                None => keys,
            });
        }
        describe(whole, &format!("The arguments take one of these forms: {}.", forms.join("; ")));
        Some(finish(Node::new(), variants.join("anyOf"), common.unwrap_or_default()))
    }
}

/// The different schemas that several nodes have for each property.
#[derive(Default)]
struct Variants(IndexMap<String, IndexSet<Value>>);

impl Variants {
    fn add(&mut self, properties: Node) {
        for (key, schema) in properties {
            self.0.entry(key).or_default().insert(schema);
        }
    }

    fn join(self, combinator: &str) -> Node {
        let join = |mut schemas: IndexSet<Value>| match schemas.len() {
            1 => schemas.pop().unwrap_or_default(),
            _ => json!({combinator: Value::from_iter(schemas)}),
        };
        self.0.into_iter().map(|(key, schemas)| (key, join(schemas))).collect()
    }
}

/// A branch for a reader: `{kind="page", id, title?} (Finds a page)`.
fn form(branch: &Node, properties: &Node, required: &IndexSet<String>) -> String {
    let declared = properties.iter().map(|(key, schema)| {
        let mark = if required.contains(key) { "" } else { "?" };
        schema.get("const").map_or_else(|| format!("{key}{mark}"), |value| format!("{key}{mark}={value}"))
    });
    let undeclared = required.iter().filter(|key| !properties.contains_key(*key)).cloned();
    let keys = declared.chain(undeclared).collect::<Vec<_>>().join(", ");
    match branch.get("description").and_then(Value::as_str) {
        Some(description) => format!("{{{keys}}} ({description})"),
        None => format!("{{{keys}}}"),
    }
}

fn finish(mut node: Node, properties: Node, required: IndexSet<String>) -> Node {
    node.insert("properties".into(), properties.into());
    if !required.is_empty() {
        node.insert("required".into(), required.into_iter().collect());
    }
    node
}

fn take_properties(node: &mut Node) -> Node {
    match node.shift_remove("properties") {
        Some(Value::Object(properties)) => properties,
        _ => Node::new(),
    }
}

fn required(node: &Node) -> IndexSet<String> {
    schema::required(node).map(str::to_owned).collect()
}
