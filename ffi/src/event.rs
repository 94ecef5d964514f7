//! What comes out of a queue, and the numbers that C sees. No number ever changes.

use crate::{ErrorCode, Handle, Json, Result};

/// How a function or a call ended. The error's JSON has the same code, by name.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// Success.
    Ok = 0,
    /// The server could not be started or reached, or the handshake failed.
    ConnectionFailed = 1,
    /// A time limit passed, or no event came.
    Timeout = 2,
    /// The server has no such tool, or a filter hides it.
    ToolNotFound = 3,
    /// The parameters were refused.
    InvalidParameters = 4,
    /// The server answered with a JSON-RPC error.
    ServerError = 5,
    /// A message could not be carried.
    TransportError = 6,
    /// There is no connection, or it ended.
    NotConnected = 7,
    /// The peer broke the protocol or a limit.
    ProtocolError = 8,
    /// Options or a config file cannot be used.
    ConfigError = 9,
    /// A schema could not be converted.
    SchemaConversionError = 10,
    /// The server has no such resource.
    ResourceNotFound = 11,
    /// The server has no such prompt.
    PromptNotFound = 12,
    /// The HTTP session was lost and could not be renewed.
    SessionError = 13,
    /// The call was cancelled.
    Cancelled = 14,
    /// A NULL pointer, invalid UTF-8, a closed handle or an unknown operation.
    Misuse = 15,
    /// A fault in this library.
    Internal = 16,
}

impl Status {
    /// An outcome as a status, with the result or the error as JSON.
    pub fn split(outcome: Result<Json>) -> (Self, Json) {
        outcome.map_or_else(|error| (error.code().into(), Json::of(&error)), |result| (Self::Ok, result))
    }
}

impl From<ErrorCode> for Status {
    #[deny(clippy::wildcard_enum_match_arm, reason = "a new code needs a number of its own")]
    fn from(code: ErrorCode) -> Self {
        match code {
            ErrorCode::ConnectionFailed => Self::ConnectionFailed,
            ErrorCode::Timeout => Self::Timeout,
            ErrorCode::ToolNotFound => Self::ToolNotFound,
            ErrorCode::InvalidParameters => Self::InvalidParameters,
            ErrorCode::ServerError => Self::ServerError,
            ErrorCode::TransportError => Self::TransportError,
            ErrorCode::NotConnected => Self::NotConnected,
            ErrorCode::ProtocolError => Self::ProtocolError,
            ErrorCode::ConfigError => Self::ConfigError,
            ErrorCode::SchemaConversionError => Self::SchemaConversionError,
            ErrorCode::ResourceNotFound => Self::ResourceNotFound,
            ErrorCode::PromptNotFound => Self::PromptNotFound,
            ErrorCode::SessionError => Self::SessionError,
            ErrorCode::Cancelled => Self::Cancelled,
            ErrorCode::Misuse => Self::Misuse,
            ErrorCode::Internal => Self::Internal,
            _ => Self::Internal,
        }
    }
}

/// What an event is. Ignore kinds that you do not know.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EventKind {
    /// A call has ended; there is exactly one for each. The JSON is its result or its error.
    Completion = 1,
    /// Something happened. The JSON is `{type, serverName, params}`.
    Notification = 2,
    /// A question, with JSON of the same shape. Answer with the operation `respond` on its
    /// `request` handle, and then close that handle. Closing it unanswered declines.
    Request = 3,
    /// The answer to `request` is no longer wanted. Its handle must still be closed.
    Withdrawn = 4,
}

/// One entry of a queue.
#[derive(Debug, Clone)]
pub struct Event {
    /// What it is.
    pub kind: EventKind,
    /// How a call ended; `Ok` for other kinds.
    pub status: Status,
    /// The handle of the object that it comes from. No reference comes with it.
    pub source: Handle,
    /// The call that it ends or that caused it, or 0.
    pub call: u64,
    /// The request that it brings or withdraws, or 0.
    pub request: Handle,
    /// As its kind describes.
    pub json: Json,
}
