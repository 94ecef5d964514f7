//! The token endpoint: one request for each of the three grants, and what its answer means.

use std::borrow::Cow;

use futures_util::future::BoxFuture;
use http::HeaderValue;
use http::header::AUTHORIZATION;
use oauth2::basic::BasicClient;
use oauth2::{
    AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret, HttpRequest, HttpResponse,
    PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError, Scope, TokenResponse, TokenUrl,
};
use serde_json::{Value, json};
use url::Url;

use super::fetch::{Fetcher, Reply};
use super::login::{AuthMethod, Identity, Tokens, now};
use super::{failed, identity};
use crate::{Error, Result};

const JWT_BEARER: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
const MAX_TOKEN: usize = 64 << 10;

pub(super) enum Grant<'a> {
    Code { code: String, verifier: PkceCodeVerifier, redirect: &'a RedirectUrl },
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
        let (oauth, secrets) = (&self.fetcher.server.oauth, self.fetcher.host.secrets());
        let mut client = BasicClient::new(ClientId::new(self.client.id.clone()))
            .set_token_uri(TokenUrl::from_url(self.url.clone()));
        let mut extra = vec![("resource", self.resource.to_owned())];
        match (self.client.auth_method, oauth.client_secret.as_ref().or(self.client.secret.as_ref())) {
            (AuthMethod::PrivateKeyJwt, _) => {
                let assertion = identity::assertion(oauth, &self.client.id, self.issuer).await?;
                secrets.learn(&assertion);
                extra.extend([("client_assertion_type", JWT_BEARER.into()), ("client_assertion", assertion)]);
            }
            (AuthMethod::None, _) | (_, None) => {}
            (method, Some(secret)) => {
                secrets.learn(secret);
                let in_body = method == AuthMethod::ClientSecretPost;
                client = client
                    .set_client_secret(ClientSecret::new(secret.clone()))
                    .set_auth_type(if in_body { AuthType::RequestBody } else { AuthType::BasicAuth });
            }
        }

        // The three kinds of request share their methods' names, but no trait.
        macro_rules! send {
            ($request:expr) => {{
                let mut request = $request;
                for (name, value) in extra {
                    request = request.add_extra_param(name, value);
                }
                request.request_async(self).await
            }};
        }
        let issued_at = now();
        let response = match grant {
            Grant::Code { code, verifier, redirect } => {
                secrets.learn(&code);
                let request = client.exchange_code(AuthorizationCode::new(code));
                send!(request.set_pkce_verifier(verifier).set_redirect_uri(Cow::Borrowed(redirect)))
            }
            Grant::Refresh(token) => {
                let token = RefreshToken::new(token.to_owned());
                send!(client.exchange_refresh_token(&token))
            }
            Grant::ClientCredentials(scopes) => {
                let scopes: Vec<_> = scopes.iter().cloned().map(Scope::new).collect();
                send!(client.exchange_client_credentials().add_scopes(scopes))
            }
        };
        let response = response.map_err(|error| match error {
            RequestTokenError::Request(error) => error,
            // A parser's message could quote a token.
            RequestTokenError::Parse(error, _) => unusable(&format!("bad {}", error.path())),
            error => unusable(&error.to_string()),
        })?;

        let tokens = Tokens {
            access: response.access_token().secret().clone(),
            refresh: response.refresh_token().map(|token| token.secret().clone()),
            scopes: response.scopes().map(|scopes| scopes.iter().map(|scope| scope.to_string()).collect()),
            issued_at,
            expires_at: response.expires_in().map(|life| issued_at.saturating_add(life.as_secs())),
        };
        bearer(&tokens)?;
        tokens.conceal(secrets);
        Ok(tokens)
    }

    async fn exchange(&self, request: HttpRequest) -> Result<HttpResponse> {
        let (head, body) = request.into_parts();
        if let Some(basic) = head.headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()) {
            self.fetcher.host.secrets().learn(basic.trim_start_matches("Basic "));
        }
        let reply = self.fetcher.post(&self.url, head.headers, body).await?;
        // Some issuers report errors with status 200.
        let document = serde_json::from_slice::<Value>(&reply.body).unwrap_or_default();
        if !reply.status.is_success() || document["error"].is_string() {
            return Err(refusal(self.fetcher, &reply).context("the issuer refused the token request"));
        }
        Ok(HttpResponse::new(standardized(&document)?.to_string().into()))
    }
}

impl<'c> AsyncHttpClient<'c> for TokenEndpoint<'_> {
    type Error = Error;
    type Future = BoxFuture<'c, Result<HttpResponse>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(self.exchange(request))
    }
}

/// Issuers omit `token_type`, quote `expires_in`, and send scopes as a list. `oauth2` takes none of that.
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
