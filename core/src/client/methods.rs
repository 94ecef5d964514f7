//! What a connected client can ask of its server. Results are the server's own JSON.

use std::pin::{Pin, pin};
use std::sync::Arc;

use futures_util::FutureExt;
use http::HeaderMap;
use indexmap::IndexMap;

use super::Client;
use crate::catalog::{List, as_object};
use crate::error::Delivery;
use crate::json::Object;
use crate::session::{Call, Freshness, Gate, Lists, Outbound, Session, TimeLimit, ToolCall, complete};
use crate::trace::{self, Network, Traced};
use crate::transport::Failure;
use crate::wire::{code, encode};
use crate::{CallOptions, Error, ErrorCode, Json, Level, Listing, Result, Root, ServerConfig, State};

impl Client {
    /// Every tool that the options let through.
    pub async fn list_tools(&self, options: &CallOptions) -> Result<Arc<Listing>> {
        self.list(List::Tools, options).await
    }

    /// Every resource; none if the server offers none.
    pub async fn list_resources(&self, options: &CallOptions) -> Result<Arc<Listing>> {
        self.list(List::Resources, options).await
    }

    /// Every resource template.
    pub async fn list_resource_templates(&self, options: &CallOptions) -> Result<Arc<Listing>> {
        self.list(List::Templates, options).await
    }

    /// Every prompt; none if the server offers none.
    pub async fn list_prompts(&self, options: &CallOptions) -> Result<Arc<Listing>> {
        self.list(List::Prompts, options).await
    }

    /// Calls a tool. `arguments` is an object, or `null` for none. A failure that the tool reports,
    /// and a call that is not approved, are results with `isError`.
    pub fn call_tool(
        &self,
        name: &str,
        arguments: Json,
        options: &CallOptions,
    ) -> impl Future<Output = Result<Json>> + Send {
        self.route(name, arguments, options.repair_arguments, options)
    }

    /// Reads a resource: `{contents}`.
    pub async fn read_resource(&self, uri: &str, options: &CallOptions) -> Result<Json> {
        let read = async {
            let (session, mut call) = self.begin(options).await?;
            let params = Object::new().text("uri", uri).finish();
            let reply = complete(&session, &Outbound::new("resources/read", &params), &mut call).await;
            reply.map(|reply| reply.body).map_err(missing_resource)
        };
        self.traced("resources/read", Some(uri), None, pin!(read)).await
    }

    /// Asks for `resourceUpdated` events, also after a reconnect.
    pub async fn subscribe_resource(&self, uri: &str, options: &CallOptions) -> Result<()> {
        let subscribed = async {
            let (session, call) = self.begin(options).await?;
            session.subscriptions.subscribe(&session, uri, &call).await
        };
        self.traced("resources/subscribe", Some(uri), None, pin!(subscribed)).await?;
        self.setup().subscriptions.lock().insert(uri.to_owned());
        Ok(())
    }

    /// Ends a subscription.
    pub async fn unsubscribe_resource(&self, uri: &str, options: &CallOptions) -> Result<()> {
        self.setup().subscriptions.lock().shift_remove(uri);
        let unsubscribed = async {
            let (session, call) = self.begin(options).await?;
            session.subscriptions.unsubscribe(&session, uri, &call).await
        };
        self.traced("resources/unsubscribe", Some(uri), None, pin!(unsubscribed)).await
    }

    /// Fills in a prompt: `{messages}`. Argument values that are not strings are sent as their JSON text.
    pub async fn get_prompt(&self, name: &str, arguments: Json, options: &CallOptions) -> Result<Json> {
        let filled = async {
            let given = object_or_empty(arguments, "arguments")?
                .members()
                .into_iter()
                .filter(|(_, value)| !value.is_null());
            let texts = given.fold(Object::new(), |texts, (key, value)| {
                texts.text(&key, value.text().as_deref().unwrap_or(value.as_str()))
            });
            let params = Object::new().text("name", name).raw("arguments", &texts.finish()).finish();
            let (session, mut call) = self.begin(options).await?;
            let failure = match complete(&session, &Outbound::new("prompts/get", &params), &mut call).await {
                Ok(reply) => return Ok(reply.body),
                Err(failure) => failure,
            };
            let listed = async || Lists(&session).get(List::Prompts, Freshness::New, &call).await;
            let missing = failure.rpc.is_some() && listed().await.is_ok_and(|prompts| prompts.lacks(name));
            Err(if missing { failure.error.with_code(ErrorCode::PromptNotFound) } else { failure.error })
        };
        self.traced("prompts/get", Some(name), None, pin!(filled)).await
    }

    /// Suggests values for an argument. `params` is `{ref, argument, context?}`, and the result `{completion}`.
    pub async fn complete(&self, params: Json, options: &CallOptions) -> Result<Json> {
        self.request("completion/complete", params, options).await
    }

