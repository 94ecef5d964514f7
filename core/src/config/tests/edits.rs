//! Adding, removing and importing servers.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{Home, names};
use crate::Json;
use crate::config::{Draft, Import, Origin, Outcome};

fn edited(home: &Home, before: &str, edit: impl FnOnce(&mut Draft)) -> String {
    let file = home.write(".indusvx/mcp.json", before);
    let mut draft = Draft::open(&file, &home.loader()).unwrap();
    edit(&mut draft);
    draft.save().unwrap();
    fs::read_to_string(file).unwrap()
}

fn add(draft: &mut Draft) {
    draft.add("new", &json!({"command": "x"}).into()).unwrap();
}

fn import(home: &Home, origins: &[Origin]) -> (Import, Value) {
    let file = home.path(".config/indusvx/mcp.json");
    let mut draft = Draft::open(&file, &home.loader()).unwrap();
    let done = draft.import(origins, |_| true).unwrap();
    draft.save().unwrap();
    (done, serde_json::from_slice(&fs::read(file).unwrap()).unwrap())
}

fn outcomes(done: &Import) -> Vec<(&str, Outcome)> {
    done.servers.iter().map(|server| (&*server.name, server.outcome)).collect()
}

#[test]
fn adding_and_removing_leave_every_other_byte() {
    let home = Home::new();
    let before = "\u{feff}// Ours\r\n{\r\n\t\"servers\": {\r\n\t\t// Why\r\n\t\t\"é\": {\"command\": \"a\", \"args\": [3.10]}, // Note\r\n\t},\r\n}\r\n";
    let after = edited(&home, before, add);
    assert!(after.contains("// Note\r\n\t\t\"new\": {\r\n\t\t\t\"command\": \"x\""), "{after:?}");
    assert_eq!(edited(&home, &after, |draft| draft.remove("new")), before);
    let emptied = edited(&home, before, |draft| draft.remove("é"));
    assert!(
        emptied.contains("// Ours") && emptied.contains("// Why") && !emptied.contains('é'),
        "{emptied:?}"
    );
}

#[test]
fn every_shape_of_our_file_takes_a_server_and_gives_one_up() {
    let home = Home::new();
    for before in [
        r#"{"servers": [{"name": "old", "command": "a"}, {"name": "old", "command": "b"}]}"#,
        r#"{"servers": {"key": {"name": "old", "command": "a"}}}"#,
        "{\"mcpServers\": {\"old\": {\"command\": \"a\"} // last\n}}",
        r#"{"servers": null, "gateway": {}}"#,
        "// Nothing yet",
        " \n",
    ] {
        edited(&home, before, |draft| {
            add(draft);
            draft.remove("old");
        });
        assert_eq!(names(&home.loader().load(home.path(".indusvx/mcp.json"))), ["new"], "{before}");
    }
}

#[test]
fn an_entry_that_could_never_load_is_refused_and_one_that_lacks_a_variable_is_not() {
    let home = Home::new();
    let mut draft = Draft::open(&home.server("mcp.json", "taken"), &home.loader()).unwrap();
    let mut add = |name, entry: Value| draft.add(name, &entry.into());
    assert!(add("taken", json!({"command": "x"})).unwrap_err().message().contains("there already"));
    assert!(add("socket", json!({"url": "wss://example.test"})).unwrap_err().message().contains("WebSocket"));
    assert!(add("later", json!({"command": "${NOPE}"})).unwrap()[0].message.contains("NOPE is not set"));
    assert_eq!(draft.servers().iter().map(|(name, _)| name).collect::<Vec<_>>(), ["taken", "later"]);
}

