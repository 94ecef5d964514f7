//! Keeps a pool in step with config files.

use std::path::Path;
use std::sync::{Arc, Weak};

use indexmap::IndexMap;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::roster::{Change, Edit};
use super::{Inner, Pool};
use crate::config::watch::Files;
use crate::config::{GatewayConfig, Loader, Problem};
use crate::json::Object;
use crate::link::Host;
use crate::{Client, ClientOptions, EventKind, Level, Result, ServerConfig};

/// The server's name on a watch's events, which no server causes.
const SOURCE: &str = "config";

type Servers = IndexMap<String, ClientOptions>;
/// What the files say of a gateway.
type Settings = Result<Option<GatewayConfig>>;

/// A pool's watch on config files. Dropping it ends the watch, and leaves the servers as they are.
#[derive(Debug)]
#[must_use = "the watch ends when this is dropped"]
pub struct ConfigWatch {
    problems: Vec<Problem>,
    _stop: DropGuard,
}

impl ConfigWatch {
    /// The errors of the first reading. Later ones are logged.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }
}

impl Pool {
    /// Adds the servers of these files that the pool lacks, and from then on applies each edit of them.
    /// Paths are read as by [`Loader::load_all`]. It must be called within a tokio runtime.
    ///
    /// Only the servers whose entry changed are restarted, and only while the pool is connected. A file
    /// or an entry that cannot be read keeps its last good servers, and the reason is logged.
    pub fn watch_config(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<ConfigWatch> {
        self.watch_config_with(paths, Loader::default(), Some)
    }

    /// As [`watch_config`](Self::watch_config), with your own loader. `adjust` may alter each server that
    /// is read, or leave it out.
    pub fn watch_config_with(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        loader: Loader,
        adjust: impl Fn(ClientOptions) -> Option<ClientOptions> + Send + 'static,
    ) -> Result<ConfigWatch> {
        self.watch_files(paths, loader, adjust, |_| Ok(()))
    }

    /// `configure` gets each reading's `gateway` key first. If it fails, none of that reading is applied.
    pub(crate) fn watch_files(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        loader: Loader,
        adjust: impl Fn(ClientOptions) -> Option<ClientOptions> + Send + 'static,
        configure: impl Fn(Settings) -> Result<()> + Send + 'static,
    ) -> Result<ConfigWatch> {
        let adjust = move |servers: Servers| -> Servers {
            servers.into_values().filter_map(&adjust).map(|server| (server.name.clone(), server)).collect()
        };
        let mut files = Files::new(paths, loader)?;
        let first = files.read();
        first.unwatched.map_or(Ok(()), Err)?;
        configure(first.gateway)?;
        let (servers, known) = (adjust(first.servers), self.names());
        let lacking = servers.values().filter(|server| !known.contains_key(&server.name));
        let edits = lacking.map(|server| Edit::Added(server.clone().into())).collect();
        // To a pool that has yet to connect, the first reading is no news.
        if self.0.roster.lock().is_running {
            self.amend(edits, &[]);
        } else {
            tokio::spawn(self.change(Change::Amend(edits)));
        }

        let stop = CancellationToken::new();
        let told = first.problems.iter().map(ToString::to_string).chain(first.warnings).collect();
        let following = follow(Arc::downgrade(&self.0), files, adjust, configure, servers, told);
        tokio::spawn(stop.clone().run_until_cancelled_owned(following));
        Ok(ConfigWatch { problems: first.problems, _stop: stop.drop_guard() })
    }

    /// Whether the host may lack this client's options: a watched file set them, or it has just left.
    #[doc(hidden)]
    pub fn is_from_file(&self, client: &Client) -> bool {
        let roster = self.0.roster.lock();
        roster.from_files.contains(client.name()) || !roster.has(client)
    }

    /// Does not wait, so that a server that hangs as it starts cannot hold up the edit that mends it.
    fn amend(&self, edits: Vec<Edit>, errors: &[&String]) {
        if edits.is_empty() && errors.is_empty() {
            return;
        }
        let names =
            |is: fn(&Edit) -> bool| edits.iter().filter(|edit| is(edit)).map(Edit::name).collect::<Vec<_>>();
        let summary = Object::new()
            .value("added", &names(|edit| matches!(edit, Edit::Added(_))))
            .value("changed", &names(|edit| matches!(edit, Edit::Changed(_))))
            .value("removed", &names(|edit| matches!(edit, Edit::Removed(_))))
            .value("errors", errors);
        let (change, host) = (self.change(Change::Amend(edits)), self.own_host());
        for error in errors {
            host.log(Level::Error, format_args!("The last good config stays in use: {error}"));
        }
        tokio::spawn(async move {
            change.await;
            // There is no connection to end if the host has let its events pile up.
            let _ = host.notify(EventKind::ConfigChanged, summary.finish());
        });
    }

    /// A link to the host for what the pool itself has to say.
    fn own_host(&self) -> Host {
        let roster = self.0.roster.lock();
        let host = Host::new(&roster.options.complete(ClientOptions::new(SOURCE, ServerConfig::default())));
        roster.handler.clone().into_iter().for_each(|handler| host.set_handler(handler));
        host
    }
}

/// `told` holds the errors and warnings of the last reading, which are not logged again.
async fn follow(
    pool: Weak<Inner>,
    mut files: Files,
    adjust: impl Fn(Servers) -> Servers,
    configure: impl Fn(Settings) -> Result<()>,
    mut before: Servers,
    mut told: Vec<String>,
) -> Option<()> {
    loop {
        files.changed().await;
        let reading;
        (reading, files) = tokio::task::spawn_blocking(move || (files.read(), files)).await.ok()?;
        let pool = Pool(pool.upgrade()?);
        let problems = reading.problems.iter().map(ToString::to_string);
        let mut errors: Vec<_> = problems.chain(reading.unwatched.map(|error| error.to_string())).collect();
        let refusal = configure(reading.gateway).err().map(|error| error.message().to_owned());
        let now = if refusal.is_some() { before.clone() } else { adjust(reading.servers) };
        errors.extend(refusal.filter(|refusal| !errors.contains(refusal)));
        let news: Vec<_> = errors.iter().filter(|error| !told.contains(error)).collect();
        for warning in reading.warnings.iter().filter(|warning| !told.contains(warning)) {
            pool.own_host().log(Level::Warning, warning);
        }
        pool.amend(edits(&before, &now), &news);
        (before, told) = (now, [errors, reading.warnings].concat());
    }
}

fn edits(before: &Servers, now: &Servers) -> Vec<Edit> {
    let removed = before.keys().filter(|name| !now.contains_key(*name)).cloned().map(Edit::Removed);
    let others = now.values().filter_map(|server| match before.get(&server.name) {
        None => Some(Edit::Added(server.clone().into())),
        Some(old) => (old != server).then(|| Edit::Changed([old.clone(), server.clone()].into())),
    });
    removed.chain(others).collect()
}
