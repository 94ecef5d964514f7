//! One attempt to connect: opens the transport that the config names, and falls back where the
//! server turns out to need a fresh process or the other HTTP transport.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::Session;
use super::negotiate::{Negotiation, Opening, SILENCE};
use super::setup::{Detected, Setup};
use crate::error::Delivery;
use crate::tasks::Tasks;
use crate::transport::{Failure, LegacySse, Memory, Remote, Stdio, Streamable, Transport};
use crate::wire::code;
use crate::{Error, ErrorCode, HttpConfig, HttpTransport, Result, Revision, ServerConfig, StdioConfig};

pub(crate) async fn open(setup: &Arc<Setup>, tasks: &Tasks) -> Result<Arc<Session>> {
    let options = &setup.options;
    if options.is_off() {
        let message = format!("server {:?} is turned off (enabled is false)", options.name);
        return Err(Error::new(ErrorCode::ConfigError, message));
    }
    if options.per_user == Some(true) {
        let message = format!(
            "server {:?} has perUser, so it runs only for the users of a gateway: serve it over HTTP with \
             gateway.auth or gateway.users, or remove perUser",
            options.name
        );
        return Err(Error::new(ErrorCode::ConfigError, message));
    }
    // A failed attempt leaves nothing remembered, so the next one detects afresh.
    let detected = std::mem::take(&mut *setup.detected.lock());
    let mut attempt = Attempt { setup, tasks, detected, latest: None };
    let limit = options.connect_timeout.unwrap_or_else(|| options.request_timeout());
    let clock = setup.host.clock();
    let opened = tokio::select! {
        opened = attempt.run() => Some(opened),
        () = clock.sleep_until(clock.now().saturating_add(limit)) => None,
    };
    let error = match opened {
        Some(Ok(session)) => {
            *setup.detected.lock() = attempt.findings(&session);
            setup.known.lock().iter_mut().for_each(|known| known.failure = None);
            return Ok(session);
        }
        Some(Err(failure)) if failure.error.code() == ErrorCode::ConfigError => return Err(failure.error),
        Some(Err(failure)) => failure.error.with_code(ErrorCode::ConnectionFailed),
        None => {
            let message = format!("no handshake within {} ms (connectTimeout)", limit.as_millis());
            attempt.explain(Error::new(ErrorCode::Timeout, message).with_detail("limit", "connectTimeout"))
        }
    };
    let kind = if matches!(options.config, ServerConfig::Stdio(_)) { "spawn_failed" } else { "transport" };
    Err(error
        .context(format_args!("failed to connect to server {:?}", options.name))
        .with_detail("kind", kind))
}

struct Attempt<'a> {
    setup: &'a Arc<Setup>,
    tasks: &'a Tasks,
    detected: Detected,
    latest: Option<Arc<Session>>,
}

type Opened = Result<Arc<Session>, Failure>;

