//! One client's token: which to send, and how to get a better one when the server turns it down.
//! The cheapest cure comes first: a token that someone else got meanwhile, a refresh, a sign-in.

mod refresh;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use http::HeaderValue;
use indexmap::IndexSet;
use parking_lot::{Mutex, RwLock};

use self::refresh::Refresh;
use super::discovery::{Found, discover};
use super::fetch::Fetcher;
use super::login::{Login, Tokens, now};
use super::sign_in::Flow;
use super::store::Logins;
use super::token::bearer;
use super::{Challenge, OAuthGrant, Server, failed, identity, misconfigured};
use crate::host::Host;
use crate::{ClientOptions, Error, Level, RequestKind, Result};

/// For one request: times that it is sent again, and the refreshes and sign-ins that it may cause.
const MAX_ROUNDS: usize = 8;
const MAX_REFRESHES: usize = 2;
const MAX_SIGN_INS: usize = 3;

pub(crate) struct Authorizer {
    server: Server,
    logins: Logins,
    held: RwLock<Held>,
    /// Held by whoever is getting a token. It keeps the last failure, which requests that were
    /// already out share instead of each asking a person again.
    turn: tokio::sync::Mutex<Option<Error>>,
    failures: AtomicU64,
    /// A refresh token that the issuer refused, with its error code, so that it is not sent again.
    refused: Mutex<Option<(String, String)>>,
}

enum Held {
    /// The store has not been read.
    Unknown,
    Nothing,
    Token {
        header: HeaderValue,
        renew_at: Option<u64>,
    },
}

/// The most that may be done to get a token for one request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Effort {
    /// The program may be about to exit, and a refresh that is cut short can lose the login.
    #[default]
    Nothing,
    /// Nobody is waiting for the request, so nobody is asked.
    Refresh,
    SignIn,
}

/// What has been tried for one request.
#[derive(Default)]
pub(crate) struct Attempt {
    effort: Effort,
    sent: Option<HeaderValue>,
    failures_before: u64,
    rounds: usize,
    refreshes: usize,
    /// The issuer and scopes of each sign-in.
    sign_ins: Vec<(String, Vec<String>)>,
}

impl Attempt {
    pub(crate) fn new(effort: Effort) -> Self {
        Self { effort, ..Self::default() }
    }
}

impl Authorizer {
    /// `None` if OAuth does not apply to this server.
    pub(crate) fn new(options: &ClientOptions, host: &Host) -> Result<Option<Arc<Self>>> {
        let Ok(server) = Server::of(options) else { return Ok(None) };
        identity::check(&server.oauth)?;
        let logins = Logins::new(&server, host)?;
        let held = if matches!(logins, Logins::Memory { .. }) { Held::Nothing } else { Held::Unknown };
        Ok(Some(Arc::new(Self {
            server,
            logins,
            held: held.into(),
            turn: None.into(),
            failures: 0.into(),
            refused: None.into(),
        })))
    }

    /// The `Authorization` header for the next try of a request.
    pub(crate) async fn header(
        self: &Arc<Self>,
        attempt: &mut Attempt,
        host: &Host,
    ) -> Result<Option<HeaderValue>> {
        if attempt.rounds == 0 && attempt.effort != Effort::Nothing && self.is_stale() {
            Box::pin(self.prepare(host)).await?;
        }
        attempt.failures_before = self.failures.load(Ordering::Relaxed);
        attempt.sent = self.current();
        Ok(attempt.sent.clone())
    }

    /// Returns once the request is worth sending again.
    pub(crate) async fn answer(
        self: &Arc<Self>,
        challenge: Challenge,
        attempt: &mut Attempt,
        host: &Host,
    ) -> Result<()> {
        attempt.rounds += 1;
        if attempt.rounds > MAX_ROUNDS || attempt.effort == Effort::Nothing {
            return Err(failed("the server turned down every token"));
        }
        let mut turn = self.turn.lock().await;
        if self.current() != attempt.sent {
            return Ok(());
        }
        if let Some(error) = &*turn
            && self.failures.load(Ordering::Relaxed) != attempt.failures_before
        {
            return Err(error.clone());
        }
        let renewed = self.renew(&challenge, attempt, host).await;
        if let (Err(error), Effort::SignIn) = (&renewed, attempt.effort) {
            *turn = Some(error.clone());
            self.failures.fetch_add(1, Ordering::Relaxed);
        }
        renewed
    }

