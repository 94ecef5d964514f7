"""Waiting for a condition. The limit only ends a test that has failed, so it is generous."""

import asyncio
import os
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

PATIENCE = float(os.environ.get("TEST_PATIENCE", 60))
"""In seconds. Lower it to see failures sooner, raise it for a very slow machine."""
_PAUSE = 0.01


def wait_for(condition: Callable[[], T | None], what: str = "a condition", timeout: float = PATIENCE) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout:g} s for {what}"
        time.sleep(_PAUSE)
    return value


async def eventually(
    condition: Callable[[], T | None], what: str = "a condition", timeout: float = PATIENCE
) -> T:
    """`wait_for` that lets the event loop run."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout:g} s for {what}"
        await asyncio.sleep(_PAUSE)
    return value
