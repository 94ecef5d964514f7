//! The operations of a pool.

use std::sync::Arc;

use indusagi_mcp::json::Object;
use indusagi_mcp::{Client, Listing, Pool, PoolOptions};

use super::client::ClientObject;
use super::server::client_options;
use super::{Call, Operation, done, later, row, value};
use crate::route::{OWNER, Router};
use crate::{Json, Result, handles};

pub(super) struct PoolObject {
    pub pool: Pool,
    pub router: Arc<Router>,
}

impl handles::Object for PoolObject {
    fn kind(&self) -> &'static str {
        "pool"
    }

    fn router(&self) -> Option<(&Router, u64)> {
        Some((&self.router, OWNER))
    }
}

impl PoolObject {
    /// A new handle to one of its clients. `id` is the same for every handle to that client.
    fn share(&self, client: Client) -> Json {
        let described = Object::new().text("name", client.name()).value("id", &client.id());
        described
            .value("handle", &handles::insert(Arc::new(ClientObject { client, router: self.router.clone() })))
            .finish()
    }
}

pub(super) fn create(written: &Json) -> Result<Arc<dyn handles::Object>> {
    let mut options = PoolOptions::from_json(written)?;
    // Only this layer can resolve the config of a server in this process.
    options.servers =
        written.get("servers").unwrap_or_default().elements().iter().map(client_options).collect();
    let (pool, router) = (Pool::new(options), Arc::<Router>::default());
    pool.set_handler(router.clone());
    Ok(Arc::new(PoolObject { pool, router }))
}

pub(super) fn pool(call: &Call<'_>) -> Result<Pool> {
    Ok(call.target::<PoolObject>()?.pool.clone())
}

fn by_server(listings: impl IntoIterator<Item = (String, Arc<Listing>)>) -> Result<Json> {
    Ok(listings
        .into_iter()
        .fold(Object::new(), |all, (name, listing)| all.raw(&name, &listing.to_json()))
        .finish())
}

pub(super) const OPERATIONS: &[Operation] = &[
    row("connectAll", "{}", "null", |call| {
        let pool = pool(call)?;
        later(async move { pool.connect_all().await.map(|()| Json::null()) })
    }),
    row("disconnectAll", "{}", "null", |call| {
        let pool = pool(call)?;
        later(async move {
            pool.disconnect_all().await;
            Ok(Json::null())
        })
    }),
    row("reload", "{servers?: [client options]}", "null", |call| {
        let (pool, servers) = (pool(call)?, call.param::<Option<Vec<Json>>>("servers")?);
        let servers = servers.map(|servers| servers.iter().map(client_options).collect());
        later(async move { pool.reload(servers).await.map(|()| Json::null()) })
    }),
    row("addServer", "client options", "boolean", |call| {
        let (pool, server) = (pool(call)?, client_options(&call.params));
        later(async move { Ok(Json::of(&pool.add_server(server).await)) })
    }),
    row("removeServer", "{name}", "boolean", |call| {
        let (pool, name) = (pool(call)?, call.param::<String>("name")?);
        later(async move { Ok(Json::of(&pool.remove_server(&name).await)) })
    }),
    row("getClient", "{name}", "{name, id, handle} or null", |call| {
        let object = call.target::<PoolObject>()?;
        done(
            object
                .pool
                .client(&call.param::<String>("name")?)
                .map(|client| object.share(client))
                .unwrap_or_default(),
        )
    }),
    row("getAllClients", "{}", "[{name, id, handle}]", |call| {
        let object = call.target::<PoolObject>()?;
        done(Json::array(object.pool.clients().into_iter().map(|client| object.share(client))))
    }),
    row("isConnected", "{name}", "boolean", |call| {
        value(&pool(call)?.client(&call.param::<String>("name")?).is_some_and(|client| client.connected()))
    }),
    row("getFailures", "{}", "{server name: error}", |call| value(&pool(call)?.failures())),
    row(
        "getStatus",
        "{...call options}",
        "[{name, connected, toolCount?, resourceCount?, promptCount?}]",
        |call| {
            let (pool, options) = (pool(call)?, call.options()?);
            later(async move { Ok(Json::of(&pool.status(&options).await)) })
        },
    ),
    row("listAllTools", "{...call options}", "{server name: [tool]}", |call| {
        let (pool, options) = (pool(call)?, call.options()?);
        later(async move { by_server(pool.list_all_tools(&options).await) })
    }),
    row("listAllResources", "{...call options}", "{server name: [resource]}", |call| {
        let (pool, options) = (pool(call)?, call.options()?);
        later(async move { by_server(pool.list_all_resources(&options).await) })
    }),
    row("listAllPrompts", "{...call options}", "{server name: [prompt]}", |call| {
        let (pool, options) = (pool(call)?, call.options()?);
        later(async move { by_server(pool.list_all_prompts(&options).await) })
    }),
];
