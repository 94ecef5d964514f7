//! The operations of a server, of the requests that it brings to the host, and of a connection
//! that the host carries itself.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use http::request::Parts;
use indusagi_mcp::json::Object;
use indusagi_mcp::server::{Change, Context, Question, QuestionKind, Registry, Server, ServerOptions};
use indusagi_mcp::{Channel, ClientOptions, Connector, Level, ServerConfig};
use tokio_util::sync::CancellationToken;

use super::mount::{self, MountObject};
use super::{Operation, Started, Submission, done, later, row, value};
use crate::engine::runtime;
use crate::request::{Request, no_queue};
use crate::route::{Route, envelope};
use crate::router::{OWNER, Router};
use crate::{Error, ErrorCode, EventKind, Json, Result, handles, misuse};

/// While this many events wait for the host, the spans that it has not opened are dropped.
const MOST_WAITING: usize = 16_384;

pub(super) struct ServerObject {
    server: Server,
    /// Made once, so that a pool's reload finds the entry unchanged.
    connector: Connector,
    registry: Registry,
    name: Arc<str>,
    most_bytes: usize,
    pub router: Router,
}

impl handles::Object for ServerObject {
    fn kind(&self) -> &'static str {
        "server"
    }

    fn closed(&self) {
        self.server.abort();
    }
}

pub(super) fn create(written: &Json) -> Result<Arc<dyn handles::Object>> {
    let options: ServerOptions = written.decode().map_err(unusable)?;
    let (name, registry) = (options.name.as_str().into(), Registry::new());
    let most_bytes = options.limits.max_message_bytes;
    let server = Server::new(options, registry.clone())?;
    let object = ServerObject {
        connector: server.connector(),
        server,
        registry,
        name,
        most_bytes,
        router: Router::default(),
    };
    match written.get("tools").unwrap_or_default() {
        tools if tools.is_array() || tools.is_null() => {
            tools.elements().iter().try_for_each(|tool| object.add_tool(tool))?
        }
        _ => return Err(Error::new(ErrorCode::ConfigError, "tools: expected a list")),
    }
    Ok(Arc::new(object))
}

/// A client's options, whose config may be the reply of `startInMemory`.
pub(super) fn client_options(written: &Json) -> ClientOptions {
    let config = written.get("config").unwrap_or_default();
    let Some(handle) = config.get("inMemory") else { return ClientOptions::from_json(written) };
    // With a stand-in command, an invalid config can only mean that the other options are unusable.
    let stand_in = Object::without(&config, &["command"]).text("command", "inMemory").finish();
    let mut options =
        ClientOptions::from_json(&Object::without(written, &["config"]).raw("config", &stand_in).finish());
    if matches!(options.config, ServerConfig::Invalid(_)) {
        return options;
    }
    options.config = match handle.decode().and_then(handles::get_as::<ServerObject>) {
        Ok(object) => ServerConfig::Channel(object.connector.clone()),
        Err(error) => ServerConfig::Invalid(unusable(error.context("inMemory"))),
    };
    options
}

impl ServerObject {
    fn add_tool(&self, tool: &Json) -> Result<()> {
        self.registry.add_tool(tool, self.named("callTool", tool))
    }

    fn report_spans(&self) {
        let (router, name) = (self.router.clone(), self.name.clone());
        self.server.observe_spans(move |span, request| {
            let Some(route) = route(&router, request) else { return };
            let event =
                route.event(EventKind::Notification, envelope(&Json::of("span"), &name, &span.describe()));
            route.queue.offer(event, if span.is_taken() { usize::MAX } else { MOST_WAITING });
        });
    }

    /// A handler that asks the host, with `{name, arguments}`.
    fn named(&self, kind: &str, definition: &Json) -> impl Fn(Json, Context) -> Answer + use<> {
        let name = definition.get("name").unwrap_or_default();
        self.handler(kind, move |arguments| {
            Object::new().raw("name", &name).raw("arguments", &arguments).finish()
        })
    }

    fn handler<F: Fn(Json) -> Json>(
        &self,
        kind: &str,
        params: F,
    ) -> impl Fn(Json, Context) -> Answer + use<F> {
        let (router, name, kind) = (self.router.clone(), self.name.clone(), Json::of(kind));
        move |given, context| match route(&router, context.http()) {
            Some(route) => Box::pin(route.ask(&kind, &name, &params(given), Some(Box::new(context)))),
            None => no_queue(),
        }
    }
}

