"""Tools and results in the shapes that model providers take."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, TypedDict

from ._calls import compute
from ._errors import MCPError
from ._protocol import MCPToolCallResult

MCPToolFormat: TypeAlias = Literal["mcp", "openai", "openai-responses", "anthropic", "gemini", "framework"]


class MCPToolRoute(TypedDict):
    """Where the tool that a model knows as `name` lives."""

    name: str
    serverName: str
    displayName: str
    toolName: str


class MCPToolLoss(TypedDict):
    """Something that a provider could not be told. `path` points into the tool's original schema."""

    serverName: str | None
    name: str | None
    path: str
    message: str


class MCPToolReport(TypedDict):
    """What `getTools` returns, where each tool lives, and what was lost on the way."""

    tools: list[Any]
    routes: list[MCPToolRoute]
    losses: list[MCPToolLoss]


class MCPToolOutcome(TypedDict, total=False):
    """One of a model's calls: its `id` (and for Gemini its `name`), with a `result` or an `error`."""

    id: str | None
    name: str | None
    result: MCPToolCallResult | Mapping[str, Any]
    error: BaseException | str | None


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
