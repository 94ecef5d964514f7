//! One client's token: which to send, and whose turn it is to get a better one.

mod refresh;
mod renew;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use http::HeaderValue;
use parking_lot::{Mutex, RwLock};

use super::login::{Login, Tokens, now};
use super::store::Logins;
use super::token::bearer;
use super::{Challenge, OAuthGrant, Server, failed, identity};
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
}

enum Held {
    /// The store has not been read.
    Unknown,
    Nothing,
    Token {
        header: HeaderValue,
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

    /// A digest that stands for the person whose token is held. A program that signs in as itself has none.
    pub(crate) fn identity(&self) -> Option<String> {
        match &*self.held.read() {
            Held::Token { identity, .. } if !self.is_unattended() => Some(identity.clone()),
            _ => None,
        }
    }

    /// The same for the login in the store.
    pub(crate) async fn stored_identity(&self, host: &Host) -> Result<Option<String>> {
        Ok(self
            .logins
            .load(host)
            .await?
            .filter(|_| !self.is_unattended())
            .map(|login| login.tokens.identity()))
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
        *self.held.write() = Held::Token { header: bearer(tokens)?, renew_at, identity: tokens.identity() };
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

    /// The token is held first, so that it serves until it expires even if the store fails.
    async fn keep(&self, login: &Login, host: &Host) -> Result<()> {
        self.hold(&login.tokens, login.tokens.renew_at())?;
        self.logins.save(login, host).await
    }

    fn is_unattended(&self) -> bool {
        self.server.oauth.grant == OAuthGrant::ClientCredentials
    }
}
