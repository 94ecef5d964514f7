//! One server's HTTP endpoint. Every request of both HTTP transports leaves through here,
//! which is where the configured headers, the redirect rule and the wording of failures live.

use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, LOCATION};
use http::{HeaderMap, Method, StatusCode};
use reqwest::Response;
use url::Url;

use super::{Failure, transport_error};
use crate::auth::{Attempt, Authorizer, Challenge, Effort};
use crate::error::{Delivery, root_cause, with_causes};
use crate::link::{Host, excerpt};
use crate::network;
use crate::wire::{self, Decoded, Message};
use crate::{Error, ErrorCode, HttpConfig, Json, Result};

const MAX_REDIRECTS: usize = 5;
const MAX_ERROR_BODY: usize = 64 << 10;
const ERROR_BODY_WAIT: Duration = Duration::from_secs(2);
/// Node and uvicorn drop an idle connection after 5 s. A request sent into that moment is lost, and
/// cannot be repeated safely, so we let go first.
const IDLE_CONNECTION: Duration = Duration::from_secs(4);

pub(crate) struct Remote {
    client: reqwest::Client,
    pub url: Url,
    headers: HeaderMap,
    authorizer: Option<Arc<Authorizer>>,
}

impl Remote {
    pub(crate) fn new(config: &HttpConfig, authorizer: Option<Arc<Authorizer>>) -> Result<Self> {
        let builder = network::client_builder(&config.url, config.ca_file.as_deref())?
            .pool_idle_timeout(IDLE_CONNECTION);
        let client =
            builder.build().map_err(|error| Error::new(ErrorCode::ConfigError, with_causes(&error)))?;
        Ok(Self { client, url: config.url.clone(), headers: config.headers.to_headers()?, authorizer })
    }

    /// Sends one request, whose `headers` replace configured ones. Any status but 2xx is a failure.
    pub(super) async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Option<Bytes>,
        host: &Host,
    ) -> Result<Response, Failure> {
        // A call's own Authorization header turns OAuth off for that call.
        let authorizer = self.authorizer.as_ref().filter(|_| !headers.contains_key(AUTHORIZATION));
        let mut attempt = Attempt::new(effort_for(&method, &headers));
        let mut all_headers = self.headers.clone();
        all_headers.extend(headers);
        loop {
            if let Some(authorizer) = authorizer
                && let Some(token) = authorizer
                    .header(&mut attempt, host)
                    .await
                    .map_err(|error| Delivery::NotSent.mark(error))?
            {
                all_headers.insert(AUTHORIZATION, token);
            }
            let response = self
                .follow_redirects(method.clone(), url.clone(), &all_headers, body.clone(), &attempt)
                .await?;
            if response.status().is_success() {
                return Ok(response);
            }
            let challenge = Challenge::of(&response);
            let failure = refusal(response, host).await;
            let Some((authorizer, challenge)) = authorizer.zip(challenge) else { return Err(failure) };
            if let Err(error) = Box::pin(authorizer.answer(challenge, &mut attempt, host)).await {
                return Err(unauthorized(failure, &error));
            }
        }
    }

    async fn follow_redirects(
        &self,
        method: Method,
        mut url: Url,
        headers: &HeaderMap,
        body: Option<Bytes>,
        attempt: &Attempt,
    ) -> Result<Response> {
        for _ in 0..=MAX_REDIRECTS {
            let proof = attempt.proof(&method, &url)?;
            let mut request =
                self.client.request(method.clone(), url).headers(headers.clone()).headers(proof);
            if let Some(body) = &body {
                request = request.body(body.clone());
            }
            let response = request.send().await.map_err(|error| self.broken(error))?;
            attempt.note(response.headers());
            let status = response.status();
            let location = response.headers().get(LOCATION).filter(|_| status.is_redirection());
            let Some(mut next) =
                location.and_then(|location| response.url().join(location.to_str().ok()?).ok())
            else {
                return Ok(response);
            };
            let refused =
                |why: &str| transport_error(format!("refused a redirect (HTTP {}) {why}", status.as_u16()));
            if next.origin() != self.url.origin() {
                let to = next.origin().ascii_serialization();
                return Err(refused(&format!(
                    "to another origin, {to}; if you trust it, configure that URL"
                )));
            }
            if method != Method::GET
                && !matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT)
            {
                return Err(refused(
                    "that would drop the request's body; configure the URL that it leads to",
                ));
            }
            self.add_credentials(&mut next);
            url = next;
        }
        Err(transport_error(format!("more than {MAX_REDIRECTS} redirects")))
    }

    /// Carries the configured URL's user and password over to another URL of the same origin.
    pub(super) fn add_credentials(&self, url: &mut Url) {
        let _ = (url.set_username(self.url.username()), url.set_password(self.url.password()));
    }

    /// The error for a request that got no whole response. It shows the origin, never the URL.
    pub(super) fn broken(&self, error: reqwest::Error) -> Error {
        let origin = self.url.origin().ascii_serialization();
        let (outcome, what) = if error.is_connect() {
            (Delivery::NotSent, "cannot reach")
        } else {
            (Delivery::Unknown, "lost the connection to")
        };
        let proxy = network::proxy_variable(&self.url).filter(|_| error.is_connect());
        let hint = proxy
            .map(|name| format!(" ({name} is set, so the fault may be the proxy's)"))
            .unwrap_or_default();
        let cause = root_cause(&error.without_url());
        outcome.mark(transport_error(format!("{what} {origin}: {cause}{hint}")))
    }

    pub(super) async fn read_body(&self, mut response: Response, limit: usize) -> Result<Bytes> {
        let announced = response.content_length().and_then(|length| usize::try_from(length).ok());
        if announced.is_some_and(|length| length > limit) {
            return Err(wire::too_large(limit));
        }
        let mut body = BytesMut::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.broken(error))? {
            if Some(chunk.len()) == announced {
                return Ok(chunk);
            }
            if body.len() + chunk.len() > limit {
                return Err(wire::too_large(limit));
            }
            body.reserve(announced.unwrap_or(0).saturating_sub(body.len()));
            body.extend_from_slice(&chunk);
        }
        Ok(body.freeze())
    }
}

