//! The keys that no option takes. A restriction under a wrong name is applied where its meaning is plain.
//! It is warned of either way, as is a misspelling, or a host's key that has no effect here.

use super::entry::{self, CLINE_KEYS};
use super::fields::Fields;
use super::hosts::{Dialect, is_server_list};
use super::report::Flaw;
use crate::json::Object;
use crate::options::guards::{self, Guard, distance, fold};
use crate::options::{OAuthOptions, declared};
use crate::{ClientOptions, Json};

pub(super) const NOT_SUPPORTED: &str = "is not supported, and is ignored";
pub(super) const NOT_APPLIED: &str = r#"is not applied; to withhold tools, use "includeTools", "excludeTools" or "policy" in a server's entry"#;
pub(super) const NOBODY_IS_ASKED: &str = "is not applied, so nobody is asked before a call";

/// Labels, and hints that are of use only to the host that wrote them.
const REMARKS: [&str; 13] = [
    "alwaysLoad",
    "codemode",
    "comment",
    "description",
    "gallery",
    "icon",
    "id",
    "notes",
    "settings",
    "source",
    "supports_parallel_tool_calls",
    "trust",
    "version",
];
const NO_HELPER: &str = r#"is not run; put the headers in "headers""#;
const NO_GOOGLE: &str = r#"is ignored, because Google's credentials are not read; use "oauth" or "headers""#;
/// Keys that their hosts document, and that ask for something that is not done here.
const UNHEEDED: [(&str, &str); 11] = [
    ("auth", r#"is ignored; sign in with "oauth", or put a token in "headers""#),
    ("authProviderType", NO_GOOGLE),
    ("dev", NOT_SUPPORTED),
    ("headersHelper", NO_HELPER),
    ("http_headers_helper", NO_HELPER),
    ("oauth_resource", "is ignored; the resource is the server's own"),
    ("remote", "is ignored; the server runs on this machine"),
    ("required", "is ignored; a server that fails does not stop the others"),
    ("targetAudience", NO_GOOGLE),
    ("targetServiceAccount", NO_GOOGLE),
    ("watchPaths", NOT_SUPPORTED),
];
/// How the name of a credential ends.
const CREDENTIALS: [&str; 5] = ["apikey", "authorization", "password", "secret", "token"];
const GUARD_WORDS: [&str; 17] = [
    "allow",
    "approv",
    "block",
    "confirm",
    "denied",
    "deny",
    "disable",
    "exclu",
    "filter",
    "forbid",
    "hooks",
    "includ",
    "permi",
    "readonly",
    "restrict",
    "whitelist",
    "blacklist",
];

/// Leaves an entry's restrictions and its `oauth` block under their proper keys.
pub(super) fn settle(fields: &mut Fields<'_>) -> Result<(), Flaw> {
    move_cursors_auth(fields);
    settle_oauth(fields);
    let known: Vec<_> =
        declared::names::<ClientOptions>().iter().copied().chain(entry::other_keys()).collect();
    let is_remark =
        |key: &str| REMARKS.contains(&key) || key.starts_with(['_', '$', '/', '#']) || key.starts_with("x-");
    let unread = fields.members().filter(|(key, _)| !known.contains(key) && !is_remark(key));
    for (key, value) in unread.map(|(key, value)| (key.to_owned(), value.clone())).collect::<Vec<_>>() {
        // Overlooked, it would have all users share the server.
        if fold(&key) == "peruser" {
            return Err(Flaw::at(key, r#"has no effect; did you mean "perUser"?"#));
        }
        if let Some(place) = apply_guard(&key, &value, fields) {
            fields.set(&key, None);
            fields.warn(&key, format_args!("is not a known key, and is read as {place:?}"));
        } else if let Some((_, why)) = UNHEEDED.iter().find(|(unheeded, _)| *unheeded == key) {
            let is_default = is_blank(&value) || value.as_str() == r#""dynamic_discovery""#;
            fields.warnings.extend((!is_default).then(|| Flaw::at(key, why)));
        } else if nearest(&key, &known).is_some() {
            fields.warnings.push(unknown(&key, &key, &known));
        } else if sounds_like_a_guard(&key) && !is_blank(&value) {
            fields.warn(&key, NOT_APPLIED);
        } else if CREDENTIALS.iter().any(|word| fold(&key).ends_with(word)) && !is_blank(&value) {
            fields.warn(&key, r#"is ignored; put a credential in "env", "headers" or "oauth""#);
        } else if fold(&key).contains("timeout") {
            fields.warn(&key, r#"is ignored; write "timeout" or "connectTimeout""#);
        } else if matches!(fields.dialect, Dialect::Codex | Dialect::Opencode) {
            // These hosts keep no notes in an entry, so the key means something to them.
            fields.warn(&key, NOT_SUPPORTED);
        }
    }
    let names = fields.raw("tools").and_then(|tools| tools.decode::<Vec<String>>().ok());
    if fields.dialect != Dialect::Servers && names.is_some_and(|names| !names.is_empty() && names != ["*"]) {
        fields.warn("tools", r#"is a filter only under "servers"; here, write "includeTools""#);
    }
    let switches = fields.raw("tools").map(Json::members).unwrap_or_default();
    let restricts = |(key, value): &(String, Json)| {
        value.as_str() == "false" || sounds_like_a_guard(key) && value.is_array() && !is_blank(value)
    };
    if fields.dialect != Dialect::Servers && switches.iter().any(restricts) {
        fields.warn("tools", NOT_APPLIED);
    }
    Ok(())
}

fn sounds_like_a_guard(key: &str) -> bool {
    GUARD_WORDS.iter().any(|word| fold(key).contains(word))
}

/// Whether a key has no place in a copy of the entry under `servers`, where it would mislead.
pub(super) fn is_left_behind(key: &str, dialect: Dialect) -> bool {
    let is_remark = REMARKS.contains(&key) && key != "description";
    is_remark
        || key == "name"
        || key == "tools" && dialect != Dialect::Servers
        || CLINE_KEYS[..2].contains(&key)
}

/// Adds what the key evidently asks for to the proper one, and names that.
fn apply_guard(key: &str, value: &Json, fields: &mut Fields<'_>) -> Option<&'static str> {
    let is_policy = distance(key, "policy") <= 1 || fold(key) == "policies";
    if is_policy && fields.raw("policy").is_none() && value.decode::<crate::Policy>().is_ok() {
        fields.set("policy", Some(value.clone()));
        return Some("policy");
    }
    let guard = guards::meant_by(key)?;
    let names = || Some(if value.is_string() { vec![value.clone()] } else { value.decode().ok()? });
    let names = || names().filter(|names| names.iter().all(Json::is_string));
    let (proper, place) = match guard {
        Guard::Exclude => ("excludeTools", "excludeTools"),
        Guard::Include => ("includeTools", "includeTools"),
        Guard::ReadOnly => ("policy", "policy.readOnly"),
    };
    let merged = match (guard, fields.raw(proper).cloned()) {
        (Guard::ReadOnly, policy) if policy.as_ref().is_none_or(Json::is_object) => {
            if !value.as_str().trim_matches('"').parse::<bool>().ok()? {
                return Some(place);
            }
            Object::without(&policy.unwrap_or_default(), &["readOnly"]).value("readOnly", &true).finish()
        }
        // An empty list is what a host writes for a setting that was never made.
        (Guard::Include, _) if is_blank(value) => return None,
        (Guard::Exclude | Guard::Include, None) => Json::array(names()?),
        (Guard::Exclude, Some(own)) if own.is_array() => {
            Json::array(own.elements().into_iter().chain(names()?))
        }
        (Guard::Include, Some(own)) if own.is_array() => {
            let own = own.elements();
            Json::array(names()?.into_iter().filter(|name| own.contains(name)))
        }
        _ => return None,
    };
    fields.set(proper, Some(merged));
    Some(place)
}

/// Cursor's `auth` is an `oauth` block with `CLIENT_ID`, `CLIENT_SECRET` and `scopes`.
fn move_cursors_auth(fields: &mut Fields<'_>) {
    let block = as_oauth(&fields.raw("auth").cloned().unwrap_or_default());
    if fields.raw("oauth").is_none() && block.pick(["clientId", "scopes"]).iter().any(Option::is_some) {
        fields.set("auth", None);
        fields.set("oauth", Some(block));
    }
}

/// A block whose keys differ from ours in case and punctuation, as `client_id` does, with ours instead.
pub(super) fn as_oauth(block: &Json) -> Json {
    Json::object(block.members().into_iter().map(|(key, value)| {
        let ours = declared::names::<OAuthOptions>().iter().find(|ours| fold(ours) == fold(&key));
        (ours.filter(|ours| block.get(ours).is_none()).map_or(key, |ours| (*ours).to_owned()), value)
    }))
}

/// Unknown keys are dropped, so that a variable in one cannot fail the entry.
fn settle_oauth(fields: &mut Fields<'_>) {
    let Some(block) = fields.raw("oauth").filter(|block| block.is_object()).map(Json::members) else {
        return;
    };
    let known = declared::names::<OAuthOptions>();
    let (ours, others): (Vec<_>, Vec<_>) = block.into_iter().partition(|(key, _)| known.contains(&&**key));
    let others = others.iter().filter(|(_, value)| !value.is_null());
    fields.warnings.extend(others.map(|(key, _)| unknown(&format!("oauth.{key}"), key, known)));
    fields.set("oauth", Some(Json::object(ours)));
}

/// A key at the top of a file that seems meant for its servers. Other settings there are not our concern.
pub(super) fn astray_at_top(key: &str, value: &Json) -> Option<Flaw> {
    const LISTS: [&str; 4] = ["servers", "mcpServers", "context_servers", "mcp_servers"];
    const DEFAULTS: [&str; 4] = ["toolOutput", "lazy", "idleTimeout", "catalogCache"];
    let is_entry = |entry: &Json| entry.pick(["command", "url"]).iter().any(Option::is_some);
    if nearest(key, &LISTS).is_some() {
        let mut entries = value.members().into_iter().map(|(_, entry)| entry).chain(value.elements());
        entries.any(|entry| is_entry(&entry)).then(|| unknown(key, key, &LISTS))
    } else if nearest(key, &DEFAULTS).is_some_and(|meant| meant != key) {
        Some(unknown(key, key, &DEFAULTS))
    } else if fold(key).ends_with("servers") && !key.contains('.') && sounds_like_a_guard(key) {
        let why = r#"is not applied; to turn a server off, write "enabled": false in its entry"#;
        (!is_server_list(key) && !is_blank(value)).then(|| Flaw::at(key, why))
    } else if key == "tools" {
        value.get("exclude").filter(|names| !is_blank(names)).map(|_| Flaw::at("tools.exclude", NOT_APPLIED))
    } else {
        let is_guard = key == "policy" || guards::meant_by(key).is_some();
        (is_guard && !is_blank(value)).then(|| Flaw::at(key, NOT_APPLIED))
    }
}

pub(super) fn unknown(field: &str, key: &str, known: &[&str]) -> Flaw {
    match nearest(key, known) {
        Some(meant) => Flaw::at(field, format_args!("is ignored; did you mean {meant:?}?")),
        None => Flaw::at(field, NOT_SUPPORTED),
    }
}

fn nearest<'a>(key: &str, known: &[&'a str]) -> Option<&'a str> {
    let close = known.iter().map(|name| (distance(key, name), *name));
    let close = close.filter(|(edits, name)| *edits <= if name.len() < 8 { 1 } else { 2 });
    let synonym = || match &*fold(key) {
        "environment" | "envs" | "envvars" => Some("env"),
        "arguments" => Some("args"),
        "workingdirectory" | "workingdir" => Some("cwd"),
        "baseurl" | "endpoint" => Some("url"),
        "httpheaders" => Some("headers"),
        _ => None,
    };
    close.min().map(|(_, name)| name).or_else(|| synonym().filter(|name| known.contains(name)))
}

pub(super) fn is_blank(value: &Json) -> bool {
    matches!(value.as_str(), "false" | "[]" | "{}" | r#""""#)
}
