"""The blocking pool."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

from .._handlers import with_options
from .._options import MCPCallOptions, ServerEntry
from .._pool_base import PoolBase, by_server
from .._protocol import (
    MCPPrompt,
    MCPResource,
    MCPServerStatus,
    MCPToolCallResult,
    MCPToolDefinition,
    read_all,
    read_result,
)
from .._providers import MCPToolFormat, MCPToolReport
from ._client import MCPClient


class MCPClientPool(PoolBase[MCPClient]):
    """Clients of several servers, of which any may fail without harm to the rest. Its methods block."""

    _client_class = MCPClient

    def __enter__(self) -> Self:
        try:
            self.connectAll()
        except BaseException:
            self.disconnectAll()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.disconnectAll()

    def connectAll(self) -> None:
        """Connects all servers in parallel. One that fails is logged and skipped; see `getFailures`."""
        if self._edited():
            self.reload(self.options.servers)
        else:
            self._handle.block("connectAll")

    def disconnectAll(self) -> None:
        """Stops every server, waits until all have gone, and empties the pool."""
        self._handle.block("disconnectAll")

    def reload(self, servers: Sequence[ServerEntry] | None = None) -> None:
        """Restarts the configured servers. Given a new list, touches only the servers that changed."""
        if servers is None and self._edited():
            self.disconnectAll()
            servers = self.options.servers
        self._handle.block("reload", self._reload_params(servers))

    def addServer(self, config: ServerEntry) -> bool:
        """Adds and connects a server. False if its name is taken or connecting fails."""
        return self._handle.block("addServer", self._add_params(config)) is True

    def removeServer(self, name: str) -> bool:
        """Stops a server. False if the pool has none by that name."""
        self._clients.pop(name, None)
        return self._handle.block("removeServer", {"name": name}) is True

    def getStatus(self) -> list[MCPServerStatus]:
        """The state and counts of each server that connected."""
        return read_all(MCPServerStatus, self._handle.block("getStatus"))

    def listAllTools(self) -> dict[str, list[MCPToolDefinition]]:
        """Each connected server's tools. A listing that fails counts as empty."""
        return by_server(MCPToolDefinition, self._handle.block("listAllTools"))

    def listAllResources(self) -> dict[str, list[MCPResource]]:
        """Each connected server's resources."""
        return by_server(MCPResource, self._handle.block("listAllResources"))

    def listAllPrompts(self) -> dict[str, list[MCPPrompt]]:
        """Each connected server's prompts."""
        return by_server(MCPPrompt, self._handle.block("listAllPrompts"))

    def getTools(self, format: MCPToolFormat = "mcp") -> list[Any]:
        """Every server's tools under unique names, to pass as that provider's `tools`."""
        tools: list[Any] = self._handle.block("getTools", {"format": format})
        return tools

    def inspectTools(self, format: MCPToolFormat = "mcp") -> MCPToolReport:
        """`getTools`, with where each tool lives and all that the provider could not be told."""
        report: MCPToolReport = self._handle.block("inspectTools", {"format": format})
        return report

    def callTool(
        self, name: str, args: Mapping[str, Any] | str | None = None, **options: Unpack[MCPCallOptions]
    ) -> MCPToolCallResult:
        """Makes a model's call: `name` is from `getTools`, and `args` may be JSON text."""
        params, on_progress = with_options({"name": name, "arguments": args}, options)
        return read_result(self._handle.block("callTool", params, on_progress))
