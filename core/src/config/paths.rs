//! Where config files live, and which of them a path stands for.

use std::io;
use std::path::{Component, Path, PathBuf};

use super::Loader;
use crate::{Error, ErrorCode, Result, sys};

const FILE_NAME: &str = "mcp.json";

/// A file to read.
pub(super) struct Location {
    pub(super) file: PathBuf,
    /// `${workspaceFolder}`, and where relative paths start.
    pub(super) workspace: PathBuf,
}

/// `$XDG_CONFIG_HOME/indusvx/mcp.json`, under `~/.config` if that is unset or empty; on Windows, `%APPDATA%`.
pub fn user_path() -> Result<PathBuf> {
    Loader::default().user_path()
}

/// `.indusvx/mcp.json` in a project's directory.
pub fn project_path(project: impl AsRef<Path>) -> PathBuf {
    project_dir(project.as_ref()).join(FILE_NAME)
}

/// Creates the directory of [`user_path`], and returns it.
#[doc(hidden)]
pub fn ensure_user_dir() -> Result<PathBuf> {
    Loader::default().ensure_user_dir()
}

impl Loader {
    /// [`user_path`], by this loader's variables.
    #[doc(hidden)]
    pub fn user_path(&self) -> Result<PathBuf> {
        Ok(self.own_user_dir()?.join(FILE_NAME))
    }

    /// [`ensure_user_dir`], by this loader's variables.
    #[doc(hidden)]
    pub fn ensure_user_dir(&self) -> Result<PathBuf> {
        let dir = self.own_user_dir()?;
        sys::create_private_folder(&dir).map_err(|error| cannot_create(&dir, &error))?;
        Ok(dir)
    }

    fn own_user_dir(&self) -> Result<PathBuf> {
        user_dir(self).ok_or_else(|| {
            Error::new(ErrorCode::ConfigError, "there is no home directory: set HOME or XDG_CONFIG_HOME")
        })
    }
}

/// Creates the directory of [`project_path`], and returns it.
#[doc(hidden)]
pub fn ensure_project_dir(project: impl AsRef<Path>) -> Result<PathBuf> {
    let dir = project_dir(project.as_ref());
    create_dir(&dir).map(|()| dir)
}

pub(super) fn create_dir(dir: &Path) -> Result<()> {
    std::fs::create_dir_all(dir).map_err(|error| cannot_create(dir, &error))
}

fn cannot_create(dir: &Path, error: &io::Error) -> Error {
    Error::new(ErrorCode::ConfigError, format!("cannot create directory {}: {error}", dir.display()))
}

fn project_dir(project: &Path) -> PathBuf {
    project.join(".indusvx")
}

fn user_dir(loader: &Loader) -> Option<PathBuf> {
    Some(sys::config_folder(|name| loader.variable(name), loader.home())?.join("indusvx"))
}

pub(super) fn is_in_our_folder(file: &Path) -> bool {
    let is_ours =
        |folder: &Path| [".indusvx", "indusvx", ".indusvx/agent"].iter().any(|it| folder.ends_with(it));
    file.parent().is_some_and(is_ours)
}

pub(super) fn split(path: &Path) -> Vec<PathBuf> {
    match path.to_str() {
        Some(joined) if !path.exists() => {
            joined.split(',').map(str::trim).filter(|part| !part.is_empty()).map(PathBuf::from).collect()
        }
        _ => vec![path.to_owned()],
    }
}

/// The files to read. A named one counts even if it is missing, so that this is reported.
pub(super) fn locate(path: &Path, loader: &Loader) -> Vec<Location> {
    let (mut found, named) = (candidates(path, loader), absolute(&with_home(path, loader)));
    found.retain(|location| location.file == named || location.file.symlink_metadata().is_ok());
    found
}

/// Only a directory that exists is searched, so a mistyped file name never starts the user's servers.
pub(super) fn candidates(path: &Path, loader: &Loader) -> Vec<Location> {
    let path = absolute(&with_home(path, loader));
    if !path.is_dir() {
        let folder = absolute_dir(path.parent().unwrap_or(&path));
        let hidden = folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let workspace = folder.parent().filter(|_| hidden).unwrap_or(&folder).to_owned();
        return vec![Location { file: path, workspace }];
    }
    let workspace = absolute_dir(&path);
    let legacy = |name| Some(loader.home()?.join(".indusvx/agent").join(name));
    let user = user_dir(loader).map(|dir| dir.join(FILE_NAME));
    [Some(project_path(&workspace)), user, legacy(FILE_NAME), legacy("mcp-servers.json")]
        .into_iter()
        .flatten()
        .map(|file| Location { file, workspace: workspace.clone() })
        .collect()
}

/// A shell leaves `~` alone after a comma or inside a file, so it is resolved here.
pub(super) fn with_home(path: &Path, loader: &Loader) -> PathBuf {
    match (path.strip_prefix("~"), loader.home()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

pub(super) fn absolute(path: &Path) -> PathBuf {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// Links stay as the caller spelled them, unless a `..` hides the directory's name.
fn absolute_dir(dir: &Path) -> PathBuf {
    let climbs = dir.components().any(|part| part == Component::ParentDir);
    climbs.then(|| dir.canonicalize().ok()).flatten().unwrap_or_else(|| dir.components().collect())
}
