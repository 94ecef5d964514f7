//! Users at a mounted endpoint, with an issuer in memory and on a paused clock.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use axum_core::body::{Body, BodyDataStream};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures_util::StreamExt;
use futures_util::future::join_all;
use http::{HeaderMap, Request};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use ring::rand::SystemRandom;
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::*;
use crate::auth::KeySet;
use crate::server::{Change, HttpOptions, Mount, Registry, Server, ServerLimits, ServerOptions};
use crate::{Error, ErrorCode, Json};

const ISSUER: &str = "https://login.test";
const AUDIENCE: &str = "https://tools.test/mcp";

struct Signer {
    id: &'static str,
    key: EncodingKey,
    public: Vec<u8>,
}

impl Signer {
    fn new(id: &'static str) -> Self {
        let secret = Ed25519KeyPair::generate_pkcs8(&SystemRandom::new()).unwrap();
        let public = Ed25519KeyPair::from_pkcs8(secret.as_ref()).unwrap().public_key().as_ref().to_vec();
        Self { id, key: EncodingKey::from_ed_der(secret.as_ref()), public }
    }

    fn published(&self) -> Json {
        json!({"kty": "OKP", "crv": "Ed25519", "kid": self.id, "x": URL_SAFE_NO_PAD.encode(&self.public)})
            .into()
    }

    fn sign(&self, changes: Value) -> String {
        let header = Header { kid: Some(self.id.to_owned()), ..Header::new(Algorithm::EdDSA) };
        jsonwebtoken::encode(&header, &claims(changes), &self.key).unwrap()
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// Those of a good token, with `changes`. A null takes a claim out.
fn claims(changes: Value) -> Value {
    let mut claims =
        json!({"iss": ISSUER, "aud": AUDIENCE, "sub": "ann", "exp": now() + 86_400, "scope": "mcp"});
    claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    claims
}

fn users(tokens: &[(&str, &str)]) -> BTreeMap<String, UserOptions> {
    tokens.iter().map(|(name, token)| ((*name).to_owned(), UserOptions::new(*token))).collect()
}

fn auth() -> Option<AuthOptions> {
    Some(AuthOptions { scopes: vec!["mcp".to_owned()], ..AuthOptions::new(ISSUER, AUDIENCE) })
}

struct Site {
    server: Server,
    mount: Mount,
    /// `None` while the issuer is down.
    keys: Arc<Mutex<Option<Vec<Json>>>>,
    readings: Arc<AtomicUsize>,
}

struct Answer {
    status: u16,
    headers: HeaderMap,
    body: BodyDataStream,
}

impl Answer {
    /// `None` at the end of the response.
    async fn next(&mut self) -> Option<Value> {
        let reading = async {
            loop {
                let chunk = String::from_utf8(self.body.next().await?.unwrap().to_vec()).unwrap();
                if let Some(start) = chunk.find('{') {
                    return Some(serde_json::from_str(&chunk[start..]).unwrap());
                }
            }
        };
        timeout(Duration::from_secs(1000), reading).await.unwrap()
    }

    async fn said(mut self) -> String {
        let message = self.next().await.unwrap();
        let text = message["result"]["content"][0]["text"].as_str().or(message["error"]["message"].as_str());
        text.unwrap().to_owned()
    }
}

impl Site {
    fn new(limits: ServerLimits) -> Self {
        let registry = Registry::new();
        let named = |name: &str| Json::from(json!({"name": name}));
        registry
            .add_tool(&named("who"), |_, context| async move {
                let (user, head) = (context.user().unwrap(), context.http().unwrap());
                let has_token = head.headers.contains_key("authorization");
                Ok(Json::of(&format!("{} {:?} {has_token}", user.name(), user.scopes())))
            })
            .unwrap();
        registry
            .add_tool(&named("nap"), |_, _| async {
                sleep(Duration::from_secs(100)).await;
                Ok(Json::of("rested"))
            })
            .unwrap();
        registry
            .add_tool(&named("ask"), |_, context| async move {
                context
                    .elicit(json!({"message": "Sure?", "requestedSchema": {"type": "object"}}).into())
                    .await
            })
            .unwrap();
        let server = Server::new(ServerOptions { limits, ..ServerOptions::new("site") }, registry).unwrap();
        let (keys, readings) = (Arc::<Mutex<Option<Vec<Json>>>>::default(), Arc::new(AtomicUsize::new(0)));
        let (published, count) = (keys.clone(), readings.clone());
        let source: Source = Arc::new(move |issuer| {
            count.fetch_add(1, Ordering::Relaxed);
            let keys =
                published.lock().clone().ok_or_else(|| Error::new(ErrorCode::ConnectionFailed, "down"));
            Box::pin(async move {
                sleep(Duration::from_millis(100)).await;
                Ok(KeySet { issuer: issuer.to_owned(), keys: keys? })
            })
        });
        server.0.callers.send_modify(|callers| Arc::make_mut(callers).source = source);
        server.set_callers(auth(), users(&[("ann", "a"), ("bob", "b")])).unwrap();
        Self { mount: server.mount_http(&HttpOptions::default()).unwrap(), server, keys, readings }
    }

    fn trusting(signer: &Signer) -> Self {
        let site = Self::new(ServerLimits::default());
        site.publish(&[signer]);
        site
    }

    fn publish(&self, signers: &[&Signer]) {
        *self.keys.lock() = Some(signers.iter().map(|signer| signer.published()).collect());
    }

    async fn send(&self, verb: &str, token: &str, headers: &[(&str, &str)], body: Value) -> Answer {
        let mut request = Request::builder().method(verb).header("content-type", "application/json");
        if !token.is_empty() {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let (head, body) = self.mount.respond(request.body(body.to_string()).unwrap()).await.into_parts();
        Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            body: Body::new(body).into_data_stream(),
        }
    }

    async fn stateless(&self, token: &str, method: &str, mut params: Value) -> Answer {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
        });
        let name = params["name"].as_str().unwrap_or_default().to_owned();
        let headers = [("mcp-protocol-version", "2026-07-28"), ("mcp-method", method), ("mcp-name", &name)];
        self.send("POST", token, &headers, request(method, params)).await
    }

