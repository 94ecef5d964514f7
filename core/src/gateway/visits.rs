//! A server of 2025-11-25 may refuse a call until its user has visited some pages. A stateless client knows
//! no such error, so it is asked to open them, and the call is sent again once it agrees.

use crate::server::{Context, Question, QuestionKind};
use crate::wire::{Era, RpcError, code};
use crate::{Error, ErrorCode, Json, Result};

const MOST_VISITS: usize = 256;

/// The questions that stand for this failure. `None` if it is another, or the client can take it as it is.
pub(super) fn demanded(error: &Error, context: &Context) -> Option<Result<Vec<Question>>> {
    let refusal: RpcError = error.details()?.decode().ok()?;
    if refusal.code != code::URL_REQUIRED || context.revision().era() != Era::Stateless {
        return None;
    }
    let pages = refusal.data?.get("elicitations")?.elements();
    let questions: Vec<_> =
        pages.into_iter().map(|page| Question::new(QuestionKind::Elicitation, page)).collect();
    let is_sound = |question: &Question| question.is_url() && question.check().is_ok();
    let first =
        questions.first().filter(|_| questions.len() <= MOST_VISITS && questions.iter().all(is_sound))?;
    Some(match first.lacks(context.capabilities()) {
        None => Ok(questions),
        Some(needed) => {
            let url = first.params.get("url").unwrap_or_default();
            let why =
                format!("{}: visit {url} and call again. The client cannot be asked to", refusal.message);
            Err(RpcError::missing_capability(format!("{why}: it lacks the capability {needed}"), &needed)
                .into())
        }
    })
}

/// Fails unless the user agreed to every visit.
pub(super) fn check_agreed(answers: impl IntoIterator<Item = Json>) -> Result<()> {
    if answers.into_iter().all(|answer| answer.get("action") == Some(Json::of("accept"))) {
        return Ok(());
    }
    Err(Error::new(
        ErrorCode::ServerError,
        "the call needs a visit to a page, which the user did not agree to",
    ))
}
