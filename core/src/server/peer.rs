//! One client, as far as it is remembered: a connection, an HTTP session, or a lone stateless POST.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::call::Incoming;
use super::changes::Listener;
use super::outlet::Outlet;
use super::{Change, Engine, Run, User};
use crate::wire::{Id, RpcError};
use crate::{Json, Level, Revision};

pub(super) const STOPPED: &str = "the server stopped before the request finished";

/// What a client has said about itself: once in the handshake era, else in each request.
#[derive(Clone)]
pub(super) struct Terms {
    pub revision: Revision,
    pub capabilities: Json,
    /// The least severe messages that it wants.
    pub log_level: Option<Level>,
    /// Its handshake offered the tasks of 2025-11-25.
    pub has_tasks: bool,
}

impl Terms {
    pub(super) fn wants(&self, level: Level) -> bool {
        self.log_level.is_some_and(|least| level >= least)
    }
}

type Answer = oneshot::Sender<Result<Json, RpcError>>;

pub(super) struct Peer {
    pub engine: Arc<Engine>,
    pub run: Run,
    /// Who opened it. Their later requests may come with other scopes.
    user: Option<User>,
    /// The client will send nothing more.
    pub silent: CancellationToken,
    /// A connection's one stream.
    outlet: Option<Arc<dyn Outlet>>,
    state: Mutex<State>,
    idle: Notify,
}

#[derive(Default)]
struct State {
    /// Set by `initialize`.
    terms: Option<Terms>,
    listener: Option<Arc<Listener>>,
    calls: HashMap<Id, Arc<Incoming>>,
    questions: HashMap<u64, Answer>,
    last_question: u64,
}

impl Peer {
    pub(super) fn new(
        engine: &Arc<Engine>,
        run: &Run,
        outlet: Option<Arc<dyn Outlet>>,
        user: Option<User>,
    ) -> Arc<Self> {
        Arc::new(Self {
            engine: engine.clone(),
            run: run.clone(),
            user,
            silent: CancellationToken::new(),
            outlet,
            state: Mutex::default(),
            idle: Notify::new(),
        })
    }

    /// The handshake's terms. A client that skipped it is served as a recent one with no capabilities.
    pub(super) fn terms(&self) -> Terms {
        self.state.lock().terms.clone().unwrap_or(Terms {
            revision: Revision::LATEST_HANDSHAKE,
            capabilities: Json::empty_object(),
            log_level: Some(Level::Info),
            has_tasks: false,
        })
    }

    pub(super) fn has_agreed(&self) -> bool {
        self.state.lock().terms.is_some()
    }

    pub(super) fn agree(&self, terms: Terms) {
        self.listener().want_logs(terms.log_level);
        self.state.lock().terms = Some(terms);
    }

    /// The handshake-era listener, which hears of every list.
    pub(super) fn listener(&self) -> Arc<Listener> {
        let join = || {
            let lists = vec![Change::Tools, Change::Resources, Change::Prompts];
            let listener = Listener::join(&self.engine, lists, None);
            if let Some(outlet) = &self.outlet {
                listener.direct_to(outlet.clone(), self.user.clone(), || ());
            }
            listener
        };
        self.state.lock().listener.get_or_insert_with(join).clone()
    }

    /// Sends a notification outside any request, if the client is still there.
    pub(super) fn notify(&self, method: &str, params: &Json) {
        let listener = self.state.lock().listener.clone();
        listener.inspect(|listener| listener.notify(method, params));
    }

    /// Fails if the id is taken.
    pub(super) fn begin(&self, call: &Arc<Incoming>) -> bool {
        let mut state = self.state.lock();
        Arc::ptr_eq(state.calls.entry(call.id.clone()).or_insert_with(|| call.clone()), call)
    }

    /// Forgets a call once `respond` has run, and tells that whether it was the only one. The lock
    /// is held meanwhile, since a client may use the id again as soon as it has the response.
    pub(super) fn end(&self, id: &Id, respond: impl FnOnce(bool)) {
        let mut state = self.state.lock();
        let call = state.calls.remove(id);
        let alone = state.calls.is_empty();
        respond(alone);
        drop((state, call));
        if alone {
            self.idle.notify_waiters();
        }
    }

    /// Whether one call alone is running, on a connection that any thread can write to.
    pub(super) fn has_lone_call(&self) -> bool {
        self.outlet.is_some() && self.state.lock().calls.len() == 1
    }

    pub(super) fn cancel(&self, id: &Id) {
        let call = self.state.lock().calls.get(id).cloned();
        call.into_iter().for_each(|call| call.cancel());
    }

    pub(super) async fn idle(&self) {
        loop {
            let changed = self.idle.notified();
            if self.state.lock().calls.is_empty() {
                return;
            }
            changed.await;
        }
    }

    /// An id for a request to the client, and where its answer will come.
    pub(super) fn expect(&self) -> (u64, oneshot::Receiver<Result<Json, RpcError>>) {
        let (sender, receiver) = oneshot::channel();
        let mut state = self.state.lock();
        state.last_question += 1;
        let id = state.last_question;
        state.questions.insert(id, sender);
        (id, receiver)
    }

    pub(super) fn take_question(&self, id: u64) -> Option<Answer> {
        self.state.lock().questions.remove(&id)
    }

    /// The client has gone, and wants no answer.
    pub(super) fn hang_up(&self) {
        self.release().iter().for_each(Incoming::cancel);
    }

    /// Ends what still runs. Each call is answered with an error that gives the `reason`.
    pub(super) fn close(&self, reason: &str) {
        for call in self.release() {
            call.finish(Err(RpcError::new(crate::wire::code::INTERNAL_ERROR, reason)));
        }
    }

    /// Stops listening, and gives the calls that still run.
    fn release(&self) -> Vec<Arc<Incoming>> {
        self.silent.cancel();
        let (calls, _listener) = {
            let mut state = self.state.lock();
            (state.calls.values().cloned().collect(), state.listener.take())
        };
        calls
    }
}
