//! The operations of endpoints and fleets. A failure of an endpoint has its fault as `details`.

use std::sync::Arc;

use futures_util::FutureExt;
use indusagi_mcp::interop::{self, Endpoint, Fleet, Phase};
use indusagi_mcp::json::Object;
use indusagi_mcp::{Channel, Client, Connector};
use parking_lot::Mutex;

use super::{Operation, Submission, done, finish, later, row, value};
use crate::{Error, ErrorCode, Json, Result, handles};

struct EndpointObject {
    endpoint: Endpoint,
    relay: Arc<Relay>,
}

/// For an endpoint whose server the host plays, through `receive` and `send`. Empty for any other.
#[derive(Default)]
struct Relay {
    /// The client's end, until it connects.
    client: Mutex<Option<Channel>>,
    host: Mutex<Option<Arc<Channel>>>,
}

struct FleetObject(Arc<Fleet>);

impl handles::Object for EndpointObject {
    fn kind(&self) -> &'static str {
        "endpoint"
    }
}

impl handles::Object for FleetObject {
    fn kind(&self) -> &'static str {
        "fleet"
    }
}

impl Relay {
    fn open(self: &Arc<Self>) -> Connector {
        let (client, host) = Channel::pair();
        *self.client.lock() = Some(client);
        *self.host.lock() = Some(Arc::new(host));
        let relay = self.clone();
        Connector::new(move || {
            relay
                .client
                .lock()
                .take()
                .ok_or_else(|| Error::new(ErrorCode::NotConnected, "its session has ended"))
        })
    }
}

fn share(object: impl handles::Object) -> Object {
    Object::new().value("handle", &handles::insert(Arc::new(object)))
}

fn endpoint(call: &Submission<'_>) -> Result<Endpoint> {
    Ok(call.target::<EndpointObject>()?.endpoint.clone())
}

fn relay<'a>(call: &'a Submission<'_>) -> Result<&'a Relay> {
    Ok(&call.target::<EndpointObject>()?.relay)
}

fn fleet(call: &Submission<'_>) -> Result<Arc<Fleet>> {
    Ok(call.target::<FleetObject>()?.0.clone())
}

pub(super) const FUNCTIONS: &[Operation] = &[
    row("createServerEndpoint", "{config: {id, kind, ...}, inheritEnv?, relayed?}", "{handle}", |call| {
        let options = interop::client_options(&call.param("config")?, call.param("inheritEnv")?);
        let relay = Arc::<Relay>::default();
        let endpoint = match call.param("relayed")? {
            Some(true) => Endpoint::relayed(options, relay.open()),
            _ => Endpoint::new(Client::new(options)),
        };
        done(share(EndpointObject { endpoint, relay }).finish())
    }),
    row("createServerFleet", "{}", "{handle}", |_| done(share(FleetObject(Arc::default())).finish())),
    row("qualifyToolName", "{server, name}", "string", |call| {
        value(&interop::qualify(&call.param::<String>("server")?, &call.param::<String>("name")?))
    }),
    row("isUsablePhase", "{phase}", "boolean", |call| {
        value(&call.param("phase").is_ok_and(Phase::is_usable))
    }),
    row("isTerminalPhase", "{phase}", "boolean", |call| {
        value(&call.param("phase").is_ok_and(Phase::is_terminal))
    }),
    row("unfinishedOutcome", "{name, reason?}", "{output, isError}", |call| {
        done(interop::unfinished(
            &call.param::<String>("name")?,
            call.param::<Option<String>>("reason")?.as_deref(),
        ))
    }),
];

pub(super) const ENDPOINT: &[Operation] = &[
    row("open", "{}", "null", |call| {
        let endpoint = endpoint(call)?;
        later(async move { Ok(endpoint.open().await.map(|()| Json::null())?) })
    }),
    row("listTools", "{}", "[{ref, descriptor}]", |call| {
        let endpoint = endpoint(call)?;
        later(async move { Ok(endpoint.list_tools().await?) })
    }),
    row("tools", "{}", "[{ref, descriptor}]", |call| done(endpoint(call)?.tools())),
    row("invoke", "{name, arguments?}", "{content, isError, structuredContent?}", |call| {
        let (endpoint, (name, arguments, _)) = (endpoint(call)?, call.tool_call()?);
        later(async move { Ok(endpoint.invoke(&name, arguments).await?) })
    }),
    row("status", "{}", "{server, phase, toolCount, fault?}", |call| done(endpoint(call)?.status())),
    row("close", "{}", "null", |call| {
        let (endpoint, unused) = (endpoint(call)?, relay(call)?.client.lock().take());
        later(async move {
            endpoint.close().await;
            drop(unused);
            Ok(Json::null())
        })
    }),
    row("receive", "{}", "a relayed endpoint's next message, or null at its end", |call| {
        let Some(channel) = relay(call)?.host.lock().clone() else { return done(Json::null()) };
        later(async move { Ok(channel.receive().await.unwrap_or_default()) })
    }),
    row("send", "a message for a relayed endpoint", "whether it is still connected", |call| {
        let Some(channel) = relay(call)?.host.lock().clone() else { return value(&false) };
        let message = call.params.clone();
        later(async move { Ok(Json::of(&channel.send(message).await.is_ok())) })
    }),
    row("hangUp", "{}", "null", |call| {
        relay(call)?.host.lock().take();
        done(Json::null())
    }),
];

pub(super) const FLEET: &[Operation] = &[
    row("start", "{servers: [{id, kind, ...}], inheritEnv?}", "null", |call| {
        let (fleet, inherit_env) = (fleet(call)?, call.param("inheritEnv")?);
        let configs = call.param::<Vec<Json>>("servers")?;
        let servers = configs.iter().map(|config| interop::client_options(config, inherit_env)).collect();
        finish(async move { fleet.start(servers).await })
    }),
    row("endpoints", "{}", "[{handle, index}]", |call| {
        done(Json::array(fleet(call)?.endpoints().into_iter().map(|(index, endpoint)| {
            share(EndpointObject { endpoint, relay: Arc::default() }).value("index", &index).finish()
        })))
    }),
    row("mount", "{}", "[{name, description, parameters}]", |call| {
        let fleet = fleet(call)?;
        later(async move { Ok(fleet.mount().await) })
    }),
    row("runTool", "{name, input?}", "{output, isError}", |call| {
        let (fleet, name) = (fleet(call)?, call.param::<String>("name")?);
        let input = call.params.get("input").unwrap_or_default();
        later(async move { Ok(fleet.run_tool(&name, input).await) })
    }),
    row("close", "{}", "null", |call| {
        let fleet = fleet(call)?;
        finish(async move { fleet.close().await }.map(Ok))
    }),
];
