//! What a client keeps from one session to the next.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::SystemTime;

use indexmap::IndexSet;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::activity::Activity;
use crate::auth::{Authorizer, SignOut};
use crate::catalog::List;
use crate::link::Host;
use crate::{ClientOptions, Error, Handshake, Json, Level, Listing, Result, Revision, Root};

pub(crate) struct Setup {
    pub options: ClientOptions,
    pub host: Host,
    pub roots: Mutex<Option<Vec<Root>>>,
    /// The URIs of subscribed resources.
    pub subscriptions: Mutex<IndexSet<String>>,
    /// What each list last was, or why it could not be had.
    pub known: Mutex<[Known; 4]>,
    /// For a server that starts on demand: what it last said of itself, and its tools before it last started.
    pub handshake: Mutex<Option<Handshake>>,
    pub tools_before: Mutex<Option<Arc<Listing>>>,
    /// What is known was saved by a program with other handlers, which may be offered other tools.
    pub is_borrowed: AtomicBool,
    pub activity: Activity,
    pub detected: Mutex<Detected>,
    /// Made at the first connection over HTTP. `None` if OAuth does not apply.
    authorizer: OnceCell<Option<Arc<Authorizer>>>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Known {
    pub listing: Option<Arc<Listing>>,
    /// When the server's `ttlMs` runs out, if its revision has that.
    pub expires: Option<SystemTime>,
    /// That time was zero.
    pub is_never_fresh: bool,
    /// From the latest try of this session.
    pub failure: Option<Error>,
    /// That failure cost a long wait.
    pub is_stalled: bool,
}

impl Known {
    /// The listing, if it may still be given out in place of asking the server.
    pub(crate) fn fresh(&self) -> Option<Arc<Listing>> {
        self.listing.clone().filter(|_| self.expires.is_none_or(|expires| SystemTime::now() < expires))
    }
}

/// What the last connection found out, so that the next need not probe.
#[derive(Debug, Clone, Default)]
pub(crate) struct Detected {
    pub handshake: Option<Revision>,
    pub legacy_sse: bool,
    /// The probe cost a long wait or a second start, which the next program should be spared too.
    pub skips_probe: bool,
    /// If an earlier program found this out: the `serverInfo` that it saw. The server may have changed since.
    pub recalled: Option<Json>,
}

impl Setup {
    pub(crate) fn new(options: ClientOptions) -> Self {
        Self {
            host: Host::new(&options),
            roots: options.roots.clone().into(),
            subscriptions: Mutex::default(),
            known: Mutex::default(),
            handshake: Mutex::default(),
            tools_before: Mutex::default(),
            is_borrowed: false.into(),
            activity: Activity::new(options.idle_limit()),
            detected: Mutex::default(),
            authorizer: OnceCell::new(),
            options,
        }
    }

    pub(super) fn authorizer(&self) -> Result<Option<Arc<Authorizer>>> {
        self.authorizer.get_or_try_init(|| Authorizer::new(&self.options, &self.host)).cloned()
    }

    /// A digest that stands for the person whose token is being sent, if there is one.
    pub(crate) fn identity(&self) -> Option<String> {
        self.authorizer.get()?.as_ref()?.identity()
    }

    /// The same for the token that would be sent, were the server started now.
    pub(crate) async fn stored_identity(&self) -> Result<Option<String>> {
        match self.authorizer()? {
            Some(authorizer) => authorizer.stored_identity(&self.host).await,
            None => Ok(None),
        }
    }

    pub(crate) async fn sign_out(&self) -> Result<SignOut> {
        let Some(authorizer) = self.authorizer()? else { return Ok(SignOut::NotSignedIn) };
        Ok(authorizer.sign_out(&self.host).await?.map_error(|error| self.fit_to_show(error)))
    }

    pub(crate) fn known(&self, list: List) -> Known {
        self.known.lock()[list as usize].clone()
    }

    pub(crate) fn note_failure(&self, list: List, error: &Error, is_stall: bool) {
        let failure = Some(self.fit_to_show(error.clone()));
        let known = &mut self.known.lock()[list as usize];
        (known.failure, known.is_stalled) = (failure, is_stall);
    }

    /// The failure that this list was last waited for in vain. A server that cannot list its tools counts
    /// as stalled on every list.
    pub(crate) fn stall(&self, list: List) -> Option<Error> {
        let known = self.known.lock();
        [list, List::Tools]
            .into_iter()
            .map(|list| &known[list as usize])
            .find_map(|known| known.failure.clone().filter(|_| known.is_stalled))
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
