"""Lets an endpoint use a `ClientSession` of the official SDK in place of a transport.

The core's client talks to this module as it would to a server, so phases, caching, limits and
faults are the same as for any other endpoint.
"""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Any, TypeAlias

from .._calls import Handle
from .._models import plain

SessionFactory: TypeAlias = Callable[[], AbstractAsyncContextManager[Any]]
"""Gives an async context manager that yields an initialised `ClientSession` of the official SDK."""


async def _result(session: Any, method: str, params: dict[str, Any]) -> Any:
    if method == "tools/call":
        return plain(await session.call_tool(params["name"], params.get("arguments", {})))
    if method != "tools/list":
        return {}
    if "cursor" not in params:
        return plain(await session.list_tools())
    page = importlib.import_module("mcp.types").PaginatedRequestParams(cursor=params["cursor"])
    return plain(await session.list_tools(params=page))


async def _refuse(endpoint: Handle, request: dict[str, Any], error: Exception) -> None:
    refusal = getattr(error, "error", None)
    described = (
        plain(refusal) if hasattr(refusal, "code") else {"code": -32603, "message": str(error) or repr(error)}
    )
    await endpoint.call("send", {"jsonrpc": "2.0", "id": request["id"], "error": described})


async def _answer(endpoint: Handle, session: Any, request: dict[str, Any]) -> None:
    try:
        result = await _result(session, request["method"], request.get("params") or {})
        await endpoint.call("send", {"jsonrpc": "2.0", "id": request["id"], "result": result})
    except Exception as error:
        await _refuse(endpoint, request, error)


async def _serve(endpoint: Handle, session: Any, message: dict[str, Any] | None) -> None:
    running: dict[object, asyncio.Task[None]] = {}
    try:
        while message is not None:
            running = {id: task for id, task in running.items() if not task.done()}
            if "id" in message:
                running[message["id"]] = asyncio.create_task(_answer(endpoint, session, message))
            elif task := running.get((message.get("params") or {}).get("requestId")):
                task.cancel()
            message = await endpoint.call("receive", {})
    finally:
        for task in running.values():
            task.cancel()
        await asyncio.gather(*running.values(), return_exceptions=True)


async def relay(endpoint: Handle, session_factory: SessionFactory) -> None:
    """Serves one connection. The session is entered and left in this one task, as the SDK requires."""
    handshake = await endpoint.call("receive", {})
    this_task = asyncio.current_task()
    if handshake is None or this_task is None:
        return
    async with AsyncExitStack() as stack:
        stack.callback(endpoint.now, "hangUp", {})
        # Until the handshake is answered, the only news can be that the endpoint has given up.
        following = asyncio.ensure_future(endpoint.call("receive", {}))
        stack.callback(following.cancel)
        following.add_done_callback(this_task.cancel)
        try:
            session = await stack.enter_async_context(session_factory())
        except Exception as error:
            following.remove_done_callback(this_task.cancel)
            await _refuse(endpoint, handshake, error)
            return
        following.remove_done_callback(this_task.cancel)
        greeting = {
            "protocolVersion": handshake["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "session", "version": "0"},
        }
        await endpoint.call("send", {"jsonrpc": "2.0", "id": handshake["id"], "result": greeting})
        await _serve(endpoint, session, await following)
