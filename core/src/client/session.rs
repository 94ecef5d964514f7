//! Replaces an HTTP session that the server has forgotten, once for all who notice.

use std::sync::Arc;

use super::call::{Call, TimeLimit};
use super::connection::{Connection, Outbound};
use super::terms::Terms;
use crate::error::Delivery;
use crate::transport::Failure;
use crate::wire::Reply;
use crate::{Error, ErrorCode, EventKind, Json, Level};

impl Connection {
    /// One request. If its session has expired the server did not run it, so it is sent once more.
    pub(super) async fn request(&self, request: &Outbound<'_>, call: &Call) -> Result<Reply, Failure> {
        let terms = self.terms();
        match self.exchange(&terms, request, call).await {
            Ok((reply, _)) => Ok(reply),
            Err(failure) if terms.has_session() && failure.has_status(&[400, 404]) => {
                Box::pin(self.resend(&terms, failure, request, call)).await
            }
            Err(failure) => Err(failure),
        }
    }

    async fn resend(
        &self,
        stale: &Arc<Terms>,
        refusal: Failure,
        request: &Outbound<'_>,
        call: &Call,
    ) -> Result<Reply, Failure> {
        if !self.has_expired(stale, &refusal, call).await {
            return Err(refusal);
        }
        let renewed = call.within_timeout(self.renew(stale)).await;
        renewed
            .unwrap_or_else(|| Err(call.timed_out(request.method, TimeLimit::Idle)))
            .map_err(|error| Delivery::NotSent.mark(error))?;
        match self.exchange(&self.terms(), request, call).await {
            Ok((reply, _)) => Ok(reply),
            Err(failure) if failure.has_status(&[404]) => Err(failure
                .error
                .with_code(ErrorCode::SessionError)
                .context("the server lost a new session too")
                .into()),
            Err(failure) => Err(failure),
        }
    }

    /// Many servers say 400 where they should say 404. A ping tells that from a bad request.
    pub(super) async fn has_expired(&self, terms: &Terms, refusal: &Failure, call: &Call) -> bool {
        if refusal.has_status(&[404]) {
            return true;
        }
        let pinged = self.exchange(terms, &Outbound::new("ping", &Json::empty_object()), call).await;
        pinged.is_err_and(|failure| failure.has_status(&[400, 404]))
    }

    pub(super) async fn renew(&self, stale: &Arc<Terms>) -> Result<(), Error> {
        let _only_one = self.renewal.lock().await;
        if !Arc::ptr_eq(stale, &self.terms()) {
            return Ok(());
        }
        self.initialize(stale.revision()).await.map_err(|failure| {
            failure
                .error
                .with_code(ErrorCode::SessionError)
                .context("the session expired and could not be renewed")
        })?;
        self.lists.invalidate_all();
        self.host()
            .log(Level::Warning, "The server lost the session, and with it any state; a new one has begun");
        self.emit(
            self.host(),
            EventKind::StateChanged,
            Json::from_static(r#"{"state":"ready","sessionRenewed":true}"#),
        );
        self.restore().await;
        Ok(())
    }
}
