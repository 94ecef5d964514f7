//! Many servers as one: a [`Server`] whose tools, resources and prompts are those of a [`Pool`].
//! Clients and servers of any revision meet through it. With a [`GatewayConfig`], several people can share it.
//! Depends on `config`, `pool`, `tools` and `server`.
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

mod access;
mod audit;
mod caller;
mod forward;
mod listener;
mod records;
mod resources;
mod service;
mod subscriptions;
#[cfg(test)]
mod tests;
mod traffic;
mod upstream;
mod views;
mod visits;

use std::fmt;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::access::Rules;
use self::forward::Forwarder;
use self::records::Records;
pub use self::records::{CallRecord, Outcome};
use self::service::Front;
use self::upstream::Upstream;
use crate::config::{GatewayConfig, Loader};
use crate::server::{Server, ServerOptions};
use crate::tasks::Tasks;
use crate::tools::{Builtin, Disclosure};
use crate::{ClientOptions, ConfigWatch, Error, ErrorCode, Handler, Pool, PoolOptions, Result};

/// The default for [`GatewayConfig::max_instances`].
const MOST_INSTANCES: usize = 100;
/// With settings, the default for [`ServerLimits::page_size`](crate::server::ServerLimits::page_size).
const PAGE_SIZE: usize = 500;

/// A running pool, and the server in front of it. Dropping it starts the shutdown of both.
pub struct Gateway {
    parts: Arc<Parts>,
    disclosure: Arc<Mutex<Disclosure>>,
    tasks: Tasks,
    _stop: DropGuard,
}

/// All that settings reach.
struct Parts {
    server: Server,
    upstream: Arc<Upstream>,
    records: Arc<Records>,
    /// Those in force.
    settings: Mutex<Option<GatewayConfig>>,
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
        Self::start_with(options, servers, handler, None)
    }

    /// As [`start`](Self::start), with the settings of a config's [`gateway`](crate::config::Report::gateway)
    /// key. Their `auth`, `users` and `limits` replace those in `options`.
    pub fn start_with(
        mut options: ServerOptions,
        servers: PoolOptions,
        handler: Option<Arc<dyn Handler>>,
        mut settings: Option<GatewayConfig>,
    ) -> Result<Self> {
        if settings.as_ref().is_none_or(|it| !it.has_users())
            && (options.auth.is_some() || !options.users.is_empty())
        {
            // Callers with names are kept apart, wherever those come from.
            let settings = settings.get_or_insert_default();
            (settings.auth, settings.users) = (options.auth.clone(), options.users.clone());
        }
        if let Some(settings) = &settings {
            options.limits = settings.limits.unwrap_or(options.limits);
            options.limits.page_size = options.limits.page_size.or(NonZeroUsize::new(PAGE_SIZE));
        }

        let stop = CancellationToken::new();
        let tasks = Tasks::new(stop.clone());
        let upstream = Arc::new(Upstream::new(servers, handler));
        let records = Arc::new(Records::new(upstream.listener.clone()));
        let disclosure = Arc::<Mutex<Disclosure>>::default();
        let front = Front {
            upstream: upstream.clone(),
            records: records.clone(),
            disclosure: disclosure.clone(),
            forwarder: Forwarder::new(upstream.listener.clone(), tasks.clone()),
            instructions: options.instructions.clone(),
            is_replica: options.state_key.is_some(),
        };
        let server = Server::new(options, front)?;
        let parts =
            Arc::new(Parts { server, upstream: upstream.clone(), records, settings: Mutex::default() });
        parts.apply(settings)?;
        tasks.spawn(upstream.run());
        Ok(Self { parts, disclosure, tasks, _stop: stop.drop_guard() })
    }

    /// The server that clients connect to. It serves on whichever transports are started on it.
    pub fn server(&self) -> &Server {
        &self.parts.server
    }

    /// The servers behind it. Users' instances of `perUser` entries are not among them.
    pub fn pool(&self) -> &Pool {
        &self.parts.upstream.pool
    }

    /// Returns once no server is on its first attempt.
    #[doc(hidden)]
    pub async fn started(&self) {
        self.parts.upstream.started().await;
    }

    /// Lists `search_tools`, `call_tool` and the tools named in `always`, in place of all tools.
    /// Call it before serving: clients are not told of the change.
    pub fn offer_search(&self, always: Vec<String>) {
        self.pool().reserve(&Builtin::FOR_SEARCH.map(Builtin::name));
        *self.disclosure.lock() = Disclosure::Search { always };
    }

    /// Puts new settings in force at once, for running calls and open streams too. It fails, and changes
    /// nothing, if they are at fault or would open a gateway that has users to everyone.
    pub fn configure(&self, settings: GatewayConfig) -> Result<()> {
        self.parts.apply(Some(settings))
    }

    /// As [`Pool::watch_config_with`], and each edit of the `gateway` key is [configured](Self::configure) too.
    /// While that fails, edits of the servers wait as well, since they may need the new rules.
    pub fn watch_config_with(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        loader: Loader,
        adjust: impl Fn(ClientOptions) -> Option<ClientOptions> + Send + 'static,
    ) -> Result<ConfigWatch> {
        let parts = Arc::downgrade(&self.parts);
        self.pool().watch_files(paths, loader, adjust, move |settings| {
            parts.upgrade().map_or(Ok(()), |parts| parts.apply(settings?))
        })
    }

    /// Whether every shared server has started or failed, and the audit file, if there is one, can be written.
    pub fn is_ready(&self) -> bool {
        *self.parts.upstream.listener.started.borrow() && self.parts.records.can_be_kept()
    }

    /// Has `observer` told of each call as it ends. It must not block. Only the first observer counts.
    pub fn observe_calls(&self, observer: impl Fn(&CallRecord<'_>) + Send + Sync + 'static) {
        let _ = self.parts.records.observer.set(Box::new(observer));
    }

    /// Lets running calls finish as [`Server::stop`] does, then stops every server and waits for that.
    pub async fn stop(&self) {
        self.server().stop().await;
        self.tasks.stop.cancel();
        self.tasks.finished().await;
        tokio::join!(self.parts.upstream.views.close(), self.pool().disconnect_all());
    }
}

