//! The clients' handler: shows spinners, progress and logs on stderr, and passes questions on.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use indusagi_mcp::{Event, EventKind, Handler, Json, Level, Request, Result, Source};
use parking_lot::Mutex;

use crate::elicit;
use crate::output::{self, BARS, line, plain, say};

#[derive(Default)]
pub(crate) struct Screen {
    verbose: bool,
    starting: Mutex<HashMap<String, (Instant, ProgressBar)>>,
    started_in: Mutex<HashMap<String, Duration>>,
    call: Mutex<Option<ProgressBar>>,
}

impl Screen {
    pub(crate) fn new(verbose: bool) -> Self {
        Self { verbose, ..Self::default() }
    }

    /// How long a server took to connect, or to fail.
    pub(crate) fn started_in(&self, server: &str) -> Option<Duration> {
        self.started_in.lock().get(server).copied()
    }

    /// Shows a spinner while `work` runs. Progress turns it into a bar.
    pub(crate) async fn waiting_for<T>(&self, what: &str, work: impl Future<Output = T>) -> T {
        *self.call.lock() = Some(spinner(what));
        let outcome = work.await;
        self.clear();
        outcome
    }

    pub(crate) fn clear(&self) {
        self.call.lock().take();
        self.starting.lock().clear();
    }

    fn state_changed(&self, server: &str, state: &str) {
        let mut starting = self.starting.lock();
        if state == "connecting" {
            starting.insert(server.to_owned(), (Instant::now(), spinner(&format!("starting {server}"))));
        } else if let Some((since, _)) = starting.remove(server) {
            self.started_in.lock().insert(server.to_owned(), since.elapsed());
        }
    }

    fn progress(&self, report: &Json) {
        const STEPS: u64 = 1000;
        let [done, total, message] = report.pick(["progress", "total", "message"]);
        let number = |value: Option<Json>| value?.decode::<f64>().ok();
        let (done, total) = (number(done).unwrap_or_default(), number(total).filter(|total| *total > 0.0));
        let count = total.map_or_else(|| done.to_string(), |total| format!("{done}/{total}"));
        let text = format!("{count} {}", line(&plain(message)));
        if !std::io::stderr().is_terminal() {
            return say(format_args!("progress: {}", text.trim_end()));
        }
        let Some(bar) = &*self.call.lock() else { return };
        if let Some(total) = total {
            bar.set_style(template("{spinner} {prefix} {bar:24.cyan/dim} {wide_msg}"));
            bar.set_length(STEPS);
            bar.set_position((done / total * STEPS as f64) as u64);
        }
        bar.set_message(text);
    }

    fn log(&self, entry: &Json) {
        let [level, message, details] = entry.pick(["level", "message", "details"]);
        let (level, message) = (level.unwrap_or_default(), plain(message));
        if self.verbose {
            say(output::continued(format_args!("{}: {message} {}", plain(Some(level)), plain(details))));
        } else if is_news(&level, &message) {
            output::warning(message);
        }
    }
}

impl Handler for Screen {
    fn notify(&self, from: &Source, event: Event) -> Result<()> {
        match event.kind {
            EventKind::StateChanged => self.state_changed(&from.name, &plain(event.params.get("state"))),
            EventKind::Progress => self.progress(&event.params),
            EventKind::Log => self.log(&event.params),
            _ => {}
        }
        Ok(())
    }

    /// Elicitation is the only request that the session declares.
    fn answer(&self, from: &Source, request: Request) -> BoxFuture<'static, Result<Json>> {
        let server = from.name.clone();
        Box::pin(async move { Ok(elicit::answer(&server, &request.params).await) })
    }
}

/// Whether a log message is shown without `--verbose`. Errors and a lost connection also arrive as
/// failures or changes of state, and are told then.
pub(crate) fn is_news(level: &Json, message: &str) -> bool {
    level.decode() == Ok(Level::Warning) && !message.contains("] Connection lost: ")
}

/// It clears its line when dropped.
fn spinner(what: &str) -> ProgressBar {
    let spinner = BARS.add(ProgressBar::no_length().with_finish(ProgressFinish::AndClear));
    spinner.set_style(template("{spinner} {prefix} {wide_msg}"));
    spinner.set_prefix(line(what));
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    spinner
}

fn template(text: &str) -> ProgressStyle {
    ProgressStyle::with_template(text).unwrap_or_else(|_| ProgressStyle::default_spinner())
}
