"""What every queue of the core does with its events, and the queue of a thread that blocks."""

from __future__ import annotations

import contextvars
from collections.abc import Awaitable, Callable
from inspect import isawaitable
from typing import Any

from . import _native
from ._errors import error_from_json
from ._json import dumps
from ._log import print_log
from ._reference import Event, OnProgress, Reference, listening

COMPLETION, _NOTIFICATION, _REQUEST, _WITHDRAWN = 1, 2, 3, 4
# How long a blocking call goes without looking for Ctrl-C.
_BLOCKING_STEP_MS = 50


def report(event: Event, error: BaseException) -> None:
    print_log("error", f"[{event['serverName']}] The {event['type']} handler failed: {error!r}")


def refuse(request: Reference, error: Exception) -> None:
    request.now("respond", {"error": {"message": str(error) or repr(error)}})


class Queue:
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
            report(event, error)

    def finish_notification(self, event: Event, outcome: Awaitable[object]) -> None:
        raise NotImplementedError

    def answer(self, request: Reference, handler: Callable[[], object]) -> None:
        raise NotImplementedError

    def withdraw(self, request: int) -> None:
        """Only an answer that is being awaited can be interrupted."""


class BlockingQueue(Queue):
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
            if kind != COMPLETION:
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
            refuse(request, error)
        finally:
            request.close()


def _run_apart(awaitable: Awaitable[object]) -> object:
    """Runs an async handler for a blocking caller, whose thread may be inside a loop, as in a notebook."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    async def run() -> object:
        return await awaitable

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(contextvars.copy_context().run, asyncio.run, run()).result()
