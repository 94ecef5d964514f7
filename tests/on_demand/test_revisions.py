"""A catalogue remembers that a server takes the probe badly. Each client here stands for a new program."""

import harness
import pytest
from faults.faulty import on

PROBE = "server/discover"


@pytest.fixture
def start(host, tmp_path):
    """Calls a lazy server from a new pool, and gives the revision that was spoken."""

    def start(server, **entry):
        servers = [{"name": "s", "config": server.config, **entry}]
        pool = host.pool(servers=servers, lazy=True, catalogCache=str(tmp_path / "cache"))
        pool.call("connectAll")
        pool.call("callTool", name="s_echo", arguments={})
        revision = pool.member("s").call("getState")["protocolVersion"]
        pool.call("disconnectAll")
        return revision

    return start


def test_a_server_that_ignores_the_probe_is_probed_once_and_its_successor_is_understood(start, faulty):
    port = harness.free_port()
    silent = faulty("http", on(PROBE), sessions=False, port=port)
    assert [start(silent, connectTimeout=6000) for _ in range(3)] == ["2025-11-25"] * 3
    assert silent.methods().count(PROBE) == 1
    silent.close()
    upgraded = faulty("http", on("initialize", ["http", 404]), era="stateless", port=port)
    assert [start(upgraded) for _ in range(2)] == ["2026-07-28"] * 2
    assert upgraded.methods().count("initialize") == 1


@pytest.mark.parametrize("refusal", [["reply"], ["error", -32601], ["exit", 1], ["sleep", 0]], ids=str)
def test_however_an_upgraded_server_takes_the_handshake_the_probe_follows(start, faulty, refusal):
    server = faulty("stdio", on(PROBE, ["exit", 1]))
    assert [start(server), start(server)] == ["2025-11-25"] * 2
    assert (server.methods().count(PROBE), len(server.pids())) == (1, 3)
    server.rewrite(on("initialize", refusal), era="stateless")
    assert start(server, connectTimeout=3000) == "2026-07-28"


def test_a_new_release_is_offered_the_latest_handshake_and_then_probed_again(start, faulty):
    server = faulty("stdio", on(PROBE, ["exit", 1]), version="2025-03-26")
    assert start(server) == "2025-03-26"
    server.rewrite(identity={"name": "faulty", "version": "2"})
    assert start(server) == "2025-11-25"
    assert server.methods().count(PROBE) == 1
    # It refuses the probe at once, which costs too little to be worth remembering.
    start(server)
    start(server)
    assert server.methods().count(PROBE) == 3