    async fn call(&self, token: &str, tool: &str) -> Answer {
        self.stateless(token, "tools/call", json!({"name": tool})).await
    }

    async fn listen(&self, token: &str) -> Answer {
        let filter = json!({"notifications": {"toolsListChanged": true}});
        let mut stream = self.stateless(token, "subscriptions/listen", filter).await;
        assert_eq!(stream.next().await.unwrap()["method"], "notifications/subscriptions/acknowledged");
        stream
    }

    async fn open(&self, token: &str) -> String {
        let answer =
            self.send("POST", token, &[], request("initialize", json!({"protocolVersion": "2025-11-25"})));
        answer.await.headers["mcp-session-id"].to_str().unwrap().to_owned()
    }

    async fn within(&self, session: &str, verb: &str, token: &str, tool: &str) -> Answer {
        self.send(verb, token, &[("mcp-session-id", session)], request("tools/call", json!({"name": tool})))
            .await
    }
}

fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

#[tokio::test(start_paused = true)]
async fn a_tool_learns_its_user_and_scopes_but_not_the_token() {
    let signer = Signer::new("one");
    let site = Site::trusting(&signer);
    for (token, seen) in [
        ("b".to_owned(), "bob [] false"),
        (signer.sign(json!({"sub": "cy", "scope": "mcp  read"})), r#"cy ["mcp", "read"] false"#),
        (signer.sign(json!({"scope": null, "scp": ["mcp"], "aud": ["x", AUDIENCE]})), r#"ann ["mcp"] false"#),
    ] {
        assert_eq!(site.call(&token, "who").await.said().await, seen);
    }
}

#[tokio::test(start_paused = true)]
async fn each_fault_of_a_token_keeps_it_out_and_is_named() {
    let signer = Signer::new("one");
    let site = Site::trusting(&signer);
    let as_secret = EncodingKey::from_secret(&signer.public).unwrap();
    let unsigned =
        [json!({"alg": "none"}), claims(json!({}))].map(|part| URL_SAFE_NO_PAD.encode(part.to_string()));
    for (token, cause) in [
        (signer.sign(json!({"exp": now() - 1})), "expired"),
        (signer.sign(json!({"exp": null})), "lacks a valid"),
        (signer.sign(json!({"nbf": now() + 60})), "not valid yet"),
        (signer.sign(json!({"iss": "https://login.test.example"})), "another issuer"),
        (signer.sign(json!({"iss": null})), "lacks a valid"),
        (signer.sign(json!({"aud": "https://tools.test"})), "another audience"),
        (signer.sign(json!({"aud": null})), "lacks a valid"),
        (signer.sign(json!({"sub": null})), "lacks a valid"),
        (signer.sign(json!({"sub": "ann\nbob"})), "control character"),
        (signer.sign(json!({"cnf": {"jkt": "x"}})), "bound to a key"),
        (Signer::new("one").sign(json!({})), "not signed by a known key"),
        (
            jsonwebtoken::encode(&Header::default(), &claims(json!({})), &as_secret).unwrap(),
            "must be signed with",
        ),
        (unsigned.join(".") + ".", "is wrong"),
        ("c".repeat(40_000), "longer than"),
    ] {
        let answer = site.call(&token, "who").await;
        let challenge = answer.headers["www-authenticate"].to_str().unwrap();
        assert!(
            answer.status == 401 && challenge.contains("invalid_token") && challenge.contains(cause),
            "{cause}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_challenge_names_the_scopes_and_leads_to_the_metadata() {
    let signer = Signer::new("one");
    let site = Site::trusting(&signer);
    site.server.advertise_scopes(vec!["write".to_owned(), "mcp".to_owned()]);
    let hints = r#"resource_metadata="https://tools.test/mcp", scope="mcp write""#;
    let stranger = site.call("", "who").await;
    assert_eq!(
        (stranger.status, &stranger.headers["www-authenticate"]),
        (401, &format!("Bearer {hints}").parse().unwrap())
    );

    let narrow = site.call(&signer.sign(json!({"scope": "write"})), "who").await;
    let challenge = narrow.headers["www-authenticate"].to_str().unwrap();
    assert!(narrow.status == 403 && challenge.contains("insufficient_scope") && challenge.ends_with(hints));

    let metadata = site.send("GET", "", &[], Value::Null).await.next().await.unwrap();
    assert_eq!(
        (&metadata["resource"], &metadata["authorization_servers"]),
        (&json!(AUDIENCE), &json!([ISSUER]))
    );
    assert_eq!(metadata["scopes_supported"], json!(["mcp", "write"]));
}

#[tokio::test(start_paused = true)]
async fn a_new_key_works_at_once_and_a_withdrawn_one_ends_its_tokens_and_streams() {
    let (old, new) = (Signer::new("old"), Signer::new("new"));
    let (site, token) = (Site::trusting(&old), old.sign(json!({})));
    let mut stream = site.listen(&token).await;
    site.publish(&[&old, &new]);
    assert_eq!(site.call(&new.sign(json!({})), "who").await.status, 200);
    assert_eq!(site.call(&token, "who").await.status, 200);

    site.publish(&[&new]);
    sleep(Duration::from_secs(301)).await;
    assert_eq!(site.call(&new.sign(json!({})), "who").await.status, 200);
    assert!(stream.next().await.unwrap()["error"]["message"].to_string().contains("no longer accepted"));
    assert_eq!(site.call(&token, "who").await.status, 401);
}

#[tokio::test(start_paused = true)]
async fn unknown_keys_cause_one_reading_in_ten_seconds() {
    let (signer, forged) = (Signer::new("one"), Signer::new("other").sign(json!({})));
    let site = Site::trusting(&signer);
    let crowd = join_all((0..50).map(|_| site.call(&forged, "who"))).await;
    assert!(crowd.iter().all(|answer| answer.status == 401));
    assert_eq!(site.readings.load(Ordering::Relaxed), 1);
    let end = Instant::now() + Duration::from_secs(55);
    while Instant::now() < end {
        assert_eq!(site.call(&forged, "who").await.status, 401);
        sleep(Duration::from_millis(200)).await;
    }
    assert_eq!(site.readings.load(Ordering::Relaxed), 3 + 5);
}

#[tokio::test(start_paused = true)]
async fn while_the_issuer_is_down_known_keys_work_and_no_others() {
    let (signer, site) = (Signer::new("one"), Site::new(ServerLimits::default()));
    let early = site.call(&signer.sign(json!({})), "who").await;
    assert_eq!((early.status, early.said().await.as_str()), (503, "the issuer's keys cannot be read: down"));
    assert_eq!(site.call("a", "who").await.status, 200);
    site.publish(&[&signer]);
    site.server.check_issuer().await.unwrap();

    *site.keys.lock() = None;
    for user in ["cy", "di"] {
        sleep(Duration::from_secs(3600)).await;
        assert_eq!(site.call(&signer.sign(json!({"sub": user})), "who").await.status, 200);
        assert_eq!(site.call(&Signer::new("two").sign(json!({})), "who").await.status, 401);
    }
    let edited = auth().map(|auth| AuthOptions { resource: Some("https://other.test/mcp".into()), ..auth });
    site.server.set_callers(edited, BTreeMap::new()).unwrap();
    assert_eq!(site.call(&signer.sign(json!({})), "who").await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn a_session_is_its_users_with_any_of_their_tokens() {
    let signer = Signer::new("one");
    let site = Site::trusting(&signer);
    let session = site.open("a").await;
    for verb in ["POST", "GET", "DELETE"] {
        assert_eq!(site.within(&session, verb, "b", "who").await.status, 404);
    }
    let again = site.within(&session, "POST", &signer.sign(json!({})), "who").await;
    assert_eq!(again.said().await, r#"ann ["mcp"] false"#);
}

#[tokio::test(start_paused = true)]
async fn a_request_state_is_its_users() {
    let site = Site::new(ServerLimits::default());
    let first = site.call("a", "ask").await.next().await.unwrap();
    let key = first["result"]["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let answers = json!({key: {"action": "decline"}});
    let again =
        json!({"name": "ask", "requestState": first["result"]["requestState"], "inputResponses": answers});
    assert!(site.stateless("b", "tools/call", again.clone()).await.said().await.contains("was not issued"));
    assert!(site.stateless("a", "tools/call", again).await.said().await.contains("decline"));
}

#[tokio::test(start_paused = true)]
async fn a_removed_user_loses_everything_at_once_and_the_others_nothing() {
    let site = Site::new(ServerLimits::default());
    let sessions = [site.open("a").await, site.open("b").await];
    let mut anns = [site.listen("a").await, site.within(&sessions[0], "GET", "a", "").await];
    let mut bobs = [site.listen("b").await, site.within(&sessions[1], "GET", "b", "").await];
    let naps = [site.call("a", "nap").await, site.within(&sessions[0], "POST", "a", "nap").await];

    let changed = Instant::now();
    site.server.set_callers(None, users(&[("ann", "a2"), ("bob", "b")])).unwrap();
    for nap in naps {
        assert!(nap.said().await.contains("no longer accepted"));
    }
    assert!(anns[0].next().await.unwrap()["error"].is_object());
    site.server.announce(Change::Tools);
    for (ann, bob) in anns.iter_mut().zip(&mut bobs) {
        assert_eq!(ann.next().await, None);
        assert_eq!(bob.next().await.unwrap()["method"], "notifications/tools/list_changed");
    }
    assert_eq!(changed.elapsed(), Duration::ZERO);
    assert_eq!(site.call("a", "who").await.status, 401);
    assert_eq!(site.within(&sessions[0], "POST", "a2", "who").await.status, 404);

    site.server.set_callers(None, BTreeMap::new()).unwrap();
    assert_eq!((site.call("", "who").await.status, site.call("b", "who").await.status), (401, 401));
}

#[tokio::test(start_paused = true)]
async fn a_token_that_expires_ends_its_streams_but_not_its_calls_or_session() {
    let signer = Signer::new("one");
    let (site, token) = (Site::trusting(&signer), signer.sign(json!({"exp": now() + 60})));
    let (session, start) = (site.open(&token).await, Instant::now());
    let (mut listening, mut stream) =
        (site.listen(&token).await, site.within(&session, "GET", &token, "").await);
    let nap = site.call(&token, "nap").await;

    assert!(listening.next().await.unwrap()["error"]["message"].to_string().contains("expired"));
    assert_eq!(stream.next().await, None);
    assert!((50..=60).contains(&start.elapsed().as_secs()));
    assert_eq!(nap.said().await, "rested");
    assert_eq!(site.within(&session, "POST", &signer.sign(json!({})), "who").await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn one_user_at_a_limit_holds_up_no_other() {
    let limits = ServerLimits { max_calls_per_user: 2, max_rate_per_user: 10, ..ServerLimits::default() };
    let (signer, site) = (Signer::new("one"), Site::new(limits));
    site.publish(&[&signer]);
    let session = site.open("a").await;
    let (nap, _stream) = (site.call("a", "nap").await, site.within(&session, "GET", "a", "").await);
    let refused = site.call(&signer.sign(json!({})), "who").await;
    assert_eq!((refused.status, refused.headers["retry-after"].as_bytes()), (429, &b"1"[..]));
    assert!(refused.said().await.contains("maxCallsPerUser"));
    assert_eq!(site.call("b", "who").await.status, 200);
    assert_eq!(nap.said().await, "rested");

    let admitted = async |token| {
        let mut count = 0;
        while site.call(token, "who").await.status == 200 {
            count += 1;
        }
        count
    };
    assert_eq!((admitted("a").await, admitted("b").await), (10, 10));
    assert!(site.call("a", "who").await.said().await.contains("maxRatePerUser"));
    sleep(Duration::from_millis(350)).await;
    assert_eq!(admitted("a").await, 3);
}

#[tokio::test(start_paused = true)]
async fn a_user_who_opens_many_sessions_pushes_out_only_their_own() {
    let site = Site::new(ServerLimits { max_sessions: 3, ..ServerLimits::default() });
    let anns = site.open("a").await;
    sleep(Duration::from_secs(1)).await;
    for _ in 0..10 {
        site.open("b").await;
    }
    assert_eq!(site.within(&anns, "POST", "a", "who").await.status, 200);
}

#[test]
fn unusable_callers_are_refused_without_quoting_a_token() {
    for (written, cause) in [
        (json!({"users": {"ann": "s3cret"}}), "only key is `token`"),
        (json!({"users": {"ann": {"token": "s3cret s3cret"}}}), "printable ASCII"),
        (json!({"users": {"ann": {"token": "s3cret"}, "bob": {"token": "s3cret"}}}), r#"also that of "ann""#),
        (json!({"auth": {"issuer": "http://login.test", "audience": "x"}}), "must be an https URL"),
        (json!({"auth": {"issuer": ISSUER}}), "audience"),
        (json!({"auth": {"issuer": ISSUER, "audience": "x", "scope": []}}), "unknown field"),
        (json!({"auth": {"issuer": ISSUER, "audience": "x", "scopes": ["a b"]}}), "not one scope"),
    ] {
        let options = Json::from(written).decode::<ServerOptions>();
        let error =
            options.and_then(|options| check_callers(options.auth.as_ref(), &options.users)).unwrap_err();
        assert!(error.message().contains(cause) && !error.message().contains("s3cret"), "{error}");
    }
}
