//! What a connected client can ask of its server. Results are the server's own JSON.

use std::sync::Arc;

use http::HeaderMap;
use indexmap::IndexMap;

use super::call::{Call, CallOptions};
use super::connection::{Connection, Outbound};
use super::gate::ToolCall;
use super::life::not_connected;
use super::lists::{Freshness, List};
use super::{Client, Listing, State};
use crate::json::Object;
use crate::transport::Failure;
use crate::wire::{code, encode};
use crate::{Error, ErrorCode, Json, Level, Result, Root};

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
        self.tool_call(ToolCall { name, arguments, extra: Json::empty_object() }, options)
    }

    /// Reads a resource: `{contents}`.
    pub async fn read_resource(&self, uri: &str, options: &CallOptions) -> Result<Json> {
        let read = async {
            let (connection, mut call) = self.begin(options).await?;
            let params = Object::new().text("uri", uri).finish();
            let reply = connection.complete(&Outbound::new("resources/read", &params), &mut call).await;
            reply.map(|reply| reply.body).map_err(missing_resource)
        };
        self.finish(read.await)
    }

    /// Asks for `resourceUpdated` events, also after a reconnect.
    pub async fn subscribe_resource(&self, uri: &str, options: &CallOptions) -> Result<()> {
        let subscribed = async {
            let (connection, call) = self.begin(options).await?;
            connection.subscribe(uri, &call).await
        };
        self.finish(subscribed.await)?;
        self.shared.setup.subscriptions.lock().insert(uri.to_owned());
        Ok(())
    }

    /// Ends a subscription.
    pub async fn unsubscribe_resource(&self, uri: &str, options: &CallOptions) -> Result<()> {
        self.shared.setup.subscriptions.lock().shift_remove(uri);
        let unsubscribed = async {
            let (connection, call) = self.begin(options).await?;
            connection.unsubscribe(uri, &call).await
        };
        self.finish(unsubscribed.await)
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
            let (connection, mut call) = self.begin(options).await?;
            let failure = match connection.complete(&Outbound::new("prompts/get", &params), &mut call).await {
                Ok(reply) => return Ok(reply.body),
                Err(failure) => failure,
            };
            let listed = async || connection.list(List::Prompts, Freshness::New, &call).await;
            let missing = failure.rpc.is_some() && listed().await.is_ok_and(|prompts| prompts.lacks(name));
            Err(if missing { failure.error.with_code(ErrorCode::PromptNotFound) } else { failure.error })
        };
        self.finish(filled.await)
    }

    /// Suggests values for an argument. `params` is `{ref, argument, context?}`, and the result `{completion}`.
    pub async fn complete(&self, params: Json, options: &CallOptions) -> Result<Json> {
        self.request("completion/complete", params, options).await
    }

    /// Sends any request, as for an extension. `tools/call` passes the same gate as [`Client::call_tool`].
    pub async fn request(&self, method: &str, params: Json, options: &CallOptions) -> Result<Json> {
        let params = self.finish(object_or_empty(params, "params"))?;
        let [name, arguments, meta] = params.pick(["name", "arguments", "_meta"]);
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
                    &options,
                )
                .await;
        }
        let answered = async {
            let (connection, mut call) = self.begin(&options).await?;
            let params = Object::without(&params, &["_meta"]).finish();
            Ok(connection.complete(&Outbound::new(method, &params), &mut call).await?.body)
        };
        self.finish(answered.await)
    }

    /// Replaces the roots, and tells a server that keeps them.
    pub async fn set_roots(&self, roots: Vec<Root>) -> Result<()> {
        self.redeclare(|| *self.shared.setup.roots.lock() = Some(roots));
        let Some(connection) =
            self.connection().filter(|connection| connection.terms().declared.get("roots").is_some())
        else {
            return Ok(());
        };
        let changed = encode::notification("notifications/roots/list_changed", &Json::empty_object());
        self.finish(connection.send(changed, HeaderMap::new()).await.map_err(Error::from))
    }

    async fn list(&self, list: List, options: &CallOptions) -> Result<Arc<Listing>> {
        let listed = async {
            let (connection, call) = self.begin(options).await?;
            connection.list(list, Freshness::Valid, &call).await
        };
        self.finish(listed.await)
    }

    async fn tool_call(&self, mut tool: ToolCall<'_>, options: &CallOptions) -> Result<Json> {
        let name = tool.name;
        let called = async {
            tool.arguments = object_or_empty(std::mem::take(&mut tool.arguments), "arguments")?;
            let (connection, mut call) = self.begin(options).await?;
            call.host.log(Level::Debug, format_args!("Calling tool: {name}"));
            connection
                .call_tool(&mut tool, &mut call)
                .await
                .inspect_err(|error| call.host.log(Level::Error, format_args!("Tool {name} failed: {error}")))
        };
        self.finish(called.await).map_err(|error| error.on_tool(name))
    }

    async fn begin(&self, options: &CallOptions) -> Result<(Arc<Connection>, Call)> {
        let call = Call::new(&self.shared.setup, options)?;
        if let Some(connection) = self.connection() {
            return Ok((connection, call));
        }
        let life = self.life().ok_or_else(not_connected)?;
        if matches!(life.state(), State::Reconnecting | State::Ready)
            && let Some(Ok(connection)) = Box::pin(call.within_timeout(life.next_connection())).await
        {
            return Ok((connection, call));
        }
        Err(life.unreachable())
    }

    fn finish<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| self.host().secrets().mask_error(error).on_server(self.name()))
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
