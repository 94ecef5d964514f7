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


async def result(client: MCPClient, scale: int) -> float:
    return await timed(lambda: client.callTool("text", {}))


async def burst(client: MCPClient, scale: int) -> float:
    return await timed(lambda: asyncio.gather(*(client.callTool("small", {}) for _ in range(64 * scale))))


async def first_listing(client: MCPClient, scale: int) -> float:
    await client.disconnect()
    await client.connect()
    return await timed(client.listTools)


async def sizes() -> dict[str, dict[str, float]]:
    """The two sizes take turns, since the machine's speed drifts."""
    figures: dict[str, dict[str, float]] = {"small": {}, "large": {}}
    async with (
        MCPClient(yardstick("small", "--scale", "1")) as small,
        MCPClient(yardstick("large", "--scale", "10")) as large,
    ):
        for key, work in (("result", result), ("calls", burst), ("tools", first_listing)):
            rounds = [(await work(small, 1), await work(large, 10)) for _ in range(3 * ROUNDS)]
            figures["small"][key], figures["large"][key] = map(statistics.median, zip(*rounds, strict=True))
    return figures


async def main() -> None:
    print(json.dumps({"pool": await many_servers(), **await sizes()}))


asyncio.run(main())
