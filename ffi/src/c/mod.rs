//! The C skin: checks pointers and text, and calls the safe functions. The comments on its items
//! become the header's, and `cbindgen.toml` states the conventions that they all share.
#![allow(unsafe_code, unreachable_pub, reason = "these are the library's exports")]

mod text;

use std::ffi::{c_char, c_int};
use std::time::Duration;

use indusagi_mcp::json::Object;
use indusagi_mcp::{config, sys};

use self::text::{export, numbering, optional, replying, required, status};
use crate::{Error, ErrorCode, EventKind, Handle, Json, Status, guard, misuse};

/// One entry of a queue.
#[repr(C)]
pub struct CEvent {
    /// What it is.
    pub kind: EventKind,
    /// How a call ended; `IMCP_OK` for other kinds.
    pub status: Status,
    /// The handle of the object that it comes from. No new reference comes with it.
    pub source: Handle,
    /// The call that it ends or that caused it, or 0.
    pub call: u64,
    /// The request that it brings or withdraws, or 0. You own it from `IMCP_EVENT_REQUEST` on.
    pub request: Handle,
    /// Never NULL. Free it with `imcp_string_free`.
    pub json: *mut c_char,
}

unsafe fn create(kind: &str, options: *const c_char, handle: *mut Handle, error: *mut *mut c_char) -> Status {
    // SAFETY: the header's conventions cover all three pointers.
    unsafe { numbering(handle, error, || crate::create(kind, required(options, "options")?.to_owned())) }
}

/// Makes a client of one server, from options such as
/// `{"name":"fs","config":{"command":"npx","args":["..."]},"timeout":60000}`. Nothing starts until it connects.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn imcp_client_new(
    options: *const c_char,
    client: *mut Handle,
    error: *mut *mut c_char,
) -> Status {
    // SAFETY: the header's conventions cover all three pointers.
    unsafe { create("client", options, client, error) }
}

/// Makes a pool from `{"servers":[...]}`, where the list may be the reply of `imcp_load_config`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn imcp_pool_new(
    options: *const c_char,
    pool: *mut Handle,
    error: *mut *mut c_char,
) -> Status {
    // SAFETY: the header's conventions cover all three pointers.
    unsafe { create("pool", options, pool, error) }
}

/// Makes a server, whose tool calls arrive as requests on a queue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn imcp_server_new(
    options: *const c_char,
    server: *mut Handle,
    error: *mut *mut c_char,
) -> Status {
    // SAFETY: the header's conventions cover all three pointers.
    unsafe { create("server", options, server, error) }
}

/// Runs an operation and blocks until it ends. Target 0 serves the pure functions, and `params` may be NULL.
/// It never pumps a queue: another thread must, and with no queue a request is declined at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn imcp_call(
    target: Handle,
    operation: *const c_char,
    params: *const c_char,
    reply: *mut *mut c_char,
) -> Status {
    // SAFETY: the header's conventions cover all three pointers.
    unsafe {
        replying(reply, || {
            crate::call(
                target,
                required(operation, "operation")?,
                optional(params, "params")?.unwrap_or_default().to_owned(),
            )
        })
    }
}

/// Replies with the servers of a config file, or of the usual files under a directory. NULL means the working directory.
/// If problems leave no server, it fails with the first. The operation `inspectMCPConfig` gives them all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn imcp_load_config(path: *const c_char, reply: *mut *mut c_char) -> Status {
    // SAFETY: the header's conventions cover both pointers.
    unsafe {
        replying(reply, || {
            let report = config::load(optional(path, "path")?.unwrap_or_default());
            let servers = report.servers();
            let problem = report.errors().next().filter(|_| servers.is_empty());
            problem.map_or_else(|| Ok(Json::of(&servers)), |problem| Err(problem.into()))
        })
    }
}

/// Connects a client, and blocks until it is ready. For a pool, call the operation `connectAll`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn imcp_connect(client: Handle, reply: *mut *mut c_char) -> Status {
    // SAFETY: the header's conventions cover the pointer.
    unsafe { replying(reply, || crate::call(client, "connect", "")) }
}

/// Replies with an array of a client's tools.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn imcp_list_tools(client: Handle, reply: *mut *mut c_char) -> Status {
    // SAFETY: the header's conventions cover the pointer.
    unsafe { replying(reply, || crate::call(client, "listTools", "")) }
}

