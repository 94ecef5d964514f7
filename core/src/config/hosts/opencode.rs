//! The `mcp` key. opencode keeps its servers in it, or from version 2 in `mcp.servers`, where VS Code's
//! settings have theirs too. Gemini CLI keeps only lists of names there.

use std::path::Path;
use std::time::Duration;

use super::tool_rules::Rules;
use super::{Declared, Dialect, Members, Source, literal, map_strings, present, rename};
use crate::config::expand::{close, is_variable_name};
use crate::config::fields::{as_millis, duration, scalar};
use crate::config::keys;
use crate::config::report::Flaw;
use crate::{ClientOptions, Json};

pub(super) const RENAMED: &[(&str, &str)] = &[("environment", "env"), ("protocol", "protocolVersion")];

/// `None` if the key holds only other settings.
pub(super) fn servers(source: &mut Source<'_>, mcp: &Json) -> Option<Vec<Declared>> {
    let (mut direct, mut nested, mut timeout) = (Vec::new(), None, None);
    for (key, value) in present(mcp) {
        match &*key {
            _ if is_entry(&value) => direct.push((key, value)),
            "servers" => nested = Some(value),
            "timeout" => timeout = Some(value),
            "allowed" | "excluded" | "inputs" => {}
            _ if value.is_object() => direct.push((key, value)),
            _ => source.warn_all([keys::unknown(&format!("mcp.{key}"), &key, &["allowed", "excluded"])]),
        }
    }
    if direct.is_empty() && nested.is_none() && mcp.as_str() != "{}" {
        return None;
    }
    let mut servers = source.list("mcp", &Json::object(direct), Dialect::Opencode);
    if let Some(list) = nested {
        let is_opencodes = list.members().iter().any(|(_, entry)| {
            let [kind, command] = entry.pick(["type", "command"]).map(Option::unwrap_or_default);
            command.is_array() || kind.as_str() == r#""remote""#
        });
        let dialect = if is_opencodes { Dialect::Opencode } else { Dialect::Servers };
        servers.extend(source.list("mcp.servers", &list, dialect));
    }
    let rules = Rules::of(source.root);
    for server in servers.iter_mut().filter(|server| server.dialect == Dialect::Opencode) {
        let filter = rules.for_server(&server.name);
        server.is_off |= filter.withholds_all();
        server.translate(|members, warnings| {
            translate(members, warnings, timeout.as_ref(), source)?;
            filter.write(members, warnings);
            Ok(())
        });
    }
    Some(servers)
}

/// A server may be called `servers` or `timeout`.
fn is_entry(value: &Json) -> bool {
    value.pick(["type", "command", "url"]).iter().flatten().any(|member| !member.is_object())
}

fn translate(
    members: &mut Members,
    warnings: &mut Vec<Flaw>,
    timeout: Option<&Json>,
    source: &Source<'_>,
) -> Result<(), Flaw> {
    for (key, value) in members.iter_mut() {
        let mut unset = Vec::new();
        *value = map_strings(value, &mut |text| placeholders(text, true, source, &mut unset));
        let warn = |name| Flaw::at(key, format_args!("the variable {name} is not set, and is read as empty"));
        warnings.extend(unset.into_iter().map(warn));
    }
    members.retain(|key, value| {
        !matches!((&**key, value.as_str()), ("type", r#""remote""#) | ("protocol", r#""auto""#))
    });
    if members.get("protocol").is_some_and(|revision| revision.as_str() == r#""legacy""#) {
        members.shift_remove("protocol");
        warnings.push(Flaw::at("protocol", "is ignored; the server's revision is detected"));
    }
    rename(members, RENAMED);
    if let Some(words) = members.get("command").filter(|command| command.is_array()).map(Json::elements) {
        let mut words = words.into_iter();
        members.insert("command".to_owned(), words.next().unwrap_or_default());
        let more = members.get("args").map(Json::elements).unwrap_or_default();
        members.insert("args".to_owned(), Json::array(words.chain(more)));
    }
    if let Some(block) = members.get_mut("oauth").filter(|block| block.is_object()) {
        *block = keys::as_oauth(block);
    }
    for timeout in [timeout.cloned(), members.shift_remove("timeout")].iter().flatten() {
        set_timeouts(timeout, members, warnings)?;
    }
    Ok(())
}

/// A number bounds starting and listing. It may lengthen the wait for a call, but does not shorten it.
fn set_timeouts(timeout: &Json, members: &mut Members, warnings: &mut Vec<Flaw>) -> Result<(), Flaw> {
    let read = |field: &str, millis: &Json| {
        duration(field, &scalar(millis).unwrap_or_default(), |_| Duration::from_millis(1))
    };
    let mut set =
        |key: &str, limit: Option<Duration>| members.extend(limit.map(|it| (key.to_owned(), as_millis(it))));
    if !timeout.is_object() {
        let limit = read("timeout", timeout)?;
        set("connectTimeout", limit);
        set("timeout", limit.filter(|limit| *limit > ClientOptions::default().request_timeout()));
    }
    for (phase, millis) in present(timeout) {
        let field = format!("timeout.{phase}");
        match &*phase {
            "startup" => set("connectTimeout", read(&field, &millis)?),
            "execution" => set("timeout", read(&field, &millis)?),
            _ => warnings.push(Flaw::at(field, keys::NOT_SUPPORTED)),
        }
    }
    Ok(())
}

/// `{env:NAME}` and `{file:path}` in our spelling, and all else as text. A path may hold `{env:NAME}`.
fn placeholders(mut text: &str, reads_files: bool, source: &Source<'_>, unset: &mut Vec<String>) -> String {
    let mut ours = String::new();
    let opens = |rest: &str| rest.starts_with("{env:") || reads_files && rest.starts_with("{file:");
    while let Some((at, _)) = text.match_indices('{').find(|(at, _)| opens(&text[*at..])) {
        let Some((inner, rest)) = close(&text[at + 1..]) else { break };
        // Whoever wrote `${env:NAME}` meant the same.
        ours.push_str(&literal(text[..at].trim_end_matches('$')));
        if let Some(name) = inner.strip_prefix("env:") {
            unset.extend(
                (is_variable_name(name) && source.loader.variable(name).is_none()).then(|| name.to_owned()),
            );
            ours.push_str(&format!("${{env:{name}:-}}"));
        } else {
            let path = inner.trim_start_matches("file:");
            let is_anchored = path.starts_with(['~', '{']) || Path::new(path).has_root();
            let folder =
                if is_anchored { Path::new("").to_owned() } else { source.location.file.with_file_name("") };
            let (folder, path) =
                (literal(&folder.to_string_lossy()), placeholders(path, false, source, unset));
            ours.push_str(&format!("${{file:{folder}{path}}}"));
        }
        text = rest;
    }
    ours + &literal(text)
}
