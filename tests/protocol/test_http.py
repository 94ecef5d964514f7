"""Streamable HTTP's sessions, streams and headers, and legacy SSE's endpoint."""

import base64
import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import harness
import pytest
from faults.faulty import Faulty, on
from harness.drivers import Driver
from protocol.vocabulary import (
    META,
    STATELESS,
    Scripted,
    assert_usable,
    each_link,
    headers_of,
    inspect,
    run,
    tool,
)

each_http_link = pytest.mark.parametrize(
    ("transport", "era"), [("http", "handshake"), ("http", "stateless"), ("sse", "handshake")]
)


def requests(server: Faulty, verb: str) -> list[dict[str, str]]:
    return [entry["headers"] for entry in server.events("request") if entry["verb"] == verb]


def test_the_session_and_agreed_version_go_with_every_later_request(
    driver: Driver, scripted: Scripted
) -> None:
    server = scripted("http", version="2025-06-18")
    client = driver.connect(server.config)
    assert_usable(client)
    harness.wait_for(lambda: requests(server, "GET"))
    client.call("disconnect")

    later = server.events("message", "request")[2:]
    assert sorted(entry["verb"] for entry in later) == ["DELETE", "GET", "POST", "POST"]
    [(session, version)] = {
        (entry["headers"]["mcp-session-id"], entry["headers"]["mcp-protocol-version"]) for entry in later
    }
    assert session
    assert version == "2025-06-18"


@pytest.mark.parametrize("settings", [{"era": "stateless"}, {"sessions": False}], ids=str)
def test_without_a_session_nothing_is_deleted(
    driver: Driver, scripted: Scripted, settings: dict[str, object]
) -> None:
    server = scripted("http", **settings)
    client = driver.connect(server.config)
    assert_usable(client)
    client.call("disconnect")
    assert requests(server, "DELETE") == []


def test_an_expired_session_is_replaced_once_with_its_subscriptions_and_log_level(
    driver: Driver, scripted: Scripted
) -> None:
    server = scripted("http")
    client = driver.connect(server.config, logLevel="error")
    client.call("subscribeResource", uri="test://note")
    harness.wait_for(lambda: server.events("mark"), "the GET stream")
    run(client, ["forget"], ["reply"]).result()

    calls = [client.start("callTool", name="echo", arguments={"n": n}) for n in range(8)]
    assert [call.result()["structuredContent"]["n"] for call in calls] == list(range(8))
    assert ["mcp-session-id" in headers for headers in headers_of(server, "initialize")] == [False, False]
    for method in ("resources/subscribe", "logging/setLevel"):
        harness.wait_for(lambda method=method: server.methods().count(method) == 2, method)
    client.event("stateChanged", {"sessionRenewed": True})


def test_a_session_that_the_python_sdk_has_ended_is_replaced(driver: Driver) -> None:
    with harness.serve_python_sdk() as url:
        client = driver.connect({"url": url}, protocolVersion="2025-11-25")
        session = inspect(client)["headers"]["mcp-session-id"]
        with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
            connection.request("DELETE", "/mcp", headers={"Mcp-Session-Id": session})
            assert connection.getresponse().status == 200
        assert inspect(client)["headers"]["mcp-session-id"] != session


def test_the_get_stream_is_resumed_from_its_last_event(driver: Driver, scripted: Scripted) -> None:
    changed = json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
    server = scripted("http", on("GET", ["write", f"retry: 10\nid: event-7\ndata: {changed}\n\n"], times=1))
    client = driver.connect(server.config)
    client.event("toolListChanged")
    harness.wait_for(lambda: len(requests(server, "GET")) == 2)
    assert [headers.get("last-event-id") for headers in requests(server, "GET")] == [None, "event-7"]


def test_a_broken_reply_is_resumed_without_calling_the_tool_again(driver: Driver, scripted: Scripted) -> None:
    rest = on("GET", ["stream"], ["text", "the rest"], where={"last-event-id": "part-1"})
    server = scripted("http", rest)
    call = run(
        driver.connect(server.config),
        ["write", "retry: 10\nid: part-1\ndata:\n\n"],
        headers={"X-User": "ada"},
    )
    assert call.result()["content"][0]["text"] == "the rest"
    assert server.methods().count("tools/call") == 1
    assert [headers["x-user"] for headers in requests(server, "GET") if "last-event-id" in headers] == ["ada"]


def test_a_stateless_reply_is_never_resumed_or_repeated(driver: Driver, scripted: Scripted) -> None:
    server = scripted("http", era="stateless")
    failure = run(driver.connect(server.config), ["write", "retry: 10\nid: part-1\ndata:\n\n"]).failure()
    assert (failure.code, failure.details["outcome"]) == ("TRANSPORT_ERROR", "unknown")
    assert (server.methods().count("tools/call"), requests(server, "GET")) == (1, [])


