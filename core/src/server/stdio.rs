//! Serves one client on the process's own standard input and output.

use std::io;
use std::sync::Arc;

use bytes::{Buf, BytesMut};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::yield_now;

use super::connection::Connection;
use super::outlet::Outlet;
use super::{Engine, Run};
use crate::sys::{Standard, StandardInput, StandardOutput};
use crate::wire::{Line, LineDecoder};
use crate::{Error, ErrorCode, Json, Result};

/// Messages read before their handlers, and the writer, get a turn.
const TURN: usize = 128;
/// A buffer that a large result made grow is given back.
const MAX_KEPT: usize = 1 << 20;

pub(super) async fn serve(engine: &Arc<Engine>, run: &Run) -> Result<()> {
    let mut standard = Standard::take()
        .map_err(|error| Error::new(ErrorCode::TransportError, format!("cannot serve on stdio: {error}")))?;
    let output = Arc::new(Output { state: Mutex::default(), wake: Notify::new() });
    output.state.lock().stream = Some(standard.output.clone());
    let connection = Connection::new(engine, run, output.clone(), None);
    let reading = read(&mut standard.input, &connection, engine.limits.max_message_bytes);
    connection.run(reading, output.write(&standard.output), || output.close()).await;
    output.state.lock().stream = None;
    Ok(())
}

async fn read(input: &mut StandardInput, connection: &Connection, limit: usize) {
    let mut lines = LineDecoder::new(limit);
    let mut taken = 0_usize;
    while let Ok(1..) = input.read(lines.buffer()).await {
        while let Some(line) = lines.next_line() {
            match line {
                Line::Whole(message) => connection.receive(message),
                Line::TooLong(start) => connection.receive_oversized(&start),
            }
            taken += 1;
            if taken.is_multiple_of(TURN) {
                yield_now().await;
                connection.room().await;
            }
        }
        connection.room().await;
        tokio::task::coop::consume_budget().await;
    }
    lines.finish().into_iter().for_each(|message| connection.receive(message));
}

struct Output {
    state: Mutex<Unwritten>,
    wake: Notify,
}

#[derive(Default)]
struct Unwritten {
    stream: Option<StandardOutput>,
    bytes: BytesMut,
    closed: bool,
}

impl Outlet for Output {
    fn is_pipe(&self) -> bool {
        true
    }

    /// A lone message is written at once. In a burst the writer sends many in one system call.
    fn send(&self, message: Json, alone: bool) {
        let mut state = self.state.lock();
        if state.closed {
            return;
        }
        let is_first = state.bytes.is_empty();
        state.bytes.reserve(message.as_str().len() + 1);
        state.bytes.extend_from_slice(message.as_str().as_bytes());
        state.bytes.extend_from_slice(b"\n");
        if is_first && !(alone && state.flush().is_ok()) {
            self.wake.notify_one();
        }
    }

    fn backlog(&self) -> usize {
        self.state.lock().bytes.len()
    }
}

impl Output {
    async fn write(&self, stream: &StandardOutput) {
        loop {
            let (flushed, closed) = {
                let mut state = self.state.lock();
                (state.flush(), state.closed)
            };
            match flushed {
                Ok(()) if !closed => {
                    self.wake.notified().await;
                    // Calls woken from another thread queue behind this one. Yielding to them lets
                    // the responses of a burst share one write.
                    yield_now().await;
                }
                Ok(()) => return stream.flushed().await,
                Err(error)
                    if error.kind() == io::ErrorKind::WouldBlock && stream.writable().await.is_ok() => {}
                Err(_) => return,
            }
        }
    }

    fn close(&self) {
        self.state.lock().closed = true;
        self.wake.notify_one();
    }
}

impl Unwritten {
    fn flush(&mut self) -> io::Result<()> {
        let was_large = self.bytes.len() > MAX_KEPT;
        while !self.bytes.is_empty() {
            let written = self.stream.as_ref().ok_or(io::ErrorKind::BrokenPipe)?.write(&self.bytes)?;
            self.bytes.advance(written);
        }
        if was_large {
            self.bytes = BytesMut::new();
        }
        Ok(())
    }
}
