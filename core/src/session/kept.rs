//! The lists that a session has fetched, for as long as the server lets them be reused.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use crate::catalog::List;
use crate::{EventKind, Listing, Result};

/// How recent a listing must be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Freshness {
    /// Any that no notification has outdated, for a use that recovers from a wrong guess.
    Hint,
    /// As the server's caching rules allow.
    Valid,
    /// Requested after this call began.
    New,
}

/// The event that tells a host to list again.
pub(crate) fn change_of(list: List) -> EventKind {
    match list {
        List::Tools => EventKind::ToolListChanged,
        List::Resources | List::Templates => EventKind::ResourceListChanged,
        List::Prompts => EventKind::PromptListChanged,
    }
}

#[derive(Default)]
pub(super) struct KeptLists {
    slots: [Slot; 4],
    pub outdated: Notify,
}

#[derive(Default)]
pub(super) struct Slot {
    pub cache: Mutex<Cache>,
    /// Callers who arrive together share one fetch.
    pub fetching: tokio::sync::Mutex<()>,
}

#[derive(Default)]
pub(super) struct Cache {
    /// Counts invalidations, so that one during a fetch is not lost.
    pub changes: u64,
    /// A fetch that no caller owns. It has no value until it has ended.
    pub survey: Option<watch::Receiver<Option<Result<Arc<Listing>>>>>,
    kept: Option<Kept>,
}

struct Kept {
    listing: Arc<Listing>,
    /// When it was requested and when it expires. Unset for a list that was fetched for one caller alone.
    shared: Option<(Instant, Instant)>,
}

impl KeptLists {
    pub(super) fn slot(&self, list: List) -> &Slot {
        &self.slots[list as usize]
    }

    pub(super) fn invalidate(&self, list: List) {
        let mut cache = self.slot(list).cache.lock();
        *cache = Cache { changes: cache.changes + 1, ..Cache::default() };
        self.outdated.notify_one();
    }

    pub(super) fn invalidate_all(&self) {
        List::ALL.into_iter().for_each(|list| self.invalidate(list));
    }
}

impl Cache {
    pub(super) fn get(&self, freshness: Freshness, wanted: Instant, personal: bool) -> Option<Arc<Listing>> {
        let kept = self.kept.as_ref()?;
        let usable = match (freshness, kept.shared.filter(|_| !personal)) {
            (Freshness::Hint, _) => true,
            (Freshness::Valid, Some((_, expires))) => wanted < expires,
            (Freshness::New, Some((requested, _))) => wanted < requested,
            (_, None) => false,
        };
        usable.then(|| kept.listing.clone())
    }

    /// A list for one caller alone, which has no `requested`, never displaces a shared one.
    pub(super) fn keep(&mut self, listing: Arc<Listing>, requested: Option<Instant>, lifetime: Duration) {
        if requested.is_some() || self.kept.as_ref().is_none_or(|kept| kept.shared.is_none()) {
            let shared = requested.map(|requested| (requested, Instant::now() + lifetime));
            self.kept = Some(Kept { listing, shared });
        }
    }
}
