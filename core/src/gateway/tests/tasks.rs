//! Tasks through a gateway, and the errors that a stateless client may not be sent.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::sleep;

use super::team::{Person, settings, settle, start, text};
use crate::gateway::Gateway;
use crate::server::{Context, Registry, Server, ServerOptions, Service};
use crate::wire::RpcError;
use crate::{ClientOptions, Json, PoolOptions, Result, Revision};

fn pool(service: impl Service, revision: Revision) -> PoolOptions {
    let mut entry =
        ClientOptions::new("s", Server::new(ServerOptions::new("s"), service).unwrap().connector());
    entry.protocol_version = Some(revision);
    PoolOptions::new([entry])
}

/// `job` requires a task, and `plain` takes none. The count is of the calls that ran to their end.
fn jobs(revision: Revision) -> (PoolOptions, Arc<AtomicUsize>) {
    let (registry, finished) = (Registry::new(), Arc::new(AtomicUsize::new(0)));
    let count = finished.clone();
    let run = move |arguments: Json, context: Context| {
        let (steps, count): (Value, _) = (arguments.decode().unwrap(), count.clone());
        async move {
            sleep(Duration::from_secs(steps["wait"].as_u64().unwrap_or(0))).await;
            let mut said = Json::of("done");
            if let Some(message) = steps["ask"].as_str() {
                let form = json!({"message": message, "requestedSchema": {"type": "object"}});
                said = context.elicit(form.into()).await?.get("content").unwrap().get("said").unwrap();
            }
            count.fetch_add(1, Ordering::Relaxed);
            Ok(said)
        }
    };
    registry.add_tool(&json!({"name": "job", "taskSupport": "required"}).into(), run.clone()).unwrap();
    registry.add_tool(&json!({"name": "plain"}).into(), run).unwrap();
    (pool(registry, revision), finished)
}

fn stateless(mut params: Value, capabilities: Value) -> Value {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2026-07-28".into();
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities;
    params
}

fn extended(params: Value) -> Value {
    let extensions = json!({"io.modelcontextprotocol/tasks": {}});
    stateless(params, json!({"elicitation": {"form": {}, "url": {}}, "extensions": extensions}))
}

async fn begin(person: &Person, steps: Value) -> Value {
    let created =
        person.request("tools/call", json!({"name": "s_job", "arguments": steps, "task": {}})).await;
    json!({"taskId": created["task"]["taskId"]})
}

#[tokio::test(start_paused = true)]
async fn each_user_has_their_own_tasks_and_questions_on_a_shared_server_of_either_era() {
    for revision in [Revision::V2025_11_25, Revision::V2026_07_28] {
        let (gateway, _) = start(jobs(revision).0, json!({}));
        let [ann, bob] = [Person::join(&gateway, "ann").await, Person::join(&gateway, "bob").await];
        assert_eq!(
            ann.request("tools/list", json!({})).await["tools"][0]["execution"]["taskSupport"],
            "optional"
        );
        assert_eq!(ann.call("s_job", json!({})).await, "done");

        // Longer than the default limits of a call.
        let anns = begin(&ann, json!({"wait": 900, "ask": "ann's"})).await;
        let bobs = extended(json!({"name": "s_job", "arguments": {"wait": 900, "ask": "bob's"}}));
        let mut bobs = extended(json!({"taskId": bob.request("tools/call", bobs).await["taskId"]}));
        sleep(Duration::from_secs(1000)).await;
        assert_eq!(bob.request("tasks/result", anns.clone()).await["code"], -32602);
        let asked = bob.request("tasks/get", bobs.clone()).await["inputRequests"]["1"]["params"].take();
        assert_eq!(asked, json!({"message": "bob's", "requestedSchema": {"type": "object"}}));
        bobs["inputResponses"] = json!({"1": {"action": "accept", "content": {"said": "yes"}}});
        bob.request("tasks/update", bobs.clone()).await;

        let result = ann.begin("tasks/result", anns.clone()).await;
        assert_eq!(ann.answer().await, ["ann's"]);
        let result = ann.end(result).await;
        assert_eq!(result["_meta"], json!({"io.modelcontextprotocol/related-task": anns}));
        assert_eq!([text(&result), text(&bob.request("tasks/get", bobs).await["result"])], ["ANN'S", "yes"]);
    }
}

