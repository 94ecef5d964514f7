"""Carries HTTP requests between an ASGI server and the core's endpoint, which makes every decision."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any

from ._calls import Handle

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


class Application:
    """An ASGI application. It is an object because Starlette takes a function for a request handler."""

    def __init__(self, mounted: Mapping[str, int], serve: Callable[..., Awaitable[Any]]) -> None:
        """`serve` runs an operation on the server."""
        self._serve = serve
        self._mount = Handle(mounted["mount"])
        self._most_bytes = mounted["maxMessageBytes"]

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._exchange(scope, receive, send)
        elif scope["type"] == "lifespan":
            while (await receive())["type"] == "lifespan.startup":
                await send({"type": "lifespan.startup.complete"})
            await self._serve("stop")
            await send({"type": "lifespan.shutdown.complete"})
        else:
            await send({"type": "websocket.close"})

    async def _exchange(self, scope: Message, receive: Receive, send: Send) -> None:
        body, more = bytearray(), True
        # The core refuses a body that is too long, so the rest of one need not be read.
        while more and len(body) <= self._most_bytes:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            body += message.get("body", b"")
            more = message.get("more_body", False)
        request = {
            "method": scope["method"],
            "headers": [[part.decode("latin-1") for part in header] for header in scope["headers"]],
            "text": body.decode(errors="replace"),
        }
        exchange = Handle(self._mount.now("openExchange", request))
        # Closing the exchange tells the core that the client has left, and ends the reading below.
        watching = asyncio.ensure_future(_until_disconnect(receive))
        watching.add_done_callback(lambda _: exchange.close())
        try:
            await self._respond(exchange, send, watching.done)
        finally:
            watching.cancel()
            exchange.close()

    async def _respond(self, exchange: Handle, send: Send, has_left: Callable[[], bool]) -> None:
        more = True
        while more and not has_left():
            if (part := await self._serve("readExchange", {"exchange": exchange.id})) is None:
                return
            if "status" in part:
                headers = [(name.encode(), value.encode("latin-1")) for name, value in part["headers"]]
                await send({"type": "http.response.start", "status": part["status"], "headers": headers})
            more = part["more"]
            await send({"type": "http.response.body", "body": part["text"].encode(), "more_body": more})


async def _until_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
