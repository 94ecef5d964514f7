"""The data, faults and interfaces of the interop layer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol, TypeAlias, TypeGuard, runtime_checkable

from .._calls import compute
from .._compat import StrEnum
from ._framework import ToolDescriptor

QUALIFIER = "__"
"""What stands between a server's `id` and a tool's name."""

FaultKind: TypeAlias = Literal[
    "transport", "protocol", "timeout", "tool_error", "not_connected", "spawn_failed"
]
TransportKind: TypeAlias = Literal["stdio", "sse"]


class ProtocolFault(Exception):
    """A failure of an endpoint. Its `cause` is the client's `MCPError`, when there is one."""

    def __init__(self, kind: FaultKind, message: str, cause: object = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.cause = cause
        if isinstance(cause, BaseException):
            self.__cause__ = cause

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.kind, self.message, self.cause), self.__dict__


def protocol_fault(kind: FaultKind, message: str, cause: object = None) -> ProtocolFault:
    """Makes a `ProtocolFault`."""
    return ProtocolFault(kind, message, cause)


def is_protocol_fault(value: object) -> TypeGuard[ProtocolFault]:
    """Whether a caught value is a `ProtocolFault`."""
    return isinstance(value, ProtocolFault)


class EndpointPhase(StrEnum):
    """Where an endpoint is in its life."""

    IDLE = "idle"
    CONNECTING = "connecting"
    READY = "ready"
    CLOSING = "closing"
    CLOSED = "closed"
    FAULTED = "faulted"


def is_usable_phase(phase: EndpointPhase) -> bool:
    """Whether an endpoint in this phase takes calls."""
    return bool(compute("isUsablePhase", {"phase": phase}))


def is_terminal_phase(phase: EndpointPhase) -> bool:
    """Whether an endpoint in this phase has ended for good."""
    return bool(compute("isTerminalPhase", {"phase": phase}))


@dataclass(frozen=True, slots=True)
class StdioServerConfig:
    """A server that runs as a child process. `timeout` is in milliseconds."""

    kind: ClassVar[Literal["stdio"]] = "stdio"
    id: str
    command: str
    args: Sequence[str] | None = field(default=None, repr=False)
    env: Mapping[str, str] | None = field(default=None, repr=False)
    cwd: str | None = None
    timeout: float | None = None


@dataclass(frozen=True, slots=True)
class SseServerConfig:
    """A server at a URL: legacy SSE is tried, then Streamable HTTP. `timeout` is in milliseconds."""

    kind: ClassVar[Literal["sse"]] = "sse"
    id: str
    url: str = field(repr=False)
    headers: Mapping[str, str] | None = field(default=None, repr=False)
    timeout: float | None = None


ServerConfig: TypeAlias = StdioServerConfig | SseServerConfig


@dataclass(frozen=True, slots=True)
class BridgeConfig:
    """The servers of a fleet. Of two with one `id`, the last is used."""

    servers: Sequence[ServerConfig]


@dataclass(frozen=True, slots=True)
class RemoteToolRef:
    """A tool's server, and its name there."""

    server: str
    name: str


def qualify_tool_name(ref: RemoteToolRef) -> str:
    """`{server}__{name}`"""
    return str(compute("qualifyToolName", {"server": ref.server, "name": ref.name}))


@dataclass(frozen=True, slots=True)
class RemoteTool:
    """A server's tool. The descriptor has the qualified name and the server's own schema."""

    ref: RemoteToolRef
    descriptor: ToolDescriptor


@dataclass(frozen=True, slots=True)
class RemoteCallResult:
    """What a tool returned. Each block reads by attribute (`block.text`) and by key."""

    content: Sequence[Any]
    is_error: bool
    structured_content: Any = None


@dataclass(frozen=True, slots=True)
class EndpointStatus:
    """An endpoint at one moment. `tool_count` is 0 until its tools have been listed."""

    server: str
    phase: EndpointPhase
    tool_count: int
    fault: ProtocolFault | None = None


FleetStatus: TypeAlias = Mapping[str, EndpointStatus]


@runtime_checkable
class ServerEndpoint(Protocol):
    """The connection to one server. Its methods raise `ProtocolFault`."""

    @property
    def config(self) -> ServerConfig: ...
    @property
    def phase(self) -> EndpointPhase: ...
    async def open(self) -> None: ...
    async def list_tools(self) -> Sequence[RemoteTool]: ...
    async def invoke(self, name: str, args: object) -> RemoteCallResult: ...
    def status(self) -> EndpointStatus: ...
    async def close(self) -> None: ...


@runtime_checkable
class ServerFleet(Protocol):
    """Many endpoints. One that fails stays in the fleet, faulted, and harms no other."""

    async def spin_up(self) -> None: ...
    async def tear_down(self) -> None: ...
    def endpoint(self, server: str) -> ServerEndpoint | None: ...
    def endpoints(self) -> Sequence[ServerEndpoint]: ...
    def status(self) -> FleetStatus: ...


class ToolRunner(Protocol):
    """Runs a `ToolCall` (`id`, `name`, `input`) to a `ToolOutcome` (`id`, `output`, `is_error`)."""

    async def run(self, call: Any, cancel: Any, /) -> Any: ...


class ToolBox(Protocol):
    """Tools (`name`, `description`, `parameters`), and the means to run them."""

    @property
    def runner(self) -> ToolRunner: ...
    def descriptors(self) -> Sequence[Any]: ...


@dataclass(frozen=True, slots=True)
class MountedProtocolBridge:
    """The tools of a fleet's ready servers, and the fleet behind them."""

    box: ToolBox
    fleet: ServerFleet


@dataclass(frozen=True, slots=True)
class MountedBridge:
    """A mounted fleet with a count of its tools, for a caller's own bookkeeping."""

    fleet: ServerFleet
    tool_box: ToolBox
    tool_count: int
