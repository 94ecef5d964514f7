//! Spans for a host's tracer. A client's span is opened, named in the params of a call, and ended.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use indusagi_mcp::json::Object;
use indusagi_mcp::trace::Span;
use serde::Deserialize;

use super::{Operation, Started, done, later, row};
use crate::{Handle, Json, Result, handles};

/// While there is no span, no call's params are searched for one.
static OPEN: AtomicUsize = AtomicUsize::new(0);

struct SpanObject(Span);

impl handles::Object for SpanObject {
    fn kind(&self) -> &'static str {
        "span"
    }

    fn closed(&self) {
        OPEN.fetch_sub(1, Ordering::Relaxed);
    }
}

/// The param `trace`.
#[derive(Deserialize)]
#[serde(expecting = "an object with a span")]
struct Trace {
    span: Handle,
    #[serde(default)]
    context: HashMap<String, String>,
}

/// The span that an operation's params name.
pub(super) fn named_in(params: &Json) -> Result<Option<Span>> {
    let Some(trace) = (OPEN.load(Ordering::Relaxed) > 0).then(|| params.get("trace")).flatten() else {
        return Ok(None);
    };
    let Trace { span, context } = trace.decode().map_err(|error| error.context("trace"))?;
    let span = handles::get_as::<SpanObject>(span)?.0.clone();
    span.set_context(context);
    Ok(Some(span))
}

pub(super) fn cover(span: Span, started: Result<Started>) -> Result<Started> {
    match started.inspect_err(|error| span.fail(error))? {
        Started::Running(operation) => later(span.cover(operation)),
        Started::Done(result) => later(span.cover(async { Ok(result) })),
    }
}

/// The request that an operation makes, if it makes just one.
fn method<'a>(operation: &str, given: Option<&'a str>) -> Option<&'a str> {
    Some(match operation {
        "callTool" | "callAndShow" | "invoke" | "runTool" | "startTask" => "tools/call",
        "getTask" => "tasks/get",
        "getTaskResult" => "tasks/result",
        "cancelTask" => "tasks/cancel",
        "listTools" => "tools/list",
        "listResources" => "resources/list",
        "listResourceTemplates" => "resources/templates/list",
        "listPrompts" => "prompts/list",
        "readResource" => "resources/read",
        "subscribeResource" => "resources/subscribe",
        "unsubscribeResource" => "resources/unsubscribe",
        "getPrompt" | "getNamedPrompt" => "prompts/get",
        "complete" => "completion/complete",
        "request" => given.unwrap_or("_OTHER"),
        _ => return None,
    })
}

pub(super) const FUNCTIONS: &[Operation] = &[
    row(
        "openSpan",
        "{operation, name?, method?}",
        "{span, name, attributes, ...}, or null if the operation is not traced",
        |call| {
            let [name, given] = call.params.pick(["name", "method"]).map(Option::unwrap_or_default);
            let given = given.text();
            let Some(method) = method(&call.param::<String>("operation")?, given.as_deref()) else {
                return done(Json::null());
            };
            let span = Span::client(method, name.text().as_deref());
            OPEN.fetch_add(1, Ordering::Relaxed);
            let opened = Object::new().extend(&span.describe());
            done(opened.value("span", &handles::insert(Arc::new(SpanObject(span)))).finish())
        },
    ),
    row("endSpan", "{span, error?: code}", "{name, attributes, endTime, error?, ...}", |call| {
        let handle = call.param("span")?;
        let span = handles::get_as::<SpanObject>(handle)?.0.clone();
        handles::close(handle);
        span.abandon(call.param("error")?);
        done(span.describe())
    }),
];
