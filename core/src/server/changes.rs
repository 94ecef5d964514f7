//! Who wants to hear of which changes, in either era, and telling them.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::outlet::Outlet;
use super::{Engine, User};
use crate::json::Object;
use crate::{Error, ErrorCode, Json, Level, Result};

/// Resources that one session or listening request may watch.
pub(super) const MAX_SUBSCRIPTIONS: usize = 1024;
const LONGEST_URI: usize = 8 << 10;

/// Something that clients may want to know.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// The list of tools changed.
    Tools,
    /// The list of resources or templates changed.
    Resources,
    /// The list of prompts changed.
    Prompts,
    /// The content of the resource with this URI changed.
    Resource(String),
}

/// Tells one server's clients of changes. It does not keep the server alive, and needs no runtime.
#[derive(Debug, Clone)]
pub struct Announcer(Weak<Audience>);

impl Announcer {
    pub(super) fn new(audience: &Arc<Audience>) -> Self {
        Self(Arc::downgrade(audience))
    }

    /// Notifies the clients that asked for this kind of change.
    pub fn announce(&self, change: Change) {
        self.announce_to(change, |_| true);
    }

    /// As [`announce`](Self::announce), for the clients whose user `may_hear`.
    pub(crate) fn announce_to(&self, change: Change, may_hear: impl Fn(Option<&User>) -> bool) {
        if let Some(audience) = self.0.upgrade() {
            audience.announce(&change, &may_hear);
        }
    }

    /// Sends the params of `notifications/message` to the sessions that want this level, and whose user `may_hear`.
    pub(crate) fn log_to(&self, level: Level, params: &Json, may_hear: impl Fn(Option<&User>) -> bool) {
        for listener in self.0.upgrade().iter().flat_map(|audience| audience.all()) {
            if listener.log_level.lock().is_some_and(|least| level >= least) {
                listener.send("notifications/message", params, &may_hear);
            }
        }
    }
}

type MayHear<'a> = &'a dyn Fn(Option<&User>) -> bool;

#[derive(Default)]
pub(super) struct Audience {
    listeners: Mutex<Vec<Weak<Listener>>>,
    /// By URI.
    subscribers: Mutex<HashMap<String, Weak<Subscribers>>>,
}

/// How many watch one resource. Held while the service is told, so that it is told in order.
type Subscribers = tokio::sync::Mutex<usize>;

struct Subscription {
    /// As they were when they subscribed.
    user: Option<User>,
    among: Arc<Subscribers>,
}

impl Audience {
    pub(super) fn announce(&self, change: &Change, may_hear: MayHear<'_>) {
        self.all().iter().for_each(|listener| listener.tell(change, may_hear));
    }

    fn subscribers_of(&self, uri: &str) -> Arc<Subscribers> {
        let mut all = self.subscribers.lock();
        if all.len() == all.capacity() {
            all.retain(|_, subscribers| subscribers.strong_count() > 0);
            let left = all.len();
            all.reserve(left);
        }
        let entry = all.entry(uri.to_owned()).or_default();
        let subscribers = entry.upgrade().unwrap_or_default();
        *entry = Arc::downgrade(&subscribers);
        subscribers
    }

    fn all(&self) -> Vec<Arc<Listener>> {
        self.listeners.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

/// A handshake-era client, or one `subscriptions/listen` request.
pub(super) struct Listener {
    engine: Arc<Engine>,
    runtime: Handle,
    lists: Vec<Change>,
    /// The `_meta` of each notification.
    tag: Option<Json>,
    /// By URI.
    resources: Mutex<HashMap<String, Subscription>>,
    log_level: Mutex<Option<Level>>,
    stream: Mutex<Option<Stream>>,
}

struct Stream {
    outlet: Arc<dyn Outlet>,
    user: Option<User>,
}

impl Listener {
    pub(super) fn join(engine: &Arc<Engine>, lists: Vec<Change>, tag: Option<Json>) -> Arc<Self> {
        let listener = Arc::new(Self {
            engine: engine.clone(),
            runtime: Handle::current(),
            lists,
            tag,
            resources: Mutex::default(),
            log_level: Mutex::default(),
            stream: Mutex::default(),
        });
        let mut listeners = engine.audience.listeners.lock();
        // Only now and then, or opening many sessions would take quadratic time.
        if listeners.len() == listeners.capacity() {
            listeners.retain(|listener| listener.strong_count() > 0);
            let left = listeners.len();
            listeners.reserve(left);
        }
        listeners.push(Arc::downgrade(&listener));
        listener
    }

    /// Sends notifications to `outlet` from now on, after whatever `first` sends.
    pub(super) fn direct_to(&self, outlet: Arc<dyn Outlet>, user: Option<User>, first: impl FnOnce()) {
        let mut current = self.stream.lock();
        first();
        *current = Some(Stream { outlet, user });
    }

    pub(super) fn want_logs(&self, least: Option<Level>) {
        *self.log_level.lock() = least;
    }

    pub(super) async fn subscribe(&self, uri: &str, user: Option<&User>) -> Result<()> {
        let past_limit = || {
            let message =
                format!("at most {MAX_SUBSCRIPTIONS} URIs of up to {LONGEST_URI} bytes can be watched");
            Err(Error::new(ErrorCode::InvalidParameters, message))
        };
        if uri.len() > LONGEST_URI {
            return past_limit();
        }
        let among = self.engine.audience.subscribers_of(uri);
        let mut count = among.lock().await;
        if self.resources.lock().contains_key(uri) {
            return Ok(());
        }
        if self.resources.lock().len() >= MAX_SUBSCRIPTIONS {
            return past_limit();
        }
        self.engine.service.subscribe(uri, user, *count == 0).await?;
        *count += 1;
        let subscription = Subscription { user: user.cloned(), among: among.clone() };
        self.resources.lock().insert(uri.to_owned(), subscription);
        Ok(())
    }

    pub(super) fn unsubscribe(&self, uri: &str) {
        let uri = self.resources.lock().remove_entry(uri);
        self.release(uri.into_iter().collect());
    }

    fn release(&self, uris: Vec<(String, Subscription)>) {
        if uris.is_empty() {
            return;
        }
        let engine = self.engine.clone();
        self.runtime.spawn(async move {
            for (uri, Subscription { user, among }) in uris {
                let mut count = among.lock().await;
                *count -= 1;
                engine.service.unsubscribe(&uri, user.as_ref(), *count == 0).await;
            }
        });
    }

    pub(super) fn notify(&self, method: &str, params: &Json) {
        self.send(method, params, &|_| true);
    }

    fn tell(&self, change: &Change, may_hear: MayHear<'_>) {
        let params = Object::new().optional("_meta", self.tag.as_ref());
        let (method, params) = match change {
            Change::Resource(uri) if self.resources.lock().contains_key(uri) => {
                ("notifications/resources/updated", params.text("uri", uri))
            }
            _ if !self.lists.contains(change) => return,
            Change::Tools => ("notifications/tools/list_changed", params),
            Change::Prompts => ("notifications/prompts/list_changed", params),
            _ => ("notifications/resources/list_changed", params),
        };
        self.send(method, &params.finish(), may_hear);
    }

    fn send(&self, method: &str, params: &Json, may_hear: MayHear<'_>) {
        if let Some(stream) = self.stream.lock().as_ref().filter(|stream| may_hear(stream.user.as_ref())) {
            stream.outlet.notify(method, params);
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let uris = self.resources.get_mut().drain().collect();
        self.release(uris);
    }
}
