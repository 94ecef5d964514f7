//! The endpoint as an OAuth protected resource: its metadata (RFC 9728), and the challenges that lead
//! a client to it (RFC 6750).

use axum_core::response::Response;
use http::header::{ACCEPT, ACCESS_CONTROL_ALLOW_ORIGIN, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use url::Url;

use super::gate::{Gate, host};
use super::reply::{self, Refusal};
use crate::auth::RESOURCE_METADATA;
use crate::json::Object;
use crate::server::callers::{Callers, Denial};
use crate::wire::header::SESSION_ID;

/// The metadata, if that is what the request asks for.
pub(super) fn metadata(gate: &Gate, callers: &Callers, head: &Parts) -> Option<Response> {
    let auth = callers.auth().filter(|_| head.method == Method::GET)?;
    let is_wanted = match gate.path {
        Some(_) => head.uri.path().starts_with(RESOURCE_METADATA),
        // A mounted endpoint may have been given no other route, so it answers at its own.
        None => {
            let wants_events =
                |accept: &HeaderValue| accept.to_str().is_ok_and(|all| all.contains("text/event-stream"));
            !head.headers.contains_key(SESSION_ID) && !head.headers.get_all(ACCEPT).iter().any(wants_events)
        }
    };
    let (resource, _) = locate(gate, callers, head).filter(|_| is_wanted)?;
    let mut document = Object::new()
        .text("resource", &resource)
        .value("authorization_servers", &[callers.issuer_name().unwrap_or_else(|| auth.issuer.clone())])
        .value("bearer_methods_supported", &["header"]);
    let scopes = callers.scopes();
    if !scopes.is_empty() {
        document = document.value("scopes_supported", &scopes);
    }
    let mut response = reply::json(StatusCode::OK, document.finish());
    response.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    Some(response)
}

/// The status, OAuth's name for the error, and the cause.
pub(super) fn explain(denial: &Denial) -> (StatusCode, Option<&'static str>, &str) {
    match denial {
        Denial::NoToken => (StatusCode::UNAUTHORIZED, None, "the bearer token is missing or wrong"),
        Denial::Invalid(why) => (StatusCode::UNAUTHORIZED, Some("invalid_token"), why),
        Denial::LacksScope => {
            (StatusCode::FORBIDDEN, Some("insufficient_scope"), "the token lacks a required scope")
        }
        Denial::NoKeys(why) => (StatusCode::SERVICE_UNAVAILABLE, None, why),
    }
}

pub(super) fn challenge(gate: &Gate, callers: &Callers, head: &Parts, denial: &Denial) -> Response {
    let (status, error, why) = explain(denial);
    let mut response = Refusal::new(status, why).into_response();
    if status == StatusCode::SERVICE_UNAVAILABLE {
        return response;
    }
    let mut parameters = Vec::new();
    if let Some(error) = error {
        parameters.push(format!(r#" error="{error}", error_description="{why}""#));
    }
    if let Some((_, url)) = locate(gate, callers, head) {
        let (origin, path) = (url.origin().ascii_serialization(), url.path());
        parameters.push(match gate.path {
            Some(_) => {
                format!(r#" resource_metadata="{origin}{RESOURCE_METADATA}{}""#, path.trim_end_matches('/'))
            }
            None => format!(r#" resource_metadata="{origin}{path}""#),
        });
        let scopes = callers.scopes();
        parameters.extend((!scopes.is_empty()).then(|| format!(r#" scope="{}""#, scopes.join(" "))));
    }
    let challenge = HeaderValue::try_from(format!("Bearer{}", parameters.join(",")));
    response.headers_mut().extend(challenge.map(|challenge| (WWW_AUTHENTICATE, challenge)));
    response
}

/// The URL at which clients reach the endpoint: the one in the options, or else the one in the request.
fn locate(gate: &Gate, callers: &Callers, head: &Parts) -> Option<(String, Url)> {
    if let Some((written, url)) = callers.auth()?.public_url() {
        return Some((written.to_owned(), url));
    }
    let host = host(&head.headers)?;
    let is_secure =
        gate.has_tls || head.headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    let scheme = if is_secure { "https" } else { "http" };
    let url = Url::parse(&format!("{scheme}://{host}{}", gate.path.as_ref()?)).ok()?;
    Some((url.to_string(), url))
}
