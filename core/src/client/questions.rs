//! A server's requests. Each is answered off the reader, so that no handler can stall the connection.

use std::collections::HashMap;
use std::sync::Arc;

use http::HeaderMap;
use tokio_util::sync::CancellationToken;

use super::answers::answer;
use super::connection::Connection;
use super::pending::{Debt, Suspects};
use crate::wire::{Id, RpcError, code, encode};
use crate::{Error, ErrorCode, Json, Level, Limits};

impl Connection {
    pub(super) fn on_request(&self, id: Id, method: String, params: Json, origin: Option<u64>) {
        let (id, params) = (id.detached(), params.detached());
        let size = id.json().as_str().len() + method.len() + params.as_str().len();
        let admitted = self.questions.lock().admit(&id, size, self.host().limits());
        let withdrawn = match admitted {
            Ok(Some(withdrawn)) => withdrawn,
            Ok(None) => return,
            Err(overflow) => return self.fail(overflow),
        };

        let for_host = !matches!(method.as_str(), "ping" | "roots/list");
        let call = origin.or_else(|| self.pending.sole_call());
        let headers = call.and_then(|id| self.pending.headers_of(id)).unwrap_or_default();
        let debt = call.filter(|_| for_host).and_then(|id| self.pending.owe(id));
        let suspects = self.pending.suspects();
        let question = Question { id, method, params, debt, suspects, headers, withdrawn };
        self.spawn(&self.tasks, |connection| question.settle(connection));
    }
}

/// The server's requests that we have not answered yet.
#[derive(Default)]
pub(super) struct Questions {
    /// What withdraws each, and its size.
    open: HashMap<Id, (CancellationToken, usize)>,
    bytes: usize,
}

impl Questions {
    /// `None` for an id that is open already.
    fn admit(&mut self, id: &Id, size: usize, limits: &Limits) -> Result<Option<CancellationToken>, Error> {
        let (name, limit) = if self.open.len() >= limits.max_queued_events {
            ("maxQueuedEvents", limits.max_queued_events)
        } else if self.bytes >= limits.max_message_bytes {
            ("maxMessageBytes", limits.max_message_bytes)
        } else if self.open.contains_key(id) {
            return Ok(None);
        } else {
            let withdrawn = CancellationToken::new();
            self.open.insert(id.clone(), (withdrawn.clone(), size));
            self.bytes += size;
            return Ok(Some(withdrawn));
        };
        let message =
            format!("the server's requests are piling up unanswered, past the limit of {limit} ({name})");
        Err(Error::new(ErrorCode::ProtocolError, message).with_detail("limit", name))
    }

    /// Whether a question with this id was open.
    pub(super) fn withdraw(&self, id: &Id) -> bool {
        self.open.get(id).inspect(|(withdrawn, _)| withdrawn.cancel()).is_some()
    }

    fn remove(&mut self, id: &Id) {
        self.bytes -= self.open.remove(id).map_or(0, |(_, size)| size);
    }
}

/// A request from the server.
struct Question {
    id: Id,
    method: String,
    params: Json,
    /// The call that it seems to belong to.
    debt: Option<Debt>,
    /// The calls that it may belong to, if no one of them is known to have caused it.
    suspects: Option<Suspects>,
    /// Its call's own headers, without which a server may not know whose answer this is.
    headers: HeaderMap,
    withdrawn: CancellationToken,
}

impl Question {
    async fn settle(self, connection: Arc<Connection>) {
        let host = self.debt.as_ref().map_or(connection.host(), |debt| &debt.host);
        // Any of the calls in flight may be waiting on a question that none can be charged with.
        let pause = self.debt.is_none().then(|| host.pause());
        let call_ended = async {
            match (&self.debt, self.suspects) {
                (Some(debt), _) => debt.abandoned.cancelled().await,
                (None, Some(suspects)) if connection.pending.any_given_up(suspects).await => {}
                _ => std::future::pending().await,
            }
        };
        let outcome = tokio::select! {
            biased;
            () = self.withdrawn.cancelled() => None,
            outcome = answer(&connection.setup, host, &self.method, &self.params) => Some(outcome),
            () = call_ended => Some(Err(RpcError::new(code::INTERNAL_ERROR, "the call that this request belongs to was cancelled"))),
        };
        drop(pause);
        if let Some(debt) = &self.debt {
            connection.pending.repay(debt);
        }
        if let Some(outcome) = outcome
            && let Err(failure) = connection.send(encode::response(&self.id, &outcome), self.headers).await
        {
            host.log(Level::Warning, format_args!("could not answer {}: {}", self.method, failure.error));
        }
        connection.questions.lock().remove(&self.id);
    }
}
