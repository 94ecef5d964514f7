//! One server, in any host's spelling, as [`ClientOptions`].

use std::time::Duration;

use super::env_file;
use super::fields::{Fields, duration};
use super::report::Flaw;
use crate::json::Object;
use crate::options::{Kind, USER_VARIABLE, Written, declared};
use crate::{AllowedTool, ClientOptions, HttpTransport, Json, SecretMap, ServerConfig, ToolOutput};

/// Every other option of a client means the same in a file.
const READ_APART: [&str; 6] = ["name", "config", "transport", "timeout", "tools", "metadata"];
/// These may also stand at the top of a file, for all of its entries.
pub(super) const ON_DEMAND: [&str; 3] = ["lazy", "idleTimeout", "catalogCache"];
/// Only the program knows which callbacks it has, and whether it may print.
const NOT_IN_FILES: [&str; 2] = ["handles", "quiet"];
const TYPE_KEYS: [&str; 3] = ["type", "transport", "transportType"];
const URL_KEYS: [&str; 3] = ["httpUrl", "url", "serverUrl"];
const CLINE_KEYS: [&str; 3] = ["autoApprove", "alwaysAllow", "transportType"];
const UNSUPPORTED: [(&str, &str); 5] = [
    ("sandbox", "a sandbox"),
    ("sandboxEnabled", "a sandbox"),
    ("tcp", "a WebSocket"),
    ("socket", "a Unix socket"),
    ("socketPath", "a Unix socket"),
];

/// The key that an entry stands under, which decides the few things that hosts disagree on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Servers,
    McpServers,
    ContextServers,
}

impl Dialect {
    pub(super) fn under(key: &str) -> Option<Self> {
        match key {
            "servers" => Some(Self::Servers),
            "mcpServers" => Some(Self::McpServers),
            "context_servers" => Some(Self::ContextServers),
            _ => None,
        }
    }
}

/// What the file says for all of its entries.
pub(super) struct Defaults {
    pub(super) dialect: Dialect,
    pub(super) tool_output: Option<ToolOutput>,
    pub(super) timeout: Option<Duration>,
    /// The values of [`ON_DEMAND`], as written.
    pub(super) on_demand: [Option<Json>; 3],
}

pub(super) fn is_turned_off(written: &Json) -> bool {
    let [enabled, disabled] = written.pick(["enabled", "disabled"]).map(Option::unwrap_or_default);
    enabled.as_str() == "false" || disabled.is_true()
}

