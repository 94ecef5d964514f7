//! Turns a server's config into the program, arguments and environment to run.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::sys::{self, Command};
use crate::{ClientOptions, Error, ErrorCode, StdioConfig};

/// What a child inherits unless it inherits everything. Letter case is ignored.
const INHERITED: [&str; 22] = [
    "HOME",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TERM",
    "USER",
    "LANG",
    "LANGUAGE",
    "TZ",
    "TMPDIR",
    "TMP",
    "TEMP",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NIX_SSL_CERT_FILE",
];
const INHERITED_PREFIXES: [&str; 2] = ["LC_", "XDG_"];

/// Each name and value, under the key by which the system tells names apart.
type Environment = BTreeMap<OsString, (OsString, OsString)>;

/// On failure, says why the server cannot be started.
pub(super) fn prepare(config: &StdioConfig, options: &ClientOptions) -> Result<Command, Error> {
    if config.env.0.keys().any(|name| name.is_empty() || name.contains('=')) {
        return Err(failed("a name in env is empty or holds \"=\"".into()).with_detail("cause", "env"));
    }
    let inherit_all = config.inherit_env.or(options.inherit_env) == Some(true);
    let ours: Vec<(OsString, OsString)> = match &options.process_env {
        Some(variables) => variables.0.iter().map(|(name, value)| (name.into(), value.into())).collect(),
        None => std::env::vars_os().collect(),
    };
    let inherited = ours.into_iter().filter(|(name, _)| inherit_all || is_inherited(name));
    let given = config.env.0.iter().map(|(name, value)| (name.into(), value.into()));
    let env: Environment =
        inherited.chain(given).map(|(name, value)| (sys::variable_key(&name), (name, value))).collect();

    let cwd = config.cwd.as_deref().filter(|cwd| !cwd.as_os_str().is_empty());
    cwd.map_or(Ok(()), check_folder)?;
    Ok(Command {
        program: find(&config.command, &env, cwd.unwrap_or(Path::new(""))).map_err(failed)?,
        args: std::iter::once(&config.command).chain(&config.args).map(Into::into).collect(),
        env: env.into_values().collect(),
        cwd: cwd.map(Into::into),
    })
}

pub(super) fn failed(why: String) -> Error {
    Error::new(ErrorCode::ConnectionFailed, why)
}

/// Starting a program in a folder that cannot be entered fails as if the program were at fault.
fn check_folder(cwd: &Path) -> Result<(), Error> {
    let why = match cwd.join(".").metadata() {
        Ok(found) if found.is_dir() => return Ok(()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => "cannot be entered: permission denied",
        _ if cwd.exists() => "is not a folder",
        _ => "does not exist",
    };
    Err(failed(format!("the working directory {cwd:?} {why}")).with_detail("cause", "cwd"))
}

fn is_inherited(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase();
    INHERITED.iter().chain(sys::NEEDED_VARIABLES).any(|inherited| *inherited == name)
        || INHERITED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The result is relative to `cwd` if it is not absolute, as the child will read it.
fn find(command: &str, env: &Environment, cwd: &Path) -> Result<PathBuf, String> {
    let variable = |name| env.get(OsStr::new(name)).map(|(_, value)| value.as_os_str());
    let path = variable("PATH").unwrap_or(sys::DEFAULT_PATH.as_ref());
    let names = sys::file_names(command, variable("PATHEXT"));
    let is_path = command.contains(std::path::is_separator);
    let found = if is_path {
        // A file that cannot be run is still tried, so that the system says why.
        let mut files = names.iter().map(String::as_str).chain([command]).map(PathBuf::from);
        files.find(|program| cwd.join(program).exists())
    } else {
        sys::search_folders(path).find_map(|folder| {
            names.iter().map(|name| folder.join(name)).find(|program| sys::can_run(&cwd.join(program)))
        })
    };
    found.ok_or_else(|| match command.trim().split_once(char::is_whitespace) {
        // What follows the first word may be a secret.
        Some((program, _)) => {
            format!("command \"{program} …\" not found; if it includes arguments, put them in \"args\"")
        }
        None if is_path => format!("command {command:?} not found: no such file"),
        None => format!("command {command:?} not found on PATH ({})", path.display()),
    })
}
