//! What each method does. This is where the two eras part.

use std::sync::Arc;

use futures_util::FutureExt;

use super::call::Incoming;
use super::changes::{Listener, MAX_SUBSCRIPTIONS};
use super::http::mirror;
use super::paging::Page;
use super::peer::{Peer, Terms};
use super::request::{Request, invalid, level, supported, text, unknown_method};
use super::service::Work;
use super::shape::Shape;
use super::tasks::{self, Task};
use super::{Change, Context, User, skills};
use crate::json::Object;
use crate::wire::{self, Era, RpcError, code, meta, skill, task};
use crate::{Json, Level, Revision};

/// A session keeps its client's capabilities, so their size is bounded.
const MAX_CAPABILITIES: usize = 64 << 10;
const CAPABILITIES: Json = Json::from_static(concat!(
    r#"{"tools":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"#,
    r#""prompts":{"listChanged":true},"logging":{},"completions":{}}"#
));
const TASKS: Json = Json::from_static(r#"{"cancel":{},"requests":{"tools":{"call":{}}}}"#);

/// What a request asks for.
pub(super) enum Job {
    Done(Json),
    /// A greeting that waits for the service's instructions.
    Greet(Json),
    Serve(Work),
    Subscribe(String),
    Listen(Json),
    TaskStatus(Arc<Task>),
    TaskResult(Arc<Task>),
}

impl Peer {
    pub(super) fn job(
        &self,
        request: &Request,
        terms: &Terms,
        user: Option<&User>,
    ) -> Result<(Job, Shape), RpcError> {
        let name = || text(request.name.as_ref(), "name");
        let uri = || text(request.uri.as_ref(), "uri");
        let page = || Page::new(request.params.get("cursor"), self.engine.limits.page_size);
        let done = |result| (Job::Done(result), Shape::Plain);
        let skill_entries = || self.engine.service.skill_entries();
        Ok(match (request.method.as_str(), terms.revision.era()) {
            ("tools/call", _) => (
                Job::Serve(Work::CallTool { name: name()?, arguments: request.arguments()? }),
                Shape::ToolResult,
            ),
            ("prompts/get", _) => (
                Job::Serve(Work::GetPrompt { name: name()?, arguments: request.arguments()? }),
                Shape::Prompt,
            ),
            ("resources/read", _) => (Job::Serve(Work::ReadResource { uri: uri()? }), Shape::Cacheable),
            ("tools/list", _) => (Job::Serve(Work::Tools(page()?)), Shape::Tools),
            ("resources/list", _) => (Job::Serve(Work::Resources(page()?)), Shape::Cacheable),
            ("resources/templates/list", _) => {
                (Job::Serve(Work::ResourceTemplates(page()?)), Shape::Cacheable)
            }
            ("prompts/list", _) => (Job::Serve(Work::Prompts(page()?)), Shape::Cacheable),
            ("completion/complete", _) => {
                if request
                    .params
                    .pick(["ref", "argument"])
                    .iter()
                    .any(|part| !part.as_ref().is_some_and(Json::is_object))
                {
                    return Err(invalid("ref and argument must be objects"));
                }
                (
                    Job::Serve(Work::Complete(Object::without(&request.params, &["_meta"]).finish())),
                    Shape::Plain,
                )
            }

            ("server/discover", Era::Stateless) => {
                let skills = skill_entries().filter(|all| !all.is_empty()).map(|_| skills::SETTINGS);
                let extensions =
                    Object::new().extend(&task::EXTENSION).optional(skill::EXTENSION, skills.as_ref());
                let offered =
                    Object::new().extend(&CAPABILITIES).raw("extensions", &extensions.finish()).finish();
                let greeting =
                    Object::new().raw("capabilities", &offered).raw("supportedVersions", &supported());
                (self.greet(greeting.finish(), user), Shape::Cacheable)
            }
            ("subscriptions/listen", Era::Stateless) => {
                let filter = request.params.get("notifications").filter(Json::is_object);
                let filter = filter.ok_or_else(|| invalid("notifications must be an object"))?;
                if filter.get("taskIds").is_some() && !task::is_declared_in(&terms.capabilities) {
                    return Err(tasks::needs_extension());
                }
                (Job::Listen(filter), Shape::Plain)
            }
            ("skills/list", Era::Stateless) if skill_entries().is_some() => {
                (Job::Serve(Work::Skills(page()?)), Shape::Cacheable)
            }
            ("skills/get", Era::Stateless) if skill_entries().is_some() => {
                (Job::Serve(Work::GetSkill { uri: uri()? }), Shape::Cacheable)
            }
            ("resources/directory/read", Era::Stateless) if skill_entries().is_some() => {
                (Job::Serve(Work::ReadDirectory { uri: uri()?, page: page()? }), Shape::Cacheable)
            }

            ("initialize", Era::Handshake) => {
                (self.greet(self.initialize(&request.params, user)?, user), Shape::Plain)
            }
            ("ping", Era::Handshake) => done(Json::empty_object()),
            ("logging/setLevel", Era::Handshake) => {
                let log_level = Some(level(&request.params.get("level").unwrap_or_default())?);
                self.agree(Terms { log_level, ..self.terms() });
                done(Json::empty_object())
            }
            ("resources/subscribe", Era::Handshake) => (Job::Subscribe(uri()?), Shape::Plain),
            ("resources/unsubscribe", Era::Handshake) => {
                self.listener().unsubscribe(&uri()?);
                done(Json::empty_object())
            }

            (method, _) if method.starts_with("tasks/") => self.task_job(request, terms, user)?,
            (method, _) => return Err(unknown_method(method)),
        })
    }

    fn initialize(&self, params: &Json, user: Option<&User>) -> Result<Json, RpcError> {
        let [version, capabilities] = params.pick(["protocolVersion", "capabilities"]);
        let revision = Revision::parse(&text(version.as_ref(), "protocolVersion")?)
            .map_or(Revision::LATEST_HANDSHAKE, |revision| revision.min(Revision::LATEST_HANDSHAKE));
        // A copy, so that the session does not keep the whole message.
        let capabilities = Object::new().extend(&capabilities.unwrap_or_default()).finish();
        if capabilities.as_str().len() > MAX_CAPABILITIES {
            return Err(invalid(format!("capabilities are larger than {MAX_CAPABILITIES} bytes")));
        }
        let has_tasks = revision == Revision::V2025_11_25 && self.engine.service.has_tasks();
        self.agree(Terms { revision, capabilities, log_level: Some(Level::Info), has_tasks });
        let listing = user.map(|_| Json::empty_object());
        let tasks =
            has_tasks.then(|| Object::new().extend(&TASKS).optional("list", listing.as_ref()).finish());
        Ok(Object::new()
            .raw(
                "capabilities",
                &Object::new().extend(&CAPABILITIES).optional("tasks", tasks.as_ref()).finish(),
            )
            .value("protocolVersion", &revision)
            .raw("serverInfo", &self.engine.identity)
            .finish())
    }

    /// Answers at once if it can, so that the answer comes before those to later requests.
    fn greet(&self, rest: Json, user: Option<&User>) -> Job {
        match self.engine.service.instructions(user).now_or_never() {
            Some(instructions) => Job::Done(self.greeting(instructions, &rest)),
            None => Job::Greet(rest),
        }
    }

    fn greeting(&self, instructions: Option<String>, rest: &Json) -> Json {
        let instructions = instructions.as_ref().map(Json::of).or_else(|| self.engine.instructions.clone());
        Object::new().optional("instructions", instructions.as_ref()).extend(rest).finish()
    }
}

pub(super) async fn perform(context: Context, job: Job) -> Result<Json, RpcError> {
    let call = &context.0;
    let (service, user) = (&call.peer.engine.service, call.user.as_ref());
    match job {
        Job::Done(result) => Ok(result),
        Job::Greet(rest) => Ok(call.peer.greeting(service.instructions(user).await, &rest)),
        Job::Listen(filter) => listen(call, &filter).await,
        Job::TaskStatus(task) => tasks::status(call, &task),
        Job::TaskResult(task) => Box::pin(tasks::await_result(call, &task)).await,
        Job::Subscribe(uri) => {
            call.peer
                .listener()
                .subscribe(&uri, user)
                .await
                .map_err(|error| call.failure(&error, Some(&uri)))?;
            Ok(Json::empty_object())
        }
        Job::Serve(work) => {
            if let (Some(head), Work::CallTool { name, arguments }) = (&call.http, &work)
                && call.is_stateless()
                && let Some(schema) = service.input_schema(name, user).await
            {
                mirror::check_arguments(&head.headers, &schema, arguments)?;
            }
            let uri = if let Work::ReadResource { uri } = &work { Some(uri.clone()) } else { None };
            service.perform(work, &context).await.map_err(|error| call.failure(&error, uri.as_deref()))
        }
    }
}

async fn listen(call: &Incoming, filter: &Json) -> Result<Json, RpcError> {
    let mut granted = Object::new();
    let mut lists = Vec::new();
    for (key, change) in [
        ("toolsListChanged", Change::Tools),
        ("resourcesListChanged", Change::Resources),
        ("promptsListChanged", Change::Prompts),
    ] {
        if filter.get(key).is_some_and(|flag| flag.is_true()) {
            granted = granted.value(key, &true);
            lists.push(change);
        }
    }
    let tag = Object::new().raw(meta::SUBSCRIPTION_ID, call.id.json()).finish();
    let listener = Listener::join(&call.peer.engine, lists, Some(tag.clone()));
    if let Some(wanted) = filter.get("resourceSubscriptions") {
        let mut uris = Vec::new();
        for uri in wanted.elements().into_iter().take(MAX_SUBSCRIPTIONS) {
            if listener
                .subscribe(&text(Some(&uri), "each of resourceSubscriptions")?, call.user.as_ref())
                .await
                .is_ok()
            {
                uris.push(uri);
            }
        }
        granted = granted.raw("resourceSubscriptions", &Json::array(uris));
    }
    let params = Object::new().raw("_meta", &tag).raw("notifications", &granted.finish()).finish();
    let acknowledgement = wire::encode::notification("notifications/subscriptions/acknowledged", &params);
    call.with_stream(|stream| {
        listener.direct_to(stream.clone(), call.user.clone(), || stream.send(acknowledgement, false))
    })
    .ok_or_else(|| RpcError::new(code::INVALID_REQUEST, "listening needs Accept: text/event-stream"))?;
    tokio::select! {
        () = call.peer.run.draining.cancelled() => {}
        () = call.peer.silent.cancelled() => {}
    }
    Ok(Object::new().raw("_meta", &tag).finish())
}
