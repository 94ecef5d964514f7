"""Servers that take the opening exchange badly."""

import pytest
from faults.calls import echoes, headers_of, names, tool
from faults.faulty import on
from harness import wait_for

PROBE = "server/discover"


@pytest.mark.parametrize(
    ("transport", "answer"),
    [
        ("stdio", ["error", -32602]),
        ("stdio", ["error", -32000]),
        ("stdio", ["result", {}]),
        ("stdio", ["raw", '{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"not initialized"}}']),
        ("stdio", ["error", -32022, "no", {"supported": ["2025-06-18"]}]),
        ("stdio", ["hang"]),
        ("stdio", ["exit", 1]),
        ("http", ["http", 400]),
        ("http", ["http", 500, "<html>oops</html>"]),
        ("http", ["http", 202]),
        ("http", ["drop"]),
    ],
    ids=str,
)
def test_whatever_an_old_server_makes_of_the_probe_the_handshake_follows(host, faulty, transport, answer):
    server = faulty(transport, on(PROBE, answer), sessions=False)
    client = host.connect(server.config)
    assert echoes(client)
    client.call("disconnect")
    client.call("connect")
    assert server.methods().count(PROBE) == 1, "the era was not remembered"


def test_a_pinned_revision_is_never_probed_for(host, faulty):
    server = faulty("stdio", on(PROBE, ["exit", 1]))
    host.connect(server.config, protocolVersion="2025-06-18")
    assert PROBE not in server.methods()
    assert server.received("initialize")[0]["params"]["protocolVersion"] == "2025-06-18"


@pytest.mark.parametrize(
    "answer", [["http", 401], ["error", -32022, "no", {"supported": ["2099-01-01"]}]], ids=["401", "too new"]
)
def test_a_refusal_that_is_not_about_age_causes_no_fallback(host, faulty, answer):
    server = faulty("http", on(PROBE, answer), era="stateless")
    assert host.client(name="strict", config=server.config).fail("connect").code == "CONNECTION_FAILED"
    assert server.methods() == [PROBE]


def test_a_cold_start_is_not_mistaken_for_an_old_server(host, faulty):
    server = faulty("stdio", on("start", ["sleep", 3.5]), era="stateless")
    assert echoes(host.connect(server.config))
    assert len(server.pids()) == 1


def test_a_server_that_stalls_on_listing_costs_one_timeout(host, faulty):
    client = host.connect(faulty("stdio", on("tools/list", ["hang"], times=1), era="stateless").config)
    assert client.fail("listTools", timeout=200).code == "TIMEOUT"
    assert names(client.call("listTools")) == ["echo", "run"]


def test_a_refused_version_is_retried_with_one_that_the_server_lists(host, faulty):
    refusal = ["http", 400, "Unsupported protocol version. Supported versions: 2024-11-05, 2025-06-18"]
    server = faulty("http", on("initialize", refusal, where={"protocolVersion": "2025-11-25"}))
    assert echoes(host.connect(server.config))
    assert [message["params"]["protocolVersion"] for message in server.received("initialize")] == [
        "2025-11-25",
        "2025-06-18",
    ]


def test_every_later_request_carries_the_agreed_version(host, faulty):
    server = faulty("http", version="2025-06-18")
    client = host.connect(server.config)
    wait_for(lambda: server.events("mark"))
    assert echoes(client)
    client.call("disconnect")
    later = server.events("message", "request")[2:]
    assert {event["verb"] for event in later} == {"POST", "GET", "DELETE"}
    assert {event["headers"]["mcp-protocol-version"] for event in later} == {"2025-06-18"}


def routed(header):
    return tool(
        "echo",
        inputSchema={"type": "object", "properties": {"value": {"type": "string", "x-mcp-header": header}}},
    )


def test_routing_headers_are_mirrored_and_encoded(host, faulty):
    server = faulty("http", era="stateless", tools=[routed("Region")])
    assert echoes(host.connect(server.config), "Zürich")
    [headers] = headers_of(server, "tools/call")
    assert (headers["mcp-method"], headers["mcp-name"]) == ("tools/call", "echo")
    assert headers["mcp-param-region"] == "=?base64?WsO8cmljaA==?="


@pytest.mark.parametrize("refusals", [1, 2])
def test_a_header_mismatch_relists_and_retries_once(host, faulty, refusals):
    mismatch = on("tools/call", ["tools", [routed("Zone")]], ["error", -32020], times=refusals)
    server = faulty("http", mismatch, era="stateless", tools=[routed("Region")])
    outcome = host.connect(server.config).start("callTool", name="echo", arguments={"value": "eu"}).outcome()
    assert ("result" in outcome) == (refusals == 1)
    assert [headers.get("mcp-param-zone") for headers in headers_of(server, "tools/call")] == [None, "eu"]
