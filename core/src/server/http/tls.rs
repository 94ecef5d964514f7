//! TLS for a listener, with a certificate that may be renewed on disk while it serves.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use rustls::ServerConfig;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::Stream;
use crate::network::crypto_provider;
use crate::server::HttpOptions;
use crate::{Error, ErrorCode, Result};

const HANDSHAKE: Duration = Duration::from_secs(10);

pub(super) struct Tls {
    /// The certificate's and the key's.
    files: [PathBuf; 2],
    modified: [Option<SystemTime>; 2],
    acceptor: TlsAcceptor,
}

impl Tls {
    pub(super) fn new(options: &HttpOptions) -> Result<Option<Self>> {
        let files = match (&options.tls_cert, &options.tls_key) {
            (None, None) => return Ok(None),
            (Some(certificate), Some(key)) => [certificate.clone(), key.clone()],
            _ => return Err(Error::new(ErrorCode::ConfigError, "tlsCert and tlsKey must be given together")),
        };
        Ok(Some(Self { modified: modified(&files), acceptor: load(&files)?, files }))
    }

    /// For the next connection. While a renewal has replaced only one of the files, the old pair is used.
    pub(super) fn acceptor(&mut self) -> TlsAcceptor {
        let modified = modified(&self.files);
        if modified != self.modified
            && let Ok(acceptor) = load(&self.files)
        {
            (self.modified, self.acceptor) = (modified, acceptor);
        }
        self.acceptor.clone()
    }
}

pub(super) async fn handshake(acceptor: TlsAcceptor, stream: TcpStream) -> Option<Box<dyn Stream>> {
    Some(Box::new(timeout(HANDSHAKE, acceptor.accept(Unvectored(stream))).await.ok()?.ok()?))
}

fn modified(files: &[PathBuf; 2]) -> [Option<SystemTime>; 2] {
    files.each_ref().map(|file| file.metadata().and_then(|metadata| metadata.modified()).ok())
}

fn load([certificate, key]: &[PathBuf; 2]) -> Result<TlsAcceptor> {
    let unusable = |what: &str, file: &Path, why: &dyn Display| {
        Error::new(ErrorCode::ConfigError, format!("cannot use the TLS {what} {}: {why}", file.display()))
    };
    // The parser's own errors may quote a line of the key.
    let unreadable = |what: &str, file: &Path, error| match error {
        pem::Error::Io(error) => unusable(what, file, &error),
        _ => unusable(what, file, &format_args!("it holds no unencrypted {what} in PEM")),
    };
    let chain = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .and_then(|chain| if chain.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(chain) })
        .map_err(|error| unreadable("certificate", certificate, error))?;
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable("key", key, error))?;
    let mut config = ServerConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, secret))
        .map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => unusable("key", key, &"it is not the certificate's"),
            error => unusable("key", key, &error),
        })?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

/// A socket without vectored writes, which rustls would use and which can raise SIGPIPE.
struct Unvectored(TcpStream);

impl AsyncRead for Unvectored {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl AsyncWrite for Unvectored {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
