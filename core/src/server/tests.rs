//! The engine, driven with raw messages over a channel and on a paused clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::*;
use crate::Level;

pub(super) struct Wire(Channel);

impl Wire {
    pub(super) fn to(server: &Server) -> Self {
        Self(server.connector().open().unwrap())
    }

    pub(super) fn of_user(server: &Server, name: &str) -> Self {
        let (server, user, (ours, theirs)) = (server.clone(), User::new(name, &[]), Channel::pair());
        tokio::spawn(async move { server.serve_channel_as(theirs, Some(user)).await });
        Self(ours)
    }

    pub(super) async fn initialized(server: &Server, version: &str) -> Self {
        let wire = Self::to(server);
        let params = json!({"protocolVersion": version, "capabilities": {"elicitation": {}}});
        assert_eq!(wire.ask("initialize", params).await["result"]["protocolVersion"], version);
        wire
    }

    pub(super) async fn send(&self, message: Value) {
        self.0.send(message.into()).await.unwrap();
    }

    pub(super) async fn request(&self, id: u32, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})).await;
    }

    pub(super) async fn next(&self) -> Value {
        timeout(Duration::from_secs(1000), self.0.receive()).await.unwrap().unwrap().decode().unwrap()
    }

    pub(super) async fn ask(&self, method: &str, params: Value) -> Value {
        self.request(0, method, params).await;
        self.next().await
    }
}

pub(super) fn stateless(mut params: Value) -> Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    });
    params
}

fn nap(seconds: u64) -> Value {
    json!({"name": "nap", "arguments": {"seconds": seconds}})
}

fn fixture(limits: ServerLimits) -> (Server, Registry, Arc<AtomicUsize>) {
    let (registry, naps) = (Registry::new(), Arc::new(AtomicUsize::new(0)));
    let named = |name: &str| Json::from(json!({"name": name}));
    let finished = naps.clone();
    let schema = json!({"properties": {"seconds": {"type": "integer"}}, "required": ["seconds"]});
    registry
        .add_tool(&json!({"name": "nap", "parameters": schema}).into(), move |arguments, _| {
            let finished = finished.clone();
            async move {
                sleep(Duration::from_secs(arguments.get("seconds").unwrap().decode()?)).await;
                Ok(Json::of(&finished.fetch_add(1, Ordering::Relaxed)))
            }
        })
        .unwrap();
    registry.add_tool(&named("give"), |arguments, _| async move { Ok(arguments) }).unwrap();
    registry.add_tool(&named("panic"), |_, _| async { panic!("on purpose") }).unwrap();
    registry
        .add_tool(&named("twice"), |_, context| async move {
            let form = Json::from(json!({"message": "Sure?", "requestedSchema": {"type": "object"}}));
            Ok(Json::array([context.elicit(form.clone()).await?, context.elicit(form).await?]))
        })
        .unwrap();
    registry
        .add_tool(&named("chatty"), |_, context| async move {
            for update in [json!({"progress": 5}), json!({"progress": 5}), json!("more")] {
                context.progress(&update.into());
            }
            context.log(Level::Debug, &Json::of("quiet"));
            context.log(Level::Error, &Json::of("loud"));
            Ok(Json::of("done"))
        })
        .unwrap();
    let options = ServerOptions { limits, ..ServerOptions::new("fixture") };
    (Server::new(options, registry.clone()).unwrap(), registry, naps)
}

pub(super) fn text(response: &Value) -> &str {
    response["result"]["content"][0]["text"].as_str().unwrap()
}

#[tokio::test(start_paused = true)]
async fn calls_overlap_up_to_the_limit_and_a_cancelled_one_is_dropped_unanswered() {
    let (server, _, naps) = fixture(ServerLimits { max_calls: 2, ..ServerLimits::default() });
    let wire = Wire::initialized(&server, "2025-11-25").await;
    wire.request(1, "tools/call", nap(5)).await;
    wire.request(1, "tools/call", nap(5)).await;
    assert_eq!(wire.next().await["error"]["code"], -32600);
    wire.request(2, "tools/call", nap(9)).await;
    assert!(wire.ask("tools/call", nap(0)).await["error"]["message"].as_str().unwrap().contains("maxCalls"));
    wire.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}))
        .await;
    wire.request(3, "tools/call", nap(1)).await;
    assert_eq!([&wire.next().await["id"], &wire.next().await["id"]], [3, 2]);
    assert_eq!(naps.load(Ordering::Relaxed), 2);
}

