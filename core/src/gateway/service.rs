//! What a gateway answers to each request: a merged list, or the answer of the server concerned.
//! Each is answered from its caller's view.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::timeout;

use super::forward::{Errand, Forwarder, State, blame, moved, without_output};
use super::records::{Outcome, Record, Records};
use super::resources::{Claim, offers};
use super::upstream::Upstream;
use super::views::View;
use crate::catalog::List;
use crate::catalog::names::{could_own, prefixed};
use crate::json::Object;
use crate::pool::Step;
use crate::server::{Announcer, Context, NO_COMPLETIONS, Service, User, unknown};
use crate::tools::{Builtin, Disclosure, Format, Tool, cut};
use crate::wire::Era;
use crate::wire::task::TaskSupport;
use crate::{CallOptions, Client, ErrorCode, Json, Result};

/// How long a greeting waits for the instructions of servers that are starting. Clients soon give up on one.
const GREETING_WAIT: Duration = Duration::from_secs(2);
/// Of each server's instructions, in bytes.
const LONGEST_INSTRUCTIONS: usize = 32 << 10;

pub(super) struct Front {
    pub upstream: Arc<Upstream>,
    pub records: Arc<Records>,
    pub disclosure: Arc<Mutex<Disclosure>>,
    pub forwarder: Forwarder,
    /// The gateway's own, which come before its servers'.
    pub instructions: Option<String>,
    /// It shares its `stateKey`, so a stateless client's next request may go elsewhere.
    pub is_replica: bool,
}

/// Where a request goes.
struct Target<'a> {
    view: &'a View,
    client: &'a Client,
    /// The tool, prompt or URI, as the caller knows it.
    name: &'a str,
}

impl Front {
    /// A gateway answers only those of the pool's own tools that it lists.
    fn builtin(&self, name: &str) -> Option<Builtin> {
        Builtin::named(name).filter(|_| self.upstream.pool.is_reserved(name))
    }

    /// The caller's view, once all of its servers can be listed or have failed.
    async fn view(&self, user: Option<&User>) -> Arc<View> {
        self.upstream.started().await;
        let view = self.upstream.views.of(user);
        view.wake(|_| true).await;
        view
    }

    /// The same, for what goes with whole servers.
    async fn view_of_whole(&self, user: Option<&User>) -> Arc<View> {
        self.upstream.started().await;
        let view = self.upstream.views.of(user);
        view.wake_whole().await;
        view
    }

    /// What `read` makes of the tool or prompt of this name.
    async fn find<T>(
        &self,
        kind: List,
        name: &str,
        user: Option<&User>,
        read: impl FnOnce(&Tool) -> T,
    ) -> Result<(Arc<View>, T)> {
        let look = || async {
            let view = self.upstream.views.of(user);
            view.wake(|instance| could_own(instance.namespace(), name)).await;
            let failure = match view.pool.catalog_with(kind, name, &CallOptions::default()).await {
                Ok(catalog) if catalog.get(name).is_some() => return Some(Ok((view, catalog))),
                Ok(_) => view.failure_behind(name),
                Err(error) if view.rules.is_some() => Some(without_output(error)),
                Err(error) => Some(error),
            };
            // A failure names its server, which a caller who could not use the name must not learn.
            failure.filter(|_| view.permits(name)).map(Err)
        };
        let found = self.upstream.find(look).await.transpose()?;
        let code = if kind == List::Tools { ErrorCode::ToolNotFound } else { ErrorCode::PromptNotFound };
        found
            .and_then(|(view, catalog)| Some((view, read(catalog.get(name)?))))
            .ok_or_else(|| unknown(code, name))
    }

    async fn route(
        &self,
        kind: List,
        name: &str,
        user: Option<&User>,
    ) -> Result<(Arc<View>, (Client, String, TaskSupport))> {
        let read = |found: &Tool| {
            (found.client().clone(), found.original_name().to_owned(), TaskSupport::of(found.definition()))
        };
        self.find(kind, name, user, read).await
    }