/// A person is asked to sign in only for a request that a caller is waiting for. A GET with no header
/// but `Accept` opens a legacy connection; any other is a stream in the background.
fn effort_for(method: &Method, headers: &HeaderMap) -> Effort {
    let listens = headers.get(wire::header::METHOD).is_some_and(|name| name == "subscriptions/listen");
    match *method {
        Method::DELETE => Effort::Nothing,
        Method::POST if !listens => Effort::SignIn,
        Method::GET if headers.keys().all(|name| name == ACCEPT) => Effort::SignIn,
        _ => Effort::Refresh,
    }
}

/// A 401 or 403, with the reason why no better token could be had.
fn unauthorized(refusal: Failure, why: &Error) -> Failure {
    let mut error = refusal.error.clone().with_message(format!("{}; {why}", refusal.error));
    if why.code() != ErrorCode::ConnectionFailed {
        error = error.with_code(why.code());
    }
    for (key, value) in why.details().map(Json::members).unwrap_or_default() {
        error = error.with_detail(&key, &value);
    }
    Failure { error, ..refusal }
}

pub(super) fn has_media_type(response: &Response, wanted: &str) -> bool {
    let value = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    value
        .and_then(|value| value.split(';').next())
        .is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case(wanted))
}

/// The failure for a response that is not what was asked for, with any JSON-RPC error that it holds.
pub(super) async fn refusal(mut response: Response, host: &Host) -> Failure {
    let status = response.status();
    let mut body = BytesMut::new();
    let _ = tokio::time::timeout(ERROR_BODY_WAIT, async {
        while let Ok(Some(chunk)) = response.chunk().await {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_ERROR_BODY {
                break;
            }
        }
    })
    .await;

    let shown = excerpt(&body, host.secrets());
    let mut failure = match wire::decode(body.clone().freeze(), host.limits()) {
        // Without "jsonrpc" it is some gateway's own error, and 401 and 403 are never the protocol's.
        Decoded::Single(Ok(Message::Response { outcome: Err(error), .. }))
            if memchr::memmem::find(&body, b"\"jsonrpc\"").is_some()
                && !matches!(status.as_u16(), 401 | 403) =>
        {
            Failure::from(error)
        }
        _ => {
            let mut message = format!("HTTP {status}");
            if status.is_success() {
                let media_type = response
                    .headers()
                    .get(CONTENT_TYPE)
                    .map(|value| excerpt(value.as_bytes(), host.secrets()));
                message += &format!(
                    " with no MCP reply (content type {})",
                    media_type.as_deref().unwrap_or("absent")
                );
            }
            if !shown.is_empty() {
                message += &format!(": {shown}");
            }
            let error = transport_error(message).with_detail("body", &shown);
            Failure::from(if status.is_client_error() { error } else { Delivery::Unknown.mark(error) })
        }
    };
    failure.error = failure.error.with_detail("status", &status.as_u16());
    Failure { status: Some(status), ..failure }
}
