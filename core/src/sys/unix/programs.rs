//! How a command's name becomes a file, and what a program needs in its environment.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

pub(crate) const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
/// What programs on this system need, beyond what they do on every system.
pub(crate) const NEEDED_VARIABLES: &[&str] = &[];

/// Two names with the same key are one variable.
pub(crate) fn variable_key(name: &OsStr) -> OsString {
    name.to_owned()
}

pub(crate) fn search_folders(path: &OsStr) -> impl Iterator<Item = PathBuf> {
    std::env::split_paths(path)
}

/// The names of the files that a command may mean, best first.
pub(crate) fn file_names(command: &str, _pathext: Option<&OsStr>) -> Vec<String> {
    vec![command.to_owned()]
}

pub(crate) fn can_run(program: &Path) -> bool {
    program.is_file() && access(program, Access::EXEC_OK).is_ok()
}
