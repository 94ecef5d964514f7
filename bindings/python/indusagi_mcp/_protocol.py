"""The shapes that MCP puts on the wire. A field named `meta` is the protocol's `_meta`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, TypeVar

from ._record import record

MCPLoggingLevel: TypeAlias = Literal[
    "debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"
]
"""How severe a log message is, from least to most."""

if TYPE_CHECKING:

    class _Kind(TypedDict):
        type: Literal["text", "image", "audio", "resource", "resource_link"]
        """Says what kind of block this is, and so which other members it has."""

    class _Resource(TypedDict, total=False):
        uri: str
        """The resource's address, which `readResource` takes."""
        mimeType: str
        """The media type of the contents, such as `text/plain`."""
        text: str
        """The contents, if they are text."""
        blob: str
        """The contents in base64, if they are binary."""
        _meta: dict[str, Any]
        """Extra data that the protocol carries for programs rather than models."""

    class MCPContentBlock(_Kind, total=False):
        """One part of a result: `text`, base64 `data` with `mimeType`, a `resource`, or a link's `uri`.

        It is one type and not a union, so that `content[0]["text"]` needs no narrowing.
        """

        text: str
        """The words of a `text` block."""
        data: str
        """The bytes of the media, in base64."""
        mimeType: str
        """The media type, such as `image/png`."""
        resource: _Resource
        """The embedded resource, with its `uri` and either `text` or `blob`."""
        uri: str
        """The address of a linked resource, which `readResource` takes."""
        name: str
        """The name of a linked resource."""
        title: str
        """A linked resource's name to show to people."""
        description: str
        """Says what a linked resource holds."""
        size: int
        """The size of a linked resource in bytes, if it is known."""
        annotations: dict[str, Any]
        """Hints about whom the block is for, and how much it matters."""
        _meta: dict[str, Any]
        """Extra data that the protocol carries for programs rather than models."""

else:
    # Before Python 3.12 pydantic refuses a class that holds a `typing.TypedDict`, as a result then would.
    MCPContentBlock = dict[str, Any]


@record
class MCPToolDefinition:
    """A tool, as its server describes it. `annotations` are as trustworthy as the server is."""

    name: str
    """The name by which the tool is called."""
    inputSchema: Mapping[str, Any]
    """The JSON Schema that the arguments must fit."""
    description: str | None = None
    """Tells a model what the tool does and when to use it."""
    outputSchema: Mapping[str, Any] | None = None
    """The JSON Schema of the tool's structured results, if it gives any."""
    title: str | None = None
    """A name to show to people."""
    annotations: Mapping[str, Any] | None = None
    """Hints about how the tool behaves, such as `readOnlyHint`. They are the server's own claims."""
    icons: Sequence[Mapping[str, Any]] | None = None
    """Images that a user interface may show for the tool, each with a `src`."""
    meta: Mapping[str, Any] | None = None
    """Extra data that the protocol carries as `_meta`, for programs rather than models."""
    execution: Mapping[str, Any] | None = None
    """How the tool runs. Its `taskSupport` is `optional` or `required` if the tool can run as a task."""


@record
class MCPToolCallRequest:
    """A tool's name and the arguments for it."""

    name: str
    """The tool to call, by its name on the server."""
    arguments: Mapping[str, Any]
    """The values to call it with, which should fit its `inputSchema`."""


@record
class MCPToolCallResult:
    """What a tool returned. A failure that the tool itself reports has `isError`, and is not raised."""

    content: Sequence[MCPContentBlock]
    """The blocks that the tool returned, such as text and images."""
    isError: bool = False
    """Whether the tool reported a failure, which `content` then explains."""
    structuredContent: Any = None
    """The result as JSON data, if the tool gave it in that form."""
    meta: Mapping[str, Any] | None = None
    """Extra data that the protocol carries as `_meta`, for programs rather than models."""


@record
class MCPTask:
    """A call that goes on at its server. If the server made no task, it has a `result` and no `taskId`."""

    status: Literal["working", "input_required", "completed", "failed", "cancelled"]
    """How the call stands. `completed`, `failed` and `cancelled` are final."""
    taskId: str | None = None
    """The id that `getTask`, `getTaskResult` and `cancelTask` take.

    There is none if the server made no task.
    """
    statusMessage: str | None = None
    """The server's words about the status, for a person."""
    createdAt: str | None = None
    """When the task began, in ISO 8601."""
    lastUpdatedAt: str | None = None
    """When the task last changed, in ISO 8601."""
    ttlMs: int | None = None
    """How many milliseconds after `createdAt` the server may forget the task."""
    pollIntervalMs: int | None = None
    """How many milliseconds the server suggests waiting between calls of `getTask`."""
    result: MCPToolCallResult | None = None
    """What the tool returned, if the server ran it at once and made no task."""


@record
class MCPResource:
    """Something that a server lets clients read."""

    uri: str
    """The resource's address, which `readResource` takes."""
    name: str | None = None
    """A short name for programs, which is also shown if there is no `title`."""
    mimeType: str | None = None
    """The media type of the contents, such as `text/plain`."""
    description: str | None = None
    """Tells a model or a person what can be read here."""
    title: str | None = None
    """A name to show to people."""
    size: int | None = None
    """The size of the contents in bytes, if the server knows it."""
    annotations: Mapping[str, Any] | None = None
    """Hints about whom the contents are for, and how much they matter."""
    meta: Mapping[str, Any] | None = None
    """Extra data that the protocol carries as `_meta`, for programs rather than models."""


@record
class MCPSignOut:
    """What signing out came to."""

    removed: bool
    """Whether there was a login to remove."""
    revoked: bool | None = None
    """Whether the issuer revoked it, or `None` if there was nothing to ask."""
    reason: str | None = None
    """Why revoking it failed."""


