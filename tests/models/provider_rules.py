"""What each provider refuses, from its documentation and its error messages. It shares nothing with the core.

`complaints(format, tools)` is empty for a list that the provider would take.
"""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from jsonschema import Draft202012Validator

PROVIDERS = ("openai", "openai-responses", "anthropic", "gemini")

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,62}")
KEY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
LOOKAROUND = re.compile(r"(?<!\\)\(\?<?[=!]")
SCHEMA_KEY = {"anthropic": "input_schema", "gemini": "parametersJsonSchema"}

HOLD_ONE = ("items", "contains", "not", "if", "then", "else", "additionalProperties", "propertyNames")
HOLD_LIST = ("allOf", "anyOf", "oneOf", "prefixItems")
HOLD_MAP = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")

STRICT_KEYWORDS = {
    *"type enum const anyOf properties required additionalProperties items".split(),
    *"title description pattern format".split(),
}
OPENAI_KEYWORDS = {
    *"$ref $defs minimum maximum exclusiveMinimum exclusiveMaximum multipleOf".split(),
    *"minLength maxLength minItems maxItems".split(),
}
FORMATS = set("date-time time date duration email hostname ipv4 ipv6 uuid".split())


def declarations(format: str, tools: list[Any]) -> list[dict[str, Any]]:
    """Each function, out of its provider's wrapping."""
    if format == "gemini":
        assert all(tool.keys() == {"functionDeclarations"} for tool in tools)
        return [function for tool in tools for function in tool["functionDeclarations"]]
    if format == "anthropic":
        return tools
    assert all(tool["type"] == "function" for tool in tools)
    if format == "openai":
        assert all(tool.keys() == {"type", "function"} for tool in tools)
        return [tool["function"] for tool in tools]
    return [{key: value for key, value in tool.items() if key != "type"} for tool in tools]


def schemas(format: str, tools: list[Any]) -> dict[str, Any]:
    """Each function's parameters, by its name."""
    key = SCHEMA_KEY.get(format, "parameters")
    return {function["name"]: function[key] for function in declarations(format, tools)}


def complaints(format: str, tools: list[Any]) -> list[str]:
    functions, key = declarations(format, tools), SCHEMA_KEY.get(format, "parameters")
    found = [] if len(schemas(format, tools)) == len(functions) else ["names repeat"]
    for function in functions:
        own = list(schema_complaints(format, function[key]))
        if not NAME.fullmatch(function["name"]):
            own.append("bad name")
        if not isinstance(function.get("description", ""), str):
            own.append("the description is not a string")
        if format.startswith("openai") != (function.get("strict") is False):
            own.append("strict must be false for OpenAI, and absent for others")
        own += [
            f"unknown field {field}" for field in function.keys() - {"name", "description", "strict", key}
        ]
        found += [f"{function['name']}: {complaint}" for complaint in own]
    return found


def schema_complaints(format: str, root: Any) -> Iterator[str]:
    meta = Draft202012Validator(Draft202012Validator.META_SCHEMA)
    yield from (f"not JSON Schema 2020-12: {error.message}" for error in meta.iter_errors(root))
    if root.get("type") != "object" or "properties" not in root:
        yield "the root is not an object with properties"
    yield from (f"{word} at the root" for word in ("oneOf", "anyOf", "allOf", "enum", "not") if word in root)
    for node in _nodes(root):
        kinds = node.get("type")
        if "array" in (kinds if isinstance(kinds, list) else [kinds]) and not isinstance(
            node.get("items"), dict
        ):
            yield "an array has no items"
        if "$schema" in node:
            yield "$schema"
        for pattern in [node.get("pattern", ""), *node.get("patternProperties", ())]:
            if LOOKAROUND.search(pattern):
                yield "lookaround"
            try:
                re.compile(pattern)
            except re.error:
                yield f"{pattern!r} is not a 'regex'"
        yield from (f"bad key {key!r}" for key in node.get("properties", ()) if not KEY.fullmatch(key))
        if "$ref" in node and not _resolves(root, node["$ref"]):
            yield f"dangling {node['$ref']}"
        if "$ref" in node and format == "gemini" and node.keys() - {"$ref", "description", "default"}:
            yield "$ref has siblings"


def strict_complaints(format: str, tools: list[Any]) -> list[str]:
    """For the tools that are marked strict. Only Anthropic's limits are counted."""
    strict = [function["name"] for function in declarations(format, tools) if function.get("strict")]
    roots, found, optional, unions = schemas(format, tools), [], 0, 0
    for name in strict:
        own = list(schema_complaints(format, roots[name]))
        for node in _nodes(roots[name]):
            own += _strict_node_complaints(format, node)
            optional += len(node.get("properties", {}).keys() - set(node.get("required", ())))
            unions += "anyOf" in node or isinstance(node.get("type"), list)
        found += [f"{name}: {complaint}" for complaint in own]
    if format == "anthropic" and (len(strict) > 20 or optional > 24 or unions > 16):
        found.append(f"{len(strict)} tools, {optional} optional parameters and {unions} unions")
    return found


def _strict_node_complaints(format: str, node: dict[str, Any]) -> Iterator[str]:
    is_anthropic = format == "anthropic"
    allowed = STRICT_KEYWORDS | ({"default", "minItems"} if is_anthropic else OPENAI_KEYWORDS)
    yield from (f"{word} is not permitted" for word in node.keys() - allowed)
    if not node.keys() & {"type", "anyOf", "$ref"}:
        yield "no type"
    if ("$ref" in node and len(node) > 1) or (
        "anyOf" in node and node.keys() - {"anyOf", "title", "description"}
    ):
        yield "keywords beside $ref or anyOf"
    if "object" in node.get("type", ()):
        if node.get("additionalProperties") is not False:
            yield "an open object"
        if not is_anthropic and node.get("required") != list(node["properties"]):
            yield "an optional property"
    if node.get("format", "date") not in FORMATS | ({"uri"} if is_anthropic else set()):
        yield "an unknown format"
    if is_anthropic and node.get("minItems", 0) > 1:
        yield "minItems over 1"


def _nodes(node: Any) -> Iterator[dict[str, Any]]:
    if not isinstance(node, dict):
        return
    yield node
    children = [node.get(word) for word in HOLD_ONE]
    children += [child for word in HOLD_LIST for child in node.get(word, ())]
    children += [child for word in HOLD_MAP for child in node.get(word, {}).values()]
    for child in children:
        yield from _nodes(child)


def _resolves(root: Any, reference: str) -> bool:
    start, *steps = unquote(reference).split("/")
    try:
        for step in steps:
            root = root[int(step) if isinstance(root, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, ValueError):
        return False
    return start == "#"
