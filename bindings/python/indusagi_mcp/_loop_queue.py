"""Drains the core's queue of one event loop."""

from __future__ import annotations

import asyncio
import contextvars
import weakref
from collections.abc import Awaitable, Callable
from inspect import isawaitable
from time import monotonic
from typing import Any, ClassVar

from . import _native
from ._compat import is_cancelling
from ._errors import error_from_json
from ._queues import COMPLETION, Queue, refuse, report
from ._reference import Event, Reference
from ._system import after_fork
from ._wakeup import watch

# Events taken in one turn of the loop, so that a flood leaves room for the host's other work.
_BATCH = 256
# Seconds for which one task may make call after call before the loop gets a turn.
_TURN = 0.001


class LoopQueue(Queue):
    """Only its loop's reader refers to it, so it closes when the loop does."""

    _open: ClassVar[weakref.WeakValueDictionary[int, LoopQueue]] = weakref.WeakValueDictionary()

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__()
        self.loop = loop
        self.will_linger = False
        self.turn_ends = 0.0
        self.futures: dict[int, asyncio.Future[Any]] = {}
        # The context variables of each waiting caller, for the handlers that its call causes.
        self.callers: dict[int, contextvars.Context] = {}
        self.answers: dict[int, tuple[Reference, asyncio.Task[None]]] = {}
        self.notifications: set[asyncio.Future[object]] = set()
        # Other handlers must not see the context variables of whoever happened to call first.
        self.context = contextvars.Context()
        self.context.run(watch, loop, _native.queue_fd(self.id), self.drain)

    @classmethod
    def of_running_loop(cls) -> LoopQueue:
        loop = asyncio.get_running_loop()
        return cls._open.get(id(loop)) or cls._open.setdefault(id(loop), cls(loop))

    def is_current(self) -> bool:
        return self.loop is asyncio.get_running_loop()

    def at_once(self, call: int) -> tuple[int, Any] | None:
        """The status and value of a lone call to a quick server, which then costs no turn of the loop."""
        task = asyncio.current_task(self.loop) if monotonic() < self.turn_ends else None
        return None if task is None or is_cancelling(task) else _native.linger_for(self.id, call)

    def expect(self, call: int) -> asyncio.Future[Any]:
        if not self.will_linger:
            self.linger_soon()
        self.callers[call] = contextvars.copy_context()
        future = self.futures[call] = asyncio.Future(loop=self.loop)
        return future

    def linger_soon(self) -> None:
        """Looks for events once the work that is ready has run, before the loop goes to sleep."""
        if not self.will_linger:
            self.will_linger = True
            self.loop.call_soon(self.linger, context=self.context)

    def linger(self) -> None:
        self.will_linger = False
        waiting = len(self.futures)
        if not (waiting or self.answers) or not self.drain(_native.A_MOMENT_US):
            return
        if self.futures:
            self.linger_soon()
        elif waiting == 1:
            self.turn_ends = monotonic() + _TURN

    def abandon(self, call: int) -> None:
        self.futures.pop(call, None)
        self.callers.pop(call, None)
        self.progress.pop(call, None)
        _native.cancel(self.id, call)

    def drain(self, timeout_us: int = 0) -> bool:
        events = _native.take(self.id, _BATCH, timeout_us)
        for kind, status, source, call, request, value in events:
            if kind != COMPLETION:
                context = self.callers.get(call, self.context).copy()
                context.run(self.dispatch, kind, source, call, request, value)
                continue
            future = self.futures.pop(call, None)
            self.callers.pop(call, None)
            if self.progress:
                self.progress.pop(call, None)
            if future is None or future.done():
                continue
            if isinstance(value, Exception):
                future.set_exception(value)
            elif status:
                future.set_exception(error_from_json(value))
            else:
                future.set_result(value)
        return bool(events)

    def finish_notification(self, event: Event, outcome: Awaitable[object]) -> None:
        def finished(task: asyncio.Future[object]) -> None:
            self.notifications.discard(task)
            if not task.cancelled() and (error := task.exception()):
                report(event, error)

        self.notifications.add(task := asyncio.ensure_future(outcome))
        task.add_done_callback(finished)

    def answer(self, request: Reference, handler: Callable[[], object]) -> None:
        def finished(_: object) -> None:
            del self.answers[request.id]
            request.close()

        task = self.loop.create_task(_respond(request, handler))
        self.answers[request.id] = request, task
        task.add_done_callback(finished)
        self.linger_soon()

    def withdraw(self, request: int) -> None:
        if request in self.answers:
            handle, task = self.answers[request]
            if handle.on_withdrawn:
                handle.on_withdrawn()
            task.cancel()


after_fork(LoopQueue._open.clear)


async def _respond(request: Reference, handler: Callable[[], object]) -> None:
    try:
        result = handler()
        request.now("respond", {"result": await result if isawaitable(result) else result})
    except Exception as error:
        refuse(request, error)
