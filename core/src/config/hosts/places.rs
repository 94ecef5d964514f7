//! Where other hosts keep their files: to import from them, and never to write one.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::config::Loader;
use crate::sys;

/// The names by which `import` knows the hosts.
#[doc(hidden)]
pub const HOSTS: [&str; 10] = [
    "claude-desktop",
    "claude-code",
    "cursor",
    "vscode",
    "windsurf",
    "gemini",
    "cline",
    "zed",
    "codex",
    "opencode",
];

const THEIR_NAMES: [&str; 11] = [
    ".mcp.json",
    ".claude.json",
    "claude_desktop_config.json",
    "mcp_config.json",
    "cline_mcp_settings.json",
    "mcp_settings.json",
    "settings.json",
    "settings.local.json",
    "opencode.json",
    "opencode.jsonc",
    "config.toml",
];
const THEIR_FOLDERS: [&str; 12] = [
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".kiro",
    ".opencode",
    ".roo",
    ".vs",
    ".vscode",
    ".zed",
    "opencode",
    "zed",
];
/// Windows gives an app from the Microsoft Store folders of its own.
const CLAUDE_FROM_THE_STORE: &str =
    "Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude/claude_desktop_config.json";

/// Each of this user's files that exists, with its host, in the order of [`HOSTS`].
pub(in crate::config) fn installed(loader: &Loader) -> Vec<(&'static str, PathBuf)> {
    let mut found: Vec<(_, PathBuf)> = Vec::new();
    for host in HOSTS {
        for file in files_of(host, loader).into_iter().filter(|file| file.is_file()) {
            if found.iter().all(|(_, known)| !is_same(known, &file)) {
                found.push((host, file));
            }
        }
    }
    found
}

/// The usual folders of all systems are tried, since only the right one exists.
fn files_of(host: &str, loader: &Loader) -> Vec<PathBuf> {
    let in_home = |path: &str| their_home(loader).map(|home| within(&home, path));
    let in_settings = |paths: &[&str]| {
        let chosen = ["XDG_CONFIG_HOME", "APPDATA"].map(|name| folder_in(name, loader));
        let folders = chosen.into_iter().chain([".config", "Library/Application Support"].map(in_home));
        folders
            .flatten()
            .flat_map(|folder| paths.iter().map(move |path| Some(within(&folder, path))))
            .collect()
    };
    let files: Vec<Option<PathBuf>> = match host {
        "claude-desktop" => [
            in_settings(&["Claude/claude_desktop_config.json"]),
            vec![folder_in("LOCALAPPDATA", loader).map(|folder| within(&folder, CLAUDE_FROM_THE_STORE))],
        ]
        .concat(),
        "claude-code" => vec![claude_state(loader)],
        "cursor" => vec![in_home(".cursor/mcp.json")],
        "vscode" => {
            in_settings(&["Code/User/mcp.json", "Code/User/settings.json", "Code - Insiders/User/mcp.json"])
        }
        "windsurf" => vec![in_home(".codeium/windsurf/mcp_config.json")],
        "gemini" => vec![gemini_folder(loader).map(|folder| folder.join("settings.json"))],
        "cline" => [
            in_settings(&["Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"]),
            vec![in_home(".cline/data/settings/cline_mcp_settings.json")],
        ]
        .concat(),
        "zed" => in_settings(&["zed/settings.json"]),
        "codex" => {
            vec![
                folder_in("CODEX_HOME", loader)
                    .or_else(|| in_home(".codex"))
                    .map(|it| it.join("config.toml")),
            ]
        }
        _ => in_settings(&["opencode/opencode.json", "opencode/opencode.jsonc"]),
    };
    files.into_iter().flatten().collect()
}

/// On Windows they use the user's profile, wherever a Unix shell has pointed `HOME`.
fn their_home(loader: &Loader) -> Option<PathBuf> {
    sys::HOME_VARIABLES.iter().rev().find_map(|name| folder_in(name, loader)).or_else(|| loader.home())
}

/// With the system's own separator, since the path is shown.
fn within(folder: &Path, path: &str) -> PathBuf {
    path.split('/').fold(folder.to_owned(), |folder, part| folder.join(part))
}

fn folder_in(variable: &str, loader: &Loader) -> Option<PathBuf> {
    loader.variable(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

pub(super) fn claude_state(loader: &Loader) -> Option<PathBuf> {
    Some(folder_in("CLAUDE_CONFIG_DIR", loader).or_else(|| their_home(loader))?.join(".claude.json"))
}

pub(super) fn claude_settings(loader: &Loader) -> Option<PathBuf> {
    let folder = folder_in("CLAUDE_CONFIG_DIR", loader).or_else(|| Some(their_home(loader)?.join(".claude")));
    Some(folder?.join("settings.json"))
}

pub(super) fn gemini_folder(loader: &Loader) -> Option<PathBuf> {
    Some(their_home(loader)?.join(".gemini"))
}

/// Whether another host reads the file at this path, or the one that it leads to.
pub(in crate::config) fn is_another_hosts(file: &Path, loader: &Loader) -> bool {
    let by_place = |file: &Path| {
        let parts = file.iter().rev().take(4).map(OsStr::to_string_lossy).map(|part| part.to_lowercase());
        let parts: Vec<_> = parts.collect();
        let [name, folder, above, further] = [0, 1, 2, 3].map(|at| parts.get(at).map_or("", String::as_str));
        let is_vs_codes =
            folder == "user" && above.contains("code") || (above, further) == ("profiles", "user");
        THEIR_NAMES.contains(&name) || THEIR_FOLDERS.contains(&folder) || is_vs_codes
    };
    let real = file
        .canonicalize()
        .ok()
        .or_else(|| Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?)));
    by_place(file)
        || real.is_some_and(|real| by_place(&real))
        || installed(loader).iter().any(|(_, theirs)| is_same(theirs, file))
}

fn is_same(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}
