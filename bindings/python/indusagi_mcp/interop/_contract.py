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
"""What kind of failure a `ProtocolFault` is."""
TransportKind: TypeAlias = Literal["stdio", "sse"]
"""How a server is reached. `sse` tries legacy SSE, then Streamable HTTP."""


class ProtocolFault(Exception):
    """A failure of an endpoint. Its `cause` is the client's `MCPError`, when there is one."""

    def __init__(self, kind: FaultKind, message: str, cause: object = None) -> None:
        super().__init__(message)
        self.kind = kind
        """The kind of failure, for a program to branch on."""
        self.message = message
        """Says what went wrong, for a person."""
        self.cause = cause
        """The client's `MCPError` behind this fault, if there is one."""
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
    """The endpoint has not been opened yet."""
    CONNECTING = "connecting"
    """The server is starting, or the handshake is under way."""
    READY = "ready"
    """The endpoint takes calls."""
    CLOSING = "closing"
    """The server is being stopped."""
    CLOSED = "closed"
    """The endpoint was closed, and cannot be opened again."""
    FAULTED = "faulted"
    """The endpoint failed, and cannot be opened again. Its status has the fault."""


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
    """Says which transport this config is for."""
    id: str
    """The server's name in its fleet, which also goes in front of its tools' names."""
    command: str
    """The program that runs the server. No shell reads it, and it is not split at spaces."""
    args: Sequence[str] | None = field(default=None, repr=False)
    """The arguments to start the program with, one word in each item."""
    env: Mapping[str, str] | None = field(default=None, repr=False)
    """Environment variables for the program, set over those that it inherits."""
    cwd: str | None = None
    """The program's working directory. By default it is the caller's."""
    timeout: float | None = None
    """How many milliseconds a request may go without an answer or progress. The default is 60,000."""


@dataclass(frozen=True, slots=True)
class SseServerConfig:
    """A server at a URL: legacy SSE is tried, then Streamable HTTP. `timeout` is in milliseconds."""

    kind: ClassVar[Literal["sse"]] = "sse"
    """Says which transport this config is for."""
    id: str
    """The server's name in its fleet, which also goes in front of its tools' names."""
    url: str = field(repr=False)
    """The `http://` or `https://` address of the server's endpoint."""
    headers: Mapping[str, str] | None = field(default=None, repr=False)
    """HTTP headers to send with every request, such as `Authorization`."""
    timeout: float | None = None
    """How many milliseconds a request may go without an answer or progress. The default is 60,000."""


ServerConfig: TypeAlias = StdioServerConfig | SseServerConfig
"""How one server is reached. Its `id` qualifies the names of its tools."""


@dataclass(frozen=True, slots=True)
class BridgeConfig:
    """The servers of a fleet. Of two with one `id`, the last is used."""

    servers: Sequence[ServerConfig]
    """How each server is reached, with its `id`."""


@dataclass(frozen=True, slots=True)
class RemoteToolRef:
    """A tool's server, and its name there."""

    server: str
    """The `id` in the server's config."""
    name: str
    """The tool's own name on that server, without a prefix."""


def qualify_tool_name(ref: RemoteToolRef) -> str:
    """Gives the name under which a model sees a tool, which is `{server}__{name}`."""
    return str(compute("qualifyToolName", {"server": ref.server, "name": ref.name}))


@dataclass(frozen=True, slots=True)
class RemoteTool:
    """A server's tool. The descriptor has the qualified name and the server's own schema."""

    ref: RemoteToolRef
    """Says which server has the tool, and what it is called there."""
    descriptor: ToolDescriptor
    """What a model is told about the tool, under its qualified name."""


@dataclass(frozen=True, slots=True)
class RemoteCallResult:
    """What a tool returned. Each block reads by attribute (`block.text`) and by key."""

    content: Sequence[Any]
    """The blocks that the tool returned, such as text and images."""
    is_error: bool
    """Whether the tool reported a failure, which `content` then explains."""
    structured_content: Any = None
    """The result as JSON data, if the tool gave it in that form."""


@dataclass(frozen=True, slots=True)
class EndpointStatus:
    """An endpoint at one moment. `tool_count` is 0 until its tools have been listed."""

    server: str
    """The `id` in the server's config."""
    phase: EndpointPhase
    """Where the endpoint is in its life."""
    tool_count: int
    """How many tools have been listed."""
    fault: ProtocolFault | None = None
    """Why the endpoint failed, if it did."""


FleetStatus: TypeAlias = Mapping[str, EndpointStatus]
"""The status of each endpoint, by `id`."""


@runtime_checkable
class ServerEndpoint(Protocol):
    """The connection to one server. Its methods raise `ProtocolFault`."""

    @property
    def config(self) -> ServerConfig:
        """What the endpoint was made from."""

    @property
    def phase(self) -> EndpointPhase:
        """Where the endpoint is in its life."""

    async def open(self) -> None:
        """Connects to the server. A closed or faulted endpoint cannot be opened again."""

    async def list_tools(self) -> Sequence[RemoteTool]:
        """Gives the server's tools, which are cached until they change."""

    async def invoke(self, name: str, args: object) -> RemoteCallResult:
        """Calls a tool by its unqualified name. A failure that the tool reports is returned, not raised."""

    def status(self) -> EndpointStatus:
        """Gives the phase, the number of tools listed, and the fault if there is one."""

    async def close(self) -> None:
        """Stops the server. It is safe at any time, and may be repeated."""


@runtime_checkable
class ServerFleet(Protocol):
    """Many endpoints. One that fails stays in the fleet, faulted, and harms no other."""

    async def spin_up(self) -> None:
        """Starts the servers of the last config again."""

    async def tear_down(self) -> None:
        """Closes every endpoint."""

    def endpoint(self, server: str) -> ServerEndpoint | None:
        """Gives the endpoint with this `id`, if there is one."""

    def endpoints(self) -> Sequence[ServerEndpoint]:
        """Gives every endpoint, in the order of the config."""

    def status(self) -> FleetStatus:
        """Gives each endpoint's status, by `id`."""


class ToolRunner(Protocol):
    """Runs a `ToolCall` (`id`, `name`, `input`) to a `ToolOutcome` (`id`, `output`, `is_error`)."""

    async def run(self, call: Any, cancel: Any, /) -> Any:
        """Runs one call and gives its outcome. `cancel` is a token that stops it early."""


class ToolBox(Protocol):
    """Tools (`name`, `description`, `parameters`), and the means to run them."""

    @property
    def runner(self) -> ToolRunner:
        """Runs a model's calls of these tools."""

    def descriptors(self) -> Sequence[Any]:
        """Gives the name, description and schema of each tool, for a model."""


@dataclass(frozen=True, slots=True)
class MountedProtocolBridge:
    """The tools of a fleet's ready servers, and the fleet behind them."""

    box: ToolBox
    """The tools to give an agent, and the means to run them."""
    fleet: ServerFleet
    """The endpoints behind the tools. Tear it down to stop their servers."""


@dataclass(frozen=True, slots=True)
class MountedBridge:
    """A mounted fleet with a count of its tools, for a caller's own bookkeeping."""

    fleet: ServerFleet
    """The endpoints behind the tools. Tear it down to stop their servers."""
    tool_box: ToolBox
    """The tools to give an agent, and the means to run them."""
    tool_count: int
    """How many tools have been listed."""
