//! Who may come in: the path, `Host`, `Origin` and the bearer token.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use http::header::{AUTHORIZATION, HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderMap, HeaderValue};
use ring::digest::{Digest, SHA256, digest};
use subtle::ConstantTimeEq;
use url::Url;

use crate::server::{HttpOptions, quoted};
use crate::{Error, ErrorCode, Result};

#[derive(Clone)]
pub(super) struct Gate {
    /// A mounted endpoint has none of its own.
    pub path: Option<String>,
    is_local: bool,
    /// A digest, so that not even the token's length shows in the time of a comparison.
    token: Option<Digest>,
    hosts: Vec<String>,
    origins: Vec<String>,
}

impl Gate {
    pub(super) fn new(options: &HttpOptions, address: IpAddr) -> Result<Self> {
        let is_local = address.to_canonical().is_loopback();
        if options.token.is_none() && !is_local {
            return Err(unusable(format!(
                "a token is required to listen on {address}, which is not loopback"
            )));
        }
        let path = options.path.as_deref().unwrap_or("/mcp");
        if !Url::parse(&format!("http://localhost{path}")).is_ok_and(|url| url.path() == path) {
            return Err(unusable(format!("path {} must be a URL path, such as /mcp", quoted(path))));
        }
        Ok(Self { path: Some(path.to_owned()), is_local, ..Self::mounted(options)? })
    }

    /// Where someone else listens. Unless a token guards it, that is taken to be on loopback.
    pub(super) fn mounted(options: &HttpOptions) -> Result<Self> {
        let is_usable = |token: &str| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        if !options.token.as_deref().is_none_or(is_usable) {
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
            is_local: options.token.is_none(),
            token: options.token.as_ref().map(|token| digest(&SHA256, token.as_bytes())),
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
        Url::parse(&format!("http://{address}{}", self.path.as_deref().unwrap_or_default()))
            .map_err(|error| Error::new(ErrorCode::ConfigError, format!("{address} has no URL: {error}")))
    }

    /// Keeps out web pages, also those whose name was made to resolve to this machine. Gives the
    /// origin if it is one that was listed.
    pub(super) fn check_source(&self, headers: &HeaderMap) -> Result<Option<HeaderValue>, &'static str> {
        let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let is_known = |host: &str| {
            is_loopback(host)
                || self.hosts.iter().any(|known| known == "*" || known.eq_ignore_ascii_case(host))
        };
        if (self.is_local || !self.hosts.is_empty()) && !host.is_some_and(|host| is_known(host.host())) {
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
        let Some(expected) = &self.token else { return true };
        let credentials = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        credentials.is_some_and(|(scheme, token)| {
            let matches = digest(&SHA256, token.trim().as_bytes()).as_ref().ct_eq(expected.as_ref());
            scheme.eq_ignore_ascii_case("bearer") && bool::from(matches)
        })
    }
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
        assert!(Gate::new(&options, anywhere).err().unwrap().message().contains("a token is required"));

        options.token = Some("secret".to_owned());
        let mut headers = HeaderMap::from_iter([(HOST, HeaderValue::from_static("mcp.example:80"))]);
        assert!(Gate::new(&options, anywhere).unwrap().check_source(&headers).is_ok());
        options.allowed_hosts = vec!["other.example".to_owned()];
        assert!(Gate::new(&options, anywhere).unwrap().check_source(&headers).is_err());
        options.allowed_hosts.clear();
        headers.insert(ORIGIN, HeaderValue::from_static("http://localhost"));
        assert!(Gate::new(&options, anywhere).unwrap().check_source(&headers).is_err());
    }
}