    fn current(&self) -> Option<HeaderValue> {
        match &*self.held.read() {
            Held::Token { header, .. } => Some(header.clone()),
            Held::Unknown | Held::Nothing => None,
        }
    }

    fn is_stale(&self) -> bool {
        match &*self.held.read() {
            Held::Unknown => true,
            Held::Nothing => false,
            Held::Token { renew_at, .. } => renew_at.is_some_and(|time| time <= now()),
        }
    }

    fn hold(&self, tokens: &Tokens, renew_at: Option<u64>) -> Result<()> {
        *self.held.write() = Held::Token { header: bearer(tokens)?, renew_at };
        Ok(())
    }

    /// Reads the store, and refreshes a token that is about to expire. If that fails the old token is
    /// sent after all, and the server decides.
    async fn prepare(self: &Arc<Self>, host: &Host) -> Result<()> {
        let _turn = self.turn.lock().await;
        if !self.is_stale() {
            return Ok(());
        }
        let Some(login) = self.logins.load(host).await? else {
            *self.held.write() = Held::Nothing;
            return Ok(());
        };
        if !login.tokens.are_due() {
            return self.hold(&login.tokens, login.tokens.renew_at());
        }
        self.hold(&login.tokens, None)?;
        if let Err(error) = self.refresh(login, None, host).await {
            host.log(Level::Warning, format_args!("could not refresh the token before it expires: {error}"));
        }
        Ok(())
    }

    async fn renew(
        self: &Arc<Self>,
        challenge: &Challenge,
        attempt: &mut Attempt,
        host: &Host,
    ) -> Result<()> {
        let stored = self.logins.load(host).await?;
        if let Some(login) = &stored
            && attempt.sent != Some(bearer(&login.tokens)?)
            && (!challenge.step_up || login.allows(&challenge.scopes))
        {
            return self.hold(&login.tokens, login.tokens.renew_at());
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
            let login = Login { token_endpoint: found.issuer.token_endpoint.clone(), ..login.clone() };
            match self.refresh(login, challenge.peer, host).await? {
                Refresh::Done => return Ok(()),
                Refresh::Refused { client_known: known } => client_known = known,
            }
        }
        if !can_sign_in {
            return Err(self.sign_in_required(challenge, host));
        }

        let mut scopes: IndexSet<_> = stored.iter().flat_map(|login| login.scopes.clone()).collect();
        if scopes.is_empty() {
            scopes.extend(found.first_scopes(&self.server.oauth, Some(challenge)));
        }
        if challenge.step_up || self.server.oauth.scopes.is_empty() {
            scopes.extend(challenge.scopes.iter().cloned());
        }
        let registered = stored.map(|login| login.client).filter(|_| client_known);
        self.sign_in(
            Flow { fetcher: &fetcher, found: &found, scopes: Vec::from_iter(scopes), registered },
            attempt,
        )
        .await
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
            Some(login) if login.issuer == found.issuer.id => {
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

    /// The token is held first, so that it serves until it expires even if the store fails.
    async fn keep(&self, login: &Login, host: &Host) -> Result<()> {
        self.hold(&login.tokens, login.tokens.renew_at())?;
        self.logins.save(login, host).await
    }

    fn is_unattended(&self) -> bool {
        self.server.oauth.grant == OAuthGrant::ClientCredentials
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
                crate::host::excerpt(challenge.scopes.join(" ").as_bytes(), host.secrets())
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

impl fmt::Debug for Authorizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Authorizer").field(&self.server).finish()
    }
}
