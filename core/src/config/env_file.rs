//! `envFile`: lines of `NAME=value`. Nothing is substituted, so a `$` in a password survives.

use std::path::Path;

use indexmap::IndexMap;

use super::report::Flaw;
use super::syntax;

pub(super) fn read(path: &Path) -> Result<IndexMap<String, String>, Flaw> {
    let unusable = |why: String| Flaw::at("envFile", format_args!("{} {why}", path.display()));
    let text = syntax::read_text(path).map_err(|flaw| Flaw { is_passing: true, ..unusable(flaw.why) })?;
    parse(&text).map_err(|line| unusable(format!("has no NAME=value on line {line}")))
}

/// The error is the number of the line that cannot be read.
pub(super) fn parse(text: &str) -> Result<IndexMap<String, String>, usize> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut variables = IndexMap::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        if !rest.starts_with('#') {
            let line = || text[..text.len() - rest.len()].matches('\n').count() + 1;
            let (name, value, after) = assignment(rest).ok_or_else(line)?;
            variables.insert(name.to_owned(), value);
            rest = after;
        }
        rest = rest.split_once('\n').map_or("", |(_, next)| next).trim_start();
    }
    Ok(variables)
}

/// The name, the value, and the text from the end of the value on.
fn assignment(text: &str) -> Option<(&str, String, &str)> {
    let (name, text) = text.strip_prefix("export ").unwrap_or(text).split_once('=')?;
    let name = name.trim_matches([' ', '\t']);
    if name.is_empty() || name.contains(char::is_whitespace) {
        return None;
    }
    let quoted = text.trim_start_matches([' ', '\t']);
    let (value, after) = if let Some(inner) = quoted.strip_prefix('\'') {
        inner.split_once('\'').map(|(value, after)| (value.to_owned(), after))?
    } else if let Some(inner) = quoted.strip_prefix('"') {
        unescape(inner)?
    } else {
        let (line, after) = text.split_at(text.find('\n').unwrap_or(text.len()));
        let comment = [" #", "\t#"].iter().filter_map(|mark| line.find(mark)).min();
        (line[..comment.unwrap_or(line.len())].trim().to_owned(), after)
    };
    let trailing = after.trim_start_matches([' ', '\t']);
    (trailing.is_empty() || trailing.starts_with(['\n', '#'])).then_some((name, value, after))
}

fn unescape(text: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            '"' => return Some((value, chars.as_str())),
            '\\' => match chars.next()? {
                'n' => value.push('\n'),
                escaped @ ('"' | '\\' | '$') => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            plain => value.push(plain),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_taken_as_typed() {
        let text = "# note\r\nA=pa$word#1 # why\r\nexport B = two words\n\nC=\"x\\n\\\"y\\d\" # z\nD='1\n$2'\nE=\nF=a=b";
        let expected = [
            ("A", "pa$word#1"),
            ("B", "two words"),
            ("C", "x\n\"y\\d"),
            ("D", "1\n$2"),
            ("E", ""),
            ("F", "a=b"),
        ];
        let found = parse(text).unwrap();
        assert_eq!(found.iter().map(|(name, value)| (&**name, &**value)).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_bad_line_is_given_by_number() {
        assert_eq!(parse("A=1\n\njust words\nB=2"), Err(3));
        assert_eq!(parse("A=1\nB=\"never closed\nC=3"), Err(2));
        assert_eq!(parse("A='x'y"), Err(1));
    }
}
