use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep};

use super::team::{Person, Upstream, start};
use crate::server::{Context, Server, ServerOptions, Service};
use crate::{ClientOptions, Json, PoolOptions, Result, Revision};

/// Takes 30 s to accept a subscription. Its one tool asks a question.
struct Slow;

impl Service for Slow {
    async fn tools(&self) -> Result<Vec<Json>> {
        Ok(vec![json!({"name": "ask", "inputSchema": {"type": "object"}}).into()])
    }

    async fn call_tool(&self, _: &str, _: Json, context: &Context) -> Result<Json> {
        let form = json!({"message": "whose?", "requestedSchema": {"type": "object"}});
        context.elicit(form.into()).await.map(|_| json!({"content": []}).into())
    }

    async fn resources(&self) -> Result<Vec<Json>> {
        Ok(vec![json!({"uri": "slow://doc", "name": "doc"}).into()])
    }

    async fn subscribe(&self, _: &str) -> Result<()> {
        sleep(Duration::from_secs(30)).await;
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_subscription_holds_up_no_other_and_may_be_what_drew_a_question() {
    let slow = Server::new(ServerOptions::new("slow"), Slow).unwrap();
    let slow = ClientOptions::new("slow", slow.connector());
    let slow = ClientOptions { protocol_version: Some(Revision::V2025_11_25), ..slow };
    let (gateway, operator) = start(PoolOptions::new([slow, Upstream::default().entry("docs")]), json!({}));
    let (ann, bob) = (Person::join(&gateway, "ann").await, Person::join(&gateway, "bob").await);
    let (began, waiting) =
        (Instant::now(), ann.begin("resources/subscribe", json!({"uri": "slow://doc"})).await);
    assert_eq!(bob.request("resources/subscribe", json!({"uri": "docs://doc"})).await, json!({}));
    assert!(began.elapsed() < Duration::from_secs(5));

    bob.call("slow_ask", json!({})).await;
    assert_eq!((bob.answer().await.len(), operator.count("several callers")), (0, 1));
    assert_eq!(ann.end(waiting).await, json!({}));
    bob.begin_call("slow_ask", json!({})).await;
    assert_eq!(bob.answer().await, ["whose?"]);
}
