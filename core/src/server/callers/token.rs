//! Checks one JWT against one key. No I/O happens here.

use std::time::{Duration, SystemTime};

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, Validation};
use serde::Deserialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::options::is_name;
use super::{Denial, UNKNOWN};
use crate::Json;

const LONGEST_TOKEN: usize = 32 << 10;
/// How far the issuer's clock may be ahead of ours. Expiry gets no such grace.
const SKEW_SECONDS: u64 = 10;
/// As good as for ever, and it cannot overflow a clock.
const LONGEST_LIFE: f64 = 10.0 * 365.0 * 86_400.0;
const EXPIRED: &str = "the token has expired";

/// One of an issuer's public keys.
#[derive(Clone)]
pub(super) struct Key {
    pub published: Jwk,
    key: DecodingKey,
    pub withdrawn: CancellationToken,
}

/// What a good token says.
pub(super) struct Grant {
    pub user: String,
    pub scopes: Vec<String>,
    pub lasts: Duration,
}

#[derive(Deserialize)]
struct Claims {
    #[serde(default)]
    sub: String,
    #[serde(default)]
    exp: f64,
    scope: Option<Value>,
    /// Where Microsoft and Okta put the scopes.
    scp: Option<Value>,
    /// Binds the token to a key of its holder, which we do not ask them to prove.
    cnf: Option<Value>,
}

/// Shared secrets are refused outright: a public key must never be taken for one.
pub(super) fn header(token: &str) -> Result<Header, Denial> {
    if token.len() > LONGEST_TOKEN {
        return Err(Denial::Invalid("the token is longer than 32 KiB"));
    }
    let header = jsonwebtoken::decode_header(token).map_err(|_| UNKNOWN)?;
    if header.alg.family() == AlgorithmFamily::Hmac || header.crit.is_some() {
        return Err(Denial::Invalid(
            "the token must be signed with an RSA, EC or Ed25519 key, and no extension",
        ));
    }
    Ok(header)
}

impl Key {
    /// `None` for a key that is not for signatures, or of a kind that we do not know.
    pub(super) fn new(published: &Json) -> Option<Self> {
        let published: Jwk = published.decode().ok()?;
        let is_for_signing = matches!(published.common.public_key_use, None | Some(PublicKeyUse::Signature));
        let key = DecodingKey::from_jwk(&published).ok().filter(|_| is_for_signing)?;
        Some(Self { published, key, withdrawn: CancellationToken::new() })
    }

    pub(super) fn withdrawn_by(&self, withdrawn: CancellationToken) -> Self {
        Self { withdrawn, ..self.clone() }
    }

    /// Whether a token with this header claims to be signed by this key.
    pub(super) fn suits(&self, header: &Header) -> bool {
        let common = &self.published.common;
        self.key.family() == header.alg.family()
            && common.key_algorithm.is_none_or(|algorithm| algorithm == header.alg.into())
            && (header.kid.is_none() || header.kid == common.key_id)
    }

    /// `None` if this key did not sign the token.
    pub(super) fn check(
        &self,
        token: &str,
        header: &Header,
        issuer: &str,
        audience: &str,
    ) -> Option<Result<Grant, Denial>> {
        let mut demands = Validation::new(header.alg);
        (demands.leeway, demands.validate_nbf) = (SKEW_SECONDS, true);
        demands.set_required_spec_claims(&["iss", "aud", "sub", "exp"]);
        demands.set_issuer(&[issuer]);
        demands.set_audience(&[audience]);
        let fault = match jsonwebtoken::decode::<Claims>(token, &self.key, &demands) {
            Ok(decoded) => return Some(decoded.claims.grant().map_err(Denial::Invalid)),
            Err(error) => match error.kind() {
                ErrorKind::ExpiredSignature => EXPIRED,
                ErrorKind::ImmatureSignature => "the token is not valid yet",
                ErrorKind::InvalidIssuer => "the token is from another issuer",
                ErrorKind::InvalidAudience => "the token is for another audience",
                ErrorKind::MissingRequiredClaim(_)
                | ErrorKind::InvalidClaimFormat(_)
                | ErrorKind::Json(_) => "the token lacks a valid iss, aud, sub or exp",
                _ => return None,
            },
        };
        Some(Err(Denial::Invalid(fault)))
    }
}

impl Claims {
    fn grant(self) -> Result<Grant, &'static str> {
        let left = self.exp - SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let lasts = Duration::try_from_secs_f64(left.min(LONGEST_LIFE)).map_err(|_| EXPIRED)?;
        if !is_name(&self.sub) {
            return Err("the token's sub is empty, too long, or has a control character");
        }
        if self.cnf.is_some() {
            return Err("the token is bound to a key, and only bearer tokens are taken");
        }
        let scopes = match self.scope.or(self.scp) {
            Some(Value::String(scopes)) => scopes.split_whitespace().map(str::to_owned).collect(),
            Some(Value::Array(scopes)) => {
                scopes.iter().filter_map(Value::as_str).map(str::to_owned).collect()
            }
            _ => Vec::new(),
        };
        Ok(Grant { user: self.sub, scopes, lasts })
    }
}
