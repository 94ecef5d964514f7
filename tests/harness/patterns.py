"""Matching JSON against a pattern that is itself JSON.

An object matches one that has at least its members, and `null` also matches a missing member.
A list matches a list of the same length. These objects are special:

    {"$has": [P, ...]}    a list in which each P matches some item
    {"$lacks": P}         a list in which P matches no item
    {"$json": P}          a string of JSON that matches P
    {"$like": "REGEX"}    a string in which REGEX is found
    {"$equals": V}        V and nothing more
"""

import json
import re
from typing import Any


def matches(value: Any, pattern: Any) -> bool:
    match pattern:
        case {"$has": wanted}:
            return isinstance(value, list) and all(any(matches(item, p) for item in value) for p in wanted)
        case {"$lacks": unwanted}:
            return isinstance(value, list) and not any(matches(item, unwanted) for item in value)
        case {"$json": inner}:
            return isinstance(value, str) and matches(json.loads(value), inner)
        case {"$like": regex}:
            return isinstance(value, str) and re.search(regex, value) is not None
        case {"$equals": exact}:
            return bool(value == exact)
        case dict():
            return isinstance(value, dict) and all(matches(value.get(key), p) for key, p in pattern.items())
        case list():
            return (
                isinstance(value, list) and len(value) == len(pattern) and all(map(matches, value, pattern))
            )
        case _:
            return isinstance(value, bool) == isinstance(pattern, bool) and bool(value == pattern)


def assert_matches(value: Any, pattern: Any) -> None:
    __tracebackhide__ = True
    assert matches(value, pattern), f"{json.dumps(value)[:4000]}\ndoes not match\n{json.dumps(pattern)}"
