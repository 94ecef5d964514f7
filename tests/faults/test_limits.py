"""Past a limit the error names it, and memory stays bounded."""

import pytest
from faults.calls import (
    MIB,
    REPLY_END,
    REPLY_START,
    TRANSPORTS,
    echoes,
    peak_memory,
    requests,
    run,
    text,
    tool,
)
from faults.faulty import on
from harness import wait_for

SMALL = {"maxMessageBytes": MIB}


def nested(depth):
    return [
        "raw",
        '{"jsonrpc":"2.0","id":$ID,"result":{"content":[],"structuredContent":',
        ["[", depth - 2],
        ["]", depth - 2],
        "}}",
    ]


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_message_past_the_limit_names_it_and_one_within_it_arrives(every_host, faulty, transport):
    client = every_host.connect(faulty(transport).config, limits=SMALL)
    assert len(text(run(client, ["text", ["x", MIB - 200]]))) == MIB - 200
    failure = run(client, ["text", ["x", MIB]]).failure()
    assert (failure.code, failure.details["limit"]) == ("PROTOCOL_ERROR", "maxMessageBytes")
    assert f"{MIB} bytes (maxMessageBytes)" in failure.message and failure.details["outcome"] == "unknown"
    assert transport == "sse" or echoes(client)


@pytest.mark.parametrize(
    ("transport", "start"),
    [
        ("stdio", [["write", REPLY_START]]),
        ("http", [["stream", "application/json"], ["write", REPLY_START]]),
        ("http", [["write", "id: 1\ndata:\n\ndata: ", REPLY_START]]),
        ("sse", [["write", "data: ", REPLY_START]]),
    ],
    ids=["stdio", "JSON body", "event", "legacy event"],
)
def test_a_message_without_end_is_refused_at_64_mib_within_a_memory_cap(host, faulty, transport, start):
    server = faulty(transport)
    client = host.connect(server.config)
    before = peak_memory(host)
    failure = run(client, *start, ["repeat", None, [["write", ["x", MIB]]]]).failure()
    assert f"{64 * MIB} bytes" in failure.message and failure.details["outcome"] == "unknown"
    assert peak_memory(host) - before < 200 * MIB
    assert all("last-event-id" not in request["headers"] for request in requests(server, "GET"))


def test_a_line_without_end_ends_the_connection(host, faulty):
    client = host.connect(faulty().config, limits=SMALL)
    before = peak_memory(host)
    run(client, ["reply"], ["repeat", None, [["write", ["x", MIB]]]]).result()
    assert "maxMessageBytes" in client.event("stateChanged", {"state": "faulted"})["error"]["message"]
    assert peak_memory(host) - before < 30 * MIB


def test_an_oversized_reply_spares_other_calls_and_so_does_an_oversized_log_line(host, faulty, tmp_path):
    client = host.connect(faulty().config, limits=SMALL)
    bystander = run(client, ["gate", str(tmp_path / "go")], ["text", "spared"])
    run(client, ["raw", REPLY_START, ["x", 2 * MIB], REPLY_END]).failure()
    id_last = ['{"result":{"id":1,"text":"', ["x", 2 * MIB], '"},"jsonrpc":"2.0","id":$ID}']
    for reply in (id_last, ["[", *id_last, "]"]):
        assert run(client, ["raw", *reply]).failure().details["limit"] == "maxMessageBytes"
    for start, end in [("DEBUG ", ""), ("[INFO] ", ""), ('{"id":$ID,"msg":"', '"}')]:
        assert text(run(client, ["raw", start, ["x", 2 * MIB], end], ["text", "spared"])) == "spared"
    (tmp_path / "go").touch()
    assert text(bystander) == "spared"


def test_an_oversized_event_on_the_get_stream_is_not_asked_for_again(host, faulty):
    oversized = ["write", "id: 1\ndata:\n\nid: 2\ndata: ", ["x", 2 * MIB], "\n\n"]
    server = faulty("http", on("GET", oversized, times=1))
    client = host.connect(server.config, limits=SMALL)
    wait_for(lambda: len(requests(server, "GET")) == 2)
    assert "last-event-id" not in requests(server, "GET")[1]["headers"] and echoes(client)


def test_nesting_is_accepted_up_to_the_limit_and_named_past_it(every_host, faulty):
    client = every_host.connect(faulty().config)
    assert "structuredContent" in run(client, nested(200)).result()
    for depth in (201, 1_000_000):
        failure = run(client, nested(depth)).failure()
        assert failure.code == "PROTOCOL_ERROR" and "200 levels (maxDepth)" in failure.message
    deeper = every_host.connect(faulty().config, limits={"maxDepth": 400})
    assert "structuredContent" in run(deeper, nested(400)).result()


def test_a_list_without_end_stops_at_the_page_limit(host, faulty):
    server = faulty("stdio", on("tools/list", ["pages"]))
    failure = host.connect(server.config, limits={"maxPages": 25}).fail("listTools")
    assert (failure.code, failure.details["limit"]) == ("PROTOCOL_ERROR", "maxPages")
    assert len(server.received("tools/list")) == 25


def test_the_pages_of_one_list_share_the_message_limit(host, faulty):
    def page(cursor, following):
        result = {"tools": [tool(following, description="x" * (MIB // 2))], "nextCursor": following}
        return on("tools/list", ["result", result], where={"cursor": cursor})

    client = host.connect(faulty("stdio", page(None, "a"), page("a", "b")).config, limits=SMALL)
    assert client.fail("listTools").details["limit"] == "maxMessageBytes"


@pytest.mark.parametrize(("limits", "kept"), [({}, 16 << 10), ({"maxStderrBytes": 100}, 100)])
def test_only_the_end_of_stderr_is_kept(host, faulty, limits, kept):
    client = host.connect(faulty().config, limits=limits)
    failure = run(client, ["stderr", ["x", MIB], "the end"], ["exit", 1]).failure()
    assert failure.details["stderr"] == "x" * (kept - 7) + "the end"
    assert len(failure.message) < 2000


def test_rounds_of_input_without_end_stop_at_their_limit(host, faulty):
    again = {"resultType": "input_required", "inputRequests": {"roots": {"method": "roots/list"}}}
    server = faulty(era="stateless")
    assert "20 rounds" in run(host.connect(server.config, roots=[]), ["result", again]).failure().message
    assert len(server.received("tools/call")) == 21


@pytest.mark.parametrize("limits", [{"maxDepth": 1001}, {"maxPages": -1}, {"maxMessageSize": 1}], ids=str)
def test_a_limit_that_cannot_be_honoured_is_refused_by_name(host, faulty, limits):
    pool = host.pool(servers=[{"name": "odd", "config": faulty().config, "limits": limits}])
    pool.call("connectAll")
    error = pool.call("getFailures")["odd"]
    assert error["code"] == "CONFIG_ERROR" and next(iter(limits)) in error["message"]
