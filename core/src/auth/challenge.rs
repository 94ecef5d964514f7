//! What a server says when it turns a token down: the Bearer challenge in `WWW-Authenticate`.

use std::net::IpAddr;

use http::StatusCode;
use http::header::WWW_AUTHENTICATE;
use reqwest::Response;

/// A refusal that a better token could cure.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Challenge {
    pub(super) resource_metadata: Option<String>,
    pub(super) scopes: Vec<String>,
    /// The token is good, but does not allow enough.
    pub(super) step_up: bool,
    /// Where the refusal came from.
    pub(super) peer: Option<IpAddr>,
}

impl Challenge {
    pub(crate) fn of(response: &Response) -> Option<Self> {
        let values = response.headers().get_all(WWW_AUTHENTICATE);
        let values: Vec<_> = values.iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        let challenge = Self::read(response.status(), &values.join(","))?;
        Some(Self { peer: response.remote_addr().map(|address| address.ip()), ..challenge })
    }

    fn read(status: StatusCode, header: &str) -> Option<Self> {
        let parameters = bearer_parameters(header);
        let get = |name: &str| {
            parameters.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
        };
        let step_up = status == StatusCode::FORBIDDEN && get("error") == Some("insufficient_scope");
        (step_up || status == StatusCode::UNAUTHORIZED).then(|| Self {
            resource_metadata: get("resource_metadata").map(String::from),
            scopes: get("scope").unwrap_or_default().split_whitespace().map(String::from).collect(),
            step_up,
            peer: None,
        })
    }
}

/// The header may hold several challenges. A word with no `=` after it starts the next one.
fn bearer_parameters(header: &str) -> Vec<(&str, String)> {
    const GAPS: [char; 3] = [' ', '\t', ','];
    let (mut parameters, mut in_bearer) = (Vec::new(), false);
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
            if in_bearer {
                parameters.push((word, value));
            }
        } else {
            in_bearer = word.eq_ignore_ascii_case("bearer");
        }
        rest = rest.trim_start_matches(GAPS);
    }
    parameters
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
    fn only_the_bearer_challenge_is_read() {
        let header = r#"Negotiate YWJj==, Basic realm="a, scope=\"x\"", bearer Scope = "read write",
            resource_metadata=https://a.test/m?v=1, DPoP scope="other""#;
        let challenge = Challenge::read(StatusCode::UNAUTHORIZED, &header.replace('\n', "")).unwrap();
        assert_eq!(challenge.scopes, ["read", "write"]);
        assert_eq!(challenge.resource_metadata.as_deref(), Some("https://a.test/m?v=1"));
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
            proptest::prop_assert!(bearer_parameters(&header).len() <= header.matches('=').count());
        }
    }
}