#[test]
fn another_programs_file_and_a_broken_one_are_not_opened() {
    let home = Home::new();
    let refusal = |file: &Path| Draft::open(file, &home.loader()).err().unwrap().to_string();
    for file in [
        home.path("app/.cursor/mcp.json"),
        home.path("app/.mcp.json"),
        home.path("new.toml"),
        home.server("app/.VSCode/mcp.json", "s"),
        home.server("Code/User/mcp.json", "s"),
        home.write("theirs.json", r#"{"mcpServers": {}}"#),
        home.write("package.json", r#"{"name": "app"}"#),
    ] {
        assert!(refusal(&file).contains("never written"), "{file:?}");
    }
    assert!(refusal(&home.write("cut.json", r#"{"servers": {"#)).contains("line 1"));
}

#[test]
fn imported_servers_load_as_they_did_and_keep_their_variables() {
    let home = Home::new();
    home.write(".config/opencode/key.txt", "from-a-file");
    let ask = json!([{"id": "site", "default": "a"}, {"id": "unused"}]);
    for (file, content) in [
        (
            ".cursor/mcp.json",
            json!({"mcpServers": {"cursor": {"name": "label", "url": "http://a/", "auth": {"CLIENT_ID": "${API_KEY}"}}}}),
        ),
        (
            ".config/Code/User/mcp.json",
            json!({"inputs": ask, "servers": {"code": {"url": "http://${input:site}/"}}}),
        ),
        (
            ".codeium/windsurf/mcp_config.json",
            json!({"mcpServers": {"wind": {"serverUrl": "http://a/", "disabledTools": ["rm"]}}}),
        ),
        (
            ".gemini/settings.json",
            json!({"mcp": {"excluded": ["off"]}, "mcpServers": {
                "gemini": {"httpUrl": "http://a/", "headers": {"K": "$API_KEY"}, "timeout": 30, "tools": [{"name": "note"}]},
                "off": {"command": "x"},
            }}),
        ),
        (
            ".config/zed/settings.json",
            json!({"context_server_timeout": 9, "context_servers": {"zed": {"command": {"path": "~/z"}}}}),
        ),
        (
            ".config/opencode/opencode.json",
            json!({"mcp": {"open": {"command": ["x", "{file:key.txt}", "${a}"]}}, "tools": {"open_rm*": false}}),
        ),
    ] {
        home.write(file, content.to_string());
    }
    home.write(
        ".codex/config.toml",
        "[mcp_servers.codex]\nurl = 'http://a/'\nbearer_token_env_var = 'API_KEY'",
    );
    home.write(".claude.json", r#"{"theme": "dark"}"#);

    let origins = Origin::installed(&home.loader());
    let (done, written) = import(&home, &origins);
    let theirs = home.loader().load_all(origins.iter().map(|origin| &origin.file));
    let ours = home.loader().load(home.path(".config/indusvx/mcp.json"));
    assert_eq!(names(&ours), ["cursor", "code", "wind", "gemini", "zed", "codex", "open"]);
    assert_eq!((ours.servers(), &ours.problems), (theirs.servers(), &vec![]));
    assert_eq!(
        (&written["servers"]["off"]["enabled"], &written["inputs"]),
        (&json!(false), &json!([ask[0]]))
    );
    let all = format!("{written} {}", Json::of(&done));
    assert!(!all.contains("hunter2") && !all.contains("from-a-file"), "{all}");

    let (again, unchanged) = import(&home, &origins);
    assert!(again.servers.iter().all(|server| server.outcome == Outcome::Present) && unchanged == written);
}

#[test]
fn an_import_replaces_nothing_and_says_what_it_left_out() {
    use Outcome::{Copied, Failed, Gateway, Kept, Present};

    let home = Home::new();
    home.write(".config/indusvx/mcp.json", r#"{"servers": {"mine": {"command": "edited"}}}"#);
    let first = json!({"same": {"type": "stdio", "command": "x", "env": {}}, "clash": {"command": "a"}});
    let second = json!({
        "same": {"command": "x"}, "clash": {"command": "b"}, "mine": {"command": "x"}, "odd": {"url": "ws://a"},
        "all": {"command": "npx", "args": ["indusagi-mcp@1", "serve"]}, "later": {"command": "${NOPE}"},
    });
    home.write(".claude.json", json!({"mcpServers": first}).to_string());
    home.write(".cursor/mcp.json", json!({"mcpServers": second}).to_string());
    home.write(".gemini/settings.json", "{");
    let (done, written) = import(&home, &Origin::installed(&home.loader()));
    assert_eq!(
        outcomes(&done),
        [
            ("same", Copied),
            ("clash", Copied),
            ("same", Present),
            ("clash-cursor", Copied),
            ("mine", Kept),
            ("odd", Failed),
            ("all", Gateway),
            ("later", Copied),
        ]
    );
    assert_eq!((written["servers"]["mine"]["command"].as_str(), done.problems.len()), (Some("edited"), 3));
    let (again, _) = import(&home, &Origin::installed(&home.loader()));
    assert!(
        outcomes(&again).contains(&("clash-cursor", Present))
            && again.servers.iter().all(|it| it.outcome != Copied)
    );
}

#[test]
fn a_projects_server_keeps_its_folder_in_a_file_elsewhere() {
    let home = Home::new();
    home.write("app/key.txt", "key");
    home.write("app/.env", "A=1");
    let args = ["${workspaceFolder}", "$${workspaceFolder}", "${workspaceFolderBasename}", "${file:key.txt}"];
    let entry = json!({"command": "x", "args": args, "cwd": "out", "envFile": ".env"});
    let file = home.write("app/.vscode/mcp.json", json!({"servers": {"s": entry}}).to_string());
    import(&home, &[Origin { host: None, file: file.clone() }]);
    let ours = home.loader().load(home.path(".config/indusvx/mcp.json"));
    assert_eq!((ours.servers().len(), ours.servers()), (1, home.loader().load(file).servers()));

    // A user's file follows them into each project, but its `envFile` must not be taken from there.
    home.write(".cursor/mcp.json", json!({"mcpServers": {"any": entry}}).to_string());
    let copy = &import(&home, &Origin::installed(&home.loader())).1["servers"]["any"];
    assert_eq!(
        [&copy["args"][0], &copy["cwd"], &copy["envFile"]],
        [&json!("${workspaceFolder}"), &json!("out"), &json!(home.path(".env"))]
    );
}
