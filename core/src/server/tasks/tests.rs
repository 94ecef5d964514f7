//! Tasks from both ends, in memory and on a paused clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::server::tests::{Wire, stateless, text};
use crate::server::{Context, Registry, Server, ServerLimits, ServerOptions};
use crate::{
    CallOptions, Client, ClientOptions, ErrorCode, Event, EventKind, Handler, Json, Request, RequestKind,
    Result, Revision, Source,
};

const REVISIONS: [Revision; 2] = [Revision::V2025_11_25, Revision::V2026_07_28];

/// Each tool waits, asks, and then gives what it is told to. The count is of those that ran to their end.
fn fixture(limits: ServerLimits) -> (Server, Arc<AtomicUsize>) {
    let (registry, finished) = (Registry::new(), Arc::new(AtomicUsize::new(0)));
    for support in ["required", "optional", "forbidden"] {
        let finished = finished.clone();
        let run = move |arguments: Json, context: Context| {
            let (steps, finished): (Value, _) = (arguments.decode().unwrap(), finished.clone());
            async move {
                context.progress(&Json::of("begun"));
                sleep(Duration::from_secs(steps["wait"].as_u64().unwrap_or(0))).await;
                let mut result = steps.get("give").map_or(Json::of("done"), Json::of);
                if steps["ask"] == true {
                    let form = json!({"message": "Sure?", "requestedSchema": {"type": "object"}});
                    result = context.elicit(form.into()).await?.get("action").unwrap();
                }
                finished.fetch_add(1, Ordering::Relaxed);
                Ok(result)
            }
        };
        registry.add_tool(&json!({"name": support, "taskSupport": support}).into(), run).unwrap();
    }
    (Server::new(ServerOptions { limits, ..ServerOptions::new("tasks") }, registry).unwrap(), finished)
}

fn extended(params: Value) -> Value {
    let mut params = stateless(params);
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"]["extensions"] =
        json!({"io.modelcontextprotocol/tasks": {}});
    params
}

/// The params that name the new task, or else the error.
async fn start(wire: &Wire, steps: Value) -> Value {
    let started = wire.ask("tools/call", extended(json!({"name": "required", "arguments": steps}))).await;
    sleep(Duration::from_millis(1)).await;
    started.get("error").cloned().unwrap_or_else(|| extended(json!({"taskId": started["result"]["taskId"]})))
}

async fn status(wire: &Wire, task: &Value) -> Value {
    let polled = wire.ask("tasks/get", task.clone()).await;
    polled.get("error").map_or(&polled["result"]["status"], |error| &error["code"]).clone()
}

fn names(error: &Value, limit: &str) -> bool {
    error["message"].as_str().unwrap().ends_with(&format!("({limit})"))
}

/// Accepts every form, replaces every result that it is shown, and keeps the progress messages.
#[derive(Default)]
struct Host(Mutex<Vec<Json>>);

impl Handler for Host {
    fn notify(&self, _: &Source, event: Event) -> Result<()> {
        self.0.lock().extend(event.params.get("message").filter(|_| event.kind == EventKind::Progress));
        Ok(())
    }

    fn answer(&self, _: &Source, request: Request) -> BoxFuture<'static, Result<Json>> {
        let hidden = json!({"content": [{"type": "text", "text": request.params.get("toolName")}]});
        Box::pin(async move { Ok(json!({"action": "accept", "result": hidden}).into()) })
    }
}

async fn client(server: &Server, revision: Revision) -> (Client, Arc<Host>) {
    let mut options = ClientOptions::new("tasks", server.connector());
    options.protocol_version = Some(revision);
    let (client, host) = (Client::new(options), Arc::<Host>::default());
    client.set_handler(host.clone());
    client.handle(&[RequestKind::Elicitation, RequestKind::Progress]);
    client.connect().await.unwrap();
    (client, host)
}

async fn begin(client: &Client, steps: Value) -> String {
    let task = client.start_task("optional", steps.into(), None, &CallOptions::default()).await.unwrap();
    task.get("taskId").unwrap().decode().unwrap()
}

