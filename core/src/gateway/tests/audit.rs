use std::fs;
use std::path::Path;
use std::sync::atomic::Ordering;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::team::{Person, Upstream, start, text};
use crate::PoolOptions;

fn lines(file: &Path) -> Vec<Value> {
    fs::read_to_string(file).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn each_call_gets_one_line_with_its_outcome_and_nothing_that_was_said() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("audit.jsonl");
    let access = json!([{"users": ["ann"], "tools": ["s_*"]}]);
    let servers = PoolOptions::new([Upstream::default().entry("s")]);
    let (gateway, _) = start(servers, json!({"audit": file, "access": access}));
    gateway.offer_search(Vec::new());
    let (ann, bob) = (Person::join(&gateway, "ann").await, Person::join(&gateway, "bob").await);

    ann.call("s_run", json!({"note": "private", "wait": 2})).await;
    ann.call("call_tool", json!({"name": "s_wipe"})).await;
    ann.call("call_tool", json!({"name": "s_no\n"})).await;
    ann.call("search_tools", json!({})).await;
    ann.call("s_run", json!({"wait": 100})).await;
    ann.cancel(ann.begin_call("s_run", json!({"wait": 9})).await).await;
    ann.request("prompts/get", json!({"name": "s_greet"})).await;
    ann.request("resources/read", json!({"uri": "s://doc"})).await;
    bob.call("s_run", json!({})).await;

    let lines = lines(&file);
    let brief = |line: &Value| {
        ["user", "method", "server", "name", "outcome"].map(|key| line[key].as_str().unwrap_or("-")).join(" ")
    };
    assert_eq!(
        lines.iter().map(brief).collect::<Vec<_>>(),
        [
            "ann tools/call s s_run ok",
            "ann tools/call s s_wipe ok",
            "ann tools/call - s_no\n unknown",
            "ann tools/call - search_tools toolError",
            "ann tools/call s s_run error",
            "ann tools/call s s_run cancelled",
            "ann prompts/get s s_greet ok",
            "ann resources/read s s://doc ok",
            "bob tools/call - s_run denied",
        ]
    );
    assert_eq!(lines[0]["durationMs"].as_f64().map(|millis| (millis / 1000.0).round()), Some(2.0));
    humantime::parse_rfc3339(lines[0]["time"].as_str().unwrap()).unwrap();
    assert!(!fs::read_to_string(&file).unwrap().contains("private"));
    assert!(!crate::sys::is_open_to_others(&fs::File::open(&file).unwrap()).unwrap());
}

#[tokio::test(start_paused = true)]
async fn while_the_file_cannot_be_written_no_call_starts_and_no_line_is_lost() {
    let (folder, upstream) = (TempDir::new().unwrap(), Upstream::default());
    let (file, rotated) = (folder.path().join("audit.jsonl"), folder.path().join("audit.1"));
    let (gateway, operator) = start(PoolOptions::new([upstream.entry("s")]), json!({"audit": file}));
    let ann = Person::join(&gateway, "ann").await;
    ann.call("s_run", json!({})).await;
    let running = ann.begin_call("s_run", json!({"wait": 5, "note": "private"})).await;

    fs::rename(&file, &rotated).unwrap();
    fs::create_dir(&file).unwrap();
    assert_eq!(
        ann.call("s_run", json!({})).await,
        "the call was refused: the gateway cannot write its audit file"
    );
    assert!(text(&ann.end(running).await).starts_with("the call was made, but its result is withheld"));
    assert_eq!((upstream.calls.load(Ordering::Relaxed), gateway.is_ready()), (2, false));

    fs::remove_dir(&file).unwrap();
    assert_eq!(ann.call("s_wipe", json!({})).await, "s");
    assert_eq!(lines(&file).iter().map(|line| &line["name"]).collect::<Vec<_>>(), ["s_run", "s_wipe"]);
    assert_eq!((lines(&rotated).len(), gateway.is_ready()), (1, true));
    assert_eq!((operator.count("Calls are refused"), operator.count("can be written again")), (1, 1));
}
