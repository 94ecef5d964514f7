//! What a caller may say about a server. In JSON the names are camelCase and times are milliseconds.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

use super::{AuthOptions, UserOptions};
use crate::json::Object;
use crate::limits::DEEPEST;
use crate::options::field::{millis, or_default};
use crate::{Error, ErrorCode, Json, Limits, Result};

const SHORTEST_KEY: usize = 32;

/// A server's identity and bounds.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object with a name")]
#[non_exhaustive]
pub struct ServerOptions {
    /// The name that clients are told.
    pub name: String,
    /// The version that clients are told. `1.0.0`.
    pub version: Option<String>,
    /// What the server is, for people.
    pub description: Option<String>,
    /// How to use the server, for a model.
    pub instructions: Option<String>,
    /// A secret of 32 bytes or more that signs round-trip state. Replicas must share it. Random.
    pub state_key: Option<String>,
    /// Bounds on what clients may send and hold.
    #[serde(deserialize_with = "or_default")]
    pub limits: ServerLimits,
    /// An identity provider. With it or with `users`, each HTTP request must bear some user's token.
    pub auth: Option<AuthOptions>,
    /// Users by name, each with a bearer token of their own.
    #[serde(deserialize_with = "or_default")]
    pub users: BTreeMap<String, UserOptions>,
}

impl ServerOptions {
    /// Default options.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let limits = &self.limits;
        let counts =
            [limits.max_message_bytes, limits.max_calls, limits.max_sessions, limits.max_connections];
        let problem = if self.name.is_empty() {
            "a server needs a name".to_owned()
        } else if self.state_key.as_ref().is_some_and(|key| key.len() < SHORTEST_KEY) {
            format!("stateKey must be at least {SHORTEST_KEY} bytes long")
        } else if !(1..=DEEPEST).contains(&limits.max_depth) {
            format!("limits.maxDepth must be from 1 to {DEEPEST}")
        } else if counts.contains(&0) {
            "limits: maxMessageBytes, maxCalls, maxSessions and maxConnections must be at least 1".to_owned()
        } else if limits.max_calls_per_user == 0 || limits.max_rate_per_user == 0 {
            "limits: maxCallsPerUser and maxRatePerUser must be at least 1".to_owned()
        } else if [limits.max_tasks, limits.max_tasks_per_user, limits.max_task_bytes].contains(&0) {
            "limits: maxTasks, maxTasksPerUser and maxTaskBytes must be at least 1".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorCode::ConfigError, problem))
    }

    pub(super) fn identity(&self) -> Json {
        Object::new()
            .text("name", &self.name)
            .text("version", self.version.as_deref().unwrap_or("1.0.0"))
            .optional("description", self.description.as_ref().map(Json::of).as_ref())
            .finish()
    }
}

impl fmt::Debug for ServerOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerOptions")
            .field("name", &self.name)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}

/// Bounds on what clients may send and hold. A refusal names the field.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ServerLimits {
    /// One line or HTTP body. 16 MiB.
    pub max_message_bytes: usize,
    /// Levels of JSON nesting in a message. 200, and at most 1,000.
    pub max_depth: usize,
    /// Requests in flight from all clients together, listening ones included. 4,096.
    pub max_calls: usize,
    /// Requests in flight from one user, listening ones included. 256.
    pub max_calls_per_user: usize,
    /// Requests a second from one user, who may send that many at once. 1,000.
    pub max_rate_per_user: usize,
    /// Items on one page of a list. By default a list has one page.
    pub page_size: Option<NonZeroUsize>,
    /// Handshake-era sessions on one HTTP address. 1,024.
    pub max_sessions: usize,
    /// Open connections on one HTTP address. More wait to be accepted. 4,096.
    pub max_connections: usize,
    /// How long an HTTP session may go without an open request or stream. 30 minutes.
    #[serde(deserialize_with = "session_timeout")]
    pub session_timeout: Duration,
    /// How long running calls get after `stop` or the end of input. 10 s.
    #[serde(deserialize_with = "stop_timeout")]
    pub stop_timeout: Duration,
    /// Tasks that are running, or whose result has yet to be fetched. 4,096.
    pub max_tasks: usize,
    /// Those of one user. 256.
    pub max_tasks_per_user: usize,
    /// The results of all tasks together, of which one user may have a quarter. 128 MiB.
    pub max_task_bytes: usize,
    /// How long after its start a task is ended and forgotten, unless its client asks for less. 24 hours.
    #[serde(deserialize_with = "task_ttl")]
    pub task_ttl: Duration,
    /// The events kept on one HTTP address for sessions that resume a stream. 32 MiB.
    pub max_replay_bytes: usize,
}

impl Default for ServerLimits {
    fn default() -> Self {
        Self {
            max_message_bytes: 16 << 20,
            max_depth: 200,
            max_calls: 4096,
            max_calls_per_user: 256,
            max_rate_per_user: 1000,
            page_size: None,
            max_sessions: 1024,
            max_connections: 4096,
            session_timeout: Duration::from_secs(30 * 60),
            stop_timeout: Duration::from_secs(10),
            max_tasks: 4096,
            max_tasks_per_user: 256,
            max_task_bytes: 128 << 20,
            task_ttl: Duration::from_secs(24 * 3600),
            max_replay_bytes: 32 << 20,
        }
    }
}

impl ServerLimits {
    pub(super) fn wire(&self) -> Limits {
        Limits { max_message_bytes: self.max_message_bytes, max_depth: self.max_depth, ..Limits::default() }
    }
}

fn session_timeout<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Ok(millis::deserialize(deserializer)?.unwrap_or(ServerLimits::default().session_timeout))
}

fn task_ttl<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Ok(millis::deserialize(deserializer)?.unwrap_or(ServerLimits::default().task_ttl))
}

/// Here alone zero is not the default: it gives running calls no time.
fn stop_timeout<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let Some(written) = Option::<Value>::deserialize(deserializer)? else {
        return Ok(ServerLimits::default().stop_timeout);
    };
    Ok(millis::deserialize(written).map_err(de::Error::custom)?.unwrap_or_default())
}

/// Where to listen for HTTP, and whom to let in.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct HttpOptions {
    /// The address or name to bind. `127.0.0.1`.
    pub host: Option<String>,
    /// The port. With 0, the default, the system picks a free one.
    #[serde(deserialize_with = "or_default")]
    pub port: u16,
    /// The endpoint's path. `/mcp`.
    pub path: Option<String>,
    /// The bearer token that every request must carry. Off loopback, a server without users needs one.
    pub token: Option<String>,
    /// Names to accept in `Host`, on any port, besides the loopback ones.
    /// Off loopback, none means all. So does `*`.
    #[serde(deserialize_with = "or_default")]
    pub allowed_hosts: Vec<String>,
    /// Web origins to accept and to answer with CORS headers, such as `https://app.example.com`.
    #[serde(deserialize_with = "or_default")]
    pub allowed_origins: Vec<String>,
    /// A PEM file with the certificate chain to serve HTTPS with. It is read again when it changes.
    pub tls_cert: Option<PathBuf>,
    /// A PEM file with that certificate's private key.
    pub tls_key: Option<PathBuf>,
}

impl fmt::Debug for HttpOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpOptions")
            .field("host", &self.host)
            .field("port", &self.port)
            .finish_non_exhaustive()
    }
}
