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
    """The name by which the tool is called."""


class _Described(_Named, total=False):
    description: str
    """Tells a model what the tool does and when to use it."""


class ToolHints(TypedDict, total=False):
    """What a server claims of a tool."""

    title: str
    """A name to show to people."""
    readOnlyHint: bool
    """The server claims that the tool changes nothing."""
    destructiveHint: bool
    """The server says that the tool may delete or overwrite things."""
    idempotentHint: bool
    """The server claims that repeating a call has no further effect."""
    openWorldHint: bool
    """The server says that the tool reaches outside systems, such as the web."""


class _Optional(TypedDict, total=False):
    title: str
    """A name to show to people."""
    outputSchema: dict[str, Any]
    """The JSON Schema of the tool's structured results, if it gives any."""
    annotations: ToolHints
    """Hints about how the tool behaves, such as `readOnlyHint`. They are the server's own claims."""
    icons: list[dict[str, Any]]
    """Images that a user interface may show for the tool, each with a `src`."""
    _meta: dict[str, Any]
    """Extra data that the protocol carries for programs rather than models."""


class Tool(_Described, _Optional):
    """A tool in the formats `mcp` and `framework`."""

    inputSchema: dict[str, Any]
    """The JSON Schema that the arguments must fit."""


class _Function(_Described, total=False):
    parameters: dict[str, object]
    """The JSON Schema that the arguments must fit."""
    strict: bool | None
    """Whether the provider holds the model to the schema."""


class OpenAITool(TypedDict):
    """A tool for Chat Completions."""

    type: Literal["function"]
    """Tells the provider that this tool is a function of yours."""
    function: _Function
    """The tool's name, description and schema."""


class _ResponsesTool(_Described):
    type: Literal["function"]
    """Tells the provider that this tool is a function of yours."""
    parameters: dict[str, object]
    """The JSON Schema that the arguments must fit."""
    strict: bool
    """Whether the provider holds the model to the schema."""


class ResponsesTool(_Responses, _ResponsesTool):  # type: ignore[misc, unused-ignore]
    """A tool for the Responses API."""


class _Strict(TypedDict, total=False):
    strict: bool
    """Whether the provider holds the model to the schema."""


class _AnthropicTool(_Described, _Strict):
    input_schema: dict[str, object]
    """The JSON Schema that the arguments must fit."""


class AnthropicTool(_Anthropic, _AnthropicTool):  # type: ignore[misc, unused-ignore]
    """A tool for the Messages API."""


class _Declaration(_Described):
    parametersJsonSchema: dict[str, object]
    """The JSON Schema that the arguments must fit."""


class GeminiTool(TypedDict):
    """All the tools, for Gemini."""

    functionDeclarations: list[_Declaration]
    """The name, description and schema of each tool."""


class _Text(TypedDict):
    type: Literal["text"]
    """Says what kind of block this is, and so which other members it has."""
    text: str
    """The words of a `text` block."""


class _Media(TypedDict):
    type: Literal["image", "audio", "file"]
    """Says what kind of block this is, and so which other members it has."""
    mimeType: str
    """The media type, such as `image/png`."""
    data: str
    """The bytes of the media, in base64."""
    text: str
    """A note to show if the media cannot be shown."""


FrameworkBlock: TypeAlias = _Text | _Media
"""One part of a result as a model is to see it: text, or media in base64."""


class _Structured(TypedDict, total=False):
    structuredContent: Any
    """The result as JSON data, if the tool gave it in that form."""


class FrameworkResult(_Structured):
    """A result in the format `framework`."""

    content: list[FrameworkBlock]
    """The blocks that the tool returned, such as text and images."""
    isError: bool
    """Whether the tool reported a failure, which `content` then explains."""
