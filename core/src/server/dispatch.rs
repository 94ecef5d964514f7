//! From a message to the work that it asks for. This is where the two eras part.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use http::HeaderMap;

use super::call::{Call, Life};
use super::changes::{Listener, MAX_SUBSCRIPTIONS};
use super::http::mirror;
use super::outlet::Route;
use super::peer::{Peer, Terms};
use super::rounds::Round;
use super::service::Work;
use super::shape::Shape;
use super::{Change, Context, quoted};
use crate::json::Object;
use crate::wire::{self, Decoded, Era, Id, Malformed, Message, RpcError, code, meta};
use crate::{Json, Level, Revision};

/// The code for a request that was not started, and may be sent again later. It is HTTP's own.
pub(super) const UNAVAILABLE: i64 = 503;
/// A session keeps its client's capabilities, so their size is bounded.
const MAX_CAPABILITIES: usize = 64 << 10;
const CAPABILITIES: Json = Json::from_static(concat!(
    r#"{"tools":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"#,
    r#""prompts":{"listChanged":true},"logging":{},"completions":{}}"#
));

/// A request, with the members that any method may need picked out in one scan.
pub(super) struct Request {
    id: Id,
    pub method: String,
    params: Json,
    pub name: Option<Json>,
    pub uri: Option<Json>,
    arguments: Option<Json>,
    state: Option<Json>,
    responses: Option<Json>,
    meta: Option<Json>,
    pub version: Option<Json>,
    capabilities: Option<Json>,
    log_level: Option<Json>,
    progress_token: Option<Json>,
    /// The HTTP headers of a stateless request.
    pub headers: Option<HeaderMap>,
}

enum Job {
    Done(Json),
    Serve(Work),
    Subscribe(String),
    Listen(Json),
}

impl Request {
    pub(super) fn new(id: Id, method: String, params: Json) -> Self {
        let present = |value: Option<Json>| value.filter(|value| !value.is_null());
        let [name, uri, arguments, state, responses, meta] =
            params.pick(["name", "uri", "arguments", "requestState", "inputResponses", "_meta"]).map(present);
        let keys = [meta::PROTOCOL_VERSION, meta::CLIENT_CAPABILITIES, meta::LOG_LEVEL, meta::PROGRESS_TOKEN];
        let [version, capabilities, log_level, progress_token] =
            meta.as_ref().map(|meta| meta.pick(keys).map(present)).unwrap_or_default();
        let headers = None;
        Self {
            id,
            method,
            params,
            name,
            uri,
            arguments,
            state,
            responses,
            meta,
            version,
            capabilities,
            log_level,
            progress_token,
            headers,
        }
    }

    pub(super) fn is_stateless(&self) -> bool {
        self.version.is_some() || self.headers.is_some() || self.method == "server/discover"
    }

    pub(super) fn id(&self) -> &Id {
        &self.id
    }

    /// The version and capabilities that every stateless request must state.
    pub(super) fn declared(&self) -> Result<(Cow<'_, str>, Json), RpcError> {
        let missing = |key| invalid(format!("_meta lacks a valid {key}"));
        let version =
            self.version.as_ref().and_then(Json::text).ok_or_else(|| missing(meta::PROTOCOL_VERSION))?;
        let capabilities = self.capabilities.clone().filter(Json::is_object);
        Ok((version, capabilities.ok_or_else(|| missing(meta::CLIENT_CAPABILITIES))?))
    }

    fn stateless_terms(&self) -> Result<Terms, RpcError> {
        let (version, capabilities) = self.declared()?;
        if let Some(headers) = &self.headers {
            mirror::check_routing(headers, self)?;
        }
        let revision = Revision::parse(&version).filter(|revision| revision.era() == Era::Stateless);
        let revision = revision.ok_or_else(|| unsupported(&version))?;
        Ok(Terms { revision, capabilities, log_level: self.log_level.as_ref().map(level).transpose()? })
    }

    fn arguments(&self) -> Result<Json, RpcError> {
        let arguments = self.arguments.clone().unwrap_or_else(Json::empty_object);
        if arguments.is_object() { Ok(arguments) } else { Err(invalid("arguments must be an object")) }
    }

