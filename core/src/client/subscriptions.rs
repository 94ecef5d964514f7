//! Keeps open whatever brings a server's unsolicited messages: the GET stream and
//! `resources/subscribe` in the handshake era, `subscriptions/listen` in the stateless one.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture, join_all};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::DropGuard;

use super::call::{Acknowledgement, Call, TimeLimit};
use super::connection::{Connection, Outbound};
use crate::backoff::Backoff;
use crate::json::Object;
use crate::{Error, ErrorCode, Json, Level, Result};

/// How long connecting waits for the streams, so that an early notification is not missed.
/// A server that is slow to open them holds up nothing more.
const HEAD_START: Duration = Duration::from_millis(250);

/// Dropping a guard closes its stream.
#[derive(Default)]
pub(super) struct Streams {
    general: Option<DropGuard>,
    resources: HashMap<String, Listen>,
}

/// One resource's `subscriptions/listen`.
struct Listen {
    stream: DropGuard,
    acknowledged: watch::Receiver<Option<Result<Json>>>,
}

impl Listen {
    /// Returns once the request has been cancelled, after which none of its updates is passed on.
    async fn close(mut self) {
        drop(self.stream);
        while self.acknowledged.changed().await.is_ok() {}
    }
}

impl Connection {
    /// Tells a new session what the last one knew. The work goes on if the caller stops waiting.
    pub(super) fn restore(&self) -> BoxFuture<'static, ()> {
        let (opened, is_open) = oneshot::channel::<()>();
        let (told, is_told) = oneshot::channel::<()>();
        let scope = self.tasks.child();
        self.streams.lock().general = Some(scope.stop.clone().drop_guard());
        self.spawn(
            &scope,
            |connection| async move { Box::pin(connection.keep_general_stream(opened)).await },
        );
        self.spawn(&scope, |connection| async move {
            Box::pin(connection.repeat_wishes()).await;
            drop(told);
        });
        timeout(HEAD_START, futures_util::future::join(is_open, is_told)).map(drop).boxed()
    }

    async fn repeat_wishes(&self) {
        let (terms, call) = (self.terms(), Call::routine(&self.setup));
        if let Some(level) =
            self.setup.log_level().filter(|_| !terms.is_stateless() && terms.offers("logging"))
        {
            let params = Object::new().value("level", &level).finish();
            // A server that refuses still logs, at a level of its own choosing.
            let _ = self.exchange(&terms, &Outbound::new("logging/setLevel", &params), &call).await;
        }
        let uris = self.setup.subscriptions.lock().clone();
        join_all(uris.iter().map(|uri| async {
            if let Err(error) = self.subscribe(uri, &call).await {
                self.host()
                    .log(Level::Error, format_args!("could not subscribe to {} again: {error}", &*uri));
            }
        }))
        .await;
    }

    /// `opened` is dropped once the stream is open, or known not to exist.
    async fn keep_general_stream(&self, opened: oneshot::Sender<()>) {
        let terms = self.terms();
        if terms.is_stateless() {
            let wanted =
                ["tools", "prompts", "resources"].into_iter().filter(|list| terms.announces_changes(list));
            let filter = wanted
                .fold(Object::new(), |filter, list| filter.value(&format!("{list}ListChanged"), &true))
                .finish();
            if filter != Json::empty_object() {
                let (acknowledgement, mut acknowledged) = watch::channel(None);
                tokio::join!(
                    self.keep_listening(filter, acknowledgement, Call::unlimited(&self.setup)),
                    async {
                        let _ = acknowledged.changed().await;
                        drop(opened);
                    }
                );
            }
        } else if let Some(http) = self.transport.streamable() {
            let mut opened = Some(opened);
            // A change made while the stream was down went unannounced.
            let on_open = || opened.take().map_or_else(|| self.lists.invalidate_all(), drop);
            let refusal = http.listen(terms.headers.clone(), self, self.host(), on_open).await;
            drop(opened);
            let call = Call::routine(&self.setup);
            if let Some(refusal) =
                refusal.filter(|refusal| terms.has_session() && refusal.has_status(&[400, 404]))
                && self.has_expired(&terms, &refusal, &call).await
                && let Some(Err(error)) = call.within_timeout(self.renew(&terms)).await
            {
                self.host().log(Level::Warning, error);
            }
        }
    }

    /// Listens again whenever the stream ends, unless the server refuses outright.
    async fn keep_listening(&self, filter: Json, acknowledgement: Acknowledgement, call: Call) {
        let params = Object::new().raw("notifications", &filter).finish();
        let call = Call { listen: Some(acknowledgement.clone()), ..call };
        let mut backoff = Backoff::default();
        loop {
            let since = Instant::now();
            let ended =
                self.exchange(&self.terms(), &Outbound::new("subscriptions/listen", &params), &call).await;
            if let Err(failure) = ended
                && acknowledgement.borrow().is_none()
                && (failure.rpc.is_some() || failure.status.is_some_and(|status| status.is_client_error()))
            {
                acknowledgement.send_replace(Some(Err(failure.error)));
                return;
            }
            self.lists.invalidate_all();
            sleep(backoff.after(since.elapsed())).await;
        }
    }

    pub(super) async fn subscribe(&self, uri: &str, call: &Call) -> Result<()> {
        if !self.terms().is_stateless() {
            let params = Object::new().text("uri", uri).finish();
            return self
                .request(&Outbound::new("resources/subscribe", &params), call)
                .await
                .map(drop)
                .map_err(Error::from);
        }
        if self.streams.lock().resources.contains_key(uri) {
            return Ok(());
        }
        let (acknowledgement, mut acknowledged) = watch::channel(None);
        let (scope, filter) =
            (self.tasks.child(), Object::new().value("resourceSubscriptions", &[uri]).finish());
        let stream = scope.stop.clone().drop_guard();
        let lasting = Call { personal: call.personal.clone(), ..Call::unlimited(&self.setup) };
        self.spawn(&scope, |connection| async move {
            connection.keep_listening(filter, acknowledgement, lasting).await
        });
        call.within_timeout(acknowledged.changed())
            .await
            .ok_or_else(|| call.timed_out("subscriptions/listen", TimeLimit::Idle))?
            .ok();
        let granted = acknowledged
            .borrow()
            .clone()
            .unwrap_or_else(|| Err(self.pending.closed().unwrap_or_else(super::connection::disconnected)))?;
        if granted.is_object()
            && granted.get("resourceSubscriptions").unwrap_or_default().elements().is_empty()
        {
            return Err(Error::new(ErrorCode::ServerError, "the server did not grant the subscription"));
        }
        let twin = self.streams.lock().resources.insert(uri.to_owned(), Listen { stream, acknowledged });
        OptionFuture::from(twin.map(Listen::close)).await;
        Ok(())
    }

    pub(super) async fn unsubscribe(&self, uri: &str, call: &Call) -> Result<()> {
        if self.terms().is_stateless() {
            let listen = self.streams.lock().resources.remove(uri);
            OptionFuture::from(listen.map(Listen::close)).await;
        } else {
            self.request(
                &Outbound::new("resources/unsubscribe", &Object::new().text("uri", uri).finish()),
                call,
            )
            .await?;
        }
        Ok(())
    }
}