    /// The gateway keeps its callers' tasks itself, and follows its servers' as any client does. So no
    /// caller needs one, and a stateless caller gets one unasked only if it can be sure to find it again.
    fn support(&self, listed: TaskSupport, context: &Context) -> TaskSupport {
        let takes_task = match context.revision().era() {
            Era::Handshake => listed != TaskSupport::Forbidden,
            Era::Stateless if context.request_state().is_some() => false,
            Era::Stateless => context.wants_task() || listed == TaskSupport::Required && !self.is_replica,
        };
        if takes_task { TaskSupport::Optional } else { TaskSupport::Forbidden }
    }

    /// Calls a tool or gets a prompt.
    async fn call_named(
        &self,
        kind: List,
        name: &str,
        arguments: Json,
        context: &Context,
        record: &mut Record<'_>,
    ) -> Result<Json> {
        let (view, (client, own_name, listed)) =
            self.route(kind, name, context.user()).await.inspect_err(|_| {
                record.outcome =
                    (!self.upstream.views.of(context.user()).permits(name)).then_some(Outcome::Denied);
            })?;
        if kind == List::Tools {
            context.follow(self.support(listed, context), name)?;
        }
        let errand = if kind == List::Tools { Errand::Tool } else { Errand::Prompt };
        self.forward(
            Target { view: &view, client: &client, name },
            errand(own_name, arguments),
            context,
            record,
        )
        .await
    }

    async fn call_any(
        &self,
        name: &str,
        arguments: Json,
        context: &Context,
        record: &mut Record<'_>,
    ) -> Result<Json> {
        let owner = context.user().map(User::name);
        let result = match self.builtin(name) {
            None => self.call_named(List::Tools, name, arguments, context, record).await,
            Some(builtin) => {
                context.follow(TaskSupport::Forbidden, name)?;
                let inner = || arguments.get("name").and_then(|name| Builtin::named(&name.text()?));
                let view = match [Some(builtin), inner()].contains(&Some(Builtin::SearchTools)) {
                    true => Box::pin(self.view(context.user())).await,
                    false => self.upstream.views.of(context.user()),
                };
                match Box::pin(view.pool.begin(builtin, arguments, &CallOptions::default(), owner)).await? {
                    Step::Answered(result) => return Ok(result),
                    Step::Call { name, arguments } => {
                        record.name = name.clone().into();
                        let call = self.call_named(List::Tools, &name, arguments.clone(), context, record);
                        let outcome = Box::pin(call).await;
                        record.note(&outcome);
                        // The rules may have changed meanwhile.
                        let view = self.upstream.views.of(context.user());
                        Box::pin(view.pool.advise(&name, arguments, outcome)).await
                    }
                }
            }
        };
        record.note(&result);
        let result = self.upstream.pool.mark_if_long(result?, owner)?;
        Ok(cut(&result).unwrap_or(result))
    }

    async fn read(&self, uri: &str, context: &Context, record: &mut Record<'_>) -> Result<Json> {
        let (view, errand) = (&*self.view_of_whole(context.user()).await, Errand::Resource(uri.to_owned()));
        if let Some(state) = State::of(context)? {
            let client = &view.whole.client(&state.server).ok_or_else(moved)?;
            return self.forward(Target { view, client, name: uri }, errand, context, record).await;
        }
        let mut first_error = None;
        for (claim, client) in &view.directory.candidates(&view.whole, uri).await {
            match self.forward(Target { view, client, name: uri }, errand.clone(), context, record).await {
                Err(error) if error.code() == ErrorCode::ResourceNotFound => {}
                // Older servers have no agreed code for a URI that they have never heard of.
                Err(error) if *claim == Claim::None => first_error = first_error.or(Some(error)),
                outcome => return outcome,
            }
            record.server = None;
        }
        Err(first_error.unwrap_or_else(|| unknown(ErrorCode::ResourceNotFound, uri)))
    }

