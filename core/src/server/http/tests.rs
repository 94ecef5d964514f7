//! Resuming streams, through a mounted endpoint and on a paused clock. tests/hosting has the rest.

use std::time::Duration;

use axum_core::body::{Body, BodyDataStream};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::Mount;
use crate::Json;
use crate::server::{Change, Context, HttpOptions, Registry, Server, ServerOptions};

/// Its tool reports progress once a second.
fn fixture(limits: Value) -> (Server, Mount) {
    let registry = Registry::new();
    let count = |arguments: Json, context: Context| async move {
        for step in 1..=arguments.get("to").unwrap().decode::<u64>()? {
            sleep(Duration::from_secs(1)).await;
            context.progress(&json!({"progress": step}).into());
        }
        Ok(Json::of("counted"))
    };
    registry.add_tool(&json!({"name": "count", "taskSupport": "optional"}).into(), count).unwrap();
    let users = json!({"ann": {"token": "ann"}, "bob": {"token": "bob"}});
    let options: ServerOptions =
        Json::from(json!({"name": "s", "users": users, "limits": limits})).decode().unwrap();
    let server = Server::new(options, registry).unwrap();
    let mount = server.mount_http(&HttpOptions::default()).unwrap();
    (server, mount)
}

#[derive(Clone)]
struct Session<'a> {
    mount: &'a Mount,
    token: &'a str,
    version: &'a str,
    id: Option<String>,
}

struct Events(BodyDataStream);

impl<'a> Session<'a> {
    async fn open(mount: &'a Mount, token: &'a str, version: &'a str) -> Self {
        let session = Self { mount, token, version, id: None };
        let response = session.post("initialize", json!({"protocolVersion": version})).await;
        Self { id: Some(response.headers()["mcp-session-id"].to_str().unwrap().into()), ..session }
    }

    async fn send(&self, request: http::request::Builder, body: String) -> http::Response<Body> {
        let request = self.id.iter().fold(request, |request, id| request.header("mcp-session-id", id));
        let request = request
            .header("host", "localhost")
            .header("content-type", "application/json")
            .header("mcp-protocol-version", self.version)
            .header("authorization", format!("Bearer {}", self.token));
        self.mount.respond(request.body(Body::from(body)).unwrap()).await.map(Body::new)
    }

    async fn post(&self, method: &str, params: Value) -> http::Response<Body> {
        let message = json!({"jsonrpc": "2.0", "id": params.to_string(), "method": method, "params": params});
        self.send(http::Request::post("/"), message.to_string()).await
    }

    async fn count(&self, to: u32) -> Events {
        let params = json!({"name": "count", "arguments": {"to": to}, "_meta": {"progressToken": 1}});
        Events(self.post("tools/call", params).await.into_body().into_data_stream())
    }

    /// The stream, or else the status.
    async fn get(&self, last: &str) -> Result<Events, u16> {
        let response = self.send(http::Request::get("/").header("last-event-id", last), String::new()).await;
        let status = response.status().as_u16();
        if status == 200 { Ok(Events(response.into_body().into_data_stream())) } else { Err(status) }
    }
}

impl Events {
    /// An event's id, and a word for what it holds.
    async fn next(&mut self) -> Option<(String, String)> {
        loop {
            let chunk = String::from_utf8(self.0.next().await?.unwrap().into()).unwrap();
            let field = |name| chunk.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
            let Some((id, data)) = field("id:").zip(field("data:")) else { continue };
            let message: Value = serde_json::from_str(data).unwrap_or_default();
            let words = [
                &message["params"]["progress"],
                &message["method"],
                &message["result"]["content"][0]["text"],
            ];
            let word =
                words.into_iter().find(|word| !word.is_null()).map(|word| word.to_string().replace('"', ""));
            return Some((id.to_owned(), word.unwrap_or_default()));
        }
    }

    async fn rest(mut self) -> (String, Vec<String>) {
        let (mut last, mut words) = (String::new(), Vec::new());
        while let Some((id, word)) = self.next().await {
            last = id;
            words.push(word);
        }
        (last, words)
    }
}

async fn wait(seconds: u64) {
    sleep(Duration::from_secs(seconds)).await;
}

