//! Who may come in: the path, `Host`, `Origin` and the bearer token.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue};
use subtle::ConstantTimeEq;
use url::Url;

use crate::server::callers::{Callers, Digest, digest_of, is_token};
use crate::server::{AuthOptions, Engine, HttpOptions, quoted};
use crate::{Error, ErrorCode, Result};

#[derive(Clone)]
pub(super) struct Gate {
    /// A mounted endpoint has none of its own.
    pub path: Option<String>,
    pub has_tls: bool,
    is_local: bool,
    token: Option<Digest>,
    hosts: Vec<String>,
    origins: Vec<String>,
}

impl Engine {
    /// Whether callers are told apart. A token for all of them then opens nothing but a monitor's metrics.
    pub(super) fn has_users(&self, options: &HttpOptions) -> Result<bool> {
        let has_users = self.callers().anonymous().is_none();
        if has_users && options.token.is_some() && self.monitor.get().is_none() {
            return Err(unusable(
                "a server with auth or users takes no token for all; give it a name in users".to_owned(),
            ));
        }
        Ok(has_users)
    }
}

impl Gate {
    pub(super) fn new(options: &HttpOptions, address: IpAddr, has_users: bool) -> Result<Self> {
        let is_local = address.to_canonical().is_loopback();
        if options.token.is_none() && !has_users && !is_local {
            return Err(unusable(format!(
                "a token is required to listen on {address}, which is not loopback"
            )));
        }
        let path = options.path.as_deref().unwrap_or("/mcp");
        if !Url::parse(&format!("http://localhost{path}")).is_ok_and(|url| url.path() == path) {
            return Err(unusable(format!("path {} must be a URL path, such as /mcp", quoted(path))));
        }
        Ok(Self { path: Some(path.to_owned()), is_local, ..Self::mounted(options, has_users)? })
    }

    /// Where someone else listens. Unless tokens guard it, that is taken to be on loopback.
    pub(super) fn mounted(options: &HttpOptions, has_users: bool) -> Result<Self> {
        if !options.token.as_deref().is_none_or(is_token) {
            return Err(unusable(
                "the token must be printable ASCII without spaces, and not empty".to_owned(),
            ));
        }
        let hosts = options.allowed_hosts.iter().map(|host| {
            let parsed = host.parse::<Authority>().map(|host| host.host().to_owned());
            parsed.map_err(|_| unusable(format!("allowedHosts: {} is not a host name", quoted(host))))
        });
        let origins = options.allowed_origins.iter().map(|origin| {
            let url = Url::parse(origin).ok().filter(Url::has_host).ok_or_else(|| {
                unusable(format!(
                    "allowedOrigins: {} is not an origin, such as https://example.com",
                    quoted(origin)
                ))
            })?;
            Ok(url[..url::Position::AfterPort].to_owned())
        });
        Ok(Self {
            path: None,
            has_tls: options.tls_cert.is_some(),
            is_local: options.token.is_none() && !has_users,
            token: options.token.as_deref().map(digest_of),
            hosts: hosts.collect::<Result<_>>()?,
            origins: origins.collect::<Result<_>>()?,
        })
    }

