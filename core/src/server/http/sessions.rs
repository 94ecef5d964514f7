//! Handshake-era sessions: each one user's, bounded in number, and ended when idle.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, interval};
use tokio_util::sync::CancellationToken;

use super::replay::{EventId, Missed, Reader, Replay, StreamId};
use crate::server::ServerLimits;
use crate::server::callers::{Callers, Pass, REVOKED};
use crate::server::outlet::{End, Outbox};
use crate::server::peer::{Peer, STOPPED};

pub(super) struct Sessions {
    open: Mutex<HashMap<String, Arc<Session>>>,
    most: usize,
    timeout: Duration,
    replay: Arc<Replay>,
    opened: AtomicU64,
}

struct Session {
    peer: Arc<Peer>,
    /// What its owner last came with.
    pass: Mutex<Arc<Pass>>,
    last_used: Mutex<Instant>,
    /// The reply to the latest GET.
    stream: Mutex<Option<Arc<Outbox>>>,
    /// Which session it is to `replay`, and how many streams it has had.
    number: u64,
    streams: AtomicU64,
    replay: Arc<Replay>,
}

/// A session in use by one HTTP request. It cannot expire meanwhile.
pub(super) struct Visit(Arc<Session>);

impl Sessions {
    pub(super) fn new(limits: &ServerLimits) -> Self {
        Self {
            open: Mutex::default(),
            most: limits.max_sessions,
            timeout: limits.session_timeout,
            replay: Replay::new(limits.max_replay_bytes),
            opened: AtomicU64::new(0),
        }
    }

    /// Many clients never say goodbye, so at the limit an idle session makes room. Fails when all are in use.
    pub(super) fn insert(&self, id: String, peer: Arc<Peer>, pass: Arc<Pass>) -> Option<Visit> {
        let mut open = self.open.lock();
        if open.len() >= self.most {
            let least_missed = least_missed(&open)?;
            open.remove(&least_missed)
                .into_iter()
                .for_each(|session| session.end("the session made room for another"));
        }
        let session = Arc::new(Session {
            peer,
            pass: Mutex::new(pass),
            last_used: Mutex::new(Instant::now()),
            stream: Mutex::default(),
            number: self.opened.fetch_add(1, Ordering::Relaxed),
            streams: AtomicU64::new(0),
            replay: self.replay.clone(),
        });
        open.insert(id, session.clone());
        Some(Visit(session))
    }

    /// Another user's session is not found.
    pub(super) fn visit(&self, id: &str, pass: &Arc<Pass>) -> Option<Visit> {
        let session = self.open.lock().get(id).filter(|session| !session.is_over())?.clone();
        let mut last = session.pass.lock();
        if last.name() != pass.name() {
            return None;
        }
        *last = pass.clone();
        drop(last);
        Some(Visit(session))
    }

    pub(super) fn count(&self) -> usize {
        self.open.lock().len()
    }

    pub(super) fn remove(&self, id: &str) {
        self.open
            .lock()
            .remove(id)
            .into_iter()
            .for_each(|session| session.end("the client ended the session"));
    }

    /// Ends idle sessions as time goes by, those of users as they are removed, and all of them at the `end`.
    pub(super) async fn keep(&self, end: &CancellationToken, mut callers: watch::Receiver<Arc<Callers>>) {
        let mut ticks =
            interval((self.timeout / 4).clamp(Duration::from_millis(10), Duration::from_secs(60)));
        loop {
            tokio::select! {
                () = end.cancelled() => break,
                _ = ticks.tick() => self.expire(),
                Ok(()) = callers.changed() => self.expire(),
            }
        }
        self.open.lock().drain().for_each(|(_, session)| session.end(STOPPED));
    }

    fn expire(&self) {
        self.replay.expire();
        let is_stale =
            |session: &Arc<Session>| idle_since(session).is_some_and(|since| since.elapsed() >= self.timeout);
        let mut open = self.open.lock();
        open.extract_if(|_, session| is_stale(session))
            .for_each(|(_, session)| session.end("the session expired"));
        open.extract_if(|_, session| session.is_over()).for_each(|(_, session)| session.end(REVOKED));
    }
}

/// Of the user with the most sessions, the one that has idled longest. So one user cannot push out the others'.
fn least_missed(open: &HashMap<String, Arc<Session>>) -> Option<String> {
    let passes: Vec<_> = open.values().map(|session| session.pass.lock().clone()).collect();
    let mut held = HashMap::<_, usize>::new();
    passes.iter().filter_map(|pass| pass.name()).for_each(|user| *held.entry(user).or_default() += 1);
    let idle = open.iter().zip(&passes).filter_map(|((id, session), pass)| {
        Some((Reverse(pass.name().and_then(|user| held.get(user))), idle_since(session)?, id))
    });
    Some(idle.min()?.2.clone())
}

fn idle_since(session: &Arc<Session>) -> Option<Instant> {
    (Arc::strong_count(session) == 1).then(|| *session.last_used.lock())
}

impl Session {
    fn is_over(&self) -> bool {
        self.peer.silent.is_cancelled() || self.pass.lock().revoked.is_cancelled()
    }

    fn end(&self, reason: &str) {
        self.peer.close(reason);
        self.stream.lock().take().into_iter().for_each(|stream| stream.close(End::default()));
    }
}

impl Visit {
    pub(super) fn peer(&self) -> &Arc<Peer> {
        &self.0.peer
    }

    pub(super) fn end(&self, reason: &str) {
        self.0.end(reason);
    }

    /// Makes a stream that can be resumed of what comes out of `outbox`.
    pub(super) fn record(&self, outbox: Arc<Outbox>, is_listening: bool, pass: &Pass) -> Reader {
        let stream = StreamId { is_listening, number: self.0.streams.fetch_add(1, Ordering::Relaxed) };
        self.0.replay.open((self.0.number, stream), outbox, pass.name())
    }

    pub(super) fn resume(&self, last: EventId) -> Result<Reader, Missed> {
        self.0.replay.resume(self.0.number, last)
    }

    /// Opens the stream for notifications that belong to no request, in place of any earlier one.
    /// It goes on after `last` if it can. Clients take a refusal for the end of all notifications.
    pub(super) fn listen(&self, last: Option<EventId>, pass: &Pass) -> Reader {
        let mut stream = self.0.stream.lock();
        let is_latest = |reader: &Reader| stream.as_ref().is_some_and(|it| Arc::ptr_eq(it, &reader.outbox));
        let resumed = last.and_then(|last| self.resume(last).ok()).filter(is_latest);
        let reader = resumed.unwrap_or_else(|| self.record(Arc::default(), true, pass));
        self.0.peer.listener().direct_to(reader.outbox.clone(), pass.user.clone(), || ());
        let earlier = stream.replace(reader.outbox.clone()).filter(|it| !Arc::ptr_eq(it, &reader.outbox));
        earlier.inspect(|earlier| earlier.close(End::default()));
        reader
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        *self.0.last_used.lock() = Instant::now();
    }
}
