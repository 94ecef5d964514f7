"""A timed Python client: `client.py ours|sdk|original|parse (URL | COMMAND [ARGUMENT...])`.

`workers.py` describes what it reads and prints.
"""

import asyncio
import json
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from time import perf_counter as now
from typing import Any

ARGUMENTS = json.loads(os.environ["BENCH_ARGUMENTS"])
kind, target, *rest = sys.argv[1:]
is_http = target.startswith("http://")

Call = Callable[[str], Awaitable[int]]


@asynccontextmanager
async def facade() -> AsyncIterator[Call]:
    """Ours and the original, which share an API."""
    mcp: Any = __import__("indusagi_mcp") if kind == "ours" else __import__("indusagi.mcp").mcp
    config = mcp.HttpServerConfig(target) if is_http else mcp.StdioServerConfig(target, rest)
    client = mcp.MCPClient(mcp.MCPClientOptions("bench", config))
    await client.connect()

    async def call(tool: str) -> int:
        result = await client.callTool(tool, ARGUMENTS)
        if result.content:
            return len(result.content[0]["text"])
        return len(result.structuredContent["rows"]) if result.structuredContent else 0

    yield call
    await client.disconnect()


@asynccontextmanager
async def sdk() -> AsyncIterator[Call]:
    from mcp import Client, StdioServerParameters

    async with Client(target if is_http else StdioServerParameters(command=target, args=rest)) as client:

        async def call(tool: str) -> int:
            result: Any = await client.call_tool(tool, ARGUMENTS)
            return len(result.content[0].text if result.content else result.structured_content["rows"])

        yield call


@asynccontextmanager
async def parse() -> AsyncIterator[Call]:
    """No client: only `json.loads` of a reply that was fetched once."""
    replies: dict[str, bytes] = {}

    async def call(tool: str) -> int:
        if tool not in replies:
            request = json.dumps({"id": 1, "method": "tools/call", "params": {"name": tool}}) + "\n"
            replies[tool] = subprocess.check_output([target, *rest], input=request.encode())
        result = json.loads(replies[tool])["result"]
        return len(result["content"][0]["text"] if result["content"] else result["structuredContent"]["rows"])

    yield call


async def measure(call: Call, tool: str, in_flight: int, calls: int) -> str:
    latencies: list[float] = []

    async def lane() -> int:
        read, began = 0, now()
        for _ in range(calls // in_flight):
            read += await call(tool)
            latencies.append(-began + (began := now()))
        return read

    started = now()
    read = sum(await asyncio.gather(*(lane() for _ in range(in_flight))))
    return f"{now() - started} {read} {sorted(latencies)[len(latencies) * 99 // 100]}"


async def stalls(call: Call, tool: str, _in_flight: int, calls: int) -> str:
    """In place of each call's time, the longest that a 1 ms timer was kept waiting during it."""
    read, total = 0, 0.0
    for _ in range(calls):
        task, longest, last = asyncio.ensure_future(call(tool)), 0.0, now()
        while not task.done():
            await asyncio.sleep(0.001)
            longest = max(longest, -last + (last := now()))
        read, total = read + task.result(), total + longest
    return f"{total} {read}"


async def main() -> None:
    async with {"sdk": sdk, "parse": parse}.get(kind, facade)() as call:
        print("ready", flush=True)
        run = stalls if os.environ.get("BENCH_STALLS") else measure
        for line in sys.stdin:
            tool, in_flight, calls = line.split()
            print(await run(call, tool, int(in_flight), int(calls)), flush=True)


asyncio.run(main())
