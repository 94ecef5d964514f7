//! Checks JSON text in one pass and reports where its outer values lie, building nothing.
//! serde_json can skip a raw value too, but bounds no depth there and shows nothing inside it.

use std::ops::Range;

use wide::u8x16;

/// Why a text is not acceptable JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("invalid JSON at byte {0}")]
    Syntax(usize),
    #[error("JSON nested deeper than the limit of {0} levels (maxDepth)")]
    TooDeep(usize),
}

/// A value directly inside the root (`depth` 1) or inside one of those (`depth` 2).
/// Inner values are reported before the value that holds them.
pub(crate) struct Child {
    pub depth: usize,
    /// With its quotes; empty for an array element.
    pub key: Range<usize>,
    pub key_has_escapes: bool,
    pub value: Range<usize>,
}

/// Scans one whole JSON text, and returns the offset of each escape that is half a surrogate pair.
pub(crate) fn scan(text: &[u8], max_depth: usize, visit: impl FnMut(Child)) -> Result<Vec<usize>, Fault> {
    let (block, stops) = (0, stops_from(text, 0));
    let mut scanner =
        Scanner { text, max_depth, visit, block, stops, escaped: false, lone_surrogates: Vec::new() };
    let end = scanner.value(scanner.skip_space(0), 0)?;
    match scanner.skip_space(end) {
        end if end == text.len() => Ok(scanner.lone_surrogates),
        at => Err(Fault::Syntax(at)),
    }
}

/// Each method takes the offset where its token starts and returns the offset after it.
struct Scanner<'a, F> {
    text: &'a [u8],
    max_depth: usize,
    visit: F,
    /// Where the block last looked at starts, and its [`stops_from`]. One look serves several short strings.
    block: usize,
    stops: u64,
    /// Set by each escape in a string.
    escaped: bool,
    lone_surrogates: Vec<usize>,
}

