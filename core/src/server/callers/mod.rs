//! Tells from a bearer token who is calling. It knows nothing of HTTP, and depends on `auth` for an
//! issuer's keys.

mod issuer;
mod options;
#[cfg(test)]
mod tests;
mod token;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use self::issuer::{Issuer, Source};
pub(crate) use self::options::check_callers;
use self::options::is_scope;
pub(super) use self::options::is_token;
pub use self::options::{AuthOptions, UserOptions};
use super::user::{Allowance, User};
use crate::auth::key_set;

pub(super) const REVOKED: &str = "the caller's token is no longer accepted";

/// Tokens are kept and compared only as digests, so the time of a comparison tells nothing about them.
pub(super) type Digest = [u8; 32];

pub(super) fn digest_of(token: &str) -> Digest {
    digest(&SHA256, token.as_bytes()).as_ref().try_into().unwrap_or_default()
}

/// Who may call at present. A change makes a new one, which keeps what has not changed.
#[derive(Clone)]
pub(super) struct Callers {
    /// For every caller of a server that has never had users. One that has had any stays closed
    /// when the last is removed.
    anonymous: Option<Arc<Pass>>,
    named: HashMap<Digest, Arc<Pass>>,
    issuer: Option<Arc<Issuer>>,
    source: Source,
    /// Scopes that are worth asking for, though no token needs them.
    useful_scopes: Vec<String>,
    users: Arc<Users>,
}

/// What a good token gives, and for how long.
pub(super) struct Pass {
    pub user: Option<User>,
    /// The user was removed, or the issuer has withdrawn the key that signed the token.
    pub revoked: CancellationToken,
    expires: Option<Instant>,
}

/// Why a caller is not let in. The texts hold nothing of the token.
#[derive(Debug, PartialEq)]
pub(super) enum Denial {
    NoToken,
    Invalid(&'static str),
    LacksScope,
    /// No token can be checked, since the issuer's keys have never been read.
    NoKeys(String),
}

const UNKNOWN: Denial = Denial::Invalid("the bearer token is wrong");

impl Default for Callers {
    fn default() -> Self {
        Self {
            anonymous: Some(Pass::lasting(None)),
            named: HashMap::new(),
            issuer: None,
            source: Arc::new(|issuer| Box::pin(key_set(issuer))),
            useful_scopes: Vec::new(),
            users: Arc::default(),
        }
    }
}

impl Callers {
    /// Lets these call from now on, and revokes the passes of all others.
    pub(super) fn replace(&mut self, auth: Option<AuthOptions>, users: &BTreeMap<String, UserOptions>) {
        let anonymous = self.anonymous.take_if(|_| auth.is_some() || !users.is_empty());
        let mut before = std::mem::take(&mut self.named);
        for (name, user) in users {
            let digest = digest_of(&user.token);
            let is_same = before.get(&digest).is_some_and(|pass| pass.name() == Some(name));
            let kept = if is_same { before.remove(&digest) } else { None };
            let fresh = || Pass::lasting(Some(self.users.get(name.clone(), Vec::new())));
            self.named.insert(digest, kept.unwrap_or_else(fresh));
        }
        before.values().chain(&anonymous).for_each(|pass| pass.revoked.cancel());
        if self.auth() != auth.as_ref() {
            let issuer = auth.map(|auth| Issuer::new(auth, self.source.clone(), self.users.clone()));
            if let Some(former) = std::mem::replace(&mut self.issuer, issuer) {
                self.issuer.as_ref().inspect(|issuer| issuer.inherit(&former));
                former.dismiss();
            }
        }
    }

    pub(super) fn advertise(&mut self, mut scopes: Vec<String>) {
        scopes.retain(|scope| is_scope(scope));
        self.useful_scopes = scopes;
    }

    /// The pass of all callers, if the server does not tell them apart.
    pub(super) fn anonymous(&self) -> Option<&Arc<Pass>> {
        self.anonymous.as_ref()
    }

    pub(super) fn auth(&self) -> Option<&AuthOptions> {
        self.issuer.as_ref().map(|issuer| &issuer.options)
    }

    /// The issuer's name as it spells it itself, once that is known. Clients compare it exactly.
    pub(super) fn issuer_name(&self) -> Option<String> {
        self.issuer.as_ref()?.name()
    }

    /// The scopes that a client should ask its issuer for.
    pub(super) fn scopes(&self) -> Vec<&str> {
        let required = self.auth().into_iter().flat_map(|auth| &auth.scopes);
        let mut scopes: Vec<_> = required.chain(&self.useful_scopes).map(String::as_str).collect();
        scopes.sort_unstable();
        scopes.dedup();
        scopes
    }

    pub(super) async fn identify(&self, token: Option<&str>) -> Result<Arc<Pass>, Denial> {
        let token = token.ok_or(Denial::NoToken)?;
        let digest = digest_of(token);
        match (self.named.get(&digest), &self.issuer) {
            (Some(pass), _) => Ok(pass.clone()),
            (None, Some(issuer)) => issuer.identify(token, digest).await,
            (None, None) => Err(UNKNOWN),
        }
    }

    /// Fails with the reason why the issuer's tokens cannot be checked yet.
    pub(super) async fn check_issuer(&self) -> Result<(), String> {
        match &self.issuer {
            Some(issuer) => issuer.have_keys().await,
            None => Ok(()),
        }
    }
}

impl Pass {
    fn lasting(user: Option<User>) -> Arc<Self> {
        Arc::new(Self { user, revoked: CancellationToken::new(), expires: None })
    }

    pub(super) fn name(&self) -> Option<&str> {
        self.user.as_ref().map(User::name)
    }

    pub(super) async fn expired(&self) {
        match self.expires {
            Some(time) => sleep_until(time).await,
            None => std::future::pending().await,
        }
    }
}

/// Gives all tokens of one user the same allowance.
#[derive(Default)]
struct Users(Mutex<HashMap<String, Weak<Allowance>>>);

impl Users {
    fn get(&self, name: String, scopes: Vec<String>) -> User {
        let mut known = self.0.lock();
        if known.len() == known.capacity() {
            known.retain(|_, allowance| allowance.strong_count() > 0);
        }
        let entry = known.entry(name.clone()).or_default();
        let allowance = entry.upgrade().unwrap_or_default();
        *entry = Arc::downgrade(&allowance);
        User::with(name, scopes, allowance)
    }
}
