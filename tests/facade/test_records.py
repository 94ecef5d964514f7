"""A `record` is a frozen dataclass, whatever is asked of it first."""

import dataclasses
import inspect
from dataclasses import dataclass, field

import pydantic
import pytest
from indusagi_mcp import MCPToolCallResult
from indusagi_mcp._record import build, record


def define(decorator):
    @decorator
    class Base:
        name: str
        secret: str = field(default="s", repr=False)

    @decorator
    class Kind(Base):
        """Has a field of each sort."""

        size: int = 1
        parts: list = field(default_factory=list)

    return Kind


def failure(action):
    with pytest.raises((TypeError, AttributeError)) as caught:
        action()
    return caught.type, str(caught.value).split("() ")[-1]


def extended(kind):
    @dataclass(frozen=True)
    class Mine(kind):
        more: int = 2

    class Plain(kind):
        def __init__(self):
            super().__init__("a")
            self.own = 3

    return vars(Plain()), vars(Mine("a", more=4))


@pytest.mark.parametrize(
    "ask",
    [
        lambda kind: (repr(kind("a")), kind("a") == kind("a"), kind("a") == kind("b")),
        lambda kind: str(inspect.signature(kind)),
        lambda kind: [(each.name, each.repr) for each in dataclasses.fields(kind)],
        lambda kind: (kind.__match_args__, kind.secret, hasattr(kind, "parts")),
        lambda kind: dataclasses.asdict(dataclasses.replace(kind("a"), size=2)),
        lambda kind: pydantic.TypeAdapter(kind).validate_python({"name": "a", "size": "3"}).size,
        lambda kind: failure(kind),
        lambda kind: failure(lambda: setattr(kind("a"), "other", 1)),
        lambda kind: failure(lambda: delattr(kind("a"), "name")),
        extended,
    ],
)
def test_it_answers_as_a_dataclass_does(ask):
    assert ask(define(record)) == ask(define(dataclass(frozen=True)))


def test_one_that_is_built_equals_one_that_is_called():
    kind = define(record)
    assert build(kind, {"name": "a", "parts": [1], "unknown": 0}) == kind("a", parts=[1])
    assert build(kind, {"name": "a"}) == kind("a")
    assert failure(lambda: build(kind, {})) == failure(kind)


def test_pydantic_takes_a_result():
    result = MCPToolCallResult([{"type": "text", "text": "a"}])
    assert pydantic.TypeAdapter(MCPToolCallResult).dump_python(result)["content"] == result.content
