"""Publishes a tool box to an MCP client, over the official SDK's streams."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
from dataclasses import dataclass
from typing import Any, Protocol

from .._calls import Handle, compute
from .._log import print_log
from .._server import MCPServer, MCPServerOptions
from ._contract import ToolBox
from ._framework import framework

# A connection lasts as long as its transport, even if its host is dropped.
_relays: set[asyncio.Task[None]] = set()


@dataclass(frozen=True, slots=True)
class ProviderHostInfo:
    """The identity that clients are told."""

    name: str
    """The name by which the program introduces itself to its peer."""
    version: str
    """The program's own version, which is not that of the protocol."""


class ProviderHost(Protocol):
    """A server for one tool box. It does nothing until it is connected."""

    async def connect(self, transport: tuple[Any, Any]) -> None:
        """Serves in the background on the SDK's `(read_stream, write_stream)`, until those close."""


class _Host:
    def __init__(self, box: ToolBox, info: ProviderHostInfo) -> None:
        self._box = box
        self._server = MCPServer(MCPServerOptions(info.name, [], info.version))
        self._published: dict[str, Any] = {}

    async def connect(self, transport: tuple[Any, Any]) -> None:
        read, write = transport
        self._publish()
        connection = Handle(await self._server._serve("openConnection"))
        _relays.add(relay := asyncio.create_task(self._relay(connection, read, write)))
        relay.add_done_callback(_relays.discard)

    def _publish(self) -> None:
        """Brings the server in line with the box, whose tools may change."""
        current = {descriptor.name: descriptor for descriptor in self._box.descriptors()}
        for name in self._published.keys() - current.keys():
            self._server.removeTool(name)
        for name, descriptor in current.items():
            if self._published.get(name) != descriptor:
                definition = {
                    "name": name,
                    "description": descriptor.description,
                    "parameters": descriptor.parameters,
                }
                self._server.addTool(definition | {"execute": self._runner(name)})
        self._published = current

    def _runner(self, name: str) -> object:
        async def execute(_id: str, arguments: object, signal: Any, _update: object) -> object:
            outcome = await self._box.runner.run(
                framework().ToolCall(id=name, name=name, input=arguments), signal
            )
            return compute("projectToolOutcome", {"output": outcome.output, "isError": outcome.is_error})

        return execute

    async def _relay(self, connection: Handle, read: Any, write: Any) -> None:
        anyio = importlib.import_module("anyio")
        directions = [
            asyncio.create_task(self._take(connection, read)),
            asyncio.create_task(_give(connection, write)),
        ]
        try:
            finished, _ = await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
            with contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                await asyncio.gather(*finished)
        except Exception as error:
            print_log("error", f"[MCP Server] The transport of {self._server.name} failed: {error!r}")
        finally:
            for direction in directions:
                direction.cancel()
            connection.close()
            await write.aclose()

    async def _take(self, connection: Handle, read: Any) -> None:
        async for item in read:
            # The SDK passes on what it could not parse as an exception.
            if isinstance(item, Exception):
                continue
            message = item.message.model_dump(mode="json", by_alias=True, exclude_unset=True)
            if message.get("method") == "tools/list":
                self._publish()
            await connection.call("send", {"jsonrpc": "2.0", **message})


async def _give(connection: Handle, write: Any) -> None:
    types = importlib.import_module("mcp.types")
    wrap = importlib.import_module("mcp.shared.message").SessionMessage
    # In `mcp` 1.x the message type is a model of its own; in 2.x it is a union.
    adapter = getattr(types, "jsonrpc_message_adapter", None)
    parse = adapter.validate_python if adapter else types.JSONRPCMessage.model_validate
    while (message := await connection.call("receive")) is not None:
        await write.send(wrap(parse(message)))


def create_provider_host(box: ToolBox, info: ProviderHostInfo | None = None) -> ProviderHost:
    """A host whose tools are the box's. Each outcome is sent as one text block."""
    return _Host(box, info or ProviderHostInfo("indus-provider-host", "0.1.0"))
