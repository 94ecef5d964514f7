//! When a call's time runs, and when it stands still.

use std::sync::Arc;
use std::time::Duration;

use indusagi_mcp::{CallOptions, Client, ErrorCode, Json, RequestKind};
use serde_json::json;

use crate::mock::{Mock, NEVER, Recorder, call, pause, question, timed, within};

async fn client_that_thinks(mock: &Mock, thinks: u64) -> Client {
    let mut options = mock.named("s");
    options.handles = vec![RequestKind::Elicitation];
    let client = Client::new(options);
    client.set_handler(Arc::new(Recorder { thinks, ..Recorder::default() }));
    client.connect().await.unwrap();
    client
}

#[tokio::test(start_paused = true)]
async fn a_question_that_belongs_to_no_call_stops_no_later_calls_clock() {
    let mock = Mock::new();
    let client = client_that_thinks(&mock, 100_000).await;
    mock.send(question("unprompted"));
    pause(10).await;

    let (outcome, took) = timed(call(&client, json!({"sleep": NEVER}), &within(500))).await;
    assert_eq!((outcome.unwrap_err().code(), took / 100), (ErrorCode::Timeout, 5));
}

#[tokio::test(start_paused = true)]
async fn a_calls_own_question_stops_both_of_its_limits() {
    let client = client_that_thinks(&Mock::new(), 100_000).await;
    let (outcome, took) = timed(call(&client, json!({"ask": true, "sleep": 400}), &within(500))).await;
    assert_eq!((outcome.is_ok(), took / 100), (true, 1004));
}

#[tokio::test(start_paused = true)]
async fn a_question_among_several_calls_holds_their_timeout_but_not_that_of_a_later_call() {
    let (client, options) = (client_that_thinks(&Mock::new(), 2000).await, within(500));
    let later = async {
        pause(100).await;
        timed(call(&client, json!({"sleep": NEVER}), &options)).await.1
    };
    let (stuck, asking, later) = tokio::join!(
        timed(call(&client, json!({"sleep": NEVER}), &options)),
        call(&client, json!({"ask": true, "sleep": 400}), &options),
        later
    );
    assert_eq!((stuck.1 / 100, asking.is_ok(), later / 100), (25, true, 5));
}

#[tokio::test(start_paused = true)]
async fn a_question_among_several_calls_lets_none_run_past_its_total() {
    let (client, options) = (client_that_thinks(&Mock::new(), 100_000).await, within(500));
    let ((stuck, took), _) = tokio::join!(
        timed(call(&client, json!({"sleep": NEVER}), &options)),
        call(&client, json!({"ask": true}), &options)
    );
    assert_eq!(stuck.unwrap_err().details().unwrap().get("limit"), Some(Json::of("maxTotalTimeout")));
    assert_eq!(took / 100, 50);
}

#[tokio::test(start_paused = true)]
async fn the_longest_duration_means_no_timeout() {
    let mut options = Mock::new().named("patient");
    options.timeout = Some(Duration::MAX);
    let client = Client::new(options);
    // An overflow in the connection's own task would leave `connect` waiting.
    tokio::time::timeout(Duration::from_secs(30), client.connect()).await.unwrap().unwrap();

    let listed = client.request("resources/list", Json::null(), &CallOptions::default()).await.unwrap();
    assert_eq!(listed.get("resources"), Some(Json::from_static("[]")));
}
