//! Text and results crossing the C boundary. Every pointer is NULL or valid, as the header demands.

use std::ffi::{CStr, c_char};

use indusagi_mcp::sys;

use crate::{Json, Result, Status, guard, misuse};

/// # Safety
/// `text` is NULL, or a NUL-terminated string that outlives the result.
pub(super) unsafe fn optional<'a>(text: *const c_char, name: &str) -> Result<Option<&'a str>> {
    // SAFETY: it is not NULL, and the caller vouches for the rest.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.map(|text| text.to_str().map_err(|_| misuse(format!("{name} is not valid UTF-8")))).transpose()
}

/// # Safety
/// As [`optional`].
pub(super) unsafe fn required<'a>(text: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: the caller's promise is passed on.
    unsafe { optional(text, name) }?.ok_or_else(|| misuse(format!("{name} is NULL")))
}

/// A copy that the host frees. It is `malloc`'s, so freeing does not depend on what the host did to the text.
pub(super) fn export(json: &Json) -> *mut c_char {
    let text = json.as_str();
    // SAFETY: the block has room for the text and its terminator, and cannot overlap the text.
    unsafe {
        let copy = sys::malloc(text.len() + 1).cast::<u8>();
        if copy.is_null() {
            std::alloc::handle_alloc_error(std::alloc::Layout::for_value(text));
        }
        copy.copy_from_nonoverlapping(text.as_ptr(), text.len());
        copy.add(text.len()).write(0);
        copy.cast()
    }
}

/// Runs `work`, and stores its result or its error.
///
/// # Safety
/// `reply` is NULL or writable.
pub(super) unsafe fn replying(reply: *mut *mut c_char, work: impl FnOnce() -> Result<Json>) -> Status {
    let (status, json) = Status::split(guard(work));
    if !reply.is_null() {
        // SAFETY: it is not NULL, and the caller vouches for the rest.
        unsafe { reply.write(export(&json)) };
    }
    status
}

/// Runs `work`, and stores its number, or 0 and its error.
///
/// # Safety
/// `out` and `error` are NULL or writable.
pub(super) unsafe fn numbering(
    out: *mut u64,
    error: *mut *mut c_char,
    work: impl FnOnce() -> Result<u64>,
) -> Status {
    let outcome = if out.is_null() { Err(misuse("the pointer for the result is NULL")) } else { guard(work) };
    // SAFETY: each is checked for NULL, and the caller vouches for the rest.
    unsafe {
        if !out.is_null() {
            out.write(*outcome.as_ref().unwrap_or(&0));
        }
        if !error.is_null() {
            error.write(
                outcome.as_ref().map_or_else(|failure| export(&Json::of(failure)), |_| std::ptr::null_mut()),
            );
        }
    }
    status(outcome)
}

pub(super) fn status<T>(outcome: Result<T>) -> Status {
    outcome.map_or_else(|error| error.code().into(), |_| Status::Ok)
}
