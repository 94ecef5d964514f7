"""Finding out which revision and transport a server speaks, and pinning them."""

import harness
import pytest
from faults.faulty import on
from harness import REVISIONS
from harness.drivers import Driver
from protocol.vocabulary import META, STATELESS, Scripted, assert_usable, headers_of, inspect

PROBE = "server/discover"
OPENING = ["initialize", "notifications/initialized"]
each_transport = pytest.mark.parametrize("transport", ["stdio", "http"])


@each_transport
def test_a_stateless_server_is_never_sent_a_handshake(
    driver: Driver, scripted: Scripted, transport: str
) -> None:
    server = scripted(transport, era="stateless", capabilities={"tools": {}})
    client = driver.connect(server.config, clientInfo={"name": "host", "version": "7"})
    assert_usable(client)
    assert server.methods()[0] == PROBE
    assert set(server.methods()) <= {PROBE, "tools/list", "tools/call"}
    for message in server.received():
        meta = message["params"]["_meta"]
        assert meta[META + "protocolVersion"] == STATELESS
        assert meta[META + "clientInfo"] == {"name": "host", "version": "7"}
        assert META + "clientCapabilities" in meta


@each_transport
@pytest.mark.parametrize(
    "answer",
    [
        ["error", -32601],
        ["error", -32602],
        ["error", -32000],
        ["error", -32022],
        ["error", -32022, "unsupported", {"supported": ["2025-06-18"]}],
        ["result", {}],
        ["result", {"supportedVersions": ["2025-11-25"], "capabilities": {}}],
        ["raw", '{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"what?"}}'],
    ],
    ids=str,
)
def test_any_other_answer_to_the_probe_leads_to_a_handshake(
    driver: Driver, scripted: Scripted, transport: str, answer: list[object]
) -> None:
    server = scripted(transport, on(PROBE, answer), sessions=False)
    client = driver.connect(server.config)
    assert_usable(client)
    assert client.call("getState")["protocolVersion"] == "2025-11-25"
    assert server.methods() == [PROBE, *OPENING, "tools/call"]
    assert META + "protocolVersion" not in server.received("tools/call")[0]["params"]["_meta"]


@pytest.mark.parametrize("status", [400, 404, 405, 406, 500])
def test_an_http_error_to_the_probe_leads_to_a_handshake(
    driver: Driver, scripted: Scripted, status: int
) -> None:
    server = scripted("http", on("POST", ["http", status, "no"], times=1))
    assert_usable(driver.connect(server.config))
    assert "mcp-protocol-version" not in headers_of(server, "initialize")[0]


def test_a_silent_server_is_sent_a_handshake_and_a_slow_one_is_not_misread(
    driver: Driver, scripted: Scripted
) -> None:
    """All wait at the same time."""
    slow = on("start", ["sleep", 4])
    servers = {
        "silent": scripted("stdio", on(PROBE)),
        "silent over http": scripted("http", on(PROBE), sessions=False),
        "slow and old": scripted("stdio", slow),
        "slow and new": scripted("stdio", slow, era="stateless"),
    }
    configs = {name: server.config for name, server in servers.items()}
    for name, config in ("python", harness.python_sdk()), ("typescript", harness.typescript_sdk(STATELESS)):
        configs[name] = {
            "command": "sh",
            "args": ["-c", 'sleep 4; exec "$@"', "sh", config["command"], *config["args"]],
        }
    pool = driver.pool(servers=[{"name": name, "config": config} for name, config in configs.items()])
    pool.call("connectAll")

    assert pool.call("getFailures") == {}
    spoken = {name: pool.member(name).call("getState")["protocolVersion"] for name in configs}
    assert spoken == {
        **dict.fromkeys(["silent", "silent over http", "slow and old"], "2025-11-25"),
        **dict.fromkeys(["slow and new", "python", "typescript"], STATELESS),
    }
    for name in configs:
        assert pool.member(name).call("callTool", name="echo", arguments={"message": "hi"})["content"]
    for server in servers.values():
        assert len(server.pids()) == 1
        assert "notifications/cancelled" not in server.methods()


def test_a_server_that_exits_at_the_probe_is_started_again(driver: Driver, scripted: Scripted) -> None:
    server = scripted("stdio", on(PROBE, ["exit", 1]))
    assert_usable(driver.connect(server.config))
    assert server.methods() == [PROBE, *OPENING, "tools/call"]
    assert len(server.pids()) == 2


