"""The decorators: schemas from hints and docstrings, typed values in and out, and blocking functions."""

from __future__ import annotations

import asyncio
import enum
import functools
import json
import re
import sys
import threading
from collections.abc import Callable
from dataclasses import InitVar, dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NamedTuple, NewType, NotRequired, TypeVar
from uuid import UUID

import harness
import jsonschema
import mcp
import pydantic
import pytest
from hosting.test_python import ERAS, FORM, client_of
from indusagi_mcp import MCPError, MCPErrorCode, MCPRequestContext, MCPServer, MCPToolCallResult
from typing_extensions import TypeAliasType, TypedDict

T = TypeVar("T")
UserId = NewType("UserId", int)
Pair = TypeAliasType("Pair", tuple[T, T], type_params=(T,))


class Unit(enum.Enum):
    METRIC = "metric"
    IMPERIAL = "imperial"


@dataclass
class Place:
    """Somewhere.

    Attributes:
        city: Its name.
    """

    city: str
    since: date | None = None
    tags: list[str] = field(default_factory=list)


@dataclass
class Tree:
    children: list[Tree]


@dataclass
class Page(Generic[T]):
    items: list[T]


@dataclass
class Square:
    side: InitVar[int]
    area: int = field(init=False)

    def __post_init__(self, side):
        if side < 0:
            raise ValueError("a side cannot be negative")
        self.area = side * side


class Point(NamedTuple):
    x: int
    y: int = 0


class Filter(TypedDict):
    unit: Unit
    limit: NotRequired[int]


class Address(pydantic.BaseModel):
    zip_code: str = pydantic.Field(alias="zip")


class Person(pydantic.BaseModel, strict=True):
    born: date
    home: Address

    @pydantic.field_validator("born")
    @classmethod
    def is_past(cls, born):
        if born.year > 2100:
            raise ValueError("that is in the future")
        return born


def server_of(function, **options):
    server = MCPServer("own")
    assert server.tool("tool", **options)(function) is function
    return server


def taking(hint, seen=None):
    """A function that gives its one argument back."""

    async def echo(value):
        (seen if seen is not None else []).append(value)
        return value

    echo.__annotations__ = {"value": hint, "return": hint}
    return echo


async def called(function, **arguments):
    async with client_of(server_of(function)) as client:
        return await client.callTool("tool", arguments)


def test_the_signature_and_the_docstring_make_the_definition():
    server = MCPServer("own")

    @server.tool
    def forecast(
        place: Place,
        context: MCPRequestContext,
        days: int = 3,
        unit: Unit = Unit.METRIC,
        note: str | None = None,
    ) -> str:
        """Tells the weather.

        Args:
            days (int): How far ahead,
                in days.
        """

    [tool] = server.listTools()
    assert (tool.name, tool.description) == ("forecast", "Tells the weather.")
    optional_date = {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}], "default": None}
    assert tool.inputSchema == {
        "type": "object",
        "properties": {
            "place": {
                "type": "object",
                "properties": {
                    "city": {"type": "string", "description": "Its name."},
                    "since": optional_date,
                    "tags": {"type": "array", "items": {"type": "string"}},
                },
                "required": ["city"],
                "additionalProperties": False,
            },
            "days": {"type": "integer", "description": "How far ahead, in days.", "default": 3},
            "unit": {"type": "string", "enum": ["metric", "imperial"], "default": "metric"},
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None},
        },
        "required": ["place"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    "parameters",
    [
        "Args:\n    a: The first:\n        of two.\n\n    b (dict(str, int)): The second.",
        "Parameters\n----------\na : int\n    The first:\n    of two.\n\nb\n    The second.",
        ":param a: The first:\n    of two.\n:type a: int\n:param int b: The second.",
    ],
    ids=["google", "numpy", "sphinx"],
)
def test_each_style_of_docstring_describes_the_parameters(parameters):
    def add(a, b): ...

    add.__doc__ = f"Adds.\n\nExactly.\n\n{parameters}\n\nReturns\n-------\nThe sum."
    [tool] = server_of(add).listTools()
    assert tool.description == "Adds.\n\nExactly.\n\nReturns\n-------\nThe sum."
    described = [schema["description"] for schema in tool.inputSchema["properties"].values()]
    assert described == ["The first: of two.", "The second."]


ID = "12345678-1234-5678-1234-567812345678"
PERSON = {"born": "1990-01-31", "home": {"zip": "1"}}
PLACE = {"city": "Oslo", "since": None, "tags": []}


