//! Requests to URLs that a server named: each is vetted, bounded in time and size, and carries
//! none of the server's configured headers.

use std::net::IpAddr;
use std::time::Duration;

use http::header::{ACCEPT, LOCATION};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use reqwest::Response;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::net::lookup_host;
use url::Url;

use super::reach::{Zone, is_secure};
use super::{Server, failed, misconfigured};
use crate::error::root_cause;
use crate::link::{Host, excerpt};
use crate::network::{self, BodyError};
use crate::{Error, Json, Result};

const REQUEST_LIMIT: Duration = Duration::from_secs(30);
const LOOKUP_LIMIT: Duration = Duration::from_secs(5);
const MAX_BODY: usize = 1 << 20;
const MAX_REDIRECTS: usize = 5;
const INWARDS: &str = "its address is more private than the server's; if it is your issuer, set oauth.issuer";

pub(super) struct Fetcher<'a> {
    pub server: &'a Server,
    pub host: &'a Host,
    zone: Zone,
}

/// A whole response.
pub(super) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    /// The body, if it is a JSON object.
    pub(super) fn object(&self) -> Option<Json> {
        Json::parse(self.body.clone()).ok().filter(Json::is_object)
    }
}

impl<'a> Fetcher<'a> {
    /// `peer` is the address that the server's last response came from.
    pub(super) async fn new(server: &'a Server, peer: Option<IpAddr>, host: &'a Host) -> Result<Self> {
        let url = &server.http.url;
        if !is_secure(url) {
            return Err(misconfigured("OAuth needs an https url, since a token sent over http can be read"));
        }
        let zone = match Zone::written_in(url) {
            Some(zone) => zone,
            None => {
                let lookup = lookup_host((url.host_str().unwrap_or_default(), 0));
                match tokio::time::timeout(LOOKUP_LIMIT, lookup).await {
                    Ok(Ok(found)) => Zone::of_named(found.map(|address| address.ip()).chain(peer)),
                    _ => Zone::Public,
                }
            }
        };
        Ok(Self { server, host, zone })
    }

    /// Text from a peer, fit for a message.
    pub(super) fn quote(&self, text: &str) -> String {
        format!("\"{}\"", excerpt(text.as_bytes(), self.host.secrets()))
    }

    /// Reads a discovered URL. `what` names it in the error.
    pub(super) fn url(&self, what: &str, text: &str) -> Result<Url> {
        let url = Url::parse(text).map_err(|_| failed(format!("{what}, {}, is no URL", self.quote(text))))?;
        self.vet(&url).map_err(|why| failed(format!("refused {what}, {}: {why}", self.quote(text))))?;
        Ok(url)
    }

    fn vet(&self, url: &Url) -> Result<(), &'static str> {
        if !is_secure(url) {
            Err("it must be https, or http on loopback")
        } else if !self.is_configured(url) && Zone::written_in(url).is_some_and(|to| !self.zone.may_reach(to))
        {
            Err(INWARDS)
        } else {
            Ok(())
        }
    }

    /// Whether the user named this origin, and so vouches for wherever it is.
    fn is_configured(&self, url: &Url) -> bool {
        let oauth = &self.server.oauth;
        let named = [&oauth.issuer, &oauth.authorization_url, &oauth.token_url, &oauth.idp_issuer];
        let mut named = named.into_iter().flatten().filter_map(|known| Url::parse(known).ok());
        self.server.http.url.origin() == url.origin() || named.any(|known| known.origin() == url.origin())
    }

    pub(super) async fn get(&self, url: &Url) -> Result<Reply> {
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json"))]);
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(Method::GET, &url, headers.clone(), None).await?;
            let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
            match location.and_then(|location| url.join(location.to_str().ok()?).ok()) {
                Some(next) => url = next,
                None => return read(response).await,
            }
        }
        Err(failed(format!("more than {MAX_REDIRECTS} redirects at {}", origin(&url))))
    }

    /// Follows no redirect, since the request holds credentials.
    pub(super) async fn post(&self, url: &Url, headers: HeaderMap, body: Vec<u8>) -> Result<Reply> {
        read(self.send(Method::POST, url, headers, Some(body)).await?).await
    }

    pub(super) async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Option<Vec<u8>>,
    ) -> Result<Response> {
        self.vet(url).map_err(|why| failed(format!("refused a request to {}: {why}", origin(url))))?;
        let mut builder = network::Settings::new(url, self.server.http.ca_file.as_deref())?.client_builder();
        if let Some(name) = url.domain().filter(|_| !self.is_configured(url)) {
            builder = builder.dns_resolver(Guard { name: name.to_owned(), from: self.zone });
        }
        let client = builder.timeout(REQUEST_LIMIT).build().map_err(|error| broken(url, error))?;
        let mut request = client.request(method, url.clone()).headers(headers);
        if let Some(body) = body {
            request = request.body(body);
        }
        request.send().await.map_err(|error| broken(url, error))
    }
}

