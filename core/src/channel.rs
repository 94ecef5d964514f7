//! An in-memory connection that carries whole messages.

use std::fmt;
use std::sync::Arc;

use tokio::sync::{Mutex, mpsc};

use crate::{Error, ErrorCode, Json, Result};

const CAPACITY: usize = 256;

/// One end of an in-memory connection. Dropping it closes the connection.
#[derive(Debug)]
pub struct Channel {
    outgoing: mpsc::Sender<Json>,
    incoming: Mutex<mpsc::Receiver<Json>>,
}

impl Channel {
    /// Two ends, joined.
    pub fn pair() -> (Self, Self) {
        let (to_right, from_left) = mpsc::channel(CAPACITY);
        let (to_left, from_right) = mpsc::channel(CAPACITY);
        (
            Self { outgoing: to_right, incoming: Mutex::new(from_right) },
            Self { outgoing: to_left, incoming: Mutex::new(from_left) },
        )
    }

    /// Sends one message, waiting while the other end is far behind.
    pub async fn send(&self, message: Json) -> Result<()> {
        self.outgoing
            .send(message)
            .await
            .map_err(|_| Error::new(ErrorCode::NotConnected, "the in-memory connection is closed"))
    }

    /// The next message, or `None` once the other end is gone.
    pub async fn receive(&self) -> Option<Json> {
        self.incoming.lock().await.recv().await
    }
}

/// Opens a [`Channel`] to a server each time a client connects. It is called inside the runtime.
#[derive(Clone)]
pub struct Connector(Arc<dyn Fn() -> Result<Channel> + Send + Sync>);

impl Connector {
    /// Wraps the function that opens the channel.
    pub fn new(open: impl Fn() -> Result<Channel> + Send + Sync + 'static) -> Self {
        Self(Arc::new(open))
    }

    pub(crate) fn open(&self) -> Result<Channel> {
        (self.0)()
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Connector")
    }
}

impl PartialEq for Connector {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
