//! A person signs in with a browser, which brings the code back (authorization code with PKCE).

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures_util::FutureExt;
use ring::digest::{SHA256, digest};
use url::Url;

use super::{Flow, OFFLINE};
use crate::auth::endpoint::{oauth_error, scope};
use crate::auth::failed;
use crate::auth::login::{Identity, Tokens};
use crate::auth::redirect::{Redirect, has_state, parameter};
use crate::auth::token::Grant;
use crate::hex::unguessable;
use crate::{Error, Result};

impl Flow<'_> {
    pub(super) async fn by_browser(&self) -> Result<(Identity, Tokens)> {
        let page = self.authorization_endpoint()?;
        let registered = self.registered().and_then(|client| client.redirect_uri.as_deref());
        let redirect = Redirect::open(&self.fetcher.server.oauth, registered).await?;
        let client = self.client(Some(&redirect.uri)).await?;

        let secret = || Ok::<_, Error>(unguessable()? + &unguessable()?);
        let (state, verifier) = (secret()?, secret()?);
        let url = self.authorization_url(page, &client, &redirect, &state, &verifier);
        let callback = self.wait_for_person(self.visit(&url, &redirect, &state)).await?;
        let code = self.code_in(&callback, &state)?;
        let grant = Grant::Code { code: &code, verifier: &verifier, redirect: &redirect.uri };
        let tokens = self.token_endpoint(&client).tokens(grant, &self.found.resource).await?;
        Ok((client, tokens))
    }

    fn authorization_endpoint(&self) -> Result<Url> {
        let issuer = &self.found.issuer;
        let page =
            issuer.authorization_endpoint.as_deref().ok_or_else(|| self.lacks("authorization endpoint"))?;
        if !issuer.pkce_methods.iter().any(|method| method == "S256") {
            return Err(self.lacks("PKCE with S256, which MCP requires"));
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
            .extend_pairs(scope(&self.scopes))
            .append_pair("resource", &self.found.resource)
            // OpenID Connect ignores offline_access unless consent is asked for.
            .extend_pairs(self.scopes.iter().any(|scope| scope == OFFLINE).then_some(("prompt", "consent")));
        page
    }

    /// Hands the host the URL, and takes the redirect from the host or the listener, whichever has it first.
    async fn visit(&self, url: &Url, redirect: &Redirect, state: &str) -> Result<Url> {
        let caught = redirect.catch(state).shared();
        let answer = tokio::select! {
            answer = self.show(url, &redirect.uri, None) => answer?,
            Ok(callback) = caught.clone() => return Ok(callback),
        };
        match answer.text() {
            Some(text) if !text.trim().is_empty() => {
                redirect.url.join(text.trim()).map_err(|_| failed("the sign-in handler returned no URL"))
            }
            _ => caught.await,
        }
    }

    /// Nothing else in a redirect is believed, or shown, until `state` and `iss` are right (RFC 9207).
    fn code_in(&self, callback: &Url, state: &str) -> Result<String> {
        let issuer = &self.found.issuer;
        if !has_state(callback, state) {
            return Err(failed("the redirect does not belong to this sign-in: its state differs"));
        }
        let expected = self.fetcher.quote(&issuer.id);
        match parameter(callback, "iss") {
            _ if issuer.is_bypassed => {}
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
}
