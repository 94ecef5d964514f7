//! Getting a new login: by a person in a browser (authorization code with PKCE), or by the
//! program's own credentials.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures_util::FutureExt;
use ring::digest::{SHA256, digest};
use url::Url;

use super::discovery::Found;
use super::fetch::Fetcher;
use super::login::{Identity, Login};
use super::redirect::{Redirect, has_state, parameter};
use super::token::{Grant, TokenEndpoint, oauth_error};
use super::{OAuthGrant, failed, identity};
use crate::hex::unguessable;
use crate::json::Object;
use crate::{Error, ErrorCode, Request, RequestKind, Result};

const DEFAULT_LIMIT: Duration = Duration::from_secs(300);
const OFFLINE: &str = "offline_access";

pub(super) struct Flow<'a> {
    pub fetcher: &'a Fetcher<'a>,
    pub found: &'a Found,
    pub scopes: Vec<String>,
    /// A registration that the issuer is known still to honour.
    pub registered: Option<Identity>,
}

impl Flow<'_> {
    pub(super) async fn run(mut self) -> Result<Login> {
        let (oauth, issuer) = (&self.fetcher.server.oauth, &self.found.issuer);
        identity::check(oauth)?;
        let token_url = self.fetcher.url("the token endpoint", &issuer.token_endpoint)?;
        let configured = identity::configured(oauth, issuer);
        if let Some(client) = configured.as_ref().filter(|_| oauth.grant == OAuthGrant::ClientCredentials) {
            return self.redeem(token_url, client, Grant::ClientCredentials(&self.scopes)).await;
        }

        let page = self.authorization_endpoint()?;
        // Asking for nothing else would displace the issuer's default scopes.
        let offline = OFFLINE.to_owned();
        if !self.scopes.is_empty() && issuer.scopes.contains(&offline) && !self.scopes.contains(&offline) {
            self.scopes.push(offline);
        }
        let registered = self.registered.take();
        let redirect =
            Redirect::open(oauth, registered.as_ref().and_then(|it| it.redirect_uri.as_deref())).await?;
        let registered = registered.filter(|it| it.redirect_uri.as_deref() == Some(redirect.uri.as_str()));
        let client = match configured.or(registered) {
            Some(client) => client,
            None => identity::register(self.fetcher, issuer, &redirect.uri, &self.scopes).await?,
        };

        let secret = || Ok::<_, Error>(unguessable()? + &unguessable()?);
        let (state, verifier) = (secret()?, secret()?);
        let url = self.authorization_url(page, &client, &redirect, &state, &verifier);
        let code = self.code_in(&self.visit(&url, &redirect, &state).await?, &state)?;
        self.redeem(token_url, &client, Grant::Code { code, verifier, redirect: &redirect.uri }).await
    }

    fn authorization_endpoint(&self) -> Result<Url> {
        let issuer = &self.found.issuer;
        let lacks = |what| failed(format!("the issuer {} offers no {what}", self.fetcher.quote(&issuer.id)));
        let page = issuer.authorization_endpoint.as_deref().ok_or_else(|| lacks("authorization endpoint"))?;
        if !issuer.pkce_methods.iter().any(|method| method == "S256") {
            return Err(lacks("PKCE with S256, which MCP requires"));
        }
        self.fetcher.url("the authorization endpoint", page)
    }

    fn authorization_url(
        &self,
        mut page: Url,
        client: &Identity,
        redirect: &Redirect,
        state: &str,
        verifier: &str,
    ) -> Url {
        page.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &client.id)
            .append_pair("state", state)
            .append_pair("code_challenge", &URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes())))
            .append_pair("code_challenge_method", "S256")
            .append_pair("redirect_uri", &redirect.uri)
            .extend_pairs((!self.scopes.is_empty()).then(|| ("scope", self.scopes.join(" "))))
            .append_pair("resource", &self.found.resource)
            // OpenID Connect ignores offline_access unless consent is asked for.
            .extend_pairs(self.scopes.iter().any(|scope| scope == OFFLINE).then_some(("prompt", "consent")));
        page
    }

    /// Hands the host the URL, and takes the redirect from the host or the listener, whichever has it first.
    async fn visit(&self, url: &Url, redirect: &Redirect, state: &str) -> Result<Url> {
        let host = self.fetcher.host;
        let params = Object::new()
            .text("url", url.as_str())
            .text("redirectUri", &redirect.uri)
            .text("serverName", &host.source().name);
        let _pause = host.pause();
        let visited = async {
            let caught = redirect.catch(state).shared();
            let answer = tokio::select! {
                answer = host.ask(Request { kind: RequestKind::SignIn, params: params.finish() }) => answer,
                Ok(callback) = caught.clone() => return Ok(callback),
            };
            let answer = answer.map_err(|error| error.context("the sign-in handler failed"))?;
            match answer.text() {
                Some(text) if !text.trim().is_empty() => {
                    redirect.url.join(text.trim()).map_err(|_| failed("the sign-in handler returned no URL"))
                }
                _ if answer.as_str() == "false" => {
                    Err(Error::new(ErrorCode::Cancelled, "the sign-in was declined"))
                }
                _ => caught.await,
            }
        };
        let limit = self.fetcher.server.oauth.sign_in_timeout.unwrap_or(DEFAULT_LIMIT);
        tokio::time::timeout(limit, visited).await.unwrap_or_else(|_| {
            let message = format!("nobody signed in within {} ms (oauth.signInTimeout)", limit.as_millis());
            Err(Error::new(ErrorCode::Timeout, message))
        })
    }

    /// Nothing else in a redirect is believed, or shown, until `state` and `iss` are right (RFC 9207).
    fn code_in(&self, callback: &Url, state: &str) -> Result<String> {
        let issuer = &self.found.issuer;
        if !has_state(callback, state) {
            return Err(failed("the redirect does not belong to this sign-in: its state differs"));
        }
        let expected = self.fetcher.quote(&issuer.id);
        match parameter(callback, "iss") {
            Some(named) if named != issuer.id => {
                let named = self.fetcher.quote(&named);
                return Err(failed(format!("the redirect's iss is {named}, not the issuer {expected}")));
            }
            None if issuer.sends_iss => {
                return Err(failed(format!(
                    "the redirect lacks the iss that the issuer {expected} promises"
                )));
            }
            _ => {}
        }
        if let Some(code) = parameter(callback, "error") {
            let error = oauth_error(self.fetcher, &code, parameter(callback, "error_description").as_deref());
            return Err(error.context("the issuer refused the sign-in"));
        }
        parameter(callback, "code").ok_or_else(|| failed("the redirect holds no code"))
    }

    async fn redeem(&self, url: Url, client: &Identity, grant: Grant<'_>) -> Result<Login> {
        let Found { resource, issuer, .. } = self.found;
        let endpoint = TokenEndpoint { fetcher: self.fetcher, url, issuer: &issuer.id, resource, client };
        Ok(Login {
            tokens: endpoint.request(grant).await?,
            issuer: issuer.id.clone(),
            resource: resource.clone(),
            token_endpoint: issuer.token_endpoint.clone(),
            client: client.clone(),
            scopes: self.scopes.clone(),
        })
    }
}
