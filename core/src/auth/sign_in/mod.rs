//! Getting a new login, by the grant that the options name. What the two ways for a person share is here.

mod browser;
mod device;

use std::time::Duration;

use url::Url;

use super::discovery::Found;
use super::dpop::Key;
use super::endpoint::Endpoint;
use super::fetch::Fetcher;
use super::login::{Identity, Login, Tokens};
use super::{OAuthGrant, failed, identity, unattended};
use crate::json::Object;
use crate::{Error, ErrorCode, Json, Request, RequestKind, Result};

const DEFAULT_LIMIT: Duration = Duration::from_secs(300);
const OFFLINE: &str = "offline_access";

pub(super) struct Flow<'a> {
    pub fetcher: &'a Fetcher<'a>,
    pub found: &'a Found,
    pub scopes: Vec<String>,
    /// The login before this one, if the issuer is known still to honour its client.
    earlier: Option<Login>,
    token_url: Url,
    dpop_key: Option<Key>,
}

impl<'a> Flow<'a> {
    pub(super) fn new(
        fetcher: &'a Fetcher<'a>,
        found: &'a Found,
        mut scopes: Vec<String>,
        earlier: Option<Login>,
    ) -> Result<Self> {
        // Asking for nothing else would displace the issuer's default scopes.
        let offline = OFFLINE.to_owned();
        let can_stay = fetcher.server.oauth.grant.needs_person() && found.issuer.scopes.contains(&offline);
        if can_stay && !scopes.is_empty() && !scopes.contains(&offline) {
            scopes.push(offline);
        }
        let token_url = fetcher.url("the token endpoint", &found.issuer.token_endpoint)?;
        Ok(Self { fetcher, found, scopes, earlier, token_url, dpop_key: found.new_dpop_key()? })
    }

    pub(super) async fn run(self) -> Result<Login> {
        let (client, tokens) = match self.fetcher.server.oauth.grant {
            OAuthGrant::AuthorizationCode => self.by_browser().await?,
            OAuthGrant::DeviceCode => self.by_device().await?,
            _ => self.by_itself().await?,
        };
        let Found { resource, issuer, .. } = self.found;
        Ok(Login {
            issuer: issuer.id.clone(),
            resource: resource.clone(),
            token_endpoint: issuer.token_endpoint.clone(),
            client,
            scopes: self.scopes,
            tokens,
            dpop_key: self.dpop_key,
        })
    }

    async fn by_itself(&self) -> Result<(Identity, Tokens)> {
        let client = unattended::client(self.fetcher, &self.found.issuer)?;
        let endpoint = self.token_endpoint(&client);
        let tokens = unattended::tokens(&endpoint, &self.found.resource, &self.scopes).await?;
        Ok((client, tokens))
    }

    /// The earlier client, unless we now want more than it was registered for: an issuer may hold it to that.
    fn registered(&self) -> Option<&Identity> {
        let earlier = self.earlier.as_ref()?;
        let is_enough = self.scopes.iter().all(|scope| earlier.scopes.contains(scope));
        (is_enough || self.found.issuer.registration_endpoint.is_none()).then_some(&earlier.client)
    }

    /// The client for a person's sign-in. The device flow has no `redirect_uri`.
    async fn client(&self, redirect_uri: Option<&str>) -> Result<Identity> {
        let issuer = &self.found.issuer;
        let registered = self.registered().filter(|client| client.redirect_uri.as_deref() == redirect_uri);
        match identity::configured(&self.fetcher.server.oauth, issuer).or(registered.cloned()) {
            Some(client) => Ok(client),
            None => identity::register(self.fetcher, issuer, redirect_uri, &self.scopes).await,
        }
    }

    fn token_endpoint<'b>(&'b self, client: &'b Identity) -> Endpoint<'b> {
        Endpoint::new(self.fetcher, self.token_url.clone(), &self.found.issuer.id, client)
            .proving(self.dpop_key.as_ref())
    }

    /// Has the host show a person where to go, and returns its answer unless that declines.
    async fn show(&self, url: &Url, redirect_uri: &str, user_code: Option<&str>) -> Result<Json> {
        let host = self.fetcher.host;
        let params = Object::new()
            .text("url", url.as_str())
            .text("redirectUri", redirect_uri)
            .optional("userCode", user_code.map(Json::of).as_ref())
            .text("serverName", &host.source().name);
        let answer = host.ask(Request { kind: RequestKind::SignIn, params: params.finish() }).await;
        match answer.map_err(|error| error.context("the sign-in handler failed"))? {
            answer if answer.as_str() == "false" => {
                Err(Error::new(ErrorCode::Cancelled, "the sign-in was declined"))
            }
            answer => Ok(answer),
        }
    }

    /// The client's timeouts stand still meanwhile, and `signInTimeout` runs instead.
    async fn wait_for_person<T>(&self, outcome: impl Future<Output = Result<T>>) -> Result<T> {
        let _pause = self.fetcher.host.pause();
        let limit = self.fetcher.server.oauth.sign_in_timeout.unwrap_or(DEFAULT_LIMIT);
        tokio::time::timeout(limit, outcome).await.unwrap_or_else(|_| {
            let message = format!("nobody signed in within {} ms (oauth.signInTimeout)", limit.as_millis());
            Err(Error::new(ErrorCode::Timeout, message))
        })
    }

    fn lacks(&self, what: &str) -> Error {
        failed(format!("the issuer {} offers no {what}", self.fetcher.quote(&self.found.issuer.id)))
    }
}
