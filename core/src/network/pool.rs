//! Opens the connections to one origin, keeps them between requests, and closes those that are idle.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::Fault;
use super::connection::{Connection, Http1, Standing};
use super::dial::Dialled;
use super::lines::{Lines, Opening, Seat};
use crate::tasks::Tasks;

/// Node and uvicorn drop an idle connection after 5 s. A request sent into that moment is lost, and
/// cannot be repeated safely, so we let go first.
pub(super) const IDLE_CONNECTION: Duration = Duration::from_secs(4);
/// Some servers close a connection after each response, and do not say so. By this time that has shown.
const CLOSING: Duration = Duration::from_millis(100);
/// Connections being opened at once, unless a quarter of `maxConnections` is more.
const OPENING: usize = 64;
/// How long a connection is still worth opening after its request has left on another, or given up.
const UNCLAIMED: Duration = Duration::from_secs(10);
/// How long a server that has answered early may take to read the rest of its request.
const UNREAD: Duration = Duration::from_secs(60);

pub(super) type Dial = Box<dyn Fn() -> BoxFuture<'static, Result<Dialled, Fault>> + Send + Sync>;

pub(super) struct Pool {
    dial: Dial,
    multiplexes: AtomicBool,
    /// A connection has answered a second request.
    trusts_reuse: AtomicBool,
    opening: Arc<Semaphore>,
    /// Each with the time when it may no longer be used. The latest is last.
    idle: Mutex<Vec<(Box<Http1>, Instant)>>,
    max_idle: usize,
    usual: Lines,
    /// A server that allows fewer streams than we assume makes requests wait. These never carry a first call.
    urgent: Lines,
    /// For connections that are still worked although no request waits on them.
    finishing: Arc<Semaphore>,
    /// Tells a request that is waiting for a connection.
    freed: Notify,
    /// Tells the task that closes idle connections.
    has_idle: Notify,
    pub tasks: Tasks,
}

impl Pool {
    pub(super) fn start(dial: Dial, may_multiplex: bool, max_connections: usize) -> Arc<Self> {
        let pool = Arc::new(Self {
            dial,
            multiplexes: may_multiplex.into(),
            trusts_reuse: false.into(),
            opening: Semaphore::new(max_connections.min(OPENING).max(max_connections / 4)).into(),
            idle: Mutex::default(),
            max_idle: max_connections,
            usual: Lines::default(),
            urgent: Lines::default(),
            finishing: Semaphore::new(max_connections).into(),
            freed: Notify::new(),
            has_idle: Notify::new(),
            tasks: Tasks::new(CancellationToken::new()),
        });
        pool.tasks.spawn(pool.clone().close_idle());
        pool
    }

    /// Runs work that no request waits for, unless too much of that is running already.
    pub(super) fn finish(&self, limit: Duration, work: impl Future<Output = ()> + Send + 'static) {
        let Ok(place) = self.finishing.clone().try_acquire_owned() else { return };
        self.tasks.spawn(async move {
            let _ = timeout(limit, work).await;
            drop(place);
        });
    }

    /// Whether the last connection spoke HTTP/2, or the first may.
    pub(super) fn multiplexes(&self) -> bool {
        self.multiplexes.load(Ordering::Relaxed)
    }

    pub(super) fn line(self: &Arc<Self>, is_urgent: bool) -> (Opening, Seat) {
        let (lines, pool) = (if is_urgent { &self.urgent } else { &self.usual }, self.clone());
        lines.pick(async move {
            let opened = pool.clone().open().await?;
            pool.has_idle.notify_one();
            Ok(match opened {
                Connection::Http2(connection) => Some(connection),
                Connection::Http1(connection) => {
                    pool.put_back(connection);
                    None
                }
            })
        })
    }

    pub(super) fn trust_reuse(&self) {
        self.trusts_reuse.store(true, Ordering::Relaxed);
    }

    /// Until the server is known to keep connections, only a request that may be repeated gets one that
    /// could be about to close.
    pub(super) fn take_idle(&self, may_repeat: bool) -> Option<Box<Http1>> {
        let (takes_any, now) = (may_repeat || self.trusts_reuse.load(Ordering::Relaxed), Instant::now());
        let mut idle = self.idle.lock();
        let latest = idle.iter().rposition(|(connection, until)| {
            now < *until && (takes_any || !connection.has_served || now + IDLE_CONNECTION >= *until + CLOSING)
        });
        latest.map(|at| idle.remove(at).0)
    }

    /// Waits until another request has done with a connection.
    pub(super) async fn next_idle(&self, may_repeat: bool) -> Box<Http1> {
        loop {
            self.freed.notified().await;
            if let Some(connection) = self.take_idle(may_repeat) {
                return connection;
            }
        }
    }

    /// Keeps a connection for the next request, or closes it.
    pub(super) fn put_back(self: &Arc<Self>, mut connection: Box<Http1>) {
        match connection.settle() {
            Standing::Free => self.keep(connection),
            Standing::Closed => {}
            Standing::Busy => {
                let pool = self.clone();
                self.finish(UNREAD, async move {
                    connection.finish().await;
                    if connection.settle() == Standing::Free {
                        pool.keep(connection);
                    }
                });
            }
        }
    }

    fn keep(&self, connection: Box<Http1>) {
        let mut idle = self.idle.lock();
        if idle.len() < self.max_idle {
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
        self.clone().tasks.spawn(async move {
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
        });
        opened.await.map_err(Fault::unreached)?
    }

    async fn close_idle(self: Arc<Self>) {
        loop {
            let expired: Vec<_> =
                self.idle.lock().extract_if(.., |(_, until)| *until <= Instant::now()).collect();
            drop(expired);
            // The first line stays however long it idles, since HTTP/2 says which requests it did not take.
            let has_others = self.usual.close_idle(1) | self.urgent.close_idle(0);
            let next = self.idle.lock().first().map(|(_, until)| *until);
            let next = next.or(has_others.then(|| Instant::now() + IDLE_CONNECTION));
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