impl Parts {
    fn apply(&self, settings: Option<GatewayConfig>) -> Result<()> {
        let mut in_force = self.settings.lock();
        if *in_force == settings {
            return Ok(());
        }
        let had_users = in_force.as_ref().is_some_and(GatewayConfig::has_users);
        let settings = settings.filter(|settings| settings.has_users() || !had_users).ok_or_else(|| {
            let gone = if had_users { "gateway.auth and gateway.users are" } else { "the gateway key is" };
            Error::new(ErrorCode::ConfigError, format!("{gone} gone; to open the gateway, start it again"))
        })?;
        // The last user can be removed, but a server that has never had one lets everyone in.
        if !had_users && settings.has_users() && !settings.admits_someone() {
            let message = "gateway.users is empty; add a user or, to let everyone in, leave it out";
            return Err(Error::new(ErrorCode::ConfigError, message));
        }
        settings.check().map_err(|error| error.context("gateway"))?;
        self.records.audit_to(settings.audit.as_deref())?;

        let Upstream { pool, listener, views } = &*self.upstream;
        if in_force.is_none() {
            pool.clients().iter().for_each(|client| listener.traffic.assume_used(client));
        }
        if settings.has_users() {
            pool.expect_users();
        }
        views.places.allow(settings.max_instances.map_or(MOST_INSTANCES, NonZeroUsize::get));
        let rules = Rules::new(&settings);
        self.server.advertise_scopes(rules.scopes());
        // The rules go first, so that no new user is let in under the old ones.
        listener.enforce(rules);
        self.server.set_callers(settings.auth.clone(), settings.users.clone())?;
        *in_force = Some(settings);
        Ok(())
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.server().abort();
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gateway")
            .field("server", self.server())
            .field("pool", self.pool())
            .finish_non_exhaustive()
    }
}
