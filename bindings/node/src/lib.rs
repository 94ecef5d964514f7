//! The native addon: the functions of the FFI crate, with one queue for each JavaScript thread.
//! A failure is thrown as an `Error` whose message is the error's JSON.
#![allow(missing_docs, reason = "the napi macros add items of their own")]

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use indusagi_mcp_ffi::{self as ffi, EventKind, Handle, Json};
use napi::bindgen_prelude::{Array, Function};
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi::{Env, JsString, Result};
use napi_derive::napi;

thread_local! {
    static QUEUE: Cell<Handle> = const { Cell::new(0) };
    /// Closed when the thread's environment ends, as when a worker is terminated.
    static OWNED: RefCell<BTreeSet<Handle>> = const { RefCell::new(BTreeSet::new()) };
}

fn throw(error: ffi::Error) -> napi::Error {
    napi::Error::from_reason(Json::of(&error).as_str())
}

/// V8 takes Latin-1 with one copy, where it would decode UTF-8 in two passes.
fn string<'env>(env: &'env Env, text: &str) -> Result<JsString<'env>> {
    if text.is_ascii() { env.create_string_latin1(text) } else { env.create_string(text) }
}

/// Opens this thread's queue. `wake` runs when events wait, and does not keep the process alive.
#[napi]
pub fn start(env: &Env, wake: Function<'_, (), ()>) -> Result<()> {
    let wake = wake.build_threadsafe_function::<()>().weak::<true>().build()?;
    let on_ready = move || {
        wake.call((), ThreadsafeFunctionCallMode::NonBlocking);
    };
    QUEUE.set(ffi::queue_new(Some(Box::new(on_ready))));
    env.add_env_cleanup_hook((), |()| {
        ffi::close(QUEUE.take());
        OWNED.take().into_iter().for_each(ffi::close);
    })?;
    Ok(())
}

#[napi]
pub fn create(kind: String, options: String) -> Result<f64> {
    ffi::create(&kind, options).map(|handle| handle as f64).map_err(throw)
}

/// Ties a handle to this thread's life.
#[napi]
pub fn own(handle: f64) {
    OWNED.with_borrow_mut(|owned| owned.insert(handle as Handle));
}

#[napi]
pub fn close(handle: f64) {
    OWNED.with_borrow_mut(|owned| owned.remove(&(handle as Handle)));
    ffi::close(handle as Handle);
}

#[napi]
pub fn call<'env>(env: &'env Env, target: f64, operation: String, params: String) -> Result<JsString<'env>> {
    string(env, ffi::call(target as Handle, &operation, params).map_err(throw)?.as_str())
}

#[napi]
pub fn submit(target: f64, operation: String, params: String) -> Result<f64> {
    ffi::submit(QUEUE.get(), target as Handle, &operation, params).map(|call| call as f64).map_err(throw)
}

#[napi]
pub fn cancel(call: f64) -> Result<()> {
    ffi::cancel(QUEUE.get(), call as u64).map_err(throw)
}

/// Runs the `indusagi-mcp` command, and gives its exit status.
#[napi]
pub fn command(words: Vec<String>) -> u8 {
    indusagi_mcp_cli::main(words.into_iter().map(Into::into))
}

/// Five entries for each event: its kind, call, source, status or request, and JSON.
/// With `in_parts`, a completion's JSON may be an array, which `long-strings.ts` reads.
#[napi]
pub fn take(env: &Env, most: u32, linger: bool, in_parts: bool) -> Result<Array<'_>> {
    let events = ffi::queue_take(
        QUEUE.get(),
        most as usize,
        Some(if linger { ffi::A_MOMENT } else { Duration::ZERO }),
    )
    .map_err(throw)?;
    let mut batch = env.create_array(5 * events.len() as u32)?;
    for (at, event) in (0..).step_by(5).zip(events) {
        if event.kind == EventKind::Request {
            own(event.request as f64);
        }
        batch.set(at, event.kind as u32)?;
        batch.set(at + 1, event.call as f64)?;
        batch.set(at + 2, event.source as f64)?;
        batch.set(at + 3, if event.request == 0 { event.status as u64 } else { event.request } as f64)?;
        let may_part = in_parts && event.kind == EventKind::Completion;
        if let Some(parted) = may_part.then(|| event.json.without_long_strings()).flatten() {
            let mut parts = env.create_array(0)?;
            parts.insert(string(env, parted.rest.as_str())?)?;
            for (path, content) in &parted.strings {
                parts.insert(string(env, path.as_str())?)?;
                parts.insert(string(env, content)?)?;
            }
            batch.set(at + 4, parts)?;
        } else {
            batch.set(at + 4, string(env, event.json.as_str())?)?;
        }
    }
    Ok(batch)
}