    /// Sends any request, as for an extension. `tools/call` passes the same gate as [`Client::call_tool`].
    pub async fn request(&self, method: &str, params: Json, options: &CallOptions) -> Result<Json> {
        let params = self.finish(object_or_empty(params, "params"))?;
        let [name, uri, arguments, meta] = params.pick(["name", "uri", "arguments", "_meta"]);
        let mut options = options.clone();
        options.meta = match (meta, options.meta) {
            (Some(inner), Some(outer)) if outer.is_object() => Some(Json::of(
                &inner.members().into_iter().chain(outer.members()).collect::<IndexMap<_, _>>(),
            )),
            (inner, outer) => outer.or(inner),
        };
        if method == "tools/call" {
            let name = self
                .finish(name.unwrap_or_default().decode::<String>().map_err(|error| error.context("name")))?;
            let extra = Object::without(&params, &["name", "arguments", "_meta"]).finish();
            return self
                .tool_call(
                    ToolCall { name: &name, arguments: arguments.unwrap_or_default(), extra },
                    options.repair_arguments,
                    &options,
                )
                .await;
        }
        let answered = async {
            let (session, mut call) = self.begin(&options).await?;
            let params = Object::without(&params, &["_meta"]).finish();
            Ok(complete(&session, &Outbound::new(method, &params), &mut call).await?.body)
        };
        let subject = name.or(uri);
        self.traced(method, subject.as_ref().and_then(Json::text).as_deref(), None, pin!(answered)).await
    }

    /// Replaces the roots, and tells a server that keeps them.
    pub async fn set_roots(&self, roots: Vec<Root>) -> Result<()> {
        self.redeclare(|| *self.setup().roots.lock() = Some(roots));
        let Some(session) = self
            .member
            .session()
            .filter(|session| session.connection.terms().declared.get("roots").is_some())
        else {
            return Ok(());
        };
        let changed = encode::notification("notifications/roots/list_changed", &Json::empty_object());
        self.finish(session.connection.send(changed, HeaderMap::new()).await.map_err(Error::from))
    }

    /// The one route to a tool, for the pool, the gateway, interop and agent tools alike.
    /// With `repair`, what a model was shown differently, or tends to get wrong, is put right in its arguments.
    pub(crate) fn route(
        &self,
        name: &str,
        arguments: Json,
        repair: bool,
        options: &CallOptions,
    ) -> impl Future<Output = Result<Json>> + Send {
        self.tool_call(ToolCall { name, arguments, extra: Json::empty_object() }, repair, options)
    }

    /// A list, for a caller who is asking many servers and must not be held up by this one for long.
    pub(crate) async fn survey(&self, list: List, options: &CallOptions) -> Result<Arc<Listing>> {
        let last = || self.setup().known(list).listing.filter(|_| self.state() == State::Reconnecting);
        if let Some(listing) = self.remembered(list, options).or_else(last) {
            return Ok(listing);
        }
        if let Some(stall) = self.setup().stall(list).filter(|_| self.state() == State::Reconnecting) {
            return Err(stall);
        }
        // An agent asks for its tools at every turn, which must not keep every server running.
        let _at_work = self.setup().activity.at_work();
        let listed = async {
            let call = Call::new(self.setup(), options)?;
            let session = match self.member.session() {
                Some(session) => session,
                None => self.next_session(&call, options).await?,
            };
            let lists = Lists(&session);
            if call.is_personal() {
                lists.get(list, Freshness::Valid, &call).await
            } else {
                lists.survey(list, &call).await
            }
        };
        self.finish(listed.await).inspect_err(|error| {
            // It died before it had ever listed, or is slow to come back. Its next session clears this.
            if self.state() == State::Reconnecting {
                self.setup().note_failure(list, error, true);
            }
        })
    }

    async fn list(&self, list: List, options: &CallOptions) -> Result<Arc<Listing>> {
        if let Some(listing) = self.remembered(list, options) {
            return Ok(listing);
        }
        let listed = async {
            let (session, call) = self.begin(options).await?;
            Lists(&session).get(list, Freshness::Valid, &call).await
        };
        self.traced(list.method(), None, None, pin!(listed)).await
    }

