//! Loading and saving as a whole. Each host's dialect is tested from the files in `tests/config/samples`.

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
