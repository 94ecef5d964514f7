//! A timed client: `rmcp-bench current|multi (URL | COMMAND [ARGUMENT...])`, on either tokio runtime.
//! bench/workers.py describes what it reads and prints.

use std::time::Instant;

use rmcp::ServiceExt;
use rmcp::model::CallToolRequestParams;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use serde_json::{Value, json};
use tokio::runtime::Builder;
use tokio::task::JoinSet;

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> Outcome<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [flavor, target, rest @ ..] = arguments.as_slice() else {
        return Err("usage: rmcp-bench current|multi (URL | COMMAND [ARGUMENT...])".into());
    };
    let mut runtime = if flavor == "multi" { Builder::new_multi_thread() } else { Builder::new_current_thread() };
    runtime.enable_all().build()?.block_on(serve(target, rest))
}

async fn serve(target: &str, rest: &[String]) -> Outcome<()> {
    let client = if target.starts_with("http://") {
        ().serve(StreamableHttpClientTransport::from_uri(target)).await?
    } else {
        let mut command = tokio::process::Command::new(target);
        command.args(rest);
        ().serve(TokioChildProcess::new(command)?).await?
    };
    let arguments: Value = serde_json::from_str(&std::env::var("BENCH_ARGUMENTS")?)?;
    println!("ready");
    for line in std::io::stdin().lines() {
        let line = line?;
        let [tool, in_flight, calls] = line.split(' ').collect::<Vec<_>>()[..] else { break };
        let (in_flight, calls): (usize, usize) = (in_flight.parse()?, calls.parse()?);
        let params: CallToolRequestParams = serde_json::from_value(json!({"name": tool, "arguments": arguments}))?;
        let (started, mut lanes) = (Instant::now(), JoinSet::new());
        for _ in 0..in_flight {
            let (peer, params) = (client.peer().clone(), params.clone());
            lanes.spawn(async move {
                let (mut read, mut latencies) = (0, Vec::new());
                for _ in 0..calls / in_flight {
                    let began = Instant::now();
                    let result = peer.call_tool(params.clone()).await?;
                    let text = result.content.first().and_then(|block| block.as_text()).map(|block| block.text.len());
                    let rows = || Some(result.structured_content.as_ref()?["rows"].as_array()?.len());
                    read += text.or_else(rows).unwrap_or(0);
                    latencies.push(began.elapsed());
                }
                Outcome::Ok((read, latencies))
            });
        }
        let lanes = lanes.join_all().await.into_iter().collect::<Outcome<Vec<_>>>()?;
        let seconds = started.elapsed().as_secs_f64();
        let read: usize = lanes.iter().map(|lane| lane.0).sum();
        let mut latencies: Vec<_> = lanes.into_iter().flat_map(|lane| lane.1).collect();
        latencies.sort();
        println!("{seconds} {read} {}", latencies[latencies.len() * 99 / 100].as_secs_f64());
    }
    client.cancel().await?;
    Ok(())
}
