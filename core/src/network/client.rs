//! Sends requests to one origin. It follows no redirect, and sends a request again only if that certainly
//! did not reach the server's application, or is harmless.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Method, Version};
use http_body_util::Full;
use tokio::time::sleep;
use tokio_util::sync::DropGuard;
use url::Url;

use super::connection::{Connection, Http1, Outgoing};
use super::pool::{Dial, Loan, Pool};
use super::response::Carrier;
use super::{Fault, Origin, Response};

/// Tries of a request that the server turns away untouched, as nginx does after each thousandth of a connection.
const MAX_TRIES: u32 = 32;
/// The pause between those tries grows by this much.
const PAUSE_STEP: Duration = Duration::from_millis(2);

pub(crate) struct Client {
    origin: Arc<Origin>,
    pool: Arc<Pool>,
    _stop: DropGuard,
}

pub(crate) struct Request<'a> {
    pub method: &'a Method,
    /// It has the client's origin.
    pub url: &'a Url,
    /// Makes the headers for each try.
    pub headers: &'a (dyn Fn() -> HeaderMap + Sync),
    pub body: Bytes,
    pub manner: Manner,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Manner {
    /// The request must not wait for an HTTP/2 stream behind the calls in flight.
    pub is_urgent: bool,
    /// It runs no tool, so the server may get it twice.
    pub is_harmless: bool,
}

/// `None` if the connection was of no use, and the request may go on another.
type Tried = Result<Option<Response>, Fault>;

impl Client {
    pub(crate) fn new(origin: Origin, max_connections: usize) -> Self {
        let origin = Arc::new(origin);
        let dialled = origin.clone();
        let dial: Dial = Box::new(move || {
            let origin = dialled.clone();
            Box::pin(async move { origin.dial().await })
        });
        Self::dialling(dial, origin, max_connections)
    }

    pub(super) fn dialling(dial: Dial, origin: Arc<Origin>, max_connections: usize) -> Self {
        let pool = Pool::start(dial, origin.offers_http2, max_connections);
        Self { _stop: pool.tasks.stop.clone().drop_guard(), origin, pool }
    }

    pub(crate) async fn send(&self, request: &Request<'_>) -> Result<Response, Fault> {
        let (mut tries, mut may_repeat) = (1, request.manner.is_harmless);
        loop {
            // The rarer futures are boxed, so that the state which each call moves about stays small.
            let tried = if self.pool.multiplexes() {
                Box::pin(self.try_line(request)).await
            } else if let Some(connection) = self.pool.take_idle(may_repeat) {
                self.try_http1(connection, request, true, &mut may_repeat).await
            } else {
                Box::pin(self.try_opening(request, &mut may_repeat)).await
            };
            match tried {
                Ok(Some(response)) => return Ok(response),
                Ok(None) => {}
                Err(Fault::TurnedAway(_)) if tries < MAX_TRIES => {
                    Box::pin(sleep(PAUSE_STEP * tries)).await;
                    tries += 1;
                }
                Err(fault) => return Err(fault),
            }
        }
    }

    /// Reads the rest of a response, since one that is dropped before its end takes its connection with it.
    pub(crate) fn finish(&self, response: Response, limit: Duration) {
        self.pool.finish(limit, response.discard());
    }

    async fn try_line(&self, request: &Request<'_>) -> Tried {
        let (opening, seat) = self.pool.line(request.manner.is_urgent);
        let response = seat.watch(async {
            let Some(mut connection) = opening.await? else { return Ok(None) };
            Ok(Some((connection.send(self.write(request, Version::HTTP_2)?).await?, connection.peer)))
        });
        Ok(response.await?.map(|(response, peer)| Response::new(response, Carrier::Shared(Some(seat)), peer)))
    }

    async fn try_opening(&self, request: &Request<'_>, may_repeat: &mut bool) -> Tried {
        let (connection, was_idle) = tokio::select! {
            biased;
            opened = self.pool.clone().open() => (opened?, false),
            idle = self.pool.next_idle(*may_repeat) => (Connection::Http1(idle), true),
        };
        match connection {
            Connection::Http1(connection) => self.try_http1(connection, request, was_idle, may_repeat).await,
            // The server has begun to offer it. The next request opens a line.
            Connection::Http2(mut connection) => {
                let response = connection.send(self.write(request, Version::HTTP_2)?).await?;
                Ok(Some(Response::new(response, Carrier::Shared(None), connection.peer)))
            }
        }
    }

    async fn try_http1(
        &self,
        mut connection: Box<Http1>,
        request: &Request<'_>,
        was_idle: bool,
        may_repeat: &mut bool,
    ) -> Tried {
        let is_reused = connection.has_served;
        match connection.send(self.write(request, Version::HTTP_11)?).await {
            Ok(response) => {
                if is_reused {
                    self.pool.trust_reuse();
                }
                let peer = connection.peer;
                let loan = Loan { connection: Some(connection), pool: self.pool.clone() };
                Ok(Some(Response::new(response, Carrier::Own(loan), peer)))
            }
            // The server closed it while it was idle.
            Err(failed) if was_idle && failed.message().is_some() => Ok(None),
            // It may have been closing as the request left.
            Err(_) if is_reused && std::mem::take(may_repeat) => Ok(None),
            Err(failed) => Err(Fault::lost(failed.into_error())),
        }
    }

    fn write(&self, request: &Request<'_>, version: Version) -> Result<Outgoing, Fault> {
        let mut outgoing = Outgoing::new(Full::new(request.body.clone()));
        *outgoing.method_mut() = request.method.clone();
        *outgoing.headers_mut() = (request.headers)();
        *outgoing.uri_mut() = self.origin.address(request.url, outgoing.headers_mut(), version)?;
        Ok(outgoing)
    }
}
