//! Zed's `agent` settings, which restrict a server's tools from outside its entry.

use super::{Declared, Dialect};
use crate::Json;
use crate::config::keys;
use crate::config::report::Flaw;

/// The user picks a profile for each conversation, so no one of them can be applied here.
pub(super) fn warn_of_rules(root: &Json, servers: &mut [Declared]) {
    let within = |value: &Json, path: &[&str]| {
        path.iter().try_fold(value.clone(), |value, key| value.get(key)).unwrap_or_default().members()
    };
    let profiles = within(root, &["agent", "profiles"]);
    let permissions = within(root, &["agent", "tool_permissions", "tools"]);
    for server in servers.iter_mut().filter(|it| it.dialect == Dialect::ContextServers && !it.is_off) {
        for (name, profile) in &profiles {
            let tools = within(profile, &["context_servers", &server.name, "tools"]);
            if tools.iter().any(|(_, is_on)| !is_on.is_true()) {
                server.warnings.push(Flaw::at(format!("agent.profiles.{name}"), keys::NOT_APPLIED));
            }
        }
        let prefix = format!("mcp:{}:", server.name);
        let is_allowed = |rule: &Json| rule.get("default").is_some_and(|mode| mode.as_str() == r#""allow""#);
        if permissions.iter().any(|(tool, rule)| tool.starts_with(&prefix) && !is_allowed(rule)) {
            server.warnings.push(Flaw::at("agent.tool_permissions", keys::NOT_APPLIED));
        }
    }
}
