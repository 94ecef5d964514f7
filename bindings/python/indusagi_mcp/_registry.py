"""Puts agent tools in a registry: the framework's, the small one here, or any with `register`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ._agent_tools import MCPToolClient, createMCPAgentToolFactory
from ._client import MCPClient
from ._config import loadMCPConfig
from ._error_factories import createToolNotFoundError
from ._errors import MCPError
from ._log import print_log
from ._models import member
from ._options import MCPClientPoolOptions
from ._pool import MCPClientPool
from ._protocol import MCPToolDefinition


class _Metadata(dict[str, str]):
    """Some registries read it by key, and the framework's reads it by attribute."""

    __slots__ = ()

    def __getattr__(self, name: str) -> str:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class ToolRegistry:
    """Tools by name, for programs that do not use the framework's registry. It has the same methods."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[Any, Callable[[], Any]]] = {}

    def register(self, meta: Any, create: Callable[[], Any]) -> None:
        """Adds a tool's metadata and its factory, in place of any with the same `name`."""
        self._entries[meta["name"] if isinstance(meta, dict) else meta.name] = (meta, create)

    def create(self, name: str) -> Any:
        """Makes one tool. An unknown name is a TOOL_NOT_FOUND error."""
        if name not in self._entries:
            raise createToolNotFoundError(name)
        return self._entries[name][1]()

    def create_many(self, names: Sequence[str]) -> list[Any]:
        """Makes these tools."""
        return [self.create(name) for name in names]

    def list_metadata(self) -> list[Any]:
        """Each tool's `name`, `label`, `category` and `description`."""
        return [meta for meta, _ in self._entries.values()]


class InitializedMCP(NamedTuple):
    """What `initializeMCP` connected, and how many tools it registered."""

    pool: MCPClientPool
    """The connected servers. Call its `disconnectAll` when you are done."""
    toolCount: int
    """How many tools the registry took."""


async def registerMCPToolsInRegistry(
    registry: Any, client: MCPToolClient, tools: Sequence[MCPToolDefinition]
) -> int:
    """Calls `registry.register(meta, factory)` for each tool, and counts those that it took."""
    count = 0
    for definition in tools:
        try:
            create = createMCPAgentToolFactory(definition, client)
            tool = create()
            meta = _Metadata(
                name=tool.name, label=tool.label, category=tool.category, description=tool.description
            )
            registry.register(meta, create)
            count += 1
        except Exception as error:
            name = member(definition, "name")
            print_log("error", f"[{client.serverName}] Failed to register tool {name!r}: {error}")
    return count


async def _register_all(registry: Any, client: MCPClient) -> int:
    try:
        return await registerMCPToolsInRegistry(registry, client, await client.listTools())
    except MCPError as error:
        print_log("error", f"[{client.serverName}] Failed to list tools: {error.message}")
        return 0


async def initializeMCP(registry: Any, cwd: str | None = None) -> InitializedMCP:
    """Loads the config for `cwd`, connects its servers and registers their tools. Failures are skipped."""
    pool = MCPClientPool(MCPClientPoolOptions(servers=loadMCPConfig(cwd)))
    try:
        await pool.connectAll()
        return InitializedMCP(
            pool, sum([await _register_all(registry, client) for client in pool.getAllClients()])
        )
    except BaseException:
        await pool.disconnectAll()
        raise
