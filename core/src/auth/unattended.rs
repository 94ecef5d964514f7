//! The grants that ask no person: the client's own credentials, a workload's JWT (RFC 7523), and an ID token
//! that a company's identity provider trades for such a JWT (RFC 8693). Each is used again in place of a refresh.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;

use super::discovery::{Issuer, named_issuer, same_issuer};
use super::endpoint::{Endpoint, Fault, scope};
use super::fetch::Fetcher;
use super::login::{AuthMethod, Identity, Tokens};
use super::token::{Grant, MAX_TOKEN};
use super::{OAuthGrant, failed, identity, misconfigured};
use crate::Result;

const ID_JAG: &str = "urn:ietf:params:oauth:token-type:id-jag";

/// A workload need not be a client: its JWT says who it is.
pub(super) fn client(fetcher: &Fetcher<'_>, issuer: &Issuer) -> Result<Identity> {
    let oauth = &fetcher.server.oauth;
    let nobody = (oauth.grant == OAuthGrant::JwtBearer).then(|| Identity::of("", AuthMethod::None));
    identity::configured(oauth, issuer).or(nobody).ok_or_else(|| {
        let issuer = fetcher.quote(&issuer.id);
        misconfigured(format!("the issuer {issuer} takes no client ID document; set oauth.clientId"))
    })
}

pub(super) async fn tokens(
    endpoint: &Endpoint<'_>,
    resource: &str,
    scopes: &[String],
) -> Result<Tokens, Fault> {
    let assertion = match endpoint.fetcher.server.oauth.grant {
        OAuthGrant::JwtBearer => workload_token(endpoint).await?,
        OAuthGrant::TokenExchange => exchange(endpoint.fetcher, endpoint.issuer, resource, scopes).await?,
        _ => return endpoint.tokens(Grant::ClientCredentials(scopes), resource).await,
    };
    endpoint.tokens(Grant::Jwt { assertion: &assertion, scopes }, resource).await
}

/// Whoever is shown the token can pass for the workload, so a server's word alone does not choose who that is.
async fn workload_token(endpoint: &Endpoint<'_>) -> Result<String> {
    let oauth = &endpoint.fetcher.server.oauth;
    let token = given("workloadToken", &oauth.workload_token, &oauth.workload_token_file).await?;
    let is_this_issuer = |name: &String| same_issuer(name, endpoint.issuer) || name == endpoint.url.as_str();
    if oauth.issuer.is_some() || oauth.token_url.is_some() || audiences(&token).iter().any(is_this_issuer) {
        return Ok(token);
    }
    let issuer = endpoint.fetcher.quote(endpoint.issuer);
    Err(misconfigured(format!(
        "the server names the issuer {issuer}, which is not the aud of the workload token; \
         if it is your issuer, set oauth.issuer"
    )))
}

fn audiences(jwt: &str) -> Vec<String> {
    let claims = jwt.split('.').nth(1).and_then(|claims| URL_SAFE_NO_PAD.decode(claims).ok());
    let claims: Value = serde_json::from_slice(&claims.unwrap_or_default()).unwrap_or_default();
    let named = claims["aud"].as_array().map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
    named.iter().filter_map(Value::as_str).map(String::from).collect()
}

/// Trades the person's ID token, at their identity provider, for a grant that `audience` will take.
async fn exchange(
    fetcher: &Fetcher<'_>,
    audience: &str,
    resource: &str,
    scopes: &[String],
) -> Result<String, Fault> {
    let oauth = &fetcher.server.oauth;
    let id_token = given("idToken", &oauth.id_token, &oauth.id_token_file).await?;
    let provider = named_issuer(fetcher, oauth.idp_issuer.as_deref().unwrap_or_default()).await?;
    let secret = oauth.idp_client_secret.as_deref();
    let method = secret.map_or(AuthMethod::None, |_| identity::secret_method(&provider));
    let client = Identity::of(oauth.idp_client_id.as_deref().unwrap_or_default(), method);
    let url = fetcher.url("the identity provider's token endpoint", &provider.token_endpoint)?;
    let endpoint = Endpoint { fetcher, url, issuer: &provider.id, client: &client, secret, prover: None };

    fetcher.host.secrets().learn(&id_token);
    let mut form = vec![
        ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange".to_owned()),
        ("requested_token_type", ID_JAG.into()),
        ("audience", audience.into()),
        ("resource", resource.into()),
        ("subject_token", id_token),
        ("subject_token_type", "urn:ietf:params:oauth:token-type:id_token".into()),
    ];
    form.extend(scope(scopes));
    let answer = endpoint.post(form, "the identity provider refused to exchange the ID token").await?;
    // Any other kind of token may be good elsewhere, and must not reach the server's issuer.
    let grant = answer["access_token"].as_str().filter(|_| answer["issued_token_type"] == ID_JAG);
    Ok(grant.ok_or_else(|| failed("the identity provider's answer holds no ID-JAG"))?.to_owned())
}

/// The token in `option`, or in its file. That is read each time, since platforms replace it as it expires.
async fn given(option: &str, text: &Option<String>, file: &Option<PathBuf>) -> Result<String> {
    let (place, read) = match file.clone().filter(|_| text.is_none()) {
        None => (format!("oauth.{option}"), Ok(text.clone().unwrap_or_default())),
        Some(path) => {
            let place = format!("oauth.{option}File {}", path.display());
            let read = move || io::read_to_string(File::open(path)?.take(MAX_TOKEN as u64 + 1));
            (place, tokio::task::spawn_blocking(read).await.unwrap_or_else(|error| Err(error.into())))
        }
    };
    let text = read.map_err(|error| misconfigured(format!("cannot read {place}: {error}")))?;
    match text.trim_start_matches('\u{feff}').trim() {
        _ if text.len() > MAX_TOKEN => Err(misconfigured(format!("{place} has more than {MAX_TOKEN} bytes"))),
        "" => Err(misconfigured(format!("{place} is empty"))),
        token => Ok(token.to_owned()),
    }
}
