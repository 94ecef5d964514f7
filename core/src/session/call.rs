//! One call: what it asks, what it may set for itself, and the time that it has.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use http::HeaderMap;
use serde::Deserialize;
use tokio::sync::watch;

use super::activity::Hold;
use super::setup::Setup;
use crate::json::Object;
use crate::link::Host;
use crate::options::field::{millis, or_default};
use crate::{Error, ErrorCode, Handler, Json, Level, Result, SecretMap};

/// Longer than any process lives, and far from overflowing a clock.
const FOR_EVER: Duration = Duration::from_secs(20 * 365 * 86_400);

/// Options for one call. In JSON the names are camelCase and times are milliseconds.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallOptions {
    /// Replaces the client's `timeout`.
    #[serde(with = "millis")]
    pub timeout: Option<Duration>,
    /// Replaces the client's `maxTotalTimeout`.
    #[serde(with = "millis")]
    pub max_total_timeout: Option<Duration>,
    /// HTTP headers, over the configured ones.
    pub headers: SecretMap,
    /// Members for the request's `_meta`.
    pub meta: Option<Json>,
    /// Whether progress is passed on as events.
    #[serde(deserialize_with = "or_default")]
    pub progress: bool,
    /// Whether a tool's arguments come from a model, and are put right against its schema as last listed.
    /// A pool, the gateway and agent tools always do this.
    #[serde(deserialize_with = "or_default")]
    pub repair_arguments: bool,
    /// Takes the events and requests that this call causes, in place of the client's handler.
    #[serde(skip)]
    pub handler: Option<Arc<dyn Handler>>,
    #[serde(skip)]
    pub(crate) relay: Option<Arc<Relay>>,
    /// The level to ask for, where each request states its own and the client's options have none.
    #[serde(skip)]
    pub(crate) log_level: Option<Level>,
    #[serde(skip)]
    pub(crate) tasking: Option<Arc<Tasking>>,
}

impl CallOptions {
    /// Whether the server may answer this caller differently from others.
    pub(crate) fn is_personal(&self) -> bool {
        !self.headers.0.is_empty() || self.meta.is_some()
    }
}

/// One round of somebody else's call. A stateless server's `input_required` is returned, not followed.
#[derive(Debug)]
pub(crate) struct Relay {
    /// What that caller can be asked for.
    pub capabilities: Json,
    /// The `inputResponses` and `requestState` of this round.
    pub continuation: Json,
}

/// What a request has to do with a task.
#[derive(Debug)]
pub(crate) enum Tasking {
    /// It asks for one with this `{ttl?}`, and does not wait for it.
    Start(Json),
    /// It stays open for the task with this id, whose questions are therefore its own.
    Await(String),
    /// It makes one whose progress goes on under its first request's id, which is noted here.
    Follow(AtomicU64),
}

/// Told when a `subscriptions/listen` is acknowledged, with what was granted, or refused.
pub(crate) type Acknowledgement = watch::Sender<Option<Result<Json>>>;

/// What a caller adds to its requests, for which the server may answer it differently from others.
/// Few calls have any, so it is kept out of the state that every call moves about.
pub(crate) struct Personal {
    pub headers: HeaderMap,
    pub meta: Option<Json>,
}

impl Personal {
    fn of(options: &CallOptions) -> Result<Option<Arc<Self>>> {
        if !options.is_personal() {
            return Ok(None);
        }
        if options.meta.as_ref().is_some_and(|meta| !meta.is_object()) {
            return Err(Error::new(ErrorCode::InvalidParameters, "meta must be an object"));
        }
        let headers = options.headers.to_headers();
        let headers = headers.map_err(|error| error.with_code(ErrorCode::InvalidParameters))?;
        Ok(Some(Arc::new(Self { headers, meta: options.meta.clone() })))
    }
}

/// One call in progress, which may take several requests.
#[derive(Clone)]
pub(crate) struct Call {
    pub host: Host,
    pub idle: Duration,
    pub total: Duration,
    /// When `total` runs out, on the host's clock.
    pub ends: Duration,
    pub personal: Option<Arc<Personal>>,
    pub progress: bool,
    pub listen: Option<Acknowledgement>,
    pub relay: Option<Arc<Relay>>,
    pub log_level: Option<Level>,
    pub tasking: Option<Arc<Tasking>>,
    /// Keeps the server from being stopped for idleness.
    pub _hold: Option<Arc<Hold>>,
}

impl Call {
    pub(crate) fn new(setup: &Setup, options: &CallOptions) -> Result<Self> {
        Ok(Self {
            personal: Personal::of(options)?,
            progress: options.progress,
            relay: options.relay.clone(),
            log_level: options.log_level,
            tasking: options.tasking.clone(),
            host: setup.host.for_call(options.handler.clone()),
            ..Self::timed(setup, options.timeout, options.max_total_timeout)
        })
    }

