//! What became of each call, for the audit file and for the gateway's owner.

use std::borrow::Cow;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::RwLock;
use tokio::time::Instant;

use super::audit::Audit;
use super::listener::Listener;
use crate::server::{Context, User};
use crate::{Client, Error, ErrorCode, Json, Result, Source};

/// One finished request to call a tool, get a prompt or read a resource.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct CallRecord<'a> {
    /// Who called, if they have a name.
    pub user: Option<&'a str>,
    /// `tools/call`, `prompts/get` or `resources/read`.
    pub method: &'static str,
    /// The server that it went to, if it got that far.
    pub server: Option<&'a str>,
    /// The tool, the prompt or the URI, as the caller wrote it. A tool or prompt with a `server` exists.
    pub name: &'a str,
    /// How it ended.
    pub outcome: Outcome,
    /// How long it took.
    pub duration: Duration,
}

/// How a call through the gateway ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// It got its result.
    Ok,
    /// The tool ran, and its result has `isError`.
    ToolError,
    /// It got an error instead of a result.
    Error,
    /// There is nothing of that name.
    Unknown,
    /// The access rules keep the name from this caller, who was told that it is unknown.
    Denied,
    /// It was not started, because the audit file cannot be written.
    Refused,
    /// The caller was asked for input, and goes on in another request.
    InputRequired,
    /// The caller gave up, or the gateway stopped.
    Cancelled,
}

impl Outcome {
    /// Its name in the audit file.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::ToolError => "toolError",
            Self::Error => "error",
            Self::Unknown => "unknown",
            Self::Denied => "denied",
            Self::Refused => "refused",
            Self::InputRequired => "inputRequired",
            Self::Cancelled => "cancelled",
        }
    }

    fn of(outcome: &Result<Json>) -> Self {
        use ErrorCode::{PromptNotFound, ResourceNotFound, ToolNotFound};
        match outcome.as_ref().map(|result| result.pick(["resultType", "isError"])).map_err(Error::code) {
            Ok([Some(kind), _]) if kind.text().as_deref() == Some("input_required") => Self::InputRequired,
            Ok([_, Some(is_error)]) if is_error.is_true() => Self::ToolError,
            Ok(_) => Self::Ok,
            Err(ToolNotFound | PromptNotFound | ResourceNotFound) => Self::Unknown,
            Err(_) => Self::Error,
        }
    }
}

type Observer = Box<dyn Fn(&CallRecord<'_>) + Send + Sync>;

pub(super) struct Records {
    pub observer: OnceLock<Observer>,
    audit: RwLock<Option<Arc<Audit>>>,
    /// The operator has been told that the audit file cannot be written.
    is_failing: AtomicBool,
    listener: Arc<Listener>,
}

/// A call under way. If it is dropped before its [`end`](Self::end), it was cancelled.
pub(super) struct Record<'a> {
    pub name: Cow<'a, str>,
    pub server: Option<Client>,
    /// Set where the caller is told something other than what happened.
    pub outcome: Option<Outcome>,
    records: &'a Records,
    user: Option<&'a str>,
    method: &'static str,
    audit: Option<Arc<Audit>>,
    /// `None` if nobody wants the record, or it has been kept.
    began: Option<Instant>,
}

impl Records {
    pub(super) fn new(listener: Arc<Listener>) -> Self {
        Self { observer: OnceLock::new(), audit: RwLock::default(), is_failing: false.into(), listener }
    }

    /// Fails, and changes nothing, if a new file cannot be written.
    pub(super) fn audit_to(&self, path: Option<&Path>) -> Result<()> {
        if self.audit.read().as_deref().map(Audit::path) == path {
            return Ok(());
        }
        let audit = path.map(|path| Arc::new(Audit::new(path.to_owned())));
        if let Some(audit) = &audit {
            audit.check().map_err(|cause| Error::new(ErrorCode::ConfigError, cannot_write(audit, &cause)))?;
        }
        *self.audit.write() = audit;
        Ok(())
    }

    pub(super) fn can_be_kept(&self) -> bool {
        self.audit.read().clone().is_none_or(|audit| self.judge(&audit, audit.check()))
    }

    pub(super) fn begin<'a>(
        &'a self,
        context: &'a Context,
        method: &'static str,
        name: &'a str,
    ) -> Result<Record<'a>> {
        let audit = self.audit.read().clone();
        let began = (audit.is_some() || self.observer.get().is_some()).then(Instant::now);
        let (name, user) = (name.into(), context.user().map(User::name));
        let mut record =
            Record { name, server: None, outcome: None, records: self, user, method, audit, began };
        if record.audit.take_if(|audit| !self.judge(audit, audit.check())).is_some() {
            record.keep(Outcome::Refused);
            return Err(unrecorded("the call was refused"));
        }
        Ok(record)
    }

    /// Whether the file could be used. The operator is told each time that changes.
    fn judge(&self, audit: &Audit, used: io::Result<()>) -> bool {
        if self.is_failing.swap(used.is_err(), Ordering::Relaxed) != used.is_err() {
            let news = match &used {
                Ok(()) => "the audit file can be written again".to_owned(),
                Err(cause) => format!("{}. Calls are refused until it can", cannot_write(audit, cause)),
            };
            self.listener.warn(&Source::pool(), news);
        }
        used.is_ok()
    }
}

impl Record<'_> {
    /// Settles the outcome, unless that is done.
    pub(super) fn note(&mut self, outcome: &Result<Json>) {
        if self.began.is_some() {
            self.outcome.get_or_insert_with(|| Outcome::of(outcome));
        }
    }

    pub(super) fn end(mut self, outcome: Result<Json>) -> Result<Json> {
        self.note(&outcome);
        if self.outcome.is_none_or(|outcome| self.keep(outcome)) {
            return outcome;
        }
        Err(unrecorded("the call was made, but its result is withheld"))
    }

    /// False if its line could not be written.
    fn keep(&mut self, outcome: Outcome) -> bool {
        let Some(began) = self.began.take() else { return true };
        let (user, method, server) = (self.user, self.method, self.server.as_ref().map(Client::name));
        let call = CallRecord { user, method, server, name: &self.name, outcome, duration: began.elapsed() };
        self.records.observer.get().inspect(|observer| observer(&call));
        self.audit.as_ref().is_none_or(|audit| self.records.judge(audit, audit.write(&call)))
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        self.keep(self.outcome.unwrap_or(Outcome::Cancelled));
    }
}

fn cannot_write(audit: &Audit, cause: &io::Error) -> String {
    format!("gateway.audit: {} cannot be written: {cause}", audit.path().display())
}

/// The caller is not told where the file is.
fn unrecorded(what: &str) -> Error {
    Error::new(ErrorCode::ServerError, format!("{what}: the gateway cannot write its audit file"))
}
