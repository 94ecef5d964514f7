"""From config paths to agent tools in one call."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

from ._agent_tools import AgentTool, MCPToolClient, PoolRoute, createMCPAgentToolFactory
from ._calls import compute
from ._log import print_log
from ._options import MCPClientPoolOptions
from ._pool import MCPClientPool
from ._protocol import MCPToolDefinition, read
from ._search import MCPEmbedder, MCPSearchOptions


async def loadMCPTools(
    paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None,
    tools: str | Sequence[str] | None = None,
    *,
    toolOutput: Literal["preview", "full"] | None = None,
    search: bool | MCPSearchOptions | None = None,
    embed: MCPEmbedder | None = None,
    resultBudget: int | None = None,
) -> list[AgentTool]:
    """Starts the servers that `paths` configure, and returns their tools. Each keeps its server running.

    A path is a file or a directory to search. `tools` keeps only those named, ignoring case, `_` and `-`.
    Both may be joined with commas. Whatever fails is skipped, silently unless `INDUSAGI_DEBUG` is set.
    `search` is as for a pool's `getTools`; `embed` and `resultBudget` are options of a pool.
    """
    found = compute("loadServers", {"paths": paths})
    for error in found["errors"]:
        print_log("warning", error)
    pool = MCPClientPool(
        MCPClientPoolOptions(found["servers"], quiet=True, embed=embed, resultBudget=resultBudget)
    )
    if tools is not None:
        pool.restrictTools(tools)
    await pool.connectAll()
    report = await pool.inspectTools(search=search)
    routes = {route["name"]: route for route in report["routes"]}
    clients = {client.serverName: client for client in pool.getAllClients()}

    def make(tool: dict[str, Any]) -> AgentTool:
        name, route = tool["name"], routes.get(tool["name"])
        client: MCPToolClient
        if route and not search and not resultBudget:
            client, output = clients[route["serverName"]], toolOutput
        else:
            client = PoolRoute(route["serverName"] if route else "mcp", partial(pool.callTool, name))
            output = toolOutput if toolOutput and (route or name == "call_tool") else "full"
        definition = read(MCPToolDefinition, {**tool, "name": route["toolName"] if route else name})
        return createMCPAgentToolFactory(definition, client, name=name, toolOutput=output)()

    return [make(tool) for tool in report["tools"]]
