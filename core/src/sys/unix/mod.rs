//! Linux and macOS. What POSIX has no call for is in `linux` and `macos`; all else is the same code on both.

mod child;
pub(super) mod files;
pub(super) mod fork;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod kernel;
pub(super) mod pipes;
pub(super) mod programs;
mod signals;
mod spawn;
pub(super) mod standard;
pub(super) mod terminal;
#[cfg(test)]
mod tests;
pub(super) mod tree;
pub(super) mod wakeup;
mod watcher;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::TcpSocket;

use self::fork::Private;
pub(crate) use self::kernel::limit_unacknowledged;
pub use self::kernel::stack_size;
pub use self::signals::without_signals;

/// Keeps this library in memory, since its thread outlives any unloading. Here the loader sees to that: a
/// linker flag tells it on Linux, and macOS never unloads a library that has thread-local variables.
pub fn stay_loaded() {}

/// Lets a server listen on a port whose last connections are still closing.
pub(crate) fn allow_quick_rebind(socket: &TcpSocket) -> io::Result<()> {
    socket.set_reuseaddr(true)
}

/// An owner of one descriptor, which stays open and the same for as long as the owner lives.
trait Owned: AsRawFd {}

impl Owned for OwnedFd {}
impl Owned for Arc<Private<OwnedFd>> {}

/// Lets the runtime wait on a descriptor.
fn watch<T: Owned>(descriptor: T, interest: Interest) -> io::Result<AsyncFd<T>> {
    // SAFETY: an `Owned` keeps its descriptor open and unchanged until the `AsyncFd` drops it.
    Ok(unsafe { AsyncFd::register_with_interest(descriptor, interest) }?)
}

/// Waits for room. A descriptor is watched only while full: otherwise every read by the peer would wake us.
async fn writable(descriptor: impl Owned) -> io::Result<()> {
    watch(descriptor, Interest::WRITABLE)?.writable().await.map(drop)
}
