//! What a client keeps from one session to the next.

use std::sync::Arc;

use indexmap::IndexSet;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::auth::Authorizer;
use crate::catalog::List;
use crate::link::Host;
use crate::{ClientOptions, Error, ErrorCode, Level, Listing, Revision, Root};

pub(crate) struct Setup {
    pub options: ClientOptions,
    pub host: Host,
    pub roots: Mutex<Option<Vec<Root>>>,
    /// The URIs of subscribed resources.
    pub subscriptions: Mutex<IndexSet<String>>,
    /// What each list last was, or why it could not be had.
    pub known: Mutex<[Known; 4]>,
    pub detected: Mutex<Detected>,
    /// Made at the first connection over HTTP. `None` if OAuth does not apply.
    pub authorizer: OnceCell<Option<Arc<Authorizer>>>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Known {
    pub listing: Option<Arc<Listing>>,
    /// From the latest try of this session.
    pub failure: Option<Error>,
}

/// What the last connection found out, so that the next need not probe.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Detected {
    pub handshake: Option<Revision>,
    pub legacy_sse: bool,
}

impl Setup {
    pub(crate) fn new(options: ClientOptions) -> Self {
        Self {
            host: Host::new(&options),
            roots: options.roots.clone().into(),
            subscriptions: Mutex::default(),
            known: Mutex::default(),
            detected: Mutex::default(),
            authorizer: OnceCell::new(),
            options,
        }
    }

    pub(crate) fn known(&self, list: List) -> Known {
        self.known.lock()[list as usize].clone()
    }

    /// The timeout that this list last ran into. A server that cannot list its tools counts as stalled on every list.
    pub(crate) fn stall(&self, list: List) -> Option<Error> {
        let mut failures = [list, List::Tools].into_iter().filter_map(|list| self.known(list).failure);
        failures.find(|failure| failure.code() == ErrorCode::Timeout)
    }

    /// Masks an error's secrets, and names the server.
    pub(crate) fn fit_to_show(&self, error: Error) -> Error {
        self.host.secrets().mask_error(error).on_server(&self.options.name)
    }

    /// The level to ask the server for, if anyone would read its messages.
    pub(crate) fn log_level(&self) -> Option<Level> {
        let wanted = self.options.log_level.or(self.host.is_verbose().then_some(Level::Debug));
        wanted.filter(|_| self.options.enable_server_logs != Some(false))
    }
}
