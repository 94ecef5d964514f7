"""Turns the framework's `CancelToken`, or anything like it, into asyncio's cancellation.

asyncio is imported on first use, so that programs on the blocking API never load it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

T = TypeVar("T")

_POLL_SECONDS = 0.05


class Aborted(Exception):
    """The signal fired before the work ended."""


def has_fired(signal: object) -> bool:
    return getattr(signal, "aborted", None) is True or getattr(signal, "cancelled", None) is True


def _watch(signal: Any, fire: Callable[[], object]) -> Callable[[], object] | None:
    """Calls `fire` on this loop once the signal has fired. Returns the way to stop watching."""
    import asyncio

    loop = asyncio.get_running_loop()

    def from_any_thread(*_: object) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed, and the work with it.
            loop.call_soon_threadsafe(fire)

    async def poll() -> None:
        while not has_fired(signal):
            await asyncio.sleep(_POLL_SECONDS)
        fire()

    if not hasattr(signal, "add_callback"):
        return loop.create_task(poll()).cancel
    unsubscribe = signal.add_callback(from_any_thread)
    return unsubscribe if callable(unsubscribe) else None


async def unless_aborted(work: Awaitable[T], signal: object) -> T:
    """Awaits `work`. If `signal` fires first, cancels it and raises `Aborted`."""
    if signal is None:
        return await work
    import asyncio

    task = asyncio.ensure_future(work)
    stop_watching = _watch(signal, task.cancel)
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError:
        # The caller's own cancellation stays one, even if the signal has fired too.
        task.cancel()
        await task
        raise
    finally:
        if stop_watching:
            stop_watching()
    if task.cancelled() and has_fired(signal):
        raise Aborted
    return task.result()
