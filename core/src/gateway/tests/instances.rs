use std::time::Duration;

use serde_json::json;
use tokio::time::sleep;

use super::team::{Person, Upstream, settings, settle, start};
use crate::server::Change;
use crate::{Client, ClientOptions, ErrorCode, Json, PoolOptions};

#[tokio::test(start_paused = true)]
async fn each_user_has_an_instance_that_starts_on_demand_and_stops_when_idle() {
    let upstream = Upstream::default();
    let (gateway, _) = start(PoolOptions::new([upstream.per_user("s")]), json!({}));
    settle().await;
    assert!(gateway.is_ready() && upstream.running() == 0);

    let (ann, bob) = (Person::join(&gateway, "ann").await, Person::join(&gateway, "bob").await);
    assert_eq!(ann.call("s_run", json!({"note": "a"})).await, "a");
    assert_eq!(bob.call("s_run", json!({"note": "b"})).await, "b");
    sleep(Duration::from_secs(400)).await;
    assert_eq!(Person::join(&gateway, "ann").await.call("s_run", json!({"note": "c"})).await, "a c");
    assert_eq!(upstream.running(), 2);

    sleep(Duration::from_secs(210)).await;
    assert_eq!((bob.list("tools").await.len(), upstream.running()), (2, 1));
    assert_eq!(bob.call("s_run", json!({"note": "d"})).await, "d");

    // Absent users are forgotten, which is no news to them.
    bob.heard("list_changed");
    sleep(Duration::from_secs(3 * 3600)).await;
    assert_eq!((upstream.running(), bob.heard("list_changed").len()), (0, 0));
    assert_eq!(bob.call("s_run", json!({"note": "e"})).await, "e");
    gateway.stop().await;
    settle().await;
    assert_eq!(upstream.running(), 0);
}

#[tokio::test(start_paused = true)]
async fn what_one_instance_adds_or_announces_stays_with_its_user() {
    let upstream = Upstream::default();
    let (gateway, _) = start(PoolOptions::new([upstream.per_user("s")]), json!({}));
    let (ann, bob) = (Person::join(&gateway, "ann").await, Person::join(&gateway, "bob").await);
    for person in [&ann, &bob] {
        person.request("resources/subscribe", json!({"uri": "s://doc"})).await;
        person.heard("list_changed");
    }
    let (server, registry) = upstream.nth(1);
    registry.add_tool(&json!({"name": "bobs"}).into(), |_, _| async { Ok(Json::null()) }).unwrap();
    server.announce(Change::Resource("s://doc".into()));
    settle().await;
    assert_eq!((ann.heard("notifications").len(), bob.heard("notifications").len()), (0, 2));
    assert_eq!(bob.list("tools").await, ["s_run", "s_wipe", "s_bobs"]);
    assert_eq!(ann.list("tools").await, ["s_run", "s_wipe"]);
}

#[tokio::test(start_paused = true)]
async fn at_the_cap_an_instance_is_refused_until_another_has_stopped() {
    let upstream = Upstream::default();
    let entry = ClientOptions { idle_timeout: Some(Duration::from_secs(30)), ..upstream.per_user("s") };
    let (gateway, _) = start(PoolOptions::new([entry]), json!({"maxInstances": 1}));
    let (ann, bob) = (Person::join(&gateway, "ann").await, Person::join(&gateway, "bob").await);
    let is_refused = |said: String| said.contains("limit of 1 running") && said.contains("maxInstances");
    assert!(is_refused(bob.call("s_run", json!({})).await));
    assert_eq!((ann.call("s_run", json!({"note": "a"})).await, upstream.running()), ("a".into(), 1));

    sleep(Duration::from_secs(61)).await;
    assert_eq!(bob.call("s_run", json!({"note": "b"})).await, "b");
    assert!(is_refused(ann.call("s_run", json!({})).await));
    gateway.configure(settings(json!({"maxInstances": 2}))).unwrap();
    assert_eq!((ann.call("s_run", json!({"note": "c"})).await, upstream.running()), ("c".into(), 2));
}

#[tokio::test(start_paused = true)]
async fn an_instance_stops_when_its_user_their_right_or_its_entry_goes() {
    let upstream = Upstream::default();
    let (gateway, _) = start(PoolOptions::new([upstream.per_user("s")]), json!({}));
    let ann = Person::join(&gateway, "ann").await;
    ann.call("s_run", json!({"note": "a"})).await;
    for without_bob in [
        json!({"access": [{"users": ["ann"], "tools": ["*"]}]}),
        json!({"users": {"ann": {"token": "ann-token"}}}),
    ] {
        gateway.configure(settings(json!({}))).unwrap();
        Person::join(&gateway, "bob").await;
        assert_eq!(upstream.running(), 2);
        gateway.configure(settings(without_bob)).unwrap();
        settle().await;
        assert_eq!((upstream.running(), ann.call("s_run", json!({})).await), (1, "a".into()));
    }

    gateway.pool().reload(Some(Vec::new())).await.unwrap();
    settle().await;
    assert_eq!((upstream.running(), ann.list("tools").await.len()), (0, 0));
    ann.heard("list_changed");
    gateway.pool().reload(Some(vec![upstream.per_user("t")])).await.unwrap();
    settle().await;
    assert_eq!((upstream.running(), ann.heard("tools/list_changed").len()), (0, 1));
    assert_eq!(ann.list("tools").await, ["t_run", "t_wipe"]);
}

#[tokio::test(start_paused = true)]
async fn with_no_user_the_entry_does_not_start_and_says_why() {
    let upstream = Upstream::default();
    let error = Client::new(upstream.per_user("s")).connect().await.unwrap_err();
    assert!(error.code() == ErrorCode::ConfigError && error.message().contains("gateway.users"), "{error}");

    let (gateway, _) = start(PoolOptions::new([upstream.per_user("s")]), json!({}));
    assert!(Person::join_as(&gateway, None).await.call("s_run", json!({})).await.contains("has perUser"));
    assert!(upstream.started.lock().is_empty());
}
