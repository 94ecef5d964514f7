//! Where one server's login is kept: in memory, in a file, or by the host.
//! Only signing out deletes a login, so a process that loses a race cannot undo the winner.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::file::FileStore;
use super::login::{Login, key};
use super::{Server, Store};
use crate::json::Object;
use crate::link::Host;
use crate::{Error, ErrorCode, Json, PerProcess, Request, RequestKind, Result};

/// The client's own timeouts stand still while the host is asked, so this is the only bound.
const HOST_LIMIT: Duration = Duration::from_secs(60);

pub(super) enum Logins {
    Memory { login: Mutex<Option<Box<Login>>>, lock: Arc<tokio::sync::Mutex<()>> },
    File(FileStore),
    Host { key: String },
}

impl Logins {
    pub(super) fn new(server: &Server, host: &Host) -> Result<Self> {
        Ok(match server.oauth.store {
            Some(Store::File) => Self::File(FileStore::new(server)?),
            None if server.oauth.store_dir.is_some() => Self::File(FileStore::new(server)?),
            None if host.handles(RequestKind::TokenStore) => Self::Host { key: key(server) },
            Some(Store::Memory) | None => Self::Memory { login: Mutex::default(), lock: Arc::default() },
        })
    }

    pub(super) async fn load(&self, host: &Host) -> Result<Option<Login>> {
        match self {
            Self::Memory { login, .. } => Ok(login.lock().as_deref().cloned()),
            Self::File(file) => file.load(host).await,
            Self::Host { key } => match ask(host, "get", key, None).await? {
                value if value.is_null() || value.as_str() == "\"\"" => Ok(None),
                value => {
                    let record = value.decode::<String>().and_then(Json::parse);
                    Login::read(record, "the login in the token store", host)
                }
            },
        }
    }

    pub(super) async fn save(&self, login: &Login, host: &Host) -> Result<()> {
        match self {
            Self::Memory { login: kept, .. } => *kept.lock() = Some(Box::new(login.clone())),
            Self::File(file) => file.save(login).await?,
            Self::Host { key } => drop(ask(host, "set", key, Some(login.to_json().as_str())).await?),
        }
        Ok(())
    }

    /// Whether there was a login, and that login if it could be read. The host's store has no way to
    /// delete, so it is given an empty string.
    pub(super) async fn remove(&self, host: &Host) -> Result<(bool, Option<Login>)> {
        if let Self::File(file) = self {
            return file.remove(host).await;
        }
        // Without the lock, a refresh under way would put the login back.
        let _lock = self.lock().await?;
        let login = self.load(host).await?;
        match self {
            Self::Memory { login: kept, .. } => *kept.lock() = None,
            Self::Host { key } if login.is_some() => drop(ask(host, "set", key, Some("")).await?),
            _ => {}
        }
        Ok((login.is_some(), login))
    }

    /// Keeps other writers out until the result is dropped: all processes for a file, and this one's
    /// other clients for the host's store.
    pub(super) async fn lock(&self) -> Result<Box<dyn Send>> {
        Ok(match self {
            Self::File(file) => Box::new(file.lock().await?),
            Self::Host { key } => Box::new(shared_lock(key).lock_owned().await),
            Self::Memory { lock, .. } => Box::new(lock.clone().lock_owned().await),
        })
    }
}

fn shared_lock(key: &str) -> Arc<tokio::sync::Mutex<()>> {
    static LOCKS: PerProcess<Mutex<BTreeMap<String, Weak<tokio::sync::Mutex<()>>>>> = PerProcess::new();
    let mut locks = LOCKS.get().lock();
    locks.retain(|_, lock| lock.strong_count() > 0);
    let entry = locks.entry(key.to_owned()).or_default();
    let lock = entry.upgrade().unwrap_or_default();
    *entry = Arc::downgrade(&lock);
    lock
}

/// The record travels as a string, which any keychain or database can hold as it is.
async fn ask(host: &Host, operation: &str, key: &str, record: Option<&str>) -> Result<Json> {
    let value = record.map(Json::of);
    let params =
        Object::new().text("operation", operation).text("key", key).optional("value", value.as_ref());
    let asked = host.ask(Request { kind: RequestKind::TokenStore, params: params.finish() });
    let late = || Error::new(ErrorCode::Timeout, format!("no answer in {} s", HOST_LIMIT.as_secs()));
    let answer = tokio::time::timeout(HOST_LIMIT, asked).await.unwrap_or_else(|_| Err(late()));
    answer.map_err(|error| error.context(format_args!("the token store's {operation} failed")))
}
