//! Finds out which revision a server speaks, and agrees on terms with it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use tokio::time::timeout;

use super::call::{Call, Outbound};
use super::connection::Connection;
use super::terms::{Terms, capabilities, client_info};
use crate::error::Delivery;
use crate::json::Object;
use crate::transport::Failure;
use crate::wire::{Era, code, encode};
use crate::{Error, ErrorCode, Json, Revision};

/// After this long without an answer to the probe, the server is old or slow, and both are tried.
pub(super) const SILENCE: Duration = Duration::from_secs(3);
/// Over HTTP an old server refuses the probe at once, so silence nearly always means a slow one.
const HTTP_SILENCE: Duration = Duration::from_secs(10);

/// How to open a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Opening {
    Probe,
    /// With `initialize`, offering this revision.
    Handshake(Revision),
    /// With `initialize`, because that is what an earlier program found the server to need.
    Recalled,
}

pub(super) struct Negotiation<'a>(pub &'a Arc<Connection>);

impl Negotiation<'_> {
    pub(super) async fn run(&self, opening: Opening) -> Result<(), Failure> {
        let terms = match (self.0.setup.options.protocol_version, opening) {
            (Some(pinned), _) => self.insist_on(pinned).await?,
            (None, Opening::Probe) => self.detect().await?,
            (None, Opening::Handshake(revision)) => self.shake_hands(revision).await?,
            (None, Opening::Recalled) => self.confirm().await?,
        };
        self.0.adopt(terms);
        Ok(())
    }

    async fn insist_on(&self, pinned: Revision) -> Result<Arc<Terms>, Failure> {
        let unspoken = |why: String| {
            Error::new(ErrorCode::ProtocolError, format!("protocolVersion is {pinned}, but the server {why}"))
        };
        let terms = match pinned.era() {
            Era::Stateless => self.discover().await?.ok_or_else(|| unspoken("does not speak it".into()))?,
            Era::Handshake => self.initialize(pinned).await.map_err(|mut failure| {
                if failure.rpc.is_some() {
                    failure.error =
                        failure.error.context(format_args!("initialize at protocolVersion {pinned}"));
                }
                failure
            })?,
        };
        if terms.revision() == pinned {
            Ok(terms)
        } else {
            Err(unspoken(format!("offers {}", terms.revision())).into())
        }
    }

    async fn detect(&self) -> Result<Arc<Terms>, Failure> {
        let mut probe = pin!(self.discover());
        let clock = self.0.host().clock();
        tokio::select! {
            verdict = &mut probe => return match verdict? {
                Some(terms) => Ok(terms),
                None => self.shake_hands(Revision::LATEST_HANDSHAKE).await,
            },
            () = clock.sleep_until(clock.now() + self.patience()) => {}
        }
        // A slow starter reads both. If it accepts both, `initialize` came last and has fixed its era.
        let mut handshake = pin!(self.shake_hands(Revision::LATEST_HANDSHAKE));
        tokio::select! {
            biased;
            agreed = &mut handshake => match agreed {
                Ok(terms) => Ok(terms),
                Err(failure) => timeout(SILENCE, probe).await.ok().and_then(|verdict| verdict.ok()?).ok_or(failure),
            },
            verdict = &mut probe => match verdict? {
                Some(terms) => Ok(timeout(SILENCE, handshake).await.ok().and_then(Result::ok).unwrap_or(terms)),
                None => handshake.await,
            },
        }
    }

    /// The handshake, and late in the day the probe: a server that was upgraded may ignore `initialize`.
    async fn confirm(&self) -> Result<Arc<Terms>, Failure> {
        let clock = self.0.host().clock();
        let late_probe = async {
            clock.sleep_until(clock.now().saturating_add(self.half_time())).await;
            self.discover().await
        };
        tokio::select! {
            biased;
            agreed = self.shake_hands(Revision::LATEST_HANDSHAKE) => agreed,
            Ok(Some(terms)) = late_probe => Ok(terms),
        }
    }

    /// How long the probe is left alone. Half of `connectTimeout` stays for the handshake.
    fn patience(&self) -> Duration {
        self.0.transport.streamable().map_or(SILENCE, |_| self.half_time().clamp(SILENCE, HTTP_SILENCE))
    }

    fn half_time(&self) -> Duration {
        let options = &self.0.setup.options;
        options.connect_timeout.unwrap_or_else(|| options.request_timeout()) / 2
    }

    /// `None` for a server of the handshake era.
    async fn discover(&self) -> Result<Option<Arc<Terms>>, Failure> {
        let proposed = Terms::proposed(Revision::LATEST, self.0.transport.name());
        let (params, call) = (Json::empty_object(), Call::unlimited(&self.0.setup));
        let request = Outbound::new("server/discover", &params);
        let lists_ours =
            |versions: &[String]| versions.iter().any(|version| version == Revision::LATEST.as_str());

        let mut outcome = self.0.exchange(&proposed, &request, &call).await;
        if outcome.as_ref().is_err_and(|failure| lists_ours(&supported(failure))) {
            outcome = self.0.exchange(&proposed, &request, &call).await;
        }
        let failure = match outcome {
            Ok((reply, _)) => {
                let versions: Vec<String> = reply
                    .body
                    .get("supportedVersions")
                    .and_then(|list| list.decode().ok())
                    .unwrap_or_default();
                let terms =
                    || Arc::new(Terms::agreed(Revision::LATEST, self.0.transport.name(), &reply.body, None));
                return Ok(lists_ours(&versions).then(terms));
            }
            Err(failure) => failure,
        };
        let versions = supported(&failure);
        let only_newer = !versions.is_empty()
            && versions.iter().all(|version| version.as_str() > Revision::LATEST_HANDSHAKE.as_str());
        let answered = failure.rpc.is_some()
            || failure.status.is_some()
            || Delivery::Unknown.is_marked_on(&failure.error);
        if only_newer {
            Err(failure.error.context(format_args!("the server speaks only {}", versions.join(", "))).into())
        } else if answered && self.0.ended().is_none() && !failure.has_status(&[401, 403]) {
            Ok(None)
        } else {
            Err(failure)
        }
    }

    async fn shake_hands(&self, offer: Revision) -> Result<Arc<Terms>, Failure> {
        let failure = match self.initialize(offer).await {
            Ok(terms) => return Ok(terms),
            Err(failure) if failure.rpc.is_some() || failure.has_status(&[400]) => failure,
            Err(failure) => return Err(failure),
        };
        // Servers that refuse a version, instead of offering theirs, list theirs in no agreed place.
        let said = format!("{} {}", failure.error, failure.error.details().map_or("", Json::as_str));
        let older =
            Revision::ALL.into_iter().rfind(|revision| *revision < offer && said.contains(revision.as_str()));
        match older {
            Some(older) => self.initialize(older).await,
            None if failure.rpc_code() == Some(code::UNSUPPORTED_VERSION) => {
                self.discover().await?.ok_or(failure)
            }
            None => Err(failure),
        }
    }

    pub(super) async fn initialize(&self, offer: Revision) -> Result<Arc<Terms>, Failure> {
        let declared = capabilities(&self.0.setup, offer);
        let params = Object::new()
            .value("protocolVersion", &offer)
            .raw("capabilities", &declared)
            .raw("clientInfo", &client_info(&self.0.setup))
            .finish();
        let proposed = Terms::proposed(offer, self.0.transport.name());
        let (reply, session) = self
            .0
            .exchange(&proposed, &Outbound::new("initialize", &params), &Call::unlimited(&self.0.setup))
            .await?;
        let version = reply.body.get("protocolVersion").unwrap_or_default();
        let Some(revision) =
            version.decode::<Revision>().ok().filter(|revision| revision.era() == Era::Handshake)
        else {
            let version = crate::link::excerpt(version.as_str().as_bytes(), self.0.host().secrets());
            let message = format!(
                "the server answered initialize with protocol version {version}, which this client does not speak"
            );
            return Err(Error::new(ErrorCode::ProtocolError, message).into());
        };
        let terms = Arc::new(Terms {
            declared,
            ..Terms::agreed(revision, self.0.transport.name(), &reply.body, session)
        });
        let initialized = encode::notification("notifications/initialized", &Json::empty_object());
        self.0.adopt(terms.clone());
        self.0.send(initialized, HeaderMap::new()).await?;
        Ok(terms)
    }
}

/// The versions that an unsupported-version error lists.
fn supported(failure: &Failure) -> Vec<String> {
    let error = failure.rpc.as_ref().filter(|error| error.code == code::UNSUPPORTED_VERSION);
    error.and_then(|error| error.data.as_ref()?.get("supported")?.decode().ok()).unwrap_or_default()
}
