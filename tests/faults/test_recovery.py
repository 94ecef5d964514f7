"""Restarting, reloading and isolating servers, without ever running a call twice."""

import itertools
import time

import pytest
from faults.calls import descriptors, echoes, marks, names, run, tool, wait_until_ended
from faults.faulty import on
from harness import alive, descendants, wait_for

UPDATE = ["announce", "notifications/resources/updated", {"uri": "test://note"}]


def states(client):
    return [event["state"] for event in client.events("stateChanged")]


def entries(**servers):
    return [{"name": name, "config": server.config} for name, server in servers.items()]


def test_by_default_a_dead_server_stays_dead_until_connect(every_host, faulty):
    server = faulty()
    client = every_host.connect(server.config)
    run(client, ["exit", 1]).failure()
    assert client.event("stateChanged", {"state": "faulted"})["error"]["details"]["exitCode"] == 1
    assert run(client, ["reply"]).failure().code == "NOT_CONNECTED" and len(server.pids()) == 1
    client.call("connect")
    assert echoes(client)


def test_a_dead_server_is_restarted_and_the_call_that_it_had_is_not_replayed(every_host, faulty):
    server = faulty()
    client = every_host.connect(server.config, reconnect=True)
    failure = run(client, ["mark", "charged"], ["exit", 1]).failure()
    assert failure.details["outcome"] == "unknown" and "the outcome is unknown" in failure.message
    assert echoes(client)
    client.call("disconnect")
    client.event("stateChanged", {"state": "closed"})
    assert states(client) == ["connecting", "ready", "reconnecting", "ready", "closed"]
    assert marks(server) == ["charged"] and len(server.pids()) == 2


@pytest.mark.parametrize("era", ["handshake", "stateless"])
def test_a_restart_restores_subscriptions_and_outdates_lists(host, faulty, era):
    server = faulty("stdio", on("start", ["tools", [tool("run")]], starts=[2]), era=era)
    client = host.connect(server.config, reconnect=True)
    client.call("subscribeResource", uri="test://note")
    assert names(client.call("listTools")) == ["echo", "run"]
    run(client, ["exit", 1]).failure()
    assert names(client.call("listTools")) == ["run"]
    wait_for(lambda: sum("test://note" in str(message) for message in server.received()) == 2)
    run(client, UPDATE, ["reply"])
    client.event("resourceUpdated", {"uri": "test://note"})


def test_a_cut_listen_stream_is_opened_again(host, faulty):
    server = faulty("http", era="stateless", capabilities={"tools": {}, "resources": {"subscribe": True}})
    client = host.connect(server.config)
    client.call("subscribeResource", uri="test://note")
    run(client, ["cut"], ["reply"]).result()
    wait_for(lambda: marks(server).count("listening") == 2 and server.events("hangup"))
    run(client, UPDATE, ["reply"])
    client.event("resourceUpdated", {"uri": "test://note"})


def test_restarts_back_off_and_calls_meanwhile_are_not_sent(host, faulty):
    server = faulty("stdio", on("start", ["stderr", "port in use"], ["exit", 2], starts=list(range(2, 100))))
    client = host.connect(server.config, reconnect=True, protocolVersion="2025-11-25")
    run(client, ["exit", 1]).failure()
    failure = run(client, ["reply"]).failure()
    assert failure.details["outcome"] == "notSent" and "port in use" in failure.message
    wait_for(lambda: len(server.pids()) >= 6)
    pauses = [
        later["time"] - earlier["time"] for earlier, later in itertools.pairwise(server.events("start"))
    ]
    assert all(pause >= 0.05 * 2**attempt for attempt, pause in enumerate(pauses))


def test_a_first_connect_that_fails_is_not_retried(host, faulty):
    server = faulty("stdio", on("start", ["exit", 1]))
    client = host.client(name="broken", config=server.config, reconnect=True)
    client.fail("connect")
    client.event("stateChanged", {"state": "faulted"})
    assert "reconnecting" not in states(client)


def test_racing_connects_start_one_server(every_host, faulty):
    server = faulty()
    client = every_host.client(name="one", config=server.config)
    for call in [client.start("connect") for _ in range(10)]:
        call.result()
    assert len(server.pids()) == 1


