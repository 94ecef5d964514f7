//! What an agent framework asks of a pool, beside its tools and their results.

use futures_util::future::join_all;
use serde::Deserialize;

use super::roster::Change;
use super::{Pool, Step};
use crate::catalog::List;
use crate::tools::{AllowList, Builtin, Catalog, Tool};
use crate::{CallOptions, Client, Error, ErrorCode, Json, Level, Result, State};

/// Which calls a person must approve. In JSON it is `true`, `"writes"` or a list of names.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Json")]
#[non_exhaustive]
pub enum ApprovalRule {
    /// Every call that reaches a server.
    All,
    /// Calls to tools that their server does not mark with `readOnlyHint`.
    Writes,
    /// Calls to these tools, by their names for a model or on their servers.
    Named(AllowList),
}

impl TryFrom<Json> for ApprovalRule {
    type Error = Error;

    fn try_from(rule: Json) -> Result<Self> {
        if rule.is_true() {
            Ok(Self::All)
        } else if rule.text().is_some_and(|text| text == "writes") {
            Ok(Self::Writes)
        } else {
            let expected = r#"needsApproval must be true, "writes" or a list of tool names, with no *"#;
            // A pattern would match nothing, and so let every call through.
            let names = rule
                .decode::<Vec<String>>()
                .ok()
                .filter(|names| !names.iter().any(|name| name.contains('*')));
            let names = names.ok_or_else(|| Error::new(ErrorCode::ConfigError, expected))?;
            Ok(Self::Named(AllowList::new(names)))
        }
    }
}

impl Pool {
    /// Connects a pool that is empty, or waits for the connecting that is under way. Unlike
    /// [`connect_all`](Self::connect_all), any number may call it at once, and it retries no server that failed.
    pub async fn ready(&self) {
        let _turn = self.0.connecting.lock().await;
        let members = self.members();
        let was_given_up = |client: &Client| client.state() == State::Closed && !client.was_ready();
        if members.is_empty() || members.iter().any(was_given_up) {
            self.change(Change::Fill).await;
        }
        join_all(members.iter().map(Client::arrived)).await;
    }

    /// The servers' advice to a model, each under its name, in the config's order. Empty if none gave any.
    pub fn instructions(&self) -> String {
        let sections = self.clients().into_iter().filter_map(|client| {
            let advice = client.handshake()?.instructions.filter(|advice| !advice.trim().is_empty())?;
            Some(format!("# MCP server {:?}\n\n{}", client.name(), advice.trim()))
        });
        sections.collect::<Vec<_>>().join("\n\n")
    }

    /// Refuses a malformed [`ApprovalRule`]. When the tools are next listed, each name in it that matches
    /// none is logged, since a misspelt one lets its tool run unasked.
    pub fn check_approval(&self, rule: &Json) -> Result<()> {
        if let ApprovalRule::Named(_) = rule.clone().try_into()? {
            let entries = rule.decode::<Vec<String>>()?;
            let names = entries.iter().flat_map(|entry| entry.split(',')).map(str::trim);
            self.0.unconfirmed.lock().extend(names.filter(|name| !name.is_empty()).map(str::to_owned));
        }
        Ok(())
    }

    pub(super) fn confirm_names(&self, catalog: &Catalog) {
        // A pool that is not open has no tools to compare with.
        if catalog.iter().next().is_none() {
            return;
        }
        let names = std::mem::take(&mut *self.0.unconfirmed.lock());
        for name in names {
            let list = AllowList::new([&name]);
            if !catalog.iter().any(|tool| is_named(tool, &list)) {
                // A warning would be hidden unless the program has a logger.
                self.log(Level::Error, format_args!("needsApproval names {name:?}, which matches no tool"));
            }
        }
    }

    /// Every connected server's prompts, under unique names that are made as those of tools are.
    pub async fn prompts(&self) -> Vec<Json> {
        self.catalog(List::Prompts).await.iter().map(Tool::renamed).collect()
    }

    /// Fills in a prompt, by its name in [`prompts`](Self::prompts).
    pub async fn get_prompt(&self, name: &str, arguments: Json, options: &CallOptions) -> Result<Json> {
        let catalog = self.catalog_with(List::Prompts, name, options).await?;
        let unknown = || Error::new(ErrorCode::PromptNotFound, format!("Prompt not found: {name}"));
        let prompt = catalog.get(name).ok_or_else(unknown)?;
        prompt.client().get_prompt(prompt.original_name(), arguments, options).await
    }

    /// Whether `rule` holds back the call that [`call_tool`](Self::call_tool) would make. It judges the tool
    /// behind a `call_tool`, and lets the pool's other tools pass. If it cannot tell, the answer is yes.
    pub async fn needs_approval(&self, rule: &ApprovalRule, name: &str, arguments: Json) -> bool {
        self.judge(rule, name, arguments).await.unwrap_or(true)
    }

