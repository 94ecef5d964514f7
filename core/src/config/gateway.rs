//! The `gateway` key: who may call a shared gateway, what each may use, and where calls are recorded.
//!
//! It is read strictly, since a setting that is overlooked lets people in. Its faults are kept apart from
//! a report's problems, so that a program that only wants the servers never meets them.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::expand::{Expander, Scope};
use super::fields::Fields;
use super::hosts::Dialect;
use super::report::{Flaw, Problem, Severity};
use crate::json::Object;
use crate::server::{AuthOptions, ServerLimits, ServerOptions, UserOptions, check_callers};
use crate::{Error, ErrorCode, Json, Result, secrets};

pub(super) const KEY: &str = "gateway";
/// Among a rule's `users`, anyone who has a name.
pub(crate) const ANY_USER: &str = "*";

/// The settings of a gateway that several people share. In JSON the names are camelCase.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "an object")]
#[non_exhaustive]
pub struct GatewayConfig {
    /// The identity provider whose tokens are accepted.
    pub auth: Option<AuthOptions>,
    /// Users with a token of their own, by name.
    pub users: BTreeMap<String, UserOptions>,
    /// A caller may use only what the rules that match them name. With `None`, everything.
    pub access: Option<Vec<AccessRule>>,
    /// The file that gets a line for each call.
    pub audit: Option<PathBuf>,
    /// How many instances of `perUser` servers may run at once, for all users together. 100.
    pub max_instances: Option<NonZeroUsize>,
    /// Bounds on what clients may send and hold. They are read only when the gateway starts.
    pub limits: Option<ServerLimits>,
    /// A file has `users`, so an empty list lets nobody in.
    #[serde(skip)]
    lists_users: bool,
}

/// Gives `tools` to the callers who meet both `users` and `scopes`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with tools")]
#[non_exhaustive]
pub struct AccessRule {
    /// The caller must be one of these. `*` is anyone with a name.
    pub users: Option<Vec<String>>,
    /// The caller's token must have all of these.
    pub scopes: Option<Vec<String>>,
    /// Names of tools and prompts, in which `*` stands for any text.
    pub tools: Vec<String>,
}

impl GatewayConfig {
    /// Whether callers have names.
    pub(crate) fn has_users(&self) -> bool {
        self.lists_users || self.admits_someone()
    }

    pub(crate) fn admits_someone(&self) -> bool {
        self.auth.is_some() || !self.users.is_empty()
    }

    /// Refuses settings that cannot mean what their author meant.
    pub(crate) fn check(&self) -> Result<()> {
        check_callers(self.auth.as_ref(), &self.users)?;
        if let Some((name, _)) = self.users.iter().find(|(_, user)| is_variable(&user.token)) {
            let message =
                format!("users.{name}: the token looks like a variable, which is written ${{NAME}}");
            return Err(Error::new(ErrorCode::ConfigError, message));
        }
        ServerOptions { limits: self.limits.unwrap_or_default(), ..ServerOptions::new(KEY) }.check()?;
        self.access.iter().flatten().enumerate().try_for_each(|(at, rule)| {
            let fault = self.fault_in(rule).map(|why| format!("access[{at}].{why}"));
            fault.map_or(Ok(()), |fault| Err(Error::new(ErrorCode::ConfigError, fault)))
        })
    }

    fn fault_in(&self, rule: &AccessRule) -> Option<String> {
        // An issuer may vouch for any name.
        let is_known = |name: &String| {
            self.auth.is_some() || self.users.contains_key(name) || name == ANY_USER && self.has_users()
        };
        if let Some(at) = rule.users.iter().flatten().position(|name| !is_known(name)) {
            let name = rule.users.as_ref()?.get(at)?;
            let is_token = self.users.values().any(|user| user.token == *name);
            let name = if is_token { "a token, which".to_owned() } else { format!("{name:?}") };
            return Some(format!("users[{at}]: {name} is not one of gateway.users"));
        }
        let why = match &rule.scopes {
            Some(_) if self.auth.is_none() => "scopes: only the tokens of gateway.auth have scopes",
            Some(scopes) if scopes.is_empty() => "scopes: is empty; to match every caller, leave it out",
            Some(scopes) if scopes.iter().any(|scope| scope.is_empty() || scope.contains(' ')) => {
                "scopes: each must be one word"
            }
            _ if !rule.tools.iter().all(|pattern| is_pattern(pattern)) => {
                "tools: each must be one name, in which * stands for any text"
            }
            _ => return None,
        };
        Some(why.to_owned())
    }
}

fn is_pattern(pattern: &str) -> bool {
    !pattern.is_empty() && !pattern.starts_with('!') && !pattern.contains([',', '?', '[', '{', '|'])
}

/// For use, and masked for showing.
type Settings = (GatewayConfig, Json);

/// What the files of one reading say about the gateway.
#[derive(Debug, Clone, Default)]
pub(super) struct Found {
    /// The file with the key, and what it holds.
    key: Option<(PathBuf, Result<Settings, Problem>)>,
    /// A file that could not be read, and so may hold the key.
    unread: Option<Problem>,
}

