//! What a caller may say about one server, parsed once into typed values.
//! In JSON the names are camelCase, times are milliseconds, and `null` means absent.

mod cache;
pub(crate) mod declared;
pub(crate) mod field;
pub(crate) mod guards;
mod instance;
mod oauth;
mod server;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use self::cache::CatalogCache;
use self::field::{handles, is_default, millis, or_default};
pub(crate) use self::instance::{Instance, Place, Places, USER_VARIABLE};
pub use self::oauth::{OAuthGrant, OAuthOptions, Store};
pub use self::server::{HttpConfig, HttpTransport, SecretList, SecretMap, ServerConfig, StdioConfig};
pub(crate) use self::server::{Kind, Written};
use crate::json::Object;
use crate::{ErrorCode, Json, Level, Limits, RequestKind, Result, Revision};

/// Everything about one server: a client's options, a pool's entry, and what a config file yields.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object with a name and a config")]
#[non_exhaustive]
pub struct ClientOptions {
    /// The server's name in errors, logs and tool names.
    pub name: String,
    /// How it is reached.
    #[serde(alias = "transport", deserialize_with = "or_default")]
    pub config: ServerConfig,
    /// With `false`, a pool leaves the server out, and a client refuses to connect. On.
    #[serde(skip_serializing_if = "is_default")]
    pub enabled: Option<bool>,
    /// How long a request may go without an answer or progress. 60 s.
    #[serde(with = "millis", skip_serializing_if = "is_default")]
    pub timeout: Option<Duration>,
    /// How long starting and the handshake may take. `timeout`.
    #[serde(with = "millis", skip_serializing_if = "is_default")]
    pub connect_timeout: Option<Duration>,
    /// How long a call may take, however much progress it reports. Ten times `timeout`.
    #[serde(with = "millis", skip_serializing_if = "is_default")]
    pub max_total_timeout: Option<Duration>,
    /// Speak this revision or fail, instead of detecting one.
    #[serde(skip_serializing_if = "is_default")]
    pub protocol_version: Option<Revision>,
    /// Restart a server that dies. Off.
    #[serde(skip_serializing_if = "is_default")]
    pub reconnect: Option<bool>,
    /// In a pool, start at the first request if the server's catalogue is saved. Off.
    #[serde(skip_serializing_if = "is_default")]
    pub lazy: Option<bool>,
    /// Stop the server after this long without a request, and start it again on demand. Zero means never.
    #[serde(
        serialize_with = "millis::serialize",
        deserialize_with = "millis::or_zero",
        skip_serializing_if = "is_default"
    )]
    pub idle_timeout: Option<Duration>,
    /// Where a lazy server's catalogue is saved. Under the system's cache folder.
    #[serde(skip_serializing_if = "is_default")]
    pub catalog_cache: Option<CatalogCache>,
    /// In a gateway with users, each gets an instance of their own, with their name for `${user}`.
    /// Anywhere else the server does not start. Off.
    #[serde(skip_serializing_if = "is_default")]
    pub per_user: Option<bool>,
    /// The default for [`StdioConfig::inherit_env`].
    #[serde(skip_serializing_if = "is_default")]
    pub inherit_env: Option<bool>,
    /// The roots to offer. The capability is declared when this is set, even to none.
    #[serde(skip_serializing_if = "is_default")]
    pub roots: Option<Vec<Root>>,
    /// What the [`Handler`](crate::Handler) takes care of.
    #[serde(deserialize_with = "handles", skip_serializing_if = "is_default")]
    pub handles: Vec<RequestKind>,
    /// Pass on the server's log messages. On.
    #[serde(skip_serializing_if = "is_default")]
    pub enable_server_logs: Option<bool>,
    /// Pass on progress for every call. Off.
    #[serde(skip_serializing_if = "is_default")]
    pub enable_progress_tracking: Option<bool>,
    /// The least severe log messages to ask the server for.
    #[serde(skip_serializing_if = "is_default")]
    pub log_level: Option<Level>,
    /// Log nothing, unless a logger is given or `INDUSAGI_DEBUG` is set. Off.
    #[serde(skip_serializing_if = "is_default")]
    pub quiet: Option<bool>,
    /// The `{name, version}` that the server is told.
    #[serde(skip_serializing_if = "is_default")]
    pub client_info: Option<Json>,
    /// Check results against their tool's output schema. Off.
    #[serde(skip_serializing_if = "is_default")]
    pub validate_output: Option<bool>,
    /// Bounds on what the server sends.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub limits: Limits,
    /// How much of a result an agent tool shows.
    #[serde(skip_serializing_if = "is_default")]
    pub tool_output: Option<ToolOutput>,
    /// The prefix of its tools' names for a model. `name`.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: Option<String>,
    /// A label for people.
    #[serde(skip_serializing_if = "is_default")]
    pub display_name: Option<String>,
    /// The only tools to list and call.
    #[serde(skip_serializing_if = "is_default")]
    pub tools: Option<Vec<AllowedTool>>,
    /// The caller's own data, carried along untouched.
    #[serde(skip_serializing_if = "is_default")]
    pub metadata: Option<Json>,
    /// Tools to withhold.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub policy: Policy,
    /// How to sign in.
    #[serde(deserialize_with = "oauth::block", skip_serializing_if = "is_default")]
    pub oauth: Option<OAuthOptions>,
    /// More values to hide in errors and logs, beside those that are known to be secret.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub mask: SecretList,
    /// The variables that a child inherits from, where the host's are not the process's, as in a Node worker.
    #[serde(skip)]
    pub(crate) process_env: Option<Arc<SecretMap>>,
    /// `reconnect` also covers a server that has never connected.
    #[serde(skip)]
    pub(crate) persistent: bool,
    /// A `perUser` entry's `envFile`, if its path has `${user}`.
    #[serde(skip)]
    pub(crate) user_env_file: Option<PathBuf>,
    #[serde(skip)]
    pub(crate) instance: Option<Instance>,
}

