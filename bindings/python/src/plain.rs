//! Writes the plainest Python values as JSON. Setting up the standard library's encoder takes longer than
//! writing most calls' arguments does.

use std::fmt::Write;

use indusagi_mcp_ffi::Json;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyInt, PyList, PyString};

/// This also ends a value that holds itself.
const DEEPEST: usize = 12;

/// `None` at anything but a dict, list, ASCII string, 64-bit integer, bool or `None`, subclasses included.
pub(crate) fn write(value: &Bound<'_, PyAny>, depth: usize, out: &mut String) -> Option<()> {
    if value.is_exact_instance_of::<PyString>() {
        write_text(value, out)?;
    } else if depth > DEEPEST {
        return None;
    } else if let Ok(members) = value.cast_exact::<PyDict>() {
        out.push('{');
        for (at, (key, member)) in members.iter().enumerate() {
            out.push_str(if at == 0 { "" } else { "," });
            write_text(&key, out)?;
            out.push(':');
            write(&member, depth + 1, out)?;
        }
        out.push('}');
    } else if let Ok(elements) = value.cast_exact::<PyList>() {
        out.push('[');
        for (at, element) in elements.iter().enumerate() {
            out.push_str(if at == 0 { "" } else { "," });
            write(&element, depth + 1, out)?;
        }
        out.push(']');
    } else if let Ok(flag) = value.cast_exact::<PyBool>() {
        write!(out, "{}", flag.is_true()).ok()?;
    } else if let Ok(number) = value.cast_exact::<PyInt>() {
        write!(out, "{}", number.extract::<i64>().ok()?).ok()?;
    } else {
        value.is_none().then(|| out.push_str("null"))?;
    }
    Some(())
}

/// `json` escapes all that is not ASCII, which a server that reads its input in a legacy encoding needs.
fn write_text(value: &Bound<'_, PyAny>, out: &mut String) -> Option<()> {
    let text = value.cast_exact::<PyString>().ok()?.to_str().ok().filter(|text| text.is_ascii())?;
    if text.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
        out.extend(["\"", text, "\""]);
    } else {
        out.push_str(Json::of(text).as_str());
    }
    Some(())
}
