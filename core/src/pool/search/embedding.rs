//! Asks the host for vectors, and keeps those of the tools. A search never fails for want of them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;

use super::Indexed;
use crate::json::Object;
use crate::search::{LONGEST_TEXT, Vector, similarities, start_of};
use crate::{CallOptions, Error, ErrorCode, Handler, Level, Pool, Request, RequestKind, Result, Source};

/// Texts in one request. Embedding services take at least this many, and a local model's memory holds them.
const BATCH: usize = 64;
const TIMEOUT: Duration = Duration::from_secs(60);
/// Vectors that may be kept for tools that are no longer on offer.
const SPARE: usize = 2000;

/// Each tool's vector, by the text that was embedded. The lock makes searches that arrive together
/// share the work.
#[derive(Default)]
pub(super) struct Embeddings(tokio::sync::Mutex<HashMap<String, Vector>>);

struct Embedder {
    handler: Arc<dyn Handler>,
    timeout: Duration,
}

impl Pool {
    /// How near each tool is to the query, if the host embeds and that works.
    pub(super) async fn meaning(
        &self,
        indexed: &Indexed,
        query: &str,
        options: &CallOptions,
    ) -> Option<Vec<f32>> {
        let handler = {
            let roster = self.0.roster.lock();
            let embeds = roster.options.handles.contains(&RequestKind::Embed);
            embeds.then(|| options.handler.clone().or_else(|| roster.handler.clone()))??
        };
        if query.trim().is_empty() || indexed.tools.is_empty() {
            return None;
        }
        let embedder = Embedder { handler, timeout: options.timeout.unwrap_or(TIMEOUT) };
        let compared = self.0.finder.embeddings.compare(&embedder, indexed, query).await;
        let warn = |error: &Error| {
            self.log(
                Level::Warning,
                format_args!("embed failed, so this search goes by words alone: {error}"),
            );
        };
        compared.inspect_err(warn).ok()
    }
}

impl Embeddings {
    async fn compare(&self, embedder: &Embedder, indexed: &Indexed, query: &str) -> Result<Vec<f32>> {
        let query = embedder.embed(&[start_of(query, LONGEST_TEXT)]).await?.remove(0);
        let vectors = match indexed.vectors.get() {
            Some(vectors) => vectors,
            None => self.fill(embedder, indexed, query.dimensions()).await?,
        };
        check_dimensions(vectors, query.dimensions())?;
        Ok(similarities(&query, vectors))
    }

    /// Each batch is kept as it arrives, so a failure or a cancellation loses none that was paid for.
    async fn fill<'a>(
        &self,
        embedder: &Embedder,
        indexed: &'a Indexed,
        dimensions: usize,
    ) -> Result<&'a Vec<Vector>> {
        let mut known = self.0.lock().await;
        if let Some(vectors) = indexed.vectors.get() {
            return Ok(vectors);
        }
        let gists: Vec<_> = indexed.tools.iter().map(|tool| tool.entry().gist()).collect();
        let wanted: IndexSet<_> = gists.iter().map(String::as_str).collect();
        // A server that is down for a while finds its vectors again, unless the lists keep changing.
        if known.len() > wanted.len() + SPARE {
            known.retain(|gist, _| wanted.contains(gist.as_str()));
        }
        let missing: Vec<_> = wanted.into_iter().filter(|gist| !known.contains_key(*gist)).collect();
        for batch in missing.chunks(BATCH) {
            let vectors = embedder.embed(batch).await?;
            check_dimensions(&vectors, dimensions)?;
            known.extend(batch.iter().map(|&gist| gist.to_owned()).zip(vectors));
        }
        Ok(indexed.vectors.get_or_init(|| gists.iter().filter_map(|gist| known.get(gist).cloned()).collect()))
    }
}

impl Embedder {
    /// One vector for each text.
    async fn embed(&self, texts: &[&str]) -> Result<Vec<Vector>> {
        let request =
            Request { kind: RequestKind::Embed, params: Object::new().value("texts", texts).finish() };
        let answer = tokio::time::timeout(self.timeout, self.handler.answer(&Source::pool(), request)).await;
        let answer =
            answer.map_err(|_| invalid(format!("no answer in {} ms", self.timeout.as_millis())))??;
        let lists: Vec<Vec<f32>> =
            answer.decode().map_err(|error| error.context("its answer is no list of vectors"))?;
        if lists.len() != texts.len() {
            return Err(invalid(format!("it gave {} vectors for {} texts", lists.len(), texts.len())));
        }
        let vectors = lists.iter().map(|numbers| Vector::new(numbers)).collect::<Option<_>>();
        vectors.ok_or_else(|| invalid("a vector is empty, or has a number that is not finite".into()))
    }
}

fn check_dimensions(vectors: &[Vector], expected: usize) -> Result<()> {
    match vectors.iter().map(Vector::dimensions).find(|dimensions| *dimensions != expected) {
        Some(other) => Err(invalid(format!("it gave vectors of both {other} and {expected} numbers"))),
        None => Ok(()),
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorCode::InvalidParameters, message)
}