@each_transport
def test_a_server_of_a_future_revision_is_refused_by_name(
    driver: Driver, scripted: Scripted, transport: str
) -> None:
    server = scripted(
        transport, on(PROBE, ["error", -32022, "no", {"supported": ["2099-01-01"]}]), era="stateless"
    )
    failure = driver.client(name="peer", config=server.config).fail("connect")
    assert failure.code == "CONNECTION_FAILED"
    assert "2099-01-01" in failure.message
    assert server.methods() == [PROBE]


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_of_access_is_no_reason_to_fall_back(
    driver: Driver, scripted: Scripted, status: int
) -> None:
    server = scripted("http", on("POST", ["http", status, "keep out"]))
    failure = driver.client(name="peer", config=server.config).fail("connect")
    assert (failure.code, failure.details["status"]) == ("CONNECTION_FAILED", status)
    assert server.methods() == [PROBE]


def test_an_unknown_revision_in_the_handshake_is_refused(driver: Driver, scripted: Scripted) -> None:
    server = scripted("stdio", version="2023-01-01")
    assert "2023-01-01" in driver.client(name="peer", config=server.config).fail("connect").message
    assert "notifications/initialized" not in server.methods()


@pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
def test_what_was_detected_is_remembered_for_the_next_connection(
    driver: Driver, scripted: Scripted, transport: str
) -> None:
    server = scripted(transport, version="2025-03-26")
    client = driver.connect(server.config)
    client.call("disconnect")
    before = len(server.methods())
    client.call("connect")
    assert_usable(client)
    assert server.methods()[before:] == [*OPENING, "tools/call"]


def test_a_server_that_was_upgraded_between_connections_is_detected_again(
    driver: Driver, scripted: Scripted
) -> None:
    port = harness.free_port()
    old = scripted("http", port=port)
    client = driver.connect(old.config)
    client.call("disconnect")
    old.close()
    scripted("http", port=port, era="stateless")
    client.call("connect")
    assert client.call("getState")["protocolVersion"] == STATELESS


@pytest.fixture(scope="module")
def python_sdk_url():
    with harness.serve_python_sdk() as url:
        yield url


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_server_of_both_eras_speaks_whichever_revision_is_pinned(
    each_driver: Driver, python_sdk_url: str, revision: str
) -> None:
    client = each_driver.connect({"url": python_sdk_url}, protocolVersion=revision)
    assert client.call("getState")["protocolVersion"] == revision
    headers = inspect(client)["headers"]
    assert headers["mcp-protocol-version"] == revision
    assert ("mcp-session-id" in headers) == (revision != STATELESS)


@each_transport
def test_pinning_a_handshake_revision_skips_the_probe(
    driver: Driver, scripted: Scripted, transport: str
) -> None:
    server = scripted(transport)
    assert_usable(driver.connect(server.config, protocolVersion="2025-06-18"))
    assert server.methods() == [*OPENING, "tools/call"]


@each_transport
@pytest.mark.parametrize(
    ("pinned", "settings"),
    [(STATELESS, {}), ("2025-11-25", {"version": "2025-03-26"}), ("2025-11-25", {"era": "stateless"})],
    ids=str,
)
def test_a_server_that_lacks_the_pinned_revision_is_refused(
    driver: Driver, scripted: Scripted, transport: str, pinned: str, settings: dict[str, str]
) -> None:
    client = driver.client(name="peer", config=scripted(transport, **settings).config, protocolVersion=pinned)
    failure = client.fail("connect")
    assert failure.code == "CONNECTION_FAILED"
    assert pinned in failure.message


def test_the_stateless_revision_cannot_be_pinned_on_legacy_sse(driver: Driver, scripted: Scripted) -> None:
    client = driver.client(name="peer", config=scripted("sse").config, protocolVersion=STATELESS)
    assert STATELESS in client.fail("connect").message


def test_a_stated_transport_is_the_only_one_tried(driver: Driver, scripted: Scripted) -> None:
    legacy, streamable = scripted("sse"), scripted("http")
    assert_usable(driver.connect({**legacy.config, "transport": "sse"}))
    assert legacy.methods() == [*OPENING, "tools/call"]

    driver.client(name="peer", config={**streamable.config, "transport": "sse"}).fail("connect")
    assert streamable.methods() == []

    streams = len(legacy.events("request"))
    assert (
        driver.client(name="peer", config={**legacy.config, "transport": "http"})
        .fail("connect")
        .details["status"]
        == 405
    )
    assert len(legacy.events("request")) == streams


def test_a_url_of_neither_transport_reports_both_attempts(driver: Driver, scripted: Scripted) -> None:
    server = scripted(
        "http", on("POST", ["http", 404, "no POST here"]), on("GET", ["http", 404, "no GET here"])
    )
    message = driver.client(name="peer", config=server.config).fail("connect").message
    assert "no POST here" in message
    assert "no GET here" in message
