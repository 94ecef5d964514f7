"""Splits options into the data that the core takes and the callbacks that stay in Python."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ._calls import Event, Handle, OnProgress
from ._errors import MCPError, MCPErrorCode
from ._json import fields_of, finite
from ._log import print_log
from ._oauth import sign_in_callback, store_callback
from ._options import MCPCallOptions
from ._protocol import MCPElicitRequest, MCPLogMessage, MCPProgressNotification, read

Callbacks = dict[str, Callable[..., object]]

# Options that hold a callback, and the type of event that it takes.
_CALLBACKS = {
    "logger": "log",
    "onProgress": "progress",
    "onElicitation": "elicitation",
    "onSampling": "sampling",
    "onEvent": "event",
}
# The core sends the other types whether or not anyone listens.
_DECLARED = frozenset(
    {
        "log",
        "progress",
        "elicitation",
        "sampling",
        "approval",
        "beforeCall",
        "afterCall",
        "signIn",
        "tokenStore",
    }
)


def split(options: object) -> tuple[dict[str, Any], Callbacks]:
    """The options of a client or a pool, as data and as callbacks by event type."""
    data = finite(fields_of(options))
    _check_guards(data)
    callbacks: Callbacks = {kind: data.pop(name) for name, kind in _CALLBACKS.items() if name in data}
    callbacks |= fields_of(data.pop("hooks", {}))
    data["policy"] = fields_of(data.get("policy", {}))
    if "approve" in data["policy"]:
        callbacks["approval"] = data["policy"].pop("approve")
    if "onSignIn" in data:
        callbacks["signIn"] = sign_in_callback(data.pop("onSignIn"))
    if "tokenStore" in data:
        callbacks["tokenStore"] = store_callback(data.pop("tokenStore"))
    data["config"] = {
        name: value for name, value in fields_of(data.get("config", {})).items() if name != "fetch"
    }
    data["handles"] = [*data.get("handles", ()), *declared(callbacks)]
    data.pop("metadata", None)
    return data, callbacks


def _check_guards(data: dict[str, Any]) -> None:
    """A callback under a misspelt name would never run, and the core never sees it."""
    for group, known in (("policy", ("approve",)), ("hooks", ("beforeCall", "afterCall"))):
        for name, value in fields_of(data.get(group, {})).items():
            if callable(value) and name not in known:
                message = f"{group} has no callback named {name!r}; expected {' or '.join(known)}"
                raise MCPError(message, MCPErrorCode.CONFIG_ERROR)
            if name in known and not callable(value):
                raise MCPError(f"{group}.{name} must be a function", MCPErrorCode.CONFIG_ERROR)


def declared(callbacks: Callbacks) -> list[str]:
    return [kind for kind in callbacks if kind in _DECLARED]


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
            from datetime import datetime

            return callback(
                read(
                    MCPLogMessage, {**params, "timestamp": datetime.now(), "serverName": event["serverName"]}
                )
            )
        if kind == "progress":
            return callback(read(MCPProgressNotification, params))
        return callback(params) if kind == "resourceUpdated" else callback()

    def answer(self, event: Event, request: Handle) -> object:
        kind, params = event["type"], {**event["params"], "serverName": event["serverName"]}
        return self.callbacks[kind](read(MCPElicitRequest, params) if kind == "elicitation" else params)


def _together(*outcomes: object) -> object:
    """An awaitable for those outcomes that are awaitable, if any is."""
    pending: list[Any] = [outcome for outcome in outcomes if hasattr(outcome, "__await__")]

    async def in_turn() -> None:
        for outcome in pending:
            await outcome

    return in_turn() if pending else None