#[tokio::test(start_paused = true)]
async fn stop_lets_short_calls_finish_ends_long_ones_and_allows_a_restart() {
    let (server, ..) = fixture(ServerLimits::default());
    let wire = Wire::initialized(&server, "2025-11-25").await;
    wire.request(1, "tools/call", nap(5)).await;
    wire.request(2, "tools/call", nap(500)).await;
    sleep(Duration::from_secs(1)).await;
    let late = async {
        sleep(Duration::from_secs(1)).await;
        wire.ask("tools/call", nap(0)).await
    };
    assert_eq!(tokio::join!(server.stop(), late).1["error"]["message"], "the server is stopping");
    assert_eq!(text(&wire.next().await), "0");
    assert_eq!(wire.next().await["error"]["message"], peer::STOPPED);
    assert_eq!(wire.0.receive().await, None);
    assert_eq!(text(&Wire::to(&server).ask("tools/call", nap(0)).await), "1");
}

#[tokio::test(start_paused = true)]
async fn bad_requests_get_their_own_errors() {
    let wire = Wire::to(&fixture(ServerLimits::default()).0);
    for (method, params, code) in [
        ("nothing", json!({}), -32601),
        ("ping", stateless(json!({})), -32601),
        ("server/discover", json!({}), -32602),
        ("tools/call", json!([]), -32602),
        ("tools/call", json!({"name": "absent"}), -32602),
        ("tools/call", json!({"name": "give", "arguments": 1}), -32602),
        ("tools/list", json!({"cursor": "x"}), -32602),
        ("logging/setLevel", json!({"level": "loud"}), -32602),
        ("resources/read", json!({"uri": "a://b"}), -32002),
        ("resources/read", stateless(json!({"uri": "a://b"})), -32602),
    ] {
        assert_eq!(wire.ask(method, params).await["error"]["code"], code, "{method}");
    }
    let refused = wire.ask("tools/call", json!({"name": "nap", "arguments": {"seconds": "many"}})).await;
    assert!(refused["result"]["isError"] == true && text(&refused).contains("seconds"));
    assert_eq!(text(&wire.ask("tools/call", json!({"name": "panic"})).await), "Error: the tool panicked");
}

#[tokio::test(start_paused = true)]
async fn one_tool_asks_clients_of_both_eras() {
    let (server, ..) = fixture(ServerLimits::default());
    let answers = [json!({"action": "accept"}), json!({"action": "decline"})];
    let wire = Wire::initialized(&server, "2025-06-18").await;
    let mut old = wire.ask("tools/call", json!({"name": "twice"})).await;
    wire.request(1, "tools/call", stateless(json!({"name": "twice"}))).await;
    let mut new = wire.next().await;
    for answer in &answers {
        wire.send(json!({"jsonrpc": "2.0", "id": old["id"], "result": answer})).await;
        old = wire.next().await;
        let key = new["result"]["inputRequests"].as_object().unwrap().keys().next().unwrap();
        let retry = json!({"name": "twice", "inputResponses": {key: answer}, "requestState": new["result"]["requestState"]});
        wire.request(1, "tools/call", stateless(retry)).await;
        new = wire.next().await;
    }
    for response in [old, new] {
        assert_eq!(serde_json::from_str::<Value>(text(&response)).unwrap(), json!(answers));
    }
}

#[tokio::test(start_paused = true)]
async fn progress_only_rises_and_logs_keep_to_the_level() {
    let wire = Wire::initialized(&fixture(ServerLimits::default()).0, "2025-11-25").await;
    let first = wire.ask("tools/call", json!({"name": "chatty", "_meta": {"progressToken": "t"}})).await;
    assert_eq!(first["params"], json!({"progressToken": "t", "progress": 5}));
    assert_eq!(wire.next().await["params"], json!({"progressToken": "t", "progress": 6, "message": "more"}));
    assert_eq!(wire.next().await["params"], json!({"level": "error", "data": "loud"}));
    assert_eq!(text(&wire.next().await), "done");
    assert_eq!(text(&wire.ask("tools/call", stateless(json!({"name": "chatty"}))).await), "done");
}

