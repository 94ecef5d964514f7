"""A server that floods us or stops reading cannot grow our memory, block the host or starve other servers."""

import json
from contextlib import contextmanager

import pytest
from faults.calls import MIB, echoes, marks, peak_memory, run, text
from faults.faulty import on
from harness import alive, wait_for

LIMITS = {"maxQueuedEvents": 100, "maxMessageBytes": MIB}
PADDING = ["x", 10_000]


def message(method, start, end, identity=""):
    """The text of a padded notification or, with an `identity` member, request."""
    return [f'{{"jsonrpc":"2.0",{identity}"method":"{method}","params":{{{start}"', PADDING, f'"{end}}}}}']


LOG = message("notifications/message", '"level":"info","data":', "")
PROGRESS = message("notifications/progress", '"progressToken":$ID,"progress":1,"message":', "")
UPDATE = message("notifications/resources/updated", '"uri":"test://$COUNT","title":', "")
QUESTION = message("elicitation/create", '"requestedSchema":{},"message":', "", '"id":"$COUNT",')


@contextmanager
def stalled(driver):
    """Nobody reads the driver's output, so it soon blocks in a handler and takes no more events.

    Node buffers its output instead, and test_node_host.py stalls it another way.
    """
    with driver.changed:
        yield


def faulted(client):
    return client.event("stateChanged", {"state": "faulted"})["error"]


@pytest.mark.parametrize("every_host", ["c", "python"], indirect=True)
@pytest.mark.parametrize("flood", [LOG, PROGRESS], ids=["logs", "progress"])
def test_a_stalled_host_loses_only_logs_and_progress(every_host, faulty, flood):
    server = faulty()
    client = every_host.connect(server.config, limits=LIMITS, handles=["log", "progress"])
    before = peak_memory(every_host)
    with stalled(every_host):
        change = ["announce", "notifications/tools/list_changed"]
        call = run(client, ["flood", 3000, *flood], change, ["text", "done"], ["mark", "sent"])
        wait_for(lambda: marks(server))
    assert text(call) == "done"
    client.event("toolListChanged")
    assert 0 < len(client.events("log" if flood is LOG else "progress")) < 1000
    assert peak_memory(every_host) - before < 25 * MIB


@pytest.mark.parametrize(
    ("limits", "name"),
    [({"maxQueuedEvents": 100}, "maxQueuedEvents"), ({"maxMessageBytes": MIB}, "maxMessageBytes")],
)
@pytest.mark.parametrize("flood", [UPDATE, QUESTION], ids=["notifications", "questions"])
def test_what_may_not_be_dropped_ends_the_connection_at_the_limit(host, faulty, flood, limits, name):
    server = faulty()
    client = host.connect(server.config, limits=limits, handles=["elicitation"])
    with stalled(host):
        call = run(client, ["flood", None, *flood])
        wait_for(lambda: not alive(server.pids()[0]))
    assert (call.failure().code, call.failure().details["limit"]) == ("PROTOCOL_ERROR", name)
    assert faulted(client)["details"]["limit"] == name


def test_questions_that_are_withdrawn_unseen_do_not_pile_up(host, faulty):
    server = faulty()
    client = host.connect(server.config, handles=["elicitation"])
    withdrawal = '{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"q"}}'
    question = [part.replace("$COUNT", "q") if isinstance(part, str) else ["x", 100_000] for part in QUESTION]
    # Each ping makes sure that the client has acted on what went before.
    asking = [["raw", *question], ["ask", "ping"], ["raw", withdrawal], ["ask", "ping"]]
    before = peak_memory(host)
    with stalled(host):
        call = run(client, ["repeat", 400, asking], ["mark", "sent"], ["text", "done"])
        wait_for(lambda: marks(server))
    assert text(call) == "done"
    assert peak_memory(host) - before < 20 * MIB


def test_a_waiting_question_holds_on_to_nothing_but_itself(host, faulty):
    client = host.connect(faulty().config, handles=["elicitation"])
    question = '{"jsonrpc":"2.0","id":$COUNT,"method":"elicitation/create","params":{},"extra":"'
    before = peak_memory(host)
    assert text(run(client, ["flood", 40, question, ["x", MIB], '"}'], ["text", "done"])) == "done"
    assert peak_memory(host) - before < 20 * MIB


def test_a_server_that_asks_and_never_reads_is_cut_off(host, faulty):
    client = host.connect(faulty().config)
    ping = ['{"jsonrpc":"2.0","method":"ping","id":"$COUNT', PADDING, '"}']
    before = peak_memory(host)
    assert "stopped reading" in run(client, ["deafen"], ["flood", None, *ping]).failure().message
    assert peak_memory(host) - before < 100 * MIB


def test_refusals_that_an_http_server_never_accepts_do_not_pile_up(host, faulty):
    server = faulty("http", on("POST", ["hang"], skip=4), record=False)
    client = host.connect(server.config)
    invalid = ['{"jsonrpc":"1.0","method":"ping","id":"', PADDING, '"}']
    before = peak_memory(host)
    assert text(run(client, ["flood", 4000, *invalid], ["text", "done"])) == "done"
    assert peak_memory(host) - before < 20 * MIB


def test_calls_given_up_on_a_server_that_does_not_read_are_not_kept(host, faulty):
    client = host.connect(faulty().config)
    run(client, ["deafen"], ["reply"], ["hang"]).result()
    before = peak_memory(host)
    for _ in range(60):
        assert (
            client.fail("callTool", name="echo", arguments={"value": "x" * (MIB // 2)}, timeout=1).code
            == "TIMEOUT"
        )
    assert peak_memory(host) - before < 15 * MIB


def test_endless_floods_starve_neither_other_servers_nor_timeouts(host, faulty):
    tiny_log = json.dumps({"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": ""}})
    floods = [
        ("stdio", ["flood", None, ""]),
        ("stdio", ["flood", None, tiny_log]),
        ("stdio", ["repeat", None, [["stderr", ["x", MIB]]]]),
        ("http", ["repeat", None, [["write", [":\n", 30_000]]]]),
    ]
    quiet = host.connect(faulty().config)
    clients = [host.connect(faulty(transport).config) for transport, _ in floods]
    calls = [run(client, flood, timeout=1000) for client, (_, flood) in zip(clients, floods, strict=True)]
    assert [call.failure().code for call in calls] == ["TIMEOUT"] * len(floods)
    assert all(echoes(quiet, number) for number in range(10))
