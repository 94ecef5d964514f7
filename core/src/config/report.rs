//! What loading found: entries and problems, as data.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

use super::gateway::{Found, GatewayConfig};
use crate::{ClientOptions, Error, ErrorCode, Json};

/// Everything that was read, in the order of the files.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The files that were read, or that could not be.
    #[serde(serialize_with = "each_as_text")]
    pub files: Vec<PathBuf>,
    /// Every entry, also those that are off or failed.
    pub entries: Vec<Entry>,
    /// Every error and warning.
    pub problems: Vec<Problem>,
    #[serde(skip)]
    pub(super) gateway: Found,
}

/// One server in a file.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Entry {
    /// The server's name.
    pub name: String,
    /// The file that it is in.
    #[serde(serialize_with = "as_text")]
    pub file: PathBuf,
    /// What became of it.
    pub state: EntryState,
    /// How it was understood, if it loaded. Variables are expanded, so this may hold secrets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub options: Option<ClientOptions>,
    /// The same options for showing to a person, with secrets replaced by `***`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub masked: Option<Json>,
    /// What to ask the user for, so that it can load.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub missing_inputs: Vec<Input>,
}

/// What became of an [`Entry`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EntryState {
    /// It has options.
    Loaded,
    /// The file turns it off.
    Disabled,
    /// A [`Problem`] says why it cannot be used.
    Failed,
}

/// A value that a file expects from its user, as `${input:id}`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Input {
    /// Its key in [`Loader::inputs`](super::Loader::inputs).
    pub id: String,
    /// The file's prompt for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Whether to hide it as it is typed.
    pub password: bool,
}

/// Something wrong or doubtful in a file. It never quotes a value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// Whether anything was lost.
    pub severity: Severity,
    /// A whole sentence, which names the file, the server and the field.
    pub message: String,
    /// The file.
    #[serde(serialize_with = "as_text")]
    pub file: PathBuf,
    /// The entry, unless the whole file is concerned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    /// The field, such as `headers.Authorization`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// Where a syntax error is, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// Its column, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
}

/// How bad a [`Problem`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// The entry loaded, perhaps not as it was meant.
    Warning,
    /// The entry or the file was left out.
    Error,
}

/// A problem before it is known which file and entry it belongs to.
#[derive(Debug, Clone, Default)]
pub(super) struct Flaw {
    pub(super) why: String,
    pub(super) field: Option<String>,
    pub(super) position: Option<(usize, usize)>,
    /// The entry is sound, and lacks only a variable or a file that may be there when it is used.
    pub(super) is_passing: bool,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((line, column)) = self.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        self.field.iter().try_for_each(|field| write!(f, "{}: ", field.escape_debug()))?;
        f.write_str(&self.why)
    }
}

impl Flaw {
    pub(super) fn new(why: impl fmt::Display) -> Self {
        Self { why: why.to_string(), ..Self::default() }
    }

    pub(super) fn at(field: impl Into<String>, why: impl fmt::Display) -> Self {
        Self { field: Some(field.into()), ..Self::new(why) }
    }

    pub(super) fn problem(self, severity: Severity, file: &Path, server: Option<&str>) -> Problem {
        let message = match (server, severity) {
            (Some(server), _) => format!("{}: server {server:?}: {self}", file.display()),
            (None, Severity::Warning) => format!("{}: {self}", file.display()),
            (None, Severity::Error) => format!("Invalid config file {}: {self}", file.display()),
        };
        let (line, column) = self.position.unzip();
        let server = server.map(str::to_owned);
        Problem { severity, message, file: file.to_owned(), server, field: self.field, line, column }
    }
}

impl Report {
    /// The entries that loaded. A repeated name is kept, and a pool starts the last.
    pub fn servers(&self) -> Vec<ClientOptions> {
        self.entries.iter().filter_map(|entry| entry.options.clone()).collect()
    }

    /// The problems that cost an entry or a file.
    pub fn errors(&self) -> impl Iterator<Item = &Problem> {
        self.problems.iter().filter(|problem| problem.severity == Severity::Error)
    }

    /// The settings under the `gateway` key, whose faults are not among the [`problems`](Self::problems).
    /// It also fails if no file has the key and one could not be read, since that one may have it.
    pub fn gateway(&self) -> crate::Result<Option<GatewayConfig>> {
        self.gateway.settings()
    }

    /// Whether some file has the `gateway` key, even if that is at fault.
    #[doc(hidden)]
    pub fn has_gateway_key(&self) -> bool {
        self.gateway.has_key()
    }

    /// The `gateway` key for showing to a person, with secrets replaced by `***`.
    #[doc(hidden)]
    pub fn masked_gateway(&self) -> Option<&Json> {
        self.gateway.masked()
    }

    pub(super) fn warn_of_repeated_names(&mut self) {
        let mut earlier = HashMap::new();
        for entry in self.entries.iter().filter(|entry| entry.state == EntryState::Loaded) {
            if let Some(file) = earlier.insert(&entry.name, &entry.file) {
                let flaw = Flaw::new(format_args!("replaces the server of that name in {}", file.display()));
                self.problems.push(flaw.problem(Severity::Warning, &entry.file, Some(&entry.name)));
            }
        }
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("name", &self.name)
            .field("file", &self.file)
            .field("state", &self.state)
            .field("masked", &self.masked)
            .finish_non_exhaustive()
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<&Problem> for Error {
    fn from(problem: &Problem) -> Self {
        let error = Self::new(ErrorCode::ConfigError, &problem.message).with_details(Json::of(problem));
        problem.server.iter().fold(error, Self::on_server)
    }
}

/// serde refuses a path that is not UTF-8, which would cost the whole report.
pub(super) fn as_text<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

fn each_as_text<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
}
