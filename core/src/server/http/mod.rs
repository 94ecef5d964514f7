//! Streamable HTTP: the listener and its connections. One endpoint serves both eras.

mod endpoint;
mod gate;
pub(super) mod mirror;
mod mount;
mod pages;
mod replay;
mod reply;
mod resource;
mod sessions;
#[cfg(test)]
mod tests;
mod tls;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum_core::body::Body;
use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpSocket, TcpStream, lookup_host};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use url::Url;

use self::endpoint::Site;
use self::gate::Gate;
pub use self::mount::Mount;
pub use self::pages::Monitor;
use self::tls::Tls;
use super::{Engine, HttpOptions, LAST_WRITES, Run};
use crate::network::Stream;
use crate::sys::{Private, allow_quick_rebind};
use crate::{Error, ErrorCode, Result};

/// How long a connection may idle, and a request's head or body may take. It is longer than
/// clients and proxies keep an idle connection, so that they close first.
const PATIENCE: Duration = Duration::from_secs(120);
const MAX_HEAD: usize = 256 << 10;

pub(super) async fn listen(engine: &Arc<Engine>, run: Run, options: HttpOptions) -> Result<Url> {
    let host = options.host.as_deref().unwrap_or("127.0.0.1").trim_matches(['[', ']']);
    let failed = |error: std::io::Error| {
        Error::new(
            ErrorCode::TransportError,
            format!("cannot listen on {host}, port {}: {error}", options.port),
        )
    };
    // Where a name has both kinds of address, more clients reach the IPv4 one.
    let address = lookup_host((host, options.port)).await.map_err(failed)?.min_by_key(SocketAddr::is_ipv6);
    let address = address.ok_or_else(|| failed(std::io::ErrorKind::AddrNotAvailable.into()))?;
    let gate = Gate::new(&options, address.ip(), engine.has_users(&options)?)?;
    let tls = Tls::new(&options)?;
    let listener = bind(address).map_err(failed)?;
    let url = gate.url(listener.local_addr().map_err(failed)?)?;
    let endpoint = Site::new(engine, run.clone(), gate);
    run.transports.spawn(accept(Private::new(listener), tls, endpoint));
    Ok(url)
}

fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    allow_quick_rebind(&socket)?;
    socket.bind(address)?;
    socket.listen(1024)
}

/// Accepts until the very end: while calls drain, their clients may still have answers to send.
async fn accept(listener: Private<TcpListener>, mut tls: Option<Tls>, endpoint: Arc<Site>) {
    let limits = &endpoint.engine.limits;
    let places = Arc::new(Semaphore::new(limits.max_connections.min(Semaphore::MAX_PERMITS)));
    let accepting = async {
        while let Ok(place) = places.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                // Most likely out of descriptors, until some connection closes.
                sleep(Duration::from_millis(50)).await;
                continue;
            };
            let tls = tls.as_mut().map(Tls::acceptor);
            endpoint.run.transports.spawn(serve(stream, tls, endpoint.clone(), place));
        }
    };
    let ended = &endpoint.run.ended;
    tokio::join!(ended.run_until_cancelled(accepting), endpoint.keep_sessions(ended));
}

async fn serve(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    endpoint: Arc<Site>,
    _place: OwnedSemaphorePermit,
) {
    let _ = stream.set_nodelay(true);
    let ended = endpoint.run.ended.child_token();
    let stream: Box<dyn Stream> = match tls {
        None => Box::new(stream),
        Some(tls) => match ended.run_until_cancelled(Box::pin(tls::handshake(tls, stream))).await.flatten() {
            Some(stream) => stream,
            None => return,
        },
    };
    let handler =
        |request: http::Request<_>| endpoint.handle(request.map(Body::new)).map(Ok::<_, Infallible>);
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(MAX_HEAD)
        // A plain write to a socket is made with MSG_NOSIGNAL; a vectored one can raise SIGPIPE.
        .writev(false)
        .serve_connection(TokioIo::new(stream), service_fn(handler));
    let mut connection = pin!(connection);
    if ended.run_until_cancelled(&mut connection).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = timeout(LAST_WRITES, connection).await;
    }
}
