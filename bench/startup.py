"""From a program's first import to its first result, so that no client gains by importing late."""

import statistics
import subprocess

from comparison import Cell
from workers import INSTALLED, PYTHON, ROUNDS, YARDSTICK, Command

FACADE = """
import asyncio
from {} import MCPClientPool, MCPClientPoolOptions, MCPConnectionOptions, StdioServerConfig
async def main():
    pool = MCPClientPool(MCPClientPoolOptions([MCPConnectionOptions("y", StdioServerConfig(SERVER))]))
    await pool.connectAll()
    await pool.getClient("y").callTool("small", {{}})
    done()
    await pool.disconnectAll()
asyncio.run(main())
"""
PYTHON_SDK = """
import asyncio
from mcp import Client, StdioServerParameters
async def main():
    async with Client(StdioServerParameters(command=SERVER)) as client:
        await client.call_tool("small", {})
        done()
asyncio.run(main())
"""
NODE_POOL = """
const { MCPClientPool } = await import("indusagi-mcp");
const pool = new MCPClientPool({ servers: [{ name: "y", config: { command: SERVER } }] });
await pool.connectAll();
await pool.getClient("y").callTool("small", {});
done();
await pool.disconnectAll();
"""
NODE_SDK = """
const {{ Client }} = await import("@modelcontextprotocol/{}");
const {{ StdioClientTransport }} = await import("@modelcontextprotocol/{}");
const client = new Client({{ name: "bench", version: "1" }});
await client.connect(new StdioClientTransport({{ command: SERVER }}));
await client.callTool({{ name: "small", arguments: {{}} }});
done();
await client.close();
"""


def in_python(interpreter: str, program: str) -> Command:
    clock = "from time import perf_counter as now; t = now(); done = lambda: print('took', now() - t)"
    return [interpreter, "-c", f"SERVER = {YARDSTICK!r}; {clock}{program}"]


def in_node(program: str) -> Command:
    clock = "const t = performance.now(), done = () => console.log('took', (performance.now() - t) / 1000);"
    return ["node", "--input-type=module", "-e", f"const SERVER = {YARDSTICK!r}; {clock}{program}"]


PROGRAMS = {
    "Python": {
        "ours": in_python(PYTHON, FACADE.format("indusagi_mcp")),
        "mcp 2": in_python(PYTHON, PYTHON_SDK),
        "indusagi": in_python(str(INSTALLED / "original/bin/python"), FACADE.format("indusagi.mcp")),
    },
    "Node": {
        "ours": in_node(NODE_POOL),
        "sdk 1": in_node(NODE_SDK.format("sdk/client/index.js", "sdk/client/stdio.js")),
        "client 2": in_node(NODE_SDK.format("client", "client/stdio")),
    },
}


def first_result(language: str) -> list[Cell]:
    def once(program: Command) -> float:
        # The original logs to stdout.
        words = subprocess.check_output(program, cwd=INSTALLED / "node").split()
        return float(words[words.index(b"took") + 1])

    if not (programs := PROGRAMS.get(language)):
        return []
    rounds = [{name: once(program) for name, program in programs.items()} for _ in range(2 * ROUNDS + 1)][1:]
    times = {name: statistics.median(times[name] for times in rounds) for name in programs}
    return [Cell("Import, connect and one call", language, None, times.pop("ours"), times)]