#[tokio::test(start_paused = true)]
async fn cancelling_a_task_or_losing_the_right_to_it_stops_the_servers() {
    let (servers, finished) = jobs(Revision::V2025_11_25);
    let (gateway, _) = start(servers, json!({}));
    let ann = Person::join(&gateway, "ann").await;
    let [cancelled, denied] =
        [begin(&ann, json!({"wait": 50})).await, begin(&ann, json!({"wait": 50})).await];
    assert_eq!(ann.request("tasks/cancel", cancelled).await["status"], "cancelled");
    gateway.configure(settings(json!({"access": [{"users": ["bob"], "tools": ["*"]}]}))).unwrap();
    assert_eq!(text(&ann.request("tasks/result", denied).await), "Unknown tool: s_job");
    sleep(Duration::from_secs(100)).await;
    assert_eq!(finished.load(Ordering::Relaxed), 0);
}

#[tokio::test(start_paused = true)]
async fn a_replica_makes_a_task_for_a_stateless_client_only_when_asked() {
    let options = ServerOptions { state_key: Some("k".repeat(32)), ..ServerOptions::new("replica") };
    let gateway = Gateway::start(options, jobs(Revision::V2025_11_25).0, None).unwrap();
    let person = Person::join_as(&gateway, None).await;
    assert_eq!(text(&person.request("tools/call", extended(json!({"name": "s_job"}))).await), "done");
    let asking = extended(json!({"name": "s_plain", "_meta": {"indusagi/task": {"ttl": 9000}}}));
    assert_eq!(person.request("tools/call", asking).await["ttlMs"], 9000);
}

/// Its tool fails with the error that it is given, the first `times` that it is called.
#[derive(Clone, Default)]
struct Refusing(Arc<AtomicUsize>);

impl Service for Refusing {
    async fn tools(&self) -> Result<Vec<Json>> {
        Ok(vec![json!({"name": "t", "inputSchema": {"type": "object"}}).into()])
    }

    async fn call_tool(&self, _: &str, arguments: Json, _: &Context) -> Result<Json> {
        if self.0.fetch_add(1, Ordering::Relaxed) < arguments.get("times").unwrap().decode()? {
            return Err(arguments.decode::<RpcError>()?.into());
        }
        Ok(json!({"content": [{"type": "text", "text": "done"}]}).into())
    }
}

#[tokio::test(start_paused = true)]
async fn a_stateless_client_is_asked_to_visit_a_page_and_gets_no_code_that_its_revision_forbids() {
    let calls = Refusing::default();
    let (gateway, _) = start(pool(calls.clone(), Revision::V2025_11_25), json!({}));
    let ann = Person::join(&gateway, "ann").await;
    let page = json!({"mode": "url", "url": "https://app.example/in", "message": "Sign in"});
    let mut listed = page.clone();
    listed["elicitationId"] = "e1".into();
    let failing = |code: i64, pages: Value, times: u32| json!({"name": "s_t", "arguments": {"code": code, "data": {"elicitations": pages}, "times": times}});
    let always = |code| failing(code, json!([listed]), 99);
    for (call, code) in [
        (always(-32042), -32042),
        (always(-32002), -32002),
        (extended(always(-32002)), -32602),
        (extended(failing(-32042, json!([{"mode": "url"}]), 99)), -32603),
        (stateless(always(-32042), json!({"elicitation": {}})), -32021),
    ] {
        assert_eq!(ann.request("tools/call", call).await["code"], code);
    }

    let once = extended(failing(-32042, json!([listed]), 1));
    for (action, said, times) in [("accept", "done", 2), ("decline", "did not agree", 1)] {
        calls.0.store(0, Ordering::Relaxed);
        let (asked, mut again) = (ann.request("tools/call", once.clone()).await, once.clone());
        assert_eq!(
            asked["inputRequests"],
            json!({"visit-1": {"method": "elicitation/create", "params": page}})
        );
        again["requestState"] = asked["requestState"].clone();
        again["inputResponses"] = json!({"visit-1": {"action": action}});
        assert!(text(&ann.request("tools/call", again).await).contains(said));
        assert_eq!(calls.0.load(Ordering::Relaxed), times);
    }

    calls.0.store(0, Ordering::Relaxed);
    let mut as_task = once;
    as_task["_meta"]["indusagi/task"] = json!({});
    let mut task = extended(json!({"taskId": ann.request("tools/call", as_task).await["taskId"]}));
    assert_eq!(ann.request("tasks/get", task.clone()).await["inputRequests"]["1"]["params"], page);
    task["inputResponses"] = json!({"1": {"action": "accept"}});
    ann.request("tasks/update", task.clone()).await;
    settle().await;
    assert_eq!(text(&ann.request("tasks/get", task).await["result"]), "done");
}
