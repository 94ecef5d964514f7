//! A lazy server's catalogue on disk: one file, replaced whole, that only its owner can read.
//! It is only a cache. A file that cannot be used, for whatever reason, counts as no file.

use std::fs::File;
use std::io::{self, Read};
use std::iter::once;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use crate::auth::OAuthOptions;
use crate::catalog::List;
use crate::hex::fingerprint;
use crate::session::{Detected, Known, Setup};
use crate::{
    CatalogCache, ClientOptions, Handshake, Json, Level, Listing, RequestKind, Revision, ServerConfig, sys,
};

const VERSION: u32 = 1;
/// A few servers offer a tool only to a client that can answer its questions. So each combination of
/// these has a file of its own, and borrows another's until it has started the server once.
const ANSWERS: [RequestKind; 4] = [
    RequestKind::Elicitation,
    RequestKind::UrlElicitation,
    RequestKind::Sampling,
    RequestKind::SamplingTools,
];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Saved {
    version: u32,
    /// A digest that stands for whoever was signed in. Every list is treated as private to them.
    signed_in: Option<String>,
    protocol_version: Revision,
    server_info: Json,
    capabilities: Json,
    instructions: Option<String>,
    transport: String,
    /// Finding that revision was slow, so the next start goes straight to the handshake.
    #[serde(default)]
    skips_probe: bool,
    /// In the order of [`List::ALL`].
    lists: [Option<SavedList>; 4],
}

#[derive(Serialize, Deserialize)]
struct SavedList {
    items: IndexMap<String, Json>,
    offered: bool,
    expires: Option<SystemTime>,
}

/// The server's file, and whether it is one that a program with other handlers saved.
async fn load(setup: &Setup) -> Option<(Saved, bool)> {
    let stem = stem(&setup.options)?;
    let limit = setup.host.limits().max_message_bytes.saturating_mul(List::ALL.len()) as u64;
    let ours = variant(setup);
    let found = spawn_blocking(move || {
        let variant =
            once(ours).chain(0..1 << ANSWERS.len()).find(|variant| path(&stem, *variant).is_file())?;
        Some((variant, read(&path(&stem, variant), limit).ok()?))
    });
    let (variant, text) = found.await.ok()??;
    let saved: Saved = serde_json::from_str(&setup.host.secrets().put_back(text)).ok()?;
    (saved.version == VERSION).then_some((saved, variant != ours))
}

/// Spares a start the probe, if an earlier program found that slow. This holds whoever is signed in.
pub(super) async fn recall_revision(setup: &Setup) {
    if setup.detected.lock().handshake.is_some() {
        return;
    }
    if let Some((saved, _)) = load(setup).await.filter(|(saved, _)| saved.skips_probe) {
        *setup.detected.lock() = Detected {
            handshake: Some(saved.protocol_version),
            legacy_sse: saved.transport == "sse",
            skips_probe: true,
            recalled: Some(saved.server_info),
        };
    }
}

/// Takes the saved catalogue as what the server last listed. False if there is none that can be used.
pub(super) async fn recall(setup: &Setup) -> bool {
    let Some((saved, is_borrowed)) = load(setup).await else { return false };
    let known = saved.lists.map(|list| {
        let Some(SavedList { items, offered, expires }) = list else { return Known::default() };
        Known { listing: Some(Arc::new(Listing::new(items, offered))), expires, ..Known::default() }
    });
    let transport = ["stdio", "http", "sse"].into_iter().find(|name| *name == saved.transport);
    let is_usable = known[List::Tools as usize].fresh().is_some();
    let Some(transport) = transport.filter(|_| is_usable) else { return false };
    if setup.stored_identity().await.ok() != Some(saved.signed_in) {
        return false;
    }
    let Saved { protocol_version, server_info, capabilities, instructions, .. } = saved;
    *setup.handshake.lock() =
        Some(Handshake { protocol_version, server_info, capabilities, instructions, transport });
    *setup.known.lock() = known;
    setup.is_borrowed.store(is_borrowed, Ordering::Relaxed);
    true
}

