//! Each operation's name, as a call of the public API.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use indusagi_mcp::tools::{Disclosure, Format};
use indusagi_mcp::{
    CallOptions, Client, ClientOptions, Error, ErrorCode, Handshake, Json, Listing, Pool, Result, State,
    config,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Driver, Relay};

#[derive(Clone)]
pub(crate) enum Object {
    Client(Client),
    Pool(Pool),
}

#[derive(Serialize)]
struct Status {
    state: State,
    error: Option<Error>,
    #[serde(flatten)]
    handshake: Option<Handshake>,
}

impl Driver {
    pub(crate) async fn run(self: &Arc<Self>, target: u64, operation: &str, params: Json) -> Result<Json> {
        let object = self.objects.lock().get(&target).cloned();
        let number = self.next_number();
        let relay = Arc::new(Relay { driver: self.clone(), source: number });
        let keep = |object| {
            self.objects.lock().insert(number, object);
            Json::of(&BTreeMap::from([("handle", number)]))
        };
        match (object, operation) {
            (None, "newClient") => {
                let client = Client::new(ClientOptions::from_json(&params));
                client.set_handler(relay);
                Ok(keep(Object::Client(client)))
            }
            (None, "newPool") => {
                let pool = Pool::new(indusagi_mcp::PoolOptions::from_json(&params)?);
                pool.set_handler(relay);
                Ok(keep(Object::Pool(pool)))
            }
            (None, "loadMCPConfig") => {
                Ok(Json::of(&config::load(field::<String>(&params, "path")?).servers()))
            }
            (Some(Object::Pool(pool)), "getClient") => Ok(pool
                .client(&field::<String>(&params, "name")?)
                .map(Object::Client)
                .map(keep)
                .unwrap_or_default()),
            (Some(Object::Pool(pool)), _) => on_pool(&pool, operation, &params).await,
            (Some(Object::Client(client)), _) => on_client(&client, operation, &params).await,
            (None, _) => Err(unknown(operation)),
        }
    }
}

async fn on_client(client: &Client, operation: &str, params: &Json) -> Result<Json> {
    let options: &CallOptions = &params.decode()?;
    let (text, json) = (|key| field::<String>(params, key), |key| params.get(key).unwrap_or_default());
    Ok(match operation {
        "connect" => Json::of(&client.connect().await?),
        "disconnect" => Json::of(&client.disconnect().await),
        "isConnected" => Json::of(&client.connected()),
        "getState" => Json::of(&Status {
            state: client.state(),
            error: client.failure(),
            handshake: client.handshake(),
        }),
        "listTools" => client.list_tools(options).await?.to_json(),
        "listResources" => client.list_resources(options).await?.to_json(),
        "listResourceTemplates" => client.list_resource_templates(options).await?.to_json(),
        "listPrompts" => client.list_prompts(options).await?.to_json(),
        "callTool" => client.call_tool(&text("name")?, json("arguments"), options).await?,
        "startTask" => client.start_task(&text("name")?, json("arguments"), ttl(params)?, options).await?,
        "getTask" => client.get_task(&text("taskId")?, options).await?,
        "getTaskResult" => client.get_task_result(&text("taskId")?, None, options).await?,
        "cancelTask" => Json::of(&client.cancel_task(&text("taskId")?, options).await?),
        "getPrompt" => client.get_prompt(&text("name")?, json("arguments"), options).await?,
        "readResource" => client.read_resource(&text("uri")?, options).await?,
        "subscribeResource" => Json::of(&client.subscribe_resource(&text("uri")?, options).await?),
        "unsubscribeResource" => Json::of(&client.unsubscribe_resource(&text("uri")?, options).await?),
        "complete" => client.complete(params.clone(), options).await?,
        "request" => client.request(&text("method")?, json("params"), options).await?,
        "setRoots" => Json::of(&client.set_roots(field(params, "roots")?).await?),
        _ => return Err(unknown(operation)),
    })
}

async fn on_pool(pool: &Pool, operation: &str, params: &Json) -> Result<Json> {
    let options = &CallOptions::default();
    let (text, json) = (|key| field::<String>(params, key), |key| params.get(key).unwrap_or_default());
    let format = field::<Option<Format>>(params, "format")?.unwrap_or_default();
    Ok(match operation {
        "connectAll" => Json::of(&pool.connect_all().await?),
        "disconnectAll" => Json::of(&pool.disconnect_all().await),
        "reload" => Json::of(&pool.reload(field(params, "servers")?).await?),
        "addServer" => Json::of(&pool.add_server(ClientOptions::from_json(params)).await),
        "removeServer" => Json::of(&pool.remove_server(&field::<String>(params, "name")?).await),
        "getStatus" => Json::of(&pool.status(options).await),
        "getFailures" => Json::of(&pool.failures()),
        "getTools" if json("strict").is_true() => {
            pool.offer_strict(format, &Disclosure::from_json(params)?).await?.tools
        }
        "getTools" => pool.offer(format, &Disclosure::from_json(params)?).await?.tools,
        "searchTools" => {
            pool.search_tools(&text("query")?, field(params, "limit")?, format, options).await?.tools
        }
        "callTool" => pool.call_tool(&text("name")?, json("arguments"), options).await?,
        "startTask" => pool.start_task(&text("name")?, json("arguments"), ttl(params)?, options).await?,
        "getTask" => pool.get_task(&text("taskId")?, options).await?,
        "getTaskResult" => pool.get_task_result(&text("taskId")?, options).await?,
        "cancelTask" => Json::of(&pool.cancel_task(&text("taskId")?, options).await?),
        "listAllTools" => by_server(pool.list_all_tools(options).await),
        "listAllResources" => by_server(pool.list_all_resources(options).await),
        "listAllPrompts" => by_server(pool.list_all_prompts(options).await),
        _ => return Err(unknown(operation)),
    })
}

fn by_server(listings: impl IntoIterator<Item = (String, Arc<Listing>)>) -> Json {
    Json::of(&listings.into_iter().map(|(name, list)| (name, list.to_json())).collect::<BTreeMap<_, _>>())
}

fn ttl(params: &Json) -> Result<Option<Duration>> {
    Ok(field::<Option<u64>>(params, "ttl")?.map(Duration::from_millis))
}

fn field<T: DeserializeOwned>(params: &Json, key: &str) -> Result<T> {
    params.get(key).unwrap_or_default().decode()
}

fn unknown(operation: &str) -> Error {
    Error::new(ErrorCode::Misuse, format!("the driver has no operation {operation} for this target"))
}