async fn read(response: Response) -> Result<Reply> {
    let mut response = network::Response::new(response);
    let (url, mut body) = (response.url().clone(), Vec::new());
    let unreadable = |error| match error {
        BodyError::Lost(error) => broken(&url, error),
        BodyError::Undecodable(why) => failed(format!("cannot read the response of {}: {why}", origin(&url))),
    };
    while let Some(chunk) = response.chunk().await.map_err(unreadable)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_BODY {
            return Err(failed(format!("{} sent more than {MAX_BODY} bytes", origin(&url))));
        }
    }
    Ok(Reply { status: response.status(), headers: response.headers().clone(), body })
}

fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

fn broken(url: &Url, error: reqwest::Error) -> Error {
    failed(format!("cannot reach {}: {}", origin(url), root_cause(&error.without_url())))
}

/// Vets the very addresses that are then connected to, so a name cannot change its answer in between.
struct Guard {
    /// Any other name that we are asked for is the user's proxy.
    name: String,
    from: Zone,
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let (is_proxy, from) = (name.as_str() != self.name, self.from);
        Box::pin(async move {
            let found = lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = found.filter(|to| is_proxy || from.may_reach(Zone::of(to.ip()))).collect();
            if allowed.is_empty() { Err(INWARDS.into()) } else { Ok(Box::new(allowed.into_iter()) as Addrs) }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ClientOptions, HttpConfig};

    #[test]
    fn a_public_server_may_name_only_public_https_urls_and_the_configured_issuer() {
        let options = ClientOptions::new("a", HttpConfig::new("https://mcp.example.test/mcp").unwrap());
        let (mut server, host) = (Server::of(&options).unwrap(), Host::new(&options));
        server.oauth.issuer = Some("https://10.0.0.7/realm".into());
        let fetcher = Fetcher { server: &server, host: &host, zone: Zone::Public };
        for url in ["https://login.example.test/token", "https://203.0.113.9/", "https://10.0.0.7/token"] {
            assert!(fetcher.url("it", url).is_ok(), "{url}");
        }
        for url in ["https://10.0.0.8/", "https://10.0.0.7:8443/", "http://localhost/", "https://[fe80::1]/"]
        {
            assert!(fetcher.url("it", url).unwrap_err().message().contains("more private"), "{url}");
        }
        for url in ["http://login.example.test/", "javascript:alert(1)", "file:///a"] {
            assert!(fetcher.url("it", url).unwrap_err().message().contains("must be https"), "{url}");
        }
    }

    #[tokio::test]
    async fn a_name_that_resolves_inwards_yields_no_address() {
        let resolve = |from| Guard { name: "localhost".into(), from }.resolve("localhost".parse().unwrap());
        assert!(resolve(Zone::Public).await.is_err());
        assert!(resolve(Zone::Loopback).await.unwrap().all(|address| address.ip().is_loopback()));
    }
}
