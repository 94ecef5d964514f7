//! Keeps open whatever brings a server's unsolicited messages: the GET stream and
//! `resources/subscribe` in the handshake era, `subscriptions/listen` in the stateless one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture, join_all};
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::DropGuard;

use super::Session;
use super::call::{Acknowledgement, Call, Outbound, TimeLimit};
use crate::backoff::Backoff;
use crate::json::Object;
use crate::{Error, ErrorCode, Json, Level, Result};

/// How long connecting waits for the streams, so that an early notification is not missed.
/// A server that is slow to open them holds up nothing more.
const HEAD_START: Duration = Duration::from_millis(250);

/// Dropping a guard closes its stream.
#[derive(Default)]
pub(crate) struct Subscriptions {
    general: Mutex<Option<DropGuard>>,
    resources: Mutex<HashMap<String, Listen>>,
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

impl Subscriptions {
    /// Tells a new session what the last one knew. The work goes on if the caller stops waiting.
    pub(super) fn restore(&self, session: &Arc<Session>) -> BoxFuture<'static, ()> {
        let (opened, is_open) = oneshot::channel::<()>();
        let (told, is_told) = oneshot::channel::<()>();
        let (scope, listener, teller) = (session.connection.tasks.child(), session.clone(), session.clone());
        *self.general.lock() = Some(scope.stop.clone().drop_guard());
        scope.spawn(async move { Box::pin(keep_general_stream(&listener, opened)).await });
        scope.spawn(async move {
            Box::pin(repeat_wishes(&teller)).await;
            drop(told);
        });
        timeout(HEAD_START, futures_util::future::join(is_open, is_told)).map(drop).boxed()
    }

    pub(crate) async fn subscribe(&self, session: &Arc<Session>, uri: &str, call: &Call) -> Result<()> {
        if !session.connection.terms().listens() {
            let params = Object::new().text("uri", uri).finish();
            return session
                .request(&Outbound::new("resources/subscribe", &params), call)
                .await
                .map(drop)
                .map_err(Error::from);
        }
        if self.resources.lock().contains_key(uri) {
            return Ok(());
        }
        let (acknowledgement, mut acknowledged) = watch::channel(None);
        let (scope, filter) =
            (session.connection.tasks.child(), Object::new().value("resourceSubscriptions", &[uri]).finish());
        let stream = scope.stop.clone().drop_guard();
        let lasting = Call { personal: call.personal.clone(), ..Call::unlimited(session.setup()) };
        let listener = session.clone();
        scope.spawn(async move { keep_listening(&listener, filter, acknowledgement, lasting).await });
        call.within_timeout(acknowledged.changed())
            .await
            .ok_or_else(|| call.timed_out("subscriptions/listen", TimeLimit::Idle))?
            .ok();
        let granted = acknowledged.borrow().clone().unwrap_or_else(|| {
            Err(session.connection.ended().unwrap_or_else(super::connection::disconnected))
        })?;
        if granted.is_object()
            && granted.get("resourceSubscriptions").unwrap_or_default().elements().is_empty()
        {
            return Err(Error::new(ErrorCode::ServerError, "the server did not grant the subscription"));
        }
        let twin = self.resources.lock().insert(uri.to_owned(), Listen { stream, acknowledged });
        OptionFuture::from(twin.map(Listen::close)).await;
        Ok(())
    }

    pub(crate) async fn unsubscribe(&self, session: &Arc<Session>, uri: &str, call: &Call) -> Result<()> {
        if session.connection.terms().listens() {
            let listen = self.resources.lock().remove(uri);
            OptionFuture::from(listen.map(Listen::close)).await;
        } else {
            session
                .request(
                    &Outbound::new("resources/unsubscribe", &Object::new().text("uri", uri).finish()),
                    call,
                )
                .await?;
        }
        Ok(())
    }
}

async fn repeat_wishes(session: &Arc<Session>) {
    let (terms, call) = (session.connection.terms(), Call::routine(session.setup()));
    if let Some(level) = terms.level_to_set(session.setup()) {
        let params = Object::new().value("level", &level).finish();
        // A server that refuses still logs, at a level of its own choosing.
        let _ = session.connection.exchange(&terms, &Outbound::new("logging/setLevel", &params), &call).await;
    }
    let uris = session.setup().subscriptions.lock().clone();
    join_all(uris.iter().map(|uri| async {
        if let Err(error) = session.subscriptions.subscribe(session, uri, &call).await {
            session
                .connection
                .host()
                .log(Level::Error, format_args!("could not subscribe to {} again: {error}", &*uri));
        }
    }))
    .await;
}

/// `opened` is dropped once the stream is open, or known not to exist.
async fn keep_general_stream(session: &Arc<Session>, opened: oneshot::Sender<()>) {
    let terms = session.connection.terms();
    if terms.listens() {
        let wanted =
            ["tools", "prompts", "resources"].into_iter().filter(|list| terms.announces_changes(list));
        let filter = wanted
            .fold(Object::new(), |filter, list| filter.value(&format!("{list}ListChanged"), &true))
            .finish();
        if filter != Json::empty_object() {
            let (acknowledgement, mut acknowledged) = watch::channel(None);
            tokio::join!(
                keep_listening(session, filter, acknowledgement, Call::unlimited(session.setup())),
                async {
                    let _ = acknowledged.changed().await;
                    drop(opened);
                }
            );
        }
    } else if let Some(http) = session.connection.transport.streamable() {
        let mut opened = Some(opened);
        // A change made while the stream was down went unannounced.
        let on_open = || opened.take().map_or_else(|| session.kept.invalidate_all(), drop);
        let refusal =
            http.listen(terms.headers.clone(), &*session.reader, session.connection.host(), on_open).await;
        drop(opened);
        let call = Call::routine(session.setup());
        if let Some(refusal) = refusal.filter(|refusal| terms.may_have_expired(refusal))
            && session.has_expired(&terms, &refusal, &call).await
            && let Some(Err(error)) = call.within_timeout(session.renew(&terms)).await
        {
            session.connection.host().log(Level::Warning, error);
        }
    }
}

/// Listens again whenever the stream ends, unless the server refuses outright.
async fn keep_listening(session: &Arc<Session>, filter: Json, acknowledgement: Acknowledgement, call: Call) {
    let params = Object::new().raw("notifications", &filter).finish();
    let call = Call { listen: Some(acknowledgement.clone()), ..call };
    let mut backoff = Backoff::default();
    loop {
        let since = Instant::now();
        let ended = session
            .connection
            .exchange(&session.connection.terms(), &Outbound::new("subscriptions/listen", &params), &call)
            .await;
        if let Err(failure) = ended
            && acknowledgement.borrow().is_none()
            && (failure.rpc.is_some() || failure.status.is_some_and(|status| status.is_client_error()))
        {
            acknowledgement.send_replace(Some(Err(failure.error)));
            return;
        }
        session.kept.invalidate_all();
        sleep(backoff.after(since.elapsed())).await;
    }
}
