"""Many endpoints, and the tool box over them. The core starts, isolates and routes."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from .._calls import Handle, compute
from .._cancellation import Aborted, has_fired, unless_aborted
from .._compat import Self
from .._errors import MCPError
from ._blocks import readable
from ._contract import BridgeConfig, FleetStatus, MountedProtocolBridge, ServerConfig, ServerEndpoint
from ._endpoint import ServerEndpointImpl, written
from ._framework import ToolCall, ToolDescriptor, ToolOutcome, framework


class ServerFleetImpl:
    """Many endpoints. One that fails stays in the fleet, faulted, and harms no other."""

    def __init__(self) -> None:
        self._handle = Handle(compute("createServerFleet", {})["handle"])
        self._servers: tuple[ServerConfig, ...] | None = None
        self._endpoints: dict[str, ServerEndpointImpl] = {}

    async def start(self, config: BridgeConfig) -> None:
        """Closes any earlier endpoints, then connects these servers in parallel."""
        servers = tuple(config["servers"] if isinstance(config, Mapping) else config.servers)
        await self._handle.call("start", {"servers": [written(server) for server in servers]})
        endpoints = (
            ServerEndpointImpl.__new__(ServerEndpointImpl)._adopt(
                servers[member["index"]], Handle(member["handle"])
            )
            for member in self._handle.now("endpoints", {})
        )
        self._servers = servers
        self._endpoints = {endpoint.id: endpoint for endpoint in endpoints}

    async def spin_up(self) -> None:
        """Starts the last config again."""
        if self._servers is None:
            raise RuntimeError("the fleet has no config yet: call start(config) first")
        await self.start(BridgeConfig(self._servers))

    async def close(self) -> None:
        """Closes every endpoint."""
        await self._handle.call("close", {})

    async def tear_down(self) -> None:
        """The same as `close`."""
        await self.close()

    def endpoint(self, server: str) -> ServerEndpoint | None:
        """The endpoint with this `id`."""
        return self._endpoints.get(server)

    def endpoints(self) -> tuple[ServerEndpoint, ...]:
        """Every endpoint, in the order of the config."""
        return tuple(self._endpoints.values())

    def status(self) -> FleetStatus:
        """Each endpoint's status, by `id`."""
        return MappingProxyType({id: endpoint.status() for id, endpoint in self._endpoints.items()})

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _block(block: dict[str, Any]) -> object:
    types = framework()
    if block["kind"] == "text":
        return types.TextContentBlock(block["text"])
    return types.JsonContentBlock(readable(block["value"]))


class _Box:
    """Holds the fleet's handle, so its tools outlive the fleet's other owners."""

    def __init__(self, fleet: Handle, descriptors: list[dict[str, Any]]) -> None:
        self._fleet = fleet
        self._descriptors = tuple(framework().ToolDescriptor(**descriptor) for descriptor in descriptors)

    @property
    def runner(self) -> Self:
        return self

    def descriptors(self) -> list[ToolDescriptor]:
        return list(self._descriptors)

    async def run(self, call: ToolCall, cancel: object = None) -> ToolOutcome:
        if has_fired(cancel):
            outcome = compute("unfinishedOutcome", {"name": call.name})
        else:
            try:
                running = self._fleet.call("runTool", {"name": call.name, "input": call.input})
                outcome = await unless_aborted(running, cancel)
            except (Aborted, MCPError) as error:
                reason = error.message if isinstance(error, MCPError) else "cancelled"
                outcome = compute("unfinishedOutcome", {"name": call.name, "reason": reason})
        output = outcome["output"]
        if not isinstance(output, str):
            output = _block(output) if isinstance(output, dict) else [_block(block) for block in output]
        return framework().ToolOutcome(id=call.id, output=output, is_error=outcome["isError"])


async def start_server_fleet(config: BridgeConfig) -> ServerFleetImpl:
    """Connects all servers in parallel. One that fails stays in the fleet, faulted."""
    fleet = ServerFleetImpl()
    await fleet.start(config)
    return fleet


async def mount_protocol_bridge(config: BridgeConfig) -> MountedProtocolBridge:
    """Starts a fleet, and puts the tools of its ready servers in a box as `{id}__{tool}`."""
    fleet = await start_server_fleet(config)
    return MountedProtocolBridge(_Box(fleet._handle, await fleet._handle.call("mount", {})), fleet)
