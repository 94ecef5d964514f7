//! `add`, `remove` and `import`: the subcommands that write, and only ever to one file of ours.

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use indusagi_mcp::config::{self, Draft, HOSTS, Import, Imported, Origin, Outcome, Severity};
use indusagi_mcp::json::Object;
use indusagi_mcp::{Json, SecretMap};

use crate::failure::{Done, Failure, suggest};
use crate::options::Options;
use crate::output::{self, line, plain};
use crate::selection::{is_url, loader};
use crate::table::table;

#[derive(Args)]
#[command(after_help = "\
Write a secret as '${NAME}', in single quotes, to keep it out of the file.

Examples:
  indusagi-mcp add files -- npx -y @modelcontextprotocol/server-filesystem .
  indusagi-mcp add tickets https://example.com/mcp -H 'Authorization: Bearer ${TOKEN}'")]
pub(crate) struct Add {
    /// What to call the server
    name: String,
    /// Its URL; or give its command after --
    url: Option<String>,
    /// A variable for its command
    #[arg(long, short, value_name = "NAME=VALUE", conflicts_with = "url")]
    env: Vec<String>,
    /// The working directory of its command
    #[arg(long, value_name = "PATH", value_hint = ValueHint::DirPath, conflicts_with = "url")]
    cwd: Option<String>,
    /// Speak only this transport to its URL
    #[arg(long, value_parser = ["http", "sse"], requires = "url")]
    transport: Option<String>,
    /// Write to your own config, for all projects, instead of this project's
    #[arg(long)]
    user: bool,
}

pub(crate) fn add(options: &Options, add: &Add) -> Done {
    refuse_unused("add", [("--server", !options.server.is_empty())], options)?;
    let entry = entry(options, add)?;
    let mut draft = open(options, add.user, false)?;
    let warnings = draft.add(&add.name, &entry).map_err(Failure::Misuse)?;
    let file = save(draft)?;
    warnings.iter().for_each(output::warning);
    confirm(options, "Added", "to", std::slice::from_ref(&add.name), &file)
}

fn entry(options: &Options, add: &Add) -> Done<Json> {
    let words = options.server_command.iter().flatten().map(|word| word.to_str()).collect::<Option<Vec<_>>>();
    let words = words.ok_or_else(|| Failure::misuse("the server's command is not UTF-8"))?;
    let pairs = |given: &[String], separator, usage| {
        let pairs = given.iter().map(|pair| pair.split_once(separator));
        let pairs =
            pairs.map(|pair| pair.map(|(name, it)| (name, if separator == ':' { it.trim() } else { it })));
        let pairs = pairs.collect::<Option<SecretMap>>().ok_or_else(|| Failure::misuse(usage))?;
        Done::Ok((!given.is_empty()).then(|| Json::of(&pairs)))
    };
    let is_for_url = add.env.is_empty() && add.cwd.is_none();
    let entry = match (add.url.as_deref(), &*words) {
        (Some(url), []) | (None, &[url])
            if is_for_url && (is_url(url) || add.url.is_some() && url.contains("${")) =>
        {
            Object::new()
                .optional("type", add.transport.as_ref().map(Json::of).as_ref())
                .text("url", url)
                .optional("headers", pairs(&options.header, ':', "--header takes 'Name: value'")?.as_ref())
        }
        (None, [_, ..]) if !options.header.is_empty() => {
            return Err(Failure::misuse("--header needs a server given as a URL"));
        }
        (None, [command, args @ ..]) => {
            let cwd = add.cwd.as_deref().map(|cwd| from_here(cwd, options, add));
            Object::new()
                .text("command", command)
                .optional("args", (!args.is_empty()).then(|| Json::of(args)).as_ref())
                .optional("env", pairs(&add.env, '=', "--env takes NAME=VALUE")?.as_ref())
                .optional("cwd", cwd.as_ref().map(Json::of).as_ref())
        }
        _ => {
            return Err(Failure::misuse(
                "after the name, give either an http:// or https:// URL, or -- and a command",
            ));
        }
    };
    Ok(entry.optional("timeout", options.timeout.map(|limit| Json::of(&limit.as_millis())).as_ref()).finish())
}

