//! A saved catalogue with one part replaced, through the pool.

use serde_json::json;

use crate::member::saved::{path, stem};
use crate::tools::{Disclosure, Format};
use crate::{CallOptions, ClientOptions, Json, Pool, PoolOptions, sys};

/// A good file, cut so that each odd piece is a value.
const PIECES: [&str; 15] = [
    r#"{"version":1,"transport":"stdio","protocolVersion":"#,
    r#""2025-11-25""#,
    r#","serverInfo":"#,
    r#"{"name":"a"}"#,
    r#","capabilities":"#,
    r#"{"tools":{}}"#,
    r#","lists":[{"offered":true,"expires":"#,
    "null",
    r#","items":{"b":"#,
    r#"{"name":"b","inputSchema":{}}"#,
    r#","c":{"name":"c","inputSchema":"#,
    r#"{"type":"object"}"#,
    "}}},",
    "null",
    ",null,null]}",
];

/// The first byte picks the piece that the rest replaces, or none. The server cannot be started, so either
/// the file stands in for it, or it is a failure with no tools.
pub fn cache(input: &[u8]) {
    let Some((choice, replacement)) = input.split_first() else { return };
    let mut pieces = PIECES.map(str::as_bytes);
    let is_intact = pieces.get_mut(usize::from(choice % 16)).map(|piece| *piece = replacement).is_none();

    let folder = tempfile::tempdir().unwrap();
    let config = json!({"command": folder.path().join("missing")});
    let options = json!({"name": "a", "config": config, "lazy": true, "catalogCache": folder.path()});
    let options: ClientOptions = Json::from(options).decode().unwrap();
    sys::write_private(&path(&stem(&options).unwrap(), 0), &pieces.concat()).unwrap();

    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let pool = Pool::new(PoolOptions::new([options]));
        pool.connect_all().await.unwrap();
        let tools = pool.offer(Format::Anthropic, &Disclosure::All).await.unwrap().tools.elements().len();
        pool.search_tools("b", 1, Format::Mcp, &CallOptions::default()).await.unwrap();
        assert!(tools == 0 || pool.failures().is_empty());
        assert!(tools == 2 || !is_intact);
        pool.disconnect_all().await;
    });
}
