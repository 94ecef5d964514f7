//! Handshake-era sessions: bounded in number, and ended when idle.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, interval};
use tokio_util::sync::CancellationToken;

use crate::server::ServerLimits;
use crate::server::outlet::{End, Outbox};
use crate::server::peer::{Peer, STOPPED};

pub(super) struct Sessions {
    open: Mutex<HashMap<String, Arc<Session>>>,
    most: usize,
    timeout: Duration,
}

struct Session {
    peer: Arc<Peer>,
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

    /// Many clients never say goodbye, so at the limit the session that has idled longest makes
    /// room. Fails when all are in use.
    pub(super) fn insert(&self, id: String, peer: Arc<Peer>) -> Option<Visit> {
        let mut open = self.open.lock();
        if open.len() >= self.most {
            let idle = open.iter().filter_map(|(id, session)| Some((idle_since(session)?, id)));
            let oldest = idle.min()?.1.clone();
            open.remove(&oldest)
                .into_iter()
                .for_each(|session| session.end("the session made room for another"));
        }
        let session =
            Arc::new(Session { peer, last_used: Mutex::new(Instant::now()), stream: Mutex::default() });
        open.insert(id, session.clone());
        Some(Visit(session))
    }

    pub(super) fn visit(&self, id: &str) -> Option<Visit> {
        self.open.lock().get(id).cloned().map(Visit)
    }

    pub(super) fn remove(&self, id: &str) {
        self.open
            .lock()
            .remove(id)
            .into_iter()
            .for_each(|session| session.end("the client ended the session"));
    }

    /// Ends idle sessions as time goes by, and all of them at the `end`.
    pub(super) async fn keep(&self, end: &CancellationToken) {
        let mut ticks =
            interval((self.timeout / 4).clamp(Duration::from_millis(10), Duration::from_secs(60)));
        while end.run_until_cancelled(ticks.tick()).await.is_some() {
            self.expire();
        }
        self.open.lock().drain().for_each(|(_, session)| session.end(STOPPED));
    }

    fn expire(&self) {
        let is_stale =
            |session: &Arc<Session>| idle_since(session).is_some_and(|since| since.elapsed() >= self.timeout);
        let mut open = self.open.lock();
        open.extract_if(|_, session| is_stale(session))
            .for_each(|(_, session)| session.end("the session expired"));
    }
}

fn idle_since(session: &Arc<Session>) -> Option<Instant> {
    (Arc::strong_count(session) == 1).then(|| *session.last_used.lock())
}

impl Session {
    fn end(&self, reason: &str) {
        self.peer.close(reason);
        self.stream.lock().take().into_iter().for_each(|stream| stream.close(End::default()));
    }
}

impl Visit {
    pub(super) fn peer(&self) -> &Arc<Peer> {
        &self.0.peer
    }

    /// Opens the stream for notifications that belong to no request, in place of any earlier one.
    pub(super) fn listen(&self) -> Arc<Outbox> {
        let outbox = Arc::new(Outbox::default());
        let mut stream = self.0.stream.lock();
        self.0.peer.listener().direct_to(outbox.clone(), || ());
        stream.replace(outbox.clone()).into_iter().for_each(|earlier| earlier.close(End::default()));
        outbox
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        *self.0.last_used.lock() = Instant::now();
    }
}
