//! Starting, losing and stopping one server, with callers and handlers in each other's way.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use indusagi_mcp::gateway::Gateway;
use indusagi_mcp::server::ServerOptions;
use indusagi_mcp::{CallOptions, Client, ErrorCode, Pool, PoolOptions, State};
use serde_json::json;
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;

use crate::mock::{Mock, Recorder, call, pause};

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().start_paused(true).build().unwrap()
}

/// A deadlock stops the paused clock too, so only another thread can see it.
fn without_deadlock(test: impl Future<Output = ()> + Send + 'static) {
    let (done, is_done) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        runtime().block_on(test);
        done.send(())
    });
    assert_eq!(is_done.recv_timeout(Duration::from_secs(20)), Ok(()));
}

#[test]
fn a_handler_may_use_its_client_and_its_pool_at_every_change_of_state() {
    without_deadlock(async {
        let mock = Mock::new();
        let pool = Pool::new(PoolOptions::new([mock.named("s")]));
        let inner = pool.clone();
        let on_event =
            move || inner.members().iter().for_each(|client| drop((client.state(), client.failure())));
        let host = Arc::new(Recorder { on_event: Some(Box::new(on_event)), ..Recorder::default() });
        pool.set_handler(host.clone());
        pool.connect_all().await.unwrap();
        mock.crash();
        pause(10).await;
        pool.client("s").unwrap().connect().await.unwrap();
        pool.disconnect_all().await;
        assert_eq!(host.states(), ["connecting", "ready", "faulted", "connecting", "ready", "closed"]);
    });
}

#[tokio::test(start_paused = true)]
async fn a_connect_survives_anothers_cancellation_and_ends_with_the_last_callers() {
    let mock = Mock::new();
    mock.script().start_takes = 1000;
    let client = Client::new(mock.named("s"));
    let impatient = || timeout(Duration::from_millis(100), client.connect());
    let (first, second) = tokio::join!(impatient(), client.connect());
    assert_eq!((first.is_err(), second, mock.script().starts), (true, Ok(()), 1));

    client.disconnect().await;
    impatient().await.unwrap_err();
    pause(1).await;
    assert_eq!((client.state(), mock.script().running), (State::Closed, 0));
}

#[tokio::test(start_paused = true)]
async fn a_disconnect_neither_waits_for_nor_ends_the_connect_that_follows_it() {
    let mock = Mock::new();
    let client = Client::new(mock.named("s"));
    client.connect().await.unwrap();
    let mut leaving = Box::pin(client.disconnect());
    assert!(leaving.as_mut().now_or_never().is_none());
    client.connect().await.unwrap();
    assert!(leaving.now_or_never().is_some());
    call(&client, json!({}), &CallOptions::default()).await.unwrap();
    assert_eq!((mock.script().starts, client.state()), (2, State::Ready));
}

#[tokio::test(start_paused = true)]
async fn a_call_during_a_restart_gets_the_outcome_of_the_next_attempt() {
    let (mock, options) = (Mock::new(), CallOptions::default());
    let mut entry = mock.named("s");
    entry.reconnect = Some(true);
    let client = Client::new(entry);
    client.connect().await.unwrap();
    mock.script().failing_starts = 1;
    mock.crash();
    pause(1).await;
    assert_eq!(call(&client, json!({}), &options).await.unwrap_err().code(), ErrorCode::NotConnected);
    call(&client, json!({}), &options).await.unwrap();
    assert_eq!(mock.script().calls.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_gateway_keeps_trying_a_server_that_has_never_started() {
    let mock = Mock::new();
    mock.script().failing_starts = 3;
    let gateway = Gateway::start(ServerOptions::new("g"), PoolOptions::new([mock.named("s")]), None).unwrap();
    pause(10).await;
    assert_eq!(gateway.pool().failures().len(), 1);
    pause(1000).await;
    assert_eq!((gateway.pool().clients().len(), mock.script().starts), (1, 4));
}

#[test]
fn a_client_whose_runtime_has_ended_connects_again_on_another() {
    let client = Client::new(Mock::new().named("s"));
    runtime().block_on(client.connect()).unwrap();
    runtime().block_on(async {
        client.connect().await.unwrap();
        call(&client, json!({}), &CallOptions::default()).await.unwrap();
    });
}
