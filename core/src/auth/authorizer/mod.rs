//! One client's token: which to send, and whose turn it is to get a better one.

mod refresh;
mod renew;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use http::{HeaderMap, HeaderValue, Method};
use parking_lot::{Mutex, RwLock};
use url::Url;

use super::check::check;
use super::dpop::{Nonce, Prover};
use super::login::{Login, now};
use super::store::Logins;
use super::token::authorization;
use super::{Challenge, OAuthGrant, Server, SignOut, failed};
use crate::link::Host;
use crate::{ClientOptions, Error, Level, Result};

/// Times that one request is sent again.
const MAX_ROUNDS: usize = 8;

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
    /// The server's, which outlasts a token.
    nonce: Nonce,
}

enum Held {
    /// The store has not been read.
    Unknown,
    Nothing,
    Token {
        header: HeaderValue,
        prover: Option<Arc<Prover>>,
        renew_at: Option<u64>,
        identity: String,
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
    prover: Option<Arc<Prover>>,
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

    /// The `DPoP` header if the token needs one. Each request gets its own, after a redirect too.
    pub(crate) fn proof(&self, method: &Method, url: &Url) -> Result<HeaderMap> {
        self.prover.as_ref().map_or(Ok(HeaderMap::new()), |prover| prover.proof(method, url, now()))
    }

    /// Takes from a response's headers what later proofs need.
    pub(crate) fn note(&self, headers: &HeaderMap) {
        if let Some(prover) = &self.prover {
            prover.note(headers);
        }
    }
}

impl Authorizer {
    /// `None` if OAuth does not apply to this server.
    pub(crate) fn new(options: &ClientOptions, host: &Host) -> Result<Option<Arc<Self>>> {
        let Ok(server) = Server::of(options) else { return Ok(None) };
        check(&server.oauth)?;
        let logins = Logins::new(&server, host)?;
        let held = if matches!(logins, Logins::Memory { .. }) { Held::Nothing } else { Held::Unknown };
        Ok(Some(Arc::new(Self {
            server,
            logins,
            held: held.into(),
            turn: None.into(),
            failures: 0.into(),
            refused: None.into(),
            nonce: Nonce::default(),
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
        (attempt.sent, attempt.prover) = self.current();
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
        if challenge.needs_nonce && attempt.prover.is_some() {
            let may_repeat = attempt.rounds <= MAX_ROUNDS;
            return may_repeat.then_some(()).ok_or_else(|| failed("the server turned down every DPoP nonce"));
        }
        if attempt.rounds > MAX_ROUNDS || attempt.effort == Effort::Nothing {
            return Err(failed("the server turned down every token"));
        }
        let mut turn = self.turn.lock().await;
        if self.current().0 != attempt.sent {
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

    /// Forgets the login, in the store too, and asks its issuer to revoke it.
    pub(crate) async fn sign_out(&self, host: &Host) -> Result<SignOut> {
        let turn = self.turn.lock().await;
        let removed = self.logins.remove(host).await?;
        *self.held.write() = Held::Nothing;
        drop(turn);
        Ok(SignOut::revoke(&self.server, removed, host).await)
    }

    /// A digest that stands for the person whose token is held. A client that signs in as itself has none.
    pub(crate) fn identity(&self) -> Option<String> {
        match &*self.held.read() {
            Held::Token { identity, .. } if !self.is_client_alone() => Some(identity.clone()),
            _ => None,
        }
    }

    /// The same for the login in the store.
    pub(crate) async fn stored_identity(&self, host: &Host) -> Result<Option<String>> {
        Ok(self.stored(host).await?.filter(|_| !self.is_client_alone()).map(|login| login.tokens.identity()))
    }

    /// The login in the store, unless the user insists on DPoP and it was made without.
    async fn stored(&self, host: &Host) -> Result<Option<Login>> {
        let login = self.logins.load(host).await?;
        Ok(login.filter(|login| login.tokens.bound || self.server.oauth.dpop != Some(true)))
    }

    fn current(&self) -> (Option<HeaderValue>, Option<Arc<Prover>>) {
        match &*self.held.read() {
            Held::Token { header, prover, .. } => (Some(header.clone()), prover.clone()),
            Held::Unknown | Held::Nothing => (None, None),
        }
    }

    fn is_stale(&self) -> bool {
        match &*self.held.read() {
            Held::Unknown => true,
            Held::Nothing => false,
            Held::Token { renew_at, .. } => renew_at.is_some_and(|time| time <= now()),
        }
    }

    fn hold(&self, login: &Login, renew_at: Option<u64>) -> Result<()> {
        let tokens = &login.tokens;
        let key = login.dpop_key.as_ref().filter(|_| tokens.bound);
        let prover = key.map(|key| Arc::new(Prover::for_server(key, &tokens.access, self.nonce.clone())));
        *self.held.write() =
            Held::Token { header: authorization(tokens)?, prover, renew_at, identity: tokens.identity() };
        Ok(())
    }

    /// Reads the store, and refreshes a token that is about to expire. If that fails the old token is
    /// sent after all, and the server decides.
    async fn prepare(self: &Arc<Self>, host: &Host) -> Result<()> {
        let _turn = self.turn.lock().await;
        if !self.is_stale() {
            return Ok(());
        }
        let Some(login) = self.stored(host).await? else {
            *self.held.write() = Held::Nothing;
            return Ok(());
        };
        if !login.tokens.are_due() {
            return self.hold(&login, login.tokens.renew_at());
        }
        self.hold(&login, None)?;
        if let Err(error) = self.refresh(login, None, host).await {
            host.log(Level::Warning, format_args!("could not refresh the token before it expires: {error}"));
        }
        Ok(())
    }

    /// The token is held first, so that it serves until it expires even if the store fails.
    async fn keep(&self, login: &Login, host: &Host) -> Result<()> {
        self.hold(login, login.tokens.renew_at())?;
        self.logins.save(login, host).await
    }

    fn is_unattended(&self) -> bool {
        !self.server.oauth.grant.needs_person()
    }

    fn is_client_alone(&self) -> bool {
        self.server.oauth.grant == OAuthGrant::ClientCredentials
    }
}
