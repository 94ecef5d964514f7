//! A shared gateway's metrics. No label holds a user's name, or text that a client made up.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Registry, TextEncoder};

/// Servers can make up tools without end, so only this many get a label of their own.
const MOST_TOOLS: usize = 2000;
const OTHER: &str = "(other)";
const SECONDS: [f64; 12] = [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0];

pub(super) struct Metrics {
    registry: Registry,
    calls: IntCounterVec,
    durations: HistogramVec,
    refusals: IntCounterVec,
    sessions: IntGauge,
    in_flight: IntGauge,
    labelled: Mutex<Labelled>,
}

#[derive(Default)]
struct Labelled {
    tools_by_server: HashMap<String, HashSet<String>>,
    count: usize,
}

impl Metrics {
    pub(super) fn new() -> prometheus::Result<Self> {
        fn add<T: Collector + Clone + 'static>(
            to: &Registry,
            metric: prometheus::Result<T>,
        ) -> prometheus::Result<T> {
            metric.and_then(|metric| to.register(Box::new(metric.clone())).map(|()| metric))
        }
        let registry = Registry::new_custom(Some("indusagi_mcp".to_owned()), None)?;
        let calls = Opts::new("calls_total", "Calls that have ended.");
        let durations =
            HistogramOpts::new("call_duration_seconds", "How long calls took.").buckets(SECONDS.into());
        let refusals = Opts::new("refusals_total", "Requests that were turned away, by HTTP status.");
        Ok(Self {
            calls: add(&registry, IntCounterVec::new(calls, &["method", "server", "tool", "outcome"]))?,
            durations: add(&registry, HistogramVec::new(durations, &["server"]))?,
            refusals: add(&registry, IntCounterVec::new(refusals, &["status"]))?,
            sessions: add(&registry, IntGauge::new("sessions", "Open sessions."))?,
            in_flight: add(&registry, IntGauge::new("requests_in_flight", "Requests that have yet to end."))?,
            labelled: Mutex::default(),
            registry,
        })
    }

    pub(super) fn count_call(
        &self,
        method: &str,
        server: &str,
        tool: &str,
        outcome: &str,
        duration: Duration,
    ) {
        let (server, tool) = self.labelled.lock().labels(server, tool);
        self.calls.with_label_values(&[method, server, tool, outcome]).inc();
        self.durations.with_label_values(&[server]).observe(duration.as_secs_f64());
    }

    pub(super) fn count_refusal(&self, status: u16) {
        self.refusals.with_label_values(&[status.to_string()]).inc();
    }

    pub(super) fn text(&self, sessions: usize, in_flight: usize) -> String {
        self.sessions.set(sessions as i64);
        self.in_flight.set(in_flight as i64);
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}

impl Labelled {
    fn labels<'a>(&mut self, server: &'a str, tool: &'a str) -> (&'a str, &'a str) {
        match self.tools_by_server.get(server) {
            Some(tools) if tools.contains(tool) => {}
            known if self.count >= MOST_TOOLS => return (known.map_or(OTHER, |_| server), OTHER),
            _ => {
                self.tools_by_server.entry(server.to_owned()).or_default().insert(tool.to_owned());
                self.count += 1;
            }
        }
        (server, tool)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tools_past_the_limit_share_a_label_and_are_still_counted() {
        let metrics = Metrics::new().unwrap();
        for number in (0..MOST_TOOLS + 50).chain([0]) {
            metrics.count_call("tools/call", "s", &format!("t{number}"), "ok", Duration::ZERO);
        }
        let text = metrics.text(0, 0);
        assert_eq!(text.matches("\nindusagi_mcp_calls_total{").count(), MOST_TOOLS + 1);
        assert!(text.contains(r#"tool="(other)"} 50"#) && text.contains(r#"tool="t0"} 2"#));
    }
}
