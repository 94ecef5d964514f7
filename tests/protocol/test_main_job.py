"""From a config file to tool results, in each language, with the failures that must not spoil it."""

import json
import sys
from pathlib import Path

import harness
import pytest
from faults.faulty import on
from harness.drivers import Driver
from harness.patterns import assert_matches
from protocol.vocabulary import Scripted, assert_usable, names, run


def test_working_servers_serve_while_each_broken_one_is_named_with_its_cause(
    each_driver: Driver, tmp_path: Path
) -> None:
    (tmp_path / "note.txt").write_text("a note")
    port = harness.free_port()
    with harness.serve_everything() as url:
        servers = {
            "missing": {"command": "no-such-program"},
            "files": harness.filesystem(tmp_path),
            "exits": {"command": sys.executable, "args": ["-c", "raise SystemExit('no licence key')"]},
            "remote": {"url": url},
            "refused": {"url": f"http://127.0.0.1:{port}/mcp"},
            "stateless": harness.typescript_sdk("2026-07-28"),
        }
        (config := tmp_path / "mcp.json").write_text(json.dumps({"servers": servers}))
        pool = each_driver.pool(servers=each_driver.call("loadMCPConfig", path=str(config)))
        pool.call("connectAll")

        status = pool.call("getStatus")
        assert names(status) == ["files", "remote", "stateless"]
        assert_matches(status[2], {"connected": True, "toolCount": 13, "resourceCount": 2, "promptCount": 1})
        assert "read_text_file" in names(pool.call("listAllTools")["files"])
        assert names(pool.call("listAllResources")["stateless"]) == ["greeting", "bytes"]
        assert names(pool.call("listAllPrompts")["stateless"]) == ["greet"]
        read = pool.member("files").call(
            "callTool", name="read_text_file", arguments={"path": str(tmp_path / "note.txt")}
        )
        assert read["content"] == [{"type": "text", "text": "a note"}]

        causes = {
            "missing": "no-such-program",
            "exits": "status 1.*no licence key",
            "refused": f"{port}.*refused",
        }
        failures = pool.call("getFailures")
        assert list(failures) == list(causes)
        for name, cause in causes.items():
            message = {"$like": f'(?s)server "{name}".*{cause}'}
            assert_matches(
                failures[name], {"code": "CONNECTION_FAILED", "serverName": name, "message": message}
            )

        children = harness.descendants(each_driver.pid)
        assert any("server-filesystem" in command for command in children.values())
        pool.call("disconnectAll")
        assert [command for pid, command in children.items() if harness.alive(pid)] == []
        assert pool.call("getStatus") == []


def test_servers_start_side_by_side(each_driver: Driver, scripted: Scripted, tmp_path: Path) -> None:
    """Each refuses to answer until the other has started."""

    def waiting(mine: str, other: str) -> dict[str, object]:
        rule = on("start", ["spawn", f"touch '{tmp_path / mine}'"], ["gate", str(tmp_path / other)])
        return {"name": mine, "config": scripted("stdio", rule).config}

    pool = each_driver.pool(servers=[waiting("a", "b"), waiting("b", "a")])
    pool.call("connectAll")
    assert names(pool.call("getStatus")) == ["a", "b"]


def test_servers_are_added_removed_and_reloaded(each_driver: Driver, scripted: Scripted) -> None:
    first, second = scripted("stdio"), scripted("stdio")
    pool = each_driver.pool(servers=[{"name": "first", "config": first.config}])
    pool.call("connectAll")
    assert pool.call("addServer", name="second", config=second.config) is True
    assert pool.call("addServer", name="second", config=second.config) is False
    assert pool.call("addServer", name="third", config={"command": "no-such-program"}) is False

    held = pool.member("first")
    assert [pool.call("removeServer", name="first") for _ in range(2)] == [True, False]
    assert not harness.alive(first.pids()[0])
    assert held.fail("listTools").code == "NOT_CONNECTED"

    pool.call("reload")
    assert names(pool.call("getStatus")) == ["first"]
    assert not harness.alive(second.pids()[0])


