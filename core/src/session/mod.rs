//! One live conversation with a server: requests out, questions in, lists and subscriptions.
//! Only `terms` knows what the agreed revision means. Depends on `transport`, `link`, `catalog` and `wire`.

mod activity;
mod answers;
mod call;
mod connection;
mod gate;
mod kept;
mod lists;
mod negotiate;
mod open;
mod pending;
mod questions;
mod queue;
mod reader;
mod rounds;
mod setup;
mod subscriptions;
mod task;
mod terms;
mod vetting;

use std::sync::Arc;

use futures_util::future::BoxFuture;

pub use self::call::CallOptions;
pub(crate) use self::call::{Call, Outbound, Relay, Tasking, TimeLimit, ToolCall};
pub(crate) use self::connection::BEFORE_STRAY;
use self::connection::Connection;
pub(crate) use self::gate::Gate;
use self::kept::KeptLists;
pub(crate) use self::kept::{Freshness, change_of};
pub(crate) use self::lists::Lists;
use self::negotiate::Negotiation;
pub(crate) use self::open::open;
use self::reader::Reader;
pub(crate) use self::rounds::complete;
pub(crate) use self::setup::{Detected, Known, Setup};
use self::subscriptions::Subscriptions;
pub(crate) use self::task::{RemoteTask, is_started};
pub use self::terms::Handshake;
use self::terms::Terms;
use crate::error::Delivery;
use crate::tasks::Tasks;
use crate::transport::{Failure, Transport};
use crate::wire::Reply;
use crate::{Error, ErrorCode, EventKind, Json, Level};

pub(crate) struct Session {
    pub connection: Arc<Connection>,
    pub subscriptions: Subscriptions,
    kept: Arc<KeptLists>,
    /// Held while an expired HTTP session is replaced.
    renewal: tokio::sync::Mutex<()>,
    reader: Arc<Reader>,
}

impl Session {
    /// Starts reading. The session ends when `tasks` stops, and stops it on ending.
    fn start(transport: Transport, setup: Arc<Setup>, tasks: Tasks) -> Arc<Self> {
        let kept = Arc::<KeptLists>::default();
        let reader = Arc::new_cyclic(|reader: &std::sync::Weak<Reader>| {
            Reader::new(Connection::new(transport, reader.clone(), setup, tasks), kept.clone())
        });
        let connection = reader.connection.clone();
        connection.start(reader.clone());
        let (subscriptions, renewal) = Default::default();
        Arc::new(Self { connection, subscriptions, kept, renewal, reader })
    }

    /// Returns once a list has been outdated since the last time that it returned.
    pub(crate) async fn lists_outdated(&self) {
        self.kept.outdated.notified().await;
    }

    fn setup(&self) -> &Setup {
        &self.connection.setup
    }

    /// One request. If its HTTP session has expired the server did not run it, so it is sent once more.
    async fn request(self: &Arc<Self>, request: &Outbound<'_>, call: &Call) -> Result<Reply, Failure> {
        let terms = self.connection.terms();
        match self.connection.exchange(&terms, request, call).await {
            Ok((reply, _)) => Ok(reply),
            Err(failure) if terms.may_have_expired(&failure) => {
                self.resend(&terms, failure, request, call).await
            }
            Err(failure) => Err(failure),
        }
    }

    fn resend<'a>(
        self: &'a Arc<Self>,
        stale: &'a Arc<Terms>,
        refusal: Failure,
        request: &'a Outbound<'a>,
        call: &'a Call,
    ) -> BoxFuture<'a, Result<Reply, Failure>> {
        Box::pin(async move {
            if !self.has_expired(stale, &refusal, call).await {
                return Err(refusal);
            }
            let renewed = call.within_timeout(self.renew(stale)).await;
            renewed
                .unwrap_or_else(|| Err(call.timed_out(request.method, TimeLimit::Idle)))
                .map_err(|error| Delivery::NotSent.mark(error))?;
            match self.connection.exchange(&self.connection.terms(), request, call).await {
                Ok((reply, _)) => Ok(reply),
                Err(failure) if failure.has_status(&[404]) => {
                    let error = failure.error.with_code(ErrorCode::SessionError);
                    Err(error.context("the server lost a new session too").into())
                }
                Err(failure) => Err(failure),
            }
        })
    }

    /// Many servers say 400 where they should say 404. A ping tells that from a bad request.
    async fn has_expired(&self, terms: &Terms, refusal: &Failure, call: &Call) -> bool {
        if refusal.has_status(&[404]) {
            return true;
        }
        let pinged =
            self.connection.exchange(terms, &Outbound::new("ping", &Json::empty_object()), call).await;
        pinged.is_err_and(|failure| failure.has_status(&[400, 404]))
    }

    /// Replaces an HTTP session that the server has forgotten, once for all who notice.
    async fn renew(self: &Arc<Self>, stale: &Arc<Terms>) -> Result<(), Error> {
        const RENEWED: Json = Json::from_static(r#"{"state":"ready","sessionRenewed":true}"#);
        let (_only_one, host) = (self.renewal.lock().await, self.connection.host());
        if !Arc::ptr_eq(stale, &self.connection.terms()) {
            return Ok(());
        }
        self.connection.transport.streamable().inspect(|http| http.forget_session(&stale.headers));
        Negotiation(&self.connection).initialize(stale.revision()).await.map_err(|failure| {
            let error = failure.error.with_code(ErrorCode::SessionError);
            error.context("the session expired and could not be renewed")
        })?;
        self.kept.invalidate_all();
        host.log(Level::Warning, "The server lost the session, and with it any state; a new one has begun");
        self.connection.emit(host, EventKind::StateChanged, RENEWED);
        self.subscriptions.restore(self).await;
        Ok(())
    }
}
