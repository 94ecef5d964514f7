"""Endpoints, fleets and tool boxes over the same core as `indusagi_mcp`."""

# `__all__` is the one list of public names.
# ruff: noqa: F403, F405

from .._schema import normalize_schema
from ._contract import *
from ._endpoint import ServerEndpointImpl, create_server_endpoint
from ._fleet import ServerFleetImpl, mount_protocol_bridge, start_server_fleet
from ._framework import ToolCall
from ._host import ProviderHost, ProviderHostInfo, create_provider_host

__all__ = [
    "QUALIFIER",
    "BridgeConfig",
    "EndpointPhase",
    "EndpointStatus",
    "FaultKind",
    "FleetStatus",
    "MountedBridge",
    "MountedProtocolBridge",
    "ProtocolFault",
    "ProviderHost",
    "ProviderHostInfo",
    "RemoteCallResult",
    "RemoteTool",
    "RemoteToolRef",
    "ServerConfig",
    "ServerEndpoint",
    "ServerEndpointImpl",
    "ServerFleet",
    "ServerFleetImpl",
    "SseServerConfig",
    "StdioServerConfig",
    "ToolCall",
    "TransportKind",
    "create_provider_host",
    "create_server_endpoint",
    "is_protocol_fault",
    "is_terminal_phase",
    "is_usable_phase",
    "mount_protocol_bridge",
    "normalize_schema",
    "protocol_fault",
    "qualify_tool_name",
    "start_server_fleet",
]
