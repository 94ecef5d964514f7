"""A server with what trips adapters: awkward names and schemas, and results that are not plain text."""

import asyncio
import json

from indusagi_mcp import createMCPServer

PDF = {"uri": "odd:report", "mimeType": "application/pdf", "blob": "JVBERi0xLjQKJSVFT0YK"}
ZIP = {"uri": "odd:archive", "mimeType": "application/zip", "blob": "UEsFBgAAAAAAAAAAAAAAAAAAAAAAAA=="}
# The headers of two PNGs: one of a single pixel, and one of 8 by 9,000.
IMAGES = [
    {"type": "image", "mimeType": "image/jpeg", "data": f"iVBORw0KGgoAAAANSUhEUgAAAA{size}"}
    for size in ("EAAAAB", "gAACMo")
]
UNION = {
    "type": "object",
    "oneOf": [{"properties": {name: {"type": "string"}}, "required": [name]} for name in ("id", "a url")],
}
RESERVED = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in ("config", "self", "run_manager")},
}


def tool(name, answer, parameters=None, **more):
    async def execute(call_id, params, signal, on_update):
        return answer(params)

    return {
        "name": name,
        "description": name,
        "parameters": parameters or {"type": "object"},
        "execute": execute,
        **more,
    }


async def main():
    files = {"content": [{"type": "resource", "resource": resource} for resource in (PDF, ZIP)] + IMAGES}
    tools = [
        tool("union", json.dumps, UNION),
        tool("reserved", json.dumps, RESERVED),
        tool("files", lambda _: files),
        tool("nothing", lambda _: {"content": []}),
        tool("long", lambda _: "x" * 3000 + "the end"),
        tool("a-b", lambda _: "hyphen"),
        tool("a_b", lambda _: "underscore"),
    ]
    print(await createMCPServer({"name": "odd", "tools": tools}).startHttp(), flush=True)
    await asyncio.Event().wait()


asyncio.run(main())
