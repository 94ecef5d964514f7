//! Which servers a command works on: those of the config files, or the one on the command line.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indusagi_mcp::auth::Store;
use indusagi_mcp::config::{self, EntryState, Loader, Problem, Report, Severity};
use indusagi_mcp::gateway::Gateway;
use indusagi_mcp::{ClientOptions, ConfigWatch, Error, ErrorCode, HttpConfig, ServerConfig, StdioConfig};

use crate::failure::{Done, Failure, suggest};
use crate::options::{Options, Target};
use crate::output;

pub(crate) struct Selection {
    /// What the files say about the chosen servers. It is empty for a server on the command line.
    pub(crate) report: Report,
    /// One for each name. An entry that failed to load is here too, and fails when it is started.
    pub(crate) servers: Vec<ClientOptions>,
}

impl Selection {
    /// Reads the servers without judging them. Most commands want [`Selection::usable`].
    pub(crate) fn read(options: &Options, target: &Target) -> Done<Self> {
        let (urls, names): (Vec<&str>, Vec<&str>) =
            options.server.iter().chain(&target.server).map(String::as_str).partition(|name| is_url(name));
        let (more_urls, paths): (Vec<_>, Vec<_>) =
            options.mcp.iter().partition(|path| path.to_str().is_some_and(is_url));
        let mut direct = Vec::new();
        for url in urls.into_iter().chain(more_urls.into_iter().filter_map(|url| url.to_str())) {
            direct.push(at_url(url, &options.header)?);
        }
        if let Some(words) = &options.server_command {
            direct.push(from_words(words, &options.header)?);
        }
        if !options.header.is_empty() && !direct.iter().any(|one| matches!(one.config, ServerConfig::Http(_)))
        {
            return Err(Failure::misuse(
                "--header needs a server given as a URL; in a config, use \"headers\"",
            ));
        }
        let mut selection = match direct.len() {
            0 => Self::from_files(&paths, &names, options)?,
            1 if paths.is_empty() && names.is_empty() => Self { report: Report::default(), servers: direct },
            _ => return Err(Failure::misuse("give config files, or one URL, or one command after --")),
        };
        selection.servers.iter_mut().for_each(|server| adjust(server, options.timeout));
        Ok(selection)
    }

    /// Also tells of files that could not be read, and fails if that leaves no server.
    pub(crate) fn usable(options: &Options, target: &Target) -> Done<Self> {
        let selection = Self::read(options, target)?;
        selection
            .warnings()
            .filter(|_| options.verbose || selection.servers.is_empty())
            .for_each(output::warning);
        let mut unread: Vec<_> = selection.unread().collect();
        let fatal = selection.servers.is_empty().then(|| unread.pop().map_or_else(no_servers, Error::from));
        unread.into_iter().for_each(|problem| output::failure(&problem.into(), options.json));
        fatal.map_or(Ok(selection), |error| Err(Failure::Misuse(error)))
    }

