//! Timeouts that only Rust can write. In JSON they are capped as they are read.

use std::time::Duration;

use indusagi_mcp::server::{Registry, Server, ServerOptions};
use indusagi_mcp::{CallOptions, Client, ClientOptions, Json};

#[tokio::test]
async fn the_longest_duration_means_no_timeout() {
    let server = Server::new(ServerOptions::new("empty"), Registry::new()).unwrap();
    let mut options = ClientOptions::new("patient", server.connector());
    options.timeout = Some(Duration::MAX);
    let client = Client::new(options);
    // An overflow in the connection's own task would leave `connect` waiting.
    tokio::time::timeout(Duration::from_secs(30), client.connect()).await.unwrap().unwrap();

    let listed = client.request("tools/list", Json::null(), &CallOptions::default()).await.unwrap();
    assert_eq!(listed.get("tools"), Some(Json::from_static("[]")));
}
