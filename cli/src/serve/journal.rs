//! Tells a gateway's operator, on stderr, when a server comes or goes. Retries that fail alike are told once.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use indusagi_mcp::{Event, EventKind, Handler, Result, Source};
use parking_lot::Mutex;

use super::log::{Log, Value};
use crate::output::{self, plain};
use crate::screen::is_news;

pub(super) struct Journal {
    verbose: bool,
    /// A shared gateway's, whose lines have a time.
    log: Option<Arc<Log>>,
    last: Mutex<HashMap<u64, String>>,
}

impl Journal {
    pub(super) fn new(verbose: bool, log: Option<Arc<Log>>) -> Self {
        Self { verbose, log, last: Mutex::default() }
    }

    fn say(&self, from: &Source, text: impl Display) {
        let text = output::continued(text);
        match (&self.log, from.user.as_deref()) {
            (None, _) => output::say(text),
            (Some(log), None) => log.line(text),
            (Some(log), user) => log.line(format_args!("user={} {text}", Value(user))),
        }
    }
}

impl Handler for Journal {
    fn notify(&self, from: &Source, event: Event) -> Result<()> {
        let [state, error, level, message] = event.params.pick(["state", "error", "level", "message"]);
        match event.kind {
            EventKind::StateChanged => {
                let state = plain(state);
                let news = match error.and_then(|error| error.get("message")) {
                    Some(cause) => format!("is down: {}", plain(Some(cause))),
                    None if state == "ready" => "is ready".to_owned(),
                    None if state == "closed" => {
                        self.last.lock().remove(&from.id);
                        return Ok(());
                    }
                    None => return Ok(()),
                };
                if self.last.lock().insert(from.id, news.clone()).as_ref() != Some(&news) {
                    self.say(from, format_args!("server {:?} {news}", from.name));
                }
            }
            EventKind::Log => {
                let message = plain(message);
                if self.verbose || is_news(&level.unwrap_or_default(), &message) {
                    self.say(from, message);
                }
            }
            EventKind::ConfigChanged => {
                let list = |key| event.params.get(key).unwrap_or_default().elements();
                for change in ["added", "changed", "removed"] {
                    for name in list(change) {
                        self.say(from, format_args!("server {name} was {change} by an edit of the config"));
                    }
                }
                // With `verbose`, these have been printed as logs.
                for error in list("errors").into_iter().filter(|_| !self.verbose) {
                    self.say(from, format_args!("the last good config stays in use: {}", plain(Some(error))));
                }
            }
            _ => {}
        }
        Ok(())
    }
}