@pytest.mark.parametrize(
    ("hint", "sent", "value", "returned"),
    [
        (int, 3.0, 3, 3),
        (float, 3, 3.0, 3.0),
        (UserId, 7, 7, 7),
        (int | bool, True, True, True),
        (Literal[1, True, "a"], True, True, True),
        (Unit, "imperial", Unit.IMPERIAL, "imperial"),
        (
            datetime,
            "2030-01-31T09:30:00Z",
            datetime(2030, 1, 31, 9, 30, tzinfo=UTC),
            "2030-01-31T09:30:00+00:00",
        ),
        (timedelta, "PT90M", timedelta(minutes=90), "PT1H30M"),
        (timedelta, "P2W", timedelta(14), "P14D"),
        (timedelta, "P0D", timedelta(), "PT0S"),
        (timedelta, "-P1DT10.05S", -timedelta(1, 10.05), "-P1DT10.05S"),
        (UUID, ID, UUID(ID), ID),
        (Decimal, 0.1, Decimal("0.1"), "0.1"),
        (Path, "notes", Path("notes"), "notes"),
        (bytes, "AAE=", b"\0\1", "AAE="),
        (set[Unit], ["metric"], {Unit.METRIC}, ["metric"]),
        (Pair[Unit], ["metric", "metric"], (Unit.METRIC, Unit.METRIC), ["metric", "metric"]),
        (dict[int, date], {"1": "2030-01-31"}, {1: date(2030, 1, 31)}, {"1": "2030-01-31"}),
        (dict[str, Any], {"content": [1]}, {"content": [1]}, {"content": [1]}),
        (Place, {"city": "Oslo"}, Place("Oslo"), PLACE),
        (Point | Place, {"city": "Oslo"}, Place("Oslo"), PLACE),
        (Point, {"x": 1}, Point(1), {"x": 1, "y": 0}),
        (Square, {"side": 2}, Square(2), {"area": 4}),
        (Page[Place], {"items": [{"city": "Oslo"}]}, Page([Place("Oslo")]), {"items": [PLACE]}),
        (Tree, {"children": [{"children": []}]}, Tree([Tree([])]), {"children": [{"children": []}]}),
        (Filter, {"unit": "metric"}, {"unit": Unit.METRIC}, {"unit": "metric"}),
        (Person, PERSON, Person(born=date(1990, 1, 31), home=Address(zip="1")), PERSON),
        (list[Address], [{"zip": "1"}], [Address(zip="1")], [{"zip": "1"}]),
        (pydantic.HttpUrl, "http://a.example/", pydantic.HttpUrl("http://a.example/"), "http://a.example/"),
    ],
)
async def test_a_value_arrives_as_its_type_and_returns_by_its_schema(hint, sent, value, returned):
    seen = []
    async with client_of(server_of(taking(hint, seen))) as client:
        [tool] = await client.listTools()
        result = await client.callTool("tool", {"value": sent})
    assert seen == [value] and type(seen[0]) is type(value), result
    assert result.structuredContent == returned and not result.isError
    jsonschema.validate({"value": sent}, tool.inputSchema)
    jsonschema.validate(returned, tool.outputSchema)


@pytest.mark.parametrize(
    ("hint", "sent", "problem"),
    [
        (int, "3", "value: .*integer"),
        (list[Place], [{"city": "Oslo", "since": "soon"}], "value/0/since: the value is not a date"),
        (Place, {"city": "Oslo", "town": "Oslo"}, "town"),
        *[(timedelta, text, "not a duration") for text in ("P1M", "P", "P1DT", "P9999999999D")],
        (Filter, {"limit": 1}, "unit"),
        (Square, {"side": -1}, "value: a side cannot be negative"),
        (Person, {**PERSON, "born": "2200-01-01"}, "value/born: .*in the future"),
        (Annotated[int, pydantic.Field(ge=1)], 0, "value: .*minimum"),
    ],
)
async def test_a_misfit_is_named_and_the_function_is_not_run(hint, sent, problem):
    seen = []
    result = await called(taking(hint, seen), value=sent)
    assert result.isError and not seen
    assert re.match(f"Invalid arguments for tool tool: .*{problem}", result.content[0]["text"])


