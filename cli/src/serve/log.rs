//! A shared gateway's log on stderr. Each line starts with the time. A thread of its own writes them, so
//! a slow reader holds up no call: it loses lines instead, and is told how many.

use std::fmt::{Display, Write};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::failure::Done;
use crate::output;

const MOST_WAITING: usize = 4 << 20;
/// Lines gather for this long, so that a busy gateway does not wake the thread for each.
const GATHERING: Duration = Duration::from_millis(20);
const LAST_WRITE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Log {
    waiting: Mutex<Waiting>,
    changed: Condvar,
}

#[derive(Default)]
struct Waiting {
    lines: String,
    lost: u64,
    is_writing: bool,
}

impl Log {
    pub(super) fn start() -> Done<Arc<Self>> {
        let log = Arc::new(Self::default());
        let writer = log.clone();
        std::thread::Builder::new().name("log".to_owned()).spawn(move || writer.write_for_ever())?;
        Ok(log)
    }

    pub(super) fn line(&self, text: impl Display) {
        let mut waiting = self.waiting.lock();
        if waiting.lines.len() < MOST_WAITING {
            waiting.add(text);
        } else {
            waiting.lost += 1;
        }
        self.changed.notify_all();
    }

    /// Waits a moment for what has yet to be written.
    pub(super) fn flush(&self) {
        let is_busy = |waiting: &mut Waiting| waiting.is_writing || !waiting.lines.is_empty();
        self.changed.wait_while_for(&mut self.waiting.lock(), is_busy, LAST_WRITE);
    }

    fn write_for_ever(&self) {
        let mut waiting = self.waiting.lock();
        loop {
            self.changed.wait_while(&mut waiting, |waiting| waiting.lines.is_empty());
            if let lost @ 1.. = std::mem::take(&mut waiting.lost) {
                waiting.add(format_args!(
                    "{lost} lines of this log were lost, since stderr was not read in time"
                ));
            }
            let lines = std::mem::take(&mut waiting.lines);
            waiting.is_writing = true;
            MutexGuard::unlocked(&mut waiting, || {
                output::say(lines.trim_end());
                std::thread::sleep(GATHERING);
            });
            waiting.is_writing = false;
            self.changed.notify_all();
        }
    }
}

impl Waiting {
    fn add(&mut self, text: impl Display) {
        let _ = writeln!(self.lines, "{} {text}", humantime::format_rfc3339_millis(SystemTime::now()));
    }
}

/// A value in a `key=value` line. It is quoted if it could be taken for more than one, and cut if it is long.
pub(super) struct Value<'a>(pub Option<&'a str>);

impl Display for Value<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Some(text) = self.0.map(|text| &text[..text.floor_char_boundary(300)]) else {
            return f.write_str("-");
        };
        let is_plain = text.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"=\\".contains(&byte));
        if is_plain && !matches!(text, "" | "-") { f.write_str(text) } else { write!(f, "{text:?}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_forge_a_field_or_a_line() {
        let shown = |text| Value(text).to_string();
        assert_eq!([shown(None), shown(Some("-")), shown(Some("ann@a.test"))], ["-", "\"-\"", "ann@a.test"]);
        assert_eq!(shown(Some("a outcome=ok\n\x1b")), r#""a outcome=ok\n\u{1b}""#);
    }

    #[test]
    fn lines_that_nobody_reads_are_counted_and_not_kept() {
        let log = Log::default();
        (0..6).for_each(|_| log.line("x".repeat(1 << 20)));
        assert_eq!(log.waiting.lock().lost, 2);
    }
}
