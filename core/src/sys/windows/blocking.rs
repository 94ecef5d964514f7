//! Reads and writes handles that can only block, as a console and inherited pipes do, each on a thread.

use std::fs::File;
use std::io::{self, Write};
use std::os::windows::io::AsRawHandle;
use std::sync::{Arc, mpsc};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use tokio::sync::mpsc::{Receiver, channel};
use tokio::sync::watch;
use windows_sys::Win32::System::IO::CancelIoEx;

/// How long a thread is urged to give up its read or write.
const STOP_LIMIT: Duration = Duration::from_millis(100);
/// The most that one write takes. It is copied.
const MAX_WRITE: usize = 1 << 20;

/// A thread that works on one handle. Dropping it interrupts the work.
struct Worker {
    file: Arc<File>,
    thread: JoinHandle<()>,
}

impl Worker {
    fn start(file: File, work: impl FnOnce(&File) + Send + 'static) -> io::Result<Self> {
        let file = Arc::new(file);
        let its_file = file.clone();
        let thread = Builder::new().name("indusagi-mcp-stdio".into()).spawn(move || work(&its_file))?;
        Ok(Self { file, thread })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Once is not enough for a thread that is just about to start.
        let deadline = Instant::now() + STOP_LIMIT;
        while !self.thread.is_finished() && Instant::now() < deadline {
            // SAFETY: the handle is open.
            unsafe { CancelIoEx(self.file.as_raw_handle(), std::ptr::null()) };
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Reads two pieces ahead at most. In both types here the channel is dropped first, which ends the loop.
pub(super) struct Reader<T> {
    pieces: Receiver<T>,
    _worker: Worker,
}

impl<T: Send + 'static> Reader<T> {
    /// `read` gives `None` at the end of input, and on failure.
    pub(super) fn start(file: File, read: fn(&File) -> Option<T>) -> io::Result<Self> {
        let (sender, pieces) = channel(1);
        let work =
            move |file: &File| while read(file).is_some_and(|piece| sender.blocking_send(piece).is_ok()) {};
        Ok(Self { pieces, _worker: Worker::start(file, work)? })
    }

    pub(super) async fn next(&mut self) -> Option<T> {
        self.pieces.recv().await
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Idle,
    Writing,
    Broken,
}

/// Has one write under way at a time.
pub(super) struct Writer {
    pieces: mpsc::Sender<Vec<u8>>,
    state: watch::Sender<State>,
    _worker: Worker,
}

impl Writer {
    pub(super) fn start(file: File) -> io::Result<Self> {
        let ((pieces, given), state) = (mpsc::channel::<Vec<u8>>(), watch::Sender::new(State::Idle));
        let its_state = state.clone();
        let work = move |mut file: &File| {
            for piece in given {
                its_state.send_replace(if file.write_all(&piece).is_ok() {
                    State::Idle
                } else {
                    State::Broken
                });
            }
        };
        Ok(Self { pieces, state, _worker: Worker::start(file, work)? })
    }

    pub(super) fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let state = *self.state.borrow();
        match state {
            State::Writing => Err(io::ErrorKind::WouldBlock.into()),
            State::Broken => Err(io::ErrorKind::BrokenPipe.into()),
            State::Idle => {
                let piece = &bytes[..bytes.len().min(MAX_WRITE)];
                self.state.send_replace(State::Writing);
                self.pieces.send(piece.to_vec()).map(|()| piece.len()).map_err(io::Error::other)
            }
        }
    }

    pub(super) async fn idle(&self) {
        let _ = self.state.subscribe().wait_for(|state| *state != State::Writing).await;
    }
}
