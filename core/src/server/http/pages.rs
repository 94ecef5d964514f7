//! What an operator asks a server that has a [`Monitor`]: `/healthz`, `/readyz` and `/metrics`.

use axum_core::body::Body;
use axum_core::response::Response;
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};

use super::endpoint::Site;

/// Watches a server for its operator. Its methods must not block.
#[doc(hidden)]
pub trait Monitor: Send + Sync + 'static {
    /// Whether the service can take calls.
    fn is_ready(&self) -> bool;

    /// The metrics, in Prometheus's text format.
    fn metrics(&self, sessions: usize, in_flight: usize) -> String;

    /// A request was turned away before the service saw it, with this HTTP status.
    fn refused(&self, user: Option<&str>, status: u16, why: &str);
}

impl Site {
    /// The page that the request asks for, if it is one of these. Probes name a machine by its address,
    /// so `Host` is not checked for them.
    pub(super) async fn page(&self, monitor: &dyn Monitor, head: &Parts) -> Option<Response> {
        if !matches!(head.method, Method::GET | Method::HEAD) {
            return None;
        }
        Some(match head.uri.path() {
            "/healthz" => text(StatusCode::OK, "ok\n".to_owned()),
            "/readyz" => match Box::pin(self.readiness(monitor)).await {
                Ok(()) => text(StatusCode::OK, "ready\n".to_owned()),
                Err(why) => text(StatusCode::SERVICE_UNAVAILABLE, format!("{why}\n")),
            },
            "/metrics" if self.gate.is_operator(&head.headers) => {
                let metrics = monitor.metrics(self.sessions.count(), self.engine.in_flight());
                let mut response = text(StatusCode::OK, metrics);
                let kind = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
                response.headers_mut().insert(CONTENT_TYPE, kind);
                response
            }
            "/metrics" => {
                let mut response =
                    text(StatusCode::UNAUTHORIZED, "metrics need the operator's token\n".to_owned());
                response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
                response
            }
            _ => return None,
        })
    }

    async fn readiness(&self, monitor: &dyn Monitor) -> Result<(), String> {
        if self.run.draining.is_cancelled() {
            return Err("stopping".to_owned());
        }
        self.engine.callers().check_issuer().await?;
        if monitor.is_ready() { Ok(()) } else { Err("not ready".to_owned()) }
    }
}

fn text(status: StatusCode, body: String) -> Response {
    let mut response = Response::new(Body::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}
