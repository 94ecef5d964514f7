//! Gemini CLI's `settings.json`, the one file in which `$NAME` needs no braces.

use super::{Declared, Dialect, map_strings};
use crate::config::paths::Location;

pub(super) fn is_settings(location: &Location) -> bool {
    location.file.ends_with(".gemini/settings.json")
}

pub(super) fn brace_variables(location: &Location, servers: &mut [Declared]) {
    for server in servers.iter_mut().filter(|it| it.dialect == Dialect::McpServers && is_settings(location)) {
        server.translate(|members, _| {
            for (key, value) in members {
                // An unset one may be meant for a shell, and Gemini CLI leaves it as typed.
                let may_stay = key == "args";
                *value = map_strings(value, &mut |text| braced(text, may_stay));
            }
            Ok(())
        });
    }
}

/// An unset name that is not in capitals stays as typed, so that a password may hold a `$`.
fn braced(text: &str, may_stay: bool) -> String {
    let mut pieces = text.split('$');
    let mut ours = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|letter: char| letter.is_ascii_alphanumeric() || letter == '_');
        let name = &piece[..piece.len() - rest.len()];
        let is_name = name.starts_with(|first: char| first.is_ascii_alphabetic());
        let may_stay = may_stay || name != name.to_uppercase();
        ours.push_str(&match (is_name && !ours.ends_with('$'), may_stay) {
            (true, true) => format!("${{{name}:-${name}}}{rest}"),
            (true, false) => format!("${{{name}}}{rest}"),
            (false, _) => format!("${piece}"),
        });
    }
    ours
}
