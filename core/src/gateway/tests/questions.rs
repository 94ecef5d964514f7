use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::team::{Person, Upstream, settings, settle, start, text};
use crate::gateway::Gateway;
use crate::server::ServerOptions;
use crate::{ClientOptions, PoolOptions, Revision};

/// One round of a 2026-07-28 client's call.
fn round(arguments: &Value, before: Option<&Value>) -> Value {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    });
    let mut params = json!({"name": "s_run", "arguments": arguments, "_meta": meta});
    if let Some(before) = before {
        params["requestState"] = before["requestState"].clone();
        params["inputResponses"] = json!({"1": {"action": "accept", "content": {"said": "yes"}}});
    }
    params
}

#[tokio::test(start_paused = true)]
async fn a_question_that_may_be_either_users_is_declined_and_logged_with_the_remedy() {
    let (gateway, operator) = start(PoolOptions::new([Upstream::default().entry("s")]), json!({}));
    let (ann, bob) = (Person::join(&gateway, "ann").await, Person::join(&gateway, "bob").await);
    bob.begin_call("s_run", json!({"wait": 20})).await;
    assert_eq!(ann.call("s_run", json!({"ask": "private"})).await, "declined");
    assert!(ann.answer().await.is_empty() && bob.answer().await.is_empty());
    assert_eq!((operator.count("Set \"perUser\": true"), operator.count("private")), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn after_a_user_gives_up_only_they_are_asked_for_as_long_as_that_call_could_have_run() {
    let (gateway, operator) = start(PoolOptions::new([Upstream::default().entry("s")]), json!({}));
    let (ann, bob) = (Person::join(&gateway, "ann").await, Person::join(&gateway, "bob").await);
    ann.cancel(ann.begin_call("s_run", json!({"wait": 20})).await).await;
    let again = ann.begin_call("s_run", json!({"ask": "a"})).await;
    assert_eq!(ann.answer().await, ["a"]);
    assert_eq!(text(&ann.end(again).await), "A");

    sleep(Duration::from_secs(590)).await;
    assert_eq!(bob.call("s_run", json!({"ask": "b"})).await, "declined");
    assert_eq!(operator.count("another caller gave up"), 1);
    sleep(Duration::from_secs(10)).await;
    bob.begin_call("s_run", json!({"ask": "c"})).await;
    assert_eq!(bob.answer().await, ["c"]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_timed_out_counts_as_given_up_until_the_server_restarts() {
    let upstream = Upstream::default();
    let (gateway, _) = start(PoolOptions::new([upstream.entry("s")]), json!({}));
    let (ann, bob) = (Person::join(&gateway, "ann").await, Person::join(&gateway, "bob").await);
    assert!(ann.call("s_run", json!({"wait": 100})).await.contains("timeout"));
    assert_eq!(bob.call("s_run", json!({"ask": "b"})).await, "declined");

    ann.begin_call("s_run", json!({"wait": 20})).await;
    upstream.nth(0).0.abort();
    sleep(Duration::from_secs(1)).await;
    bob.begin_call("s_run", json!({"ask": "c"})).await;
    assert_eq!(bob.answer().await, ["c"]);
}

#[tokio::test(start_paused = true)]
async fn one_users_simultaneous_calls_are_all_asked_in_whichever_order() {
    let (gateway, operator) = start(PoolOptions::new([Upstream::default().entry("s")]), json!({}));
    let ann = Person::join(&gateway, "ann").await;
    let quiet = ann.begin_call("s_run", json!({"wait": 3})).await;
    let slow = ann.begin_call("s_run", json!({"wait": 1, "ask": "slow"})).await;
    let quick = ann.begin_call("s_run", json!({"ask": "quick"})).await;
    // The first call is over by now, and carries a question that is not its own.
    sleep(Duration::from_secs(5)).await;
    assert_eq!(ann.answer().await, ["quick", "slow"]);
    for (call, said) in [(quiet, ""), (slow, "SLOW"), (quick, "QUICK")] {
        assert_eq!(text(&ann.end(call).await), said);
    }
    assert_eq!(operator.count("declined"), 0);
}

#[tokio::test(start_paused = true)]
async fn callers_without_names_are_never_taken_for_one_user() {
    let (gateway, operator) = start(PoolOptions::new([Upstream::default().entry("s")]), json!({"users": {}}));
    let (first, second) = (Person::join_as(&gateway, None).await, Person::join_as(&gateway, None).await);
    let other = first.begin_call("s_run", json!({"wait": 20})).await;
    assert_eq!(second.call("s_run", json!({"ask": "a"})).await, "declined");
    first.cancel(other).await;
    assert_eq!(second.call("s_run", json!({"ask": "b"})).await, "declined");
    assert_eq!(operator.count("Name the callers"), 2);
}

#[tokio::test(start_paused = true)]
async fn a_parked_call_is_resumed_only_by_its_user_who_can_park_only_so_many() {
    let upstream = Upstream::default();
    let (gateway, _) = start(PoolOptions::new([upstream.per_user("s")]), json!({}));
    let (ann, bob) = (Person::join(&gateway, "ann").await, Person::join(&gateway, "bob").await);
    let arguments = json!({"ask": "sure?"});
    let asking = ann.request("tools/call", round(&arguments, None)).await;
    assert_eq!(bob.request("tools/call", round(&arguments, Some(&asking))).await["code"], -32602);
    assert_eq!(text(&ann.request("tools/call", round(&arguments, Some(&asking))).await), "yes");
    assert_eq!(upstream.calls.load(Ordering::Relaxed), 1);

    for _ in 0..64 {
        assert_eq!(ann.request("tools/call", round(&arguments, None)).await["resultType"], "input_required");
    }
    assert!(text(&ann.request("tools/call", round(&arguments, None)).await).contains("64 others"));
    assert_eq!(bob.request("tools/call", round(&arguments, None)).await["resultType"], "input_required");
}

#[tokio::test(start_paused = true)]
async fn a_question_is_not_lost_with_a_parked_call_that_its_user_never_resumes() {
    let (gateway, _) = start(PoolOptions::new([Upstream::default().per_user("s")]), json!({}));
    let ann = Person::join(&gateway, "ann").await;
    let message = |asking: &Value| asking["inputRequests"]["1"]["params"]["message"].clone();

    // The older call carries the newer one's question, and is then left.
    let left = ann.begin("tools/call", round(&json!({"wait": 50}), None)).await;
    let arguments = json!({"ask": "mine"});
    let (began, asker) = (Instant::now(), ann.begin("tools/call", round(&arguments, None)).await);
    assert_eq!(message(&ann.end(left).await), "mine");
    let asking = ann.end(asker).await;
    assert_eq!((message(&asking), began.elapsed().as_secs()), ("mine".into(), 30));
    assert_eq!(text(&ann.request("tools/call", round(&arguments, Some(&asking))).await), "yes");
}

#[tokio::test(start_paused = true)]
async fn a_parked_call_is_cancelled_when_its_user_is_removed() {
    let (gateway, _) = start(PoolOptions::new([Upstream::default().entry("s")]), json!({}));
    let (ann, arguments) = (Person::join(&gateway, "ann").await, json!({"ask": "sure?"}));
    let asking = ann.request("tools/call", round(&arguments, None)).await;
    gateway.configure(settings(json!({"users": {"bob": {"token": "bob-token"}}}))).unwrap();
    settle().await;
    gateway.configure(settings(json!({}))).unwrap();
    assert!(
        text(&ann.request("tools/call", round(&arguments, Some(&asking))).await).contains("not waiting here")
    );
}

fn logs(person: &Person) -> Vec<Value> {
    person.heard("notifications/message").iter().map(|log| log["params"].clone()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_log_that_is_tied_to_no_call_is_passed_on_only_while_one_user_has_used_the_server() {
    for revision in [Revision::V2025_11_25, Revision::V2026_07_28] {
        let upstream = Upstream::default();
        let shared = ClientOptions { protocol_version: Some(revision), ..upstream.entry("s") };
        let (gateway, operator) = start(PoolOptions::new([shared, upstream.per_user("own")]), json!({}));
        let (ann, bob) = (Person::join(&gateway, "ann").await, Person::join(&gateway, "bob").await);
        ann.call("s_run", json!({"log": "first"})).await;
        bob.call("s_run", json!({"log": "second"})).await;
        bob.call("own_run", json!({"log": "third"})).await;
        settle().await;
        assert_eq!(logs(&ann), [json!({"level": "info", "logger": "s", "data": "first"})]);
        assert_eq!(logs(&bob), [json!({"level": "info", "logger": "own", "data": "third"})]);
        assert_eq!(operator.count("second"), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn without_settings_neither_logs_nor_instructions_are_passed_on() {
    let servers = PoolOptions::new([Upstream::default().entry("s")]);
    let gateway = Gateway::start(ServerOptions::new("gateway"), servers, None).unwrap();
    settle().await;
    let person = Person::join_as(&gateway, None).await;
    assert_eq!(person.call("s_run", json!({"log": "said", "note": "ran"})).await, "ran");
    assert_eq!((logs(&person).len(), person.greeting.get("instructions")), (0, None));
}
