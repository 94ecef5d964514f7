//! Turns what a shared gateway does into lines of its log and counts in its metrics.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use indusagi_mcp::gateway::{CallRecord, Gateway};
use indusagi_mcp::server::Monitor;
use indusagi_mcp::{Error, ErrorCode};
use parking_lot::Mutex;

use super::log::{Log, Value};
use super::metrics::Metrics;
use crate::failure::Done;

/// Strangers can cause refusals at will, so only this many a second are logged. All are counted.
const LOGGED_REFUSALS: u32 = 10;

struct Watcher {
    gateway: Weak<Gateway>,
    log: Arc<Log>,
    metrics: Arc<Metrics>,
    /// When the present second began, and its refusals.
    refusals: Mutex<(Instant, u32)>,
}

pub(super) fn attach(gateway: &Arc<Gateway>, log: &Arc<Log>) -> Done {
    let metrics =
        Arc::new(Metrics::new().map_err(|error| Error::new(ErrorCode::Internal, error.to_string()))?);
    gateway.server().set_monitor(Watcher {
        gateway: Arc::downgrade(gateway),
        log: log.clone(),
        metrics: metrics.clone(),
        refusals: Mutex::new((Instant::now(), 0)),
    });
    let (server, calls, log) = (gateway.server().clone(), log.clone(), log.clone());
    gateway.observe_calls(move |call| note(call, &calls, &metrics));
    tokio::spawn(async move { server.check_issuer().await.inspect_err(|error| log.line(error.message())) });
    Ok(())
}

fn note(call: &CallRecord<'_>, log: &Log, metrics: &Metrics) {
    let outcome = call.outcome.as_str();
    // A URI may hold a secret, and a name that leads to no server is whatever the caller chose.
    let name = Some(call.name).filter(|_| call.method != "resources/read");
    let tool = call.server.and(name).unwrap_or_default();
    metrics.count_call(call.method, call.server.unwrap_or_default(), tool, outcome, call.duration);
    log.line(format_args!(
        "user={} outcome={outcome} method={} server={} name={} ms={}",
        Value(call.user),
        call.method,
        Value(call.server),
        Value(name),
        call.duration.as_millis(),
    ));
}

impl Monitor for Watcher {
    fn is_ready(&self) -> bool {
        self.gateway.upgrade().is_some_and(|gateway| gateway.is_ready())
    }

    fn metrics(&self, sessions: usize, in_flight: usize) -> String {
        self.metrics.text(sessions, in_flight)
    }

    fn refused(&self, user: Option<&str>, status: u16, why: &str) {
        self.metrics.count_refusal(status);
        let mut refusals = self.refusals.lock();
        if refusals.0.elapsed() >= Duration::from_secs(1) {
            *refusals = (Instant::now(), 0);
        }
        refusals.1 += 1;
        if refusals.1 <= LOGGED_REFUSALS {
            self.log.line(format_args!(
                "user={} outcome=refused status={status} why={}",
                Value(user),
                Value(Some(why))
            ));
        }
    }
}
