//! Decides when a request may open a connection. Left alone, hyper opens one for every request that finds none
//! idle, although with HTTP/2 the first would serve them all.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use hyper_util::client::legacy::connect::Connection;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep};
use tower_layer::Layer;
use tower_service::Service;

/// Ample for hyper to hand a new connection to the requests that wait for one.
const HANDOVER: Duration = Duration::from_millis(50);

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// No connection was opened, since another was on its way. Nearly always the request has left on that one,
/// and nobody sees this.
#[derive(Debug, thiserror::Error)]
#[error("another connection was being opened")]
pub(super) struct StoodBy;

/// What all the connections to one server share.
pub(super) struct Origin {
    multiplexes: AtomicBool,
    /// hyper goes on opening a connection after its request has left on another. These would pile up
    /// in front of a server that has stopped accepting.
    opening: Semaphore,
}

impl Origin {
    pub(super) fn new(may_multiplex: bool, max_opening: usize) -> Arc<Self> {
        Arc::new(Self { multiplexes: may_multiplex.into(), opening: Semaphore::new(max_opening) })
    }

    /// Whether the last connection spoke HTTP/2, or the first may.
    pub(super) fn multiplexes(&self) -> bool {
        self.multiplexes.load(Ordering::Relaxed)
    }
}

/// A layer for the connector of one client.
#[derive(Clone)]
pub(super) struct Pacer {
    origin: Arc<Origin>,
    /// Held while a connection that may speak HTTP/2 is opened.
    last: Arc<Mutex<Option<Outcome>>>,
}

#[derive(Clone, Copy)]
enum Outcome {
    Shared(Instant),
    Failed(Instant),
}

impl Pacer {
    pub(super) fn new(origin: Arc<Origin>) -> Self {
        Self { origin, last: Arc::default() }
    }

    async fn open<C: Connection>(
        self,
        opening: BoxFuture<'static, Result<C, BoxError>>,
    ) -> Result<C, BoxError> {
        let (asked, mut lead) = (Instant::now(), None);
        if self.origin.multiplexes() {
            let last = self.last.lock().await;
            match *last {
                Some(Outcome::Shared(at)) if asked < at + HANDOVER => {
                    drop(last);
                    return stand_by().await;
                }
                // Those who waited for a failure try side by side, and do not wait for each other's too.
                Some(Outcome::Failed(at)) if asked < at => {}
                _ => lead = Some(last).filter(|_| self.origin.multiplexes()),
            }
        }
        let Ok(_place) = self.origin.opening.try_acquire() else {
            drop(lead);
            return stand_by().await;
        };
        let opened = opening.await;
        let outcome = match &opened {
            Ok(connection) => {
                let multiplexes = connection.connected().is_negotiated_h2();
                self.origin.multiplexes.store(multiplexes, Ordering::Relaxed);
                multiplexes.then(|| Outcome::Shared(Instant::now()))
            }
            Err(_) => Some(Outcome::Failed(Instant::now())),
        };
        if let Some(last) = &mut lead {
            **last = outcome;
        }
        opened
    }
}

async fn stand_by<C>() -> Result<C, BoxError> {
    sleep(HANDOVER).await;
    Err(StoodBy.into())
}

impl<S> Layer<S> for Pacer {
    type Service = Paced<S>;

    fn layer(&self, connector: S) -> Paced<S> {
        Paced { connector, pacer: self.clone() }
    }
}

#[derive(Clone)]
pub(super) struct Paced<S> {
    connector: S,
    pacer: Pacer,
}

impl<S, Target> Service<Target> for Paced<S>
where
    S: Service<Target, Error = BoxError>,
    S::Response: Connection + Send + 'static,
    S::Future: Send + 'static,
{
    type Response = S::Response;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<S::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.connector.poll_ready(context)
    }

    fn call(&mut self, target: Target) -> Self::Future {
        Box::pin(self.pacer.clone().open(Box::pin(self.connector.call(target))))
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use hyper_util::client::legacy::connect::Connected;

    use super::*;

    const HANDSHAKE: Duration = Duration::from_secs(1);

    #[derive(Clone, Copy, PartialEq)]
    enum Server {
        Http1,
        Http2,
        Down,
    }

    impl Connection for Server {
        fn connected(&self) -> Connected {
            if *self == Self::Http2 { Connected::new().negotiated_h2() } else { Connected::new() }
        }
    }

    /// How many of 64 at once really tried to connect, and how many handshakes' time that took.
    async fn burst(pacer: &Pacer, server: Server) -> (usize, u64) {
        let started = Instant::now();
        let all = (0..64).map(|_| {
            pacer.clone().open(Box::pin(async move {
                sleep(HANDSHAKE).await;
                if server == Server::Down { Err(BoxError::from("refused")) } else { Ok(server) }
            }))
        });
        let outcomes = join_all(all).await;
        let tried =
            outcomes.iter().filter(|opened| !opened.as_ref().is_err_and(|error| error.is::<StoodBy>()));
        (tried.count(), started.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_opens_one_connection_for_http2_and_all_at_once_otherwise() {
        let pacer = Pacer::new(Origin::new(true, 100));
        assert_eq!(burst(&pacer, Server::Http2).await, (1, 1));
        assert_eq!(burst(&pacer, Server::Down).await, (64, 2));
        assert_eq!(burst(&pacer, Server::Http2).await, (1, 1));
        assert_eq!(burst(&pacer, Server::Http1).await, (64, 2));
        assert_eq!(burst(&pacer, Server::Http1).await, (64, 1));
    }

    #[tokio::test(start_paused = true)]
    async fn only_so_many_connections_are_opened_at_once() {
        assert_eq!(burst(&Pacer::new(Origin::new(false, 10)), Server::Http1).await, (10, 1));
    }
}