/// Only in this project's file does a relative path start where it was typed.
fn from_here(path: &str, options: &Options, add: &Add) -> String {
    let stays = !add.user && options.mcp.is_empty() || path.starts_with(['~', '$']);
    let absolute = std::path::absolute(path).ok().filter(|_| !stays);
    absolute.and_then(|path| path.into_os_string().into_string().ok()).unwrap_or_else(|| path.to_owned())
}

pub(crate) fn remove(options: &Options, names: &[String], user: bool) -> Done {
    refuse_unused("remove", [("--server", !options.server.is_empty()), connection(options)], options)?;
    let mut draft = open(options, user, false)?;
    let known: Vec<_> = draft.servers().into_iter().map(|(name, _)| name).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(name)) {
        let elsewhere = loader(options)?.load(".").entries.into_iter().find(|entry| entry.name == *name);
        let hint = match elsewhere {
            Some(entry) => format!(" To remove the one in {0}, use --mcp {0}", entry.file.display()),
            None => suggest(name, known.iter().map(String::as_str)),
        };
        return Err(Failure::misuse(format_args!(
            "{} has no server named {name:?}.{hint}",
            draft.path().display()
        )));
    }
    names.iter().for_each(|name| draft.remove(name));
    confirm(options, "Removed", "from", names, &save(draft)?)
}

pub(crate) fn import(options: &Options, sources: &[PathBuf], is_dry_run: bool) -> Done {
    refuse_unused("import", [connection(options)], options)?;
    let origins = origins(options, sources)?;
    let mut draft = open(options, false, true)?;
    let mut import = draft
        .import(&origins, |name| options.server.is_empty() || options.server.iter().any(|it| it == name))?;
    import.problems.dedup();
    if let Some(name) =
        options.server.iter().find(|name| import.servers.iter().all(|it| it.original_name != **name))
    {
        return Err(Failure::misuse(format_args!("no host has a server named {name:?}")));
    }
    let count = import.servers.iter().filter(|server| server.outcome == Outcome::Copied).count();
    let is_written = count > 0 && !is_dry_run;
    let file = if is_written { save(draft)? } else { draft.path().to_owned() };
    if options.json {
        let summary = Object::new().text("file", &file.to_string_lossy()).value("written", &is_written);
        output::print_json(&summary.extend(&Json::of(&import)).finish())?;
    } else {
        show(&import, &file, count, is_dry_run)?;
    }
    let has_error = import.problems.iter().any(|problem| problem.severity == Severity::Error);
    if has_error { Err(Failure::Reported) } else { Ok(()) }
}

fn origins(options: &Options, sources: &[PathBuf]) -> Done<Vec<Origin>> {
    let installed = Origin::installed(&loader(options)?);
    if sources.is_empty() && installed.is_empty() {
        let hosts = HOSTS.join(", ");
        return Err(Failure::misuse(format_args!(
            "found no config of {hosts}. To import from a file, name it"
        )));
    }
    let mut origins = if sources.is_empty() { installed.clone() } else { Vec::new() };
    for source in sources {
        let name = source.to_string_lossy().to_lowercase();
        if HOSTS.contains(&&*name) {
            let before = origins.len();
            origins.extend(installed.iter().filter(|origin| origin.host == Some(&name)).cloned());
            if origins.len() == before {
                return Err(Failure::misuse(format_args!("found no config of {name}")));
            }
        } else if source.exists() && !source.is_dir() {
            origins.push(Origin { host: None, file: source.clone() });
        } else {
            let (source, hosts) = (source.display(), HOSTS.join(", "));
            return Err(Failure::misuse(format_args!("{source} is neither a file nor one of {hosts}")));
        }
    }
    Ok(origins)
}

