//! Bounds the messages that are on their way to one server, since over HTTP each takes a connection or a stream.
//!
//! Requests take `maxConnections` places in order of arrival. Long calls can hold all of those for minutes,
//! so whatever must not wait behind them has a reserve of its own.

use tokio::sync::{Semaphore, SemaphorePermit};

use super::call::Outbound;
use crate::network::Manner;

/// The places in each reserve.
const RESERVE: usize = 32;

pub(super) struct Queue {
    size: usize,
    places: Semaphore,
    brief: Semaphore,
    continued: Semaphore,
    posts: Semaphore,
}

/// What a message is, as far as its waiting goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Errand {
    /// A request that may take any time.
    Call,
    /// The next round of a call, with the answers to its questions.
    Continued,
    /// A wait for the questions and the result of a task that is already running.
    Awaited,
    /// A request that a server answers without running a tool.
    Brief,
    /// A notification, a reply, or a request that does the work of one.
    Post,
    /// What takes no place: a subscription, which never ends, and any request to a server in memory.
    Free,
}

/// Dropping it gives the place to the next in line.
pub(super) type Place<'a> = Option<SemaphorePermit<'a>>;

impl Errand {
    pub(super) fn of(request: &Outbound<'_>) -> Self {
        match request.method {
            "subscriptions/listen" => Self::Free,
            "tasks/cancel" | "tasks/update" => Self::Post,
            "tasks/result" => Self::Awaited,
            "ping" | "tasks/get" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe" => {
                Self::Brief
            }
            method if request.is_opening() || method.ends_with("/list") => Self::Brief,
            _ if request.params.get("inputResponses").is_some() => Self::Continued,
            _ => Self::Call,
        }
    }
}

impl Queue {
    pub(super) fn new(size: usize) -> Self {
        let [brief, continued, posts] = [RESERVE; 3].map(Semaphore::new);
        Self { size, places: Semaphore::new(size), brief, continued, posts }
    }

    /// A cancellation or an answer is urgent while other requests could hold it up at the server.
    pub(super) fn manner(&self, errand: Errand) -> Manner {
        let is_urgent =
            matches!(errand, Errand::Post | Errand::Continued) && self.places.available_permits() < self.size;
        Manner { is_urgent, is_harmless: matches!(errand, Errand::Brief | Errand::Post) }
    }

    /// Whether another notification or reply would have to wait its turn.
    pub(super) fn is_congested(&self) -> bool {
        self.posts.available_permits() == 0
    }

    /// The quick way in, while nobody waits.
    pub(super) fn try_enter(&self, errand: Errand) -> Option<Place<'_>> {
        match errand {
            Errand::Free => Some(None),
            Errand::Post => self.posts.try_acquire().ok().map(Some),
            _ => self.places.try_acquire().ok().map(Some),
        }
    }

    pub(super) async fn enter(&self, errand: Errand) -> Place<'_> {
        let reserve = match errand {
            Errand::Free => return None,
            Errand::Post => return self.posts.acquire().await.ok(),
            Errand::Call => return self.places.acquire().await.ok(),
            // No revision has both.
            Errand::Continued | Errand::Awaited => &self.continued,
            Errand::Brief => &self.brief,
        };
        tokio::select! {
            biased;
            place = self.places.acquire() => place.ok(),
            place = reserve.acquire() => place.ok(),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::Json;

    #[test]
    fn long_calls_hold_up_only_other_calls_and_each_reserve_is_bounded() {
        let queue = Queue::new(2);
        let errand = |method, params| Errand::of(&Outbound::new(method, &Json::from_static(params)));
        let fill =
            |errand| std::iter::from_fn(|| queue.enter(errand).now_or_never()).take(1000).collect::<Vec<_>>();
        assert!(!queue.manner(Errand::Post).is_urgent);
        let calls = fill(errand("tools/call", "{}"));
        let continued = fill(errand("tools/call", r#"{"inputResponses":{}}"#));
        let lists = fill(errand("tools/list", "{}"));
        let posts = fill(errand("tasks/cancel", "{}"));
        let streams = fill(errand("subscriptions/listen", "{}"));
        assert_eq!([&calls, &continued, &lists, &posts, &streams].map(Vec::len), [2, 32, 32, 32, 1000]);
        assert!(
            queue.manner(Errand::Post).is_urgent
                && !queue.manner(Errand::Call).is_urgent
                && queue.is_congested()
        );
        drop(calls);
        assert_eq!(fill(Errand::Brief).len(), 2);
    }
}
