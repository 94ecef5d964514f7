//! Sorts a client's messages, and lets each request in as a call or refuses it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::call::{Incoming, Life};
use super::methods::{Job, perform};
use super::outlet::Route;
use super::peer::Peer;
use super::request::{Request, invalid};
use super::rounds::Round;
use super::service::Work;
use super::{Context, User};
use crate::trace::Span;
use crate::wire::{self, Decoded, Era, Id, Malformed, Message, RpcError, code};
use crate::{Json, Revision};

/// The code for a request that was not started, and may be sent again later. It is HTTP's own.
pub(super) const UNAVAILABLE: i64 = 503;

impl Peer {
    /// Acts on one message from a client.
    pub(super) fn receive(self: &Arc<Self>, message: Result<Message, Malformed>, route: &Route) {
        match message {
            Ok(Message::Request { id, method, params }) => {
                self.request(Request::new(id, method, params), route)
            }
            Ok(Message::Notification { method, params }) => {
                if method == "notifications/cancelled"
                    && let Some(id) = params.get("requestId").and_then(Id::new)
                {
                    self.cancel(&id);
                }
            }
            Ok(Message::Response { id, outcome }) => {
                self.answer(id.as_ref(), outcome.map(|reply| reply.body))
            }
            Err(Malformed { id, is_request, error }) => {
                // Without a method the id may be one of ours, and a handler may be waiting on it.
                if !is_request {
                    self.answer(id.as_ref(), Err(error.clone()));
                }
                route.refuse(id.as_ref(), &error);
            }
        }
    }

    pub(super) fn check_batch(&self) -> Result<(), RpcError> {
        if self.terms().revision == Revision::V2025_03_26 {
            return Ok(());
        }
        Err(RpcError::new(code::INVALID_REQUEST, "batches exist only in revision 2025-03-26"))
    }

    pub(super) fn receive_batch(self: &Arc<Self>, messages: Vec<Json>, route: &Route) {
        let misplaced =
            RpcError::new(code::INVALID_REQUEST, "a batch cannot hold initialize or another batch");
        for message in messages {
            match wire::decode(message.into_bytes(), &self.engine.limits.wire()) {
                Decoded::Single(Ok(Message::Request { id, method, .. })) if method == "initialize" => {
                    route.refuse(Some(&id), &misplaced);
                }
                Decoded::Single(message) => self.receive(message, route),
                Decoded::Batch(_) => route.refuse(None, &misplaced),
            }
        }
    }

    fn answer(&self, id: Option<&Id>, outcome: Result<Json, RpcError>) {
        if let Some(asker) = id.and_then(Id::number).and_then(|id| self.take_question(id)) {
            let _ = asker.send(outcome);
        }
    }

    pub(super) fn request(self: &Arc<Self>, request: Request, route: &Route) {
        let span = self.engine.open_span(&request, route);
        match self.admit(&request, route, span.as_ref()) {
            Ok((call, Job::Done(result))) => call.finish(Ok(result)),
            Ok((call, job)) => call.clone().start(perform(Context(call), job)),
            Err(error) => {
                span.inspect(|span| self.engine.end_span(span, Some(Err(&error)), route));
                route.refuse(Some(&request.id), &error);
            }
        }
    }

    fn admit(
        self: &Arc<Self>,
        request: &Request,
        route: &Route,
        span: Option<&Span>,
    ) -> Result<(Arc<Incoming>, Job), RpcError> {
        if !request.params.is_object() {
            return Err(invalid("params must be an object"));
        }
        let terms = if request.is_stateless() { request.stateless_terms()? } else { self.terms() };
        let era = terms.revision.era();
        // A task that is given time to finish may need answers for that.
        if self.run.draining.is_cancelled() && !request.method.starts_with("tasks/") {
            return Err(RpcError::new(UNAVAILABLE, "the server is stopping"));
        }
        let user = route.user.as_ref();
        let place = self.engine.place_for(user)?;
        let (job, shape) = self.job(request, &terms, user)?;
        let subject = match &job {
            Job::Serve(Work::CallTool { .. } | Work::GetPrompt { .. }) => request.name.clone(),
            Job::Serve(Work::ReadResource { .. }) => request.uri.clone(),
            _ => None,
        };
        let round = subject.filter(|_| era == Era::Stateless).map(|subject| {
            Round::new([Json::of(&request.method), subject], request.arguments.clone(), user.map(User::name))
                .resume(&self.engine.seal, request.state.clone(), request.responses.clone())
        });
        // `initialize` has only now agreed on the revision.
        let revision = || if era == Era::Stateless { terms.revision } else { self.terms().revision };
        span.inspect(|span| span.set_revision(revision()));
        let call = Arc::new(Incoming {
            id: request.id.clone(),
            peer: self.clone(),
            user: user.cloned(),
            wanted_task: request.wanted_task(&terms),
            terms,
            meta: request.meta.clone(),
            progress_token: request.progress_token.clone().filter(|token| Id::new(token.clone()).is_some()),
            round: round.transpose()?,
            shape,
            http: route.http.clone(),
            span: span.cloned(),
            life: Life::new(route.clone(), place),
        });

        let (calls, limit) = (&self.engine.calls, self.engine.limits.max_calls);
        let refusal = if calls.fetch_add(1, Ordering::Relaxed) >= limit && !matches!(job, Job::Done(_)) {
            let why = format!("the server is busy with {limit} requests (maxCalls)");
            self.engine.report_refusal(user.map(User::name), 503, &why);
            RpcError::new(UNAVAILABLE, why)
        } else if !self.begin(&call) {
            RpcError::new(code::INVALID_REQUEST, "a request with this id is still running")
        } else {
            return Ok((call, job));
        };
        calls.fetch_sub(1, Ordering::Relaxed);
        Err(refusal)
    }
}
