use serde_json::{Value, json};

use super::team::{Person, Upstream, settings, settle, start, text};
use crate::server::{Change, User};
use crate::{ClientOptions, Connector, Error, ErrorCode, Json, PoolOptions};

fn bob_may(tools: &[&str]) -> Value {
    json!({"access": [{"users": ["ann"], "tools": ["*"]}, {"users": ["bob"], "tools": tools}]})
}

/// The answers to every kind of request about the server `vault`, and about the tool `docs_wipe`.
async fn probe(person: &Person) -> Vec<Value> {
    let call = |name, arguments| ("tools/call", json!({"name": name, "arguments": arguments}));
    let complete = |reference| ("completion/complete", json!({"ref": reference, "argument": {"name": "x"}}));
    let mut answers = vec![person.greeting.clone()];
    for (method, params) in [
        ("tools/list", json!({})),
        ("prompts/list", json!({})),
        ("resources/list", json!({})),
        ("resources/templates/list", json!({})),
        call("vault_run", json!({})),
        call("wiki_wipe", json!({})),
        call("search_tools", json!({"query": "erases everything"})),
        call("search_tools", json!({"query": "zzz"})),
        call("call_tool", json!({"name": "vault_run"})),
        call("call_tool", json!({"name": "wiki_wip"})),
        call("call_tool", json!({"name": "search_tools", "arguments": {"query": "vault"}})),
        ("prompts/get", json!({"name": "vault_greet"})),
        ("resources/read", json!({"uri": "vault://doc"})),
        ("resources/read", json!({"uri": "vault://at/1"})),
        complete(json!({"type": "ref/prompt", "name": "vault_greet"})),
        complete(json!({"type": "ref/resource", "uri": "vault://at/{x}"})),
    ] {
        answers.push(person.request(method, params).await);
    }
    answers
}

#[tokio::test(start_paused = true)]
async fn what_a_user_may_not_use_gets_the_answers_that_it_would_if_it_did_not_exist() {
    let upstream = Upstream::default();
    let all = PoolOptions::new(["docs", "vault", "wiki"].map(|name| upstream.entry(name)));
    let (full, _) = start(all, bob_may(&["docs_*", "wiki_run"]));
    let mut wiki = upstream.entry("wiki");
    wiki.policy.exclude.push("wipe".into());
    let (bare, _) = start(PoolOptions::new([upstream.entry("docs"), wiki]), bob_may(&["docs_*", "wiki_run"]));
    for gateway in [&full, &bare] {
        gateway.offer_search(vec!["vault_run".into(), "wiki_wipe".into(), "docs_run".into()]);
    }

    let anns = probe(&Person::join(&full, "ann").await).await;
    let bobs = probe(&Person::join(&full, "bob").await).await;
    assert_eq!(bobs, probe(&Person::join(&bare, "bob").await).await);
    anns.iter().zip(&bobs).for_each(|(anns, bobs)| assert_ne!(anns, bobs));
    assert_eq!(
        bobs[0]["instructions"],
        "# Server \"docs\", whose names here start with docs_\n\nHow to use docs."
    );
}

