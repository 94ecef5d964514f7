//! The Rust API behind the line protocol of `../README.md`, on a current-thread runtime.

mod operations;

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::future::BoxFuture;
use indusagi_mcp::{Error, ErrorCode, Event, Handler, Json, Request, Result, Source};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::operations::Object;

#[derive(Default)]
struct Driver {
    numbers: AtomicU64,
    objects: Mutex<HashMap<u64, Object>>,
    requests: Mutex<HashMap<u64, oneshot::Sender<Result<Json>>>>,
}

impl Driver {
    fn next_number(&self) -> u64 {
        self.numbers.fetch_add(1, Ordering::Relaxed) + 1
    }
}

/// The handler of one client or pool.
struct Relay {
    driver: Arc<Driver>,
    source: u64,
}

impl Handler for Relay {
    fn notify(&self, _: &Source, event: Event) -> Result<()> {
        let (kind, source) = (Json::of(&event.kind), self.source);
        say(format_args!(r#""source":{source},"told":{{"type":{kind},"params":{}}}"#, event.params));
        Ok(())
    }

    fn answer(&self, _: &Source, request: Request) -> BoxFuture<'static, Result<Json>> {
        let (number, kind, source) = (self.driver.next_number(), Json::of(&request.kind), self.source);
        let (sender, answer) = oneshot::channel();
        self.driver.requests.lock().insert(number, sender);
        let asked = format!(r#"{{"type":{kind},"params":{}}}"#, request.params);
        say(format_args!(r#""source":{source},"request":{number},"asked":{asked}"#));
        let asked = Asked(self.driver.clone(), number);
        Box::pin(async move {
            let _asked = asked;
            answer.await.unwrap_or_else(|_| Err(cancelled()))
        })
    }
}

/// Reports a request that is dropped unanswered.
struct Asked(Arc<Driver>, u64);

impl Drop for Asked {
    fn drop(&mut self) {
        if self.0.requests.lock().remove(&self.1).is_some() {
            say(format_args!(r#""withdrawn":{}"#, self.1));
        }
    }
}

fn cancelled() -> Error {
    Error::new(ErrorCode::Cancelled, "cancelled")
}

/// Payloads stay text on the way out, as they do in the library.
fn say(members: std::fmt::Arguments<'_>) {
    let line = format!("{{{members}}}").replace(['\n', '\r'], " ");
    let _ = writeln!(std::io::stdout(), "{line}");
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (sender, mut lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || std::io::stdin().lines().try_for_each(|line| sender.send(line)));
    let (driver, mut calls) = (Arc::new(Driver::default()), HashMap::new());

    while let Some(line) = lines.recv().await {
        let line = line?;
        let [id, target, operation, params] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            return Err(format!("expected four fields: {line}").into());
        };
        let (id, target, params) = (id.parse::<u64>()?, target.parse()?, Json::parse(params.to_owned())?);
        match operation {
            "cancel" => drop(calls.remove(&target)),
            "respond" => {
                let answer = match params.get("error").and_then(|error| error.get("message")) {
                    Some(message) => Err(Error::new(ErrorCode::Internal, message.decode::<String>()?)),
                    None => Ok(params.get("result").unwrap_or_default()),
                };
                driver.requests.lock().remove(&target).map(|request| request.send(answer));
            }
            _ => {
                let (wanted, unwanted) = oneshot::channel::<()>();
                let (driver, operation) = (driver.clone(), operation.to_owned());
                calls.retain(|_, call: &mut oneshot::Sender<()>| !call.is_closed());
                calls.insert(id, wanted);
                tokio::spawn(async move {
                    let outcome = tokio::select! {
                        biased;
                        outcome = driver.run(target, &operation, params) => outcome,
                        _ = unwanted => Err(cancelled()),
                    };
                    match outcome {
                        Ok(result) => say(format_args!(r#""id":{id},"result":{result}"#)),
                        Err(error) => say(format_args!(r#""id":{id},"error":{}"#, Json::of(&error))),
                    }
                });
            }
        }
    }
    Ok(())
}
