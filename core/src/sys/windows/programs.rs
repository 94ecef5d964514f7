//! How a command's name becomes a file, and what a program needs in its environment.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

pub(crate) const DEFAULT_PATH: &str = "";
/// What programs on this system need, beyond what they do on every system. Without `SYSTEMROOT`, for one,
/// they get no sockets and no random numbers.
pub(crate) const NEEDED_VARIABLES: &[&str] = &[
    "ALLUSERSPROFILE",
    "APPDATA",
    "COMMONPROGRAMFILES",
    "COMPUTERNAME",
    "COMSPEC",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "NUMBER_OF_PROCESSORS",
    "OS",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMDATA",
    "PROGRAMFILES",
    "PROGRAMFILES(X86)",
    "PROGRAMW6432",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "USERDOMAIN",
    "USERNAME",
    "USERPROFILE",
    "WINDIR",
];

/// What can be started as a process. `PATHEXT` also lists scripts, which only a shell can open.
const RUNNABLE: [&str; 4] = [".com", ".exe", ".bat", ".cmd"];
const BATCH: [&str; 2] = [".bat", ".cmd"];

/// Two names with the same key are one variable.
pub(crate) fn variable_key(name: &OsStr) -> OsString {
    name.to_ascii_uppercase()
}

/// A stray semicolon does not add the working directory, where a project could plant a program.
pub(crate) fn search_folders(path: &OsStr) -> impl Iterator<Item = PathBuf> {
    std::env::split_paths(path).filter(|folder| folder != Path::new(""))
}

/// The names of the files that a command may mean, best first. `npx` is `npx.cmd`, and never the shell
/// script `npx` that lies beside it.
pub(crate) fn file_names(command: &str, pathext: Option<&OsStr>) -> Vec<String> {
    if ends_in(command, &RUNNABLE) {
        return vec![command.to_owned()];
    }
    let listed = pathext.unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let listed: Vec<_> =
        listed.split(';').map(str::trim).filter(|ending| RUNNABLE.contains(ending)).collect();
    let endings = if listed.is_empty() { &RUNNABLE[..] } else { &listed };
    endings.iter().map(|ending| format!("{command}{ending}")).collect()
}

/// A Store app's alias, such as `python.exe`, is a link that only starting it can follow.
pub(crate) fn can_run(program: &Path) -> bool {
    program.symlink_metadata().is_ok_and(|found| !found.is_dir())
}

/// cmd.exe ends a command at a line break, and has no way to escape one.
pub(super) fn check_arguments(program: &Path, args: &[OsString]) -> io::Result<()> {
    let has_break = |arg: &OsString| arg.as_encoded_bytes().iter().any(|byte| b"\r\n".contains(byte));
    match args.iter().position(has_break).filter(|_| ends_in(&program.to_string_lossy(), &BATCH)) {
        Some(index) => Err(io::Error::other(format!(
            "args[{index}] holds a line break, which cannot be passed safely to a .cmd or .bat program; \
             put the value in env, or name the .exe that it runs"
        ))),
        None => Ok(()),
    }
}

fn ends_in(name: &str, endings: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    endings.iter().any(|ending| name.ends_with(ending))
}
