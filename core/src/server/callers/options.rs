//! The two ways to say who may call: an issuer of tokens, and tokens with names.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use serde::Deserialize;
use url::Url;

use crate::auth::is_secure;
use crate::options::field::or_default;
use crate::server::quoted;
use crate::{Error, ErrorCode, Result};

/// OpenID Connect's bound on `sub`.
const LONGEST_NAME: usize = 255;

/// An identity provider whose access tokens, which must be JWTs, let their holders in.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with an issuer and an audience")]
#[non_exhaustive]
pub struct AuthOptions {
    /// The provider's URL, under which it publishes its metadata. It is https, or http on loopback.
    pub issuer: String,
    /// What a token's `aud` must name. It is usually the URL at which clients reach this server.
    pub audience: String,
    /// Scopes that every token must have.
    #[serde(default, deserialize_with = "or_default")]
    pub scopes: Vec<String>,
    /// The URL at which clients reach this server, if the audience is something else.
    pub resource: Option<String>,
}

impl AuthOptions {
    /// Options that demand no scope.
    pub fn new(issuer: impl Into<String>, audience: impl Into<String>) -> Self {
        Self { issuer: issuer.into(), audience: audience.into(), scopes: Vec::new(), resource: None }
    }

    /// Where clients reach this server, as written and as parsed, if the options say so.
    pub(in crate::server) fn public_url(&self) -> Option<(&str, Url)> {
        let written = self.resource.as_ref().unwrap_or(&self.audience);
        Some((written, Url::parse(written).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?))
    }

    fn problem(&self) -> Option<String> {
        let is_bare = |url: &Url| url.password().is_none() && url.query().is_none();
        Some(if !Url::parse(&self.issuer).is_ok_and(|url| is_secure(&url) && is_bare(&url)) {
            "auth.issuer must be an https URL, or an http one on loopback, with no password or query"
                .to_owned()
        } else if self.audience.is_empty() {
            "auth.audience is empty; it is usually the URL at which clients reach this server".to_owned()
        } else if self.resource.is_some() && self.public_url().is_none() {
            "auth.resource must be an http or https URL".to_owned()
        } else {
            let odd = self.scopes.iter().find(|scope| !is_scope(scope))?;
            format!("auth.scopes: {} is not one scope", quoted(odd))
        })
    }
}

/// A user who has a bearer token of their own.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "serde_json::Value")]
#[non_exhaustive]
pub struct UserOptions {
    /// The secret that they send: printable ASCII without spaces.
    pub token: String,
}

impl UserOptions {
    /// The user who sends this token.
    pub fn new(token: impl Into<String>) -> Self {
        Self { token: token.into() }
    }
}

/// A derived reader would quote a token that was written in the wrong place.
impl TryFrom<serde_json::Value> for UserOptions {
    type Error = &'static str;

    fn try_from(written: serde_json::Value) -> Result<Self, Self::Error> {
        let token =
            written.as_object().filter(|user| user.len() == 1).and_then(|user| user.get("token")?.as_str());
        token.map(Self::new).ok_or("expected an object whose only key is `token`, a string")
    }
}

impl fmt::Debug for UserOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UserOptions").finish_non_exhaustive()
    }
}

/// Fails with the first thing that makes these unusable.
pub(crate) fn check_callers(auth: Option<&AuthOptions>, users: &BTreeMap<String, UserOptions>) -> Result<()> {
    let mut holders = HashMap::new();
    let problem = auth.and_then(AuthOptions::problem).or_else(|| {
        users.iter().find_map(|(name, user)| {
            let problem = if !is_name(name) {
                format!("the name must have 1 to {LONGEST_NAME} bytes, and no control character")
            } else if !is_token(&user.token) {
                "the token must be printable ASCII without spaces, and not empty".to_owned()
            } else {
                format!("the token is also that of {}", quoted(holders.insert(&user.token, name)?))
            };
            Some(format!("users: {}: {problem}", quoted(name)))
        })
    });
    problem.map_or(Ok(()), |problem| Err(Error::new(ErrorCode::ConfigError, problem)))
}

pub(super) fn is_name(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.len()) && !name.contains(char::is_control)
}

pub(in crate::server) fn is_token(token: &str) -> bool {
    !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic())
}

/// RFC 6749's rule, by which a scope can stand in a quoted header value.
pub(super) fn is_scope(scope: &str) -> bool {
    is_token(scope) && !scope.contains(['"', '\\'])
}