    async fn judge(&self, rule: &ApprovalRule, name: &str, arguments: Json) -> Result<bool> {
        let options = CallOptions::default();
        let name = match self.builtin(name, &options).await? {
            None => name.to_owned(),
            // A framework that does not say the arguments leaves the tool unknown.
            Some(Builtin::CallTool) if arguments.is_null() => return Ok(true),
            Some(Builtin::CallTool) => {
                match self.begin(Builtin::CallTool, arguments, &options, None).await? {
                    Step::Call { name, .. } => name,
                    Step::Answered(_) => return Ok(false),
                }
            }
            Some(_) => return Ok(false),
        };
        let catalog = self.catalog_with(List::Tools, &name, &options).await?;
        Ok(match (rule, catalog.get(&name)) {
            (ApprovalRule::Named(names), Some(tool)) => is_named(tool, names),
            (ApprovalRule::Named(names), None) => names.allows(&name),
            (ApprovalRule::Writes, Some(tool)) => !is_read_only(tool).await,
            _ => true,
        })
    }
}

fn is_named(tool: &Tool, names: &AllowList) -> bool {
    tool.is_in(names) || names.allows(tool.original_name())
}

/// The catalog may be older than the tool, so a call passes only on the word of the running server.
async fn is_read_only(tool: &Tool) -> bool {
    let says_so = |definition: &Json| {
        definition
            .get("annotations")
            .and_then(|hints| hints.get("readOnlyHint"))
            .is_some_and(|hint| hint.is_true())
    };
    let client = tool.client();
    // A dormant server counts as connected. The call would start it anyway.
    if !says_so(tool.definition()) || client.connected() && client.connect().await.is_err() {
        return false;
    }
    let listed = client.list_tools(&CallOptions::default()).await;
    listed.is_ok_and(|tools| tools.get(tool.original_name()).is_some_and(says_so))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::server::{Registry, Server, ServerOptions};
    use crate::tools::Format;
    use crate::{ClientOptions, PoolOptions};

    fn server(instructions: Option<&str>) -> Server {
        let registry = Registry::new();
        for tool in [
            json!({"name": "read", "annotations": {"readOnlyHint": true}}),
            json!({"name": "write"}),
            json!({"name": "redraw", "_meta": {"ui": {"visibility": ["app"]}}}),
        ] {
            registry.add_tool(&tool.into(), |_, _| std::future::ready(Ok(Json::empty_object()))).unwrap();
        }
        let mut options = ServerOptions::new("any");
        options.instructions = instructions.map(str::to_owned);
        Server::new(options, registry).unwrap()
    }

    fn pool(servers: &[(&str, &Server)]) -> Pool {
        Pool::new(PoolOptions::new(
            servers.iter().map(|(name, server)| ClientOptions::new(*name, server.connector())),
        ))
    }

    #[tokio::test(start_paused = true)]
    async fn all_who_wait_for_an_unopened_pool_find_it_ready() {
        let (first, silent, last) = (server(Some(" Read first.\n")), server(None), server(Some("Be brief.")));
        let pool = pool(&[("a", &first), ("b", &silent), ("c", &last)]);
        assert_eq!(pool.instructions(), "");
        let wait = async || {
            pool.ready().await;
            pool.instructions()
        };
        let (one, other) = tokio::join!(wait(), wait());
        assert_eq!(one, "# MCP server \"a\"\n\nRead first.\n\n# MCP server \"c\"\n\nBe brief.");
        assert_eq!(one, other);
    }

    #[tokio::test(start_paused = true)]
    async fn a_tool_for_apps_only_is_not_offered_to_a_framework() {
        let server = server(None);
        let pool = pool(&[("fs", &server)]);
        pool.ready().await;
        let offer = pool.tools().await.offer(Format::Framework);
        assert_eq!(offer.tools.elements().len(), 2);
        assert_eq!(offer.losses[0].name.as_deref(), Some("fs_redraw"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_rule_judges_the_tool_that_would_run() {
        let server = server(None);
        let pool = pool(&[("fs", &server)]);
        pool.ready().await;
        let rules: [ApprovalRule; 3] = Json::from(json!([true, "writes", ["FS-Write"]])).decode().unwrap();
        for (name, arguments, expected) in [
            ("fs_read", json!({}), [true, false, false]),
            ("fs_write", json!({}), [true, true, true]),
            ("fs_unknown", json!({}), [true, true, false]),
            ("search_tools", json!({"query": "write"}), [false, false, false]),
            ("call_tool", json!({"name": "fs_read"}), [true, false, false]),
            ("call_tool", json!(r#"{"name": "fs_write"}"#), [true, true, true]),
            ("call_tool", Value::Null, [true, true, true]),
        ] {
            for (rule, expected) in rules.iter().zip(expected) {
                let held = pool.needs_approval(rule, name, arguments.clone().into()).await;
                assert_eq!(held, expected, "{rule:?} on {name} {arguments}");
            }
        }
        assert!(Json::of("fs_write").decode::<ApprovalRule>().is_err());
    }
}
