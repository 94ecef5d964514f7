//! An issuer's keys as they rotate, and the tokens that they have been found to sign.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::token::{self, Grant, Key};
use super::{AuthOptions, Denial, Digest, Pass, Users};
use crate::auth::KeySet;
use crate::server::user::Pace;

/// Keys this old are read again, so that a withdrawn one stops working. They stay in use meanwhile.
const FRESH: Duration = Duration::from_secs(300);
/// Whatever callers send, the issuer is asked at most once in this time, after a burst of a few.
const PAUSE: Duration = Duration::from_secs(10);
const BURST: u32 = 3;
const PATIENCE: Duration = Duration::from_secs(5);
const MOST_KEYS: usize = 100;
/// A signature takes longer to check than a whole call to serve, so good tokens are remembered.
const MOST_TOKENS: usize = 16_384;

/// Reads the keys of the issuer at a URL.
pub(super) type Source = Arc<dyn Fn(&str) -> BoxFuture<'_, crate::Result<KeySet>> + Send + Sync>;

pub(super) struct Issuer {
    pub options: AuthOptions,
    source: Source,
    users: Arc<Users>,
    /// The parent of each key's `withdrawn`.
    dismissed: CancellationToken,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    keys: Option<Arc<Keys>>,
    /// Why the last reading failed.
    failure: String,
    pace: Pace,
    /// Cancelled when the latest reading is over.
    reading: Option<CancellationToken>,
    checked: HashMap<Digest, Arc<Pass>>,
}

struct Keys {
    /// The issuer's name as its tokens spell it.
    issuer: String,
    all: Vec<Key>,
    read: Instant,
}

impl Issuer {
    pub(super) fn new(options: AuthOptions, source: Source, users: Arc<Users>) -> Arc<Self> {
        Arc::new(Self {
            options,
            source,
            users,
            dismissed: CancellationToken::new(),
            state: Mutex::default(),
        })
    }

    /// Takes over the keys of the same issuer under other options, since it may be down.
    pub(super) fn inherit(&self, former: &Self) {
        let keys = former.keys().ok().filter(|_| former.options.issuer == self.options.issuer);
        self.state.lock().keys = keys.map(|keys| {
            let all = keys.all.iter().map(|key| key.withdrawn_by(self.dismissed.child_token())).collect();
            Arc::new(Keys { issuer: keys.issuer.clone(), all, read: keys.read })
        });
    }

    /// Revokes every pass that this issuer's tokens gave.
    pub(super) fn dismiss(&self) {
        self.dismissed.cancel();
    }

    pub(super) async fn identify(self: &Arc<Self>, token: &str, digest: Digest) -> Result<Arc<Pass>, Denial> {
        match self.recall(&digest) {
            Some(pass) => Ok(pass),
            // Boxed, so that each connection does not carry room for what is seldom needed.
            None => Box::pin(self.examine(token, digest)).await,
        }
    }

    pub(super) async fn have_keys(self: &Arc<Self>) -> Result<(), String> {
        if self.state.lock().keys.is_none() {
            self.read_keys().await;
        }
        self.keys().map(drop)
    }

    pub(super) fn name(&self) -> Option<String> {
        self.state.lock().keys.as_ref().map(|keys| keys.issuer.clone())
    }

    fn keys(&self) -> Result<Arc<Keys>, String> {
        let state = self.state.lock();
        state.keys.clone().ok_or_else(|| format!("the issuer's keys cannot be read: {}", state.failure))
    }

    fn recall(self: &Arc<Self>, digest: &Digest) -> Option<Arc<Pass>> {
        let (mut state, now) = (self.state.lock(), Instant::now());
        if state.keys.as_ref().is_some_and(|keys| now >= keys.read + FRESH) {
            self.start_reading(&mut state);
        }
        state.checked.get(digest).filter(|pass| is_good(pass, now)).cloned()
    }

