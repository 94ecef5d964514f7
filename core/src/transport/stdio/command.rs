//! Turns a server's config into the program, arguments and environment to run.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use crate::StdioConfig;
use crate::process::Command;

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

/// On failure, says why the server cannot be started.
pub(super) fn prepare(config: &StdioConfig, inherit_all: bool) -> Result<Command, String> {
    let mut env: BTreeMap<_, _> =
        std::env::vars_os().filter(|(name, _)| inherit_all || is_inherited(name)).collect();
    if config.env.0.keys().any(|name| name.is_empty() || name.contains('=')) {
        return Err("a name in env is empty or holds \"=\"".into());
    }
    env.extend(config.env.0.iter().map(|(name, value)| (name.into(), value.into())));

    let cwd = config.cwd.as_deref().filter(|cwd| !cwd.as_os_str().is_empty());
    if let Some(cwd) = cwd.filter(|cwd| !cwd.is_dir()) {
        return Err(format!("the working directory {cwd:?} does not exist"));
    }
    let path =
        env.get(OsStr::new("PATH")).map_or(OsStr::new("/usr/local/bin:/usr/bin:/bin"), OsString::as_os_str);
    Ok(Command {
        program: find(&config.command, path, cwd.unwrap_or(Path::new("")))?,
        args: std::iter::once(&config.command).chain(&config.args).map(Into::into).collect(),
        env: env.into_iter().collect(),
        cwd: cwd.map(Into::into),
    })
}

fn is_inherited(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase();
    INHERITED.contains(&name.as_str()) || INHERITED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The result is relative to `cwd` if it is not absolute, as the child will read it.
fn find(command: &str, path: &OsStr, cwd: &Path) -> Result<PathBuf, String> {
    let is_path = command.contains('/');
    let found = if is_path {
        Some(PathBuf::from(command)).filter(|program| cwd.join(program).exists())
    } else {
        let runs = |program: PathBuf| program.is_file() && access(&program, Access::EXEC_OK).is_ok();
        std::env::split_paths(path).map(|folder| folder.join(command)).find(|program| runs(cwd.join(program)))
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
