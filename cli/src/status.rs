//! `status`: starts every server and says how each one fared.

use console::style;
use futures_util::future::join_all;
use indusagi_mcp::config::EntryState;
use indusagi_mcp::{CallOptions, Client, Error, ErrorCode, Handshake, Json, ServerConfig, State};
use serde::Serialize;

use crate::config::reason;
use crate::failure::{Done, Failure};
use crate::output::{self, continued, line, plain};
use crate::session::{Session, warn_of_unmatched};
use crate::table::table;

const STDERR_LINES: usize = 10;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    name: String,
    state: &'static str,
    transport: Option<&'static str>,
    protocol_version: Option<String>,
    server_info: Option<Json>,
    startup_ms: Option<u128>,
    tool_count: Option<usize>,
    resource_count: Option<usize>,
    prompt_count: Option<usize>,
    error: Option<Error>,
    advice: Option<&'static str>,
    /// What the config's reader had to say about its entry.
    warnings: Vec<String>,
}

pub(crate) async fn run(session: &Session<'_>) -> Done {
    session.start_all().await;
    let clients = session.pool.members();
    let mut rows = join_all(clients.iter().map(|client| examine(client, session))).await;
    if !session.options.tools.is_empty() {
        warn_of_unmatched(&session.pool, session.options).await;
        let catalog = session.pool.tools().await;
        for row in &mut rows {
            let kept = catalog.iter().filter(|tool| tool.client().name() == row.name).count();
            row.tool_count = row.tool_count.map(|_| kept);
        }
    }
    for entry in &session.selection.report.entries {
        if entry.state == EntryState::Disabled && rows.iter().all(|row| row.name != entry.name) {
            rows.push(Row { name: entry.name.clone(), state: "off", ..Row::default() });
        }
    }
    for warning in session.selection.warnings() {
        match rows.iter_mut().find(|row| warning.server.as_ref() == Some(&row.name)) {
            Some(row) => row.warnings.push(reason(warning).to_owned()),
            // With `--verbose` it has been printed.
            None if session.options.verbose => {}
            None => output::warning(warning),
        }
    }
    if session.options.json {
        output::print_json(&Json::of(&rows))?;
    } else {
        let headings = ["SERVER", "STATE", "TRANSPORT", "REVISION", "START", "TOOLS", "RESOURCES", "PROMPTS"];
        let table = table(headings, &rows.iter().map(cells).collect::<Vec<_>>());
        let paragraphs = rows.iter().filter_map(diagnosis).chain(rows.iter().filter_map(warnings));
        output::print(paragraphs.fold(table, |all, one| format!("{all}\n\n{one}")))?;
    }
    if rows.iter().any(|row| row.error.is_some()) { Err(Failure::Reported) } else { session.verdict(&[]) }
}

async fn examine(client: &Client, session: &Session<'_>) -> Row {
    let mut row = Row { name: client.name().to_owned(), error: client.failure(), ..Row::default() };
    row.transport = match client.options().config {
        ServerConfig::Stdio(_) => Some("stdio"),
        ServerConfig::Http(_) => Some("http"),
        _ => None,
    };
    row.startup_ms = row.transport.and(session.screen.started_in(client.name())).map(|time| time.as_millis());
    if let Some(Handshake { protocol_version, server_info, transport, .. }) = client.handshake() {
        row.transport = Some(transport);
        row.protocol_version = Some(protocol_version.to_string());
        row.server_info = Some(server_info);
        let call = CallOptions::default();
        let lists =
            tokio::join!(client.list_tools(&call), client.list_resources(&call), client.list_prompts(&call));
        [row.tool_count, row.resource_count, row.prompt_count] =
            [("tools", lists.0), ("resources", lists.1), ("prompts", lists.2)].map(|(what, list)| {
                let list = list.map_err(|error| error.context(format_args!("listing its {what} failed")));
                list.map(|list| list.len()).map_err(|error| _ = row.error.get_or_insert(error)).ok()
            });
    }
    row.state = match (&row.error, client.state()) {
        (Some(_), _) => "failed",
        (None, State::Dormant) => "dormant",
        (None, _) => "ready",
    };
    row.startup_ms = row.startup_ms.filter(|_| row.state != "dormant");
    row.advice = row.error.as_ref().map(|error| advice(error, client));
    row
}

