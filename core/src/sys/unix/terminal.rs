//! The person who runs the command: their keyboard, their browser and their Ctrl-C. Not for the library.

use std::io;

use rustix::fs::{Mode, OFlags};
use std::sync::LazyLock;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe::Receiver;
use tokio::signal::unix::{SignalKind, signal};

use super::kernel;
use super::signals::has_default_action;

/// The program, and its first arguments, that opens an address in the user's browser.
pub const BROWSER: (&str, &[&str]) = (kernel::BROWSER, &[]);

/// Lines typed at the terminal, whatever stdin is. Dropping it leaves no reader behind.
pub struct Terminal(BufReader<Receiver>);

impl Terminal {
    /// `None` if there is no terminal.
    pub fn open() -> Option<Self> {
        // A descriptor of its own can be non-blocking, which the shell's must not be.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let terminal = rustix::fs::open(kernel::terminal()?, flags, Mode::empty()).ok()?;
        Some(Self(BufReader::new(Receiver::from_owned_fd_unchecked(terminal).ok()?)))
    }

    /// `None` at the end of input.
    pub async fn line(&mut self) -> Option<String> {
        let mut line = String::new();
        (self.0.read_line(&mut line).await.ok()? > 0).then_some(line)
    }
}

/// Starts to catch the signals that end a command. The future gives the number of the first.
/// A hang-up is not one of them if the process was ignoring or catching it already, as under `nohup`.
pub fn interruption() -> io::Result<impl Future<Output = u8>> {
    static HANGS_UP: LazyLock<bool> = LazyLock::new(|| has_default_action(libc::SIGHUP));
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = HANGS_UP.then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => libc::SIGINT as u8,
            _ = terminate.recv() => libc::SIGTERM as u8,
            Some(()) = async { hangup.as_mut()?.recv().await } => libc::SIGHUP as u8,
        }
    })
}
