//! Trading a refresh token for new tokens. It may be good for one use only, so the store is locked
//! and read again first: whoever comes second finds the new tokens there, and asks for nothing.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use super::Authorizer;
use crate::auth::failed;
use crate::auth::fetch::Fetcher;
use crate::auth::login::Login;
use crate::auth::store::Logins;
use crate::auth::token::{Grant, TokenEndpoint};
use crate::link::Host;
use crate::{Level, Result};

/// How long the winner of a race for a refresh token gets to write to a store that has no lock.
const WINNER_WAIT: Duration = Duration::from_millis(500);
/// The token endpoint's errors that no second try will cure (RFC 6749, 5.2).
const FINAL_REFUSALS: [&str; 6] = [
    "invalid_grant",
    "invalid_client",
    "invalid_request",
    "invalid_scope",
    "unauthorized_client",
    "unsupported_grant_type",
];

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
        let Some(stored) = self.logins.load(host).await? else {
            return Ok(Refresh::Refused { client_known: false });
        };
        if self.adopt(&stored, &seen)? {
            return Ok(Refresh::Done);
        }
        let grant = match &seen.tokens.refresh {
            _ if self.is_unattended() => Grant::ClientCredentials(&seen.scopes),
            None => return Ok(Refresh::Refused { client_known: false }),
            Some(token) => match &*self.refused.lock() {
                Some((refused, code)) if refused == token => return Ok(Refresh::refused(code)),
                _ => Grant::Refresh(token),
            },
        };
        let fetcher = Fetcher::new(&self.server, peer, host).await?;
        let url = fetcher.url("the token endpoint", &seen.token_endpoint)?;
        let Login { issuer, resource, client, .. } = &seen;
        let error =
            match (TokenEndpoint { fetcher: &fetcher, url, issuer, resource, client }).request(grant).await {
                Ok(mut tokens) => {
                    tokens.refresh = tokens.refresh.or_else(|| seen.tokens.refresh.clone());
                    tokens.scopes = tokens.scopes.or_else(|| seen.tokens.scopes.clone());
                    self.keep(&Login { tokens, ..seen }, host).await?;
                    return Ok(Refresh::Done);
                }
                Err(error) => error,
            };
        // An outage says nothing about the login.
        let Some(code) = error.oauth_code().filter(|code| FINAL_REFUSALS.contains(code)) else {
            return Err(error.context("cannot refresh the token"));
        };
        if matches!(self.logins, Logins::Host { .. }) {
            tokio::time::sleep(WINNER_WAIT).await;
            if let Some(stored) = self.logins.load(host).await?
                && self.adopt(&stored, &seen)?
            {
                return Ok(Refresh::Done);
            }
        }
        host.log(Level::Info, format_args!("the login has ended: {error}"));
        let refused = Refresh::refused(code);
        *self.refused.lock() = seen.tokens.refresh.map(|token| (token, code.to_owned()));
        Ok(refused)
    }

    /// Takes the stored tokens if someone has replaced those that were `seen`.
    fn adopt(&self, stored: &Login, seen: &Login) -> Result<bool> {
        let replaced = stored.tokens != seen.tokens;
        if replaced {
            self.hold(&stored.tokens, stored.tokens.renew_at())?;
        }
        Ok(replaced)
    }
}
