//! A gateway with users, in memory: its servers, and clients that keep all that they are sent.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::config::GatewayConfig;
use crate::gateway::Gateway;
use crate::server::{Context, Registry, Server, ServerOptions, User};
use crate::{
    Channel, ClientOptions, Connector, Event, EventKind, Handler, Json, Level, PoolOptions, Result, Revision,
    Source,
};

/// On the paused clock, this returns once nothing is left to do.
pub(super) async fn settle() {
    sleep(Duration::from_millis(300)).await;
}

/// Each connection is a new server with a memory of its own, as a new process would be.
#[derive(Clone, Default)]
pub(super) struct Upstream {
    pub running: Arc<AtomicUsize>,
    pub calls: Arc<AtomicUsize>,
    pub started: Arc<Mutex<Vec<(Server, Registry)>>>,
}

impl Upstream {
    /// On the revision that does not tie a question to its call.
    pub(super) fn entry(&self, name: &'static str) -> ClientOptions {
        let upstream = self.clone();
        let connector = Connector::new(move || {
            let (registry, mut options) = (upstream.registry(name), ServerOptions::new(name));
            options.instructions = Some(format!("How to use {name}."));
            let (server, (theirs, ours)) = (Server::new(options, registry.clone())?, Channel::pair());
            upstream.started.lock().push((server.clone(), registry));
            let running = upstream.running.clone();
            running.fetch_add(1, Ordering::Relaxed);
            tokio::spawn(async move {
                server.serve_channel(ours).await;
                running.fetch_sub(1, Ordering::Relaxed);
            });
            Ok(theirs)
        });
        ClientOptions { protocol_version: Some(Revision::V2025_11_25), ..ClientOptions::new(name, connector) }
    }

    pub(super) fn per_user(&self, name: &'static str) -> ClientOptions {
        ClientOptions { per_user: Some(true), ..self.entry(name) }
    }

    pub(super) fn running(&self) -> usize {
        self.running.load(Ordering::Relaxed)
    }

    pub(super) fn nth(&self, at: usize) -> (Server, Registry) {
        self.started.lock()[at].clone()
    }

    fn registry(&self, name: &'static str) -> Registry {
        let (registry, notes, calls) =
            (Registry::new(), Arc::<Mutex<Vec<String>>>::default(), self.calls.clone());
        let run = move |arguments: Json, context: Context| {
            calls.fetch_add(1, Ordering::Relaxed);
            let (steps, notes): (Value, _) = (arguments.decode().unwrap(), notes.clone());
            async move {
                notes.lock().extend(steps["note"].as_str().map(str::to_owned));
                sleep(Duration::from_secs(steps["wait"].as_u64().unwrap_or(0))).await;
                steps["log"].as_str().inspect(|text| context.log(Level::Info, &Json::of(text)));
                if let Some(message) = steps["ask"].as_str() {
                    let form = json!({"message": message, "requestedSchema": {"type": "object"}});
                    let answer: Value = context.elicit(form.into()).await?.decode()?;
                    return Ok(Json::of(answer["content"]["said"].as_str().unwrap_or("declined")));
                }
                Ok(Json::of(&notes.lock().join(" ")))
            }
        };
        registry.add_tool(&json!({"name": "run"}).into(), run).unwrap();
        let word = move |_, _| async move { Ok(Json::of(name)) };
        registry
            .add_tool(&json!({"name": "wipe", "description": "Erases everything."}).into(), word)
            .unwrap();
        registry.add_prompt(&json!({"name": "greet"}).into(), word).unwrap();
        registry.add_resource(&json!({"uri": format!("{name}://doc"), "name": "doc"}).into(), word).unwrap();
        registry
            .add_resource(&json!({"uriTemplate": format!("{name}://at/{{x}}"), "name": "at"}).into(), word)
            .unwrap();
        registry.set_completion_handler(move |_, _| async move { Ok(Json::of(&[name])) });
        registry
    }
}

#[derive(Default)]
pub(super) struct Operator(pub Mutex<Vec<String>>);

impl Handler for Operator {
    fn notify(&self, _: &Source, event: Event) -> Result<()> {
        if event.kind == EventKind::Log {
            self.0.lock().push(event.params.get("message").unwrap().decode()?);
        }
        Ok(())
    }
}

impl Operator {
    pub(super) fn count(&self, words: &str) -> usize {
        self.0.lock().iter().filter(|line| line.contains(words)).count()
    }
}

