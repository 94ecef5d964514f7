//! Fetches a server's four lists page by page, unless a copy that is recent enough was kept.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::Session;
use super::call::{Call, Outbound, TimeLimit};
use super::kept::{Freshness, change_of};
use super::terms::LONGEST_KEPT;
use super::vetting::vet_tools;
use crate::catalog::List;
use crate::json::Object;
use crate::wire::code;
use crate::{Error, ErrorCode, Json, Level, Listing, Result};

/// How long a stalled server gets to show that it has recovered, before the caller goes on without it.
const SECOND_CHANCE: Duration = Duration::from_millis(100);

/// A failure that took this long is not waited for again.
const SLOW_FAILURE: Duration = Duration::from_secs(1);

struct Names {
    method: &'static str,
    member: &'static str,
    key: &'static str,
    capability: &'static str,
}

impl List {
    pub(crate) fn method(self) -> &'static str {
        Names::of(self).method
    }
}

impl Names {
    fn of(list: List) -> Self {
        let (method, member, key, capability) = match list {
            List::Tools => ("tools/list", "tools", "name", "tools"),
            List::Resources => ("resources/list", "resources", "uri", "resources"),
            List::Templates => ("resources/templates/list", "resourceTemplates", "uriTemplate", "resources"),
            List::Prompts => ("prompts/list", "prompts", "name", "prompts"),
        };
        Self { method, member, key, capability }
    }
}

pub(crate) struct Lists<'a>(pub &'a Arc<Session>);