    /// A call is cancelled if new rules take it from its caller.
    async fn forward(
        &self,
        Target { view, client, name }: Target<'_>,
        errand: Errand,
        context: &Context,
        record: &mut Record<'_>,
    ) -> Result<Json> {
        record.server = Some(client.unowned());
        let wanted = view.rules.as_ref().and_then(|_| Some(prefixed(client.namespace(), errand.name()?)));
        let code = errand.code_if_unknown();
        let revoked = async {
            let Some((began_under, _)) = &view.rules else { return std::future::pending().await };
            let mut rules = self.upstream.listener.rules.subscribe();
            let _ = rules
                .wait_for(|rules| {
                    let changed = rules.as_ref().filter(|rules| !Arc::ptr_eq(rules, began_under));
                    changed.map(|rules| rules.granted(context.user())).is_some_and(|granted| match &wanted {
                        Some(wanted) => !granted.matches(name) && !granted.matches(wanted),
                        None => !granted.covers(client.namespace()),
                    })
                })
                .await;
        };
        tokio::select! {
            biased;
            () = revoked => {
                record.outcome = Some(Outcome::Denied);
                Err(unknown(code, name))
            }
            outcome = self.forwarder.forward(client, errand, context) => outcome.map_err(|error| blame(error, client)),
        }
    }

    /// Ends a server's subscription, unless someone still has it.
    async fn release(&self, uri: &str, client: Option<Client>) {
        if let Some(client) = client.filter(|it| !self.upstream.listener.subscriptions.is_taken_by(uri, it)) {
            // If this fails, updates keep coming and are passed to nobody.
            let _ = client.unsubscribe_resource(uri, &CallOptions::default()).await;
        }
    }
}

impl Service for Front {
    fn attach(&self, announcer: Announcer) {
        self.upstream.listener.announcer.get_or_init(|| announcer);
    }

    fn has_tasks(&self) -> bool {
        true
    }

    async fn instructions_for(&self, user: Option<&User>) -> Option<String> {
        if !self.upstream.listener.has_rules() {
            return None;
        }
        let _ = timeout(GREETING_WAIT, self.view_of_whole(user)).await;
        let servers = self.upstream.views.of(user).whole.clients();
        let all: Vec<_> =
            self.instructions.clone().into_iter().chain(servers.iter().filter_map(instructions)).collect();
        (!all.is_empty()).then(|| all.join("\n\n"))
    }

    async fn tools_for(&self, user: Option<&User>) -> Result<Vec<Json>> {
        let disclosure = self.disclosure.lock().clone();
        let view = self.view(user).await;
        let mut tools = view.pool.offer(Format::Mcp, &disclosure).await?.tools.elements();
        for tool in tools.iter_mut().filter(|tool| TaskSupport::of(tool) == TaskSupport::Required) {
            *tool = TaskSupport::Optional.put_in(tool);
        }
        if view.pool.is_reserved(Builtin::ReadResult.name()) {
            // A result that was cut has no `structuredContent`, which clients demand of a tool with this schema.
            tools.iter_mut().for_each(|tool| *tool = Object::without(tool, &["outputSchema"]).finish());
        }
        Ok(tools)
    }

    async fn input_schema_for(&self, name: &str, user: Option<&User>) -> Option<Json> {
        if let Some(builtin) = self.builtin(name) {
            return Some(builtin.schema());
        }
        self.find(List::Tools, name, user, |tool| tool.definition().get("inputSchema")).await.ok()?.1
    }

    async fn call_tool(&self, name: &str, arguments: Json, context: &Context) -> Result<Json> {
        let mut record = self.records.begin(context, "tools/call", name)?;
        let outcome = self.call_any(name, arguments, context, &mut record).await;
        record.end(outcome)
    }

    async fn resources_for(&self, user: Option<&User>) -> Result<Vec<Json>> {
        let view = self.view_of_whole(user).await;
        Ok(view.directory.resources(&view.whole).await)
    }

    async fn resource_templates_for(&self, user: Option<&User>) -> Result<Vec<Json>> {
        let view = self.view_of_whole(user).await;
        Ok(view.directory.templates(&view.whole).await)
    }

