"""Tools and results in the shapes that model providers take."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, TypedDict

from ._calls import compute
from ._errors import MCPError
from ._protocol import MCPToolCallResult

MCPToolFormat: TypeAlias = Literal["mcp", "openai", "openai-responses", "anthropic", "gemini", "framework"]
"""Whose shape tools and results should have: the protocol's, a model provider's, or an adapter's."""


class MCPToolRoute(TypedDict):
    """Where the tool that a model knows as `name` lives."""

    name: str
    """The name under which a model sees the tool."""
    serverName: str
    """The server that has the tool."""
    displayName: str
    """That server's label for people."""
    toolName: str
    """The tool's own name on its server."""


class MCPToolLoss(TypedDict):
    """Something that a provider could not be told. `path` points into the tool's original schema."""

    serverName: str | None
    """The server that has the tool."""
    name: str | None
    """The name under which a model sees the tool."""
    path: str
    """A JSON Pointer into the tool's original schema."""
    message: str
    """Says what was left out or changed."""


class MCPToolReport(TypedDict):
    """What `getTools` returns, where each tool lives, and what was lost on the way."""

    tools: list[Any]
    """The same list that `getTools` returns."""
    routes: list[MCPToolRoute]
    """The server and the original name of each tool."""
    losses: list[MCPToolLoss]
    """Everything that this format could not express."""


class MCPToolOutcome(TypedDict, total=False):
    """One of a model's calls: its `id` (and for Gemini its `name`), with a `result` or an `error`."""

    id: str | None
    """The id that the model gave the call, which ties the result to it."""
    name: str | None
    """The name by which the model called the tool."""
    result: MCPToolCallResult | Mapping[str, Any]
    """What `callTool` returned."""
    error: BaseException | str | None
    """What `callTool` raised, if it gave no result."""


def renderToolResults(format: MCPToolFormat, calls: Iterable[MCPToolOutcome]) -> list[Any]:
    """The messages to append to the conversation for all the calls of one turn.

    No text is cut, unless the pool that gave the result has a `resultBudget`.
    """
    worded = [{**call, "error": _words(call.get("error"))} for call in calls]
    messages: list[Any] = compute("renderToolResults", {"format": format, "calls": worded})
    return messages


def _words(error: BaseException | str | None) -> str | None:
    if isinstance(error, MCPError):
        return error.message
    return None if error is None else str(error)
