//! The protocol's revisions, and the two eras that they fall into.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A revision of the protocol. Later ones compare greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Revision {
    /// stdio and HTTP+SSE.
    #[serde(rename = "2024-11-05")]
    V2024_11_05,
    /// Adds Streamable HTTP, batches and audio.
    #[serde(rename = "2025-03-26")]
    V2025_03_26,
    /// Drops batches; adds elicitation, structured output and resource links.
    #[serde(rename = "2025-06-18")]
    V2025_06_18,
    /// The last revision with a handshake.
    #[serde(rename = "2025-11-25")]
    V2025_11_25,
    /// The first stateless revision.
    #[serde(rename = "2026-07-28")]
    V2026_07_28,
}

/// Whether peers agree on terms once, with `initialize`, or state them in every request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Era {
    Handshake,
    Stateless,
}

impl Revision {
    /// Oldest first.
    pub(crate) const ALL: [Self; 5] =
        [Self::V2024_11_05, Self::V2025_03_26, Self::V2025_06_18, Self::V2025_11_25, Self::V2026_07_28];
    pub(crate) const LATEST_HANDSHAKE: Self = Self::V2025_11_25;
    pub(crate) const LATEST: Self = Self::V2026_07_28;

    /// The revision that a date such as `2025-06-18` names.
    pub fn parse(date: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|revision| revision.as_str() == date)
    }

    /// The date that names this revision on the wire.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    pub(crate) fn era(self) -> Era {
        if self > Self::LATEST_HANDSHAKE { Era::Stateless } else { Era::Handshake }
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