fn route(router: &Router, request: Option<&Parts>) -> Option<Route> {
    mount::route_of(request).or_else(|| router.route(OWNER))
}

type Answer = BoxFuture<'static, Result<Json>>;

fn unusable(error: Error) -> Error {
    error.with_code(ErrorCode::ConfigError)
}

fn object<'a>(call: &'a Submission<'_>) -> Result<&'a ServerObject> {
    call.target()
}

pub(super) const OPERATIONS: &[Operation] = &[
    row(
        "addTool",
        "{name, description?, inputSchema?, outputSchema?, taskSupport?, checksArguments?, hostKeys?: {names, closed}, ...}",
        "null",
        |call| value(&object(call)?.add_tool(&call.params)?),
    ),
    row("removeTool", "{name}", "boolean", |call| {
        value(&object(call)?.registry.remove_tool(&call.param::<String>("name")?))
    }),
    row("listTools", "{}", "[tool]", |call| done(Json::array(object(call)?.registry.list_tools()))),
    row("addResource", "{uri or uriTemplate, name?, mimeType?, ...}", "null", |call| {
        let (object, template) = (object(call)?, call.params.get("uriTemplate"));
        let params =
            move |found| Object::new().extend(&found).optional("uriTemplate", template.as_ref()).finish();
        value(&object.registry.add_resource(&call.params, object.handler("readResource", params))?)
    }),
    row("removeResource", "{uri}", "boolean", |call| {
        value(&object(call)?.registry.remove_resource(&call.param::<String>("uri")?))
    }),
    row("notifyResourceUpdated", "{uri}", "null", |call| {
        object(call)?.server.announce(Change::Resource(call.param("uri")?));
        done(Json::null())
    }),
    row("addPrompt", "{name, description?, arguments?, ...}", "null", |call| {
        let object = object(call)?;
        value(&object.registry.add_prompt(&call.params, object.named("getPrompt", &call.params))?)
    }),
    row("removePrompt", "{name}", "boolean", |call| {
        value(&object(call)?.registry.remove_prompt(&call.param::<String>("name")?))
    }),
    row("addSkill", "{path}", "the skill's uri", |call| {
        value(&object(call)?.registry.add_skill(call.param::<String>("path")?)?)
    }),
    row("removeSkill", "{uri}", "boolean", |call| {
        value(&object(call)?.registry.remove_skill(&call.param::<String>("uri")?))
    }),
    row("setCompletionHandler", "{}", "null", |call| {
        let object = object(call)?;
        object.registry.set_completion_handler(object.handler("complete", |params| params));
        done(Json::null())
    }),
    row("startStdio", "{}", "null, once input has ended or the server has stopped", |call| {
        let server = object(call)?.server.clone();
        later(async move { server.start_stdio().await.map(|()| Json::null()) })
    }),
    row(
        "startHttp",
        "{host?, port?, path?, token?, allowedHosts?, allowedOrigins?, tlsCert?, tlsKey?}",
        "{url}",
        |call| {
            let (server, options) = (object(call)?.server.clone(), call.params().map_err(unusable)?);
            later(async move {
                Ok(Object::new().text("url", server.start_http(options).await?.as_str()).finish())
            })
        },
    ),
    row("mountHttp", "{token?, allowedHosts?, allowedOrigins?}", "{mount, maxMessageBytes}", |call| {
        let object = object(call)?;
        let mount = MountObject(object.server.mount_http(&call.params().map_err(unusable)?)?);
        let mounted = Object::new().value("mount", &handles::insert(Arc::new(mount)));
        done(mounted.value("maxMessageBytes", &object.most_bytes).finish())
    }),
    row(
        "readExchange",
        "{exchange}",
        "{text, more}, the first with status and headers; null once the exchange is closed",
        mount::read,
    ),
    row("reportSpans", "{}", "null", |call| {
        object(call)?.report_spans();
        done(Json::null())
    }),
    row("startInMemory", "{}", "the config of a client in this process", |call| {
        let task = call
            .task
            .ok_or_else(|| misuse("startInMemory must be submitted to the queue that will serve"))?;
        done(Object::new().value("inMemory", &task.route.source).finish())
    }),
    row("openConnection", "{}", "a connection's handle", |call| {
        let (server, (host, served)) = (object(call)?.server.clone(), Channel::pair());
        runtime()?.spawn(async move { server.serve_channel(served).await });
        value(&handles::insert(Arc::new(Connection { channel: Arc::new(host), closed: Default::default() })))
    }),
    row("stop", "{}", "null", |call| {
        let server = object(call)?.server.clone();
        later(async move {
            server.stop().await;
            Ok(Json::null())
        })
    }),
];

