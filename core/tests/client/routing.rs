//! What a pool's callers wait for when one server is slow to list its tools.

use std::sync::Arc;

use futures_util::FutureExt;
use indusagi_mcp::gateway::Gateway;
use indusagi_mcp::server::ServerOptions;
use indusagi_mcp::{
    CallOptions, Client, ClientOptions, ErrorCode, EventKind, Json, Pool, PoolOptions, RequestKind,
};
use serde_json::json;

use crate::mock::{Mock, NEVER, Recorder, connected_pool, pause, question, timed, within};

fn listing_in(millis: u64) -> Mock {
    let mock = Mock::new();
    mock.script().list_takes = millis;
    mock
}

async fn names(pool: &Pool) -> Vec<String> {
    pool.tools().await.iter().map(|tool| tool.name().to_owned()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_server_that_never_lists_delays_no_call_to_another() {
    let pool = connected_pool([listing_in(NEVER).named("sick"), Mock::new().named("well")]).await;
    let options = CallOptions::default();
    let (outcome, took) = timed(pool.call_tool("well_run", Json::null(), &options)).await;
    assert_eq!((outcome.is_ok(), took), (true, 0));
    let (outcome, took) = timed(pool.call_tool("well_walk", Json::null(), &options)).await;
    assert_eq!((outcome.unwrap_err().code(), took), (ErrorCode::ToolNotFound, 0));
}

#[tokio::test(start_paused = true)]
async fn a_server_that_never_lists_costs_one_wait_and_is_reported_until_it_recovers() {
    let (sick, host) = (listing_in(NEVER), Arc::new(Recorder::default()));
    let pool = connected_pool([sick.named("sick"), Mock::new().named("well")]).await;
    pool.set_handler(host.clone());
    assert_eq!(timed(names(&pool)).await.1 / 1000, 60);
    assert_eq!(pool.failures()["sick"].code(), ErrorCode::Timeout);

    let options = CallOptions::default();
    let (_, took) = timed(async {
        for _ in 0..3 {
            assert_eq!(names(&pool).await, ["well_run"]);
            assert_eq!(pool.status(&options).await[0].tool_count, None);
            assert!(pool.list_all_tools(&options).await["sick"].is_empty());
            let failure = pool.call_tool("sick_run", Json::null(), &options).await.unwrap_err();
            assert_eq!(failure.code(), ErrorCode::Timeout);
        }
    })
    .await;
    assert!(took < 500, "{took}");

    pause(60_000).await;
    sick.script().list_takes = 5000;
    assert_eq!(names(&pool).await, ["well_run"]);
    pause(5000).await;
    assert_eq!((host.count(EventKind::ToolListChanged), pool.failures().len()), (1, 0));
    assert_eq!(names(&pool).await, ["sick_run", "well_run"]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_cannot_wait_for_the_list_times_out_unsent_and_the_listing_goes_on() {
    let slow = listing_in(1000);
    let pool = connected_pool([slow.named("slow")]).await;
    let (outcome, took) = timed(pool.call_tool("slow_run", Json::null(), &within(600))).await;
    let failure = outcome.unwrap_err();
    assert_eq!((failure.code(), took / 100), (ErrorCode::Timeout, 6));
    assert_eq!(failure.details().unwrap().get("outcome"), Some(Json::of("notSent")));

    pool.call_tool("slow_run", Json::null(), &within(600)).await.unwrap();
    assert_eq!((slow.script().lists, pool.failures().len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_name_that_two_servers_want_goes_to_neither_but_a_sick_rival_hardly_delays_it() {
    let bare = |mock: Mock, name| {
        let mut options = mock.named(name);
        options.namespace = Some(String::new());
        options
    };
    let options = CallOptions::default();
    let contested = connected_pool([bare(Mock::new(), "a"), bare(listing_in(50), "b")]).await;
    let failure = contested.call_tool("run", Json::null(), &options).await.unwrap_err();
    assert_eq!(failure.code(), ErrorCode::ToolNotFound);

    let pool = connected_pool([bare(Mock::new(), "a"), bare(listing_in(NEVER), "b")]).await;
    let (outcome, took) = timed(pool.call_tool("run", Json::null(), &options)).await;
    assert!(outcome.is_ok() && took < 300, "{took}");
}

#[tokio::test(start_paused = true)]
async fn a_slow_failure_and_a_restart_that_hangs_each_cost_one_wait_too() {
    let (failing, stuck) = (listing_in(5000), Mock::new());
    failing.script().list_fails = true;
    let mut restarting = stuck.named("stuck");
    restarting.reconnect = Some(true);
    let pool = connected_pool([failing.named("failing"), restarting]).await;
    stuck.script().start_takes = NEVER;
    stuck.crash();
    pause(1).await;
    assert_eq!(timed(names(&pool)).await.1 / 1000, 60);
    assert!(timed(names(&pool)).await.1 < 500);
    assert_eq!(pool.failures().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_calls_total_limit_covers_the_list_and_a_stray_question_does_not_stop_its_clock() {
    let sick = listing_in(NEVER);
    let mut entry = sick.named("s");
    entry.handles = vec![RequestKind::Elicitation];
    let (pool, mut options) = (connected_pool([entry]).await, CallOptions::default());
    pool.set_handler(Arc::new(Recorder { thinks: NEVER, ..Recorder::default() }));
    options.max_total_timeout = Some(std::time::Duration::from_millis(500));
    assert_eq!(timed(pool.call_tool("s_run", Json::null(), &options)).await.1 / 100, 5);
    sick.send(question("unprompted"));
    assert_eq!(timed(names(&pool)).await.1 / 1000, 59);
}

#[tokio::test(start_paused = true)]
async fn a_call_during_a_reload_waits_for_its_servers_successor() {
    let (mock, options) = (Mock::new(), CallOptions::default());
    let pool = connected_pool([mock.named("s")]).await;
    mock.script().start_takes = 1000;
    let (reloaded, called) = tokio::join!(pool.reload(None), pool.call_tool("s_run", Json::null(), &options));
    assert_eq!((reloaded, called.is_ok(), mock.script().starts), (Ok(()), true, 2));
}

#[tokio::test(start_paused = true)]
async fn a_reload_keeps_its_servers_names_and_starts_them_even_if_its_caller_leaves() {
    let (mock, rival) = (Mock::new(), Mock::new());
    let pool = connected_pool([mock.named("s")]).await;
    assert_eq!(pool.reload(None).now_or_never(), None);
    assert!(!pool.add_server(rival.named("s")).await);
    pause(10).await;
    assert!(pool.client("s").is_some_and(|client| client.connected()));
    let starts = mock.script().starts;
    assert_eq!((starts, rival.script().starts), (2, 0));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_waits_for_a_successor_ends_as_soon_as_that_is_removed() {
    let (mock, options) = (Mock::new(), CallOptions::default());
    let pool = connected_pool([mock.named("s")]).await;
    let call = timed(pool.call_tool("s_run", Json::null(), &options));
    let (_, (called, waited), _) = tokio::join!(biased; pool.reload(None), call, pool.remove_server("s"));
    assert_eq!((called.unwrap_err().code(), waited), (ErrorCode::ToolNotFound, 0));
}

#[tokio::test(start_paused = true)]
async fn a_waiting_call_follows_its_server_through_a_second_reload() {
    let (mock, options) = (Mock::new(), CallOptions::default());
    let pool = connected_pool([mock.named("s")]).await;
    mock.script().start_takes = 1000;
    assert_eq!(pool.reload(None).now_or_never(), None);
    let again = pause(100).then(|()| pool.reload(None));
    let (called, reloaded) = tokio::join!(pool.call_tool("s_run", Json::null(), &options), again);
    assert_eq!((called.is_ok(), reloaded), (true, Ok(())));
}

#[tokio::test(start_paused = true)]
async fn a_pool_is_made_ready_although_its_opening_or_a_reload_was_cancelled() {
    let mock = Mock::new();
    mock.script().start_takes = 1000;
    let pool = Pool::new(PoolOptions::new([mock.named("s")]));
    let cancelled = tokio::time::timeout(std::time::Duration::from_millis(100), pool.ready());
    assert!(tokio::join!(biased; cancelled, pool.ready()).0.is_err());
    assert_eq!(names(&pool).await, ["s_run"]);
    assert_eq!(pool.reload(None).now_or_never(), None);
    pool.ready().await;
    assert_eq!(names(&pool).await, ["s_run"]);
}

#[tokio::test(start_paused = true)]
async fn the_gateway_repairs_arguments_as_the_pool_does() {
    let (mock, options) = (Mock::new(), CallOptions::default());
    let gateway = Gateway::start(ServerOptions::new("g"), PoolOptions::new([mock.named("s")]), None).unwrap();
    let client = Client::new(ClientOptions::new("g", gateway.server().connector()));
    client.connect().await.unwrap();
    client.call_tool("s_run", json!({"sleep": "5"}).into(), &options).await.unwrap();
    gateway.pool().call_tool("s_run", json!({"sleep": "5"}).into(), &options).await.unwrap();
    assert_eq!(mock.script().calls, [json!({"sleep": 5}), json!({"sleep": 5})]);
}
