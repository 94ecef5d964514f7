"""More calls at once than `maxConnections`."""

from pathlib import Path

import harness
import psutil
import pytest
from faults.faulty import Faulty
from harness import wait_for
from harness.drivers import Call, Driver, Remote
from protocol.vocabulary import STATELESS, Scripted, assert_usable, each_era, inspect, run


def occupy(client: Remote, server: Faulty, count: int) -> list[Call]:
    before = len(server.received("tools/call"))
    calls = [run(client, ["hang"]) for _ in range(count)]
    wait_for(lambda: len(server.received("tools/call")) == before + count)
    return calls


def test_a_burst_opens_few_sockets_and_every_call_is_answered(
    each_driver: Driver, scripted: Scripted, tmp_path: Path
) -> None:
    server, gate = scripted("http"), tmp_path / "gate"
    client = each_driver.connect(server.config, limits={"maxConnections": 4})
    calls = [run(client, ["gate", str(gate)], ["text", str(n)]) for n in range(100)]
    wait_for(lambda: len(server.received("tools/call")) == 4)
    client.call("listPrompts")
    assert len(server.received("tools/call")) == 4
    # Those four, the GET stream and the listing's. hyper may open a spare while another is being freed.
    assert len(psutil.Process(each_driver.pid).net_connections("tcp")) <= 8
    gate.touch()
    assert [call.result()["content"][0]["text"] for call in calls] == [str(n) for n in range(100)]


@each_era
def test_a_queued_call_times_out_or_is_cancelled_and_the_server_never_hears_of_it(
    driver: Driver, scripted: Scripted, era: str
) -> None:
    server = scripted("http", era=era)
    client = driver.connect(server.config, limits={"maxConnections": 2})
    running, cancelled = occupy(client, server, 2), run(client, ["reply"])
    failure = run(client, ["reply"], timeout=100).failure()
    assert (failure.code, failure.details["outcome"]) == ("TIMEOUT", "notSent")
    assert "maxConnections" in failure.message
    cancelled.cancel()
    assert cancelled.failure().code == "CANCELLED"
    running[0].cancel()
    assert_usable(client)
    assert len(server.received("tools/call")) == 3
    wait_for(lambda: len(server.received("notifications/cancelled")) == (era == "handshake"))


def test_a_disconnect_fails_queued_calls_unsent(driver: Driver, scripted: Scripted) -> None:
    server = scripted("http")
    client = driver.connect(server.config, limits={"maxConnections": 1})
    [running], queued = occupy(client, server, 1), run(client, ["reply"])
    client.call("listPrompts")
    client.call("disconnect")
    assert [call.failure().details["outcome"] for call in (running, queued)] == ["unknown", "notSent"]


@pytest.mark.parametrize("revision", ["2025-11-25", STATELESS])
def test_an_answer_passes_the_long_calls_that_came_after_its_question(driver: Driver, revision: str) -> None:
    with harness.serve_typescript_sdk(revision) as url:
        client = driver.connect({"url": url}, handles=["elicitation"], limits={"maxConnections": 2})
        watcher, asking = driver.connect({"url": url}), client.start("callTool", name="elicit")
        question = client.request("elicitation")
        for label in "abcd":
            client.start("callTool", name="sleep", arguments={"seconds": 100, "label": label})
        # A stateless call holds no connection while its question is open.
        wait_for(lambda: len(inspect(watcher)["sleeps"]) == 1 + (revision == STATELESS))
        question.respond({"action": "decline"})
        assert "decline" in asking.result()["content"][0]["text"]


def test_legacy_sse_takes_a_connection_only_to_post(driver: Driver, scripted: Scripted) -> None:
    client = driver.connect(scripted("sse").config, limits={"maxConnections": 1})
    waiting = [run(client, ["progress", 1], progress=True) for _ in range(3)]
    assert_usable(client)
    assert not any(call.done() for call in waiting)


def test_no_connections_at_all_is_refused_by_name(driver: Driver) -> None:
    config = {"url": f"http://127.0.0.1:{harness.free_port()}"}
    failure = driver.client(name="peer", config=config, limits={"maxConnections": 0}).fail("connect")
    assert failure.code == "CONFIG_ERROR"
    assert "maxConnections" in failure.message
