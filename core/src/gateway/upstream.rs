//! The servers behind a gateway: starting them, and waiting for that.

use std::sync::Arc;

use super::listener::Listener;
use super::views::Views;
use crate::{Handler, Pool, PoolOptions, RequestKind};

pub(super) struct Upstream {
    pub pool: Pool,
    pub listener: Arc<Listener>,
    pub views: Views,
}

impl Upstream {
    pub(super) fn new(mut options: PoolOptions, operator: Option<Arc<dyn Handler>>) -> Self {
        use RequestKind::{Elicitation, Sampling, SamplingTools, UrlElicitation};
        options.handles.extend([Elicitation, UrlElicitation, Sampling, SamplingTools]);
        options.reconnect.get_or_insert(true);
        options.persistent = true;
        let (pool, listener) = (Pool::new(options), Arc::new(Listener::new(operator)));
        pool.set_handler(listener.clone());
        Self { views: Views::new(pool.clone(), listener.clone()), pool, listener }
    }

    /// Makes the first attempt for every server. Each retries by itself. It never returns.
    pub(super) async fn run(self: Arc<Self>) {
        let starting = async {
            // This fails only if the owner is connecting the pool already.
            let _ = self.pool.connect_all().await;
            self.listener.started.send_replace(true);
        };
        tokio::join!(biased; starting, self.views.follow());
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
