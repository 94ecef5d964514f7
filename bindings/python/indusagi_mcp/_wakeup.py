"""Makes an event loop call us while a queue's descriptor is readable."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Callable


def watch(loop: asyncio.AbstractEventLoop, descriptor: int, on_readable: Callable[[], object]) -> None:
    """Lasts until the loop closes. Only the loop refers to `on_readable`."""
    try:
        loop.add_reader(descriptor, on_readable)
    except NotImplementedError:
        _ProactorWatch(loop, _BorrowedSocket(fileno=descriptor), on_readable).wait()


class _BorrowedSocket(socket.socket):
    def __del__(self) -> None:
        self.detach()


class _ProactorWatch:
    """For the default loop of Windows, which can only start a read and learn of its end.

    A read of no bytes ends when there is one to read, and leaves it there.
    """

    def __init__(
        self, loop: asyncio.AbstractEventLoop, watched: socket.socket, on_readable: Callable[[], object]
    ) -> None:
        self.loop = loop
        self.watched = watched
        self.on_readable = on_readable

    def wait(self) -> None:
        # No task runs the read: `asyncio.run` cancels every task while others still have to disconnect.
        self.reading = self.loop.sock_recv(self.watched, 0)
        try:
            self.reading.send(None).add_done_callback(self.ended)
        except StopIteration:
            self.loop.call_soon(self.ready)

    def ended(self, read: asyncio.Future[bytes]) -> None:
        if not read.cancelled():
            read.result()
            self.ready()

    def ready(self) -> None:
        try:
            self.on_readable()
        finally:
            self.wait()