@pytest.mark.parametrize("ending", ["cancel", "disconnect"])
def test_a_connect_given_up_leaves_no_process_or_descriptor(every_host, faulty, ending):
    every_host.connect(faulty().config).call("disconnect")
    before = descriptors(every_host)
    server = faulty("stdio", on("start", ["hang"]))
    client = every_host.client(name="stuck", config=server.config)
    for attempt in range(1, 4):
        connecting = client.start("connect")
        wait_for(lambda: len(server.pids()) == attempt)  # noqa: B023
        connecting.cancel() if ending == "cancel" else client.call("disconnect")
        connecting.failure()
    wait_for(lambda: descendants(every_host.pid) == {} and descriptors(every_host) <= before)


def test_a_removed_server_is_not_revived_by_its_pending_restart(host, faulty):
    server = faulty()
    pool = host.pool(servers=entries(doomed=server), reconnect=True)
    pool.call("connectAll")
    client = pool.member("doomed")
    run(client, ["exit", 1]).failure()
    assert pool.call("removeServer", name="doomed")
    time.sleep(0.4)
    assert descendants(host.pid) == {}
    assert run(client, ["reply"]).failure().code == "NOT_CONNECTED"


def test_a_server_removed_while_it_starts_stays_removed(host, faulty, tmp_path):
    server = faulty("stdio", on("start", ["gate", str(tmp_path / "go")]))
    pool = host.pool(servers=entries(slow=server, quick=faulty()))
    connecting = pool.start("connectAll")
    wait_for(server.pids)
    pool.call("removeServer", name="slow")
    (tmp_path / "go").touch()
    connecting.result()
    assert names(pool.call("getStatus")) == ["quick"]
    wait_until_ended(server)


def test_reload_touches_only_the_servers_that_changed(every_host, faulty, tmp_path):
    kept, changed, removed, added = (faulty() for _ in range(4))
    pool = every_host.pool(servers=entries(kept=kept, changed=changed, removed=removed))
    pool.call("connectAll")
    in_flight = run(pool.member("kept"), ["gate", str(tmp_path / "go")], ["reply"])
    changed.config["env"] = {"MODE": "new"}
    pool.call("reload", servers=entries(added=added, kept=kept, changed=changed))
    (tmp_path / "go").touch()
    in_flight.result()
    assert names(pool.call("getStatus")) == ["added", "kept", "changed"]
    living = [[alive(pid) for pid in server.pids()] for server in (kept, changed, removed, added)]
    assert living == [[True], [False, True], [False], [True]]


def test_a_server_that_never_lists_its_tools_is_reported_with_its_stderr(every_host, faulty):
    sick = faulty("stdio", on("tools/list", ["stderr", "waiting for the database"]))
    servers = [{"name": "sick", "config": sick.config, "timeout": 500, "connectTimeout": 30_000}]
    pool = every_host.pool(servers=servers + entries(well=faulty()))
    pool.call("connectAll")
    assert names(pool.call("getTools", format="mcp")) == ["well_echo", "well_run"]
    failure = pool.call("getFailures")["sick"]
    assert failure["code"] == "TIMEOUT" and "waiting for the database" in failure["message"]


def test_bad_servers_and_bad_tools_cost_only_themselves(every_host, faulty):
    odd_tools = [
        None,
        {"description": "nameless"},
        {"name": 5},
        {"name": "bare"},
        tool("odd", inputSchema=[], description=3),
    ]
    servers = entries(
        good=faulty(),
        crashes=faulty("stdio", on("start", ["exit", 1])),
        unlisted=faulty("stdio", on("tools/list", ["error", -32603])),
        odd=faulty("stdio", on("tools/list", ["result", {"tools": odd_tools}])),
    )
    servers += [
        {"name": "missing", "config": {"command": "/no/such/program"}},
        {"name": "stuck", "config": faulty("stdio", on("start", ["hang"])).config, "connectTimeout": 200},
        {"name": "invalid", "config": {"url": "ftp://127.0.0.1"}},
    ]
    pool = every_host.pool(servers=servers)
    pool.call("connectAll")
    listed = {server: names(tools) for server, tools in pool.call("listAllTools").items()}
    assert listed == {"good": ["echo", "run"], "unlisted": [], "odd": ["bare", "odd"]}
    assert {server: error["code"] for server, error in pool.call("getFailures").items()} == {
        "crashes": "CONNECTION_FAILED",
        "missing": "CONNECTION_FAILED",
        "stuck": "TIMEOUT",
        "invalid": "CONFIG_ERROR",
    }
