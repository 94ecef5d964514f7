//! A part of a pool, for one of the people who share it.

use std::sync::Arc;

use tokio::sync::watch;

use super::roster::Roster;
use super::search::Finder;
use super::{Inner, Pool, PoolOptions};
use crate::Client;
use crate::catalog::Patterns;

impl Pool {
    /// A pool of just these clients, and of their tools and prompts just the `granted` ones. Whatever it
    /// lists, finds or suggests comes from those alone. It is only for asking: it must not be connected
    /// or changed, and it is out of date once [`Pool::changes`] has news.
    pub(crate) fn view(&self, clients: &[Client], granted: Patterns) -> Self {
        let members = clients.iter().map(|client| (client.name().to_owned(), client.unowned())).collect();
        let roster = {
            let own = self.0.roster.lock();
            let PoolOptions { handles, quiet, .. } = &own.options;
            let options = PoolOptions { handles: handles.clone(), quiet: *quiet, ..PoolOptions::default() };
            Roster { options, members, handler: own.handler.clone(), ..Roster::default() }
        };
        Self(Arc::new(Inner {
            roster: roster.into(),
            connecting: tokio::sync::Mutex::default(),
            changes: watch::Sender::default(),
            routing: self.0.routing.narrowed(granted),
            finder: Finder::default(),
            budget: self.0.budget.clone(),
            unconfirmed: Default::default(),
        }))
    }

    /// Has news whenever the members change, or the names that their tools may have.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.0.changes.subscribe()
    }

    /// From now on a `perUser` member is only the pattern for users' instances, and is not started.
    pub(crate) fn expect_users(&self) {
        self.0.roster.lock().has_users = true;
    }
}