#[tokio::test(start_paused = true)]
async fn a_rule_needs_its_user_and_all_its_scopes_and_rules_add_up() {
    let upstream = Upstream::default();
    let access = json!([
        {"tools": ["a_run"]},
        {"users": ["*"], "tools": ["a_wipe"]},
        {"scopes": ["x", "y"], "tools": ["b_run"]},
        {"users": ["cy"], "scopes": ["x"], "tools": ["b_w*"]},
    ]);
    let auth = json!({"issuer": "http://127.0.0.1:1", "audience": "gateway"});
    let servers = PoolOptions::new(["a", "b"].map(|name| upstream.entry(name)));
    let (gateway, _) = start(servers, json!({"auth": auth, "access": access}));
    for (user, tools) in [
        (None, "a_run"),
        (Some(User::new("di", &["x"])), "a_run a_wipe"),
        (Some(User::new("di", &["y", "x"])), "a_run a_wipe b_run"),
        (Some(User::new("cy", &["x"])), "a_run a_wipe b_wipe"),
        (Some(User::new("cy", &[])), "a_run a_wipe"),
        (Some(User::new("Cy", &["x"])), "a_run a_wipe"),
    ] {
        let person = Person::join_as(&gateway, user).await;
        assert_eq!(person.list("tools").await.join(" "), tools);
        assert!(person.list("resources").await.is_empty() && person.list("prompts").await.is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_hidden_server_that_hangs_or_fails_is_not_named_in_an_error() {
    let upstream = Upstream::default();
    let broken = Connector::new(|| Err(Error::new(ErrorCode::ConnectionFailed, "no such program")));
    let vault = ClientOptions { per_user: Some(true), ..ClientOptions::new("vault", broken) };
    let (gateway, _) = start(PoolOptions::new([upstream.entry("docs"), vault]), bob_may(&["*_run"]));
    let bob = Person::join(&gateway, "bob").await;
    assert_eq!(bob.call("vault_wipe", json!({})).await, "Unknown tool: vault_wipe");
    assert!(bob.call("vault_run", json!({})).await.contains("no such program"));
}

#[tokio::test(start_paused = true)]
async fn changes_and_updates_reach_only_those_who_may_use_the_server() {
    let (docs, vault) = (Upstream::default(), Upstream::default());
    let (gateway, _) =
        start(PoolOptions::new([docs.entry("docs"), vault.entry("vault")]), bob_may(&["docs_*"]));
    let (ann, bob) = (Person::join(&gateway, "ann").await, Person::join(&gateway, "bob").await);
    // The server that bob can reach takes any subscription.
    for person in [&ann, &bob] {
        assert_eq!(person.request("resources/subscribe", json!({"uri": "vault://doc"})).await, json!({}));
    }
    for change in [Change::Tools, Change::Prompts, Change::Resources, Change::Resource("vault://doc".into())]
    {
        vault.nth(0).0.announce(change);
    }
    settle().await;
    assert_eq!((ann.heard("notifications").len(), bob.heard("notifications").len()), (4, 0));

    assert!(gateway.pool().remove_server("vault").await);
    settle().await;
    assert_eq!((ann.heard("list_changed").len(), bob.heard("notifications").len()), (3, 0));
}

#[tokio::test(start_paused = true)]
async fn new_rules_apply_at_once_to_lists_running_calls_and_subscriptions() {
    let upstream = Upstream::default();
    let (gateway, _) = start(PoolOptions::new([upstream.entry("docs")]), bob_may(&["docs_*"]));
    let (ann, bob) = (Person::join(&gateway, "ann").await, Person::join(&gateway, "bob").await);
    let mut running = Vec::new();
    for person in [&ann, &bob] {
        person.request("resources/subscribe", json!({"uri": "docs://doc"})).await;
        running.push(person.begin_call("docs_run", json!({"wait": 30, "note": "x"})).await);
    }

    gateway.configure(settings(bob_may(&["docs_wipe"]))).unwrap();
    upstream.nth(0).0.announce(Change::Resource("docs://doc".into()));
    assert_eq!(text(&bob.end(running[1]).await), "Unknown tool: docs_run");
    assert_eq!(text(&ann.end(running[0]).await), "x x");
    assert_eq!((ann.heard("list_changed").len(), bob.heard("list_changed").len()), (0, 3));
    assert_eq!((ann.heard("updated").len(), bob.heard("updated").len()), (1, 0));
    assert_eq!(bob.list("tools").await, ["docs_wipe"]);
}

#[tokio::test(start_paused = true)]
async fn settings_that_are_at_fault_or_would_open_the_gateway_change_nothing() {
    let (gateway, _) = start(PoolOptions::new([Upstream::default().entry("docs")]), bob_may(&["docs_run"]));
    for (more, words) in [
        (json!({"access": [{"users": ["cy"], "tools": ["*"]}]}), "\"cy\" is not one of gateway.users"),
        (json!({"users": {}}), "start it again"),
        (json!({"audit": "no/such/folder/audit.jsonl"}), "cannot be written"),
    ] {
        let error = gateway.configure(settings(more)).unwrap_err();
        assert!(error.message().contains(words), "{error}");
        assert_eq!(Person::join(&gateway, "bob").await.list("tools").await, ["docs_run"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_kept_result_is_read_only_by_its_user() {
    let mut servers = PoolOptions::new([Upstream::default().entry("docs")]);
    servers.result_budget = Some(4.try_into().unwrap());
    let (gateway, _) = start(servers, json!({}));
    let (ann, bob) = (Person::join(&gateway, "ann").await, Person::join(&gateway, "bob").await);
    let shown = ann.call("docs_run", json!({"note": "abcdefg"})).await;
    let rest = &shown[shown.find('{').unwrap()..=shown.rfind('}').unwrap()];
    let rest: Value = Json::parse(rest.to_owned()).unwrap().decode().unwrap();

    assert_eq!(
        bob.call("read_result", rest.clone()).await,
        bob.call("read_result", json!({"id": "none"})).await
    );
    assert_eq!(Person::join(&gateway, "ann").await.call("read_result", rest).await, "efg");
}
