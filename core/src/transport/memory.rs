//! The client's transport over a [`Channel`].

use std::sync::Arc;

use super::Inbox;
use crate::error::Delivery;
use crate::tasks::Tasks;
use crate::{Channel, Connector, Error, ErrorCode, Json, Result};

pub(crate) struct Memory {
    /// Weak, so that the other end sees the close as soon as the reader stops.
    channel: std::sync::Weak<Channel>,
    unstarted: parking_lot::Mutex<Option<Arc<Channel>>>,
    tasks: Tasks,
}

impl Memory {
    pub(crate) fn open(connector: &Connector, tasks: Tasks) -> Result<Self> {
        let channel = Arc::new(connector.open()?);
        Ok(Self { channel: Arc::downgrade(&channel), unstarted: Some(channel).into(), tasks })
    }

    pub(super) fn start(&self, inbox: Arc<dyn Inbox>) {
        let Some(channel) = self.unstarted.lock().take() else { return };
        self.tasks.spawn(async move {
            while let Some(message) = channel.receive().await {
                inbox.deliver(message.into_bytes(), None);
            }
            inbox.close(closed());
        });
    }

    pub(super) async fn send(&self, message: Json) -> Result<()> {
        let sent = async { self.channel.upgrade().ok_or_else(closed)?.send(message).await };
        sent.await.map_err(|error| Delivery::NotSent.mark(error))
    }
}

fn closed() -> Error {
    Error::new(ErrorCode::NotConnected, "the server closed the in-memory connection")
}
