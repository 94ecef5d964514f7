"""`host.py CONFIG`: the main job, on the default loop and with no loop. It prints what it got as JSON."""

import asyncio
import gc
import json
import sys
import time

from indusagi_mcp import MCPClientPool, loadMCPConfig, sync

OPTIONS = {"servers": loadMCPConfig(sys.argv[1])}
READ = "files_read_text_file", {"path": "hello.txt"}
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


asyncio.run(main())
gc.collect()
asyncio.run(leave_a_task())
with sync.MCPClientPool(OPTIONS) as pool:
    got["blocking"] = pool.callTool(*READ).content[0]["text"]
print(json.dumps(got))
