//! The walk that conversion and normalisation share: it deals with `$ref`s, depth and size,
//! and leaves each node's other keywords to a [`Style`].

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::document::{Address, Document, Place, Resolver};
use super::{Node, single};

const MAX_DEPTH: usize = 48;
/// How much more than the schema's own size a rewrite may read by following `$ref`s.
const MAX_GROWTH: usize = 256 << 10;

const ANNOTATIONS: [&str; 3] = ["title", "description", "default"];

/// Rewrites every keyword of one node but `$ref`, using [`Rewriter::child`] for subschemas.
pub(super) type Style = for<'a> fn(&mut Rewriter<'a>, At<'a>, &'a Node) -> Node;

/// Where the walk is.
#[derive(Clone, Copy)]
pub(super) struct At<'a> {
    place: Place<'a>,
    depth: usize,
    /// Below a keyword such as `not`, where accepting more may make the whole accept less.
    pub(super) delicate: bool,
}

pub(super) struct Rewriter<'a> {
    pub(super) document: &'a Document,
    resolver: Resolver<'a>,
    inlining: bool,
    /// The targets being inlined, outermost first.
    open: Vec<Address>,
    names: HashMap<Address, String>,
    taken: HashSet<String>,
    undefined: VecDeque<(String, Place<'a>)>,
    budget: usize,
    overflowed: bool,
    /// Counts the places where the result may accept more than the original.
    pub(super) losses: usize,
    style: Style,
}

pub(super) fn rewrite(document: &Document, style: Style) -> Node {
    let mut rewriter = Rewriter::new(document, style, true);
    let inlined = rewriter.run();
    if rewriter.overflowed { Rewriter::new(document, style, false).run() } else { inlined }
}

/// About the length of a value's JSON text.
pub(super) fn weight(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(list) => list.iter().map(weight).sum::<usize>() + 2,
        Value::Object(members) => {
            members.iter().map(|(key, value)| key.len() + 4 + weight(value)).sum::<usize>() + 2
        }
        _ => 4,
    }
}

impl<'a> Rewriter<'a> {
    fn new(document: &'a Document, style: Style, inlining: bool) -> Self {
        Self {
            document,
            resolver: document.resolver(),
            inlining,
            open: vec![document.root()],
            names: HashMap::new(),
            taken: HashSet::new(),
            undefined: VecDeque::new(),
            budget: weight(document.root()) + MAX_GROWTH,
            overflowed: false,
            losses: 0,
            style,
        }
    }

    fn run(&mut self) -> Node {
        let mut root = self.visit(At { place: self.resolver.root(), depth: 0, delicate: false });
        let mut definitions = Node::new();
        while let Some((name, place)) = self.undefined.pop_front() {
            self.open.push(place.address());
            let at = At { place, depth: 1, delicate: true };
            let definition = if self.afford(place) { self.visit(at) } else { Node::new() };
            definitions.insert(name, definition.into());
            self.open.pop();
        }
        if !definitions.is_empty() {
            root.insert("$defs".into(), definitions.into());
        }
        root
    }

    /// Rewrites a subschema of the node at `parent`.
    pub(super) fn child(&mut self, parent: At<'a>, schema: &'a Value) -> Value {
        self.visit(At { place: parent.place.enter(schema), depth: parent.depth + 1, ..parent }).into()
    }

    /// As [`Self::child`], but `true` and `false` stay as they are.
    pub(super) fn child_or_flag(&mut self, parent: At<'a>, schema: &'a Value) -> Value {
        if schema.is_boolean() { schema.clone() } else { self.child(parent, schema) }
    }

    pub(super) fn list(&mut self, parent: At<'a>, schemas: &'a [Value]) -> Value {
        schemas.iter().map(|schema| self.child(parent, schema)).collect()
    }

    pub(super) fn named(&mut self, parent: At<'a>, schemas: &'a Node) -> Value {
        schemas.iter().map(|(name, schema)| (name.clone(), self.child(parent, schema))).collect()
    }

