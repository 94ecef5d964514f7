//! The client against servers in memory, on a paused clock.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use http::{HeaderMap, Method};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio::time::{Instant, sleep, timeout};
use url::Url;

use super::dial::Dialled;
use super::socket::Socket;
use super::{Client, Fault, Manner, Origin, Request, Response};

const LARGE: usize = 1 << 20;
const HANDSHAKE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default, PartialEq)]
enum Speaks {
    #[default]
    Http1,
    Http2,
    Refusal,
    Silence,
}

#[derive(Default)]
struct Server {
    speaks: Speaks,
    dialled: usize,
    open: usize,
    heads: Vec<String>,
}

struct Rig {
    client: Client,
    url: Url,
    server: Arc<Mutex<Server>>,
}

impl Rig {
    fn new(url: &str, max_connections: usize) -> Self {
        let (url, server) = (Url::parse(url).unwrap(), Arc::<Mutex<Server>>::default());
        let (origin, shared) = (Origin::of(&url, None).unwrap(), server.clone());
        let client = Client::dialling(
            Box::new(move || Box::pin(dial(shared.clone()))),
            origin.into(),
            max_connections,
        );
        Self { client, url, server }
    }

    async fn ask(&self, path: &str) -> Result<Response, Fault> {
        self.post(path, String::new()).await
    }

    async fn post(&self, path: &str, body: String) -> Result<Response, Fault> {
        let url = &self.url.join(path).unwrap();
        let request = Request {
            method: &Method::POST,
            url,
            headers: &HeaderMap::new,
            body: body.into(),
            manner: Manner { is_urgent: false, is_harmless: !path.ends_with("?call") },
        };
        self.client.send(&request).await
    }

    /// How many connections that many requests at once try to open, the seconds they take, and how many are answered.
    async fn burst(&self, speaks: Speaks, count: usize) -> (usize, u64, usize) {
        let started = Instant::now();
        self.server.lock().speaks = speaks;
        self.server.lock().dialled = 0;
        let answers = join_all((0..count).map(|_| async { self.ask("/slow").await.is_ok() })).await;
        (
            self.server.lock().dialled,
            started.elapsed().as_secs(),
            answers.iter().filter(|is_ok| **is_ok).count(),
        )
    }
}

async fn dial(server: Arc<Mutex<Server>>) -> Result<Dialled, Fault> {
    server.lock().dialled += 1;
    let (speaks, (ours, theirs)) = (server.lock().speaks, duplex(4096));
    sleep(HANDSHAKE).await;
    match speaks {
        Speaks::Refusal => return Err(Fault::Unreached("refused".into())),
        Speaks::Silence => std::future::pending().await,
        Speaks::Http1 | Speaks::Http2 => server.lock().open += 1,
    }
    tokio::spawn(async move {
        if speaks == Speaks::Http2 {
            serve_http2(theirs).await
        } else {
            serve_http1(theirs, &server).await
        }
        server.lock().open -= 1;
    });
    let (stream, backlog) = Socket::around(ours);
    Ok(Dialled { stream, backlog, is_http2: speaks == Speaks::Http2, peer: None })
}

async fn serve_http1(mut stream: DuplexStream, server: &Mutex<Server>) {
    let mut buffer = [0; 4096];
    while let Ok(count @ 1..) = stream.read(&mut buffer).await {
        let head = String::from_utf8(buffer[..count].to_vec()).unwrap();
        server.lock().heads.push(head.clone());
        let path = head.split([' ', '?']).nth(1).unwrap();
        match path {
            "/die" => return,
            "/slow" => sleep(Duration::from_millis(1)).await,
            _ => {}
        }
        let body = if path == "/half" { "o" } else { "ok" };
        let _ =
            stream.write_all(format!("HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{body}").as_bytes()).await;
        if path == "/early" {
            sleep(10 * HANDSHAKE).await;
            let missing = LARGE - head.split_once("\r\n\r\n").unwrap().1.len();
            stream.read_exact(&mut vec![0; missing]).await.unwrap();
            server.lock().heads.push("all of it".into());
        } else if path == "/last" {
            return sleep(Duration::from_millis(1)).await;
        }
    }
}