    /// A call with these limits, or else the client's.
    pub(crate) fn timed(setup: &Setup, idle: Option<Duration>, total: Option<Duration>) -> Self {
        let idle = idle.unwrap_or_else(|| setup.options.request_timeout());
        let total = total.or(setup.options.max_total_timeout).unwrap_or(idle.saturating_mul(10));
        Self::limited(setup.host.clone(), idle, total)
    }

    /// A call of the engine's own, with the client's `timeout`.
    pub(crate) fn routine(setup: &Setup) -> Self {
        let timeout = setup.options.request_timeout();
        Self::limited(setup.host.clone(), timeout, timeout)
    }

    /// A call that something else bounds, or that is meant to stay open.
    pub(crate) fn unlimited(setup: &Setup) -> Self {
        Self::limited(setup.host.clone(), FOR_EVER, FOR_EVER)
    }

    fn limited(host: Host, idle: Duration, total: Duration) -> Self {
        let (idle, total) = (idle.min(FOR_EVER), total.min(FOR_EVER));
        let ends = host.clock().now() + total;
        Self {
            host,
            idle,
            total,
            ends,
            personal: None,
            progress: false,
            listen: None,
            relay: None,
            log_level: None,
            tasking: None,
            _hold: None,
        }
    }

    pub(crate) fn is_personal(&self) -> bool {
        // A gateway passes each caller's trace context on, and must not fetch a list anew for that.
        let is_only_context = |meta: &Json| {
            let members = meta.members();
            !members.is_empty() && members.iter().all(|(key, _)| crate::trace::is_context(key))
        };
        let Some(personal) = &self.personal else { return false };
        !(personal.headers.is_empty() && personal.meta.as_ref().is_some_and(is_only_context))
    }

    pub(crate) fn headers(&self) -> HeaderMap {
        self.personal.as_ref().map(|personal| personal.headers.clone()).unwrap_or_default()
    }

    pub(crate) fn meta(&self) -> Option<&Json> {
        self.personal.as_ref()?.meta.as_ref()
    }

    pub(crate) fn task_to_start(&self) -> Option<&Json> {
        if let Tasking::Start(wish) = self.tasking.as_deref()? { Some(wish) } else { None }
    }

    /// Awaits the host, whose time is not charged to the call.
    pub(crate) async fn uncharged<T>(&mut self, asking: impl Future<Output = T>) -> T {
        let asked = self.host.clock().now();
        let answer = asking.await;
        self.ends += self.host.clock().now().saturating_sub(asked);
        answer
    }

    /// Waits for something other than the server's answer, as long as for that.
    pub(crate) async fn within_timeout<T>(&self, waiting: impl Future<Output = T>) -> Option<T> {
        let clock = self.host.clock();
        tokio::select! {
            biased;
            value = waiting => Some(value),
            () = clock.sleep_until(self.ends.min(clock.now() + self.idle)) => None,
        }
    }

    /// The limit that ends a wait with no progress.
    pub(crate) fn first_limit(&self) -> TimeLimit {
        if self.total < self.idle { TimeLimit::Total } else { TimeLimit::Idle }
    }

    pub(crate) fn timed_out(&self, method: &str, limit: TimeLimit) -> Error {
        let (name, time) = match limit {
            TimeLimit::Idle => ("timeout", self.idle),
            TimeLimit::Total => ("maxTotalTimeout", self.total),
        };
        let message = format!("Request timeout: {method} ({name} is {} ms)", time.as_millis());
        Error::new(ErrorCode::Timeout, message).with_detail("method", method).with_detail("limit", name)
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum TimeLimit {
    Idle,
    Total,
}

/// A call to a tool, with any members of its params that are neither of the two.
pub(crate) struct ToolCall<'a> {
    pub name: &'a str,
    pub arguments: Json,
    pub extra: Json,
}

/// A request before the terms have shaped it.
pub(crate) struct Outbound<'a> {
    pub method: &'a str,
    /// For `tools/call`, whose `params` then hold only the rest.
    pub tool: Option<&'a ToolCall<'a>>,
    pub params: &'a Json,
    /// `Mcp-Param-*`.
    pub mirrored: Option<&'a HeaderMap>,
}

impl<'a> Outbound<'a> {
    pub(crate) fn new(method: &'a str, params: &'a Json) -> Self {
        Self { method, tool: None, params, mirrored: None }
    }

    pub(crate) fn tool_call(tool: &'a ToolCall<'a>, mirrored: Option<&'a HeaderMap>) -> Self {
        Self { method: "tools/call", tool: Some(tool), params: &tool.extra, mirrored }
    }

    pub(super) fn add_params(&self, mut members: Object) -> Object {
        if let Some(tool) = self.tool {
            members = members.text("name", tool.name).raw("arguments", &tool.arguments);
        }
        members.extend(self.params)
    }

    /// An opening request is never cancelled, and has no progress.
    pub(super) fn is_opening(&self) -> bool {
        matches!(self.method, "initialize" | "server/discover")
    }
}
