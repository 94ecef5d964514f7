"""The asyncio pool. The blocking one borrows its methods, which may therefore use only `PoolBase`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

from ._client import MCPClient
from ._compat import Self, Unpack
from ._handlers import with_options
from ._json import finite
from ._options import MCPCallOptions
from ._pool_base import PoolBase, by_server
from ._protocol import (
    MCPPrompt,
    MCPResource,
    MCPServerStatus,
    MCPTask,
    MCPToolCallResult,
    MCPToolDefinition,
    read_all,
    read_result,
    read_task,
)
from ._providers import MCPToolFormat, MCPToolReport
from ._search import MCPSearchOptions

if TYPE_CHECKING:
    from . import _provider_shapes as shapes
    from ._option_dicts import Entry

_Mode: TypeAlias = bool | MCPSearchOptions | None


class MCPClientPool(PoolBase[MCPClient]):
    """Clients of several servers, of which any may fail without harm to the rest."""

    _client_class = MCPClient

    async def __aenter__(self) -> Self:
        try:
            await self.connectAll()
        except BaseException:
            await self.disconnectAll()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.disconnectAll()

    async def connectAll(self) -> None:
        """Connects all servers in parallel. One that fails is logged and skipped; see `getFailures`."""
        with self._changing():
            await self._handle.call("connectAll", self._edits())

    async def disconnectAll(self) -> None:
        """Stops every server, waits until all have gone, and empties the pool."""
        with self._changing():
            await self._handle.call("disconnectAll")

    async def reload(self, servers: Sequence[Entry] | None = None) -> None:
        """Restarts the configured servers. Given a new list, touches only the servers that changed."""
        with self._changing():
            await self._handle.call("reload", self._reload_params(servers))

    async def addServer(self, config: Entry) -> bool:
        """Adds and connects a server. False if its name is taken or connecting fails."""
        with self._changing():
            params = self._add_params(config)
            return params is not None and await self._handle.call("addServer", params) is True

    async def removeServer(self, name: str) -> bool:
        """Stops a server. False if the pool has none by that name."""
        with self._changing():
            return await self._handle.call("removeServer", {"name": name}) is True

    async def getStatus(self) -> list[MCPServerStatus]:
        """The state and counts of each server that connected."""
        return read_all(MCPServerStatus, await self._handle.call("getStatus"))

    async def listAllTools(self) -> dict[str, list[MCPToolDefinition]]:
        """Each connected server's tools. A listing that fails counts as empty."""
        return by_server(MCPToolDefinition, await self._handle.call("listAllTools"))

    async def listAllResources(self) -> dict[str, list[MCPResource]]:
        """Each connected server's resources."""
        return by_server(MCPResource, await self._handle.call("listAllResources"))

    async def listAllPrompts(self) -> dict[str, list[MCPPrompt]]:
        """Each connected server's prompts."""
        return by_server(MCPPrompt, await self._handle.call("listAllPrompts"))

    @overload
    async def getTools(
        self, format: Literal["mcp", "framework"] = "mcp", *, search: _Mode = None, defer: _Mode = None
    ) -> list[shapes.Tool]: ...
    @overload
    async def getTools(
        self, format: Literal["openai"], *, search: _Mode = None, defer: _Mode = None, strict: bool = False
    ) -> list[shapes.OpenAITool]: ...
    @overload
    async def getTools(
        self,
        format: Literal["openai-responses"],
        *,
        search: _Mode = None,
        defer: _Mode = None,
        strict: bool = False,
    ) -> list[shapes.ResponsesTool]: ...
    @overload
    async def getTools(
        self, format: Literal["anthropic"], *, search: _Mode = None, defer: _Mode = None, strict: bool = False
    ) -> list[shapes.AnthropicTool]: ...
    @overload
    async def getTools(
        self, format: Literal["gemini"], *, search: _Mode = None, defer: _Mode = None
    ) -> list[shapes.GeminiTool]: ...
    @overload
    async def getTools(
        self, format: MCPToolFormat, *, search: _Mode = None, defer: _Mode = None, strict: bool = False
    ) -> list[Any]: ...
    async def getTools(
        self,
        format: MCPToolFormat = "mcp",
        *,
        search: _Mode = None,
        defer: _Mode = None,
        strict: bool = False,
    ) -> list[Any]:
        """Every server's tools under unique names, to pass as that provider's `tools`.

        `search` gives `search_tools` and `call_tool` instead. `defer` marks them for the provider's
        own search. `strict` asks OpenAI or Anthropic to hold the model to each schema that allows it.
        """
        tools: list[Any] = await self._handle.call(
            "getTools", {"format": format, "search": search, "defer": defer, "strict": strict}
        )
        return tools

    async def searchTools(
        self, query: str, *, limit: int | None = None, format: MCPToolFormat = "mcp"
    ) -> list[Any]:
        """The tools that best match `query`, as `getTools` gives them. `limit` defaults to 5."""
        tools: list[Any] = await self._handle.call(
            "searchTools", {"query": query, "limit": limit, "format": format}
        )
        return tools

    async def inspectTools(
        self,
        format: MCPToolFormat = "mcp",
        *,
        search: _Mode = None,
        defer: _Mode = None,
        strict: bool = False,
    ) -> MCPToolReport:
        """`getTools`, with where each server's tools live and all that the provider could not be told."""
        params = {"format": format, "search": search, "defer": defer, "strict": strict}
        report: MCPToolReport = await self._handle.call("inspectTools", params)
        return report

    async def callTool(
        self, name: str, args: Mapping[str, Any] | str | None = None, **options: Unpack[MCPCallOptions]
    ) -> MCPToolCallResult:
        """Makes a model's call: `name` is from `getTools`, and `args` may be JSON text."""
        params, on_progress = with_options({"name": name, "arguments": args}, options)
        return read_result(await self._handle.call("callTool", params, on_progress))

    async def startTask(
        self,
        name: str,
        args: Mapping[str, Any] | str | None = None,
        *,
        ttl: float | None = None,
        **options: Unpack[MCPCallOptions],
    ) -> MCPTask:
        """As a client's `startTask`, for a name from `getTools`. The `taskId` names the server too."""
        params = {"name": name, "arguments": args, **finite({"ttl": ttl})}
        return read_task(await self._handle.call("startTask", *with_options(params, options)))

    async def getTask(self, taskId: str, **options: Unpack[MCPCallOptions]) -> MCPTask:
        """How a task stands. Any pool that has its server may have started it."""
        return read_task(await self._handle.call("getTask", *with_options({"taskId": taskId}, options)))

    async def getTaskResult(self, taskId: str, **options: Unpack[MCPCallOptions]) -> MCPToolCallResult:
        """Waits for a task's result, and answers its questions. Giving up does not cancel the task."""
        params, on_progress = with_options({"taskId": taskId}, options)
        return read_result(await self._handle.call("getTaskResult", params, on_progress))

    async def cancelTask(self, taskId: str, **options: Unpack[MCPCallOptions]) -> None:
        """Asks its server to stop a task. One that has ended stays as it is."""
        await self._handle.call("cancelTask", *with_options({"taskId": taskId}, options))