/// With the users ann and bob, unless `more` says otherwise.
pub(super) fn settings(more: Value) -> GatewayConfig {
    let mut all = json!({"users": {"ann": {"token": "ann-token"}, "bob": {"token": "bob-token"}}});
    all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    Json::from(all).decode().unwrap()
}

pub(super) fn start(servers: PoolOptions, more: Value) -> (Gateway, Arc<Operator>) {
    let (operator, options) = (Arc::<Operator>::default(), ServerOptions::new("gateway"));
    (Gateway::start_with(options, servers, Some(operator.clone()), Some(settings(more))).unwrap(), operator)
}

pub(super) struct Person {
    channel: Arc<Channel>,
    inbox: Arc<Mutex<Vec<Value>>>,
    last_id: AtomicUsize,
    /// The result of `initialize`.
    pub greeting: Value,
}

impl Person {
    pub(super) async fn join(gateway: &Gateway, name: &str) -> Self {
        Self::join_as(gateway, Some(User::new(name, &[]))).await
    }

    pub(super) async fn join_as(gateway: &Gateway, user: Option<User>) -> Self {
        let (server, (ours, theirs)) = (gateway.server().clone(), Channel::pair());
        tokio::spawn(async move { server.serve_channel_as(theirs, user).await });
        let (channel, inbox) = (Arc::new(ours), Arc::<Mutex<Vec<Value>>>::default());
        let (reading, kept) = (channel.clone(), inbox.clone());
        tokio::spawn(async move {
            while let Some(message) = reading.receive().await {
                kept.lock().push(message.decode().unwrap());
            }
        });
        let mut person = Self { channel, inbox, last_id: AtomicUsize::new(0), greeting: Value::Null };
        let terms = json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}});
        person.greeting = person.request("initialize", terms).await;
        person
    }

    async fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.channel.send(message.into()).await.unwrap();
        settle().await;
    }

    pub(super) async fn begin(&self, method: &str, params: Value) -> usize {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        self.send(json!({"id": id, "method": method, "params": params})).await;
        id
    }

    pub(super) async fn begin_call(&self, name: &str, arguments: Value) -> usize {
        self.begin("tools/call", json!({"name": name, "arguments": arguments})).await
    }

    /// The result, or else the error.
    pub(super) async fn end(&self, id: usize) -> Value {
        for _ in 0..1000 {
            let is_reply = |message: &mut Value| message["id"] == id && message.get("method").is_none();
            if let Some(reply) = self.inbox.lock().extract_if(.., is_reply).next() {
                return reply.get("result").unwrap_or(&reply["error"]).clone();
            }
            settle().await;
        }
        panic!("request {id} was never answered");
    }

    pub(super) async fn request(&self, method: &str, params: Value) -> Value {
        self.end(self.begin(method, params).await).await
    }

    pub(super) async fn call(&self, name: &str, arguments: Value) -> String {
        text(&self.end(self.begin_call(name, arguments).await).await)
    }

    pub(super) async fn cancel(&self, id: usize) {
        self.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}})).await;
    }

    /// The URIs, or else the names, in a list.
    pub(super) async fn list(&self, what: &str) -> Vec<String> {
        let result = self.request(&format!("{what}/list"), json!({})).await;
        let items = result.as_object().unwrap().values().find_map(Value::as_array).unwrap();
        let key = |item: &Value| {
            ["uri", "uriTemplate", "name"].iter().find_map(|key| item[key].as_str().map(Into::into))
        };
        items.iter().filter_map(key).collect()
    }

    /// Takes the requests and notifications so far whose method has this in it.
    pub(super) fn heard(&self, words: &str) -> Vec<Value> {
        let is_wanted = |message: &mut Value| message["method"].as_str().is_some_and(|it| it.contains(words));
        self.inbox.lock().extract_if(.., is_wanted).collect()
    }

    /// Answers each open question with its own message in capitals, and gives the messages.
    pub(super) async fn answer(&self) -> Vec<String> {
        let mut asked = Vec::new();
        for question in self.heard("elicitation/create") {
            let message = question["params"]["message"].as_str().unwrap();
            let result = json!({"action": "accept", "content": {"said": message.to_uppercase()}});
            self.send(json!({"id": question["id"], "result": result})).await;
            asked.push(message.to_owned());
        }
        asked
    }
}

/// The text of a tool's result, or an error's message.
pub(super) fn text(outcome: &Value) -> String {
    let blocks = outcome["content"].as_array().into_iter().flatten().map(|block| &block["text"]);
    blocks.chain([&outcome["message"]]).filter_map(Value::as_str).collect()
}
