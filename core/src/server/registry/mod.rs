//! A [`Service`] made of handlers that are added and removed one by one.

mod definition;
mod results;
mod template;

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use parking_lot::RwLock;

use self::definition::Schemas;
use self::template::Template;
use super::service::unknown;
use super::{Announcer, Change, Context, Service};
use crate::json::Object;
use crate::{Error, ErrorCode, Json, Result};

type Handler = Box<dyn Fn(Json, Context) -> BoxFuture<'static, Result<Json>> + Send + Sync>;
type Shelf<T> = RwLock<IndexMap<String, Arc<Entry<T>>>>;

/// Tools, resources and prompts with their handlers. Clones share them, and clients hear of
/// every change. Adding under a name that is taken replaces the earlier entry.
///
/// Each definition is the protocol's object. A handler may return the protocol's result, or
/// something shorter, as each method says.
#[derive(Clone, Default)]
pub struct Registry(Arc<Shelves>);

#[derive(Default)]
struct Shelves {
    tools: Shelf<Schemas>,
    resources: Shelf<()>,
    templates: Shelf<Template>,
    prompts: Shelf<()>,
    completer: RwLock<Option<Arc<Handler>>>,
    announcers: RwLock<Vec<Announcer>>,
}

struct Entry<T> {
    definition: Json,
    parsed: T,
    handler: Handler,
}

impl Registry {
    /// An empty registry.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `{name, description?, inputSchema?, outputSchema?, …}`. The handler gets arguments that
    /// fit the schema. A string that it returns becomes text, and any value that is no result
    /// becomes JSON text. Its error becomes a result with `isError`.
    pub fn add_tool<F>(
        &self,
        definition: &Json,
        handler: impl Fn(Json, Context) -> F + Send + Sync + 'static,
    ) -> Result<()>
    where
        F: Future<Output = Result<Json>> + Send + 'static,
    {
        let (name, definition, parsed) = definition::tool(definition)?;
        self.put(&self.0.tools, name, Entry { definition, parsed, handler: boxed(handler) }, Change::Tools);
        Ok(())
    }

    /// Adds a resource, `{uri, …}`, or a template, `{uriTemplate, …}`. The handler gets
    /// `{uri, variables}`. It may return a string, `{blob}`, or `null` for "no such resource".
    pub fn add_resource<F>(
        &self,
        definition: &Json,
        handler: impl Fn(Json, Context) -> F + Send + Sync + 'static,
    ) -> Result<()>
    where
        F: Future<Output = Result<Json>> + Send + 'static,
    {
        let (uri, definition, template) = definition::resource(definition)?;
        let handler = boxed(handler);
        match template {
            Some(parsed) => {
                self.put(&self.0.templates, uri, Entry { definition, parsed, handler }, Change::Resources)
            }
            None => {
                self.put(&self.0.resources, uri, Entry { definition, parsed: (), handler }, Change::Resources)
            }
        }
        Ok(())
    }

    /// Adds `{name, description?, arguments?}`. The handler gets the arguments, with the required
    /// ones present. It may return a string, which is one user message, or a list of messages.
    pub fn add_prompt<F>(
        &self,
        definition: &Json,
        handler: impl Fn(Json, Context) -> F + Send + Sync + 'static,
    ) -> Result<()>
    where
        F: Future<Output = Result<Json>> + Send + 'static,
    {
        let (name, definition) = definition::prompt(definition)?;
        self.put(
            &self.0.prompts,
            name,
            Entry { definition, parsed: (), handler: boxed(handler) },
            Change::Prompts,
        );
        Ok(())
    }

    /// Sets what completes the arguments of prompts and templates. It gets `{ref, argument,
    /// context?}` and may return a list of strings, of which the first 100 are sent.
    pub fn set_completion_handler<F>(&self, handler: impl Fn(Json, Context) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<Json>> + Send + 'static,
    {
        let _earlier = self.0.completer.write().replace(Arc::new(boxed(handler)));
    }

    /// Every tool's definition, as clients get it.
    pub fn list_tools(&self) -> Vec<Json> {
        definitions(&self.0.tools)
    }

    /// Removes a tool, and tells whether it was there. Its running calls go on.
    pub fn remove_tool(&self, name: &str) -> bool {
        self.take(&self.0.tools, name, Change::Tools)
    }

    /// Removes a resource or a template, and tells whether it was there.
    pub fn remove_resource(&self, uri: &str) -> bool {
        self.take(&self.0.resources, uri, Change::Resources)
            | self.take(&self.0.templates, uri, Change::Resources)
    }

    /// Removes a prompt, and tells whether it was there.
    pub fn remove_prompt(&self, name: &str) -> bool {
        self.take(&self.0.prompts, name, Change::Prompts)
    }

    fn put<T>(&self, shelf: &Shelf<T>, name: String, entry: Entry<T>, change: Change) {
        let definition = entry.definition.clone();
        let earlier = shelf.write().insert(name, Arc::new(entry));
        if earlier.is_none_or(|earlier| earlier.definition != definition) {
            self.announce(&change);
        }
    }

    fn take<T>(&self, shelf: &Shelf<T>, name: &str, change: Change) -> bool {
        let removed = shelf.write().shift_remove(name);
        removed.inspect(|_| self.announce(&change)).is_some()
    }

    fn announce(&self, change: &Change) {
        self.0.announcers.read().iter().for_each(|announcer| announcer.announce(change.clone()));
    }
}

impl Service for Registry {
    fn attach(&self, announcer: Announcer) {
        self.0.announcers.write().push(announcer);
    }

