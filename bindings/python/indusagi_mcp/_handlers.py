"""Splits options into the data that the core takes and the callbacks that stay in Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from datetime import datetime
from typing import Any

from ._calls import option_names
from ._json import fields_of, finite, pick
from ._log import log_callback, print_log
from ._oauth import sign_in_callback, store_callback
from ._options import HttpServerConfig, MCPCallOptions, StdioServerConfig
from ._protocol import MCPElicitRequest, MCPLogMessage, MCPProgressNotification, read
from ._reference import Event, OnProgress
from ._search import embed_callback

Callbacks = dict[str, Callable[..., object]]

# The types of event whose option is not called with the event's params as they are.
_ADAPTERS: dict[str, Callable[[Any], Callable[..., object]]] = {
    "log": log_callback,
    "signIn": sign_in_callback,
    "tokenStore": store_callback,
    "embed": embed_callback,
}
# A mapping's unknown keys reach the core as booleans, but for these, which it would try to read.
_NOT_PASSED = {"transport", "queue", *StdioServerConfig.__annotations__, *HttpServerConfig.__annotations__}


def split(options: object, written: object) -> tuple[dict[str, Any], Callbacks]:
    """The options of a client or a pool, as data and as callbacks by event type.

    `written` is what they were made from. The core refuses any guard among the keys that were left out.
    """
    given = fields_of(written)
    data = _names(given) | finite(fields_of(options))
    callbacks: Callbacks = {
        kind: _ADAPTERS[kind](data.pop(name)) if kind in _ADAPTERS else data.pop(name)
        for name, kind in option_names()["callbacks"]
        if name in data
    }
    if hasattr(options, "config"):
        config = fields_of(given.get("config") or given.get("transport") or {})
        data["config"] = _names(config) | fields_of(data["config"]) | {"fetch": None}
        if _is_group(data.get("policy")):
            rest = _take(data["policy"], {"approve": "approval"}, callbacks)
            data["policy"] = {name: "function" if callable(value) else value for name, value in rest.items()}
        if _is_group(data.get("hooks")):
            rest = _take(data["hooks"], {"beforeCall": "beforeCall", "afterCall": "afterCall"}, callbacks)
            data["hooks"] = {name: callable(value) for name, value in rest.items()}
    data["handles"] = [*data.get("handles", ()), *declared(callbacks)]
    data.pop("metadata", None)
    return {name: "function" if callable(value) else value for name, value in data.items()}, callbacks


def _names(given: dict[str, Any]) -> dict[str, Any]:
    passed = (name for name in given if isinstance(name, str) and name not in _NOT_PASSED)
    return {name: given[name] is not False for name in passed}


def _is_group(value: object) -> bool:
    return not callable(value) and (
        isinstance(value, Mapping) or hasattr(value, "__dict__") or is_dataclass(value)
    )


def _take(group: object, kinds: dict[str, str], callbacks: Callbacks) -> dict[str, Any]:
    """Moves the callbacks of a policy or of hooks, which may be methods, and returns what is left."""
    rest = fields_of(group) | pick(group, list(kinds))
    callbacks |= {kind: rest.pop(name) for name, kind in kinds.items() if callable(rest.get(name))}
    return rest


def declared(callbacks: Callbacks) -> list[str]:
    """The types that have a callback. The observer of all events has none."""
    return [kind for kind in callbacks if kind != "event"]


def with_options(params: dict[str, Any], options: MCPCallOptions) -> tuple[dict[str, Any], OnProgress | None]:
    """A call's params with its options beside them, and its progress callback."""
    if unknown := options.keys() - MCPCallOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    params |= finite(dict(options))
    if (on_progress := params.pop("onProgress", None)) is None:
        return params, None
    return params | {"progress": True}, lambda progress: on_progress(read(MCPProgressNotification, progress))


class Handlers:
    """One server's callbacks. It listens to that server's handle."""

    def __init__(self, callbacks: Callbacks) -> None:
        self.callbacks = callbacks

    def notify(self, event: Event) -> object:
        if observer := self.callbacks.get("event"):
            return _together(observer(event), self._notify_own(event))
        return self._notify_own(event)

    def _notify_own(self, event: Event) -> object:
        kind, params = event["type"], event["params"]
        callback = self.callbacks.get(kind)
        if callback is None:
            if kind == "log":
                print_log(params["level"], params["message"])
            return None
        if kind == "log":
            return callback(
                read(
                    MCPLogMessage, {**params, "timestamp": datetime.now(), "serverName": event["serverName"]}
                )
            )
        if kind == "progress":
            return callback(read(MCPProgressNotification, params))
        return callback(params) if kind == "resourceUpdated" else callback()

    def answer(self, event: Event, request: object) -> object:
        kind, params = event["type"], {**event["params"], "serverName": event["serverName"]}
        return self.callbacks[kind](read(MCPElicitRequest, params) if kind == "elicitation" else params)


def _together(*outcomes: object) -> object:
    """An awaitable for those outcomes that are awaitable, if any is."""
    pending: list[Any] = [outcome for outcome in outcomes if hasattr(outcome, "__await__")]

    async def in_turn() -> None:
        for outcome in pending:
            await outcome

    return in_turn() if pending else None
