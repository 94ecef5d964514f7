//! Handshake-era sessions: each one user's, bounded in number, and ended when idle.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, interval};
use tokio_util::sync::CancellationToken;

use crate::server::ServerLimits;
use crate::server::callers::{Callers, Pass};
use crate::server::outlet::{End, Outbox};
use crate::server::peer::{Peer, STOPPED};

pub(super) const REVOKED: &str = "the caller's token is no longer accepted";

pub(super) struct Sessions {
    open: Mutex<HashMap<String, Arc<Session>>>,
    most: usize,
    timeout: Duration,
}

struct Session {
    peer: Arc<Peer>,
    /// What its owner last came with.
    pass: Mutex<Arc<Pass>>,
    last_used: Mutex<Instant>,
    /// The reply to the latest GET.
    stream: Mutex<Option<Arc<Outbox>>>,
}

/// A session in use by one HTTP request. It cannot expire meanwhile.
pub(super) struct Visit(Arc<Session>);

impl Sessions {
    pub(super) fn new(limits: &ServerLimits) -> Self {
        Self { open: Mutex::default(), most: limits.max_sessions, timeout: limits.session_timeout }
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

    /// Opens the stream for notifications that belong to no request, in place of any earlier one.
    pub(super) fn listen(&self, pass: &Pass) -> Arc<Outbox> {
        let outbox = Arc::new(Outbox::default());
        let mut stream = self.0.stream.lock();
        self.0.peer.listener().direct_to(outbox.clone(), pass.user.clone(), || ());
        stream.replace(outbox.clone()).into_iter().for_each(|earlier| earlier.close(End::default()));
        outbox
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        *self.0.last_used.lock() = Instant::now();
    }
}
