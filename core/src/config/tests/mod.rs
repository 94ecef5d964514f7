//! Loading and saving as a whole. Each host's dialect is tested from the files in `tests/config/samples`.

mod edits;
mod hosts;

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(TempDir::with_prefix("home").unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn server(&self, file: &str, name: &str) -> PathBuf {
        let entry = json!({"name": name, "command": "run", "args": ["${workspaceFolder}"]});
        self.write(file, json!({"servers": [entry]}).to_string())
    }

    fn loader(&self) -> Loader {
        Loader::default().environment([("HOME", self.0.path().to_str().unwrap()), ("API_KEY", "hunter2")])
    }

    fn entry(&self, entry: &Value) -> Report {
        self.loader().load(self.write("mcp.json", json!({"servers": {"s": entry}}).to_string()))
    }
}

fn names(report: &Report) -> Vec<String> {
    report.servers().into_iter().map(|server| server.name).collect()
}

fn only_error(report: &Report) -> &Problem {
    assert_eq!((names(report), report.errors().count()), (vec![], 1), "{report:?}");
    report.errors().next().unwrap()
}

#[test]
fn a_directory_stands_for_four_files_in_order_and_a_broken_one_costs_only_itself() {
    let home = Home::new();
    home.server("app/.indusvx/mcp.json", "project");
    home.server(".config/indusvx/mcp.json", "user");
    home.server(".indusvx/agent/mcp.json", "legacy");
    home.server(".indusvx/agent/mcp-servers.json", "project");
    let report = home.loader().load(home.path("app"));
    assert_eq!(names(&report), ["project", "user", "legacy", "project"]);
    assert!(matches!(&*report.problems, [one] if one.message.contains("replaces the server")));

    home.write(".config/indusvx/mcp.json", "{");
    assert_eq!(names(&home.loader().load(home.path("app"))), ["project", "legacy", "project"]);
}

#[test]
fn a_missing_or_broken_file_never_falls_through_to_the_users_servers() {
    let home = Home::new();
    home.server(".config/indusvx/mcp.json", "user");
    for path in [home.path("typo.json"), home.path("no-such-dir"), home.write("broken.json", "{")] {
        assert_eq!(only_error(&home.loader().load(&path)).file, path);
    }
}

#[test]
fn joined_paths_are_split_and_each_file_is_read_once() {
    let home = Home::new();
    let [a, comma] = [("a.json", "a"), ("x,y.json", "comma")].map(|(file, name)| home.server(file, name));
    home.server("b.json", "b");
    home.server(".config/indusvx/mcp.json", "user");
    let joined = PathBuf::from(format!("{}, ~/b.json,,~,~/.config", a.display()));
    assert_eq!(names(&home.loader().load_all([joined, comma, a])), ["a", "b", "user", "comma"]);
}

#[test]
fn the_workspace_of_a_file_in_a_hidden_folder_is_that_folders_parent() {
    let home = Home::new();
    for file in ["app/mcp.json", "app/.vscode/mcp.json", "app/.vscode/../other.json"] {
        let options = Json::of(&home.loader().load(home.server(file, "s")).servers()[0].config);
        let workspace = options.get("args").unwrap().decode::<[PathBuf; 1]>().unwrap();
        assert_eq!(workspace[0].canonicalize().unwrap(), home.path("app").canonicalize().unwrap(), "{file}");
    }
}

