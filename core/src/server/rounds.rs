//! A stateless client's earlier answers. It carries them itself, in `requestState`, under a
//! signature that ties them to the request, its user and an expiry.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use parking_lot::Mutex;
use ring::hmac;
use serde::{Deserialize, Serialize};

use super::Question;
use crate::hex::{fingerprint, unguessable};
use crate::wire::{RpcError, code};
use crate::{Json, Result};

/// How long a user may take over one round.
const LIFETIME: Duration = Duration::from_secs(3600);
const MAX_ANSWERS: usize = 256;

pub(super) struct Seal(hmac::Key);

#[derive(Serialize, Deserialize)]
struct State {
    expires: u64,
    answers: BTreeMap<String, Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    own: Option<Json>,
}

/// One run of a handler for a stateless client.
pub(super) struct Round {
    /// The method, and the name or URI.
    subject: [Json; 2],
    arguments: Option<Json>,
    user: Option<Json>,
    answers: BTreeMap<String, Json>,
    /// The `requestState` of a service that runs its own rounds.
    pub own_state: Option<Json>,
    pub responses: Option<Json>,
    /// How often each question has been put in this run.
    asked: Mutex<HashMap<String, usize>>,
}

impl Seal {
    pub(super) fn new(key: Option<&str>) -> Result<Self> {
        let key = match key {
            Some(key) => key.to_owned(),
            None => unguessable()? + &unguessable()?,
        };
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes())))
    }
}

impl Round {
    pub(super) fn new(subject: [Json; 2], arguments: Option<Json>, user: Option<&str>) -> Self {
        Self {
            subject,
            arguments,
            user: user.map(Json::of),
            answers: BTreeMap::new(),
            own_state: None,
            responses: None,
            asked: Mutex::default(),
        }
    }

    /// Takes in a request's `requestState` and `inputResponses`.
    pub(super) fn resume(
        mut self,
        seal: &Seal,
        state: Option<Json>,
        responses: Option<Json>,
    ) -> Result<Self, RpcError> {
        let invalid = |why: &str| RpcError::new(code::INVALID_PARAMS, why);
        if let Some(state) = state {
            let state = self
                .open(seal, &state)
                .ok_or_else(|| invalid("requestState was not issued by this server for this request"))?;
            if state.expires < now() {
                return Err(invalid("requestState has expired; send the request again without it"));
            }
            (self.answers, self.own_state) = (state.answers, state.own);
        }
        if responses.as_ref().is_some_and(|responses| !responses.is_object()) {
            return Err(invalid("inputResponses must be an object"));
        }
        for (key, answer) in responses.iter().flat_map(Json::members) {
            self.answers.entry(key).or_insert(answer);
            if self.answers.len() > MAX_ANSWERS {
                return Err(invalid(&format!("a request can carry at most {MAX_ANSWERS} answers")));
            }
        }
        Ok(Self { responses, ..self })
    }

    /// A key that the same question gets on every run, and no other question gets.
    pub(super) fn key_for(&self, question: &Question) -> String {
        let key = question.key.clone().unwrap_or_else(|| {
            fingerprint(&format!("{}{}", question.method(), canonical(&question.params)), 12)
        });
        match *self.asked.lock().entry(key.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => key,
            count => format!("{key}-{count}"),
        }
    }

    pub(super) fn answer(&self, key: &str) -> Option<&Json> {
        self.answers.get(key)
    }

    pub(super) fn state(&self, seal: &Seal, own: Option<Json>) -> String {
        self.state_until(seal, own, now() + LIFETIME.as_secs())
    }

    fn state_until(&self, seal: &Seal, own: Option<Json>, expires: u64) -> String {
        let payload =
            URL_SAFE_NO_PAD.encode(Json::of(&State { expires, answers: self.answers.clone(), own }).as_str());
        let signature = URL_SAFE_NO_PAD.encode(hmac::sign(&seal.0, self.signed(&payload).as_bytes()));
        format!("{payload}.{signature}")
    }

    fn open(&self, seal: &Seal, state: &Json) -> Option<State> {
        let state = state.text()?;
        let (payload, signature) = state.split_once('.')?;
        hmac::verify(&seal.0, self.signed(payload).as_bytes(), &URL_SAFE_NO_PAD.decode(signature).ok()?)
            .ok()?;
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(payload).ok()?).ok()
    }

    fn signed(&self, payload: &str) -> String {
        let [method, name] = self.subject.each_ref().map(canonical);
        let arguments = canonical(self.arguments.as_ref().unwrap_or(&Json::empty_object()));
        let user = self.user.as_ref().map_or("", Json::as_str);
        format!("{payload}.{method}{name}{arguments}{user}")
    }
}

/// The same text however the members were ordered and spaced.
fn canonical(json: &Json) -> String {
    json.decode::<serde_json::Value>().map_or_else(
        |_| json.to_string(),
        |mut value| {
            value.sort_all_objects();
            value.to_string()
        },
    )
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round(name: &str, arguments: &'static str) -> Round {
        Round::new([Json::of("tools/call"), Json::of(name)], Some(Json::from_static(arguments)), None)
    }

    #[test]
    fn state_opens_only_for_its_own_request_key_and_time() {
        let key = "k".repeat(32);
        let [seal, replica, stranger] = [Some(&*key), Some(&*key), None].map(|key| Seal::new(key).unwrap());
        let first = round("pay", r#"{"a":1,"b":2}"#)
            .resume(&seal, None, Some(Json::from_static(r#"{"q":{}}"#)))
            .unwrap();
        let state = || Some(Json::of(&first.state(&seal, None)));

        let resumed = round("pay", r#"{ "b":2, "a":1 }"#).resume(&replica, state(), None).unwrap();
        assert_eq!(resumed.answer("q"), Some(&Json::empty_object()));
        assert!(round("pay", r#"{"a":1,"b":2}"#).resume(&stranger, state(), None).is_err());
        assert!(round("pay", r#"{"a":1,"b":3}"#).resume(&seal, state(), None).is_err());
        assert!(round("refund", r#"{"a":1,"b":2}"#).resume(&seal, state(), None).is_err());
        let old = Some(Json::of(&first.state_until(&seal, None, now() - 1)));
        let error = round("pay", r#"{"a":1,"b":2}"#).resume(&seal, old, None).err().unwrap();
        assert!(error.message.contains("expired"));
    }
}
