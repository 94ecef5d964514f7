//! A server's HTTP endpoint inside the host's own web server: the host brings each request, and reads
//! the response part by part.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Request, StatusCode};
use http_body_util::{BodyExt, Full};
use indusagi_mcp::json::Object;
use indusagi_mcp::server::Mount;
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::{Operation, Started, Submission, later, row, value};
use crate::route::Route;
use crate::{Error, ErrorCode, Json, Result, handles};

pub(super) struct MountObject(pub Mount);

impl handles::Object for MountObject {
    fn kind(&self) -> &'static str {
        "mount"
    }
}

/// One request and its response. Closing it is the client hanging up.
struct Exchange {
    parts: Arc<Mutex<BoxStream<'static, Json>>>,
    reader: Reader,
    closed: CancellationToken,
}

impl handles::Object for Exchange {
    fn kind(&self) -> &'static str {
        "exchange"
    }

    fn closed(&self) {
        self.closed.cancel();
    }
}

/// The call that first read an exchange. What the request causes is labelled with that call, so a
/// host can run handlers in the context of its web request.
#[derive(Clone, Default)]
struct Reader(Arc<OnceLock<Route>>);

pub(super) fn route_of(request: Option<&Parts>) -> Option<Route> {
    request?.extensions.get::<Reader>()?.0.get().filter(|route| route.queue.is_open()).cloned()
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a method and headers")]
struct Written {
    method: String,
    headers: Vec<(String, String)>,
    text: Option<String>,
}

impl Written {
    fn request(self) -> Result<Request<Full<Bytes>>> {
        let invalid = |what: &str| Error::new(ErrorCode::InvalidParameters, format!("{what} is not valid"));
        let mut request = Request::new(Full::from(self.text.unwrap_or_default()));
        *request.method_mut() = self.method.parse().map_err(|_| invalid("the method"))?;
        for (name, text) in self.headers {
            // Web servers give a header's bytes as Latin-1. They also list HTTP/2's pseudo-headers.
            let bytes: Option<Vec<u8>> = text.chars().map(|char| u8::try_from(char).ok()).collect();
            let value = HeaderValue::from_bytes(bytes.as_deref().unwrap_or(text.as_bytes()));
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), value) {
                request
                    .headers_mut()
                    .try_append(name, value)
                    .map_err(|_| invalid("the number of headers"))?;
            }
        }
        Ok(request)
    }
}

pub(super) fn latin1(value: &HeaderValue) -> String {
    value.as_bytes().iter().copied().map(char::from).collect()
}

async fn response(mount: Mount, request: Request<Full<Bytes>>) -> BoxStream<'static, Json> {
    let part = |head: Object, chunk: &[u8], more: bool| {
        head.text("text", &String::from_utf8_lossy(chunk)).value("more", &more).finish()
    };
    let (mut head, body) = mount.respond(request).await.into_parts();
    // Each chunk is a whole body or a whole event, and none is an error.
    let mut chunks = body.into_data_stream().map(std::result::Result::unwrap_or_default);
    let first = chunks.next().await.unwrap_or_default();
    let streams = head.headers.get(CONTENT_TYPE).is_some_and(|kind| kind == "text/event-stream");
    if !streams && head.status != StatusCode::NO_CONTENT {
        head.headers.insert(CONTENT_LENGTH, first.len().into());
    }
    let headers: Vec<_> = head.headers.iter().map(|(name, value)| (name.as_str(), latin1(value))).collect();
    let first = part(
        Object::new().value("status", &head.status.as_u16()).value("headers", &headers),
        &first,
        streams,
    );
    let rest = chunks.map(move |chunk| part(Object::new(), &chunk, true));
    let last = streams.then(|| part(Object::new(), b"", false));
    stream::iter([first]).chain(rest).chain(stream::iter(last)).boxed()
}

/// It is an operation of the server, so that the requests which follow come from the server's handle.
pub(super) fn read(call: &Submission<'_>) -> Result<Started> {
    let exchange = handles::get_as::<Exchange>(call.param("exchange")?)?;
    if let Some(task) = call.task {
        exchange.reader.0.get_or_init(|| task.route.clone());
    }
    let (parts, closed) = (exchange.parts.clone(), exchange.closed.clone());
    later(async move {
        let next = closed.run_until_cancelled(async { parts.lock().await.next().await });
        Ok(next.await.flatten().unwrap_or_default())
    })
}

pub(super) const OPERATIONS: &[Operation] =
    &[row("openExchange", "{method, headers: [[name, value]], text?}", "an exchange's handle", |call| {
        let (mount, reader) = (call.target::<MountObject>()?.0.clone(), Reader::default());
        let mut request = call.params::<Written>()?.request()?;
        request.extensions_mut().insert(reader.clone());
        let parts = Arc::new(Mutex::new(stream::once(response(mount, request)).flatten().fuse().boxed()));
        value(&handles::insert(Arc::new(Exchange { parts, reader, closed: CancellationToken::new() })))
    })];
