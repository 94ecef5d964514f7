//! Getting a better token when the server turns one down. The cheapest cure comes first:
//! a token that someone else got meanwhile, a refresh, a sign-in.

use std::sync::Arc;

use super::refresh::Refresh;
use super::{Attempt, Authorizer, Effort};
use crate::auth::discovery::{Found, discover, is_spelling_of};
use crate::auth::fetch::Fetcher;
use crate::auth::login::Login;
use crate::auth::sign_in::Flow;
use crate::auth::store::Logins;
use crate::auth::token::authorization;
use crate::auth::{Challenge, failed, misconfigured};
use crate::link::{Host, excerpt};
use crate::{Error, RequestKind, Result};

/// The refreshes and sign-ins that one request may cause.
const MAX_REFRESHES: usize = 2;
const MAX_SIGN_INS: usize = 3;

impl Authorizer {
    pub(super) async fn renew(
        self: &Arc<Self>,
        challenge: &Challenge,
        attempt: &mut Attempt,
        host: &Host,
    ) -> Result<()> {
        let stored = self.stored(host).await?;
        if let Some(login) = &stored
            && attempt.sent != Some(authorization(&login.tokens)?)
            && (!challenge.step_up || login.allows(&challenge.scopes))
        {
            return self.hold(login, login.tokens.renew_at());
        }
        if challenge.step_up && stored.as_ref().is_some_and(|login| login.allows(&challenge.scopes)) {
            return Err(failed("the server wants more scope, but names none that the token lacks"));
        }
        let can_sign_in =
            self.is_unattended() || attempt.effort == Effort::SignIn && host.handles(RequestKind::SignIn);
        let can_refresh = !challenge.step_up
            && attempt.refreshes < MAX_REFRESHES
            && stored.as_ref().is_some_and(|login| login.tokens.refresh.is_some());
        if !can_sign_in && !can_refresh {
            return Err(self.sign_in_required(challenge, host));
        }

        let fetcher = Fetcher::new(&self.server, challenge.peer, host).await?;
        let found = discover(&fetcher, Some(challenge), stored.as_ref().map(|login| &*login.issuer)).await?;
        let stored = self.still_bound(stored, &found, &fetcher)?;
        let mut client_known = challenge.step_up;
        if let Some(login) = stored.as_ref().filter(|_| can_refresh) {
            attempt.refreshes += 1;
            let mut login = Login { token_endpoint: found.issuer.token_endpoint.clone(), ..login.clone() };
            if login.dpop_key.is_none() {
                login.dpop_key = found.new_dpop_key()?;
            }
            match self.refresh(login, challenge.peer, host).await? {
                Refresh::Done => return Ok(()),
                Refresh::Refused { client_known: known } => client_known = known,
            }
        }
        if !can_sign_in {
            return Err(self.sign_in_required(challenge, host));
        }

        let earlier = stored.as_ref().map(|login| &*login.scopes).unwrap_or_default();
        let scopes = found.scopes(earlier, &self.server.oauth, Some(challenge));
        self.sign_in(Flow::new(&fetcher, &found, scopes, stored.filter(|_| client_known))?, attempt).await
    }

    async fn sign_in(&self, flow: Flow<'_>, attempt: &mut Attempt) -> Result<()> {
        let (host, issuer) = (flow.fetcher.host, &flow.found.issuer.id);
        let repeats = |(earlier, asked): &(String, Vec<String>)| {
            earlier == issuer && flow.scopes.iter().all(|scope| asked.contains(scope))
        };
        if attempt.sign_ins.len() >= MAX_SIGN_INS || attempt.sign_ins.iter().any(repeats) {
            return Err(failed("the server turned down the token of a sign-in that had just succeeded"));
        }
        let login = flow.run().await?;
        attempt.sign_ins.push((login.issuer.clone(), login.scopes.clone()));
        let _lock = self.logins.lock().await?;
        self.keep(&login, host).await
    }

    /// A login is shown only to the issuer that made it, and used only for its resource.
    fn still_bound(
        &self,
        stored: Option<Login>,
        found: &Found,
        fetcher: &Fetcher<'_>,
    ) -> Result<Option<Login>> {
        let oauth = &self.server.oauth;
        match stored {
            Some(login) if is_spelling_of(&login.issuer, &found.issuer.id) => {
                Ok(Some(login).filter(|login| login.resource == found.resource))
            }
            Some(login) if oauth.client_id.is_some() && oauth.issuer.is_none() => {
                let (old, new) = (fetcher.quote(&login.issuer), fetcher.quote(&found.issuer.id));
                Err(misconfigured(format!(
                    "oauth.clientId belongs to the issuer {old}, but the server now names {new}; \
                     if the client is registered there too, set oauth.issuer"
                )))
            }
            _ => Ok(None),
        }
    }

    fn sign_in_required(&self, challenge: &Challenge, host: &Host) -> Error {
        let name = &*host.source().name;
        // A server given as a bare URL is named after its host, which `login` would not know.
        let command = if self.server.http.url.host_str() == Some(name) {
            "run `indusagi-mcp login` with the server's URL".to_owned()
        } else {
            format!("run `indusagi-mcp login {name}`")
        };
        let advice = match self.logins {
            _ if challenge.step_up => format!(
                "the login lacks the scope {:?}: pass an onSignIn handler, or add it to oauth.scopes and {command}",
                excerpt(challenge.scopes.join(" ").as_bytes(), host.secrets())
            ),
            Logins::File(_) => format!("to sign in, {command} or pass an onSignIn handler"),
            _ => {
                format!("to sign in, pass an onSignIn handler, or {command} and set oauth.store to \"file\"")
            }
        };
        failed(advice + "; a server that takes a key needs it in headers")
            .with_detail("signInRequired", &true)
    }
}
