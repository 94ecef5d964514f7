"""Only checked, never run. A needless ignore fails the check, so each marks a mistake that is caught."""

import logging
from typing import Any, assert_type

from indusagi_mcp import MCPClient, MCPClientOptionsDict, MCPClientPool, loadMCPConfig, sync


async def tools_and_results(pool: MCPClientPool, blocking: sync.MCPClientPool) -> None:
    assert_type((await pool.getTools())[0]["name"], str)
    assert_type((await pool.getTools("openai"))[0]["function"]["name"], str)
    assert_type((await pool.getTools("openai-responses"))[0]["name"], str)
    assert_type((await pool.getTools("gemini"))[0]["functionDeclarations"][0]["name"], str)
    assert_type(blocking.getTools("anthropic", search=True)[0]["input_schema"], dict[str, object])
    (await pool.getTools("openai"))[0]["name"]  # type: ignore[typeddict-item]
    blocking.getTools("anthropic")[0]["inputSchema"]  # type: ignore[typeddict-item]

    [block] = (await pool.callTool("a")).content
    assert_type(block["text"], str)
    assert_type(block["resource"]["uri"], str)
    block["txet"]  # type: ignore[typeddict-item]
    assert_type(pool.instructions, str)


def options(read_from_a_file: dict[str, Any]) -> None:
    entry: MCPClientOptionsDict = {"name": "a", "config": {"command": "run", "args": ["x"]}, "timeout": 5}
    MCPClient(entry)
    MCPClient({"name": "a", "transport": {"kind": "http", "url": "http://127.0.0.1"}})
    MCPClientPool({"servers": loadMCPConfig("mcp.json"), "logger": logging.getLogger()})
    MCPClientPool({"servers": [entry, read_from_a_file, {"name": "b", "config": read_from_a_file}]})
    sync.MCPClientPool(read_from_a_file)

    MCPClient({"name": "a", "config": {"command": "run"}, "timeout": "5"})  # type: ignore
    MCPClient({"name": "a", "config": {"comand": "run"}})  # type: ignore
    MCPClientPool({"servers": [], "reconect": True})  # type: ignore
