"""What tool search costs, beside FastMCP's. It prints Markdown.

`run.py` runs it on the installed package. Alone: `build/bench/venv/bin/python bench/search.py`.
Each figure comes from a new process, which is given the same tools and queries, and is timed as a model's
call of `search_tools`. No transport is timed on either side. Our first search also names the tools.
"""

import asyncio
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import report
import toolsets
from workers import ROOT

ROUNDS = 3
QUERIES = 200
SECONDS_OF_QUERIES = 1.0
REFERENCE = ROOT / "tests/node_modules/@modelcontextprotocol"

Figures = dict[str, float]


def resident() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


async def searches(call: Callable[[str], Awaitable[str]], queries: list[str]) -> Figures:
    """`call` gives the text of a search's result."""
    times: list[float] = []
    while queries and (len(times) < 6 or sum(times[1:]) < SECONDS_OF_QUERIES):
        started = time.perf_counter()
        text = await call(queries.pop())
        times.append(time.perf_counter() - started)
        assert len(json.loads(text)) == 5, text
    return {"first": times[0], "later": statistics.median(times[1:])}


async def ours(job: dict[str, Any]) -> Figures:
    from indusagi_mcp import MCPClientPool

    async def call(query: str) -> str:
        return str((await pool.callTool("search_tools", {"query": query})).content[0]["text"])

    async with MCPClientPool({"servers": job["servers"]}) as pool:
        before = resident()
        assert sum(status.toolCount or 0 for status in await pool.getStatus()) == job["count"]
        return await searches(call, job["queries"]) | {"memory": resident() - before}


async def fastmcp(job: dict[str, Any]) -> Figures:
    from fastmcp import FastMCP
    from fastmcp.server.transforms.search import BM25SearchTransform
    from fastmcp.tools import Tool

    tools = [
        Tool(
            name=f"{entry['name']}_{tool['name']}",
            description=tool["description"],
            parameters=tool["inputSchema"],
        )
        for entry in job["servers"]
        for tool in json.loads(Path(entry["config"]["args"][-1]).read_text())
    ]
    server = FastMCP("bench", tools=tools, transforms=[BM25SearchTransform()])

    async def call(query: str) -> str:
        return str((await server.call_tool("search_tools", {"query": query})).content[0].text)

    return await searches(call, job["queries"])


def job(count: int, folder: Path) -> dict[str, Any]:
    folder.mkdir()
    invented = toolsets.Invented()
    queries = [invented.phrase(4) for _ in range(QUERIES)]
    return {"count": count, "queries": queries, "servers": toolsets.servers(invented.tools(count), folder)}


def measure(worker: str, job: dict[str, Any]) -> Figures:
    env = os.environ | {"FASTMCP_CHECK_FOR_UPDATES": "off"}
    command = [sys.executable, __file__, worker]
    return dict(json.loads(subprocess.check_output(command, input=json.dumps(job), env=env, text=True)))


def definitions(folder: Path) -> list[str]:
    """The reference servers' own definitions, repeated under other servers' names until there are 500."""
    from indusagi_mcp import sync

    def reference(name: str, *args: str) -> dict[str, Any]:
        script = str(REFERENCE / f"server-{name}/dist/index.js")
        return {"name": name, "config": {"command": "node", "args": [script, *args]}}

    real = [reference("filesystem", str(folder)), reference("everything", "stdio")]
    with sync.MCPClientPool({"servers": real, "quiet": True}) as pool:
        tools = pool.getTools()
    copies = (tool | {"server": f"s{number}"} for number in itertools.count() for tool in tools)
    with sync.MCPClientPool({"servers": toolsets.servers(itertools.islice(copies, 500), folder)}) as pool:
        lists = pool.getTools("anthropic", search=True), pool.getTools("anthropic")
    assert len(lists[1]) == 500
    sent, full = (len(json.dumps(tools, separators=(",", ":")).encode()) for tools in lists)
    verdict = "under 2%" + " (missed)" * (sent >= 0.02 * full)
    return [
        "Definitions sent, 500 tools",
        f"{sent:,} B",
        f"{full:,} B (all)",
        f"**{sent / full:.2%}**",
        verdict,
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = [definitions(Path(folder))]
        few, many = job(5_000, Path(folder, "few")), job(50_000, Path(folder, "many"))
        turns = [("ours", few), ("fastmcp", few), ("ours", many)]
        rounds = [[measure(*turn) for turn in turns] for _ in range(ROUNDS)]
    small, peer, large = (
        {key: statistics.median(one[key] for one in all) for key in all[0]}
        for all in zip(*rounds, strict=True)
    )

    def shown(figures: Figures, key: str) -> str:
        return f"{figures[key] / 1e6:.0f} MB" if key == "memory" else report.time(figures[key])

    for work, key, target in ("One search", "later", 100), ("The first search, which indexes", "first", 1):
        ratio = peer[key] / small[key]
        verdict = f"at least {target}" + " (missed)" * (ratio < target)
        figures = [shown(small, key), f"{shown(peer, key)} (FastMCP)", f"**{ratio:.1f}**"]
        rows.append([f"{work}, 5,000 tools", *figures, verdict])
    for work, key in ("One search", "later"), ("The first search", "first"), ("Memory", "memory"):
        ratio = large[key] / small[key]
        figures = [shown(large, key), f"{shown(small, key)} (5,000)", f"**{ratio:.1f}**"]
        rows.append([f"{work}, 50,000 tools", *figures, "at most 12" + " (missed)" * (ratio > 12)])
    print(report.table(["From Python", "Ours", "Beside", "Ratio", "Target"], rows))


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        print(json.dumps(asyncio.run({"ours": ours, "fastmcp": fastmcp}[sys.argv[1]](json.load(sys.stdin)))))
