//! Where the browser comes back to, and the listener that catches it when that is this machine.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use subtle::ConstantTimeEq;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use url::{Host, Url};

use super::reach::is_secure;
use super::{OAuthOptions, failed, misconfigured};
use crate::Result;

/// Browsers open connections that they never use, so several are served at once.
const MAX_VISITORS: usize = 32;
const VISIT_LIMIT: Duration = Duration::from_secs(10);
const MAX_REQUEST: u64 = 64 << 10;

pub(super) struct Redirect {
    /// As it was written, since issuers compare it as text.
    pub uri: String,
    pub url: Url,
    /// Being unable to listen matters only if the host then leaves the redirect to us.
    listener: Result<TcpListener>,
}

pub(super) fn configured(oauth: &OAuthOptions) -> Result<Option<(String, Url)>> {
    let port = oauth.callback_port.filter(|port| *port != 0);
    let written = oauth.redirect_uri.clone().or(port.map(|port| format!("http://localhost:{port}/callback")));
    let read = |written: String| {
        let url = Url::parse(&written).ok().filter(is_secure);
        url.map(|url| (written, url))
            .ok_or_else(|| misconfigured("oauth.redirectUri must be an https URL, or http on loopback"))
    };
    written.map(read).transpose()
}

impl Redirect {
    /// Unless a URI is configured, this takes the port that was `registered` if it is free, else any.
    pub(super) async fn open(oauth: &OAuthOptions, registered: Option<&str>) -> Result<Self> {
        if let Some((uri, url)) = configured(oauth)? {
            return Ok(Self { listener: listen(&url).await, uri, url });
        }
        if let Some(uri) = registered
            && let Ok(url) = Url::parse(uri)
            && let Ok(listener) = listen(&url).await
        {
            return Ok(Self { uri: uri.to_owned(), url, listener: Ok(listener) });
        }
        let cannot = |why: &dyn std::fmt::Display| failed(format!("cannot listen for the redirect: {why}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(|error| cannot(&error))?;
        let address = listener.local_addr().map_err(|error| cannot(&error))?;
        let uri = format!("http://{address}/callback");
        Ok(Self { url: Url::parse(&uri).map_err(|error| cannot(&error))?, uri, listener: Ok(listener) })
    }

    /// Waits for the one request that carries `state`. Anyone else is turned away and changes nothing.
    pub(super) async fn catch(&self, state: &str) -> Result<Url> {
        let listener = self.listener.as_ref().map_err(Clone::clone)?;
        let mut visits = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = listener.accept(), if visits.len() < MAX_VISITORS => match accepted {
                    Ok((stream, _)) => visits.push(tokio::time::timeout(VISIT_LIMIT, self.serve(stream, state))),
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => return Err(failed(format!("cannot listen for the redirect: {error}"))),
                },
                Some(visit) = visits.next() => {
                    if let Ok(Some(url)) = visit {
                        return Ok(url);
                    }
                }
            }
        }
    }

    async fn serve(&self, mut stream: TcpStream, state: &str) -> Option<Url> {
        let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST)).lines();
        let request = lines.next_line().await.ok()??;
        // Closing with headers unread would reset the connection, and the page would be lost.
        while lines.next_line().await.is_ok_and(|line| line.is_some_and(|line| !line.is_empty())) {}
        let target = request.strip_prefix("GET ").and_then(|rest| rest.split(' ').next());
        let url = target.and_then(|target| self.url.join(target).ok());
        let url = url.filter(|url| url.path() == self.url.path() && has_state(url, state));
        let (status, page) = match &url {
            Some(url) if parameter(url, "code").is_some() => ("200 OK", "Done. You can close this page.\n"),
            Some(_) => ("200 OK", "The sign-in did not succeed. The program that started it says why.\n"),
            None => ("404 Not Found", "No sign-in is waiting for this request.\n"),
        };
        let response = format!(
            "HTTP/1.1 {status}\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\n\
             Cache-Control: no-store\r\nConnection: close\r\n\r\n{page}",
            page.len()
        );
        let _ = stream.write_all(response.as_bytes()).await;
        url
    }
}

async fn listen(uri: &Url) -> Result<TcpListener> {
    let cannot = |why: &dyn std::fmt::Display| {
        failed(format!(
            "cannot listen at {uri} ({why}), so the sign-in handler must return the redirect's URL"
        ))
    };
    let address: IpAddr = match uri.host() {
        _ if uri.scheme() != "http" || !is_secure(uri) => return Err(cannot(&"it is not http on loopback")),
        Some(Host::Ipv4(address)) => address.into(),
        Some(Host::Ipv6(address)) => address.into(),
        _ => Ipv4Addr::LOCALHOST.into(),
    };
    TcpListener::bind(SocketAddr::new(address, uri.port().unwrap_or(80)))
        .await
        .map_err(|error| cannot(&error))
}

pub(super) fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

pub(super) fn has_state(url: &Url, state: &str) -> bool {
    parameter(url, "state").is_some_and(|sent| sent.as_bytes().ct_eq(state.as_bytes()).into())
}