async fn serve_http2(stream: DuplexStream) {
    let mut connection = h2::server::handshake(stream).await.unwrap();
    while let Some(Ok((_, mut respond))) = connection.accept().await {
        respond.send_response(http::Response::new(()), true).unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn one_connection_serves_requests_in_turn_and_is_closed_when_idle() {
    let rig = Rig::new("http://localhost/", 8);
    for _ in 0..5 {
        assert_eq!(rig.ask("/").await.unwrap().chunk().await.ok().unwrap().unwrap(), "ok");
        sleep(Duration::from_millis(3990)).await;
    }
    assert_eq!(rig.server.lock().dialled, 1);
    assert_eq!(rig.server.lock().open, 1);
    sleep(Duration::from_millis(20)).await;
    assert_eq!(rig.server.lock().open, 0);
}

#[tokio::test(start_paused = true)]
async fn a_call_is_sent_again_only_if_its_connection_had_closed_before() {
    let rig = Rig::new("http://localhost/", 8);
    rig.ask("/last?call").await.unwrap();
    sleep(HANDSHAKE).await;
    rig.ask("/?call").await.unwrap();
    rig.ask("/").await.unwrap();
    assert!(matches!(rig.ask("/die?call").await, Err(Fault::Lost(_))));
    let server = rig.server.lock();
    assert_eq!((server.dialled, server.heads.len()), (2, 4));
}

#[tokio::test(start_paused = true)]
async fn a_response_that_is_dropped_before_its_end_closes_its_connection() {
    let rig = Rig::new("http://localhost/", 8);
    rig.ask("/half").await.unwrap();
    rig.ask("/").await.unwrap();
    let server = rig.server.lock();
    assert_eq!((server.dialled, server.open), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn a_burst_opens_one_connection_for_each_hundred_over_http2_and_all_at_once_otherwise() {
    let rig = Rig::new("https://localhost/", 256);
    assert_eq!(rig.burst(Speaks::Http2, 100).await, (1, 1, 100));
    assert_eq!(rig.burst(Speaks::Http2, 100).await, (0, 0, 100));
    assert_eq!(Rig::new("https://localhost/", 256).burst(Speaks::Http2, 250).await, (3, 1, 250));
    let rig = Rig::new("https://localhost/", 256);
    assert_eq!(rig.burst(Speaks::Refusal, 64).await, (1, 1, 0));
    // The first connection shows the version, and has served them all before the others are open.
    assert_eq!(rig.burst(Speaks::Http1, 64).await, (64, 1, 64));
    sleep(HANDSHAKE).await;
    assert_eq!(rig.burst(Speaks::Http1, 64).await, (0, 0, 64));
    sleep(10 * HANDSHAKE).await;
    assert_eq!(rig.burst(Speaks::Http2, 1).await, (1, 1, 1));
    assert_eq!(rig.burst(Speaks::Http2, 64).await, (1, 1, 64));
}

#[tokio::test(start_paused = true)]
async fn only_the_first_http2_connection_outlasts_idleness() {
    let rig = Rig::new("https://localhost/", 256);
    rig.burst(Speaks::Http2, 250).await;
    sleep(100 * HANDSHAKE).await;
    assert_eq!(rig.server.lock().open, 1);
    assert_eq!(rig.burst(Speaks::Http2, 1).await, (0, 0, 1));
}

#[tokio::test(start_paused = true)]
async fn handshakes_that_hang_are_bounded_and_give_up_their_places() {
    for url in ["http://localhost/", "https://localhost/"] {
        let rig = Rig::new(url, 2);
        assert!(timeout(5 * HANDSHAKE, rig.burst(Speaks::Silence, 300)).await.is_err());
        assert_eq!(rig.server.lock().dialled, 2);
        sleep(4 * HANDSHAKE).await;
        assert_eq!(rig.burst(Speaks::Http1, 1).await, (1, 7, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn dropping_the_client_closes_its_connections_and_ends_its_tasks() {
    for speaks in [Speaks::Http1, Speaks::Http2] {
        let rig = Rig::new("https://localhost/", 8);
        rig.burst(speaks, 4).await;
        drop(rig.client);
        sleep(Duration::from_millis(1)).await;
        assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_names_its_host_and_carries_the_urls_password_in_a_header_alone() {
    let rig = Rig::new("http://me%40work:p%3Aw@[::1]:81/", 8);
    rig.ask("/a b?c=d#e").await.unwrap();
    let head = &rig.server.lock().heads[0];
    assert!(head.starts_with("POST /a%20b?c=d HTTP/1.1\r\n"), "{head}");
    for line in ["host: [::1]:81\r", "authorization: Basic bWVAd29yazpwOnc=\r", "user-agent: indusagi-mcp/"] {
        assert!(head.contains(line), "{head}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_that_is_answered_early_is_written_to_its_end_and_holds_up_no_other() {
    let rig = Rig::new("http://localhost/", 8);
    rig.post("/early", "x".repeat(LARGE)).await.unwrap();
    assert_eq!(rig.burst(Speaks::Http1, 1).await, (1, 1, 1));
    sleep(10 * HANDSHAKE).await;
    assert_eq!(rig.server.lock().heads.last().unwrap(), "all of it");
    assert_eq!(rig.burst(Speaks::Http1, 1).await, (0, 0, 1));
}

#[test]
fn an_endless_stream_is_read_a_turn_at_a_time() {
    let (mut endless, _) = Socket::around(tokio::io::join(tokio::io::repeat(b'0'), tokio::io::sink()));
    for size in [1, 64 << 10] {
        let reads = std::iter::from_fn(|| endless.read(&mut vec![0; size]).now_or_never());
        assert_eq!(reads.take(100).count(), if size == 1 { 16 } else { 4 });
    }
}

#[tokio::test(start_paused = true)]
async fn a_server_that_closes_after_each_response_without_saying_so_loses_no_request() {
    let rig = Rig::new("http://localhost/", 8);
    for path in ["/last", "/last", "/last?call", "/last?call", "/last", "/last?call"] {
        rig.ask(path).await.unwrap();
    }
    assert_eq!(rig.server.lock().heads.len(), 6);
}

#[tokio::test(start_paused = true)]
async fn a_harmless_request_is_repeated_once_and_shows_that_calls_may_reuse_connections() {
    let rig = Rig::new("http://localhost/", 8);
    for path in ["/", "/", "/?call", "/?call"] {
        rig.ask(path).await.unwrap();
    }
    assert_eq!(rig.server.lock().dialled, 1);
    rig.burst(Speaks::Http1, 8).await;
    sleep(2 * HANDSHAKE).await;
    rig.burst(Speaks::Http1, 8).await;
    assert!(rig.ask("/die").await.is_err());
    assert_eq!(rig.server.lock().heads.iter().filter(|head| head.contains("/die")).count(), 2);
}
