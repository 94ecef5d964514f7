//! Chooses the queue for an event that no single call caused. The object's `queue` option decides, if it
//! has one. Otherwise a notification goes to the open queue that used the object last, and a question to
//! a queue with a call in flight on it: a blocking host reads its queue only while it waits for a call.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use indusagi_mcp::{Handler, Request, Source};
use tokio::sync::watch;

use crate::queue::Queue;
use crate::request::no_queue;
use crate::route::Route;
use crate::{Handle, Json, Result};

/// The key of the object that owns a router. A pool's clients are keyed by their ids.
pub(crate) const OWNER: u64 = 0;

/// Its receivers are the open questions, which are told whenever a call begins or ends.
#[derive(Clone, Default)]
pub(crate) struct Router(watch::Sender<Routes>);

#[derive(Default)]
struct Routes {
    fixed: Option<Arc<Queue>>,
    /// The most recent user is last.
    by_key: BTreeMap<u64, Vec<User>>,
}

/// A queue that has used an object through one handle.
struct User {
    route: Route,
    calls_in_flight: usize,
}

impl User {
    fn is(&self, route: &Route) -> bool {
        Arc::ptr_eq(&self.route.queue, &route.queue) && self.route.source == route.source
    }
}

impl Routes {
    /// The open queues that have used `key`, the latest first, and then those that have used the owner.
    fn users(&self, key: u64) -> impl Iterator<Item = &User> {
        let users = [key, OWNER].into_iter().filter_map(|key| self.by_key.get(&key));
        users.flat_map(|users| users.iter().rev()).filter(|user| user.route.queue.is_open())
    }

    fn waiting(&self, key: u64) -> impl Iterator<Item = &Route> {
        self.users(key).filter(|user| user.calls_in_flight > 0).map(|user| &user.route)
    }

    /// A better place for a question that lies in the queue of `now`.
    fn better(&self, key: u64, now: &Route) -> Option<Route> {
        let is_read = self.waiting(key).any(|route| Arc::ptr_eq(&route.queue, &now.queue));
        self.waiting(key).next().filter(|_| !is_read).cloned()
    }
}

/// Counts a call as in flight until it is dropped.
pub(crate) struct InFlight {
    router: Router,
    key: u64,
    route: Route,
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.router.update(|routes| {
            let mut users = routes.by_key.get_mut(&self.key).into_iter().flatten();
            if let Some(user) = users.rfind(|user| user.is(&self.route)) {
                user.calls_in_flight = user.calls_in_flight.saturating_sub(1);
            }
        });
    }
}

impl Router {
    pub(crate) fn fix(&self, key: u64, queue: &Arc<Queue>, source: Handle) {
        self.update(|routes| routes.fixed = Some(queue.clone()));
        self.begin_call(key, queue, source);
    }

    pub(crate) fn begin_call(&self, key: u64, queue: &Arc<Queue>, source: Handle) -> InFlight {
        let mut route = Route { queue: queue.clone(), source, call: 0 };
        self.update(|Routes { fixed, by_key }| {
            fixed.iter().filter(|fixed| fixed.is_open()).for_each(|fixed| route.queue = fixed.clone());
            let users = by_key.entry(key).or_default();
            let known = users.iter().rposition(|user| user.is(&route)).map(|at| users.remove(at));
            let user = known.unwrap_or_else(|| {
                users.retain(|user| user.route.queue.is_open());
                User { route: route.clone(), calls_in_flight: 0 }
            });
            users.push(User { calls_in_flight: user.calls_in_flight + 1, ..user });
        });
        InFlight { router: self.clone(), key, route }
    }

    /// The handle `source` has been closed.
    pub(crate) fn forget(&self, key: u64, source: Handle) {
        self.update(|Routes { by_key, .. }| {
            let mut users = by_key.remove(&key).unwrap_or_default();
            users.retain(|user| user.route.source != source);
            by_key.extend((!users.is_empty()).then_some((key, users)));
        });
    }

    /// The open queue that used `key` last, else the one that used the owner last.
    pub(crate) fn route(&self, key: u64) -> Option<Route> {
        self.0.borrow().users(key).next().map(|user| user.route.clone())
    }

    fn update(&self, change: impl FnOnce(&mut Routes)) {
        self.0.send_if_modified(|routes| {
            change(routes);
            self.0.receiver_count() > 0
        });
    }
}

impl Handler for Router {
    fn notify(&self, from: &Source, event: indusagi_mcp::Event) -> Result<()> {
        self.route(from.id).map_or(Ok(()), |route| route.notify(from, &event))
    }

    /// Until the host has seen the question, it moves away from a queue that nobody waits on.
    fn answer(&self, from: &Source, request: Request) -> BoxFuture<'static, Result<Json>> {
        let (key, mut routes) = (from.id, self.0.subscribe());
        let waiting = routes.borrow().waiting(key).next().cloned();
        let Some(route) = waiting.or_else(|| self.route(key)) else { return no_queue() };
        let mut asked = route.ask(&Json::of(&request.kind), &from.name, &request.params, None);
        Box::pin(async move {
            loop {
                tokio::select! {
                    biased;
                    answer = &mut asked => return answer,
                    Ok(()) = routes.changed() => {}
                }
                let better = routes.borrow().better(key, &asked.route);
                better.into_iter().for_each(|route| asked.move_to(route));
            }
        })
    }
}
