//! Posting a form to an issuer as one client: the client's proof, DPoP's, and what a refusal means.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::Value;
use url::Url;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::dpop::{Key, Prover, USE_NONCE};
use super::fetch::{Fetcher, Reply};
use super::login::{AuthMethod, Identity, now};
use super::{failed, identity};
use crate::{Error, Result};

const CLIENT_ASSERTION: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
/// The errors that no second try will cure (RFC 6749, 5.2).
const FINAL_REFUSALS: [&str; 6] = [
    "invalid_grant",
    "invalid_client",
    "invalid_request",
    "invalid_scope",
    "unauthorized_client",
    "unsupported_grant_type",
];

pub(super) type Form = Vec<(&'static str, String)>;

/// Why a request to an issuer came to nothing.
#[derive(Debug)]
pub(super) struct Fault {
    pub kind: FaultKind,
    pub error: Error,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum FaultKind {
    /// The issuer is down or busy, which says nothing about the request.
    Outage,
    /// It said no. Only a standard error code tells us that it always will.
    Refusal { is_final: bool },
    /// The request could not be made, or the answer cannot be used.
    Other,
}

impl FaultKind {
    fn of(status: StatusCode, code: Option<&str>) -> Self {
        match (status.as_u16(), code) {
            (_, Some(code)) if FINAL_REFUSALS.contains(&code) => Self::Refusal { is_final: true },
            (408 | 429 | 500.., _) | (_, Some("server_error" | "temporarily_unavailable")) => Self::Outage,
            (400 | 401 | 403, _) | (_, Some(_)) => Self::Refusal { is_final: false },
            _ => Self::Other,
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { kind: FaultKind::Other, error }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.error
    }
}

/// One of an issuer's endpoints, as one client uses it.
pub(super) struct Endpoint<'a> {
    pub fetcher: &'a Fetcher<'a>,
    pub url: Url,
    pub issuer: &'a str,
    pub client: &'a Identity,
    pub secret: Option<&'a str>,
    pub prover: Option<Prover>,
}

impl<'a> Endpoint<'a> {
    /// An endpoint of the server's own issuer, to which `oauth.clientSecret` belongs.
    pub(super) fn new(fetcher: &'a Fetcher<'a>, url: Url, issuer: &'a str, client: &'a Identity) -> Self {
        let secret = fetcher.server.oauth.client_secret.as_deref().or(client.secret.as_deref());
        Self { fetcher, url, issuer, client, secret, prover: None }
    }

    /// With a key, the tokens from here are to be bound to it.
    pub(super) fn proving(self, key: Option<&Key>) -> Self {
        Self { prover: key.map(Prover::for_issuer), ..self }
    }

    /// The answer, which is null unless it is JSON. `refused` opens the message if it is a refusal.
    pub(super) async fn post(&self, form: Form, refused: &str) -> Result<Value, Fault> {
        match self.post_once(form.clone(), refused).await {
            Err(fault) if self.prover.is_some() && fault.error.oauth_code() == Some(USE_NONCE) => {
                self.post_once(form, refused).await
            }
            outcome => outcome,
        }
    }

    async fn post_once(&self, mut form: Form, refused: &str) -> Result<Value, Fault> {
        let mut headers = HeaderMap::from_iter([
            (ACCEPT, HeaderValue::from_static("application/json")),
            (CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded")),
        ]);
        self.identify(&mut form, &mut headers).await?;
        if let Some(prover) = &self.prover {
            headers.extend(prover.proof(&Method::POST, &self.url, now())?);
        }
        let body = Serializer::new(String::new()).extend_pairs(form).finish();
        let reply = self.fetcher.post(&self.url, headers, body.into()).await;
        let reply = reply.map_err(|error| Fault { kind: FaultKind::Outage, error })?;
        if let Some(prover) = &self.prover {
            prover.note(&reply.headers);
        }
        // Some issuers report errors with status 200.
        let document = serde_json::from_slice::<Value>(&reply.body).unwrap_or_default();
        if reply.status.is_success() && !document["error"].is_string() {
            return Ok(document);
        }
        let error = refusal(self.fetcher, &reply).context(refused);
        Err(Fault { kind: FaultKind::of(reply.status, error.oauth_code()), error })
    }

    /// Adds the client's id, and its proof if it has one (RFC 6749, section 2.3; RFC 7523).
    async fn identify(&self, form: &mut Form, headers: &mut HeaderMap) -> Result<()> {
        let (oauth, secrets) = (&self.fetcher.server.oauth, self.fetcher.host.secrets());
        match (self.client.auth_method, self.secret) {
            (AuthMethod::PrivateKeyJwt, _) => {
                let assertion = identity::assertion(oauth, &self.client.id, self.issuer).await?;
                secrets.learn(&assertion);
                form.push(("client_assertion_type", CLIENT_ASSERTION.into()));
                form.push(("client_assertion", assertion));
            }
            (AuthMethod::None, _) | (_, None) => {}
            (AuthMethod::ClientSecretPost, Some(secret)) => {
                secrets.learn(secret);
                form.push(("client_secret", secret.into()));
            }
            (AuthMethod::ClientSecretBasic, Some(secret)) => {
                let pair =
                    [&*self.client.id, secret].map(|part| String::from_iter(byte_serialize(part.as_bytes())));
                let basic = STANDARD.encode(pair.join(":"));
                secrets.learn(secret);
                secrets.learn(&basic);
                headers.insert(AUTHORIZATION, format!("Basic {basic}").parse().map_err(failed)?);
                return Ok(());
            }
        }
        if !self.client.id.is_empty() {
            form.push(("client_id", self.client.id.clone()));
        }
        Ok(())
    }
}

/// The `scope` parameter, unless there are no scopes.
pub(super) fn scope(scopes: &[String]) -> Option<(&'static str, String)> {
    (!scopes.is_empty()).then(|| ("scope", scopes.join(" ")))
}

/// An issuer's refusal. Only the standard fields are shown: the rest of a body may hold anything.
pub(super) fn refusal(fetcher: &Fetcher<'_>, reply: &Reply) -> Error {
    let field = |name: &str| reply.object()?.get(name)?.decode::<String>().ok();
    match field("error") {
        Some(code) => oauth_error(fetcher, &code, field("error_description").as_deref()),
        None => failed(format!("HTTP {}", reply.status)),
    }
}

pub(super) fn oauth_error(fetcher: &Fetcher<'_>, code: &str, description: Option<&str>) -> Error {
    let code = fetcher.quote(code);
    let description = description.map(|text| format!(", {}", fetcher.quote(text))).unwrap_or_default();
    failed(format!("{code}{description}")).with_oauth_code(code.trim_matches('"'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_code_is_a_refusal_unless_it_or_the_status_tells_of_an_outage() {
        let (certain, doubtful) =
            (FaultKind::Refusal { is_final: true }, FaultKind::Refusal { is_final: false });
        for (status, code, kind) in [
            (400, Some("invalid_grant"), certain),
            (500, Some("invalid_grant"), certain),
            (200, Some("bad_refresh_token"), doubtful),
            (400, Some("invalid_target"), doubtful),
            (401, None, doubtful),
            (400, Some("temporarily_unavailable"), FaultKind::Outage),
            (429, Some("too_many_requests"), FaultKind::Outage),
            (503, None, FaultKind::Outage),
            (404, None, FaultKind::Other),
        ] {
            assert_eq!(FaultKind::of(StatusCode::from_u16(status).unwrap(), code), kind, "{status} {code:?}");
        }
    }
}
