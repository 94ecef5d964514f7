//! What was agreed with a server, and what that adds to each request.
//! The rest of a session asks these terms what to do, and never which revision or era it speaks.

use std::time::{Duration, SystemTime};

use http::{HeaderMap, HeaderValue};
use serde::Serialize;

use super::call::{Call, Outbound};
use super::setup::Setup;
use crate::catalog::List;
use crate::json::Object;
use crate::transport::Failure;
use crate::wire::{Era, header, meta, task};
use crate::{Json, Level, RequestKind, Revision};

const OWN_INFO: &str = concat!(r#"{"name":"indusagi-mcp","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);
/// What counts as "until the server says otherwise".
pub(super) const LONGEST_KEPT: Duration = Duration::from_secs(365 * 86_400);

/// What a server said of itself when the client connected.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Handshake {
    /// The revision in use.
    pub protocol_version: Revision,
    /// Its `{name, version}`, unverified.
    pub server_info: Json,
    /// What it offers.
    pub capabilities: Json,
    /// Its advice to a model on using it.
    pub instructions: Option<String>,
    /// `stdio`, `http`, `sse` or `memory`.
    pub transport: &'static str,
}

pub(crate) struct Terms {
    pub handshake: Handshake,
    /// The version and session headers, for every HTTP request.
    pub headers: HeaderMap,
    /// The capabilities that our `initialize` declared; none in the stateless era.
    pub declared: Json,
    /// Whether it is for the client to ask for a task, with a tool that is listed as taking one.
    pub asks_for_tasks: bool,
}

impl Terms {
    /// The terms for an opening request, before the server has said anything.
    pub(super) fn proposed(revision: Revision, transport: &'static str) -> Self {
        let mut terms = Self::agreed(revision, transport, &Json::empty_object(), None);
        if revision.era() == Era::Handshake {
            terms.headers.clear();
        }
        terms
    }

    /// From the result of `initialize` or `server/discover`.
    pub(super) fn agreed(
        revision: Revision,
        transport: &'static str,
        result: &Json,
        session: Option<HeaderValue>,
    ) -> Self {
        let [info, capabilities, instructions, extra] =
            result.pick(["serverInfo", "capabilities", "instructions", "_meta"]);
        let object = |json: Option<Json>| json.filter(Json::is_object).unwrap_or_else(Json::empty_object);
        let mut headers = HeaderMap::new();
        headers.insert(header::PROTOCOL_VERSION, HeaderValue::from_static(revision.as_str()));
        headers.extend(session.map(|session| (header::SESSION_ID, session)));
        let handshake = Handshake {
            protocol_version: revision,
            server_info: object(extra.and_then(|extra| extra.get(meta::SERVER_INFO)).or(info)),
            capabilities: object(capabilities),
            instructions: instructions.and_then(|text| text.decode().ok()),
            transport,
        };
        let offer = ["tasks", "requests", "tools", "call"]
            .iter()
            .try_fold(handshake.capabilities.clone(), |it, key| it.get(key));
        let asks_for_tasks = revision == Revision::V2025_11_25 && offer.is_some_and(|it| it.is_object());
        Self { handshake, headers, declared: Json::empty_object(), asks_for_tasks }
    }

    pub(super) fn revision(&self) -> Revision {
        self.handshake.protocol_version
    }

    fn is_stateless(&self) -> bool {
        self.revision().era() == Era::Stateless
    }

    /// Whether a request's headers repeat its method, its name and some of its arguments.
    pub(super) fn mirrors_in_headers(&self) -> bool {
        self.is_stateless() && self.handshake.transport == "http"
    }

    /// Whether closing a response is what cancels its request, with no notification.
    pub(super) fn cancels_by_closing(&self) -> bool {
        self.mirrors_in_headers()
    }

    pub(super) fn resumes_streams(&self) -> bool {
        !self.is_stateless()
    }

    /// Whether a result may ask for input, or stand for a task.
    pub(super) fn has_rounds(&self) -> bool {
        self.is_stateless()
    }

    /// Whether changes come through `subscriptions/listen`, in place of the GET stream and `resources/subscribe`.
    pub(super) fn listens(&self) -> bool {
        self.is_stateless()
    }

    /// The level to send with `logging/setLevel`, where the server keeps one.
    pub(super) fn level_to_set(&self, setup: &Setup) -> Option<Level> {
        setup.log_level().filter(|_| !self.is_stateless() && self.offers("logging"))
    }

    /// The revision that the next session can shake hands at, with no probe.
    pub(super) fn handshake_revision(&self) -> Option<Revision> {
        Some(self.revision()).filter(|_| !self.is_stateless())
    }

    /// What a new handshake would declare. `None` where every request declares afresh.
    pub(crate) fn would_declare(&self, setup: &Setup) -> Option<Json> {
        self.handshake_revision().map(|revision| capabilities(setup, revision))
    }

    /// When the server wants a list forgotten, on a revision in which it can say so.
    pub(super) fn expiry(&self, ttl: Duration) -> Option<SystemTime> {
        (self.is_stateless() && ttl < LONGEST_KEPT).then(|| SystemTime::now() + ttl)
    }

