//! Writes lines to a server's stdin without ever blocking, and never abandons half of one.

use std::collections::VecDeque;
use std::io::{self, IoSlice};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::Json;
use crate::sys::Sink;

/// Replies and notifications that a server has not read. Requests need no bound here, since each
/// has a caller, who takes it back on giving up.
pub(super) const MAX_UNREAD: usize = 32 << 20;
/// A burst goes out in parts of this size, so that the server works on one while we write the next.
const LINES_PER_WRITE: usize = 32;

pub(super) struct Input {
    state: Mutex<State>,
    wake: Notify,
}

/// Why no more can be written.
pub(super) enum Stall {
    Closed,
    Unread,
}

struct State {
    sink: Option<Sink>,
    queue: VecDeque<Line>,
    /// How much of the first line has gone.
    written: usize,
    /// The sum of the queued lines' costs.
    unread: usize,
}

struct Line {
    message: Json,
    request: Option<u64>,
}

impl Line {
    /// What it counts against [`MAX_UNREAD`]. One huge reply is no flood.
    fn cost(&self) -> usize {
        if self.request.is_some() { 0 } else { (self.message.as_str().len() + 128).min(MAX_UNREAD / 4) }
    }
}

impl Input {
    pub(super) fn new(sink: Sink) -> Self {
        let state = State { sink: Some(sink), queue: VecDeque::new(), written: 0, unread: 0 };
        Self { state: Mutex::new(state), wake: Notify::new() }
    }

    /// A lone message is written from the caller's thread, which saves waking another. In a
    /// burst (`busy`) it is left to the writer task, which sends many in one system call.
    pub(super) fn send(&self, message: Json, request: Option<u64>, busy: bool) {
        let line = Line { message, request };
        let mut state = self.state.lock();
        state.unread += line.cost();
        state.queue.push_back(line);
        let needs_writer = match state.queue.len() {
            1 => busy || state.flush().is_err(),
            LINES_PER_WRITE => state.flush().is_err(),
            _ => state.unread > MAX_UNREAD,
        };
        drop(state);
        if needs_writer {
            self.wake.notify_one();
        }
    }

    pub(super) fn withdraw(&self, request: u64) -> bool {
        let mut state = self.state.lock();
        match state.queue.iter().position(|line| line.request == Some(request)) {
            Some(at) if at > 0 || state.written == 0 => state.queue.remove(at).is_some(),
            _ => false,
        }
    }

    /// The writer task: sends what `send` left.
    pub(super) async fn run(&self) -> Stall {
        loop {
            let (flushed, sink) = {
                let mut state = self.state.lock();
                if state.unread > MAX_UNREAD {
                    return Stall::Unread;
                }
                (state.flush(), state.sink.clone())
            };
            match (flushed, sink) {
                (Ok(()), _) => self.wake.notified().await,
                (Err(error), Some(sink)) if error.kind() == io::ErrorKind::WouldBlock => tokio::select! {
                    room = sink.writable() => if room.is_err() { return Stall::Closed },
                    () = self.wake.notified() => {}
                },
                (Err(_), _) => return Stall::Closed,
            }
        }
    }

    /// Gives the server end of input.
    pub(super) fn close(&self) {
        let sink = self.state.lock().sink.take();
        if let Some(sink) = sink {
            sink.close();
        }
    }
}

impl State {
    fn flush(&mut self) -> io::Result<()> {
        while !self.queue.is_empty() {
            let mut slices = [IoSlice::new(b"\n"); 2 * LINES_PER_WRITE];
            let count = 2 * self.queue.len().min(LINES_PER_WRITE);
            for (slice, line) in slices.iter_mut().step_by(2).zip(&self.queue) {
                *slice = IoSlice::new(line.message.as_str().as_bytes());
            }
            let mut unsent = &mut slices[..count];
            IoSlice::advance_slices(&mut unsent, self.written);
            self.written += self.sink.as_ref().ok_or(io::ErrorKind::BrokenPipe)?.write(unsent)?;
            while let Some(line) = self.queue.pop_front_if(|line| self.written > line.message.as_str().len())
            {
                self.written -= line.message.as_str().len() + 1;
                self.unread -= line.cost();
            }
        }
        Ok(())
    }
}