@each_http_link
def test_a_calls_headers_replace_the_configured_ones_for_that_call_alone(
    each_driver: Driver, scripted: Scripted, transport: str, era: str
) -> None:
    server = scripted(transport, era=era)
    client = each_driver.connect(
        {**server.config, "headers": {"Authorization": "Bearer app", "X-Team": "blue"}}
    )
    client.call("callTool", name="echo", headers={"authorization": "Bearer ada"})
    assert_usable(client)
    assert [headers["authorization"] for headers in headers_of(server, "tools/call")] == [
        "Bearer ada",
        "Bearer app",
    ]
    client.call("disconnect")
    for entry in server.events("message", "request"):
        assert entry["headers"]["x-team"] == "blue"
        assert entry["headers"]["user-agent"].startswith("indusagi-mcp/")


def test_a_caller_cannot_displace_the_protocols_headers_or_meta(driver: Driver, scripted: Scripted) -> None:
    server = scripted("http", era="stateless")
    headers = {"Mcp-Method": "other", "MCP-Protocol-Version": "other"}
    driver.connect(server.config).call(
        "callTool", name="echo", headers=headers, meta={META + "protocolVersion": "other", "mine": 1}
    )
    [sent], [message] = headers_of(server, "tools/call"), server.received("tools/call")
    assert (sent["mcp-method"], sent["mcp-protocol-version"]) == ("tools/call", STATELESS)
    assert (message["params"]["_meta"][META + "protocolVersion"], message["params"]["_meta"]["mine"]) == (
        STATELESS,
        1,
    )


@each_link
def test_a_raw_requests_own_meta_joins_the_calls(
    driver: Driver, scripted: Scripted, transport: str, era: str
) -> None:
    server = scripted(transport, era=era)
    driver.connect(server.config).call(
        "request", method="prompts/list", params={"_meta": {"a": 1, "b": 1}}, meta={"b": 2}
    )
    meta = server.received("prompts/list")[0]["params"]["_meta"]
    assert (meta.get("a"), meta.get("b")) == (1, 2)


def test_a_header_with_a_line_break_is_refused_before_anything_is_sent(
    each_driver: Driver, scripted: Scripted
) -> None:
    server = scripted("http")
    failure = each_driver.connect(server.config).fail(
        "callTool", name="echo", headers={"X-User": "a\r\nX-Admin: 1"}
    )
    assert failure.code == "INVALID_PARAMETERS"
    assert "tools/call" not in server.methods()


@pytest.mark.parametrize(
    "peer",
    [harness.serve_python_sdk, lambda: harness.serve_typescript_sdk(STATELESS)],
    ids=["python", "typescript"],
)
def test_the_official_sdks_accept_mirrored_arguments_and_names(driver: Driver, peer) -> None:
    with peer() as url:
        client = driver.connect({"url": url})
        for region in ["eu-west", "", "Zürich", " padded ", "=?base64?eA==?="]:
            encoded = f"=?base64?{base64.b64encode(region.encode()).decode()}?="
            headers = inspect(client, arguments={"region": region})["headers"]
            assert headers["mcp-param-region"] == (region if region in ("eu-west", "") else encoded)
            assert (headers["mcp-method"], headers["mcp-name"]) == ("tools/call", "inspect")
        assert "mcp-param-region" not in inspect(client)["headers"]
        assert client.call("readResource", uri="note://users/Zoë")["contents"][0]["text"] == "This is Zoë."


def test_a_header_mismatch_leads_to_a_fresh_list_and_one_retry(driver: Driver, scripted: Scripted) -> None:
    schema = {"type": "object", "properties": {"n": {"type": "integer", "x-mcp-header": "N"}}}
    outdated = on("tools/call", ["tools", [tool("echo", inputSchema=schema)]], ["error", -32020], times=1)
    server = scripted("http", outdated, era="stateless")
    assert_usable(driver.connect(server.config))
    assert [headers.get("mcp-param-n") for headers in headers_of(server, "tools/call")] == [None, "1"]


@pytest.mark.parametrize(("transport", "listed"), [("http", 1), ("stdio", 2)])
def test_a_bad_header_annotation_hides_its_tool_only_over_http(
    driver: Driver, scripted: Scripted, transport: str, listed: int
) -> None:
    schema = {"type": "object", "properties": {"n": {"type": "number", "x-mcp-header": "N"}}}
    server = scripted(transport, era="stateless", tools=[tool("good"), tool("bad", inputSchema=schema)])
    assert len(driver.connect(server.config).call("listTools")) == listed


def test_a_legacy_session_ends_with_its_stream_and_a_new_one_shakes_hands(
    driver: Driver, scripted: Scripted
) -> None:
    server = scripted("sse")
    client = driver.connect({**server.config, "transport": "sse"}, reconnect=True)
    assert run(client, ["cut"]).failure().code == "NOT_CONNECTED"
    assert_usable(client)
    assert server.methods().count("initialize") == 2
    assert len({entry["path"] for entry in server.events("message")}) == 2
