"""`getTools` and `callTool`: what providers are sent, and what servers get back."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from faults.faulty import Faulty, on
from harness import Config, everything, filesystem
from indusagi_mcp import MCPError, sync
from jsonschema import Draft202012Validator
from models.awkward import CASES, TOOLS
from models.provider_rules import (
    PROVIDERS,
    complaints,
    declarations,
    schema_complaints,
    schemas,
    strict_complaints,
)

PYDANTIC: Config = {"command": sys.executable, "args": [str(Path(__file__).with_name("pydantic_server.py"))]}


def pool_of(**configs: Config) -> sync.MCPClientPool:
    return sync.MCPClientPool(
        {"servers": [{"name": name, "config": config} for name, config in configs.items()]}
    )


def offering(folder: Path, *names: str, **settings: Any) -> Faulty:
    """A server with tools of these names."""
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
    return Faulty(folder, "stdio", on("tools/call", ["text", "ok"]), tools=tools, **settings)


def routes(pool: sync.MCPClientPool) -> dict[tuple[str, str], str]:
    return {
        (route["serverName"], route["toolName"]): route["name"] for route in pool.inspectTools()["routes"]
    }


@pytest.fixture(scope="module")
def real(tmp_path_factory: pytest.TempPathFactory) -> Iterator[sync.MCPClientPool]:
    with pool_of(everything=everything(), fs=filesystem(tmp_path_factory.mktemp("fs")), py=PYDANTIC) as pool:
        assert pool.getFailures() == {}
        yield pool


@pytest.fixture(scope="module")
def awkward(tmp_path_factory: pytest.TempPathFactory) -> Iterator[tuple[sync.MCPClientPool, Faulty]]:
    server = Faulty(
        tmp_path_factory.mktemp("awkward"), "stdio", on("tools/call", ["text", "ok"]), tools=TOOLS
    )
    with pool_of(s=server.config) as pool:
        yield pool, server


@pytest.mark.parametrize("format", PROVIDERS)
def test_every_tool_of_the_real_servers_passes_each_providers_rules(
    real: sync.MCPClientPool, format: Any
) -> None:
    tools, published = real.getTools(format), real.getTools()
    assert complaints(format, tools) == []
    assert list(schemas(format, tools)) == [tool["name"] for tool in published]
    assert len(published) == sum(map(len, real.listAllTools().values())) > 25
    assert any(any(schema_complaints(format, tool["inputSchema"])) for tool in published)
    assert {loss["name"] for loss in real.inspectTools(format)["losses"]} == {"py_search"}


@pytest.mark.parametrize("format", PROVIDERS[:3])
def test_a_tool_is_strict_within_its_providers_rules_or_stays_as_it_is_and_says_why(
    real: sync.MCPClientPool, awkward: tuple[sync.MCPClientPool, Faulty], format: Any
) -> None:
    for pool in (real, awkward[0]):
        report, lenient = pool.inspectTools(format, strict=True), declarations(format, pool.getTools(format))
        functions = declarations(format, report["tools"])
        assert report["tools"] == pool.getTools(format, strict=True)
        assert strict_complaints(format, report["tools"]) == []
        assert [function["name"] for function in functions] == [function["name"] for function in lenient]
        others = [function for function in functions if not function.get("strict")]
        assert len(others) < len(functions) / 2 and all(function in lenient for function in others)
        excused = [loss["name"] for loss in report["losses"] if "is not strict: " in loss["message"]]
        assert excused == [function["name"] for function in others]


def test_a_strict_models_nulls_do_not_reach_a_real_server(real: sync.MCPClientPool) -> None:
    arguments = {"count": None}
    schema = schemas("openai", real.getTools("openai", strict=True))["everything_get-resource-links"]
    assert Draft202012Validator(schema).is_valid(arguments) and not Draft202012Validator(schema).is_valid({})
    assert real.getClient("everything").callTool("get-resource-links", arguments).isError
    assert not real.callTool("everything_get-resource-links", arguments).isError


def test_strict_goes_with_search_and_deferral_but_only_with_a_provider_that_has_it(tmp_path: Path) -> None:
    with pool_of(s=offering(tmp_path, "a").config) as pool:
        found = pool.getTools("openai-responses", search=True, strict=True)
        assert {tool["name"]: tool["strict"] for tool in found} == {"search_tools": True, "call_tool": False}
        _, deferred = pool.getTools("anthropic", defer=True, strict=True)
        assert deferred["strict"] and deferred["defer_loading"]
        with pytest.raises(MCPError, match="strict needs the format openai"):
            pool.getTools("gemini", strict=True)  # type: ignore[call-overload]


def test_the_mcp_format_changes_only_the_name(real: sync.MCPClientPool) -> None:
    original = next(tool for tool in real.listAllTools()["fs"] if tool.name == "read_text_file")
    offered = next(tool for tool in real.getTools() if tool["name"] == "fs_read_text_file")
    assert (offered["inputSchema"], offered["annotations"]) == (original.inputSchema, original.annotations)


@pytest.mark.parametrize(
    ("name", "arguments", "answer"),
    [
        ("py_tree_count", {"tree": {"label": "a", "children": [{"label": "b"}]}}, "2"),
        ("py_search", {"query": {"_top": 3, "order_by": "age"}, "limit": None}, "top 3 by age, at most 10"),
        ("py_adopt", '{"pet": "{\\"kind\\": \\"cat\\"}", "note": null}', "cat: None"),
        ("py_nothing", "", "something"),
        ("py_nothing", None, "something"),
        ("everything_get-sum", {"a": "1", "b": 2}, "The sum of 1 and 2 is 3."),
        ("everything_echo", {"message": "[1]"}, "Echo: [1]"),
    ],
)
def test_a_models_arguments_reach_a_real_server_as_it_wants_them(
    real: sync.MCPClientPool, name: str, arguments: Any, answer: str
) -> None:
    assert real.callTool(name, arguments).content[0]["text"] == answer


@pytest.mark.parametrize(
    ("name", "arguments", "code", "words"),
    [
        ("py_guess", {}, "TOOL_NOT_FOUND", "py_guess"),
        ("nothing", {}, "TOOL_NOT_FOUND", "nothing"),
        ("py_nothing", '{"a":', "INVALID_PARAMETERS", "not valid JSON"),
        ("py_nothing", "[1]", "INVALID_PARAMETERS", "must be a JSON object"),
    ],
)
def test_a_bad_call_says_what_is_wrong(
    real: sync.MCPClientPool, name: str, arguments: Any, code: str, words: str
) -> None:
    with pytest.raises(MCPError, match=words) as raised:
        real.callTool(name, arguments)
    assert raised.value.code == code


def test_an_unknown_format_lists_the_known_ones(real: sync.MCPClientPool) -> None:
    with pytest.raises(MCPError, match="openai-responses"):
        real.getTools("claude")  # type: ignore[arg-type]


@pytest.mark.parametrize("format", PROVIDERS)
@pytest.mark.parametrize("name", CASES)
def test_an_awkward_schema_is_mended_its_losses_are_reported_and_calls_are_restored(
    awkward: tuple[sync.MCPClientPool, Faulty], name: str, format: Any
) -> None:
    (pool, server), case = awkward, CASES[name]
    report = pool.inspectTools(format)
    schema = schemas(format, report["tools"])[f"s_{name}"]

    assert any(schema_complaints(format, case.schema))
    assert list(schema_complaints(format, schema)) == []
    Draft202012Validator(schema).validate(case.given)
    assert tuple(loss["path"] for loss in report["losses"] if loss["name"] == f"s_{name}") == case.losses
    pool.callTool(f"s_{name}", case.given)
    assert server.received("tools/call")[-1]["params"]["arguments"] == (case.arrives or case.given)


def test_a_tool_or_server_that_cannot_be_offered_is_reported_and_costs_no_other(tmp_path: Path) -> None:
    tools = [{"name": "text", "inputSchema": {"type": "string"}}, {"name": "fine", "inputSchema": {}}]
    mute = Faulty(tmp_path, "stdio", on("tools/list", ["error", -32603, "no list today"]))
    with pool_of(mute=mute.config, s=Faulty(tmp_path, tools=tools).config) as pool:
        report = pool.inspectTools("anthropic")
    assert [tool["name"] for tool in report["tools"]] == ["s_fine"]
    server, tool = report["losses"]
    assert (server["serverName"], server["name"]) == ("mute", None) and "no list today" in server["message"]
    assert tool["name"] == "s_text" and "left out" in tool["message"]


def test_names_are_safe_unique_the_same_in_any_order_and_lead_back(tmp_path: Path) -> None:
    servers = {
        "a": offering(tmp_path, "b_c", "x.y", "x_y", "x/y", "plain", "l" * 100 + "1", "l" * 100 + "2"),
        "a_b": offering(tmp_path, "c"),
        "2 é": offering(tmp_path, "日本", "中国"),
    }
    with pool_of(**{name: server.config for name, server in servers.items()}) as pool:
        names = routes(pool)
        assert complaints("openai", pool.getTools("openai")) == [] and len(set(names.values())) == 10
        assert (names["a", "plain"], names["a", "x_y"]) == ("a_plain", "a_x_y")
        for (server, tool), name in names.items():
            pool.callTool(name)
            assert servers[server].received("tools/call")[-1]["params"]["name"] == tool
    with pool_of() as pool:
        for name in reversed(servers):
            pool.addServer({"name": name, "config": servers[name].config})
            pool.getTools()
        assert routes(pool) == names


def test_a_name_keeps_its_meaning_when_a_rival_dies_or_leaves(tmp_path: Path) -> None:
    stays = offering(tmp_path, "b_c")
    dies = Faulty(tmp_path, "stdio", on("tools/call", ["exit", 3]), tools=[{"name": "c", "inputSchema": {}}])
    with pool_of(a=stays.config, a_b=dies.config) as pool:
        names = routes(pool)
        for _ in range(2):
            with pytest.raises(MCPError) as raised:
                pool.callTool(names["a_b", "c"])
            assert raised.value.code == "NOT_CONNECTED"
            assert routes(pool) == {("a", "b_c"): names["a", "b_c"]}
        pool.removeServer("a_b")
        assert routes(pool) == {("a", "b_c"): "a_b_c"}
        pool.callTool(names["a", "b_c"])
    assert len(stays.received("tools/call")) == 1


def test_calls_do_not_list_again_and_follow_a_new_tool_and_a_reload(tmp_path: Path) -> None:
    server = Faulty(tmp_path, era="stateless", ttlMs=0)
    replacement = offering(tmp_path, "echo")
    with pool_of(s=server.config) as pool:
        for _ in range(5):
            pool.callTool("s_echo")
        assert server.methods().count("tools/list") == 1
        pool.callTool("s_run", {"steps": [["tools", [{"name": "late", "inputSchema": {}}]], ["text", "ok"]]})
        with pytest.raises(MCPError):
            pool.callTool("s_never")
        assert [tool["name"] for tool in pool.getTools()] == ["s_late"]
        pool.reload([{"name": "s", "config": replacement.config}])
        pool.callTool("s_echo")
    assert len(replacement.received("tools/call")) == 1


def test_one_calls_headers_reach_no_other_server(tmp_path: Path) -> None:
    with Faulty(tmp_path, "http") as meant, Faulty(tmp_path, "http") as other:
        with pool_of(meant=meant.config, other=other.config) as pool:
            pool.callTool("meant_echo", headers={"x-key": "only-for-meant"})
        assert "only-for-meant" in json.dumps(meant.events())
        assert "tools/list" in other.methods() and "only-for-meant" not in json.dumps(other.events())


def test_ten_thousand_tools_are_all_offered_with_a_warning(tmp_path: Path) -> None:
    server = offering(tmp_path, *(f"tool.{number}" for number in range(10_000)))
    with pool_of(s=server.config) as pool:
        report = pool.inspectTools("openai")
        pool.callTool("s_tool_9999")
    assert len(schemas("openai", report["tools"])) == 10_000
    assert [loss["message"] for loss in report["losses"]] == [
        "all 10000 tools are listed, but this provider may refuse over 128"
    ]
    assert server.received("tools/call")[0]["params"]["name"] == "tool.9999"
