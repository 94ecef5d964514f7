//! The file store: one owner-only file per login, replaced whole, with a lock file beside it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::login::{Login, key};
use super::{Server, misconfigured};
use crate::link::Host;
use crate::{Error, ErrorCode, Json, Level, Result, sys};

/// Longer than the 30 s for which an issuer can leave the holder without an answer.
const LOCK_LIMIT: Duration = Duration::from_secs(45);
const LOCK_POLL: Duration = Duration::from_millis(15);
const MAX_FILE: u64 = 4 << 20;

pub(super) struct FileStore {
    path: PathBuf,
}

/// The kernel releases it if the process dies.
pub(super) struct FileLock(File);

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing would not be enough once a fork has copied the descriptor.
        let _ = self.0.unlock();
    }
}

impl FileStore {
    pub(super) fn new(server: &Server) -> Result<Self> {
        let folder = server.oauth.store_dir.clone().or_else(default_folder).ok_or_else(|| {
            misconfigured("cannot find a home folder for the token store; set HOME or oauth.storeDir")
        })?;
        let folder = std::path::absolute(folder)
            .map_err(|error| misconfigured(format!("cannot use oauth.storeDir: {error}")))?;
        Ok(Self { path: folder.join(key(server) + ".json") })
    }

    pub(super) async fn load(&self, host: &Host) -> Result<Option<Login>> {
        let read = self.work("read", |path| {
            let Some(file) = unless_absent(File::open(path))? else { return Ok(None) };
            let (is_open, mut text) = (sys::is_open_to_others(&file).unwrap_or(false), Vec::new());
            file.take(MAX_FILE).read_to_end(&mut text)?;
            Ok(Some((text, is_open)))
        });
        let Some((text, is_open)) = read.await? else { return Ok(None) };
        let place = format!("the login in {}", self.path.display());
        if is_open {
            host.log(
                Level::Warning,
                format_args!("{place} is open to other users; {}", sys::HOW_TO_RESTRICT),
            );
        }
        Login::read(Json::parse(text), &place, host)
    }

    pub(super) async fn save(&self, login: &Login) -> Result<()> {
        let text = format!("{}\n", login.to_json());
        self.work("write", move |path| sys::write_private(path, text.as_bytes())).await
    }

    /// Whether there was a file, and its login. One that cannot be read is removed all the same.
    pub(super) async fn remove(&self, host: &Host) -> Result<(bool, Option<Login>)> {
        if !self.work("find", |path| path.try_exists()).await? {
            return Ok((false, None));
        }
        // Without the lock, a refresh under way would put the login back.
        let _lock = self.lock().await?;
        let login = self.load(host).await.ok().flatten();
        let removed = self.work("remove", |path| unless_absent(fs::remove_file(path))).await?;
        Ok((removed.is_some(), login))
    }

    /// The lock file is never removed: two processes could then each lock a file of that name.
    pub(super) async fn lock(&self) -> Result<FileLock> {
        let open = self.work("lock", |path| {
            sys::create_private_folder(path.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
            sys::open_lock(&path.with_extension("lock"))
        });
        let (file, deadline) = (open.await?, Instant::now() + LOCK_LIMIT);
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(FileLock(file)),
                Err(TryLockError::Error(error)) => return Err(self.cannot("lock", &error)),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => sleep(LOCK_POLL).await,
                Err(TryLockError::WouldBlock) => {
                    let why = format!("another process has held it for {} s", LOCK_LIMIT.as_secs());
                    return Err(self.cannot("lock", &why).with_code(ErrorCode::Timeout));
                }
            }
        }
    }

    async fn work<T: Send + 'static>(
        &self,
        verb: &str,
        job: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let path = self.path.clone();
        let done = tokio::task::spawn_blocking(move || job(&path)).await;
        done.unwrap_or_else(|error| Err(error.into())).map_err(|error| self.cannot(verb, &error))
    }

    fn cannot(&self, verb: &str, why: &dyn std::fmt::Display) -> Error {
        misconfigured(format!("cannot {verb} the login in {}: {why}", self.path.display()))
    }
}

fn default_folder() -> Option<PathBuf> {
    Some(sys::secrets_folder()?.join("oauth"))
}

fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
