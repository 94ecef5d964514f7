//! One engine for the Model Context Protocol: client, pool, config, schemas, agent tools and server.
//!
//! A [`Client`] speaks to one server and a [`Pool`] to many, which [`config`] reads from files.
//! [`tools`] puts a pool in front of a model, [`server`] hosts your own tools, and [`gateway`] serves a pool
//! as one server. Payloads are [`Json`], and every failure is an [`Error`].
//!
//! Items that are hidden from this reference serve the bindings, and may change in any release.

#[doc(hidden)]
pub mod agent;
pub mod auth;
mod backoff;
mod catalog;
mod channel;
mod client;
pub mod config;
mod decode;
mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
pub mod gateway;
mod handler;
mod hex;
#[doc(hidden)]
pub mod interop;
pub mod json;
mod limits;
mod link;
mod member;
mod network;
mod options;
mod per_process;
mod pool;
pub mod schema;
mod search;
mod secrets;
pub mod server;
mod session;
#[doc(hidden)]
pub mod sys;
mod tasks;
pub mod tools;
pub mod trace;
mod transport;
mod uri_template;
mod wire;

pub use catalog::Listing;
pub use channel::{Channel, Connector};
pub use client::Client;
pub use error::{Error, ErrorCode, Result};
pub use handler::{Event, EventKind, Handler, Level, Request, RequestKind, Source};
pub use json::Json;
pub use limits::Limits;
pub use member::State;
#[doc(hidden)]
pub use options::declared::{CALLBACKS, names as option_names};
pub use options::{
    AllowedTool, CatalogCache, ClientOptions, HttpConfig, HttpTransport, Policy, Root, SecretList, SecretMap,
    ServerConfig, StdioConfig, ToolOutput,
};
#[doc(hidden)]
pub use per_process::PerProcess;
pub use pool::{ApprovalRule, ConfigWatch, Pool, PoolOptions, ServerStatus};
pub use session::{CallOptions, Handshake};
pub use wire::Revision;

#[cfg(doctest)]
#[doc = include_str!("../../docs/rust.md")]
struct Manual;
