//! What sessions' event streams have sent, kept for a while so that a client can resume a broken one.
//!
//! A stream always has one [`Reader`], which moves its messages from their outbox to here. While no
//! connection reads it, a task does, so that all which waits for a client counts against the limit.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::coop::consume_budget;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::Json;
use crate::server::outlet::{End, Item, Outbox};

const KEPT_FOR: Duration = Duration::from_secs(300);
/// What an event is charged besides its text, which so bounds their number too.
const OVERHEAD: usize = 1024;

/// One of a session's streams.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct StreamId {
    /// It carries the session's notifications, and not the reply to a request.
    pub is_listening: bool,
    pub number: u64,
}

/// A place in a stream: after this many of its events.
#[derive(Debug, Clone, Copy)]
pub(super) struct EventId {
    pub stream: StreamId,
    pub count: u64,
}

impl EventId {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (kind, rest) = text.split_at_checked(1).filter(|(kind, _)| matches!(*kind, "n" | "r"))?;
        let (number, count) = rest.split_once('-')?;
        let stream = StreamId { is_listening: kind == "n", number: number.parse().ok()? };
        Some(Self { stream, count: count.parse().ok()? })
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}-{}", if self.stream.is_listening { 'n' } else { 'r' }, self.stream.number, self.count)
    }
}

/// A session's number, and its stream. A client names only the second, and so reaches no other session's.
type Key = (u64, StreamId);
/// A user's name.
type Owner = Option<Arc<str>>;

pub(super) struct Replay {
    store: Mutex<Store>,
    most_bytes: usize,
}

#[derive(Default)]
struct Store {
    streams: HashMap<Key, Stream>,
    shares: HashMap<Owner, Share>,
    bytes: usize,
}

/// What is kept for one user.
#[derive(Default)]
struct Share {
    /// The stream and the time of each event, the oldest first.
    events: VecDeque<(Key, Instant)>,
    bytes: usize,
}

struct Stream {
    outbox: Arc<Outbox>,
    owner: Owner,
    events: VecDeque<Json>,
    /// How many came before those.
    forgotten: u64,
    is_over: bool,
    /// Dismisses its reader.
    dismissed: CancellationToken,
}

impl Stream {
    fn count(&self) -> u64 {
        self.forgotten + self.events.len() as u64
    }
}

/// Why a stream cannot be resumed.
pub(super) enum Missed {
    /// The client has had all of it.
    Nothing,
    Forgotten,
}

impl Replay {
    pub(super) fn new(most_bytes: usize) -> Arc<Self> {
        Arc::new(Self { store: Mutex::default(), most_bytes })
    }

    /// Starts keeping what comes out of `outbox`.
    pub(super) fn open(self: &Arc<Self>, key: Key, outbox: Arc<Outbox>, owner: Option<&str>) -> Reader {
        let mut stream = Stream {
            outbox,
            owner: owner.map(Into::into),
            events: VecDeque::new(),
            forgotten: 0,
            is_over: false,
            dismissed: CancellationToken::new(),
        };
        let reader = self.reader(key, &mut stream, 0, Some(Handle::current()));
        self.store.lock().streams.insert(key, stream);
        reader
    }

    /// Reads on from `last`, in place of the stream's earlier reader.
    pub(super) fn resume(self: &Arc<Self>, session: u64, last: EventId) -> Result<Reader, Missed> {
        let (key, mut store) = ((session, last.stream), self.store.lock());
        let stream = store.streams.get_mut(&key);
        let stream =
            stream.filter(|it| (it.forgotten..=it.count()).contains(&last.count)).ok_or(Missed::Forgotten)?;
        if stream.is_over && last.count == stream.count() {
            return Err(Missed::Nothing);
        }
        Ok(self.reader(key, stream, last.count, Some(Handle::current())))
    }

    /// Forgets the events that nobody has come back for in time.
    pub(super) fn expire(&self) {
        let mut store = self.store.lock();
        let owners: Vec<_> = store.shares.keys().cloned().collect();
        let is_old = |share: &Share| share.events.front().is_some_and(|(_, time)| time.elapsed() >= KEPT_FOR);
        for owner in owners {
            while store.shares.get(&owner).is_some_and(is_old) {
                store.forget_oldest(&owner);
            }
        }
    }

