//! What a gateway answers to each request: a merged list, or the answer of the server concerned.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::forward::{Errand, Forwarder, State, moved};
use super::resources::{Claim, Directory, offers};
use super::upstream::Upstream;
use crate::catalog::List;
use crate::json::Object;
use crate::pool::Step;
use crate::server::{Announcer, Context, NO_COMPLETIONS, Service, unknown};
use crate::tasks::Tasks;
use crate::tools::{Builtin, Disclosure, Format, Tool, cut};
use crate::{CallOptions, Client, Error, ErrorCode, Json, Result};

pub(super) struct Front {
    upstream: Upstream,
    disclosure: Arc<Mutex<Disclosure>>,
    forwarder: Forwarder,
    directory: Directory,
    /// The server that took each subscription.
    watched: Mutex<HashMap<String, Client>>,
}

impl Front {
    pub(super) fn new(upstream: Upstream, disclosure: Arc<Mutex<Disclosure>>, tasks: Tasks) -> Self {
        let forwarder = Forwarder::new(upstream.listener.clone(), tasks);
        Self { upstream, disclosure, forwarder, directory: Directory::default(), watched: Mutex::default() }
    }

    /// A gateway answers only those of the pool's own tools that it lists.
    fn builtin(&self, name: &str) -> Option<Builtin> {
        Builtin::named(name).filter(|_| self.upstream.pool.is_reserved(name))
    }

    async fn call_listed(&self, name: &str, arguments: Json, context: &Context) -> Result<Json> {
        let (client, name) = self.route(List::Tools, name).await?;
        self.forward(&client, Errand::Tool(name, arguments), context).await
    }

    /// What `read` makes of the tool or prompt of this name.
    async fn find<T>(&self, kind: List, name: &str, read: impl FnOnce(&Tool) -> T) -> Result<T> {
        let look = || async {
            let catalog = self.upstream.pool.catalog_with(kind, name, &CallOptions::default()).await;
            Some(catalog)
                .filter(|catalog| catalog.as_ref().map_or(true, |catalog| catalog.get(name).is_some()))
        };
        let catalog = self.upstream.find(look).await.transpose()?;
        let code = if kind == List::Tools { ErrorCode::ToolNotFound } else { ErrorCode::PromptNotFound };
        catalog.as_ref().and_then(|catalog| catalog.get(name)).map(read).ok_or_else(|| unknown(code, name))
    }

    async fn route(&self, kind: List, name: &str) -> Result<(Client, String)> {
        self.find(kind, name, |found| (found.client().clone(), found.original_name().to_owned())).await
    }

    async fn candidates(&self, uri: &str) -> Vec<(Claim, Client)> {
        self.upstream.started().await;
        self.directory.candidates(&self.upstream.pool, uri).await
    }

    async fn forward(&self, client: &Client, errand: Errand, context: &Context) -> Result<Json> {
        self.forwarder.forward(client, errand, context).await.map_err(|error| blame(error, client))
    }
}

impl Service for Front {
    fn attach(&self, announcer: Announcer) {
        self.upstream.listener.announcer.get_or_init(|| announcer);
    }

    async fn tools(&self) -> Result<Vec<Json>> {
        let (pool, disclosure) = (&self.upstream.pool, self.disclosure.lock().clone());
        self.upstream.started().await;
        let mut tools = pool.offer(Format::Mcp, &disclosure).await?.tools.elements();
        if pool.is_reserved(Builtin::ReadResult.name()) {
            // A result that was cut has no `structuredContent`, which clients demand of a tool with this schema.
            tools.iter_mut().for_each(|tool| *tool = Object::without(tool, &["outputSchema"]).finish());
        }
        Ok(tools)
    }

    async fn input_schema(&self, name: &str) -> Option<Json> {
        if let Some(builtin) = self.builtin(name) {
            return Some(builtin.schema());
        }
        self.find(List::Tools, name, |tool| tool.definition().get("inputSchema")).await.ok()?
    }

