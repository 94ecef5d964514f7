//! One server, in any host's spelling, as [`ClientOptions`].

use std::time::Duration;

use super::fields::{Fields, as_millis, duration, scalar};
use super::hosts::Dialect;
use super::report::Flaw;
use super::{env_file, keys};
use crate::json::Object;
use crate::options::{Kind, USER_VARIABLE, Written, declared};
use crate::secrets::Secrets;
use crate::{AllowedTool, ClientOptions, HttpTransport, Json, SecretMap, ServerConfig, ToolOutput};

/// Every other option of a client means the same in a file.
const READ_APART: [&str; 7] = ["name", "config", "transport", "timeout", "tools", "metadata", "enabled"];
/// These may also stand at the top of a file, for all of its entries.
pub(super) const ON_DEMAND: [&str; 3] = ["lazy", "idleTimeout", "catalogCache"];
/// Only the program knows which callbacks it has, and whether it may print.
const NOT_IN_FILES: [&str; 2] = ["handles", "quiet"];
const TYPE_KEYS: [&str; 3] = ["type", "transport", "transportType"];
const URL_KEYS: [&str; 3] = ["httpUrl", "url", "serverUrl"];
const STDIO_KEYS: [&str; 4] = ["args", "env", "cwd", "envFile"];
const HTTP_KEYS: [&str; 2] = ["headers", "caFile"];
const EXCLUSION_KEYS: [&str; 2] = ["excludeTools", "disabledTools"];
pub(super) const CLINE_KEYS: [&str; 3] = ["autoApprove", "alwaysAllow", "transportType"];
const UNSUPPORTED: [(&str, &str); 5] = [
    ("sandbox", "a sandbox"),
    ("sandboxEnabled", "a sandbox"),
    ("tcp", "a WebSocket"),
    ("socket", "a Unix socket"),
    ("socketPath", "a Unix socket"),
];

/// What the file says for all of its entries.
#[derive(Default)]
pub(super) struct Defaults {
    pub(super) tool_output: Option<ToolOutput>,
    pub(super) zed_timeout: Option<Duration>,
    /// The values of [`ON_DEMAND`], as written.
    pub(super) on_demand: [Option<Json>; 3],
}

/// The keys of an entry that are not those of a client's options.
pub(super) fn other_keys() -> impl Iterator<Item = &'static str> {
    let groups: [&[&str]; 6] = [&TYPE_KEYS, &URL_KEYS, &STDIO_KEYS, &HTTP_KEYS, &EXCLUSION_KEYS, &CLINE_KEYS];
    let others = ["command", "disabled", "includeTools"].into_iter().chain(UNSUPPORTED.map(|(key, _)| key));
    groups.into_iter().flatten().copied().chain(others)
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
    keys::settle(fields)?;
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
        Some(text) => duration("timeout", &text, |count| timeout_unit(count, fields))?,
        None => defaults.zed_timeout.filter(|_| fields.dialect == Dialect::ContextServers),
    };
    filter(&mut options, fields)?;
    fields.expander.complete()?;
    // Once they are expanded, nothing else says which parts of an argument or a URL are secret.
    fields.expander.secrets.extend(options.mask.0.iter().cloned());
    let known = Secrets::of(&options.config);
    let is_known =
        |secret: &String| known.covers(secret) || Json::of(&options.oauth).as_str().contains(secret);
    options.mask.0 = fields.expander.secrets.iter().filter(|secret| !is_known(secret)).cloned().collect();
    Ok(options)
}

/// An entry that has been [`read`], as it is written under `servers` in a file with no defaults.
pub(super) fn as_ours(fields: &mut Fields<'_>, defaults: &Defaults, is_off: bool) -> Json {
    let timeout = match fields.raw("timeout").and_then(scalar) {
        Some(text) => duration("timeout", &text, |count| timeout_unit(count, fields)).ok().flatten(),
        None => defaults.zed_timeout.filter(|_| fields.dialect == Dialect::ContextServers),
    };
    timeout.into_iter().for_each(|timeout| fields.set("timeout", Some(as_millis(timeout))));
    if fields.raw("toolOutput").is_none() {
        fields.set("toolOutput", defaults.tool_output.as_ref().map(Json::of));
    }
    let url_keys: Vec<_> = URL_KEYS.into_iter().filter(|key| fields.has(key)).collect();
    let stated = match (stated_transport(fields), &*url_keys) {
        (Ok(None), ["httpUrl"]) | (Ok(Some(Kind::Http)), [_]) => Some(Some("http")),
        (Ok(Some(Kind::Sse)), [_]) => Some(Some("sse")),
        (Ok(None), _) | (Ok(Some(Kind::Stdio)), []) => Some(None),
        _ => None,
    };
    if let Some(stated) = stated {
        TYPE_KEYS.into_iter().for_each(|key| fields.set(key, None));
        fields.set("type", stated.map(Json::of));
    }
    let members = fields.members().filter(|(key, value)| {
        let is_empty =
            keys::is_blank(value) && STDIO_KEYS.iter().chain(&HTTP_KEYS).chain(&URL_KEYS).any(|it| it == key);
        !is_empty && !matches!(*key, "enabled" | "disabled") && !keys::is_left_behind(key, fields.dialect)
    });
    let members = members.map(|(key, value)| (if url_keys == [key] { "url" } else { key }, value.clone()));
    Json::object(members.chain(is_off.then(|| ("enabled", Json::of(&false)))))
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

fn timeout_unit(count: f64, fields: &mut Fields<'_>) -> Duration {
    let cline_key = CLINE_KEYS.into_iter().find(|key| fields.raw(key).is_some());
    let reason = match (fields.dialect, cline_key) {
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
    warn_of_unused(fields, &HTTP_KEYS, "command");
    fields.expand_home();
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
    if !fields.has("command") {
        warn_of_unused(fields, &STDIO_KEYS, "url");
    }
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
    Ok(config)
}

fn warn_of_unused(fields: &mut Fields<'_>, unused: &[&str], reached_by: &str) {
    for key in unused {
        if fields.raw(key).is_some_and(|value| !keys::is_blank(value)) {
            fields.warn(key, format_args!("has no effect on a server with a {reached_by}"));
        }
    }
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
fn filter(options: &mut ClientOptions, fields: &mut Fields<'_>) -> Result<(), Flaw> {
    // Other hosts keep notes under `tools`.
    if let Some(tools) = fields.raw("tools").filter(|_| fields.dialect == Dialect::Servers) {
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
    for key in EXCLUSION_KEYS {
        options.policy.exclude.extend(fields.list(key)?.unwrap_or_default());
    }
    if let Some(tools) = &mut options.tools {
        tools.retain(|tool| !options.policy.exclude.contains(&tool.name));
    }
    Ok(())
}
