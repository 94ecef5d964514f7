//! Where each host keeps its servers in a file, and those entries in a spelling that `entry` reads.
//! Nothing is expanded here, so the same translation serves loading and importing.

mod claude;
mod codex;
mod gemini;
mod opencode;
pub(super) mod places;
mod switches;
mod tool_rules;
mod zed;

use std::path::PathBuf;

use indexmap::IndexMap;

pub(super) use self::switches::is_server_list;
use super::fields::scalar;
use super::paths::Location;
use super::report::{Flaw, Problem, Severity};
use super::{Loader, keys};
use crate::Json;
use crate::options::guards::off_switch;

/// The key that an entry stands under, which decides the few things that hosts disagree on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Servers,
    McpServers,
    ContextServers,
    Codex,
    Opencode,
}

impl Dialect {
    /// For the lists that need no translation.
    pub(super) fn under(key: &str) -> Option<Self> {
        match key {
            "servers" => Some(Self::Servers),
            "mcpServers" => Some(Self::McpServers),
            "context_servers" => Some(Self::ContextServers),
            _ => None,
        }
    }

    /// Names the field of a flaw as the file does, where the entry was translated.
    pub(super) fn respell(self, mut flaw: Flaw) -> Flaw {
        let renamed = match self {
            // No other header of Codex's can lack a variable.
            Self::Codex if flaw.is_passing && flaw.field.as_deref() == Some("headers.Authorization") => {
                return Flaw { field: Some(codex::BEARER.to_owned()), ..flaw };
            }
            Self::Codex => codex::RENAMED,
            Self::Opencode => opencode::RENAMED,
            _ => &[],
        };
        flaw.field = flaw.field.map(|field| {
            let (key, rest) = field.split_at(field.find(['.', '[']).unwrap_or(field.len()));
            let theirs = renamed.iter().find(|(_, ours)| *ours == key).map_or(key, |(theirs, _)| theirs);
            format!("{theirs}{rest}")
        });
        flaw
    }
}

/// One server, as its file declares it.
pub(super) struct Declared {
    pub(super) name: String,
    pub(super) written: Json,
    pub(super) dialect: Dialect,
    pub(super) is_off: bool,
    /// The workspace, where the file names one for this entry.
    pub(super) project: Option<PathBuf>,
    /// What it lost in translation, or why it is off.
    pub(super) warnings: Vec<Flaw>,
    /// Why it could not be translated.
    pub(super) fault: Option<Flaw>,
}

/// A parsed file, and what has been found wrong with it as a whole.
pub(super) struct Source<'a> {
    pub(super) root: &'a Json,
    pub(super) location: &'a Location,
    pub(super) loader: &'a Loader,
    /// The entries are for another file, and must not depend on today's environment.
    pub(super) is_copied: bool,
    pub(super) problems: &'a mut Vec<Problem>,
}

type Members = IndexMap<String, Json>;

