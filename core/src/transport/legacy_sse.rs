//! The HTTP+SSE transport of 2024-11-05: one GET stream carries everything from the server,
//! and names the URL to POST to. The session dies with the stream.

use std::sync::Arc;
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method};
use parking_lot::Mutex;
use url::Url;

use super::events::Events;
use super::remote::{Body, Remote};
use super::{Failure, Inbox, Outgoing, transport_error};
use crate::link::Host;
use crate::tasks::Tasks;
use crate::{Error, ErrorCode, Result};

/// From the response's headers. A server of this kind sends the event along with them.
const ENDPOINT_WAIT: Duration = Duration::from_secs(3);

pub(crate) struct LegacySse {
    endpoint: Arc<Remote>,
    post_url: Url,
    unstarted: Mutex<Option<Box<Events>>>,
    tasks: Tasks,
}

impl LegacySse {
    pub(crate) async fn open(endpoint: Arc<Remote>, host: &Host, tasks: Tasks) -> Result<Self, Failure> {
        let mut events = Box::new(Events::new(None, host));
        events.open(&endpoint, HeaderMap::new(), host).await?;
        let announced = tokio::time::timeout(ENDPOINT_WAIT, async {
            loop {
                match events.next(&endpoint).await? {
                    Some(event) if event.name != "endpoint" => {}
                    event => return Ok::<_, Error>(event),
                }
            }
        });
        let Some(event) = announced.await.unwrap_or(Ok(None))? else {
            let error = transport_error(
                "the event stream sent no endpoint event; if the server speaks Streamable HTTP, set transport to \"http\"",
            );
            return Err(Failure { status: Some(http::StatusCode::OK), ..error.into() });
        };
        let post_url = endpoint
            .url
            .join(String::from_utf8_lossy(&event.data).trim())
            .map_err(|_| transport_error("the endpoint event holds no URL"))?;
        if post_url.origin() != endpoint.url.origin() {
            let origin = post_url.origin().ascii_serialization();
            return Err(transport_error(format!("refused an endpoint at another origin, {origin}")).into());
        }
        Ok(Self { endpoint, post_url, unstarted: Some(events).into(), tasks })
    }

    pub(super) fn start(&self, inbox: Arc<dyn Inbox>) {
        let Some(mut events) = self.unstarted.lock().take() else { return };
        let endpoint = self.endpoint.clone();
        self.tasks.spawn(async move {
            let cause = loop {
                match events.next(&endpoint).await {
                    Ok(Some(event)) if event.name == "message" => inbox.deliver(event.data, None),
                    Ok(Some(_)) => {}
                    Ok(None) => {
                        break Error::new(ErrorCode::NotConnected, "the server closed its event stream");
                    }
                    Err(error) => break error,
                }
            };
            inbox.close(cause);
        });
    }

    pub(super) async fn send(&self, outgoing: Outgoing<'_>) -> Result<(), Failure> {
        let Outgoing { message, mut headers, manner, host, .. } = outgoing;
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let body = Body { bytes: message.into_bytes(), manner };
        let sent = self.endpoint.send(Method::POST, &self.post_url, headers, Some(body), host);
        let response = sent.await.map_err(|mut failure| {
            if failure.has_status(&[404]) {
                let path = self.post_url.path();
                failure.error = failure.error.context(format_args!(
                    "the server's endpoint {path} refused a message \
                     (behind a proxy it may lack the proxy's path prefix)"
                ));
            }
            failure
        })?;
        // Reading the short acknowledgement frees the connection for the next POST.
        let _ = self.endpoint.read_body(response, 4 << 10).await;
        Ok(())
    }
}
