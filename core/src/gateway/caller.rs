//! The way from one upstream call back to the client that made it, for progress, logs and questions.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{RwLock, mpsc, oneshot};

use super::listener::{Listener, declined, server_log};
use super::traffic::Who;
use crate::server::{Context, Question, QuestionKind, User};
use crate::wire::task::relate;
use crate::{Client, Event, EventKind, Handler, Json, Level, Request, RequestKind, Result, Source};

pub(super) struct Caller {
    pub who: Who,
    /// A stateless client's call continues over several requests; this is the latest.
    context: Mutex<Context>,
    /// Where a stateless client's questions go. Others are asked directly.
    questions: Option<mpsc::UnboundedSender<Asked>>,
    listener: Arc<Listener>,
    times_asked: AtomicUsize,
    is_parked: AtomicBool,
    /// Held by each open question that another of the user's calls may have drawn.
    lent: RwLock<()>,
}

/// A question that an upstream server is waiting on.
pub(super) struct Asked {
    pub question: Question,
    pub answer: oneshot::Sender<Json>,
}

pub(super) fn who(context: &Context) -> Who {
    context.user().map(|user| user.name().into())
}

pub(super) fn question(request: &Request) -> Option<Question> {
    let kind = match request.kind {
        RequestKind::Elicitation => QuestionKind::Elicitation,
        RequestKind::Sampling => QuestionKind::Sampling,
        _ => return None,
    };
    // The id of a server's task means nothing to the caller.
    Some(Question::new(kind, relate(request.params.clone(), None)))
}

impl Caller {
    pub(super) fn new(
        context: &Context,
        questions: Option<mpsc::UnboundedSender<Asked>>,
        listener: &Arc<Listener>,
    ) -> Arc<Self> {
        Arc::new(Self {
            who: who(context),
            context: context.clone().into(),
            questions,
            listener: listener.clone(),
            times_asked: AtomicUsize::new(0),
            is_parked: AtomicBool::new(false),
            lent: RwLock::new(()),
        })
    }

    /// Makes the call, as one that a server's questions and logs may belong to.
    pub(super) async fn attend(
        self: &Arc<Self>,
        client: &Client,
        call: Pin<&mut impl Future<Output = Result<Json>>>,
    ) -> Result<Json> {
        if !self.listener.has_rules() {
            return call.await;
        }
        let running = self.listener.traffic.begin(client, self.clone());
        let outcome = call.await;
        running.end(client, &outcome);
        // The response would end the stream that such a question is open on.
        drop(self.lent.write().await);
        outcome
    }

    pub(super) fn user(&self) -> Option<User> {
        self.context.lock().user().cloned()
    }

    pub(super) fn park(&self) {
        self.is_parked.store(true, Ordering::Relaxed);
    }

    pub(super) fn resume(&self, context: &Context) {
        *self.context.lock() = context.clone();
        self.is_parked.store(false, Ordering::Relaxed);
    }

    /// Whether its client has been sent questions, and has yet to come back.
    pub(super) fn is_parked(&self) -> bool {
        self.is_parked.load(Ordering::Relaxed)
    }

    pub(super) fn can_answer(&self, question: &Question) -> bool {
        question.lacks(self.context.lock().capabilities()).is_none()
    }

    pub(super) fn times_asked(&self) -> usize {
        self.times_asked.load(Ordering::Relaxed)
    }

    pub(super) fn log(&self, level: Level, params: &Json) {
        self.context.lock().log_params(level, params);
    }

    /// Asks what may have been drawn by another of the user's calls.
    pub(super) fn ask_for_any(
        self: Arc<Self>,
        from: &Source,
        question: Question,
    ) -> BoxFuture<'static, Result<Json>> {
        let asking = self.ask(from, question);
        Box::pin(async move {
            let _until_answered = self.lent.read().await;
            asking.await
        })
    }

    pub(super) fn ask(&self, from: &Source, question: Question) -> BoxFuture<'static, Result<Json>> {
        let (context, questions) = (self.context.lock().clone(), self.questions.clone());
        if let Some(needed) = question.lacks(context.capabilities()) {
            let why = format!("the caller's client lacks the capability {needed}. Use a client that has it");
            return self.listener.decline(from, &question, &why);
        }
        self.times_asked.fetch_add(1, Ordering::Relaxed);
        Box::pin(async move {
            let Some(questions) = questions else {
                return context.ask(vec![question]).await?.pop().ok_or_else(declined);
            };
            let (answer, answered) = oneshot::channel();
            questions.send(Asked { question, answer }).map_err(|_| declined())?;
            answered.await.map_err(|_| declined())
        })
    }
}

impl Handler for Caller {
    fn notify(&self, from: &Source, event: Event) -> Result<()> {
        match server_log(from, &event) {
            Some((level, params)) => self.log(level, &params),
            None if event.kind == EventKind::Progress => self.context.lock().progress(&event.params),
            None => return self.listener.notify(from, event),
        }
        Ok(())
    }

    fn answer(&self, from: &Source, request: Request) -> BoxFuture<'static, Result<Json>> {
        match question(&request) {
            Some(question) => self.ask(from, question),
            None => self.listener.answer(from, request),
        }
    }
}
