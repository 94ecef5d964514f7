//! Carries one request to its server, across the difference in how the two eras ask for input.
//!
//! | Client | Server | A question |
//! |---|---|---|
//! | handshake | either | is put to the client while its request stays open |
//! | stateless | stateless | passes through with the server's own state, so any replica can take the answer |
//! | stateless | handshake | ends the client's request; the server's is parked here until the answer comes |
//!
//! In no case does the server see the call start twice, unless it has refused it for want of [`visits`].

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::access::Rules;
use super::caller::{Asked, Caller, who};
use super::listener::Listener;
use super::visits;
use crate::hex::unguessable;
use crate::json::Object;
use crate::server::{Context, Question};
use crate::session::{BEFORE_STRAY, Relay};
use crate::tasks::Tasks;
use crate::wire::meta;
use crate::{CallOptions, Client, Error, ErrorCode, Json, RequestKind, Result, trace};

const MOST_PARKED: usize = 1024;
const MOST_PARKED_BY_ONE: usize = 64;
const LONGEST_PARKED: Duration = Duration::from_secs(600);

/// A request for a server, under the name that it knows.
#[derive(Clone)]
pub(super) enum Errand {
    Tool(String, Json),
    Prompt(String, Json),
    Resource(String),
    Completion(Json),
}

impl Errand {
    /// A tool's or a prompt's.
    pub(super) fn name(&self) -> Option<&str> {
        if let Self::Tool(name, _) | Self::Prompt(name, _) = self { Some(name) } else { None }
    }

    pub(super) fn code_if_unknown(&self) -> ErrorCode {
        match self {
            Self::Tool(..) => ErrorCode::ToolNotFound,
            Self::Prompt(..) => ErrorCode::PromptNotFound,
            _ => ErrorCode::ResourceNotFound,
        }
    }

    async fn run(self, client: Client, options: CallOptions, caller: Arc<Caller>) -> Result<Json> {
        let call = async {
            match self {
                Self::Tool(name, arguments) => client.route(&name, arguments, true, &options).await,
                Self::Prompt(name, arguments) => client.get_prompt(&name, arguments, &options).await,
                Self::Resource(uri) => client.read_resource(&uri, &options).await,
                Self::Completion(params) => client.complete(params, &CallOptions::default()).await,
            }
        };
        caller.attend(&client, pin!(call)).await
    }
}

/// The gateway's `requestState`. The server's signature ties it to one request and its arguments.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    pub server: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    upstream: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ticket: Option<String>,
    /// How many pages the caller was asked to visit, before the call is sent again.
    #[serde(skip_serializing_if = "Option::is_none")]
    visits: Option<usize>,
}

impl State {
    pub(super) fn of(context: &Context) -> Result<Option<Self>> {
        context.request_state().map(Json::decode).transpose()
    }

    fn attach(&self, result: Object) -> Json {
        result.value("requestState", self).finish()
    }

    /// The result that puts these questions to a stateless client.
    fn ask<'a>(&self, questions: impl Iterator<Item = (impl AsRef<str>, &'a Question)>) -> Json {
        let requests = questions.map(|(key, it)| (key, it.as_input_request(&["elicitationId", "_meta"])));
        self.attach(
            Object::new().text("resultType", "input_required").raw("inputRequests", &Json::object(requests)),
        )
    }
}

fn visit_key(at: usize) -> String {
    format!("visit-{}", at + 1)
}

/// A stateless client's call, whether or not one of its requests is waiting on it.
struct Flight {
    client: Client,
    call: BoxFuture<'static, Result<Json>>,
    caller: Arc<Caller>,
    questions: mpsc::UnboundedReceiver<Asked>,
    open: IndexMap<String, Asked>,
    asked: u64,
}

/// Dropping the sender stops the flight's timer.
type Parked = HashMap<String, (Flight, oneshot::Sender<()>)>;

pub(super) struct Forwarder {
    listener: Arc<Listener>,
    tasks: Tasks,
    parked: Arc<Mutex<Parked>>,
}

impl Forwarder {
    pub(super) fn new(listener: Arc<Listener>, tasks: Tasks) -> Self {
        Self { listener, tasks, parked: Arc::default() }
    }

