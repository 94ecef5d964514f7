"""Drains the core's queues: one for each event loop, and one for each thread that blocks."""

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
from ._json import dumps
from ._log import print_log
from ._reference import Event, OnProgress, Reference, listening
from ._system import after_fork
from ._wakeup import watch

_COMPLETION, _NOTIFICATION, _REQUEST, _WITHDRAWN = 1, 2, 3, 4
# Events taken in one turn of the loop, so that a flood leaves room for the host's other work.
_BATCH = 256
# Seconds for which one task may make call after call before the loop gets a turn.
_TURN = 0.001
# How long a blocking call goes without looking for Ctrl-C.
_BLOCKING_STEP_MS = 50


def _report(event: Event, error: BaseException) -> None:
    print_log("error", f"[{event['serverName']}] The {event['type']} handler failed: {error!r}")


def _refuse(request: Reference, error: Exception) -> None:
    request.now("respond", {"error": {"message": str(error) or repr(error)}})


class _Queue:
    def __init__(self) -> None:
        self.handle = Reference(_native.queue_new())
        self.id = self.handle.id
        self.progress: dict[int, OnProgress] = {}

    def submit(self, target: int, operation: str, params: object, on_progress: OnProgress | None) -> int:
        try:
            call = _native.submit(self.id, target, operation, "" if params is None else dumps(params))
        except _native.Failure as failure:
            raise error_from_json(failure.args[0]) from None
        if on_progress is not None:
            self.progress[call] = on_progress
        return call

    def dispatch(self, kind: int, source: int, call: int, request: int, event: Any) -> None:
        """Handles anything but a completion."""
        owner = listening.get(source)
        listener = owner.listener if owner is not None and isinstance(event, dict) else None
        if kind == _NOTIFICATION and isinstance(event, dict):
            if event["type"] == "progress" and call in self.progress:
                self._notify(event, self.progress[call], event["params"])
            if listener is not None:
                self._notify(event, listener.notify, event)
        elif kind == _REQUEST:
            if owner is None or listener is None:
                return _native.close(request)
            handle = type(owner)(request)
            self.answer(handle, lambda: listener.answer(event, handle))
        elif kind == _WITHDRAWN:
            self.withdraw(request)

    def _notify(self, event: Event, handler: Callable[[Any], object], argument: object) -> None:
        try:
            if isawaitable(outcome := handler(argument)):
                self.finish_notification(event, outcome)
        except Exception as error:
            _report(event, error)

    def finish_notification(self, event: Event, outcome: Awaitable[object]) -> None:
        raise NotImplementedError

    def answer(self, request: Reference, handler: Callable[[], object]) -> None:
        raise NotImplementedError

    def withdraw(self, request: int) -> None:
        """Only an answer that is being awaited can be interrupted."""


class LoopQueue(_Queue):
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
        self.linger_soon()
        self.callers[call] = contextvars.copy_context()
        future = self.futures[call] = self.loop.create_future()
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
            if kind != _COMPLETION:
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
                _report(event, error)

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
        _refuse(request, error)


class BlockingQueue(_Queue):
    """A handler may make a blocking call of its own, which pumps the same queue further down the stack."""

    def __init__(self) -> None:
        super().__init__()
        self.outcomes: dict[int, tuple[int, Any] | None] = {}

    def wait(self, call: int) -> Any:
        self.outcomes[call] = None
        try:
            while (outcome := self.outcomes[call]) is None:
                self.pump(_BLOCKING_STEP_MS)
        except BaseException:
            _native.cancel(self.id, call)
            raise
        finally:
            del self.outcomes[call]
            self.progress.pop(call, None)
        status, value = outcome
        if isinstance(value, Exception):
            raise value
        if status:
            raise error_from_json(value)
        return value

    def pump(self, timeout_ms: int) -> None:
        for kind, status, source, call, request, value in _native.take(
            self.id, 1, 1000 * min(timeout_ms, _BLOCKING_STEP_MS)
        ):
            if kind != _COMPLETION:
                contextvars.copy_context().run(self.dispatch, kind, source, call, request, value)
            elif call in self.outcomes:
                self.outcomes[call] = status, value

    def finish_notification(self, event: Event, outcome: Awaitable[object]) -> None:
        _run_apart(outcome)

    def answer(self, request: Reference, handler: Callable[[], object]) -> None:
        try:
            result = handler()
            request.now("respond", {"result": _run_apart(result) if isawaitable(result) else result})
        except Exception as error:
            _refuse(request, error)
        finally:
            request.close()


def _run_apart(awaitable: Awaitable[object]) -> object:
    """Runs an async handler for a blocking caller, whose thread may be inside a loop, as in a notebook."""
    from concurrent.futures import ThreadPoolExecutor

    async def run() -> object:
        return await awaitable

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(contextvars.copy_context().run, asyncio.run, run()).result()