#[tokio::test(start_paused = true)]
async fn a_broken_reply_goes_on_from_any_of_its_events_and_has_none_of_another_streams() {
    let (_server, mount) = fixture(json!({}));
    let ann = Session::open(&mount, "ann", "2025-11-25").await;
    let (mut broken, _other) = (ann.count(4).await, ann.count(9).await);
    let [(primed, nothing), (first, one)] = [broken.next().await.unwrap(), broken.next().await.unwrap()];
    assert_eq!([nothing, one], ["", "1"]);
    drop(broken);
    wait(2).await;
    let replaced = ann.get(&first).await.unwrap();
    let (last, words) = ann.get(&first).await.unwrap().rest().await;
    assert_eq!(words, ["", "2", "3", "4", "counted"]);
    assert_eq!(replaced.rest().await.1, [""]);
    assert_eq!(ann.get(&primed).await.unwrap().rest().await.1, ["", "1", "2", "3", "4", "counted"]);
    assert_eq!([ann.get(&last).await.err(), ann.get("nonsense").await.err()], [Some(204), Some(400)]);
    wait(400).await;
    assert_eq!(ann.get(&first).await.err(), Some(410));
}

#[tokio::test(start_paused = true)]
async fn an_older_client_can_resume_but_gets_no_empty_event() {
    let (_server, mount) = fixture(json!({}));
    let ann = Session::open(&mount, "ann", "2025-06-18").await;
    let (first, one) = ann.count(2).await.next().await.unwrap();
    assert_eq!(one, "1");
    assert_eq!(ann.get(&first).await.unwrap().rest().await.1, ["2", "counted"]);
}

#[tokio::test(start_paused = true)]
async fn notifications_wait_for_a_listener_that_comes_back() {
    let (server, mount) = fixture(json!({}));
    let ann = Session::open(&mount, "ann", "2025-11-25").await;
    let (primed, _) = ann.get("").await.unwrap().next().await.unwrap();
    server.announce(Change::Tools);
    wait(1).await;
    let mut resumed = ann.get(&primed).await.unwrap();
    server.announce(Change::Prompts);
    for expected in ["", "notifications/tools/list_changed", "notifications/prompts/list_changed"] {
        assert_eq!(resumed.next().await.unwrap().1, expected);
    }
    wait(400).await;
    let mut afresh = ann.get(&primed).await.unwrap();
    server.announce(Change::Resources);
    assert_eq!(afresh.next().await.unwrap().1, "");
    assert_eq!(afresh.next().await.unwrap().1, "notifications/resources/list_changed");
    assert_eq!(resumed.next().await, None);
}

#[tokio::test(start_paused = true)]
async fn a_user_can_neither_resume_anothers_stream_nor_push_it_out() {
    let (_server, mount) = fixture(json!({"maxReplayBytes": 10_000}));
    let [ann, bob] =
        [Session::open(&mount, "ann", "2025-11-25").await, Session::open(&mount, "bob", "2025-11-25").await];
    let (anns, _) = ann.count(1).await.next().await.unwrap();
    assert_eq!(bob.get(&anns).await.err(), Some(410));
    assert_eq!(Session { token: "bob", ..ann.clone() }.get(&anns).await.err(), Some(404));

    let (bobs, _) = bob.count(50).await.next().await.unwrap();
    assert_eq!(bob.count(40).await.rest().await.1.len(), 42);
    assert_eq!(bob.get(&bobs).await.err(), Some(410));
    assert_eq!(ann.get(&anns).await.unwrap().rest().await.1, ["", "1", "counted"]);
}

#[tokio::test(start_paused = true)]
async fn a_users_tasks_end_when_the_user_is_removed() {
    let (server, mount) = fixture(json!({}));
    let ann = Session::open(&mount, "ann", "2025-11-25").await;
    ann.post("tools/call", json!({"name": "count", "arguments": {"to": 500}, "task": {}})).await;
    let running = server.0.run().calls;
    running.close();
    assert!(timeout(Duration::from_secs(5), running.wait()).await.is_err());
    server.set_callers(None, Default::default()).unwrap();
    assert!(timeout(Duration::from_secs(5), running.wait()).await.is_ok());
}
