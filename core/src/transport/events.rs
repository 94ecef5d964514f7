//! An HTTP response read as a stream of server-sent events.

use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue, Method};

use super::Failure;
use super::remote::{Remote, has_media_type, refusal};
use crate::link::Host;
use crate::network::Response;
use crate::wire::{SseDecoder, SseEvent};
use crate::{Error, Result};

pub(super) const EVENT_STREAM: &str = "text/event-stream";
/// Events read before other servers, and our own replies, get a turn.
const TURN: usize = 128;

/// One logical stream, which may be carried by several responses in turn.
pub(super) struct Events {
    pub response: Option<Response>,
    pub decoder: SseDecoder,
    /// Why the last response ended, if it did not end cleanly.
    pub broken: Option<Error>,
    count: usize,
}

impl Events {
    pub(super) fn new(response: Option<Response>, host: &Host) -> Self {
        Self { response, decoder: SseDecoder::new(host.limits().max_message_bytes), broken: None, count: 0 }
    }

    /// Asks for the stream with GET, from the last event seen if there was one.
    pub(super) async fn open(
        &mut self,
        remote: &Remote,
        mut headers: HeaderMap,
        host: &Host,
    ) -> Result<(), Failure> {
        headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        if let Some(id) = self.decoder.last_id.as_ref().and_then(|id| HeaderValue::from_bytes(id).ok()) {
            headers.insert("last-event-id", id);
        }
        let response = remote.send(Method::GET, &remote.url, headers, None, host).await?;
        if !has_media_type(&response, EVENT_STREAM) {
            return Err(refusal(response, host).await);
        }
        (self.response, self.broken) = (Some(response), None);
        Ok(())
    }

    /// `None` when the response has ended. An error means an oversized event, which resuming would only repeat.
    pub(super) async fn next(&mut self, remote: &Remote) -> Result<Option<SseEvent>> {
        self.count += 1;
        if self.count.is_multiple_of(TURN) {
            tokio::task::yield_now().await;
        }
        loop {
            if let Some(event) = self.decoder.next_event()? {
                return Ok(Some(event));
            }
            let Some(response) = &mut self.response else { return Ok(None) };
            match response.chunk().await {
                Ok(Some(chunk)) => self.decoder.feed(&chunk),
                ended => {
                    (self.response, self.broken) = (None, ended.err().map(|error| remote.unreadable(error)));
                    // An event without its blank line counts only if it is visibly whole.
                    return Ok(self
                        .decoder
                        .finish()
                        .filter(|event| crate::Json::parse(event.data.clone()).is_ok()));
                }
            }
        }
    }
}
