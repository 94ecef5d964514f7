//! Refuses a filter, a policy or a hook that stands where nothing reads it. Other unknown options are
//! ignored, but an ignored guard would let every call through.
//!
//! A binding takes out the callbacks that it will run, and lists them in `handles`. For any other
//! function it leaves a value that is not `null`; in `hooks`, that is `true`.

use crate::{Error, ErrorCode, Json, Result};

/// Each name for a guard, and where it belongs in a server's entry.
const PLACES: [(&str, &str); 11] = [
    ("tools", "tools"),
    ("includeTools", "tools"),
    ("policy", "policy"),
    ("exclude", "policy.exclude"),
    ("excludeTools", "policy.exclude"),
    ("disabledTools", "policy.exclude"),
    ("readOnly", "policy.readOnly"),
    ("approve", "policy.approve"),
    ("hooks", "hooks"),
    ("beforeCall", "hooks.beforeCall"),
    ("afterCall", "hooks.afterCall"),
];

/// What people mean by a key that is no option's name.
#[derive(Clone, Copy)]
pub(crate) enum Guard {
    Exclude,
    Include,
    ReadOnly,
}

const SYNONYMS: [(Guard, &[&str]); 3] = [
    (
        Guard::Exclude,
        &[
            "exclude",
            "excludeTools",
            "excludedTools",
            "disabledTools",
            "disallowedTools",
            "blockedTools",
            "deniedTools",
            "denyTools",
            "ignoredTools",
            "hiddenTools",
            "skipTools",
        ],
    ),
    (
        Guard::Include,
        &["includeTools", "includedTools", "enabledTools", "allowedTools", "allowTools", "onlyTools"],
    ),
    (Guard::ReadOnly, &["readOnly", "readOnlyMode", "isReadOnly"]),
];

/// The guard that a key names, or misses by one letter.
pub(crate) fn meant_by(key: &str) -> Option<Guard> {
    let is_meant = |names: &[&str]| names.iter().any(|name| distance(key, name) <= 1);
    SYNONYMS.into_iter().find(|(_, names)| is_meant(names)).map(|(guard, _)| guard)
}

/// The key by which an entry turns itself off, however it is spelled.
pub(crate) fn off_switch(written: &Json) -> Option<String> {
    let turns_off = |(key, value): &(String, Json)| match value.as_str() {
        "false" => ["enabled", "isEnabled", "active", "isActive"].iter().any(|word| distance(key, word) <= 1),
        "true" => ["disabled", "isDisabled"].iter().any(|word| distance(key, word) <= 1),
        _ => false,
    };
    // Of a repeated key, the last counts.
    let members: indexmap::IndexMap<_, _> = written.members().into_iter().collect();
    members.into_iter().find(turns_off).map(|(key, _)| key)
}

/// A key without its case and punctuation.
pub(crate) fn fold(key: &str) -> String {
    key.to_lowercase().replace(['_', '-', ' '], "")
}

/// How many letters two folded keys differ by, if it is few.
pub(crate) fn distance(key: &str, other: &str) -> usize {
    const FAR: usize = 4;
    let (key, other) = (fold(key), fold(other));
    if key.len().abs_diff(other.len()) >= FAR { FAR } else { strsim::osa_distance(&key, &other) }
}

/// Checks a server's entry.
pub(super) fn check_entry(entry: &Json) -> Result<()> {
    for (name, value) in given(entry) {
        match &*name {
            "tools" => {}
            "disabled" if value.decode::<bool>().is_err() => refuse("disabled must be true or false".into())?,
            "policy" | "hooks" => check_group(&name, &value)?,
            "config" | "transport" => check_absent(&value)?,
            _ => check_name(&name)?,
        }
    }
    Ok(())
}

/// Checks an object in which no guard belongs.
pub(crate) fn check_absent(object: &Json) -> Result<()> {
    given(object).try_for_each(|(name, _)| check_name(&name))
}

fn check_name(name: &str) -> Result<()> {
    let exact = PLACES.iter().find(|(guard, _)| *guard == name).map(|(_, place)| *place);
    let meant = || {
        meant_by(name).map(|guard| match guard {
            Guard::Include => "tools",
            Guard::Exclude => "policy.exclude",
            Guard::ReadOnly => "policy.readOnly",
        })
    };
    match exact.or_else(meant) {
        Some(place) => refuse(format!("{name} has no effect here; write it as {place} in a server's entry")),
        None => Ok(()),
    }
}

fn check_group(group: &str, members: &Json) -> Result<()> {
    if !members.is_object() {
        return refuse(format!("{group} must be an object"));
    }
    given(members).try_for_each(|(name, value)| match (group, &*name) {
        ("policy", "exclude" | "readOnly") => Ok(()),
        ("policy", "approve") | ("hooks", "beforeCall" | "afterCall") => {
            refuse(format!("{group}.{name} must be a function; C and Rust list callbacks in handles"))
        }
        ("policy", _) => refuse(format!("policy has no {name:?}; expected exclude, readOnly or approve")),
        _ if value.is_true() => refuse(format!("hooks has no {name:?}; expected beforeCall or afterCall")),
        // An object with hooks may have state of its own.
        _ => Ok(()),
    })
}

fn given(object: &Json) -> impl Iterator<Item = (String, Json)> {
    object.members().into_iter().filter(|(_, value)| !value.is_null())
}

fn refuse(message: String) -> Result<()> {
    Err(Error::new(ErrorCode::ConfigError, message))
}
