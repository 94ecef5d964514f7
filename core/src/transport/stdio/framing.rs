//! Notices a server that frames its messages with `Content-Length` headers, as language servers do.
//! The header alone proves nothing: it may be a line of a log, or a line feed may follow each message anyway.

use bytes::Bytes;

use crate::{Error, ErrorCode, Json};

const HEADER: &[u8] = b"content-length:";

#[derive(Debug, Default, Clone, Copy)]
pub(super) enum Framing {
    #[default]
    Lines,
    /// Among headers, one of which gave this length.
    Headers(usize),
    /// After the headers, with this many bytes of the body to come.
    Body(usize),
}

impl Framing {
    /// Fails if the line is a framed message that a line feed does not end: only a part of one, or one
    /// with the next header joined to it.
    pub(super) fn note(&mut self, line: &[u8]) -> Result<(), Error> {
        *self = match (announced(line), *self) {
            (Some(length), _) => Self::Headers(length),
            (None, Self::Lines) => return Ok(()),
            (None, Self::Headers(length)) => match line.trim_ascii() {
                [] => Self::Body(length),
                [first, ..] if first.is_ascii_alphabetic() => Self::Headers(length),
                _ => Self::Lines,
            },
            (None, Self::Body(_)) if mentions_protocol(line) && !is_json(line) => return Err(Self::error()),
            (None, Self::Body(left)) => left.checked_sub(line.len() + 1).map_or(Self::Lines, Self::Body),
        };
        Ok(())
    }

    /// Whether an unfinished line is all of the message that the headers announced.
    pub(super) fn is_whole(self, held: &[u8]) -> bool {
        matches!(self, Self::Body(left) if held.len() >= left)
            && held.trim_ascii_end().ends_with(b"}")
            && mentions_protocol(held)
            && is_json(held)
    }

    pub(super) fn error() -> Error {
        let message = "the server frames its messages with Content-Length headers, but MCP over stdio has one \
                       message on each line";
        Error::new(ErrorCode::ProtocolError, message).with_detail("cause", "framing")
    }
}

fn announced(line: &[u8]) -> Option<usize> {
    let (_, value) =
        line.split_at_checked(HEADER.len()).filter(|(name, _)| name.eq_ignore_ascii_case(HEADER))?;
    str::from_utf8(value).ok()?.trim().parse().ok()
}

fn mentions_protocol(text: &[u8]) -> bool {
    memchr::memmem::find(text, b"\"jsonrpc\"").is_some()
}

fn is_json(text: &[u8]) -> bool {
    Json::parse(Bytes::copy_from_slice(text)).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLY: &str = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;

    fn is_misframed(output: &str) -> bool {
        let (mut framing, (lines, held)) = (Framing::default(), output.rsplit_once('\n').unwrap());
        lines.split('\n').any(|line| framing.note(line.as_bytes()).is_err())
            || framing.is_whole(held.as_bytes())
    }

    #[test]
    fn a_framed_message_that_no_line_feed_ends_is_noticed() {
        let framed = |body: &str| format!("Content-Length: {}\r\n\r\n{body}", body.len());
        for output in [
            framed(REPLY),
            framed(REPLY).repeat(2),
            framed(&REPLY.replace(',', ",\n")),
            format!("ready\ncontent-length:36\nContent-Type: application/json\n\n{REPLY}"),
        ] {
            assert!(is_misframed(&output), "{output}");
        }
    }

    #[test]
    fn headers_are_only_noise_where_the_lines_can_be_read() {
        for output in [
            format!("Content-Length: 36\r\n\r\n{REPLY}\n").repeat(2),
            format!("Content-Length: 5\n{REPLY}"),
            format!("Content-Length: 12\n\n{{\n \"a\": 1\n}}\n{REPLY}\n"),
            format!("Content-Length: 5\n\n{}", &REPLY[..REPLY.len() - 1]),
        ] {
            assert!(!is_misframed(&output), "{output}");
        }
    }
}
