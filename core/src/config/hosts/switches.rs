//! Lists outside the entries that turn servers off. Gemini CLI and Claude Code also keep them in files
//! of their own, from which nothing else is taken.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Declared, Source, claude, gemini, places};
use crate::Json;
use crate::config::report::Flaw;
use crate::config::{keys, syntax};
use crate::options::guards::off_switch;

#[derive(Clone, Copy, PartialEq)]
enum Names {
    TurnedOff,
    /// All others are off.
    Allowed,
    /// The same, but Gemini CLI takes an empty list for none.
    AllowedIfAny,
}

const LISTS: [(&str, Names); 8] = [
    ("mcp.excluded", Names::TurnedOff),
    ("mcp.allowed", Names::AllowedIfAny),
    ("excludeMCPServers", Names::TurnedOff),
    ("allowMCPServers", Names::AllowedIfAny),
    ("disabledMcpServers", Names::TurnedOff),
    (FOR_MCP_JSON, Names::TurnedOff),
    ("deniedMcpServers", Names::TurnedOff),
    ("allowedMcpServers", Names::Allowed),
];
const FOR_MCP_JSON: &str = "disabledMcpjsonServers";

pub(in crate::config) fn is_server_list(key: &str) -> bool {
    LISTS.iter().any(|(list, _)| *list == key)
}

pub(super) fn apply(source: &mut Source<'_>, servers: &mut [Declared]) -> Result<(), Flaw> {
    let is_mcp_json = source.location.file.ends_with(".mcp.json");
    let mut warnings = turn_off(source.root, true, servers, None)?;
    if let Some((_, section)) = claude::current_project(source.root) {
        warnings.extend(turn_off(&section, false, servers, None)?);
    }
    for file in other_files(source).iter().filter(|file| file.is_file() && **file != source.location.file) {
        let mut apply = || {
            let root = syntax::parse(&syntax::read_text(file)?)?;
            let section = claude::project_of(&root, &source.location.workspace).unwrap_or_default().1;
            let mut warnings = turn_off(&as_lists(file, root), is_mcp_json, servers, Some(file))?;
            warnings.extend(turn_off(&section, is_mcp_json, servers, Some(file))?);
            Ok(warnings)
        };
        let flaws: Vec<Flaw> = apply().unwrap_or_else(|flaw: Flaw| {
            vec![Flaw { why: format!("{}; any server that it turns off is loaded", flaw.why), ..flaw }]
        });
        warnings.extend(flaws.into_iter().map(|flaw| Flaw::new(format_args!("{}: {flaw}", file.display()))));
    }
    source.warn_all(warnings);
    Ok(())
}

/// The files whose lists the host applies to this one.
fn other_files(source: &Source<'_>) -> Vec<PathBuf> {
    let (file, loader) = (&source.location.file, source.loader);
    let of_project = ["settings.json", "settings.local.json"].map(|name| Path::new(".claude").join(name));
    if gemini::is_settings(source.location) {
        let of_user = |name| Some(places::gemini_folder(loader)?.join(name));
        ["settings.json", ENABLEMENT].into_iter().filter_map(of_user).collect()
    } else if file.ends_with(".mcp.json") {
        let of_user = [places::claude_state(loader), places::claude_settings(loader)];
        of_project.iter().map(|name| file.with_file_name(name)).chain(of_user.into_iter().flatten()).collect()
    } else {
        places::claude_settings(loader).filter(|_| file.ends_with(".claude.json")).into_iter().collect()
    }
}

/// Where `gemini mcp disable` writes `{"name": {"enabled": false}}`.
const ENABLEMENT: &str = "mcp-server-enablement.json";

fn as_lists(file: &Path, root: Json) -> Json {
    if !file.ends_with(ENABLEMENT) {
        return root;
    }
    let off = root.members().into_iter().filter(|(_, state)| off_switch(state).is_some());
    Json::object([("disabledMcpServers", Json::array(off.map(|(name, _)| Json::of(&name))))])
}

/// Gives the warnings about `settings`. An entry says so if it is off because of another file.
fn turn_off(
    settings: &Json,
    is_for_mcp_json: bool,
    servers: &mut [Declared],
    other_file: Option<&Path>,
) -> Result<Vec<Flaw>, Flaw> {
    let mut warnings = Vec::new();
    for (key, kind) in LISTS.into_iter().filter(|(key, _)| is_for_mcp_json || *key != FOR_MCP_JSON) {
        let nested = || key.split_once('.').and_then(|(outer, inner)| settings.get(outer)?.get(inner));
        let Some(list) = settings.get(key).or_else(nested).filter(|list| !list.is_null()) else { continue };
        // An opencode server may have such a name.
        if key.contains('.') && list.is_object() {
            continue;
        }
        if !list.is_array() {
            return Err(Flaw::at(key, r#"must be an array of the names of servers, as in ["a", "b"]"#));
        }
        let name = |item: Json| Some(item.get("serverName").unwrap_or(item).text()?.trim().to_lowercase());
        let names: Vec<_> = list.elements().into_iter().map(name).collect();
        if names.contains(&None) {
            warnings
                .push(Flaw::at(key, "picks servers by something other than a name, which is not applied"));
            if kind != Names::TurnedOff {
                continue;
            }
        } else if names.is_empty() && kind == Names::AllowedIfAny {
            warnings.push(Flaw::at(key, "is empty, and turns no server off, as in Gemini CLI"));
            continue;
        }
        let names: HashSet<_> = names.into_iter().flatten().collect();
        for server in servers.iter_mut().filter(|server| !server.is_off) {
            server.is_off = names.contains(&server.name.trim().to_lowercase()) == (kind == Names::TurnedOff);
            let cause = other_file.filter(|_| server.is_off).map(Path::display);
            server.warnings.extend(cause.map(|file| Flaw::new(format_args!("is turned off in {file}"))));
        }
    }
    let denied =
        settings.get("permissions").and_then(|rules| rules.get("deny")).unwrap_or_default().elements();
    let is_denied = |server: &Declared| {
        let prefix = format!("mcp__{}", server.name);
        !server.is_off && denied.iter().any(|rule| rule.text().is_some_and(|rule| rule.starts_with(&prefix)))
    };
    warnings.extend(servers.iter().any(is_denied).then(|| Flaw::at("permissions.deny", keys::NOT_APPLIED)));
    Ok(warnings)
}
