//! Opens a stream to an origin: TCP, then a proxy's tunnel if there is one, then TLS.

use std::future::{Ready, ready};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::header::USER_AGENT;
use http::{HeaderMap, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::Mutex;
use tokio::time::Instant;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tower_service::Service;

use super::origin::{AGENT, Origin};
use super::socket::{Backlog, Socket};
use super::{Fault, Stream};
use crate::sys::limit_unacknowledged;

/// A connection that has been silent this long is probed, as often again, until [`PROBES`] have gone unanswered.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const PROBES: u32 = 3;
/// How long the other machine may leave what we sent unacknowledged.
const UNACKNOWLEDGED: Duration = Duration::from_secs(30);

/// Gives the reason why an address must not be connected to. It sees the very addresses that would be,
/// so a name cannot change its answer in between.
pub(crate) type Vetting = Arc<dyn Fn(IpAddr) -> Result<(), &'static str> + Send + Sync>;

pub(super) struct Dialled {
    pub stream: Box<dyn Stream>,
    pub backlog: Backlog,
    pub is_http2: bool,
    /// The server's address, or its proxy's.
    pub peer: Option<IpAddr>,
}

impl Origin {
    pub(super) async fn dial(&self) -> Result<Dialled, Fault> {
        let socket = self.connect(self.proxy.as_ref().map_or(&self.uri, Intercept::uri)).await?;
        let peer = socket.peer_addr().ok().map(|address| address.ip());
        let (mut stream, backlog) = Socket::around(socket);
        if let Some(proxy) = &self.proxy {
            stream = self.through(proxy, stream).await?;
        }
        if !self.is_secure() {
            return Ok(Dialled { stream, backlog, is_http2: false, peer });
        }
        let stream = self.secure(stream, &self.uri, self.offers_http2).await?;
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok(Dialled { stream: Box::new(stream), backlog, is_http2, peer })
    }

    async fn connect(&self, to: &Uri) -> Result<TcpStream, Fault> {
        if let Some(scheme) = to.scheme_str().filter(|scheme| !matches!(*scheme, "http" | "https")) {
            return Err(Fault::Unreached(format!("unsupported scheme {scheme}")));
        }
        let mut connector = HttpConnector::new_with_resolver(self.resolver.clone());
        connector.enforce_http(false);
        connector.set_nodelay(true);
        connector.set_keepalive(Some(KEEP_ALIVE));
        connector.set_keepalive_interval(Some(KEEP_ALIVE));
        connector.set_keepalive_retries(Some(PROBES));
        connector.set_connect_timeout(Some(UNACKNOWLEDGED));
        let socket = connector.call(to.clone()).await.map_err(Fault::unreached)?.into_inner();
        limit_unacknowledged(&socket, UNACKNOWLEDGED);
        Ok(socket)
    }

    /// A proxy takes plain requests as they are, and makes a tunnel for TLS.
    async fn through(
        &self,
        proxy: &Intercept,
        mut stream: Box<dyn Stream>,
    ) -> Result<Box<dyn Stream>, Fault> {
        if proxy.uri().scheme_str() == Some("https") {
            stream = Box::new(self.secure(stream, proxy.uri(), false).await?);
        }
        if !self.is_secure() {
            return Ok(stream);
        }
        let mut tunnel = Tunnel::new(proxy.uri().clone(), Reached(Some(stream)))
            .with_headers(HeaderMap::from_iter([(USER_AGENT, AGENT)]));
        if let Some(basic) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(basic.clone());
        }
        tunnel.call(self.uri.clone()).await.map(TokioIo::into_inner).map_err(Fault::unreached)
    }

    async fn secure(
        &self,
        stream: Box<dyn Stream>,
        to: &Uri,
        offers_http2: bool,
    ) -> Result<TlsStream<Box<dyn Stream>>, Fault> {
        let host = to.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let name = ServerName::try_from(host).map_err(Fault::unreached)?;
        let mut config = self.tls.clone();
        if offers_http2 {
            config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        }
        TlsConnector::from(Arc::new(config)).connect(name, stream).await.map_err(Fault::unreached)
    }
}

type Found = Result<Vec<SocketAddr>, String>;

/// Looks up one name. Each lookup takes a thread, so the connections of a burst share one.
#[derive(Clone, Default)]
pub(super) struct Resolver {
    pub vetting: Option<Vetting>,
    /// With the time when it ended.
    last: Arc<Mutex<Option<(Instant, Found)>>>,
}

impl Resolver {
    async fn look_up(&self, name: &str) -> Found {
        let (asked, mut last) = (Instant::now(), self.last.lock().await);
        if let Some((_, found)) = last.as_ref().filter(|(ended, _)| asked < *ended) {
            return found.clone();
        }
        let found = lookup_host((name, 0)).await.map(Vec::from_iter).map_err(|error| error.to_string());
        last.insert((Instant::now(), found)).1.clone()
    }
}

impl Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let resolver = self.clone();
        Box::pin(async move {
            let mut found = resolver.look_up(name.as_str()).await.map_err(io::Error::other)?;
            let mut refusal = None;
            if let Some(vet) = resolver.vetting {
                found.retain(|to| vet(to.ip()).map_err(|why| refusal = Some(why)).is_ok());
            }
            match refusal {
                Some(why) if found.is_empty() => Err(io::Error::other(why)),
                _ => Ok(found.into_iter()),
            }
        })
    }
}

/// Hands a [`Tunnel`] the stream that is already open to its proxy.
struct Reached(Option<Box<dyn Stream>>);

impl Service<Uri> for Reached {
    type Response = TokioIo<Box<dyn Stream>>;
    type Error = io::Error;
    type Future = Ready<io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        ready(self.0.take().map(TokioIo::new).ok_or(io::ErrorKind::NotConnected.into()))
    }
}
