//! Servers that stop when they are idle, and start again for a request.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use indusagi_mcp::tools::Format;
use indusagi_mcp::{CallOptions, Client, ErrorCode, EventKind, Json, Pool, RequestKind, State};
use serde_json::json;

use crate::mock::{Mock, Recorder, call, connected_pool, pause, question, within};

/// A pool of one server that stops after a second, with a host that thinks for five.
async fn restless(mock: &Mock) -> (Pool, Client, Arc<Recorder>) {
    let mut entry = mock.named("s");
    entry.idle_timeout = Some(Duration::from_secs(1));
    entry.handles = vec![RequestKind::Elicitation];
    let (pool, host) =
        (connected_pool([entry]).await, Arc::new(Recorder { thinks: 5000, ..Recorder::default() }));
    pool.set_handler(host.clone());
    (pool.clone(), pool.client("s").unwrap(), host)
}

#[tokio::test(start_paused = true)]
async fn an_idle_server_stops_and_is_still_listed_just_as_it_was() {
    let (mock, options) = (Mock::new(), CallOptions::default());
    let (pool, client, host) = restless(&mock).await;
    let tools = pool.tools().await;
    for _ in 0..4 {
        pause(300).await;
        assert!(Arc::ptr_eq(&tools, &pool.tools().await));
    }
    assert_eq!((client.state(), client.connected(), mock.script().running), (State::Dormant, true, 0));
    pool.connect_all().await.unwrap();
    let status = pool.status(&options).await.remove(0);
    assert_eq!((status.dormant, status.tool_count, status.prompt_count), (true, Some(1), Some(1)));
    assert_eq!(
        (client.handshake().unwrap().instructions.unwrap().as_str(), mock.script().starts),
        ("Run.", 1)
    );

    pool.call_tool("s_run", Json::null(), &options).await.unwrap();
    assert!(Arc::ptr_eq(&tools, &pool.tools().await));
    assert_eq!(
        (host.states(), host.count(EventKind::ToolListChanged)),
        (["dormant", "connecting", "ready"].map(String::from).into(), 0)
    );
}

#[tokio::test(start_paused = true)]
async fn a_call_a_question_and_a_subscription_each_keep_a_server_running() {
    let (mock, options) = (Mock::new(), CallOptions::default());
    let (_pool, client, _) = restless(&mock).await;
    call(&client, json!({"sleep": 5000}), &options).await.unwrap();
    mock.send(question("unprompted"));
    pause(5900).await;
    client.subscribe_resource("test://note", &options).await.unwrap();
    pause(5000).await;
    client.unsubscribe_resource("test://note", &options).await.unwrap();
    pause(900).await;
    assert_eq!((client.state(), mock.script().starts), (State::Ready, 1));
    pause(200).await;
    assert_eq!(client.state(), State::Dormant);
}

#[tokio::test(start_paused = true)]
async fn many_first_calls_start_one_server_even_if_the_first_of_them_leaves() {
    let (mock, options) = (Mock::new(), CallOptions::default());
    let (_pool, client, _) = restless(&mock).await;
    pause(2000).await;
    mock.script().start_takes = 500;
    let failure = call(&client, json!({}), &within(100)).await.unwrap_err();
    assert_eq!(
        (failure.code(), failure.details().unwrap().get("outcome")),
        (ErrorCode::Timeout, Some(Json::of("notSent")))
    );
    let outcomes = join_all((0..50).map(|_| call(&client, json!({}), &options))).await;
    assert!(outcomes.iter().all(Result::is_ok));
    let script = mock.script();
    assert_eq!((script.starts, script.calls.len()), (2, 50));
}

#[tokio::test(start_paused = true)]
async fn a_call_at_any_moment_around_the_stop_runs_exactly_once() {
    let (mock, options) = (Mock::new(), CallOptions::default());
    let (_pool, client, _) = restless(&mock).await;
    for (idle, turns) in (998..=1002).flat_map(|idle| (0..6).map(move |turns| (idle, turns))) {
        pause(idle).await;
        for _ in 0..turns {
            tokio::task::yield_now().await;
        }
        call(&client, json!({}), &options).await.unwrap();
    }
    let script = mock.script();
    assert!(script.calls.len() == 30 && (5..30).contains(&script.starts), "{}", script.starts);
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_has_gone_is_named_in_the_error_and_leaves_the_list() {
    let mock = Mock::new();
    let (pool, _, host) = restless(&mock).await;
    pause(2000).await;
    mock.script().tools = vec!["walk"];
    let failure = pool.call_tool("s_run", Json::null(), &CallOptions::default()).await.unwrap_err();
    assert!(failure.code() == ErrorCode::ToolNotFound && failure.message().contains("no longer offers"));
    assert!(pool.tools().await.offer(Format::Mcp).tools.as_str().contains("s_walk"));
    assert!(pool.tools().await.get("s_run").is_none());
    assert_eq!((host.count(EventKind::ToolListChanged), mock.script().calls.len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_change_just_before_the_stop_is_in_the_dormant_list() {
    let mock = Mock::new();
    let (pool, client, _) = restless(&mock).await;
    pause(990).await;
    mock.script().tools = vec!["walk"];
    mock.send(json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}));
    pause(3000).await;
    assert!(client.state() == State::Dormant && pool.tools().await.get("s_walk").is_some());
}

#[tokio::test(start_paused = true)]
async fn a_server_that_will_not_start_again_is_reported_keeps_its_tools_and_is_tried_at_the_next_call() {
    let (mock, options) = (Mock::new(), CallOptions::default());
    let (pool, ..) = restless(&mock).await;
    pause(2000).await;
    mock.script().failing_starts = 1;
    let failure = pool.call_tool("s_run", Json::null(), &options).await.unwrap_err();
    assert_eq!((failure.code(), pool.failures().len()), (ErrorCode::ConnectionFailed, 1));
    assert_eq!(pool.tools().await.iter().count(), 1);
    pool.call_tool("s_run", Json::null(), &options).await.unwrap();
    assert!(pool.failures().is_empty());
}
