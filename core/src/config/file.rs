//! One file: finds the servers under whichever key its host uses, and reports on each.

use std::cell::Cell;
use std::collections::HashMap;
use std::time::Duration;

use super::entry::{self, Defaults, Dialect};
use super::expand::{Expander, Scope};
use super::fields::{Fields, duration, scalar};
use super::paths::Location;
use super::report::{Entry, EntryState, Flaw, Input, Report, Severity};
use super::{Loader, gateway, syntax};
use crate::{Json, secrets};

const NO_SERVERS: &str = r#"missing "servers" field ("mcpServers" and "context_servers" are read too)"#;

pub(super) fn read(location: &Location, loader: &Loader, report: &mut Report) {
    report.files.push(location.file.clone());
    let problem = |flaw: Flaw| flaw.problem(Severity::Error, &location.file, None);
    let mut text = String::new();
    let parsed = syntax::read_text(&location.file).and_then(|read| {
        text = read;
        syntax::parse(&text)
    });
    let root = match parsed.map_err(problem) {
        Ok(root) => root,
        Err(problem) => {
            report.gateway.note_unread(&problem, &text);
            return report.problems.push(problem);
        }
    };
    let (workspace, declared) = (&location.workspace, declared_inputs(&root));
    let scope = Scope { loader, workspace, declared, bytes_added: Cell::new(0) };
    report.gateway.read(&root, &scope, &location.file);
    if let Err(flaw) = read_servers(&root, &scope, location, report) {
        report.problems.push(problem(flaw));
    }
}

fn read_servers(
    root: &Json,
    scope: &Scope<'_>,
    location: &Location,
    report: &mut Report,
) -> Result<(), Flaw> {
    let lists: Vec<_> = (root.members().into_iter())
        .filter_map(|(key, list)| Some((Dialect::under(&key)?, key, list)))
        .filter(|(_, _, list)| !list.is_null())
        .collect();
    if lists.is_empty() && root.get(gateway::KEY).is_none_or(|settings| settings.is_null()) {
        return Err(Flaw::new(NO_SERVERS));
    }
    for (dialect, key, list) in lists {
        let defaults = defaults(root, dialect)?;
        let mut fail = |flaw: Flaw| report.problems.push(flaw.problem(Severity::Error, &location.file, None));
        if !list.is_object() && !list.is_array() {
            fail(Flaw::at(&key, "must be an object or an array of servers"));
        }
        let mut named = Vec::new();
        for (index, written) in list.elements().into_iter().enumerate() {
            match inner_name(&written) {
                Some(name) => named.push((name, written)),
                None if entry::is_turned_off(&written) => {}
                None => fail(Flaw::at(format!("{key}[{index}]"), r#"must be an object with a "name""#)),
            }
        }
        let mut keyed = indexmap::IndexMap::new();
        for (key, written) in list.members() {
            if keyed.insert(key.clone(), written).is_some() {
                let flaw = Flaw::new("is written twice; the last is used");
                report.problems.push(flaw.problem(Severity::Warning, &location.file, Some(&key)));
            }
        }
        named.extend(keyed.into_iter().map(|(key, written)| {
            (inner_name(&written).filter(|_| dialect == Dialect::Servers).unwrap_or(key), written)
        }));
        for (name, written) in named {
            read_entry(name, &written, &defaults, scope, location, report);
        }
    }
    Ok(())
}

fn read_entry(
    name: String,
    written: &Json,
    defaults: &Defaults,
    scope: &Scope<'_>,
    location: &Location,
    report: &mut Report,
) {
    let (file, state) = (location.file.clone(), EntryState::Disabled);
    let mut entry = Entry { name, file, state, options: None, masked: None, missing_inputs: Vec::new() };
    if !entry::is_turned_off(written) {
        let mut fields = Fields::new(written, Expander::new(scope));
        let problem = |flaw: Flaw, severity| flaw.problem(severity, &entry.file, Some(&entry.name));
        let result = if written.is_object() {
            entry::read(&entry.name, &mut fields, defaults)
        } else {
            Err(Flaw::new(r#"must be an object with a "command" or a "url""#))
        };
        match result {
            Ok(options) => {
                report
                    .problems
                    .extend(fields.warnings.drain(..).map(|flaw| problem(flaw, Severity::Warning)));
                entry.state = EntryState::Loaded;
                entry.masked = Some(secrets::shown(&Json::of(&options), &fields.expander.secrets));
                entry.options = Some(options);
            }
            Err(flaw) => {
                report.problems.push(problem(flaw, Severity::Error));
                entry.state = EntryState::Failed;
                entry.missing_inputs = fields.expander.missing_inputs();
            }
        }
    }
    report.entries.push(entry);
}

fn inner_name(written: &Json) -> Option<String> {
    scalar(&written.get("name")?).filter(|name| !name.is_empty())
}

fn defaults(root: &Json, dialect: Dialect) -> Result<Defaults, Flaw> {
    let setting = |key| root.get(key).filter(|value| !value.is_null());
    let tool_output = setting("toolOutput").map(|value| value.decode()).transpose();
    let tool_output = tool_output.map_err(|_| Flaw::at("toolOutput", r#"must be "preview" or "full""#))?;
    let key = "context_server_timeout";
    let timeout = match setting(key).filter(|_| dialect == Dialect::ContextServers) {
        Some(seconds) => duration(key, &scalar(&seconds).unwrap_or_default(), |_| Duration::from_secs(1))?,
        None => None,
    };
    Ok(Defaults { dialect, tool_output, timeout, on_demand: entry::ON_DEMAND.map(setting) })
}

fn declared_inputs(root: &Json) -> HashMap<String, (Input, Option<String>)> {
    let inputs = root.get("inputs").unwrap_or_default().elements();
    let declare = |written: &Json| {
        let input: Input = written.decode().ok()?;
        Some((input.id.clone(), (input, written.get("default").as_ref().and_then(scalar))))
    };
    inputs.iter().filter_map(declare).collect()
}
