"""Handles to the core's objects, on which operations run: on a loop, or blocking."""

from __future__ import annotations

import functools
import sys
import threading
import weakref
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import error_from_json
from ._json import dumps
from ._reference import Listener, OnProgress, Reference, run_now
from ._system import after_fork

if TYPE_CHECKING:
    from ._loop_queue import LoopQueue
    from ._queues import BlockingQueue


# Until the program has imported this module, nothing of tracing is loaded or run.
OPENTELEMETRY = "opentelemetry.trace"


@functools.cache
def tracing() -> Any:
    from . import _tracing

    return _tracing


def compute(operation: str, params: object = None) -> Any:
    """Runs an operation that has no target."""
    return run_now(0, operation, params)


@functools.cache
def option_names() -> Any:
    """The core's own lists of options, by group."""
    return compute("listOptions")


class Handle(Reference):
    __slots__ = ()
    _QUEUE = "._loop_queue"

    @classmethod
    def create(cls, kind: str, options: object, listener: Listener | None = None) -> Handle:
        # Not left to the first call, which may be on another thread: a fork during an import hangs the child.
        import_module(cls._QUEUE, __package__)
        try:
            return cls(_native.create(kind, dumps(options)), listener)
        except _native.Failure as failure:
            raise error_from_json(failure.args[0]) from None

    async def call(self, operation: str, params: object = None, on_progress: OnProgress | None = None) -> Any:
        """Runs an operation on the running loop. Cancelling the caller cancels it."""
        if OPENTELEMETRY in sys.modules and (span := tracing().client_span(operation, params)):
            with span as params:
                return await self.call(operation, params, on_progress)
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


class BlockingHandle(Handle):
    __slots__ = ()
    _QUEUE = "._queues"

    async def call(self, operation: str, params: object = None, on_progress: OnProgress | None = None) -> Any:
        """Runs an operation on this thread, with the handlers that it causes. It never suspends."""
        if OPENTELEMETRY in sys.modules and (span := tracing().client_span(operation, params)):
            with span as params:
                return await self.call(operation, params, on_progress)
        queue = blocking_queue()
        return queue.wait(queue.submit(self.id, operation, params, on_progress))


class _Local(threading.local):
    """This thread's queues. Only a loop's queue imports asyncio."""

    loop_queue: Callable[[], LoopQueue | None] = staticmethod(lambda: None)
    blocking_queue: BlockingQueue | None = None

    def open_loop_queue(self) -> LoopQueue:
        from ._loop_queue import LoopQueue

        queue = LoopQueue.of_running_loop()
        self.loop_queue = weakref.ref(queue)
        return queue


_local = _Local()


def blocking_queue() -> BlockingQueue:
    if _local.blocking_queue is None:
        from ._queues import BlockingQueue

        _local.blocking_queue = BlockingQueue()
    return _local.blocking_queue


after_fork(lambda: _local.__dict__.clear())
