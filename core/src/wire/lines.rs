//! Cuts a byte stream into lines, holding at most one bounded line at a time.

use bytes::{Buf, Bytes, BytesMut};

use super::outline::Outline;

const MIN_READ: usize = 4 << 10;
/// A buffer that a longer line made grow is given back rather than kept for the next one.
const MAX_KEPT: usize = 16 << 20;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Line {
    /// Without its LF.
    Whole(Bytes),
    /// A line that passed the limit, of which the rest is skipped. For a message this is its [`Outline`], which
    /// comes as soon as it tells whose the message is. For other text it is the start.
    TooLong(Bytes),
}

#[derive(Debug)]
pub(crate) struct LineDecoder {
    buffer: BytesMut,
    /// How much of the buffer is known to hold no LF.
    searched: usize,
    /// How much of an overlong line has gone by.
    skipped: Option<usize>,
    /// Of the overlong line, until that has been reported.
    outline: Option<Outline>,
    outlines: bool,
    limit: usize,
}

impl LineDecoder {
    /// For lines that may be messages.
    pub(crate) fn new(limit: usize) -> Self {
        Self { outlines: true, ..Self::for_text(limit) }
    }

    pub(crate) fn for_text(limit: usize) -> Self {
        Self { buffer: BytesMut::new(), searched: 0, skipped: None, outline: None, outlines: false, limit }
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
            let line = self.buffer.split_to(end).freeze();
            self.buffer.advance(1);
            if end > MAX_KEPT {
                self.buffer = BytesMut::from(&self.buffer[..]);
            }
            if end <= self.limit && self.skipped.is_none() {
                return Some(Line::Whole(line));
            }
            let report = self.skip(line).or_else(|| self.outline.take().map(Outline::finish));
            self.skipped = None;
            if let Some(report) = report {
                return Some(Line::TooLong(report));
            }
        }
    }

    /// At the end of input: the last line, if it lacked its LF.
    pub(crate) fn finish(&mut self) -> Option<Bytes> {
        self.searched = 0;
        Some(std::mem::take(&mut self.buffer).freeze()).filter(|line| !line.is_empty())
    }

    fn hold(&mut self) -> Option<Line> {
        if self.skipped.is_none() && self.buffer.len() <= self.limit {
            self.searched = self.buffer.len();
            return None;
        }
        // The buffer that grew to the limit is let go; one that only passes parts along is used again.
        let part = if self.skipped.is_none() { self.finish()? } else { self.buffer.split().freeze() };
        self.skip(part).map(Line::TooLong)
    }

    /// Passes over a part of an overlong line, and returns what there now is to report of that line.
    fn skip(&mut self, part: Bytes) -> Option<Bytes> {
        let is_start = self.skipped.is_none();
        self.skipped = Some(self.skipped().saturating_add(part.len()));
        if is_start {
            self.outline = Outline::for_text(&part).filter(|_| self.outlines);
            if self.outline.is_none() {
                return Some(part);
            }
        }
        self.outline.take_if(|outline| outline.read(&part)).map(Outline::finish)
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

    fn reports(stream: &str, size: usize) -> Vec<Line> {
        let (mut decoder, mut lines) = (LineDecoder::new(8), Vec::new());
        for chunk in stream.as_bytes().chunks(size) {
            decoder.buffer().extend_from_slice(chunk);
            lines.extend(std::iter::from_fn(|| decoder.next_line()));
        }
        lines
    }

    #[test]
    fn an_overlong_message_keeps_its_envelope_however_the_input_is_cut() {
        let long = "x".repeat(2000);
        for (message, outline) in [
            (
                r#"{"result": {"id":1,"a":["}\\\"]\\"]}, "id": "a\"b"}"#.into(),
                r#"{"result":null,"id":"a\"b"}"#,
            ),
            (format!(r#"{{"id":3,"msg":"{long}"}}"#), r#"{"id":3,"msg":null}"#),
            (
                r#"[{"id":1,"result":[]},{"result":{},"id":2}]"#.into(),
                r#"[{"id":1,"result":null},{"result":null,"id":2}]"#,
            ),
        ] {
            for size in (1..20).chain([5000]) {
                let expected = [Line::TooLong(outline.into()), Line::Whole("next".into())];
                assert_eq!(reports(&format!("{message}\nnext\n"), size), expected, "chunks of {size}");
            }
        }
    }

    #[test]
    fn an_overlong_message_is_reported_once_it_is_known_whose_it_is() {
        assert_eq!(
            reports(r#"{"id":7,"result":{"a":"never ends"#, 30),
            [Line::TooLong(r#"{"id":7,"result":null"#.into())]
        );
        assert_eq!(reports(r#"{"id":7,"params":{"a":"a request, or a log?"#, 30), []);
    }
}
