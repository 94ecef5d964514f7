"""A server that answers before the host would sleep must not cost the host's loop its turns."""

import pytest
from harness import compile_yardstick, run_node, run_python

PYTHON = """
import asyncio, sys
from indusagi_mcp import MCPClient, MCPError

async def lane(client):
    while True:
        assert (await client.callTool("small")).content[0]["text"] == "ok"
        try:
            await client.request("unknown")
            sys.exit("an error was taken for a result")
        except MCPError as error:
            assert "Method not found" in error.message

async def cancelled_first(client):
    for _ in range(5):
        await client.callTool("small")
    asyncio.current_task().cancel()
    await client.callTool("small")
    sys.exit("a call went past a cancellation")

async def main():
    async with MCPClient({"name": "quick", "config": {"command": sys.argv[1]}}) as client:
        lanes = [asyncio.create_task(lane(client)) for _ in range(int(sys.argv[2]))]
        for _ in range(50):
            await asyncio.sleep(0.005)
        assert all([each.cancel() for each in lanes]), lanes
        await asyncio.wait(lanes)
        for _ in range(100):
            await asyncio.wait([asyncio.create_task(cancelled_first(client))])
        print((await client.callTool("small")).content[0]["text"])

asyncio.run(main())
"""

NODE = """
import { setTimeout as sleep } from "node:timers/promises";
import { MCPClient } from "indusagi-mcp";

const client = new MCPClient({ name: "quick", config: { command: process.argv[1] } });
await client.connect();
let going = true;
const lanes = Array.from({ length: Number(process.argv[2]) }, async () => {
  while (going) await client.callTool("small");
});
for (let turn = 0; turn < 50; turn++) await sleep(5);
going = false;
await Promise.all(lanes);
console.log((await client.callTool("small")).content[0].text);
await client.disconnect();
"""


@pytest.fixture(scope="module")
def yardstick(tmp_path_factory):
    return compile_yardstick(tmp_path_factory.mktemp("quick"))


@pytest.mark.parametrize("lanes", ["1", "64"])
@pytest.mark.parametrize(
    ("runner", "program"), [(run_python, PYTHON), (run_node, NODE)], ids=["python", "node"]
)
def test_timers_run_beside_an_endless_chain_of_calls(yardstick, runner, program, lanes):
    assert runner(program, yardstick, lanes, timeout=60).stdout == "ok\n"


CALM = """
import sys
from pathlib import Path
from indusagi_mcp import sync

with sync.MCPClient({"name": "quick", "config": {"command": sys.argv[1]}}) as client:
    for _ in range(2000):
        client.callTool("small")
    [ours] = [task for task in Path("/proc/self/task").iterdir() if "indusagi" in (task / "comm").read_text()]
    print((ours / "io").read_text().split()[1])
"""


@pytest.mark.linux
def test_with_spinning_off_the_io_thread_reads_every_reply(yardstick):
    reply = '{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"ok"}]}}\n'
    assert int(run_python(CALM, yardstick, env={"INDUSAGI_MCP_SPIN": "0"}).stdout) >= 2000 * len(reply)
