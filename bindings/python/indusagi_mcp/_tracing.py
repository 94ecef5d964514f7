"""Puts the core's spans into OpenTelemetry. The core names them and chooses their attributes.

This module is loaded only in a program that has imported OpenTelemetry itself.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from opentelemetry import context, trace

from ._errors import MCPError
from ._native import VERSION
from ._reference import Reference, run_now

_tracer = trace.get_tracer("indusagi-mcp", VERSION)
# The operations that have turned out to make no request.
_untraced: set[str] = set()


def is_set_up() -> bool:
    return type(trace.get_tracer_provider()) not in (trace.ProxyTracerProvider, trace.NoOpTracerProvider)


@functools.cache
def _propagate() -> Any:
    # It searches the installed packages, which takes longer than all of our import.
    from opentelemetry import propagate

    return propagate


class _Tied(dict[str, Any]):
    """Params that name their span."""


def client_span(operation: str, params: Any) -> AbstractContextManager[_Tied] | None:
    """If an operation needs a span: what makes that current, and gives the params to run it with."""
    if operation in _untraced or isinstance(params, _Tied) or not is_set_up():
        return None
    given = params or {}
    subject = {key: given[key] for key in ("name", "method") if isinstance(given.get(key), str)}
    if (opened := run_now(0, "openSpan", {"operation": operation, **subject})) is None:
        _untraced.add(operation)
        return None
    return _calling(opened, given)


@contextmanager
def _calling(opened: Mapping[str, Any], params: Mapping[str, Any]) -> Iterator[_Tied]:
    failure = None
    carrier: dict[str, str] = {}
    span = _tracer.start_span(opened["name"], kind=trace.SpanKind.CLIENT, attributes=opened["attributes"])
    try:
        with trace.use_span(span, record_exception=False, set_status_on_exception=False):
            _propagate().inject(carrier)
            yield _Tied(params, trace={"span": opened["span"], "context": carrier})
    except MCPError as error:
        failure = error.code
        raise
    finally:
        _end(span, run_now(0, "endSpan", {"span": opened["span"], "error": failure}))


class ServerSpans:
    """A span for each request of one server. The core reports its end, also if no handler saw it."""

    def __init__(self, server: Reference) -> None:
        self._open: dict[int, trace.Span] = {}
        server.now("reportSpans")

    def enter(self, request: Reference) -> None:
        """Makes the request's span current for the rest of this task, which is the handler's own."""
        if (described := request.now("getSpan")) is not None:
            self._open[described["id"]], parent = _start(described)
            context.attach(trace.set_span_in_context(self._open[described["id"]], parent))

    def end(self, described: Mapping[str, Any]) -> None:
        key = described["id"]
        _end(self._open.pop(key) if key in self._open else _start(described)[0], described)


def _start(described: Mapping[str, Any]) -> tuple[trace.Span, context.Context]:
    """The client's span is the parent. The current one, such as a web framework's, then becomes a link."""
    parent = _propagate().extract(described["context"], context.get_current())
    ambient = trace.get_current_span().get_span_context()
    is_apart = ambient.is_valid and ambient != trace.get_current_span(parent).get_span_context()
    span = _tracer.start_span(
        described["name"],
        parent,
        trace.SpanKind.SERVER,
        described["attributes"],
        [trace.Link(ambient)] if is_apart else None,
        described["startTime"] * 1000,
    )
    return span, parent


def _end(span: trace.Span, described: Mapping[str, Any]) -> None:
    span.update_name(described["name"])
    span.set_attributes(described["attributes"])
    if "error" in described:
        span.set_status(trace.StatusCode.ERROR, described["error"].get("message"))
    span.end(described["endTime"] * 1000 if "endTime" in described else None)
