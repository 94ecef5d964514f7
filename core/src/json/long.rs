//! Takes the long strings and lists out of a large value, so that a host's JSON parser never meets it whole.
//! Those parsers unescape a string several times more slowly than a search by blocks does. A list in slices
//! can be parsed over several turns of the host's loop.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use super::Json;
use super::scan::{BLOCK, code_unit, stops_from};
use super::slices::{SLICE, slice_end};

/// A string of this many bytes is worth handing over by itself.
const LONG: usize = 16 << 10;
/// Records have a quote every few bytes, so this many without one mark the inside of a string.
const SAMPLE: usize = 256;
/// Lists are looked for down to this level, since each level may read the start of the same list again.
const DEEPEST_LIST: usize = 8;
/// With little text to find, the search ends after this many steps outside lists, as among an object's many members.
const STEPS: usize = 2000;

/// A value in parts. Putting each part back, in order, where its path leads to its stand-in restores it.
#[doc(hidden)]
#[derive(Debug)]
pub struct Parted<'a> {
    /// The value with a stand-in for each part: a string that holds the text of its path.
    pub rest: Json,
    /// Each part with its path: an array of keys and positions. The last in the text comes first,
    /// since of two members with one key the last counts.
    pub parts: Vec<(Json, Part<'a>)>,
}

#[doc(hidden)]
#[derive(Debug)]
pub enum Part<'a> {
    /// The content of a string.
    Text(Cow<'a, str>),
    /// The elements of a list, in slices. Each is JSON text once it is put between brackets.
    List(Vec<&'a str>),
}

enum Step {
    /// Where the key lies, with its quotes. It is `None` until the key has been read.
    Key(Option<Range<usize>>),
    Position(usize),
}

impl Json {
    /// `None` unless this value has long strings that make up much of it, or has long lists and those are wanted.
    #[doc(hidden)]
    #[inline]
    pub fn in_parts(&self, wants_lists: bool) -> Option<Parted<'_>> {
        let text = self.as_str();
        if text.len() < LONG || self.is_string() {
            None
        } else if is_much_text(text.as_bytes()) {
            part(text, wants_lists, usize::MAX)
        } else {
            (wants_lists && text.len() > SLICE).then(|| part(text, true, STEPS))?
        }
    }
}

fn is_much_text(bytes: &[u8]) -> bool {
    let samples = bytes.chunks_exact(LONG).map(|chunk| &chunk[LONG / 2..][..SAMPLE]);
    let in_text = |sample: &&[u8]| sample.windows(2).all(|pair| pair[1] != b'"' || pair[0] == b'\\');
    4 * samples.filter(in_text).count() >= bytes.len() / LONG
}

fn part(text: &str, wants_lists: bool, steps: usize) -> Option<Parted<'_>> {
    let (mut rest, mut parts, mut path) = (String::new(), Vec::new(), Vec::new());
    let (mut at, mut kept, mut scratch) = (0, 0, Vec::new());
    for _ in 0..steps {
        let (Some(byte), start, depth) = (text.as_bytes().get(at), at, path.len()) else { break };
        let mut part = None;
        at += 1;
        match (byte, path.last_mut()) {
            (b'{', _) => path.push(Step::Key(None)),
            (b'[', _) => match (depth <= DEEPEST_LIST).then(|| slices(text, at)).flatten() {
                Some((slices, end)) => {
                    part = (wants_lists && slices.len() > 1).then_some(Part::List(slices));
                    at = end;
                }
                None => path.push(Step::Position(0)),
            },
            (b'}' | b']', _) => drop(path.pop()),
            (b',', Some(Step::Key(key))) => *key = None,
            (b',', Some(Step::Position(position))) => *position += 1,
            (b'"', step) => {
                let plain;
                (plain, at) = unescape(text.as_bytes(), at, &mut scratch)?;
                if let Some(Step::Key(key @ None)) = step {
                    *key = Some(start..at);
                } else if at - start >= LONG {
                    let tail = text.get(plain..at - 1)?;
                    part = Some(Part::Text(if scratch.is_empty() {
                        Cow::Borrowed(tail)
                    } else {
                        Cow::Owned(String::from_utf8(std::mem::take(&mut scratch)).ok()? + tail)
                    }));
                }
                scratch.clear();
            }
            _ => {}
        }
        if let Some(part) = part {
            let path = written(&path, text)?;
            rest.extend([text.get(kept..start)?, Json::of(path.as_str()).as_str()]);
            parts.push((path, part));
            kept = at;
        }
    }
    parts.reverse();
    (!parts.is_empty()).then(|| Parted { rest: Json::trusted(rest + &text[kept..]), parts })
}

/// The slices of the list whose elements start at `start`, and the offset after it.
/// `None` if it begins with large elements, among which there may be parts of their own.
fn slices(text: &str, start: usize) -> Option<(Vec<&str>, usize)> {
    let bytes = text.as_bytes();
    let mut end = slice_end(bytes, start, 2 * SLICE + BLOCK, LONG - 2 * BLOCK)?;
    let mut slices = vec![text.get(start..end)?];
    while bytes.get(end) == Some(&b',') {
        let next = end + 1;
        end = slice_end(bytes, next, usize::MAX, usize::MAX)?;
        slices.push(text.get(next..end)?);
    }
    Some((slices, end + 1))
}

