//! From a server's URL to its issuer's endpoints: resource metadata (RFC 9728), then issuer
//! metadata (RFC 8414, or OpenID Connect's).

use http::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::fetch::Fetcher;
use super::{Challenge, OAuthOptions, failed};
use crate::Result;
use crate::options::field::or_default;

pub(crate) const RESOURCE: &str = "/.well-known/oauth-protected-resource";
const OAUTH: &str = "/.well-known/oauth-authorization-server";
const OPENID: &str = "/.well-known/openid-configuration";

pub(super) struct Found {
    /// The audience of the tokens, byte for byte as the server wrote it.
    pub resource: String,
    resource_scopes: Vec<String>,
    pub issuer: Issuer,
}

#[derive(Deserialize)]
struct Resource {
    resource: String,
    #[serde(default, deserialize_with = "or_default")]
    authorization_servers: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    scopes_supported: Vec<String>,
}

#[derive(Default, Deserialize)]
pub(super) struct Issuer {
    #[serde(rename = "issuer")]
    pub id: String,
    pub token_endpoint: String,
    pub authorization_endpoint: Option<String>,
    pub registration_endpoint: Option<String>,
    #[serde(rename = "scopes_supported", default, deserialize_with = "or_default")]
    pub scopes: Vec<String>,
    #[serde(rename = "code_challenge_methods_supported", default, deserialize_with = "or_default")]
    pub pkce_methods: Vec<String>,
    #[serde(rename = "token_endpoint_auth_methods_supported", default, deserialize_with = "or_default")]
    pub auth_methods: Vec<String>,
    #[serde(rename = "client_id_metadata_document_supported", default, deserialize_with = "or_default")]
    pub takes_client_documents: bool,
    #[serde(rename = "authorization_response_iss_parameter_supported")]
    #[serde(default, deserialize_with = "or_default")]
    pub sends_iss: bool,
}

impl Found {
    /// The scopes of a first sign-in: the user's, else the challenge's, else all of the resource's.
    pub(super) fn first_scopes(&self, oauth: &OAuthOptions, challenge: Option<&Challenge>) -> Vec<String> {
        let choices = [Some(&oauth.scopes), challenge.map(|it| &it.scopes), Some(&self.resource_scopes)];
        choices.into_iter().flatten().find(|scopes| !scopes.is_empty()).cloned().unwrap_or_default()
    }
}

/// Of several issuers, the one that was used `before` is preferred.
pub(super) async fn discover(
    fetcher: &Fetcher<'_>,
    challenge: Option<&Challenge>,
    before: Option<&str>,
) -> Result<Found> {
    let (server, pinned) = (&fetcher.server.http.url, fetcher.server.oauth.issuer.as_deref());
    let mut candidates = resource_urls(server);
    if let Some(named) = challenge.and_then(|challenge| challenge.resource_metadata.as_deref()) {
        let absolute = server.join(named).map_or_else(|_| named.to_owned(), String::from);
        let named = fetcher.url("the resource metadata's URL", &absolute)?;
        candidates.retain(|candidate| *candidate != named);
        candidates.insert(0, named);
    }
    let Some(metadata) = first_document::<Resource>(fetcher, "resource metadata", &candidates).await? else {
        let issuer = match pinned {
            Some(pinned) => named_issuer(fetcher, pinned).await?,
            None => own_issuer(fetcher, challenge.is_some()).await?,
        };
        return Ok(Found { resource: canonical(server), resource_scopes: Vec::new(), issuer });
    };
    if !covers(&metadata.resource, server) {
        let resource = fetcher.quote(&metadata.resource);
        return Err(failed(format!("the resource metadata is for {resource}, which is not this server")));
    }
    let offered = &metadata.authorization_servers;
    let find = |wanted: &str| offered.iter().find(|id| same_issuer(id, wanted));
    let id = match pinned {
        Some(pinned) => find(pinned).ok_or_else(|| {
            let offered = fetcher.quote(&offered.join(" "));
            failed(format!("oauth.issuer is {pinned:?}, but the server's issuers are {offered}"))
        })?,
        None => before
            .and_then(find)
            .or(offered.first())
            .ok_or_else(|| failed("the resource metadata names no authorization server"))?,
    };
    let issuer = named_issuer(fetcher, id).await?;
    Ok(Found { resource: metadata.resource, resource_scopes: metadata.scopes_supported, issuer })
}

/// For an issuer that a person wrote or that we derived. Between documents, comparison is exact.
pub(super) fn same_issuer(one: &str, other: &str) -> bool {
    one.trim_end_matches('/') == other.trim_end_matches('/')
}

async fn named_issuer(fetcher: &Fetcher<'_>, id: &str) -> Result<Issuer> {
    let candidates = issuer_urls(&fetcher.url("the issuer", id)?);
    match first_document::<Issuer>(fetcher, "issuer metadata", &candidates).await? {
        Some(issuer) if issuer.id == id => Ok(issuer),
        Some(issuer) => Err(impostor(fetcher, id, &issuer)),
        None => Err(failed(format!("the issuer {} publishes no metadata", fetcher.quote(id)))),
    }
}