#[test]
fn files_that_are_not_config_give_one_error_that_says_why() {
    let home = Home::new();
    let cases: [(&[u8], &str); 8] = [
        (b"", "is empty"),
        (b"[]", r#"missing "servers" field"#),
        (br#"{"servers": 3}"#, "must be an object or an array"),
        (br#"{"servers": [{"command": "x"}]}"#, r#"servers[0]: must be an object with a "name""#),
        (br#"{"servers": {}, "toolOutput": "all"}"#, "toolOutput"),
        (b"\xff\xfe{\0}\0", "UTF-8"),
        (&b"[".repeat(100_000), "nesting"),
        (b"{\n\"servers\": \"C:\\users\"}", r"line 2, column 15: a backslash"),
    ];
    for (content, expected) in cases {
        let report = home.loader().load(home.write("mcp.json", content));
        assert!(only_error(&report).message.contains(expected), "{report:?}");
    }
    let huge = home.write("huge.json", vec![b' '; (16 << 20) + 1]);
    assert!(only_error(&home.loader().load(huge)).message.contains("16 MiB"));
}

#[test]
fn a_bad_entry_names_its_field_and_no_secret() {
    let home = Home::new();
    home.write("bad.env", "A=1\nhunter2");
    let url = "https://example.test";
    let cases = [
        (json!({"command": "x", "sandboxEnabled": true}), "sandboxEnabled", "sandbox"),
        (json!({"url": "wss://example.test/?key=hunter2"}), "url", "WebSocket"),
        (json!({"url": "unix:///run/hunter2.sock"}), "url", "Unix socket"),
        (json!({"type": "stdio", "url": url}), "command", "needed"),
        (json!({"command": "C:\new"}), "command", "control character"),
        (json!({"command": "x", "env": {"A": ["hunter2"]}}), "env.A", "must be a string"),
        (json!({"command": "x", "env": {"A=hunter2": ""}}), "env", "name 1"),
        (json!({"command": "x", "envFile": "bad.env"}), "envFile", "line 2"),
        (json!({"command": "x", "envFile": "none.env"}), "envFile", "cannot be read"),
        (json!({"command": "x", "timeout": "${API_KEY}"}), "timeout", "number"),
        (json!({"command": "x", "policy": {"readonly": true}}), "policy.readonly", "readOnly"),
        (json!({"command": "x", "tools": "echo"}), "tools", "array"),
        (json!({"url": url, "oauth": {"clientSecret": "${NOPE}"}}), "oauth.clientSecret", "NOPE"),
    ];
    for (entry, field, expected) in cases {
        let report = home.entry(&entry);
        let problem = only_error(&report);
        assert_eq!((problem.server.as_deref(), problem.field.as_deref()), (Some("s"), Some(field)));
        assert!(problem.message.contains(expected) && !problem.message.contains("hunter2"), "{problem}");
    }
}

#[test]
fn the_masked_view_and_debug_output_hold_no_secret() {
    let home = Home::new();
    let args = [
        "${API_KEY}",
        "--token",
        "hunter3",
        "--api-key=hunter4",
        "Authorization: Bearer hunter5",
        "--db=postgres://me:hunter6@db/app",
        "ghp_hunter7aaaaaaaaaaaaaaaaaaaa",
        "--root",
        "/srv/data",
    ];
    let stdio =
        home.entry(&json!({"command": "run --password hunter8", "args": args, "env": {"A": "hunter9"}}));
    let http = home.entry(&json!({
        "url": "https://example.test/hunter1aaaaaaaaaaaaaaaa/mcp?k=hunter2",
        "headers": {"X-Team": "hunter3"},
        "oauth": {"clientId": "app", "clientSecret": "hunter4"},
    }));
    for (report, kept) in [(stdio, r#""--root","/srv/data""#), (http, "https://example.test/***/mcp?k=***")] {
        let shown = format!("{report:?}");
        assert!(shown.contains(kept) && !shown.contains("hunter"), "{shown}");
    }
}

#[test]
fn saving_writes_indented_ascii_for_the_owner_alone_and_keeps_variables() {
    let home = Home::new();
    let path = home.path("new/dir/mcp.json");
    let entry = json!({"name": "é😀", "command": "${API_KEY}", "args": [], "url": null, "env": {"A": null}});
    save(&path, &json!({"servers": [entry]}).into()).unwrap();
    let expected = r#"{
  "servers": [
    {
      "name": "\u00e9\ud83d\ude00",
      "command": "${API_KEY}",
      "args": [],
      "env": {
        "A": null
      }
    }
  ]
}"#;
    assert_eq!(fs::read_to_string(&path).unwrap(), expected);
    assert!(!sys::is_open_to_others(&fs::File::open(&path).unwrap()).unwrap());
}

#[test]
fn a_refused_save_changes_nothing() {
    let home = Home::new();
    let path = home.write("dotfiles/mcp.json", "old");
    save(&path, &EXAMPLE).unwrap();
    let loaded = home.loader().load(&path);
    assert_eq!(names(&loaded), ["filesystem", "github"]);

    let refused = save(&path, &json!({"servers": loaded.servers()}).into()).unwrap_err();
    assert!(refused.message().contains("expanded secrets"), "{refused}");
    assert!(save(&path, &json!({"name": "a", "command": "b"}).into()).is_err());
    assert!(save(home.path("dotfiles"), &DEFAULT).is_err());
    assert_eq!(home.loader().load(&path).servers(), loaded.servers());
    assert_eq!(fs::read_dir(home.path("dotfiles")).unwrap().count(), 1);
}

const USERS: &str = r#""users": {"ann": {"token": "${API_KEY}"}}"#;

#[test]
fn the_gateway_key_is_expanded_masked_and_may_have_a_file_of_its_own() {
    let home = Home::new();
    let own = home.write("gateway.json", format!(r#"{{"gateway": {{{USERS}, "audit": "log/a.jsonl"}}}}"#));
    let report = home.loader().load_all([home.server("mcp.json", "s"), own]);
    let settings = report.gateway().unwrap().unwrap();
    assert_eq!(
        (&*settings.users["ann"].token, settings.audit),
        ("hunter2", Some(home.path("log").join("a.jsonl")))
    );
    assert_eq!((report.problems.len(), report.servers().len()), (0, 1));
    let shown = format!("{report:?} {} {}", Json::of(&report), report.masked_gateway().unwrap());
    assert!(!shown.contains("hunter2") && shown.contains(r#""token":"***""#), "{shown}");
}

#[test]
fn a_fault_under_the_gateway_key_is_named_and_does_not_touch_the_servers() {
    let home = Home::new();
    let within = |more: &str| format!(r#""gateway": {{{USERS}, {more}}}"#);
    let rule = |rule: &str| within(&format!(r#""access": [{rule}]"#));
    for (written, words) in [
        (within(r#""acess": []"#), "unknown field `acess`"),
        (within(r#""access": null"#), "gateway.access: is null"),
        (within(r#""access": [], "access": []"#), "written twice"),
        (within(r#""audit": "${NOWHERE}""#), "NOWHERE is not set"),
        (within(r#""auth": {"issuer": "https://login.example.com"}"#), "audience"),
        (rule(r#"{"user": ["ann"], "tools": ["*"]}"#), "unknown field `user`"),
        (rule(r#"{"users": ["Ann"], "tools": ["*"]}"#), r#"access[0].users[0]: "Ann" is not one of"#),
        (rule(r#"{"users": ["${API_KEY}"], "tools": ["*"]}"#), "a token"),
        (rule(r#"{"users": null, "tools": ["*"]}"#), "is null"),
        (rule(r#"{"users": ["ann"]}"#), "missing field `tools`"),
        (rule(r#"{"scopes": ["read"], "tools": ["*"]}"#), "gateway.auth"),
        (rule(r#"{"tools": ["*", "!s_wipe"]}"#), "one name"),
        (r#""gateway": {"users": {"ann": "hunter2"}}"#.into(), "users.ann"),
        (r#""gateway": {"users": {"ann": {"token": "${NO:-}"}}}"#.into(), "not empty"),
        (r#""gateway": {"users": {"ann": {"token": "$ANN"}}}"#.into(), "looks like a variable"),
        (within(r#""limits": {"maxRatePerUser": 0}"#), "at least 1"),
        (r#""gatway": {"users": {"ann": "hunter2"}}"#.into(), r#"did you mean "gateway""#),
        (format!(r#""gateway": {{{USERS}}}, "acess": [{{"tools": []}}]"#), r#"belongs inside "gateway""#),
        (format!(r#""gateway": {{{USERS}}}, "perUser": true"#), "each server's entry"),
        (format!(r#""mcpServers": {{"t": {{"enabled": false, "gateway": {{{USERS}}}}}}}"#), "at the top"),
        (r#""mcpServers": {"t": {"enabled": false, "access": [{"tools": []}]}}"#.into(), "at the top"),
        (r#""gateway": []"#.into(), "must be an object"),
        (format!(r#""Gatway": {{{USERS}}}"#), r#"did you mean "gateway""#),
        (format!(r#""gateway": {{{USERS}}}, "access": [{{"tools": []}}]"#), r#"belongs inside "gateway""#),
        (format!(r#""gateway": {{{USERS}}}, "gateway": {{}}"#), "keep only one"),
    ] {
        let file =
            home.write("mcp.json", format!(r#"{{"servers": {{"s": {{"command": "run"}}}}, {written}}}"#));
        let report = home.loader().load(file);
        let message = report.gateway().unwrap_err().to_string();
        assert!(message.contains(words) && !message.contains("hunter2"), "{written}: {message}");
        assert_eq!((report.has_gateway_key(), report.problems.len(), report.servers().len()), (true, 0, 1));
    }
}

#[test]
fn a_file_that_cannot_be_read_is_not_taken_for_one_without_the_gateway_key() {
    let home = Home::new();
    let servers = home.server("mcp.json", "s");
    assert_eq!(home.loader().load(&servers).gateway(), Ok(None));
    for (other, has_key) in [
        (home.path("missing.json"), false),
        (home.write("empty.json", ""), false),
        (home.write("cut.json", r#"{"gateway": {"us"#), true),
    ] {
        let report = home.loader().load_all([&servers, &other]);
        assert_eq!((report.gateway().is_err(), report.has_gateway_key()), (true, has_key));
    }
}

#[test]
fn saving_keeps_the_gateway_key_unless_it_is_given_anew() {
    let home = Home::new();
    let file = home.write("mcp.json", format!(r#"{{"servers": {{}}, "gateway": {{{USERS}}}}}"#));
    let saved = |config: Value| {
        save(&file, &config.into()).unwrap();
        serde_json::from_slice::<Value>(&fs::read(&file).unwrap()).unwrap()["gateway"].clone()
    };
    assert_eq!(
        saved(json!({"servers": [], "gateway": null})),
        json!({"users": {"ann": {"token": "${API_KEY}"}}})
    );
    assert_eq!(saved(json!({"gateway": {"audit": "a"}})), json!({"audit": "a"}));
}

#[test]
fn a_users_name_fills_a_per_user_entry_and_no_other() {
    let home = Home::new();
    home.write("ann.env", "A=anns\nB=lost");
    let filled = |entry: Value, user| {
        Json::of(&for_user(&home.entry(&entry).servers()[0], user).config).decode::<Value>().unwrap()
    };
    let stdio = json!({
        "command": "run", "args": ["--as=${user}"], "env": {"B": "${user}"}, "cwd": "${user}",
        "envFile": "${user}.env", "perUser": true,
    });
    assert_eq!(
        filled(stdio.clone(), "ann"),
        json!({"command": "run", "args": ["--as=ann"], "env": {"A": "anns", "B": "ann"}, "cwd": home.path("ann")})
    );
    let lacking = for_user(&home.entry(&stdio).servers()[0], "bob").config;
    assert!(matches!(lacking, crate::ServerConfig::Invalid(error) if error.message().contains("bob.env")));

    let http = json!({"url": "http://127.0.0.1/${user}/mcp?u=${user}", "headers": {"X": "${user}"}, "perUser": true});
    let word = format!("x--{}", crate::hex::fingerprint("../x\r\n", 16));
    let url = format!("http://127.0.0.1/{word}/mcp?u={word}");
    assert_eq!(filled(http, "../x\r\n"), json!({"url": url, "headers": {"X": word}}));

    for (entry, words) in [
        (json!({"command": "run", "args": ["${user}"]}), r#"needs "perUser": true"#),
        (json!({"command": "run", "args": ["$${user}"], "perUser": true}), "cannot be escaped"),
        (json!({"command": "run", "per_user": true}), r#"did you mean "perUser""#),
        (json!({"command": "run", "perUser": "true"}), "perUser"),
    ] {
        let report = home.entry(&entry);
        assert!(report.servers().is_empty() && report.problems[0].message.contains(words), "{report:?}");
    }
}
