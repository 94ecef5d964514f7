//! Cuts a byte stream into lines, holding at most one bounded line at a time.

use bytes::{Buf, Bytes, BytesMut};

const MIN_READ: usize = 4 << 10;
/// A buffer that a longer line made grow is given back rather than kept for the next one.
const MAX_KEPT: usize = 16 << 20;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Line {
    /// Without its LF.
    Whole(Bytes),
    /// The start of a line that passed the limit. The rest of it is skipped.
    TooLong(Bytes),
}

#[derive(Debug)]
pub(crate) struct LineDecoder {
    buffer: BytesMut,
    /// How much of the buffer is known to hold no LF.
    searched: usize,
    /// How much of an overlong line has gone by.
    skipped: Option<usize>,
    limit: usize,
}

impl LineDecoder {
    pub(crate) fn new(limit: usize) -> Self {
        Self { buffer: BytesMut::new(), searched: 0, skipped: None, limit }
    }

    /// Where to append input. Its spare room grows with the line, so a long one takes few reads.
    pub(crate) fn buffer(&mut self) -> &mut BytesMut {
        let room = self.buffer.len().min(self.limit.saturating_sub(self.buffer.len()));
        if self.buffer.capacity() - self.buffer.len() < MIN_READ {
            self.buffer.reserve(room.max(4 * MIN_READ));
        }
        &mut self.buffer
    }

    /// The length so far of the overlong line being skipped; zero when there is none.
    pub(crate) fn skipped(&self) -> usize {
        self.skipped.unwrap_or(0)
    }

    pub(crate) fn next_line(&mut self) -> Option<Line> {
        loop {
            let unsearched = self.buffer.get(self.searched..).unwrap_or_default();
            let Some(end) = memchr::memchr(b'\n', unsearched).map(|at| self.searched + at) else {
                return self.hold();
            };
            self.searched = 0;
            if self.skipped.take().is_some() {
                self.buffer.advance(end + 1);
                continue;
            }
            let line = self.buffer.split_to(end).freeze();
            self.buffer.advance(1);
            if end > MAX_KEPT {
                self.buffer = BytesMut::from(&self.buffer[..]);
            }
            return Some(if end > self.limit { Line::TooLong(line) } else { Line::Whole(line) });
        }
    }

    /// At the end of input: the last line, if it lacked its LF.
    pub(crate) fn finish(&mut self) -> Option<Bytes> {
        self.searched = 0;
        Some(std::mem::take(&mut self.buffer).freeze()).filter(|line| !line.is_empty())
    }

    fn hold(&mut self) -> Option<Line> {
        let held = self.buffer.len();
        if let Some(skipped) = &mut self.skipped {
            *skipped = skipped.saturating_add(held);
            self.buffer.clear();
        } else if held > self.limit {
            self.skipped = Some(held);
            return self.finish().map(Line::TooLong);
        } else {
            self.searched = held;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overlong_line_costs_only_itself_however_the_input_is_cut() {
        for size in 1..30 {
            let mut decoder = LineDecoder::new(8);
            let mut lines = Vec::new();
            for chunk in "a\u{2028}b\n0123456789abcdef\n\n12345678\nlast".as_bytes().chunks(size) {
                decoder.buffer().extend_from_slice(chunk);
                lines.extend(std::iter::from_fn(|| decoder.next_line()).map(|line| match line {
                    Line::Whole(line) => line,
                    Line::TooLong(start) => start.slice(..3),
                }));
            }
            lines.extend(decoder.finish());
            assert_eq!(lines, ["a\u{2028}b", "012", "", "12345678", "last"], "chunks of {size}");
        }
    }
}
