"""Uses the login in a file store: `caller.py URL FOLDER` calls a tool for each line of input."""

import asyncio
import sys

from indusagi_mcp import HttpServerConfig, MCPClient, MCPClientOptions


async def main(url: str, folder: str) -> None:
    client = MCPClient(MCPClientOptions("remote", HttpServerConfig(url), oauth={"storeDir": folder}))
    await client.connect()
    print("connected", flush=True)
    while await asyncio.to_thread(sys.stdin.readline):
        print((await client.callTool("echo", {})).content[0]["text"], flush=True)


asyncio.run(main(*sys.argv[1:]))
