//! Who we are to an issuer. By preference: a configured client, a client ID document, or one that
//! we register (RFC 7591).

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, StatusCode};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::discovery::Issuer;
use super::endpoint::refusal;
use super::fetch::Fetcher;
use super::login::{AuthMethod, Identity, now};
use super::token::DEVICE_GRANT;
use super::{OAuthOptions, failed, misconfigured};
use crate::hex::unguessable;
use crate::network::is_loopback;
use crate::{Json, Result};

const ASSERTION_LIFE_S: u64 = 300;

pub(super) fn has_key(oauth: &OAuthOptions) -> bool {
    oauth.private_key.is_some() || oauth.private_key_file.is_some()
}

/// The identity that needs no registration, if there is one.
pub(super) fn configured(oauth: &OAuthOptions, issuer: &Issuer) -> Option<Identity> {
    let document = oauth.client_metadata_url.as_ref().filter(|_| issuer.takes_client_documents);
    let id = oauth.client_id.as_ref().or(document)?;
    let auth_method = match &oauth.client_secret {
        _ if has_key(oauth) => AuthMethod::PrivateKeyJwt,
        Some(_) => secret_method(issuer),
        None => AuthMethod::None,
    };
    Some(Identity::of(id, auth_method))
}

fn offers(issuer: &Issuer, method: &str) -> bool {
    issuer.auth_methods.iter().any(|offered| offered == method)
}

/// An issuer that lists no method takes `client_secret_basic` (RFC 8414, section 2).
pub(super) fn secret_method(issuer: &Issuer) -> AuthMethod {
    if offers(issuer, "client_secret_basic") {
        AuthMethod::ClientSecretBasic
    } else if offers(issuer, "client_secret_post") {
        AuthMethod::ClientSecretPost
    } else if offers(issuer, "none") {
        AuthMethod::None
    } else {
        AuthMethod::ClientSecretBasic
    }
}

/// With no `redirect_uri`, the client is for the device flow.
pub(super) async fn register(
    fetcher: &Fetcher<'_>,
    issuer: &Issuer,
    redirect_uri: Option<&str>,
    scopes: &[String],
) -> Result<Identity> {
    #[derive(Deserialize)]
    struct Registered {
        client_id: String,
        client_secret: Option<String>,
        token_endpoint_auth_method: Option<Json>,
    }

    let endpoint = issuer.registration_endpoint.as_deref().ok_or_else(|| {
        let issuer = fetcher.quote(&issuer.id);
        misconfigured(format!("the issuer {issuer} lets no client register itself; set oauth.clientId"))
    })?;
    let endpoint = fetcher.url("the registration endpoint", endpoint)?;
    let is_native = redirect_uri.is_none_or(|uri| Url::parse(uri).is_ok_and(|url| is_loopback(&url)));
    let method = if offers(issuer, "none") { AuthMethod::None } else { secret_method(issuer) };
    let mut request = json!({
        "client_name": fetcher.server.oauth.client_name.as_deref().unwrap_or("indusagi-mcp"),
        "application_type": if is_native { "native" } else { "web" },
        "response_types": redirect_uri.map(|_| "code").as_slice(),
        "grant_types": [redirect_uri.map_or(DEVICE_GRANT, |_| "authorization_code"), "refresh_token"],
        "token_endpoint_auth_method": method,
    });
    if let Some(uri) = redirect_uri {
        request["redirect_uris"] = json!([uri]);
    }
    if !scopes.is_empty() {
        request["scope"] = scopes.join(" ").into();
    }
    let headers = [ACCEPT, CONTENT_TYPE].map(|name| (name, HeaderValue::from_static("application/json")));
    let headers = HeaderMap::from_iter(headers);
    let mut reply = fetcher.post(&endpoint, headers.clone(), request.to_string().into()).await?;
    // Some issuers list no method, and yet register only clients that have no secret.
    if issuer.auth_methods.is_empty() && reply.status == StatusCode::BAD_REQUEST {
        request["token_endpoint_auth_method"] = json!(AuthMethod::None);
        reply = fetcher.post(&endpoint, headers, request.to_string().into()).await?;
    }
    let Some(document) = reply.object().filter(|_| reply.status.is_success()) else {
        let what = "the issuer refused to register a client, so set oauth.clientId or a header with a key";
        return Err(refusal(fetcher, &reply).context(what));
    };
    let registered: Registered = document
        .decode()
        .map_err(|error| failed(format!("cannot use the client's registration: {error}")))?;

    let secret = registered.client_secret.filter(|secret| !secret.is_empty());
    let stated = registered.token_endpoint_auth_method.and_then(|method| method.decode().ok());
    let auth_method = match (&secret, stated) {
        (None, _) => AuthMethod::None,
        (Some(_), None | Some(AuthMethod::PrivateKeyJwt)) => secret_method(issuer),
        (Some(_), Some(method)) => method,
    };
    Ok(Identity {
        id: registered.client_id,
        auth_method,
        secret,
        redirect_uri: redirect_uri.map(String::from),
    })
}

/// A JWT that proves to `issuer` that we hold the client's key (RFC 7523).
pub(super) async fn assertion(oauth: &OAuthOptions, client_id: &str, issuer: &str) -> Result<String> {
    let issued = now();
    let claims = json!({
        "iss": client_id,
        "sub": client_id,
        "aud": issuer,
        "iat": issued,
        "exp": issued + ASSERTION_LIFE_S,
        "jti": unguessable()?,
    });
    let oauth = oauth.clone();
    // Reading the key and signing with RSA both take too long for the runtime's thread.
    let signed = tokio::task::spawn_blocking(move || sign(&oauth, &claims)).await;
    signed.unwrap_or_else(|error| Err(failed(format!("cannot sign the client's assertion: {error}"))))
}

fn sign(oauth: &OAuthOptions, claims: &serde_json::Value) -> Result<String> {
    let pem = match (&oauth.private_key, &oauth.private_key_file) {
        (Some(pem), _) => pem.clone().into_bytes(),
        (None, Some(path)) => std::fs::read(path).map_err(|error| {
            misconfigured(format!("cannot read oauth.privateKeyFile {}: {error}", path.display()))
        })?,
        (None, None) => return Err(misconfigured("this login needs oauth.privateKey")),
    };
    let (key, usual) = EncodingKey::from_ec_pem(&pem)
        .map(|key| (key, Algorithm::ES256))
        .or_else(|_| EncodingKey::from_rsa_pem(&pem).map(|key| (key, Algorithm::RS256)))
        .or_else(|_| EncodingKey::from_ed_pem(&pem).map(|key| (key, Algorithm::EdDSA)))
        .map_err(|_| {
            misconfigured("oauth.privateKey is no unencrypted EC, RSA or Ed25519 key in PKCS #8 PEM")
        })?;
    let algorithm = match &oauth.signing_algorithm {
        Some(name) => {
            name.parse().map_err(|_| misconfigured(format!("oauth.signingAlgorithm {name:?} is unknown")))?
        }
        None => usual,
    };
    let mut header = Header::new(algorithm);
    header.kid.clone_from(&oauth.key_id);
    jsonwebtoken::encode(&header, claims, &key).map_err(|error| {
        misconfigured(format!("cannot sign with oauth.privateKey as {algorithm:?}: {error}"))
    })
}
