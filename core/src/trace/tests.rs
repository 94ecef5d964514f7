//! A client, a gateway and a server in one thread, under a subscriber that keeps their spans.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use std::time::Duration;

use serde_json::json;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Event, Instrument, Metadata, Subscriber};

use super::{Propagator, set_propagator};
use crate::gateway::Gateway;
use crate::server::{Registry, Server, ServerOptions};
use crate::{CallOptions, Client, ClientOptions, Json, PoolOptions, ServerConfig};

#[derive(Clone, Default)]
struct Kept {
    fields: BTreeMap<&'static str, String>,
    parent: Option<u64>,
}

thread_local! {
    /// A span's id is its place here, from 1. Threads of other tests have none, and so trace nothing.
    static SPANS: RefCell<Option<Vec<Kept>>> = RefCell::default();
    static ENTERED: RefCell<Vec<u64>> = RefCell::default();
}

fn change(id: &Id, change: impl FnOnce(&mut Kept)) {
    SPANS.with_borrow_mut(|spans| change(&mut spans.as_mut().unwrap()[id.into_u64() as usize - 1]));
}

impl Visit for Kept {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.fields.insert(field.name(), format!("{value:?}").trim_matches('"').to_owned());
    }
}

struct Keeper;

impl Subscriber for Keeper {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        SPANS.with_borrow(Option::is_some)
    }

    fn new_span(&self, attributes: &Attributes<'_>) -> Id {
        let mut kept = Kept { parent: ENTERED.with_borrow(|ids| ids.last().copied()), ..Kept::default() };
        attributes.record(&mut kept);
        SPANS.with_borrow_mut(|spans| {
            let spans = spans.as_mut().unwrap();
            spans.push(kept);
            Id::from_u64(spans.len() as u64)
        })
    }

    fn record(&self, id: &Id, values: &Record<'_>) {
        change(id, |kept| values.record(kept));
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {}

    fn enter(&self, id: &Id) {
        ENTERED.with_borrow_mut(|ids| ids.push(id.into_u64()));
    }

    fn exit(&self, _: &Id) {
        ENTERED.with_borrow_mut(Vec::pop);
    }
}

impl Propagator for Keeper {
    fn inject(&self, span: &tracing::Span, meta: &mut HashMap<String, String>) {
        meta.extend(span.id().map(|id| ("traceparent".to_owned(), id.into_u64().to_string())));
    }

    fn extract(&self, span: &tracing::Span, meta: &HashMap<String, String>) {
        change(&span.id().unwrap(), |kept| {
            kept.parent = meta.get("traceparent").map(|id| id.parse().unwrap())
        });
    }
}

async fn traced_client() -> (Client, Gateway) {
    let _ = tracing::subscriber::set_global_default(Keeper);
    set_propagator(Keeper);
    SPANS.set(Some(Vec::new()));
    let registry = Registry::new();
    let work =
        |_, _| async { Ok(Json::of("done")) }.instrument(tracing::info_span!("work", otel.name = "work"));
    registry.add_tool(&json!({"name": "work"}).into(), work).unwrap();
    registry.add_tool(&json!({"name": "hang"}).into(), |_, _| std::future::pending()).unwrap();
    let server = Server::new(ServerOptions::new("inner"), registry).unwrap();
    let inner = ClientOptions::new("inner", ServerConfig::Channel(server.connector()));
    let gateway = Gateway::start(ServerOptions::new("front"), PoolOptions::new(vec![inner]), None).unwrap();
    let client =
        Client::new(ClientOptions::new("front", ServerConfig::Channel(gateway.server().connector())));
    client.connect().await.unwrap();
    (client, gateway)
}

/// One field of the latest span of that name, and of each of its ancestors.
fn lineage(name: &str, field: &str) -> Vec<String> {
    let spans = SPANS.with_borrow(Clone::clone).unwrap();
    let last = spans.iter().rfind(|span| span.fields["otel.name"] == name);
    let line = std::iter::successors(last, |span| spans.get(span.parent? as usize - 1));
    line.map(|span| span.fields.get(field).cloned().unwrap_or_default()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_call_through_the_gateway_is_one_line_of_spans() {
    let (client, _gateway) = traced_client().await;
    let options = CallOptions::default();
    let call = client.call_tool("inner_work", json!({"password": "hunter2"}).into(), &options);
    call.instrument(tracing::info_span!("caller", otel.name = "caller")).await.unwrap();

    let (inner, outer) = ("tools/call work", "tools/call inner_work");
    assert_eq!(lineage("work", "otel.name"), ["work", inner, inner, outer, outer, "caller"]);
    assert_eq!(lineage("work", "otel.kind"), ["", "server", "client", "server", "client", ""]);
    let ids = lineage(inner, "jsonrpc.request.id");
    assert!(!ids[0].is_empty() && ids[0] == ids[1], "{ids:?}");
    assert_eq!(lineage(inner, "mcp.protocol.version")[..4], ["2026-07-28"; 4]);
    assert_eq!(lineage(inner, "error.type"), [""; 5]);
    assert_eq!(lineage(inner, "gen_ai.tool.call.arguments"), [""; 5]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_times_out_is_cancelled_all_the_way_down() {
    let (client, _gateway) = traced_client().await;
    let options = CallOptions { timeout: Some(Duration::from_secs(5)), ..CallOptions::default() };
    client.call_tool("inner_hang", Json::null(), &options).await.unwrap_err();
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(lineage("tools/call hang", "error.type"), ["cancelled", "cancelled", "cancelled", "timeout"]);
    assert_eq!(lineage("tools/call hang", "otel.status_code"), ["error"; 4]);
}
