//! Decides which queue gets an event that no call caused: the object's `queue` option,
//! else the live queue that last used the object.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use indusagi_mcp::json::Object;
use indusagi_mcp::{Handler, Request, Source};
use parking_lot::Mutex;

use crate::queue::Queue;
use crate::request::declined;
use crate::{Event, EventKind, Handle, Json, Result, Status};

/// The key of the object that owns a router. A pool's clients are keyed by their ids.
pub(crate) const OWNER: u64 = 0;

/// A queue, and how events are labelled there.
#[derive(Clone)]
pub(crate) struct Route {
    pub queue: Arc<Queue>,
    pub source: Handle,
    pub call: u64,
}

impl Route {
    pub(crate) fn event(&self, kind: EventKind, json: Json) -> Event {
        Event { kind, status: Status::Ok, source: self.source, call: self.call, request: 0, json }
    }

    pub(crate) fn notify(&self, from: &Source, event: &indusagi_mcp::Event) -> Result<()> {
        let json = envelope(&Json::of(&event.kind), &from.name, &event.params);
        self.queue.notify(self.event(EventKind::Notification, json), from, event.kind)
    }
}

/// `kind` is a JSON string.
pub(crate) fn envelope(kind: &Json, server_name: &str, params: &Json) -> Json {
    Object::new().raw("type", kind).text("serverName", server_name).raw("params", params).finish()
}

#[derive(Default)]
pub(crate) struct Router(Mutex<Routes>);

#[derive(Default)]
struct Routes {
    fixed: Option<Arc<Queue>>,
    /// The most recent is last.
    by_key: BTreeMap<u64, Vec<Route>>,
}

impl Router {
    pub(crate) fn fix(&self, key: u64, queue: &Arc<Queue>, source: Handle) {
        self.0.lock().fixed = Some(queue.clone());
        self.used(key, queue, source);
    }

    pub(crate) fn used(&self, key: u64, queue: &Arc<Queue>, source: Handle) {
        let Routes { fixed, by_key } = &mut *self.0.lock();
        let queue = fixed.as_ref().filter(|fixed| fixed.is_open()).unwrap_or(queue);
        let is_this = |route: &Route| Arc::ptr_eq(&route.queue, queue) && route.source == source;
        let routes = by_key.entry(key).or_default();
        if !routes.last().is_some_and(is_this) {
            routes.retain(|route| route.queue.is_open() && !is_this(route));
            routes.push(Route { queue: queue.clone(), source, call: 0 });
        }
    }

    pub(crate) fn forget(&self, key: u64, source: Handle) {
        let by_key = &mut self.0.lock().by_key;
        let mut routes = by_key.remove(&key).unwrap_or_default();
        routes.retain(|route| route.source != source);
        by_key.extend(Some((key, routes)).filter(|(_, routes)| !routes.is_empty()));
    }

    /// Where events of `key` go: its own latest route, else the owner's.
    pub(crate) fn route(&self, key: u64) -> Option<Route> {
        let routes = self.0.lock();
        let candidates = [key, OWNER].into_iter().filter_map(|key| routes.by_key.get(&key));
        candidates.flat_map(|routes| routes.iter().rev()).find(|route| route.queue.is_open()).cloned()
    }
}

impl Handler for Router {
    fn notify(&self, from: &Source, event: indusagi_mcp::Event) -> Result<()> {
        self.route(from.id).map_or(Ok(()), |route| route.notify(from, &event))
    }

    fn answer(&self, from: &Source, request: Request) -> BoxFuture<'static, Result<Json>> {
        match self.route(from.id) {
            Some(route) => Box::pin(route.ask(&Json::of(&request.kind), &from.name, &request.params, None)),
            None => Box::pin(std::future::ready(Err(declined("no queue is there to take the request")))),
        }
    }
}
