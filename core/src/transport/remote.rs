//! One server's HTTP endpoint. Every request of both HTTP transports leaves through here,
//! which is where the configured headers, cookies, the redirect rule and the wording of failures live.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST, LOCATION};
use http::{HeaderMap, Method, StatusCode};
use url::Url;

use super::cookies::{self, Cookies};
use super::{Failure, transport_error};
use crate::auth::{Attempt, Authorizer, Challenge, Effort};
use crate::error::Delivery;
use crate::link::{Host, excerpt};
use crate::network::{self, BodyError, Client, Fault, Manner, Origin, Request, Response};
use crate::wire::{self, Decoded, Message};
use crate::{Error, ErrorCode, HttpConfig, Json, Limits, Result};

const MAX_REDIRECTS: usize = 5;
const MAX_ERROR_BODY: usize = 64 << 10;
const ERROR_BODY_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct Remote {
    pub(super) client: Client,
    pub(super) cookies: Cookies,
    pub url: Url,
    headers: HeaderMap,
    authorizer: Option<Arc<Authorizer>>,
}

/// A message to post.
#[derive(Clone)]
pub(super) struct Body {
    pub bytes: Bytes,
    pub manner: Manner,
}

/// For GET and DELETE.
const NO_BODY: Body = Body { bytes: Bytes::new(), manner: Manner { is_urgent: false, is_harmless: true } };

impl Remote {
    pub(crate) fn new(
        config: &HttpConfig,
        authorizer: Option<Arc<Authorizer>>,
        limits: &Limits,
    ) -> Result<Self> {
        let mut origin = Origin::of(&config.url, config.ca_file.as_deref())?;
        let headers = config.headers.to_headers()?;
        // HTTP/2 takes the host from the URL, and a server refuses a request that names two.
        if headers.contains_key(HOST) {
            origin = origin.without_http2();
        }
        let client = Client::new(origin, limits.places());
        Ok(Self { client, cookies: Cookies::default(), url: config.url.clone(), headers, authorizer })
    }

    /// Sends one request, whose `headers` replace configured ones. Any status but 2xx is a failure.
    pub(super) async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: HeaderMap,
        body: Option<Body>,
        host: &Host,
    ) -> Result<Response, Failure> {
        // A call's own Authorization header turns OAuth off for that call.
        let authorizer = self.authorizer.as_ref().filter(|_| !headers.contains_key(AUTHORIZATION));
        let mut attempt = Attempt::new(effort_for(&method, &headers));
        let keeps_cookies = !cookies::is_personal(&headers);
        let mut all_headers = headers;
        if !self.headers.is_empty() {
            let own = std::mem::replace(&mut all_headers, self.headers.clone());
            all_headers.extend(own);
        }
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
                .follow_redirects(&method, url, &all_headers, body.as_ref(), keeps_cookies, &attempt)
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
        method: &Method,
        url: &Url,
        headers: &HeaderMap,
        body: Option<&Body>,
        keeps_cookies: bool,
        attempt: &Attempt,
    ) -> Result<Response> {
        let mut url = Cow::Borrowed(url);
        for _ in 0..=MAX_REDIRECTS {
            let proof = attempt.proof(method, &url)?;
            let all_headers = || {
                let mut all = headers.clone();
                all.extend(proof.clone());
                self.cookies.add_to(&mut all, &url);
                all
            };
            let Body { bytes: body, manner } = body.cloned().unwrap_or(NO_BODY);
            let request = Request { method, url: &url, headers: &all_headers, body, manner };
            let response = self.client.send(&request).await.map_err(|fault| self.broken(&fault))?;
            attempt.note(response.headers());
            if keeps_cookies {
                self.cookies.keep(headers, response.headers(), &url);
            }
            let status = response.status();
            let location = response.headers().get(LOCATION).filter(|_| status.is_redirection());
            let Some(next) = location.and_then(|location| url.join(location.to_str().ok()?).ok()) else {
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
            url = Cow::Owned(next);
        }
        Err(transport_error(format!("more than {MAX_REDIRECTS} redirects")))
    }

    /// The error for a request that got no whole response. It shows the origin, never the URL.
    fn broken(&self, fault: &Fault) -> Error {
        let origin = self.url.origin().ascii_serialization();
        let (outcome, what, proxy) = match fault {
            Fault::Unreached(_) => (Delivery::NotSent, "cannot reach", network::proxy_variable(&self.url)),
            Fault::TurnedAway(_) => (Delivery::NotSent, "was turned away again and again by", None),
            Fault::Lost(_) => (Delivery::Unknown, "lost the connection to", None),
        };
        let hint = proxy
            .map(|name| format!(" ({name} is set, so the fault may be the proxy's)"))
            .unwrap_or_default();
        outcome.mark(transport_error(format!("{what} {origin}: {fault}{hint}")))
    }

    /// The error for a body that could not be read to its end.
    pub(super) fn unreadable(&self, error: BodyError) -> Error {
        match error {
            BodyError::Lost(fault) => self.broken(&fault),
            BodyError::Undecodable(why) => {
                let origin = self.url.origin().ascii_serialization();
                Delivery::Unknown
                    .mark(transport_error(format!("cannot read the response of {origin}: {why}")))
            }
        }
    }

    pub(super) async fn read_body(&self, mut response: Response, limit: usize) -> Result<Bytes> {
        let announced = response.content_length().and_then(|length| usize::try_from(length).ok());
        if announced.is_some_and(|length| length > limit) {
            return Err(wire::too_large(limit));
        }
        let mut body = BytesMut::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.unreadable(error))? {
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
