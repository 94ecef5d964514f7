"""A reference to an object of the core, and who hears its events. `_calls` adds the ways to wait on one."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, Protocol

from . import _native
from ._errors import error_from_json
from ._json import dumps

Event = dict[str, Any]
"""`{type, serverName, params}`."""

OnProgress = Callable[[dict[str, Any]], object]


class Listener(Protocol):
    """Receives the events whose source is one reference. Either method may return an awaitable."""

    def notify(self, event: Event) -> object: ...

    def answer(self, event: Event, request: Any) -> object:
        """What it returns or raises is the response. If the request is withdrawn, it is cancelled.

        `request` is of the same class as the reference that is listened to.
        """


listening: weakref.WeakValueDictionary[int, Reference] = weakref.WeakValueDictionary()


def run_now(target: int, operation: str, params: object) -> Any:
    try:
        return _native.call(target, operation, "" if params is None else dumps(params))
    except _native.Failure as failure:
        raise error_from_json(failure.args[0]) from None


class Reference:
    """One owned reference to an object of the core, released by `close()` or when this is collected."""

    __slots__ = ("__weakref__", "id", "listener", "on_withdrawn")

    def __init__(self, id: int, listener: Listener | None = None) -> None:
        self.id = id
        self.listener = listener
        # For a request: runs before its answer is cancelled.
        self.on_withdrawn: Callable[[], object] | None = None
        if listener is not None:
            listening[id] = self

    def now(self, operation: str, params: object = None) -> Any:
        """Runs an operation that never waits."""
        return run_now(self.id, operation, params)

    def close(self, release: Callable[[int], None] = _native.close) -> None:
        # The default argument outlives the module's globals when the interpreter exits.
        release(self.id)

    __del__ = close

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a live MCP object cannot be pickled or copied; pass its options instead")
