//! Sets of names, written with `*` for any text and `?` for any one character.

use super::names::{TOOL, prefixed};

/// The names that at least one pattern matches. Case counts.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Patterns(Vec<String>);

impl Patterns {
    pub(crate) fn new<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Self {
        let mut patterns: Vec<_> = patterns.into_iter().map(str::to_owned).collect();
        patterns.sort();
        patterns.dedup();
        Self(patterns)
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| matches(pattern, name))
    }

    /// Whether some name in this namespace would match.
    pub(crate) fn reaches(&self, namespace: &str) -> bool {
        self.any_with_prefix(namespace, |pattern, prefix| {
            pattern.starts_with(prefix)
                || pattern.split_once('*').is_some_and(|(start, _)| prefix.starts_with(start))
        })
    }

    /// Whether every name in this namespace would.
    pub(crate) fn covers(&self, namespace: &str) -> bool {
        self.any_with_prefix(namespace, |pattern, prefix| pattern.ends_with('*') && matches(pattern, prefix))
    }

    /// A pattern may spell a namespace as the config does, or as the lists do.
    fn any_with_prefix(&self, namespace: &str, holds: impl Fn(&str, &str) -> bool) -> bool {
        let written = prefixed(namespace, "");
        let shown = if written.is_empty() { String::new() } else { TOOL.clean(&written) };
        self.0.iter().any(|pattern| holds(pattern, &written) || holds(pattern, &shown))
    }
}

pub(crate) fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?'])
}

pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return after(pattern, name) == Some("") };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let rest = after(start, name).and_then(|text| {
        middle.split('*').try_fold(text, |text, part| ends(text).find_map(|it| after(part, it)))
    });
    rest.is_some_and(|text| ends(text).any(|it| after(end, it) == Some("")))
}

/// The rest of `text`, if it starts as `part` does, which has no `*`.
fn after<'a>(part: &str, text: &'a str) -> Option<&'a str> {
    let mut letters = text.chars();
    part.chars()
        .all(|wanted| letters.next().is_some_and(|it| wanted == it || wanted == '?'))
        .then_some(letters.as_str())
}

/// `text`, and each shorter end of it.
fn ends(text: &str) -> impl Iterator<Item = &str> {
    text.char_indices().map(|(at, _)| &text[at..]).chain([""])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text_and_a_question_mark_for_one_character() {
        for (pattern, name) in [
            ("*", ""),
            ("a_b", "a_b"),
            ("a_*", "a_"),
            ("*_get_*", "x_get_y"),
            ("a**b*b", "abb"),
            ("*_v?", "a_vé"),
        ] {
            assert!(matches(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in
            [("a_b", "a_bc"), ("a_b", "A_b"), ("a.b", "a_b"), ("ab*ba", "aba"), ("*a*b*", "ba"), ("a?", "a")]
        {
            assert!(!matches(pattern, name), "{pattern} {name}");
        }
    }

    #[test]
    fn a_namespace_is_covered_only_by_a_pattern_for_all_of_its_names() {
        let judge = |pattern, namespace| {
            let patterns = Patterns::new([pattern]);
            (patterns.reaches(namespace), patterns.covers(namespace))
        };
        for (pattern, namespace) in
            [("*", ""), ("*", "fs"), ("fs_*", "fs"), ("f*", "fs"), ("my_fs_*", "my.fs")]
        {
            assert_eq!(judge(pattern, namespace), (true, true), "{pattern} {namespace}");
        }
        for (pattern, namespace) in [("fs_read", "fs"), ("fs_r*", "fs"), ("*_read", "fs"), ("fs_*", "")] {
            assert_eq!(judge(pattern, namespace), (true, false), "{pattern} {namespace}");
        }
        for (pattern, namespace) in [("fs_*", "fs2"), ("fs", "fs"), ("git_log", "fs")] {
            assert_eq!(judge(pattern, namespace), (false, false), "{pattern} {namespace}");
        }
    }
}
