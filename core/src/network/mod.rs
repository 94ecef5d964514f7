//! The HTTP client's settings: trust roots, proxies, compression and identity. OAuth uses the same ones.

mod decoder;
mod response;

use std::path::Path;
use std::sync::Arc;

use http::header::ACCEPT_ENCODING;
use http::{HeaderMap, HeaderValue};
use hyper_util::client::proxy::matcher::Matcher;
use once_cell::sync::OnceCell;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use url::{Host, Url};

pub(crate) use self::response::{BodyError, Response};
use crate::{Error, ErrorCode, PerProcess, Result};

/// A response's head over HTTP/2, where hyper's own 16 KiB is less than a few large cookies take.
const MAX_HEAD: u32 = 256 << 10;

/// The cryptography of TLS, for clients and servers alike.
pub(crate) fn crypto_provider() -> Arc<CryptoProvider> {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone, and quickly"
    )]
    Arc::new(rustls::crypto::ring::default_provider())
}

/// How to reach one origin.
pub(crate) struct Settings {
    tls: ClientConfig,
    is_direct: bool,
    may_multiplex: bool,
}

impl Settings {
    /// Trusts the system's roots and those in `ca_file`, honours the proxy variables, and offers HTTP/2 over TLS.
    pub(crate) fn new(url: &Url, ca_file: Option<&Path>) -> Result<Self> {
        let provider = crypto_provider();
        let extra = ca_file.map(read_certificates).transpose()?.unwrap_or_else(RootCertStore::empty);
        let tls = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::new(ErrorCode::Internal, error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(LazyVerifier {
                provider,
                extra,
                verifier: OnceCell::new(),
            }))
            .with_no_client_auth();
        Ok(Self { tls, is_direct: is_direct(url), may_multiplex: url.scheme() == "https" })
    }

    pub(crate) fn without_http2(self) -> Self {
        Self { may_multiplex: false, ..self }
    }

    pub(crate) fn may_multiplex(&self) -> bool {
        self.may_multiplex
    }

    /// A client that follows no redirect. It asks for compression, so its bodies are read through [`Response`].
    pub(crate) fn client_builder(&self) -> reqwest::ClientBuilder {
        let mut tls = self.tls.clone();
        if self.may_multiplex {
            tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        }
        let accepted = (ACCEPT_ENCODING, HeaderValue::from_static(decoder::ACCEPTED));
        let builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .redirect(reqwest::redirect::Policy::none())
            // Without the 0, reqwest still copies every request in case it is retried.
            .retry(reqwest::retry::never().max_retries_per_request(0))
            .http2_max_header_list_size(MAX_HEAD)
            .default_headers(HeaderMap::from_iter([accepted]))
            .user_agent(concat!("indusagi-mcp/", env!("CARGO_PKG_VERSION")));
        if self.is_direct { builder.no_proxy() } else { builder }
    }
}

/// Whether no proxy is used, whatever hyper would do. It takes a `*` in `NO_PROXY` for every name, but for no address.
fn is_direct(url: &Url) -> bool {
    let exempt = ["NO_PROXY", "no_proxy"].into_iter().find_map(|name| std::env::var(name).ok());
    is_loopback(url) || exempt.is_some_and(|hosts| hosts.split(',').any(|host| host.trim() == "*"))
}

/// The name of the proxy variable that applies to `url`.
pub(crate) fn proxy_variable(url: &Url) -> Option<String> {
    let origin = url.origin().ascii_serialization().parse().ok()?;
    Matcher::from_env().intercept(&origin).filter(|_| !is_direct(url))?;
    let names = [url.scheme(), "all"].map(|scheme| format!("{scheme}_proxy"));
    let mut spellings = names.into_iter().flat_map(|name| [name.to_uppercase(), name]);
    spellings.find(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    }
}

fn read_certificates(path: &Path) -> Result<RootCertStore> {
    let unusable = |why: &dyn std::fmt::Display| {
        Error::new(ErrorCode::ConfigError, format!("cannot use caFile {}: {why}", path.display()))
    };
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(path).map_err(|error| unusable(&error))? {
        roots.add(certificate.map_err(|error| unusable(&error))?).map_err(|error| unusable(&error))?;
    }
    if roots.is_empty() { Err(unusable(&"it holds no PEM certificate")) } else { Ok(roots) }
}

/// rustls's own verifier, made at the first handshake: reading the system's roots takes tens of
/// milliseconds, which plain HTTP should not pay.
#[derive(Debug)]
struct LazyVerifier {
    provider: Arc<CryptoProvider>,
    extra: RootCertStore,
    verifier: OnceCell<Arc<WebPkiServerVerifier>>,
}

impl LazyVerifier {
    fn get(&self) -> Result<&WebPkiServerVerifier, rustls::Error> {
        static SYSTEM: PerProcess<OnceCell<Arc<RootCertStore>>> = PerProcess::new();
        let verifier = self.verifier.get_or_try_init(|| {
            let system = SYSTEM.get().get_or_init(|| {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
                Arc::new(roots)
            });
            let mut roots = system.clone();
            if !self.extra.is_empty() {
                Arc::make_mut(&mut roots).extend(self.extra.roots.iter().cloned());
            }
            WebPkiServerVerifier::builder_with_provider(roots, self.provider.clone()).build()
        });
        verifier.map(Arc::as_ref).map_err(|error| {
            rustls::Error::General(format!("{error}; install CA certificates or set caFile"))
        })
    }
}

impl ServerCertVerifier for LazyVerifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.get()?.verify_server_cert(end_entity, intermediates, server_name, ocsp_response, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.get()?.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.get()?.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
