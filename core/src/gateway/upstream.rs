//! The servers behind a gateway: starting them, and passing on their changes.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::server::{Announcer, Change};
use crate::{
    Error, ErrorCode, Event, EventKind, Handler, Json, Pool, PoolOptions, Request, RequestKind, Result,
    Source, State,
};

pub(super) struct Upstream {
    pub pool: Pool,
    pub listener: Arc<Listener>,
}

/// Hears all that the servers say outside a call.
pub(super) struct Listener {
    pub announcer: OnceLock<Announcer>,
    /// Whether every server has had its first attempt. It is also touched whenever one becomes ready.
    started: watch::Sender<bool>,
    /// The clients whose lists are on offer, and whether each has been dormant. One that has keeps its
    /// lists as it stops and starts, and announces any change itself.
    on_demand: Mutex<HashMap<u64, bool>>,
    operator: Option<Arc<dyn Handler>>,
}

impl Upstream {
    pub(super) fn new(mut options: PoolOptions, operator: Option<Arc<dyn Handler>>) -> Self {
        use RequestKind::{Elicitation, Sampling, SamplingTools, UrlElicitation};
        options.handles.extend([Elicitation, UrlElicitation, Sampling, SamplingTools]);
        options.reconnect.get_or_insert(true);
        options.persistent = true;
        let pool = Pool::new(options);
        let listener = Arc::new(Listener {
            announcer: OnceLock::new(),
            started: watch::Sender::new(false),
            on_demand: Mutex::default(),
            operator,
        });
        pool.set_handler(listener.clone());
        Self { pool, listener }
    }

    /// Makes the first attempt for every server. Each retries by itself.
    pub(super) fn start(&self) -> impl Future<Output = ()> + Send + use<> {
        let (pool, listener) = (self.pool.clone(), self.listener.clone());
        async move {
            // This fails only if the owner is connecting the pool already.
            let _ = pool.connect_all().await;
            listener.started.send_replace(true);
        }
    }

    /// Returns once no server is on its first attempt.
    pub(super) async fn started(&self) {
        let _ = self.listener.started.subscribe().wait_for(|started| *started).await;
    }

    /// Looks again as each server becomes ready, so that a slow starter delays only what the others lack.
    pub(super) async fn find<T, F: Future<Output = Option<T>>>(&self, look: impl Fn() -> F) -> Option<T> {
        let mut started = self.listener.started.subscribe();
        loop {
            let is_last = *started.borrow_and_update();
            let found = look().await;
            if found.is_some() || is_last || started.changed().await.is_err() {
                return found;
            }
        }
    }
}

impl Listener {
    fn announce(&self, change: Change) {
        if let Some(announcer) = self.announcer.get() {
            announcer.announce(change);
        }
    }

    fn state_changed(&self, from: &Source, params: &Json) {
        let is_news = match params.get("state").and_then(|state| state.decode().ok()) {
            Some(State::Ready) => !*self.on_demand.lock().entry(from.id).or_default(),
            Some(State::Dormant) => self.on_demand.lock().insert(from.id, true).is_none(),
            // A server is closed when it leaves the pool, and takes its lists with it.
            Some(State::Closed) => self.on_demand.lock().remove(&from.id).is_some(),
            _ => false,
        };
        if !is_news {
            return;
        }
        self.started.send_modify(|_| {});
        // Until then every list is still waiting, so nobody has one that is out of date.
        if *self.started.borrow() {
            [Change::Tools, Change::Resources, Change::Prompts]
                .into_iter()
                .for_each(|list| self.announce(list));
        }
    }
}

impl Handler for Listener {
    fn notify(&self, from: &Source, event: Event) -> Result<()> {
        match event.kind {
            EventKind::StateChanged => self.state_changed(from, &event.params),
            EventKind::ToolListChanged => self.announce(Change::Tools),
            EventKind::ResourceListChanged => self.announce(Change::Resources),
            EventKind::PromptListChanged => self.announce(Change::Prompts),
            EventKind::ResourceUpdated => {
                let uri = event.params.get("uri").and_then(|uri| uri.decode().ok());
                uri.into_iter().for_each(|uri| self.announce(Change::Resource(uri)));
            }
            _ => {}
        }
        self.operator.as_ref().map_or(Ok(()), |operator| operator.notify(from, event))
    }

    /// A question that arrives here belongs to no single call. Any guess could show it to the wrong user.
    fn answer(&self, from: &Source, request: Request) -> BoxFuture<'static, Result<Json>> {
        match (&self.operator, request.kind) {
            (None, _) | (_, RequestKind::Elicitation | RequestKind::Sampling) => {
                Box::pin(std::future::ready(Err(declined())))
            }
            (Some(operator), _) => operator.answer(from, request),
        }
    }
}

/// The client turns this into the refusal that suits the question.
pub(super) fn declined() -> Error {
    Error::new(ErrorCode::Cancelled, "no caller can answer this")
}
