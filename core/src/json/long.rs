//! Takes the long strings out of a large value, so that a host's JSON parser is left only the small rest.
//! Those parsers unescape a string several times more slowly than a search by blocks does.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use super::Json;
use super::scan::{BLOCK, code_unit, stops_from};

/// A string of this many bytes is worth handing over by itself.
const LONG: usize = 16 << 10;
/// Records have a quote every few bytes, so this many without one mark the inside of a string.
const SAMPLE: usize = 256;

/// A value in two parts. Putting each string back, in order, where its path leads to a `null` restores it.
#[doc(hidden)]
#[derive(Debug)]
pub struct Parted<'a> {
    /// The value with `null` in place of each long string.
    pub rest: Json,
    /// Each string with its path: an array of keys and positions. The last in the text comes first,
    /// since of two members with one key the last counts.
    pub strings: Vec<(Json, Cow<'a, str>)>,
}

enum Step {
    /// Where the key lies, with its quotes. It is `None` until the key has been read.
    Key(Option<Range<usize>>),
    Position(usize),
}

impl Json {
    /// `None` unless long strings make up much of this value, which a few samples tell.
    #[doc(hidden)]
    #[inline]
    pub fn without_long_strings(&self) -> Option<Parted<'_>> {
        let text = self.as_str();
        if text.len() >= LONG && !self.is_string() && is_much_text(text.as_bytes()) {
            part(text)
        } else {
            None
        }
    }
}

fn is_much_text(bytes: &[u8]) -> bool {
    let samples = bytes.chunks_exact(LONG).map(|chunk| &chunk[LONG / 2..][..SAMPLE]);
    let in_text = |sample: &&[u8]| sample.windows(2).all(|pair| pair[1] != b'"' || pair[0] == b'\\');
    4 * samples.filter(in_text).count() >= bytes.len() / LONG
}

fn part(text: &str) -> Option<Parted<'_>> {
    let (mut rest, mut strings, mut path) = (String::new(), Vec::new(), Vec::new());
    let (mut at, mut kept, mut scratch) = (0, 0, Vec::new());
    while let Some(byte) = text.as_bytes().get(at) {
        let start = at;
        at += 1;
        match (byte, path.last_mut()) {
            (b'{', _) => path.push(Step::Key(None)),
            (b'[', _) => path.push(Step::Position(0)),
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
                    let content = if scratch.is_empty() {
                        Cow::Borrowed(tail)
                    } else {
                        Cow::Owned(String::from_utf8(std::mem::take(&mut scratch)).ok()? + tail)
                    };
                    strings.push((written(&path, text)?, content));
                    rest.extend([text.get(kept..start)?, "null"]);
                    kept = at;
                }
                scratch.clear();
            }
            _ => {}
        }
    }
    strings.reverse();
    (!strings.is_empty()).then(|| Parted { rest: Json::trusted(rest + &text[kept..]), strings })
}

/// A path longer than the string that it leads to would let a peer multiply its message in our memory.
fn written(path: &[Step], text: &str) -> Option<Json> {
    let mut steps = String::from("[");
    for step in path {
        match step {
            Step::Key(key) => write!(steps, "{},", text.get(key.clone()?)?).ok()?,
            Step::Position(position) => write!(steps, "{position},").ok()?,
        }
    }
    steps.pop();
    (steps.len() < LONG).then(|| Json::trusted(steps + "]"))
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

    fn restored(parted: &Parted<'_>) -> Value {
        let mut value: Value = parted.rest.decode().unwrap();
        for (path, string) in &parted.strings {
            let steps: Vec<Value> = path.decode().unwrap();
            let place = steps.iter().fold(&mut value, |holder, step| match step.as_str() {
                Some(key) => &mut holder[key],
                None => &mut holder[step.as_u64().unwrap() as usize],
            });
            assert!(place.is_null());
            *place = json!(string);
        }
        value
    }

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
            let parted = json.without_long_strings().unwrap();
            prop_assert_eq!(parted.strings.len(), 3);
            prop_assert_eq!(restored(&parted), serde_json::from_str::<Value>(&text).unwrap());
        }
    }

    #[test]
    fn records_numbers_and_a_lone_string_stay_whole() {
        let long = "x".repeat(2 * LONG);
        for value in [json!(vec![json!({"a": "b"}); LONG]), json!(vec![1; LONG]), json!(long)] {
            assert!(Json::from(value).without_long_strings().is_none());
        }
    }

    #[test]
    fn a_long_key_is_not_repeated_for_each_string_under_it() {
        let long = "x".repeat(2 * LONG);
        assert!(Json::from(json!({&long: [&long, &long]})).without_long_strings().is_none());
    }
}