    fn anything(&mut self) -> Node {
        self.losses += 1;
        Node::new()
    }

    fn afford(&mut self, target: Place<'a>) -> bool {
        let left = if self.budget == 0 { None } else { self.budget.checked_sub(weight(target.schema)) };
        self.budget = left.unwrap_or(0);
        self.overflowed |= left.is_none();
        left.is_some()
    }

    fn visit(&mut self, at: At<'a>) -> Node {
        let node = match at.place.schema {
            Value::Bool(true) => return Node::new(),
            Value::Bool(false) => return single("not", Node::new()),
            Value::Object(node) if at.depth <= MAX_DEPTH => node,
            Value::Object(_) => {
                self.overflowed = true;
                return self.anything();
            }
            _ => return self.anything(),
        };
        let Some(reference) = node.get("$ref").and_then(Value::as_str) else {
            return (self.style)(self, at, node);
        };
        let losses = self.losses;
        let target = self.target(at, reference);
        let inexact = self.losses != losses;
        let mut own = (self.style)(self, at, node);
        if self.document.legacy {
            own.retain(|keyword, _| ANNOTATIONS.contains(&keyword.as_str()));
        } else if inexact {
            drop_unevaluated(&mut own);
        }
        join(target, own)
    }

    fn target(&mut self, at: At<'a>, reference: &str) -> Node {
        let Some(place) = self.resolver.follow(at.place, reference) else { return self.anything() };
        if self.inlining && !self.open.contains(&place.address()) {
            if !self.afford(place) {
                return self.anything();
            }
            self.open.push(place.address());
            let inlined = self.visit(At { place, depth: at.depth + 1, ..at });
            self.open.pop();
            return inlined;
        }
        // Its definition is written later, and may itself lose something.
        self.losses += 1;
        if place.address() == self.resolver.root().address() {
            return single("$ref", "#");
        }
        single("$ref", format!("#/$defs/{}", self.define(place, reference)))
    }

    /// The name of a target in the result's `$defs`. It never needs escaping.
    fn define(&mut self, place: Place<'a>, reference: &str) -> String {
        if let Some(name) = self.names.get(&place.address()) {
            return name.clone();
        }
        let last = reference.rsplit(['/', '#']).next().unwrap_or_default();
        let mut name: String =
            last.chars().take(64).filter(|c| c.is_ascii_alphanumeric() || "_-.".contains(*c)).collect();
        while name.is_empty() || !self.taken.insert(name.clone()) {
            name = format!("{name}_{}", self.names.len());
        }
        self.names.insert(place.address(), name.clone());
        self.undefined.push_back((name.clone(), place));
        name
    }
}

/// These depend on exactly what the keywords beside them looked at.
pub(super) fn drop_unevaluated(node: &mut Node) {
    node.retain(|keyword, _| !keyword.starts_with("unevaluated"));
}

/// One schema for a `$ref`'s target and the keywords beside it.
fn join(mut target: Node, mut own: Node) -> Node {
    let adds_nothing = |(keyword, value): (&String, &Value)| {
        ANNOTATIONS.contains(&keyword.as_str())
            || (keyword == "type" && target.get(keyword).is_none_or(|kind| kind == value))
            || (keyword == "properties" && value.as_object().is_some_and(Node::is_empty))
            || (keyword == "items"
                && value.as_object().is_some_and(Node::is_empty)
                && target.contains_key("items"))
    };
    if target.is_empty() || own.iter().all(adds_nothing) {
        for (keyword, value) in own {
            if ANNOTATIONS.contains(&keyword.as_str()) || !target.contains_key(&keyword) {
                target.insert(keyword, value);
            }
        }
        return target;
    }
    match own.get_mut("allOf") {
        Some(Value::Array(parts)) => parts.push(target.into()),
        _ => drop(own.insert("allOf".into(), vec![target].into())),
    }
    own
}
