//! How a server is reached: a command to run, a URL, or a channel in memory.

use std::fmt;
use std::path::PathBuf;

use http::{HeaderMap, HeaderName, HeaderValue};
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;
use url::Url;

use super::field::{is_default, or_default};
use crate::{Connector, Error, ErrorCode, Result};

/// How a server is reached.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, try_from = "Written")]
#[non_exhaustive]
pub enum ServerConfig {
    /// A child process.
    Stdio(StdioConfig),
    /// A URL.
    Http(HttpConfig),
    /// A server in this process.
    #[serde(skip)]
    Channel(Connector),
    /// An entry that could not be read. It fails alone, when a pool comes to start it.
    #[serde(skip)]
    Invalid(Error),
}

/// A server that runs as a child process. No shell is involved.
#[derive(Clone, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StdioConfig {
    /// The program, looked up on the child's `PATH`.
    pub command: String,
    /// Its arguments.
    #[serde(skip_serializing_if = "is_default")]
    pub args: Vec<String>,
    /// Variables to set, over those inherited.
    #[serde(skip_serializing_if = "is_default")]
    pub env: SecretMap,
    /// Its working directory.
    #[serde(skip_serializing_if = "is_default")]
    pub cwd: Option<PathBuf>,
    /// Whether it inherits the whole environment rather than an allow-list.
    #[serde(skip_serializing_if = "is_default")]
    pub inherit_env: Option<bool>,
}

/// A server at a URL.
#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HttpConfig {
    /// Used as written.
    pub url: Url,
    /// Sent with every request.
    #[serde(skip_serializing_if = "is_default")]
    pub headers: SecretMap,
    /// Which HTTP transports to try.
    #[serde(skip_serializing_if = "is_default")]
    pub transport: HttpTransport,
    /// A PEM file of certificates to trust beside the system's.
    #[serde(skip_serializing_if = "is_default")]
    pub ca_file: Option<PathBuf>,
}

/// Which HTTP transports to try, in order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HttpTransport {
    /// Streamable HTTP, then legacy SSE.
    #[default]
    Auto,
    /// Streamable HTTP only.
    Http,
    /// Legacy SSE only.
    Sse,
    /// Legacy SSE, then Streamable HTTP.
    SseFirst,
}

/// Environment variables or headers. `Debug` shows only the names.
#[derive(Clone, Default, PartialEq, Serialize)]
pub struct SecretMap(pub IndexMap<String, String>);

/// Secret values. `Debug` shows only how many there are.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretList(pub Vec<String>);

impl HttpConfig {
    /// Fails unless `url` is an absolute `http` or `https` URL. The error does not repeat it.
    pub fn new(url: &str) -> Result<Self> {
        let invalid = |why: &dyn fmt::Display| {
            Error::new(ErrorCode::ConfigError, format!("the url is not an http:// or https:// URL: {why}"))
        };
        let url = Url::parse(url).map_err(|error| invalid(&error))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(invalid(&"it has another scheme, or none"));
        }
        Ok(Self { url, headers: SecretMap::default(), transport: HttpTransport::Auto, ca_file: None })
    }

    /// The URL's scheme, host and port: the rest of a URL often holds a key.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}

impl SecretMap {
    /// Fails, naming the header, on a name or value that HTTP cannot carry.
    pub(crate) fn to_headers(&self) -> Result<HeaderMap> {
        let invalid = |message: String| Error::new(ErrorCode::ConfigError, message);
        let mut headers = HeaderMap::new();
        for (index, (name, value)) in self.0.iter().enumerate() {
            let name = HeaderName::try_from(name).map_err(|_| {
                invalid(format!("the name of header {} has a character that HTTP forbids", index + 1))
            })?;
            let mut value = HeaderValue::try_from(value.trim()).map_err(|_| {
                invalid(format!("the value of header {name} has a line break, or is not printable ASCII"))
            })?;
            value.set_sensitive(true);
            headers.try_insert(name, value).map_err(|error| invalid(error.to_string()))?;
        }
        Ok(headers)
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for SecretMap {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

/// Numbers and booleans become their text, and `null` leaves a name out.
impl<'de> Deserialize<'de> for SecretMap {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written: IndexMap<String, Value> = or_default(deserializer)?;
        let pairs = written.into_iter().filter_map(|(name, value)| match value {
            Value::Null => None,
            Value::String(text) => Some(Ok((name, text))),
            Value::Bool(_) | Value::Number(_) => Some(Ok((name, value.to_string()))),
            _ => Some(Err(de::Error::custom(format_args!("{name} must be a string")))),
        });
        pairs.collect()
    }
}

impl fmt::Debug for SecretMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl fmt::Debug for SecretList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|_| "***")).finish()
    }
}

impl fmt::Debug for StdioConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StdioConfig")
            .field("command", &self.command)
            .field("env", &self.env)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for HttpConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpConfig")
            .field("origin", &self.origin())
            .field("headers", &self.headers)
            .finish_non_exhaustive()
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Stdio,
    Http,
    Sse,
}

/// A config in our own spelling, into which the reader of files translates other hosts'.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object with a command or a url")]
pub(crate) struct Written {
    pub kind: Option<Kind>,
    pub command: Option<String>,
    pub args: Option<Vec<String>>,
    pub env: SecretMap,
    pub cwd: Option<PathBuf>,
    pub inherit_env: Option<bool>,
    pub url: Option<String>,
    pub headers: SecretMap,
    pub transport: Option<HttpTransport>,
    pub ca_file: Option<PathBuf>,
}

fn no_command_or_url() -> Error {
    Error::new(ErrorCode::ConfigError, "Server configuration must include either a command or a url")
}

impl TryFrom<Written> for ServerConfig {
    type Error = Error;

    fn try_from(written: Written) -> Result<Self> {
        let Written { kind, command, args, env, cwd, inherit_env, url, headers, transport, ca_file } =
            written;
        let present = |text: Option<String>| text.filter(|text| !text.is_empty());
        Ok(match (&kind, present(command), present(url)) {
            (None | Some(Kind::Stdio), Some(command), _) => {
                Self::Stdio(StdioConfig { command, args: args.unwrap_or_default(), env, cwd, inherit_env })
            }
            (None | Some(Kind::Http | Kind::Sse), _, Some(url)) => {
                let implied = (kind == Some(Kind::Sse)).then_some(HttpTransport::SseFirst);
                let transport = transport.or(implied).unwrap_or_default();
                Self::Http(HttpConfig { headers, transport, ca_file, ..HttpConfig::new(&url)? })
            }
            _ => Self::Invalid(no_command_or_url()),
        })
    }
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self::Invalid(no_command_or_url())
    }
}

impl From<StdioConfig> for ServerConfig {
    fn from(config: StdioConfig) -> Self {
        Self::Stdio(config)
    }
}

impl From<HttpConfig> for ServerConfig {
    fn from(config: HttpConfig) -> Self {
        Self::Http(config)
    }
}

impl From<Connector> for ServerConfig {
    fn from(connector: Connector) -> Self {
        Self::Channel(connector)
    }
}
