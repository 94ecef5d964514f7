//! The HTTP/2 connections to one origin. A *line* is such a connection from the moment when it is wanted,
//! so a burst of requests waits for one handshake. Another line is added when none has a stream to spare.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either, Ready, Shared, WeakShared, ready};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Fault;
use super::connection::Http2;
use super::pool::IDLE_CONNECTION;

/// Requests on one connection. hyper does not tell a server's own limit; RFC 9113 asks for at least this.
const MAX_STREAMS: usize = 100;
/// A request that is given up sooner than this casts no doubt on its connection.
const SILENCE: Duration = Duration::from_secs(1);

/// `None` if the server turns out to speak only HTTP/1.1. The connection is then in the pool.
type Opened = Result<Option<Http2>, Fault>;
pub(super) type Opening = Either<Ready<Opened>, Shared<BoxFuture<'static, Opened>>>;

#[derive(Default)]
pub(super) struct Lines(Mutex<Vec<Line>>);

struct Line {
    /// Only the requests that wait for it keep it going.
    opening: Option<WeakShared<BoxFuture<'static, Opened>>>,
    connection: Arc<OnceLock<Http2>>,
    /// Each request holds a copy until its response is dropped.
    seat: Seat,
    used: Instant,
}

/// A request's share of a line.
#[derive(Clone, Default)]
pub(super) struct Seat(Arc<Health>);

#[derive(Default)]
struct Health {
    /// How many requests have got a response's head, or an error.
    heard: AtomicU64,
    /// It takes no more requests. Those that it has go on.
    is_doubted: AtomicBool,
}

impl Lines {
    /// Gives a seat on a line with room. `open` is run only if there is none.
    pub(super) fn pick(&self, open: impl Future<Output = Opened> + Send + 'static) -> (Opening, Seat) {
        let mut lines = self.0.lock();
        lines.retain(|line| line.reach().is_some());
        for line in lines.iter_mut().filter(|line| line.requests() < MAX_STREAMS) {
            if let Some(opening) = line.reach() {
                line.used = Instant::now();
                return (opening, line.seat.clone());
            }
        }
        let (connection, seat) = (Arc::<OnceLock<Http2>>::default(), Seat::default());
        let kept = connection.clone();
        let opening = async move { Ok(open.await?.map(|opened| kept.get_or_init(|| opened).clone())) };
        let opening = opening.boxed().shared();
        lines.push(Line {
            opening: opening.downgrade(),
            connection,
            seat: seat.clone(),
            used: Instant::now(),
        });
        (Either::Right(opening), seat)
    }

    /// Closes the lines that have not been used lately, but for the first `kept`. Tells whether others are left.
    pub(super) fn close_idle(&self, kept: usize) -> bool {
        let mut lines = self.0.lock();
        let others = lines.len().min(kept)..;
        let is_idle = |line: &mut Line| line.requests() == 0 && line.used.elapsed() >= IDLE_CONNECTION;
        lines.extract_if(others, is_idle).for_each(drop);
        lines.len() > kept
    }
}

impl Line {
    fn requests(&self) -> usize {
        Arc::strong_count(&self.seat.0) - 1
    }

    /// `None` if it takes no more requests.
    fn reach(&self) -> Option<Opening> {
        match self.connection.get() {
            _ if self.seat.0.is_doubted.load(Ordering::Relaxed) => None,
            Some(connection) => {
                (!connection.is_closed()).then(|| Either::Left(ready(Ok(Some(connection.clone())))))
            }
            None => {
                self.opening.as_ref()?.upgrade().filter(|opening| opening.peek().is_none()).map(Either::Right)
            }
        }
    }
}

impl Seat {
    /// Awaits the beginning of a response. Over HTTP/1.1, giving that up closes the connection. Over HTTP/2 it
    /// would not, so one that something on the way has silently dropped would swallow every later request too.
    pub(super) async fn watch<T>(&self, response: impl Future<Output = T>) -> T {
        let heard_before = self.0.heard.load(Ordering::Relaxed);
        let _wait = Wait { health: &self.0, heard_before, since: Instant::now() };
        let response = response.await;
        self.0.heard.fetch_add(1, Ordering::Relaxed);
        response
    }
}

struct Wait<'a> {
    health: &'a Health,
    heard_before: u64,
    since: Instant,
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        let heard_nothing = self.health.heard.load(Ordering::Relaxed) == self.heard_before;
        if heard_nothing && self.since.elapsed() >= SILENCE {
            self.health.is_doubted.store(true, Ordering::Relaxed);
        }
    }
}
