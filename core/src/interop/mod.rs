//! `indusagi.interop` as a view of `client` and `pool`: phases in place of states, and faults in
//! place of errors. It exists for the bindings; Rust programs use [`Client`](crate::Client) and
//! [`Pool`](crate::Pool).

mod endpoint;
mod fleet;
mod tool_box;

use serde::{Deserialize, Serialize};

pub use self::endpoint::Endpoint;
pub use self::fleet::Fleet;
pub use self::tool_box::{project, unfinished};
pub use crate::catalog::names::qualify;
use crate::json::Object;
use crate::{ClientOptions, Error, ErrorCode, Json};

/// A client's options from an endpoint's config: `{id, kind, …}`.
pub fn client_options(config: &Json, inherit_env: Option<bool>) -> ClientOptions {
    let [id, timeout] = config.pick(["id", "timeout"]);
    let options = Object::new()
        .optional("name", id.as_ref())
        .raw("config", config)
        .optional("timeout", timeout.as_ref());
    ClientOptions::from_json(&options.value("inheritEnv", &inherit_env).finish())
}

/// Where an endpoint is in its life.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// Not opened yet.
    Idle,
    /// Being opened.
    Connecting,
    /// It takes calls.
    Ready,
    /// Its server is being stopped.
    Closing,
    /// It was closed.
    Closed,
    /// It could not connect, or lost its server.
    Faulted,
}

impl Phase {
    /// Whether an endpoint in this phase takes calls.
    pub fn is_usable(self) -> bool {
        self == Self::Ready
    }

    /// Whether an endpoint in this phase has ended for good.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Closed | Self::Faulted)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum FaultKind {
    Transport,
    Protocol,
    Timeout,
    ToolError,
    NotConnected,
    SpawnFailed,
}

/// A failure of an endpoint.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Fault {
    kind: FaultKind,
    message: String,
    cause: Option<Error>,
}

impl Fault {
    fn not_connected(message: String) -> Self {
        Self { kind: FaultKind::NotConnected, message, cause: None }
    }

    /// A timeout has its own kind, whatever was being done.
    fn caused(kind: FaultKind, doing: &str, cause: Error) -> Self {
        let kind = if cause.code() == ErrorCode::Timeout { FaultKind::Timeout } else { kind };
        let message =
            if cause.message().starts_with(doing) { cause.to_string() } else { format!("{doing}: {cause}") };
        Self { kind, message, cause: Some(cause) }
    }
}

/// The fault crosses the boundary as the error's details.
impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let code = fault.cause.as_ref().map_or(ErrorCode::NotConnected, Self::code);
        Self::new(code, &fault.message).with_details(Json::of(&fault))
    }
}
