//! Claude Code's `~/.claude.json`, which has a section for each project under `projects`.

use std::path::{Path, PathBuf};

use super::{Declared, Dialect, Source};
use crate::Json;
use crate::config::report::Flaw;

/// The section for `folder`, or else for the repository that it is in, with that project's path.
pub(super) fn project_of(root: &Json, folder: &Path) -> Option<(PathBuf, Json)> {
    let projects = root.get("projects")?.members();
    let repository = folder.ancestors().find(|folder| folder.join(".git").exists());
    [Some(folder), repository].into_iter().flatten().find_map(|folder| {
        let real = folder.canonicalize().ok();
        let is_it = |path: &Path| {
            path == folder || path.is_absolute() && real.is_some() && path.canonicalize().ok() == real
        };
        let (path, section) = projects.iter().rfind(|(path, _)| is_it(Path::new(path)))?;
        Some((path.into(), section.clone()))
    })
}

/// The section for the working directory.
pub(super) fn current_project(root: &Json) -> Option<(PathBuf, Json)> {
    project_of(root, &std::env::current_dir().ok()?)
}

/// The servers of the current project. Those of others would work on the wrong files, and are only named.
pub(super) fn project_servers(source: &mut Source<'_>) -> Option<Vec<Declared>> {
    let projects = source.root.get("projects")?.members();
    let lists = projects.iter().filter_map(|(path, section)| Some((path, section.get("mcpServers")?)));
    let (current, mut servers) = (current_project(source.root), None);
    for (path, list) in lists.filter(|(_, list)| !list.is_null()) {
        let servers: &mut Vec<_> = servers.get_or_insert_default();
        let names: Vec<_> = list.members().iter().map(|(name, _)| format!("{name:?}")).collect();
        if current.as_ref().is_some_and(|(current, _)| current.as_os_str() == path.as_str()) {
            let own = source.list("projects.mcpServers", &list, Dialect::McpServers);
            servers.extend(own.into_iter().map(|server| Declared { project: Some(path.into()), ..server }));
        } else if !names.is_empty() {
            let why = format!("the servers of {path:?} are read only from that folder: {}", names.join(", "));
            source.warn_all([Flaw::at("projects", why)]);
        }
    }
    servers
}
