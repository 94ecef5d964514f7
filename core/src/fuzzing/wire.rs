//! The wire layer against simple models of it. A framing input's first byte sets the chunk size,
//! and its second the size limit.

use bytes::Bytes;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::wire::{self, Decoded, Line, LineDecoder, Message, SseDecoder};
use crate::{Json, Limits};

fn split(input: &[u8]) -> Option<(usize, usize, &[u8])> {
    let ([chunk, limit], stream) = input.split_first_chunk()?;
    Some((usize::from(*chunk) + 1, usize::from(*limit), stream))
}

/// However a stream is cut, each line within the limit arrives whole and each other is reported once.
pub fn framing(input: &[u8]) {
    let Some((chunk_size, limit, stream)) = split(input) else { return };
    let mut decoder = LineDecoder::for_text(limit);
    let mut lines = Vec::new();
    for chunk in stream.chunks(chunk_size) {
        decoder.buffer().extend_from_slice(chunk);
        lines.extend(std::iter::from_fn(|| decoder.next_line()));
        assert!(decoder.buffer().len() <= limit, "more than one bounded line is held");
    }
    lines.extend(decoder.finish().map(Line::Whole));

    let mut expected: Vec<_> = stream.split(|byte| *byte == b'\n').collect();
    expected.pop_if(|last| last.is_empty());
    assert_eq!(lines.len(), expected.len());
    for (line, expected) in lines.iter().zip(expected) {
        match line {
            Line::Whole(line) => assert!(line == expected && line.len() <= limit),
            Line::TooLong(start) => assert!(expected.starts_with(start) && start.len() > limit),
        }
    }
}

/// However a stream is cut, it gives the same events, and none of them is past the limit.
pub fn sse(input: &[u8]) {
    let Some((chunk_size, limit, stream)) = split(input) else { return };
    let read = |limit| {
        let mut decoder = SseDecoder::new(limit);
        let mut events = Vec::new();
        'stream: for chunk in stream.chunks(chunk_size) {
            decoder.feed(chunk);
            while let Some(event) = decoder.next_event().transpose() {
                let Ok(event) = event else { break 'stream };
                events.push((event.name.to_vec(), event.data.to_vec()));
            }
        }
        events
    };
    let expected = model_events(stream);
    assert_eq!(read(usize::MAX), expected);
    let bounded = read(limit);
    assert!(expected.starts_with(&bounded) && bounded.iter().all(|(_, data)| data.len() <= limit));
}

fn model_events(mut stream: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
    let (mut events, mut name, mut data) = (Vec::new(), &b""[..], Vec::new());
    while let Some(end) = stream.iter().position(|byte| b"\r\n".contains(byte)) {
        let (line, rest) = stream.split_at(end);
        stream = rest.strip_prefix(b"\r\n").unwrap_or(&rest[1..]);
        if line.is_empty() {
            let joined = std::mem::take(&mut data).join(&b'\n');
            if !joined.trim_ascii().is_empty() {
                events.push((if name.is_empty() { b"message" } else { name }.to_vec(), joined));
            }
            name = b"";
        }
        let mut parts = line.splitn(2, |byte| *byte == b':');
        let (field, value) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field.strip_prefix("\u{feff}".as_bytes()).unwrap_or(field) {
            b"data" => data.push(value),
            b"event" => name = value,
            _ => {}
        }
    }
    events
}

/// The scanner accepts what serde_json accepts, and the envelope's slices are the members that it finds.
pub fn envelope(input: &[u8]) {
    let bytes = Bytes::copy_from_slice(input);
    let decoded = wire::decode(bytes.clone(), &Limits::default());
    let text = String::from_utf8_lossy(input.trim_ascii());
    let json = match Json::parse(bytes) {
        Ok(json) => json,
        Err(error) => {
            assert!(
                error.message().contains("maxDepth") || serde_json::from_str::<IgnoredAny>(&text).is_err()
            );
            assert!(matches!(decoded, Decoded::Single(Err(_))));
            return;
        }
    };
    assert!(serde_json::from_str::<IgnoredAny>(&text).is_ok());
    let value = match serde_json::from_str::<Value>(json.as_str()) {
        Ok(value) => value,
        Err(error) => {
            // These two are limits of `Value`. Half a surrogate pair would be our fault.
            let error = error.to_string();
            return assert!(error.contains("out of range") || error.contains("recursion limit"), "{error}");
        }
    };
    let read = |json: &Json| json.decode::<Value>().unwrap();
    match decoded {
        Decoded::Batch(elements) => assert_eq!(elements.iter().map(read).collect::<Value>(), value),
        Decoded::Single(Ok(
            Message::Request { method, params, .. } | Message::Notification { method, params },
        )) => {
            assert_eq!(value["method"], method);
            assert!(value["params"].is_null() || read(&params) == value["params"]);
        }
        Decoded::Single(Ok(Message::Response { id, outcome })) => {
            assert!(id.is_none_or(|id| read(id.json()) == value["id"]));
            match outcome {
                Ok(reply) => {
                    assert_eq!(read(&reply.body), value["result"]);
                    assert!(
                        !reply.is_readable || wire::content::with_blocks(reply.body.clone()) == reply.body
                    );
                    assert_eq!(reply.is_error, value["result"]["isError"] == true);
                }
                Err(_) => assert!(!value["error"].is_null()),
            }
        }
        Decoded::Single(Err(_)) => assert!(value.get("result").is_none() || value.get("method").is_some()),
    }
}
