//! One engine for the Model Context Protocol: client, pool, config, schemas, agent tools and server.

pub mod config;
pub mod agent;
mod error;
mod host;
pub mod json;
mod limits;
mod options;
pub mod schema;
mod transport;
mod wire;

pub use error::{Error, ErrorCode, Result};
pub use host::{Event, EventKind, Handler, Level, Request, RequestKind, Source};
pub use json::Json;
pub use limits::Limits;
pub use options::{
    AllowedTool, ClientOptions, HttpConfig, HttpTransport, Policy, Root, SecretMap, ServerConfig,
    StdioConfig, ToolOutput,
};
pub use transport::{Channel, Connector};
pub use wire::Revision;
