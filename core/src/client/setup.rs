//! What a client keeps from one connection to the next.

use std::sync::Arc;

use indexmap::IndexSet;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::auth::Authorizer;
use crate::json::Object;
use crate::link::Host;
use crate::{ClientOptions, Json, Level, RequestKind, Revision, Root};

const TASKS: &str = r#"{"io.modelcontextprotocol/tasks":{}}"#;
const OWN_INFO: &str = concat!(r#"{"name":"indusagi-mcp","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);

pub(super) struct Setup {
    pub options: ClientOptions,
    pub host: Host,
    pub roots: Mutex<Option<Vec<Root>>>,
    /// The URIs of subscribed resources.
    pub subscriptions: Mutex<IndexSet<String>>,
    pub detected: Mutex<Detected>,
    /// Made at the first connection over HTTP. `None` if OAuth does not apply.
    pub authorizer: OnceCell<Option<Arc<Authorizer>>>,
}

/// What the last connection found out, so that the next need not probe.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Detected {
    pub handshake: Option<Revision>,
    pub legacy_sse: bool,
}

impl Setup {
    pub(super) fn new(options: ClientOptions) -> Self {
        Self {
            host: Host::new(&options),
            roots: options.roots.clone().into(),
            subscriptions: Mutex::default(),
            detected: Mutex::default(),
            authorizer: OnceCell::new(),
            options,
        }
    }

    pub(super) fn client_info(&self) -> Json {
        self.options.client_info.clone().unwrap_or(Json::from_static(OWN_INFO))
    }

    /// Only what has a handler is declared.
    pub(super) fn capabilities(&self, revision: Revision) -> Json {
        let stateless = revision > Revision::LATEST_HANDSHAKE;
        let declare = |kind, extra, plain, extended| {
            let extended_too = self.host.handles(extra) && revision >= Revision::V2025_11_25;
            self.host.handles(kind).then(|| Json::from_static(if extended_too { extended } else { plain }))
        };
        let elicitation =
            declare(RequestKind::Elicitation, RequestKind::UrlElicitation, "{}", r#"{"form":{},"url":{}}"#);
        let sampling = declare(RequestKind::Sampling, RequestKind::SamplingTools, "{}", r#"{"tools":{}}"#);
        let roots = Json::from_static(if stateless { "{}" } else { r#"{"listChanged":true}"# });
        Object::new()
            .optional("elicitation", elicitation.as_ref())
            .optional("sampling", sampling.as_ref())
            .optional("roots", self.roots.lock().is_some().then_some(&roots))
            .optional("extensions", stateless.then_some(&Json::from_static(TASKS)))
            .finish()
    }

    /// The level to ask the server for, if anyone would read its messages.
    pub(super) fn log_level(&self) -> Option<Level> {
        let wanted = self.options.log_level.or(self.host.is_verbose().then_some(Level::Debug));
        wanted.filter(|_| self.options.enable_server_logs != Some(false))
    }
}
