//! What a server serves: the trait that it asks, and that trait's object-safe twin.

use futures_util::future::BoxFuture;

use super::paging::Page;
use super::{Announcer, Context, User, quoted, skills};
use crate::{Error, ErrorCode, Json, Result};

pub(crate) const NO_COMPLETIONS: Json = Json::from_static(r#"{"completion":{"values":[]}}"#);

/// The source of a server's tools, resources and prompts. Implement what you have, with `async fn`.
///
/// Definitions and results are the protocol's own objects, of any revision; the server adapts them
/// to each client. A cancelled request's future is dropped. An error becomes a JSON-RPC error: the
/// one in its details if a peer sent it, else the one that suits its code.
pub trait Service: Send + Sync + 'static {
    /// Called once by each server that is made with this service.
    fn attach(&self, _announcer: Announcer) {}

    /// Every tool's definition.
    fn tools(&self) -> impl Future<Output = Result<Vec<Json>>> + Send {
        async { Ok(Vec::new()) }
    }

    /// One tool's input schema, against which `Mcp-Param-*` headers are checked on every stateless
    /// HTTP call. The default searches [`tools`](Self::tools).
    fn input_schema(&self, name: &str) -> impl Future<Output = Option<Json>> + Send {
        async move {
            self.tools().await.ok()?.iter().find_map(|tool| {
                let [found, schema] = tool.pick(["name", "inputSchema"]);
                schema.filter(|_| found.is_some_and(|found| found.text().as_deref() == Some(name)))
            })
        }
    }

    /// The result of `tools/call`. A tool that ran and failed is a result with `isError`.
    fn call_tool(
        &self,
        name: &str,
        _arguments: Json,
        _context: &Context,
    ) -> impl Future<Output = Result<Json>> + Send {
        async move { Err(unknown(ErrorCode::ToolNotFound, name)) }
    }

    /// Every resource's definition.
    fn resources(&self) -> impl Future<Output = Result<Vec<Json>>> + Send {
        async { Ok(Vec::new()) }
    }

    /// Every resource template's definition.
    fn resource_templates(&self) -> impl Future<Output = Result<Vec<Json>>> + Send {
        async { Ok(Vec::new()) }
    }

    /// The result of `resources/read`.
    fn read_resource(&self, uri: &str, _context: &Context) -> impl Future<Output = Result<Json>> + Send {
        async move { Err(unknown(ErrorCode::ResourceNotFound, uri)) }
    }

    /// A resource has got its first subscriber.
    fn subscribe(&self, _uri: &str) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// A resource has lost its last subscriber.
    fn unsubscribe(&self, _uri: &str) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Every prompt's definition.
    fn prompts(&self) -> impl Future<Output = Result<Vec<Json>>> + Send {
        async { Ok(Vec::new()) }
    }

    /// The result of `prompts/get`.
    fn get_prompt(
        &self,
        name: &str,
        _arguments: Json,
        _context: &Context,
    ) -> impl Future<Output = Result<Json>> + Send {
        async move { Err(unknown(ErrorCode::PromptNotFound, name)) }
    }

    /// The result of `completion/complete`, given its `{ref, argument, context?}`.
    fn complete(&self, _params: Json, _context: &Context) -> impl Future<Output = Result<Json>> + Send {
        async { Ok(NO_COMPLETIONS) }
    }

    // The server asks through the rest, so that a gateway can answer each user differently.

    #[doc(hidden)]
    fn tools_for(&self, _user: Option<&User>) -> impl Future<Output = Result<Vec<Json>>> + Send {
        self.tools()
    }

    #[doc(hidden)]
    fn resources_for(&self, _user: Option<&User>) -> impl Future<Output = Result<Vec<Json>>> + Send {
        self.resources()
    }

    #[doc(hidden)]
    fn resource_templates_for(&self, _user: Option<&User>) -> impl Future<Output = Result<Vec<Json>>> + Send {
        self.resource_templates()
    }

    #[doc(hidden)]
    fn prompts_for(&self, _user: Option<&User>) -> impl Future<Output = Result<Vec<Json>>> + Send {
        self.prompts()
    }

    #[doc(hidden)]
    fn input_schema_for(
        &self,
        name: &str,
        _user: Option<&User>,
    ) -> impl Future<Output = Option<Json>> + Send {
        self.input_schema(name)
    }

    /// Called for every new subscriber. `is_first` says that the URI has no other, of any user.
    #[doc(hidden)]
    fn subscribe_for(
        &self,
        uri: &str,
        _user: Option<&User>,
        is_first: bool,
    ) -> impl Future<Output = Result<()>> + Send {
        async move { if is_first { self.subscribe(uri).await } else { Ok(()) } }
    }

    /// Called once for each `subscribe_for` that succeeded.
    #[doc(hidden)]
    fn unsubscribe_for(
        &self,
        uri: &str,
        _user: Option<&User>,
        is_last: bool,
    ) -> impl Future<Output = ()> + Send {
        async move {
            if is_last {
                self.unsubscribe(uri).await;
            }
        }
    }

    /// Whether to offer the tasks of 2025-11-25. Each call must then follow its tool's `taskSupport`.
    #[doc(hidden)]
    fn has_tasks(&self) -> bool {
        false
    }

    /// The entry of each skill, whose files are among the resources. `None` if it never has any.
    #[doc(hidden)]
    fn skill_entries(&self) -> Option<Vec<Json>> {
        None
    }

    /// Instructions in place of those in the options.
    #[doc(hidden)]
    fn instructions_for(&self, _user: Option<&User>) -> impl Future<Output = Option<String>> + Send {
        async { None }
    }
}