    fn list(&self, work: Work, shape: Shape) -> Result<(Job, Shape), RpcError> {
        match self.params.get("cursor") {
            Some(cursor) if !cursor.is_null() => {
                Err(invalid("unknown cursor: this server's lists have one page"))
            }
            _ => Ok((Job::Serve(work), shape)),
        }
    }
}

impl Peer {
    /// Acts on one message from a client.
    pub(super) fn receive(self: &Arc<Self>, message: Result<Message, Malformed>, route: &Route) {
        match message {
            Ok(Message::Request { id, method, params }) => {
                self.request(Request::new(id, method, params), route)
            }
            Ok(Message::Notification { method, params }) => {
                if method == "notifications/cancelled"
                    && let Some(id) = params.get("requestId").and_then(Id::new)
                {
                    self.cancel(&id);
                }
            }
            Ok(Message::Response { id, outcome }) => {
                self.answer(id.as_ref(), outcome.map(|reply| reply.body))
            }
            Err(Malformed { id, is_request, error }) => {
                // Without a method the id may be one of ours, and a handler may be waiting on it.
                if !is_request {
                    self.answer(id.as_ref(), Err(error.clone()));
                }
                route.refuse(id.as_ref(), &error);
            }
        }
    }

    pub(super) fn check_batch(&self) -> Result<(), RpcError> {
        if self.terms().revision == Revision::V2025_03_26 {
            return Ok(());
        }
        Err(RpcError::new(code::INVALID_REQUEST, "batches exist only in revision 2025-03-26"))
    }

    pub(super) fn receive_batch(self: &Arc<Self>, messages: Vec<Json>, route: &Route) {
        let misplaced =
            RpcError::new(code::INVALID_REQUEST, "a batch cannot hold initialize or another batch");
        for message in messages {
            match wire::decode(message.into_bytes(), &self.engine.limits.wire()) {
                Decoded::Single(Ok(Message::Request { id, method, .. })) if method == "initialize" => {
                    route.refuse(Some(&id), &misplaced);
                }
                Decoded::Single(message) => self.receive(message, route),
                Decoded::Batch(_) => route.refuse(None, &misplaced),
            }
        }
    }

    fn answer(&self, id: Option<&Id>, outcome: Result<Json, RpcError>) {
        if let Some(asker) = id.and_then(Id::number).and_then(|id| self.take_question(id)) {
            let _ = asker.send(outcome);
        }
    }

    pub(super) fn request(self: &Arc<Self>, mut request: Request, route: &Route) {
        match self.admit(&request, route) {
            Ok((call, Job::Done(result))) => call.finish(Ok(result)),
            Ok((call, job)) => call.clone().start(perform(Context(call), job, request.headers.take())),
            Err(error) => route.refuse(Some(&request.id), &error),
        }
    }

    fn admit(self: &Arc<Self>, request: &Request, route: &Route) -> Result<(Arc<Call>, Job), RpcError> {
        if !request.params.is_object() {
            return Err(invalid("params must be an object"));
        }
        let terms = if request.is_stateless() { request.stateless_terms()? } else { self.terms() };
        let era = terms.revision.era();
        if self.run.draining.is_cancelled() {
            return Err(RpcError::new(UNAVAILABLE, "the server is stopping"));
        }
        let (job, shape) = self.job(request, era)?;
        let subject = match &job {
            Job::Serve(Work::CallTool { .. } | Work::GetPrompt { .. }) => request.name.clone(),
            Job::Serve(Work::ReadResource { .. }) => request.uri.clone(),
            _ => None,
        };
        let round = subject.filter(|_| era == Era::Stateless).map(|subject| {
            Round::new([Json::of(&request.method), subject], request.arguments.clone()).resume(
                &self.engine.seal,
                request.state.clone(),
                request.responses.clone(),
            )
        });
        let call = Arc::new(Call {
            id: request.id.clone(),
            peer: self.clone(),
            terms,
            meta: request.meta.clone(),
            progress_token: request.progress_token.clone().filter(|token| Id::new(token.clone()).is_some()),
            round: round.transpose()?,
            shape,
            life: Life::new(route.clone()),
        });

        let (calls, limit) = (&self.engine.calls, self.engine.limits.max_calls);
        let refusal = if calls.fetch_add(1, Ordering::Relaxed) >= limit && !matches!(job, Job::Done(_)) {
            RpcError::new(UNAVAILABLE, format!("the server is busy with {limit} requests (maxCalls)"))
        } else if !self.begin(&call) {
            RpcError::new(code::INVALID_REQUEST, "a request with this id is still running")
        } else {
            return Ok((call, job));
        };
        calls.fetch_sub(1, Ordering::Relaxed);
        Err(refusal)
    }

