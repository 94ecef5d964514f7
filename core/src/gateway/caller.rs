//! The way from one upstream call back to the client that made it, for progress and questions.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::upstream::{Listener, declined};
use crate::server::{Context, Question, QuestionKind};
use crate::{Event, EventKind, Handler, Json, Request, RequestKind, Result, Source};

pub(super) struct Caller {
    /// A stateless client's call continues over several requests; this is the latest.
    pub context: Mutex<Context>,
    /// Where a stateless client's questions go. Others are asked directly.
    pub questions: Option<mpsc::UnboundedSender<Asked>>,
    pub listener: Arc<Listener>,
}

/// A question that an upstream server is waiting on.
pub(super) struct Asked {
    pub question: Question,
    pub answer: oneshot::Sender<Json>,
}

impl Handler for Caller {
    fn notify(&self, from: &Source, event: Event) -> Result<()> {
        if event.kind != EventKind::Progress {
            return self.listener.notify(from, event);
        }
        self.context.lock().progress(&event.params);
        Ok(())
    }

    fn answer(&self, from: &Source, request: Request) -> BoxFuture<'static, Result<Json>> {
        let question = match request.kind {
            RequestKind::Elicitation => Question::new(QuestionKind::Elicitation, request.params),
            RequestKind::Sampling => Question::new(QuestionKind::Sampling, request.params),
            _ => return self.listener.answer(from, request),
        };
        let (context, questions) = (self.context.lock().clone(), self.questions.clone());
        Box::pin(async move {
            if question.lacks(context.capabilities()).is_some() {
                return Err(declined());
            }
            let Some(questions) = questions else {
                return context.ask(vec![question]).await?.pop().ok_or_else(declined);
            };
            let (answer, answered) = oneshot::channel();
            questions.send(Asked { question, answer }).map_err(|_| declined())?;
            answered.await.map_err(|_| declined())
        })
    }
}
