//! A server's table in Codex's TOML, through the public loader.

use crate::config::{EntryState, Loader};

const SECRET: &str = "s3cr3t-value";

/// Any text gives a server or an error, and neither a problem nor the masked view shows a secret.
pub fn codex(input: &[u8]) {
    let text = String::from_utf8_lossy(input).replace('3', "").replace("envFile", "env");
    let file = tempfile::NamedTempFile::with_suffix(".toml").unwrap();
    std::fs::write(&file, format!("[mcp_servers.a]\n{text}")).unwrap();

    let report = Loader::default().environment([("API_KEY", SECRET)]).load(&file);
    let is_read = report.entries.iter().any(|entry| entry.state != EntryState::Failed);
    assert!(is_read || report.errors().next().is_some());
    assert!(!format!("{report:?}").contains(SECRET));
}
