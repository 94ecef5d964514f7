"""The example agents find and call one real tool among 500, and no other server starts."""

import json
import runpy
import threading
from pathlib import Path
from typing import Any

import pytest
from harness import COMMAND, NODE_MODULES, ROOT, everything, filesystem, run, run_node, run_python
from indusagi_mcp import loadMCPConfig, sync
from models.test_examples import Model

toolsets = runpy.run_path(str(ROOT / "bench/toolsets.py"))


class Searcher(Model):
    """It knows no tool's name: it searches, calls the first tool found, and repeats what that said."""

    def reply(self, request: Any) -> dict[str, Any]:
        self.requests.append(request)
        match [message["content"] for message in request["messages"] if message["role"] == "tool"]:
            case []:
                name, arguments = "search_tools", {"query": "list the files in a directory"}
            case [found]:
                tool = json.loads(found)[0]
                given = dict.fromkeys(tool["inputSchema"]["required"], request["messages"][0]["content"])
                name, arguments = "call_tool", {"name": tool["name"], "arguments": given}
            case [_, result]:
                return {"role": "assistant", "content": result}
        call = {
            "id": name,
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        return {"role": "assistant", "content": None, "tool_calls": [call]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """It has `mcp.json`, with 20 servers whose catalogues are saved. Each writes its name to `starts`."""
    folder = tmp_path_factory.mktemp("fleet")
    (folder / "files").mkdir()
    (folder / "files/needle.txt").touch()
    invented = toolsets["servers"](toolsets["Invented"]().tools(475, servers=18), folder)
    servers = {entry["name"]: entry["config"] for entry in invented}
    servers |= {"fs": filesystem(folder / "files"), "everything": everything()}
    for name, config in servers.items():
        noting = ["-c", f'echo {name} >> "$0"; exec "$@"', str(folder / "starts")]
        servers[name] = {"command": "sh", "args": [*noting, config["command"], *config["args"]]}
    config = {"lazy": True, "catalogCache": str(folder / "cache"), "servers": servers}
    (folder / "mcp.json").write_text(json.dumps(config))
    with sync.MCPClientPool({"servers": loadMCPConfig(folder / "mcp.json")}) as pool:
        assert len(pool.getTools()) >= 500
    assert sorted((folder / "starts").read_text().split()) == sorted(servers)
    return folder


@pytest.mark.parametrize("language", ["python", "node"])
def test_an_agent_finds_and_calls_a_tool_and_only_its_server_starts(language: str, folder: Path) -> None:
    (folder / "starts").write_text("")
    start, file = (run_python, "python/agent.py") if language == "python" else (run_node, "node/agent.cjs")
    with Searcher() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        env = {
            "OPENAI_BASE_URL": f"http://127.0.0.1:{model.server_port}/v1",
            "OPENAI_API_KEY": "unused",
            "NO_PROXY": "127.0.0.1",
            "NODE_PATH": str(NODE_MODULES),
        }
        arguments = folder / "mcp.json", "mock-model", folder / "files", "--search"
        finished = start(ROOT / "examples" / file, *arguments, env=env)
        model.shutdown()

    assert "[FILE] needle.txt" in finished.stdout
    assert (folder / "starts").read_text() == "fs\n"
    first, *later = (request["tools"] for request in model.requests)
    assert [tool["function"]["name"] for tool in first] == ["search_tools", "call_tool"]
    assert later == [first, first]


def test_the_command_and_the_gateway_search_without_starting_a_server(folder: Path) -> None:
    (folder / "starts").write_text("")
    command = [COMMAND, "--mcp", folder / "mcp.json"]
    assert "fs_move_file" in run([*command, "search", "rename"]).stdout
    through = [COMMAND, "call", "search_tools", "query=rename", "--", *command, "serve", "--search"]
    assert "fs_move_file" in run(through).stdout
    assert (folder / "starts").read_text() == ""
