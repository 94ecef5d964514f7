"""Serves a tool that prints in each way that Python has."""

import asyncio
import os
import subprocess

from indusagi_mcp import createMCPServer

server = createMCPServer({"name": "noisy"})


@server.tool
def noisy() -> str:
    print("stray print")
    os.write(1, b"stray write\n")
    subprocess.run(["cmd", "/c", "echo stray child"], check=True)
    return "done"


asyncio.run(server.startStdio())
print("given back")
