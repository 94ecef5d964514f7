//! What a server says when it turns a token down: the Bearer and DPoP challenges in `WWW-Authenticate`.

use std::net::IpAddr;

use http::StatusCode;
use http::header::WWW_AUTHENTICATE;

use super::dpop::USE_NONCE;
use crate::network::Response;

/// A refusal that a better token could cure.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Challenge {
    pub(super) resource_metadata: Option<String>,
    pub(super) scopes: Vec<String>,
    /// The token is good, but does not allow enough.
    pub(super) step_up: bool,
    /// The server takes DPoP tokens, and no others.
    pub(super) needs_dpop: bool,
    /// The token is good, but its proof lacks the server's nonce.
    pub(super) needs_nonce: bool,
    /// Where the refusal came from.
    pub(super) peer: Option<IpAddr>,
}

impl Challenge {
    pub(crate) fn of(response: &Response) -> Option<Self> {
        let values = response.headers().get_all(WWW_AUTHENTICATE);
        let values: Vec<_> = values.iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        let challenge = Self::read(response.status(), &values.join(","))?;
        Some(Self { peer: response.peer(), ..challenge })
    }

    fn read(status: StatusCode, header: &str) -> Option<Self> {
        let offers = offers(header);
        let of_scheme = |name: &str| offers.iter().find(|offer| offer.scheme.eq_ignore_ascii_case(name));
        let (bearer, dpop) = (of_scheme("bearer"), of_scheme("dpop"));
        // The one with an error is about the token that was sent.
        let mut ours: Vec<_> = bearer.into_iter().chain(dpop).collect();
        ours.sort_by_key(|offer| offer.get("error").is_none());
        let get = |name: &str| ours.iter().find_map(|offer| offer.get(name));
        let step_up = status == StatusCode::FORBIDDEN && get("error") == Some("insufficient_scope");
        (step_up || status == StatusCode::UNAUTHORIZED).then(|| Self {
            resource_metadata: get("resource_metadata").map(String::from),
            scopes: get("scope").unwrap_or_default().split_whitespace().map(String::from).collect(),
            step_up,
            needs_dpop: dpop.is_some() && bearer.is_none(),
            needs_nonce: dpop.and_then(|offer| offer.get("error")) == Some(USE_NONCE),
            peer: None,
        })
    }
}

/// One scheme that a server takes, with its parameters.
struct Offer<'a> {
    scheme: &'a str,
    parameters: Vec<(&'a str, String)>,
}

impl Offer<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.parameters
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }
}

/// The header may hold several. A word with no `=` after it starts the next one.
fn offers(header: &str) -> Vec<Offer<'_>> {
    const GAPS: [char; 3] = [' ', '\t', ','];
    let mut offers: Vec<Offer<'_>> = Vec::new();
    let mut rest = header.trim_start_matches(GAPS);
    while !rest.is_empty() {
        let (word, after) = rest.split_at(rest.find([' ', '\t', ',', '=']).unwrap_or(rest.len()));
        rest = after;
        if let Some(written) = after.trim_start().strip_prefix('=').map(str::trim_start) {
            let value;
            (value, rest) = match written.strip_prefix('"') {
                Some(quoted) => unquote(quoted),
                None => {
                    let (bare, after) = written.split_at(written.find(GAPS).unwrap_or(written.len()));
                    (bare.to_owned(), after)
                }
            };
            if let Some(offer) = offers.last_mut() {
                offer.parameters.push((word, value));
            }
        } else {
            offers.push(Offer { scheme: word, parameters: Vec::new() });
        }
        rest = rest.trim_start_matches(GAPS);
    }
    offers
}

/// The text up to the closing quote, and what follows it.
fn unquote(quoted: &str) -> (String, &str) {
    let (mut value, mut characters) = (String::new(), quoted.chars());
    while let Some(character) = characters.next() {
        match character {
            '"' => break,
            '\\' => value.extend(characters.next()),
            _ => value.push(character),
        }
    }
    (value, characters.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bearer_challenge_is_read_among_others() {
        let header = r#"Negotiate YWJj==, Basic realm="a, scope=\"x\"", bearer Scope = "read write",
            resource_metadata=https://a.test/m?v=1, DPoP scope="other""#;
        let challenge = Challenge::read(StatusCode::UNAUTHORIZED, &header.replace('\n', "")).unwrap();
        assert_eq!(challenge.scopes, ["read", "write"]);
        assert_eq!(challenge.resource_metadata.as_deref(), Some("https://a.test/m?v=1"));
    }

    #[test]
    fn dpop_is_needed_only_without_bearer_and_the_challenge_with_the_error_counts() {
        let read = |status, header| Challenge::read(status, header).unwrap();
        let alone = read(StatusCode::UNAUTHORIZED, r#"DPoP error="use_dpop_nonce", resource_metadata="/m""#);
        assert!(alone.needs_dpop && alone.needs_nonce && alone.resource_metadata.is_some());
        let both =
            read(StatusCode::FORBIDDEN, r#"Bearer scope="a", DPoP error="insufficient_scope", scope="b""#);
        assert!(both.step_up && !both.needs_dpop && !both.needs_nonce);
        assert_eq!(both.scopes, ["b"]);
    }

    #[test]
    fn any_401_is_a_challenge_but_a_403_only_for_scope() {
        assert_eq!(Challenge::read(StatusCode::UNAUTHORIZED, ""), Some(Challenge::default()));
        assert_eq!(Challenge::read(StatusCode::FORBIDDEN, r#"Bearer scope="a""#), None);
        assert!(Challenge::read(StatusCode::FORBIDDEN, "Bearer error=insufficient_scope").unwrap().step_up);
    }

    proptest::proptest! {
        #[test]
        fn no_header_makes_more_parameters_than_it_has_equals_signs(header in r#"(Bearer|[ \t,="\\aé\u{a0}])*"#) {
            let count: usize = offers(&header).iter().map(|offer| offer.parameters.len()).sum();
            proptest::prop_assert!(count <= header.matches('=').count());
        }
    }
}
