//! Other hosts' keys, placeholders and switches, and the keys that nobody reads.

use serde_json::{Value, json};

use super::{Home, names, only_error};
use crate::Json;
use crate::config::{EntryState, Report};
use crate::options::{OAuthOptions, declared};

impl Home {
    fn load(&self, file: &str, content: impl ToString) -> Report {
        self.loader().load(self.write(file, content.to_string()))
    }
}

fn options(report: &Report) -> Value {
    assert_eq!(report.servers().len(), 1, "{report:?}");
    Json::of(&report.servers()[0]).decode().unwrap()
}

fn fields(report: &Report) -> Vec<&str> {
    report.problems.iter().map(|problem| problem.field.as_deref().unwrap_or("-")).collect()
}

fn three() -> Value {
    json!({"a": {"command": "x"}, "b": {"command": "x"}, "c": {"command": "x"}})
}

#[test]
fn servers_that_a_list_turns_off_are_off() {
    let home = Home::new();
    for (mut settings, left, warned) in [
        (json!({"mcp": {"excluded": ["B"]}}), vec!["a", "c"], vec![]),
        (json!({"mcp": {"allowed": ["a", "b"], "excluded": ["b"]}}), vec!["a"], vec![]),
        (json!({"mcp": {"allowed": []}}), vec!["a", "b", "c"], vec!["mcp.allowed"]),
        (json!({"mcp": {"exclude": ["a"]}}), vec!["a", "b", "c"], vec!["mcp.exclude"]),
        (json!({"mcp": {"excluded": "a"}}), vec![], vec!["mcp.excluded"]),
        (json!({"excludeMCPServers": ["a"], "allowMCPServers": ["a", "c"]}), vec!["c"], vec![]),
        (json!({"disabledMcpServers": ["a"], "disabledMcpjsonServers": ["c"]}), vec!["b"], vec![]),
        (json!({"allowedMcpServers": []}), vec![], vec![]),
        (json!({"disabledServers": ["a"]}), vec!["a", "b", "c"], vec!["disabledServers"]),
        (json!({"disabledMCPServers": ["a"]}), vec!["a", "b", "c"], vec!["disabledMCPServers"]),
        (
            json!({"deniedMcpServers": [{"serverName": "a"}, {"serverUrl": "https://*"}]}),
            vec!["b", "c"],
            vec!["deniedMcpServers"],
        ),
    ] {
        settings["mcpServers"] = three();
        let report = home.load("settings.json", &settings);
        assert_eq!(names(&report), left, "{settings}");
        assert_eq!(fields(&report), warned, "{settings}");
    }
}

