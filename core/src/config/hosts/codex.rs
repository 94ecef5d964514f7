//! Codex's `[mcp_servers.NAME]`. It expands nothing, and takes secrets by the names of variables.

use std::time::Duration;

use super::{Declared, Dialect, Members, Source, literal, map_strings, rename};
use crate::config::expand::is_variable_name;
use crate::config::fields::{as_millis, duration, scalar};
use crate::config::keys;
use crate::config::report::Flaw;
use crate::json::Object;
use crate::{Json, secrets};

pub(super) const RENAMED: &[(&str, &str)] =
    &[("http_headers", "headers"), ("enabled_tools", "includeTools"), ("disabled_tools", "excludeTools")];
pub(super) const BEARER: &str = "bearer_token_env_var";
/// Each with its unit. Of two keys for one option, the later wins.
const TIMEOUTS: [(&str, &str, Duration); 3] = [
    ("startup_timeout_ms", "connectTimeout", Duration::from_millis(1)),
    ("startup_timeout_sec", "connectTimeout", Duration::from_secs(1)),
    ("tool_timeout_sec", "timeout", Duration::from_secs(1)),
];

pub(super) fn servers(source: &mut Source<'_>, key: &str, list: &Json) -> Vec<Declared> {
    let mut servers = source.list(key, list, Dialect::Codex);
    for server in &mut servers {
        server.translate(|members, warnings| translate(members, warnings, source));
    }
    servers
}

fn translate(members: &mut Members, warnings: &mut Vec<Flaw>, source: &Source<'_>) -> Result<(), Flaw> {
    members.values_mut().for_each(|value| *value = map_strings(value, &mut literal));
    if members.contains_key("bearer_token") {
        return Err(Flaw::at("bearer_token", "is refused, as Codex refuses it; use bearer_token_env_var"));
    }
    for key in ["experimental_environment", "environment_id"] {
        if members.shift_remove(key).is_some_and(|place| place.as_str() != r#""local""#) {
            return Err(Flaw::at(key, "asks to run on another machine, which is not supported"));
        }
    }
    rename(members, RENAMED);
    if members.contains_key("url") {
        members.entry("type".to_owned()).or_insert_with(|| Json::of("http"));
    }
    for (theirs, ours, unit) in TIMEOUTS {
        if let Some(count) = members.shift_remove(theirs) {
            let limit = duration(theirs, &scalar(&count).unwrap_or_default(), |_| unit)?;
            members.extend(limit.map(|limit| (ours.to_owned(), as_millis(limit))));
        }
    }
    pass_variables(members, source)?;
    add_headers(members, source)?;
    sign_in(members);
    warn_of_prompts(members, warnings);
    Ok(())
}

fn pass_variables(members: &mut Members, source: &Source<'_>) -> Result<(), Flaw> {
    const KEY: &str = "env_vars";
    let Some(list) = members.shift_remove(KEY) else { return Ok(()) };
    if !list.is_array() {
        return Err(Flaw::at(KEY, "must be an array of the names of variables"));
    }
    let mut passed = Members::new();
    for item in list.elements() {
        if item.get("source").is_some_and(|place| place.as_str() != r#""local""#) {
            return Err(Flaw::at(KEY, "asks for a variable of another machine, which is not supported"));
        }
        let name = variable(KEY, &item.get("name").unwrap_or(item))?;
        passed.extend(if_set(&name, source).map(|value| (name, value)));
    }
    merge(members, "env", |written| passed.into_iter().chain(written).collect());
    Ok(())
}

fn add_headers(members: &mut Members, source: &Source<'_>) -> Result<(), Flaw> {
    const KEY: &str = "env_http_headers";
    let (mut added, names) = (Members::new(), members.shift_remove(KEY).unwrap_or(Json::empty_object()));
    if !names.is_object() {
        return Err(Flaw::at(KEY, "must be a table of headers and the names of variables"));
    }
    for (header, name) in names.members() {
        added.extend(if_set(&variable(KEY, &name)?, source).map(|value| (header, value)));
    }
    if let Some(name) = members.shift_remove(BEARER) {
        let name = variable(BEARER, &name)?;
        added.insert("Authorization".to_owned(), Json::of(&format!("Bearer ${{env:{name}}}")));
    }
    merge(members, "headers", |written| written.into_iter().chain(added).collect());
    Ok(())
}

/// A member that is no object is left for `entry` to refuse.
fn merge(members: &mut Members, key: &str, with: impl FnOnce(Members) -> Members) {
    let written = members.get(key).cloned().unwrap_or(Json::empty_object());
    let merged = with(written.members().into_iter().collect());
    if written.is_object() && !merged.is_empty() {
        members.insert(key.to_owned(), Json::object(merged));
    }
}

/// People put the secret itself here, and an error about an unset variable would then show it.
fn variable(key: &str, name: &Json) -> Result<String, Flaw> {
    let is_name = |name: &String| {
        is_variable_name(name) && (*name == name.to_uppercase() || secrets::keys_in(name).is_empty())
    };
    let name = name.text().map(String::from).filter(is_name);
    name.ok_or_else(|| Flaw::at(key, "takes the name of a variable, not its value"))
}

/// Codex leaves out what an unset variable would have given.
fn if_set(name: &str, source: &Source<'_>) -> Option<Json> {
    (source.is_copied || source.is_set(name)).then(|| Json::of(&format!("${{env:{name}:-}}")))
}

fn sign_in(members: &mut Members) {
    members.retain(|key, value| (&**key, value.as_str()) != ("auth", r#""oauth""#));
    let (scopes, block) = (members.shift_remove("scopes"), members.get("oauth"));
    if block.map_or(scopes.is_some(), Json::is_object) {
        let block = keys::as_oauth(&block.cloned().unwrap_or_default());
        let block = Object::new().extend(&block).optional("scopes", scopes.as_ref());
        members.insert("oauth".to_owned(), block.finish());
    }
}

/// `tools` holds approval settings, and is no filter.
fn warn_of_prompts(members: &mut Members, warnings: &mut Vec<Flaw>) {
    let asks = |mode: &Json| !matches!(mode.as_str(), r#""auto""# | r#""approve""#);
    let key = "default_tools_approval_mode";
    if members.shift_remove(key).is_some_and(|mode| asks(&mode)) {
        warnings.push(Flaw::at(key, keys::NOBODY_IS_ASKED));
    }
    for (tool, settings) in members.shift_remove("tools").unwrap_or_default().members() {
        for (key, value) in settings.members() {
            match &*key {
                "approval_mode" if !asks(&value) => {}
                "approval_mode" => {
                    warnings.push(Flaw::at(format!("tools.{tool}.{key}"), keys::NOBODY_IS_ASKED))
                }
                _ => warnings.push(Flaw::at(format!("tools.{tool}.{key}"), keys::NOT_SUPPORTED)),
            }
        }
    }
}
