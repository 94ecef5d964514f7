"""The built wheel beside the real `induscode` and `indusagi`, which are installed only to be run."""

import json
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import pytest
from dist.packages import WHEEL, built
from harness import filesystem, run

PEERS = ["induscode==0.1.6", "indusagi==0.1.5"]
ANSWER = "the model's last word"
ROWS = 120

# pindus has no option for a model's address, so the card of a keyless model is pointed at the mock.
PINDUS = """
import sys
from indusagi.llmgateway.catalog import get_card
from induscode.entry import run

def stay_on_loopback(event, args):
    host = args[1][0] if event == "socket.connect" else args[0] if event == "socket.getaddrinfo" else None
    if host not in (None, "127.0.0.1", b"127.0.0.1"):
        raise PermissionError(f"the test allows no connection to {host!r}")

sys.addaudithook(stay_on_loopback)
object.__setattr__(get_card("llama3.1:8b"), "base_url", sys.argv[1])
sys.argv = ["pindus", "-p", "Read it", "--model", "ollama/llama3.1:8b", "--no-tools", "--mcp", "./mcp.json"]
run()
"""

FRAMEWORK = """
import asyncio, sys
import indusagi_mcp
from indusagi import interop, mcp
from indusagi.agent import ToolRegistry
from indusagi.llmgateway.contract import ToolDescriptor
from indusagi.runtime import ToolCall, ToolOutcome

async def main():
    assert mcp.MCPClient is indusagi_mcp.MCPClient
    registry = ToolRegistry()
    pool, count = await mcp.initializeMCP(registry, "mcp.json")
    names = [f"fs_{tool.name}" for tool in (await pool.listAllTools())["fs"]]
    assert count == len(names) > 5 and [meta.name for meta in registry.list_metadata()] == names
    result = await registry.create("fs_read_text_file").execute("1", {"path": sys.argv[1]}, None, None)
    assert result["content"][0]["text"].startswith("row")

    config = pool.getClient("fs").config
    server = interop.StdioServerConfig("fs", config.command, config.args)
    box = (await interop.mount_protocol_bridge(interop.BridgeConfig((server,)))).box
    outcome = await box.runner.run(ToolCall("2", "fs__read_text_file", {"path": sys.argv[1]}), None)
    assert isinstance(box.descriptors()[0], ToolDescriptor) and isinstance(outcome, ToolOutcome)
    assert outcome.output.startswith("row")

asyncio.run(main())
"""

WHERE = """
from importlib.util import find_spec
print(find_spec("indusagi.mcp").origin, find_spec("indusagi.interop").origin)
"""


def python(venv: Path, *args: Any, cwd: Path | None = None, **env: str) -> str:
    """The stdout of the environment's interpreter, which cannot see the checkout."""
    variables = {"PYTHONPATH": None, "PYTHONDONTWRITEBYTECODE": "1", **env}
    return run([venv / "bin/python", *args], cwd=cwd or venv, env=variables, timeout=900).stdout


def framework_files(venv: Path) -> dict[Path, int]:
    return {path: hash(path.read_bytes()) for path in venv.glob("lib/*/site-packages/indusagi/**/*.py")}


@pytest.fixture(scope="module", params=["framework first", "wheel first"])
def venv(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("pindus")
    run([sys.executable, "-m", "venv", folder])
    steps: list[Any] = [PEERS, [built(WHEEL)]]
    for packages in steps if request.param == "framework first" else reversed(steps):
        python(folder, "-m", "pip", "install", "--quiet", "--no-compile", *packages)
    return folder


def prepare(folder: Path, **entry: str) -> Path:
    (folder / "mcp.json").write_text(json.dumps({"servers": {"fs": {**filesystem(folder), **entry}}}))
    (folder / "rows.txt").write_text("\n".join(["row of text"] * ROWS))
    return folder / "rows.txt"


@contextmanager
def model(file: Path, shown: list[str]) -> Iterator[str]:
    """A mock of Ollama's chat endpoint that asks for `file`, records what it is shown, and answers."""

    class Chat(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
            shown.extend(message["content"] for message in messages if message["role"] == "tool")
            read = {"function": {"name": "fs_read_text_file", "arguments": {"path": str(file)}}}
            reply = {"content": ANSWER} if shown else {"content": "", "tool_calls": [read]}
            lines = [
                {"message": {"role": "assistant", **reply}, "done": False},
                {"done": True, "done_reason": "stop"},
            ]
            self.send_response(200)
            self.end_headers()
            self.wfile.write("".join(f"{json.dumps(line)}\n" for line in lines).encode())

    with HTTPServer(("127.0.0.1", 0), Chat) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(("entry", "rows"), [({}, 4), ({"toolOutput": "full"}, ROWS)])
def test_pindus_reads_a_file_and_prints_only_the_answer(
    venv: Path, tmp_path: Path, entry: dict[str, str], rows: int
) -> None:
    shown: list[str] = []
    with model(prepare(tmp_path, **entry), shown) as url:
        output = python(venv, "-c", PINDUS, url, cwd=tmp_path, HOME=str(tmp_path), NO_PROXY="127.0.0.1")
    assert output.strip() == ANSWER
    assert [text.count("row of text") for text in shown] == [rows]


def test_the_framework_takes_our_tools_and_gets_its_own_types_back(venv: Path, tmp_path: Path) -> None:
    assert python(venv, "-c", FRAMEWORK, prepare(tmp_path), cwd=tmp_path, INDUSAGI_DEBUG="1") == ""


def test_disabling_or_uninstalling_gives_the_framework_its_packages_back(venv: Path) -> None:
    assert python(venv, "-c", WHERE).count("/indusagi_mcp_namespace/") == 2
    theirs, files = python(venv, "-c", WHERE, INDUSAGI_MCP_DISABLE="1"), framework_files(venv)
    assert theirs.count("/site-packages/indusagi/") == 2
    python(venv, "-m", "pip", "uninstall", "--yes", "indusagi-mcp")
    try:
        assert python(venv, "-c", WHERE) == theirs
        assert framework_files(venv) == files != {}
        assert list(venv.glob("lib/*/site-packages/*indusagi_mcp*")) == []
    finally:
        python(venv, "-m", "pip", "install", "--quiet", built(WHEEL))
