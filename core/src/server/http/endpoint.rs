//! Answers one HTTP request: lets it in, reads it, and finds the client that it belongs to.

use std::sync::Arc;

use axum_core::body::Body;
use axum_core::response::Response;
use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use http::header::{self, ACCEPT, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use hyper::body::Body as _;
use tokio::time::timeout;

use super::PATIENCE;
use super::gate::Gate;
use super::reply::{self, Accepted, Caller, Refusal, Reply};
use super::sessions::{Sessions, Visit};
use crate::hex::unguessable;
use crate::server::dispatch::UNAVAILABLE;
use crate::server::outlet::{Outbox, Route};
use crate::server::peer::Peer;
use crate::server::request::{Request, unsupported};
use crate::server::{Engine, Run};
use crate::wire::header::{PROTOCOL_VERSION, SESSION_ID};
use crate::wire::{self, Decoded, Era, Id, Message, RpcError, code};
use crate::{Json, Revision};

const METHODS: HeaderValue = HeaderValue::from_static("GET, POST, DELETE");

type Routed = Result<Response, Box<Refusal>>;

pub(super) struct Site {
    pub engine: Arc<Engine>,
    pub run: Run,
    pub gate: Gate,
    pub sessions: Sessions,
}

impl Site {
    pub(super) fn new(engine: &Arc<Engine>, run: Run, gate: Gate) -> Arc<Self> {
        Arc::new(Self { engine: engine.clone(), run, gate, sessions: Sessions::new(&engine.limits) })
    }

    pub(super) async fn handle(&self, request: http::Request<Body>) -> Response {
        let origin = match self.gate.check_source(request.headers()) {
            Ok(origin) => origin,
            Err(why) => return Refusal::new(StatusCode::FORBIDDEN, why).into_response(),
        };
        let mut response = if origin.is_some() && request.method() == Method::OPTIONS {
            preflight(request.headers())
        } else if self.gate.is_authorized(request.headers()) {
            self.route(request).await.unwrap_or_else(|refusal| refusal.into_response())
        } else {
            Refusal::new(StatusCode::UNAUTHORIZED, "the bearer token is missing or wrong").into_response()
        };
        let status = response.status();
        let headers = response.headers_mut();
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        } else if status == StatusCode::METHOD_NOT_ALLOWED {
            headers.insert(header::ALLOW, METHODS);
        }
        if let Some(origin) = origin {
            headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
            headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, SESSION_ID.into());
            headers.insert(header::VARY, header::ORIGIN.into());
        }
        response
    }

    async fn route(&self, request: http::Request<Body>) -> Routed {
        let (head, body) = request.into_parts();
        if let Some(path) = self.gate.path.as_deref().filter(|path| head.uri.path() != *path) {
            return refuse(StatusCode::NOT_FOUND, format!("the MCP endpoint is {path}"));
        }
        let headers = &head.headers;
        match (head.method.clone(), session_id(headers)) {
            (Method::POST, _) => self.post(Arc::new(head), body).await,
            (Method::GET, Some(_)) if !accepted(headers).events => {
                refuse(StatusCode::NOT_ACCEPTABLE, "Accept must name text/event-stream")
            }
            (Method::GET, Some(_)) => {
                let visit = self.session(headers, None)?;
                Ok(Reply { outbox: visit.listen(), caller: Caller::Session(visit) }
                    .into_stream(reply::comment()))
            }
            (Method::DELETE, Some(id)) => {
                self.session(headers, None)?;
                self.sessions.remove(id);
                Ok(reply::empty(StatusCode::OK))
            }
            _ => refuse(StatusCode::METHOD_NOT_ALLOWED, "use POST; GET and DELETE need an Mcp-Session-Id"),
        }
    }

    async fn post(&self, head: Arc<Parts>, body: Body) -> Routed {
        let headers = &head.headers;
        let is_json = |value: &str| media_type(value).eq_ignore_ascii_case("application/json");
        if !headers.get(CONTENT_TYPE).is_some_and(|value| value.to_str().is_ok_and(is_json)) {
            return refuse(StatusCode::UNSUPPORTED_MEDIA_TYPE, "Content-Type must be application/json");
        }
        let accepted = accepted(headers);
        if !accepted.json && !accepted.events {
            return refuse(
                StatusCode::NOT_ACCEPTABLE,
                "Accept must name application/json or text/event-stream",
            );
        }
        let body = read(body, self.engine.limits.max_message_bytes).await?;
        let says_stateless = revision(headers).is_some_and(|revision| revision.era() == Era::Stateless);
        let outbox = Arc::new(Outbox::default());
        let route = |batch| Route::reply(&outbox, accepted.events, batch, &head);

        let caller = match wire::decode(body, &self.engine.limits.wire()) {
            Decoded::Single(Ok(Message::Request { id, method, params })) => {
                let mut request = Request::new(id, method, params);
                if says_stateless || request.is_stateless() {
                    request.mirror = Some(head.clone());
                    request.declared().map_err(|error| Refusal::bad(Some(&request.id), error))?;
                    let peer = Peer::new(&self.engine, &self.run, None);
                    peer.request(request, &route(false));
                    Caller::Stateless(peer)
                } else if request.method == "initialize" {
                    return self.initialize(request, accepted, &head).await;
                } else {
                    let visit = self.session(headers, Some(&request.id))?;
                    visit.peer().request(request, &route(false));
                    Caller::Session(visit)
                }
            }
            Decoded::Single(Ok(_)) if says_stateless => return Ok(reply::empty(StatusCode::ACCEPTED)),
            Decoded::Single(Ok(message)) => {
                self.session(headers, None)?.peer().receive(Ok(message), &route(false));
                return Ok(reply::empty(StatusCode::ACCEPTED));
            }
            Decoded::Single(Err(malformed)) => {
                return Err(Refusal::bad(malformed.id.as_ref(), malformed.error).into());
            }
            Decoded::Batch(messages) => {
                let visit = self.session(headers, None)?;
                visit.peer().check_batch().map_err(|error| Refusal::bad(None, error))?;
                let wants_answers = messages.iter().any(wants_answer);
                visit.peer().receive_batch(messages, &route(true));
                if !wants_answers {
                    return Ok(reply::empty(StatusCode::ACCEPTED));
                }
                Caller::Session(visit)
            }
        };
        Ok(Reply { outbox, caller }.into_response(accepted).await)
    }

    async fn initialize(&self, request: Request, accepted: Accepted, head: &Arc<Parts>) -> Routed {
        let id = request.id.clone();
        let unavailable = |why: String| Refusal {
            status: StatusCode::SERVICE_UNAVAILABLE,
            id: Some(id.clone()),
            error: RpcError::new(UNAVAILABLE, why),
        };
        let session = unguessable().map_err(|error| unavailable(error.to_string()))?;
        let (peer, outbox) = (Peer::new(&self.engine, &self.run, None), Arc::new(Outbox::default()));
        peer.request(request, &Route::reply(&outbox, false, false, head));
        if !peer.has_agreed() {
            return Ok(Reply { outbox, caller: Caller::Stateless(peer) }.into_response(accepted).await);
        }
        let visit = self.sessions.insert(session.clone(), peer).ok_or_else(|| {
            unavailable(format!("all {} sessions are in use (maxSessions)", self.engine.limits.max_sessions))
        })?;
        let mut response = Reply { outbox, caller: Caller::Session(visit) }.into_response(accepted).await;
        response.headers_mut().extend(HeaderValue::try_from(session).map(|session| (SESSION_ID, session)));
        Ok(response)
    }

    fn session(&self, headers: &HeaderMap, id: Option<&Id>) -> Result<Visit, Box<Refusal>> {
        let invalid = |why| Refusal::bad(id, RpcError::new(code::INVALID_REQUEST, why));
        if let (Some(version), None) = (headers.get(PROTOCOL_VERSION), revision(headers)) {
            return Err(Refusal::bad(id, unsupported(&String::from_utf8_lossy(version.as_bytes()))).into());
        }
        let session =
            session_id(headers).ok_or_else(|| invalid("Mcp-Session-Id is missing; send initialize first"))?;
        let gone = || Refusal {
            status: StatusCode::NOT_FOUND,
            ..invalid("the session has ended; send initialize again")
        };
        Ok(self.sessions.visit(session).ok_or_else(gone)?)
    }
}

