//! Lists a server's tools, makes some calls, and prints `{protocolVersion, tools, results}`.
//!
//! Usage: `rmcp-client handshake|stateless CALLS (URL | COMMAND [ARGUMENT...])`, where `CALLS` is
//! a JSON list of `{name, arguments}`.

use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [era, calls, target, rest @ ..] = arguments.as_slice() else {
        return Err("usage: rmcp-client handshake|stateless CALLS (URL | COMMAND [ARGUMENT...])".into());
    };
    let lifecycle = match era.as_str() {
        "stateless" => {
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] }
        }
        _ => ClientLifecycleMode::Initialize,
    };
    let client = if target.starts_with("http://") {
        ().serve_with_lifecycle(StreamableHttpClientTransport::from_uri(target.as_str()), lifecycle).await?
    } else {
        let mut command = tokio::process::Command::new(target);
        command.args(rest);
        ().serve_with_lifecycle(TokioChildProcess::new(command)?, lifecycle).await?
    };

    let version = client.peer_info().map(|info| info.protocol_version.clone());
    let tools = client.list_all_tools().await?;
    let mut results = Vec::new();
    for call in serde_json::from_str::<Vec<CallToolRequestParams>>(calls)? {
        results.push(client.call_tool(call).await?);
    }
    println!("{}", json!({"protocolVersion": version, "tools": tools, "results": results}));
    client.cancel().await?;
    Ok(())
}
