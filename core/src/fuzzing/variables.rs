//! `${…}` in a config file, through the public loader.

use serde_json::json;

use crate::ServerConfig;
use crate::config::Loader;

/// Its braces would show if a value were ever expanded again.
const SECRET: &str = "s3cr3t-${UNSET}";

/// Any text loads or is a problem that hides secrets, and comes back unchanged once escaped.
pub fn variables(input: &[u8]) {
    let text = String::from_utf8_lossy(input).replace(['\0', '3'], "");
    // These stand for files and for the home, of which there are none here.
    let text = text.replace("file:", "file").replace('~', "-");
    let entry = |argument: &str| json!({"command": "server", "args": [argument]});
    let servers = json!({"escaped": entry(&text.replace("${", "$${")), "plain": entry(&text)});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({"mcpServers": servers}).to_string()).unwrap();

    let report = Loader::default().environment([("API_KEY", SECRET), ("EMPTY", "")]).load(&file);
    let argument = |name| {
        report.servers().into_iter().find_map(|server| match server.config {
            ServerConfig::Stdio(config) if server.name == name => Some(config.args.concat()),
            _ => None,
        })
    };
    assert_eq!(argument("escaped"), Some(text));
    match argument("plain") {
        Some(expanded) => assert_eq!(expanded.matches("s3cr3t").count(), expanded.matches(SECRET).count()),
        None => assert!(!report.problems.is_empty()),
    }
    assert!(report.problems.iter().all(|problem| !problem.to_string().contains("s3cr3t")));
}
