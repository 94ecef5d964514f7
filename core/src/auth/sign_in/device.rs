//! A person signs in on another device, while we ask the issuer now and then whether they have (RFC 8628).

use std::time::Duration;

use futures_util::FutureExt;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::Flow;
use crate::auth::endpoint::{Endpoint, Fault, FaultKind, Form, scope};
use crate::auth::failed;
use crate::auth::login::{Identity, Tokens};
use crate::auth::token::{Grant, seconds};
use crate::{Error, ErrorCode, Result};

/// The pause between polls unless the issuer names one, and what `slow_down` adds to it.
const STEP: Duration = Duration::from_secs(5);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// Outages double the pause, up to this.
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
const MAX_USER_CODE: usize = 256;

/// What the issuer answers to the request that starts the flow.
struct Ticket<'a> {
    device_code: &'a str,
    user_code: &'a str,
    page: &'a str,
    pause: Duration,
    life: Option<Duration>,
}

impl<'a> Ticket<'a> {
    fn read(answer: &'a Value) -> Result<Self> {
        let text = |key: &str| answer[key].as_str().filter(|text| !text.is_empty());
        let time = |key: &str| seconds(&answer[key]).map(|count| Duration::from_secs(count.into()));
        let lacks = |what: &str| failed(format!("the issuer's device authorization has no usable {what}"));
        let can_be_typed = |code: &&str| code.len() <= MAX_USER_CODE && !code.contains(char::is_control);
        // The last is Google's spelling.
        let page =
            ["verification_uri_complete", "verification_uri", "verification_url"].into_iter().find_map(text);
        Ok(Self {
            device_code: text("device_code").ok_or_else(|| lacks("device_code"))?,
            user_code: text("user_code").filter(can_be_typed).ok_or_else(|| lacks("user_code"))?,
            page: page.ok_or_else(|| lacks("verification_uri"))?,
            pause: time("interval").unwrap_or(STEP).max(SHORTEST_PAUSE),
            life: time("expires_in").filter(|life| !life.is_zero()),
        })
    }

    /// Asks until the person has answered, or the code has expired.
    async fn poll<T, F>(&self, mut ask: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let (started, mut pause) = (Instant::now(), self.pause);
        loop {
            sleep(pause).await;
            let Fault { kind, error } = match ask().await {
                Ok(tokens) => return Ok(tokens),
                Err(fault) => fault,
            };
            let has_expired = self.life.is_some_and(|life| started.elapsed() >= life);
            match error.oauth_code() {
                Some("authorization_pending") if !has_expired => {}
                Some("slow_down") if !has_expired => pause += STEP,
                Some("authorization_pending" | "slow_down" | "expired_token") => {
                    return Err(Error::new(ErrorCode::Timeout, "nobody signed in before the code expired"));
                }
                _ if kind == FaultKind::Outage && !has_expired => {
                    pause = pause.max(LONGEST_BACKOFF.min(pause * 2));
                }
                _ => return Err(error),
            }
        }
    }
}

impl Flow<'_> {
    pub(super) async fn by_device(&self) -> Result<(Identity, Tokens)> {
        let (issuer, resource) = (&self.found.issuer, &self.found.resource);
        let url = issuer.device_authorization_endpoint.as_deref().ok_or_else(|| self.lacks("device flow"))?;
        let url = self.fetcher.url("the device authorization endpoint", url)?;
        let client = self.client(None).await?;
        let form: Form = scope(&self.scopes).into_iter().chain([("resource", resource.clone())]).collect();
        let start = Endpoint::new(self.fetcher, url, &issuer.id, &client);
        let answer = start.post(form, "the issuer refused to start the device flow").await?;
        let ticket = Ticket::read(&answer)?;
        let page = self.fetcher.url("the verification page", ticket.page)?;

        let endpoint = self.token_endpoint(&client);
        let polled = ticket.poll(|| endpoint.tokens(Grant::Device(ticket.device_code), resource)).boxed();
        let signed_in = async {
            tokio::select! {
                Err(error) = self.show(&page, "", Some(ticket.user_code)) => Err(error),
                tokens = polled => tokens,
            }
        };
        let tokens = self.wait_for_person(signed_in).await?;
        Ok((client, tokens))
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use serde_json::json;

    use super::*;

    fn answer(extra: Value) -> Value {
        let mut answer =
            json!({"device_code": "d", "user_code": "AB-CD", "verification_url": "https://a.test"});
        answer.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        answer
    }

    /// The second of each poll, and the outcome, at an issuer that gives these errors and then tokens.
    async fn polls(extra: Value, codes: &[&str]) -> (Vec<u64>, Result<()>) {
        let (started, mut times, mut codes) = (Instant::now(), Vec::new(), codes.iter());
        let ask = || {
            times.push(started.elapsed().as_secs());
            ready(codes.next().map_or(Ok(()), |&code| {
                let kind =
                    if code == "down" { FaultKind::Outage } else { FaultKind::Refusal { is_final: false } };
                Err(Fault { kind, error: failed(code).with_oauth_code(code) })
            }))
        };
        let outcome = Ticket::read(&answer(extra)).unwrap().poll(ask).await;
        (times, outcome)
    }

    #[tokio::test(start_paused = true)]
    async fn polls_keep_the_issuers_pace_and_outlast_an_outage() {
        let codes = ["authorization_pending", "slow_down", "authorization_pending", "down", "down", "down"];
        let (times, outcome) = polls(json!({}), &codes).await;
        assert_eq!((times, outcome.is_ok()), (vec![5, 10, 20, 30, 50, 90, 150], true));
        assert_eq!(polls(json!({"interval": "2"}), &codes[..1]).await.0, [2, 4]);
        assert_eq!(polls(json!({"interval": 0}), &codes[..1]).await.0, [1, 2]);
    }

    #[tokio::test(start_paused = true)]
    async fn polling_ends_at_a_denial_and_when_the_code_expires() {
        let (times, outcome) = polls(json!({}), &["access_denied"]).await;
        assert_eq!((times, outcome.unwrap_err().message()), (vec![5], "access_denied"));
        let (times, outcome) = polls(json!({"expires_in": 9}), &["authorization_pending"; 9]).await;
        assert_eq!((times, outcome.unwrap_err().code()), (vec![5, 10], ErrorCode::Timeout));
        assert_eq!(polls(json!({}), &["expired_token"]).await.1.unwrap_err().code(), ErrorCode::Timeout);
        assert_eq!(polls(json!({"expires_in": 9}), &["down"; 9]).await.1.unwrap_err().message(), "down");
    }

    #[test]
    fn a_code_that_could_drive_a_terminal_is_refused() {
        let error = Ticket::read(&answer(json!({"user_code": "\u{1b}[2J"}))).err().unwrap();
        assert!(error.message().contains("user_code"));
    }
}
