//! DPoP (RFC 9449): a token that is bound to a key, and the proof of that key which goes with each request.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::failed;
use crate::Result;
use crate::hex::unguessable;

/// The error by which an issuer or a server asks for the same request again, with its nonce.
pub(super) const USE_NONCE: &str = "use_dpop_nonce";
const MAX_NONCE: usize = 4 << 10;

/// One login's private key. It is stored as PKCS #8 in base64url.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Key {
    pub text: String,
    pair: Arc<EcdsaKeyPair>,
    /// The first part of every proof, which holds the public key.
    header: String,
}

impl Key {
    pub(super) fn new() -> Result<Self> {
        let made = EcdsaKeyPair::generate_pkcs8(&ES256, &SystemRandom::new())
            .map_err(|_| failed("cannot make a DPoP key"))?;
        Self::try_from(encode(made)).map_err(failed)
    }
}

impl TryFrom<String> for Key {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const EXPECTED: &str = "expected a P-256 key";
        let bytes = URL_SAFE_NO_PAD.decode(&text).map_err(|_| EXPECTED)?;
        let pair = EcdsaKeyPair::from_pkcs8(&ES256, &bytes, &SystemRandom::new()).map_err(|_| EXPECTED)?;
        // A tag, and then the two coordinates.
        let point = pair.public_key().as_ref().get(1..);
        let (x, y) = point.and_then(|point| point.split_at_checked(32)).ok_or(EXPECTED)?;
        let public = json!({"kty": "EC", "crv": "P-256", "x": encode(x), "y": encode(y)});
        let header = encode(json!({"typ": "dpop+jwt", "alg": "ES256", "jwk": public}).to_string());
        Ok(Self { text, pair: Arc::new(pair), header })
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        key.text
    }
}

/// The latest nonce from one peer. Clones share it.
#[derive(Clone, Default)]
pub(super) struct Nonce(Arc<Mutex<Option<String>>>);

/// Writes the proofs for one peer.
pub(super) struct Prover {
    key: Key,
    token_hash: Option<String>,
    nonce: Nonce,
}

impl Prover {
    pub(super) fn for_issuer(key: &Key) -> Self {
        Self { key: key.clone(), token_hash: None, nonce: Nonce::default() }
    }

    pub(super) fn for_server(key: &Key, token: &str, nonce: Nonce) -> Self {
        Self { key: key.clone(), token_hash: Some(encode(digest(&SHA256, token.as_bytes()))), nonce }
    }

    /// The `DPoP` header, good for one request. `now` is in seconds since 1970.
    pub(super) fn proof(&self, method: &Method, url: &Url, now: u64) -> Result<HeaderMap> {
        let target = url.origin().ascii_serialization() + url.path();
        let mut claims = json!({"jti": unguessable()?, "htm": method.as_str(), "htu": target, "iat": now});
        if let Some(hash) = &self.token_hash {
            claims["ath"] = hash.as_str().into();
        }
        if let Some(nonce) = self.nonce.0.lock().as_deref() {
            claims["nonce"] = nonce.into();
        }
        let signed = format!("{}.{}", self.key.header, encode(claims.to_string()));
        let signature = self.key.pair.sign(&SystemRandom::new(), signed.as_bytes());
        let signature = signature.map_err(|_| failed("cannot sign a DPoP proof"))?;
        let mut proof = HeaderValue::try_from(format!("{signed}.{}", encode(signature))).map_err(failed)?;
        proof.set_sensitive(true);
        Ok(HeaderMap::from_iter([(HeaderName::from_static("dpop"), proof)]))
    }

    /// Any response may bring the nonce for the requests after it.
    pub(super) fn note(&self, headers: &HeaderMap) {
        let nonce = headers.get("dpop-nonce").and_then(|nonce| nonce.to_str().ok());
        if let Some(nonce) = nonce.filter(|nonce| nonce.len() <= MAX_NONCE) {
            *self.nonce.0.lock() = Some(nonce.to_owned());
        }
    }
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn claims(prover: &Prover, url: &str) -> Value {
        let headers = prover.proof(&Method::GET, &url.parse().unwrap(), 7).unwrap();
        let claims = headers["dpop"].to_str().unwrap().split('.').nth(1).unwrap();
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(claims).unwrap()).unwrap()
    }

    #[test]
    fn a_proof_names_its_url_without_the_query_and_has_the_latest_nonce_that_fits() {
        let prover = Prover::for_issuer(&Key::new().unwrap());
        for nonce in ["first", "second", &"x".repeat(MAX_NONCE + 1)] {
            let header = (HeaderName::from_static("dpop-nonce"), nonce.parse().unwrap());
            prover.note(&HeaderMap::from_iter([header]));
        }
        prover.note(&HeaderMap::new());
        let said = claims(&prover, "https://a.test:443/mcp/?key=1#top");
        assert_eq!((&said["htu"], &said["nonce"]), (&json!("https://a.test/mcp/"), &json!("second")));
        assert_ne!(said["jti"], claims(&prover, "https://a.test/mcp/")["jti"]);
    }

    #[test]
    fn a_stored_key_is_the_same_key_and_a_damaged_one_is_refused() {
        let key = Key::new().unwrap();
        assert_eq!(serde_json::from_value::<Key>(json!(key)).unwrap().header, key.header);
        assert!(serde_json::from_value::<Key>(json!(key.text[4..])).is_err());
    }
}