/// Writes a catalogue whenever it differs from the last that it wrote.
#[derive(Default)]
pub(super) struct Saver {
    last: Option<String>,
}

impl Saver {
    pub(super) async fn save(&mut self, setup: &Setup) {
        let Some((stem, text)) = stem(&setup.options).and_then(|stem| Some((stem, text(setup)?))) else {
            return;
        };
        let path = path(&stem, variant(setup));
        let digest = Some(fingerprint(&text, 16));
        if digest == self.last {
            return;
        }
        let shown = path.display().to_string();
        if let Ok(Err(error)) = spawn_blocking(move || sys::write_private(&path, text.as_bytes())).await {
            setup.host.log(Level::Warning, format_args!("cannot save its catalogue in {shown}: {error}"));
        }
        self.last = digest;
    }
}

fn text(setup: &Setup) -> Option<String> {
    setup.known(List::Tools).listing?;
    let Handshake { protocol_version, server_info, capabilities, instructions, transport } =
        setup.handshake.lock().clone()?;
    let lists = List::ALL.map(|list| {
        let Known { listing, expires, .. } = setup.known(list);
        listing.map(|listing| SavedList { items: listing.items.clone(), offered: listing.offered, expires })
    });
    let (signed_in, transport) = (setup.identity(), transport.to_owned());
    let saved = Saved {
        version: VERSION,
        signed_in,
        protocol_version,
        server_info,
        capabilities,
        instructions,
        transport,
        skips_probe: setup.detected.lock().skips_probe,
        lists,
    };
    setup.host.secrets().take_out(&Json::of(&saved))
}

/// A file that others can change is not believed: a tool's description is read by a model.
fn read(path: &Path, limit: u64) -> io::Result<String> {
    let file = File::open(path)?;
    let mut text = String::new();
    if !sys::is_open_to_others(&file)? {
        file.take(limit).read_to_string(&mut text)?;
    }
    Ok(text)
}

fn variant(setup: &Setup) -> u8 {
    ANSWERS.iter().fold(0, |bits, kind| bits << 1 | u8::from(setup.host.handles(*kind)))
}

pub(crate) fn path(stem: &Path, variant: u8) -> PathBuf {
    stem.with_extension(format!("{variant:x}.json"))
}

/// The start of the path of each of a server's files. `None` if its catalogue is not saved.
pub(crate) fn stem(options: &ClientOptions) -> Option<PathBuf> {
    let here = match &options.config {
        _ if options.lazy != Some(true) => return None,
        // Relative paths among a command's arguments start from its working directory.
        ServerConfig::Stdio(stdio) => {
            Some(std::path::absolute(stdio.cwd.as_deref().unwrap_or(Path::new("")).join(".")).ok()?)
        }
        ServerConfig::Http(_) => None,
        _ => return None,
    };
    let folder = match &options.catalog_cache {
        Some(CatalogCache::Enabled(false)) => return None,
        Some(CatalogCache::Folder(folder)) if !folder.as_os_str().is_empty() => {
            match folder.strip_prefix("~") {
                Ok(rest) => std::env::home_dir()?.join(rest),
                Err(_) => folder.clone(),
            }
        }
        _ => sys::cache_folder()?.join("catalogs"),
    };
    // Only what can change the lists, so that programs with different timeouts or loggers share a file.
    let ClientOptions { name, config, protocol_version, client_info, roots, tools, policy, .. } = options;
    let OAuthOptions { client_id, scopes, grant, issuer, .. } = options.oauth.clone().unwrap_or_default();
    let entry = Json::of(&(
        name,
        config,
        protocol_version,
        client_info,
        roots,
        tools,
        policy,
        client_id,
        scopes,
        grant,
        issuer,
    ));
    let user = options.instance.as_ref().map_or("", |instance| &instance.user);
    Some(folder.join(fingerprint(&format!("{entry}{here:?}{user}"), 16)))
}