impl ClientOptions {
    /// Default options for a server.
    pub fn new(name: impl Into<String>, config: impl Into<ServerConfig>) -> Self {
        Self { name: name.into(), config: config.into(), ..Self::default() }
    }

    /// Reads options. Unusable ones get [`ServerConfig::Invalid`], so that they can fail alone and by name.
    /// A filter, a policy or a hook in the wrong place makes them unusable.
    pub fn from_json(json: &Json) -> Self {
        let options = guards::check_entry(json).and_then(|()| json.decode()).unwrap_or_else(|error| {
            let name = json.get("name").and_then(|name| name.decode::<String>().ok()).unwrap_or_default();
            let error = error
                .with_code(ErrorCode::ConfigError)
                .context(format_args!("invalid options for server {name:?}"));
            Self::new(name, ServerConfig::Invalid(error))
        });
        // An entry that was copied from a file may have these beside its command.
        let places = [Some(json.clone()), json.get("config").or_else(|| json.get("transport"))];
        let says_off = |place: &Json| guards::off_switch(place).is_some();
        let enabled = if places.iter().flatten().any(says_off) { Some(false) } else { options.enabled };
        Self { enabled, process_env: places.iter().flatten().find_map(process_env), ..options }
    }

    pub(crate) fn is_off(&self) -> bool {
        self.enabled == Some(false)
    }

    /// The `handles` of these options.
    #[doc(hidden)]
    pub fn handles_in(json: &Json) -> crate::Result<Vec<RequestKind>> {
        json.decode().map(|options: Self| options.handles)
    }

    /// The `idleTimeout` in force.
    pub(crate) fn idle_limit(&self) -> Option<Duration> {
        self.idle_timeout.filter(|limit| !limit.is_zero())
    }

    /// What its tools' names start with.
    pub(crate) fn prefix(&self) -> &str {
        self.namespace.as_deref().unwrap_or(&self.name)
    }

    /// Whether the server can be dormant.
    pub(crate) fn starts_on_demand(&self) -> bool {
        self.lazy == Some(true) || self.idle_limit().is_some()
    }

    /// These options, with the edit that led from `before` to `after`. An option that the edit left alone
    /// keeps its value here, so that a policy or a callback that the program gave the server is not lost.
    pub(crate) fn edited_as(&self, before: &Self, after: &Self) -> Self {
        // A config in memory has no JSON, so configs are compared apart.
        let [own, old, new] =
            [self, before, after].map(|it| Json::of(&Self { config: after.config.clone(), ..it.clone() }));
        let merged = declared::names::<Self>().iter().fold(Object::new(), |merged, name| {
            let value = new.get(name);
            merged.optional(name, if old.get(name) == value { own.get(name) } else { value }.as_ref())
        });
        let merged = Self { user_env_file: after.user_env_file.clone(), ..Self::from_json(&merged.finish()) };
        let keeps_config = before.config == after.config && merged.config == after.config;
        if keeps_config { Self { config: self.config.clone(), ..merged } } else { merged }
    }

    /// The `timeout` in force.
    pub(crate) fn request_timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(60))
    }

    /// The `maxTotalTimeout` in force.
    pub(crate) fn total_timeout(&self) -> Duration {
        self.max_total_timeout.unwrap_or_else(|| self.request_timeout().saturating_mul(10))
    }
}

/// The member that a binding adds to options if the host's variables are not the process's.
pub(crate) fn process_env(options: &Json) -> Option<Arc<SecretMap>> {
    options.get("processEnv").filter(Json::is_object)?.decode().ok()
}

/// A folder or file that a server may work in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(expecting = "an object with a uri")]
pub struct Root {
    /// A `file://` URI.
    pub uri: String,
    /// A label for people.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
}

/// How much of a result an agent tool shows the model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolOutput {
    /// Four lines and 500 characters of each text.
    #[default]
    Preview,
    /// Everything.
    Full,
}

/// Tools that can be neither listed nor called.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Policy {
    /// These, by name. `*` stands for any text, and `?` for one character.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub exclude: Vec<String>,
    /// All that the server does not mark with `readOnlyHint`.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub read_only: bool,
}

/// An entry of an allow-list; in JSON, a name or a descriptor.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AllowedTool {
    /// The tool's name on the server.
    pub name: String,
    /// An object whose members replace those of the server's definition.
    pub descriptor: Option<Json>,
}

impl AllowedTool {
    /// Reads a name, or a descriptor that has one.
    pub fn from_json(json: Json) -> Result<Self> {
        let name = json
            .get("name")
            .unwrap_or_else(|| json.clone())
            .decode()
            .map_err(|error| error.with_message("expected a tool's name, or an object with one"))?;
        Ok(Self { name, descriptor: Some(json).filter(Json::is_object) })
    }
}

impl<'de> Deserialize<'de> for AllowedTool {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(Json::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl Serialize for AllowedTool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.descriptor {
            Some(descriptor) => descriptor.serialize(serializer),
            None => self.name.serialize(serializer),
        }
    }
}