fn advice(error: &Error, client: &Client) -> &'static str {
    let details = error.details().cloned().unwrap_or_default();
    let [status, exit_code, signal, cause] = details.pick(["status", "exitCode", "signal", "cause"]);
    let cause = plain(cause);
    let config = &client.options().config;
    let has_header = matches!(config, ServerConfig::Http(http)
        if http.headers.0.keys().any(|name| name.eq_ignore_ascii_case("authorization")));
    match (error.code(), config, &*plain(status)) {
        (ErrorCode::ConfigError, ..) => "correct the entry; `indusagi-mcp config` shows how it was read",
        _ if cause == "cwd" => "set the entry's cwd to a folder that exists and that you can enter",
        _ if cause == "env" => "correct the names in the entry's env",
        _ if cause == "framing" => {
            "a version or an option of the server that writes one message on each line"
        }
        (ErrorCode::Timeout, ..) => "a longer --timeout, and --verbose to see what the server is doing",
        (_, _, "401" | "403") if has_header => "check the token in its Authorization header",
        (_, _, "401" | "403") => "sign in with `indusagi-mcp login`, or give it the header that it expects",
        (_, _, "404" | "405" | "200") => "check the URL's path, which often ends in /mcp or /sse",
        _ if exit_code.is_some() || signal.is_some() => "run its command by hand, with the same env and cwd",
        (ErrorCode::ConnectionFailed, ServerConfig::Http(_), "") => {
            "check that the server is running at that address, and any proxy or certificate settings"
        }
        (ErrorCode::ConnectionFailed, ServerConfig::Stdio(_), _) => {
            "check that the command is installed and is an MCP server; a full path rules out PATH"
        }
        _ => "--verbose, and the server's own log",
    }
}

fn cells(row: &Row) -> [String; 8] {
    fn cell(value: Option<impl ToString>) -> String {
        value.map_or_else(|| "-".to_owned(), |value| value.to_string())
    }
    let state = match row.state {
        "ready" => style(row.state).green(),
        "failed" => style(row.state).red(),
        _ => style(row.state).dim(),
    };
    [
        line(&row.name),
        state.to_string(),
        cell(row.transport),
        cell(row.protocol_version.as_ref()),
        cell(row.startup_ms.map(|millis| format!("{millis} ms"))),
        cell(row.tool_count),
        cell(row.resource_count),
        cell(row.prompt_count),
    ]
}

fn warnings(row: &Row) -> Option<String> {
    let name = style(format!("{}:", line(&row.name))).yellow().bold();
    let lines: Vec<_> = row.warnings.iter().map(|why| format!("{name} warning: {}", line(why))).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

fn diagnosis(row: &Row) -> Option<String> {
    let error = row.error.as_ref()?;
    let stderr = plain(error.details().and_then(|details| details.get("stderr")));
    // The message ends by quoting the end of stderr, which is set out below instead.
    let mut quotes = error.message().match_indices(": ").map(|(at, _)| error.message().split_at(at));
    let cause =
        quotes.find(|(_, quote)| stderr.ends_with(&quote[2..])).map_or(error.message(), |(cause, _)| cause);
    let cause = cause.trim_start_matches(&format!("failed to connect to server {:?}: ", row.name));
    let cause = cause.trim_start_matches(&format!("server {:?} ", row.name));
    let mut lines =
        vec![format!("{} {}", style(format!("{}:", line(&row.name))).red().bold(), continued(cause))];
    let said: Vec<_> = stderr.lines().collect();
    for text in said.iter().skip(said.len().saturating_sub(STDERR_LINES)) {
        lines.push(format!("  {} {}", style("stderr|").dim(), output::block(text)));
    }
    lines.extend(row.advice.iter().map(|advice| format!("  {} {advice}", style("try:").bold())));
    Some(lines.join("\n"))
}
