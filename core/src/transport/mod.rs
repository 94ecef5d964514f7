//! Carries messages to and from one server. A transport only reads, writes and closes:
//! what the messages mean is the client's business. Depends on `wire`, `link`, `process` and `auth`.

mod cookies;
mod events;
mod legacy_sse;
mod memory;
mod remote;
mod stdio;
mod streamable;

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, StatusCode};

pub(crate) use self::legacy_sse::LegacySse;
pub(crate) use self::memory::Memory;
pub(crate) use self::remote::Remote;
pub(crate) use self::stdio::Stdio;
pub(crate) use self::streamable::Streamable;
use crate::error::Delivery;
use crate::link::Host;
use crate::network::Manner;
use crate::wire::RpcError;
use crate::{Error, ErrorCode, Json};

/// Where a transport puts what it reads.
pub(crate) trait Inbox: Send + Sync + 'static {
    /// One message. `origin` is the request in whose HTTP response it came.
    fn deliver(&self, message: Bytes, origin: Option<u64>);
    /// What was kept of a line that was too large to read.
    fn oversized(&self, outline: Bytes);
    /// Whether a request has had no answer yet.
    fn awaits(&self, id: u64) -> bool;
    /// The connection has ended.
    fn close(&self, cause: Error);
}

/// A message on its way out.
pub(crate) struct Outgoing<'a> {
    pub message: Json,
    /// Set for a request.
    pub id: Option<u64>,
    /// For HTTP.
    pub headers: HeaderMap,
    /// Whether a broken reply stream can be taken up again.
    pub resumable: bool,
    pub manner: Manner,
    pub host: &'a Host,
}

/// A failed exchange, with the facts that decide whether to fall back or try again.
#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub error: Error,
    /// The server's JSON-RPC error.
    pub rpc: Option<Box<RpcError>>,
    /// The HTTP status of the response at fault.
    pub status: Option<StatusCode>,
}

impl Failure {
    pub(crate) fn rpc_code(&self) -> Option<i64> {
        self.rpc.as_ref().map(|error| error.code)
    }

    pub(crate) fn has_status(&self, statuses: &[u16]) -> bool {
        self.status.is_some_and(|status| statuses.contains(&status.as_u16()))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, rpc: None, status: None }
    }
}

impl From<RpcError> for Failure {
    fn from(error: RpcError) -> Self {
        Self { error: error.clone().into(), rpc: Some(Box::new(error)), status: None }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

fn transport_error(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::TransportError, message)
}

pub(crate) enum Transport {
    Stdio(Stdio),
    Streamable(Streamable),
    LegacySse(LegacySse),
    Memory(Memory),
}

impl Transport {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Stdio(_) => "stdio",
            Self::Streamable(_) => "http",
            Self::LegacySse(_) => "sse",
            Self::Memory(_) => "memory",
        }
    }

    /// Starts reading. Everything ends when the transport's tasks are stopped.
    pub(crate) fn start(&self, inbox: Arc<dyn Inbox>) {
        match self {
            Self::Stdio(stdio) => stdio.start(inbox),
            Self::Streamable(_) => {}
            Self::LegacySse(sse) => sse.start(inbox),
            Self::Memory(memory) => memory.start(inbox),
        }
    }

    /// Sends a message, and returns the session id that came back, if any. On Streamable HTTP
    /// this also reads the reply into `inbox`, and dropping the future closes the response.
    pub(crate) fn send<'a>(
        &'a self,
        outgoing: Outgoing<'a>,
        inbox: &'a dyn Inbox,
    ) -> BoxFuture<'a, Result<Option<HeaderValue>, Failure>> {
        Box::pin(async move {
            match self {
                Self::Stdio(stdio) => stdio.send(outgoing.message, outgoing.id, false),
                Self::Streamable(http) => return http.send(outgoing, inbox).await,
                Self::LegacySse(sse) => sse.send(outgoing).await?,
                Self::Memory(memory) => memory.send(outgoing.message).await?,
            }
            Ok(None)
        })
    }

    /// Takes back a request if none of it has left yet.
    pub(crate) fn withdraw(&self, id: u64) -> Delivery {
        match self {
            Self::Stdio(stdio) if stdio.withdraw(id) => Delivery::NotSent,
            _ => Delivery::Unknown,
        }
    }

    pub(crate) fn is_http(&self) -> bool {
        matches!(self, Self::Streamable(_) | Self::LegacySse(_))
    }

    pub(crate) fn streamable(&self) -> Option<&Streamable> {
        match self {
            Self::Streamable(http) => Some(http),
            _ => None,
        }
    }
}
