//! Searches a pool's tools, and answers the tools through which a model does that.

mod builtins;
mod embedding;
mod entry;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock, Weak};

pub(crate) use self::builtins::Step;
use futures_util::future::BoxFuture;

use self::embedding::Embeddings;
use self::entry::Described;
use super::Pool;
use crate::search::{Index, Vector};
use crate::tools::{Catalog, Disclosure, Format, Offer, Tool};
use crate::{CallOptions, Error, ErrorCode, Result};

/// What a pool remembers between searches. Nothing is in it until the first.
#[derive(Default)]
pub(super) struct Finder {
    /// The catalogue that was last searched. Searches that arrive together share one build.
    last: tokio::sync::Mutex<(Weak<Catalog>, Arc<Indexed>)>,
    embeddings: Embeddings,
}

/// The tools on offer in a catalogue. The index and the vectors know each by its position.
#[derive(Default)]
struct Indexed {
    tools: Vec<Described>,
    index: Index,
    vectors: OnceLock<Vec<Vector>>,
}

impl Finder {
    async fn index(&self, catalog: &Arc<Catalog>) -> Result<Arc<Indexed>> {
        let (of, indexed) = &mut *self.last.lock().await;
        if of.as_ptr() != Arc::as_ptr(catalog) {
            let tools: Vec<_> =
                catalog.iter().filter(|tool| !tool.is_for_apps_only()).map(Described::new).collect();
            if tools != indexed.tools {
                // Thousands of tools take long enough to hold up every connection of the runtime.
                let built = tokio::task::spawn_blocking(|| Indexed {
                    index: Index::new(tools.iter().map(Described::entry)),
                    tools,
                    vectors: OnceLock::new(),
                });
                let failed = |error| Error::new(ErrorCode::Internal, format!("indexing failed: {error}"));
                *indexed = Arc::new(built.await.map_err(failed)?);
            }
            *of = Arc::downgrade(catalog);
        }
        Ok(indexed.clone())
    }
}

impl Indexed {
    fn tools<'a>(&self, positions: Vec<usize>, catalog: &'a Catalog) -> Vec<&'a Tool> {
        positions.into_iter().filter_map(|at| catalog.get(&self.tools.get(at)?.name)).collect()
    }
}

impl Pool {
    /// How many tools a search gives unless it is told otherwise.
    #[doc(hidden)]
    pub const SEARCH_LIMIT: usize = 5;

    /// The tools to send a model, for one provider. [`call_tool`](Self::call_tool) answers all of them.
    pub async fn offer(&self, format: Format, disclosure: &Disclosure) -> Result<Offer> {
        self.catalog_for(format, disclosure).await?.offer_as(format, disclosure, false)
    }

    /// As [`offer`](Self::offer), for the strict mode of OpenAI or Anthropic, in which a model's arguments
    /// always fit the schema. A tool that cannot be strict stays as it is, with a loss that says why.
    pub async fn offer_strict(&self, format: Format, disclosure: &Disclosure) -> Result<Offer> {
        self.catalog_for(format, disclosure).await?.offer_as(format, disclosure, true)
    }

    /// The catalogue from which [`offer`](Self::offer) is made.
    #[doc(hidden)]
    pub async fn catalog_for(&self, format: Format, disclosure: &Disclosure) -> Result<Arc<Catalog>> {
        self.reserve(&disclosure.names(format)?);
        Ok(self.tools().await)
    }

    /// At most `limit` tools that match `query`, the best first. Of the options, `timeout` and `handler`
    /// apply to [`Embed`](crate::RequestKind::Embed) requests.
    pub async fn search_tools(
        &self,
        query: &str,
        limit: usize,
        format: Format,
        options: &CallOptions,
    ) -> Result<Offer> {
        let catalog = self.tools().await;
        Ok(Offer::of(self.find(&catalog, query, limit, options).await?, format))
    }

    fn find<'a>(
        &'a self,
        catalog: &'a Arc<Catalog>,
        query: &'a str,
        limit: usize,
        options: &'a CallOptions,
    ) -> BoxFuture<'a, Result<Vec<&'a Tool>>> {
        Box::pin(async move {
            let indexed = self.0.finder.index(catalog).await?;
            let meaning = self.meaning(&indexed, query, options).await;
            Ok(indexed.tools(indexed.index.search(query, meaning.as_deref(), limit), catalog))
        })
    }
}