impl Source<'_> {
    /// `None` if the file has no list of servers, not even an empty one.
    pub(super) fn servers(&mut self) -> Result<Option<Vec<Declared>>, Flaw> {
        let mut lists = Vec::new();
        for (key, value) in present(self.root) {
            match (&*key, Dialect::under(&key)) {
                (_, Some(dialect)) => lists.push(self.list(&key, &value, dialect)),
                ("mcp_servers", _) => lists.push(codex::servers(self, &key, &value)),
                ("mcp", _) => lists.extend(opencode::servers(self, &value)),
                ("mcp.servers", _) => lists.push(self.list(&key, &value, Dialect::Servers)),
                _ => self.warn_all(keys::astray_at_top(&key, &value)),
            }
        }
        let mut servers = (!lists.is_empty()).then(|| lists.into_iter().flatten().collect::<Vec<_>>());
        if let Some(local) = claude::project_servers(self) {
            let servers = servers.get_or_insert_default();
            servers.retain(|general| local.iter().all(|own| own.name != general.name));
            servers.extend(local);
        }
        if let Some(servers) = &mut servers {
            gemini::brace_variables(self.location, servers);
            switches::apply(self, servers)?;
            zed::warn_of_rules(self.root, servers);
        }
        Ok(servers)
    }

    fn list(&mut self, key: &str, list: &Json, dialect: Dialect) -> Vec<Declared> {
        if !list.is_object() && !list.is_array() {
            self.note(Severity::Error, None, Flaw::at(key, "must be an object or an array of servers"));
        }
        let mut named = Vec::new();
        for (index, written) in list.elements().into_iter().enumerate() {
            match inner_name(&written) {
                Some(name) => named.push((name, written)),
                None if off_switch(&written).is_some() => {}
                None => {
                    let flaw = Flaw::at(format!("{key}[{index}]"), r#"must be an object with a "name""#);
                    self.note(Severity::Error, None, flaw);
                }
            }
        }
        let mut keyed = Members::new();
        for (key, written) in list.members() {
            if keyed.insert(key.clone(), written).is_some() {
                self.note(Severity::Warning, Some(&key), Flaw::new("is written twice; the last is used"));
            }
        }
        named.extend(keyed.into_iter().map(|(key, written)| {
            (inner_name(&written).filter(|_| dialect == Dialect::Servers).unwrap_or(key), written)
        }));
        named.into_iter().map(|(name, written)| Declared::new(name, written, dialect)).collect()
    }

    fn note(&mut self, severity: Severity, server: Option<&str>, flaw: Flaw) {
        self.problems.push(flaw.problem(severity, &self.location.file, server));
    }

    fn warn_all(&mut self, flaws: impl IntoIterator<Item = Flaw>) {
        flaws.into_iter().for_each(|flaw| self.note(Severity::Warning, None, flaw));
    }

    fn is_set(&self, variable: &str) -> bool {
        self.loader.variable(variable).is_some_and(|value| !value.is_empty())
    }
}

impl Declared {
    pub(super) fn new(name: String, written: Json, dialect: Dialect) -> Self {
        let switch = off_switch(&written);
        let is_off = switch.is_some();
        let misspelt = switch.filter(|key| !matches!(&**key, "enabled" | "disabled"));
        let why = r#"is not a known key, and is read as "enabled": false"#;
        let warnings = misspelt.map(|key| Flaw::at(key, why)).into_iter().collect();
        Self { name, written, dialect, is_off, project: None, warnings, fault: None }
    }

    /// Lets `translate` rewrite the entry's members, and add warnings.
    fn translate(&mut self, translate: impl FnOnce(&mut Members, &mut Vec<Flaw>) -> Result<(), Flaw>) {
        if self.written.is_object() {
            let (mut members, mut warnings) = (present(&self.written).collect(), Vec::new());
            self.fault = translate(&mut members, &mut warnings).err();
            self.warnings.extend(warnings.into_iter().filter(|_| !self.is_off));
            self.written = Json::object(members);
        }
    }
}

fn present(object: &Json) -> impl Iterator<Item = (String, Json)> + use<> {
    object.members().into_iter().filter(|(_, value)| !value.is_null())
}

pub(super) fn inner_name(written: &Json) -> Option<String> {
    scalar(&written.get("name")?).filter(|name| !name.is_empty())
}

/// Moves each member from a host's key to ours.
fn rename(members: &mut Members, renamed: &[(&str, &str)]) {
    for (theirs, ours) in renamed {
        if let Some(value) = members.shift_remove(*theirs) {
            members.insert((*ours).to_owned(), value);
        }
    }
}

/// The same value, with every string in it changed. Names stay.
pub(super) fn map_strings(value: &Json, change: &mut impl FnMut(&str) -> String) -> Json {
    if value.is_object() {
        let members = value.members().into_iter();
        Json::object(members.map(|(key, member)| (key, map_strings(&member, change))).collect::<Vec<_>>())
    } else if value.is_array() {
        Json::array(value.elements().iter().map(|element| map_strings(element, change)).collect::<Vec<_>>())
    } else {
        value.text().map_or_else(|| value.clone(), |text| Json::of(&change(&text)))
    }
}

/// Text that expands to itself.
pub(super) fn literal(text: &str) -> String {
    text.replace("${", "$${")
}