    /// How long a list may be reused. `ttl` is what its pages said.
    pub(super) fn lifetime(&self, list: List, capability: &str, ttl: Duration) -> Duration {
        let until_notified = list == List::Tools || self.announces_changes(capability);
        if self.is_stateless() { ttl } else { LONGEST_KEPT * u32::from(until_notified) }
    }

    /// Whether a refusal could mean that the server has forgotten the HTTP session.
    pub(super) fn may_have_expired(&self, refusal: &Failure) -> bool {
        self.has_session() && refusal.has_status(&[400, 404])
    }

    pub(super) fn has_session(&self) -> bool {
        self.headers.contains_key(header::SESSION_ID)
    }

    pub(super) fn offers(&self, capability: &str) -> bool {
        self.handshake.capabilities.get(capability).is_some_and(|value| !value.is_null())
    }

    pub(super) fn announces_changes(&self, capability: &str) -> bool {
        let flag = self.handshake.capabilities.get(capability).and_then(|value| value.get("listChanged"));
        flag.is_some_and(|flag| flag.is_true())
    }

    /// Adds a request's `_meta` to its params. The id doubles as the progress token, where there is one.
    pub(super) fn add_meta(&self, params: Object, token: Option<u64>, call: &Call, setup: &Setup) -> Object {
        const OURS: [&str; 4] =
            [meta::PROGRESS_TOKEN, meta::PROTOCOL_VERSION, meta::CLIENT_CAPABILITIES, meta::CLIENT_INFO];
        if token.is_none() && !self.is_stateless() {
            return params;
        }
        params.nested("_meta", |mut members| {
            if let Some(given) = call.meta() {
                members = members.extend_without(given, &OURS);
            }
            members = crate::trace::add_context(members, call.meta());
            if self.is_stateless() {
                members = self.introduce(members, call, setup);
            }
            token.into_iter().fold(members, |members, token| members.number(meta::PROGRESS_TOKEN, token))
        })
    }

    /// What a handshake would have told the server.
    fn introduce(&self, members: Object, call: &Call, setup: &Setup) -> Object {
        let given_level = call.meta().and_then(|given| given.get(meta::LOG_LEVEL));
        let level = setup
            .log_level()
            .or(call.log_level)
            .filter(|_| given_level.is_none())
            .map(|level| Json::of(&level));
        let mut capabilities = capabilities(setup, self.revision());
        if let Some(relay) = &call.relay {
            let own = Object::without(&capabilities, &["elicitation", "sampling"]);
            capabilities = own.extend(&relay.capabilities).finish();
        }
        members
            .text(meta::PROTOCOL_VERSION, self.revision().as_str())
            .raw(meta::CLIENT_CAPABILITIES, &capabilities)
            .raw(meta::CLIENT_INFO, &client_info(setup))
            .optional(meta::LOG_LEVEL, level.as_ref())
            .optional(meta::WANTED_TASK, call.task_to_start())
    }

    /// The HTTP headers of a request. The protocol's own win over the caller's.
    pub(super) fn request_headers(&self, request: &Outbound<'_>, call: &Call) -> HeaderMap {
        if !matches!(self.handshake.transport, "http" | "sse") {
            return HeaderMap::new();
        }
        let mut headers = call.headers();
        for (name, value) in &self.headers {
            headers.insert(name, value.clone());
        }
        if self.mirrors_in_headers() {
            headers.insert(header::METHOD, header::encode(request.method));
            let named = header::name_key(request.method).and_then(|key| request.params.get(key));
            let name = request.tool.map(|tool| tool.name.into()).or_else(|| named.as_ref()?.text());
            if let Some(name) = name {
                headers.insert(header::NAME, header::encode(&name));
            }
        }
        headers.extend(request.mirrored.cloned().unwrap_or_default());
        headers
    }
}

pub(super) fn client_info(setup: &Setup) -> Json {
    setup.options.client_info.clone().unwrap_or(Json::from_static(OWN_INFO))
}

/// Only what has a handler is declared.
pub(super) fn capabilities(setup: &Setup, revision: Revision) -> Json {
    let stateless = revision > Revision::LATEST_HANDSHAKE;
    let declare = |kind, extra, plain, extended| {
        let extended_too = setup.host.handles(extra) && revision >= Revision::V2025_11_25;
        setup.host.handles(kind).then(|| Json::from_static(if extended_too { extended } else { plain }))
    };
    let elicitation =
        declare(RequestKind::Elicitation, RequestKind::UrlElicitation, "{}", r#"{"form":{},"url":{}}"#);
    let sampling = declare(RequestKind::Sampling, RequestKind::SamplingTools, "{}", r#"{"tools":{}}"#);
    let roots = Json::from_static(if stateless { "{}" } else { r#"{"listChanged":true}"# });
    let mut extensions = task::EXTENSION;
    if let Some(name) = setup.options.oauth.as_ref().and_then(|oauth| oauth.grant.extension()) {
        extensions = Object::new().extend(&extensions).raw(name, &Json::from_static("{}")).finish();
    }
    Object::new()
        .optional("elicitation", elicitation.as_ref())
        .optional("sampling", sampling.as_ref())
        .optional("roots", setup.roots.lock().is_some().then_some(&roots))
        .optional("extensions", stateless.then_some(&extensions))
        .finish()
}
