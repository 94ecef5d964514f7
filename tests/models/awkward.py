"""Valid tools that providers refuse. Each has arguments as a model gives them, and as they must arrive."""

from typing import Any, NamedTuple


class Case(NamedTuple):
    schema: dict[str, Any]
    given: dict[str, Any]
    arrives: dict[str, Any] | None = None
    losses: tuple[str, ...] = ()


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties}


TEXT = {"type": "string"}

CASES = {
    "bare": Case({"type": "object"}, {}),
    "no_items": Case(_object(tags={"type": ["array", "null"]}), {"tags": [1, "a"]}),
    "draft_7_tuple": Case(
        {
            "$schema": "http://json-schema.org/draft-07/schema#",
            **_object(at={"type": "array", "items": [TEXT, {"type": "integer"}], "additionalItems": False}),
        },
        {"at": ["a", 1]},
    ),
    "draft_4_bound": Case(_object(n={"type": "number", "minimum": 0, "exclusiveMinimum": True}), {"n": 0.5}),
    "root_union": Case(
        {"anyOf": [{**_object(id=TEXT), "required": ["id"]}, {**_object(url=TEXT), "required": ["url"]}]},
        {"url": "x"},
        losses=("/anyOf",),
    ),
    "root_all_of": Case(
        {
            "allOf": [{"$ref": "#/definitions/Base"}, {**_object(b=TEXT), "required": ["b"]}],
            "definitions": {"Base": {**_object(a=TEXT), "required": ["a"]}},
        },
        {"a": "1", "b": "2"},
    ),
    "root_not": Case({**_object(a=TEXT), "not": {"required": ["b"]}}, {"a": "1"}, losses=("/not",)),
    "odd_keys": Case(
        {**_object(**{"$filter": TEXT, "ids[]": _object(**{"é": TEXT})}), "required": ["$filter"]},
        {"_filter": "x", "ids__": {"_": "y"}},
        {"$filter": "x", "ids[]": {"é": "y"}},
        ("/properties/$filter", "/properties/ids[]", "/properties/ids[]/properties/é"),
    ),
    "pointer_to_a_renamed_key": Case(
        _object(**{"from here": _object(city=TEXT)}, to={"$ref": "#/properties/from%20here"}),
        {"from_here": {"city": "a"}, "to": {"city": "b"}},
        {"from here": {"city": "a"}, "to": {"city": "b"}},
        ("/properties/from here",),
    ),
    "lookahead": Case(
        _object(code={"type": "string", "pattern": "^(?!x)"}),
        {"code": "a"},
        losses=("/properties/code/pattern",),
    ),
    "unicode_property": Case(
        _object(name={"type": "string", "pattern": r"^[\p{L} ]+$"}),
        {"name": "Zoë"},
        losses=("/properties/name/pattern",),
    ),
    "malformed_bounds": Case(
        _object(s={"type": "string", "maxLength": None}, n={"type": "number", "minimum": "0"}),
        {"s": "a", "n": 1},
        losses=("/properties/s/maxLength", "/properties/n/minimum"),
    ),
    "remote_ref": Case(
        _object(doc={"$ref": "https://schemas.invalid/doc.json"}),
        {"doc": 1},
        losses=("/properties/doc/$ref",),
    ),
}

TOOLS = [{"name": name, "inputSchema": case.schema} for name, case in CASES.items()]
