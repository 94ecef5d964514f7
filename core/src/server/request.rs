//! A client's request: its members, the terms that it states, and the refusals of what is wrong in it.

use std::borrow::Cow;
use std::sync::Arc;

use http::request::Parts;

use super::http::mirror;
use super::peer::Terms;
use super::quoted;
use crate::json::Object;
use crate::wire::{Era, Id, RpcError, code, meta};
use crate::{Json, Level, Revision};

/// A request, with the members that any method may need picked out in one scan.
pub(super) struct Request {
    pub id: Id,
    pub method: String,
    pub params: Json,
    pub name: Option<Json>,
    pub uri: Option<Json>,
    pub arguments: Option<Json>,
    pub state: Option<Json>,
    pub responses: Option<Json>,
    pub meta: Option<Json>,
    pub version: Option<Json>,
    capabilities: Option<Json>,
    log_level: Option<Json>,
    pub progress_token: Option<Json>,
    /// How each era asks for a task: in the params, and in their `_meta`.
    task: [Option<Json>; 2],
    /// The HTTP head of a stateless request, whose headers must mirror its body.
    pub mirror: Option<Arc<Parts>>,
}

impl Request {
    pub(super) fn new(id: Id, method: String, params: Json) -> Self {
        let present = |value: Option<Json>| value.filter(|value| !value.is_null());
        let [name, uri, arguments, state, responses, task, meta] = params
            .pick(["name", "uri", "arguments", "requestState", "inputResponses", "task", "_meta"])
            .map(present);
        let keys = [
            meta::PROTOCOL_VERSION,
            meta::CLIENT_CAPABILITIES,
            meta::LOG_LEVEL,
            meta::PROGRESS_TOKEN,
            meta::WANTED_TASK,
        ];
        let [version, capabilities, log_level, progress_token, wanted_task] =
            meta.as_ref().map(|meta| meta.pick(keys).map(present)).unwrap_or_default();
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
            task: [task, wanted_task],
            mirror: None,
        }
    }

    pub(super) fn is_stateless(&self) -> bool {
        self.version.is_some() || self.mirror.is_some() || self.method == "server/discover"
    }

    /// The version and capabilities that every stateless request must state.
    pub(super) fn declared(&self) -> Result<(Cow<'_, str>, Json), RpcError> {
        let missing = |key| invalid(format!("_meta lacks a valid {key}"));
        let version =
            self.version.as_ref().and_then(Json::text).ok_or_else(|| missing(meta::PROTOCOL_VERSION))?;
        let capabilities = self.capabilities.clone().filter(Json::is_object);
        Ok((version, capabilities.ok_or_else(|| missing(meta::CLIENT_CAPABILITIES))?))
    }

    pub(super) fn stateless_terms(&self) -> Result<Terms, RpcError> {
        let (version, capabilities) = self.declared()?;
        if let Some(head) = &self.mirror {
            mirror::check_routing(&head.headers, self)?;
        }
        let revision = Revision::parse(&version).filter(|revision| revision.era() == Era::Stateless);
        let revision = revision.ok_or_else(|| unsupported(&version))?;
        let log_level = self.log_level.as_ref().map(level).transpose()?;
        Ok(Terms { revision, capabilities, log_level, has_tasks: false })
    }

    /// Where no tasks were offered, asking for one means nothing.
    pub(super) fn wanted_task(&self, terms: &Terms) -> Option<Json> {
        let [in_params, in_meta] = &self.task;
        match terms.revision.era() {
            Era::Handshake => in_params.clone().filter(|_| terms.has_tasks),
            Era::Stateless => in_meta.clone(),
        }
    }

    pub(super) fn arguments(&self) -> Result<Json, RpcError> {
        let arguments = self.arguments.clone().unwrap_or_else(Json::empty_object);
        if arguments.is_object() { Ok(arguments) } else { Err(invalid("arguments must be an object")) }
    }
}

pub(super) fn unsupported(version: &str) -> RpcError {
    let requested = quoted(version);
    RpcError::new(
        code::UNSUPPORTED_VERSION,
        format!("protocol version {requested} is not supported in this request"),
    )
    .with_data(Object::new().raw("supported", &supported()).raw("requested", &requested).finish())
}

pub(super) fn supported() -> Json {
    Json::array(Revision::ALL.iter().rev().map(Json::of))
}

pub(super) fn unknown_method(method: &str) -> RpcError {
    RpcError::new(code::METHOD_NOT_FOUND, format!("unknown method {}", quoted(method)))
}

pub(super) fn invalid(message: impl Into<String>) -> RpcError {
    RpcError::new(code::INVALID_PARAMS, message)
}

pub(super) fn text(value: Option<&Json>, what: &str) -> Result<String, RpcError> {
    value.and_then(Json::text).map(String::from).ok_or_else(|| invalid(format!("{what} must be a string")))
}

pub(super) fn level(level: &Json) -> Result<Level, RpcError> {
    level.decode().map_err(|_| invalid("the log level is not one of the eight from debug to emergency"))
}
