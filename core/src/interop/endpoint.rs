//! One client, with a life that runs one way: once closed or faulted, it stays so.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Fault, FaultKind, Phase, qualify};
use crate::json::Object;
use crate::{
    CallOptions, Client, ClientOptions, Connector, Error, Json, Listing, Revision, ServerConfig, State,
};

/// The connection to one server. Clones share it.
#[derive(Debug, Clone)]
pub struct Endpoint {
    client: Client,
    memory: Arc<Mutex<Memory>>,
    /// The kind of fault that a failure to connect is.
    unreachable: FaultKind,
}

/// What the client forgets when it is stopped.
#[derive(Debug, Default)]
struct Memory {
    ending: Option<Ending>,
    tools: Arc<Listing>,
}

#[derive(Debug)]
enum Ending {
    Closing,
    Closed,
    Faulted(Fault),
}

impl Endpoint {
    /// A view of this client.
    pub fn new(client: Client) -> Self {
        Self { unreachable: unreachable(client.options()), client, memory: Arc::default() }
    }

    /// An endpoint that reaches its server through `connector`, but reports faults as `options` would.
    pub fn relayed(mut options: ClientOptions, connector: Connector) -> Self {
        let unreachable = unreachable(&options);
        options.config = connector.into();
        options.protocol_version = Some(Revision::LATEST_HANDSHAKE);
        Self { unreachable, ..Self::new(Client::new(options)) }
    }

    /// The server's id.
    pub fn id(&self) -> &str {
        self.client.name()
    }

    /// Connects, unless it is ready. Concurrent callers share one attempt.
    pub async fn open(&self) -> Result<(), Fault> {
        let attempt = {
            let mut memory = self.memory.lock();
            match self.observe(&mut memory) {
                (_, Some(fault)) => return Err(fault),
                (Phase::Ready, _) => return Ok(()),
                (Phase::Idle | Phase::Connecting, _) => self.client.start(),
                (phase, _) => return Err(self.refusal(phase, " and cannot reconnect")),
            }
        };
        attempt.connected().await.map_err(|error| match self.condition() {
            (_, Some(fault)) => fault,
            (phase @ (Phase::Closing | Phase::Closed), _) => self.refusal(phase, " and cannot reconnect"),
            _ => self.connection_fault(error),
        })
    }

    /// Lists the tools: an array of `{ref, descriptor}`.
    pub async fn list_tools(&self) -> Result<Json, Fault> {
        self.listing().await.map(|_| self.tools())
    }

    /// The tools as they were last listed.
    pub fn tools(&self) -> Json {
        let tools = self.memory.lock().tools.clone();
        Json::array(tools.iter().map(|(name, tool)| {
            let reference = Object::new().text("server", self.id()).text("name", name).finish();
            Object::new()
                .raw("ref", &reference)
                .raw("descriptor", &describe(&qualify(self.id(), name), tool, Json::clone))
                .finish()
        }))
    }

    /// Calls a tool by its own name: `{content, isError, structuredContent?}`.
    /// Arguments that are not an object count as none.
    pub async fn invoke(&self, name: &str, arguments: Json) -> Result<Json, Fault> {
        self.call(name, arguments, false).await
    }

    pub(super) async fn call(&self, name: &str, arguments: Json, repair: bool) -> Result<Json, Fault> {
        self.require_ready()?;
        let arguments = if arguments.is_object() { arguments } else { Json::empty_object() };
        let result = self.client.route(name, arguments, repair, &CallOptions::default()).await;
        let doing = || format!("tool {name:?} on server {:?} failed", self.id());
        let result = result.map_err(|error| Fault::caused(FaultKind::ToolError, &doing(), error))?;
        let [content, is_error, structured] = result.pick(["content", "isError", "structuredContent"]);
        Ok(Object::new()
            .raw("content", &content.filter(Json::is_array).unwrap_or(Json::from_static("[]")))
            .value("isError", &is_error.is_some_and(|flag| flag.is_true()))
            .optional("structuredContent", structured.as_ref())
            .finish())
    }