    pub(super) async fn forward(&self, client: &Client, errand: Errand, context: &Context) -> Result<Json> {
        loop {
            let failure = match self.send(client, errand.clone(), context).await {
                Err(failure) if !matches!(errand, Errand::Completion(_)) => failure,
                outcome => return outcome,
            };
            let pages = visits::demanded(&failure, context).unwrap_or(Err(failure))?;
            if context.takes_rounds() {
                let state =
                    State { server: client.name().to_owned(), visits: Some(pages.len()), ..State::default() };
                return Ok(state.ask(pages.iter().enumerate().map(|(at, page)| (visit_key(at), page))));
            }
            visits::check_agreed(Box::pin(context.ask(pages)).await?)?;
        }
    }

    async fn send(&self, client: &Client, errand: Errand, context: &Context) -> Result<Json> {
        let begin = |questions| {
            let caller = Caller::new(context, questions, &self.listener);
            let log_level = context.log_level().filter(|_| self.listener.has_rules());
            (CallOptions { log_level, ..options(client, context, caller.clone()) }, caller)
        };
        if !context.takes_rounds() {
            let (options, caller) = begin(None);
            return errand.run(client.clone(), options, caller).await;
        }
        let flight = match State::of(context)? {
            Some(state) if state.server != client.name() => return Err(moved()),
            Some(State { ticket: Some(ticket), .. }) => self.resume(&ticket, context)?,
            state => {
                let answer = |at| context.input_responses().and_then(|all| all.get(&visit_key(at)));
                let pages = state.as_ref().and_then(|state| state.visits).unwrap_or(0);
                visits::check_agreed((0..pages).map(|at| answer(at).unwrap_or_default()))?;
                let (sender, questions) = mpsc::unbounded_channel();
                let (mut options, caller) = begin(Some(sender));
                options.relay = relay(client, context, state.and_then(|state| state.upstream));
                let call = Box::pin(errand.run(client.clone(), options, caller.clone()));
                Flight { client: client.clone(), call, caller, questions, open: IndexMap::new(), asked: 0 }
            }
        };
        self.fly(flight).await
    }

    /// Until the call ends, or needs something from the client.
    async fn fly(&self, mut flight: Flight) -> Result<Json> {
        while flight.open.is_empty() {
            tokio::select! {
                biased;
                result = &mut flight.call => return result.map(|result| wrap_state(result, &flight.client)),
                Some(asked) = flight.questions.recv() => flight.note(asked),
            }
        }
        flight.caller.park();
        while let Ok(asked) = flight.questions.try_recv() {
            flight.note(asked);
        }
        self.park(flight)
    }

    fn park(&self, flight: Flight) -> Result<Json> {
        let ticket = unguessable()?;
        let state = State {
            server: flight.client.name().to_owned(),
            ticket: Some(ticket.clone()),
            ..State::default()
        };
        let asking = state.ask(flight.open.iter().map(|(key, asked)| (key, &asked.question)));
        let (claim, claimed) = oneshot::channel();
        let mut parked = self.parked.lock();
        let who = &flight.caller.who;
        let own = parked.values().filter(|(other, _)| who.is_some() && other.caller.who == *who).count();
        if parked.len() >= MOST_PARKED || own >= MOST_PARKED_BY_ONE {
            let others = if own >= MOST_PARKED_BY_ONE { own } else { MOST_PARKED };
            let message = format!("the call was cancelled: {others} others are already waiting for input");
            return Err(Error::new(ErrorCode::ServerError, message));
        }
        let (user, namespace) = (flight.caller.user(), flight.client.namespace().to_owned());
        parked.insert(ticket.clone(), (flight, claim));
        let (table, mut rules) = (Arc::downgrade(&self.parked), self.listener.rules.subscribe());
        self.tasks.spawn(async move {
            let is_revoked = |rules: &Option<Arc<Rules>>| {
                rules.as_ref().is_some_and(|rules| !rules.granted(user.as_ref()).reaches(&namespace))
            };
            tokio::select! {
                _ = timeout(LONGEST_PARKED, claimed) => {}
                _ = rules.wait_for(is_revoked).map(drop) => {}
            }
            let _cancelled = table.upgrade().and_then(|table| table.lock().remove(&ticket));
        });
        Ok(asking)
    }

