"""The gateway when servers are slow, dead or ambiguous, and when it is told to stop."""

import asyncio
import json
import signal
import subprocess
from pathlib import Path
from typing import Any

import indusagi_mcp
import mcp_types as types
import pytest
from faults.faulty import Faulty, on
from gateway.launch import ERAS, configure, connect, gateway, said
from harness import COMMAND, alive, eventually, run, running, wait_for
from mcp.shared.exceptions import MCPError

NEW = "2026-07-28"
KEY = {"INDUSAGI_MCP_STATE_KEY": "k" * 32}
FORM = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}
ASK = ["ask", "elicitation/create", FORM]
YES = types.ElicitResult(action="accept", content={})


async def agree(_context: Any, _params: Any) -> types.ElicitResult:
    return YES


def action(result: Any) -> str:
    """What the server was answered, from the result of its `tell` step."""
    return result.structured_content["result"]["action"]


async def names(client: Any) -> list[str]:
    return [tool.name for tool in (await client.list_tools()).tools]


async def test_a_list_waits_for_a_slow_starter_and_a_call_to_another_server_does_not(tmp_path: Path) -> None:
    gate = tmp_path / "gate"
    slow = Faulty(tmp_path, "stdio", on("initialize", ["gate", str(gate)], ["reply"]))
    with gateway(tmp_path, {"slow": slow.config, "fast": Faulty(tmp_path).config}) as front:
        async with connect(front.url, NEW, validate_tool_results=False) as client:
            waiting = asyncio.gather(names(client), client.call_tool("slow_echo"))
            assert await said(client, "fast_run", steps=[["text", "done"]]) == "done"
            assert not waiting.done()
            gate.touch()
            listed, result = await waiting
    assert listed == ["slow_echo", "slow_run", "fast_echo", "fast_run"] and not result.is_error


async def test_a_server_that_fails_to_start_is_retried_and_then_announced(tmp_path: Path) -> None:
    late, ready = Faulty(tmp_path), tmp_path / "ready"
    wrapper = ["-c", 'test -e "$0" || { echo not yet >&2; exit 3; }; exec "$@"', str(ready)]
    config = {"command": "sh", "args": [*wrapper, late.config["command"], *late.config["args"]]}
    with gateway(tmp_path, {"late": config, "bad": {"url": "${UNSET_IN_THIS_TEST}"}}) as front:
        async with connect(front.url, NEW) as client, client.listen(tools_list_changed=True) as changes:
            assert await names(client) == []
            ready.touch()
            await asyncio.wait_for(anext(changes), 60)
            assert await names(client) == ["late_echo", "late_run"]
        log = front.log.read_text()
    assert "not yet" in log and "UNSET_IN_THIS_TEST" in log and 'server "late" is ready' in log


@pytest.mark.parametrize("era", ERAS)
async def test_a_server_that_dies_fails_only_its_call_and_comes_back(tmp_path: Path, era: str) -> None:
    server = Faulty(tmp_path)
    with gateway(tmp_path, {"s": server.config}) as front:
        async with connect(front.url, era) as client:
            with pytest.raises(MCPError, match=r'server "s".*status 3'):
                await client.call_tool("s_run", {"steps": [["exit", 3]]})
            assert await said(client, "s_run", steps=[["text", "back"]]) == "back"
            with pytest.raises(MCPError, match="no luck") as raised:
                await client.call_tool("s_run", {"steps": [["error", 4001, "no luck", {"why": 1}]]})
    assert (raised.value.code, raised.value.data) == (4001, {"why": 1})
    assert len(server.received("tools/call")) == 3


@pytest.mark.parametrize("era", ERAS)
async def test_a_call_that_asks_twice_runs_once(tmp_path: Path, era: str) -> None:
    server = Faulty(tmp_path)
    with gateway(tmp_path, {"s": server.config}) as front:
        async with connect(front.url, era, elicitation_callback=agree) as client:
            assert action(await client.call_tool("s_run", {"steps": [ASK, ASK, ["tell"]]})) == "accept"
    assert len(server.received("tools/call")) == 1


