"""The types of what `getTools` gives in each format. Only type checkers and the adapters import this.

A `TypedDict` fits another only if it has all of its keys, the optional ones too, and providers keep adding
keys. So where a provider's package is installed, its own type is the first base; a missing one is skipped.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

if TYPE_CHECKING:
    from anthropic.types import ToolParam as _Anthropic  # type: ignore[import-not-found, unused-ignore]
    from openai.types.responses import FunctionToolParam as _Responses  # type: ignore[import-not-found, unused-ignore]
else:
    _Anthropic, _Responses = TypedDict("_Anthropic", {}), TypedDict("_Responses", {})


class _Named(TypedDict):
    name: str


class _Described(_Named, total=False):
    description: str


class ToolHints(TypedDict, total=False):
    """What a server claims of a tool."""

    title: str
    readOnlyHint: bool
    destructiveHint: bool
    idempotentHint: bool
    openWorldHint: bool


class _Optional(TypedDict, total=False):
    title: str
    outputSchema: dict[str, Any]
    annotations: ToolHints
    icons: list[dict[str, Any]]
    _meta: dict[str, Any]


class Tool(_Described, _Optional):
    """A tool in the formats `mcp` and `framework`."""

    inputSchema: dict[str, Any]


class _Function(_Described, total=False):
    parameters: dict[str, object]
    strict: bool | None


class OpenAITool(TypedDict):
    """A tool for Chat Completions."""

    type: Literal["function"]
    function: _Function


class _ResponsesTool(_Described):
    type: Literal["function"]
    parameters: dict[str, object]
    strict: bool


class ResponsesTool(_Responses, _ResponsesTool):  # type: ignore[misc, unused-ignore]
    """A tool for the Responses API."""


class _Strict(TypedDict, total=False):
    strict: bool


class _AnthropicTool(_Described, _Strict):
    input_schema: dict[str, object]


class AnthropicTool(_Anthropic, _AnthropicTool):  # type: ignore[misc, unused-ignore]
    """A tool for the Messages API."""


class _Declaration(_Described):
    parametersJsonSchema: dict[str, object]


class GeminiTool(TypedDict):
    """All the tools, for Gemini."""

    functionDeclarations: list[_Declaration]


class _Text(TypedDict):
    type: Literal["text"]
    text: str


class _Media(TypedDict):
    type: Literal["image", "audio", "file"]
    mimeType: str
    data: str
    text: str


FrameworkBlock: TypeAlias = _Text | _Media


class _Structured(TypedDict, total=False):
    structuredContent: Any


class FrameworkResult(_Structured):
    """A result in the format `framework`."""

    content: list[FrameworkBlock]
    isError: bool