    fn resume(&self, ticket: &str, context: &Context) -> Result<Flight> {
        let claimed = {
            let mut parked = self.parked.lock();
            let is_own = parked.get(ticket).is_some_and(|(flight, _)| flight.caller.who == who(context));
            is_own.then(|| parked.remove(ticket)).flatten()
        };
        let (mut flight, _) = claimed.ok_or_else(|| {
            let message = "the call that asked for this input is not waiting here: it was already answered, \
                           it expired, or it began on another replica. It was not started again";
            Error::new(ErrorCode::InvalidParameters, message)
        })?;
        flight.caller.resume(context);
        for (key, answer) in context.input_responses().into_iter().flat_map(Json::members) {
            if let Some(asked) = flight.open.swap_remove(&key) {
                // The server may have withdrawn the question.
                let _ = asked.answer.send(answer);
            }
        }
        flight.open.retain(|_, asked| !asked.answer.is_closed());
        Ok(flight)
    }
}

impl Flight {
    fn note(&mut self, asked: Asked) {
        self.asked += 1;
        self.open.insert(self.asked.to_string(), asked);
    }
}

/// Of the request's `_meta`, what is about the call goes on, and what is about this hop does not.
fn options(client: &Client, context: &Context, caller: Arc<Caller>) -> CallOptions {
    let mut members = context.meta().map(Json::members).unwrap_or_default();
    members.retain(|(key, _)| {
        ![meta::PROGRESS_TOKEN, meta::WANTED_TASK].contains(&key.as_str())
            && !key.starts_with("io.modelcontextprotocol/")
    });
    if trace::propagates() {
        members.retain(|(key, _)| !trace::is_context(key));
    }
    // A task has its own limit, in place of the default ones. Those that the entry sets still hold.
    let (entry, ttl) = (client.options(), context.task_ttl());
    CallOptions {
        timeout: ttl.filter(|_| entry.timeout.is_none()),
        max_total_timeout: ttl.filter(|_| entry.max_total_timeout.is_none()),
        meta: (!members.is_empty()).then(|| Json::object(members)),
        progress: context.wants_progress(),
        handler: Some(caller),
        ..CallOptions::default()
    }
}

/// Rounds pass through unless the client has work of its own that spans them.
fn relay(client: &Client, context: &Context, state: Option<Json>) -> Option<Arc<Relay>> {
    let options = client.options();
    let hooks = [RequestKind::BeforeCall, RequestKind::Approval, RequestKind::AfterCall];
    let is_involved = options.roots.is_some()
        || options.validate_output == Some(true)
        || hooks.into_iter().any(|kind| client.host().handles(kind));
    // A caller's roots are never offered: they would name folders on the gateway's machine.
    let [elicitation, sampling] = context.capabilities().pick(["elicitation", "sampling"]);
    let capabilities =
        Object::new().optional("elicitation", elicitation.as_ref()).optional("sampling", sampling.as_ref());
    let continuation = Object::new()
        .optional("inputResponses", context.input_responses())
        .optional("requestState", state.as_ref());
    (!is_involved)
        .then(|| Arc::new(Relay { capabilities: capabilities.finish(), continuation: continuation.finish() }))
}

/// Puts the server's state inside the gateway's, if the result asks for input.
fn wrap_state(result: Json, client: &Client) -> Json {
    if memchr::memmem::find(result.as_str().as_bytes(), b"input_required").is_none() {
        return result;
    }
    let [kind, upstream] = result.pick(["resultType", "requestState"]);
    if kind.is_none_or(|kind| kind.text().as_deref() != Some("input_required")) {
        return result;
    }
    State { server: client.name().to_owned(), upstream, ..State::default() }
        .attach(Object::without(&result, &["requestState"]))
}

/// A caller knows only the gateway, so it is told which server failed.
pub(super) fn blame(error: Error, client: &Client) -> Error {
    let is_shared = client.host().serves_several() && client.options().instance.is_none();
    let error = if is_shared { without_output(error) } else { error };
    let name = format!("{:?}", client.name());
    if error.message().contains(&name) { error } else { error.context(format_args!("server {name}")) }
}

/// What a shared server printed may tell of anyone's call.
pub(super) fn without_output(error: Error) -> Error {
    if error.details().is_some_and(|details| details.get("stderr").is_some()) {
        return Error::new(error.code(), "it has failed; the gateway's log has the cause");
    }
    match error.message().split_once(BEFORE_STRAY) {
        Some((own, _)) => error.clone().with_message(own),
        None => error,
    }
}

pub(super) fn moved() -> Error {
    Error::new(ErrorCode::InvalidParameters, "the server that asked for this input no longer has this name")
}
