//! The wording of the bindings' error factories, such as `createTimeoutError`.

use serde::Deserialize;

use crate::{Error, ErrorCode};

/// A factory's name and arguments. Details that the caller gives stay in the caller's language.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StockError {
    factory: Factory,
    /// The message, operation or tool, as the factory takes it.
    subject: Option<String>,
    server_name: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Factory {
    Connection,
    Timeout,
    ToolNotFound,
    InvalidParameters,
    Server,
    NotConnected,
    Config,
    SchemaConversion,
}

impl From<StockError> for Error {
    fn from(StockError { factory, subject, server_name }: StockError) -> Self {
        let text = subject.as_deref().unwrap_or_default();
        let server = server_name.as_deref().unwrap_or_default();
        let about_tool = |code, what| Self::new(code, format!("{what}: {text}")).on_tool(text);
        let error = match factory {
            Factory::Connection => {
                Self::new(ErrorCode::ConnectionFailed, format!("Failed to connect to MCP server: {server}"))
                    .with_detail("cause", &subject)
            }
            Factory::Timeout => Self::new(ErrorCode::Timeout, format!("Operation timed out: {text}"))
                .with_detail("operation", text),
            Factory::ToolNotFound => {
                about_tool(ErrorCode::ToolNotFound, "Tool not found").with_detail("toolName", text)
            }
            Factory::InvalidParameters => {
                about_tool(ErrorCode::InvalidParameters, "Invalid parameters for tool")
            }
            Factory::Server => Self::new(ErrorCode::ServerError, text),
            Factory::NotConnected => Self::new(ErrorCode::NotConnected, "Not connected to MCP server"),
            Factory::Config => Self::new(ErrorCode::ConfigError, text),
            Factory::SchemaConversion => {
                about_tool(ErrorCode::SchemaConversionError, "Failed to convert schema for tool")
            }
        };
        match server_name {
            Some(name) => error.on_server(name),
            None => error,
        }
    }
}