#[tokio::test(start_paused = true)]
async fn results_are_fitted_to_the_revision() {
    let (server, ..) = fixture(ServerLimits::default());
    let blocks = json!([{"type": "audio", "data": "", "mimeType": "audio/wav"}, {"type": "resource_link", "uri": "a://b", "name": "b"}]);
    let call =
        json!({"name": "give", "arguments": {"content": blocks, "structuredContent": [1], "details": 2}});
    for (version, kinds) in [
        ("2024-11-05", ["text", "text"]),
        ("2025-03-26", ["audio", "text"]),
        ("2025-06-18", ["audio", "resource_link"]),
    ] {
        let result =
            &Wire::initialized(&server, version).await.ask("tools/call", call.clone()).await["result"];
        assert_eq!([&result["content"][0]["type"], &result["content"][1]["type"]], kinds);
        assert_eq!(result.as_object().unwrap().len(), 1);
    }
    let result = &Wire::to(&server).ask("tools/call", stateless(call)).await["result"];
    assert_eq!([&result["structuredContent"], &result["resultType"]], [&json!([1]), &json!("complete")]);
}

#[tokio::test(start_paused = true)]
async fn only_the_revision_with_batches_takes_them() {
    let (server, ..) = fixture(ServerLimits::default());
    let batch = json!([
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": nap(1)},
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        {"jsonrpc": "2.0", "id": 2, "method": "ping"},
    ]);
    let [old, new] =
        [Wire::initialized(&server, "2025-03-26").await, Wire::initialized(&server, "2025-06-18").await];
    old.send(batch.clone()).await;
    assert_eq!(old.next().await.as_array().unwrap().len(), 2);
    new.send(batch).await;
    assert_eq!(new.next().await["error"]["code"], -32600);
}

#[tokio::test(start_paused = true)]
async fn each_listener_hears_only_what_it_asked_for() {
    let (server, registry, _) = fixture(ServerLimits::default());
    let (old, new) = (Wire::initialized(&server, "2025-11-25").await, Wire::to(&server));
    let filter = json!({"resourceSubscriptions": ["a://b"]});
    let granted = new.ask("subscriptions/listen", stateless(json!({"notifications": filter}))).await;
    assert_eq!(granted["params"]["notifications"], filter);
    server.announce(Change::Resource("a://other".into()));
    server.announce(Change::Resource("a://b".into()));
    assert!(registry.remove_tool("give"));
    assert_eq!(old.next().await["method"], "notifications/tools/list_changed");
    assert_eq!(new.next().await["params"]["uri"], "a://b");
    server.stop().await;
    assert_eq!(new.next().await["result"]["_meta"]["io.modelcontextprotocol/subscriptionId"], 0);
}

#[tokio::test(start_paused = true)]
async fn a_service_hears_of_the_first_subscriber_and_the_last() {
    struct Watched(Arc<Mutex<Vec<&'static str>>>);
    impl Service for Watched {
        async fn subscribe(&self, _: &str) -> Result<()> {
            self.0.lock().push("first");
            Ok(())
        }
        async fn unsubscribe(&self, _: &str) {
            self.0.lock().push("last");
        }
    }
    let heard = Arc::default();
    let server = Server::new(ServerOptions::new("watched"), Watched(Arc::clone(&heard))).unwrap();
    let wires = [Wire::to(&server), Wire::to(&server)];
    for wire in &wires {
        wire.ask("resources/subscribe", json!({"uri": "a://b"})).await;
    }
    for (wire, expected) in wires.into_iter().zip([&["first"][..], &["first", "last"]]) {
        drop(wire);
        sleep(Duration::from_secs(1)).await;
        assert_eq!(*heard.lock(), expected);
    }
}

#[test]
fn a_timeout_of_null_is_the_default_and_only_stopping_can_be_given_no_time() {
    let read = |limits: Value| Json::from(limits).decode::<ServerLimits>();
    assert_eq!(read(json!({"sessionTimeout": null, "stopTimeout": null})), Ok(ServerLimits::default()));
    assert_eq!(
        read(json!({"sessionTimeout": 0, "stopTimeout": 0})),
        Ok(ServerLimits { stop_timeout: Duration::ZERO, ..ServerLimits::default() })
    );
    assert_eq!(read(json!({"stopTimeout": 250})).unwrap().stop_timeout, Duration::from_millis(250));
    assert!(read(json!({"stopTimeout": -1})).unwrap_err().message().starts_with("stopTimeout: must be"));
}