impl Attempt<'_> {
    async fn run(&mut self) -> Opened {
        let session = match self.reach().await {
            Err(failure) if self.detected.recalled.is_some() && suggests_upgrade(&failure) => {
                self.detected = Detected::default();
                self.reach().await
            }
            opened => opened,
        }?;
        if let Transport::Stdio(stdio) = &session.connection.transport {
            stdio.be_patient();
        }
        session.subscriptions.restore(&session).await;
        Ok(session)
    }

    fn reach(&mut self) -> BoxFuture<'_, Opened> {
        Box::pin(async move {
            let opening = match self.detected {
                Detected { recalled: Some(_), .. } => Opening::Recalled,
                Detected { handshake, .. } => handshake.map_or(Opening::Probe, Opening::Handshake),
            };
            match &self.setup.options.config {
                ServerConfig::Stdio(config) => self.stdio(config, opening).await,
                ServerConfig::Http(config) => self.http(config, opening).await,
                ServerConfig::Channel(connector) => {
                    let tasks = self.tasks.child();
                    self.over(Transport::Memory(Memory::open(connector, tasks.clone())?), tasks, opening)
                        .await
                }
                ServerConfig::Invalid(error) => Err(error.clone().into()),
            }
        })
    }

    /// What the next connection can go by.
    fn findings(&self, session: &Session) -> Detected {
        let terms = session.connection.terms();
        let handshake = terms.handshake_revision();
        // A new release of the server may speak both eras, which only a probe would show.
        let is_unchanged =
            self.detected.recalled.as_ref().is_none_or(|info| *info == terms.handshake.server_info);
        let may_skip = handshake.is_some() && is_unchanged && self.setup.options.protocol_version.is_none();
        Detected {
            handshake,
            legacy_sse: matches!(session.connection.transport, Transport::LegacySse(_)),
            skips_probe: self.detected.skips_probe && may_skip,
            recalled: None,
        }
    }

    async fn over(&mut self, transport: Transport, tasks: Tasks, opening: Opening) -> Opened {
        if let Some(failed) = &self.latest {
            failed.connection.tasks.stop.cancel();
        }
        let session = self.latest.insert(Session::start(transport, self.setup.clone(), tasks));
        let clock = self.setup.host.clock();
        let started = clock.now();
        let agreed = Box::pin(Negotiation(&session.connection).run(opening)).await;
        self.detected.skips_probe |=
            opening == Opening::Probe && clock.now().saturating_sub(started) >= SILENCE;
        agreed.map(|()| session.clone())
    }

    async fn stdio(&mut self, config: &StdioConfig, opening: Opening) -> Opened {
        let opened = self.spawn(config, opening).await;
        let probed = opening == Opening::Probe && self.setup.options.protocol_version.is_none();
        // Some servers exit on any request that precedes `initialize`.
        if opened.is_err()
            && probed
            && self.latest.as_ref().is_some_and(|session| session.connection.ended().is_some())
        {
            self.detected.skips_probe = true;
            return self.spawn(config, Opening::Handshake(Revision::LATEST_HANDSHAKE)).await;
        }
        opened
    }

    async fn spawn(&mut self, config: &StdioConfig, opening: Opening) -> Opened {
        let tasks = self.tasks.child();
        let stdio = Stdio::spawn(config, &self.setup.options, self.setup.host.clone(), tasks.clone())?;
        self.over(Transport::Stdio(stdio), tasks, opening).await
    }

    async fn http(&mut self, config: &HttpConfig, opening: Opening) -> Opened {
        let remote = Arc::new(Remote::new(config, self.setup.authorizer()?, self.setup.host.limits())?);
        let (sse_first, may_switch) = match config.transport {
            HttpTransport::Http => (false, false),
            HttpTransport::Sse => (true, false),
            HttpTransport::Auto => (self.detected.legacy_sse, true),
            HttpTransport::SseFirst => (true, true),
        };
        let first = match self.http_kind(&remote, sse_first, opening).await {
            Err(failure) if may_switch && suggests_other_transport(&failure, sse_first) => failure,
            opened => return opened,
        };
        self.http_kind(&remote, !sse_first, Opening::Probe).await.map_err(|second| {
            if second.has_status(&[401, 403]) {
                return second;
            }
            let other = if sse_first { "Streamable HTTP" } else { "legacy SSE" };
            let message = format!("{}; then as {other}: {}", first.error, second.error);
            first.error.with_message(message).into()
        })
    }

    async fn http_kind(&mut self, remote: &Arc<Remote>, legacy: bool, opening: Opening) -> Opened {
        let (tasks, remote) = (self.tasks.child(), remote.clone());
        if legacy {
            let sse = Box::pin(LegacySse::open(remote, &self.setup.host, tasks.clone())).await?;
            self.over(Transport::LegacySse(sse), tasks, Opening::Handshake(Revision::LATEST_HANDSHAKE)).await
        } else {
            self.over(Transport::Streamable(Streamable::new(remote)), tasks, opening).await
        }
    }

    fn explain(&self, error: Error) -> Error {
        let Some(session) = &self.latest else { return error };
        session.connection.with_stderr(session.connection.with_stray(error))
    }
}

/// Whether a server was reached, and took a handshake badly for some reason other than who we are.
fn suggests_upgrade(failure: &Failure) -> bool {
    !Delivery::NotSent.is_marked_on(&failure.error) && !failure.has_status(&[401, 403])
}

fn suggests_other_transport(failure: &Failure, tried_legacy: bool) -> bool {
    let stateless = matches!(
        failure.rpc_code(),
        Some(code::HEADER_MISMATCH | code::MISSING_CAPABILITY | code::UNSUPPORTED_VERSION)
    );
    if tried_legacy {
        failure.status.is_some() && !failure.has_status(&[401, 403])
    } else {
        failure.has_status(&[400, 404, 405]) && !stateless
    }
}
