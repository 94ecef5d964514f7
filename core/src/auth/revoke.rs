//! Telling an issuer that a login is over (RFC 7009).

use std::time::Duration;

use super::discovery::{described_issuer, same_origin};
use super::endpoint::{Endpoint, FaultKind};
use super::fetch::Fetcher;
use super::login::Login;
use super::{Server, misconfigured};
use crate::link::Host;
use crate::{Error, ErrorCode, Result};

/// Signing out must be quick with no network too.
const LIMIT: Duration = Duration::from_secs(15);

/// Whether the tokens were revoked. They are not if the issuer offers no way.
pub(super) async fn revoke(server: &Server, login: &Login, host: &Host) -> Result<bool> {
    let late =
        || Error::new(ErrorCode::Timeout, format!("the issuer did not answer in {} s", LIMIT.as_secs()));
    tokio::time::timeout(LIMIT, tell_issuer(server, login, host)).await.unwrap_or_else(|_| Err(late()))
}

async fn tell_issuer(server: &Server, login: &Login, host: &Host) -> Result<bool> {
    let fetcher = Fetcher::new(server, None, host).await?;
    let issuer = described_issuer(&fetcher, &login.issuer).await?;
    let Some(url) = issuer.and_then(|issuer| issuer.revocation_endpoint) else { return Ok(false) };
    // The tokens came from the user's tokenUrl, so an issuer that only the server vouches for has not seen them.
    let from = server.oauth.token_url.as_deref().filter(|_| server.oauth.issuer.is_none());
    if from.is_some_and(|from| !same_origin(from, &url)) {
        return Err(misconfigured(format!(
            "the revocation endpoint {} is not at the origin of oauth.tokenUrl; if it is your issuer's, set oauth.issuer",
            fetcher.quote(&url)
        )));
    }
    let url = fetcher.url("the revocation endpoint", &url)?;
    let endpoint = Endpoint::new(&fetcher, url, &login.issuer, &login.client);
    let end = |kind: &str, token: &str| {
        let form = vec![("token", token.to_owned()), ("token_type_hint", kind.to_owned())];
        endpoint.post(form, "the issuer refused to revoke the token")
    };
    let refresh = match &login.tokens.refresh {
        Some(token) => Some(end("refresh_token", token).await),
        None => None,
    };
    match (refresh, end("access_token", &login.tokens.access).await) {
        // Many issuers end the access token along with the refresh token, or cannot end one at all.
        (Some(Ok(_)), Err(fault)) if matches!(fault.kind, FaultKind::Refusal { .. }) => Ok(true),
        (Some(Err(fault)), _) | (_, Err(fault)) => Err(fault.error),
        _ => Ok(true),
    }
}
