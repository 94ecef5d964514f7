//! One request's span: its name, its attributes and its errors, for Rust and for every host language.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use indexmap::IndexMap;
use once_cell::race::OnceBool;
use parking_lot::Mutex;
use tracing::field::Empty;

use super::PROPAGATOR;
use crate::json::Object;
use crate::wire::{Id, RpcError};
use crate::{Error, ErrorCode, Json, Revision};

/// OpenTelemetry's own switch for prompts, arguments and results, and the values that put them on spans.
const CONTENT_SWITCH: &str = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";
const CONTENT_WANTED: [&str; 3] = ["true", "span_only", "span_and_event"];
const CANCELLED: &str = "cancelled";
/// A peer chooses names, URIs and error messages.
const MAX_TEXT: usize = 1024;
/// The most that W3C's `baggage` needs.
const MAX_CONTEXT_VALUE: usize = 8192;

macro_rules! declare {
    ($name:literal, $kind:literal, $title:expr) => {
        tracing::info_span!(
            target: "indusagi_mcp",
            $name,
            otel.name = $title,
            otel.kind = $kind,
            otel.status_code = Empty,
            otel.status_description = Empty,
            mcp.method.name = Empty,
            mcp.protocol.version = Empty,
            mcp.resource.uri = Empty,
            gen_ai.operation.name = Empty,
            gen_ai.tool.name = Empty,
            gen_ai.tool.call.arguments = Empty,
            gen_ai.tool.call.result = Empty,
            gen_ai.prompt.name = Empty,
            jsonrpc.request.id = Empty,
            network.transport = Empty,
            network.protocol.name = Empty,
            server.address = Empty,
            server.port = Empty,
            rpc.response.status_code = Empty,
            "error.type" = Empty,
        )
    };
}

/// What carries a request.
#[derive(Clone, Copy)]
pub(crate) enum Network<'a> {
    Pipe,
    /// With the server's URL, if this is the client.
    Http(Option<&'a url::Url>),
    Memory,
}

/// A request's span. It writes to `tracing`, and keeps the same facts for a host language.
#[derive(Debug, Clone)]
pub struct Span(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    id: u64,
    method: String,
    started: SystemTime,
    traced: tracing::Span,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    name: String,
    attributes: IndexMap<&'static str, Json>,
    /// The trace context that goes out in `_meta`, or that came in it.
    context: HashMap<String, String>,
    error: Option<Json>,
    ended: Option<SystemTime>,
    is_taken: bool,
}

impl Span {
    /// The span of a request to be made. `subject` is its tool, prompt or URI.
    pub fn client(method: &str, subject: Option<&str>) -> Self {
        let span = Self::new(method, subject, declare!("mcp.client", "client", name(method, subject)));
        if let Some(propagator) = PROPAGATOR.get() {
            let mut context = HashMap::new();
            propagator.inject(span.traced(), &mut context);
            span.set_context(context);
        }
        span
    }

    /// The span of a request that came with this `_meta`.
    pub(crate) fn server(method: &str, subject: Option<&str>, meta: Option<&Json>) -> Self {
        let span = Self::new(method, subject, declare!("mcp.server", "server", name(method, subject)));
        // The propagators decide which keys count.
        let texts = meta.into_iter().flat_map(Json::members).filter_map(|(key, value)| {
            Some((key, value.text().filter(|text| text.len() <= MAX_CONTEXT_VALUE)?.into_owned()))
        });
        let context = texts.collect();
        PROPAGATOR.get().inspect(|propagator| propagator.extract(span.traced(), &context));
        span.set_context(context);
        span
    }

    /// Whether a Rust subscriber takes spans.
    #[inline]
    pub(crate) fn is_wanted() -> bool {
        tracing::span_enabled!(target: "indusagi_mcp", tracing::Level::INFO)
    }

