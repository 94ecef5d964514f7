//! Fetches a server's four lists page by page, and keeps them for as long as the server allows.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::call::{Call, TimeLimit};
use super::connection::{Connection, Outbound};
use super::listing::Listing;
use crate::json::Object;
use crate::wire::code;
use crate::{Error, ErrorCode, Json, Level, Result};

/// What counts as "until the server says otherwise".
const LONGEST_KEPT: Duration = Duration::from_secs(365 * 86_400);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum List {
    Tools,
    Resources,
    Templates,
    Prompts,
}

struct Names {
    method: &'static str,
    member: &'static str,
    key: &'static str,
    capability: &'static str,
}

impl List {
    fn names(self) -> Names {
        let (method, member, key, capability) = match self {
            Self::Tools => ("tools/list", "tools", "name", "tools"),
            Self::Resources => ("resources/list", "resources", "uri", "resources"),
            Self::Templates => ("resources/templates/list", "resourceTemplates", "uriTemplate", "resources"),
            Self::Prompts => ("prompts/list", "prompts", "name", "prompts"),
        };
        Names { method, member, key, capability }
    }
}

/// How recent a listing must be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Freshness {
    /// Any that no notification has outdated, for a use that recovers from a wrong guess.
    Hint,
    /// As the server's caching rules allow.
    Valid,
    /// Requested after this call began.
    New,
}

#[derive(Default)]
pub(super) struct Lists([Slot; 4]);

#[derive(Default)]
struct Slot {
    cache: Mutex<Cache>,
    /// Callers who arrive together share one fetch.
    fetching: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Cache {
    /// Counts invalidations, so that one during a fetch is not lost.
    changes: u64,
    kept: Option<Kept>,
}

struct Kept {
    listing: Arc<Listing>,
    /// Both unset for a list that was fetched for one caller alone.
    requested: Option<Instant>,
    expires: Option<Instant>,
}

impl Lists {
    pub(super) fn invalidate(&self, list: List) {
        self.0[list as usize].invalidate();
    }

    pub(super) fn invalidate_all(&self) {
        self.0.iter().for_each(Slot::invalidate);
    }
}

impl Slot {
    fn invalidate(&self) {
        let mut cache = self.cache.lock();
        *cache = Cache { changes: cache.changes + 1, kept: None };
    }

    fn get(&self, freshness: Freshness, wanted: Instant, personal: bool) -> Option<Arc<Listing>> {
        let cache = self.cache.lock();
        let kept = cache.kept.as_ref()?;
        let usable = match freshness {
            Freshness::Hint => true,
            _ if personal => false,
            Freshness::Valid => kept.expires.is_some_and(|expires| wanted < expires),
            Freshness::New => kept.requested.is_some_and(|requested| wanted < requested),
        };
        usable.then(|| kept.listing.clone())
    }
}

impl Connection {
    pub(super) async fn list(&self, list: List, freshness: Freshness, call: &Call) -> Result<Arc<Listing>> {
        let (slot, wanted, personal) = (&self.lists.0[list as usize], Instant::now(), call.is_personal());
        if let Some(listing) = slot.get(freshness, wanted, personal) {
            return Ok(listing);
        }
        let mut _turn = None;
        if !personal {
            let turn = call.within_timeout(slot.fetching.lock()).await;
            _turn = Some(turn.ok_or_else(|| call.timed_out(list.names().method, TimeLimit::Idle))?);
            if let Some(listing) = slot.get(freshness, wanted, personal) {
                return Ok(listing);
            }
        }
        let (changes, requested) = (slot.cache.lock().changes, Instant::now());
        let (listing, lifetime) = Box::pin(self.fetch(list, call)).await?;
        let listing = Arc::new(listing);
        let mut cache = slot.cache.lock();
        if cache.changes == changes
            && !(personal && cache.kept.as_ref().is_some_and(|kept| kept.requested.is_some()))
        {
            let shared = |instant| Some(instant).filter(|_| !personal);
            cache.kept = Some(Kept {
                listing: listing.clone(),
                requested: shared(requested),
                expires: shared(Instant::now() + lifetime),
            });
        }
        Ok(listing)
    }

    async fn fetch(&self, list: List, call: &Call) -> Result<(Listing, Duration)> {
        let (names, terms) = (list.names(), self.terms());
        let mut listing = Listing::default();
        // Servers with tools forget to declare them often enough for the question to be worth asking.
        if list != List::Tools && !terms.offers(names.capability) {
            return Ok((listing, LONGEST_KEPT));
        }
        let ttl = self.fetch_pages(&names, &mut listing, call).await?;
        if list == List::Tools {
            listing.vet_tools(&self.setup.options, terms.is_stateless_http(), &call.host);
        }
        let until_notified = list == List::Tools || terms.announces_changes(names.capability);
        let lifetime = if terms.is_stateless() { ttl } else { LONGEST_KEPT * u32::from(until_notified) };
        Ok((listing, lifetime))
    }

    /// Returns the shortest `ttlMs` of any page.
    async fn fetch_pages(&self, names: &Names, listing: &mut Listing, call: &Call) -> Result<Duration> {
        let (limits, method) = (self.host().limits(), names.method);
        let past = |limit: usize, unit: &str, name: &str| {
            let message = format!("{method} is longer than the limit of {limit} {unit} ({name})");
            Error::new(ErrorCode::ProtocolError, message).with_detail("limit", name)
        };
        let (mut cursors, mut cursor, mut bytes, mut ttl) = (HashSet::new(), None, 0, LONGEST_KEPT);
        for _ in 0..limits.max_pages {
            let params = Object::new().optional("cursor", cursor.as_ref()).finish();
            let page = match self.request(&Outbound::new(method, &params), call).await {
                Err(failure) if failure.rpc_code() == Some(code::METHOD_NOT_FOUND) && cursor.is_none() => {
                    return Ok(Duration::ZERO);
                }
                page => page?.body,
            };
            bytes += page.as_str().len();
            if bytes > limits.max_message_bytes {
                return Err(past(limits.max_message_bytes, "bytes", "maxMessageBytes"));
            }
            let [items, next, page_ttl] = page.pick([names.member, "nextCursor", "ttlMs"]);
            let Some(items) = items.filter(|items| items.is_array() || items.is_null()) else {
                let message = format!("the result of {method} has no {} array", names.member);
                return Err(Error::new(ErrorCode::ProtocolError, message).with_detail("kind", "protocol"));
            };
            listing.offered = true;
            for item in items.elements() {
                match item
                    .get(names.key)
                    .and_then(|key| key.decode::<String>().ok())
                    .filter(|key| !key.is_empty())
                {
                    Some(key) => drop(listing.items.entry(key).or_insert(item)),
                    None => call.host.log(
                        Level::Warning,
                        format_args!("left out an entry of {method} that has no {}", names.key),
                    ),
                }
            }
            let millis = page_ttl.and_then(|millis| millis.decode::<f64>().ok()).unwrap_or(0.0);
            ttl = ttl.min(Duration::from_millis(millis as u64));
            cursor = next.filter(|next| !next.is_null());
            // An empty string is a real cursor; only a repeat shows that the server is going in circles.
            if !cursor.clone().is_some_and(|cursor: Json| cursors.insert(cursor)) {
                return Ok(ttl);
            }
        }
        Err(past(limits.max_pages, "pages", "maxPages"))
    }
}
