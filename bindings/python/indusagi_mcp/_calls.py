"""Handles to the core's objects, and the three ways to run an operation on one."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from . import _native
from ._errors import error_from_json
from ._json import dumps

if TYPE_CHECKING:
    from ._queues import BlockingQueue, LoopQueue

Event = dict[str, Any]
"""`{type, serverName, params}`."""

OnProgress = Callable[[dict[str, Any]], object]


class Listener(Protocol):
    """Receives the events whose source is one `Handle`. Either method may return an awaitable."""

    def notify(self, event: Event) -> object: ...

    def answer(self, event: Event, request: Handle) -> object:
        """What it returns or raises is the response. If the request is withdrawn, it is cancelled."""


listening: weakref.WeakValueDictionary[int, Handle] = weakref.WeakValueDictionary()


def _call(target: int, operation: str, params: object) -> Any:
    try:
        return _native.call(target, operation, "" if params is None else dumps(params))
    except _native.Failure as failure:
        raise error_from_json(failure.args[0]) from None


def compute(operation: str, params: object = None) -> Any:
    """Runs an operation that has no target."""
    return _call(0, operation, params)


class Handle:
    """One owned reference to an object of the core, released by `close()` or when this is collected."""

    __slots__ = ("__weakref__", "id", "listener", "on_withdrawn")

    def __init__(self, id: int, listener: Listener | None = None) -> None:
        self.id = id
        self.listener = listener
        # For a request: runs before its answer is cancelled.
        self.on_withdrawn: Callable[[], object] | None = None
        if listener is not None:
            listening[id] = self

    @classmethod
    def create(cls, kind: str, options: object, listener: Listener | None = None) -> Handle:
        try:
            return cls(_native.create(kind, dumps(options)), listener)
        except _native.Failure as failure:
            raise error_from_json(failure.args[0]) from None

    def now(self, operation: str, params: object = None) -> Any:
        """Runs an operation that never waits."""
        return _call(self.id, operation, params)

    async def call(self, operation: str, params: object = None, on_progress: OnProgress | None = None) -> Any:
        """Runs an operation on the running loop. Cancelling the caller cancels it."""
        queue = _local.loop_queue()
        if queue is None or not queue.is_current():
            queue = _local.open_loop_queue()
        id = queue.submit(self.id, operation, params, on_progress)
        try:
            if queue.futures or on_progress or (outcome := queue.at_once(id)) is None:
                return await queue.expect(id)
        except BaseException:
            queue.abandon(id)
            raise
        if outcome[0]:
            raise error_from_json(outcome[1])
        return outcome[1]

    def block(self, operation: str, params: object = None, on_progress: OnProgress | None = None) -> Any:
        """Runs an operation on this thread, with the handlers that it causes."""
        queue = blocking_queue()
        return queue.wait(queue.submit(self.id, operation, params, on_progress))

    def close(self, release: Callable[[int], None] = _native.close) -> None:
        # The default argument outlives the module's globals when the interpreter exits.
        release(self.id)

    __del__ = close

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a live MCP object cannot be pickled or copied; pass its options instead")


class _Local(threading.local):
    """This thread's queues. asyncio is imported with the first of them."""

    loop_queue: Callable[[], LoopQueue | None] = staticmethod(lambda: None)
    blocking_queue: BlockingQueue | None = None

    def open_loop_queue(self) -> LoopQueue:
        from ._queues import LoopQueue

        queue = LoopQueue.of_running_loop()
        self.loop_queue = weakref.ref(queue)
        return queue


_local = _Local()


def blocking_queue() -> BlockingQueue:
    if _local.blocking_queue is None:
        from ._queues import BlockingQueue

        _local.blocking_queue = BlockingQueue()
    return _local.blocking_queue


os.register_at_fork(after_in_child=lambda: _local.__dict__.clear())
