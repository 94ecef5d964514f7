"""From config paths to agent tools in one call."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Literal

from ._agent_tools import AgentTool, createMCPAgentToolFactory
from ._calls import compute
from ._log import print_log
from ._options import MCPClientPoolOptions
from ._pool import MCPClientPool
from ._protocol import MCPToolDefinition, read


async def loadMCPTools(
    paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None,
    tools: str | Sequence[str] | None = None,
    *,
    toolOutput: Literal["preview", "full"] | None = None,
) -> list[AgentTool]:
    """Starts the servers that `paths` configure, and returns their tools. Each keeps its server running.

    A path is a file or a directory to search. `tools` keeps only those named, ignoring case, `_` and `-`.
    Both may be joined with commas. Whatever fails is skipped, silently unless `INDUSAGI_DEBUG` is set.
    """
    found = compute("loadServers", {"paths": paths})
    for error in found["errors"]:
        print_log("warning", error)
    pool = MCPClientPool(MCPClientPoolOptions(found["servers"], quiet=True))
    if tools is not None:
        pool.restrictTools(tools)
    await pool.connectAll()
    report = await pool.inspectTools()
    clients = {client.serverName: client for client in pool.getAllClients()}
    return [
        createMCPAgentToolFactory(
            read(MCPToolDefinition, {**tool, "name": route["toolName"]}),
            clients[route["serverName"]],
            name=route["name"],
            toolOutput=toolOutput,
        )()
        for tool, route in zip(report["tools"], report["routes"], strict=True)
    ]
