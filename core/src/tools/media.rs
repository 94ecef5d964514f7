//! A result's binary data, and whether a provider would take them. A block that it refuses fails every
//! later turn of the conversation, so the bytes decide and not the server's label.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use imagesize::{Compression, ImageType};
use memchr::memmem;

use super::Format;

pub(super) const PDF: &str = "application/pdf";
const PNG: &str = "image/png";
const JPEG: &str = "image/jpeg";
const WEBP: &str = "image/webp";
const GIF: &str = "image/gif";
const HEIC: &str = "image/heic";
const HEIF: &str = "image/heif";
/// The types that [`sniff`] never misses, so that a label alone does not earn them.
const RECOGNISED: [&str; 7] = [PNG, JPEG, WEBP, GIF, HEIC, HEIF, PDF];

/// Anthropic's limits on an image. Sizes are in MiB of base64.
const MOST_PIXELS: usize = 8000;
const LARGEST_IMAGE: usize = 10;
/// The size of a whole request to Anthropic. It bounds all media, for every provider.
const LARGEST: usize = 32;

/// Data that a provider takes.
pub(crate) struct Media {
    pub mime: String,
    /// Base64.
    pub data: String,
}

impl Media {
    /// Media if the provider takes them in a result that has `failed` or not. Otherwise text to send in their
    /// place: what they hold if that is text, else a note. Never base64 as text.
    pub(crate) fn read(
        label: Option<&str>,
        data: &str,
        format: Format,
        failed: bool,
    ) -> Result<Self, String> {
        let label = label.and_then(|label| label.split(';').next()).unwrap_or("application/octet-stream");
        let label = label.trim().to_ascii_lowercase().replace("image/jpg", JPEG);
        let bytes =
            decode(data).ok_or_else(|| format!("[{label} left out: its data is not valid base64]"))?;
        let sniffed = sniff(&bytes, &label);
        let mime = sniffed.unwrap_or(&label);
        let why = match format {
            _ if bytes.is_empty() => Some("it is empty".into()),
            _ if !takes(format, mime) => Some("this model's API cannot take that type".into()),
            // Nothing is on its way to a provider yet.
            Format::Mcp => None,
            _ if sniffed.is_none() && RECOGNISED.contains(&mime) => {
                Some("the data is not of that type".into())
            }
            _ => refusal(format, mime, &bytes, failed),
        };
        let Some(why) = why else { return Ok(Self { mime: mime.into(), data: STANDARD.encode(bytes) }) };
        let note = format!("[{} bytes of {mime} left out: {why}]", bytes.len());
        let is_binary = |c: char| c.is_control() && !c.is_whitespace();
        let text = String::from_utf8(bytes).ok().filter(|text| !text.is_empty() && !text.contains(is_binary));
        Err(text.filter(|_| sniffed.is_none()).unwrap_or(note))
    }

    pub(super) fn url(&self) -> String {
        format!("data:{};base64,{}", self.mime, self.data)
    }
}

/// Base64 as servers write it: wrapped, unpadded, in the alphabet for URLs, or as a `data:` URL.
fn decode(data: &str) -> Option<Vec<u8>> {
    let data =
        data.strip_prefix("data:").and_then(|url| url.split_once(";base64,")).map_or(data, |url| url.1);
    let letters = data.bytes().filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=');
    let standard = letters.map(|letter| match letter {
        b'-' => b'+',
        b'_' => b'/',
        letter => letter,
    });
    STANDARD_NO_PAD.decode(standard.collect::<Vec<_>>()).ok()
}

/// The type that the bytes say they have.
fn sniff(bytes: &[u8], label: &str) -> Option<&'static str> {
    // A PDF may have other bytes before its header.
    let is_pdf = || {
        memmem::find(bytes.get(..1024).unwrap_or(bytes), b"%PDF-").is_some_and(|at| at == 0 || label == PDF)
    };
    Some(match imagesize::image_type(bytes) {
        Ok(ImageType::Png) => PNG,
        Ok(ImageType::Jpeg) => JPEG,
        Ok(ImageType::Webp) => WEBP,
        Ok(ImageType::Gif) => GIF,
        Ok(ImageType::Heif(Compression::Hevc)) => HEIC,
        Ok(ImageType::Heif(Compression::Av1)) => "image/avif",
        // The same container holds video.
        Ok(ImageType::Heif(_)) if matches!(label, HEIC | HEIF) => HEIF,
        _ if is_pdf() => PDF,
        _ if bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WAVE") => "audio/wav",
        _ if bytes.starts_with(b"ID3") && audio_format(label) == Some("wav") => "audio/mpeg",
        _ => return None,
    })
}

