"""The example agents, on the official `openai` packages, against a mock model on loopback."""

import json
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest
from harness import NODE_MODULES, ROOT, filesystem, run_node, run_python
from models.provider_rules import complaints


class Model(ThreadingHTTPServer):
    """Chat Completions. It makes the given calls, and then repeats what the tools said."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Completions)
        self.calls: list[tuple[str, str]] = []
        self.requests: list[Any] = []

    def reply(self, request: Any) -> dict[str, Any]:
        self.requests.append(request)
        if results := [message["content"] for message in request["messages"] if message["role"] == "tool"]:
            return {"role": "assistant", "content": " | ".join(results)}
        calls = [
            {"id": f"call_{number}", "type": "function", "function": {"name": name, "arguments": arguments}}
            for number, (name, arguments) in enumerate(self.calls)
        ]
        return {"role": "assistant", "content": None, "tool_calls": calls}


class Completions(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        message = self.server.reply(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        body = json.dumps({"id": "1", "object": "chat.completion", "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def model() -> Iterator[Model]:
    with Model() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("language", ["python", "node"])
def test_the_agent_reads_a_file_and_tells_the_model_of_a_bad_call(
    language: str, model: Model, tmp_path: Path
) -> None:
    text = "\n".join(f"line {number}" for number in range(300))
    (tmp_path / "notes.txt").write_text(text)
    (config := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"fs": filesystem(tmp_path)}}))
    model.calls = [
        ("fs_read_text_file", json.dumps({"path": str(tmp_path / "notes.txt")})),
        ("fs_guess", "{}"),
    ]
    env = {
        "OPENAI_BASE_URL": f"http://127.0.0.1:{model.server_port}/v1",
        "OPENAI_API_KEY": "unused",
        "NO_PROXY": "127.0.0.1",
        "NODE_PATH": str(NODE_MODULES),
    }
    run, file = (run_python, "python/agent.py") if language == "python" else (run_node, "node/agent.cjs")

    finished = run(ROOT / "examples" / file, config, "mock-model", "What do my notes say?", env=env)

    assert finished.stdout == f"{text} | Error: Tool not found: fs_guess\n"
    first, second = model.requests
    assert len(first["tools"]) > 10 and complaints("openai", first["tools"]) == []
    assert [message["role"] for message in second["messages"]] == ["user", "assistant", "tool", "tool"]
    assert [message["tool_call_id"] for message in second["messages"][2:]] == ["call_0", "call_1"]
