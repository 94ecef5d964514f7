//! The mistakes in an `oauth` block that would otherwise show only at the first sign-in.

use url::Url;

use super::identity::has_key;
use super::{OAuthGrant, OAuthOptions, is_secure, misconfigured, redirect};
use crate::Result;

pub(super) fn check(oauth: &OAuthOptions) -> Result<()> {
    if let Some(mistake) = in_grant(oauth).or_else(|| in_client(oauth)) {
        return Err(misconfigured(mistake));
    }
    let urls = [
        ("authorizationUrl", &oauth.authorization_url),
        ("tokenUrl", &oauth.token_url),
        ("idpIssuer", &oauth.idp_issuer),
    ];
    for (option, url) in urls {
        if url.as_deref().is_some_and(|url| !Url::parse(url).is_ok_and(|url| is_secure(&url))) {
            return Err(misconfigured(format!("oauth.{option} must be an https URL, or http on loopback")));
        }
    }
    redirect::configured(oauth).map(drop)
}

fn in_grant(oauth: &OAuthOptions) -> Option<&'static str> {
    let has_proof = oauth.client_secret.is_some() || has_key(oauth);
    let has_client = oauth.client_id.is_some() || oauth.client_metadata_url.is_some();
    let has_workload_token = oauth.workload_token.is_some() || oauth.workload_token_file.is_some();
    let has_id_token = oauth.id_token.is_some() || oauth.id_token_file.is_some();
    let has_provider = oauth.idp_issuer.is_some() && oauth.idp_client_id.is_some();
    Some(match oauth.grant {
        OAuthGrant::ClientCredentials if !(oauth.client_id.is_some() && has_proof) => {
            "the client_credentials grant needs oauth.clientId, and oauth.clientSecret or oauth.privateKey"
        }
        OAuthGrant::JwtBearer if !has_workload_token => {
            "the jwt_bearer grant needs oauth.workloadToken or oauth.workloadTokenFile"
        }
        OAuthGrant::TokenExchange if !(has_client && has_provider && has_id_token) => {
            "the token_exchange grant needs oauth.clientId, oauth.idpIssuer, oauth.idpClientId, \
             and oauth.idToken or oauth.idTokenFile"
        }
        grant if has_workload_token && grant != OAuthGrant::JwtBearer => {
            "oauth.workloadToken needs oauth.grant to be \"jwt_bearer\""
        }
        grant if (has_id_token || oauth.idp_issuer.is_some()) && grant != OAuthGrant::TokenExchange => {
            "oauth.idToken and oauth.idpIssuer need oauth.grant to be \"token_exchange\""
        }
        _ => return None,
    })
}

fn in_client(oauth: &OAuthOptions) -> Option<&'static str> {
    let is_document =
        |url: &str| Url::parse(url).is_ok_and(|url| url.scheme() == "https" && url.path() != "/");
    if oauth.client_id.is_none()
        && (oauth.client_secret.is_some() || has_key(oauth) && oauth.client_metadata_url.is_none())
    {
        Some("oauth.clientSecret and oauth.privateKey need oauth.clientId")
    } else if oauth.client_metadata_url.as_deref().is_some_and(|url| !is_document(url)) {
        Some("oauth.clientMetadataUrl must be an https URL with a path")
    } else {
        None
    }
}