    async fn examine(self: &Arc<Self>, token: &str, digest: Digest) -> Result<Arc<Pass>, Denial> {
        let header = token::header(token)?;
        let check = |keys: &Keys| {
            keys.all.iter().filter(|key| key.suits(&header)).find_map(|key| {
                let grant = key.check(token, &header, &keys.issuer, &self.options.audience)?;
                Some(grant.and_then(|grant| self.admit(grant, key, digest)))
            })
        };
        let before = self.keys().ok();
        if let Some(verdict) = before.as_deref().and_then(check) {
            return verdict;
        }
        // A key may be new, or an old id may have been given to a new key.
        self.read_keys().await;
        let keys = self.keys().map_err(Denial::NoKeys)?;
        let is_new = before.is_none_or(|before| !Arc::ptr_eq(&before, &keys));
        let verdict = if is_new { check(&keys) } else { None };
        verdict.unwrap_or(Err(Denial::Invalid("the token is not signed by a known key of the issuer")))
    }

    fn admit(&self, grant: Grant, key: &Key, digest: Digest) -> Result<Arc<Pass>, Denial> {
        if !self.options.scopes.iter().all(|scope| grant.scopes.contains(scope)) {
            return Err(Denial::LacksScope);
        }
        let (user, now) = (self.users.get(grant.user, grant.scopes), Instant::now());
        let pass = Arc::new(Pass {
            user: Some(user),
            revoked: key.withdrawn.clone(),
            expires: Some(now + grant.lasts),
        });
        let checked = &mut self.state.lock().checked;
        if checked.len() >= MOST_TOKENS {
            let mut room = 0..MOST_TOKENS * 3 / 4;
            checked.retain(|_, pass| is_good(pass, now) && room.next().is_some());
        }
        checked.insert(digest, pass.clone());
        Ok(pass)
    }

    /// Waits for the reading that is under way, or for a new one if the issuer may be asked again.
    async fn read_keys(self: &Arc<Self>) {
        let reading = self.start_reading(&mut self.state.lock());
        if let Some(reading) = reading {
            reading.cancelled().await;
        }
    }

    /// The reading belongs to no caller, so one who leaves does not end it for the others.
    fn start_reading(self: &Arc<Self>, state: &mut State) -> Option<CancellationToken> {
        if state.reading.as_ref().is_none_or(CancellationToken::is_cancelled)
            && state.pace.allows(PAUSE, BURST)
        {
            let (issuer, over) =
                (self.clone(), state.reading.insert(CancellationToken::new()).clone().drop_guard());
            tokio::spawn(async move {
                let outcome = match timeout(PATIENCE, (issuer.source)(&issuer.options.issuer)).await {
                    Ok(Ok(published)) => issuer.adopt(published),
                    Ok(Err(error)) => Err(error.message().to_owned()),
                    Err(_) => Err(format!("it did not answer within {PATIENCE:?}")),
                };
                issuer.state.lock().failure = outcome.err().unwrap_or_default();
                drop(over);
            });
        }
        state.reading.clone()
    }

    fn adopt(&self, published: KeySet) -> Result<(), String> {
        let mut all: Vec<_> = published.keys.iter().filter_map(Key::new).take(MOST_KEYS).collect();
        if all.is_empty() {
            return Err("it publishes no RSA, EC or Ed25519 key for signatures".to_owned());
        }
        let mut state = self.state.lock();
        let mut former = state.keys.as_ref().map(|keys| keys.all.clone()).unwrap_or_default();
        for key in &mut all {
            let kept = former.iter().position(|old| old.published.algorithm == key.published.algorithm);
            key.withdrawn =
                kept.map_or_else(|| self.dismissed.child_token(), |at| former.remove(at).withdrawn);
        }
        former.iter().for_each(|key| key.withdrawn.cancel());
        state.keys = Some(Arc::new(Keys { issuer: published.issuer, all, read: Instant::now() }));
        Ok(())
    }
}

fn is_good(pass: &Pass, now: Instant) -> bool {
    pass.expires.is_some_and(|time| now < time) && !pass.revoked.is_cancelled()
}
