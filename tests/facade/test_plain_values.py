"""Plain values are written natively and the rest by `json`, which must make no difference."""

import enum
import json

import pytest
from indusagi_mcp import _native
from indusagi_mcp._json import dumps


class Level(enum.IntEnum):
    HIGH = 3


PLAIN = [{}, [], "", {"a": [1, -(2**63), True, False, None, {"b": []}]}, {'"\\\n': "\0\t\x1f / </"}]
OTHER = [2**63, 0.5, "é", "\ud800", {1: 2}, (1,), Level.HIGH, json.loads("[" * 20 + "]" * 20)]


@pytest.mark.parametrize("value", PLAIN + OTHER, ids=ascii)
def test_a_value_is_written_as_the_standard_library_writes_it(value):
    assert dumps([0, value]) == json.dumps([0, value], separators=(",", ":"))
    assert (_native.write_plain(value) is not None) == (value in PLAIN)
