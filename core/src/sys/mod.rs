//! All that depends on the operating system, and the core's only unsafe code. `unix` and `windows` offer
//! the same items. They import nothing from the rest of the crate, so they can be checked on their own.
#![allow(unsafe_code)]

#[cfg(test)]
mod tests;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use libc::{free, malloc};

#[cfg(unix)]
use self::unix as system;
#[cfg(windows)]
use self::windows as system;
pub(crate) use system::files::{
    HOME_VARIABLES, HOW_TO_RESTRICT, create_private_folder, is_open_to_others, open_lock,
    open_without_waiting, restrict,
};
pub(crate) use system::fork::Private;
pub(crate) use system::fork::depth as fork_depth;
pub(crate) use system::pipes::{Pipe, Sink, enlarge};
pub(crate) use system::programs::{
    DEFAULT_PATH, NEEDED_VARIABLES, can_run, file_names, search_folders, variable_key,
};
pub(crate) use system::standard::{Standard, StandardInput, StandardOutput};
pub use system::terminal::{BROWSER, Terminal, interruption};
pub(crate) use system::tree::{Tree, fatal_signal};
pub use system::wakeup::Wakeup;
pub(crate) use system::{allow_quick_rebind, limit_unacknowledged};
pub use system::{stack_size, stay_loaded, without_signals};

/// How long a server gets after the end of its input, and again after it is told to stop.
const GRACE: Duration = Duration::from_secs(2);

/// A program to run apart from the host's terminal and signals, with exactly this environment.
pub(crate) struct Command {
    /// Relative to `cwd`, if it is not absolute.
    pub program: PathBuf,
    /// Starts with the name that the program sees itself called by.
    pub args: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub cwd: Option<PathBuf>,
}

/// Our ends of a server's standard streams.
pub(crate) struct Streams {
    pub stdin: Sink,
    pub stdout: Private<Pipe>,
    pub stderr: Private<Pipe>,
}

/// The right to this process's standard input and output, which one server has at a time.
struct Claim;

static CLAIMED: AtomicBool = AtomicBool::new(false);

impl Claim {
    fn new() -> io::Result<Self> {
        let was_claimed = CLAIMED.swap(true, Ordering::AcqRel);
        if was_claimed { Err(io::Error::other("a server is already using it")) } else { Ok(Self) }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMED.store(false, Ordering::Release);
    }
}

/// Where programs keep this user's settings, given the user's variables and home.
pub(crate) fn config_folder(
    variable: impl Fn(&str) -> Option<OsString>,
    home: Option<PathBuf>,
) -> Option<PathBuf> {
    let chosen = system::files::CONFIG_VARIABLES.iter().filter_map(|name| variable(name));
    chosen.map(PathBuf::from).find(|folder| folder != Path::new("")).or_else(|| Some(home?.join(".config")))
}

/// Our folder for this user's secrets, which does not follow them to other machines. It may not exist yet.
pub(crate) fn secrets_folder() -> Option<PathBuf> {
    folder_in("XDG_CONFIG_HOME").map(ours).or_else(system::files::usual_secrets_folder)
}

/// Our folder for what can be fetched again. It may not exist yet.
pub(crate) fn cache_folder() -> Option<PathBuf> {
    folder_in("XDG_CACHE_HOME").map(ours).or_else(system::files::usual_cache_folder)
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute())
}

fn ours(folder: PathBuf) -> PathBuf {
    folder.join("indusagi-mcp")
}

/// Replaces a file, whole or not at all, with one that only this user can open. So are the folders that
/// it has to make.
pub(crate) fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    create_private_folder(folder)?;
    let (mut file, mut temporary) =
        tempfile::Builder::new().make_in(folder, system::files::create_private)?.into_parts();
    file.write_all(bytes)?;
    file.sync_all()?;
    drop(file);
    system::files::replace(&temporary, path)?;
    temporary.disable_cleanup(true);
    Ok(())
}