async def test_defaults_apply_however_they_are_written():
    def search(
        first: int = 1,
        /,
        limit: int = pydantic.Field(5, le=10, description="At most"),
        *,
        tags: Annotated[list[str], "Labels"] = pydantic.Field(default_factory=list),  # noqa: B008
    ) -> str:
        return f"{first} {limit} {tags}"

    schema = server_of(search).listTools()[0].inputSchema
    assert schema["properties"]["limit"] == {
        "type": "integer",
        "maximum": 10,
        "description": "At most",
        "default": 5,
    }
    assert schema["properties"]["tags"]["description"] == "Labels" and "required" not in schema
    assert (await called(search)).content[0]["text"] == "1 5 []"
    assert (await called(functools.partial(search, 2), tags=["a"])).content[0]["text"] == "2 5 ['a']"


async def test_a_plain_dataclass_may_have_pydantic_fields():
    @dataclass
    class Query:
        text: str = pydantic.Field(description="What to find")
        limit: int = pydantic.Field(default=3, ge=0)
        tags: list[str] = pydantic.Field(default_factory=list)  # noqa: RUF009

    echo = taking(Query)
    schema = server_of(echo).listTools()[0].inputSchema["properties"]["value"]
    assert schema["required"] == ["text"] and schema["properties"]["text"]["description"] == "What to find"
    assert schema["properties"]["limit"] == {"type": "integer", "minimum": 0, "default": 3}
    result = await called(echo, value={"text": "a"})
    assert result.structuredContent == {"text": "a", "limit": 3, "tags": []}
    assert (await called(echo, value={"text": "a", "limit": -1})).isError


async def test_annotated_may_hold_a_default_or_the_context():
    def page(context, limit, tags):
        return f"{type(context).__name__} {limit} {tags}"

    page.__annotations__ = {
        "context": Annotated[MCPRequestContext, "The request"],
        "limit": Annotated[int, pydantic.Field(default=4, ge=0)],
        "tags": Annotated[list[str], pydantic.Field(default_factory=list)],
    }
    assert (await called(page)).content[0]["text"] == "MCPRequestContext 4 []"
    assert (await called(page, limit=-1)).isError


async def test_what_a_partial_binds_is_neither_shown_nor_replaced():
    def query(text: str, key: str, lock: threading.Event) -> str:
        return f"{text} {key}"

    bound = functools.partial(query, key="secret", lock=threading.Event())
    assert list(server_of(bound).listTools()[0].inputSchema["properties"]) == ["text"]
    assert (await called(bound, text="a")).content[0]["text"] == "a secret"
    assert (await called(bound, text="a", key="mine")).isError


async def test_a_result_has_only_the_fields_of_its_declared_type():
    @dataclass
    class Hideout(Place):
        code: str = "secret"

    class Safe(Address):
        code: str = "secret"

    def find() -> tuple[Page[Place], Address | None, Any]:
        return Page([Hideout("Oslo")]), Safe(zip="1"), Point(1)

    assert (await called(find)).structuredContent == [{"items": [PLACE]}, {"zip": "1"}, {"x": 1, "y": 0}]


async def test_two_models_of_one_name_stay_apart():
    other = pydantic.create_model("Letter", to=(pydantic.create_model("Address", street=(str, ...)), ...))
    result = await called(taking(tuple[Person, other]), value=[PERSON, {"to": {"street": "High"}}])
    assert result.structuredContent == [PERSON, {"to": {"street": "High"}}]


def generator():
    yield


def unresolved(value: Absent): ...  # noqa: F821
def gives_a_lock() -> list[threading.Event]: ...


@pytest.mark.parametrize(
    ("function", "problem"),
    [
        (taking(threading.Event), "value: Event has no JSON Schema"),
        (taking(Page[Callable[[], int]]), "value/items: Callable has no JSON Schema"),
        (taking(Annotated[threading.Event, pydantic.Field()]), "value: pydantic has no schema"),
        (gives_a_lock, "its result: Event has no JSON Schema"),
        (unresolved, "Absent"),
        (lambda **rest: None, r"\*\*rest"),
        (generator, "generator"),
        (Place, "not a function"),
        (lambda self: None, "pass a bound one"),
    ],
)
def test_a_function_with_no_schema_is_refused_when_it_is_declared(function, problem):
    with pytest.raises(MCPError, match=f'cannot add tool "tool": .*{problem}') as caught:
        server_of(function)
    assert caught.value.code == MCPErrorCode.CONFIG_ERROR


