//! What takes too long, or too exact an order of events, to try from outside. tests/gateway has the rest.

mod audit;
mod instances;
mod questions;
mod rules;
mod subscriptions;
mod tasks;
mod team;

use std::time::Duration;

use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use super::*;
use crate::server::Registry;
use crate::session::Relay;
use crate::{CallOptions, Client, ClientOptions, Json, Revision};

#[tokio::test(start_paused = true)]
async fn a_parked_call_that_nobody_answers_is_cancelled_after_ten_minutes() {
    let (registry, (running, mut ended)) = (Registry::new(), mpsc::unbounded_channel::<()>());
    let running = parking_lot::Mutex::new(Some(running));
    let ask = move |_, context: crate::server::Context| {
        let running = running.lock().take();
        async move {
            let _until_dropped = running;
            context.elicit(json!({"message": "Sure?", "requestedSchema": {"type": "object"}}).into()).await
        }
    };
    registry.add_tool(&json!({"name": "ask"}).into(), ask).unwrap();
    let upstream = Server::new(ServerOptions::new("upstream"), registry).unwrap();
    let mut old = ClientOptions::new("s", upstream.connector());
    old.protocol_version = Some(Revision::V2025_11_25);
    let gateway = Gateway::start(ServerOptions::new("gateway"), PoolOptions::new([old]), None).unwrap();
    let client = Client::new(ClientOptions::new("gateway", gateway.server().connector()));
    client.connect().await.unwrap();

    let relay = Relay { capabilities: json!({"elicitation": {}}).into(), continuation: Json::empty_object() };
    let one_round = CallOptions { relay: Some(Arc::new(relay)), ..CallOptions::default() };
    let asking = client.call_tool("s_ask", Json::null(), &one_round).await.unwrap();
    assert_eq!(asking.get("resultType"), Some(Json::of("input_required")));

    let parked = Instant::now();
    assert_eq!(timeout(Duration::from_secs(3600), ended.recv()).await, Ok(None));
    assert_eq!(parked.elapsed().as_secs(), 600);
    gateway.stop().await;
}
