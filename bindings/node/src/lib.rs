//! The native addon: the functions of the FFI crate, with one queue for each JavaScript thread.
//! A failure is thrown as an `Error` whose message is the error's JSON.
#![allow(missing_docs, reason = "the napi macros add items of their own")]

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use indusagi_mcp_ffi::{self as ffi, EventKind, Handle, Json, Part, Status};
use napi::bindgen_prelude::{Array, Function};
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi::{Env, JsString, Result};
use napi_derive::napi;

/// The most bytes of JSON that an event puts in its batch's text.
const SMALL: usize = 4 << 10;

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

/// `None` if no event waits. Otherwise the first entry is JSON text, since one `JSON.parse` is quicker than
/// handing over values one by one. It lists five values for each event: its kind, call, source, status or
/// request, and own JSON. A large event, and any result if `wants_text`, has its kind negated and 0 for its JSON,
/// and is the next entry instead: as text, or in the parts that `parts.ts` reads.
#[napi]
pub fn take(env: &Env, most: u32, linger: bool, wants_text: bool) -> Result<Option<Array<'_>>> {
    let timeout = if linger { ffi::A_MOMENT } else { Duration::ZERO };
    let events = ffi::queue_take(QUEUE.get(), most as usize, Some(timeout)).map_err(throw)?;
    if events.is_empty() {
        return Ok(None);
    }
    let (mut batch, mut text) = (env.create_array(1)?, String::with_capacity(128 * events.len()));
    let mut digits = itoa::Buffer::new();
    for event in &events {
        if event.kind == EventKind::Request {
            own(event.request as f64);
        }
        let is_result = event.kind == EventKind::Completion && event.status == Status::Ok;
        let is_apart = event.json.as_str().len() > SMALL || is_result && wants_text;
        text.push(if text.is_empty() { '[' } else { ',' });
        text.push_str(if is_apart { "-" } else { "" });
        let last = if event.request == 0 { event.status as u64 } else { event.request };
        for number in [event.kind as u64, event.call, event.source, last] {
            text.extend([digits.format(number), ","]);
        }
        text.push_str(if is_apart { "0" } else { event.json.as_str() });
        match (is_apart && is_result && !wants_text).then(|| event.json.in_parts(true)).flatten() {
            Some(parted) => batch.insert(parts(env, &parted.rest, &parted.parts)?)?,
            None if is_apart => batch.insert(string(env, event.json.as_str())?)?,
            None => {}
        }
    }
    batch.set(0, string(env, &(text + "]"))?)?;
    Ok(Some(batch))
}

fn parts<'env>(env: &'env Env, rest: &Json, parts: &[(Json, Part<'_>)]) -> Result<Array<'env>> {
    let mut all = env.create_array(0)?;
    all.insert(string(env, rest.as_str())?)?;
    for (path, part) in parts {
        all.insert(string(env, path.as_str())?)?;
        match part {
            Part::Text(content) => all.insert(string(env, content)?)?,
            Part::List(slices) => {
                let lists = slices.iter().map(|slice| string(env, &["[", slice, "]"].concat()));
                all.insert(lists.collect::<Result<Vec<_>>>()?)?;
            }
        }
    }
    Ok(all)
}
