//! The operations of a pool.

use std::sync::Arc;

use futures_util::FutureExt;
use indusagi_mcp::json::Object;
use indusagi_mcp::{Client, ClientOptions, ConfigWatch, Listing, Pool, PoolOptions};

use super::client::ClientObject;
use super::config::{loader, paths};
use super::server::client_options;
use super::{Operation, Submission, done, finish, later, row, value};
use crate::engine::runtime;
use crate::router::Router;
use crate::{Json, Result, handles};

pub(super) struct PoolObject {
    pub pool: Pool,
    pub router: Router,
}

impl handles::Object for PoolObject {
    fn kind(&self) -> &'static str {
        "pool"
    }
}

/// Closing its handle ends the watch.
struct WatchObject {
    _watch: ConfigWatch,
}

impl handles::Object for WatchObject {
    fn kind(&self) -> &'static str {
        "watch"
    }
}

impl PoolObject {
    /// A new handle to one of its clients. `id` is the same for every handle to that client.
    fn share(&self, client: Client) -> Json {
        let described = Object::new().text("name", client.name()).value("id", &client.id());
        let options = self.pool.is_from_file(&client).then(|| Json::of(client.options()));
        described
            .optional("options", options.as_ref())
            .value("handle", &handles::insert(Arc::new(ClientObject { client, router: self.router.clone() })))
            .finish()
    }
}

pub(super) fn create(written: &Json) -> Result<Arc<dyn handles::Object>> {
    let mut options = PoolOptions::from_json(written)?;
    // Only this layer can resolve the config of a server in this process.
    options.servers =
        written.get("servers").unwrap_or_default().elements().iter().map(client_options).collect();
    let (pool, router) = (Pool::new(options), Router::default());
    pool.set_handler(Arc::new(router.clone()));
    Ok(Arc::new(PoolObject { pool, router }))
}

pub(super) fn pool(call: &Submission<'_>) -> Result<Pool> {
    Ok(call.target::<PoolObject>()?.pool.clone())
}

fn servers(call: &Submission<'_>, key: &str) -> Result<Option<Vec<ClientOptions>>> {
    Ok(call.param::<Option<Vec<Json>>>(key)?.map(|servers| servers.iter().map(client_options).collect()))
}

fn by_server(listings: impl IntoIterator<Item = (String, Arc<Listing>)>) -> Result<Json> {
    Ok(listings
        .into_iter()
        .fold(Object::new(), |all, (name, listing)| all.raw(&name, &listing.to_json()))
        .finish())
}

pub(super) const OPERATIONS: &[Operation] = &[
    row("connectAll", "{edited?: [client options]}", "null", |call| {
        match (pool(call)?, servers(call, "edited")?) {
            (pool, None) => finish(async move { pool.connect_all().await }),
            (pool, edited) => finish(async move { pool.reload(edited).await }),
        }
    }),
    row("disconnectAll", "{}", "null", |call| {
        let pool = pool(call)?;
        finish(async move { pool.disconnect_all().await }.map(Ok))
    }),
    row("reload", "{servers?: [client options], edited?: [client options]}", "null", |call| {
        match (pool(call)?, servers(call, "servers")?, servers(call, "edited")?) {
            (pool, None, Some(edited)) => finish(async move { pool.restart_from(edited).await }),
            (pool, servers, _) => finish(async move { pool.reload(servers).await }),
        }
    }),
    row(
        "watchConfig",
        "{paths?: path or [path], inputs?, processEnv?}",
        "{handle, errors: [text]}",
        |call| {
            let _context = runtime()?.enter();
            let paths = paths(call)?.unwrap_or_else(|| vec![".".into()]);
            let watch = pool(call)?.watch_config_with(paths, loader(call)?, Some)?;
            let errors: Vec<_> = watch.problems().iter().map(ToString::to_string).collect();
            let handle = handles::insert(Arc::new(WatchObject { _watch: watch }));
            done(Object::new().value("handle", &handle).value("errors", &errors).finish())
        },
    ),
    row("getNames", "{}", "{name of a member or a configured server: whether it is taken}", |call| {
        value(&pool(call)?.names())
    }),
    row("addServer", "client options", "boolean", |call| {
        let (pool, server) = (pool(call)?, client_options(&call.params));
        later(async move { Ok(Json::of(&pool.add_server(server).await)) })
    }),
    row("removeServer", "{name}", "boolean", |call| {
        let (pool, name) = (pool(call)?, call.param::<String>("name")?);
        later(async move { Ok(Json::of(&pool.remove_server(&name).await)) })
    }),
    row("getClient", "{name}", "{name, id, handle, options?} or null", |call| {
        let object = call.target::<PoolObject>()?;
        done(
            object
                .pool
                .client(&call.param::<String>("name")?)
                .map(|client| object.share(client))
                .unwrap_or_default(),
        )
    }),
    row("getAllClients", "{}", "[{name, id, handle, options?}]", |call| {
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
