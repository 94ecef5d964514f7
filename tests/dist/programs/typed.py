"""A user's program, which mypy checks and Python then runs."""

import asyncio
from typing import assert_type

import indusagi_mcp
from indusagi.interop import RemoteToolRef, qualify_tool_name
from indusagi.mcp import MCPClient, MCPClientPool, MCPError, MCPErrorCode, loadMCPConfig
from indusagi_mcp import sync

server = indusagi_mcp.MCPServer("typed")


@server.tool
def double(number: int) -> int:
    return 2 * number


@server.prompt(title="Greeting")
def greet(name: str) -> str:
    return f"Hello, {name}"


assert_type(double(1), int)
assert_type(greet("you"), str)


async def main() -> None:
    assert_type(qualify_tool_name(RemoteToolRef("server", "tool")), str)
    async with MCPClientPool({"servers": loadMCPConfig("examples/mcp.json")}) as pool:
        assert_type(pool, indusagi_mcp.MCPClientPool)
        client = assert_type(pool.getClient("everything"), MCPClient | None)
        assert client
        print([assert_type(tool.name, str) for tool in await client.listTools()])
        try:
            await client.callTool("absent", {})
        except MCPError as error:
            assert assert_type(error.code, MCPErrorCode) is MCPErrorCode.TOOL_NOT_FOUND


asyncio.run(main())
with sync.MCPClientPool({"servers": loadMCPConfig("examples/mcp.json")}) as blocking:
    print(blocking.listAllTools())
    print(blocking.callTool("filesystem_read_text_file", {"path": "hello.txt"}).content[0]["text"])
