//! The bounds on everything whose size a peer controls.

use serde::{Deserialize, Deserializer, Serialize, de};

/// No JSON is scanned deeper than this, whatever the options say: the scanner recurses.
pub(crate) const DEEPEST: usize = 1000;

/// Bounds on what a peer may send. An error names the field when one is passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// One message on any transport, and all pages of one list together. 64 MiB.
    pub max_message_bytes: usize,
    /// Levels of JSON nesting in a message. 200, and at most 1,000.
    #[serde(deserialize_with = "depth")]
    pub max_depth: usize,
    /// Pages of one list. 10,000.
    pub max_pages: usize,
    /// The end of a server's stderr that is kept for error messages. 16 KiB.
    pub max_stderr_bytes: usize,
    /// Events of one kind from one server that the host has not taken yet, and that server's
    /// unanswered requests. 10,000.
    pub max_queued_events: usize,
    /// Requests in flight over HTTP, each of which takes a connection or an HTTP/2 stream. The rest wait. 256.
    #[serde(deserialize_with = "at_least_one")]
    pub max_connections: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_message_bytes: 64 << 20,
            max_depth: 200,
            max_pages: 10_000,
            max_stderr_bytes: 16 << 10,
            max_queued_events: 10_000,
            max_connections: 256,
        }
    }
}

impl Limits {
    /// `max_connections`, as the size of a semaphore.
    pub(crate) fn places(&self) -> usize {
        self.max_connections.clamp(1, tokio::sync::Semaphore::MAX_PERMITS)
    }
}

fn at_least_one<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    std::num::NonZeroUsize::deserialize(deserializer).map(usize::from)
}

fn depth<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    match usize::deserialize(deserializer)? {
        depth @ 1..=DEEPEST => Ok(depth),
        _ => Err(de::Error::custom(format_args!("must be from 1 to {DEEPEST}"))),
    }
}
