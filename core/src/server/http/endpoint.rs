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
use tokio_util::sync::CancellationToken;

use super::gate::{Gate, bearer};
use super::replay::{EventId, Missed};
use super::reply::{self, Accepted, Caller, Refusal, Reply};
use super::sessions::{Sessions, Visit};
use super::{PATIENCE, resource};
use crate::hex::unguessable;
use crate::server::callers::{Callers, Denial, Pass};
use crate::server::dispatch::UNAVAILABLE;
use crate::server::outlet::{Outbox, Route};
use crate::server::peer::Peer;
use crate::server::request::{Request, unsupported};
use crate::server::{Engine, Run};
use crate::wire::header::{PROTOCOL_VERSION, SESSION_ID};
use crate::wire::{self, Decoded, Era, Id, Message, RpcError, code};
use crate::{Json, Revision};

const METHODS: HeaderValue = HeaderValue::from_static("GET, POST, DELETE");
const LAST_EVENT_ID: &str = "last-event-id";
const FORGOTTEN: &str = "the stream cannot be resumed: this session never had it, or its events are older \
                         than 5 minutes or made room for others (maxReplayBytes)";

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

    pub(super) async fn keep_sessions(&self, end: &CancellationToken) {
        self.sessions.keep(end, self.engine.callers.subscribe()).await;
    }

    pub(super) async fn handle(&self, request: http::Request<Body>) -> Response {
        let ((mut head, body), callers) = (request.into_parts(), self.engine.callers());
        if let Some(monitor) = self.engine.monitor.get()
            && let Some(page) = self.page(monitor.as_ref(), &head).await
        {
            return page;
        }
        if let Some(metadata) = resource::metadata(&self.gate, &callers, &head) {
            return metadata;
        }
        let origin = match self.gate.check_source(&head.headers, &callers) {
            Ok(origin) => origin,
            Err(why) => {
                self.engine.report_refusal(None, 403, why);
                return Refusal::new(StatusCode::FORBIDDEN, why).into_response();
            }
        };
        let mut response = if origin.is_some() && head.method == Method::OPTIONS {
            preflight(&head.headers)
        } else {
            match self.identify(&callers, &mut head).await {
                Ok(pass) => self
                    .route(Arc::new(head), body, pass)
                    .await
                    .unwrap_or_else(|refusal| refusal.into_response()),
                Err(denial) => {
                    let (status, _, why) = resource::explain(&denial);
                    self.engine.report_refusal(None, status.as_u16(), why);
                    resource::challenge(&self.gate, &callers, &head, &denial)
                }
            }
        };
        let status = response.status();
        let headers = response.headers_mut();
        if status == StatusCode::METHOD_NOT_ALLOWED {
            headers.insert(header::ALLOW, METHODS);
        }
        if let Some(origin) = origin {
            headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
            headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, SESSION_ID.into());
            if callers.auth().is_some() {
                headers.append(header::ACCESS_CONTROL_EXPOSE_HEADERS, header::WWW_AUTHENTICATE.into());
            }
            headers.insert(header::VARY, header::ORIGIN.into());
        }
        response
    }

    /// Takes a user's token out of the request, so that nothing further in can pass it on or log it.
    async fn identify(&self, callers: &Callers, head: &mut Parts) -> Result<Arc<Pass>, Denial> {
        if let Some(pass) = callers.anonymous() {
            return if self.gate.is_authorized(&head.headers) {
                Ok(pass.clone())
            } else {
                Err(Denial::NoToken)
            };
        }
        let pass = callers.identify(bearer(&head.headers)).await?;
        head.headers.remove(header::AUTHORIZATION);
        Ok(pass)
    }

    async fn route(&self, head: Arc<Parts>, body: Body, pass: Arc<Pass>) -> Routed {
        if let Some(path) = self.gate.path.as_deref().filter(|path| head.uri.path() != *path) {
            return refuse(StatusCode::NOT_FOUND, format!("the MCP endpoint is {path}"));
        }
        let headers = &head.headers;
        match (&head.method, session_id(headers)) {
            (&Method::POST, _) => self.post(&head, body, pass).await,
            (&Method::GET, Some(_)) if !accepted(headers).events => {
                refuse(StatusCode::NOT_ACCEPTABLE, "Accept must name text/event-stream")
            }
            (&Method::GET, Some(_)) => self.get(headers, pass),
            (&Method::DELETE, Some(id)) => {
                self.session(headers, None, &pass)?;
                self.sessions.remove(id);
                Ok(reply::empty(StatusCode::OK))
            }
            _ => refuse(StatusCode::METHOD_NOT_ALLOWED, "use POST; GET and DELETE need an Mcp-Session-Id"),
        }
    }

    /// Opens a session's stream of notifications, or resumes any of its streams.
    fn get(&self, headers: &HeaderMap, pass: Arc<Pass>) -> Routed {
        let visit = self.session(headers, None, &pass)?;
        let last = headers.get(LAST_EVENT_ID).filter(|id| !id.is_empty());
        let (reader, caller) = match last.map(|id| id.to_str().ok().and_then(EventId::parse)) {
            Some(None) => return refuse(StatusCode::BAD_REQUEST, "Last-Event-ID is not the id of an event"),
            Some(Some(last)) if !last.stream.is_listening => match visit.resume(last) {
                Ok(reader) => (reader, Caller::Session(visit)),
                Err(Missed::Nothing) => return Ok(reply::empty(StatusCode::NO_CONTENT)),
                // Not 404, which would say that the session has ended.
                Err(Missed::Forgotten) => return refuse(StatusCode::GONE, FORGOTTEN),
            },
            last => {
                let too_many = |error| Refusal { status: StatusCode::TOO_MANY_REQUESTS, id: None, error };
                let place = self.engine.place_for(pass.user.as_ref()).map_err(too_many)?;
                (visit.listen(last.flatten(), &pass), Caller::Stream(visit, place))
            }
        };
        Ok(Reply::stream(reader, caller, pass, accepted(headers)))
    }

    async fn post(&self, head: &Arc<Parts>, body: Body, pass: Arc<Pass>) -> Routed {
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
        let route = |batch| Route::reply(&outbox, accepted.events, batch, head, &pass);

        let caller = match wire::decode(body, &self.engine.limits.wire()) {
            Decoded::Single(Ok(Message::Request { id, method, params })) => {
                let mut request = Request::new(id, method, params);
                if says_stateless || request.is_stateless() {
                    request.mirror = Some(head.clone());
                    request.declared().map_err(|error| Refusal::bad(Some(&request.id), error))?;
                    let peer = Peer::new(&self.engine, &self.run, None, pass.user.clone());
                    let is_listening = request.method == "subscriptions/listen";
                    peer.request(request, &route(false));
                    if is_listening { Caller::Listening(peer) } else { Caller::Stateless(peer) }
                } else if request.method == "initialize" {
                    return self.initialize(request, accepted, head, pass).await;
                } else {
                    let visit = self.session(headers, Some(&request.id), &pass)?;
                    visit.peer().request(request, &route(false));
                    Caller::Session(visit)
                }
            }
            Decoded::Single(Ok(_)) if says_stateless => return Ok(reply::empty(StatusCode::ACCEPTED)),
            Decoded::Single(Ok(message)) => {
                self.session(headers, None, &pass)?.peer().receive(Ok(message), &route(false));
                return Ok(reply::empty(StatusCode::ACCEPTED));
            }
            Decoded::Single(Err(malformed)) => {
                return Err(Refusal::bad(malformed.id.as_ref(), malformed.error).into());
            }
            Decoded::Batch(messages) => {
                let visit = self.session(headers, None, &pass)?;
                visit.peer().check_batch().map_err(|error| Refusal::bad(None, error))?;
                let wants_answers = messages.iter().any(wants_answer);
                visit.peer().receive_batch(messages, &route(true));
                if !wants_answers {
                    return Ok(reply::empty(StatusCode::ACCEPTED));
                }
                Caller::Session(visit)
            }
        };
        Ok(Reply::new(outbox, caller, pass).into_response(accepted).await)
    }

    async fn initialize(
        &self,
        request: Request,
        accepted: Accepted,
        head: &Arc<Parts>,
        pass: Arc<Pass>,
    ) -> Routed {
        let id = request.id.clone();
        let unavailable = |why: String| Refusal {
            status: StatusCode::SERVICE_UNAVAILABLE,
            id: Some(id.clone()),
            error: RpcError::new(UNAVAILABLE, why),
        };
        let session = unguessable().map_err(|error| unavailable(error.to_string()))?;
        let (peer, outbox) =
            (Peer::new(&self.engine, &self.run, None, pass.user.clone()), Arc::new(Outbox::default()));
        peer.request(request, &Route::reply(&outbox, false, false, head, &pass));
        if !peer.has_agreed() {
            return Ok(Reply::new(outbox, Caller::Stateless(peer), pass).into_response(accepted).await);
        }
        let visit = self.sessions.insert(session.clone(), peer, pass.clone()).ok_or_else(|| {
            unavailable(format!("all {} sessions are in use (maxSessions)", self.engine.limits.max_sessions))
        })?;
        let mut response = Reply::new(outbox, Caller::Session(visit), pass).into_response(accepted).await;
        response.headers_mut().extend(HeaderValue::try_from(session).map(|session| (SESSION_ID, session)));
        Ok(response)
    }

    fn session(&self, headers: &HeaderMap, id: Option<&Id>, pass: &Arc<Pass>) -> Result<Visit, Box<Refusal>> {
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
        Ok(self.sessions.visit(session, pass).ok_or_else(gone)?)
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
        priming: revision(headers) == Some(Revision::V2025_11_25),
    }
}

fn media_type(value: &str) -> &str {
    value.split(';').next().unwrap_or_default().trim()
}
