//! Notices when config files may have changed, and keeps the last good reading of each.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use notify::event::ModifyKind;
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::{EntryState, GatewayConfig, Loader, Problem, Report, Severity, paths};
use crate::sys::without_signals;
use crate::{ClientOptions, Error, ErrorCode, Result};

/// Saving a file takes several steps. It is read once they have paused for this long.
const QUIET: Duration = Duration::from_millis(100);
/// A folder that is never quiet delays a reading by no more than this.
const LONGEST_DELAY: Duration = Duration::from_secs(1);
/// As many links as Linux follows in one path. A loop of links ends here.
const MOST_LINKS: usize = 40;

pub(crate) struct Files {
    paths: Vec<PathBuf>,
    loader: Loader,
    watcher: RecommendedWatcher,
    watched: BTreeSet<PathBuf>,
    alarm: Arc<Alarm>,
    last_good: IndexMap<PathBuf, Vec<ClientOptions>>,
}

/// What the watcher's thread shares with the reader.
#[derive(Default)]
struct Alarm {
    /// The files, and the links that lead to them.
    trail: Mutex<BTreeSet<PathBuf>>,
    rung: Notify,
}

pub(crate) struct Reading {
    /// By name. What cannot be read just now is here as it last could be.
    pub servers: IndexMap<String, ClientOptions>,
    pub gateway: Result<Option<GatewayConfig>>,
    pub problems: Vec<Problem>,
    /// What was read in a way that its author may not have meant.
    pub warnings: Vec<String>,
    /// Why some further change may go unnoticed.
    pub unwatched: Option<Error>,
}

impl Alarm {
    /// Not every system says which name in a folder came or went, so any such event counts.
    fn concerns(&self, event: &notify::Event) -> bool {
        match event.kind {
            // Reading a file causes these itself.
            EventKind::Access(_) | EventKind::Modify(ModifyKind::Metadata(_)) => false,
            EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Any) => {
                let trail = self.trail.lock();
                let mut ours = trail.iter().flat_map(|path| path.ancestors().take(2));
                ours.any(|path| event.paths.iter().any(|written| written == path))
            }
            _ => true,
        }
    }
}

impl Files {
    /// Relative paths are resolved now, since the host may change its directory later.
    pub(crate) fn new(given: impl IntoIterator<Item = impl AsRef<Path>>, loader: Loader) -> Result<Self> {
        let given = given.into_iter().flat_map(|path| paths::split(path.as_ref()));
        let paths = given.map(|path| paths::absolute(&paths::with_home(&path, &loader))).collect();
        let alarm = Arc::<Alarm>::default();
        let its_alarm = alarm.clone();
        let ring = move |event: notify::Result<notify::Event>| {
            if event.ok().is_none_or(|event| its_alarm.concerns(&event)) {
                its_alarm.rung.notify_one();
            }
        };
        // Its thread inherits the mask, so it takes none of the host's signals.
        let watcher = without_signals(|| notify::recommended_watcher(ring)).map_err(cannot_watch)?;
        Ok(Self { paths, loader, watcher, watched: BTreeSet::new(), alarm, last_good: IndexMap::new() })
    }

    /// Returns when it is time to read again.
    pub(crate) async fn changed(&self) {
        let rung = &self.alarm.rung;
        rung.notified().await;
        let _ =
            timeout(LONGEST_DELAY, async { while timeout(QUIET, rung.notified()).await.is_ok() {} }).await;
    }

    /// Blocks. It watches first and reads second, so that no change falls between the two.
    pub(crate) fn read(&mut self) -> Reading {
        let unwatched = self.watch().err();
        let report = self.loader.read(self.paths.iter().cloned());
        let files = report.files.iter().map(|file| (file.clone(), self.servers_of(file, &report)));
        self.last_good = files.collect();
        let servers = self.last_good.values().flatten().map(|server| (server.name.clone(), server.clone()));
        let gateway = if report.has_gateway_key() { report.gateway() } else { Ok(None) };
        let (problems, warnings): (_, Vec<_>) =
            report.problems.into_iter().partition(|problem| problem.severity == Severity::Error);
        let warnings = warnings.iter().map(ToString::to_string).collect();
        Reading { servers: servers.collect(), gateway, problems, warnings, unwatched }
    }

    fn servers_of(&self, file: &Path, report: &Report) -> Vec<ClientOptions> {
        let before = self.last_good.get(file);
        let is_broken = report.errors().any(|problem| problem.file == file && problem.server.is_none());
        if let Some(before) = before.filter(|_| is_broken) {
            return before.clone();
        }
        let entries = report.entries.iter().filter(|entry| entry.file == file);
        let servers = entries.filter_map(|entry| match entry.state {
            EntryState::Failed => before?.iter().rfind(|server| server.name == entry.name),
            _ => entry.options.as_ref(),
        });
        servers.cloned().collect()
    }

    /// A watch stays with the file that it was put on, not with its name. So folders are watched too,
    /// and all is watched afresh each time.
    fn watch(&mut self) -> Result<()> {
        let trail = self.trail();
        self.alarm.trail.lock().clone_from(&trail);
        for path in std::mem::take(&mut self.watched) {
            let _ = self.watcher.unwatch(&path);
        }
        let folders = trail.iter().filter_map(|path| path.parent());
        let files = trail.iter().map(PathBuf::as_path).filter(|path| path.is_file() && !path.is_symlink());
        self.watched = folders.chain(files).map(Path::to_owned).collect();
        let mut outcome = Ok(());
        for path in &self.watched {
            // A file that cannot be watched cannot be read either, and that is reported.
            if let Err(error) = self.watcher.watch(path, RecursiveMode::NonRecursive)
                && path.is_dir()
            {
                outcome = Err(cannot_watch(error));
            }
        }
        if self.trail() != trail {
            self.alarm.rung.notify_one();
        }
        outcome
    }

    fn trail(&self) -> BTreeSet<PathBuf> {
        let mut trail = BTreeSet::new();
        for location in self.paths.iter().flat_map(|path| paths::candidates(path, &self.loader)) {
            let mut rest = Some(location.file);
            for _ in 0..MOST_LINKS {
                let Some(path) = rest else { break };
                let stop;
                (stop, rest) = walk(&path);
                trail.insert(stop);
            }
        }
        trail
    }
}

/// Goes along a path to its first link, its first missing part or its end.
/// At a link it also gives the path with that link resolved.
fn walk(path: &Path) -> (PathBuf, Option<PathBuf>) {
    let (mut at, mut parts) = (PathBuf::new(), path.components());
    while let Some(part) = parts.next() {
        if part == Component::ParentDir {
            at.pop();
            continue;
        }
        at.push(part);
        if let Ok(target) = at.read_link() {
            let resolved = at.with_file_name("").join(target).join(parts.as_path());
            return (at, Some(resolved));
        }
        if matches!(part, Component::Normal(_)) && !at.exists() {
            break;
        }
    }
    (at, None)
}

fn cannot_watch(error: notify::Error) -> Error {
    Error::new(ErrorCode::ConfigError, format!("cannot watch the config: {error}"))
}