async def test_results_that_are_not_data():
    image = {"type": "image", "data": "AA==", "mimeType": "image/png"}

    def nothing() -> None: ...
    def words() -> str:
        return "text"

    def picture() -> Place | MCPToolCallResult:
        return MCPToolCallResult([image], isError=True)

    def blocks() -> list[mcp.types.ImageContent | str]:
        return [mcp.types.ImageContent(**image), "caption"]

    def wrong() -> Place:
        return {"city": 1}

    assert (await called(nothing)).content == []
    assert (await called(blocks)).content == [image, {"type": "text", "text": "caption"}]
    result = await called(words)
    assert (result.content, result.structuredContent) == ([{"type": "text", "text": "text"}], None)
    result = await called(picture)
    assert (result.content, result.isError) == ([image], True)
    assert json.loads((await called(lambda: Place("Oslo"))).content[0]["text"]) == PLACE
    assert "output schema" in (await called(wrong)).content[0]["text"]
    assert (
        "the result/lock: JSON cannot hold"
        in (await called(lambda: {"lock": threading.Event()})).content[0]["text"]
    )


async def test_without_a_hint_only_what_has_a_results_shape_is_one():
    for data in (
        {"content": ["a", "b"], "title": "x"},
        {"content": [{"id": 1}]},
        {"content": "a", "structuredContent": {}},
    ):
        [block] = (await called(functools.partial(lambda data: data, data))).content
        assert json.loads(block["text"]) == data
    text = {"type": "text", "text": "a"}
    for whole in (
        {"content": [text], "isError": True, "details": "private"},
        {"content": ["a"], "isError": True},
        mcp.types.CallToolResult(content=[text], is_error=True),
    ):
        result = await called(functools.partial(lambda whole: whole, whole))
        assert (result.content, result.isError) == ([text], True)


async def test_the_official_client_accepts_the_schemas_and_the_structured_result():
    async with server_of(taking(Person), annotations={"readOnlyHint": True}) as server:
        async with mcp.Client(await server.startHttp()) as client:
            [tool] = (await client.list_tools()).tools
            assert tool.annotations.read_only_hint and tool.output_schema["type"] == "object"
            assert (await client.call_tool("tool", {"value": PERSON})).structured_content == PERSON


@pytest.mark.parametrize("era", ERAS)
async def test_the_context_reports_and_asks(era):
    async def ask(asker: MCPRequestContext | None = None) -> str:
        age = (await asker.elicit(FORM))["content"]["age"]
        asker.progress(1, message="asked")
        return f"{age} {asker.meta['tenant']} {asker.headers}"

    reports, answer = [], {"action": "accept", "content": {"age": 7}}
    async with client_of(server_of(ask), protocolVersion=era, onElicitation=lambda _: answer) as client:
        result = await client.callTool("tool", {}, meta={"tenant": "a"}, onProgress=reports.append)
    assert (result.content[0]["text"], [report.message for report in reports]) == ("7 a {}", ["asked"])


async def test_blocking_functions_run_side_by_side_and_hear_of_cancellation():
    together, started, stopped = threading.Barrier(64, timeout=60), threading.Event(), threading.Event()
    server = server_of(lambda: together.wait())

    @server.tool
    def block(context: MCPRequestContext) -> None:
        context.signal.add_callback(stopped.set)
        started.set()
        stopped.wait(60)

    async with client_of(server) as client:
        blocked = asyncio.ensure_future(client.callTool("block", {}))
        await harness.eventually(started.is_set, "the tool to start")
        results = await asyncio.gather(*(client.callTool("tool", {}) for _ in range(64)))
        assert sorted(int(result.content[0]["text"]) for result in results) == list(range(64))
        blocked.cancel()
        await harness.eventually(stopped.is_set, "the cancellation")


async def test_sys_exit_fails_only_its_call():
    async def leave():
        sys.exit("bad flag")

    server = server_of(leave)
    server.tool("threaded")(lambda: sys.exit(2))
    server.tool("exhausted")(lambda: next(iter(())))
    server.addTool({"name": "plain", "execute": lambda *_: sys.exit()})
    causes = {
        "tool": "sys.exit('bad flag')",
        "threaded": "sys.exit(2)",
        "plain": "sys.exit",
        "exhausted": "StopIteration",
    }
    async with client_of(server) as client:
        for name, cause in causes.items():
            result = await client.callTool(name, {})
            assert result.isError and cause in result.content[0]["text"]


