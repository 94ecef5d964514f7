//! Many servers as one: a [`Server`] whose tools, resources and prompts are those of a [`Pool`].
//! Clients and servers of any revision meet through it. Depends on `pool`, `tools` and `server`.
//!
//! ```no_run
//! use indusagi_mcp::gateway::Gateway;
//! use indusagi_mcp::server::ServerOptions;
//! use indusagi_mcp::{PoolOptions, config};
//!
//! # async fn serve() -> indusagi_mcp::Result<()> {
//! let servers = PoolOptions::new(config::load("mcp.json").servers());
//! let gateway = Gateway::start(ServerOptions::new("everything"), servers, None)?;
//! let served = gateway.server().start_stdio().await;
//! gateway.stop().await;
//! # served }
//! ```

mod caller;
mod forward;
mod resources;
mod service;
#[cfg(test)]
mod tests;
mod upstream;

use std::sync::Arc;

use parking_lot::Mutex;

use tokio_util::sync::{CancellationToken, DropGuard};

use self::service::Front;
use self::upstream::Upstream;
use crate::server::{Server, ServerOptions};
use crate::tasks::Tasks;
use crate::tools::{Builtin, Disclosure};
use crate::{Handler, Pool, PoolOptions, Result};

/// A running pool, and the server in front of it. Dropping it starts the shutdown of both.
#[derive(Debug)]
pub struct Gateway {
    server: Server,
    pool: Pool,
    disclosure: Arc<Mutex<Disclosure>>,
    tasks: Tasks,
    _stop: DropGuard,
}

impl Gateway {
    /// Starts the pool's servers in the background, and keeps restarting those that fail unless they
    /// set `reconnect` to false. `handler` gets their logs and states, and any request that is not for
    /// a caller. It must be called within a tokio runtime.
    pub fn start(
        options: ServerOptions,
        servers: PoolOptions,
        handler: Option<Arc<dyn Handler>>,
    ) -> Result<Self> {
        let stop = CancellationToken::new();
        let tasks = Tasks::new(stop.clone());
        let upstream = Upstream::new(servers, handler);
        let pool = upstream.pool.clone();
        let starting = upstream.start();
        let disclosure = Arc::<Mutex<Disclosure>>::default();
        let server = Server::new(options, Front::new(upstream, disclosure.clone(), tasks.clone()))?;
        tasks.spawn(starting);
        Ok(Self { server, pool, disclosure, tasks, _stop: stop.drop_guard() })
    }

    /// The server that clients connect to. It serves on whichever transports are started on it.
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// The servers behind it.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// Lists `search_tools`, `call_tool` and the tools named in `always`, in place of all tools.
    /// Call it before serving: clients are not told of the change.
    pub fn offer_search(&self, always: Vec<String>) {
        self.pool.reserve(&Builtin::FOR_SEARCH.map(Builtin::name));
        *self.disclosure.lock() = Disclosure::Search { always };
    }

    /// Lets running calls finish as [`Server::stop`] does, then stops every server and waits for that.
    pub async fn stop(&self) {
        self.server.stop().await;
        self.tasks.stop.cancel();
        self.tasks.finished().await;
        self.pool.disconnect_all().await;
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.server.abort();
    }
}
