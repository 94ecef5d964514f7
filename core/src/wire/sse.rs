//! Reads a server-sent event stream, with a bound on each event.

use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};

use crate::Result;

const BOM: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct SseEvent {
    pub name: Bytes,
    pub data: Bytes,
}

#[derive(Debug, Default)]
pub(crate) struct SseDecoder {
    buffer: BytesMut,
    /// How much of the buffer is known to hold no line end.
    searched: usize,
    /// The last line ended in CR, so an LF that follows belongs to it.
    after_cr: bool,
    name: Option<Bytes>,
    data: Option<BytesMut>,
    id: Option<Bytes>,
    limit: usize,
    /// The id of the last whole event, from which the stream can be resumed.
    pub last_id: Option<Bytes>,
    /// How long the server asks us to wait before resuming.
    pub retry: Option<Duration>,
}

impl SseDecoder {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    pub(crate) fn feed(&mut self, chunk: &[u8]) {
        self.buffer.extend_from_slice(chunk);
    }

    /// The next event that has data. An error is final.
    pub(crate) fn next_event(&mut self) -> Result<Option<SseEvent>> {
        while let Some(line) = self.next_line() {
            if !line.is_empty() {
                self.read_field(line);
                self.check_size(0)?;
                continue;
            }
            if let Some(id) = self.id.take() {
                self.last_id = Some(id).filter(|id| !id.is_empty());
            }
            if let Some(event) = self.take_event() {
                return Ok(Some(event));
            }
        }
        self.check_size(self.buffer.len().saturating_sub("data: ".len())).map(|()| None)
    }

    /// At the end of input: an event that lacked its blank line. It may be cut short, so its id
    /// does not count. The decoder is then ready for the resumed stream.
    pub(crate) fn finish(&mut self) -> Option<SseEvent> {
        let line = std::mem::take(&mut self.buffer);
        if line.starts_with(b"data") {
            self.read_field(line);
        }
        (self.searched, self.after_cr, self.id) = (0, false, None);
        self.take_event()
    }

    fn check_size(&self, unread: usize) -> Result<()> {
        let size = unread + self.data.as_ref().map_or(0, BytesMut::len);
        if size > self.limit { Err(super::too_large(self.limit)) } else { Ok(()) }
    }

    fn next_line(&mut self) -> Option<BytesMut> {
        if !self.buffer.is_empty() && std::mem::take(&mut self.after_cr) && self.buffer.starts_with(b"\n") {
            self.buffer.advance(1);
        }
        let searched = std::mem::replace(&mut self.searched, self.buffer.len());
        let end = searched + memchr::memchr2(b'\n', b'\r', self.buffer.get(searched..)?)?;
        let line = self.buffer.split_to(end);
        self.after_cr = self.buffer.get_u8() == b'\r';
        self.searched = 0;
        Some(line)
    }

    fn read_field(&mut self, mut value: BytesMut) {
        let field = value.split_to(memchr::memchr(b':', &value).unwrap_or(value.len()));
        value.advance(if value.starts_with(b": ") { 2 } else { value.len().min(1) });
        match (field.strip_prefix(BOM).unwrap_or(&field), &mut self.data) {
            (b"data", None) => self.data = Some(value),
            (b"data", Some(data)) => {
                data.extend_from_slice(b"\n");
                data.extend_from_slice(&value);
            }
            (b"event", _) => self.name = Some(value.freeze()),
            (b"id", _) if !value.contains(&0) => self.id = Some(Bytes::copy_from_slice(&value)),
            (b"retry", _) => {
                let millis = str::from_utf8(&value).ok().and_then(|digits| digits.parse().ok());
                self.retry = millis.map(Duration::from_millis).or(self.retry);
            }
            _ => {}
        }
    }

    fn take_event(&mut self) -> Option<SseEvent> {
        let name = self.name.take().filter(|name| !name.is_empty()).unwrap_or(Bytes::from_static(b"message"));
        let data = self.data.take().filter(|data| !data.trim_ascii().is_empty())?;
        Some(SseEvent { name, data: data.freeze() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_at_every_chunk_size() {
        let stream = "\u{feff}id: 1\ndata:\n\n: ping\r\nevent: endpoint\r\ndata: /a\r\n\r\nretry: 500\rid: 2\rdata:x\rdata\rdata:  y\r\rid: 3\ndata: end";
        for size in 1..=stream.len() {
            let mut decoder = SseDecoder::new(100);
            let mut events = Vec::new();
            for chunk in stream.as_bytes().chunks(size) {
                decoder.feed(chunk);
                events.extend(std::iter::from_fn(|| decoder.next_event().unwrap()));
            }
            events.extend(decoder.finish());
            let expected = [("endpoint", "/a"), ("message", "x\n\n y"), ("message", "end")];
            assert_eq!(
                events,
                expected.map(|(name, data)| SseEvent { name: name.into(), data: data.into() }),
                "{size}"
            );
            assert_eq!(
                (decoder.last_id, decoder.retry),
                (Some("2".into()), Some(Duration::from_millis(500)))
            );
        }
    }

    #[test]
    fn an_event_past_the_limit_is_refused_before_it_ends() {
        for stream in ["data: 12345678901", "data: 12345\ndata: 12345\n"] {
            let mut decoder = SseDecoder::new(10);
            decoder.feed(stream.as_bytes());
            assert!(decoder.next_event().unwrap_err().message().contains("maxMessageBytes"));
        }
    }
}
