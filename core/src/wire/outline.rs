//! What is kept of a message that is too large to hold: its envelope, with `null` for every nested value
//! and long string. That is enough to tell whose it is, wherever its id stands.

use bytes::Bytes;

use super::{Malformed, RpcError, code};

const LONGEST_STRING: usize = 1 << 10;
/// Members that come after this much of an outline are not kept.
const LONGEST: usize = 64 << 10;

#[derive(Debug, Default)]
pub(super) struct Outline {
    text: Vec<u8>,
    depth: usize,
    /// The depth of an envelope's members, which is one more in a batch.
    envelope: usize,
    in_string: bool,
    escaped: bool,
    /// Where in `text` the open string starts, while it is being kept.
    kept_from: Option<usize>,
}

impl Outline {
    /// `None` if what begins with `start` is no message. Nothing has been read yet.
    pub(super) fn for_text(start: &[u8]) -> Option<Self> {
        let envelope = match start.trim_ascii_start() {
            [b'{', ..] => 1,
            [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => 2,
            _ => return None,
        };
        Some(Self { envelope, ..Self::default() })
    }

    /// Takes the next part of the message. True once it is known whose it is, so that the rest adds nothing.
    pub(super) fn read(&mut self, mut part: &[u8]) -> bool {
        let before = self.text.len();
        while let [byte, rest @ ..] = part {
            part = if self.in_string {
                self.read_string(part)
            } else {
                self.read_byte(*byte);
                rest
            };
        }
        let has = |key: &&str| memchr::memmem::find(&self.text, key.as_bytes()).is_some();
        self.text.len() != before
            && ["\"method\":", "\"result\":", "\"error\":"].iter().any(has)
            && Malformed::salvage(&self.text, RpcError::new(code::INVALID_REQUEST, "")).id.is_some()
    }

    pub(super) fn finish(self) -> Bytes {
        self.text.into()
    }

    fn read_byte(&mut self, byte: u8) {
        self.depth += usize::from(matches!(byte, b'{' | b'['));
        self.in_string = byte == b'"';
        match byte {
            _ if byte.is_ascii_whitespace() || self.text.len() > LONGEST => {}
            b'{' | b'[' if self.depth == self.envelope + 1 => self.text.extend(b"null"),
            _ if self.depth > self.envelope => {}
            _ => {
                self.kept_from = self.in_string.then_some(self.text.len());
                self.text.push(byte);
            }
        }
        self.depth = self.depth.saturating_sub(usize::from(matches!(byte, b'}' | b']')));
    }

    /// Reads up to the next quote or backslash, and returns the rest.
    fn read_string<'a>(&mut self, part: &'a [u8]) -> &'a [u8] {
        let was_escaped = std::mem::take(&mut self.escaped);
        let stop = if was_escaped { Some(0) } else { memchr::memchr2(b'"', b'\\', part) };
        let (taken, rest) = part.split_at(stop.map_or(part.len(), |at| at + 1));
        match self.kept_from {
            Some(from) if self.text.len() - from + taken.len() > LONGEST_STRING => {
                self.text.truncate(from);
                self.text.extend(b"null");
                self.kept_from = None;
            }
            Some(_) => self.text.extend(taken),
            None => {}
        }
        match taken.last().filter(|_| !was_escaped) {
            Some(b'"') => (self.in_string, self.kept_from) = (false, None),
            Some(b'\\') => self.escaped = true,
            _ => {}
        }
        rest
    }
}
