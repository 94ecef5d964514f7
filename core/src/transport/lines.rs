//! The connections to one server. A *line* is a client with a pool of its own. With HTTP/1.1 one line holds all
//! the connections; with HTTP/2 a line is one connection, and another is added when it has no stream to spare.

use std::error::Error as _;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::{Client, Request};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::connector::{Origin, Pacer, StoodBy};
use crate::network::{Response, Settings};

/// Node and uvicorn drop an idle connection after 5 s. A request sent into that moment is lost, and
/// cannot be repeated safely, so we let go first. HTTP/2 says which requests it did not take.
const IDLE_CONNECTION: Duration = Duration::from_secs(4);
/// Requests on one HTTP/2 connection. hyper does not tell a server's own limit; RFC 9113 asks for at least this.
const MAX_STREAMS: usize = 100;
/// Connections being opened at once, unless a quarter of `maxConnections` is more.
const OPENING: usize = 64;
/// Tries of a request that the server turns away untouched, as nginx does after each thousandth of a connection.
const MAX_TRIES: u32 = 32;
/// The pause between those tries grows by this much.
const PAUSE_STEP: Duration = Duration::from_millis(2);
/// A request that is given up sooner than this casts no doubt on its connection.
const SILENCE: Duration = Duration::from_secs(1);

pub(super) struct Lines {
    settings: Settings,
    origin: Arc<Origin>,
    max_connections: usize,
    usual: Mutex<Vec<Line>>,
    /// A server that allows fewer streams than we assume makes requests wait. These never carry a first call.
    urgent: Mutex<Vec<Line>>,
    /// For responses that are read only to keep their connection.
    finishing: Arc<Semaphore>,
}

struct Line {
    client: Client,
    /// Each request holds a copy until its response is dropped.
    stream: Stream,
    /// When it was made, if it keeps idle connections for ever in the hope of HTTP/2.
    lasting_since: Option<Instant>,
}

#[derive(Clone, Default)]
struct Stream(Arc<Health>);

#[derive(Default)]
struct Health {
    /// How many requests have got a response's head, or an error.
    heard: AtomicU64,
    /// It takes no more requests. Those that it has go on.
    is_doubted: AtomicBool,
}

/// A request's wait for its response to begin. Over HTTP/1.1, giving that up closes the connection. Over HTTP/2
/// it would not, so one that something on the way has silently dropped would swallow every later request too.
struct Wait<'a> {
    health: &'a Health,
    heard_before: u64,
    since: Instant,
}

impl<'a> Wait<'a> {
    fn on(stream: &'a Stream) -> Self {
        let heard_before = stream.0.heard.load(Ordering::Relaxed);
        Self { health: &stream.0, heard_before, since: Instant::now() }
    }

    fn note_end(&self) {
        self.health.heard.fetch_add(1, Ordering::Relaxed);
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        let heard_nothing = self.health.heard.load(Ordering::Relaxed) == self.heard_before;
        if heard_nothing && self.since.elapsed() >= SILENCE {
            self.health.is_doubted.store(true, Ordering::Relaxed);
        }
    }
}

impl Line {
    fn has_room(&self) -> bool {
        Arc::strong_count(&self.stream.0) <= MAX_STREAMS
    }
}

impl Lines {
    pub(super) fn new(settings: Settings, max_connections: usize) -> reqwest::Result<Self> {
        let max_opening = max_connections.min(OPENING).max(max_connections / 4);
        let lines = Self {
            origin: Origin::new(settings.may_multiplex(), max_opening),
            finishing: Arc::new(Semaphore::new(max_connections)),
            usual: Mutex::default(),
            urgent: Mutex::default(),
            settings,
            max_connections,
        };
        lines.usual.lock().push(lines.line(lines.origin.multiplexes())?);
        Ok(lines)
    }

    fn line(&self, is_lasting: bool) -> reqwest::Result<Line> {
        let builder = self
            .settings
            .client_builder()
            .pool_idle_timeout(Some(IDLE_CONNECTION).filter(|_| !is_lasting))
            .pool_max_idle_per_host(self.max_connections)
            .connector_layer(Pacer::new(self.origin.clone()));
        let lasting_since = is_lasting.then(Instant::now);
        Ok(Line { client: builder.build()?, stream: Stream::default(), lasting_since })
    }

    fn pick(&self, is_urgent: bool) -> reqwest::Result<(Client, Option<Stream>)> {
        let multiplexes = self.origin.multiplexes();
        let mut lines = if multiplexes && is_urgent { self.urgent.lock() } else { self.usual.lock() };
        lines.retain(|line| !line.stream.0.is_doubted.load(Ordering::Relaxed));
        let is_lasting = multiplexes && !is_urgent && lines.is_empty();
        let line = match lines.iter_mut().find(|line| !multiplexes || line.has_room()) {
            Some(line) => line,
            None => lines.push_mut(self.line(is_lasting)?),
        };
        // The hope was vain. The line's connections were good until one could have been idle too long.
        if !multiplexes && line.lasting_since.is_some_and(|since| since.elapsed() >= IDLE_CONNECTION) {
            *line = self.line(false)?;
        }
        Ok((line.client.clone(), multiplexes.then(|| line.stream.clone())))
    }

    /// Sends a request, and sends it again only if it certainly did not reach the server's application.
    pub(super) async fn send(
        &self,
        is_urgent: bool,
        request: impl Fn(&Client) -> reqwest::Result<Request>,
    ) -> reqwest::Result<Response> {
        let mut tries = 1;
        loop {
            let (client, stream) = self.pick(is_urgent)?;
            let wait = stream.as_ref().map(Wait::on);
            let outcome = client.execute(request(&client)?).await;
            if let Some(wait) = &wait {
                wait.note_end();
            }
            match outcome {
                Ok(mut response) => {
                    if let Some(stream) = stream.clone() {
                        response.extensions_mut().insert(stream);
                    }
                    return Ok(Response::new(response));
                }
                Err(error) if cause::<StoodBy>(&error).is_some() => {}
                Err(error) if tries < MAX_TRIES && self.was_turned_away(&error) => {
                    sleep(PAUSE_STEP * tries).await;
                    tries += 1;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Whether HTTP/2 vouches that a request was not processed (RFC 9113, 8.7). Only those past a GOAWAY's
    /// last stream fail with it, and hyper cancels only what it has not begun to write.
    pub(super) fn was_turned_away(&self, error: &reqwest::Error) -> bool {
        let is_refusal = |error: &h2::Error| {
            error.is_remote() && (error.is_go_away() || error.reason() == Some(h2::Reason::REFUSED_STREAM))
        };
        cause(error).is_some_and(is_refusal)
            || self.origin.multiplexes() && cause(error).is_some_and(hyper::Error::is_canceled)
    }

    /// Reads the rest of a response, since one that is dropped before its end takes its connection with it.
    /// `None` if too many are being read already.
    pub(super) fn finish(&self, response: Response) -> Option<impl Future<Output = ()> + Send + use<>> {
        let place = self.finishing.clone().try_acquire_owned().ok()?;
        let mut response = response.into_inner();
        response.extensions_mut().remove::<Stream>();
        Some(async move {
            while let Ok(Some(_)) = response.chunk().await {}
            drop(place);
        })
    }
}

fn cause<E: std::error::Error + 'static>(error: &reqwest::Error) -> Option<&E> {
    std::iter::successors(error.source(), |&error| error.source()).find_map(|error| error.downcast_ref())
}
