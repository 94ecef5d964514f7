//! A server in memory whose faults a test sets, and a host that records what it is told.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use indusagi_mcp::{
    CallOptions, Channel, Client, ClientOptions, Connector, Event, EventKind, Handler, Json, Pool,
    PoolOptions, Request, Result, Source,
};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::sync::broadcast;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

pub(crate) const NEVER: u64 = 1_000_000_000;

pub(crate) async fn pause(millis: u64) {
    sleep(Duration::from_millis(millis)).await;
}

/// What a future gives, and how many milliseconds it took.
pub(crate) async fn timed<T>(future: impl Future<Output = T>) -> (T, u128) {
    let started = Instant::now();
    (future.await, started.elapsed().as_millis())
}

pub(crate) fn within(millis: u64) -> CallOptions {
    let mut options = CallOptions::default();
    options.timeout = Some(Duration::from_millis(millis));
    options
}

pub(crate) async fn call(client: &Client, arguments: Value, options: &CallOptions) -> Result<Json> {
    client.call_tool("run", arguments.into(), options).await
}

pub(crate) async fn connected_pool(servers: impl IntoIterator<Item = ClientOptions>) -> Pool {
    let pool = Pool::new(PoolOptions::new(servers));
    pool.connect_all().await.unwrap();
    pool
}

/// How the server behaves, and what it has seen. Times are milliseconds.
#[derive(Default)]
pub(crate) struct Script {
    pub start_takes: u64,
    pub list_takes: u64,
    pub list_fails: bool,
    /// This many starts to come end before the handshake.
    pub failing_starts: usize,
    pub tools: Vec<&'static str>,
    pub starts: usize,
    pub running: usize,
    pub lists: usize,
    /// The arguments of every call that began.
    pub calls: Vec<Value>,
}

/// Each of its tools takes `{ask?, sleep?}`: it asks the user a question, sleeps, and returns its arguments.
#[derive(Clone)]
pub(crate) struct Mock {
    script: Arc<Mutex<Script>>,
    /// A message to send, or `None` to crash.
    orders: broadcast::Sender<Option<Value>>,
    connector: Option<Connector>,
}

impl Mock {
    pub(crate) fn new() -> Self {
        let script = Arc::new(Script { tools: vec!["run"], ..Script::default() }.into());
        let mock = Self { script, orders: broadcast::channel(64).0, connector: None };
        let served = mock.clone();
        let connector = Connector::new(move || {
            let (ours, theirs) = Channel::pair();
            tokio::spawn(served.clone().serve(Arc::new(ours)));
            Ok(theirs)
        });
        Self { connector: Some(connector), ..mock }
    }

    pub(crate) fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock()
    }

    pub(crate) fn named(&self, name: &str) -> ClientOptions {
        ClientOptions::new(name, self.connector.clone().unwrap())
    }

    pub(crate) fn crash(&self) {
        let _ = self.orders.send(None);
    }

    pub(crate) fn send(&self, message: Value) {
        self.orders.send(Some(message)).unwrap();
    }

    async fn serve(self, channel: Arc<Channel>) {
        let (mut orders, mut replies) = (self.orders.subscribe(), JoinSet::new());
        let answers = broadcast::channel(64).0;
        let starts = {
            let mut script = self.script();
            (script.starts, script.running) = (script.starts + 1, script.running + 1);
            let failing = script.failing_starts;
            script.failing_starts = failing.saturating_sub(1);
            failing == 0
        };
        loop {
            tokio::select! {
                biased;
                Ok(order) = orders.recv(), if starts => match order {
                    Some(message) => drop(channel.send(message.into()).await),
                    None => break,
                },
                message = channel.receive() => {
                    let Some(message) = message.filter(|_| starts) else { break };
                    let message: Value = message.decode().unwrap();
                    if message["method"].is_null() {
                        let _ = answers.send(message);
                    } else if !message["id"].is_null() {
                        replies.spawn(self.clone().reply(message, channel.clone(), answers.subscribe()));
                    }
                }
            }
        }
        self.script().running -= 1;
    }

    async fn reply(self, request: Value, channel: Arc<Channel>, mut answers: broadcast::Receiver<Value>) {
        let (id, arguments) = (&request["id"], &request["params"]["arguments"]);
        if request["method"] == "tools/call" {
            self.script().calls.push(arguments.clone());
        }
        if arguments["ask"] == true {
            let asked = format!("for {id}");
            let _ = channel.send(question(&asked).into()).await;
            while answers.recv().await.is_ok_and(|answer| answer["id"] != asked) {}
        }
        let (takes, result) = {
            let mut script = self.script();
            match request["method"].as_str().unwrap() {
                "initialize" => {
                    let offers = json!({"tools": {}, "prompts": {}, "resources": {}});
                    let said = json!({"protocolVersion": "2025-11-25", "capabilities": offers, "instructions": "Run."});
                    (script.start_takes, said)
                }
                "tools/list" if script.list_fails => (script.list_takes, json!({"tools": 7})),
                "tools/list" => {
                    script.lists += 1;
                    let schema = json!({"type": "object", "properties": {"sleep": {"type": "integer"}}});
                    let tools = script.tools.iter().map(|name| json!({"name": name, "inputSchema": schema}));
                    (script.list_takes, json!({"tools": tools.collect::<Value>()}))
                }
                "prompts/list" => (script.list_takes, json!({"prompts": [{"name": "greet"}]})),
                "resources/list" => (script.list_takes, json!({"resources": []})),
                "resources/subscribe" | "resources/unsubscribe" => (0, json!({})),
                "tools/call" if script.tools.iter().any(|name| request["params"]["name"] == *name) => (
                    arguments["sleep"].as_u64().unwrap_or(0),
                    json!({"content": [], "structuredContent": arguments}),
                ),
                "tools/call" => (0, json!({"content": [], "isError": true})),
                _ => (0, Value::Null),
            }
        };
        if takes > 0 {
            pause(takes).await;
        }
        let reply = match result {
            Value::Null => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "unknown"}})
            }
            result => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        };
        let _ = channel.send(reply.into()).await;
    }
}

pub(crate) fn question(id: &str) -> Value {
    let params = json!({"message": "Sure?", "requestedSchema": {"type": "object"}});
    json!({"jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": params})
}

/// Takes `thinks` milliseconds to decline each question.
#[derive(Default)]
pub(crate) struct Recorder {
    pub thinks: u64,
    pub events: Mutex<Vec<Event>>,
    /// Runs inside `notify`.
    pub on_event: Option<Box<dyn Fn() + Send + Sync>>,
}

impl Recorder {
    pub(crate) fn states(&self) -> Vec<String> {
        let events = self.events.lock();
        let changes = events.iter().filter(|event| event.kind == EventKind::StateChanged);
        changes.map(|event| event.params.get("state").unwrap().decode().unwrap()).collect()
    }

    pub(crate) fn count(&self, kind: EventKind) -> usize {
        self.events.lock().iter().filter(|event| event.kind == kind).count()
    }
}

impl Handler for Recorder {
    fn notify(&self, _: &Source, event: Event) -> Result<()> {
        self.on_event.as_ref().inspect(|on_event| on_event());
        self.events.lock().push(event);
        Ok(())
    }

    fn answer(&self, _: &Source, _: Request) -> BoxFuture<'static, Result<Json>> {
        let thinks = self.thinks;
        Box::pin(async move {
            pause(thinks).await;
            Ok(json!({"action": "decline"}).into())
        })
    }
}
