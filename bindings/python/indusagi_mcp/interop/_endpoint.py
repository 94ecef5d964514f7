"""One server, as the interop layer sees it: a view of the core's client, with phases and faults."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import Any

from .._calls import Handle, compute
from .._compat import Self
from .._errors import MCPError, error_from_json
from .._json import fields_of, finite
from ._blocks import readable
from ._contract import (
    EndpointPhase,
    EndpointStatus,
    ProtocolFault,
    RemoteCallResult,
    RemoteTool,
    RemoteToolRef,
    ServerConfig,
)
from ._framework import framework
from ._session import SessionFactory, relay


def written(config: ServerConfig) -> Mapping[str, Any]:
    return finite({"kind": getattr(config, "kind", None), **fields_of(config)})


def _fault(fault: dict[str, Any]) -> ProtocolFault:
    cause = fault.get("cause")
    return ProtocolFault(fault["kind"], fault["message"], cause and error_from_json(cause))


def _tools(tools: list[dict[str, Any]]) -> tuple[RemoteTool, ...]:
    describe = framework().ToolDescriptor
    return tuple(RemoteTool(RemoteToolRef(**tool["ref"]), describe(**tool["descriptor"])) for tool in tools)


class ServerEndpointImpl:
    """The connection to one server. It is idle until `open()`, or `async with`.

    `session_factory` returns an async context manager that yields an initialised `ClientSession`
    of the official SDK, which is then used instead of the config's transport.
    """

    def __init__(self, config: ServerConfig, session_factory: SessionFactory | None = None) -> None:
        params = {"config": written(config), "relayed": session_factory is not None}
        self._adopt(config, Handle(compute("createServerEndpoint", params)["handle"]), session_factory)

    def _adopt(
        self, config: ServerConfig, handle: Handle, session_factory: SessionFactory | None = None
    ) -> Self:
        self._config = config
        self._handle = handle
        self._session_factory = session_factory
        self._relay: asyncio.Task[None] | None = None
        self._listed: tuple[object, tuple[RemoteTool, ...]] = ([], ())
        return self

    @property
    def config(self) -> ServerConfig:
        """What the endpoint was made from."""
        return self._config

    @property
    def id(self) -> str:
        """The server's `id`, which qualifies the names of its tools."""
        return self.status().server

    @property
    def phase(self) -> EndpointPhase:
        """Where the endpoint is in its life."""
        return self.status().phase

    async def connect(self) -> None:
        """Connects. Concurrent calls share one attempt. A closed or faulted endpoint cannot connect again."""
        if self._session_factory and not self._relay and self.phase is EndpointPhase.IDLE:
            self._relay = asyncio.create_task(relay(self._handle, self._session_factory))
        await self._call("open")

    async def open(self) -> None:
        """The same as `connect`."""
        await self.connect()

    async def list_tools(self) -> tuple[RemoteTool, ...]:
        """The server's tools, cached until they change."""
        return self._remember(await self._call("listTools"))

    def tools(self) -> tuple[RemoteTool, ...]:
        """The tools as they were last listed, or none."""
        return self._remember(self._handle.now("tools", {}))

    async def invoke(self, name: str, args: object) -> RemoteCallResult:
        """Calls a tool by its unqualified name. A result with `is_error` is returned, not raised."""
        result = await self._call("invoke", name=name, arguments=args if isinstance(args, Mapping) else None)
        content = tuple(map(readable, result["content"]))
        return RemoteCallResult(content, result["isError"], result.get("structuredContent"))

    def status(self) -> EndpointStatus:
        """The phase, the number of tools listed, and the fault if there is one."""
        status = self._handle.now("status", {})
        fault = status.get("fault")
        return EndpointStatus(
            status["server"], EndpointPhase(status["phase"]), status["toolCount"], fault and _fault(fault)
        )

    async def close(self) -> None:
        """Stops the server. Safe at any time, and repeatable."""
        await self._call("close")
        if self._relay:
            await asyncio.wait([self._relay])

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _remember(self, tools: list[dict[str, Any]]) -> tuple[RemoteTool, ...]:
        if tools != self._listed[0]:
            self._listed = (tools, _tools(tools))
        return self._listed[1]

    async def _call(self, operation: str, **params: object) -> Any:
        try:
            return await self._handle.call(operation, params)
        except MCPError as error:
            # An endpoint's error carries its fault as `details`. Misuse has none.
            if not (isinstance(error.details, dict) and "kind" in error.details):
                raise
            fault = _fault(error.details)
        raise fault


def create_server_endpoint(
    config: ServerConfig, session_factory: SessionFactory | None = None
) -> ServerEndpointImpl:
    """An idle endpoint. Nothing starts until `open()`."""
    return ServerEndpointImpl(config, session_factory)
