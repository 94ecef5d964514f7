//! The HTTP client, for servers and OAuth alike. hyper speaks the protocol on each connection. This module opens
//! the connections, chooses one for each request, and expands what comes back.

mod client;
mod connection;
mod decoder;
mod dial;
mod lines;
mod origin;
mod pool;
mod response;
mod socket;
#[cfg(test)]
mod tests;
mod trust;

use tokio::io::{AsyncRead, AsyncWrite};
use url::{Host, Url};

pub(crate) use self::client::{Client, Manner, Request};
pub(crate) use self::dial::Vetting;
pub(crate) use self::origin::{Origin, proxy_variable};
pub(crate) use self::response::{BodyError, Response};
pub(crate) use self::trust::crypto_provider;
use crate::error::root_cause;

/// A connection, with or without TLS.
pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Why a request got no whole response. Each holds its root cause, which never quotes the URL.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Fault {
    /// No connection could be opened.
    #[error("{0}")]
    Unreached(String),
    /// HTTP/2 vouches that the request was not processed.
    #[error("{0}")]
    TurnedAway(String),
    /// The request may have arrived.
    #[error("{0}")]
    Lost(String),
}

impl Fault {
    fn unreached(error: impl std::error::Error) -> Self {
        Self::Unreached(root_cause(&error))
    }

    fn lost(error: hyper::Error) -> Self {
        Self::Lost(root_cause(&error))
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}
