//! Windows 10 and later.

mod blocking;
pub(super) mod files;
pub(super) mod fork;
pub(super) mod pipes;
pub(super) mod programs;
mod security;
pub(super) mod standard;
pub(super) mod terminal;
#[cfg(test)]
mod tests;
pub(super) mod tree;
pub(super) mod wakeup;

use std::ffi::OsStr;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{FromRawHandle, OwnedHandle};
use std::time::Duration;
use std::{io, ptr};

use tokio::net::{TcpSocket, TcpStream};
use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
};
use windows_sys::Win32::System::Threading::GetCurrentThreadStackLimits;

/// Runs `work`. Windows has no signals that could interrupt it.
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// The size in bytes of this thread's stack.
pub fn stack_size() -> usize {
    let (mut low, mut high) = (0, 0);
    // SAFETY: both are writable.
    unsafe { GetCurrentThreadStackLimits(&mut low, &mut high) };
    high - low
}

/// Keeps this library in memory, since its thread outlives any unloading.
pub fn stay_loaded() {
    static INSIDE: u16 = 0;
    let flags = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
    // SAFETY: with these flags the name is any address in the library.
    unsafe { GetModuleHandleExW(flags, &INSIDE, &mut ptr::null_mut()) };
}

/// Windows allows that anyway. Its `SO_REUSEADDR` would take a port that is in use.
pub(crate) fn allow_quick_rebind(_: &TcpSocket) -> io::Result<()> {
    Ok(())
}

/// The system's own limit applies.
pub(crate) fn limit_unacknowledged(_: &TcpStream, _: Duration) {}

fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// # Safety
/// `handle` has just been returned by a call that makes one, and nothing else owns it.
unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: it is valid, and the caller vouches for the rest.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// UTF-16 that ends in NUL.
fn wide(text: impl AsRef<OsStr>) -> io::Result<Vec<u16>> {
    let units: Vec<u16> = text.as_ref().encode_wide().collect();
    if units.contains(&0) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "the name holds a NUL character"));
    }
    Ok([units, vec![0]].concat())
}
