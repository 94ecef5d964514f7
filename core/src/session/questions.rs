//! A server's requests. Each is answered off the reader, so that no handler can stall the connection.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::maybe_done;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::answers::answer;
use super::connection::Connection;
use crate::wire::{Id, RpcError, code, encode, task};
use crate::{Error, ErrorCode, Json, Level, Limits};

/// The server's requests that we have not answered yet.
#[derive(Clone, Default)]
pub(super) struct Questions(Arc<Mutex<Open>>);

#[derive(Default)]
struct Open {
    /// What withdraws each, and its size.
    by_id: HashMap<Id, (CancellationToken, usize)>,
    bytes: usize,
}

impl Questions {
    /// Starts answering a request. `origin` is the call in whose HTTP response it came.
    pub(super) fn take(
        &self,
        connection: &Arc<Connection>,
        id: Id,
        method: String,
        params: Json,
        origin: Option<u64>,
    ) {
        let (id, params, pending) = (id.detached(), params.detached(), &connection.pending);
        let size = id.json().as_str().len() + method.len() + params.as_str().len();
        let admitted = self.0.lock().admit(&id, size, connection.host().limits());
        let Ok(Some(withdrawn)) = admitted.map_err(|overflow| connection.fail(overflow)) else { return };

        let related = task::related(&params);
        let origin = origin.or_else(|| pending.awaiting(related.as_ref()?));
        let call = origin.or_else(|| pending.sole_call().filter(|_| !connection.host().serves_several()));
        // Without its call's own headers, a server may not know whose answer this is.
        let headers = call.and_then(|id| pending.headers_of(id)).unwrap_or_default();
        let host = call.and_then(|id| pending.host_of(id)).unwrap_or_else(|| connection.host().clone());
        let is_for_host = !matches!(method.as_str(), "ping" | "roots/list");
        let askers = is_for_host.then(|| pending.suspend(origin)).flatten();
        let (questions, connection) = (self.clone(), connection.clone());
        let in_use = is_for_host.then(|| connection.setup.activity.in_use());
        let (setup, asked, kind) = (connection.setup.clone(), host.clone(), method.clone());
        let mut answering = Box::pin(maybe_done(async move { answer(&setup, &asked, &kind, &params).await }));
        if is_for_host && connection.host().serves_several() {
            // Whose it is must be judged by the calls in flight now, before the next message ends one.
            answering.as_mut().now_or_never();
        }
        connection.tasks.clone().spawn(async move {
            let _until_answered = in_use;
            let outcome = tokio::select! {
                biased;
                () = withdrawn.cancelled() => None,
                () = answering.as_mut() => answering.as_mut().take_output(),
                () = connection.pending.given_up(askers.as_ref()) => {
                    Some(Err(RpcError::new(code::INTERNAL_ERROR, "the call that this request belongs to was cancelled")))
                }
            };
            drop(answering);
            askers.inspect(|askers| connection.pending.resume(askers));
            let relate = |result| task::relate(result, related.as_deref());
            if let Some(outcome) = outcome.map(|outcome| outcome.map(relate))
                && let Err(failure) = connection.send(encode::response(&id, &outcome), headers).await
            {
                host.log(Level::Warning, format_args!("could not answer {method}: {}", failure.error));
            }
            let open = &mut *questions.0.lock();
            open.bytes -= open.by_id.remove(&id).map_or(0, |(_, size)| size);
        });
    }

    /// Whether a question with this id was open.
    pub(super) fn withdraw(&self, id: &Id) -> bool {
        self.0.lock().by_id.get(id).inspect(|(withdrawn, _)| withdrawn.cancel()).is_some()
    }
}

impl Open {
    /// `None` for an id that is open already.
    fn admit(&mut self, id: &Id, size: usize, limits: &Limits) -> Result<Option<CancellationToken>, Error> {
        let (name, limit) = if self.by_id.len() >= limits.max_queued_events {
            ("maxQueuedEvents", limits.max_queued_events)
        } else if self.bytes >= limits.max_message_bytes {
            ("maxMessageBytes", limits.max_message_bytes)
        } else if self.by_id.contains_key(id) {
            return Ok(None);
        } else {
            let withdrawn = CancellationToken::new();
            self.by_id.insert(id.clone(), (withdrawn.clone(), size));
            self.bytes += size;
            return Ok(Some(withdrawn));
        };
        let message =
            format!("the server's requests are piling up unanswered, past the limit of {limit} ({name})");
        Err(Error::new(ErrorCode::ProtocolError, message).with_detail("limit", name))
    }
}