    async fn tools(&self) -> Result<Vec<Json>> {
        Ok(self.list_tools())
    }

    async fn input_schema(&self, name: &str) -> Option<Json> {
        self.0.tools.read().get(name).map(|tool| tool.parsed.input_schema.clone())
    }

    async fn call_tool(&self, name: &str, arguments: Json, context: &Context) -> Result<Json> {
        let tool = find(&self.0.tools, name, ErrorCode::ToolNotFound)?;
        if let Err(problem) = tool.parsed.input.check(&arguments) {
            return Ok(results::failure(&format!("Invalid arguments for tool {name}: {problem}")));
        }
        match AssertUnwindSafe(async { (tool.handler)(arguments, context.clone()).await })
            .catch_unwind()
            .await
        {
            Ok(Ok(returned)) => Ok(results::tool(&returned, tool.parsed.output.as_ref())),
            // The protocol has an error of its own for a capability that the client lacks.
            Ok(Err(error)) if context.0.lack_behind(&error).is_some() => Err(error),
            Ok(Err(error)) => Ok(results::failure(&format!("Error: {error}"))),
            Err(_) => Ok(results::failure("Error: the tool panicked")),
        }
    }

    async fn resources(&self) -> Result<Vec<Json>> {
        Ok(definitions(&self.0.resources))
    }

    async fn resource_templates(&self) -> Result<Vec<Json>> {
        Ok(definitions(&self.0.templates))
    }

    async fn read_resource(&self, uri: &str, context: &Context) -> Result<Json> {
        let missing = || unknown(ErrorCode::ResourceNotFound, uri);
        let params = |variables: &Json| Object::new().text("uri", uri).raw("variables", variables).finish();
        let (reading, definition) =
            if let Ok(found) = find(&self.0.resources, uri, ErrorCode::ResourceNotFound) {
                ((found.handler)(params(&Json::empty_object()), context.clone()), found.definition.clone())
            } else {
                let found = self
                    .0
                    .templates
                    .read()
                    .values()
                    .find_map(|entry| Some((entry.parsed.matches(uri)?, entry.clone())));
                let (variables, found) = found.ok_or_else(missing)?;
                ((found.handler)(params(&variables), context.clone()), found.definition.clone())
            };
        results::resource(&reading.await?, uri, definition.get("mimeType")).ok_or_else(missing)
    }

    async fn prompts(&self) -> Result<Vec<Json>> {
        Ok(definitions(&self.0.prompts))
    }

    async fn get_prompt(&self, name: &str, arguments: Json, context: &Context) -> Result<Json> {
        let prompt = find(&self.0.prompts, name, ErrorCode::PromptNotFound)?;
        definition::check_prompt_arguments(&prompt.definition, &arguments).map_err(|problem| {
            Error::new(ErrorCode::InvalidParameters, format!("prompt {name}: {problem}"))
        })?;
        results::prompt(&(prompt.handler)(arguments, context.clone()).await?)
    }

    async fn complete(&self, params: Json, context: &Context) -> Result<Json> {
        if let Some(name) = params.get("ref").and_then(|target| target.get("name")) {
            find(&self.0.prompts, &name.text().unwrap_or_default(), ErrorCode::PromptNotFound)?;
        }
        let completer = self.0.completer.read().clone();
        let values = match completer {
            Some(completer) => completer(params, context.clone()).await?,
            None => Json::null(),
        };
        Ok(results::completion(&values))
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry").field("tools", &self.0.tools.read().keys()).finish_non_exhaustive()
    }
}

fn boxed<F>(handler: impl Fn(Json, Context) -> F + Send + Sync + 'static) -> Handler
where
    F: Future<Output = Result<Json>> + Send + 'static,
{
    Box::new(move |params, context| Box::pin(handler(params, context)))
}

fn find<T>(shelf: &Shelf<T>, name: &str, missing: ErrorCode) -> Result<Arc<Entry<T>>> {
    shelf.read().get(name).cloned().ok_or_else(|| unknown(missing, name))
}

fn definitions<T>(shelf: &Shelf<T>) -> Vec<Json> {
    shelf.read().values().map(|entry| entry.definition.clone()).collect()
}
