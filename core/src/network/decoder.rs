//! Expands a compressed body as its pieces arrive. It does no I/O, and holds back nothing that it can already expand.

use std::io::{self, BufRead, ErrorKind, Read};

use brotli_decompressor::BrotliDecoderParameter::BROTLI_DECODER_PARAM_LARGE_WINDOW;
use bytes::{Buf, Bytes};
use flate2::bufread::MultiGzDecoder;
use http::HeaderMap;
use http::header::CONTENT_ENCODING;

/// For `Accept-Encoding`.
pub(super) const ACCEPTED: &str = "gzip, br, zstd";
/// The most that is expanded in one step, so that a reader can stop at its limit.
pub(super) const PIECE: usize = 32 << 10;
/// 8 MiB, which RFC 9659 sets for HTTP.
const ZSTD_WINDOW_LOG: u32 = 23;

pub(super) struct Decoder {
    coding: Coding,
    piece: Vec<u8>,
}

enum Coding {
    Gzip(Box<MultiGzDecoder<Input>>),
    Brotli(Box<brotli_decompressor::Decompressor<Input>>),
    Zstd(zstd::Decoder<'static, Input>),
}

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Piece(Bytes),
    NeedsInput,
    End,
}

impl Decoder {
    /// `None` for a body that is not compressed. Some servers put a charset or `none` in the header,
    /// so a word that names no compression is passed over, as browsers do.
    pub(super) fn for_body(headers: &HeaderMap) -> io::Result<Option<Self>> {
        const KNOWN: [&str; 6] = ["gzip", "x-gzip", "br", "zstd", "deflate", "compress"];
        let values = headers.get_all(CONTENT_ENCODING).into_iter().filter_map(|value| value.to_str().ok());
        let mut names = values
            .flat_map(|value| value.split(','))
            .filter_map(|word| KNOWN.into_iter().find(|name| word.trim().eq_ignore_ascii_case(name)));
        let Some(name) = names.next() else { return Ok(None) };
        let input = Input::default();
        let coding = match (name, names.next()) {
            (_, Some(second)) => {
                return Err(io::Error::other(format!("it is compressed twice, with {name} and {second}")));
            }
            ("gzip" | "x-gzip", _) => Coding::Gzip(Box::new(MultiGzDecoder::new(input))),
            ("br", _) => {
                let mut brotli = brotli_decompressor::Decompressor::new(input, PIECE);
                // An extension that HTTP lacks, with which a server could make us hold 1 GiB.
                brotli.set_parameter(BROTLI_DECODER_PARAM_LARGE_WINDOW, 0);
                Coding::Brotli(Box::new(brotli))
            }
            ("zstd", _) => {
                let mut zstd = zstd::Decoder::with_buffer(input)?;
                zstd.window_log_max(ZSTD_WINDOW_LOG)?;
                Coding::Zstd(zstd)
            }
            _ => {
                return Err(io::Error::other(format!("it is compressed with {name}, not one of {ACCEPTED}")));
            }
        };
        Ok(Some(Self { coding, piece: vec![0; PIECE] }))
    }

    /// To be called at the start, and after [`Step::NeedsInput`]. `None` is the end of the body.
    pub(super) fn feed(&mut self, chunk: Option<Bytes>) {
        let input = match &mut self.coding {
            Coding::Gzip(gzip) => gzip.get_mut(),
            Coding::Brotli(brotli) => brotli.get_mut(),
            Coding::Zstd(zstd) => zstd.get_mut(),
        };
        *input = Input { has_ended: chunk.is_none(), unread: chunk.unwrap_or_default() };
    }

    pub(super) fn step(&mut self) -> io::Result<Step> {
        let (read, name) = match &mut self.coding {
            Coding::Gzip(gzip) => (gzip.read(&mut self.piece), "gzip"),
            Coding::Brotli(brotli) => (brotli.read(&mut self.piece), "Brotli"),
            Coding::Zstd(zstd) => (zstd.read(&mut self.piece), "zstd"),
        };
        match read {
            Ok(0) => Ok(Step::End),
            Ok(length) => Ok(Step::Piece(Bytes::copy_from_slice(&self.piece[..length]))),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(Step::NeedsInput),
            Err(_) => Err(io::Error::other(format!(
                "its {name} data is damaged or cut short, or needs a larger window than HTTP allows"
            ))),
        }
    }
}

/// The compressed bytes at hand. All three libraries take up again where `WouldBlock` stopped them.
#[derive(Default)]
struct Input {
    unread: Bytes,
    has_ended: bool,
}

