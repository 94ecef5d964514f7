//! The token endpoint: one request for each of the three grants, and what its answer means.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue};
use serde_json::{Value, json};
use url::Url;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::fetch::{Fetcher, Reply};
use super::login::{AuthMethod, Identity, Tokens, now};
use super::{failed, identity};
use crate::{Error, Result};

const JWT_BEARER: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const MAX_TOKEN: usize = 64 << 10;

pub(super) enum Grant<'a> {
    Code { code: String, verifier: String, redirect: &'a str },
    Refresh(&'a str),
    ClientCredentials(&'a [String]),
}

/// An issuer's token endpoint, as one client uses it for one resource.
pub(super) struct TokenEndpoint<'a> {
    pub fetcher: &'a Fetcher<'a>,
    pub url: Url,
    pub issuer: &'a str,
    pub resource: &'a str,
    pub client: &'a Identity,
}

impl TokenEndpoint<'_> {
    pub(super) async fn request(&self, grant: Grant<'_>) -> Result<Tokens> {
        let secrets = self.fetcher.host.secrets();
        let mut form = match grant {
            Grant::Code { code, verifier, redirect } => {
                secrets.learn(&code);
                vec![
                    ("grant_type", "authorization_code".into()),
                    ("code", code),
                    ("code_verifier", verifier),
                    ("redirect_uri", redirect.into()),
                ]
            }
            Grant::Refresh(token) => {
                vec![("grant_type", "refresh_token".into()), ("refresh_token", token.into())]
            }
            Grant::ClientCredentials(scopes) => {
                let scope = (!scopes.is_empty()).then(|| ("scope", scopes.join(" ")));
                [("grant_type", "client_credentials".into())].into_iter().chain(scope).collect()
            }
        };
        form.push(("resource", self.resource.into()));
        let mut headers = HeaderMap::from_iter([
            (ACCEPT, HeaderValue::from_static("application/json")),
            (CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded")),
        ]);
        self.identify(&mut form, &mut headers).await?;

        let issued_at = now();
        let body = Serializer::new(String::new()).extend_pairs(form).finish();
        let reply = self.fetcher.post(&self.url, headers, body.into()).await?;
        // Some issuers report errors with status 200.
        let document = serde_json::from_slice::<Value>(&reply.body).unwrap_or_default();
        if !reply.status.is_success() || document["error"].is_string() {
            return Err(refusal(self.fetcher, &reply).context("the issuer refused the token request"));
        }
        let response = standardized(&document)?;
        let text = |key: &str| response[key].as_str().map(String::from);
        let tokens = Tokens {
            access: text("access_token").unwrap_or_default(),
            refresh: text("refresh_token"),
            scopes: text("scope").map(|scope| scope.split(' ').map(String::from).collect()),
            issued_at,
            expires_at: response["expires_in"].as_u64().map(|life| issued_at.saturating_add(life)),
        };
        bearer(&tokens)?;
        tokens.conceal(secrets);
        Ok(tokens)
    }

    /// Adds the client's id, and its proof if it has one (RFC 6749, section 2.3; RFC 7523).
    async fn identify(&self, form: &mut Vec<(&str, String)>, headers: &mut HeaderMap) -> Result<()> {
        let (oauth, secrets) = (&self.fetcher.server.oauth, self.fetcher.host.secrets());
        match (self.client.auth_method, oauth.client_secret.as_ref().or(self.client.secret.as_ref())) {
            (AuthMethod::PrivateKeyJwt, _) => {
                let assertion = identity::assertion(oauth, &self.client.id, self.issuer).await?;
                secrets.learn(&assertion);
                form.extend([("client_assertion_type", JWT_BEARER.into()), ("client_assertion", assertion)]);
            }
            (AuthMethod::None, _) | (_, None) => {}
            (AuthMethod::ClientSecretPost, Some(secret)) => {
                secrets.learn(secret);
                form.push(("client_secret", secret.clone()));
            }
            (AuthMethod::ClientSecretBasic, Some(secret)) => {
                let pair =
                    [&self.client.id, secret].map(|part| String::from_iter(byte_serialize(part.as_bytes())));
                let basic = STANDARD.encode(pair.join(":"));
                secrets.learn(secret);
                secrets.learn(&basic);
                headers.insert(AUTHORIZATION, format!("Basic {basic}").parse().map_err(failed)?);
                return Ok(());
            }
        }
        form.push(("client_id", self.client.id.clone()));
        Ok(())
    }
}

/// The response as RFC 6749 has it. Issuers omit `token_type`, quote `expires_in`, and send scopes as a list.
fn standardized(response: &Value) -> Result<Value> {
    let text = |key: &str| response[key].as_str().filter(|text| !text.is_empty());
    if text("token_type").is_some_and(|kind| kind.eq_ignore_ascii_case("dpop")) {
        return Err(unusable("it holds a DPoP token, and only Bearer tokens are supported"));
    }
    let life = response["expires_in"].as_f64().or_else(|| text("expires_in")?.parse().ok());
    let listed = response["scope"].as_array().map(|list| list.iter().filter_map(Value::as_str));
    let scope = listed.map(|list| list.collect::<Vec<_>>().join(" "));
    Ok(json!({
        "access_token": text("access_token").ok_or_else(|| unusable("it is no JSON object with an access_token"))?,
        "token_type": "bearer",
        "refresh_token": text("refresh_token"),
        "expires_in": life.filter(|seconds| *seconds >= 1.0).map(|seconds| seconds as u32),
        "scope": scope.as_deref().or(text("scope")),
    }))
}

/// The `Authorization` header for some tokens.
pub(super) fn bearer(tokens: &Tokens) -> Result<HeaderValue> {
    let header = HeaderValue::try_from(format!("Bearer {}", tokens.access)).ok();
    let mut header = header
        .filter(|_| tokens.access.len() <= MAX_TOKEN)
        .ok_or_else(|| unusable("the access token does not fit in an HTTP header"))?;
    header.set_sensitive(true);
    Ok(header)
}

fn unusable(why: &str) -> Error {
    failed(format!("cannot use the issuer's token response: {why}"))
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
    fn sloppy_token_responses_are_put_right() {
        let sloppy =
            json!({"access_token": "a", "expires_in": "60", "scope": ["x", "y"], "refresh_token": ""});
        let standard = json!({
            "access_token": "a", "token_type": "bearer", "refresh_token": null, "expires_in": 60, "scope": "x y"
        });
        assert_eq!(standardized(&sloppy).unwrap(), standard);
        for useless in
            [json!([]), json!({"access_token": 7}), json!({"access_token": "a", "token_type": "DPoP"})]
        {
            assert!(standardized(&useless).is_err(), "{useless}");
        }
    }
}
