//! One scheme, host and port: how it is reached, and what every request to it carries.

use std::path::Path;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use http::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, HOST, PROXY_AUTHORIZATION, USER_AGENT};
use http::uri::{PathAndQuery, Scheme};
use http::{HeaderMap, HeaderName, HeaderValue, Uri, Version};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use url::{Position, Url};

use super::dial::{Resolver, Vetting};
use super::{Fault, decoder, is_loopback, trust};
use crate::{Error, ErrorCode, Result};

pub(super) const AGENT: HeaderValue =
    HeaderValue::from_static(concat!("indusagi-mcp/", env!("CARGO_PKG_VERSION")));

pub(crate) struct Origin {
    pub(super) uri: Uri,
    pub(super) proxy: Option<Intercept>,
    pub(super) tls: ClientConfig,
    pub(super) offers_http2: bool,
    pub(super) resolver: Resolver,
    host: HeaderValue,
    /// For a request that has none of that name.
    defaults: Vec<(HeaderName, HeaderValue)>,
}

impl Origin {
    /// Trusts the system's roots and those in `ca_file`, honours the proxy variables, and offers HTTP/2 over TLS.
    /// A user and password in `url` go with every request.
    pub(crate) fn of(url: &Url, ca_file: Option<&Path>) -> Result<Self> {
        let unusable = || Error::new(ErrorCode::ConfigError, "the url's host cannot be written in a request");
        let uri = origin_of(url).ok_or_else(unusable)?;
        let host = url[Position::BeforeHost..Position::AfterPort].parse().map_err(|_| unusable())?;
        let (proxy, is_secure) = (proxy_for(url), url.scheme() == "https");
        let mut defaults = vec![
            (ACCEPT, HeaderValue::from_static("*/*")),
            (ACCEPT_ENCODING, HeaderValue::from_static(decoder::ACCEPTED)),
            (USER_AGENT, AGENT),
        ];
        defaults.extend(credentials(url).map(|basic| (AUTHORIZATION, basic)));
        // In a tunnel, the server would get this and the proxy would not.
        let for_proxy = proxy.as_ref().filter(|_| !is_secure).and_then(Intercept::basic_auth);
        defaults.extend(for_proxy.map(|basic| (PROXY_AUTHORIZATION, basic.clone())));
        let tls = trust::client_config(ca_file)?;
        Ok(Self { uri, proxy, tls, offers_http2: is_secure, resolver: Resolver::default(), host, defaults })
    }

    pub(crate) fn without_http2(self) -> Self {
        Self { offers_http2: false, ..self }
    }

    /// Vets the addresses of its name. A proxy looks the name up for itself, so nothing is vetted behind one.
    pub(crate) fn vetted(mut self, vetting: Vetting) -> Self {
        self.resolver.vetting = self.proxy.is_none().then_some(vetting);
        self
    }

    pub(super) fn is_secure(&self) -> bool {
        self.uri.scheme() == Some(&Scheme::HTTPS)
    }

    /// Completes a request's headers, and gives its target. Only the path and query of `url` are read.
    pub(super) fn address(&self, url: &Url, headers: &mut HeaderMap, version: Version) -> Result<Uri, Fault> {
        for (name, value) in &self.defaults {
            headers.entry(name).or_insert_with(|| value.clone());
        }
        let path = PathAndQuery::try_from(&url[Position::BeforePath..Position::AfterQuery]);
        let path = path.map_err(Fault::unreached)?;
        if version != Version::HTTP_2 {
            headers.entry(HOST).or_insert_with(|| self.host.clone());
            if self.proxy.is_none() || self.is_secure() {
                return Ok(path.into());
            }
        }
        let mut whole = self.uri.clone().into_parts();
        whole.path_and_query = Some(path);
        Uri::from_parts(whole).map_err(Fault::unreached)
    }
}

fn origin_of(url: &Url) -> Option<Uri> {
    url.origin().ascii_serialization().parse().ok()
}

fn credentials(url: &Url) -> Option<HeaderValue> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let pair = BASE64_STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>());
    let mut basic = HeaderValue::try_from(format!("Basic {pair}")).ok()?;
    basic.set_sensitive(true);
    Some(basic)
}

fn proxy_for(url: &Url) -> Option<Intercept> {
    // hyper takes a `*` in `NO_PROXY` for every name, but for no address.
    let exempt = ["NO_PROXY", "no_proxy"].into_iter().find_map(|name| std::env::var(name).ok());
    if is_loopback(url) || exempt.is_some_and(|hosts| hosts.split(',').any(|host| host.trim() == "*")) {
        return None;
    }
    Matcher::from_env().intercept(&origin_of(url)?)
}

/// The name of the proxy variable that applies to `url`.
pub(crate) fn proxy_variable(url: &Url) -> Option<String> {
    proxy_for(url)?;
    let names = [url.scheme(), "all"].map(|scheme| format!("{scheme}_proxy"));
    let mut spellings = names.into_iter().flat_map(|name| [name.to_uppercase(), name]);
    spellings.find(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
}
