//! What an entry turns off or withholds stays so, wherever the entry comes from.

use indusagi_mcp::{CallOptions, Client, ClientOptions, ErrorCode, Json, ServerConfig};
use serde_json::json;

use crate::mock::{Mock, connected_pool};

#[tokio::test(start_paused = true)]
async fn a_server_that_is_turned_off_starts_neither_in_a_pool_nor_alone() {
    let mock = Mock::new();
    let mut off = mock.named("s");
    off.enabled = Some(false);
    let pool = connected_pool([mock.named("s"), off.clone()]).await;
    assert!(!pool.add_server(off.clone()).await && pool.members().is_empty() && pool.failures().is_empty());
    let refusal = Client::new(off.clone()).connect().await.unwrap_err();
    assert_eq!((refusal.code(), mock.script().starts), (ErrorCode::ConfigError, 0));

    pool.reload(Some(vec![mock.named("s")])).await.unwrap();
    assert_eq!(pool.clients().len(), 1);
    pool.reload(Some(vec![off])).await.unwrap();
    assert!(pool.members().is_empty());
}

#[test]
fn an_entry_in_code_is_off_however_it_says_so_and_a_guard_by_another_name_is_refused() {
    let read = |entry: serde_json::Value| ClientOptions::from_json(&entry.into());
    for entry in [
        json!({"config": {"command": "x"}, "disabled": true}),
        json!({"config": {"command": "x", "enabled": false}}),
        json!({"config": {"command": "x"}, "enable": false}),
        json!({"config": {"command": "x"}, "is_disabled": true}),
        json!({"config": {"command": "x"}, "enabled": false, "timeout": "soon"}),
    ] {
        assert_eq!(read(entry).enabled, Some(false));
    }
    assert_eq!(read(json!({"config": {"command": "x"}, "disabled": false})).enabled, None);
    let unclear = read(json!({"config": {"command": "x"}, "disabled": "true"}));
    assert!(matches!(unclear.config, ServerConfig::Invalid(_)));
    for key in ["excludedTools", "allowed_tools", "readonly"] {
        assert!(matches!(
            read(json!({"config": {"command": "x"}, key: true})).config,
            ServerConfig::Invalid(_)
        ));
    }
}

#[tokio::test(start_paused = true)]
async fn an_exclusion_may_be_a_pattern() {
    let mock = Mock::new();
    mock.script().tools = vec!["drop_table", "v1", "v10"];
    let mut options = mock.named("s");
    options.policy.exclude = vec!["drop_*".into(), "v?".into()];
    let pool = connected_pool([options]).await;
    assert_eq!(pool.tools().await.iter().map(|tool| tool.name()).collect::<Vec<_>>(), ["s_v10"]);
    let client = pool.client("s").unwrap();
    let refusal =
        client.call_tool("drop_table", Json::empty_object(), &CallOptions::default()).await.unwrap_err();
    assert_eq!((refusal.code(), mock.script().calls.len()), (ErrorCode::ToolNotFound, 0));
}
