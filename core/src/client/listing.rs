//! One whole list of a server's, as the caller is allowed to see it.

use std::collections::HashMap;

use http::HeaderMap;
use indexmap::IndexMap;

use crate::json::Object;
use crate::link::{Host, excerpt};
use crate::wire::header::{self, ParamHeaders};
use crate::{ClientOptions, Json, Level};

/// A server's tools, resources, resource templates or prompts, in its order and as it sent them.
/// Each is keyed by its name, URI or URI template.
#[derive(Debug, Default)]
pub struct Listing {
    pub(super) items: IndexMap<String, Json>,
    /// The server answered the listing, so what is absent from it does not exist.
    pub(super) offered: bool,
    mirrored: HashMap<String, ParamHeaders>,
}

impl Listing {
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

    pub(super) fn lacks(&self, key: &str) -> bool {
        self.offered && !self.items.contains_key(key)
    }

    /// The `Mcp-Param-*` headers for a call.
    pub(super) fn mirror(&self, tool: &str, arguments: &Json) -> HeaderMap {
        let values = self.mirrored.get(tool).into_iter().flat_map(|headers| headers.values(arguments));
        values.filter_map(|(name, text)| Some((name.clone(), header::encode(&text?)))).collect()
    }

    /// Names are compared exactly, so such an exclusion would silently withhold nothing.
    fn warn_of_misspelt_exclusions(&self, excluded: &[String], host: &Host) {
        let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        for name in excluded.iter().filter(|name| !self.items.contains_key(*name)) {
            let wanted = letters(name);
            if let Some(tool) =
                self.items.keys().find(|tool| letters(tool) == wanted && !excluded.contains(tool))
            {
                let tool = excerpt(tool.as_bytes(), host.secrets());
                host.log(Level::Warning, format_args!("excluding {name:?} does not exclude the tool {tool}"));
            }
        }
    }

    /// Applies the allow-list and the policy to a list of tools, and drops those that cannot be called.
    pub(super) fn vet_tools(&mut self, options: &ClientOptions, mirrors: bool, host: &Host) {
        self.warn_of_misspelt_exclusions(&options.policy.exclude, host);
        if let Some(allowed) = &options.tools {
            let descriptors: IndexMap<_, _> =
                allowed.iter().map(|tool| (&tool.name, &tool.descriptor)).collect();
            self.items.retain(|name, _| descriptors.contains_key(name));
            for (name, descriptor) in descriptors {
                if let Some(descriptor) = descriptor {
                    let tool = self.items.entry(name.clone()).or_insert_with(Json::empty_object);
                    let overridden = descriptor.members().into_iter().filter(|(_, value)| !value.is_null());
                    *tool =
                        Json::of(&tool.members().into_iter().chain(overridden).collect::<IndexMap<_, _>>());
                }
            }
        }
        self.items.retain(|name, tool| {
            let [schema, annotations] = tool.pick(["inputSchema", "annotations"]);
            let is_read_only = || annotations?.get("readOnlyHint").map(|hint| hint.is_true());
            if options.policy.exclude.contains(name)
                || options.policy.read_only && is_read_only() != Some(true)
            {
                return false;
            }
            let Some(schema) = schema.filter(Json::is_object) else {
                let anything = Json::from_static(r#"{"type":"object"}"#);
                *tool = Object::without(tool, &["inputSchema"]).raw("inputSchema", &anything).finish();
                return true;
            };
            match mirrors.then(|| ParamHeaders::from_schema(&schema)) {
                Some(Err(why)) => {
                    let name = excerpt(name.as_bytes(), host.secrets());
                    host.log(Level::Warning, format_args!("left out tool {name}: {why}"));
                    return false;
                }
                Some(Ok(headers)) if headers != ParamHeaders::default() => {
                    drop(self.mirrored.insert(name.clone(), headers))
                }
                _ => {}
            }
            true
        });
    }
}