impl BufRead for Input {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() && !self.has_ended {
            Err(ErrorKind::WouldBlock.into())
        } else {
            Ok(&self.unread)
        }
    }

    fn consume(&mut self, length: usize) {
        self.unread.advance(length);
    }
}

impl Read for Input {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(into)?;
        self.consume(length);
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use http::HeaderValue;

    use super::*;

    fn decoder(coding: &'static str) -> io::Result<Option<Decoder>> {
        Decoder::for_body(&HeaderMap::from_iter([(CONTENT_ENCODING, HeaderValue::from_static(coding))]))
    }

    /// All that can be expanded once these chunks have come.
    fn expand(decoder: &mut Decoder, chunks: impl Iterator<Item = Option<Bytes>>) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        for chunk in chunks {
            decoder.feed(chunk);
            while let Step::Piece(piece) = decoder.step()? {
                assert!(piece.len() <= PIECE);
                text.extend(piece);
            }
        }
        Ok(text)
    }

    /// What a server has sent after flushing `text`, and what it sends to end the body.
    fn compressed(coding: &str, text: &[u8]) -> (Vec<u8>, Vec<u8>) {
        let (flushed, mut whole) = match coding {
            "gzip" => {
                let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                gzip.write_all(text).and_then(|()| gzip.flush()).unwrap();
                (gzip.get_ref().len(), gzip.finish().unwrap())
            }
            "zstd" => {
                let mut zstd = zstd::Encoder::new(Vec::new(), 1).unwrap();
                zstd.write_all(text).and_then(|()| zstd.flush()).unwrap();
                (zstd.get_ref().len(), zstd.finish().unwrap())
            }
            _ => {
                // RFC 7932, 9.2: a 64 KiB window, one stored block with a length of five nibbles, an empty last block.
                let head = 1 << 2 | (u32::try_from(text.len()).unwrap() - 1) << 4 | 1 << 24;
                (4 + text.len(), [&head.to_le_bytes(), text, &[3]].concat())
            }
        };
        let end = whole.split_off(flushed);
        (whole, end)
    }

    #[test]
    fn all_that_was_flushed_comes_out_before_the_body_ends_at_any_chunk_size() {
        let text = "data: one event\n\n".repeat(6000).into_bytes();
        for coding in ["gzip", "br", "zstd"] {
            let (flushed, end) = compressed(coding, &text);
            for size in [1, 7, 4096, usize::MAX] {
                let mut decoder = decoder(coding).unwrap().unwrap();
                let chunks = flushed.chunks(size).map(|chunk| Some(Bytes::copy_from_slice(chunk)));
                assert!(expand(&mut decoder, chunks).unwrap() == text, "{coding} {size}");
                assert_eq!(expand(&mut decoder, [Some(end.clone().into()), None].into_iter()).unwrap(), b"");
            }
            let cut_short = [Some(flushed.into()), None].into_iter();
            let error = expand(&mut decoder(coding).unwrap().unwrap(), cut_short).unwrap_err();
            assert!(error.to_string().contains("cut short"), "{coding}");
        }
    }

    #[test]
    fn a_body_may_be_several_gzip_members_or_zstd_frames() {
        for coding in ["gzip", "zstd"] {
            let parts = [b"one ", b"two "].map(|text| <[_; 2]>::from(compressed(coding, text)).concat());
            let chunks = parts.into_iter().map(|part| Some(part.into())).chain([None]);
            assert_eq!(expand(&mut decoder(coding).unwrap().unwrap(), chunks).unwrap(), b"one two ");
        }
    }

    #[test]
    fn a_zstd_window_past_the_limit_is_refused() {
        let frame = |window_log| {
            let mut zstd = zstd::Encoder::new(Vec::new(), 1).unwrap();
            zstd.window_log(window_log).and_then(|()| zstd.write_all(b"text")).unwrap();
            zstd.flush().unwrap();
            [Some(zstd.finish().unwrap().into()), None].into_iter()
        };
        assert_eq!(expand(&mut decoder("zstd").unwrap().unwrap(), frame(23)).unwrap(), b"text");
        assert!(expand(&mut decoder("zstd").unwrap().unwrap(), frame(24)).is_err());
    }

    #[test]
    fn the_header_is_read_leniently_and_what_cannot_be_expanded_is_named() {
        assert!(["identity", "utf-8", ""].into_iter().all(|word| decoder(word).unwrap().is_none()));
        assert!(["GZip", "x-gzip", "identity, br"].into_iter().all(|word| decoder(word).unwrap().is_some()));
        assert!(decoder("deflate").err().unwrap().to_string().contains("deflate"));
        assert!(decoder("gzip, br").err().unwrap().to_string().contains("twice"));
    }
}