fn context<'a>(call: &'a Submission<'_>) -> Result<&'a Context> {
    call.target::<Request>()?
        .served()
        .ok_or_else(|| misuse("this request does not come from a hosted server"))
}

fn ask(call: &Submission<'_>, kind: QuestionKind) -> Result<Started> {
    let mut question = Question::new(kind, Object::without(&call.params, &["key"]).finish());
    question.key = call.param("key")?;
    let context = context(call)?.clone();
    later(async move { Ok(context.ask(vec![question]).await?.pop().unwrap_or_default()) })
}

pub(super) const REQUEST: &[Operation] = &[
    row("progress", "{progress?, total?, message?}", "null", |call| {
        context(call)?.progress(&call.params);
        done(Json::null())
    }),
    row("log", "{level, data}", "null", |call| {
        context(call)?.log(call.param::<Level>("level")?, &call.params.get("data").unwrap_or_default());
        done(Json::null())
    }),
    row("startTask", "{}", "the task's id, or null if the client cannot take one", |call| {
        value(&context(call)?.start_task()?)
    }),
    row("closeStream", "{}", "null", |call| {
        context(call)?.close_stream();
        done(Json::null())
    }),
    row("getCaller", "{}", "{protocolVersion, capabilities, meta?, user?: {name, scopes}}", |call| {
        let context = context(call)?;
        let user = context
            .user()
            .map(|user| Object::new().text("name", user.name()).value("scopes", &user.scopes()).finish());
        let caller = Object::new().value("protocolVersion", &context.revision());
        let caller = caller.raw("capabilities", context.capabilities()).optional("meta", context.meta());
        done(caller.optional("user", user.as_ref()).finish())
    }),
    row("getHeaders", "{}", "{name: value}", |call| {
        let Some(Parts { headers, .. }) = context(call)?.http() else { return done(Json::empty_object()) };
        let joined = headers.keys().fold(Object::new(), |all, name| {
            let values: Vec<_> = headers.get_all(name).iter().map(mount::latin1).collect();
            all.text(name.as_str(), &values.join(if name == "cookie" { "; " } else { ", " }))
        });
        done(joined.finish())
    }),
    row(
        "getSpan",
        "{}",
        "{id, name, attributes, context, startTime}, or null if it has none or has ended",
        |call| done(context(call)?.span().and_then(|span| span.take()).unwrap_or_default()),
    ),
    row("elicit", "{message, requestedSchema, key?}", "{action, content?}", |call| {
        ask(call, QuestionKind::Elicitation)
    }),
    row("sample", "{messages, maxTokens, key?, ...}", "{role, content, model}", |call| {
        ask(call, QuestionKind::Sampling)
    }),
    row("listRoots", "{key?}", "{roots}", |call| ask(call, QuestionKind::Roots)),
    row("ask", "{questions: [{kind, params?, key?}]}", "[answer]", |call| {
        let (context, questions) = (context(call)?.clone(), call.param("questions")?);
        later(async move { context.ask(questions).await.map(Json::array) })
    }),
];

pub(super) const FUNCTIONS: &[Operation] =
    &[row("projectToolOutcome", "{output, isError?}", "{content, isError}", |call| {
        let [output, is_error] = call.params.pick(["output", "isError"]).map(Option::unwrap_or_default);
        done(indusagi_mcp::interop::project(&output, is_error.is_true()))
    })];

/// The client's end of a channel to a server.
struct Connection {
    channel: Arc<Channel>,
    closed: CancellationToken,
}

impl handles::Object for Connection {
    fn kind(&self) -> &'static str {
        "connection"
    }

    fn closed(&self) {
        self.closed.cancel();
    }
}

pub(super) const CONNECTION: &[Operation] = &[
    row("send", "a JSON-RPC message from the client", "null", |call| {
        let (channel, message) = (call.target::<Connection>()?.channel.clone(), call.params.clone());
        later(async move { channel.send(message).await.map(|()| Json::null()) })
    }),
    row("receive", "{}", "the next message for the client, or null at the end", |call| {
        let Connection { channel, closed } = call.target()?;
        let (channel, closed) = (channel.clone(), closed.clone());
        later(
            async move { Ok(closed.run_until_cancelled(channel.receive()).await.flatten().unwrap_or_default()) },
        )
    }),
];
