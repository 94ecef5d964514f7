//! One file: reads each server that it declares, and reports on it.

use std::time::Duration;

use super::entry::{self, Defaults};
use super::expand::{Expander, Scope};
use super::fields::{Fields, duration, scalar};
use super::hosts::{Declared, Dialect, Source};
use super::paths::Location;
use super::report::{Entry, EntryState, Flaw, Report, Severity};
use super::{Loader, gateway, syntax};
use crate::{ClientOptions, Json, secrets};

pub(super) const NO_SERVERS: &str =
    r#"missing "servers" field ("mcpServers", "context_servers", "mcp_servers" and "mcp" are read too)"#;

pub(super) fn read(location: &Location, loader: &Loader, report: &mut Report) {
    report.files.push(location.file.clone());
    let problem = |flaw: Flaw| flaw.problem(Severity::Error, &location.file, None);
    let mut text = String::new();
    let parsed = syntax::read_text(&location.file).and_then(|read| {
        text = read;
        syntax::parse_file(&location.file, &text)
    });
    let root = match parsed.map_err(problem) {
        Ok(root) => root,
        Err(problem) => {
            report.gateway.note_unread(&problem, &text);
            return report.problems.push(problem);
        }
    };
    let scope = Scope::new(&root, loader, &location.workspace);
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
    let (loader, problems) = (scope.loader, &mut report.problems);
    let Some(servers) = (Source { root, location, loader, is_copied: false, problems }).servers()? else {
        let has_gateway = root.get(gateway::KEY).is_some_and(|settings| !settings.is_null());
        return if has_gateway { Ok(()) } else { Err(Flaw::new(NO_SERVERS)) };
    };
    let defaults = defaults(root, &servers)?;
    for server in &servers {
        read_entry(server, &defaults, scope, location, report);
    }
    Ok(())
}

/// The options of a server, whether or not it is off, and its members as they were understood.
pub(super) fn interpret<'a>(
    server: &'a Declared,
    defaults: &Defaults,
    scope: &'a Scope<'a>,
) -> (Result<ClientOptions, Flaw>, Fields<'a>) {
    let mut expander = Expander::new(scope);
    expander.workspace = server.project.as_deref().unwrap_or(scope.workspace);
    let mut fields = Fields::new(&server.written, server.dialect, expander);
    let result = match &server.fault {
        Some(fault) => Err(fault.clone()),
        None if server.written.is_object() => entry::read(&server.name, &mut fields, defaults),
        None => Err(Flaw::new(r#"must be an object with a "command" or a "url""#)),
    };
    (result.map_err(|flaw| server.dialect.respell(flaw)), fields)
}

fn read_entry(
    server: &Declared,
    defaults: &Defaults,
    scope: &Scope<'_>,
    location: &Location,
    report: &mut Report,
) {
    let (name, file, state) = (server.name.clone(), location.file.clone(), EntryState::Disabled);
    let mut entry = Entry { name, file, state, options: None, masked: None, missing_inputs: Vec::new() };
    let problem = |flaw: Flaw, severity| flaw.problem(severity, &location.file, Some(&server.name));
    let mut warnings = server.warnings.clone();
    if !server.is_off {
        let (result, fields) = interpret(server, defaults, scope);
        match result {
            Ok(options) => {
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
        warnings.extend(fields.warnings.into_iter().map(|flaw| server.dialect.respell(flaw)));
    }
    report.problems.extend(warnings.into_iter().map(|flaw| problem(flaw, Severity::Warning)));
    report.entries.push(entry);
}

pub(super) fn defaults(root: &Json, servers: &[Declared]) -> Result<Defaults, Flaw> {
    let setting = |key| root.get(key).filter(|value| !value.is_null());
    let tool_output = setting("toolOutput").map(|value| value.decode()).transpose();
    let tool_output = tool_output.map_err(|_| Flaw::at("toolOutput", r#"must be "preview" or "full""#))?;
    let key = "context_server_timeout";
    let is_zeds = servers.iter().any(|server| server.dialect == Dialect::ContextServers);
    let zed_timeout = match setting(key).filter(|_| is_zeds) {
        Some(seconds) => duration(key, &scalar(&seconds).unwrap_or_default(), |_| Duration::from_secs(1))?,
        None => None,
    };
    Ok(Defaults { tool_output, zed_timeout, on_demand: entry::ON_DEMAND.map(setting) })
}
