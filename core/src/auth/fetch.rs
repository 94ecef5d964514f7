//! Requests to URLs that a server named: each is vetted, bounded in time and size, and carries
//! none of the server's configured headers.

use std::net::IpAddr;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, LOCATION};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use tokio::net::lookup_host;
use tokio::time::timeout;
use url::Url;

use super::reach::{Zone, is_secure};
use super::{Server, failed, misconfigured};
use crate::link::{Host, excerpt};
use crate::network::{BodyError, Client, Manner, Origin, Request, Response, Vetting};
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
                match timeout(LOOKUP_LIMIT, lookup).await {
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
            let hop = async {
                let response = self.ask(Method::GET, &url, &headers, None).await?;
                let location =
                    response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
                match location.and_then(|location| url.join(location.to_str().ok()?).ok()) {
                    Some(next) => Ok(ControlFlow::Continue(next)),
                    None => read(&url, response).await.map(ControlFlow::Break),
                }
            };
            match in_time(&url, hop).await? {
                ControlFlow::Continue(next) => url = next,
                ControlFlow::Break(reply) => return Ok(reply),
            }
        }
        Err(failed(format!("more than {MAX_REDIRECTS} redirects at {}", origin(&url))))
    }

    /// Follows no redirect, since the request holds credentials.
    pub(super) async fn post(&self, url: &Url, headers: HeaderMap, body: Vec<u8>) -> Result<Reply> {
        in_time(url, async { read(url, self.ask(Method::POST, url, &headers, Some(body)).await?).await })
            .await
    }

    /// For a response of which only the head matters.
    pub(super) async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: &HeaderMap,
        body: Option<Vec<u8>>,
    ) -> Result<Response> {
        in_time(url, self.ask(method, url, headers, body)).await
    }

    async fn ask(
        &self,
        method: Method,
        url: &Url,
        headers: &HeaderMap,
        body: Option<Vec<u8>>,
    ) -> Result<Response> {
        self.vet(url).map_err(|why| failed(format!("refused a request to {}: {why}", origin(url))))?;
        let mut to = Origin::of(url, self.server.http.ca_file.as_deref())?;
        if !self.is_configured(url) {
            to = to.vetted(not_inwards(self.zone));
        }
        let (headers, body) = (&|| headers.clone(), body.unwrap_or_default().into());
        let request = Request { method: &method, url, headers, body, manner: Manner::default() };
        Client::new(to, 1).send(&request).await.map_err(|fault| broken(url, fault))
    }
}

async fn in_time<T>(url: &Url, exchange: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(REQUEST_LIMIT, exchange).await.unwrap_or_else(|_| Err(broken(url, "operation timed out")))
}

async fn read(url: &Url, mut response: Response) -> Result<Reply> {
    let mut body = Vec::new();
    let unreadable = |error| match error {
        BodyError::Lost(fault) => broken(url, fault),
        BodyError::Undecodable(why) => failed(format!("cannot read the response of {}: {why}", origin(url))),
    };
    while let Some(chunk) = response.chunk().await.map_err(unreadable)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_BODY {
            return Err(failed(format!("{} sent more than {MAX_BODY} bytes", origin(url))));
        }
    }
    Ok(Reply { status: response.status(), headers: response.headers().clone(), body })
}

fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

fn broken(url: &Url, why: impl std::fmt::Display) -> Error {
    failed(format!("cannot reach {}: {why}", origin(url)))
}

fn not_inwards(from: Zone) -> Vetting {
    Arc::new(move |to| if from.may_reach(Zone::of(to)) { Ok(()) } else { Err(INWARDS) })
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
    async fn a_name_that_resolves_inwards_is_not_connected_to() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url =
            Url::parse(&format!("http://localhost:{}/", listener.local_addr().unwrap().port())).unwrap();
        let request = Request {
            method: &Method::GET,
            url: &url,
            headers: &HeaderMap::new,
            body: "".into(),
            manner: Manner::default(),
        };
        for (from, is_reached) in [(Zone::Public, false), (Zone::Loopback, true)] {
            let client = Client::new(Origin::of(&url, None).unwrap().vetted(not_inwards(from)), 1);
            tokio::select! {
                sent = client.send(&request) => assert!(!is_reached && sent.err().unwrap().to_string() == INWARDS),
                _ = listener.accept() => assert!(is_reached),
            }
        }
    }
}
