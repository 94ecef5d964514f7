"""Hosts the tools that ../README.md describes: `tools.py stdio|http`."""

import asyncio
import os
import sys
from collections.abc import Callable
from typing import Any

from indusagi_mcp import MCPRequestContext, MCPServerOptions, createMCPServer

Object = dict[str, Any]
cancelled = 0


async def echo(_id: str, arguments: Object, _signal: object, _update: object) -> Object:
    print("stray output")
    os.write(1, b"stray output\n")
    return {"content": [], "structuredContent": arguments, "details": object()}


async def fail(*_: object) -> None:
    raise ValueError("on purpose")


async def count(_id: str, _arguments: Object, _signal: object, update: Callable[[Object], None]) -> str:
    for word in ("one", "two"):
        update({"content": [{"type": "text", "text": word}], "details": object()})
    return "counted"


async def confirm(
    _id: str, _arguments: Object, _signal: object, _update: object, context: MCPRequestContext
) -> Object:
    return await context.elicit({"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}})


async def wait(_id: str, _arguments: Object, signal: Any, update: Callable[[str], None]) -> None:
    def note(*_: object) -> None:
        global cancelled
        cancelled += 1

    signal.add_callback(note)
    update("waiting")
    await asyncio.Event().wait()


def grow(*_: object) -> str:
    server.addTool({"name": "grown", "execute": fail})
    return "grown"


ECHO = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [
    {"name": "echo", "description": "Returns its arguments", "parameters": ECHO, "execute": echo},
    *({"name": tool.__name__, "execute": tool} for tool in (fail, count, confirm, wait, grow)),
    {"name": "cancelled", "execute": lambda *_: cancelled},
]
server = createMCPServer(MCPServerOptions(name="tools", tools=TOOLS, limits={"stopTimeout": 500}))


async def main() -> None:
    if sys.argv[1] == "stdio":
        await server.startStdio()
    else:
        print(await server.startHttp(), flush=True)
        await asyncio.Event().wait()


asyncio.run(main())