    /// A URL that reaches the endpoint from this machine.
    pub(super) fn url(&self, mut address: SocketAddr) -> Result<Url> {
        if address.ip().is_unspecified() {
            address.set_ip(if address.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        let scheme = if self.has_tls { "https" } else { "http" };
        Url::parse(&format!("{scheme}://{address}{}", self.path.as_deref().unwrap_or_default()))
            .map_err(|error| Error::new(ErrorCode::ConfigError, format!("{address} has no URL: {error}")))
    }

    /// Keeps out web pages, also those whose name was made to resolve to this machine. Gives the
    /// origin if it is one that was listed.
    pub(super) fn check_source(
        &self,
        headers: &HeaderMap,
        callers: &Callers,
    ) -> Result<Option<HeaderValue>, &'static str> {
        let public = || callers.auth().and_then(AuthOptions::public_url);
        let is_known = |host: &str| {
            is_loopback(host)
                || self.hosts.iter().any(|known| known == "*" || known.eq_ignore_ascii_case(host))
                || public()
                    .is_some_and(|(_, url)| url.host_str().is_some_and(|own| own.eq_ignore_ascii_case(host)))
        };
        if (self.is_local || !self.hosts.is_empty())
            && !host(headers).is_some_and(|host| is_known(host.host()))
        {
            return Err("this Host is not allowed (allowedHosts)");
        }
        let Some(origin) = headers.get(ORIGIN) else { return Ok(None) };
        if self.origins.iter().any(|known| known.as_bytes().eq_ignore_ascii_case(origin.as_bytes())) {
            return Ok(Some(origin.clone()));
        }
        let url = origin.to_str().ok().and_then(|origin| Url::parse(origin).ok());
        if self.is_local && url.is_some_and(|url| url.host_str().is_some_and(is_loopback)) {
            return Ok(None);
        }
        Err("this Origin is not allowed (allowedOrigins)")
    }

    pub(super) fn is_authorized(&self, headers: &HeaderMap) -> bool {
        self.token.is_none() || self.has_token(headers)
    }

    /// Whether the request has the token for all, or else was made on this machine and not passed on by a proxy.
    pub(super) fn is_operator(&self, headers: &HeaderMap) -> bool {
        let is_relayed = ["forwarded", "x-forwarded-for", "x-real-ip", "via"]
            .iter()
            .any(|name| headers.contains_key(*name));
        self.has_token(headers)
            || self.is_local && !is_relayed && host(headers).is_some_and(|host| is_loopback(host.host()))
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        self.token
            .zip(bearer(headers))
            .is_some_and(|(expected, token)| digest_of(token).ct_eq(&expected).into())
    }
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = str::from_utf8(headers.get(AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub(super) fn host(headers: &HeaderMap) -> Option<Authority> {
    Authority::try_from(headers.get(HOST)?.as_bytes()).ok()
}

fn unusable(message: String) -> Error {
    Error::new(ErrorCode::ConfigError, message)
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|address| address.to_canonical().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn off_loopback_a_token_is_required_and_no_page_is_trusted() {
        let anywhere = IpAddr::from(Ipv4Addr::UNSPECIFIED);
        let mut options = HttpOptions::default();
        assert!(
            Gate::new(&options, anywhere, false).err().unwrap().message().contains("a token is required")
        );

        options.token = Some("secret".to_owned());
        let mut headers = HeaderMap::from_iter([(HOST, HeaderValue::from_static("mcp.example:80"))]);
        assert!(
            Gate::new(&options, anywhere, false).unwrap().check_source(&headers, &Callers::default()).is_ok()
        );
        options.allowed_hosts = vec!["other.example".to_owned()];
        assert!(
            Gate::new(&options, anywhere, false)
                .unwrap()
                .check_source(&headers, &Callers::default())
                .is_err()
        );
        options.allowed_hosts.clear();
        headers.insert(ORIGIN, HeaderValue::from_static("http://localhost"));
        assert!(
            Gate::new(&options, anywhere, false)
                .unwrap()
                .check_source(&headers, &Callers::default())
                .is_err()
        );
    }

    #[test]
    fn off_loopback_users_need_no_token_for_all_and_only_that_token_shows_metrics() {
        let gate =
            |options: &HttpOptions, address: Ipv4Addr| Gate::new(options, address.into(), true).unwrap();
        let mut options = HttpOptions::default();
        let mut headers = HeaderMap::from_iter([(HOST, HeaderValue::from_static("localhost"))]);
        assert!(gate(&options, Ipv4Addr::LOCALHOST).is_operator(&headers));
        assert!(!gate(&options, Ipv4Addr::UNSPECIFIED).is_operator(&headers));

        options.token = Some("secret".to_owned());
        for (sent, is_operator) in [("Bearer guess", false), ("bearer secret", true)] {
            headers.insert(AUTHORIZATION, HeaderValue::from_static(sent));
            assert_eq!(gate(&options, Ipv4Addr::UNSPECIFIED).is_operator(&headers), is_operator);
        }
    }
}
