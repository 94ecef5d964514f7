//! The life of a client that has one stream each way: stdio, or a channel in memory.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::{sleep, timeout};

use super::outlet::{End, Item, MAX_BACKLOG, Outbox, Outlet, Route};
use super::peer::{Peer, STOPPED};
use super::{Engine, LAST_WRITES, Run, User};
use crate::Channel;
use crate::wire::{self, Decoded, Malformed, RpcError, code};

pub(super) struct Connection {
    peer: Arc<Peer>,
    outlet: Arc<dyn Outlet>,
    route: Route,
}

impl Connection {
    pub(super) fn new(engine: &Arc<Engine>, run: &Run, outlet: Arc<dyn Outlet>, user: Option<User>) -> Self {
        Self {
            peer: Peer::new(engine, run, Some(outlet.clone()), user.clone()),
            route: Route::direct(outlet.clone(), user),
            outlet,
        }
    }

    pub(super) fn receive(&self, message: Bytes) {
        if message.trim_ascii().is_empty() {
            return;
        }
        match wire::decode(message, &self.peer.engine.limits.wire()) {
            Decoded::Single(message) => self.peer.receive(message, &self.route),
            Decoded::Batch(messages) => match self.peer.check_batch() {
                Ok(()) => self
                    .peer
                    .receive_batch(messages, &Route::batch(self.outlet.clone(), self.route.user.clone())),
                Err(error) => self.route.refuse(None, &error),
            },
        }
    }

    pub(super) fn receive_oversized(&self, start: &[u8]) {
        let error = wire::too_large(self.peer.engine.limits.max_message_bytes);
        let error = RpcError::new(code::INVALID_REQUEST, error.message());
        self.peer.receive(Err(Malformed::salvage(start, error)), &self.route);
    }

    /// Waits while the client is far behind with its reading.
    pub(super) async fn room(&self) {
        while self.outlet.backlog() >= MAX_BACKLOG {
            sleep(Duration::from_millis(5)).await;
        }
    }

    /// Runs both directions to their end. `writing` must return once `close` has been called and
    /// all is written, or when the client has gone.
    pub(super) async fn run(
        &self,
        reading: impl Future<Output = ()>,
        writing: impl Future<Output = ()>,
        close: impl FnOnce(),
    ) {
        let peer = &self.peer;
        let serving = async {
            reading.await;
            peer.silent.cancel();
            let _ = timeout(peer.engine.limits.stop_timeout, peer.idle()).await;
        };
        let mut writing = pin!(writing);
        tokio::select! {
            biased;
            _ = peer.run.ended.run_until_cancelled(serving) => {}
            () = &mut writing => return,
        }
        peer.close(STOPPED);
        close();
        // After the mere end of input the client may well be reading still, however slowly.
        let patience =
            if peer.run.ended.is_cancelled() { Duration::ZERO } else { peer.engine.limits.stop_timeout };
        let _ = timeout(patience.max(LAST_WRITES), writing).await;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.peer.close("the connection closed");
    }
}

pub(super) async fn serve_channel(engine: &Arc<Engine>, run: &Run, channel: Channel, user: Option<User>) {
    let outbox = Arc::new(Outbox::default());
    let connection = Connection::new(engine, run, outbox.clone(), user);
    let reading = async {
        while let Some(message) = channel.receive().await {
            if message.as_str().len() > engine.limits.max_message_bytes {
                connection.receive_oversized(message.as_str().as_bytes());
            } else {
                connection.receive(message.into_bytes());
            }
            connection.room().await;
        }
        // A channel closes both ways at once, so nobody is left to hear a result.
        connection.peer.close("the connection closed");
    };
    let writing = async {
        while let Item::Message(message) = outbox.next().await
            && channel.send(message).await.is_ok()
        {}
    };
    connection.run(reading, writing, || outbox.close(End::default())).await;
}