    fn job(&self, request: &Request, era: Era) -> Result<(Job, Shape), RpcError> {
        let name = || text(request.name.as_ref(), "name");
        let uri = || text(request.uri.as_ref(), "uri");
        let done = |result| (Job::Done(result), Shape::Plain);
        Ok(match (request.method.as_str(), era) {
            ("tools/call", _) => (
                Job::Serve(Work::CallTool { name: name()?, arguments: request.arguments()? }),
                Shape::ToolResult,
            ),
            ("prompts/get", _) => (
                Job::Serve(Work::GetPrompt { name: name()?, arguments: request.arguments()? }),
                Shape::Prompt,
            ),
            ("resources/read", _) => (Job::Serve(Work::ReadResource { uri: uri()? }), Shape::Cacheable),
            ("tools/list", _) => request.list(Work::Tools, Shape::Tools)?,
            ("resources/list", _) => request.list(Work::Resources, Shape::Cacheable)?,
            ("resources/templates/list", _) => request.list(Work::ResourceTemplates, Shape::Cacheable)?,
            ("prompts/list", _) => request.list(Work::Prompts, Shape::Cacheable)?,
            ("completion/complete", _) => {
                if request
                    .params
                    .pick(["ref", "argument"])
                    .iter()
                    .any(|part| !part.as_ref().is_some_and(Json::is_object))
                {
                    return Err(invalid("ref and argument must be objects"));
                }
                (
                    Job::Serve(Work::Complete(Object::without(&request.params, &["_meta"]).finish())),
                    Shape::Plain,
                )
            }

            ("server/discover", Era::Stateless) => {
                (Job::Done(self.greeting().raw("supportedVersions", &supported()).finish()), Shape::Cacheable)
            }
            ("subscriptions/listen", Era::Stateless) => {
                let filter = request.params.get("notifications").filter(Json::is_object);
                (Job::Listen(filter.ok_or_else(|| invalid("notifications must be an object"))?), Shape::Plain)
            }

            ("initialize", Era::Handshake) => done(self.initialize(&request.params)?),
            ("ping", Era::Handshake) => done(Json::empty_object()),
            ("logging/setLevel", Era::Handshake) => {
                let log_level = Some(level(&request.params.get("level").unwrap_or_default())?);
                self.agree(Terms { log_level, ..self.terms() });
                done(Json::empty_object())
            }
            ("resources/subscribe", Era::Handshake) => (Job::Subscribe(uri()?), Shape::Plain),
            ("resources/unsubscribe", Era::Handshake) => {
                self.listener().unsubscribe(&uri()?);
                done(Json::empty_object())
            }
            (method, _) => {
                return Err(RpcError::new(
                    code::METHOD_NOT_FOUND,
                    format!("unknown method {}", quoted(method)),
                ));
            }
        })
    }

    fn initialize(&self, params: &Json) -> Result<Json, RpcError> {
        let [version, capabilities] = params.pick(["protocolVersion", "capabilities"]);
        let revision = Revision::parse(&text(version.as_ref(), "protocolVersion")?)
            .map_or(Revision::LATEST_HANDSHAKE, |revision| revision.min(Revision::LATEST_HANDSHAKE));
        // A copy, so that the session does not keep the whole message.
        let capabilities = Object::new().extend(&capabilities.unwrap_or_default()).finish();
        if capabilities.as_str().len() > MAX_CAPABILITIES {
            return Err(invalid(format!("capabilities are larger than {MAX_CAPABILITIES} bytes")));
        }
        self.agree(Terms { revision, capabilities, log_level: Some(Level::Info) });
        self.listener();
        Ok(self
            .greeting()
            .value("protocolVersion", &revision)
            .raw("serverInfo", &self.engine.identity)
            .finish())
    }