def test_reloading_a_new_list_leaves_unchanged_servers_running(
    each_driver: Driver, scripted: Scripted
) -> None:
    servers = {name: scripted("stdio") for name in ("kept", "changed", "removed", "added")}
    kept, changed, removed, added = ({"name": name, "config": each.config} for name, each in servers.items())
    pool = each_driver.pool(servers=[kept, changed, removed])
    pool.call("connectAll")
    pool.call("reload", servers=[added, kept, {**changed, "timeout": 90_000}])
    assert names(pool.call("getStatus")) == ["added", "kept", "changed"]
    running = {name: list(map(harness.alive, each.pids())) for name, each in servers.items()}
    assert running == {"kept": [True], "changed": [False, True], "removed": [False], "added": [True]}


def test_a_pools_handlers_and_roots_serve_all_its_servers(each_driver: Driver) -> None:
    servers = [
        {"name": revision, "config": harness.typescript_sdk(revision)}
        for revision in ("2025-11-25", "2026-07-28")
    ]
    pool = each_driver.pool(servers=servers, handles=["elicitation"], roots=[{"uri": "file:///shared"}])
    pool.call("connectAll")
    for client in map(pool.member, names(servers)):
        assert "file:///shared" in client.call("callTool", name="roots")["content"][0]["text"]
        call = client.start("callTool", name="elicit")
        pool.request("elicitation").respond({"action": "accept", "content": {"name": "Ada"}})
        assert "Ada" in call.result()["content"][0]["text"]


def test_a_server_that_exits_in_a_call_gives_its_status_and_last_words(each_driver: Driver) -> None:
    client = each_driver.connect(harness.typescript_sdk("2025-11-25"))
    for failure in client.fail("callTool", name="exit"), client.fail("listTools"):
        assert_matches(
            failure.error,
            {
                "code": "NOT_CONNECTED",
                "serverName": "peer",
                "message": {"$like": "(?s)status 3.*told to exit"},
            },
        )
    assert client.call("isConnected") is False
    client.call("connect")
    assert client.call("listTools")


def test_a_client_connects_once_and_can_start_over(each_driver: Driver, scripted: Scripted) -> None:
    server = scripted("stdio")
    client = each_driver.client(name="peer", config=server.config)
    client.call("disconnect")
    assert_matches(
        client.fail("listTools").error, {"code": "NOT_CONNECTED", "message": "Not connected to MCP server"}
    )
    for starts in (1, 2):
        for call in [client.start("connect") for _ in range(3)]:
            call.result()
        assert (client.call("isConnected"), len(server.pids())) == (True, starts)
        assert_usable(client)
        client.call("disconnect")
        assert (client.call("isConnected"), client.call("getState")["state"]) == (False, "closed")
        assert not harness.alive(server.pids()[-1])


@pytest.mark.parametrize("config", [{}, {"url": "ftp://127.0.0.1/"}], ids=str)
def test_an_unusable_config_is_a_config_error(each_driver: Driver, config: dict[str, str]) -> None:
    failure = each_driver.client(name="peer", config=config).fail("connect")
    assert_matches(failure.error, {"code": "CONFIG_ERROR", "serverName": "peer", "message": {"$like": "url"}})


@pytest.mark.parametrize(
    ("code", "ours"), [(-32602, "INVALID_PARAMETERS"), (-32603, "SERVER_ERROR"), (7, "SERVER_ERROR")]
)
def test_a_json_rpc_error_keeps_the_servers_words_and_the_connection(
    each_driver: Driver, scripted: Scripted, code: int, ours: str
) -> None:
    client = each_driver.connect(scripted("stdio").config)
    assert run(client, ["error", code, "Tool not found", {"hint": [1]}]).failure().error == {
        "name": "MCPError",
        "message": "Tool not found",
        "code": ours,
        "details": {"code": code, "message": "Tool not found", "data": {"hint": [1]}},
        "serverName": "peer",
        "toolName": "run",
    }
    assert_usable(client)


@pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
def test_calls_in_flight_together_each_get_their_own_answer(
    each_driver: Driver, scripted: Scripted, transport: str
) -> None:
    client = each_driver.connect(scripted(transport).config)
    calls = [run(client, ["sleep", (40 - n) / 400], ["text", [f"{n},", n * 100]]) for n in range(40)]
    assert [call.result()["content"][0]["text"] for call in calls] == [f"{n}," * n * 100 for n in range(40)]
