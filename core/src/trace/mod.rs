//! Spans for requests, by OpenTelemetry's semantic conventions for MCP.
//!
//! Each request that a [`Client`](crate::Client) makes is a [`tracing`] span named `mcp.client`, and each
//! that a [`Server`](crate::server::Server) takes is one named `mcp.server`, at the level `INFO`. Their
//! `otel.*` fields are those that `tracing-opentelemetry` reads. With no subscriber, none is made.
//!
//! A [`Propagator`] joins the two sides into one trace.

mod calling;
mod span;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::OnceLock;

pub(crate) use self::calling::{Traced, add_context, as_client, is_context, note_request, propagates};
pub(crate) use self::span::Network;
#[doc(hidden)]
pub use self::span::Span;

static PROPAGATOR: OnceLock<Box<dyn Propagator>> = OnceLock::new();

/// Carries trace context between a [`tracing`] span and the strings of a request's `_meta`.
pub trait Propagator: Send + Sync + 'static {
    /// Writes the context of a client's span, such as `traceparent`.
    fn inject(&self, span: &tracing::Span, meta: &mut HashMap<String, String>);

    /// Makes the context that a client sent the parent of a server's span, which has not been entered yet.
    fn extract(&self, span: &tracing::Span, meta: &HashMap<String, String>);
}

/// Sets the propagator of this process. Only the first call does, and it alone returns `true`.
pub fn set_propagator(propagator: impl Propagator) -> bool {
    PROPAGATOR.set(Box::new(propagator)).is_ok()
}
