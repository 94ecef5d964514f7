//! The signals that end a command.

use std::io;

use futures_util::future::select_all;
use tokio::signal::unix::SignalKind;

use crate::failure::{Done, Failure};

/// Gives `work` up when the process is interrupted, terminated or hung up on.
pub(crate) async fn until_signal<T>(work: impl Future<Output = Done<T>>) -> Done<T> {
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    let mut signals = kinds.into_iter().map(tokio::signal::unix::signal).collect::<io::Result<Vec<_>>>()?;
    tokio::select! {
        outcome = work => outcome,
        (_, index, _) = select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))) => {
            Err(Failure::Signal(kinds[index].as_raw_value() as u8))
        }
    }
}