impl<F: FnMut(Child)> Scanner<'_, F> {
    /// NUL stands for the end, since it is valid nowhere.
    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn skip_space(&self, mut at: usize) -> usize {
        while self.byte(at) <= b' ' && matches!(self.byte(at), b' ' | b'\n' | b'\r' | b'\t') {
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn value(&mut self, at: usize, depth: usize) -> Result<usize, Fault> {
        match self.byte(at) {
            b'"' => self.string(at),
            b'{' => self.container::<true>(at, depth + 1),
            b'[' => self.container::<false>(at, depth + 1),
            b't' => self.word(at, b"true"),
            b'f' => self.word(at, b"false"),
            b'n' => self.word(at, b"null"),
            _ => self.number(at),
        }
    }

    fn container<const OBJECT: bool>(&mut self, open: usize, depth: usize) -> Result<usize, Fault> {
        if depth > self.max_depth {
            return Err(Fault::TooDeep(self.max_depth));
        }
        let close = if OBJECT { b'}' } else { b']' };
        let mut at = self.skip_space(open + 1);
        if self.byte(at) == close {
            return Ok(at + 1);
        }
        loop {
            let mut key = at..at;
            self.escaped = false;
            if OBJECT {
                key.end = self.string(self.expect(at, b'"')?)?;
                at = self.skip_space(self.expect(self.skip_space(key.end), b':')? + 1);
            }
            let key_has_escapes = self.escaped;
            let end = self.value(at, depth)?;
            if depth <= 2 {
                (self.visit)(Child { depth, key, key_has_escapes, value: at..end });
            }
            at = self.skip_space(end);
            if self.byte(at) == close {
                return Ok(at + 1);
            }
            at = self.skip_space(self.expect(at, b',')? + 1);
        }
    }

    #[inline(always)]
    fn expect(&self, at: usize, byte: u8) -> Result<usize, Fault> {
        if self.byte(at) == byte { Ok(at) } else { Err(Fault::Syntax(at)) }
    }

    #[inline(always)]
    fn word(&self, at: usize, word: &[u8]) -> Result<usize, Fault> {
        let end = at + word.len();
        if self.text.get(at..end) == Some(word) { Ok(end) } else { Err(Fault::Syntax(at)) }
    }

    #[inline(always)]
    fn digits(&self, start: usize) -> Result<usize, Fault> {
        let mut at = start;
        while self.byte(at).is_ascii_digit() {
            at += 1;
        }
        if at > start { Ok(at) } else { Err(Fault::Syntax(at)) }
    }

    #[inline(always)]
    fn number(&self, start: usize) -> Result<usize, Fault> {
        let mut at = start + usize::from(self.byte(start) == b'-');
        at = if self.byte(at) == b'0' { at + 1 } else { self.digits(at)? };
        if self.byte(at) == b'.' {
            at = self.digits(at + 1)?;
        }
        if matches!(self.byte(at), b'e' | b'E') {
            at = self.digits(at + 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-')))?;
        }
        Ok(at)
    }

    #[inline(always)]
    fn string(&mut self, open: usize) -> Result<usize, Fault> {
        let at = self.skip_plain(open + 1);
        if self.byte(at) == b'"' { Ok(at + 1) } else { self.string_with_escapes(at) }
    }

    /// Goes by blocks, since a search that restarts after each escape is slow on text with many.
    fn string_with_escapes(&mut self, mut at: usize) -> Result<usize, Fault> {
        self.escaped = true;
        loop {
            let (start, mut stops) = (at, stops_from(self.text, at));
            while stops != 0 {
                let stop = start + stops.trailing_zeros() as usize;
                stops &= stops - 1;
                if stop >= at {
                    at = match (self.byte(stop), self.byte(stop + 1)) {
                        (b'"', _) => return Ok(stop + 1),
                        (b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't') => stop + 2,
                        (b'\\', b'u') => self.unicode_escape(stop)?,
                        _ => return Err(Fault::Syntax(stop)),
                    };
                }
            }
            at = at.max(start + BLOCK);
        }
    }

    /// Finds the next quote, backslash or control character.
    #[inline(always)]
    fn skip_plain(&mut self, mut at: usize) -> usize {
        loop {
            if at - self.block < BLOCK {
                match self.stops >> (at - self.block) {
                    0 => at = self.block + BLOCK,
                    ahead => return at + ahead.trailing_zeros() as usize,
                }
            }
            (self.block, self.stops) = (at, stops_from(self.text, at));
        }
    }

    fn unicode_escape(&mut self, at: usize) -> Result<usize, Fault> {
        match code_unit(self.text, at).ok_or(Fault::Syntax(at))? {
            0xd800..0xdc00 if matches!(code_unit(self.text, at + 6), Some(0xdc00..0xe000)) => {
                return Ok(at + 12);
            }
            0xd800..0xe000 => self.lone_surrogates.push(at),
            _ => {}
        }
        Ok(at + 6)
    }
}

/// The value of the `\u` escape at `at`.
pub(super) fn code_unit(text: &[u8], at: usize) -> Option<u16> {
    let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
    digits.iter().try_fold(0, |unit, digit| Some(unit * 16 + char::from(*digit).to_digit(16)? as u16))
}

pub(super) const BLOCK: usize = u64::BITS as usize;

/// One bit for each quote, backslash and control character in the block that starts at `at`.
/// Past the end of the text, every bit is set.
#[inline(always)]
pub(super) fn stops_from(text: &[u8], at: usize) -> u64 {
    found_in(&block_at(text, at), |bytes| bytes.simd_eq(b'"') | bytes.simd_eq(b'\\') | bytes.simd_le(0x1f))
}

/// Past the end of the text, it is filled with NUL.
#[inline(always)]
pub(super) fn block_at(text: &[u8], at: usize) -> [u8; BLOCK] {
    let rest = text.get(at..).unwrap_or_default();
    rest.first_chunk().copied().unwrap_or_else(|| padded(rest))
}

/// One bit for each byte that passes `test`.
#[inline(always)]
pub(super) fn found_in(block: &[u8; BLOCK], test: impl Fn(u8x16) -> u8x16) -> u64 {
    let sixteens = block.as_chunks().0.iter().rev();
    sixteens.fold(0, |found, sixteen| found << 16 | u64::from(test(u8x16::from_array(*sixteen)).to_bitmask()))
}

#[cold]
fn padded(rest: &[u8]) -> [u8; BLOCK] {
    let mut block = [0; BLOCK];
    block[..rest.len()].copy_from_slice(rest);
    block
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde::de::IgnoredAny;

    use super::*;

    fn accepts(text: &str) -> bool {
        scan(text.as_bytes(), 100, |_| {}).is_ok()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn accepts_exactly_what_serde_json_accepts(at in 0usize..110, cut in 0usize..3, put in r#"[\[\]{}",:\\ \n\x00\x1f!#eEu0-9.+é-]{0,2}"#) {
            let mut text = String::from(
                r#"{"a":[1,-0.5e+3,true,false,null,{}],"some longer key":"plain text \"and\" \\ \u00e9 \n more text","z":[[],0]}"#,
            );
            text.replace_range(at.min(text.len())..(at + cut).min(text.len()), &put);
            prop_assert_eq!(accepts(&text), serde_json::from_str::<IgnoredAny>(&text).is_ok(), "{}", text);
        }
    }

    #[test]
    fn every_character_is_classed_alike_at_every_offset() {
        for character in (0..=0x17f).filter_map(char::from_u32) {
            for offset in 0..17 {
                let text = format!("\"{}{character}xxxxxxxxx\"", "x".repeat(offset));
                assert_eq!(accepts(&text), character >= ' ' && !matches!(character, '"' | '\\'), "{text:?}");
            }
        }
    }

    #[test]
    fn escapes_are_read_alike_wherever_a_block_ends() {
        let pieces = [r"\\", r#"\""#, r#"\\""#, r"\ud83d\ude00", r"\u00e", r"\q", "\\", "\"", "\x1f", "é"];
        for (piece, offset) in pieces.iter().flat_map(|piece| (0..2 * BLOCK).map(move |at| (piece, at))) {
            for tail in [0, BLOCK] {
                let text = format!("\"\\n{}{piece}{}\"", "x".repeat(offset), "x".repeat(tail));
                assert_eq!(accepts(&text), serde_json::from_str::<String>(&text).is_ok(), "{text:?}");
            }
        }
    }

    #[test]
    fn nesting_is_refused_one_level_past_the_limit() {
        assert!(scan(b"[[[]]]", 3, |_| {}).is_ok());
        assert_eq!(scan(b"[[[[]]]]", 3, |_| {}), Err(Fault::TooDeep(3)));
    }
}