fn takes(format: Format, mime: &str) -> bool {
    let is_any = |kinds: &[&str]| kinds.iter().any(|kind| mime.starts_with(kind));
    matches!(mime, PDF | PNG | JPEG | WEBP)
        || match format {
            Format::Mcp => is_any(&["image/", "audio/", "video/"]),
            Format::OpenAi | Format::Framework => mime == GIF || audio_format(mime).is_some(),
            Format::OpenAiResponses | Format::Anthropic => mime == GIF,
            Format::Gemini => matches!(mime, HEIC | HEIF) || is_any(&["audio/", "video/"]),
        }
}

/// Why a provider would refuse data of a type that it takes.
fn refusal(format: Format, mime: &str, bytes: &[u8], failed: bool) -> Option<String> {
    // A framework may be talking to any provider.
    let is_anthropic = matches!(format, Format::Anthropic | Format::Framework);
    if is_anthropic && failed {
        return Some("this model's API takes no media in a failed result".into());
    }
    let is_bounded_image = is_anthropic && mime.starts_with("image/");
    let largest = if is_bounded_image { LARGEST_IMAGE } else { LARGEST };
    if bytes.len().div_ceil(3) * 4 > largest << 20 {
        return Some(format!("as base64 it is over the limit of {largest} MiB"));
    }
    if is_cut_short(mime, bytes) {
        return Some("the end of the image is missing".into());
    }
    let size = is_bounded_image.then(|| imagesize::blob_size(bytes).ok())??;
    (size.width.max(size.height) > MOST_PIXELS).then(|| {
        format!("it is {} by {} pixels, over the limit of {MOST_PIXELS} a side", size.width, size.height)
    })
}

/// Whether an image goes on after its header and never ends, as when a server cuts its output to a length.
fn is_cut_short(mime: &str, bytes: &[u8]) -> bool {
    const PNG_HEADER: usize = 33;
    match mime {
        PNG => bytes.len() > PNG_HEADER && memmem::rfind(bytes, b"IEND").is_none(),
        JPEG => jpeg_pixels(bytes).is_none_or(|pixels| memmem::rfind(pixels, b"\xff\xd9").is_none()),
        // The last block ends in a zero, and a trailer follows it.
        GIF => memmem::rfind(&bytes[bytes.len().saturating_sub(64)..], b"\0;").is_none(),
        WEBP => match bytes {
            [_, _, _, _, a, b, c, d, rest @ ..] => rest.len() < u32::from_le_bytes([*a, *b, *c, *d]) as usize,
            _ => true,
        },
        _ => false,
    }
}

/// What follows the segments at the start of a JPEG. One of them may hold a thumbnail, with an end of its own.
fn jpeg_pixels(bytes: &[u8]) -> Option<&[u8]> {
    let mut rest = bytes.get(2..)?;
    while let [0xff, 0xc0..=0xcf | 0xdb..=0xfe, high, low, ..] = rest {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..)?;
    }
    Some(rest)
}

