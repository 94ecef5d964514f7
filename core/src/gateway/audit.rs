//! The audit file. It is opened by name for every use, so it can be rotated in any way, with no signal.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;

use super::CallRecord;
use crate::json::Object;
use crate::sys;

/// A line is written when its call ends, so the room for it is made sure of before the call begins.
const LEAST_ROOM: u64 = 1 << 20;
/// A caller chooses the name of a tool that does not exist, and any URI.
const LONGEST_NAME: usize = 1024;

pub(super) struct Audit {
    path: PathBuf,
    /// The lines of calls that ended while the file could not be written. No call begins until they are.
    owed: Mutex<Vec<u8>>,
}

impl Audit {
    pub(super) fn new(path: PathBuf) -> Self {
        Self { path, owed: Mutex::default() }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Fails unless a line could be written now.
    pub(super) fn check(&self) -> io::Result<()> {
        self.append(&[])?;
        // The folder, because the file may be rotated away at any moment.
        let folder = self.path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        if fs4::available_space(folder)? < LEAST_ROOM {
            return Err(io::Error::other("its disk has less than 1 MiB free"));
        }
        Ok(())
    }

    pub(super) fn write(&self, call: &CallRecord<'_>) -> io::Result<()> {
        let began = SystemTime::now() - call.duration;
        let line = Object::new()
            .text("time", &humantime::format_rfc3339_millis(began).to_string())
            .value("user", &call.user)
            .text("method", call.method)
            .value("server", &call.server)
            .text("name", &call.name[..call.name.floor_char_boundary(LONGEST_NAME)])
            .text("outcome", call.outcome.as_str())
            .value("durationMs", &(call.duration.as_micros() as f64 / 1000.0));
        self.append(format!("{}\n", line.finish()).as_bytes())
    }

    fn append(&self, line: &[u8]) -> io::Result<()> {
        let mut owed = self.owed.lock();
        owed.extend(line);
        let mut file = self.open()?;
        if !owed.is_empty() {
            let end = file.seek(SeekFrom::End(0))?;
            // Half a line would spoil the next.
            file.write_all(&owed).inspect_err(|_| drop(file.set_len(end)))?;
            owed.clear();
        }
        Ok(())
    }

    fn open(&self) -> io::Result<File> {
        // Opening a pipe would wait for its reader.
        if self.path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let file = sys::open_lock(&self.path)?;
        if sys::is_open_to_others(&file)? {
            sys::restrict(&file)?;
        }
        Ok(file)
    }
}