impl Lists<'_> {
    /// For a caller who asks this server alone, and owns the request.
    pub(crate) async fn get(&self, list: List, freshness: Freshness, call: &Call) -> Result<Arc<Listing>> {
        let (slot, wanted, personal) = (self.0.kept.slot(list), Instant::now(), call.is_personal());
        let kept = || slot.cache.lock().get(freshness, wanted, personal);
        let mut _turn = None;
        if !personal && kept().is_none() {
            let turn = call.within_timeout(slot.fetching.lock()).await;
            _turn = Some(turn.ok_or_else(|| call.timed_out(Names::of(list).method, TimeLimit::Idle))?);
        }
        if let Some(listing) = kept() {
            return Ok(listing);
        }
        let (changes, requested) = (slot.cache.lock().changes, Instant::now());
        let fetched = self.fetch(list, call).await;
        let (mut listing, lifetime) =
            fetched.map_err(|error| self.note_failure(list, error, call, requested.elapsed()))?;
        if !personal {
            listing = self.note(list, listing, lifetime);
        }
        let mut cache = slot.cache.lock();
        if cache.changes == changes {
            cache.keep(listing.clone(), Some(requested).filter(|_| !personal), lifetime);
        }
        Ok(listing)
    }

    /// For a caller who asks many servers. The request goes on if that caller leaves, and once it has
    /// timed out or failed slowly, later callers are given that failure without the wait.
    pub(crate) async fn survey(&self, list: List, call: &Call) -> Result<Arc<Listing>> {
        let (setup, cache) = (self.0.setup(), &self.0.kept.slot(list).cache);
        let (mut survey, is_new) = {
            let mut cache = cache.lock();
            if let Some(listing) = cache.get(Freshness::Valid, Instant::now(), false) {
                return Ok(listing);
            }
            match cache.survey.clone().filter(|survey| survey.borrow().is_none()) {
                Some(survey) => (survey, false),
                None => (cache.survey.insert(self.begin_survey(list, call.idle)).clone(), true),
            }
        };
        let outcome = async {
            let outcome = survey.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
            match outcome {
                Some(outcome) => outcome,
                None => Err(self.0.connection.closed().await),
            }
        };
        match setup.stall(list) {
            Some(stall) => timeout(SECOND_CHANCE * u32::from(is_new), outcome).await.unwrap_or(Err(stall)),
            None if call.idle.min(call.total) >= setup.options.request_timeout() => outcome.await,
            None => (call.within_timeout(outcome).await)
                .unwrap_or_else(|| Err(call.timed_out(Names::of(list).method, call.first_limit()))),
        }
    }

    fn begin_survey(&self, list: List, patience: Duration) -> watch::Receiver<Option<Result<Arc<Listing>>>> {
        let (session, (outcome, survey)) = (self.0.clone(), watch::channel(None));
        self.0.connection.tasks.spawn(async move {
            let setup = session.setup();
            let timeout = Some(patience.max(setup.options.request_timeout()));
            let was_stalled = setup.stall(list).is_some();
            let listed =
                Lists(&session).get(list, Freshness::Valid, &Call::timed(setup, timeout, None)).await;
            if was_stalled && listed.is_ok() {
                // Those who went on without the list should ask again.
                session.connection.emit(&setup.host, change_of(list), Json::empty_object());
            }
            outcome.send_replace(Some(listed));
        });
        survey
    }

    /// A list that has not changed stays the same object, and so does all that was built on it.
    fn note(&self, list: List, listing: Arc<Listing>, lifetime: Duration) -> Arc<Listing> {
        let mut all = self.0.setup().known.lock();
        if all[list as usize].failure.take().is_some() && list == List::Tools {
            all.iter_mut().for_each(|known| known.failure = None);
        }
        let known = &mut all[list as usize];
        known.expires = self.0.connection.terms().expiry(lifetime);
        known.is_never_fresh = known.expires.is_some() && lifetime.is_zero();
        known.listing.take_if(|last| !last.says_the_same_as(&listing));
        known.listing.get_or_insert(listing).clone()
    }

    /// One caller's headers, or its short timeout, say nothing of what others would get.
    fn note_failure(&self, list: List, mut error: Error, call: &Call, took: Duration) -> Error {
        let (setup, connection) = (self.0.setup(), &self.0.connection);
        let usual = Call::timed(setup, None, None);
        let was_patient = call.idle >= usual.idle && call.total >= usual.total.min(usual.idle);
        if !call.is_personal() && was_patient && connection.ended().is_none() {
            let is_stall = error.code() == ErrorCode::Timeout || took >= SLOW_FAILURE;
            if is_stall {
                error = connection.with_stderr(error);
            }
            setup.note_failure(list, &error, is_stall);
        }
        error
    }

    fn fetch<'a>(&'a self, list: List, call: &'a Call) -> BoxFuture<'a, Result<(Arc<Listing>, Duration)>> {
        Box::pin(async move {
            let (names, terms) = (Names::of(list), self.0.connection.terms());
            let mut listing = Listing::default();
            // Servers with tools forget to declare them often enough for the question to be worth asking.
            if list != List::Tools && !terms.offers(names.capability) {
                return Ok((listing.into(), LONGEST_KEPT));
            }
            let ttl = self.fetch_pages(&names, &mut listing, call).await?;
            if list == List::Tools {
                vet_tools(&mut listing, &self.0.setup().options, terms.mirrors_in_headers(), &call.host);
            }
            Ok((listing.into(), terms.lifetime(list, names.capability, ttl)))
        })
    }

    /// The entries of the skills extension, which are not kept.
    pub(crate) async fn skills(&self, call: &Call) -> Result<Arc<Listing>> {
        let names = Names { method: "skills/list", member: "skills", key: "uri", capability: "extensions" };
        let mut listing = Listing::default();
        self.fetch_pages(&names, &mut listing, call).await?;
        Ok(listing.into())
    }

    /// Returns the shortest `ttlMs` of any page.
    async fn fetch_pages(&self, names: &Names, listing: &mut Listing, call: &Call) -> Result<Duration> {
        let (limits, method) = (call.host.limits(), names.method);
        let past = |limit: usize, unit: &str, name: &str| {
            let message = format!("{method} is longer than the limit of {limit} {unit} ({name})");
            Error::new(ErrorCode::ProtocolError, message).with_detail("limit", name)
        };
        let (mut cursors, mut cursor, mut bytes, mut ttl) = (HashSet::new(), None, 0, LONGEST_KEPT);
        for _ in 0..limits.max_pages {
            let params = Object::new().optional("cursor", cursor.as_ref()).finish();
            let page = match self.0.request(&Outbound::new(method, &params), call).await {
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