fn show(import: &Import, file: &Path, count: usize, is_dry_run: bool) -> Done {
    for problem in &import.problems {
        if problem.severity == Severity::Error { output::error(problem) } else { output::warning(problem) }
    }
    let rows: Vec<_> = import.servers.iter().map(|server| cells(server, is_dry_run)).collect();
    if !rows.is_empty() {
        output::print(format_args!("{}\n\n", table(["SERVER", "FROM", "OUTCOME", "RUNS"], &rows)))?;
    }
    let (file, servers) = (line(&file.to_string_lossy()), if count == 1 { "server" } else { "servers" });
    output::print(match count {
        0 => format!("There is nothing to copy to {file}"),
        _ if is_dry_run => format!("Would copy {count} {servers} to {file}"),
        _ => format!("Copied {count} {servers} to {file}"),
    })
}

fn cells(server: &Imported, is_dry_run: bool) -> [String; 4] {
    let masked = server.masked.clone().unwrap_or_default();
    let [command, args, url, enabled] = masked.pick(["command", "args", "url", "enabled"]);
    let words = match url {
        Some(url) => vec![url],
        None => command.into_iter().chain(args.unwrap_or_default().elements()).collect(),
    };
    let outcome = match server.outcome {
        Outcome::Copied if is_dry_run => "to copy",
        Outcome::Copied => "copied",
        Outcome::Present => "there already",
        Outcome::Kept => "skipped: ours differs",
        Outcome::Gateway => "skipped: our gateway",
        Outcome::Failed => "skipped: cannot load",
    };
    let off = if enabled.is_some() && server.outcome == Outcome::Copied { ", off" } else { "" };
    [
        line(&server.name),
        server.origin.host.map_or_else(|| line(&server.origin.file.to_string_lossy()), str::to_owned),
        format!("{outcome}{off}"),
        line(&words.into_iter().map(|word| plain(Some(word))).collect::<Vec<_>>().join(" ")),
    ]
}

fn open(options: &Options, user: bool, is_users_by_default: bool) -> Done<Draft> {
    let path = match &*options.mcp {
        [] if user || is_users_by_default => config::user_path()?,
        [] => ".".into(),
        // A list that is joined by commas, or a URL, would otherwise become the name of a new file.
        [path]
            if !user
                && (path.exists()
                    || !path.to_string_lossy().contains(',') && !is_url(&path.to_string_lossy())) =>
        {
            path.clone()
        }
        _ => return Err(Failure::misuse("only one file is written; name it with --mcp, or use --user")),
    };
    Draft::open(&path, &loader(options)?).map_err(Failure::Misuse)
}

fn save(draft: Draft) -> Done<PathBuf> {
    let file = draft.path().to_owned();
    Ok(draft.save().map(|()| file)?)
}

fn connection(options: &Options) -> (&'static str, bool) {
    let is_given =
        !options.header.is_empty() || options.timeout.is_some() || options.server_command.is_some();
    ("--header, --timeout or command", is_given)
}

/// An option that is passed over in silence would seem to have been written to the file.
fn refuse_unused<const N: usize>(subcommand: &str, unused: [(&str, bool); N], options: &Options) -> Done {
    match unused.into_iter().chain([("--tools", !options.tools.is_empty())]).find(|(_, is_given)| *is_given) {
        Some((option, _)) => Err(Failure::misuse(format_args!("{subcommand} takes no {option}"))),
        None => Ok(()),
    }
}

fn confirm(options: &Options, verb: &str, preposition: &str, names: &[String], file: &Path) -> Done {
    let file = file.to_string_lossy();
    if options.json {
        return output::print_json(
            &Object::new().text("file", &file).value(&verb.to_lowercase(), names).finish(),
        );
    }
    output::print(line(&format!("{verb} {} {preposition} {file}", names.join(", "))))
}
