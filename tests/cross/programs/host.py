"""`host.py CONFIG`: the main job, with and without a loop, lazily and watched. It prints JSON."""

import asyncio
import gc
import json
import shutil
import sys
import time
from pathlib import Path

from indusagi_mcp import MCPClientPool, loadMCPConfig, sync

OPTIONS = {"servers": loadMCPConfig(sys.argv[1])}
READ = "files_read_text_file", {"path": "hello.txt"}
FOLDER = Path(sys.argv[1]).parent
got = {}


async def main():
    got["loop"] = type(asyncio.get_running_loop()).__name__
    async with MCPClientPool(OPTIONS) as pool:
        got["file"] = (await pool.callTool(*READ)).content[0]["text"]
        echoes = await asyncio.gather(*(pool.callTool("web_echo", {"message": str(n)}) for n in range(20)))
        got["echoes"] = [echo.content[0]["text"] for echo in echoes]
        before = time.process_time()
        await asyncio.sleep(1)
        got["busyWhileIdle"] = time.process_time() - before > 0.5


async def leave_a_task():
    """`asyncio.run` cancels the task, which still needs the loop's wake-up to disconnect."""

    async def hold():
        try:
            async with MCPClientPool(OPTIONS):
                connected.set()
                await asyncio.Event().wait()
        finally:
            got["disconnected"] = True

    connected = asyncio.Event()
    task = asyncio.create_task(hold())
    await connected.wait()
    return task


async def start_on_demand():
    options = {**OPTIONS, "lazy": True, "catalogCache": str(FOLDER / "catalogues")}
    async with MCPClientPool(options) as pool:
        await pool.getTools("anthropic")
    async with MCPClientPool(options) as pool:
        [best] = await pool.searchTools("read a text file", limit=1, format="anthropic")
        before = pool.getClient("files").state
        result = await pool.callTool(best["name"], READ[1])
        got["lazy"] = [before, best["name"], result.content[0]["text"]]


async def watch_a_file():
    """It appears by a rename, and is then written in place."""
    file, changes = FOLDER / "watched.json", asyncio.Queue()
    file.write_text('{"servers": {}}')

    def note(event):
        if event["type"] == "configChanged":
            changes.put_nowait(event["params"])

    async with MCPClientPool({"servers": [], "onEvent": note}) as pool:
        with pool.watchConfig(str(file)):
            Path(shutil.copy(sys.argv[1], FOLDER / "saved")).replace(file)
            added = (await asyncio.wait_for(changes.get(), 60))["added"]
            file.write_text('{"servers": {}}')
            removed = (await asyncio.wait_for(changes.get(), 60))["removed"]
    got["watched"] = [sorted(added), sorted(removed)]


asyncio.run(main())
asyncio.run(start_on_demand())
asyncio.run(watch_a_file())
gc.collect()
asyncio.run(leave_a_task())
with sync.MCPClientPool(OPTIONS) as pool:
    got["blocking"] = pool.callTool(*READ).content[0]["text"]
print(json.dumps(got))