    async fn call_tool(&self, name: &str, arguments: Json, context: &Context) -> Result<Json> {
        let pool = &self.upstream.pool;
        let result = match self.builtin(name) {
            None => self.call_listed(name, arguments, context).await,
            Some(builtin) => {
                if builtin == Builtin::SearchTools {
                    self.upstream.started().await;
                }
                match pool.begin(builtin, arguments, &CallOptions::default()).await? {
                    Step::Answered(result) => return Ok(result),
                    Step::Call { name, arguments } => {
                        let outcome = Box::pin(self.call_listed(&name, arguments.clone(), context)).await;
                        Box::pin(pool.advise(&name, arguments, outcome)).await
                    }
                }
            }
        };
        let result = pool.mark_if_long(result?)?;
        Ok(cut(&result).unwrap_or(result))
    }

    async fn resources(&self) -> Result<Vec<Json>> {
        self.upstream.started().await;
        Ok(self.directory.resources(&self.upstream.pool).await)
    }

    async fn resource_templates(&self) -> Result<Vec<Json>> {
        self.upstream.started().await;
        Ok(self.directory.templates(&self.upstream.pool).await)
    }

    async fn read_resource(&self, uri: &str, context: &Context) -> Result<Json> {
        let errand = Errand::Resource(uri.to_owned());
        if let Some(state) = State::of(context)? {
            self.upstream.started().await;
            let client = self.upstream.pool.client(&state.server).ok_or_else(moved)?;
            return self.forward(&client, errand, context).await;
        }
        let mut first_error = None;
        for (claim, client) in self.candidates(uri).await {
            match self.forward(&client, errand.clone(), context).await {
                Err(error) if error.code() == ErrorCode::ResourceNotFound => {}
                // Older servers have no agreed code for a URI that they have never heard of.
                Err(error) if claim == Claim::None => first_error = first_error.or(Some(error)),
                outcome => return outcome,
            }
        }
        Err(first_error.unwrap_or_else(|| unknown(ErrorCode::ResourceNotFound, uri)))
    }

    async fn subscribe(&self, uri: &str) -> Result<()> {
        let mut first_error = None;
        for (_, client) in self.candidates(uri).await {
            match client.subscribe_resource(uri, &CallOptions::default()).await {
                Ok(()) => {
                    self.watched.lock().insert(uri.to_owned(), client);
                    return Ok(());
                }
                Err(error) => first_error = first_error.or(Some(blame(error, &client))),
            }
        }
        Err(first_error.unwrap_or_else(|| unknown(ErrorCode::ResourceNotFound, uri)))
    }

    async fn unsubscribe(&self, uri: &str) {
        let Some(client) = self.watched.lock().remove(uri) else { return };
        // If this fails, updates keep coming and are passed to nobody.
        let _ = client.unsubscribe_resource(uri, &CallOptions::default()).await;
    }

    async fn prompts(&self) -> Result<Vec<Json>> {
        self.upstream.started().await;
        Ok(self.upstream.pool.catalog(List::Prompts).await.iter().map(Tool::renamed).collect())
    }

    async fn get_prompt(&self, name: &str, arguments: Json, context: &Context) -> Result<Json> {
        let (client, name) = self.route(List::Prompts, name).await?;
        self.forward(&client, Errand::Prompt(name, arguments), context).await
    }

    async fn complete(&self, mut params: Json, _context: &Context) -> Result<Json> {
        let reference = params.get("ref").unwrap_or_default();
        let text = |key| reference.get(key).and_then(|text| text.decode::<String>().ok());
        let client = match text("uri") {
            Some(uri) => self.candidates(&uri).await.into_iter().next().map(|(_, client)| client),
            None => {
                let (client, name) = self.route(List::Prompts, &text("name").unwrap_or_default()).await?;
                let reference = Object::without(&reference, &["name"]).text("name", &name).finish();
                params = Object::without(&params, &["ref"]).raw("ref", &reference).finish();
                Some(client)
            }
        };
        let Some(client) = client else { return Ok(NO_COMPLETIONS) };
        match client.complete(params, &CallOptions::default()).await {
            // The oldest revision has completions but no way to declare them, so every server is asked.
            Err(_) if client.connected() && !offers(&client, "completions") => Ok(NO_COMPLETIONS),
            outcome => outcome.map_err(|error| blame(error, &client)),
        }
    }
}

/// A caller knows only the gateway, so it is told which server failed.
fn blame(error: Error, client: &Client) -> Error {
    let name = format!("{:?}", client.name());
    if error.message().contains(&name) { error } else { error.context(format_args!("server {name}")) }
}
