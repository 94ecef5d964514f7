"""MCP tools in the shape that an agent loop calls.

The core names them, converts their schemas and words their results; this module makes the call.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, cast, runtime_checkable

from ._calls import compute
from ._cancellation import Aborted, has_fired, unless_aborted
from ._client import MCPClient
from ._errors import MCPError
from ._models import member, plain
from ._protocol import MCPProgressHandler, MCPProgressNotification, MCPToolCallResult, MCPToolDefinition
from ._schema import JsonSchema


@runtime_checkable
class MCPToolClient(Protocol):
    """What an agent tool needs of a client. `MCPClient` is one, and so is a test double."""

    @property
    def serverName(self) -> str:
        """The server's name, which goes in front of its agent tools' names."""

    @property
    def connected(self) -> bool:
        """Whether calls can be made. If not, an agent tool fails without trying."""

    def callTool(self, name: str, args: Mapping[str, Any]) -> Awaitable[MCPToolCallResult]:
        """Calls a tool by its name on the server, and gives its result."""


@dataclass(frozen=True)
class PoolRoute:
    """Stands in for a client, and calls one tool through a pool."""

    serverName: str
    call: Callable[..., Awaitable[MCPToolCallResult]]
    connected: bool = True

    def callTool(self, name: str, args: Mapping[str, Any], **options: object) -> Awaitable[MCPToolCallResult]:
        return self.call(args, **options)


class _Execute(Protocol):
    async def __call__(
        self,
        toolCallId: str,
        params: Mapping[str, Any] | None,
        signal: Any = None,
        onUpdate: Callable[[dict[str, Any]], object] | None = None,
    ) -> dict[str, Any]: ...


@dataclass(frozen=True)
class AgentTool:
    """A tool for an agent loop.

    `execute` returns `{content, details, isError}`: a failure, or a cancellation by `signal`, is a
    result with `isError`. `onUpdate` gets progress in the same shape.
    """

    name: str
    """The name by which the tool is called."""
    label: str
    """The tool's own name on its server, without a prefix."""
    description: str
    """Tells a model what the tool does and when to use it."""
    category: str
    """The group under which a registry lists the tool. It is `mcp` for the tools that are made here."""
    parameters: JsonSchema
    """The JSON Schema that the arguments must fit."""
    execute: _Execute = field(repr=False)
    """Calls the tool.

    A failure or a cancellation is a result with `isError`, and `onUpdate` gets progress.
    """


def _answer(operation: str, **params: object) -> dict[str, Any]:
    answer: dict[str, Any] = compute(operation, params)
    return answer


def _failure(reason: str, **facts: object) -> dict[str, Any]:
    return _answer("agentToolFailure", reason=reason, **facts)


def _show(result: object, toolOutput: str | None) -> dict[str, Any]:
    shown, content = result, member(result, "content")
    if isinstance(content, list | tuple) and not (isinstance(result, MCPToolCallResult) and result.meta):
        data = None if content else member(result, "structuredContent")
        shown = {
            "content": plain(content),
            "isError": bool(member(result, "isError")),
            "structuredContent": data,
        }
    try:
        answer = _answer("agentToolResult", result=shown, toolOutput=toolOutput)
    except MCPError:  # The call succeeded, though what it gave is not JSON.
        answer = _answer("agentToolResult", result=str(result), toolOutput=toolOutput)
    return {"content": answer["content"], "details": result, "isError": answer["isError"]}


def _reporter(onUpdate: Callable[[dict[str, Any]], object] | None) -> MCPProgressHandler | None:
    if onUpdate is None:
        return None

    def report(progress: MCPProgressNotification) -> Any:
        return onUpdate(_answer("agentToolUpdate", **vars(progress)))

    return report


def _executor(client: MCPToolClient, toolName: str, toolOutput: str | None) -> _Execute:
    async def execute(
        toolCallId: str,
        params: Mapping[str, Any] | None,
        signal: Any = None,
        onUpdate: Callable[[dict[str, Any]], object] | None = None,
    ) -> dict[str, Any]:
        if has_fired(signal):
            return _failure("alreadyAborted", serverName=client.serverName, toolName=toolName)
        if not client.connected:
            return _failure("notConnected", serverName=client.serverName, toolName=toolName)
        arguments = {} if params is None else params
        try:
            call: Awaitable[object]
            if getattr(client.callTool, "__func__", None) in (MCPClient.callTool, PoolRoute.callTool):
                call = cast(MCPClient, client).callTool(
                    toolName, arguments, onProgress=_reporter(onUpdate), repairArguments=True
                )
            else:
                call = client.callTool(toolName, arguments)
            # A blocking client has made the call already, so to fail here would hide its effects.
            return _show(
                await unless_aborted(call, signal) if isinstance(call, Awaitable) else call, toolOutput
            )
        except MCPError as error:
            return _failure("mcpError", **{**error.toJSON(), "details": None})
        except BaseException as error:
            # The framework's class is known by name, so that it need not be installed.
            if isinstance(error, Aborted) or any(
                kind.__name__ == "CancelledByToken" for kind in type(error).__mro__
            ):
                return _failure("aborted")
            if not isinstance(error, Exception):
                raise
            return _failure("exception", message=str(error))

    return execute


def createMCPAgentToolFactory(
    mcpTool: MCPToolDefinition,
    client: MCPToolClient,
    *,
    toolOutput: Literal["preview", "full"] | None = None,
    name: str | None = None,
) -> Callable[[], AgentTool]:
    """A function that makes the agent tool `{server}_{tool}`. The tool keeps its client alive.

    `toolOutput` overrides the client's own, and `name` replaces the tool's whole name.
    """
    own = client.options if isinstance(client, MCPClient) else None
    toolOutput = toolOutput or member(own, "toolOutput")
    definition = {key: member(mcpTool, key) for key in ("name", "description", "inputSchema")}
    request = {
        "serverName": client.serverName,
        "namespace": member(own, "namespace"),
        "toolOutput": toolOutput,
    }

    def create() -> AgentTool:
        described = _answer("describeAgentTool", tool=definition, name=name, **request)
        return AgentTool(**described, execute=_executor(client, described["label"], toolOutput))

    return create


def createMCPToolsMap(
    tools: Sequence[MCPToolDefinition],
    client: MCPToolClient,
    *,
    toolOutput: Literal["preview", "full"] | None = None,
) -> dict[str, AgentTool]:
    """Agent tools by name."""
    made = (createMCPAgentToolFactory(tool, client, toolOutput=toolOutput)() for tool in tools)
    return {tool.name: tool for tool in made}


def createMCPToolsRecord(
    tools: Sequence[MCPToolDefinition],
    client: MCPToolClient,
    *,
    toolOutput: Literal["preview", "full"] | None = None,
) -> dict[str, AgentTool]:
    """The same as `createMCPToolsMap`."""
    return createMCPToolsMap(tools, client, toolOutput=toolOutput)
