//! Everything that is printed passes through here: results to stdout, the rest to stderr.
//! Text from a server or a file goes through [`line`] or [`block`] first, so it cannot drive the terminal.

use std::fmt::{Display, Write as _};
use std::io::{self, Write as _};
use std::sync::LazyLock;

use console::style;
use indicatif::MultiProgress;
use indusagi_mcp::{Error, Json};

use crate::failure::{Done, Failure};

/// The spinners and bars on stderr. They draw only on a terminal.
pub(crate) static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints a result, ending its last line if need be.
pub(crate) fn print(text: impl Display) -> Done {
    let mut text = text.to_string();
    if !text.ends_with('\n') {
        text.push('\n');
    }
    write(text.as_bytes())
}

pub(crate) fn write(bytes: &[u8]) -> Done {
    let mut stdout = io::stdout().lock();
    Ok(stdout.write_all(bytes).and_then(|()| stdout.flush())?)
}

pub(crate) fn print_json(json: &Json) -> Done {
    print(json_text(json, true))
}

/// Prints a line on stderr. If that is closed, there is nobody to tell.
pub(crate) fn say(text: impl Display) {
    let _ = BARS.suspend(|| io::stderr().write_all(format!("{text}\n").as_bytes()));
}

/// Tells the user why the command failed, and returns the exit status.
pub(crate) fn report(ending: &Failure, json: bool) -> u8 {
    match ending {
        Failure::Error(error) | Failure::Misuse(error) => {
            failure(error, json);
            if matches!(ending, Failure::Misuse(_)) { 2 } else { 1 }
        }
        Failure::Reported => 1,
        Failure::Signal(number) => 128 + number,
    }
}

/// As one line of JSON, if that is what the user asked for.
pub(crate) fn failure(failure: &Error, json: bool) {
    if json { say(json_text(&Json::of(failure), false)) } else { error(failure) }
}

pub(crate) fn error(message: impl Display) {
    say(format_args!("{} {}", style("error:").for_stderr().red().bold(), continued(message)));
}

pub(crate) fn warning(message: impl Display) {
    say(format_args!("{} {}", style("warning:").for_stderr().yellow().bold(), continued(message)));
}

/// Later lines are indented, so that they cannot pass for messages of ours.
pub(crate) fn continued(message: impl Display) -> String {
    block(message.to_string().trim_end()).replace('\n', "\n  ")
}

/// Text that stays on one line.
pub(crate) fn line(text: &str) -> String {
    escape(text, &[])
}

/// Text that keeps its line breaks and tabs.
pub(crate) fn block(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), &['\n', '\t'])
}

fn escape(text: &str, kept: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_unsafe(letter) && !kept.contains(&letter) {
            escaped.extend(letter.escape_default());
        } else {
            escaped.push(letter);
        }
    }
    escaped
}

/// Control characters, and those that reorder the text around them.
fn is_unsafe(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The same value, respaced. Numbers are not parsed, so none loses a digit.
pub(crate) fn json_text(json: &Json, indented: bool) -> String {
    let mut text = String::with_capacity(json.as_str().len());
    let (mut depth, mut quoted, mut previous) = (0, false, ' ');
    let mut letters = json.as_str().chars();
    while let Some(letter) = letters.next() {
        if quoted {
            match letter {
                '\\' => text.extend([letter].into_iter().chain(letters.next())),
                _ if is_unsafe(letter) => _ = write!(text, "\\u{:04x}", u32::from(letter)),
                _ => text.push(letter),
            }
            quoted = letter != '"';
        } else if !letter.is_ascii_whitespace() {
            let (opened, closes) = (matches!(previous, '{' | '['), matches!(letter, '}' | ']'));
            depth = depth + usize::from(opened) - usize::from(closes);
            if indented && (opened != closes || previous == ',') {
                text.push('\n');
                text.extend(std::iter::repeat_n("  ", depth));
            } else if indented && previous == ':' {
                text.push(' ');
            }
            text.push(letter);
            (quoted, previous) = (letter == '"', letter);
        }
    }
    text
}

/// A string's content, any other value as JSON, and nothing for none.
pub(crate) fn plain(value: Option<Json>) -> String {
    let value = value.filter(|value| !value.is_null());
    value.map(|value| value.text().map_or_else(|| json_text(&value, false), Into::into)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_drives_a_terminal_gets_through() {
        let text = "a\x1b[2J\u{9b}\r\u{202e}é\r\n\tb";
        assert_eq!(block(text), "a\\u{1b}[2J\\u{9b}\\r\\u{202e}é\n\tb");
        assert_eq!(line("a\nb"), "a\\nb");
        let json = json_text(&Json::of(text), true);
        assert!(!json.contains(is_unsafe));
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }

    #[test]
    fn json_is_indented_as_serde_would_but_keeps_long_numbers() {
        let text = "{\"a\" :[ ],\r\"b\":[1, {\"c\":\"[,\\\"\\\\\"}, {}],\"d\":{\"e\":null}}";
        let value: serde_json::Value = serde_json::from_str(text).unwrap();
        assert_eq!(json_text(&Json::from_static(text), true), format!("{value:#}"));
        assert_eq!(json_text(&Json::from_static(text), false), value.to_string());
        let long = "123456789012345678901234567890";
        assert_eq!(json_text(&Json::from_static(long), true), long);
    }
}
