//! What was agreed with a server, and what that adds to each request.
//! A request's shape differs between the two eras here and nowhere else.

use http::{HeaderMap, HeaderValue};
use serde::Serialize;

use super::call::Call;
use super::connection::Outbound;
use super::setup::Setup;
use crate::json::Object;
use crate::wire::{Era, header, meta};
use crate::{Json, Revision};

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

pub(super) struct Terms {
    pub handshake: Handshake,
    /// The version and session headers, for every HTTP request.
    pub headers: HeaderMap,
    /// The capabilities that our `initialize` declared; none in the stateless era.
    pub declared: Json,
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
        Self { handshake, headers, declared: Json::empty_object() }
    }

    pub(super) fn revision(&self) -> Revision {
        self.handshake.protocol_version
    }

    pub(super) fn is_stateless(&self) -> bool {
        self.revision().era() == Era::Stateless
    }

    /// Whether headers mirror the body, and closing a response is what cancels its request.
    pub(super) fn is_stateless_http(&self) -> bool {
        self.is_stateless() && self.handshake.transport == "http"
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
            if self.is_stateless() {
                members = self.introduce(members, call, setup);
            }
            token.into_iter().fold(members, |members, token| members.number(meta::PROGRESS_TOKEN, token))
        })
    }

    /// What a handshake would have told the server.
    fn introduce(&self, members: Object, call: &Call, setup: &Setup) -> Object {
        let given_level = call.meta().and_then(|given| given.get(meta::LOG_LEVEL));
        let level = setup.log_level().filter(|_| given_level.is_none()).map(|level| Json::of(&level));
        let mut capabilities = setup.capabilities(self.revision());
        if let Some(relay) = &call.relay {
            let own = Object::without(&capabilities, &["elicitation", "sampling"]);
            capabilities = own.extend(&relay.capabilities).finish();
        }
        members
            .text(meta::PROTOCOL_VERSION, self.revision().as_str())
            .raw(meta::CLIENT_CAPABILITIES, &capabilities)
            .raw(meta::CLIENT_INFO, &setup.client_info())
            .optional(meta::LOG_LEVEL, level.as_ref())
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
        if self.is_stateless_http() {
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
