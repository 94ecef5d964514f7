//! The token endpoint: the request for each grant, and what its answer means.

use http::HeaderValue;
use serde_json::{Value, json};

use super::endpoint::{Endpoint, Fault, Form, scope};
use super::failed;
use super::login::{Tokens, now};
use crate::{Error, Result};

pub(super) const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";
const JWT_GRANT: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
pub(super) const MAX_TOKEN: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(super) enum Grant<'a> {
    Code { code: &'a str, verifier: &'a str, redirect: &'a str },
    Device(&'a str),
    Refresh(&'a str),
    ClientCredentials(&'a [String]),
    Jwt { assertion: &'a str, scopes: &'a [String] },
}

impl Grant<'_> {
    fn form(self) -> Form {
        let (kind, fields, scopes): (_, &[_], &[String]) = match self {
            Self::Code { code, verifier, redirect } => (
                "authorization_code",
                &[("code", code), ("code_verifier", verifier), ("redirect_uri", redirect)],
                &[],
            ),
            Self::Device(code) => (DEVICE_GRANT, &[("device_code", code)], &[]),
            Self::Refresh(token) => ("refresh_token", &[("refresh_token", token)], &[]),
            Self::ClientCredentials(scopes) => ("client_credentials", &[], scopes),
            Self::Jwt { assertion, scopes } => (JWT_GRANT, &[("assertion", assertion)], scopes),
        };
        let mut form = vec![("grant_type", kind.to_owned())];
        form.extend(fields.iter().map(|&(name, value)| (name, value.to_owned())).chain(scope(scopes)));
        form
    }
}

impl Endpoint<'_> {
    pub(super) async fn tokens(&self, grant: Grant<'_>, resource: &str) -> Result<Tokens, Fault> {
        let secrets = self.fetcher.host.secrets();
        if let Grant::Code { code, .. } | Grant::Device(code) | Grant::Jwt { assertion: code, .. } = grant {
            secrets.learn(code);
        }
        let mut form = grant.form();
        form.push(("resource", resource.into()));
        let issued_at = now();
        let document = self.post(form, "the issuer refused the token request").await?;
        let response = standardized(&document, self.prover.is_some())?;
        let text = |key: &str| response[key].as_str().map(String::from);
        let tokens = Tokens {
            access: text("access_token").unwrap_or_default(),
            bound: response["token_type"] == "dpop",
            refresh: text("refresh_token"),
            scopes: text("scope").map(|scope| scope.split(' ').map(String::from).collect()),
            issued_at,
            expires_at: response["expires_in"].as_u64().map(|life| issued_at.saturating_add(life)),
        };
        authorization(&tokens)?;
        tokens.conceal(secrets);
        if !tokens.bound && self.fetcher.server.oauth.dpop == Some(true) {
            return Err(unusable("oauth.dpop is true, but the issuer did not bind the token to a key").into());
        }
        Ok(tokens)
    }
}

/// The response as RFC 6749 has it. Issuers omit `token_type`, quote `expires_in`, and send scopes as a list.
fn standardized(response: &Value, sent_proof: bool) -> Result<Value> {
    let text = |key: &str| response[key].as_str().filter(|text| !text.is_empty());
    let is_bound = text("token_type").is_some_and(|kind| kind.eq_ignore_ascii_case("dpop"));
    if is_bound && !sent_proof {
        return Err(unusable("it holds a DPoP token, which was not asked for; set oauth.dpop to true"));
    }
    let listed = response["scope"].as_array().map(|list| list.iter().filter_map(Value::as_str));
    let scope = listed.map(|list| list.collect::<Vec<_>>().join(" "));
    Ok(json!({
        "access_token": text("access_token").ok_or_else(|| unusable("it is no JSON object with an access_token"))?,
        "token_type": if is_bound { "dpop" } else { "bearer" },
        "refresh_token": text("refresh_token"),
        "expires_in": seconds(&response["expires_in"]).filter(|life| *life >= 1),
        "scope": scope.as_deref().or(text("scope")),
    }))
}

/// A count of seconds, as a number or in quotes.
pub(super) fn seconds(value: &Value) -> Option<u32> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).map(|seconds| seconds as u32)
}

/// The `Authorization` header for some tokens.
pub(super) fn authorization(tokens: &Tokens) -> Result<HeaderValue> {
    let scheme = if tokens.bound { "DPoP" } else { "Bearer" };
    let header = HeaderValue::try_from(format!("{scheme} {}", tokens.access)).ok();
    let mut header = header
        .filter(|_| tokens.access.len() <= MAX_TOKEN)
        .ok_or_else(|| unusable("the access token does not fit in an HTTP header"))?;
    header.set_sensitive(true);
    Ok(header)
}

fn unusable(why: &str) -> Error {
    failed(format!("cannot use the issuer's token response: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sloppy_token_responses_are_put_right() {
        let sloppy =
            json!({"access_token": "a", "expires_in": "60", "scope": ["x", "y"], "refresh_token": ""});
        let standard = json!({
            "access_token": "a", "token_type": "bearer", "refresh_token": null, "expires_in": 60, "scope": "x y"
        });
        assert_eq!(standardized(&sloppy, false).unwrap(), standard);
        for useless in
            [json!([]), json!({"access_token": 7}), json!({"access_token": "a", "token_type": "DPoP"})]
        {
            assert!(standardized(&useless, false).is_err(), "{useless}");
        }
    }
}
