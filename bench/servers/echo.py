"""An echo tool hosted from Python: `echo.py ours|sdk stdio|http`. Over HTTP it prints its URL."""

import asyncio
import os
import socket
import sys
import threading
from typing import Any

kind, transport = sys.argv[1:]


def announce(url: str) -> None:
    """The server then lasts as long as its input."""
    print(url, flush=True)
    threading.Thread(target=lambda: os._exit(len(sys.stdin.read()))).start()


async def ours() -> None:
    from indusagi_mcp import MCPServer, MCPServerOptions

    async def echo(_id: str, params: dict[str, Any], _signal: object, _on_update: object) -> object:
        return {"content": [{"type": "text", "text": params["message"]}]}

    schema = {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]}
    server = MCPServer(
        MCPServerOptions(
            "echo", [{"name": "echo", "description": "Echoes.", "parameters": schema, "execute": echo}]
        )
    )
    if transport == "stdio":
        return await server.startStdio()
    announce(await server.startHttp())
    await asyncio.Event().wait()


def sdk() -> None:
    import uvicorn
    from mcp.server.mcpserver import MCPServer

    server = MCPServer("echo", log_level="ERROR")

    @server.tool(structured_output=False)
    async def echo(message: str) -> str:
        """Echoes."""
        return message

    if transport == "stdio":
        return server.run("stdio")
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    announce(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp")
    app = server.streamable_http_app(json_response=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


asyncio.run(ours()) if kind == "ours" else sdk()