/// A path about as long as the part that it leads to would let a peer multiply its message in our memory.
fn written(path: &[Step], text: &str) -> Option<Json> {
    let mut steps = String::from("[");
    for step in path {
        match step {
            Step::Key(key) => write!(steps, "{},", text.get(key.clone()?)?).ok()?,
            Step::Position(position) => write!(steps, "{position},").ok()?,
        }
    }
    (steps.len() < LONG / 4).then(|| Json::trusted(steps.trim_end_matches(',').to_owned() + "]"))
}

/// Reads the string whose content starts at `at`, and puts all up to its last escape in `out`.
/// Returns where the rest of it starts, and the offset after its closing quote.
fn unescape(bytes: &[u8], mut at: usize, out: &mut Vec<u8>) -> Option<(usize, usize)> {
    let mut plain = at;
    loop {
        let mut stops = stops_from(bytes, at);
        while stops != 0 {
            let stop = at + stops.trailing_zeros() as usize;
            stops &= stops - 1;
            if stop < plain {
                continue;
            }
            if *bytes.get(stop)? == b'"' {
                return Some((plain, stop + 1));
            }
            append(out, bytes.get(plain..)?, stop - plain);
            plain = stop + 2;
            let byte = match *bytes.get(stop + 1)? {
                b'n' => b'\n',
                b't' => b'\t',
                b'r' => b'\r',
                b'b' => 0x08,
                b'f' => 0x0c,
                b'u' => {
                    let units = [stop, stop + 6].into_iter().map_while(|at| code_unit(bytes, at));
                    let character = char::decode_utf16(units).next()?.ok()?;
                    plain = stop + 6 * character.len_utf16();
                    out.extend(character.encode_utf8(&mut [0; 4]).bytes());
                    continue;
                }
                itself => itself,
            };
            out.push(byte);
        }
        at += BLOCK;
    }
}

/// A copy of fixed size needs no call, which counts where escapes are a few words apart.
#[inline(always)]
fn append(out: &mut Vec<u8>, from: &[u8], count: usize) {
    let end = out.len() + count;
    match from.first_chunk::<BLOCK>() {
        Some(block) if count <= BLOCK => out.extend_from_slice(block),
        _ => out.extend_from_slice(&from[..count]),
    }
    out.truncate(end);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;
    use crate::fuzzing::parts::restored;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_parts_make_what_serde_json_reads(
            piece in r#"(\\[\\"/bfnrt]|\\u00e9|\\u0000|\\ud83d\\ude00|[a-z,:\[\]{}é😀 ]{1,70}){1,6}x"#,
        ) {
            let long = piece.repeat(2 * LONG / piece.len());
            let text = format!(
                r#"{{"a\"":[1,{{}},[],"{piece}",{{"k":null,"t" : "{long}"}},"{long}"],"{long}":"\\","z":"{}"}}"#,
                "x".repeat(LONG),
            );
            let json = Json::parse(text.clone()).unwrap();
            let parted = json.in_parts(false).unwrap();
            prop_assert_eq!(parted.parts.len(), 3);
            prop_assert_eq!(restored(&parted), serde_json::from_str::<Value>(&text).unwrap());
        }

        #[test]
        fn the_slices_of_a_list_make_what_serde_json_reads(
            piece in r#"(\\[\\"n]|[a,\[\]{}é ]){0,40}"#,
            space in " {0,2}",
        ) {
            let record = format!(r#"{{"{piece}":[1,{space}{{"t":"{piece}"}},[]]}}{space},{space}"{piece}",7"#);
            let list = format!("[{}]", vec![record.as_str(); 5 * SLICE / 2 / record.len()].join(","));
            let long = "x".repeat(8 * SLICE);
            let nested = format!(r#"{{"text":"{long}","few":[{record}],"pages":[{{"rows":{list}}}],"z":{list}}}"#);
            for (text, parts) in [(list, 1), (nested, 3)] {
                let json = Json::parse(text.clone()).unwrap();
                let parted = json.in_parts(true).unwrap();
                prop_assert_eq!(parted.parts.len(), parts);
                prop_assert!(matches!(&parted.parts[0].1, Part::List(slices) if slices.len() == 3));
                prop_assert_eq!(restored(&parted), serde_json::from_str::<Value>(&text).unwrap());
            }
        }
    }

    #[test]
    fn unless_lists_are_wanted_records_numbers_and_a_lone_string_stay_whole() {
        let long = "x".repeat(2 * LONG);
        for value in [json!(vec![json!({"a": "b"}); LONG]), json!(vec![1; LONG]), json!(long)] {
            assert!(Json::from(value).in_parts(false).is_none());
        }
    }

    #[test]
    fn lists_with_few_strings_or_none_are_sliced_too() {
        let vector = json!({"id": "a", "vector": vec![0.25; 8000]});
        for value in [json!(vec![1; 10 * LONG]), json!(vec![vector; 10])] {
            let json = Json::from(value.clone());
            let parted = json.in_parts(true).unwrap();
            assert!(matches!(&parted.parts[..], [(_, Part::List(slices))] if slices.len() >= 5));
            assert_eq!(restored(&parted), value);
        }
    }

    #[test]
    fn a_long_key_is_not_repeated_for_each_string_under_it() {
        let long = "x".repeat(2 * LONG);
        assert!(Json::from(json!({&long: [&long, &long]})).in_parts(true).is_none());
    }
}