impl Found {
    pub(super) fn settings(&self) -> Result<Option<GatewayConfig>> {
        match (&self.key, &self.unread) {
            (Some((_, read)), _) => read.as_ref().map(|(it, _)| Some(it.clone())).map_err(Error::from),
            (None, unread) => unread.as_ref().map_or(Ok(None), |problem| Err(problem.into())),
        }
    }

    pub(super) fn masked(&self) -> Option<&Json> {
        self.key.as_ref()?.1.as_ref().ok().map(|(_, masked)| masked)
    }

    pub(super) fn has_key(&self) -> bool {
        self.key.is_some()
    }

    /// `text` is what the file holds, if that much could be read.
    pub(super) fn note_unread(&mut self, problem: &Problem, text: &str) {
        if self.key.is_none() && text.contains(&format!("\"{KEY}\"")) {
            self.key = Some((problem.file.clone(), Err(problem.clone())));
        }
        self.unread.get_or_insert_with(|| problem.clone());
    }

    pub(super) fn read(&mut self, root: &Json, scope: &Scope<'_>, file: &Path) {
        for (key, value) in root.members().into_iter().filter(|(_, value)| !value.is_null()) {
            let read = match (&self.key, astray(&key, &value)) {
                (_, None) if key != KEY => continue,
                (Some((_, Err(_))), _) => return,
                (_, Some(why)) => Err(Flaw::at(key, why)),
                (Some((first, _)), None) => {
                    Err(Flaw::at(KEY, format_args!("is also set in {}; keep only one", first.display())))
                }
                (None, None) => settings(&value, scope),
            };
            self.key =
                Some((file.to_owned(), read.map_err(|flaw| flaw.problem(Severity::Error, file, None))));
        }
    }
}

/// Why a key at the top of a file seems meant for the gateway. Other hosts' keys there are not our concern.
fn astray(key: &str, value: &Json) -> Option<&'static str> {
    let has_settings = |value: &Json| value.members().iter().any(|(key, value)| is_setting(key, value));
    let is_in_entry = |entry: &Json| {
        entry.get("access").is_some_and(|access| is_setting("access", &access))
            || entry.get(KEY).is_some_and(|inner| has_settings(&inner))
    };
    if is_setting(key, value) {
        Some(r#"has no effect here; it belongs inside "gateway""#)
    } else if key == "perUser" && value.is_true() {
        Some("has no effect here; it belongs in each server's entry")
    } else if key != KEY && resembles(key, KEY) && (has_settings(value) || value.get("users").is_some()) {
        Some(r#"has no effect; did you mean "gateway"?"#)
    } else if Dialect::under(key).is_some() {
        let entries = value.members().into_iter().map(|(_, entry)| entry).chain(value.elements());
        let is_inside = entries.chain([value.clone()]).any(|entry| is_in_entry(&entry));
        is_inside.then_some(r#"holds settings that belong under "gateway", at the top of the file"#)
    } else {
        None
    }
}

fn is_setting(key: &str, value: &Json) -> bool {
    match key {
        "auth" => value.get("issuer").is_some(),
        "users" => value.members().iter().any(|(_, user)| user.get("token").is_some()),
        "audit" => value.is_string(),
        _ => resembles(key, "access") && value.elements().iter().any(|rule| rule.get("tools").is_some()),
    }
}

fn resembles(key: &str, meant: &str) -> bool {
    strsim::damerau_levenshtein(&key.to_lowercase(), meant) <= 2
}

/// As a shell writes one. Taken as it stands, it would be a token that anyone can guess.
fn is_variable(token: &str) -> bool {
    let name = token.strip_prefix('$').or_else(|| token.strip_prefix('%')?.strip_suffix('%'));
    name.is_some_and(|name| name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_')))
}

fn settings(written: &Json, scope: &Scope<'_>) -> Result<Settings, Flaw> {
    if !written.is_object() {
        return Err(Flaw::at(KEY, "must be an object"));
    }
    check_plain(KEY, written)?;
    let mut fields =
        Fields::new(&Object::new().raw(KEY, written).finish(), Dialect::Servers, Expander::new(scope));
    let expanded = fields.json(KEY)?.unwrap_or_default();
    fields.expander.complete()?;
    let lists_users = written.get("users").is_some();
    let settings = expanded.decode().map(|settings| GatewayConfig { lists_users, ..settings });
    let settings = settings.and_then(|settings| settings.check().map(|()| settings));
    let settings = settings.map_err(|error| Flaw::at(KEY, error.message()))?;
    Ok((settings, secrets::shown(&expanded, &fields.expander.secrets)))
}

/// A `null` or a repeated name would lift a restriction without a word.
fn check_plain(field: &str, value: &Json) -> Result<(), Flaw> {
    if value.is_null() {
        return Err(Flaw::at(field, "is null; give it a value, or leave it out"));
    }
    let mut seen = HashSet::new();
    for (key, member) in value.members() {
        let field = format!("{field}.{key}");
        if !seen.insert(key) {
            return Err(Flaw::at(field, "is written twice"));
        }
        check_plain(&field, &member)?;
    }
    let mut elements = value.elements().into_iter().enumerate();
    elements.try_for_each(|(at, element)| check_plain(&format!("{field}[{at}]"), &element))
}
