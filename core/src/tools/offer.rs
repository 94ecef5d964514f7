//! Which definitions go to a model: all of them, the pool's own tools in their place, or deferred ones.

use super::builtin::{Builtin, Disclosure};
use super::draft::Draft;
use super::strict::Strict;
use super::{AllowList, Catalog, Format, Loss, Offer, Tool};
use crate::json::Object;
use crate::{Json, Result};

/// The most that Anthropic's search takes.
const MOST_DEFERRED: usize = 10_000;

impl Catalog {
    /// The tools for one provider. One whose schema cannot be adapted is left out, as a loss.
    pub fn offer(&self, format: Format) -> Offer {
        self.offer_all(Draft { format, strict: None, losses: self.failures() })
    }

    fn offer_all(&self, mut draft: Draft) -> Offer {
        let declarations = self.iter().filter_map(|tool| tool.declare(&mut draft)).collect();
        self.finish(declarations, draft.format.most_tools(), draft)
    }

    /// With search or deferral, the tools of a server that is down stay in the list. A provider's prompt
    /// cache then holds, and an earlier search result still refers to a tool that is defined.
    #[doc(hidden)]
    pub fn offer_as(&self, format: Format, disclosure: &Disclosure, strict: bool) -> Result<Offer> {
        let strict = strict.then(|| Strict::new(format)).transpose()?;
        let mut draft = Draft { format, strict, losses: self.failures() };
        let (mut declarations, always, defers) = match disclosure {
            Disclosure::All => return Ok(self.offer_all(draft)),
            Disclosure::Search { always } => (
                Builtin::FOR_SEARCH.iter().filter_map(|tool| tool.declare(&mut draft)).collect(),
                always,
                false,
            ),
            Disclosure::Defer { always } => (vec![format.provider_search()?.1], always, true),
        };
        for name in always {
            let wanted = AllowList::new([name]);
            if !self.all().any(|tool| tool.is_in(&wanted)) {
                draft.losses.push(Loss::new(format!("always names {name:?}, but there is no such tool")));
            }
        }
        let always = (!always.is_empty()).then(|| AllowList::new(always));
        for tool in self.all() {
            if always.as_ref().is_some_and(|always| tool.is_in(always)) {
                declarations.extend(tool.declare(&mut draft));
            } else if defers {
                let defer = |declared| Object::new().extend(&declared).value("defer_loading", &true).finish();
                declarations.extend(tool.declare(&mut draft).map(defer));
            }
        }
        Ok(self.finish(declarations, format.most_tools().or(defers.then_some(MOST_DEFERRED)), draft))
    }

    fn finish(&self, mut declarations: Vec<Json>, most: Option<usize>, mut draft: Draft) -> Offer {
        if self.reserved.contains(&Builtin::ReadResult.name()) {
            declarations.extend(Builtin::ReadResult.declare(&mut draft));
        }
        if let Some(most) = most.filter(|most| declarations.len() > *most) {
            let count = declarations.len();
            draft.losses.push(Loss::new(format!(
                "all {count} tools are listed, but this provider may refuse over {most}"
            )));
        }
        Offer { tools: draft.format.list(&declarations), losses: draft.losses }
    }
}

impl Offer {
    /// Just these tools, in this order.
    pub(crate) fn of(tools: Vec<&Tool>, format: Format) -> Self {
        let mut draft = Draft { format, strict: None, losses: Vec::new() };
        let declarations: Vec<_> = tools.iter().filter_map(|tool| tool.declare(&mut draft)).collect();
        Self { tools: format.list(&declarations), losses: draft.losses }
    }
}