    fn greeting(&self) -> Object {
        Object::new()
            .raw("capabilities", &CAPABILITIES)
            .optional("instructions", self.engine.instructions.as_ref())
    }
}

async fn perform(context: Context, job: Job, headers: Option<HeaderMap>) -> Result<Json, RpcError> {
    let call = &context.0;
    let service = &call.peer.engine.service;
    match job {
        Job::Done(result) => Ok(result),
        Job::Listen(filter) => listen(call, &filter).await,
        Job::Subscribe(uri) => {
            call.peer.listener().subscribe(&uri).await.map_err(|error| call.failure(&error, Some(&uri)))?;
            Ok(Json::empty_object())
        }
        Job::Serve(work) => {
            if let (Some(headers), Work::CallTool { name, arguments }) = (headers, &work)
                && let Some(schema) = service.input_schema(name).await
            {
                mirror::check_arguments(&headers, &schema, arguments)?;
            }
            let uri = if let Work::ReadResource { uri } = &work { Some(uri.clone()) } else { None };
            service.perform(work, &context).await.map_err(|error| call.failure(&error, uri.as_deref()))
        }
    }
}

async fn listen(call: &Call, filter: &Json) -> Result<Json, RpcError> {
    let mut granted = Object::new();
    let mut lists = Vec::new();
    for (key, change) in [
        ("toolsListChanged", Change::Tools),
        ("resourcesListChanged", Change::Resources),
        ("promptsListChanged", Change::Prompts),
    ] {
        if filter.get(key).is_some_and(|flag| flag.is_true()) {
            granted = granted.value(key, &true);
            lists.push(change);
        }
    }
    let tag = Object::new().raw(meta::SUBSCRIPTION_ID, call.id.json()).finish();
    let listener = Listener::join(&call.peer.engine, lists, Some(tag.clone()));
    if let Some(wanted) = filter.get("resourceSubscriptions") {
        let mut uris = Vec::new();
        for uri in wanted.elements().into_iter().take(MAX_SUBSCRIPTIONS) {
            if listener.subscribe(&text(Some(&uri), "each of resourceSubscriptions")?).await.is_ok() {
                uris.push(uri);
            }
        }
        granted = granted.raw("resourceSubscriptions", &Json::array(uris));
    }
    let params = Object::new().raw("_meta", &tag).raw("notifications", &granted.finish()).finish();
    let acknowledgement = wire::encode::notification("notifications/subscriptions/acknowledged", &params);
    call.with_stream(|stream| listener.direct_to(stream.clone(), || stream.send(acknowledgement, false)))
        .ok_or_else(|| RpcError::new(code::INVALID_REQUEST, "listening needs Accept: text/event-stream"))?;
    tokio::select! {
        () = call.peer.run.draining.cancelled() => {}
        () = call.peer.silent.cancelled() => {}
    }
    Ok(Object::new().raw("_meta", &tag).finish())
}

pub(super) fn unsupported(version: &str) -> RpcError {
    let requested = quoted(version);
    RpcError::new(
        code::UNSUPPORTED_VERSION,
        format!("protocol version {requested} is not supported in this request"),
    )
    .with_data(Object::new().raw("supported", &supported()).raw("requested", &requested).finish())
}

fn supported() -> Json {
    Json::array(Revision::ALL.iter().rev().map(Json::of))
}

fn invalid(message: impl Into<String>) -> RpcError {
    RpcError::new(code::INVALID_PARAMS, message)
}

fn text(value: Option<&Json>, what: &str) -> Result<String, RpcError> {
    value.and_then(Json::text).map(String::from).ok_or_else(|| invalid(format!("{what} must be a string")))
}

fn level(level: &Json) -> Result<Level, RpcError> {
    level.decode().map_err(|_| invalid("the log level is not one of the eight from debug to emergency"))
}
