//! The streams between the host and a server. They are named pipes, since an anonymous one can only block.
//! Our ends are overlapped, and the server's are the ordinary kind that every program expects.

use std::fs::{File, OpenOptions};
use std::io::{self, IoSlice};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::IntoRawHandle;
use std::sync::Arc;

pub(crate) use tokio::net::windows::named_pipe::NamedPipeServer as Pipe;
use windows_sys::Win32::Foundation::{GENERIC_READ, GENERIC_WRITE};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OVERLAPPED, FILE_READ_ATTRIBUTES, FILE_WRITE_ATTRIBUTES,
    PIPE_ACCESS_INBOUND, PIPE_ACCESS_OUTBOUND,
};
use windows_sys::Win32::System::Pipes::{CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS};

use super::fork::Private;
use super::security::OwnerOnly;
use super::{own, wide};
use crate::sys::Streams;

const BUFFER: u32 = 64 << 10;
/// The most that one write takes. It is copied, and can no longer be withdrawn.
const MAX_WRITE: usize = 256 << 10;

/// A server's stdin.
#[derive(Clone)]
pub(crate) struct Sink(Arc<Pipe>);

impl Sink {
    /// Starts a write, unless the last is still under way. It never blocks.
    pub(crate) fn write(&self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        let mut joined = Vec::new();
        for slice in slices {
            joined.extend_from_slice(&slice[..slice.len().min(MAX_WRITE - joined.len())]);
        }
        self.0.try_write(&joined)
    }

    pub(crate) async fn writable(&self) -> io::Result<()> {
        self.0.writable().await
    }

    /// Gives the server end of input, once every clone has gone and the last write has ended.
    pub(crate) fn close(self) {}
}

/// Our ends, and the server's stdin, stdout and stderr.
pub(super) fn connect() -> io::Result<(Streams, [File; 3])> {
    let access = OwnerOnly::new()?;
    // A program may ask about its pipe, or set its mode, as Node does.
    let output = || pipe(PIPE_ACCESS_INBOUND, GENERIC_WRITE | FILE_READ_ATTRIBUTES, &access);
    let (stdin, their_stdin) = pipe(PIPE_ACCESS_OUTBOUND, GENERIC_READ | FILE_WRITE_ATTRIBUTES, &access)?;
    let ((stdout, their_stdout), (stderr, their_stderr)) = (output()?, output()?);
    let streams =
        Streams { stdin: Sink(Arc::new(stdin)), stdout: Private::new(stdout), stderr: Private::new(stderr) };
    Ok((streams, [their_stdin, their_stdout, their_stderr]))
}

/// The pipe has one instance, so if anyone else had made or joined it first, this would fail.
fn pipe(direction: u32, their_rights: u32, access: &OwnerOnly) -> io::Result<(Pipe, File)> {
    let name = format!(r"\\.\pipe\indusagi-mcp-{}-{:032x}", std::process::id(), fastrand::u128(..));
    let (wide_name, flags) = (wide(&name)?, direction | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE);
    let (mode, attributes) = (PIPE_REJECT_REMOTE_CLIENTS, access.attributes());
    // SAFETY: the name ends in NUL, the attributes outlive the call, and the handle is new.
    let ours =
        unsafe { own(CreateNamedPipeW(wide_name.as_ptr(), flags, mode, 1, BUFFER, BUFFER, 0, &attributes)) }?;
    let theirs = OpenOptions::new().access_mode(their_rights).open(name)?;
    // SAFETY: it is an overlapped pipe that nothing else owns. Being connected, it is read from at once.
    Ok((unsafe { Pipe::from_raw_handle(ours.into_raw_handle()) }?, theirs))
}

/// A pipe's size is fixed when it is made.
pub(crate) fn enlarge(_: &Pipe) {}