pub(super) fn audio_format(mime: &str) -> Option<&'static str> {
    match mime {
        "audio/wav" | "audio/x-wav" | "audio/wave" => Some("wav"),
        "audio/mpeg" | "audio/mp3" => Some("mp3"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROVIDERS: [Format; 5] =
        [Format::OpenAi, Format::OpenAiResponses, Format::Anthropic, Format::Gemini, Format::Framework];

    /// As much of a PNG as is ever read.
    fn png(width: u32, height: u32) -> Vec<u8> {
        let header = [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", &width.to_be_bytes()[..], &height.to_be_bytes()];
        [&header.concat()[..], &[0; 9], b"IDAT IEND"].concat()
    }

    fn images(width: u16, height: u16) -> [(&'static str, Vec<u8>); 4] {
        let less_one = |side: u16| (u32::from(side) - 1).to_le_bytes();
        let jpeg = [
            b"\xff\xd8\xff\xc0\0\x11\x08",
            &height.to_be_bytes()[..],
            &width.to_be_bytes(),
            &[0; 10],
            b"\xff\xda\xff\xd9",
        ];
        let gif = [b"GIF89a", &width.to_le_bytes()[..], &height.to_le_bytes(), b"\0\0\0;"];
        let webp =
            [b"RIFF\x16\0\0\0WEBPVP8X\x0a\0\0\0\0\0\0\0", &less_one(width)[..3], &less_one(height)[..3]];
        [
            (PNG, png(width.into(), height.into())),
            (JPEG, jpeg.concat()),
            (GIF, gif.concat()),
            (WEBP, webp.concat()),
        ]
    }

    /// The type that is sent, or the text in its place.
    fn sent(label: &str, bytes: &[u8], format: Format) -> Result<String, String> {
        Media::read(Some(label), &STANDARD.encode(bytes), format, false).map(|media| media.mime)
    }

    #[test]
    fn the_bytes_decide_the_type() {
        let others = [(PDF, b"%PDF-1.7".to_vec()), ("audio/wav", b"RIFF\0\0\0\0WAVEfmt ".to_vec())];
        for (mime, bytes) in images(2, 3).into_iter().chain(others) {
            for label in [JPEG, "IMAGE/PNG; q=1", PDF, "audio/mpeg", "application/octet-stream", ""] {
                assert_eq!(sent(label, &bytes, Format::OpenAi).as_deref(), Ok(mime), "{label}");
            }
        }
        assert_eq!(
            sent("video/mp4", b"\0\0\0\x18ftypmp42\0\0\0\0", Format::Gemini).as_deref(),
            Ok("video/mp4")
        );
        assert_eq!(sent(JPEG, b"\0\0\0\x18ftypheic\0\0\0\0", Format::Gemini).as_deref(), Ok(HEIC));
    }

    #[test]
    fn what_only_claims_to_be_an_image_or_a_pdf_is_never_sent_as_one() {
        for format in PROVIDERS {
            for label in [PNG, PDF] {
                let note = format!("[4 bytes of {label} left out: the data is not of that type]");
                assert_eq!(sent(label, b"\0\x01\x02\x03", format), Err(note));
                assert_eq!(sent(label, b"<h1>Not found</h1>", format), Err("<h1>Not found</h1>".into()));
                assert_eq!(
                    sent(label, b"", format),
                    Err(format!("[0 bytes of {label} left out: it is empty]"))
                );
            }
        }
    }

    #[test]
    fn an_image_that_was_cut_to_a_length_is_left_out() {
        let [png, jpeg, gif, webp] = images(2, 3);
        let thumbnail = [b"\xff\xd8\xff\xe1\0\x08\xff\xd8\xff\xda\xff\xd9", &jpeg.1[2..]].concat();
        let with_profile = [&png.1[..29], &b"\0\0\0\0\0\0\0\x09iCCP profile IDAT IEND"[..]].concat();
        for ((mime, bytes), lost) in
            [(png, 2), (jpeg, 2), (gif, 1), (webp, 2), ((JPEG, thumbnail), 2), ((PNG, with_profile), 12)]
        {
            for format in PROVIDERS.into_iter().filter(|format| takes(*format, mime)) {
                assert_eq!(sent(mime, &[&bytes[..], b"padding"].concat(), format).as_deref(), Ok(mime));
                let note = sent(mime, &bytes[..bytes.len() - lost], format).unwrap_err();
                assert!(note.ends_with("the end of the image is missing]"), "{note}");
            }
        }
    }

    #[test]
    fn a_side_over_8000_pixels_is_kept_from_anthropic_in_every_kind_of_image() {
        for (width, height) in [(8, 9000), (8001, 8)] {
            for (mime, bytes) in images(width, height) {
                for format in [Format::Anthropic, Format::Framework] {
                    let note = sent(mime, &bytes, format).unwrap_err();
                    assert!(
                        note.contains(&format!("{mime} left out: it is {width} by {height} pixels")),
                        "{note}"
                    );
                }
                assert!(sent(mime, &bytes, Format::OpenAi).is_ok());
            }
        }
        assert!(images(8000, 8000).iter().all(|(mime, bytes)| sent(mime, bytes, Format::Anthropic).is_ok()));
    }

    #[test]
    fn sizes_are_held_to_their_limits_as_base64() {
        for (format, mime, limit) in
            [(Format::Anthropic, PNG, 10), (Format::Anthropic, PDF, 32), (Format::Gemini, PNG, 32)]
        {
            let mut bytes = vec![0; (limit << 20) / 4 * 3 - 4];
            bytes.extend(b"IEND");
            assert_eq!(refusal(format, mime, &bytes, false), None);
            bytes.push(0);
            assert!(refusal(format, mime, &bytes, false).unwrap().ends_with(&format!("{limit} MiB")));
        }
    }

    #[test]
    fn base64_in_another_spelling_is_rewritten() {
        let data = STANDARD.encode([png(1, 1), vec![0xff, 0xfb, 0xef, 0xbe, 0xff, 0xff, 0xff]].concat());
        let for_urls = data.replace('/', "_").replace('+', "-").replace('=', "");
        assert!(for_urls.contains('_'));
        for written in [format!("data:image/png;base64,{data}"), for_urls, data.replace('A', "A\r\n")] {
            assert_eq!(Media::read(None, &written, Format::Anthropic, false).unwrap().data, data);
        }
    }
}