    fn reader(
        self: &Arc<Self>,
        key: Key,
        stream: &mut Stream,
        count: u64,
        runtime: Option<Handle>,
    ) -> Reader {
        std::mem::take(&mut stream.dismissed).cancel();
        let (outbox, dismissed) = (stream.outbox.clone(), stream.dismissed.clone());
        Reader { replay: self.clone(), key, outbox, count: count.into(), dismissed, runtime }
    }
}

impl Store {
    /// At the limit, the events of the user who has the most go first. So one cannot push out the others'.
    fn keep(&mut self, key: Key, message: &Json, most_bytes: usize) {
        let Some(stream) = self.streams.get_mut(&key) else { return };
        stream.events.push_back(message.clone());
        let share = self.shares.entry(stream.owner.clone()).or_default();
        share.events.push_back((key, Instant::now()));
        share.bytes += cost(message);
        self.bytes += cost(message);
        while self.bytes > most_bytes
            && let Some(owner) =
                self.shares.iter().max_by_key(|(_, it)| it.bytes).map(|(owner, _)| owner.clone())
        {
            self.forget_oldest(&owner);
        }
    }

    fn forget_oldest(&mut self, owner: &Owner) {
        let Some(share) = self.shares.get_mut(owner) else { return };
        if let Some((key, _)) = share.events.pop_front()
            && let Some(stream) = self.streams.get_mut(&key)
        {
            let freed = stream.events.pop_front().as_ref().map_or(0, cost);
            stream.forgotten += 1;
            share.bytes -= freed;
            self.bytes -= freed;
            if stream.is_over && stream.events.is_empty() {
                self.streams.remove(&key);
            }
        }
        if share.events.is_empty() {
            self.shares.remove(owner);
        }
    }
}

fn cost(message: &Json) -> usize {
    message.as_str().len() + OVERHEAD
}

pub(super) struct Reader {
    pub outbox: Arc<Outbox>,
    replay: Arc<Replay>,
    key: Key,
    /// How many of the stream's events it has passed.
    count: AtomicU64,
    dismissed: CancellationToken,
    /// Where its stand-in is to run. A stand-in has none.
    runtime: Option<Handle>,
}

impl Reader {
    /// The id of the event that it gave last.
    pub(super) fn place(&self) -> EventId {
        EventId { stream: self.key.1, count: self.count.load(Ordering::Relaxed) }
    }

    /// A response comes as a message like any other.
    pub(super) async fn next(&self) -> Item {
        let next = std::future::poll_fn(|context| self.poll_next(context));
        self.dismissed.run_until_cancelled(next).await.unwrap_or(Item::End(End::default()))
    }

    /// All under one lock, so that no message falls between two readers.
    fn poll_next(&self, context: &Context<'_>) -> Poll<Item> {
        let (mut store, over) = (self.replay.store.lock(), Poll::Ready(Item::End(End::default())));
        let stream = store.streams.get_mut(&self.key).filter(|_| !self.dismissed.is_cancelled());
        let Some(stream) = stream else { return over };
        let Some(at) = self.place().count.checked_sub(stream.forgotten) else { return over };
        let message = match stream.events.get(at as usize).cloned() {
            Some(message) => message,
            None if stream.is_over => return over,
            None => {
                let message = match ready!(self.outbox.poll_next(context)) {
                    Item::Message(message) => Some(message),
                    Item::Break => return Poll::Ready(Item::Break),
                    Item::End(end) => {
                        stream.is_over = true;
                        end.response
                    }
                };
                let Some(message) = message else {
                    if stream.events.is_empty() {
                        store.streams.remove(&self.key);
                    }
                    return over;
                };
                store.keep(self.key, &message, self.replay.most_bytes);
                message
            }
        };
        self.count.fetch_add(1, Ordering::Relaxed);
        Poll::Ready(Item::Message(message))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        let Some(runtime) = self.runtime.take() else { return };
        let mut store = self.replay.store.lock();
        let stream =
            store.streams.get_mut(&self.key).filter(|it| !it.is_over && !self.dismissed.is_cancelled());
        let Some(stream) = stream else { return };
        let count = stream.count();
        let stand_in = self.replay.reader(self.key, stream, count, None);
        drop(store);
        runtime.spawn(async move {
            while !matches!(stand_in.next().await, Item::End(_)) {
                consume_budget().await;
            }
        });
    }
}
