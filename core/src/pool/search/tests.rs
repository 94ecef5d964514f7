use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::server::{Registry, Server, ServerOptions};
use crate::tools::{AllowList, Disclosure, Format, Outcome, render};
use crate::{
    CallOptions, ClientOptions, ErrorCode, Event, Handler, Json, Pool, PoolOptions, Request, RequestKind,
    Result, Source,
};

/// A server whose tools need a `text`, and answer with their own name and that.
struct Served {
    server: Server,
    registry: Registry,
    name: &'static str,
}

impl Served {
    fn new(name: &'static str, tools: &[(&str, &str)]) -> Self {
        let registry = Registry::new();
        let served =
            Self { server: Server::new(ServerOptions::new(name), registry.clone()).unwrap(), registry, name };
        tools.iter().for_each(|(name, description)| served.add(name, description));
        served
    }

    fn add(&self, name: &str, description: &str) {
        let properties = json!({"text": {"type": "string"}, "times": {"type": "integer"}});
        let schema = json!({"type": "object", "properties": properties, "required": ["text"]});
        let definition = json!({"name": name, "description": description, "inputSchema": schema});
        let name = name.to_owned();
        let run = move |arguments: Json, _| {
            let arguments: Value = arguments.decode().unwrap();
            let text =
                arguments["text"].as_str().unwrap().repeat(arguments["times"].as_u64().unwrap_or(1) as usize);
            let failed = text == "fail";
            std::future::ready(Ok(crate::wire::content::text_result(&format!("{name}: {text}"), failed)))
        };
        self.registry.add_tool(&definition.into(), run).unwrap();
    }

    fn entry(&self) -> ClientOptions {
        ClientOptions::new(self.name, self.server.connector())
    }
}

fn files() -> Served {
    Served::new("fs", &[("read", "Reads a file"), ("write", "Writes a file"), ("remove", "Deletes a file")])
}

/// Answers requests by a function, and notes them and the warnings.
struct Host<F> {
    answer: F,
    asked: Mutex<Vec<Value>>,
    warnings: Mutex<Vec<String>>,
}

impl<F: Fn(RequestKind, &Value) -> Option<Value> + Send + Sync + 'static> Handler for Host<F> {
    fn notify(&self, _: &Source, event: Event) -> Result<()> {
        let params: Value = event.params.decode()?;
        self.warnings.lock().extend((params["level"] == "warning").then(|| params["message"].to_string()));
        Ok(())
    }

    /// `None` is never answered.
    fn answer(&self, _: &Source, request: Request) -> BoxFuture<'static, Result<Json>> {
        let params: Value = request.params.decode().unwrap();
        let answer = (self.answer)(request.kind, &params);
        self.asked.lock().push(params);
        Box::pin(async move {
            tokio::time::sleep(Duration::from_secs(if answer.is_some() { 1 } else { 86_400 })).await;
            Ok(answer.unwrap().into())
        })
    }
}

fn host<F>(pool: &Pool, answer: F) -> Arc<Host<F>>
where
    F: Fn(RequestKind, &Value) -> Option<Value> + Send + Sync + 'static,
{
    let host = Arc::new(Host { answer, asked: Mutex::default(), warnings: Mutex::default() });
    pool.set_handler(host.clone());
    host
}

async fn connect(
    servers: impl IntoIterator<Item = ClientOptions>,
    edit: impl FnOnce(&mut PoolOptions),
) -> Pool {
    let mut options = PoolOptions::new(servers);
    edit(&mut options);
    let pool = Pool::new(options);
    pool.connect_all().await.unwrap();
    pool
}

fn search(always: &[&str]) -> Disclosure {
    Disclosure::Search { always: always.iter().map(|&name| name.into()).collect() }
}

fn names(tools: &Json) -> Vec<String> {
    tools.elements().iter().filter_map(|tool| tool.get("name")?.decode().ok()).collect()
}

async fn found(pool: &Pool, query: &str) -> Vec<String> {
    names(&pool.search_tools(query, 5, Format::Mcp, &CallOptions::default()).await.unwrap().tools)
}