/// Calls a tool of a client or a pool, and blocks. `name` is plain text; `arguments` is a JSON object, or NULL.
/// A failure that the tool itself reports is `IMCP_OK`, with `"isError":true` in the reply.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn imcp_call_tool(
    target: Handle,
    name: *const c_char,
    arguments: *const c_char,
    reply: *mut *mut c_char,
) -> Status {
    // SAFETY: the header's conventions cover all three pointers.
    unsafe {
        replying(reply, || {
            let arguments = optional(arguments, "arguments")?.map(|text| Json::parse(text.to_owned()));
            let arguments = arguments.transpose().map_err(|error| error.context("the arguments"))?;
            let params =
                Object::new().text("name", required(name, "name")?).optional("arguments", arguments.as_ref());
            crate::call(target, "callTool", params.finish().into_bytes())
        })
    }
}

/// Releases a handle without blocking. The last release of a client starts its server's shutdown.
/// Closing a queue cancels its calls and declines its requests. 0 and closed handles are ignored.
#[unsafe(no_mangle)]
pub extern "C" fn imcp_close(handle: Handle) {
    crate::close(handle);
}

/// Frees text that this library returned. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn imcp_string_free(text: *mut c_char) {
    // SAFETY: it is NULL or came from `export`, which uses `malloc`.
    unsafe { sys::free(text.cast()) }
}

/// The library's version, such as `"0.1.0"`. Do not free it.
#[unsafe(no_mangle)]
pub extern "C" fn imcp_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Makes a queue for completions, notifications and requests.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn imcp_queue_new(queue: *mut Handle, error: *mut *mut c_char) -> Status {
    // SAFETY: the header's conventions cover both pointers.
    unsafe { numbering(queue, error, || Ok(crate::queue_new(None))) }
}

/// Starts an operation without blocking. After `IMCP_OK`, exactly one completion with this `call` id reaches the queue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn imcp_submit(
    queue: Handle,
    target: Handle,
    operation: *const c_char,
    params: *const c_char,
    call: *mut u64,
    error: *mut *mut c_char,
) -> Status {
    // SAFETY: the header's conventions cover all four pointers.
    unsafe {
        numbering(call, error, || {
            crate::submit(
                queue,
                target,
                required(operation, "operation")?,
                optional(params, "params")?.unwrap_or_default().to_owned(),
            )
        })
    }
}

/// Cancels a call and tells its server. Its completion is `IMCP_CANCELLED`, unless it had already ended.
#[unsafe(no_mangle)]
pub extern "C" fn imcp_cancel(queue: Handle, call: u64) -> Status {
    status(crate::cancel(queue, call))
}

/// Takes the next event, waiting up to `timeout_ms`, or for ever if that is negative.
/// `IMCP_TIMEOUT` means that none came. `event` is written only on `IMCP_OK`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn imcp_queue_next(queue: Handle, timeout_ms: i32, event: *mut CEvent) -> Status {
    status(guard(|| {
        let out = std::ptr::NonNull::new(event).ok_or_else(|| misuse("event is NULL"))?;
        let taken =
            crate::queue_take(queue, 1, u64::try_from(timeout_ms).ok().map(Duration::from_millis))?.pop();
        let crate::Event { kind, status, source, call, request, json } =
            taken.ok_or_else(|| Error::new(ErrorCode::Timeout, ""))?;
        // SAFETY: it is not NULL, and the header's conventions cover the rest.
        unsafe { out.write(CEvent { kind, status, source, call, request, json: export(&json) }) };
        Ok(())
    }))
}

/// Gives a descriptor that is readable while events wait, for `poll` and its like.
/// On Windows it is a socket: cast it to `SOCKET` for `WSAPoll` or `select`.
/// The queue owns it: do not read it or close it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn imcp_queue_fd(queue: Handle, fd: *mut c_int) -> Status {
    status(guard(|| {
        let out = std::ptr::NonNull::new(fd).ok_or_else(|| misuse("fd is NULL"))?;
        // SAFETY: it is not NULL, and the header's conventions cover the rest.
        crate::queue_fd(queue).map(|descriptor| unsafe { out.write(descriptor) })
    }))
}
