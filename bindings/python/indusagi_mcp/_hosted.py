"""Calls the handlers of a server's tools, resources and prompts when the core asks."""

from __future__ import annotations

import itertools
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ._calls import Handle
from ._errors import MCPError, MCPErrorCode
from ._json import fields_of, pick
from ._reference import Event
from ._request_context import MCPRequestContext

if TYPE_CHECKING:
    from ._tracing import ServerSpans

_RESULT_FIELDS = ("content", "structuredContent", "isError", "_meta")
_BLOCK_TYPES = ("text", "image", "audio", "resource", "resource_link")

_call_numbers = itertools.count(1)


class InvalidArguments(ValueError):
    """Arguments that fit their schema, and yet not the types of the function."""


class Handler:
    """A user's function, which gets the context if it has a parameter for it after its `usual` ones."""

    __slots__ = ("function", "keyword", "positional")

    def __init__(self, function: Any, usual: Sequence[str], what: str) -> None:
        import inspect

        if not callable(function):
            raise MCPError(f"{what} must be a function", MCPErrorCode.CONFIG_ERROR)
        self.function: Callable[..., Any] = function
        try:
            signature = inspect.signature(function)
        except ValueError:
            self.positional = self.keyword = False
            return
        parameters = signature.parameters.values()
        positional = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        self.positional = any(each.default is each.empty for each in positional[len(usual) :])
        others = [*positional[len(usual) :], *(each for each in parameters if each.kind == each.KEYWORD_ONLY)]
        self.keyword = any(each.name == "context" for each in others)
        try:
            self._call(signature.bind, None, usual)
        except TypeError as error:
            message = f"{what} must take ({', '.join(usual)}), and may take context: {error}"
            raise MCPError(message, MCPErrorCode.CONFIG_ERROR) from None

    async def run(self, context: MCPRequestContext | None, *arguments: object) -> Any:
        try:
            result = self._call(self.function, context, arguments)
            return await result if hasattr(result, "__await__") else result
        except SystemExit as error:
            # A tool that wraps a command line exits over one bad argument. Other calls must go on.
            raise RuntimeError(f"the handler called sys.exit({error.code!r})") from error

    def _call(self, function: Callable[..., Any], context: object, arguments: Sequence[object]) -> Any:
        if self.positional:
            return function(*arguments, context)
        return function(*arguments, context=context) if self.keyword else function(*arguments)


class Hosted:
    """A server's handlers. It listens to that server's handle."""

    def __init__(self) -> None:
        self.tools: dict[str, Handler] = {}
        self.resources: dict[str, Handler] = {}
        self.prompts: dict[str, Handler] = {}
        self.completer: dict[str, Handler] = {}
        self.spans: ServerSpans | None = None

    def directly(self, name: str) -> Callable[[Mapping[str, Any]], Awaitable[Any]]:
        """Runs a tool with no client."""
        handler = self.tools[name]
        return lambda args: handler.run(None, f"mcp_{next(_call_numbers)}", args, None, None)

    def notify(self, event: Event) -> None:
        if self.spans is not None:
            self.spans.end(event["params"])

    async def answer(self, event: Event, request: Handle) -> object:
        kind, params = event["type"], event["params"]
        if self.spans is not None:
            self.spans.enter(request)
        try:
            return await self._run(kind, params, MCPRequestContext(request))
        except InvalidArguments as error:
            if kind == "callTool":
                return {"content": [f"Invalid arguments for tool {params['name']}: {error}"], "isError": True}
            return request.now("respond", {"error": {"message": str(error), "code": "INVALID_PARAMETERS"}})

    async def _run(self, kind: str, params: Any, context: MCPRequestContext) -> object:
        if kind == "callTool":
            arguments = f"mcp_{next(_call_numbers)}", params["arguments"], context.signal, context._update
            return _sendable(await _find(self.tools, params["name"]).run(context, *arguments))
        if kind == "readResource":
            handler = _find(self.resources, params.get("uriTemplate") or params["uri"])
            content = await handler.run(context, params["uri"], params["variables"])
            if isinstance(content, bytes | bytearray | memoryview):
                import base64

                return {"blob": base64.b64encode(content).decode()}
            return content
        if kind == "getPrompt":
            return await _find(self.prompts, params["name"]).run(context, params["arguments"])
        return await _find(self.completer, "").run(context, params)


def _sendable(value: object) -> object:
    """The core tells a result from data. But a result may be any object, and its `details` are never sent."""
    if isinstance(value, str) or (isinstance(value, dict) and "details" not in value):
        return value
    kind = type(value)
    is_data = (
        isinstance(value, Mapping) or hasattr(kind, "__dataclass_fields__") or hasattr(kind, "model_dump")
    )
    if is_data and not pick(value, ("details",)):
        return value
    own = pick(value, _RESULT_FIELDS)
    content = own.get("content", () if "structuredContent" in own else None)
    if not isinstance(content, list | tuple):
        return value
    types = [pick(item, ("type",)).get("type") for item in content if not isinstance(item, str)]
    if types:
        return own if all(each in _BLOCK_TYPES for each in types) else value
    return value if is_data and fields_of(value).keys() - {*own, "details"} else own


def _find(handlers: Mapping[str, Handler], name: str) -> Handler:
    if name not in handlers:
        raise LookupError(f"{name} has just been removed")
    return handlers[name]
