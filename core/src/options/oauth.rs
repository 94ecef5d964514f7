//! A server entry's `oauth` block.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::field::{is_default, millis, or_default};
use crate::Json;

/// How to sign in to a server. The defaults suit one that lets clients register themselves.
/// `Debug` shows no secret.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object, true or false")]
#[non_exhaustive]
pub struct OAuthOptions {
    /// `false` leaves a 401 unanswered. In JSON, `"oauth": false` says the same.
    #[serde(skip_serializing_if = "is_default")]
    pub enabled: Option<bool>,
    /// Who signs in: a person, or the program itself.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub grant: OAuthGrant,
    /// A client that is already registered.
    #[serde(skip_serializing_if = "is_default")]
    pub client_id: Option<String>,
    /// That client's secret.
    #[serde(skip_serializing_if = "is_default")]
    pub client_secret: Option<String>,
    /// That client's private key in PEM, to sign an assertion with instead of sending a secret.
    #[serde(skip_serializing_if = "is_default")]
    pub private_key: Option<String>,
    /// A file that holds `private_key`.
    #[serde(skip_serializing_if = "is_default")]
    pub private_key_file: Option<PathBuf>,
    /// The assertion's `alg`. ES256, RS256 or EdDSA, according to the key.
    #[serde(skip_serializing_if = "is_default")]
    pub signing_algorithm: Option<String>,
    /// The assertion's `kid`.
    #[serde(skip_serializing_if = "is_default")]
    pub key_id: Option<String>,
    /// The JWT that a platform gave this program, for [`OAuthGrant::JwtBearer`].
    #[serde(skip_serializing_if = "is_default")]
    pub workload_token: Option<String>,
    /// A file that holds `workload_token`. It is read for each token request.
    #[serde(skip_serializing_if = "is_default")]
    pub workload_token_file: Option<PathBuf>,
    /// A person's ID token from `idp_issuer`, for [`OAuthGrant::TokenExchange`].
    #[serde(skip_serializing_if = "is_default")]
    pub id_token: Option<String>,
    /// A file that holds `id_token`. It is read for each token request.
    #[serde(skip_serializing_if = "is_default")]
    pub id_token_file: Option<PathBuf>,
    /// The identity provider that the person signed in to.
    #[serde(skip_serializing_if = "is_default")]
    pub idp_issuer: Option<String>,
    /// The client at that provider, to which `id_token` was issued.
    #[serde(skip_serializing_if = "is_default")]
    pub idp_client_id: Option<String>,
    /// The secret of `idp_client_id`, if it has one.
    #[serde(skip_serializing_if = "is_default")]
    pub idp_client_secret: Option<String>,
    /// Whether tokens are bound to a key with DPoP. They are if the server requires it.
    #[serde(skip_serializing_if = "is_default")]
    pub dpop: Option<bool>,
    /// The only issuer to deal with.
    #[serde(skip_serializing_if = "is_default")]
    pub issuer: Option<String>,
    /// The authorization endpoint, in place of the one that the issuer publishes.
    #[serde(skip_serializing_if = "is_default")]
    pub authorization_url: Option<String>,
    /// The token endpoint, in place of the one that the issuer publishes.
    #[serde(skip_serializing_if = "is_default")]
    pub token_url: Option<String>,
    /// The HTTPS URL of a client ID document, for issuers that accept one.
    #[serde(skip_serializing_if = "is_default")]
    pub client_metadata_url: Option<String>,
    /// The name to register under, which the consent page shows.
    #[serde(skip_serializing_if = "is_default")]
    pub client_name: Option<String>,
    /// The scopes to start with, instead of those that the server suggests.
    #[serde(alias = "scope", deserialize_with = "words", skip_serializing_if = "is_default")]
    pub scopes: Vec<String>,
    /// Where the browser is sent afterwards. A free port of 127.0.0.1.
    #[serde(skip_serializing_if = "is_default")]
    pub redirect_uri: Option<String>,
    /// Short for a `redirect_uri` of `http://localhost:PORT/callback`.
    #[serde(skip_serializing_if = "is_default")]
    pub callback_port: Option<u16>,
    /// How long a person may take to sign in. Five minutes.
    #[serde(with = "millis", skip_serializing_if = "is_default")]
    pub sign_in_timeout: Option<Duration>,
    /// Where logins are kept. The host's store if it has one, else memory.
    #[serde(skip_serializing_if = "is_default")]
    pub store: Option<Store>,
    /// The file store's folder. Setting it chooses that store.
    #[serde(skip_serializing_if = "is_default")]
    pub store_dir: Option<PathBuf>,
}

/// Who signs in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OAuthGrant {
    /// A person, in a browser.
    #[default]
    AuthorizationCode,
    /// The program, with its own secret or key.
    ClientCredentials,
    /// A person, who enters a code in a browser on any device.
    DeviceCode,
    /// The program, with a JWT from the platform that it runs on: workload identity.
    JwtBearer,
    /// A person who has signed in to their company's identity provider: enterprise-managed authorization.
    TokenExchange,
}

impl OAuthGrant {
    /// Whether someone must be shown a URL.
    pub(crate) fn needs_person(self) -> bool {
        matches!(self, Self::AuthorizationCode | Self::DeviceCode)
    }

    /// The MCP extension that a client with this grant declares.
    pub(crate) fn extension(self) -> Option<&'static str> {
        match self {
            Self::ClientCredentials => Some("io.modelcontextprotocol/oauth-client-credentials"),
            Self::TokenExchange => Some("io.modelcontextprotocol/enterprise-managed-authorization"),
            _ => None,
        }
    }
}

/// The built-in places to keep a login.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Store {
    /// For as long as the client lives.
    Memory,
    /// In a file that only its owner can read, shared by all of that user's processes.
    File,
}

impl fmt::Debug for OAuthOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuthOptions")
            .field("grant", &self.grant)
            .field("client_id", &self.client_id)
            .field("issuer", &self.issuer)
            .field("scopes", &self.scopes)
            .field("store", &self.store)
            .finish_non_exhaustive()
    }
}

/// Reads the block, or a boolean in its place.
pub(super) fn block<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<OAuthOptions>, D::Error> {
    let Some(written) = Option::<Json>::deserialize(deserializer)? else { return Ok(None) };
    match written.decode::<bool>() {
        Ok(enabled) => Ok(Some(OAuthOptions { enabled: Some(enabled), ..OAuthOptions::default() })),
        Err(_) if written.is_object() => written.decode().map(Some).map_err(de::Error::custom),
        Err(_) => Err(de::Error::custom("expected an object, true or false")),
    }
}

/// Reads a list of words, or one string of them.
fn words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum Written {
        One(String),
        Many(Vec<String>),
    }
    let text = match Option::deserialize(deserializer)? {
        Some(Written::One(text)) => text,
        Some(Written::Many(list)) => list.join(" "),
        None => String::new(),
    };
    Ok(text.split_whitespace().map(String::from).collect())
}
