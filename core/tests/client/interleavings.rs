//! Seeded random runs of connect, call, cancel, crash, reload and close over a pool.

use std::collections::HashSet;
use std::time::Duration;

use fastrand::Rng;
use indusagi_mcp::{ClientOptions, Json, Pool, PoolOptions, Result};
use serde_json::json;
use tokio::task::{JoinHandle, yield_now};
use tokio::time::timeout;

use crate::mock::{Mock, pause, within};

const SERVERS: [&str; 3] = ["a", "b", "c"];

/// The number of a call, and how it ended.
type Called = Option<(u64, Result<Json>)>;

fn entries(mocks: &[Mock], rng: &mut Rng) -> Vec<ClientOptions> {
    let entry = |(mock, name): (&Mock, &str)| {
        let mut options = mock.named(name);
        options.reconnect = Some(rng.bool());
        options.idle_timeout = rng.bool().then(|| Duration::from_millis(rng.u64(1..40)));
        options.lazy = Some(rng.bool());
        (rng.u8(..6) > 0).then_some(options)
    };
    mocks.iter().zip(SERVERS).filter_map(entry).collect()
}

fn begin(number: u64, pool: Pool, mocks: &[Mock], rng: &mut Rng) -> JoinHandle<Called> {
    let (at, choice, sleep) = (rng.usize(..SERVERS.len()), rng.u8(..20), rng.u64(..60));
    let (name, entry, servers) = (SERVERS[at], mocks[at].named(SERVERS[at]), entries(mocks, rng));
    let member = pool.members().into_iter().find(|client| client.name() == name);
    tokio::spawn(async move {
        match (choice, member) {
            (0..=2, _) => drop(pool.connect_all().await),
            (3, _) if sleep < 20 => drop(pool.reload(None).await),
            (4, _) => drop(pool.reload(Some(servers)).await),
            (5, _) => drop(pool.add_server(entry).await),
            (6, _) if sleep < 30 => drop(pool.remove_server(name).await),
            (7, _) if sleep < 20 => pool.disconnect_all().await,
            (8, Some(client)) => client.disconnect().await,
            (9 | 10, Some(client)) => drop(client.connect().await),
            (11, _) => drop(pool.tools().await),
            _ => {
                let arguments = json!({"number": number, "sleep": sleep}).into();
                return Some((number, pool.call_tool(&format!("{name}_run"), arguments, &within(50)).await));
            }
        }
        None
    })
}

/// Gives how many calls were answered.
async fn run(seed: u64) -> usize {
    fastrand::seed(seed);
    let (mut rng, mocks) = (Rng::with_seed(seed), SERVERS.map(|_| Mock::new()));
    let (pool, mut callers) = (Pool::new(PoolOptions::new(entries(&mocks, &mut rng))), Vec::new());
    for number in 0..120 {
        callers.push(begin(number, pool.clone(), &mocks, &mut rng));
        let mock = &mocks[rng.usize(..mocks.len())];
        match rng.u8(..16) {
            0 => mock.crash(),
            1 => mock.script().failing_starts = rng.usize(..2),
            2 => mock.script().start_takes = rng.u64(..40),
            3 => mock.script().list_takes = rng.u64(..80),
            4..=6 => callers.iter().rev().nth(rng.usize(..4)).into_iter().for_each(JoinHandle::abort),
            _ => {}
        }
        match rng.u8(..3) {
            0 => pause(rng.u64(..40)).await,
            1 => yield_now().await,
            _ => {}
        }
    }

    let mut calls = Vec::new();
    for caller in callers {
        let ended = timeout(Duration::from_secs(600), caller).await;
        match ended.unwrap_or_else(|_| panic!("seed {seed}: a caller was never answered")) {
            Ok(called) => calls.extend(called),
            Err(error) => assert!(error.is_cancelled(), "seed {seed}: {error}"),
        }
    }
    pool.disconnect_all().await;
    pause(1).await;
    let mut ran = HashSet::new();
    for script in mocks.iter().map(Mock::script) {
        assert_eq!(script.running, 0, "seed {seed}: a server was left running");
        let once = script.calls.iter().all(|call| ran.insert(call["number"].as_u64().unwrap()));
        assert!(once, "seed {seed}: a call ran twice");
    }
    for (number, outcome) in &calls {
        match outcome {
            Ok(result) => {
                assert_eq!(result.get("structuredContent").unwrap().get("number"), Some(Json::of(number)))
            }
            Err(error)
                if error.details().and_then(|details| details.get("outcome"))
                    == Some(Json::of("unknown")) => {}
            Err(error) => assert!(!ran.contains(number), "seed {seed}: a call ran in spite of {error}"),
        }
    }
    calls.iter().filter(|(_, outcome)| outcome.is_ok()).count()
}

#[tokio::test(start_paused = true)]
async fn every_caller_is_answered_once_and_no_server_is_left() {
    let mut answered = 0;
    for seed in 0..150 {
        answered += run(seed).await;
    }
    assert!(answered > 1000, "only {answered} calls got through, which tests too little");
}
