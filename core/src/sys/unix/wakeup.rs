//! What a host's event loop waits on.

use std::ffi::c_int;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;

/// A pipe that is readable from `set` until `clear`. The two must take turns.
pub struct Wakeup(PipeReader, PipeWriter);

impl Wakeup {
    /// Makes one that is clear.
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        Ok(Self(reader, writer))
    }

    /// The descriptor to wait on.
    pub fn descriptor(&self) -> c_int {
        self.0.as_raw_fd()
    }

    /// Makes it readable.
    pub fn set(&mut self) {
        let _ = self.1.write(&[1]);
    }

    /// Makes it unreadable.
    pub fn clear(&mut self) {
        let _ = self.0.read(&mut [0]);
    }
}
