//! Standard folders, and files that only their owner can open.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{OFlags, fcntl_setfl};

use super::kernel::CACHE_IN_HOME;
use crate::sys::ours;

pub(crate) const HOME_VARIABLES: &[&str] = &["HOME"];
pub(crate) const CONFIG_VARIABLES: &[&str] = &["XDG_CONFIG_HOME"];
/// What to do about a file that is open to others.
pub(crate) const HOW_TO_RESTRICT: &str = "chmod it to 600";

pub(crate) fn usual_secrets_folder() -> Option<PathBuf> {
    Some(ours(std::env::home_dir()?.join(".config")))
}

pub(crate) fn usual_cache_folder() -> Option<PathBuf> {
    Some(ours(std::env::home_dir()?.join(CACHE_IN_HOME)))
}

/// Makes a folder and its missing parents, for this user alone. One that exists is left as it is.
pub(crate) fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Fails if the file exists.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)
}

/// Opens a file that `File::try_lock` takes, and makes it for this user alone if it is missing.
pub(crate) fn open_lock(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)
}

pub(crate) fn is_open_to_others(file: &File) -> io::Result<bool> {
    Ok(file.metadata()?.mode() & 0o077 != 0)
}

/// Closes a file to others.
pub(crate) fn restrict(file: &File) -> io::Result<()> {
    file.set_permissions(fs::Permissions::from_mode(0o600))
}

/// Renames a file over another in the same folder, so that it outlives a power cut where it can.
pub(crate) fn replace(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)?;
    let _ = from.parent().map(|folder| File::open(folder)?.sync_all());
    Ok(())
}

/// A pipe with a writer, as from `<(command)`, is read; one without must not block the open for ever.
pub(crate) fn open_without_waiting(path: &Path) -> io::Result<File> {
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    fcntl_setfl(&file, OFlags::empty())?;
    Ok(file)
}