@record
class MCPSkill:
    """A skill's entry. `resources` has each file's `uri`, `digest` and `size`."""

    uri: str
    """The address of the skill's `SKILL.md`."""
    frontmatter: dict[str, Any]
    """The fields at the top of `SKILL.md`, such as `name` and `description`."""
    resources: list[dict[str, Any]] | Literal["dynamic"]
    """The `uri`, `digest` and `size` of each of its files, or `dynamic` if the server gives none."""


@record
class MCPResourceTemplate:
    """A family of resources, named by an RFC 6570 template."""

    uriTemplate: str
    """The pattern of the resources' addresses, with variables in braces."""
    name: str | None = None
    """A short name for programs, which is also shown if there is no `title`."""
    mimeType: str | None = None
    """The media type of the contents, such as `text/plain`."""
    description: str | None = None
    """Tells a model or a person what can be read here."""
    title: str | None = None
    """A name to show to people."""
    annotations: Mapping[str, Any] | None = None
    """Hints about whom the contents are for, and how much they matter."""
    meta: Mapping[str, Any] | None = None
    """Extra data that the protocol carries as `_meta`, for programs rather than models."""


@record
class MCPPrompt:
    """A prompt that a server offers. Each argument has a `name`, and maybe `description` and `required`."""

    name: str
    """The name that `getPrompt` takes."""
    description: str | None = None
    """Says what the prompt is for."""
    arguments: Sequence[Mapping[str, Any]] | None = None
    """The values that the prompt takes. Each has a `name`, and maybe `description` and `required`."""
    title: str | None = None
    """A name to show to people."""
    meta: Mapping[str, Any] | None = None
    """Extra data that the protocol carries as `_meta`, for programs rather than models."""


@record
class MCPInitializeResult:
    """What a server and a client agreed on."""

    protocolVersion: str
    """The revision of the protocol in use, such as `2025-11-25`."""
    serverInfo: Mapping[str, Any]
    """The `name` and `version` that the server gave."""
    capabilities: Mapping[str, Any]
    """The features that the server offers, such as `tools` and `resources`."""


@record
class MCPClientState:
    """A snapshot of a client and what its server offers."""

    connected: bool
    """Whether the server takes calls."""
    serverName: str
    """The name that the server has in the client's options."""
    tools: Sequence[MCPToolDefinition]
    """The tools that the server listed."""
    resources: Sequence[MCPResource]
    """The resources that the server listed."""
    prompts: Sequence[MCPPrompt]
    """The prompts that the server listed."""


@record
class MCPServerStatus:
    """One server of a pool. A count is `None` if it is not connected or that listing failed."""

    name: str
    """The name that the server has in the pool."""
    connected: bool
    """Whether the server takes calls."""
    toolCount: int | None = None
    """How many tools it lists, if they could be listed."""
    resourceCount: int | None = None
    """How many resources it lists, if they could be listed."""
    promptCount: int | None = None
    """How many prompts it lists, if they could be listed."""
    dormant: bool | None = None
    """It is not running, and the next request starts it."""


@record
class MCPRoot:
    """A folder or file that a server may work in."""

    uri: str
    """The `file://` address of the folder or file."""
    name: str | None = None
    """A label to show for it."""


@record
class MCPLogMessage:
    """A message from the client or from its server."""

    level: MCPLoggingLevel
    """How severe the message is."""
    message: str
    """The text to show or record."""
    timestamp: datetime
    """When the client logged it."""
    serverName: str
    """The server that it comes from or concerns."""
    details: Mapping[str, Any] | None = None
    """More facts for a program, if there are any."""


@record
class MCPProgressNotification:
    """How far a request has come."""

    progressToken: str | int
    """Identifies the request that this report belongs to."""
    progress: float
    """How much is done, in units that the server chooses."""
    total: float | None = None
    """The value that `progress` has at the end, if the server knows it."""
    message: str | None = None
    """What the server is doing, in words for a person."""


@record
class MCPElicitRequest:
    """A server's question for the user: a form, or in `url` mode a page to visit."""

    message: str
    """The question or explanation to show the user."""
    requestedSchema: Mapping[str, Any]
    """The JSON Schema of the form's fields. It does not apply in `url` mode."""
    mode: Literal["form", "url"] | None = None
    """Whether the user fills in a form, which is the default, or visits a page."""
    url: str | None = None
    """In `url` mode, the page that the user is asked to visit."""
    serverName: str | None = None
    """The server that is asking."""


@record
class MCPElicitResult:
    """The user's answer. Fields left out of `content` take the form's defaults."""

    action: Literal["accept", "decline", "cancel"]
    """Whether the user agreed, refused, or dismissed the question without choosing."""
    content: Mapping[str, Any] | None = None
    """The values that the user entered in an accepted form, by field."""


MCPLogHandler: TypeAlias = Callable[[MCPLogMessage], object]
"""Receives the log messages of a client and its server, in place of stderr."""
MCPProgressHandler: TypeAlias = Callable[[MCPProgressNotification], object]
"""Receives each report of how far a request has come."""
_Elicited: TypeAlias = MCPElicitResult | Mapping[str, Any]
MCPElicitationHandler: TypeAlias = Callable[[MCPElicitRequest], Awaitable[_Elicited] | _Elicited]
"""Answers a server's question for the user. It may be async."""
MCPSamplingHandler: TypeAlias = Callable[[dict[str, Any]], Awaitable[Mapping[str, Any]] | Mapping[str, Any]]
"""Answers a server's request for a model's reply.

It gets the params of `sampling/createMessage`, and may be async.
"""
MCPEventHandler: TypeAlias = Callable[[dict[str, Any]], object]
"""Receives every notification as `{type, serverName, params}`, `stateChanged` included."""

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
