//! The operations of a client.

use std::sync::Arc;

use futures_util::FutureExt;
use indusagi_mcp::auth::SignOut;
use indusagi_mcp::json::Object;
use indusagi_mcp::{CallOptions, Client, ClientOptions};

use super::{Operation, Started, Submission, done, finish, later, row, value};
use crate::router::Router;
use crate::{Json, Result, handles};

pub(super) struct ClientObject {
    pub client: Client,
    /// Its pool's, if it has one.
    pub router: Router,
}

impl handles::Object for ClientObject {
    fn kind(&self) -> &'static str {
        "client"
    }
}

pub(super) fn create(options: &Json) -> Arc<dyn handles::Object> {
    let (client, router) = (Client::new(super::server::client_options(options)), Router::default());
    client.set_handler(Arc::new(router.clone()));
    Arc::new(ClientObject { client, router })
}

/// A call in flight does not keep the server running once the last handle is closed.
pub(super) fn client(call: &Submission<'_>) -> Result<Client> {
    Ok(call.target::<ClientObject>()?.client.unowned())
}

fn ask<F>(call: &Submission<'_>, method: impl FnOnce(Client, CallOptions) -> F) -> Result<Started>
where
    F: Future<Output = Result<Json>> + Send + 'static,
{
    later(method(client(call)?, call.options()?))
}

fn signed_out(outcome: &SignOut) -> Json {
    let facts = Object::new().value("removed", &!matches!(outcome, SignOut::NotSignedIn));
    match outcome {
        SignOut::Revoked => facts.value("revoked", &true).finish(),
        SignOut::NotRevoked(error) => facts.value("revoked", &false).text("reason", error.message()).finish(),
        _ => facts.finish(),
    }
}

pub(super) const OPERATIONS: &[Operation] = &[
    row(
        "callTool",
        "{name, arguments?, ...call options}",
        "{content, isError?, structuredContent?}",
        |call| {
            let (client, (name, arguments, options)) = (client(call)?, call.tool_call()?);
            later(async move { client.call_tool(&name, arguments, &options).await })
        },
    ),
    row("isConnected", "{}", "boolean", |call| value(&client(call)?.connected())),
    row("connect", "{}", "null", |call| {
        let client = client(call)?;
        finish(async move { client.connect().await })
    }),
    row("disconnect", "{}", "null", |call| {
        let client = client(call)?;
        finish(async move { client.disconnect().await }.map(Ok))
    }),
    row("signOut", "{}", "{removed, revoked?, reason?}", |call| {
        let client = client(call)?;
        later(async move { Ok(signed_out(&client.sign_out().await?)) })
    }),
    row(
        "getState",
        "{}",
        "{state, error?, protocolVersion?, serverInfo?, capabilities?, instructions?, transport?}",
        |call| {
            let client = client(call)?;
            let failure = client.failure().map(|failure| Json::of(&failure));
            let state = Object::new().value("state", &client.state()).optional("error", failure.as_ref());
            done(state.extend(&Json::of(&client.handshake())).finish())
        },
    ),
    row("listTools", "{...call options}", "[tool]", |call| {
        ask(call, |client, options| async move { Ok(client.list_tools(&options).await?.to_json()) })
    }),
    row("listResources", "{...call options}", "[resource]", |call| {
        ask(call, |client, options| async move { Ok(client.list_resources(&options).await?.to_json()) })
    }),
    row("listResourceTemplates", "{...call options}", "[template]", |call| {
        ask(
            call,
            |client, options| async move { Ok(client.list_resource_templates(&options).await?.to_json()) },
        )
    }),
    row("listPrompts", "{...call options}", "[prompt]", |call| {
        ask(call, |client, options| async move { Ok(client.list_prompts(&options).await?.to_json()) })
    }),
    row("readResource", "{uri, ...call options}", "{contents}", |call| {
        let uri: String = call.param("uri")?;
        ask(call, |client, options| async move { client.read_resource(&uri, &options).await })
    }),
    row("listSkills", "{...call options}", "[skill]", |call| {
        ask(call, |client, options| async move { Ok(client.list_skills(&options).await?.to_json()) })
    }),
    row("getSkill", "{uri, ...call options}", "{uri, frontmatter, resources}", |call| {
        let uri: String = call.param("uri")?;
        ask(call, |client, options| async move { client.get_skill(&uri, &options).await })
    }),
    row("readSkill", "{skill, path?, ...call options}", "{uri, mimeType?, text?, blob?}", |call| {
        let (skill, path): (Json, Option<String>) = (call.param("skill")?, call.param("path")?);
        ask(call, |client, options| async move { client.read_skill(&skill, path.as_deref(), &options).await })
    }),
    row("subscribeResource", "{uri, ...call options}", "null", |call| {
        let (client, uri, options) = (client(call)?, call.param::<String>("uri")?, call.options()?);
        finish(async move { client.subscribe_resource(&uri, &options).await })
    }),
    row("unsubscribeResource", "{uri, ...call options}", "null", |call| {
        let (client, uri, options) = (client(call)?, call.param::<String>("uri")?, call.options()?);
        finish(async move { client.unsubscribe_resource(&uri, &options).await })
    }),
    row("getPrompt", "{name, arguments?, ...call options}", "{messages, description?}", |call| {
        let (client, (name, arguments, options)) = (client(call)?, call.tool_call()?);
        later(async move { client.get_prompt(&name, arguments, &options).await })
    }),
    row("complete", "{ref, argument: {name, value}, context?, ...call options}", "{completion}", |call| {
        let context: Option<Json> = call.param("context")?;
        let params = Object::new().raw("ref", &call.param("ref")?).raw("argument", &call.param("argument")?);
        let params = params.optional("context", context.as_ref()).finish();
        ask(call, |client, options| async move { client.complete(params, &options).await })
    }),
    row("request", "{method, params?, ...call options}", "the server's result", |call| {
        let (method, params): (String, _) = (call.param("method")?, call.param("params")?);
        ask(call, |client, options| async move { client.request(&method, params, &options).await })
    }),
    row("getRoots", "{}", "[{uri, name?}]", |call| value(&client(call)?.roots())),
    row("setRoots", "{roots: [{uri, name?}]}", "null", |call| {
        let (client, roots) = (client(call)?, call.param("roots")?);
        finish(async move { client.set_roots(roots).await })
    }),
    row("handle", "{handles: [kind]}", "null", |call| {
        client(call)?.handle(&ClientOptions::handles_in(&call.params)?);
        done(Json::null())
    }),
];
