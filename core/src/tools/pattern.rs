//! Which regular expressions providers take. They compile a schema's with an engine of their own, and one
//! that does not compile fails the whole request.

/// The largest count in `{n,m}` that is left to a strict mode, which unrolls it.
const MOST_REPEATS: u64 = 256;

/// Why a provider may refuse the pattern in any mode. What is left means the same to ECMAScript and Python.
pub(super) fn refusal(pattern: &str) -> Option<&'static str> {
    let starts = |rest: &str, starts: &[&str]| starts.iter().any(|start| rest.starts_with(start));
    let found = tokens(pattern).find_map(|(rest, in_class)| match rest {
        _ if starts(rest, &[r"\p", r"\P"]) => Some("providers refuse Unicode properties"),
        _ if starts(rest, &[r"\u{", r"\c", r"\k"]) => {
            Some("providers refuse escapes that only ECMAScript has")
        }
        _ if in_class => None,
        _ if starts(rest, &["(?=", "(?!", "(?<=", "(?<!"]) => Some("providers refuse lookaround"),
        _ if starts(rest, &["(?<", "[]", "[^]"]) => Some("providers refuse named groups and empty classes"),
        _ => None,
    });
    found.or_else(|| {
        (!jsonschema_regex::is_valid_ecma_regex(pattern))
            .then_some("it is not an ECMAScript regular expression")
    })
}

/// Whether a strict mode can turn it into a grammar: no backreference, word boundary, flag or long repeat.
pub(super) fn is_simple(pattern: &str) -> bool {
    !tokens(pattern).any(|(rest, in_class)| match rest.as_bytes() {
        [b'\\', b'1'..=b'9' | b'b' | b'B', ..] => true,
        _ if in_class => false,
        [b'(', b'?', next, ..] => *next != b':',
        [b'{', ..] => {
            let counts = rest.trim_start_matches('{').split('}').next().unwrap_or_default().split(',');
            counts
                .filter(|count| !count.is_empty())
                .any(|count| !matches!(count.parse(), Ok(0..=MOST_REPEATS)))
        }
        _ => false,
    })
}

/// What a description says of a pattern that the schema no longer has.
pub(super) fn in_words(pattern: &str) -> String {
    format!("Must match the regular expression {pattern}")
}

/// The text from each character on that no backslash escapes, and whether a class is open there.
fn tokens(pattern: &str) -> impl Iterator<Item = (&str, bool)> {
    let (mut escaped, mut in_class) = (false, false);
    pattern.char_indices().filter_map(move |(at, character)| {
        if std::mem::take(&mut escaped) {
            return None;
        }
        let token = (pattern.get(at..)?, in_class);
        match character {
            '\\' => escaped = true,
            '[' => in_class = true,
            ']' => in_class = false,
            _ => {}
        }
        Some(token)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_every_engine_compiles_is_let_through() {
        for pattern in [
            r"^[\p{L} ]+$",
            r"\P{N}",
            r"(?<year>\d+)",
            r"\u{1F600}",
            r"\cJ",
            "[^]",
            "a(?!b)",
            "(unclosed",
            "[z-a]",
            "*a",
            "(?i)a",
        ] {
            assert!(refusal(pattern).is_some(), "{pattern}");
        }
        for pattern in
            [r"\\p{2}", r"^[(?<=]\(?=$", r"^https\:\/\/[\w.\-]+$", r"(?:a|é)\u00e9\b(x)\1", r"[\[\]]", ""]
        {
            assert_eq!(refusal(pattern), None, "{pattern}");
        }
    }

    #[test]
    fn a_strict_mode_takes_less() {
        for pattern in [r"(a)\1", r"\bword", "a{1,1000}", "a{99999999999999999999999}", "(?i:a)"] {
            assert!(!is_simple(pattern), "{pattern}");
        }
        for pattern in [r"^\d{4}-\d{2,}(?:\\b)?$", r"[{(?]\{1000\}"] {
            assert!(is_simple(pattern), "{pattern}");
        }
    }
}
