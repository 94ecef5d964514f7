"""`fleet.py ours|mcp|fastmcp CONFIG`: prints the tool count, calls two servers, then reads stdin.

`fleet.py bare CONFIG` does only what all of them do before they import a client.
"""

import asyncio
import json
import os
import sys

CALLS = [("s0", "list_allowed_directories", {}), ("s1", "echo", {"message": "hello"})]


async def finish(tools: int, call) -> None:
    print(tools, flush=True)
    for server, name, arguments in CALLS:
        assert (await call(server, name, arguments)).content
    print("called", flush=True)
    await asyncio.to_thread(sys.stdin.read)


async def ours(config: str) -> None:
    from indusagi_mcp import MCPClientPool, loadMCPConfig

    cache = os.path.join(os.path.dirname(config), "cache")
    async with MCPClientPool({"servers": loadMCPConfig(config), "lazy": True, "catalogCache": cache}) as pool:
        await finish(
            len(await pool.getTools()), lambda server, name, args: pool.callTool(f"{server}_{name}", args)
        )


async def bare(config: str) -> None:
    print(0, flush=True)


async def together(config: str, connect) -> None:
    """Every server starts at once, each in a task of its own, which is quickest with the peers."""
    with open(config) as file:
        entries = json.load(file)["mcpServers"]
    clients, counts, done = {}, asyncio.Queue(), asyncio.Event()

    async def hold(name: str, entry: dict) -> None:
        async with connect(entry) as clients[name]:
            listed = await clients[name].list_tools()
            counts.put_nowait(len(getattr(listed, "tools", listed)))
            await done.wait()

    async with asyncio.TaskGroup() as tasks:
        for name, entry in entries.items():
            tasks.create_task(hold(name, entry))
        tools = sum([await counts.get() for _ in entries])
        await finish(tools, lambda server, name, args: clients[server].call_tool(name, args))
        done.set()


async def mcp(config: str) -> None:
    from mcp import Client, StdioServerParameters

    await together(config, lambda entry: Client(StdioServerParameters(**entry), mode="legacy"))


async def fastmcp(config: str) -> None:
    from fastmcp import Client
    from fastmcp.client.transports import StdioTransport

    await together(config, lambda entry: Client(StdioTransport(**entry, keep_alive=False)))


if sys.argv[1] != "ours":
    # The peers pass their servers' greetings on to stderr.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
asyncio.run({"ours": ours, "bare": bare, "mcp": mcp, "fastmcp": fastmcp}[sys.argv[1]](sys.argv[2]))
