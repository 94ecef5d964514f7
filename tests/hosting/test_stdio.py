"""What every language's host does on stdio, seen in raw messages."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import harness
import pytest
from hosting.wire import Pipes, call, initialize, piped, request, text


@pytest.fixture
def server(host: list[str]) -> Iterator[Pipes]:
    with piped(host) as pipes:
        assert pipes.ask(initialize())["result"]["serverInfo"] == {"name": "tools", "version": "1.0.0"}
        yield pipes


def test_updates_become_progress(server: Pipes) -> None:
    first, second, result = server.ask(call("count")), server.receive(), server.receive()
    assert first["params"] == {"progressToken": 1, "progress": 1, "message": "one"}
    assert second["params"] == {"progressToken": 1, "progress": 2, "message": "two"}
    assert text(result) == "counted"


def test_a_waiting_tool_holds_up_no_other_and_hears_of_its_cancellation(server: Pipes) -> None:
    assert server.ask(call("wait", id=7))["params"]["message"] == "waiting"
    assert text(server.ask(call("cancelled"))) == "0"
    server.send({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}})
    harness.wait_for(lambda: text(server.ask(call("cancelled"))) == "1", "the tool's signal")
    server.input.close()
    assert server.output.read() == b""


def test_adding_a_tool_notifies_the_client(server: Pipes) -> None:
    assert server.ask(call("grow"))["method"] == "notifications/tools/list_changed"
    assert text(server.receive()) == "grown"
    assert server.ask(request("tools/list"))["result"]["tools"][-1]["name"] == "grown"


def test_the_other_lists_are_empty(server: Pipes) -> None:
    assert server.ask(request("resources/list"))["result"] == {"resources": []}
    assert server.ask(request("prompts/list"))["result"] == {"prompts": []}


def test_malformed_input_gets_its_error_and_the_server_carries_on(server: Pipes) -> None:
    huge = json.dumps(call("echo", {"text": "x" * (17 << 20)}, id=9)).encode()
    for line, id, code in [
        (b"{not json", None, -32700),
        (b"\xff\xfe", None, -32700),
        (b"42", None, -32600),
        (b"[]", None, -32600),
        (b'{"id":3,"method":"ping"}', 3, -32600),
        (b'{"jsonrpc":"2.0","id":4,"method":"ping","params":' + b"[" * 5000 + b"]" * 5000 + b"}", 4, -32600),
        (huge, 9, -32600),
        (json.dumps(call("absent")).encode(), 1, -32602),
    ]:
        response = server.ask(line)
        assert (response["id"], response["error"]["code"]) == (id, code), line[:60]
    assert server.ask(request("ping"))["result"] == {}


def test_a_burst_and_a_large_result_arrive_whole(server: Pipes) -> None:
    texts = {id: str(id) * (500_000 if id == 100 else 1) for id in range(300)}
    server.send(
        b"\n".join(json.dumps(call("echo", {"text": text}, id)).encode() for id, text in texts.items())
    )
    responses = [server.receive() for _ in texts]
    assert {
        response["id"]: response["result"]["structuredContent"]["text"] for response in responses
    } == texts


def test_at_the_end_of_input_calls_are_answered_and_prints_go_to_stderr(host: list[str]) -> None:
    lines = [json.dumps(message) for message in (call("echo", {"text": "a"}), call("wait", id=2))]
    finished = harness.run([*host, "stdio"], stdin="\n".join(lines))
    responses = {message.get("id"): message for message in map(json.loads, finished.stdout.splitlines())}
    assert responses[1]["result"]["structuredContent"] == {"text": "a"}
    assert "stopped" in responses[2]["error"]["message"]
    assert "stray output" in finished.stderr


def test_files_serve_as_input_and_output(host: list[str], tmp_path: Path) -> None:
    (tmp_path / "in").write_text(json.dumps(call("echo", {"text": "a"})) + "\n")
    with open(tmp_path / "in") as source, open(tmp_path / "out", "w") as sink:
        subprocess.run([*host, "stdio"], stdin=source, stdout=sink, check=True, timeout=60)
    assert json.loads((tmp_path / "out").read_text())["result"]["structuredContent"] == {"text": "a"}


def test_a_client_that_stops_reading_ends_the_server_without_a_signal(server: Pipes) -> None:
    server.output.close()
    server.send(call("echo", {"text": "a"}))
    assert server.process.wait(60) == 0
