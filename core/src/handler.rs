//! What the engine tells and asks the program that embeds it.

use std::fmt;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorCode, Json, Limits, Result};

/// Receives a client's events and answers its requests.
pub trait Handler: Send + Sync + 'static {
    /// Takes an event. This runs on the connection's reader, so it must not block.
    /// An error means that events are piling up unread, and ends that connection.
    fn notify(&self, _from: &Source, _event: Event) -> Result<()> {
        Ok(())
    }

    /// Answers a request of a kind listed in `handles`. Timeouts pause until it has;
    /// the future is dropped if the request is withdrawn.
    fn answer(&self, _from: &Source, request: Request) -> BoxFuture<'static, Result<Json>> {
        Box::pin(std::future::ready(Err(request.unhandled())))
    }

    /// Whether calls are made for several people. No question is then guessed to belong to a call, and
    /// a server's log message also comes whole, as a notification. What the transport does not tie to a
    /// call goes to the client's handler.
    #[doc(hidden)]
    fn serves_several(&self) -> bool {
        false
    }
}

impl fmt::Debug for dyn Handler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Handler")
    }
}

/// The client that an event or request comes from.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Source {
    /// Its [`id`](crate::Client::id).
    pub id: u64,
    /// Its server's name.
    pub name: String,
    /// Its limits.
    pub limits: Limits,
    /// The user whose instance it is, if its entry has `perUser`.
    pub user: Option<String>,
    pub(crate) namespace: String,
}

impl Source {
    /// A pool that speaks for itself. No client has this id, or an empty name.
    pub(crate) fn pool() -> Self {
        Self { id: 0, name: String::new(), limits: Limits::default(), user: None, namespace: String::new() }
    }
}

/// Something that happened.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// The particulars, as each kind describes them.
    pub params: Json,
}

/// The kinds of [`Event`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum EventKind {
    /// `{level, message, details?}`, from the engine or the server.
    Log,
    /// `{progressToken, progress, total?, message?}`.
    Progress,
    /// `{uri}`.
    ResourceUpdated,
    /// The tool list changed.
    ToolListChanged,
    /// The resource list changed.
    ResourceListChanged,
    /// The prompt list changed.
    PromptListChanged,
    /// `{state, error?}`.
    StateChanged,
    /// `{method, params}` of any other notification.
    Notification,
    /// `{added, changed, removed, errors}`: what a pool made of an edit to a config file that it watches.
    ConfigChanged,
}

impl EventKind {
    /// Whether such events may be dropped when too many wait.
    #[doc(hidden)]
    pub fn droppable(self) -> bool {
        matches!(self, Self::Log | Self::Progress)
    }
}

/// A question for the host.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// What is asked.
    pub kind: RequestKind,
    /// The particulars, as each kind describes them.
    pub params: Json,
}

impl Request {
    pub(crate) fn unhandled(&self) -> Error {
        Error::new(ErrorCode::Cancelled, format!("nothing handles {} requests", Json::of(&self.kind)))
    }
}

/// What a host can take care of. Some entries only qualify another, and are never asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum RequestKind {
    /// The params of `elicitation/create`, answered with `{action, content?}`.
    Elicitation,
    /// Elicitations may also be in URL mode.
    UrlElicitation,
    /// The params of `sampling/createMessage`, answered with its result.
    Sampling,
    /// Sampling requests may also offer tools.
    SamplingTools,
    /// `{toolName, arguments, meta?, tool}`. Only `true` lets the call go ahead.
    Approval,
    /// `{toolName, arguments, meta?}`, answered with `null` or `{arguments}`.
    BeforeCall,
    /// `{toolName, arguments, meta?}` with `result` or `error`, answered with `null` or `{result}`.
    AfterCall,
    /// `{url, redirectUri, serverName}`: an OAuth authorization URL for the user to visit. Answered with
    /// the URL that the browser ended at, with `null` to leave that to our listener, or `false` to decline.
    /// The device flow adds a `userCode` to show, and has no redirect.
    SignIn,
    /// `{operation: "get", key}`, answered with a string or `null`, or `{operation: "set", key, value}`.
    TokenStore,
    /// Progress events are wanted for every call.
    Progress,
    /// Log events are wanted at every level, `debug` and the server's own included.
    Log,
    /// `{texts}`, answered with a list of numbers for each text. A pool asks this to search by meaning.
    Embed,
}

/// How severe a log message is. More severe levels compare greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "these are syslog's levels")]
pub enum Level {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}
