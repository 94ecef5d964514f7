//! `config`: what was loaded, from where, and how it was understood. Only masked options are shown.

use console::style;
use indusagi_mcp::config::{Entry, EntryState, Problem, Report, Severity};
use indusagi_mcp::json::Object;
use indusagi_mcp::{Error, Json};

use crate::failure::{Done, Failure};
use crate::options::{Options, Target};
use crate::output::{self, line, plain};
use crate::selection::{Selection, no_servers};

pub(crate) fn run(options: &Options, target: &Target) -> Done {
    let Selection { mut report, servers } = Selection::read(options, target)?;
    if report.files.is_empty() && !servers.is_empty() {
        return Err(Failure::misuse("config shows files; for a URL or a command, use status"));
    }
    let fault = report.gateway().err().filter(|_| report.has_gateway_key());
    if options.json {
        report.entries.iter_mut().for_each(|entry| entry.options = None);
        let gateway = Object::new().optional("settings", report.masked_gateway());
        let gateway =
            gateway.optional("error", fault.as_ref().map(|fault| Json::of(fault.message())).as_ref());
        let gateway = report.has_gateway_key().then(|| gateway.finish());
        output::print_json(
            &Object::new().extend(&Json::of(&report)).optional("gateway", gateway.as_ref()).finish(),
        )?;
    } else if report.files.is_empty() {
        return Err(Failure::Misuse(no_servers()));
    } else {
        output::print(describe(&report, fault.as_ref()))?;
    }
    if report.errors().next().is_some() || fault.is_some() { Err(Failure::Reported) } else { Ok(()) }
}

fn describe(report: &Report, gateway_fault: Option<&Error>) -> String {
    let mut lines = Vec::new();
    for file in &report.files {
        lines.push(style(line(&file.to_string_lossy())).bold().to_string());
        let problems = |server: Option<&String>| {
            let own = report.problems.iter().filter(|one| one.file == *file && one.server.as_ref() == server);
            own.map(describe_problem).collect::<Vec<_>>()
        };
        lines.extend(problems(None).iter().map(|text| format!("  {text}")));
        for entry in report.entries.iter().filter(|entry| entry.file == *file) {
            lines.extend(describe_entry(entry));
            lines.extend(problems(Some(&entry.name)).iter().map(|text| format!("    {text}")));
            let inputs = entry.missing_inputs.iter();
            lines.extend(inputs.map(|input| format!("    try: --input {}=VALUE", line(&input.id))));
        }
    }
    lines.extend(report.has_gateway_key().then(|| style("gateway").bold().to_string()));
    for (key, value) in report.masked_gateway().into_iter().flat_map(Json::members) {
        lines.push(format!("  {}  {}", style(key).dim(), line(&plain(Some(value)))));
    }
    lines.extend(gateway_fault.map(|fault| format!("  {} {}", style("error:").red(), line(fault.message()))));
    lines.join("\n")
}

fn describe_entry(entry: &Entry) -> Vec<String> {
    let state = match entry.state {
        EntryState::Loaded => style("loaded").green(),
        EntryState::Disabled => style("off").dim(),
        _ => style("failed").red(),
    };
    let mut lines = vec![format!("  {}  {state}", style(line(&entry.name)).cyan())];
    let Some(masked) = &entry.masked else { return lines };
    let config = masked.get("config").unwrap_or_default();
    let transport = if config.get("command").is_some() { "stdio" } else { "auto" };
    let members = Object::new()
        .raw("transport", &config.get("transport").unwrap_or_else(|| Json::of(transport)))
        .extend(&Object::without(&config, &["transport"]).finish())
        .extend(&Object::without(masked, &["name", "config"]).finish())
        .finish()
        .members();
    let width = members.iter().map(|(key, _)| key.len()).max().unwrap_or(0);
    lines.extend(members.into_iter().map(|(key, value)| {
        let text = match value.decode::<f64>() {
            Ok(millis) if key.to_lowercase().ends_with("timeout") => format!("{} s", millis / 1000.0),
            _ => line(&plain(Some(value))),
        };
        format!("    {}  {text}", style(format!("{key:width$}")).dim())
    }));
    lines
}

/// A problem's message without the file and the server.
pub(crate) fn reason(problem: &Problem) -> &str {
    let place = match &problem.server {
        Some(server) => format!("{}: server {server:?}: ", problem.file.display()),
        None => format!("{}: ", problem.file.display()),
    };
    problem.message.split_once(&place).map_or(&*problem.message, |(_, why)| why)
}

fn describe_problem(problem: &Problem) -> String {
    let label = match problem.severity {
        Severity::Error => style("error:").red(),
        _ => style("warning:").yellow(),
    };
    format!("{label} {}", line(reason(problem)))
}