@pytest.mark.parametrize("era", ERAS)
async def test_a_question_that_may_be_either_callers_is_shown_to_neither(tmp_path: Path, era: str) -> None:
    server, gate, asked = Faulty(tmp_path), tmp_path / "gate", []

    async def note(_context: Any, params: Any) -> types.ElicitResult:
        asked.append(params)
        return YES

    with gateway(tmp_path, {"s": server.config}) as front:
        async with (
            connect(front.url, era, elicitation_callback=note) as first,
            connect(front.url, era, elicitation_callback=note) as second,
        ):
            other = asyncio.create_task(said(first, "s_run", steps=[["gate", str(gate)], ["text", "done"]]))
            await eventually(lambda: server.received("tools/call"))
            assert action(await second.call_tool("s_run", {"steps": [ASK, ["tell"]]})) == "decline"
            gate.touch()
            assert await other == "done"
    assert asked == []


async def test_a_stateless_servers_rounds_may_end_on_another_replica(tmp_path: Path) -> None:
    question = {"method": "elicitation/create", "params": FORM}
    unfinished = {"resultType": "input_required", "inputRequests": {"q": question}, "requestState": "theirs"}
    rules = (
        on("tools/call", ["text", "done"], where={"requestState": "theirs"}),
        on("tools/call", ["result", unfinished]),
    )
    server = Faulty(tmp_path, "stdio", *rules, era="stateless")
    with (
        gateway(tmp_path, {"s": server.config}, **KEY) as one,
        gateway(tmp_path, {"s": server.config}, **KEY) as two,
    ):
        async with (
            connect(one.url, NEW, elicitation_callback=agree) as first,
            connect(two.url, NEW) as second,
        ):
            asking = await first.session.call_tool("s_echo", {}, allow_input_required=True)
            answer = {"input_responses": {"q": YES}, "request_state": asking.request_state}
            assert (await second.call_tool("s_echo", {}, **answer)).content[0].text == "done"
    begun, continued = (call["params"] for call in server.received("tools/call"))
    assert continued["inputResponses"]["q"]["action"] == "accept"
    declared = [
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] for params in (begun, continued)
    ]
    assert ["elicitation" in capabilities for capabilities in declared] == [True, False]


async def test_a_parked_call_is_answered_once_and_only_on_its_own_replica(tmp_path: Path) -> None:
    server, arguments = Faulty(tmp_path), {"steps": [ASK, ["tell"]]}
    with (
        gateway(tmp_path, {"s": server.config}, **KEY) as one,
        gateway(tmp_path, {"s": server.config}, **KEY) as two,
    ):
        async with (
            connect(one.url, NEW, elicitation_callback=agree) as first,
            connect(two.url, NEW) as second,
        ):
            asking = await first.session.call_tool("s_run", arguments, allow_input_required=True)
            answer = {
                "input_responses": dict.fromkeys(asking.input_requests, YES),
                "request_state": asking.request_state,
            }
            with pytest.raises(MCPError, match="another replica"):
                await second.call_tool("s_run", arguments, **answer)
            with pytest.raises(MCPError, match="for this request"):
                await first.call_tool("s_echo", arguments, **answer)
            assert action(await first.call_tool("s_run", arguments, **answer)) == "accept"
            with pytest.raises(MCPError, match="already answered"):
                await first.call_tool("s_run", arguments, **answer)
    assert len(server.received("tools/call")) == 1


async def test_a_resource_that_no_list_has_is_sought_on_every_server(tmp_path: Path) -> None:
    found = {"contents": [{"uri": "test://linked", "text": "here"}]}
    old = Faulty(tmp_path, "stdio", on("resources/read", ["error", -32603, "never heard of it"]))
    owner = Faulty(tmp_path, "stdio", on("resources/read", ["result", found]))
    with gateway(tmp_path, {"old": old.config, "owner": owner.config}) as front:
        async with connect(front.url, NEW) as client:
            assert (await client.read_resource("test://linked")).contents[0].text == "here"
            with pytest.raises(MCPError, match="never heard of it"):
                await client.read_resource("test://note")
    assert len(owner.received("resources/read")) == 1


