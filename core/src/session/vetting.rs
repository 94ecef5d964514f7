//! Which of the tools that a server lists the caller may see.

use indexmap::IndexMap;

use crate::catalog::patterns::matches;
use crate::json::Object;
use crate::link::{Host, excerpt};
use crate::wire::header::ParamHeaders;
use crate::{ClientOptions, Json, Level, Listing, Policy};

pub(super) fn is_excluded(tool: &str, policy: &Policy) -> bool {
    policy.exclude.iter().any(|pattern| matches(pattern, tool))
}

/// Names are compared exactly, so such an exclusion would silently withhold nothing.
fn warn_of_misspelt_exclusions(listing: &Listing, excluded: &[String], host: &Host) {
    let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    for name in excluded.iter().filter(|name| !listing.items.contains_key(*name)) {
        let wanted = letters(name);
        if let Some(tool) = listing
            .items
            .keys()
            .find(|tool| letters(tool) == wanted && !excluded.iter().any(|it| matches(it, tool)))
        {
            let tool = excerpt(tool.as_bytes(), host.secrets());
            host.log(Level::Warning, format_args!("excluding {name:?} does not exclude the tool {tool}"));
        }
    }
}

/// Applies the allow-list and the policy to a list of tools, and drops those that cannot be called.
pub(super) fn vet_tools(listing: &mut Listing, options: &ClientOptions, mirrors: bool, host: &Host) {
    warn_of_misspelt_exclusions(listing, &options.policy.exclude, host);
    if let Some(allowed) = &options.tools {
        let descriptors: IndexMap<_, _> = allowed.iter().map(|tool| (&tool.name, &tool.descriptor)).collect();
        listing.items.retain(|name, _| descriptors.contains_key(name));
        for (name, descriptor) in descriptors {
            if let Some(descriptor) = descriptor {
                let tool = listing.items.entry(name.clone()).or_insert_with(Json::empty_object);
                let overridden = descriptor.members().into_iter().filter(|(_, value)| !value.is_null());
                *tool = Json::of(&tool.members().into_iter().chain(overridden).collect::<IndexMap<_, _>>());
            }
        }
    }
    listing.items.retain(|name, tool| {
        let [schema, annotations] = tool.pick(["inputSchema", "annotations"]);
        let is_read_only = || annotations?.get("readOnlyHint").map(|hint| hint.is_true());
        if is_excluded(name, &options.policy) || options.policy.read_only && is_read_only() != Some(true) {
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
                drop(listing.mirrored.insert(name.clone(), headers))
            }
            _ => {}
        }
        true
    });
}
