//! Config files, ours and those of other hosts, read into [`ClientOptions`](crate::ClientOptions).
//! Nothing here starts a server or prints, and bad content is a [`Problem`], never an error.
//!
//! ```
//! let report = indusagi_mcp::config::load_all(["fs.json,github.json", "."]);
//! for problem in &report.problems {
//!     eprintln!("{problem}");
//! }
//! let servers = report.servers();
//! ```

mod edit;
mod entry;
mod env_file;
mod expand;
mod fields;
mod file;
mod gateway;
mod hosts;
mod import;
mod keys;
mod paths;
mod per_user;
mod report;
mod save;
mod syntax;
#[cfg(test)]
mod tests;
pub(crate) mod watch;

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

#[doc(hidden)]
pub use self::edit::Draft;
pub(crate) use self::gateway::ANY_USER;
pub use self::gateway::{AccessRule, GatewayConfig};
#[doc(hidden)]
pub use self::hosts::places::HOSTS;
#[doc(hidden)]
pub use self::import::{Import, Imported, Origin, Outcome};
pub use self::paths::{ensure_project_dir, ensure_user_dir, project_path, user_path};
pub(crate) use self::per_user::for_user;
pub use self::report::{Entry, EntryState, Input, Problem, Report, Severity};
pub use self::save::save;
use crate::{Json, sys};

/// A config file with no servers.
#[doc(hidden)]
pub const DEFAULT: Json = Json::from_static(r#"{"servers":[]}"#);

/// A config file to start from.
#[doc(hidden)]
pub const EXAMPLE: Json = Json::from_static(concat!(
    r#"{"servers":[{"name":"filesystem","command":"npx","#,
    r#""args":["-y","@modelcontextprotocol/server-filesystem","/path/to/allowed/dir"],"enabled":true},"#,
    r#"{"name":"github","command":"npx","args":["-y","@modelcontextprotocol/server-github"],"#,
    r#""env":{"GITHUB_TOKEN":"your-github-token"},"enabled":true},"#,
    r#"{"name":"remote-server","url":"http://localhost:8080/mcp","#,
    r#""headers":{"Authorization":"Bearer your-token"},"enabled":false}]}"#,
));

/// [`Loader::load`] with the process's environment and no inputs.
pub fn load(path: impl AsRef<Path>) -> Report {
    Loader::default().load(path)
}

/// [`Loader::load_all`] with the process's environment and no inputs.
pub fn load_all(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Report {
    Loader::default().load_all(paths)
}

/// Reads config files, with the values that their variables refer to.
#[derive(Clone, Default)]
pub struct Loader {
    environment: Option<HashMap<OsString, String>>,
    inputs: HashMap<String, String>,
}

impl Loader {
    /// Uses these variables instead of the process's, also to find the user's files.
    #[must_use]
    pub fn environment(
        self,
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let variables = variables
            .into_iter()
            .map(|(name, value)| (sys::variable_key(name.into().as_ref()), value.into()));
        Self { environment: Some(variables.collect()), ..self }
    }

    /// Adds values for `${input:id}`.
    #[must_use]
    pub fn inputs(
        mut self,
        values: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.inputs.extend(values.into_iter().map(|(id, value)| (id.into(), value.into())));
        self
    }

    /// Reads a file alone or, for a directory, its `.indusvx/mcp.json` and then the user's three files.
    pub fn load(&self, path: impl AsRef<Path>) -> Report {
        self.read([path.as_ref().to_owned()])
    }

    /// Reads several paths as [`load`](Self::load) does, and each file once. A path may be a
    /// comma-joined list, unless something of that very name exists.
    pub fn load_all(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Report {
        self.read(paths.into_iter().flat_map(|path| paths::split(path.as_ref())))
    }

    fn read(&self, paths: impl IntoIterator<Item = PathBuf>) -> Report {
        let mut report = Report::default();
        let mut seen = HashSet::new();
        for location in paths.into_iter().flat_map(|path| paths::locate(&path, self)) {
            if seen.insert(location.file.canonicalize().unwrap_or_else(|_| location.file.clone())) {
                file::read(&location, self, &mut report);
            }
        }
        report.warn_of_repeated_names();
        report
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        match &self.environment {
            Some(variables) => variables.get(&sys::variable_key(name.as_ref())).map(OsString::from),
            None => std::env::var_os(name),
        }
    }

    fn home(&self) -> Option<PathBuf> {
        let mut homes = sys::HOME_VARIABLES.iter().filter_map(|name| self.variable(name));
        let home = homes.find(|home| !home.is_empty()).map(PathBuf::from);
        home.or_else(|| self.environment.is_none().then(std::env::home_dir)?)
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader").field("inputs", &self.inputs.keys()).finish_non_exhaustive()
    }
}
