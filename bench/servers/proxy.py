"""FastMCP's proxy in front of a stdio server, checking JWTs: `proxy.py COMMAND ISSUER AUDIENCE`."""

import asyncio
import socket
import sys

import uvicorn
from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy
from fastmcp.server.auth.providers.jwt import JWTVerifier


async def main(command: str, issuer: str, audience: str) -> None:
    auth = JWTVerifier(jwks_uri=f"{issuer}/jwks", issuer=issuer, audience=audience)
    # Its fastest setting: all callers share one session, as they do behind our gateway.
    async with Client(StdioTransport(command, [])) as upstream:
        app = create_proxy(upstream, auth=auth).http_app(json_response=True)
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
        await uvicorn.Server(uvicorn.Config(app, log_level="error")).serve([listener])


asyncio.run(main(*sys.argv[1:]))
