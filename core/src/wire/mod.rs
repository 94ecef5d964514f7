//! JSON-RPC as MCP uses it: envelopes, revisions, framing and header encoding.
//! Bytes in, messages out; no I/O and no clock.

pub(crate) mod content;
pub(crate) mod encode;
pub(crate) mod frontmatter;
pub(crate) mod header;
mod lines;
mod message;
mod outline;
mod revision;
pub(crate) mod skill;
mod sse;
pub(crate) mod task;

pub(crate) use self::lines::{Line, LineDecoder};
pub(crate) use self::message::{Decoded, Id, Malformed, Message, Reply, RpcError, decode};
pub(crate) use self::revision::Era;
pub use self::revision::Revision;
pub(crate) use self::sse::{SseDecoder, SseEvent};

/// The `_meta` keys that the protocol reserves.
pub(crate) mod meta {
    pub(crate) const PROTOCOL_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub(crate) const CLIENT_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub(crate) const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub(crate) const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub(crate) const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub(crate) const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
    pub(crate) const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
    pub(crate) const PROGRESS_TOKEN: &str = "progressToken";
    /// Ours. The extension gives a client no way to say that it wants a task, which a gateway needs to know.
    pub(crate) const WANTED_TASK: &str = "indusagi/task";
}

/// JSON-RPC error codes.
pub(crate) mod code {
    pub(crate) const PARSE_ERROR: i64 = -32700;
    pub(crate) const INVALID_REQUEST: i64 = -32600;
    pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
    pub(crate) const INVALID_PARAMS: i64 = -32602;
    pub(crate) const INTERNAL_ERROR: i64 = -32603;
    pub(crate) const RESOURCE_NOT_FOUND: i64 = -32002;
    pub(crate) const HEADER_MISMATCH: i64 = -32020;
    pub(crate) const MISSING_CAPABILITY: i64 = -32021;
    pub(crate) const UNSUPPORTED_VERSION: i64 = -32022;
    pub(crate) const URL_REQUIRED: i64 = -32042;
}

/// The error for a message that outgrew `maxMessageBytes`.
pub(crate) fn too_large(limit: usize) -> crate::Error {
    let message = format!("a message is larger than the limit of {limit} bytes (maxMessageBytes)");
    crate::Error::new(crate::ErrorCode::ProtocolError, message).with_detail("limit", "maxMessageBytes")
}