    /// `{server, phase, toolCount, fault?}`
    pub fn status(&self) -> Json {
        let (phase, fault) = self.condition();
        Object::new()
            .text("server", self.id())
            .value("phase", &phase)
            .value("toolCount", &self.memory.lock().tools.len())
            .optional("fault", fault.map(|fault| Json::of(&fault)).as_ref())
            .finish()
    }

    /// Stops the server and waits until it has gone. A faulted endpoint stays faulted.
    pub async fn close(&self) {
        {
            let mut memory = self.memory.lock();
            self.observe(&mut memory);
            memory.ending.get_or_insert(Ending::Closing);
        }
        self.client.disconnect().await;
        let mut memory = self.memory.lock();
        if matches!(memory.ending, Some(Ending::Closing)) {
            memory.ending = Some(Ending::Closed);
        }
    }

    pub(super) async fn listing(&self) -> Result<Arc<Listing>, Fault> {
        self.require_ready()?;
        let tools = self.client.list_tools(&CallOptions::default()).await;
        let tools =
            tools.map_err(|error| self.fault(FaultKind::Protocol, "failed to list tools on", error))?;
        self.memory.lock().tools = tools.clone();
        Ok(tools)
    }

    /// Faults the endpoint, unless it has ended already.
    pub(super) fn give_up(&self, fault: Fault) {
        let mut memory = self.memory.lock();
        self.observe(&mut memory);
        memory.ending.get_or_insert(Ending::Faulted(fault));
        drop(memory);
        drop(self.client.stop());
    }

    fn condition(&self) -> (Phase, Option<Fault>) {
        self.observe(&mut self.memory.lock())
    }

    fn observe(&self, memory: &mut Memory) -> (Phase, Option<Fault>) {
        let state = self.client.state();
        if memory.ending.is_none() && state == State::Faulted {
            memory.ending = self.client.failure().map(|error| Ending::Faulted(self.connection_fault(error)));
        }
        match (&memory.ending, state) {
            (Some(Ending::Faulted(fault)), _) => (Phase::Faulted, Some(fault.clone())),
            (Some(Ending::Closing), _) => (Phase::Closing, None),
            (Some(Ending::Closed), _) => (Phase::Closed, None),
            (None, State::Ready | State::Dormant) => (Phase::Ready, None),
            (None, State::Connecting | State::Reconnecting) => (Phase::Connecting, None),
            (None, State::Faulted) => (Phase::Faulted, None),
            // A client also closes when all who waited for it to connect have left.
            (None, State::Idle | State::Closed) => (Phase::Idle, None),
        }
    }

    fn connection_fault(&self, error: Error) -> Fault {
        if self.client.was_ready() {
            return self.fault(FaultKind::Transport, "lost the connection to", error);
        }
        self.fault(self.unreachable, "failed to connect to", error)
    }

    fn fault(&self, kind: FaultKind, doing: &str, cause: Error) -> Fault {
        Fault::caused(kind, &format!("{doing} server {:?}", self.id()), cause)
    }

    fn require_ready(&self) -> Result<(), Fault> {
        let (phase, _) = self.condition();
        if phase.is_usable() { Ok(()) } else { Err(self.refusal(phase, ", not ready")) }
    }

    fn refusal(&self, phase: Phase, consequence: &str) -> Fault {
        let phase = Json::of(&phase);
        Fault::not_connected(format!(
            "endpoint {:?} is {}{consequence}",
            self.id(),
            phase.text().unwrap_or_default()
        ))
    }
}

/// `{name, description, parameters}`
pub(super) fn describe(name: &str, tool: &Json, adapt: fn(&Json) -> Json) -> Json {
    let [description, schema] = tool.pick(["description", "inputSchema"]);
    Object::new()
        .text("name", name)
        .text("description", &description.as_ref().and_then(Json::text).unwrap_or_default())
        .raw("parameters", &adapt(&schema.unwrap_or_else(Json::empty_object)))
        .finish()
}

fn unreachable(options: &ClientOptions) -> FaultKind {
    if matches!(options.config, ServerConfig::Stdio(_)) {
        FaultKind::SpawnFailed
    } else {
        FaultKind::Transport
    }
}