    /// As [`Self::usable`], but the servers must come from files, which may have none yet.
    pub(crate) fn watchable(options: &Options) -> Done<Self> {
        let selection = Self::read(options, &Target::default())?;
        if selection.report.files.is_empty() && !selection.servers.is_empty() {
            return Err(Failure::misuse("--watch needs config files, not a URL or a command"));
        }
        let is_blank = selection.servers.is_empty() && selection.unread().next().is_none();
        if is_blank { Ok(selection) } else { Self::usable(options, &Target::default()) }
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = &Problem> {
        self.report.problems.iter().filter(|problem| problem.severity == Severity::Warning)
    }

    /// The errors that no server in [`Self::servers`] will report.
    pub(crate) fn unread(&self) -> impl Iterator<Item = &Problem> {
        self.report.errors().filter(|problem| {
            let error = ServerConfig::Invalid(Error::from(*problem));
            !self.servers.iter().any(|server| server.config == error)
        })
    }

    fn from_files(paths: &[&PathBuf], names: &[&str], options: &Options) -> Done<Self> {
        let loader = loader(options)?;
        let mut report = if paths.is_empty() { loader.load(".") } else { loader.load_all(paths) };
        for name in names {
            require(&report, name)?;
        }
        let chosen = |name: &String| names.is_empty() || names.contains(&name.as_str());
        report.entries.retain(|entry| chosen(&entry.name));
        report.problems.retain(|problem| problem.server.as_ref().is_none_or(chosen));

        let failed = report.errors().filter_map(|problem| {
            Some(ClientOptions::new(problem.server.as_ref()?, ServerConfig::Invalid(problem.into())))
        });
        let mut servers: Vec<ClientOptions> = Vec::new();
        for server in failed.chain(report.servers()) {
            servers.retain(|earlier| earlier.name != server.name);
            servers.push(server);
        }
        servers
            .sort_by_cached_key(|server| report.entries.iter().position(|entry| entry.name == server.name));
        Ok(Self { report, servers })
    }
}

/// Keeps a gateway in step with the files that its servers were selected from.
pub(crate) fn watch(options: &Options, gateway: &Gateway) -> Done<ConfigWatch> {
    let (names, timeout) = (options.server.clone(), options.timeout);
    let paths = if options.mcp.is_empty() { vec![".".into()] } else { options.mcp.clone() };
    let select = move |mut server: ClientOptions| {
        adjust(&mut server, timeout);
        (names.is_empty() || names.contains(&server.name)).then_some(server)
    };
    Ok(gateway.watch_config_with(paths, loader(options)?, select)?)
}

pub(crate) fn loader(options: &Options) -> Done<Loader> {
    let inputs = options.input.iter().map(|input| input.split_once('=')).collect::<Option<Vec<_>>>();
    Ok(Loader::default().inputs(inputs.ok_or_else(|| Failure::misuse("--input takes ID=VALUE"))?))
}

fn adjust(server: &mut ClientOptions, timeout: Option<Duration>) {
    server.connect_timeout = timeout.or(server.connect_timeout);
    server.timeout = timeout.or(server.timeout);
    if matches!(server.config, ServerConfig::Http(_)) {
        server.oauth.get_or_insert_default().store.get_or_insert(Store::File);
    }
}

fn require(report: &Report, name: &str) -> Done {
    let mut entries = report.entries.iter().filter(|entry| entry.name == name).peekable();
    if entries.peek().is_none() {
        if let Some(unread) = report.errors().find(|problem| problem.server.is_none()) {
            return Err(Failure::Misuse(unread.into()));
        }
        let near = suggest(name, report.entries.iter().map(|entry| entry.name.as_str()));
        let hint = if Path::new(name).is_file() { " To read a file, use --mcp." } else { &near };
        Err(Failure::misuse(format_args!("no server is named {name:?}.{hint}")))
    } else if entries.all(|entry| entry.state == EntryState::Disabled) {
        Err(Failure::misuse(format_args!("server {name:?} is turned off in its config file")))
    } else {
        Ok(())
    }
}

/// Says where servers are looked for, and names a file nearby that is not searched.
pub(crate) fn no_servers() -> Error {
    let nearby = [
        "mcp.json",
        ".mcp.json",
        ".cursor/mcp.json",
        ".vscode/mcp.json",
        ".gemini/settings.json",
        ".codex/config.toml",
        "opencode.json",
        "opencode.jsonc",
    ];
    let advice = match nearby.into_iter().find(|file| Path::new(file).is_file()) {
        Some(file) => format!("To read {file}, use --mcp {file}"),
        None => format!(
            "Put one in {} with `add`, copy those of other hosts with `import`, name a file with --mcp, or \
             give a URL or a command after --",
            config::project_path("").display()
        ),
    };
    Error::new(ErrorCode::ConfigError, format!("no servers are configured. {advice}"))
}

pub(crate) fn is_url(text: &str) -> bool {
    text.split_once("://")
        .is_some_and(|(scheme, _)| scheme.chars().all(|letter| letter.is_ascii_alphabetic()))
}

fn at_url(url: &str, headers: &[String]) -> Done<ClientOptions> {
    let mut config = HttpConfig::new(url).map_err(Failure::misuse)?;
    let headers =
        headers.iter().map(|header| header.split_once(':').map(|(name, value)| (name, value.trim())));
    config.headers =
        headers.collect::<Option<_>>().ok_or_else(|| Failure::misuse("--header takes 'Name: value'"))?;
    Ok(alone(config.url.host_str().unwrap_or_default().to_owned(), config))
}

fn from_words(words: &[OsString], headers: &[String]) -> Done<ClientOptions> {
    let words = words.iter().map(|word| word.to_str().map(str::to_owned)).collect::<Option<Vec<_>>>();
    match words.as_deref().ok_or_else(|| Failure::misuse("the server's command is not UTF-8"))? {
        [] => Err(Failure::misuse("a server's command must follow --")),
        [url] if is_url(url) => at_url(url, headers),
        [command, args @ ..] => {
            // A path may hold spaces. In anything else, what follows one may be a secret.
            let is_file = std::path::Path::new(command).is_file();
            let program = if is_file { command } else { command.split(' ').next().unwrap_or_default() };
            let program = program.rsplit(std::path::is_separator).next().unwrap_or_default();
            // It was typed in a shell, so it gets what any other command typed there would.
            let (command, args, inherit_env) = (command.clone(), args.to_vec(), Some(true));
            Ok(alone(
                program.to_owned(),
                StdioConfig { command, args, inherit_env, ..StdioConfig::default() },
            ))
        }
    }
}

/// With only one server, its tools need no prefix.
fn alone(name: String, config: impl Into<ServerConfig>) -> ClientOptions {
    let mut options = ClientOptions::new(name, config);
    options.namespace = Some(String::new());
    options
}
