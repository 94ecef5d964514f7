//! The signals that end a command.

use indusagi_mcp::sys::interruption;

use crate::failure::{Done, Failure};

/// Gives `work` up when the process is interrupted, terminated or hung up on.
pub(crate) async fn until_signal<T>(work: impl Future<Output = Done<T>>) -> Done<T> {
    let interrupted = interruption()?;
    tokio::select! {
        outcome = work => outcome,
        number = interrupted => Err(Failure::Signal(number)),
    }
}