pub(super) fn read(name: &str, fields: &mut Fields<'_>, defaults: &Defaults) -> Result<ClientOptions, Flaw> {
    if name.is_empty() {
        return Err(Flaw::new("its name is empty"));
    }
    if let Some((key, wanted)) = UNSUPPORTED.iter().find(|(key, _)| fields.has(key)) {
        return Err(unsupported(key, wanted));
    }
    for key in ["enabled", "disabled"] {
        if fields.raw(key).is_some_and(|value| value.decode::<bool>().is_err()) {
            fields.warn(key, "is ignored, because it is neither true nor false");
        }
    }
    // Overlooked, it would have all users share the server.
    let is_misspelt =
        |key: &&str| *key != "perUser" && key.replace(['_', '-'], "").eq_ignore_ascii_case("peruser");
    if let Some(key) = fields.keys().find(is_misspelt) {
        return Err(Flaw::at(key, r#"has no effect; did you mean "perUser"?"#));
    }
    fields.expander.users_left = fields.raw("perUser").is_some_and(Json::is_true).then_some(0);
    settle_on_demand(fields, defaults);
    // These are expanded first and judged last, so that one error names every missing variable.
    let mut written = Object::new();
    for key in declared::names::<ClientOptions>() {
        if !READ_APART.contains(key) && !NOT_IN_FILES.contains(key) {
            written = written.optional(key, fields.json(key)?.as_ref());
        }
    }
    let timeout = fields.number_text("timeout")?;
    let config = connection(fields)?;

    let mut options = typed(&written.finish())?;
    options.name = name.to_owned();
    options.config = config;
    options.user_env_file = fields.user_env_file.take();
    options.metadata = fields.raw("metadata").cloned();
    options.tool_output = options.tool_output.or(defaults.tool_output);
    options.timeout = match timeout {
        Some(text) => duration("timeout", &text, |count| timeout_unit(count, fields, defaults.dialect))?,
        None => defaults.timeout,
    };
    filter(&mut options, fields, defaults.dialect)?;
    fields.expander.complete()?;
    Ok(options)
}

/// Other hosts use two of these keys in their own ways, so a value that is not ours is only warned of.
fn settle_on_demand(fields: &mut Fields<'_>, defaults: &Defaults) {
    for (key, default) in ON_DEMAND.into_iter().zip(&defaults.on_demand) {
        let Some(value) = fields.raw(key).or(default.as_ref()).cloned() else { continue };
        let read = typed(&Object::new().raw(key, &value).finish());
        match read.as_ref().map(ClientOptions::idle_limit) {
            Err(flaw) => fields.warn(key, format_args!("is ignored: {}", flaw.why)),
            Ok(Some(limit)) if limit < Duration::from_millis(100) => {
                fields.warn(key, format_args!("is read as {value} milliseconds, which is very short"));
            }
            Ok(_) => {}
        }
        fields.set(key, read.is_ok().then_some(value));
    }
}

fn typed(written: &Json) -> Result<ClientOptions, Flaw> {
    written.decode().map_err(|error| match error.message().split_once(": ") {
        Some((field, why)) => Flaw::at(field, why),
        None => Flaw::new(error),
    })
}

fn timeout_unit(count: f64, fields: &mut Fields<'_>, dialect: Dialect) -> Duration {
    let cline_key = CLINE_KEYS.into_iter().find(|key| fields.raw(key).is_some());
    let reason = match (dialect, cline_key) {
        (Dialect::ContextServers, _) => return Duration::from_secs(1),
        (Dialect::McpServers, Some(key)) if count > 0.0 => format!("{key:?} marks the entry as Cline's"),
        (Dialect::McpServers, None) if count > 0.0 && count < 1000.0 => "it is below 1000".to_owned(),
        _ => return Duration::from_millis(1),
    };
    fields.warn("timeout", format_args!("read as {count} seconds, because {reason}"));
    Duration::from_secs(1)
}

fn connection(fields: &mut Fields<'_>) -> Result<ServerConfig, Flaw> {
    let stated = stated_transport(fields)?;
    let mut url_keys: Vec<_> = URL_KEYS.into_iter().filter(|key| fields.has(key)).collect();
    if stated == Some(Kind::Sse) {
        url_keys.sort_by_key(|key| *key == "httpUrl");
    }
    match (stated, url_keys.split_first(), fields.has("command")) {
        (Some(Kind::Stdio), _, true) | (None, None, true) => stdio(fields),
        (Some(Kind::Stdio), _, false) => Err(Flaw::at("command", "is needed for a stdio server")),
        (Some(_), None, _) => Err(Flaw::at("url", "is needed for an http or sse server")),
        (None, None, false) if fields.raw("settings").is_some() => {
            Err(Flaw::new(r#"has no "command" or "url": only its editor extension can start it"#))
        }
        (None, None, false) => Err(Flaw::new(r#"has no "command" or "url""#)),
        (_, Some((key, others)), has_command) => {
            for other in others.iter().chain((has_command && stated.is_none()).then_some(&"command")) {
                fields.warn(other, format_args!("is ignored, because {key:?} is there too"));
            }
            let transport = match stated {
                Some(Kind::Sse) => HttpTransport::Sse,
                None if *key != "httpUrl" => HttpTransport::Auto,
                _ => HttpTransport::Http,
            };
            http(fields, key, transport)
        }
    }
}

fn stated_transport(fields: &mut Fields<'_>) -> Result<Option<Kind>, Flaw> {
    let Some(key) = TYPE_KEYS.into_iter().find(|key| fields.has(key)) else { return Ok(None) };
    let word = fields.text(key)?.unwrap_or_default().to_lowercase().replace(['-', '_', ' '], "");
    match &*word {
        "" | "auto" => Ok(None),
        "stdio" | "local" => Ok(Some(Kind::Stdio)),
        "http" | "streamablehttp" => Ok(Some(Kind::Http)),
        "sse" => Ok(Some(Kind::Sse)),
        _ => {
            reject_socket(key, &word)?;
            Err(Flaw::at(key, r#"must be "stdio", "http" or "sse""#))
        }
    }
}

fn stdio(fields: &mut Fields<'_>) -> Result<ServerConfig, Flaw> {
    let command = fields.text("command")?.map(|command| command.trim_matches(' ').to_owned());
    let args = fields.list("args")?;
    let (written, cwd, env_file) = (fields.map("env")?, fields.path("cwd")?, fields.path("envFile")?);
    fields.expander.complete()?;
    let command = command
        .filter(|command| !command.is_empty())
        .ok_or_else(|| Flaw::at("command", "is empty once its variables are expanded"))?;
    if command.contains(char::is_control) {
        return Err(Flaw::at("command", r"has a control character; in a path, write \\ or / for each \"));
    }
    let mut env = SecretMap::default();
    let is_per_user = fields.expander.users_left.is_some();
    match env_file {
        Some(path) if is_per_user && path.to_string_lossy().contains(USER_VARIABLE) => {
            fields.user_env_file = Some(path);
        }
        Some(path) => env.0 = env_file::read(&path)?,
        None => {}
    }
    env.0.retain(|name, _| !written.contains_key(name));
    env.0.extend(written.into_iter().filter_map(|(name, value)| Some((name, value?))));
    Written { command: Some(command), args, env, cwd, ..Written::default() }.try_into().map_err(Flaw::new)
}

fn http(fields: &mut Fields<'_>, key: &str, transport: HttpTransport) -> Result<ServerConfig, Flaw> {
    // A url that expands to nothing is a faulty one, not an absent one.
    let url = fields.text(key)?.unwrap_or_else(|| " ".to_owned());
    let (headers, ca_file) = (fields.map("headers")?, fields.path("caFile")?);
    fields.expander.complete()?;
    reject_socket(key, &url.trim().split(':').next().unwrap_or_default().to_lowercase())?;
    let headers: SecretMap = headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
    let sendable = headers.to_headers().map_err(|error| Flaw::at("headers", error));
    let written =
        Written { url: Some(url), headers, transport: Some(transport), ca_file, ..Written::default() };
    let config = written.try_into().map_err(|error| Flaw::at(key, error))?;
    sendable?;
    if fields.has("headersHelper") {
        fields.warn("headersHelper", r#"is not run; put the headers in "headers""#);
    }
    Ok(config)
}

/// `word` is a transport's name or a URL's scheme.
fn reject_socket(key: &str, word: &str) -> Result<(), Flaw> {
    match word {
        "ws" | "wss" | "websocket" => Err(unsupported(key, "a WebSocket")),
        "unix" | "http+unix" | "pipe" | "socket" => Err(unsupported(key, "a Unix socket")),
        _ => Ok(()),
    }
}

fn unsupported(key: &str, wanted: &str) -> Flaw {
    Flaw::at(key, format_args!("asks for {wanted}, which is not supported"))
}

/// A tool must be on both allow-lists, and on neither list of exclusions.
fn filter(options: &mut ClientOptions, fields: &mut Fields<'_>, dialect: Dialect) -> Result<(), Flaw> {
    // Other hosts keep notes under `tools`.
    if let Some(tools) = fields.raw("tools").filter(|_| dialect == Dialect::Servers) {
        let tools: Vec<AllowedTool> = tools
            .decode()
            .map_err(|_| Flaw::at("tools", "must be an array of names, or of objects with one"))?;
        options.tools = Some(tools).filter(|tools| !matches!(&**tools, [only] if only.name == "*"));
    }
    if let Some(names) = fields.list("includeTools")? {
        match &mut options.tools {
            Some(tools) => tools.retain(|tool| names.contains(&tool.name)),
            None => {
                options.tools =
                    Some(names.into_iter().map(|name| AllowedTool { name, descriptor: None }).collect());
            }
        }
    }
    for key in ["excludeTools", "disabledTools"] {
        options.policy.exclude.extend(fields.list(key)?.unwrap_or_default());
    }
    if let Some(tools) = &mut options.tools {
        tools.retain(|tool| !options.policy.exclude.contains(&tool.name));
    }
    Ok(())
}
