//! Who wants to hear of which changes, in either era, and telling them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::Engine;
use super::outlet::Outlet;
use crate::json::Object;
use crate::{Error, ErrorCode, Json, Result};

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
        if let Some(audience) = self.0.upgrade() {
            audience.announce(&change);
        }
    }
}

#[derive(Default)]
pub(super) struct Audience {
    listeners: Mutex<Vec<Weak<Listener>>>,
    /// Subscribers per resource. Held while the service is told, so that it is told in order.
    subscribers: tokio::sync::Mutex<HashMap<String, usize>>,
}

impl Audience {
    pub(super) fn announce(&self, change: &Change) {
        let listeners: Vec<_> = self.listeners.lock().iter().filter_map(Weak::upgrade).collect();
        listeners.iter().for_each(|listener| listener.tell(change));
    }
}

/// A handshake-era client, or one `subscriptions/listen` request.
pub(super) struct Listener {
    engine: Arc<Engine>,
    runtime: Handle,
    lists: Vec<Change>,
    /// The `_meta` of each notification.
    tag: Option<Json>,
    resources: Mutex<HashSet<String>>,
    outlet: Mutex<Option<Arc<dyn Outlet>>>,
}

impl Listener {
    pub(super) fn join(engine: &Arc<Engine>, lists: Vec<Change>, tag: Option<Json>) -> Arc<Self> {
        let listener = Arc::new(Self {
            engine: engine.clone(),
            runtime: Handle::current(),
            lists,
            tag,
            resources: Mutex::default(),
            outlet: Mutex::default(),
        });
        let mut listeners = engine.audience.listeners.lock();
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(Arc::downgrade(&listener));
        listener
    }

    /// Sends notifications to `outlet` from now on, after whatever `first` sends.
    pub(super) fn direct_to(&self, outlet: Arc<dyn Outlet>, first: impl FnOnce()) {
        let mut current = self.outlet.lock();
        first();
        *current = Some(outlet);
    }

    pub(super) async fn subscribe(&self, uri: &str) -> Result<()> {
        let mut subscribers = self.engine.audience.subscribers.lock().await;
        if self.resources.lock().contains(uri) {
            return Ok(());
        }
        if uri.len() > LONGEST_URI || self.resources.lock().len() >= MAX_SUBSCRIPTIONS {
            let message =
                format!("at most {MAX_SUBSCRIPTIONS} URIs of up to {LONGEST_URI} bytes can be watched");
            return Err(Error::new(ErrorCode::InvalidParameters, message));
        }
        if !subscribers.contains_key(uri) {
            self.engine.service.subscribe(uri).await?;
        }
        *subscribers.entry(uri.to_owned()).or_default() += 1;
        self.resources.lock().insert(uri.to_owned());
        Ok(())
    }

    pub(super) fn unsubscribe(&self, uri: &str) {
        let uri = self.resources.lock().take(uri);
        self.release(uri.into_iter().collect());
    }

    fn release(&self, uris: Vec<String>) {
        if uris.is_empty() {
            return;
        }
        let engine = self.engine.clone();
        self.runtime.spawn(async move {
            let mut subscribers = engine.audience.subscribers.lock().await;
            for uri in uris {
                match subscribers.get_mut(&uri) {
                    Some(count @ 2..) => *count -= 1,
                    _ => {
                        subscribers.remove(&uri);
                        engine.service.unsubscribe(&uri).await;
                    }
                }
            }
        });
    }

    fn tell(&self, change: &Change) {
        let params = Object::new().optional("_meta", self.tag.as_ref());
        let (method, params) = match change {
            Change::Resource(uri) if self.resources.lock().contains(uri) => {
                ("notifications/resources/updated", params.text("uri", uri))
            }
            _ if !self.lists.contains(change) => return,
            Change::Tools => ("notifications/tools/list_changed", params),
            Change::Prompts => ("notifications/prompts/list_changed", params),
            _ => ("notifications/resources/list_changed", params),
        };
        if let Some(outlet) = &*self.outlet.lock() {
            outlet.notify(method, &params.finish());
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let uris = self.resources.get_mut().drain().collect();
        self.release(uris);
    }
}
