//! The one error type of every layer and every language.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::json::{Json, Object};

/// A result whose error is [`Error`] unless stated.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of failure an [`Error`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum ErrorCode {
    /// The server could not be started or reached, or the handshake failed.
    ConnectionFailed,
    /// A time limit passed.
    Timeout,
    /// The server has no such tool, or a filter hides it.
    ToolNotFound,
    /// The parameters were refused.
    InvalidParameters,
    /// The server answered with a JSON-RPC error.
    ServerError,
    /// A message could not be carried.
    TransportError,
    /// There is no connection, or it ended.
    NotConnected,
    /// The peer broke the protocol or a limit.
    ProtocolError,
    /// Options or a config file cannot be used.
    ConfigError,
    /// A schema could not be converted.
    SchemaConversionError,
    /// The server has no such resource.
    ResourceNotFound,
    /// The server has no such prompt.
    PromptNotFound,
    /// The HTTP session was lost and could not be renewed.
    SessionError,
    /// The caller, or a policy acting for it, gave the call up.
    Cancelled,
    /// The library was called wrongly, as with a closed handle.
    Misuse,
    /// A fault in this library.
    Internal,
}

/// What failed, where, and why. It serialises as the bindings' `MCPError.toJSON()`.
#[derive(Debug, Clone, Serialize, Deserialize, thiserror::Error)]
#[serde(transparent)]
#[error("{}", .0.message)]
pub struct Error(Arc<Fields>);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "name", rename = "MCPError", rename_all = "camelCase")]
struct Fields {
    message: String,
    code: ErrorCode,
    details: Option<Json>,
    server_name: Option<String>,
    tool_name: Option<String>,
    #[serde(skip)]
    delivery: Option<Delivery>,
    /// The `error` that an OAuth issuer answered with.
    #[serde(skip)]
    oauth_code: Option<String>,
}

/// What is known of a request that got no answer. Callers see it as the `outcome` in an error's details.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Delivery {
    NotSent,
    Unknown,
}

impl Delivery {
    pub(crate) fn mark(self, error: Error) -> Error {
        error.with_detail("outcome", &self).edit(|fields| fields.delivery = Some(self))
    }

    pub(crate) fn is_marked_on(self, error: &Error) -> bool {
        error.0.delivery == Some(self)
    }
}

/// Errors are equal if they say the same, so that one survives a trip through JSON.
impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        Json::of(self) == Json::of(other)
    }
}

impl Error {
    /// An error with no details.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self(Arc::new(Fields {
            message: message.into(),
            code,
            details: None,
            server_name: None,
            tool_name: None,
            delivery: None,
            oauth_code: None,
        }))
    }

    /// The kind of failure.
    pub fn code(&self) -> ErrorCode {
        self.0.code
    }

    /// The text for a person.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Facts for a program. For a JSON-RPC error this is the server's error object.
    pub fn details(&self) -> Option<&Json> {
        self.0.details.as_ref()
    }

    /// The server concerned.
    pub fn server_name(&self) -> Option<&str> {
        self.0.server_name.as_deref()
    }

    /// The tool concerned.
    pub fn tool_name(&self) -> Option<&str> {
        self.0.tool_name.as_deref()
    }

    /// Replaces the details.
    #[must_use]
    pub fn with_details(self, details: Json) -> Self {
        self.edit(|fields| fields.details = Some(details))
    }

    /// Sets one member of the details.
    #[must_use]
    pub fn with_detail(self, key: &str, value: &(impl Serialize + ?Sized)) -> Self {
        let others = self.details().map_or_else(Object::new, |details| Object::without(details, &[key]));
        self.with_details(others.value(key, value).finish())
    }

    /// Replaces the code.
    #[must_use]
    pub fn with_code(self, code: ErrorCode) -> Self {
        self.edit(|fields| fields.code = code)
    }

    /// Replaces the message.
    #[must_use]
    pub fn with_message(self, message: impl Into<String>) -> Self {
        self.edit(|fields| fields.message = message.into())
    }

    /// Puts what was being done in front of the message.
    #[must_use]
    pub fn context(self, doing: impl fmt::Display) -> Self {
        self.edit(|fields| fields.message = format!("{doing}: {}", fields.message))
    }

    /// Names the server.
    #[must_use]
    pub fn on_server(self, name: impl Into<String>) -> Self {
        self.edit(|fields| fields.server_name = Some(name.into()))
    }

    /// Names the tool.
    #[must_use]
    pub fn on_tool(self, name: impl Into<String>) -> Self {
        self.edit(|fields| fields.tool_name = Some(name.into()))
    }

    pub(crate) fn with_oauth_code(self, code: &str) -> Self {
        self.with_detail("oauthError", code).edit(|fields| fields.oauth_code = Some(code.to_owned()))
    }

    pub(crate) fn oauth_code(&self) -> Option<&str> {
        self.0.oauth_code.as_deref()
    }

    fn edit(mut self, change: impl FnOnce(&mut Fields)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }
}

/// The message of an error's innermost cause.
pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