    fn new(method: &str, subject: Option<&str>, traced: tracing::Span) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let (id, started) = (NEXT.fetch_add(1, Ordering::Relaxed), SystemTime::now());
        let method = short(method).to_owned();
        let span = Self(Arc::new(Shared { id, method, started, traced, state: Mutex::default() }));
        span.set("mcp.method.name", span.method());
        if span.is_tool_call() {
            span.set("gen_ai.operation.name", "execute_tool");
        }
        span.set_subject(subject);
        span
    }

    pub(crate) fn method(&self) -> &str {
        &self.0.method
    }

    pub(crate) fn traced(&self) -> &tracing::Span {
        &self.0.traced
    }

    /// Sets the trace context that a client's request will carry.
    pub fn set_context(&self, context: HashMap<String, String>) {
        self.0.state.lock().context = context;
    }

    pub(super) fn with_context<T>(&self, read: impl FnOnce(&HashMap<String, String>) -> T) -> T {
        read(&self.0.state.lock().context)
    }

    /// A pool's call learns its tool's own name only once it has found the server.
    pub(super) fn set_subject(&self, subject: Option<&str>) {
        self.0.state.lock().name = name(self.method(), subject);
        let key = match self.method() {
            "tools/call" => "gen_ai.tool.name",
            "prompts/get" => "gen_ai.prompt.name",
            "resources/read" | "resources/subscribe" | "resources/unsubscribe" => "mcp.resource.uri",
            _ => return,
        };
        subject.inspect(|subject| self.set(key, short(subject)));
    }

    pub(crate) fn set_network(&self, network: Network<'_>) {
        match network {
            Network::Pipe => self.set("network.transport", "pipe"),
            Network::Http(url) => {
                self.set("network.transport", "tcp");
                self.set("network.protocol.name", "http");
                if let Some((host, port)) =
                    url.and_then(|url| url.host_str().zip(url.port_or_known_default()))
                {
                    self.set("server.address", host.trim_matches(['[', ']']));
                    self.traced().record("server.port", i64::from(port));
                    self.0.state.lock().attributes.insert("server.port", Json::of(&port));
                }
            }
            Network::Memory => {}
        }
    }

    pub(crate) fn set_id(&self, id: &Id) {
        self.set("jsonrpc.request.id", short(&id.json().text().unwrap_or(id.json().as_str().into())));
    }

    pub(crate) fn set_revision(&self, revision: Revision) {
        self.set("mcp.protocol.version", revision.as_str());
    }

    pub(crate) fn set_arguments(&self, arguments: &Json) {
        if self.is_tool_call() && wants_content() {
            self.set("gen_ai.tool.call.arguments", arguments.as_str());
        }
    }

    /// Ends it with a result. Of all the ways to end, only the first counts.
    pub(crate) fn succeed(&self, result: Option<&Json>) {
        let result = result.filter(|_| self.is_tool_call());
        if result.and_then(|result| result.get("isError")).is_some_and(|flag| flag.is_true()) {
            // The result's text is content, and so stays out of the status.
            self.end_as("tool_error", None);
        } else if self.end()
            && let Some(result) = result.filter(|_| wants_content())
        {
            self.set("gen_ai.tool.call.result", result.as_str());
        }
    }

    /// Ends it with a JSON-RPC error.
    pub(crate) fn refuse(&self, error: &RpcError) {
        let code = error.code.to_string();
        if self.end_as(&code, Some(&error.message)) {
            self.set("rpc.response.status_code", &code);
        }
    }

    /// Ends it with a failure, which may be the server's JSON-RPC error.
    pub fn fail(&self, error: &Error) {
        match error.details().and_then(|details| details.decode::<RpcError>().ok()) {
            Some(answer) => self.refuse(&answer),
            None => drop(self.end_as(&error_type(error.code()), Some(error.message()))),
        }
    }

    /// Ends it as given up, or as failed for a `cause` outside the engine.
    pub fn abandon(&self, cause: Option<ErrorCode>) {
        self.end_as(&cause.map_or(CANCELLED.to_owned(), error_type), None);
    }

    /// Describes it to a host that will hold it open until it hears of the end, unless that is past.
    pub fn take(&self) -> Option<Json> {
        let mut state = self.0.state.lock();
        let is_open = state.ended.is_none();
        state.is_taken |= is_open;
        drop(state);
        is_open.then(|| self.describe())
    }

    /// Whether a host is waiting for its end.
    pub fn is_taken(&self) -> bool {
        self.0.state.lock().is_taken
    }

    pub(super) fn has_ended(&self) -> bool {
        self.0.state.lock().ended.is_some()
    }

    /// `{id, name, attributes, context, startTime, endTime?, error?: {message?}}`, in microseconds since 1970.
    pub fn describe(&self) -> Json {
        let micros = |time: SystemTime| {
            Json::of(&(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros() as u64))
        };
        let state = self.0.state.lock();
        let attributes = state.attributes.iter().fold(Object::new(), |all, (key, value)| all.raw(key, value));
        Object::new()
            .number("id", self.0.id)
            .text("name", &state.name)
            .raw("attributes", &attributes.finish())
            .value("context", &state.context)
            .raw("startTime", &micros(self.0.started))
            .optional("endTime", state.ended.map(micros).as_ref())
            .optional("error", state.error.as_ref())
            .finish()
    }

    fn is_tool_call(&self) -> bool {
        self.method() == "tools/call"
    }

    fn set(&self, key: &'static str, value: &str) {
        self.traced().record(key, value);
        self.0.state.lock().attributes.insert(key, Json::of(value));
    }

    fn end(&self) -> bool {
        let ended = &mut self.0.state.lock().ended;
        let is_first = ended.is_none();
        ended.get_or_insert_with(SystemTime::now);
        is_first
    }

    fn end_as(&self, kind: &str, message: Option<&str>) -> bool {
        if !self.end() {
            return false;
        }
        let message = message.map(short);
        self.set("error.type", kind);
        self.traced().record("otel.status_code", "error").record("otel.status_description", message);
        self.0.state.lock().error =
            Some(Object::new().optional("message", message.map(Json::of).as_ref()).finish());
        true
    }
}

/// A URI stays out of the name, since there is no end of different ones.
fn name(method: &str, subject: Option<&str>) -> String {
    match (method, subject) {
        ("tools/call" | "prompts/get", Some(subject)) => format!("{method} {}", short(subject)),
        _ => short(method).to_owned(),
    }
}

fn error_type(code: ErrorCode) -> String {
    Json::of(&code).text().unwrap_or_default().to_lowercase()
}

fn short(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT)]
}

/// Read once, since the host may be changing its environment on another thread.
fn wants_content() -> bool {
    static WANTED: OnceBool = OnceBool::new();
    WANTED.get_or_init(|| {
        std::env::var(CONTENT_SWITCH)
            .is_ok_and(|value| CONTENT_WANTED.contains(&value.to_lowercase().as_str()))
    })
}