async def test_resources_and_prompts_take_typed_values_from_text():
    server = MCPServer("own")

    @server.resource("places://{number}{?unit}")
    def place(number: int, unit: Unit = Unit.METRIC) -> Place | None:
        return Place(unit.value) if number == 1 else None

    @server.resource("notes://today", mimeType="text/markdown")
    async def today() -> str:
        """What is on."""
        return "# Nothing"

    @server.prompt
    def plan(city: Annotated[str, "Where to"], days: int = 2) -> str:
        return f"{days + 1} days in {city}"

    async with client_of(server) as client:
        [found] = (await client.readResource("places://1?unit=imperial"))["contents"]
        assert (found["mimeType"], json.loads(found["text"])["city"]) == ("application/json", "imperial")
        for absent in ("places://2", "places://one"):
            with pytest.raises(MCPError) as caught:
                await client.readResource(absent)
            assert caught.value.code == MCPErrorCode.RESOURCE_NOT_FOUND
        [listed] = await client.listResources()
        assert (listed.name, listed.description) == ("today", "What is on.")
        assert (await client.readResource(listed.uri))["contents"][0]["text"] == "# Nothing"

        [prompt] = await client.listPrompts()
        assert prompt.arguments == [
            {"name": "city", "required": True, "description": "Where to"},
            {"name": "days", "required": False},
        ]
        filled = await client.getPrompt("plan", {"city": "1", "days": "4"})
        assert filled["messages"][0]["content"]["text"] == "5 days in 1"
        with pytest.raises(MCPError, match="days: the value is not an integer") as caught:
            await client.getPrompt("plan", {"city": "Oslo", "days": "some"})
        assert caught.value.details["code"] == -32602

    with pytest.raises(MCPError, match=r"no parameter for \{day\}"):
        server.resource("notes://{day}")(today)
    with pytest.raises(MCPError, match="number: places://all has no variable"):
        server.resource("places://all")(place)


class Stateful:
    name = "tool"

    def __init__(self, **state):
        vars(self).update(state)

    def execute(self, *_): ...


@pytest.mark.parametrize(
    ("tool", "problem"),
    [
        (
            {"name": "tool", "execute": print, "input_schema": {}},
            '"input_schema" is unknown; write inputSchema',
        ),
        ({"name": "tool", "execute": print, "descripton": "A"}, '"descripton" is unknown'),
        (Stateful(output_schema={}), "write outputSchema"),
        (
            {"name": "tool", "execute": lambda params: None},
            r"must take \(toolCallId, params, signal, onUpdate\)",
        ),
        ({"name": "tool", "execute": lambda *_, needed: None}, "needed"),
    ],
)
def test_add_tool_refuses_what_it_would_ignore_or_could_not_call(tool, problem):
    server = MCPServer("own")
    with pytest.raises(MCPError, match=problem) as caught:
        server.addTool(tool)
    assert caught.value.code == MCPErrorCode.CONFIG_ERROR and server.listTools() == []
    server.addTool(Stateful(calls=0))


async def test_a_tools_execution_is_accepted_and_never_published():
    server = MCPServer("own")
    server.addTool({"name": "copied", "execute": print, "execution": {"taskSupport": "required"}})
    server.addTool(Stateful(execution={"apiKey": "secret", "owner": server}))
    async with client_of(server) as client:
        tools = (await client.request("tools/list"))["tools"]
    assert [tool.keys() for tool in tools] == [{"name", "inputSchema"}] * 2


def test_in_typescript_the_schemas_give_the_function_its_types():
    options = "--noEmit --strict --exactOptionalPropertyTypes --skipLibCheck --module nodenext --types node"
    program = Path(__file__).with_name("typed.mts")
    harness.run([harness.NODE_MODULES / ".bin/tsc", *options.split(), program], cwd=harness.ROOT / "tests")


def test_plain_hints_load_neither_pydantic_nor_opentelemetry():
    program = """
import asyncio, sys
from indusagi_mcp import MCPClient, MCPClientOptions, MCPServer

server = MCPServer("own")

@server.tool
def add(a: int, b: list[float]) -> float:
    return a + sum(b)

async def main():
    async with server, MCPClient(MCPClientOptions("own", await server.startInMemory())) as client:
        print((await client.callTool("add", {"a": 1, "b": [2]})).structuredContent)

asyncio.run(main())
print([name for name in sys.modules if name.startswith(("pydantic", "opentelemetry")) or "_tracing" in name])
"""
    assert harness.run_python(program).stdout.split() == ["3.0", "[]"]