async def test_a_signal_lets_a_running_call_finish_and_leaves_no_child(tmp_path: Path) -> None:
    server, gate = Faulty(tmp_path), tmp_path / "gate"
    with gateway(tmp_path, {"s": server.config}) as front:
        async with connect(front.url, NEW, validate_tool_results=False) as client:
            call = asyncio.create_task(said(client, "s_run", steps=[["gate", str(gate)], ["text", "done"]]))
            await eventually(lambda: server.received("tools/call"))
            front.process.send_signal(signal.SIGTERM)
            await asyncio.sleep(0.2)
            gate.touch()
            assert await call == "done"
        assert front.process.wait(60) == 0
    assert not any(map(alive, server.pids()))


@pytest.mark.parametrize("ending", ["end of input", "interrupt"])
def test_on_stdio_only_protocol_is_printed_and_no_child_is_left(tmp_path: Path, ending: str) -> None:
    server = Faulty(tmp_path)
    meta = {"io.modelcontextprotocol/protocolVersion": NEW, "io.modelcontextprotocol/clientCapabilities": {}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": meta}}
    command = [COMMAND, "serve", "--", server.config["command"], *server.config["args"]]
    with running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print(json.dumps(request), file=process.stdin, flush=True)
        assert [tool["name"] for tool in json.loads(process.stdout.readline())["result"]["tools"]] == [
            "echo",
            "run",
        ]
        process.send_signal(signal.SIGINT) if ending == "interrupt" else process.stdin.close()
        assert (process.wait(60), process.stdout.read()) == (0, "")
    assert not any(map(alive, server.pids()))


async def test_a_token_is_required_once_it_is_set(tmp_path: Path) -> None:
    with gateway(tmp_path, {"s": Faulty(tmp_path).config}, INDUSAGI_MCP_TOKEN="open-sesame") as front:
        config = {"url": front.url, "headers": {"Authorization": "Bearer open-sesame"}}
        async with indusagi_mcp.MCPClient({"name": "g", "config": config}) as client:
            assert len(await client.listTools()) == 2
        with pytest.raises(indusagi_mcp.MCPError, match="401"):
            await indusagi_mcp.MCPClient(
                {"name": "g", "config": {"url": front.url}, "oauth": False}
            ).connect()
        assert "open-sesame" not in front.log.read_text()


@pytest.mark.parametrize(
    ("flags", "env", "words"),
    [
        (["--http", "nowhere"], {}, "PORT or HOST:PORT"),
        (["--http", "0"], {"INDUSAGI_MCP_TOKEN": "two words"}, "INDUSAGI_MCP_TOKEN"),
        (["--http", "0"], {"INDUSAGI_MCP_TOKEN": ""}, "not empty (set INDUSAGI_MCP_TOKEN)"),
        ([], {"INDUSAGI_MCP_STATE_KEY": "short"}, "at least 32 bytes"),
        (["--allow-host", "gateway.test"], {}, "--http"),
    ],
)
def test_misuse_is_named_and_leaves_no_child(tmp_path: Path, flags: list[str], env: Any, words: str) -> None:
    server = Faulty(tmp_path)
    finished = run(
        [COMMAND, "serve", "--mcp", configure(tmp_path, {"s": server.config}), *flags], env=env, check=False
    )
    assert (finished.returncode, finished.stdout) == (2, "") and words in finished.stderr
    wait_for(lambda: not any(map(alive, server.pids())))


def test_a_name_in_tools_that_matches_nothing_is_logged(tmp_path: Path) -> None:
    with gateway(tmp_path, {"s": Faulty(tmp_path).config}, "--tools", "s_run,s_ecko") as front:
        wait_for(lambda: '--tools names "s_ecko", which matches no tool' in front.log.read_text())
        assert '"s_run"' not in front.log.read_text()
