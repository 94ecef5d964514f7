//! Hears all that the servers say outside a call, and passes each thing on to those who may know it.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::access::Rules;
use super::caller::question;
use super::subscriptions::Subscriptions;
use super::traffic::{Callers, Doubt, Traffic};
use crate::catalog::Patterns;
use crate::json::Object;
use crate::link::printable;
use crate::server::{Announcer, Change, Question, User};
use crate::{
    Client, Error, ErrorCode, Event, EventKind, Handler, Json, Level, Request, Result, Source, State,
};

const LISTS: [Change; 3] = [Change::Tools, Change::Resources, Change::Prompts];

pub(super) struct Listener {
    pub announcer: OnceLock<Announcer>,
    /// `None` for as long as the gateway has no settings.
    pub rules: watch::Sender<Option<Arc<Rules>>>,
    pub traffic: Arc<Traffic>,
    pub subscriptions: Subscriptions,
    /// Whether every server has had its first attempt. It is also touched whenever one becomes ready.
    pub started: watch::Sender<bool>,
    /// The clients whose lists are on offer, and whether each has been dormant. One that has keeps its
    /// lists as it stops and starts, and announces any change itself.
    on_demand: Mutex<HashMap<u64, bool>>,
    operator: Option<Arc<dyn Handler>>,
}

impl Listener {
    pub(super) fn new(operator: Option<Arc<dyn Handler>>) -> Self {
        Self {
            announcer: OnceLock::new(),
            rules: watch::Sender::new(None),
            traffic: Arc::default(),
            subscriptions: Subscriptions::default(),
            started: watch::Sender::new(false),
            on_demand: Mutex::default(),
            operator,
        }
    }

    pub(super) fn has_rules(&self) -> bool {
        self.rules.borrow().is_some()
    }

    /// Puts rules in force, and tells those whose rights they change.
    pub(super) fn enforce(&self, rules: Rules) {
        if self.rules.borrow().as_deref() == Some(&rules) {
            return;
        }
        let rules = Arc::new(rules);
        let before = self.rules.send_replace(Some(rules.clone()));
        let granted_before =
            |user: Option<&User>| before.as_ref().map_or_else(|| Patterns::new(["*"]), |it| it.granted(user));
        for list in LISTS {
            self.announce_to(list, |user| granted_before(user) != rules.granted(user));
        }
    }

    /// Tells of a server that has come or gone.
    pub(super) fn announce_all(&self, from: &Source) {
        // Until then every list is still waiting, so nobody has one that is out of date.
        if *self.started.borrow() {
            LISTS.into_iter().for_each(|list| self.announce(from, list));
        }
    }

    /// Keeps the closing of this client from being announced.
    pub(super) fn forget(&self, client: &Client) {
        self.on_demand.lock().remove(&client.id());
    }

    pub(super) fn warn(&self, from: &Source, text: impl Display) {
        let params =
            Object::new().value("level", &Level::Warning).text("message", &printable(&text.to_string()));
        let event = Event { kind: EventKind::Log, params: params.finish() };
        // A log that finds no room is dropped, which is no failure.
        let _ = self.operator.as_ref().map(|operator| operator.notify(from, event));
    }

