//! Trading a refresh token for new tokens. It may be good for one use only, so the store is locked
//! and read again first: whoever comes second finds the new tokens there, and asks for nothing.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use super::Authorizer;
use crate::auth::endpoint::{Endpoint, Fault, FaultKind};
use crate::auth::fetch::Fetcher;
use crate::auth::login::Login;
use crate::auth::store::Logins;
use crate::auth::token::Grant;
use crate::auth::{failed, unattended};
use crate::link::Host;
use crate::{Level, Result};

/// How long the winner of a race for a refresh token gets to write to a store that has no lock.
const WINNER_WAIT: Duration = Duration::from_millis(500);

pub(super) enum Refresh {
    Done,
    /// `client_known`: the issuer found fault with the token alone, so the registration can be used again.
    Refused {
        client_known: bool,
    },
}

impl Refresh {
    fn refused(code: &str) -> Self {
        Self::Refused { client_known: code == "invalid_grant" }
    }
}

impl Authorizer {
    /// Runs to its end even if the caller gives up, since the issuer may have retired the old refresh token.
    pub(super) async fn refresh(
        self: &Arc<Self>,
        seen: Login,
        peer: Option<IpAddr>,
        host: &Host,
    ) -> Result<Refresh> {
        let (this, host) = (self.clone(), host.clone());
        let task = tokio::spawn(async move { this.refresh_alone(seen, peer, &host).await });
        task.await.unwrap_or_else(|error| Err(failed(format!("the refresh did not finish: {error}"))))
    }

    async fn refresh_alone(&self, seen: Login, peer: Option<IpAddr>, host: &Host) -> Result<Refresh> {
        let _lock = self.logins.lock().await?;
        let Some(stored) = self.stored(host).await? else {
            return Ok(Refresh::Refused { client_known: false });
        };
        if self.adopt(&stored, &seen)? {
            return Ok(Refresh::Done);
        }
        let token = match &seen.tokens.refresh {
            _ if self.is_unattended() => None,
            None => return Ok(Refresh::Refused { client_known: false }),
            Some(token) => match &*self.refused.lock() {
                Some((refused, code)) if refused == token => return Ok(Refresh::refused(code)),
                _ => Some(token),
            },
        };
        let fetcher = Fetcher::new(&self.server, peer, host).await?;
        let url = self.server.oauth.token_url.as_ref().unwrap_or(&seen.token_endpoint);
        let endpoint =
            Endpoint::new(&fetcher, fetcher.url("the token endpoint", url)?, &seen.issuer, &seen.client)
                .proving(seen.dpop_key.as_ref());
        let answer = match token {
            Some(token) => endpoint.tokens(Grant::Refresh(token), &seen.resource).await,
            None => unattended::tokens(&endpoint, &seen.resource, &seen.scopes).await,
        };
        let (error, is_final) = match answer {
            Ok(mut tokens) => {
                tokens.refresh = tokens.refresh.or_else(|| seen.tokens.refresh.clone());
                tokens.scopes = tokens.scopes.or_else(|| seen.tokens.scopes.clone());
                self.keep(&Login { tokens, ..seen }, host).await?;
                return Ok(Refresh::Done);
            }
            Err(Fault { kind: FaultKind::Refusal { is_final }, error }) => (error, is_final),
            // An outage says nothing about the login.
            Err(fault) => return Err(fault.error.context("cannot refresh the token")),
        };
        if matches!(self.logins, Logins::Host { .. }) {
            tokio::time::sleep(WINNER_WAIT).await;
            if let Some(stored) = self.stored(host).await?
                && self.adopt(&stored, &seen)?
            {
                return Ok(Refresh::Done);
            }
        }
        host.log(Level::Info, format_args!("the login has ended: {error}"));
        let code = error.oauth_code().unwrap_or_default();
        *self.refused.lock() = seen.tokens.refresh.filter(|_| is_final).map(|token| (token, code.to_owned()));
        Ok(Refresh::refused(code))
    }

    /// Takes the stored tokens if someone has replaced those that were `seen`.
    fn adopt(&self, stored: &Login, seen: &Login) -> Result<bool> {
        let replaced = stored.tokens != seen.tokens;
        if replaced {
            self.hold(stored, stored.tokens.renew_at())?;
        }
        Ok(replaced)
    }
}
