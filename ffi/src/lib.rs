//! Handles, one table of operations and a completion queue over the core, with JSON in and out.
//! The bindings call these functions; C calls the same ones through the skin in `c`.

mod c;
mod engine;
mod event;
mod handles;
mod linger;
mod operations;
mod queue;
mod request;
mod route;
mod router;
mod task;

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
#[doc(hidden)]
pub use indusagi_mcp::json::Part;
pub use indusagi_mcp::{Error, ErrorCode, Json, Result};

pub use self::event::{Event, EventKind, Status};
pub use self::handles::Handle;
pub use self::linger::A_MOMENT;
pub use self::operations::{Description, descriptions};
use self::operations::{Started, Submission};
use self::queue::Queue;
use self::task::Task;

/// The version of this library.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Makes a `client`, `pool`, `server` or other object. The option `queue` fixes where its events go.
pub fn create(kind: &str, options: impl Into<Bytes>) -> Result<Handle> {
    guard(|| {
        let options = read(options.into())
            .map_err(|error| error.with_code(ErrorCode::ConfigError).context("the options"))?;
        let queue = options.get("queue").filter(|queue| !queue.is_null());
        let queue =
            queue.map(|queue| handles::get_as::<Queue>(queue.decode().unwrap_or_default())).transpose()?;
        let object = operations::create(kind, &options)?;
        let handle = handles::insert(object.clone());
        if let (Some(queue), Some((router, key))) = (queue, operations::router(&*object)) {
            router.fix(key, &queue, handle);
        }
        Ok(handle)
    })
}

/// Runs an operation to its end on this thread. Target 0 serves the pure functions.
pub fn call(target: Handle, operation: &str, params: impl Into<Bytes>) -> Result<Json> {
    guard(|| match start(target, operation, params.into(), None)? {
        Started::Done(result) => Ok(result),
        Started::Running(mut future) => {
            let worker = engine::worker()?;
            let soon = worker.linger(|| future.as_mut().now_or_never());
            soon.unwrap_or_else(|| worker.runtime.handle().block_on(future))
        }
    })
}

/// Releases a handle, without blocking. One that is unknown or closed is ignored.
pub fn close(handle: Handle) {
    let _ = guard(|| {
        if let Some((router, key)) = handles::close(handle).as_deref().and_then(operations::router) {
            router.forget(key, handle);
        }
        Ok(())
    });
}

/// Makes a queue. `on_ready` is called, on any thread, each time it turns non-empty.
pub fn queue_new(on_ready: Option<Box<dyn Fn() + Send + Sync>>) -> Handle {
    handles::insert(Arc::new(Queue::new(on_ready)))
}

/// Starts an operation, on this thread as far as it gets without waiting, and returns its call id.
/// Unless this fails, exactly one completion follows.
pub fn submit(queue: Handle, target: Handle, operation: &str, params: impl Into<Bytes>) -> Result<u64> {
    guard(|| {
        let task = Task::new(handles::get_as::<Queue>(queue)?, target);
        match start(target, operation, params.into(), Some(&task)) {
            Ok(Started::Running(future)) => task.run(future)?,
            Ok(Started::Done(result)) => task.complete(Ok(result)),
            Err(error) if error.code() == ErrorCode::Misuse => return Err(error),
            Err(error) => task.complete(Err(error)),
        }
        Ok(task.id())
    })
}

/// Cancels a call, whose completion then says so. One that has ended is ignored.
pub fn cancel(queue: Handle, call: u64) -> Result<()> {
    guard(|| handles::get_as::<Queue>(queue).map(|queue| queue.cancel(call)))
}

/// Takes up to `most` events, waiting for the first until `timeout`, or for ever with `None`.
/// A timeout of [`A_MOMENT`] never sleeps, and is for an event loop that is about to.
pub fn queue_take(queue: Handle, most: usize, timeout: Option<Duration>) -> Result<Vec<Event>> {
    handles::get_as::<Queue>(queue)?.take(most, timeout)
}

/// Takes the completion of `call`, if it is the next event and comes within [`A_MOMENT`].
pub fn queue_linger_for(queue: Handle, call: u64) -> Result<Option<Event>> {
    handles::get_as::<Queue>(queue)?.linger_for(call)
}

/// A descriptor that is readable while events wait; on Windows, a socket. The queue owns it.
pub fn queue_fd(queue: Handle) -> Result<c_int> {
    handles::get_as::<Queue>(queue)?.descriptor()
}

fn start(target: Handle, operation: &str, params: Bytes, task: Option<&Arc<Task>>) -> Result<Started> {
    engine::started_worker().inspect(|worker| worker.keep_lease());
    let object = (target != 0).then(|| handles::get(target)).transpose()?;
    let operation = operations::find(object.as_deref(), operation)?;
    if let (Some(task), Some((router, key))) = (task, object.as_deref().and_then(operations::router)) {
        *task.in_flight.lock() = Some(router.begin_call(key, task.queue(), target));
    }
    let params = read(params).map_err(|error| error.context("the params"))?;
    operation.start(&Submission { object, params, task })
}

/// No text at all, and `null`, mean `{}`.
fn read(text: Bytes) -> Result<Json> {
    let json = if text.is_empty() { Json::null() } else { Json::parse(text)? };
    Ok(if json.is_null() { Json::empty_object() } else { json })
}

fn guard<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<&str>()
            .copied()
            .or_else(|| panic.downcast_ref::<String>().map(String::as_str));
        Err(Error::new(
            ErrorCode::Internal,
            format!("a fault in indusagi-mcp: {}", text.unwrap_or("no message")),
        ))
    })
}

fn misuse(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::Misuse, message)
}

#[cfg(test)]
mod tests;
