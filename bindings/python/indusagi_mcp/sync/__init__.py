"""A blocking client and pool, for scripts, threads and notebooks.

Handlers run on the thread that is waiting in a call, or in `pump`.
"""

from __future__ import annotations

import time

from .._calls import blocking_queue
from ._client import MCPClient
from ._pool import MCPClientPool

__all__ = ["MCPClient", "MCPClientPool", "pump"]


def pump(timeout: float) -> None:
    """For `timeout` milliseconds, runs the handlers of the clients that this thread used last."""
    queue, ends = blocking_queue(), time.monotonic() + timeout / 1000
    while (left := ends - time.monotonic()) > 0:
        queue.pump(int(min(left, 60) * 1000) + 1)
