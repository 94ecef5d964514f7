//! The native module: the functions of the FFI crate, with JSON built straight into Python objects.
//! No Rust thread ever holds a Python object or attaches to the interpreter.

mod plain;

use pyo3::prelude::*;

pyo3::create_exception!(
    indusagi_mcp._native,
    Failure,
    pyo3::exceptions::PyException,
    "Holds an error's JSON, as a dict."
);

#[pymodule]
mod _native {
    use std::time::Duration;

    use indusagi_mcp_ffi::{self as ffi, Handle, Json, Part};
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::Failure;

    #[pymodule_export]
    const VERSION: &str = ffi::VERSION;

    #[pymodule_export]
    const A_MOMENT_US: u64 = ffi::A_MOMENT.as_micros() as u64;

    /// Bytes of JSON that make enough objects to start Python's collector.
    const LARGE: usize = 32 << 10;

    /// `(kind, status, source, call, request, value)`
    type Event<'py> = (u8, u8, Handle, u64, Handle, Bound<'py, PyAny>);

    fn build<'py>(py: Python<'py>, json: &Json) -> PyResult<Bound<'py, PyAny>> {
        let Some(parted) = json.in_parts(false) else { return parse(py, json) };
        let value = parse(py, &parted.rest)?;
        for (path, part) in &parted.parts {
            let Part::Text(content) = part else { continue };
            let steps: Vec<Bound<'py, PyAny>> = parse(py, path)?.extract()?;
            let Some((last, steps)) = steps.split_last() else { continue };
            // With a repeated key, a later member may have taken the place.
            if let Ok(holder) = steps.iter().try_fold(value.clone(), |holder, step| holder.get_item(step))
                && holder.get_item(last).and_then(|place| place.eq(path.as_str())).unwrap_or(false)
            {
                holder.set_item(last, &**content)?;
            }
        }
        Ok(value)
    }

    fn parse<'py>(py: Python<'py>, json: &Json) -> PyResult<Bound<'py, PyAny>> {
        let parser = jiter::PythonParse { cache_mode: jiter::StringCacheMode::All, ..Default::default() };
        let parse = || parser.python_parse(py, json.as_str().as_bytes());
        let parsed = if json.as_str().len() < LARGE { parse() } else { without_collecting(py, parse)? };
        // jiter stops at 200 levels, and `maxDepth` may allow more.
        parsed.or_else(|_| py.import("json")?.call_method1("loads", (json.as_str(),)))
    }

    /// Before 3.12, Python looks for garbage again and again among the objects of a value being built.
    fn without_collecting<T>(py: Python<'_>, work: impl FnOnce() -> T) -> PyResult<T> {
        let gc = py.import("gc")?;
        if !gc.call_method0("isenabled")?.is_truthy()? {
            return Ok(work());
        }
        gc.call_method0("disable")?;
        let done = work();
        gc.call_method0("enable").map(|_| done)
    }

    fn raise<T>(py: Python<'_>, outcome: ffi::Result<T>) -> PyResult<T> {
        outcome.or_else(|error| Err(Failure::new_err((build(py, &Json::of(&error))?.unbind(),))))
    }

    /// `None` leaves the value to the standard library.
    #[pyfunction]
    fn write_plain(value: &Bound<'_, PyAny>) -> Option<String> {
        let mut text = String::with_capacity(128);
        super::plain::write(value, 0, &mut text).map(|()| text)
    }

    #[pyfunction]
    fn create(py: Python<'_>, kind: &str, options: String) -> PyResult<Handle> {
        raise(py, ffi::create(kind, options))
    }

    #[pyfunction]
    fn call<'py>(
        py: Python<'py>,
        target: Handle,
        operation: &str,
        params: String,
    ) -> PyResult<Bound<'py, PyAny>> {
        build(py, &raise(py, py.detach(|| ffi::call(target, operation, params)))?)
    }

    /// Runs the `indusagi-mcp` command, and gives its exit status.
    #[pyfunction]
    fn command(py: Python<'_>, words: Vec<std::ffi::OsString>) -> u8 {
        py.detach(|| indusagi_mcp_cli::main(words))
    }

    #[pyfunction]
    fn close(handle: Handle) {
        ffi::close(handle);
    }

    #[pyfunction]
    fn queue_new() -> Handle {
        ffi::queue_new(None)
    }

    #[pyfunction]
    fn queue_fd(py: Python<'_>, queue: Handle) -> PyResult<i32> {
        raise(py, ffi::queue_fd(queue))
    }

    #[pyfunction]
    fn submit(
        py: Python<'_>,
        queue: Handle,
        target: Handle,
        operation: &str,
        params: String,
    ) -> PyResult<u64> {
        raise(py, ffi::submit(queue, target, operation, params))
    }

    /// A closed queue has cancelled its calls already.
    #[pyfunction]
    fn cancel(queue: Handle, call: u64) {
        let _ = ffi::cancel(queue, call);
    }

    /// `(status, value)`
    #[pyfunction]
    fn linger_for(py: Python<'_>, queue: Handle, call: u64) -> PyResult<Option<(u8, Bound<'_, PyAny>)>> {
        let event = raise(py, py.detach(|| ffi::queue_linger_for(queue, call)))?;
        event.map(|event| Ok((event.status as u8, build(py, &event.json)?))).transpose()
    }

    /// A value that Python cannot build comes as the exception, so that it costs no other event.
    #[pyfunction]
    fn take(py: Python<'_>, queue: Handle, most: usize, timeout_us: u64) -> PyResult<Vec<Event<'_>>> {
        let take = || ffi::queue_take(queue, most, Some(Duration::from_micros(timeout_us)));
        let events = raise(py, if timeout_us == 0 { take() } else { py.detach(take) })?;
        let built = events.into_iter().map(|event| {
            let value =
                build(py, &event.json).unwrap_or_else(|error| error.into_value(py).into_bound(py).into_any());
            (event.kind as u8, event.status as u8, event.source, event.call, event.request, value)
        });
        Ok(built.collect())
    }
}
