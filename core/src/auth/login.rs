//! One server's login: the record that every store keeps. Its JSON is a published format, so any
//! change but a new optional field needs a new version. Nothing here has `Debug`.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::dpop::Key;
use super::{OAuthGrant, Server, misconfigured};
use crate::hex::fingerprint;
use crate::json::Object;
use crate::link::Host;
use crate::secrets::Secrets;
use crate::{Json, Level, Result};

const VERSION: u64 = 1;
/// A token is renewed this long before it expires, or a quarter of its life if that is less.
const MARGIN_S: u64 = 60;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Login {
    pub issuer: String,
    pub resource: String,
    pub token_endpoint: String,
    pub client: Identity,
    /// The scopes that were asked for.
    #[serde(default)]
    pub scopes: Vec<String>,
    pub tokens: Tokens,
    /// What the issuer was asked to bind the tokens to. It may have bound the refresh token alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dpop_key: Option<Key>,
}

/// Who we are to one issuer.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Identity {
    /// Empty for a workload that is no client.
    pub id: String,
    pub auth_method: AuthMethod,
    /// From dynamic registration. A configured secret is never stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    /// What dynamic registration was done for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redirect_uri: Option<String>,
}

impl Identity {
    /// One that we did not register.
    pub(super) fn of(id: &str, auth_method: AuthMethod) -> Self {
        Self { id: id.to_owned(), auth_method, secret: None, redirect_uri: None }
    }
}

/// How we prove that identity at the token endpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum AuthMethod {
    None,
    ClientSecretBasic,
    ClientSecretPost,
    PrivateKeyJwt,
}

/// Times are seconds since 1970.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tokens {
    pub access: String,
    /// The access token is good only with a proof of the login's DPoP key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bound: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refresh: Option<String>,
    /// The scopes that were granted, if the issuer said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scopes: Option<Vec<String>>,
    #[serde(default)]
    pub issued_at: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<u64>,
}

impl Login {
    pub(super) fn to_json(&self) -> Json {
        Object::new().value("version", &VERSION).extend(&Json::of(self)).finish()
    }

    /// A damaged record counts as none, so that signing in mends it. One from a newer release is an
    /// error, so that it is not overwritten. `place` names it in both messages.
    pub(super) fn read(record: Result<Json>, place: &str, host: &Host) -> Result<Option<Self>> {
        let version = record.as_ref().ok().and_then(|record| record.get("version")?.decode::<u64>().ok());
        if let Some(version) = version.filter(|version| *version > VERSION) {
            let message = format!("{place} has format {version}; upgrade indusagi-mcp, or sign out first");
            return Err(misconfigured(message));
        }
        let login = record.and_then(|record| record.decode::<Self>());
        match &login {
            Ok(login) => login.conceal(host.secrets()),
            Err(error) => {
                host.log(Level::Warning, format_args!("ignored {place}, which is damaged: {error}"))
            }
        }
        Ok(login.ok())
    }

    pub(super) fn conceal(&self, secrets: &Secrets) {
        self.client.secret.iter().for_each(|secret| secrets.learn(secret));
        self.dpop_key.iter().for_each(|key| secrets.learn(&key.text));
        self.tokens.conceal(secrets);
    }

    pub(super) fn allows(&self, scopes: &[String]) -> bool {
        let granted = self.tokens.scopes.as_ref().unwrap_or(&self.scopes);
        scopes.iter().all(|scope| granted.contains(scope))
    }
}

impl Tokens {
    pub(super) fn conceal(&self, secrets: &Secrets) {
        self.refresh.iter().chain([&self.access]).for_each(|token| secrets.learn(token));
    }

    /// A digest that no other login has. It comes from the refresh token, which outlives access tokens.
    pub(super) fn identity(&self) -> String {
        fingerprint(self.refresh.as_ref().unwrap_or(&self.access), 16)
    }

    pub(super) fn renew_at(&self) -> Option<u64> {
        self.expires_at.map(|end| end - MARGIN_S.min(end.saturating_sub(self.issued_at) / 4))
    }

    pub(super) fn are_due(&self) -> bool {
        self.renew_at().is_some_and(|time| time <= now())
    }
}

/// What a login is stored under. It is a digest because a URL may hold a key.
pub(super) fn key(server: &Server) -> String {
    let mut url = server.http.url.clone();
    url.set_fragment(None);
    let oauth = &server.oauth;
    // These tokens say who signs in, so each has a login of its own.
    let source = |text: &Option<String>, file: &Option<PathBuf>| {
        let file = file.as_ref().map(|file| std::path::absolute(file).unwrap_or_else(|_| file.clone()));
        text.clone().or(file.map(|file| file.display().to_string())).unwrap_or_default()
    };
    let grant = match oauth.grant {
        // A person's login is the same, wherever their browser was.
        OAuthGrant::AuthorizationCode | OAuthGrant::DeviceCode => "authorization_code".to_owned(),
        OAuthGrant::ClientCredentials => "client_credentials".to_owned(),
        OAuthGrant::JwtBearer => {
            format!("jwt_bearer\n{}", source(&oauth.workload_token, &oauth.workload_token_file))
        }
        OAuthGrant::TokenExchange => {
            format!("token_exchange\n{}", source(&oauth.id_token, &oauth.id_token_file))
        }
    };
    let named = format!("{url}\n{}\n{grant}", oauth.client_id.as_deref().unwrap_or_default());
    fingerprint(&named, 16)
}

pub(super) fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}