    /// `why` ends with the remedy. The question itself is not logged, since it may be private.
    pub(super) fn decline(
        &self,
        from: &Source,
        question: &Question,
        why: &str,
    ) -> BoxFuture<'static, Result<Json>> {
        self.warn(from, format_args!("[{}] {} was declined: {why}", from.name, question.method()));
        Box::pin(std::future::ready(Err(declined())))
    }

    fn announce_to(&self, change: Change, may_hear: impl Fn(Option<&User>) -> bool) {
        self.announcer.get().inspect(|announcer| announcer.announce_to(change, may_hear));
    }

    fn announce(&self, from: &Source, change: Change) {
        let Some(rules) = self.rules.borrow().clone() else { return self.announce_to(change, |_| true) };
        self.announce_to(change.clone(), |user| match &change {
            Change::Tools | Change::Prompts => {
                is_for(from, user) && rules.granted(user).reaches(&from.namespace)
            }
            Change::Resource(uri) if !self.subscriptions.has(uri, user, from.id) => false,
            _ => has_whole(&rules, from, user),
        });
    }

    fn state_changed(&self, from: &Source, params: &Json) {
        let is_news = match params.get("state").and_then(|state| state.decode().ok()) {
            Some(State::Ready) => {
                self.traffic.restarted(from.id);
                !*self.on_demand.lock().entry(from.id).or_default()
            }
            Some(State::Dormant) => self.on_demand.lock().insert(from.id, true).is_none(),
            // A server is closed when it leaves the pool, and takes its lists with it.
            Some(State::Closed) => {
                self.traffic.closed(from.id);
                self.on_demand.lock().remove(&from.id).is_some()
            }
            _ => false,
        };
        if is_news {
            self.started.send_modify(|_| {});
            self.announce_all(from);
        }
    }

    /// A message that is tied to no call may tell of any call that the server has had.
    fn pass_on_log(&self, from: &Source, level: Level, params: &Json) {
        let (Some(announcer), Some(rules)) = (self.announcer.get(), self.rules.borrow().clone()) else {
            return;
        };
        match self.traffic.callers(from.id) {
            (Callers::Several, _) => {}
            (_, Some(caller)) => caller.log(level, params),
            (Callers::One(who), None) => announcer.log_to(level, params, |user| {
                user.map(User::name) == who.as_deref() && has_whole(&rules, from, user)
            }),
            (Callers::Nobody, None) => announcer.log_to(level, params, |user| has_whole(&rules, from, user)),
        }
    }

    /// Any guess could show a question to the wrong user.
    fn pass_on_question(&self, from: &Source, question: Question) -> BoxFuture<'static, Result<Json>> {
        let why = match self.traffic.ask(from, &question) {
            Ok(asking) => return asking,
            Err(_) if !self.has_rules() => "no single call to it is in flight",
            Err(Doubt::NoCall) => {
                return self.decline(
                    from,
                    &question,
                    "no call to it is in flight. Its caller has given up, or the server asks outside a call",
                );
            }
            Err(Doubt::SeveralCallers) => "several callers have calls in flight",
            Err(Doubt::GivenUp) => "it may still be at work on a call that another caller gave up",
        };
        let has_users = self.rules.borrow().as_ref().is_some_and(|rules| rules.has_users);
        let first =
            if has_users { "Set" } else { "Name the callers in gateway.users or gateway.auth and set" };
        let why = format!(
            "the server does not say which call it belongs to, and {why}. {first} \"perUser\": true on its \
             entry, or reach the server over Streamable HTTP"
        );
        self.decline(from, &question, &why)
    }
}

impl Handler for Listener {
    fn notify(&self, from: &Source, event: Event) -> Result<()> {
        if let Some((level, params)) = server_log(from, &event) {
            // The operator has had it as a log.
            self.pass_on_log(from, level, &params);
            return Ok(());
        }
        match event.kind {
            EventKind::StateChanged => self.state_changed(from, &event.params),
            EventKind::ToolListChanged => self.announce(from, Change::Tools),
            EventKind::ResourceListChanged => self.announce(from, Change::Resources),
            EventKind::PromptListChanged => self.announce(from, Change::Prompts),
            EventKind::ResourceUpdated => {
                let uri = event.params.get("uri").and_then(|uri| uri.decode().ok());
                uri.into_iter().for_each(|uri| self.announce(from, Change::Resource(uri)));
            }
            _ => {}
        }
        self.operator.as_ref().map_or(Ok(()), |operator| operator.notify(from, event))
    }

    fn answer(&self, from: &Source, request: Request) -> BoxFuture<'static, Result<Json>> {
        match (question(&request), &self.operator) {
            (Some(question), _) => self.pass_on_question(from, question),
            (None, Some(operator)) => operator.answer(from, request),
            (None, None) => Box::pin(std::future::ready(Err(declined()))),
        }
    }

    fn serves_several(&self) -> bool {
        self.has_rules()
    }
}

/// An instance speaks only to its own user.
fn is_for(from: &Source, user: Option<&User>) -> bool {
    from.user.is_none() || from.user.as_deref() == user.map(User::name)
}

fn has_whole(rules: &Rules, from: &Source, user: Option<&User>) -> bool {
    is_for(from, user) && rules.granted(user).covers(&from.namespace)
}

/// A server's `notifications/message`, if the event is one. Its `logger` now starts with the server's name.
pub(super) fn server_log(from: &Source, event: &Event) -> Option<(Level, Json)> {
    let [method, params] =
        (event.kind == EventKind::Notification).then(|| event.params.pick(["method", "params"]))?;
    let params = params.filter(|_| method == Some(Json::of("notifications/message")))?;
    let [level, logger, data] = params.pick(["level", "logger", "data"]);
    let level = level.and_then(|level| level.decode().ok()).unwrap_or(Level::Info);
    let logger = logger.as_ref().and_then(Json::text);
    let logger = logger.map_or_else(|| from.name.clone(), |logger| format!("{}/{logger}", from.name));
    let params = Object::new().value("level", &level).text("logger", &logger);
    Some((level, params.raw("data", &data.unwrap_or_default()).finish()))
}

/// The client turns this into the refusal that suits the question.
pub(super) fn declined() -> Error {
    Error::new(ErrorCode::Cancelled, "no caller can answer this")
}
