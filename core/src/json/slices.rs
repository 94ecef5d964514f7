//! Cuts a long list between its elements. The text is known to be valid, so only its strings and brackets
//! matter, and those are found a block at a time.

use super::scan::{BLOCK, block_at, found_in};

/// A slice ends with the first element that ends after this many bytes. Even as UTF-16 it is then too short
/// for V8 to give it fresh pages of its own, and it stays in the processor's cache while it is parsed.
pub(super) const SLICE: usize = 48 << 10;

/// Reads the elements from `start`, which is where one begins. Gives the offset of the comma that ends
/// the slice, or of the bracket that ends the list. `None` if neither comes within `most` bytes, or if
/// a string of about `longest` bytes comes first.
pub(super) fn slice_end(text: &[u8], start: usize, most: usize, longest: usize) -> Option<usize> {
    let (mut strings, mut depth, mut in_string) = (Strings::default(), 0_usize, 0);
    for at in (start..text.len().min(start.saturating_add(most))).step_by(BLOCK) {
        let block = &block_at(text, at);
        let outside = !strings.inside(
            found_in(block, |bytes| bytes.simd_eq(b'"')),
            found_in(block, |bytes| bytes.simd_eq(b'\\')),
        );
        in_string = if outside == 0 { in_string + BLOCK } else { 0 };
        if in_string >= longest {
            return None;
        }
        // One bit tells a square bracket from a curly one.
        let [opens, closes] =
            [b'{', b'}'].map(|curly| found_in(block, |bytes| (bytes | 0x20).simd_eq(curly)));
        let commas = if at - start >= SLICE { found_in(block, |bytes| bytes.simd_eq(b',')) } else { 0 };
        let mut marks = (opens | closes | commas) & outside;
        while marks != 0 {
            let bit = marks.trailing_zeros();
            marks &= marks - 1;
            let [opened, closed] = [opens, closes].map(|mask| (mask >> bit & 1) as usize);
            if depth + opened == 0 {
                return Some(at + bit as usize);
            }
            depth = depth + opened - closed;
        }
    }
    None
}

/// What one block hands on to the next.
#[derive(Default)]
struct Strings {
    is_open: bool,
    ends_in_backslash: bool,
}

impl Strings {
    /// One bit for each byte of the next block that is in a string.
    #[inline(always)]
    fn inside(&mut self, quotes: u64, backslashes: u64) -> u64 {
        let mut escaped = u64::from(std::mem::take(&mut self.ends_in_backslash));
        let mut escapes = backslashes & !escaped;
        while escapes != 0 {
            let first = escapes & escapes.wrapping_neg();
            escaped |= first << 1;
            escapes &= !(first | first << 1);
            self.ends_in_backslash = first << 1 == 0;
        }
        // Each bit becomes the parity of the quotes up to it.
        let parity = [1, 2, 4, 8, 16, 32].iter().fold(quotes & !escaped, |bits, shift| bits ^ bits << shift);
        let inside = if self.is_open { !parity } else { parity };
        self.is_open = inside >> (BLOCK - 1) == 1;
        inside
    }
}
