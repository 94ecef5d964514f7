//! The public keys of an issuer, for a server that checks its tokens.

use serde::Deserialize;

use super::discovery::{first_document, issuer_urls, same_issuer};
use super::fetch::Fetcher;
use super::{Server, failed};
use crate::link::Host;
use crate::{ClientOptions, HttpConfig, Json, Result};

pub(crate) struct KeySet {
    /// The issuer's name, byte for byte as it writes it.
    pub issuer: String,
    pub keys: Vec<Json>,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    jwks_uri: String,
}

#[derive(Deserialize)]
struct Published {
    keys: Vec<Json>,
}

pub(crate) async fn key_set(issuer: &str) -> Result<KeySet> {
    let options = ClientOptions::new("issuer", HttpConfig::new(issuer)?);
    let (server, host) = (Server::of(&options)?, Host::new(&options));
    let fetcher = Fetcher::new(&server, None, &host).await?;
    let metadata =
        first_document::<Metadata>(&fetcher, "issuer metadata", &issuer_urls(&server.http.url)).await?;
    let metadata = metadata.ok_or_else(|| failed(format!("{issuer} publishes no metadata")))?;
    if !same_issuer(&metadata.issuer, issuer) {
        return Err(failed(format!("{issuer} calls itself {}", fetcher.quote(&metadata.issuer))));
    }
    let place = fetcher.url("its jwks_uri", &metadata.jwks_uri)?;
    let published = first_document::<Published>(&fetcher, "key set", &[place]).await?;
    let keys = published.ok_or_else(|| failed(format!("{issuer} has no key set at its jwks_uri")))?.keys;
    Ok(KeySet { issuer: metadata.issuer, keys })
}
