//! The HTTP/2 connections to one origin. A *line* is such a connection from the moment when it is wanted,
//! so a burst of requests waits for one handshake. Another line is added when none has a stream to spare.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Fault;
use super::connection::{Connection, Http2};
use super::pool::{IDLE_CONNECTION, Pool};

/// Requests on one connection. hyper does not tell a server's own limit; RFC 9113 asks for at least this.
const MAX_STREAMS: usize = 100;
/// A request that is given up sooner than this casts no doubt on its connection.
const SILENCE: Duration = Duration::from_secs(1);

/// Gives `None` if the server turns out to speak only HTTP/1.1. The connection is then in the pool.
pub(super) type Opening = Shared<BoxFuture<'static, Result<Option<Http2>, Fault>>>;

#[derive(Default)]
pub(super) struct Lines(Mutex<Vec<Line>>);

struct Line {
    opening: Opening,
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
    pub(super) fn pick(&self, pool: &Arc<Pool>) -> (Opening, Seat) {
        let (mut lines, now) = (self.0.lock(), Instant::now());
        lines.retain(Line::is_usable);
        // The first line stays however long it idles, since HTTP/2 says which requests it did not take.
        let others = lines.len().min(1)..;
        lines.extract_if(others, |line| line.is_spare(now)).for_each(drop);
        let line = match lines.iter_mut().find(|line| line.requests() < MAX_STREAMS) {
            Some(line) => line,
            None => lines.push_mut(Line { opening: open(pool.clone()), seat: Seat::default(), used: now }),
        };
        line.used = now;
        (line.opening.clone(), line.seat.clone())
    }
}

fn open(pool: Arc<Pool>) -> Opening {
    let opening = async move {
        Ok(match pool.clone().open().await? {
            Connection::Http2(connection) => Some(connection),
            Connection::Http1(connection) => {
                pool.put_back(connection);
                None
            }
        })
    };
    opening.boxed().shared()
}

impl Line {
    fn requests(&self) -> usize {
        Arc::strong_count(&self.seat.0) - 1
    }

    fn is_usable(&self) -> bool {
        let is_alive = match self.opening.peek() {
            Some(Ok(Some(connection))) => !connection.is_closed(),
            Some(_) => false,
            // With nobody waiting, it may have failed long ago.
            None => self.requests() > 0,
        };
        is_alive && !self.seat.0.is_doubted.load(Ordering::Relaxed)
    }

    fn is_spare(&self, now: Instant) -> bool {
        self.requests() == 0 && now >= self.used + IDLE_CONNECTION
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