    async fn tool_call(&self, mut tool: ToolCall<'_>, repair: bool, options: &CallOptions) -> Result<Json> {
        let (name, arguments) = (tool.name, std::mem::take(&mut tool.arguments));
        let called = async {
            let given = arguments.clone();
            tool.arguments = if repair { as_object(given)? } else { object_or_empty(given, "arguments")? };
            let (session, call) = self.begin(options).await?;
            if let Some(withdrawn) = self.options().starts_on_demand().then(|| self.withdrawn(name)).flatten()
            {
                return Err(withdrawn);
            }
            // Only now, since a server that has just started may have a newer schema than the saved one.
            if let Some(tools) = repair.then(|| self.setup().known(List::Tools).listing).flatten()
                && let Some(parameters) = tools.parameters(name)
            {
                tool.arguments = parameters.restore(tool.arguments);
            }
            call.host.log(Level::Debug, format_args!("Calling tool: {name}"));
            let mut gate = Gate { session: &session, tool, call };
            let outcome = gate.pass().await;
            outcome.inspect_err(|error| {
                gate.call.host.log(Level::Error, format_args!("Tool {name} failed: {error}"))
            })
        };
        let outcome = self.traced("tools/call", Some(name), Some(&arguments), pin!(called)).await;
        outcome.map_err(|error| error.on_tool(name))
    }

    /// The error for a tool that the catalogue had, and that the server lacked when it was started.
    fn withdrawn(&self, name: &str) -> Option<Error> {
        self.setup().tools_before.lock().as_ref()?.get(name)?;
        self.setup().known(List::Tools).listing.filter(|tools| tools.lacks(name))?;
        let message = format!(
            "Tool not found: {name}. The server no longer offers it, and the tool list has been corrected"
        );
        Some(
            Delivery::NotSent
                .mark(Error::new(ErrorCode::ToolNotFound, message).with_detail("toolName", name)),
        )
    }

    /// A list from the catalogue of a server that is not running.
    fn remembered(&self, list: List, options: &CallOptions) -> Option<Arc<Listing>> {
        let known =
            (self.member.is_on_demand() && !options.is_personal()).then(|| self.setup().known(list))?;
        // To start it for a list that is never fresh would undo `idleTimeout` at every turn of an agent,
        // and a server that has just failed to start would hold up each listing.
        let is_best_to_be_had = known.is_never_fresh || self.failure().is_some();
        known.fresh().or(known.listing.filter(|_| is_best_to_be_had))
    }

    pub(super) async fn begin(&self, options: &CallOptions) -> Result<(Arc<Session>, Call)> {
        let call =
            Call { _hold: self.setup().activity.in_use().map(Arc::new), ..Call::new(self.setup(), options)? };
        match self.member.session() {
            Some(session) => Ok((session, call)),
            None => Ok((Box::pin(self.next_session(&call, options)).await?, call)),
        }
    }

    /// Waits for a server that is restarting, or starts one that is dormant.
    async fn next_session(&self, call: &Call, options: &CallOptions) -> Result<Arc<Session>> {
        let is_starting = self.member.is_on_demand();
        // Starting has `connectTimeout` for its limit, unless the call set one of its own.
        let (idle, limit) = match options.timeout {
            None if is_starting => (call.total, TimeLimit::Total),
            _ => (call.idle, TimeLimit::Idle),
        };
        let Some(waiter) = self.member.demand() else { return Err(self.member.unreachable()) };
        let waiting = Call { idle, ..call.clone() };
        match waiting.within_timeout(waiter.session()).await {
            Some(Ok(Some(session))) => Ok(session),
            Some(Err(error)) if is_starting => Err(Delivery::NotSent.mark(error)),
            None if is_starting => Err(Delivery::NotSent.mark(call.timed_out("starting the server", limit))),
            _ => Err(self.member.unreachable()),
        }
    }

    /// Finishes a call within its span, which so sees only an error that is fit to show.
    pub(super) fn traced<'a, T: 'static>(
        &'a self,
        method: &'a str,
        subject: Option<&'a str>,
        arguments: Option<&'a Json>,
        call: Pin<&'a mut impl Future<Output = Result<T>>>,
    ) -> impl Future<Output = Result<T>> {
        let network = match &self.setup().options.config {
            ServerConfig::Stdio(_) => Network::Pipe,
            ServerConfig::Http(http) => Network::Http(Some(&http.url)),
            _ => Network::Memory,
        };
        trace::as_client(
            Traced { method, subject, arguments, network },
            call.map(|outcome| self.finish(outcome)),
        )
    }

    fn finish<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| self.setup().fit_to_show(error))
    }
}

fn object_or_empty(json: Json, what: &str) -> Result<Json> {
    match json {
        json if json.is_object() => Ok(json),
        json if json.is_null() => Ok(Json::empty_object()),
        _ => Err(Error::new(ErrorCode::InvalidParameters, format!("{what} must be an object"))),
    }
}

/// The URI is the only parameter, so bad parameters mean that it names nothing.
fn missing_resource(failure: Failure) -> Error {
    let missing = matches!(failure.rpc_code(), Some(code::RESOURCE_NOT_FOUND | code::INVALID_PARAMS));
    if missing { failure.error.with_code(ErrorCode::ResourceNotFound) } else { failure.error }
}