fn said(result: Result<Json>) -> String {
    text(&json!({"result": result.unwrap()})).to_owned()
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_requires_a_task_is_simply_called_and_is_cancelled_with_its_call() {
    for revision in REVISIONS {
        let (server, finished) = fixture(ServerLimits::default());
        let ((client, host), options) = (client(&server, revision).await, CallOptions::default());
        // Silent for longer than `timeout`.
        let result = client.call_tool("required", json!({"wait": 100, "ask": true}).into(), &options).await;
        assert!(!result.as_ref().unwrap().as_str().contains("related-task"));
        assert_eq!((said(result), host.0.lock().clone()), ("accept".into(), vec![Json::of("begun")]));

        let slow = || client.call_tool("required", json!({"wait": 700}).into(), &options);
        assert!(timeout(Duration::from_secs(5), slow()).await.is_err());
        let late = slow().await.unwrap_err();
        assert!(
            late.message().contains("maxTotalTimeout") && late.message().contains("may have run"),
            "{late}"
        );
        sleep(Duration::from_secs(1000)).await;
        assert_eq!(finished.load(Ordering::Relaxed), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_task_outlives_its_client_and_one_of_the_other_era_answers_fetches_or_cancels_it() {
    for [first, second] in [REVISIONS, [REVISIONS[1], REVISIONS[0]]] {
        let ((server, finished), options) = (fixture(ServerLimits::default()), CallOptions::default());
        let starter = client(&server, first).await.0;
        let kept = begin(&starter, json!({"wait": 50, "ask": true})).await;
        let doomed = begin(&starter, json!({"wait": 60})).await;
        starter.disconnect().await;

        let other = client(&server, second).await.0;
        let status = async |id: &str| other.get_task(id, &options).await.unwrap().get("status").unwrap();
        assert!(timeout(Duration::from_secs(5), other.get_task_result(&kept, None, &options)).await.is_err());
        other.cancel_task(&doomed, &options).await.unwrap();
        assert_eq!([status(&kept).await, status(&doomed).await], ["working", "cancelled"].map(Json::of));
        sleep(Duration::from_secs(100)).await;
        assert_eq!(status(&kept).await, Json::of("input_required"));
        assert_eq!(said(other.get_task_result(&kept, None, &options).await), "accept");
        other.cancel_task(&kept, &options).await.unwrap();
        assert_eq!((status(&kept).await, finished.load(Ordering::Relaxed)), (Json::of("completed"), 1));
        assert!(
            other.get_task_result(&doomed, None, &options).await.unwrap_err().message().contains("cancelled")
        );
        assert_eq!(
            other.cancel_task("absent", &options).await.unwrap_err().code(),
            ErrorCode::InvalidParameters
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_the_server_makes_no_task_of_is_waited_for() {
    let (server, _) = fixture(ServerLimits::default());
    for (revision, tool) in
        [(REVISIONS[0], "forbidden"), (REVISIONS[1], "forbidden"), (Revision::V2025_06_18, "required")]
    {
        let client = client(&server, revision).await.0;
        let task = client.start_task(tool, Json::null(), None, &CallOptions::default()).await.unwrap();
        assert_eq!((task.get("taskId"), said(Ok(task.get("result").unwrap()))), (None, "done".into()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_fetched_result_does_not_get_past_the_hook() {
    let ((server, _), options) = (fixture(ServerLimits::default()), CallOptions::default());
    let client = client(&server, REVISIONS[1]).await.0;
    client.handle(&[RequestKind::AfterCall]);
    let id = begin(&client, json!({"give": "secret"})).await;
    assert!(client.get_task_result(&id, None, &options).await.unwrap_err().message().contains("toolName"));
    assert_eq!(said(client.get_task_result(&id, Some("optional"), &options).await), "optional");
    assert!(!client.get_task(&id, &options).await.unwrap().as_str().contains("secret"));
}

#[tokio::test(start_paused = true)]
async fn the_older_form_keeps_its_own_rules() {
    let (server, _) = fixture(ServerLimits::default());
    let wire = Wire::initialized(&server, "2025-11-25").await;
    for (method, params) in [
        ("tools/call", json!({"name": "required"})),
        ("tools/call", json!({"name": "forbidden", "task": {}})),
        ("tasks/list", json!({})),
        ("tasks/update", json!({})),
    ] {
        assert_eq!(wire.ask(method, params).await["error"]["code"], -32601);
    }
    let failing = json!({"give": {"content": ["no"], "isError": true}});
    let call = json!({"name": "optional", "arguments": failing, "task": {"ttl": 5000}, "_meta": {"progressToken": 7}});
    let task = wire.ask("tools/call", call).await["result"]["task"].take();
    assert_eq!([&task["status"], &task["ttl"]], [&json!("working"), &json!(5000)]);
    let id = json!({"taskId": task["taskId"]});
    let related = json!({"io.modelcontextprotocol/related-task": id});
    assert_eq!(
        wire.next().await["params"],
        json!({"progressToken": 7, "progress": 1, "message": "begun", "_meta": related})
    );
    assert_eq!(wire.ask("tasks/result", id.clone()).await["result"]["_meta"], related);
    assert_eq!(status(&wire, &id).await, "failed");
    assert_eq!(status(&wire, &extended(id.clone())).await, "completed");
    assert_eq!(wire.ask("tasks/cancel", id).await["error"]["code"], -32602);
}

#[tokio::test(start_paused = true)]
async fn another_user_finds_no_trace_of_a_task() {
    let (server, _) = fixture(ServerLimits::default());
    let [ann, bob] = ["ann", "bob"].map(|name| Wire::of_user(&server, name));
    for wire in [&ann, &bob] {
        let greeting = wire.ask("initialize", json!({"protocolVersion": "2025-11-25"})).await;
        assert_eq!(greeting["result"]["capabilities"]["tasks"]["list"], json!({}));
    }
    let mut task = start(&ann, json!({"ask": true})).await;
    task["inputResponses"] = json!({"1": {"action": "accept"}});
    let id = json!({"taskId": task["taskId"]});
    let absent = bob.ask("tasks/get", json!({"taskId": "absent"})).await;
    for stranger in [&bob, &Wire::initialized(&server, "2025-11-25").await] {
        for (method, params) in
            [("tasks/get", &task), ("tasks/update", &task), ("tasks/cancel", &task), ("tasks/result", &id)]
        {
            assert_eq!(stranger.ask(method, params.clone()).await, absent);
        }
    }
    assert_eq!(bob.ask("tasks/list", json!({})).await["result"]["tasks"], json!([]));
    assert_eq!(ann.ask("tasks/list", json!({})).await["result"]["tasks"][0]["status"], "input_required");
}

#[tokio::test(start_paused = true)]
async fn only_a_task_that_was_fetched_or_cancelled_makes_room_for_another() {
    let (server, _) =
        fixture(ServerLimits { max_tasks: 3, max_tasks_per_user: 2, ..ServerLimits::default() });
    let [ann, bob] = ["ann", "bob"].map(|name| Wire::of_user(&server, name));
    let [finished, running] = [start(&ann, json!({})).await, start(&ann, json!({"wait": 99})).await];
    assert!(names(&start(&ann, json!({})).await, "maxTasksPerUser"));
    assert!(start(&bob, json!({})).await["taskId"].is_string());
    assert!(names(&start(&bob, json!({})).await, "maxTasks"));
    assert_eq!([status(&ann, &finished).await, status(&ann, &running).await], ["completed", "working"]);
    assert!(start(&ann, json!({})).await["taskId"].is_string());
    assert_eq!(
        [status(&ann, &finished).await, status(&ann, &running).await],
        [json!(-32602), json!("working")]
    );
    ann.ask("tasks/cancel", running).await;
    assert!(start(&bob, json!({})).await["taskId"].is_string());
}

#[tokio::test(start_paused = true)]
async fn one_users_results_leave_room_for_the_others() {
    let (server, _) = fixture(ServerLimits { max_task_bytes: 4000, ..ServerLimits::default() });
    let ([ann, bob], large) =
        (["ann", "bob"].map(|name| Wire::of_user(&server, name)), json!({"give": "x".repeat(600)}));
    let [first, second] = [start(&ann, large.clone()).await, start(&ann, large.clone()).await];
    assert!(names(&ann.ask("tasks/get", second).await["result"]["error"], "maxTaskBytes"));
    assert_eq!(status(&bob, &start(&bob, large.clone()).await).await, "completed");
    assert_eq!(status(&ann, &first).await, "completed");
    assert_eq!(status(&ann, &start(&ann, large).await).await, "completed");
    let nameless = Wire::to(&server);
    assert_eq!(status(&nameless, &start(&nameless, json!({"give": "x".repeat(4000)})).await).await, "failed");
}

#[tokio::test(start_paused = true)]
async fn a_task_ends_with_its_ttl_or_its_server() {
    let (server, finished) =
        fixture(ServerLimits { task_ttl: Duration::from_secs(60), ..ServerLimits::default() });
    let wire = Wire::initialized(&server, "2025-11-25").await;
    let call = json!({"name": "required", "arguments": {"wait": 61}, "task": {"ttl": 1e30}});
    let id = json!({"taskId": wire.ask("tools/call", call).await["result"]["task"]["taskId"]});
    let ended = wire.ask("tasks/result", id.clone()).await;
    assert_eq!(ended["error"]["message"], "the task did not finish within its ttl of 60000 ms");
    assert_eq!(status(&wire, &id).await, -32602);

    let task = start(&wire, json!({"wait": 30})).await;
    server.stop().await;
    sleep(Duration::from_secs(100)).await;
    assert_eq!(
        (status(&Wire::to(&server), &task).await, finished.load(Ordering::Relaxed)),
        (json!(-32602), 0)
    );
}
