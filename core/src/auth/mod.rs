//! Signing in to remote servers with OAuth. A client does this by itself when a server demands it;
//! [`sign_in`] and [`sign_out`] manage the file store ahead of time, as a `login` command would.
//!
//! Depends on `link`, `options` and the transports' network settings.

mod authorizer;
mod challenge;
mod check;
mod discovery;
mod dpop;
mod endpoint;
mod fetch;
mod file;
mod identity;
mod keys;
mod login;
mod reach;
mod redirect;
mod revoke;
mod sign_in;
mod store;
mod token;
mod unattended;

use std::fmt::Display;
use std::sync::Arc;

use futures_util::FutureExt;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderValue, Method, StatusCode};

pub(crate) use self::authorizer::{Attempt, Authorizer, Effort};
pub(crate) use self::challenge::Challenge;
pub(crate) use self::discovery::RESOURCE as RESOURCE_METADATA;
use self::fetch::Fetcher;
use self::file::FileStore;
pub(crate) use self::keys::{KeySet, key_set};
use self::login::Login;
pub(crate) use self::reach::is_secure;
use self::sign_in::Flow;
use self::store::Logins;
use crate::link::Host;
pub use crate::options::{OAuthGrant, OAuthOptions, Store};
use crate::{ClientOptions, Error, ErrorCode, Handler, HttpConfig, RequestKind, Result, ServerConfig};

/// Signs in afresh and keeps the login in the file store, whatever `store` says.
/// `handler` is asked for [`RequestKind::SignIn`], unless the grant needs no person.
pub async fn sign_in(options: &ClientOptions, handler: Arc<dyn Handler>) -> Result<()> {
    let host = Host::new(options);
    host.set_handler(handler);
    host.add_handles(&[RequestKind::SignIn]);
    let signed_in = async {
        let server = Server::of(options)?;
        check::check(&server.oauth)?;
        let logins = Logins::File(FileStore::new(&server)?);
        // A file from a newer release is refused before anyone goes through a consent page.
        logins.load(&host).await?;
        let challenge = provoke_challenge(&server, &host).await?;
        let fetcher = Fetcher::new(&server, challenge.as_ref().and_then(|it| it.peer), &host).await?;
        let found = discovery::discover(&fetcher, challenge.as_ref(), None).await?;
        let scopes = found.scopes(&[], &server.oauth, challenge.as_ref());
        let login = Flow::new(&fetcher, &found, scopes, None)?.run().await?;
        let _lock = logins.lock().await?;
        logins.save(&login, &host).await
    };
    signed_in.await.map_err(|error| about(options, host.secrets().mask_error(error)))
}

/// What signing out came to.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum SignOut {
    /// There was no login.
    NotSignedIn,
    /// The login is removed, and the issuer has revoked it.
    Revoked,
    /// The login is removed. The issuer offers no revocation, or the file could not be read.
    Removed,
    /// The login is removed, but revoking it failed, so a copy of a token may still be good.
    NotRevoked(Error),
}

/// Removes a server's login from the file store, asks the issuer to revoke it, and says whether there was one.
pub async fn sign_out(options: &ClientOptions) -> Result<bool> {
    Ok(!matches!(sign_out_with_outcome(options).await?, SignOut::NotSignedIn))
}

/// Does what [`sign_out`] does, and also says what the issuer made of it.
pub async fn sign_out_with_outcome(options: &ClientOptions) -> Result<SignOut> {
    let host = Host::new(options);
    let fit_to_show = |error| about(options, host.secrets().mask_error(error));
    let server = Server::of(options).map_err(fit_to_show)?;
    let store = FileStore::new(&server).map_err(fit_to_show)?;
    let removed = store.remove(&host).await.map_err(fit_to_show)?;
    Ok(SignOut::revoke(&server, removed, &host).await.map_error(fit_to_show))
}

impl SignOut {
    /// Tells the issuer of a login that a store has `removed`.
    async fn revoke(server: &Server, removed: (bool, Option<Login>), host: &Host) -> Self {
        match removed {
            (false, _) => Self::NotSignedIn,
            (true, None) => Self::Removed,
            (true, Some(login)) => match revoke::revoke(server, &login, host).boxed().await {
                Ok(true) => Self::Revoked,
                Ok(false) => Self::Removed,
                Err(error) => Self::NotRevoked(error),
            },
        }
    }

    pub(crate) fn map_error(self, change: impl FnOnce(Error) -> Error) -> Self {
        if let Self::NotRevoked(error) = self { Self::NotRevoked(change(error)) } else { self }
    }
}

fn about(options: &ClientOptions, error: Error) -> Error {
    error.context(format_args!("server {:?}", options.name)).on_server(&options.name)
}

/// Sends a request with no token, to learn where the server keeps its metadata and which scopes it wants.
async fn provoke_challenge(server: &Server, host: &Host) -> Result<Option<Challenge>> {
    let mut headers = server.http.headers.to_headers()?;
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    let body = br#"{"jsonrpc":"2.0","id":0,"method":"tools/list"}"#.to_vec();
    let fetcher = Fetcher::new(server, None, host).await?;
    let mut response = fetcher.send(Method::POST, &server.http.url, &headers, Some(body)).await?;
    if matches!(response.status(), StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) {
        // A legacy SSE server takes only GET here.
        headers.remove(CONTENT_TYPE);
        response = fetcher.send(Method::GET, &server.http.url, &headers, None).await?;
    }
    Ok(Challenge::of(&response))
}

/// A server that OAuth applies to.
struct Server {
    http: HttpConfig,
    oauth: OAuthOptions,
}

impl Server {
    /// Fails with the reason why OAuth does not apply.
    fn of(options: &ClientOptions) -> Result<Self> {
        let http = match &options.config {
            ServerConfig::Http(http) => http,
            ServerConfig::Invalid(error) => return Err(error.clone()),
            _ => return Err(misconfigured("only a server with a url can be signed in to")),
        };
        let oauth = options.oauth.clone().unwrap_or_default();
        if oauth.enabled == Some(false) {
            return Err(misconfigured("oauth is turned off"));
        }
        let has_header = http.headers.0.keys().any(|name| name.eq_ignore_ascii_case("authorization"));
        if has_header || !http.url.username().is_empty() || http.url.password().is_some() {
            return Err(misconfigured("an Authorization header, or a user in the url, turns OAuth off"));
        }
        Ok(Self { http: http.clone(), oauth })
    }
}

fn failed(message: impl Display) -> Error {
    Error::new(ErrorCode::ConnectionFailed, message.to_string())
}

fn misconfigured(message: impl Display) -> Error {
    Error::new(ErrorCode::ConfigError, message.to_string())
}
