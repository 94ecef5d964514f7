//! `serve`: all the configured servers as one, on stdio or HTTP.

mod journal;
mod log;
mod metrics;
mod monitor;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use indusagi_mcp::config::GatewayConfig;
use indusagi_mcp::gateway::Gateway;
use indusagi_mcp::json::Object;
use indusagi_mcp::server::{HttpOptions, ServerOptions};
use indusagi_mcp::tools::AllowList;
use indusagi_mcp::{PoolOptions, RequestKind};

use self::journal::Journal;
use self::log::Log;
use crate::failure::{Done, Failure};
use crate::options::{Options, Target};
use crate::output;
use crate::selection::{self, Selection};
use crate::session::warn_of_unmatched;
use crate::signals::until_signal;

/// Secrets come from the environment, since any user can read a command line.
const TOKEN: &str = "INDUSAGI_MCP_TOKEN";
const STATE_KEY: &str = "INDUSAGI_MCP_STATE_KEY";

#[derive(Args)]
#[command(after_help = "\
Environment:
  INDUSAGI_MCP_TOKEN      The bearer token that HTTP clients must send; required off loopback.
                          Where the config's \"gateway\" has auth or users, it opens only /metrics
  INDUSAGI_MCP_STATE_KEY  A secret of 32 bytes or more that all replicas share")]
pub(crate) struct Serve {
    /// Listen on PORT or HOST:PORT instead of stdio, and print the URL; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    http: Option<(Option<String>, u16)>,
    /// A name to accept in the Host header, besides the loopback ones
    #[arg(long, value_name = "NAME", requires = "http")]
    allow_host: Vec<String>,
    /// A web origin whose pages may call the gateway
    #[arg(long, value_name = "ORIGIN", requires = "http")]
    allow_origin: Vec<String>,
    /// Serve HTTPS with the certificate chain in this PEM file, which is read again when it changes
    #[arg(long, value_name = "FILE", requires = "http", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The PEM file with that certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// List only search_tools and call_tool, through which a model finds and calls the rest
    #[arg(long)]
    search: bool,
    /// Tools to list beside those two
    #[arg(long, value_name = "A,B", requires = "search", value_delimiter = ',')]
    always: Vec<String>,
    /// Cut longer results, and list read_result, which gives the rest
    #[arg(long, value_name = "CHARACTERS")]
    result_budget: Option<NonZeroUsize>,
    /// Apply edits of the config files while serving
    #[arg(long)]
    watch: bool,
}

pub(crate) async fn run(options: &Options, serve: Serve) -> Done {
    let selection = if serve.watch {
        Selection::watchable(options)?
    } else {
        Selection::usable(options, &Target::default())?
    };
    // A file that cannot be read may be the one that keeps strangers out. A plain gateway does without it.
    let may_be_shared = serve.http.is_some() && (serve.watch || serve.tls_cert.is_some());
    let is_strict = may_be_shared || selection.report.has_gateway_key();
    let settings = if is_strict { selection.report.gateway().map_err(Failure::Misuse)? } else { None };
    let log = settings.is_some().then(Log::start).transpose()?;
    let outcome =
        serve_all(options, serve, PoolOptions::new(selection.servers), settings, log.as_ref()).await;
    log.inspect(|log| log.flush());
    outcome
}

async fn serve_all(
    options: &Options,
    serve: Serve,
    mut servers: PoolOptions,
    settings: Option<GatewayConfig>,
    log: Option<&Arc<Log>>,
) -> Done {
    servers.handles.extend(options.verbose.then_some(RequestKind::Log));
    servers.result_budget = serve.result_budget;
    let mut identity = ServerOptions::new("indusagi-mcp");
    identity.version = Some(env!("CARGO_PKG_VERSION").to_owned());
    identity.state_key = secret(STATE_KEY)?.filter(|key| !key.is_empty());
    let journal = Arc::new(Journal::new(options.verbose, log.cloned()));
    let gateway = Gateway::start_with(identity, servers, Some(journal), settings).map_err(|error| {
        Failure::Misuse(if error.message().contains("stateKey") { error.context(STATE_KEY) } else { error })
    });
    let gateway = Arc::new(gateway?);
    log.map(|log| monitor::attach(&gateway, log)).transpose()?;
    if !options.tools.is_empty() {
        gateway.pool().restrict_tools(AllowList::new(&options.tools));
    }
    if serve.search {
        gateway.offer_search(serve.always.clone());
    }
    let watch = serve.watch.then(|| selection::watch(options, &gateway)).transpose()?;

    // A signal leaves the transport running, so that calls in flight can finish; a second one does not wait.
    let mut serving = std::pin::pin!(listen(&gateway, serve, options.json));
    let outcome = until_signal(async {
        let checking = async {
            gateway.started().await;
            warn_of_unmatched(gateway.pool(), options).await;
            std::future::pending().await
        };
        tokio::select! {
            outcome = &mut serving => outcome,
            never = checking => never,
        }
    });
    let outcome = outcome.await;
    drop(watch);
    let is_signal = matches!(outcome, Err(Failure::Signal(_)));
    let stopped = until_signal(async {
        tokio::select! {
            () = gateway.stop() => {}
            () = async { drop(serving.await); std::future::pending().await }, if is_signal => {}
        }
        Ok(())
    });
    let stopped = stopped.await;
    if is_signal { stopped } else { outcome.and(stopped) }
}

async fn listen(gateway: &Gateway, serve: Serve, json: bool) -> Done {
    let Some((host, port)) = serve.http else {
        return Ok(gateway.server().start_stdio().await?);
    };
    let mut http = HttpOptions::default();
    (http.host, http.port, http.token) = (host, port, secret(TOKEN)?);
    (http.allowed_hosts, http.allowed_origins) = (serve.allow_host, serve.allow_origin);
    (http.tls_cert, http.tls_key) = (serve.tls_cert, serve.tls_key);
    let url = gateway.server().start_http(http).await.map_err(|error| match error.message() {
        message if message.contains(" token ") => Failure::misuse(format_args!("{message} (set {TOKEN})")),
        message if message.contains("TLS") => Failure::Misuse(error),
        _ => error.into(),
    })?;
    if json {
        output::print(Object::new().text("url", url.as_str()).finish())?;
    } else {
        output::print(&url)?;
    }
    std::future::pending().await
}

fn secret(name: &str) -> Done<Option<String>> {
    let value = std::env::var_os(name).map(|value| value.into_string());
    value.transpose().map_err(|_| Failure::misuse(format_args!("{name} is not UTF-8")))
}

fn address(text: &str) -> Result<(Option<String>, u16), &'static str> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    let host = host.trim_start_matches('[').trim_end_matches(']');
    let port = port.parse().ok().filter(|_| !host.contains('/')).ok_or("expected PORT or HOST:PORT")?;
    Ok(((!host.is_empty()).then(|| host.to_owned()), port))
}
