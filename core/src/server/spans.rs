//! Opens a span for each request, if a Rust subscriber or a host language wants one.

use http::request::Parts;

use super::Engine;
use super::outlet::Route;
use super::request::Request;
use crate::Json;
use crate::trace::{Network, Span};
use crate::wire::{RpcError, header};

/// Hears of each span's end, with the HTTP request that it came in.
pub(super) type Observer = Box<dyn Fn(&Span, Option<&Parts>) + Send + Sync>;

impl Engine {
    pub(super) fn open_span(&self, request: &Request, route: &Route) -> Option<Span> {
        // Listening lasts as long as the client does, and ends by being cancelled.
        if (self.observer.get().is_none() && !Span::is_wanted()) || request.method == "subscriptions/listen" {
            return None;
        }
        let is_named = header::name_key(&request.method) == Some("name");
        let subject = if is_named { &request.name } else { &request.uri }.as_ref().and_then(Json::text);
        let span = Span::server(&request.method, subject.as_deref(), request.meta.as_ref());
        span.set_id(&request.id);
        span.set_network(match (&route.http, &route.stream) {
            (Some(_), _) => Network::Http(None),
            (None, Some(stream)) if stream.is_pipe() => Network::Pipe,
            _ => Network::Memory,
        });
        request.arguments.as_ref().inspect(|arguments| span.set_arguments(arguments));
        Some(span)
    }

    /// Without an `outcome`, the request was cancelled.
    pub(super) fn end_span(&self, span: &Span, outcome: Option<Result<&Json, &RpcError>>, route: &Route) {
        match outcome {
            Some(Ok(result)) => span.succeed(Some(result)),
            Some(Err(error)) => span.refuse(error),
            None => span.abandon(None),
        }
        self.observer.get().inspect(|observer| observer(span, route.http.as_deref()));
    }
}
