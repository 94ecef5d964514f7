//! One whole list of a server's, as the caller is allowed to see it.

use std::collections::HashMap;
use std::sync::OnceLock;

use http::HeaderMap;
use indexmap::IndexMap;

use super::parameters::Parameters;
use crate::Json;
use crate::wire::header::{self, ParamHeaders};

/// The four things that a server lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum List {
    Tools,
    Resources,
    Templates,
    Prompts,
}

impl List {
    pub(crate) const ALL: [Self; 4] = [Self::Tools, Self::Resources, Self::Templates, Self::Prompts];
}

/// A server's tools, resources, resource templates or prompts, in its order and as it sent them.
/// Each is keyed by its name, URI or URI template.
#[derive(Debug, Default)]
pub struct Listing {
    pub(crate) items: IndexMap<String, Json>,
    /// The server answered the listing, so what is absent from it does not exist.
    pub(crate) offered: bool,
    pub(crate) mirrored: HashMap<String, ParamHeaders>,
    /// Each tool's input schema, parsed when it is first needed.
    parameters: OnceLock<Vec<OnceLock<Box<Parameters>>>>,
}

impl Listing {
    pub(crate) fn new(items: IndexMap<String, Json>, offered: bool) -> Self {
        Self { items, offered, ..Self::default() }
    }

    /// Each key with its item.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Json)> {
        self.items.iter().map(|(key, item)| (key.as_str(), item))
    }

    /// The item with this key.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.items.get(key)
    }

    /// How many items there are.
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// The items as an array.
    pub fn to_json(&self) -> Json {
        Json::array(self.items.values())
    }

    pub(crate) fn lacks(&self, key: &str) -> bool {
        self.offered && !self.items.contains_key(key)
    }

    /// The `Mcp-Param-*` headers for a call.
    pub(crate) fn mirror(&self, tool: &str, arguments: &Json) -> HeaderMap {
        let values = self.mirrored.get(tool).into_iter().flat_map(|headers| headers.values(arguments));
        values.filter_map(|(name, text)| Some((name.clone(), header::encode(&text?)))).collect()
    }

    pub(crate) fn parameters(&self, tool: &str) -> Option<&Parameters> {
        let (at, _, definition) = self.items.get_full(tool)?;
        let all = self.parameters.get_or_init(|| self.items.iter().map(|_| OnceLock::new()).collect());
        let parse = || Box::new(Parameters::new(&definition.get("inputSchema").unwrap_or_default()));
        Some(all.get(at)?.get_or_init(parse))
    }

    pub(crate) fn says_the_same_as(&self, other: &Self) -> bool {
        self.iter().eq(other.iter()) && self.offered == other.offered && self.mirrored == other.mirrored
    }
}
