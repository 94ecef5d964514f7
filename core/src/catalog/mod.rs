//! What servers offer, as plain data: each one's definitions, the names that callers see, and the way back
//! from a name to its server. It holds no client. Provider formats, agent tools, interop and the gateway
//! are views of it. Depends on `schema` and `wire`.

mod listing;
mod mend;
pub(crate) mod names;
pub(crate) mod parameters;
pub(crate) mod patterns;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use self::listing::List;
pub use self::listing::Listing;
pub(crate) use self::mend::as_object;
use self::names::{Claim, TOOL, prefixed, qualify};
pub(crate) use self::patterns::Patterns;
use crate::{Error, Json};

/// One server's tools or prompts.
#[derive(Debug, Clone, Default)]
pub(crate) struct Shelf {
    pub server: String,
    /// What its names start with.
    pub namespace: String,
    /// The last list that it gave. While it is down these keep their names, so that no name changes hands.
    pub listing: Option<Arc<Listing>>,
    /// Why they are not on offer.
    pub failure: Option<Error>,
}

/// The definitions of several servers, in the config's order and then each server's.
#[derive(Debug, Default)]
pub(crate) struct Definitions {
    pub shelves: Vec<Shelf>,
    pub entries: Vec<Definition>,
    by_name: HashMap<String, usize>,
}

#[derive(Debug)]
pub(crate) struct Definition {
    /// Its name for callers.
    pub name: String,
    /// Its name on its server.
    pub original_name: String,
    /// Its server's place among the shelves.
    pub shelf: usize,
    pub json: Json,
}

impl Definitions {
    /// Under names that every provider accepts. Each is kept if `keeps` holds for the name that it gets and
    /// the one that it wanted. The rest still take part in naming, as do the `reserved` names, which none gets.
    pub(crate) fn for_models(
        shelves: Vec<Shelf>,
        keeps: impl Fn([&str; 2]) -> bool,
        reserved: &[&str],
    ) -> Self {
        let claim = |entry: &Definition| {
            let identity = Json::of(&[&shelves[entry.shelf].server, &entry.original_name]).to_string();
            Claim { wanted: entry.name.clone(), identity }
        };
        let found: Vec<_> = gather(&shelves, |shelf, name| prefixed(&shelf.namespace, name)).collect();
        let reserved = reserved.iter().map(|&name| Claim { wanted: name.into(), identity: name.into() });
        let claims: Vec<_> = found.iter().map(claim).chain(reserved).collect();
        let mut all = Self { shelves, ..Self::default() };
        for ((entry, claim), name) in found.into_iter().zip(&claims).zip(TOOL.assign(&claims)) {
            if keeps([&name, &claim.wanted]) {
                // A model may still hold the name from when a server that has since left contested this one.
                all.by_name.entry(TOOL.fallback(claim)).or_insert(all.entries.len());
                all.add(Definition { name, ..entry });
            }
        }
        all
    }

    /// Under the names of `indusagi.interop`. Of two that get one name, the first is kept.
    pub(crate) fn qualified(shelves: Vec<Shelf>) -> Self {
        let mut all = Self::default();
        for entry in gather(&shelves, |shelf, name| qualify(&shelf.server, name)) {
            if all.position(&entry.name).is_none() {
                all.add(entry);
            }
        }
        Self { shelves, ..all }
    }

    /// Where a name leads among the entries.
    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    fn add(&mut self, entry: Definition) {
        self.by_name.insert(entry.name.clone(), self.entries.len());
        self.entries.push(entry);
    }
}

fn gather(shelves: &[Shelf], name: fn(&Shelf, &str) -> String) -> impl Iterator<Item = Definition> {
    shelves.iter().enumerate().flat_map(move |(at, shelf)| {
        shelf.listing.iter().flat_map(|listing| listing.iter()).map(move |(original, json)| Definition {
            name: name(shelf, original),
            original_name: original.to_owned(),
            shelf: at,
            json: json.clone(),
        })
    })
}

/// Shelves are the same if they hold the very same listing, which is quick to tell.
impl PartialEq for Shelf {
    fn eq(&self, other: &Self) -> bool {
        let listing = |shelf: &Self| shelf.listing.as_ref().map(Arc::as_ptr);
        self.server == other.server && listing(self) == listing(other) && self.failure == other.failure
    }
}
