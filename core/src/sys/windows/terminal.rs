//! The person who runs the command: their keyboard, their browser and their Ctrl-C. Not for the library.

use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;

use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
use windows_sys::Win32::System::Console::ReadConsoleW;

use super::blocking::Reader;
use super::check;

/// The program, and its first arguments, that opens an address in the user's browser. `start` would need
/// cmd.exe, which reads an address's `&` and `%`.
pub const BROWSER: (&str, &[&str]) = ("rundll32.exe", &["url.dll,FileProtocolHandler"]);

const CTRL_Z: char = '\x1a';

/// Lines typed at the console, whatever stdin is. Dropping it leaves no reader behind.
pub struct Terminal(Reader<String>);

impl Terminal {
    /// `None` if there is no console.
    pub fn open() -> Option<Self> {
        let console = File::options().read(true).write(true).open("CONIN$").ok()?;
        Reader::start(console, read_line).ok().map(Self)
    }

    /// `None` at the end of input.
    pub async fn line(&mut self) -> Option<String> {
        self.0.next().await
    }
}

/// Read as a file, a console would give bytes in its own code page.
fn read_line(console: &File) -> Option<String> {
    let mut line = Vec::new();
    while line.last() != Some(&u16::from(b'\n')) {
        let (mut units, mut count) = ([0_u16; 1024], 0);
        let (handle, room) = (console.as_raw_handle(), units.len() as u32);
        // SAFETY: the handle is open, and the buffer has that many units.
        check(unsafe { ReadConsoleW(handle, units.as_mut_ptr().cast(), room, &mut count, std::ptr::null()) })
            .ok()?;
        line.extend_from_slice(units.get(..count as usize).filter(|units| !units.is_empty())?);
    }
    Some(String::from_utf16_lossy(&line)).filter(|line| !line.starts_with(CTRL_Z))
}

/// Starts to catch Ctrl-C, Ctrl-Break and the closing of the console. The future gives the number of the
/// Unix signal that means the same, so that exit statuses are the same on every system.
pub fn interruption() -> io::Result<impl Future<Output = u8>> {
    const SIGHUP: u8 = 1;
    const SIGINT: u8 = 2;
    let (mut interrupt, mut stop, mut close) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => SIGINT,
            _ = stop.recv() => SIGINT,
            _ = close.recv() => SIGHUP,
        }
    })
}
