//! Streamable HTTP: one POST per message, answered with JSON or a stream of events.
//! The session id and version are headers like any other, which the client supplies.

use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use tokio::time::{Instant, sleep, timeout};

use super::events::{EVENT_STREAM, Events};
use super::remote::{Body, Remote, has_media_type, refusal};
use super::{Failure, Inbox, Outgoing, transport_error};
use crate::backoff::Backoff;
use crate::error::Delivery;
use crate::link::Host;
use crate::network::Response;
use crate::wire::header;
use crate::{Error, ErrorCode, Level};

const JSON: &str = "application/json";
const DEFAULT_RETRY: Duration = Duration::from_secs(1);
const MIN_RETRY: Duration = Duration::from_millis(10);
/// Tries in a row to resume a reply that fail, or bring nothing new.
const MAX_RESUMPTIONS: usize = 3;
/// For courtesies that must not hold anything up: DELETE, and reading a stream to its end.
const COURTESY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Streamable {
    remote: Arc<Remote>,
}

impl Streamable {
    pub(crate) fn new(remote: Arc<Remote>) -> Self {
        Self { remote }
    }

    pub(super) async fn send(
        &self,
        outgoing: Outgoing<'_>,
        inbox: &dyn Inbox,
    ) -> Result<Option<HeaderValue>, Failure> {
        let Outgoing { message, id, mut headers, resumable, manner, host } = outgoing;
        let mut resume_headers = resumable.then(|| headers.clone());
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        let body = Body { bytes: message.into_bytes(), manner };
        let response = self.remote.send(Method::POST, &self.remote.url, headers, Some(body), host).await?;
        let session = response.headers().get(header::SESSION_ID).cloned();
        let (Some(id), status) = (id, response.status()) else { return Ok(session) };

        let accepted = |error| Delivery::Unknown.mark(error);
        if has_media_type(&response, EVENT_STREAM) {
            if let (Some(headers), Some(session)) = (&mut resume_headers, &session) {
                headers.insert(header::SESSION_ID, session.clone());
            }
            self.read_stream(response, id, resume_headers, inbox, host).await.map_err(accepted)?;
        } else if has_media_type(&response, JSON) && status != StatusCode::ACCEPTED {
            inbox.deliver(
                self.remote.read_body(response, host.limits().max_message_bytes).await.map_err(accepted)?,
                Some(id),
            );
        } else {
            return Err(refusal(response, host).await);
        }
        if inbox.awaits(id) {
            let error = transport_error(format!("the response (HTTP {status}) ended without a reply"));
            let error = accepted(error.with_detail("status", &status.as_u16()));
            return Err(Failure { status: Some(status), ..error.into() });
        }
        Ok(session)
    }

    /// Reads until the reply, resuming the stream where it allows that. No failure here carries a
    /// status: the request was accepted, so nothing may be read as leave to send it again.
    async fn read_stream(
        &self,
        response: Response,
        id: u64,
        resume_headers: Option<HeaderMap>,
        inbox: &dyn Inbox,
        host: &Host,
    ) -> Result<(), Error> {
        let mut events = Events::new(Some(response), host);
        let (mut fruitless, mut resumed_from) = (0, None);
        loop {
            let opened = Instant::now();
            while let Some(event) = events.next(&self.remote).await? {
                if event.name == "message" {
                    inbox.deliver(event.data, Some(id));
                }
                if !inbox.awaits(id) {
                    events.response.into_iter().for_each(|rest| self.remote.client.finish(rest, COURTESY));
                    return Ok(());
                }
            }
            let advanced = events.decoder.last_id != resumed_from || opened.elapsed() > DEFAULT_RETRY;
            fruitless = if advanced { 0 } else { fruitless + 1 };
            resumed_from = events.decoder.last_id.clone();
            let Some(headers) =
                resume_headers.as_ref().filter(|_| resumed_from.is_some() && fruitless < MAX_RESUMPTIONS)
            else {
                return events.broken.map_or(Ok(()), Err);
            };
            sleep(events.decoder.retry.unwrap_or(DEFAULT_RETRY).max(MIN_RETRY)).await;
            if let Err(failure) = events.open(&self.remote, headers.clone(), host).await {
                let error = Delivery::Unknown.mark(
                    failure
                        .error
                        .with_code(ErrorCode::TransportError)
                        .context("the reply's stream broke and could not be resumed"),
                );
                if failure.status.is_some_and(|status| !status.is_server_error()) {
                    return Err(error);
                }
                events.broken = Some(error);
            }
        }
    }

    /// Keeps the optional GET stream open, calling `on_open` each time it is. Returns when the
    /// server has none to offer, with the refusal if it offered one before.
    pub(crate) async fn listen(
        &self,
        headers: HeaderMap,
        inbox: &dyn Inbox,
        host: &Host,
        mut on_open: impl FnMut(),
    ) -> Option<Failure> {
        let mut events = Events::new(None, host);
        let (mut backoff, mut was_open) = (Backoff::default(), false);
        loop {
            let mut lasted = Duration::ZERO;
            match events.open(&self.remote, headers.clone(), host).await {
                Ok(()) => {
                    let opened = Instant::now();
                    was_open = true;
                    on_open();
                    if let Err(error) = self.deliver_all(&mut events, inbox).await {
                        host.log(
                            Level::Error,
                            format_args!("dropped a message from the server's event stream: {error}"),
                        );
                        events = Events::new(None, host);
                    }
                    lasted = opened.elapsed();
                }
                // The server may merely have forgotten the event that we resume from.
                Err(failure) if failure.status.is_some() && events.decoder.last_id.take().is_some() => {}
                // 409: it has not yet noticed that our last stream is gone.
                Err(failure)
                    if failure.status.is_none()
                        || was_open && failure.has_status(&[409, 429, 500, 502, 503, 504]) => {}
                Err(failure) => return was_open.then_some(failure),
            }
            sleep(backoff.after(lasted).max(events.decoder.retry.unwrap_or_default())).await;
        }
    }

    async fn deliver_all(&self, events: &mut Events, inbox: &dyn Inbox) -> Result<(), Error> {
        while let Some(event) = events.next(&self.remote).await? {
            if event.name == "message" {
                inbox.deliver(event.data, None);
            }
        }
        Ok(())
    }

    /// Lets go of what belonged to a session that the server has lost.
    pub(crate) fn forget_session(&self, headers: &HeaderMap) {
        self.remote.cookies.forget(headers);
    }

    /// Tells the server that a session is over. It may refuse, or be gone.
    pub(crate) async fn end_session(&self, headers: HeaderMap, host: &Host) {
        let _ =
            timeout(COURTESY, self.remote.send(Method::DELETE, &self.remote.url, headers, None, host)).await;
    }
}
