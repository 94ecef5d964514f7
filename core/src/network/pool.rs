//! Opens the connections to one origin, and keeps those that speak HTTP/1.1 between their requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::Fault;
use super::connection::{Connection, Http1};
use super::dial::Dialled;

/// Node and uvicorn drop an idle connection after 5 s. A request sent into that moment is lost, and
/// cannot be repeated safely, so we let go first.
pub(super) const IDLE_CONNECTION: Duration = Duration::from_secs(4);
/// Connections being opened at once, unless a quarter of `maxConnections` is more.
const OPENING: usize = 64;
/// How long a connection is still worth opening after its request has left on another, or given up.
const UNCLAIMED: Duration = Duration::from_secs(10);

pub(super) type Dial = Box<dyn Fn() -> BoxFuture<'static, Result<Dialled, Fault>> + Send + Sync>;

pub(super) struct Pool {
    dial: Dial,
    multiplexes: AtomicBool,
    opening: Arc<Semaphore>,
    /// Each with the time when it may no longer be used. The latest is last.
    idle: Mutex<Vec<(Box<Http1>, Instant)>>,
    max_idle: usize,
    /// Tells a request that is waiting for a connection.
    freed: Notify,
    /// Tells the task that closes idle connections.
    has_idle: Notify,
    /// Ends the pool's tasks.
    pub stop: CancellationToken,
}

impl Pool {
    pub(super) fn start(dial: Dial, may_multiplex: bool, max_connections: usize) -> Arc<Self> {
        let pool = Arc::new(Self {
            dial,
            multiplexes: may_multiplex.into(),
            opening: Semaphore::new(max_connections.min(OPENING).max(max_connections / 4)).into(),
            idle: Mutex::default(),
            max_idle: max_connections,
            freed: Notify::new(),
            has_idle: Notify::new(),
            stop: CancellationToken::new(),
        });
        tokio::spawn(pool.stop.clone().run_until_cancelled_owned(pool.clone().close_idle()));
        pool
    }

    /// Whether the last connection spoke HTTP/2, or the first may.
    pub(super) fn multiplexes(&self) -> bool {
        self.multiplexes.load(Ordering::Relaxed)
    }

    pub(super) fn take_idle(&self) -> Option<Box<Http1>> {
        let latest = self.idle.lock().pop_if(|(_, until)| Instant::now() < *until);
        latest.map(|(connection, _)| connection)
    }

    /// Waits until another request has done with a connection.
    pub(super) async fn next_idle(&self) -> Box<Http1> {
        loop {
            self.freed.notified().await;
            if let Some(connection) = self.take_idle() {
                return connection;
            }
        }
    }

    /// Keeps a connection for the next request, or closes it.
    pub(super) fn put_back(&self, mut connection: Box<Http1>) {
        if connection.is_reusable()
            && let mut idle = self.idle.lock()
            && idle.len() < self.max_idle
        {
            idle.push((connection, Instant::now() + IDLE_CONNECTION));
            drop(idle);
            self.freed.notify_one();
            self.has_idle.notify_one();
        }
    }

    /// Opening goes on if the caller leaves. Otherwise the pool could never grow where calls are quicker than
    /// handshakes, since each would leave on the first connection that came free.
    pub(super) async fn open(self: Arc<Self>) -> Result<Connection, Fault> {
        let place = self.opening.clone().acquire_owned().await;
        let (mut caller, opened) = oneshot::channel();
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(async move {
            let opened = tokio::select! {
                opened = async { Connection::over((self.dial)().await?).await } => opened,
                () = async { caller.closed().await; sleep(UNCLAIMED).await } => return,
            };
            drop(place);
            if let Ok(connection) = &opened {
                self.multiplexes.store(matches!(connection, Connection::Http2(_)), Ordering::Relaxed);
            }
            if let Err(Ok(Connection::Http1(unclaimed))) = caller.send(opened) {
                self.put_back(unclaimed);
            }
        }));
        opened.await.map_err(Fault::unreached)?
    }

    async fn close_idle(self: Arc<Self>) {
        loop {
            let expired: Vec<_> =
                self.idle.lock().extract_if(.., |(_, until)| *until <= Instant::now()).collect();
            drop(expired);
            let next = self.idle.lock().first().map(|(_, until)| *until);
            if let Some(next) = next {
                sleep_until(next).await;
            } else {
                self.has_idle.notified().await;
                // A busy connection is idle for a moment after each request, and must not wake us each time.
                sleep(IDLE_CONNECTION).await;
            }
        }
    }
}

/// A connection that a response is being read from. It goes back to its pool when this is dropped.
pub(super) struct Loan {
    pub connection: Option<Box<Http1>>,
    pub pool: Arc<Pool>,
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            self.pool.put_back(connection);
        }
    }
}