/// What an OpenAI model would read of this call.
async fn said(pool: &Pool, name: &str, arguments: Value) -> String {
    let result = pool.call_tool(name, arguments.into(), &CallOptions::default()).await.unwrap();
    let messages = render(Format::OpenAi, &[Outcome::new(Some("1".into()), None, Ok(result))]).unwrap();
    messages.decode::<Value>().unwrap()[0]["content"].as_str().unwrap().to_owned()
}

async fn indirectly(pool: &Pool, name: &str, arguments: Value) -> String {
    said(pool, "call_tool", json!({"name": name, "arguments": arguments})).await
}

#[tokio::test(start_paused = true)]
async fn a_model_finds_a_tool_and_calls_it_with_its_arguments_put_right() {
    let files = files();
    let pool = connect([files.entry()], |_| {}).await;
    let listed: Value =
        serde_json::from_str(&said(&pool, "search_tools", json!({"query": "deleting"})).await).unwrap();
    assert_eq!(
        (&listed[0]["name"], &listed[0]["description"]),
        (&json!("fs_remove"), &json!("Deletes a file"))
    );
    assert_eq!((&listed[0]["inputSchema"]["required"], &listed[1]), (&json!(["text"]), &Value::Null));
    assert_eq!(indirectly(&pool, "fs_remove", json!(r#"{"text": "a", "times": "2"}"#)).await, "remove: aa");
    assert_eq!(
        said(&pool, "search_tools", json!({"query": "weather"})).await,
        "No tool matches. Try other words, or the name of a server: fs."
    );
}

#[tokio::test(start_paused = true)]
async fn a_mistake_gets_the_nearest_names_or_the_schema() {
    let files = files();
    let pool = connect([files.entry()], |_| {}).await;
    let unknown = indirectly(&pool, "fs_raed", json!({})).await;
    assert!(
        unknown.starts_with(r#"Error: There is no tool named "fs_raed". The nearest names are: fs_read,"#),
        "{unknown}"
    );
    for wrong in [json!({"txet": "a"}), json!("{oops"), json!([])] {
        let advice = indirectly(&pool, "fs_read", wrong).await;
        assert!(
            advice.starts_with("Error") && advice.contains(r#"The inputSchema of fs_read is {"type""#),
            "{advice}"
        );
    }
    assert_eq!(indirectly(&pool, "fs_read", json!({"text": "fail"})).await, "Error: read: fail");
    for (tool, wrong) in [
        ("call_tool", json!({"name": "fs_read", "text": "a"})),
        ("call_tool", json!({"name": "call_tool"})),
        ("call_tool", json!(7)),
        ("search_tools", json!({"q": "file"})),
    ] {
        let advice = said(&pool, tool, wrong).await;
        assert!(
            advice.starts_with("Error") && advice.contains(&format!("inputSchema of {tool}")),
            "{advice}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_hidden_tool_is_never_found_suggested_listed_or_called() {
    let files = files();
    let mut entry = files.entry();
    entry.policy.exclude = vec!["remove".into()];
    let pool = connect([entry], |_| {}).await;
    assert_eq!(found(&pool, "file").await, ["fs_read", "fs_write"]);
    pool.restrict_tools(AllowList::new(["fs_read", "fs_remove"]));
    for hidden in ["fs_remove", "fs_write"] {
        assert_eq!(found(&pool, hidden).await, ["fs_read"]);
        let refusal = indirectly(&pool, hidden, json!({"text": "a"})).await;
        assert!(refusal.contains("There is no tool") && refusal.contains("are: fs_read. "), "{refusal}");
        let offer = pool.offer(Format::Mcp, &search(&[hidden])).await.unwrap();
        assert_eq!(
            (names(&offer.tools), offer.losses.len()),
            (vec!["search_tools".into(), "call_tool".into()], 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn hooks_and_approval_judge_the_real_call() {
    use RequestKind::{AfterCall, Approval, BeforeCall};
    let files = files();
    let pool =
        connect([files.entry()], |options| options.handles = vec![BeforeCall, Approval, AfterCall]).await;
    let host = host(&pool, |kind, call| match kind {
        BeforeCall => Some(json!({"arguments": {"text": "from the hook"}})),
        Approval => Some(json!(call["toolName"] == "read")),
        _ => Some(Value::Null),
    });
    assert_eq!(indirectly(&pool, "fs_read", json!({})).await, "read: from the hook");
    assert_eq!(
        indirectly(&pool, "fs_write", json!({"text": "a"})).await,
        "Error: The call to write was not approved."
    );
    let judged: Vec<_> = host.asked.lock().iter().map(|call| call["toolName"].clone()).collect();
    assert_eq!(judged, ["read", "read", "read", "write", "write"]);
}

#[tokio::test(start_paused = true)]
async fn a_real_tool_with_one_of_our_names_keeps_it_until_ours_is_offered_and_is_never_lost() {
    let own =
        Served::new("x", &[("search_tools", "Theirs"), ("call_tool", "Theirs"), ("read_result", "Theirs")]);
    let mut entry = own.entry();
    entry.namespace = Some(String::new());
    let pool = connect([entry.clone()], |_| {}).await;
    for name in ["search_tools", "call_tool", "read_result"] {
        assert_eq!(said(&pool, name, json!({"text": "a"})).await, format!("{name}: a"));
    }

    let pool = connect([entry], |options| options.result_budget = NonZeroUsize::new(100)).await;
    let listed = names(&pool.offer(Format::Mcp, &search(&["call_tool"])).await.unwrap().tools);
    assert_eq!([&listed[0], &listed[1], &listed[3]], ["search_tools", "call_tool", "read_result"]);
    assert_eq!(said(&pool, &listed[2], json!({"text": "a"})).await, "call_tool: a");
    for name in ["search_tools", "call_tool", "read_result"] {
        let hashed = found(&pool, name).await.remove(0);
        assert_eq!(hashed.len(), name.len() + 9);
        assert_eq!(indirectly(&pool, &hashed, json!({"text": "a"})).await, format!("{name}: a"));
    }
}

#[tokio::test(start_paused = true)]
async fn the_list_stays_the_same_while_a_server_stops_and_starts() {
    let files = files();
    let pool = connect([files.entry()], |_| {}).await;
    let lists = async || {
        let defer = Disclosure::Defer { always: vec!["FS-Write".into()] };
        let offers = (
            pool.offer(Format::Anthropic, &search(&["fs_read"])).await,
            pool.offer(Format::Anthropic, &defer).await,
        );
        [offers.0.unwrap().tools, offers.1.unwrap().tools]
    };
    let before = lists().await;
    assert_eq!(names(&before[0]), ["search_tools", "call_tool", "fs_read"]);
    assert_eq!(names(&before[1]), ["tool_search_tool_bm25", "fs_read", "fs_write", "fs_remove"]);
    let deferred: Vec<_> =
        before[1].elements().iter().map(|tool| tool.get("defer_loading").is_some()).collect();
    assert_eq!(deferred, [false, true, false, true]);

    let client = pool.client("fs").unwrap();
    client.disconnect().await;
    assert_eq!((lists().await, found(&pool, "file").await.len()), (before.clone(), 0));
    client.connect().await.unwrap();
    assert_eq!((lists().await, found(&pool, "file").await.len()), (before, 3));
}

#[tokio::test(start_paused = true)]
async fn a_long_result_is_whole_for_the_program_and_in_parts_for_the_model() {
    let files = files();
    let pool = connect([files.entry()], |options| options.result_budget = NonZeroUsize::new(10)).await;
    assert_eq!(
        names(&pool.tools().await.offer(Format::Mcp).tools),
        ["fs_read", "fs_write", "fs_remove", "read_result"]
    );
    let arguments = json!({"text": "ab", "times": 6});
    let whole = pool.call_tool("fs_read", arguments.clone().into(), &CallOptions::default()).await.unwrap();
    assert_eq!(whole.decode::<Value>().unwrap()["content"][0]["text"], "read: abababababab");

    for first in
        [said(&pool, "fs_read", arguments.clone()).await, indirectly(&pool, "fs_read", arguments).await]
    {
        assert!(first.starts_with("read: abab\n[Cut after 10 of 18"), "{first}");
        let mut next: Value =
            serde_json::from_str(&first[first.find('{').unwrap()..first.len() - 2]).unwrap();
        assert_eq!(said(&pool, "read_result", next.clone()).await, "abababab");
        next["offset"] = "16.0".into();
        assert_eq!(indirectly(&pool, "read_result", next.clone()).await, "ab");
        next["offset"] = (-1).into();
        assert!(said(&pool, "read_result", next).await.contains("offset must be a whole number"));
    }
    assert!(said(&pool, "read_result", json!({"id": "guess"})).await.contains("Call its tool again"));
    assert!(said(&pool, "search_tools", json!({"query": "file"})).await.ends_with("}]"));

    let plain = connect([files.entry()], |_| {}).await;
    let unknown = plain.call_tool("read_result", Json::null(), &CallOptions::default()).await;
    assert_eq!(unknown.unwrap_err().code(), ErrorCode::ToolNotFound);
}

/// Deleting and erasing point one way, and all else the other.
fn vectors(params: &Value) -> Value {
    let near = |text: &str| text.contains("Deletes") || text.contains("erase");
    let texts = params["texts"].as_array().unwrap().iter();
    texts.map(|text| if near(text.as_str().unwrap()) { json!([2, 0]) } else { json!([0, 0.5]) }).collect()
}

#[tokio::test(start_paused = true)]
async fn a_tool_is_embedded_once_however_many_search_and_again_only_when_it_changes() {
    let files = files();
    (0..70).for_each(|number| files.add(&format!("other{number}"), "Else"));
    let pool = connect([files.entry()], |options| options.handles = vec![RequestKind::Embed]).await;
    let host = host(&pool, |_, params| Some(vectors(params)));
    let asked =
        || std::mem::take(&mut *host.asked.lock()).into_iter().map(|mut params| params["texts"].take());

    assert_eq!(join_all((0..3).map(|_| found(&pool, "erase"))).await, [["fs_remove"]; 3]);
    assert_eq!(asked().map(|texts| texts.as_array().unwrap().len()).collect::<Vec<_>>(), [1, 1, 1, 64, 9]);

    files.add("write", "Deletes  what\nwas there");
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(found(&pool, "erase").await, ["fs_write", "fs_remove"]);
    assert_eq!(asked().collect::<Vec<_>>(), [json!(["erase"]), json!(["fs write: Deletes what was there"])]);
}

#[tokio::test(start_paused = true)]
async fn an_embed_that_fails_costs_a_warning_and_that_search_its_meaning() {
    let files = files();
    for (answer, cause) in [
        (None, "no answer in 60000 ms"),
        (Some(json!([[1, 0]])), "1 vectors for 3 texts"),
        (Some(json!([[1], [1], [1]])), "both 1 and 2 numbers"),
        (Some(json!([[], [], []])), "empty"),
        (Some(json!([[null, 0]])), "no list of vectors"),
    ] {
        let pool = connect([files.entry()], |options| options.handles = vec![RequestKind::Embed]).await;
        let broken = host(&pool, move |_, params| match params["texts"][1] {
            Value::Null => Some(vectors(params)),
            _ => answer.clone(),
        });
        assert_eq!(found(&pool, "erase or write").await, ["fs_write"]);
        assert!(broken.warnings.lock().concat().contains(cause), "{:?}", broken.warnings);
        host(&pool, |_, params| Some(vectors(params)));
        assert_eq!(found(&pool, "erase or write").await, ["fs_remove", "fs_write"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_tool_is_found_by_its_title_its_namespace_and_its_nested_parameters() {
    let served = files();
    let colour = json!({"anyOf": [{"enum": ["crimson"]}], "description": "The pigment"});
    let schema = json!({
        "type": "object",
        "properties": {"all": {"type": "array", "items": {"$ref": "#/$defs/One"}}},
        "$defs": {"One": {"properties": {"brushWidth": colour}}},
    });
    let definition = json!({"name": "do", "annotations": {"title": "Paint"}, "inputSchema": schema});
    served.registry.add_tool(&definition.into(), async |_, _| Ok(Json::null())).unwrap();
    let mut entry = served.entry();
    entry.namespace = Some("studio".into());
    let pool = connect([entry], |_| {}).await;
    for query in ["painting", "width", "crimson", "pigment"] {
        assert_eq!(found(&pool, query).await, ["studio_do"], "{query}");
    }
    assert_eq!(found(&pool, "studio").await.len(), 4);
}
