//! The endpoint inside someone else's web server, which listens and routes in our place.

use std::fmt;
use std::sync::Arc;

use axum_core::BoxError;
use axum_core::body::Body;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use hyper::body::Body as HttpBody;
use parking_lot::Mutex;
use tokio_util::sync::DropGuard;

use super::endpoint::Site;
use super::gate::Gate;
use crate::server::{Engine, HttpOptions};
use crate::{Error, ErrorCode, Result};

/// A server's Streamable HTTP endpoint, to be put behind a route of a web application. Clones share
/// their sessions, which end with the last clone.
#[derive(Clone)]
pub struct Mount {
    engine: Arc<Engine>,
    gate: Gate,
    open: Arc<Mutex<Option<Open>>>,
}

struct Open {
    site: Arc<Site>,
    _keeping: DropGuard,
}

impl Mount {
    pub(in crate::server) fn new(engine: &Arc<Engine>, options: &HttpOptions) -> Result<Self> {
        if options.host.is_some() || options.port != 0 || options.path.is_some() {
            let message = "a mounted endpoint has no host, port or path: the web application chooses them";
            return Err(Error::new(ErrorCode::ConfigError, message));
        }
        if options.tls_cert.is_some() || options.tls_key.is_some() {
            return Err(Error::new(
                ErrorCode::ConfigError,
                "a mounted endpoint leaves TLS to the web application",
            ));
        }
        if engine.callers().auth().is_some_and(|auth| auth.public_url().is_none()) {
            let message =
                "a mounted endpoint must be told its URL: set auth.resource, since the audience is no URL";
            return Err(Error::new(ErrorCode::ConfigError, message));
        }
        let gate = Gate::mounted(options, engine.has_users(options)?)?;
        Ok(Self { engine: engine.clone(), gate, open: Arc::default() })
    }

    /// Answers a request, whatever its path. Dropping the future or the response's body is the client
    /// hanging up. The request's extensions reach handlers, through [`Context::http`](crate::server::Context::http).
    pub async fn respond<B>(
        &self,
        request: Request<B>,
    ) -> Response<
        impl HttpBody<Data = Bytes, Error = impl std::error::Error + Send + Sync + use<B>> + Send + Unpin + use<B>,
    >
    where
        B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        self.handle(request.map(Body::new)).await
    }

    fn handle(&self, request: Request<Body>) -> BoxFuture<'_, Response<Body>> {
        Box::pin(async move { self.site().handle(request).await })
    }

    /// The application goes on sending requests after a `stop`, and the first starts the server again.
    fn site(&self) -> Arc<Site> {
        let mut open = self.open.lock();
        if let Some(open) = open.as_ref().filter(|open| !open.site.run.ended.is_cancelled()) {
            return open.site.clone();
        }
        let site = Site::new(&self.engine, self.engine.run(), self.gate.clone());
        let (kept, dropped) = (site.clone(), site.run.ended.child_token());
        *open = Some(Open { site: site.clone(), _keeping: dropped.clone().drop_guard() });
        site.run.transports.spawn(async move { kept.keep_sessions(&dropped).await });
        site
    }
}

impl fmt::Debug for Mount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Mount").field(&self.engine.identity).finish()
    }
}