    async fn read_resource(&self, uri: &str, context: &Context) -> Result<Json> {
        let mut record = self.records.begin(context, "resources/read", uri)?;
        let outcome = Box::pin(self.read(uri, context, &mut record)).await;
        // A server may call its answer public, but no cache may show it to a user who lacks the right.
        let private = |result| Object::without(&result, &["cacheScope"]).finish();
        record.end(if context.user().is_some() { outcome.map(private) } else { outcome })
    }

    async fn subscribe_for(&self, uri: &str, user: Option<&User>, _is_first: bool) -> Result<()> {
        let (view, listener) = (self.view_of_whole(user).await, &self.upstream.listener);
        let mut first_error = None;
        for (_, client) in view.directory.candidates(&view.whole, uri).await {
            let running = listener.traffic.begin_subscribing(&client, user.map(|user| user.name().into()));
            let outcome = match listener.subscriptions.is_taken_by(uri, &client) {
                true => Ok(()),
                false => client.subscribe_resource(uri, &CallOptions::default()).await,
            };
            running.end(&client, &outcome);
            if let Err(error) = outcome {
                first_error = first_error.or(Some(blame(error, &client)));
                continue;
            }
            self.release(uri, listener.subscriptions.add(uri, user, &client)).await;
            return Ok(());
        }
        Err(first_error.unwrap_or_else(|| unknown(ErrorCode::ResourceNotFound, uri)))
    }

    async fn unsubscribe_for(&self, uri: &str, user: Option<&User>, _is_last: bool) {
        self.release(uri, self.upstream.listener.subscriptions.remove(uri, user)).await;
    }

    async fn prompts_for(&self, user: Option<&User>) -> Result<Vec<Json>> {
        Ok(self.view(user).await.pool.catalog(List::Prompts).await.iter().map(Tool::renamed).collect())
    }

    async fn get_prompt(&self, name: &str, arguments: Json, context: &Context) -> Result<Json> {
        let mut record = self.records.begin(context, "prompts/get", name)?;
        let outcome = Box::pin(self.call_named(List::Prompts, name, arguments, context, &mut record)).await;
        record.end(outcome)
    }

    async fn complete(&self, params: Json, context: &Context) -> Result<Json> {
        let (reference, user) = (params.get("ref").unwrap_or_default(), context.user());
        let text = |key| reference.get(key).and_then(|text| text.decode::<String>().ok());
        // The server gets only the reference that was checked. With both a URI and a name, it might go by the other.
        let (client, reference) = match text("uri") {
            Some(uri) => {
                let view = self.view_of_whole(user).await;
                let first = view.directory.candidates(&view.whole, &uri).await.into_iter().next();
                let Some((_, client)) = first else { return Ok(NO_COMPLETIONS) };
                (client, Object::new().text("type", "ref/resource").text("uri", &uri))
            }
            None => {
                let (_, (client, name, _)) =
                    self.route(List::Prompts, &text("name").unwrap_or_default(), user).await?;
                (client, Object::new().text("type", "ref/prompt").text("name", &name))
            }
        };
        let params = Object::without(&params, &["ref"]).raw("ref", &reference.finish()).finish();
        match Box::pin(self.forwarder.forward(&client, Errand::Completion(params), context)).await {
            // The oldest revision has completions but no way to declare them, so every server is asked.
            Err(_) if client.connected() && !offers(&client, "completions") => Ok(NO_COMPLETIONS),
            outcome => outcome.map_err(|error| blame(error, &client)),
        }
    }
}

/// A server's instructions speak of its tools by their own names, so a heading says what those became.
fn instructions(client: &Client) -> Option<String> {
    let text = client.handshake()?.instructions.filter(|text| !text.trim().is_empty())?;
    let text = client.host().secrets().mask(&text);
    let text = text[..text.floor_char_boundary(LONGEST_INSTRUCTIONS)].trim();
    Some(match client.namespace() {
        "" => text.to_owned(),
        namespace => {
            format!("# Server {:?}, whose names here start with {namespace}_\n\n{text}", client.name())
        }
    })
}
