"""Loads mcp.json, shows its servers and their tools, and reads a file through one."""

import asyncio

from indusagi_mcp import MCPClientPool, loadMCPConfig


async def main() -> None:
    async with MCPClientPool({"servers": loadMCPConfig("examples/mcp.json")}) as pool:
        for status in await pool.getStatus():
            print(status)
        for server, tools in (await pool.listAllTools()).items():
            print(f"{server}:", ", ".join(tool.name for tool in tools))
        result = await pool.callTool("filesystem_read_text_file", {"path": "hello.txt"})
        print(result.content[0]["text"])


asyncio.run(main())
