//! The accounts of one pass over a schema: where it is, what it has lost, and how much it may still write.

use std::fmt::{Display, Write};

use serde_json::Value;

/// Losses listed for one pass; one more entry counts the rest.
const MOST_LOSSES: usize = 100;

/// Why a schema cannot be given the form that was asked for.
pub(super) type Unfit = String;

pub(super) struct Ledger {
    /// Where in the original the work is, as a JSON Pointer.
    pub path: String,
    pub lost: usize,
    losses: Vec<(String, String)>,
    /// Bytes that may still be written. References into each other's targets could multiply them.
    room: usize,
}

impl Ledger {
    /// For a schema whose text has this length.
    pub(super) fn new(bytes: usize) -> Self {
        Self { path: String::new(), lost: 0, losses: Vec::new(), room: 8 * bytes + (64 << 10) }
    }

    pub(super) fn lose(&mut self, message: impl Display) {
        self.lost += 1;
        if self.lost <= MOST_LOSSES {
            self.losses.push(self.here(&message.to_string()));
        }
    }

    /// The path with a message, each cut to a length.
    pub(super) fn here(&self, message: &str) -> (String, String) {
        let cut = |text: &str| text[..text.floor_char_boundary(300)].to_owned();
        (cut(&self.path), cut(message))
    }

    pub(super) fn spend(&mut self, bytes: usize) -> Result<(), Unfit> {
        self.room =
            self.room.checked_sub(bytes + 1).ok_or("its references expand to over 8 times its size")?;
        Ok(())
    }

    /// Goes one step further into the original, and returns the length that the path had.
    pub(super) fn enter(&mut self, step: &str) -> usize {
        let length = self.path.len();
        let _ = write!(self.path, "/{}", step.replace('~', "~0").replace('/', "~1"));
        length
    }

    /// Each loss, as a path and a message.
    pub(super) fn close(mut self) -> Vec<(String, String)> {
        if self.lost > MOST_LOSSES {
            self.losses.push((String::new(), format!("and {} more losses", self.lost - MOST_LOSSES)));
        }
        self.losses
    }
}

/// No more than the length of a value's text.
pub(super) fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len(),
        Value::Array(elements) => elements.iter().map(weight).sum(),
        Value::Object(members) => members.iter().map(|(key, member)| key.len() + weight(member)).sum(),
        _ => 0,
    }
}