/// A server of 2025-03-26 is its own issuer, and need not publish anything.
async fn own_issuer(fetcher: &Fetcher<'_>, challenged: bool) -> Result<Issuer> {
    let origin = fetcher.server.http.origin();
    let candidates = issuer_urls(&fetcher.url("the issuer", &origin)?);
    match first_document::<Issuer>(fetcher, "issuer metadata", &candidates).await? {
        Some(issuer) if same_issuer(&issuer.id, &origin) => Ok(issuer),
        Some(issuer) => Err(impostor(fetcher, &origin, &issuer)),
        None if challenged => Ok(Issuer {
            token_endpoint: format!("{origin}/token"),
            authorization_endpoint: Some(format!("{origin}/authorize")),
            registration_endpoint: Some(format!("{origin}/register")),
            pkce_methods: vec!["S256".into()],
            id: origin,
            ..Issuer::default()
        }),
        None => Err(failed("it asks for no sign-in, and publishes no OAuth metadata")),
    }
}

fn impostor(fetcher: &Fetcher<'_>, id: &str, issuer: &Issuer) -> crate::Error {
    let (asked, named) = (fetcher.quote(id), fetcher.quote(&issuer.id));
    failed(format!("the metadata of the issuer {asked} names another issuer, {named}"))
}

/// Sites answer unknown paths with anything from 401 to their front page, so all of that means
/// "not here". An outage does not: guessing endpoints then would send a person to the wrong place.
pub(super) async fn first_document<T: DeserializeOwned>(
    fetcher: &Fetcher<'_>,
    what: &str,
    candidates: &[Url],
) -> Result<Option<T>> {
    let mut fault = None;
    for url in candidates {
        let reply = fetcher.get(url).await?;
        let problem = match reply.object().filter(|_| reply.status.is_success()) {
            Some(document) => match document.decode() {
                Ok(document) => return Ok(Some(document)),
                Err(error) => error.to_string(),
            },
            None if reply.status.is_server_error() || reply.status == StatusCode::TOO_MANY_REQUESTS => {
                format!("HTTP {}", reply.status)
            }
            None => continue,
        };
        let place = fetcher.quote(&canonical(url));
        fault.get_or_insert(failed(format!("cannot use the {what} at {place}: {problem}")));
    }
    fault.map_or(Ok(None), Err)
}

/// A URL with no query, which often holds a key, and no trailing slash.
pub(super) fn canonical(url: &Url) -> String {
    url.origin().ascii_serialization() + url.path().trim_end_matches('/')
}

/// Whether `resource` is the server, or a whole-segment prefix of it.
fn covers(resource: &str, server: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let rest = server.path().strip_prefix(resource.path().trim_end_matches('/'));
        resource.origin() == server.origin()
            && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}

fn resource_urls(server: &Url) -> Vec<Url> {
    let path = server.path().trim_end_matches('/');
    with_paths(server, &[format!("{RESOURCE}{path}"), RESOURCE.into()])
}

pub(super) fn issuer_urls(issuer: &Url) -> Vec<Url> {
    let path = issuer.path().trim_end_matches('/');
    with_paths(issuer, &[format!("{OAUTH}{path}"), format!("{OPENID}{path}"), format!("{path}{OPENID}")])
}

fn with_paths(base: &Url, paths: &[String]) -> Vec<Url> {
    let origin = base.origin().ascii_serialization();
    let mut urls: Vec<Url> = paths.iter().filter_map(|path| format!("{origin}{path}").parse().ok()).collect();
    urls.dedup();
    urls
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(urls: fn(&Url) -> Vec<Url>, url: &str) -> Vec<String> {
        let urls = urls(&url.parse().unwrap());
        urls.iter()
            .map(|url| url.as_str().replace("https://a.test", "").replace(".well-known", "~"))
            .collect()
    }

    #[test]
    fn well_known_urls_are_tried_in_the_specified_order_and_without_the_query() {
        assert_eq!(
            paths(resource_urls, "https://a.test/v1/mcp/?key=1"),
            ["/~/oauth-protected-resource/v1/mcp", "/~/oauth-protected-resource"]
        );
        assert_eq!(
            paths(issuer_urls, "https://a.test/p"),
            ["/~/oauth-authorization-server/p", "/~/openid-configuration/p", "/p/~/openid-configuration"]
        );
        assert_eq!(
            paths(issuer_urls, "https://a.test"),
            ["/~/oauth-authorization-server", "/~/openid-configuration"]
        );
    }

    #[test]
    fn a_resource_covers_only_its_own_origin_and_whole_segments() {
        let server = "https://a.test/team/mcp".parse().unwrap();
        for resource in ["https://a.test", "https://a.test/team/", "https://A.test:443/team/mcp"] {
            assert!(covers(resource, &server), "{resource}");
        }
        for resource in
            ["https://a.test/te", "https://a.test/team/mcp/x", "https://b.test", "http://a.test", ""]
        {
            assert!(!covers(resource, &server), "{resource}");
        }
    }
}