fn refuse<T>(status: StatusCode, why: impl Into<String>) -> Result<T, Box<Refusal>> {
    Err(Refusal::new(status, why).into())
}

async fn read(body: Body, limit: usize) -> Result<Bytes, Box<Refusal>> {
    let too_large = || refuse(StatusCode::PAYLOAD_TOO_LARGE, wire::too_large(limit).message());
    if body.size_hint().lower() > limit as u64 {
        return too_large();
    }
    let reading = async {
        let (mut chunks, mut whole) = (body.into_data_stream(), BytesMut::new());
        while let Some(chunk) = chunks.next().await {
            let Ok(chunk) = chunk else { return refuse(StatusCode::BAD_REQUEST, "the body was cut short") };
            if whole.len() + chunk.len() > limit {
                return too_large();
            }
            whole.extend_from_slice(&chunk);
        }
        Ok(whole.freeze())
    };
    timeout(PATIENCE, reading)
        .await
        .unwrap_or_else(|_| refuse(StatusCode::REQUEST_TIMEOUT, "the body took too long"))
}

/// Whether an element of a batch is anything but a notification or a response.
fn wants_answer(message: &Json) -> bool {
    let [id, method, result, error] =
        message.pick(["id", "method", "result", "error"]).map(|member| member.is_some());
    if method { id } else { !result && !error }
}

fn preflight(request: &HeaderMap) -> Response {
    let mut response = reply::empty(StatusCode::NO_CONTENT);
    response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_METHODS, METHODS);
    if let Some(wanted) = request.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_HEADERS, wanted.clone());
    }
    response
}

fn session_id(headers: &HeaderMap) -> Option<&str> {
    headers.get(SESSION_ID).map(|id| id.to_str().unwrap_or_default())
}

fn revision(headers: &HeaderMap) -> Option<Revision> {
    Revision::parse(headers.get(PROTOCOL_VERSION)?.to_str().ok()?)
}

fn accepted(headers: &HeaderMap) -> Accepted {
    let named = |wanted: [&str; 3]| {
        let mut ranges =
            headers.get_all(ACCEPT).iter().flat_map(|value| value.to_str().unwrap_or_default().split(','));
        !headers.contains_key(ACCEPT)
            || ranges.any(|range| wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(media_type(range))))
    };
    Accepted {
        json: named(["application/json", "application/*", "*/*"]),
        events: named(["text/event-stream", "text/*", "*/*"]),
    }
}

fn media_type(value: &str) -> &str {
    value.split(';').next().unwrap_or_default().trim()
}
