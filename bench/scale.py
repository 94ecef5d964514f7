"""Many servers and large sizes. `run.py` runs it on the installed package; it prints its figures as JSON."""

import asyncio
import json
import os
import statistics
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from indusagi_mcp import MCPClient, MCPClientPool
from workers import ROUNDS, YARDSTICK

SERVERS = 100
IDLE_SECONDS = 3


def yardstick(name: str, *args: str) -> dict[str, object]:
    return {"name": name, "config": {"command": YARDSTICK, "args": args}}


def resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


async def many_servers() -> dict[str, float]:
    async with MCPClient(yardstick("warm-up")) as first:
        await first.listTools()
    before, started = resident(), time.perf_counter()
    async with MCPClientPool(
        {"servers": [yardstick(f"s{n}", "--delay-ms", "1000") for n in range(SERVERS)]}
    ) as pool:
        ready = time.perf_counter() - started
        assert sum(map(bool, (await pool.listAllTools()).values())) == SERVERS
        await asyncio.sleep(0.5)
        cpu = time.process_time()
        await asyncio.sleep(IDLE_SECONDS)
        return {
            "ready": ready,
            "idleCpu": (time.process_time() - cpu) / IDLE_SECONDS,
            "bytesEach": (resident() - before) / SERVERS,
        }


async def timed(work: Callable[[], Awaitable[object]]) -> float:
    started = time.perf_counter()
    await work()
    return time.perf_counter() - started


async def sizes(scale: int) -> dict[str, float]:
    async with MCPClient(yardstick("large", "--scale", str(scale))) as client:

        async def first_listing() -> float:
            await client.disconnect()
            await client.connect()
            return await timed(client.listTools)

        def burst() -> Awaitable[object]:
            return asyncio.gather(*(client.callTool("small", {}) for _ in range(64 * scale)))

        rounds = range(3 * ROUNDS)
        return {
            "result": statistics.median([await timed(lambda: client.callTool("text", {})) for _ in rounds]),
            "calls": statistics.median([await timed(burst) for _ in rounds]),
            "tools": statistics.median([await first_listing() for _ in rounds]),
        }


async def main() -> None:
    print(json.dumps({"pool": await many_servers(), "small": await sizes(1), "large": await sizes(10)}))


asyncio.run(main())