#[test]
fn a_hosts_other_files_turn_servers_off_and_are_named() {
    let home = Home::new();
    let servers = json!({"mcpServers": three()});
    home.write(".gemini/mcp-server-enablement.json", r#"{"a": {"enabled": false}, "b": {"enabled": true}}"#);
    home.write(".gemini/settings.json", r#"{"mcp": {"excluded": ["c"]}}"#);
    let report = home.load("app/.gemini/settings.json", &servers);
    assert_eq!(names(&report), ["b"]);
    assert!(report.problems[0].message.ends_with("mcp-server-enablement.json"), "{report:?}");

    let project = json!({home.path("app").to_str().unwrap(): {"disabledMcpServers": ["a"]}});
    home.write(".claude.json", json!({"projects": project}).to_string());
    home.write("app/.claude/settings.local.json", r#"{"disabledMcpjsonServers": ["b"]}"#);
    assert_eq!(names(&home.load("app/.mcp.json", &servers)), ["c"]);
    assert_eq!(names(&home.load("other/.mcp.json", &servers)), ["a", "b", "c"]);
    assert_eq!(names(&home.load("app/mcp.json", &servers)), ["a", "b", "c"]);

    home.write("app/.claude/settings.json", r#"{"permissions": {"deny": ["mcp__c__wipe"]}}"#);
    home.write(".claude/settings.json", "{");
    let said = format!("{:?}", home.load("app/.mcp.json", &servers).problems);
    assert!(said.contains("permissions.deny: is not applied") && said.contains("line 1"), "{said}");
}

#[test]
fn claude_codes_servers_for_this_project_load_and_those_of_others_are_named() {
    let (home, here) = (Home::new(), std::env::current_dir().unwrap());
    let own = json!({"b": {"command": "local", "cwd": "sub"}});
    let projects = json!({
        here.to_str().unwrap(): {"mcpServers": own, "disabledMcpServers": ["a"], "disabledMcpjsonServers": ["c"]},
        "/elsewhere": {"mcpServers": {"far": {"command": "x"}}, "disabledMcpServers": ["c"]},
    });
    let report = home.load(".claude.json", json!({"mcpServers": three(), "projects": projects}));
    assert_eq!(names(&report), ["c", "b"]);
    assert_eq!(
        Json::of(&report.servers()[1].config),
        json!({"command": "local", "cwd": here.join("sub")}).into()
    );
    assert!(matches!(&*report.problems, [one] if one.message.ends_with(r#"only from that folder: "far""#)));
}

#[test]
fn a_restriction_under_a_wrong_name_is_applied_and_warned_of() {
    let home = Home::new();
    for (key, value, option, expected) in [
        ("excludedTools", json!(["rm"]), "policy", json!({"exclude": ["rm"]})),
        ("exclude_tools", json!("rm"), "policy", json!({"exclude": ["rm"]})),
        ("disabeldTools", json!(["rm"]), "policy", json!({"exclude": ["rm"]})),
        ("readOnly", json!(true), "policy", json!({"readOnly": true})),
        ("read-only", json!("true"), "policy", json!({"readOnly": true})),
        ("readOnly", json!(false), "policy", Value::Null),
        ("Polcy", json!({"exclude": ["rm"]}), "policy", json!({"exclude": ["rm"]})),
        ("allowedTools", json!(["ls"]), "tools", json!(["ls"])),
        ("onlyTools", json!(["ls"]), "tools", json!(["ls"])),
        ("skipTools", json!(["rm"]), "policy", json!({"exclude": ["rm"]})),
    ] {
        let report = home.entry(&json!({"command": "x", key: value}));
        assert_eq!((&options(&report)[option], fields(&report)), (&expected, vec![key]));
    }
    let both = json!({
        "command": "x", "includeTools": ["a", "b"], "enabledTools": ["b", "c"], "excludeTools": ["d"],
        "blockedTools": ["e"], "policy": {"exclude": ["f"]}, "readonly": true,
    });
    let both = options(&home.entry(&both));
    assert_eq!(
        (&both["tools"], &both["policy"]),
        (&json!(["b"]), &json!({"exclude": ["f", "d", "e"], "readOnly": true}))
    );

    for (key, value) in [("disable", true), ("Enabled", false), ("active", false)] {
        let report = home.entry(&json!({"command": "x", key: value}));
        assert_eq!((report.entries[0].state, report.problems.len()), (EntryState::Disabled, 1));
    }
}

#[test]
fn a_key_that_has_no_effect_is_warned_of_and_a_remark_is_not() {
    let (home, url) = (Home::new(), "https://example.test/");
    for (entry, field, words) in [
        (json!({"command": "x", "arg": ["a"]}), "arg", r#"did you mean "args""#),
        (json!({"command": "x", "environment": {}}), "environment", r#"did you mean "env""#),
        (json!({"command": "x", "connect_timeout": 5}), "connect_timeout", r#""connectTimeout""#),
        (json!({"command": "x", "requireApproval": "always"}), "requireApproval", "is not applied"),
        (json!({"command": "x", "excludedTools": {"rm": true}}), "excludedTools", r#""excludeTools""#),
        (json!({"command": "x", "tools": ["ls"]}), "tools", "includeTools"),
        (json!({"command": "x", "tools": {"rm": false}}), "tools", "is not applied"),
        (json!({"command": "x", "tools": {"exclude": ["rm"]}}), "tools", "is not applied"),
        (json!({"command": "x", "initTimeout": 5}), "initTimeout", r#""connectTimeout""#),
        (json!({"url": url, "bearerToken": "hunter2"}), "bearerToken", r#""headers""#),
        (json!({"command": "x", "dev": {"watch": "*"}}), "dev", "not supported"),
        (json!({"command": "x", "headers": {"A": "b"}}), "headers", "no effect"),
        (json!({"command": "x", "env": {"A": "$API_KEY"}}), "env.A", "as typed"),
        (json!({"url": url, "env": {"A": "b"}}), "env", "no effect"),
        (json!({"url": url, "headersHelper": "get-headers"}), "headersHelper", "is not run"),
        (json!({"url": url, "authProviderType": "google_credentials"}), "authProviderType", "Google"),
        (json!({"url": url, "auth": {"type": "bearer", "token": "hunter2"}}), "auth", "is ignored"),
        (
            json!({"url": url, "oauth": {"clientSecrte": "${NOPE}"}}),
            "oauth.clientSecrte",
            r#""clientSecret""#,
        ),
        (json!({"url": url, "oauth": {"tokenParamName": "t"}}), "oauth.tokenParamName", "not supported"),
    ] {
        let report = home.load("mcp.json", json!({"mcpServers": {"s": entry}}));
        assert_eq!((report.servers().len(), fields(&report)), (1, vec![field]));
        let message = &report.problems[0].message;
        assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
    }
    let quiet =
        json!({"command": "x", "description": "d", "_why": "w", "owner": "ops", "autoApprove": ["a"]});
    assert_eq!(fields(&home.entry(&quiet)), [""; 0]);
    assert_eq!(fields(&home.entry(&json!({"comand": "x"}))), ["-", "comand"]);
    let top = json!({"servers": {}, "mcpservers": three(), "excludeTools": ["rm"], "server": {"port": 1}});
    assert_eq!(fields(&home.load("mcp.json", top)), ["mcpservers", "excludeTools"]);
}

#[test]
fn every_option_of_oauth_is_a_known_key_and_cursors_auth_is_such_a_block() {
    let (home, url) = (Home::new(), "https://example.test/");
    for key in declared::names::<OAuthOptions>() {
        let report = home.entry(&json!({"url": url, "oauth": {*key: url}}));
        assert_eq!(report.problems.len(), report.errors().count(), "{report:?}");
    }
    // Gemini CLI's endpoints are either options or reported.
    for key in ["tokenUrl", "authorizationUrl"] {
        let report = home.entry(&json!({"httpUrl": url, "oauth": {"clientId": "app", key: url}}));
        assert_ne!(options(&report)["oauth"][key] == url, fields(&report) == [format!("oauth.{key}")]);
    }
    let auth = json!({"CLIENT_ID": "app", "CLIENT_SECRET": "${env:API_KEY}", "scopes": ["read"]});
    let report = home.entry(&json!({"url": url, "auth": auth}));
    assert_eq!(
        options(&report)["oauth"],
        json!({"clientId": "app", "clientSecret": "hunter2", "scopes": ["read"]})
    );
    assert!(report.problems.is_empty() && !format!("{report:?}").contains("hunter2"));
}

#[test]
fn a_file_placeholder_gives_the_trimmed_text_as_a_secret() {
    let home = Home::new();
    home.write("keys/a:-b", "\u{feff}plain ${API_KEY}\r\n");
    let args = ["${file:keys/a:-b}", "${file:~/keys/a:-b}", "${file:${userHome}/keys/a:-b}"];
    let report = home.entry(&json!({"command": "x", "args": args}));
    assert_eq!(options(&report)["config"]["args"], json!(vec!["plain ${API_KEY}"; 3]));
    assert_eq!(options(&report)["mask"], json!(["plain ${API_KEY}"]));
    assert!(!format!("{report:?} {:?}", report.servers()).contains("plain"));

    let lacking = home.entry(&json!({"url": "https://example.test/", "headers": {"A": "${file:none.txt}"}}));
    assert!(only_error(&lacking).message.contains("none.txt cannot be read"));
    home.write("blank", " ".repeat(9 << 20));
    let swollen = home.entry(&json!({"command": "x", "args": ["${file:blank}${file:blank}"]}));
    assert!(only_error(&swollen).message.contains("16 MiB"));
}

#[test]
fn a_leading_tilde_is_the_home_unless_the_command_leads_to_another() {
    let home = Home::new();
    let in_home = |rest| format!("{}/{rest}", home.0.path().display());
    let config = |entry| options(&home.entry(&entry))["config"].clone();
    assert_eq!(
        config(json!({"command": "~/bin/x", "args": ["~/data/", "~", "a~/b", "~bob/x", "${NO:-~}/y"]})),
        json!({"command": in_home("bin/x"), "args": [in_home("data/"), "~", "a~/b", "~bob/x", "~/y"]})
    );
    assert_eq!(config(json!({"command": "ssh", "args": ["box", "~/serve"]}))["args"][1], "~/serve");
}

#[test]
fn geminis_settings_need_no_braces() {
    let entry = json!({"command": "x", "args": ["$API_KEY/a", "$FOR_A_SHELL"], "env": {"A": "$API_KEY", "B": "pa$word"}});
    let report = Home::new().load(".gemini/settings.json", json!({"mcpServers": {"s": entry}}));
    assert_eq!(
        options(&report)["config"],
        json!({"command": "x", "args": ["hunter2/a", "$FOR_A_SHELL"], "env": {"A": "hunter2", "B": "pa$word"}})
    );
}

#[test]
fn a_variable_of_geminis_need_not_be_in_capitals() {
    let (home, entry) = (Home::new(), json!({"command": "x", "env": {"A": "$https_proxy", "B": "$unset"}}));
    let file = home.write(".gemini/settings.json", json!({"mcpServers": {"s": entry}}).to_string());
    let report = home.loader().environment([("https_proxy", "http://proxy.test")]).load(file);
    assert_eq!(options(&report)["config"]["env"], json!({"A": "http://proxy.test", "B": "$unset"}));
}

#[test]
fn zeds_rules_for_a_servers_tools_are_reported() {
    let tools = json!({"a": {"tools": {"rm": false}}, "b": {"tools": {"ls": true}}});
    let rules = json!({"mcp:b:ls": {"default": "allow"}, "mcp:c:rm": {"default": "deny"}});
    let agent =
        json!({"profiles": {"safe": {"context_servers": tools}}, "tool_permissions": {"tools": rules}});
    let report = Home::new().load("settings.json", json!({"context_servers": three(), "agent": agent}));
    assert_eq!(fields(&report), ["agent.profiles.safe", "agent.tool_permissions"]);
    let servers: Vec<_> = report.problems.iter().map(|problem| problem.server.as_deref()).collect();
    assert_eq!(servers, [Some("a"), Some("c")]);
}

#[test]
fn the_mcp_key_may_hold_vs_codes_servers_or_opencodes() {
    let home = Home::new();
    let inputs = json!([{"id": "i", "default": "d"}]);
    let settings = json!({"mcp": {"inputs": inputs, "servers": {"s": {"command": "${input:i}"}}}});
    assert_eq!(options(&home.load("settings.json", settings))["config"], json!({"command": "d"}));

    let entry = json!({"type": "remote", "url": "http://a/", "oauth": {"client_id": "app"}, "timeout": {"execution": 9}});
    let servers = json!({"s": entry, "off": {"type": "local", "command": ["x"], "disabled": true}});
    let denial = json!([{"action": "s_wipe", "resource": "*", "effect": "deny"}]);
    let settings = json!({"mcp": {"timeout": {"startup": "7"}, "servers": servers}, "permissions": denial});
    assert_eq!(
        options(&home.load("opencode.json", settings)),
        json!({
            "name": "s", "config": {"url": "http://a/"}, "timeout": 9, "connectTimeout": 7,
            "oauth": {"clientId": "app"}, "policy": {"exclude": ["wipe"]},
        })
    );
    let named =
        json!({"mcp": {"servers": {"type": "local", "command": ["x"]}, "excluded": {"command": ["x"]}}});
    assert_eq!(names(&home.load("opencode.json", named)), ["servers", "excluded"]);
}

#[test]
fn of_opencodes_rules_the_last_that_matches_a_tool_wins() {
    let home = Home::new();
    let load =
        |tools| home.load("opencode.json", json!({"mcp": {"my.db": {"command": ["x"]}}, "tools": tools}));
    for (tools, included, excluded, warnings) in [
        (json!({"*_drop": false, "other_*": false}), json!(null), json!(["*_drop", "drop"]), 0),
        (json!({"my?db_v?": false}), json!(null), json!(["v?"]), 0),
        (json!({"*": false, "my_db_*": true}), json!(null), json!(null), 0),
        (json!({"my_db_a": false, "my_db_a*": true}), json!(null), json!(null), 0),
        (json!({"my*": false, "my_db_read": true}), json!(["read"]), json!(null), 0),
        (json!({"my_db_a*": false, "my_db_ab": true}), json!(null), json!(["a*"]), 1),
        (json!({"my_db_*": false, "my_db_r*": true}), json!([]), json!(null), 1),
    ] {
        let report = load(tools.clone());
        let options = options(&report);
        let found = (&options["tools"], &options["policy"]["exclude"], report.problems.len());
        assert_eq!(found, (&included, &excluded, warnings), "{tools}");
    }
    for tools in [json!({"my.db": false}), json!({"my_db_read": true, "my_*": false})] {
        assert_eq!(load(tools).entries[0].state, EntryState::Disabled);
    }
}

#[test]
fn faulty_toml_says_where_and_why_and_shows_no_secret() {
    let home = Home::new();
    for (text, words) in [
        ("env = { A = \"hunter2 }", "line 3, column"),
        ("cwd = \"C:\\Users\\hunter2\"", "single quotes"),
        ("cwd\u{a0}= \"hunter2\"", "no-break space"),
        ("command = \"hunter2\"", "duplicate key"),
        ("tool_timeout_sec = inf", "tool_timeout_sec: must be a positive number"),
        ("url = \"http://a/\"\nbearer_token_env_var = \"NOPE\"", "bearer_token_env_var: the variable NOPE"),
        ("env_vars = [\"ghp_hunter2hunter2hunter2\"]", "not its value"),
        ("experimental_environment = \"remote\"", "another machine"),
        (&format!("a = {}", "[".repeat(100_000)), "not TOML"),
        (&format!("{}a = 1", "a.".repeat(100_000)), "not TOML"),
    ] {
        let report = home.load("config.toml", format!("[mcp_servers.s]\ncommand = \"x\"\n{text}"));
        let message = &only_error(&report).message;
        assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
    }
}