pub(crate) fn unknown(code: ErrorCode, name: &str) -> Error {
    let kind = match code {
        ErrorCode::ToolNotFound => "tool",
        ErrorCode::PromptNotFound => "prompt",
        _ => "resource",
    };
    Error::new(code, format!("Unknown {kind}: {}", quoted(name).text().unwrap_or_default()))
}

/// A request that a [`Service`] answers.
pub(super) enum Work {
    Tools(Page),
    Resources(Page),
    ResourceTemplates(Page),
    Prompts(Page),
    CallTool { name: String, arguments: Json },
    ReadResource { uri: String },
    GetPrompt { name: String, arguments: Json },
    Complete(Json),
    Skills(Page),
    GetSkill { uri: String },
    ReadDirectory { uri: String, page: Page },
}

pub(super) trait Erased: Send + Sync {
    fn perform<'a>(&'a self, work: Work, context: &'a Context) -> BoxFuture<'a, Result<Json>>;
    fn input_schema<'a>(&'a self, name: &'a str, user: Option<&'a User>) -> BoxFuture<'a, Option<Json>>;
    fn subscribe<'a>(
        &'a self,
        uri: &'a str,
        user: Option<&'a User>,
        is_first: bool,
    ) -> BoxFuture<'a, Result<()>>;
    fn unsubscribe<'a>(&'a self, uri: &'a str, user: Option<&'a User>, is_last: bool) -> BoxFuture<'a, ()>;
    fn instructions<'a>(&'a self, user: Option<&'a User>) -> BoxFuture<'a, Option<String>>;
    fn has_tasks(&self) -> bool;
    fn skill_entries(&self) -> Option<Vec<Json>>;
}

impl<S: Service> Erased for S {
    fn perform<'a>(&'a self, work: Work, context: &'a Context) -> BoxFuture<'a, Result<Json>> {
        let user = context.user();
        let entries = || Service::skill_entries(self).unwrap_or_default();
        Box::pin(async move {
            match work {
                Work::Tools(page) => Ok(page.of("tools", self.tools_for(user).await?)),
                Work::Resources(page) => Ok(page.of("resources", self.resources_for(user).await?)),
                Work::ResourceTemplates(page) => {
                    Ok(page.of("resourceTemplates", self.resource_templates_for(user).await?))
                }
                Work::Prompts(page) => Ok(page.of("prompts", self.prompts_for(user).await?)),
                Work::CallTool { name, arguments } => self.call_tool(&name, arguments, context).await,
                Work::ReadResource { uri } => self.read_resource(&uri, context).await,
                Work::GetPrompt { name, arguments } => self.get_prompt(&name, arguments, context).await,
                Work::Complete(params) => self.complete(params, context).await,
                Work::Skills(page) => Ok(page.of("skills", entries())),
                Work::GetSkill { uri } => skills::get(entries(), &uri),
                Work::ReadDirectory { uri, page } => {
                    Ok(page.of("resources", skills::children(self.resources_for(user).await?, &uri)?))
                }
            }
        })
    }

    fn input_schema<'a>(&'a self, name: &'a str, user: Option<&'a User>) -> BoxFuture<'a, Option<Json>> {
        Box::pin(self.input_schema_for(name, user))
    }

    fn subscribe<'a>(
        &'a self,
        uri: &'a str,
        user: Option<&'a User>,
        is_first: bool,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.subscribe_for(uri, user, is_first))
    }

    fn unsubscribe<'a>(&'a self, uri: &'a str, user: Option<&'a User>, is_last: bool) -> BoxFuture<'a, ()> {
        Box::pin(self.unsubscribe_for(uri, user, is_last))
    }

    fn instructions<'a>(&'a self, user: Option<&'a User>) -> BoxFuture<'a, Option<String>> {
        Box::pin(self.instructions_for(user))
    }

    fn has_tasks(&self) -> bool {
        Service::has_tasks(self)
    }

    fn skill_entries(&self) -> Option<Vec<Json>> {
        Service::skill_entries(self)
    }
}
