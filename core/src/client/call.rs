//! What one call may set for itself, and the time that it has.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use serde::Deserialize;
use tokio::sync::watch;

use super::setup::Setup;
use crate::link::Host;
use crate::options::field::{millis, or_default};
use crate::{Error, ErrorCode, Handler, Json, Result, SecretMap};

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
    /// Takes the events and requests that this call causes, in place of the client's handler.
    #[serde(skip)]
    pub handler: Option<Arc<dyn Handler>>,
    #[serde(skip)]
    pub(crate) relay: Option<Arc<Relay>>,
}

/// One round of somebody else's call. A stateless server's `input_required` is returned, not followed.
#[derive(Debug)]
pub(crate) struct Relay {
    /// What that caller can be asked for.
    pub capabilities: Json,
    /// The `inputResponses` and `requestState` of this round.
    pub continuation: Json,
}

/// Told when a `subscriptions/listen` is acknowledged, with what was granted, or refused.
pub(super) type Acknowledgement = watch::Sender<Option<Result<Json>>>;

/// What a caller adds to its requests, for which the server may answer it differently from others.
/// Few calls have any, so it is kept out of the state that every call moves about.
pub(super) struct Personal {
    pub headers: HeaderMap,
    pub meta: Option<Json>,
}

impl Personal {
    fn of(options: &CallOptions) -> Result<Option<Arc<Self>>> {
        if options.headers.0.is_empty() && options.meta.is_none() {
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
pub(super) struct Call {
    pub host: Host,
    pub idle: Duration,
    pub total: Duration,
    /// When `total` runs out, on the host's clock.
    pub ends: Duration,
    pub personal: Option<Arc<Personal>>,
    pub progress: bool,
    pub listen: Option<Acknowledgement>,
    pub relay: Option<Arc<Relay>>,
}

impl Call {
    pub(super) fn new(setup: &Setup, options: &CallOptions) -> Result<Self> {
        let idle = options.timeout.unwrap_or_else(|| setup.options.request_timeout());
        let total =
            options.max_total_timeout.or(setup.options.max_total_timeout).unwrap_or(idle.saturating_mul(10));
        Ok(Self {
            personal: Personal::of(options)?,
            progress: options.progress,
            relay: options.relay.clone(),
            ..Self::limited(setup.host.for_call(options.handler.clone()), idle, total)
        })
    }

    /// A call of the engine's own, with the client's `timeout`.
    pub(super) fn routine(setup: &Setup) -> Self {
        let timeout = setup.options.request_timeout();
        Self::limited(setup.host.clone(), timeout, timeout)
    }

    /// A call that something else bounds, or that is meant to stay open.
    pub(super) fn unlimited(setup: &Setup) -> Self {
        Self::limited(setup.host.clone(), FOR_EVER, FOR_EVER)
    }

    fn limited(host: Host, idle: Duration, total: Duration) -> Self {
        let (idle, total) = (idle.min(FOR_EVER), total.min(FOR_EVER));
        let ends = host.clock().now() + total;
        Self { host, idle, total, ends, personal: None, progress: false, listen: None, relay: None }
    }

    pub(super) fn is_personal(&self) -> bool {
        self.personal.is_some()
    }

    pub(super) fn headers(&self) -> HeaderMap {
        self.personal.as_ref().map(|personal| personal.headers.clone()).unwrap_or_default()
    }

    pub(super) fn meta(&self) -> Option<&Json> {
        self.personal.as_ref()?.meta.as_ref()
    }

    /// Awaits the host, whose time is not charged to the call.
    pub(super) async fn uncharged<T>(&mut self, asking: impl Future<Output = T>) -> T {
        let asked = self.host.clock().now();
        let answer = asking.await;
        self.ends += self.host.clock().now().saturating_sub(asked);
        answer
    }

    /// Waits for something other than the server's answer, as long as for that.
    pub(super) async fn within_timeout<T>(&self, waiting: impl Future<Output = T>) -> Option<T> {
        let clock = self.host.clock();
        tokio::select! {
            biased;
            value = waiting => Some(value),
            () = clock.sleep_until(self.ends.min(clock.now() + self.idle)) => None,
        }
    }

    pub(super) fn timed_out(&self, method: &str, limit: TimeLimit) -> Error {
        let (name, time) = match limit {
            TimeLimit::Idle => ("timeout", self.idle),
            TimeLimit::Total => ("maxTotalTimeout", self.total),
        };
        let message = format!("Request timeout: {method} ({name} is {} ms)", time.as_millis());
        Error::new(ErrorCode::Timeout, message).with_detail("method", method).with_detail("limit", name)
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) enum TimeLimit {
    Idle,
    Total,
}
