//! Finds the span of a client's call from within that call, so that an untraced one carries nothing.

use std::cell::Cell;

use tracing::Instrument;

use super::span::{Network, Span};
use crate::json::Object;
use crate::wire::Id;
use crate::{Json, Result, Revision};

/// W3C's keys, which the protocol reserves in `_meta`.
const CONTEXT_KEYS: [&str; 3] = ["traceparent", "tracestate", "baggage"];

tokio::task_local! {
    static CURRENT: Current;
}

struct Current {
    span: Span,
    /// It is a host's, and still waits for the call that it is about.
    on_offer: Cell<bool>,
}

/// What a span says about a call.
pub(crate) struct Traced<'a> {
    pub method: &'a str,
    /// Its tool, prompt or URI.
    pub subject: Option<&'a str>,
    pub arguments: Option<&'a Json>,
    pub network: Network<'a>,
}

/// Ends a span whose call is dropped.
struct Unfinished(Span);

impl Drop for Unfinished {
    fn drop(&mut self) {
        self.0.abandon(None);
    }
}

impl Span {
    /// Runs a host's operation. Its first call of this span's method, however deep, fills the span in.
    pub async fn cover(self, operation: impl Future<Output = Result<Json>>) -> Result<Json> {
        let outcome = CURRENT.scope(Current { span: self.clone(), on_offer: true.into() }, operation).await;
        self.settle(outcome.as_ref().map(Some));
        outcome
    }

    fn settle(&self, outcome: Result<Option<&Json>, &crate::Error>) {
        match outcome {
            _ if self.has_ended() => {}
            Ok(result) => self.succeed(result),
            Err(error) => self.fail(error),
        }
    }
}

/// Runs a call in a span, if the host has offered one or a subscriber wants one. The call is pinned by
/// its caller, or this future would hold a second copy of it.
pub(crate) async fn as_client<T: std::any::Any>(
    about: Traced<'_>,
    call: impl Future<Output = Result<T>> + Unpin,
) -> Result<T> {
    let claim = |current: &Current| {
        (current.span.method() == about.method && current.on_offer.take()).then(|| current.span.clone())
    };
    let offered = CURRENT.try_with(claim).ok().flatten();
    let Some(span) = offered.or_else(|| Span::is_wanted().then(|| Span::client(about.method, about.subject)))
    else {
        return call.await;
    };
    Box::pin(async move {
        span.set_subject(about.subject);
        span.set_network(about.network);
        about.arguments.inspect(|arguments| span.set_arguments(arguments));
        let _unfinished = Unfinished(span.clone());
        let current = Current { span: span.clone(), on_offer: false.into() };
        let outcome = CURRENT.scope(current, call).instrument(span.traced().clone()).await;
        span.settle(outcome.as_ref().map(|result| (result as &dyn std::any::Any).downcast_ref()));
        outcome
    })
    .await
}

/// Adds the current call's trace context to a request's `_meta`, unless the caller has `given` that key.
#[inline]
pub(crate) fn add_context(meta: Object, given: Option<&Json>) -> Object {
    let Ok(span) = CURRENT.try_with(|current| current.span.clone()) else { return meta };
    span.with_context(|context| {
        let missing = context.iter().filter(|(key, _)| given.is_none_or(|given| given.get(key).is_none()));
        missing.fold(meta, |meta, (key, value)| meta.text(key, value))
    })
}

/// Notes a request that is being sent. A call may also send others, such as for the list of tools.
#[inline]
pub(crate) fn note_request(method: &str, id: u64, revision: Revision) {
    let _ = CURRENT.try_with(|Current { span, .. }| {
        if span.method() == method {
            Id::new(Json::of(&id)).inspect(|id| span.set_id(id));
            span.set_revision(revision);
        }
    });
}

/// Whether a call made now would send a trace context of its own, in place of one that it relays.
pub(crate) fn propagates() -> bool {
    super::PROPAGATOR.get().is_some() && Span::is_wanted()
}

/// Whether a member of `_meta` is trace context, which says nothing of who is asking.
pub(crate) fn is_context(key: &str) -> bool {
    CONTEXT_KEYS.contains(&key)
}
