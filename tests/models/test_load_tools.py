"""`loadMCPTools`, as a program of each language sees it."""

import gc
import json
from pathlib import Path
from typing import Any

import pytest
from faults.faulty import Faulty, on
from harness import alive, eventually, run_node, run_python
from indusagi_mcp import loadMCPTools

PYTHON = """
import asyncio, json, sys
from indusagi_mcp import loadMCPTools

async def main():
    tools = await loadMCPTools(*json.loads(sys.argv[1]))
    results = [await tool.execute("1", {}) for tool in tools]
    print(json.dumps({tool.name: result["content"][0]["text"] for tool, result in zip(tools, results)}))

asyncio.run(main())
"""

NODE = """
import { loadMCPTools } from "indusagi-mcp";
const tools = await loadMCPTools(...JSON.parse(process.argv[1]));
const said = {};
for (const tool of tools) said[tool.name] = (await tool.execute("1", {})).content[0].text;
console.log(JSON.stringify(said));
"""

pytestmark = pytest.mark.usefixtures("no_user_config")
languages = pytest.mark.parametrize("language", ["python", "node"])


@pytest.fixture
def no_user_config(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("INDUSAGI_DEBUG", raising=False)


def configure(file: Path, name: str, *tools: str) -> Faulty:
    """Writes a config of one server, which answers every call with its name."""
    file.parent.mkdir(parents=True, exist_ok=True)
    definitions = [{"name": tool, "inputSchema": {"type": "object"}} for tool in tools]
    server = Faulty(file.parent, "stdio", on("tools/call", ["text", name]), tools=definitions)
    file.write_text(json.dumps({"servers": {name: server.config}}))
    return server


def load(language: str, *arguments: Any, **env: str) -> tuple[Any, str]:
    run, program = (run_python, PYTHON) if language == "python" else (run_node, NODE)
    finished = run(program, json.dumps(arguments, default=str), env=env)
    return json.loads(finished.stdout), finished.stderr


@languages
def test_paths_may_be_repeated_joined_or_directories(language: str, tmp_path: Path) -> None:
    configure(first := tmp_path / "a.json", "a", "read.file")
    configure(second := tmp_path / "b.json", "b", "log")
    configure(tmp_path / "project/.indusvx/mcp.json", "c", "x")
    expected = {"a_read_file": "a", "b_log": "b", "c_x": "c"}
    assert load(language, [f"{first},{second}", tmp_path / "project"]) == (expected, "")
    assert load(language, None) == ({}, "")


@languages
def test_the_allow_list_ignores_case_and_separators_but_not_the_server(language: str, tmp_path: Path) -> None:
    configure(file := tmp_path / "a.json", "git", "read_file", "read", "write-file")
    assert list(load(language, file, "read,GITREADFILE,git-write_file")[0]) == [
        "git_read_file",
        "git_write-file",
    ]
    assert load(language, file, [])[0] == {}


@languages
def test_failures_are_skipped_and_told_only_under_the_debug_variable(language: str, tmp_path: Path) -> None:
    configure(good := tmp_path / "good.json", "good", "x")
    (broken := tmp_path / "broken.json").write_text("{")
    (absent := tmp_path / "absent.json").write_text('{"servers": {"gone": {"command": "no-such-program"}}}')
    paths = [tmp_path / "missing.json", broken, absent, good]
    assert load(language, paths) == ({"good_x": "good"}, "")
    tools, told = load(language, paths, INDUSAGI_DEBUG="1")
    assert tools == {"good_x": "good"}
    assert all(word in told for word in ["missing.json", "broken.json", "no-such-program"])


@languages
def test_a_tool_repairs_a_models_arguments_as_the_pool_does(language: str, tmp_path: Path) -> None:
    schema = {"type": "object", "properties": {"$top": {"type": "integer"}, "note": {"type": "string"}}}
    server = Faulty(tmp_path, "stdio", tools=[{"name": "echo", "inputSchema": schema}])
    (tmp_path / "mcp.json").write_text(json.dumps({"servers": {"s": server.config}}))
    run, program = (run_python, PYTHON) if language == "python" else (run_node, NODE)
    wrong = '{"_top": "5", "note": None}' if language == "python" else '{_top: "5", note: null}'
    run(program.replace('"1", {}', f'"1", {wrong}'), json.dumps([str(tmp_path / "mcp.json")]))
    assert [call["params"]["arguments"] for call in server.received("tools/call")] == [{"$top": 5}]


async def test_a_server_runs_for_as_long_as_one_of_its_tools_is_held(tmp_path: Path) -> None:
    used, unused = configure(tmp_path / "a.json", "a", "x"), configure(tmp_path / "b.json", "b", "y")
    tools = await loadMCPTools([tmp_path / "a.json", tmp_path / "b.json"], "a_x")
    gc.collect()
    await eventually(lambda: not any(map(alive, unused.pids())))
    assert not (await tools[0].execute("1", {}))["isError"]
    del tools
    gc.collect()
    await eventually(lambda: not any(map(alive, used.pids())))
