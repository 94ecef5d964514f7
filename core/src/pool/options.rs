//! What a pool is made from.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Deserializer};

use crate::options::field::{handles, millis, or_default};
use crate::options::{guards, process_env};
use crate::{CatalogCache, ClientOptions, ErrorCode, Json, RequestKind, Root, SecretMap};

/// A pool's servers, and defaults for all of them. In JSON the names are camelCase.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object with a list of servers")]
#[non_exhaustive]
pub struct PoolOptions {
    /// Of servers with one name, the last is used.
    #[serde(deserialize_with = "each_alone")]
    pub servers: Vec<ClientOptions>,
    /// Added to each server's [`ClientOptions::handles`].
    #[serde(deserialize_with = "handles")]
    pub handles: Vec<RequestKind>,
    /// The default for [`ClientOptions::roots`].
    pub roots: Option<Vec<Root>>,
    /// The default for [`ClientOptions::reconnect`].
    pub reconnect: Option<bool>,
    /// The default for [`ClientOptions::lazy`].
    pub lazy: Option<bool>,
    /// The default for [`ClientOptions::idle_timeout`].
    #[serde(with = "millis")]
    pub idle_timeout: Option<Duration>,
    /// The default for [`ClientOptions::catalog_cache`].
    pub catalog_cache: Option<CatalogCache>,
    /// The default for [`ClientOptions::inherit_env`].
    pub inherit_env: Option<bool>,
    /// The default for [`ClientOptions::quiet`].
    pub quiet: Option<bool>,
    /// The most characters of a result that [`render`](crate::tools::render) shows a model at once.
    pub result_budget: Option<NonZeroUsize>,
    /// For the gateway: `reconnect` also covers a server that has never connected.
    #[serde(skip)]
    pub(crate) persistent: bool,
    #[serde(skip)]
    pub(crate) process_env: Option<Arc<SecretMap>>,
}

impl PoolOptions {
    /// These servers, with no defaults.
    pub fn new(servers: impl IntoIterator<Item = ClientOptions>) -> Self {
        Self { servers: servers.into_iter().collect(), ..Self::default() }
    }

    /// Reads options. A filter, a policy or a hook is refused here: it belongs in a server's entry.
    pub fn from_json(json: &Json) -> crate::Result<Self> {
        guards::check_absent(json)
            .and_then(|()| json.decode())
            .map(|options| Self { process_env: process_env(json), ..options })
            .map_err(|error| error.with_code(ErrorCode::ConfigError).context("invalid pool options"))
    }

    pub(super) fn complete(&self, mut server: ClientOptions) -> ClientOptions {
        server.handles.extend(&self.handles);
        server.roots = server.roots.or_else(|| self.roots.clone());
        server.reconnect = server.reconnect.or(self.reconnect);
        server.lazy = server.lazy.or(self.lazy);
        server.idle_timeout = server.idle_timeout.or(self.idle_timeout);
        server.catalog_cache = server.catalog_cache.or_else(|| self.catalog_cache.clone());
        server.inherit_env = server.inherit_env.or(self.inherit_env);
        server.quiet = server.quiet.or(self.quiet);
        server.process_env = server.process_env.or_else(|| self.process_env.clone());
        server.persistent = self.persistent;
        server
    }
}

fn each_alone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<ClientOptions>, D::Error> {
    Ok(or_default::<_, Vec<Json>>(deserializer)?.iter().map(ClientOptions::from_json).collect())
}
