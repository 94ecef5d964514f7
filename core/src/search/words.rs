//! From text in any script to the terms that are compared.

use std::borrow::Cow;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::canonical_combining_class;

use super::{LONGEST_TEXT, start_of};

/// A longer word is a hash or encoded data, and is cut to this many bytes.
const LONGEST_WORD: usize = 64;

/// English words that say little of what a tool does, in order.
#[rustfmt::skip]
const FILLERS: &[&str] = &[
    "a", "about", "above", "after", "again", "against", "all", "also", "am", "an", "and", "any", "are", "as",
    "at", "be", "because", "been", "before", "being", "below", "between", "both", "but", "by", "can",
    "could", "d", "did", "do", "does", "doing", "down", "during", "each", "few", "for", "from", "further",
    "had", "has", "have", "having", "he", "help", "her", "here", "him", "his", "how", "i", "if", "in",
    "into", "is", "it", "its", "itself", "just", "know", "let", "like", "ll", "looking", "m", "me", "more",
    "most", "my", "myself", "need", "no", "nor", "not", "now", "of", "off", "on", "once", "only", "or",
    "other", "our", "out", "over", "own", "please", "re", "s", "same", "she", "should", "so", "some",
    "such", "t", "tell", "than", "that", "the", "their", "them", "then", "there", "these", "they", "this",
    "those", "through", "to", "too", "under", "until", "up", "ve", "very", "want", "was", "we", "were",
    "what", "when", "where", "which", "while", "who", "whom", "why", "will", "with", "would", "you", "your",
];

/// A word without its case, its accents and its ending.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Term {
    pub text: String,
    pub is_filler: bool,
}

impl Term {
    pub(super) fn of(word: &str) -> Self {
        let word = start_of(word, LONGEST_WORD).to_lowercase();
        let stem = |language, word: &str| Stemmer::create(language).stem(word).into_owned();
        let text = match word.chars().next() {
            Some(first) if is_unspaced(first) => word.clone(),
            Some('\u{400}'..='\u{4ff}') => without_marks(&stem(Algorithm::Russian, &word)).into_owned(),
            Some('\u{600}'..='\u{6ff}') => stem(Algorithm::Arabic, &without_marks(&word)),
            _ => stem(Algorithm::English, &without_marks(&word)),
        };
        Self { text, is_filler: FILLERS.binary_search(&word.as_str()).is_ok() }
    }
}

/// Calls `found` with each word of `text`. `getGitHub` gives its three parts and then itself. Scripts
/// that leave no space between words give each pair of neighbours, and each ideograph.
pub(super) fn each_word(text: &str, mut found: impl FnMut(&str)) {
    let text = normalized(start_of(text, LONGEST_TEXT));
    let mut rest = &*text;
    while let Some((start, first)) = rest.char_indices().find(|(_, c)| c.is_alphanumeric()) {
        rest = &rest[start..];
        let unspaced = is_unspaced(first);
        let end = rest.find(|c: char| !(c.is_alphanumeric() || is_mark(c)) || is_unspaced(c) != unspaced);
        let run;
        (run, rest) = rest.split_at(end.unwrap_or(rest.len()));
        if unspaced {
            each_pair(run, &mut found);
        } else if each_part(run, &mut found) > 1 {
            found(run);
        }
    }
}

/// A name as words for a language model: `getUser_byID` is `get User by ID`.
pub(super) fn spelled_out(name: &str) -> String {
    let mut parts = Vec::new();
    for run in name.split(|c: char| c.is_ascii_punctuation() || c.is_whitespace()) {
        each_part(run, |part| parts.extend(Some(part).filter(|part| !part.is_empty())));
    }
    parts.join(" ")
}

/// Full-width letters, ligatures and accents that were typed apart all take their usual form.
fn normalized(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfkc().collect() }
}

fn without_marks(word: &str) -> Cow<'_, str> {
    if word.is_ascii() {
        return word.into();
    }
    word.nfd().filter(|c| !is_mark(*c)).collect()
}

/// Splits at changes of case, and counts the parts. `HTTPServer` has two, and `URLs` one.
fn each_part<'a>(run: &'a str, mut found: impl FnMut(&'a str)) -> usize {
    let (mut start, mut count, mut before) = (0, 1, None::<char>);
    for (at, c) in run.char_indices() {
        let begins_word = || run[at..].chars().skip(1).take(2).filter(|c| c.is_lowercase()).count() == 2;
        if c.is_uppercase() && before.is_some_and(|before| !before.is_uppercase() || begins_word()) {
            found(&run[start..at]);
            (start, count) = (at, count + 1);
        }
        before = Some(c);
    }
    found(&run[start..]);
    count
}

fn each_pair(run: &str, mut found: impl FnMut(&str)) {
    let mut before = None;
    for (at, c) in run.char_indices() {
        let end = at + c.len_utf8();
        if is_ideograph(c) || c.len_utf8() == run.len() {
            found(&run[at..end]);
        }
        if let Some(start) = before.replace(at) {
            found(&run[start..end]);
        }
    }
}

fn is_mark(c: char) -> bool {
    !c.is_ascii() && canonical_combining_class(c) != 0
}

fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// Thai and Lao, Myanmar, Khmer, kana, ideographs, and Hangul, whose words carry their particles.
fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{30ff}'
        | '\u{ac00}'..='\u{d7af}'
    ) || is_ideograph(c)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> String {
        let mut words = Vec::new();
        each_word(text, |word| words.push(word.to_owned()));
        words.join(" ")
    }

    #[test]
    fn names_split_at_separators_and_at_case() {
        assert_eq!(words("read_text-file.v2"), "read text file v2");
        assert_eq!(words("HTTPServer URLs s3Get"), "HTTP Server HTTPServer URLs s3 Get s3Get");
        assert_eq!(spelled_out("__getUser_byID 天气"), "get User by ID 天气");
    }

    #[test]
    fn a_script_without_spaces_gives_pairs_even_against_latin_letters() {
        assert_eq!(words("读取PDF文件。の"), "读 取 读取 PDF 文 件 文件 の");
    }

    #[test]
    fn the_fillers_are_in_order() {
        assert!(FILLERS.is_sorted());
    }
}
