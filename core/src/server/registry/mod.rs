//! A [`Service`](super::Service) made of handlers that are added and removed one by one.

mod definition;
mod results;
mod service;
mod skill;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use indexmap::IndexMap;
use parking_lot::RwLock;

use self::definition::Schemas;
pub use self::definition::TOOL_FIELDS;
use self::skill::Skill;
use super::{Announcer, Change, Context};
use crate::uri_template::Template;
use crate::{Json, Result};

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
    skills: RwLock<IndexMap<String, Skill>>,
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
    ///
    /// With `checksArguments: true` in the definition, the handler gets any arguments and checks them itself.
    /// With `taskSupport` set to `"optional"` or `"required"`, it runs as a task for clients that take one.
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

    /// Offers the skill in a folder, which is read now and holds a `SKILL.md`. Each of its files becomes
    /// a resource. Returns the skill's URI.
    pub fn add_skill(&self, folder: impl AsRef<Path>) -> Result<String> {
        let skill = Skill::read(folder.as_ref())?;
        let (uri, entry) = (skill.uri.clone(), skill.entry.clone());
        let earlier = self.0.skills.write().insert(uri.clone(), skill);
        if earlier.is_none_or(|earlier| earlier.entry != entry) {
            self.announce(&Change::Resources);
        }
        Ok(uri)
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

    /// Removes the skill with this URI and its files, and tells whether it was there.
    pub fn remove_skill(&self, uri: &str) -> bool {
        let removed = self.0.skills.write().shift_remove(uri);
        removed.inspect(|_| self.announce(&Change::Resources)).is_some()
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

fn definitions<T>(shelf: &Shelf<T>) -> Vec<Json> {
    shelf.read().values().map(|entry| entry.definition.clone()).collect()
}
