"""The `clientFactory` that an agent SDK asks for: a transport in, a client that connects itself out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ._client import MCPClient
from ._compat import Self
from ._error_factories import createNotConnectedError
from ._protocol import MCPToolCallResult, MCPToolDefinition


class MCPFactoryClient:
    """A client that connects on first use, and again if its server has gone, until it is closed."""

    def __init__(self, client: MCPClient) -> None:
        self._client = client
        self._closed = False

    async def listTools(self) -> list[MCPToolDefinition]:
        """The server's tools."""
        return await (await self._ready()).listTools()

    async def callTool(
        self, name: str | Mapping[str, Any], args: Mapping[str, Any] | None = None
    ) -> MCPToolCallResult:
        """Calls a tool, given as `(name, args)` or as `({"name": …, "arguments": …})`."""
        request: Mapping[str, Any] = name if isinstance(name, Mapping) else {"name": name, "arguments": args}
        return await (await self._ready()).callTool(request["name"], request.get("arguments") or {})

    async def close(self) -> None:
        """Stops the server. Later calls fail with NOT_CONNECTED."""
        self._closed = True
        await self._client.disconnect()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _ready(self) -> MCPClient:
        if self._closed:
            raise createNotConnectedError(self._client.serverName)
        if not self._client.connected:
            await self._client.connect()
        return self._client


def createMCPClientFactory(**options: Any) -> Callable[[Mapping[str, Any]], MCPFactoryClient]:
    """Makes a function from a transport to a client.

    A transport is `{"kind": "stdio", "command", "args"}` or `{"kind": "http", "url", "headers"}`.
    `options` are those of `MCPClientOptions`; `name` defaults to the transport's kind.
    """

    def create(transport: Mapping[str, Any]) -> MCPFactoryClient:
        entry: dict[str, Any] = {"name": transport.get("kind", "server"), **options, "config": transport}
        return MCPFactoryClient(MCPClient(entry))

    return create
