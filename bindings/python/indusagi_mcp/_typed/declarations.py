"""What each decorator makes of a function: the protocol's definition, and a handler for it."""

from __future__ import annotations

import contextlib
import functools
import json
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, get_args, get_origin

from .._errors import MCPError, MCPErrorCode
from .._hosted import InvalidArguments
from .._json import fields_of
from .._protocol import MCPToolCallResult
from .._request_context import MCPRequestContext
from .functions import Function
from .hints import Reader, alternatives
from .values import Misfit, Schema, at, dump

Declared = tuple[dict[str, Any], Callable[..., object]]

# A result of these types is for a model to read, and gets no schema.
_UNSTRUCTURED = (Any, object, str, type(None))
# Our content blocks and results and the official SDK's, which need not be installed.
_CONTENT = re.compile(
    r"(indusagi_mcp|mcp|mcp_types)\.[\w.]*"
    r"(Content|ContentBlock|EmbeddedResource|ResourceLink|ToolResult|ToolCallResult)"
)


def options(name: object, details: Mapping[str, Any], *own: str) -> dict[str, Any]:
    """What was passed to a decorator that may also be used bare."""
    if unknown := details.keys() - {"title", "description", "icons", *own}:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return fields_of({"name": None if callable(name) else name, **details})


def tool(function: Callable[..., object], given: Mapping[str, Any]) -> Declared:
    with _declaring("tool", function, given) as name:
        typed = Function(function)
        gives_content = _is_content(typed.returns)
        reader = Reader(output=True)
        describe = functools.partial(_output_schema, reader)
        output = None if gives_content else at("its result", describe, typed.returns)
        write = functools.partial(dump, declared=reader.kinds)

    async def execute(_id: str, arguments: object, _signal: object, _update: object, context: Any) -> object:
        result = await typed.run(_load(typed, arguments), context)
        if isinstance(result, MCPToolCallResult):
            return result
        result = at("the result", write, result)
        if result is None and output is None:
            return {"content": []}
        if gives_content and not (isinstance(result, dict) and "content" in result):
            return {"content": result if isinstance(result, list) else [result]}
        if output is None:
            return result
        # The data may have a field named `content`.
        return {"structuredContent": result} if isinstance(result, dict) else result

    definition = {"description": typed.description, "inputSchema": typed.schema, "outputSchema": output}
    return {**definition, **given, "name": name}, execute


def resource(function: Callable[..., object], uri: str, given: Mapping[str, Any]) -> Declared:
    with _declaring("resource", function, given) as name:
        typed = Function(function, text=True)
        variables = set(re.findall(r"\w+", " ".join(re.findall(r"{(.*?)}", uri))))
        if unused := variables - typed.schema["properties"].keys():
            raise Misfit(f"it has no parameter for {{{min(unused)}}} of {uri}")
        if unfilled := set(typed.schema.get("required", ())) - variables:
            raise Misfit(f"{uri} has no variable for this parameter", min(unfilled))

    async def read(_uri: str, variables: object, context: MCPRequestContext) -> object:
        content = await typed.run(_load(typed, variables), context)
        if content is None or isinstance(content, str | bytes | bytearray | memoryview):
            return content
        text = _json_text(at("the result", dump, content))
        return {"text": text, "mimeType": given.get("mimeType", "application/json")}

    place = {"uriTemplate" if variables else "uri": uri}
    return {**place, "description": typed.description, **given, "name": name}, read


def prompt(function: Callable[..., object], given: Mapping[str, Any]) -> Declared:
    with _declaring("prompt", function, given) as name:
        typed = Function(function, text=True)

    async def get(arguments: object, context: MCPRequestContext) -> object:
        return await typed.run(_load(typed, arguments), context)

    arguments = [
        {"name": key, "required": key in typed.schema.get("required", ())}
        | ({"description": schema["description"]} if "description" in schema else {})
        for key, schema in typed.schema["properties"].items()
    ]
    return {"description": typed.description, "arguments": arguments, **given, "name": name}, get


@contextlib.contextmanager
def _declaring(kind: str, function: object, given: Mapping[str, Any]) -> Iterator[str]:
    name = given.get("name", getattr(function, "__name__", ""))
    try:
        if not name or name == "<lambda>":
            raise Misfit("the function has no name; pass name=")
        yield name
    except Misfit as misfit:
        raise MCPError(f'cannot add {kind} "{name}": {misfit}', MCPErrorCode.CONFIG_ERROR) from None


def _load(typed: Function, arguments: object) -> dict[str, Any]:
    try:
        return dict(typed.load(arguments))
    except Misfit as misfit:
        raise InvalidArguments(str(misfit)) from None


def _json_text(data: object) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False)


def _is_content(hint: object) -> bool:
    """Whether it names only content blocks, ours or the official SDK's, and perhaps text."""
    items = [
        get_args(each)[0] if get_origin(each) in (list, Sequence) and get_args(each) else each
        for each in alternatives(hint)
    ]
    kinds = [kind for item in items for kind in alternatives(item)]
    others = [kind for kind in kinds if kind not in (str, type(None))]
    return bool(others) and all(
        isinstance(kind, type) and _CONTENT.fullmatch(f"{kind.__module__}.{kind.__name__}") for kind in others
    )


def _output_schema(reader: Reader, hint: object) -> Schema | None:
    data = [each for each in alternatives(hint) if each is not MCPToolCallResult]
    if all(each in _UNSTRUCTURED for each in data):
        return None
    return reader.document(reader.shape(functools.reduce(operator.or_, data)).schema)
