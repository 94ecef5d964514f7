//! From a server's URL to its issuer's endpoints: resource metadata (RFC 9728), then issuer
//! metadata (RFC 8414, or OpenID Connect's).

use http::StatusCode;
use indexmap::IndexSet;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::{Position, Url};

use super::dpop::Key;
use super::fetch::Fetcher;
use super::{Challenge, OAuthGrant, OAuthOptions, failed};
use crate::options::field::or_default;
use crate::{Level, Result};

pub(crate) const RESOURCE: &str = "/.well-known/oauth-protected-resource";
const OAUTH: &str = "/.well-known/oauth-authorization-server";
const OPENID: &str = "/.well-known/openid-configuration";

pub(super) struct Found {
    /// The audience of the tokens, byte for byte as the server wrote it.
    pub resource: String,
    resource_scopes: Vec<String>,
    wants_dpop: bool,
    pub issuer: Issuer,
}

#[derive(Deserialize)]
struct Resource {
    resource: String,
    #[serde(default, deserialize_with = "or_default")]
    authorization_servers: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    scopes_supported: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    dpop_bound_access_tokens_required: bool,
}

#[derive(Default, Deserialize)]
pub(super) struct Issuer {
    #[serde(rename = "issuer")]
    pub id: String,
    pub token_endpoint: String,
    pub authorization_endpoint: Option<String>,
    pub device_authorization_endpoint: Option<String>,
    pub registration_endpoint: Option<String>,
    pub revocation_endpoint: Option<String>,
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
    /// The user chose both ends of the sign-in, somewhere else. Its `iss` is then unknown, and of no use:
    /// the server has no say in where the code goes.
    #[serde(skip)]
    pub is_bypassed: bool,
}

impl Issuer {
    /// Puts the user's endpoints in place of its own.
    fn overridden(mut self, oauth: &OAuthOptions) -> Self {
        if let Some(url) = &oauth.token_url {
            self.token_endpoint.clone_from(url);
        }
        if let Some(url) = &oauth.authorization_url {
            let own = self.authorization_endpoint.replace(url.clone());
            let is_elsewhere = own.is_none_or(|own| !same_origin(&own, url));
            self.is_bypassed = is_elsewhere && oauth.token_url.is_some() && oauth.issuer.is_none();
            self.pkce_methods = vec!["S256".into()];
        }
        self
    }
}

impl Found {
    /// The scopes to ask for: those of an `earlier` login, the user's and the challenge's, else the resource's.
    pub(super) fn scopes(
        &self,
        earlier: &[String],
        oauth: &OAuthOptions,
        challenge: Option<&Challenge>,
    ) -> Vec<String> {
        let demanded = challenge.into_iter().flat_map(|challenge| &challenge.scopes);
        let named: IndexSet<_> = earlier.iter().chain(&oauth.scopes).chain(demanded).cloned().collect();
        if named.is_empty() { self.resource_scopes.clone() } else { Vec::from_iter(named) }
    }

    /// A key for new tokens, if they are to be bound to one.
    pub(super) fn new_dpop_key(&self) -> Result<Option<Key>> {
        self.wants_dpop.then(Key::new).transpose()
    }
}

/// Of several issuers, the one that was used `before` is preferred.
pub(super) async fn discover(
    fetcher: &Fetcher<'_>,
    challenge: Option<&Challenge>,
    before: Option<&str>,
) -> Result<Found> {
    let (server, oauth) = (&fetcher.server.http.url, &fetcher.server.oauth);
    let mut candidates = resource_urls(server);
    if let Some(named) = challenge.and_then(|challenge| challenge.resource_metadata.as_deref()) {
        let absolute = server.join(named).map_or_else(|_| named.to_owned(), String::from);
        let named = fetcher.url("the resource metadata's URL", &absolute)?;
        candidates.retain(|candidate| *candidate != named);
        candidates.insert(0, named);
    }
    let metadata = first_document::<Resource>(fetcher, "resource metadata", &candidates).await?;
    let id = match &metadata {
        Some(metadata) if !covers(&metadata.resource, server) => {
            let resource = fetcher.quote(&metadata.resource);
            return Err(failed(format!("the resource metadata is for {resource}, which is not this server")));
        }
        Some(metadata) => choose(fetcher, &metadata.authorization_servers, before)?,
        None => oauth.issuer.as_deref(),
    };
    let described = match id {
        Some(id) => named_issuer(fetcher, id).await,
        None if metadata.is_some() => Err(failed("the resource metadata names no authorization server")),
        None => own_issuer(fetcher, challenge.is_some()).await,
    };
    let issuer = match described {
        Err(error) if has_all_endpoints(oauth) => {
            fetcher.host.log(Level::Debug, format_args!("going by oauth.tokenUrl alone: {error}"));
            let id =
                oauth.issuer.as_deref().or(id).map_or_else(|| fetcher.server.http.origin(), String::from);
            Issuer { id, ..Issuer::default() }
        }
        described => described?,
    };
    let needs_dpop = challenge.is_some_and(|challenge| challenge.needs_dpop)
        || metadata.as_ref().is_some_and(|metadata| metadata.dpop_bound_access_tokens_required);
    let (resource, resource_scopes) = match metadata {
        Some(metadata) => (metadata.resource, metadata.scopes_supported),
        None => (canonical(server), Vec::new()),
    };
    let wants_dpop = oauth.dpop.unwrap_or(needs_dpop);
    Ok(Found { resource, resource_scopes, wants_dpop, issuer: issuer.overridden(oauth) })
}

