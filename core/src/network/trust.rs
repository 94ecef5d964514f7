//! Which servers a TLS client trusts: the system's roots, and those of a `caFile`.

use std::path::Path;
use std::sync::Arc;

use once_cell::sync::OnceCell;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::{Error, ErrorCode, PerProcess, Result};

/// The cryptography of TLS, for clients and servers alike.
pub(crate) fn crypto_provider() -> Arc<CryptoProvider> {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone, and quickly"
    )]
    Arc::new(rustls::crypto::ring::default_provider())
}

pub(super) fn client_config(ca_file: Option<&Path>) -> Result<ClientConfig> {
    let provider = crypto_provider();
    let extra = ca_file.map(read_certificates).transpose()?.unwrap_or_else(RootCertStore::empty);
    Ok(ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| Error::new(ErrorCode::Internal, error.to_string()))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(LazyVerifier {
            provider,
            extra,
            verifier: OnceCell::new(),
        }))
        .with_no_client_auth())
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
