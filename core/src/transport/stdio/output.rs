//! Reads a server's stdout as messages, and drains its stderr into a bounded tail.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::task::yield_now;
use tokio::time::timeout;

use super::STRAGGLE;
use super::framing::Framing;
use crate::link::{Host, excerpt, printable};
use crate::sys::{Pipe, enlarge};
use crate::transport::Inbox;
use crate::wire::{self, Line, LineDecoder};
use crate::{Level, Result};

/// Messages read before other servers, and our own replies, get a turn.
const TURN: usize = 128;
/// How far past the limit a line is skipped before the stream counts as lost.
const MAX_SKIPPED: usize = 512 << 20;
const DEFAULT_PIPE_SIZE: usize = 64 << 10;
const MAX_STDERR_LINE: usize = 8 << 10;

/// Returns at the end of the stream, or with an error when a line does not end or messages are not lines.
pub(super) async fn read_messages(stdout: &mut Pipe, inbox: &dyn Inbox, limit: usize) -> Result<()> {
    let mut lines = LineDecoder::new(limit);
    let (mut enlarged, mut work) = (false, 0);
    let mut framing = Framing::default();
    loop {
        let read = if framing.is_whole(lines.buffer()) {
            // Its line feed may be in the server's next write.
            timeout(STRAGGLE, stdout.read_buf(lines.buffer())).await.map_err(|_| Framing::error())?
        } else {
            stdout.read_buf(lines.buffer()).await
        };
        let Ok(count @ 1..) = read else { break };
        if count >= DEFAULT_PIPE_SIZE / 2 && !std::mem::replace(&mut enlarged, true) {
            enlarge(stdout);
        }
        while let Some(line) = lines.next_line() {
            work += 1;
            match line {
                Line::Whole(message) => {
                    work += message.len() / DEFAULT_PIPE_SIZE * 8;
                    framing.note(&message)?;
                    inbox.deliver(message, None);
                }
                Line::TooLong(outline) => inbox.oversized(outline),
            }
            if work >= TURN {
                work = 0;
                yield_now().await;
            }
        }
        if lines.skipped().saturating_sub(limit) > MAX_SKIPPED {
            return Err(wire::too_large(limit));
        }
    }
    if let Some(message) = lines.finish() {
        inbox.deliver(message, None);
    }
    Ok(())
}

/// The end of what a server has written to stderr.
#[derive(Default)]
pub(super) struct Stderr(Mutex<VecDeque<u8>>);

impl Stderr {
    pub(super) async fn drain(&self, stderr: &mut Pipe, host: &Host) {
        let mut lines = LineDecoder::for_text(MAX_STDERR_LINE);
        let mut chunk = Vec::with_capacity(4 << 10);
        while let Ok(1..) = stderr.read_buf(&mut chunk).await {
            {
                let mut tail = self.0.lock();
                tail.extend(&chunk);
                let excess = tail.len().saturating_sub(host.limits().max_stderr_bytes);
                tail.drain(..excess);
            }
            if host.is_verbose() {
                lines.buffer().extend_from_slice(&chunk);
                while let Some(Line::Whole(line) | Line::TooLong(line)) = lines.next_line() {
                    host.log(Level::Debug, format_args!("stderr: {}", excerpt(&line, host.secrets())));
                }
                yield_now().await;
            }
            chunk.clear();
        }
    }

    pub(super) fn text(&self, host: &Host) -> String {
        let text = String::from_utf8_lossy(self.0.lock().make_contiguous()).replace("\r\n", "\n");
        printable(&host.secrets().mask(text.trim()))
    }
}
