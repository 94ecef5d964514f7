"""The shapes that MCP puts on the wire. A field named `meta` is the protocol's `_meta`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, TypeVar

from ._record import record

MCPLoggingLevel: TypeAlias = Literal[
    "debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"
]

if TYPE_CHECKING:

    class _Kind(TypedDict):
        type: Literal["text", "image", "audio", "resource", "resource_link"]

    class _Resource(TypedDict, total=False):
        uri: str
        mimeType: str
        text: str
        blob: str
        _meta: dict[str, Any]

    class MCPContentBlock(_Kind, total=False):
        """One part of a result: `text`, base64 `data` with `mimeType`, a `resource`, or a link's `uri`.

        It is one type and not a union, so that `content[0]["text"]` needs no narrowing.
        """

        text: str
        data: str
        mimeType: str
        resource: _Resource
        uri: str
        name: str
        title: str
        description: str
        size: int
        annotations: dict[str, Any]
        _meta: dict[str, Any]

else:
    # Before Python 3.12 pydantic refuses a class that holds a `typing.TypedDict`, as a result then would.
    MCPContentBlock = dict[str, Any]


@record
class MCPToolDefinition:
    """A tool, as its server describes it. `annotations` are as trustworthy as the server is."""

    name: str
    inputSchema: Mapping[str, Any]
    description: str | None = None
    outputSchema: Mapping[str, Any] | None = None
    title: str | None = None
    annotations: Mapping[str, Any] | None = None
    icons: Sequence[Mapping[str, Any]] | None = None
    meta: Mapping[str, Any] | None = None


@record
class MCPToolCallRequest:
    """A tool's name and the arguments for it."""

    name: str
    arguments: Mapping[str, Any]


@record
class MCPToolCallResult:
    """What a tool returned. A failure that the tool itself reports has `isError`, and is not raised."""

    content: Sequence[MCPContentBlock]
    isError: bool = False
    structuredContent: Any = None
    meta: Mapping[str, Any] | None = None


@record
class MCPTask:
    """A call that goes on at its server. If the server made no task, it has a `result` and no `taskId`."""

    status: Literal["working", "input_required", "completed", "failed", "cancelled"]
    taskId: str | None = None
    statusMessage: str | None = None
    createdAt: str | None = None
    lastUpdatedAt: str | None = None
    ttlMs: int | None = None
    pollIntervalMs: int | None = None
    result: MCPToolCallResult | None = None


@record
class MCPResource:
    """Something that a server lets clients read."""

    uri: str
    name: str | None = None
    mimeType: str | None = None
    description: str | None = None
    title: str | None = None
    size: int | None = None
    annotations: Mapping[str, Any] | None = None
    meta: Mapping[str, Any] | None = None


@record
class MCPSkill:
    """A skill's entry. `resources` has each file's `uri`, `digest` and `size`."""

    uri: str
    frontmatter: dict[str, Any]
    resources: list[dict[str, Any]] | Literal["dynamic"]


@record
class MCPResourceTemplate:
    """A family of resources, named by an RFC 6570 template."""

    uriTemplate: str
    name: str | None = None
    mimeType: str | None = None
    description: str | None = None
    title: str | None = None
    annotations: Mapping[str, Any] | None = None
    meta: Mapping[str, Any] | None = None


@record
class MCPPrompt:
    """A prompt that a server offers. Each argument has a `name`, and maybe `description` and `required`."""

    name: str
    description: str | None = None
    arguments: Sequence[Mapping[str, Any]] | None = None
    title: str | None = None
    meta: Mapping[str, Any] | None = None


@record
class MCPInitializeResult:
    """What a server and a client agreed on."""

    protocolVersion: str
    serverInfo: Mapping[str, Any]
    capabilities: Mapping[str, Any]


@record
class MCPClientState:
    """A snapshot of a client and what its server offers."""

    connected: bool
    serverName: str
    tools: Sequence[MCPToolDefinition]
    resources: Sequence[MCPResource]
    prompts: Sequence[MCPPrompt]


@record
class MCPServerStatus:
    """One server of a pool. A count is `None` if it is not connected or that listing failed."""

    name: str
    connected: bool
    toolCount: int | None = None
    resourceCount: int | None = None
    promptCount: int | None = None
    dormant: bool | None = None


@record
class MCPRoot:
    """A folder or file that a server may work in."""

    uri: str
    name: str | None = None


@record
class MCPLogMessage:
    """A message from the client or from its server."""

    level: MCPLoggingLevel
    message: str
    timestamp: datetime
    serverName: str
    details: Mapping[str, Any] | None = None


@record
class MCPProgressNotification:
    """How far a request has come."""

    progressToken: str | int
    progress: float
    total: float | None = None
    message: str | None = None


@record
class MCPElicitRequest:
    """A server's question for the user: a form, or in `url` mode a page to visit."""

    message: str
    requestedSchema: Mapping[str, Any]
    mode: Literal["form", "url"] | None = None
    url: str | None = None
    serverName: str | None = None


@record
class MCPElicitResult:
    """The user's answer. Fields left out of `content` take the form's defaults."""

    action: Literal["accept", "decline", "cancel"]
    content: Mapping[str, Any] | None = None


MCPLogHandler: TypeAlias = Callable[[MCPLogMessage], object]
MCPProgressHandler: TypeAlias = Callable[[MCPProgressNotification], object]
_Elicited: TypeAlias = MCPElicitResult | Mapping[str, Any]
MCPElicitationHandler: TypeAlias = Callable[[MCPElicitRequest], Awaitable[_Elicited] | _Elicited]
MCPSamplingHandler: TypeAlias = Callable[[dict[str, Any]], Awaitable[Mapping[str, Any]] | Mapping[str, Any]]
MCPEventHandler: TypeAlias = Callable[[dict[str, Any]], object]

_Record = TypeVar("_Record")


def read(kind: type[_Record], wire: Mapping[str, Any]) -> _Record:
    """One of the dataclasses above. What the server left out, and an empty description, are `None`."""
    made = object.__new__(kind)
    fields = made.__dict__
    for name in kind.__annotations__:
        fields[name] = wire.get("_meta" if name == "meta" else name)
    if fields.get("description") == "":
        fields["description"] = None
    return made


def read_all(kind: type[_Record], wire: list[Mapping[str, Any]]) -> list[_Record]:
    return [read(kind, item) for item in wire]


def read_task(wire: dict[str, Any]) -> MCPTask:
    return read(MCPTask, (wire | {"result": read_result(wire["result"])}) if "result" in wire else wire)


def read_result(wire: dict[str, Any]) -> MCPToolCallResult:
    # A frozen dataclass's own __init__ takes three times as long, and this runs on every call.
    result = object.__new__(MCPToolCallResult)
    fields = result.__dict__
    fields["content"] = wire.get("content") or []
    fields["isError"] = wire.get("isError") is True
    fields["structuredContent"] = wire.get("structuredContent")
    fields["meta"] = wire.get("_meta")
    return result
