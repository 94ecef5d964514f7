//! Which server has a resource. URIs pass unchanged, so that links inside results stay good.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;

use crate::catalog::List;
use crate::uri_template::may_fit;
use crate::{CallOptions, Client, Json, Listing, Pool};

type Listings = IndexMap<String, Arc<Listing>>;

/// Each server's resources and templates, as last listed.
#[derive(Default)]
pub(super) struct Directory {
    resources: Mutex<Listings>,
    templates: Mutex<Listings>,
}

impl Directory {
    pub(super) async fn resources(&self, pool: &Pool) -> Vec<Json> {
        merge(&self.resources, pool.list_all_resources(&CallOptions::default()).await)
    }

    pub(super) async fn templates(&self, pool: &Pool) -> Vec<Json> {
        merge(&self.templates, pool.list_all(List::Templates, &CallOptions::default()).await)
    }

    /// The servers to ask for a URI or a template, in order: those that list it, those with a template
    /// that fits it, and then the rest, since a tool may link to a resource that no list has.
    pub(super) async fn candidates(&self, pool: &Pool, uri: &str) -> Vec<(Claim, Client)> {
        let clients = pool.clients();
        if clients.len() > 1 && clients.iter().all(|client| self.claim(client, uri) == Claim::None) {
            tokio::join!(self.resources(pool), self.templates(pool));
        }
        let mut claims: Vec<_> =
            clients.into_iter().map(|client| (self.claim(&client, uri), client)).collect();
        // A server that is down cannot say what it offers, and must not make its resources seem not to exist.
        claims.retain(|(claim, client)| {
            *claim != Claim::None || !client.connected() || offers(client, "resources")
        });
        claims.sort_by_cached_key(|(claim, client)| (*claim, !client.connected()));
        claims
    }

    fn claim(&self, client: &Client, uri: &str) -> Claim {
        let listing =
            |listings: &Mutex<Listings>| listings.lock().get(client.name()).cloned().unwrap_or_default();
        let templates = listing(&self.templates);
        if listing(&self.resources).get(uri).or_else(|| templates.get(uri)).is_some() {
            Claim::Listed
        } else if templates.iter().any(|(template, _)| may_fit(template, uri)) {
            Claim::Template
        } else {
            Claim::None
        }
    }
}

/// Why a server is thought to have a resource, the best reason first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    Listed,
    Template,
    None,
}

pub(super) fn offers(client: &Client, capability: &str) -> bool {
    client.handshake().is_some_and(|handshake| handshake.capabilities.get(capability).is_some())
}

/// Remembers the listings, and gives their items. Of those with one URI, the first server's is kept.
fn merge(known: &Mutex<Listings>, listings: Listings) -> Vec<Json> {
    let mut seen = HashSet::new();
    let items = listings.values().flat_map(|listing| listing.iter()).filter(|(uri, _)| seen.insert(*uri));
    let items = items.map(|(_, item)| item.clone()).collect();
    known.lock().extend(listings);
    items
}