fn choose<'a>(fetcher: &Fetcher<'_>, offered: &'a [String], before: Option<&str>) -> Result<Option<&'a str>> {
    let find = |wanted: &str| offered.iter().find(|id| same_issuer(id, wanted));
    let chosen = match fetcher.server.oauth.issuer.as_deref() {
        Some(pinned) => Some(find(pinned).ok_or_else(|| {
            let offered = fetcher.quote(&offered.join(" "));
            failed(format!("oauth.issuer is {pinned:?}, but the server's issuers are {offered}"))
        })?),
        None => before.and_then(find).or(offered.first()),
    };
    Ok(chosen.map(String::as_str))
}

/// Whether the user has named all that the grant needs, so that the issuer's metadata can be done without.
fn has_all_endpoints(oauth: &OAuthOptions) -> bool {
    oauth.token_url.is_some()
        && match oauth.grant {
            OAuthGrant::AuthorizationCode => oauth.authorization_url.is_some(),
            grant => !grant.needs_person(),
        }
}

/// For an issuer that a person wrote or that we derived. Between documents, see [`is_spelling_of`].
pub(super) fn same_issuer(one: &str, other: &str) -> bool {
    one.trim_end_matches('/') == other.trim_end_matches('/')
}

/// Documents must agree to the byte, but for the slash of an empty path, which URL libraries add unasked.
pub(super) fn is_spelling_of(one: &str, other: &str) -> bool {
    let adds_slash = |long: &str, short: &str| {
        long.strip_suffix('/') == Some(short)
            && Url::parse(long).is_ok_and(|url| &url[Position::BeforePath..] == "/")
    };
    one == other || adds_slash(one, other) || adds_slash(other, one)
}

pub(super) fn same_origin(one: &str, other: &str) -> bool {
    matches!((Url::parse(one), Url::parse(other)), (Ok(one), Ok(other)) if one.origin() == other.origin())
}

pub(super) async fn named_issuer(fetcher: &Fetcher<'_>, id: &str) -> Result<Issuer> {
    let issuer = described_issuer(fetcher, id).await?;
    issuer.ok_or_else(|| failed(format!("the issuer {} publishes no metadata", fetcher.quote(id))))
}

/// An issuer's metadata, if it publishes any.
pub(super) async fn described_issuer(fetcher: &Fetcher<'_>, id: &str) -> Result<Option<Issuer>> {
    let candidates = issuer_urls(&fetcher.url("the issuer", id)?);
    match first_document::<Issuer>(fetcher, "issuer metadata", &candidates).await? {
        Some(issuer) if !is_spelling_of(&issuer.id, id) => {
            let (asked, named) = (fetcher.quote(id), fetcher.quote(&issuer.id));
            Err(failed(format!("the metadata of the issuer {asked} names another issuer, {named}")))
        }
        issuer => Ok(issuer),
    }
}

/// A server of 2025-03-26 is its own issuer, and need not publish anything.
async fn own_issuer(fetcher: &Fetcher<'_>, challenged: bool) -> Result<Issuer> {
    let origin = fetcher.server.http.origin();
    match described_issuer(fetcher, &origin).await? {
        Some(issuer) => Ok(issuer),
        None if challenged => Ok(Issuer {
            token_endpoint: format!("{origin}/token"),
            authorization_endpoint: Some(format!("{origin}/authorize")),
            registration_endpoint: Some(format!("{origin}/register")),
            pkce_methods: vec!["S256".into()],
            auth_methods: vec!["none".into(), "client_secret_basic".into()],
            id: origin,
            ..Issuer::default()
        }),
        None => Err(failed("it asks for no sign-in, and publishes no OAuth metadata")),
    }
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
    fn two_spellings_of_an_issuer_differ_only_in_the_slash_of_an_empty_path() {
        assert!(is_spelling_of("https://a.test/", "https://a.test"));
        assert!(is_spelling_of("https://a.test:8443", "https://a.test:8443/"));
        for (one, other) in [
            ("https://a.test/p/", "https://a.test/p"),
            ("https://a.test//", "https://a.test/"),
            ("https://a.test/?p=/", "https://a.test/?p="),
            ("https://A.test/", "https://a.test"),
            ("https://a.test:443/", "https://a.test"),
        ] {
            assert!(!is_spelling_of(one, other), "{one}");
        }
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
