"""Cancelling and timing out return at once, and tell the server as its transport and era require."""

import harness
import pytest
from faults.faulty import Faulty, on
from harness.drivers import Driver
from protocol.vocabulary import Scripted, assert_usable, each_link, headers_of, run

CANCELLED = "notifications/cancelled"
NEVER = ["hang"]


def assert_told(server: Faulty, transport: str, era: str) -> None:
    if (transport, era) == ("http", "stateless"):
        assert harness.wait_for(lambda: server.events("hangup"))[0]["method"] == "tools/call"
        assert CANCELLED not in server.methods()
    else:
        [notice] = harness.wait_for(lambda: server.received(CANCELLED))
        assert notice["params"]["requestId"] == server.received("tools/call")[0]["id"]


def stall(transport: str) -> list[object]:
    """A legacy SSE server accepts the POST before it starts to think."""
    return ["sleep", 0] if transport == "sse" else NEVER


@each_link
def test_a_cancelled_call_is_withdrawn(
    each_driver: Driver, scripted: Scripted, transport: str, era: str
) -> None:
    server = scripted(transport, era=era)
    client = each_driver.connect(server.config)
    call = run(client, stall(transport))
    harness.wait_for(lambda: server.received("tools/call"))
    call.cancel()
    assert call.failure().code == "CANCELLED"
    assert_usable(client)
    assert_told(server, transport, era)


@each_link
def test_a_call_that_times_out_is_withdrawn(
    driver: Driver, scripted: Scripted, transport: str, era: str
) -> None:
    server = scripted(transport, era=era)
    client = driver.connect(server.config)
    client.call("listTools")
    failure = run(client, stall(transport), timeout=500).failure()
    assert (failure.code, failure.details["limit"], failure.details["outcome"]) == (
        "TIMEOUT",
        "timeout",
        "unknown",
    )
    assert_usable(client)
    assert_told(server, transport, era)


@pytest.mark.parametrize(
    ("operation", "method", "params"),
    [
        ("listTools", "tools/list", {}),
        ("listResources", "resources/list", {}),
        ("listResourceTemplates", "resources/templates/list", {}),
        ("listPrompts", "prompts/list", {}),
        ("readResource", "resources/read", {"uri": "test://note"}),
        ("subscribeResource", "resources/subscribe", {"uri": "test://note"}),
        ("getPrompt", "prompts/get", {"name": "greet"}),
        (
            "complete",
            "completion/complete",
            {"ref": {"type": "ref/prompt", "name": "greet"}, "argument": {"name": "a", "value": ""}},
        ),
        ("request", "example/slow", {"method": "example/slow"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_request_can_be_cancelled_and_given_its_own_timeout(
    each_driver: Driver, scripted: Scripted, operation: str, method: str, params: dict[str, object]
) -> None:
    server = scripted("stdio", on(method))
    client = each_driver.connect(server.config)
    call = client.start(operation, **params)
    [sent] = harness.wait_for(lambda: server.received(method))
    call.cancel()
    assert call.failure().code == "CANCELLED"
    assert harness.wait_for(lambda: server.received(CANCELLED))[0]["params"]["requestId"] == sent["id"]

    failure = client.fail(operation, **params, timeout=20)
    assert (failure.code, failure.details["method"]) == ("TIMEOUT", method)
    assert "20 ms" in failure.message


def test_the_clients_timeout_applies_unless_a_call_has_its_own(
    each_driver: Driver, scripted: Scripted
) -> None:
    client = each_driver.connect(scripted("stdio").config, timeout=20, connectTimeout=60_000)
    assert "20 ms" in run(client, NEVER).failure().message
    assert (
        run(client, ["sleep", 0.25], ["text", "late"], timeout=60_000).result()["content"][0]["text"]
        == "late"
    )


def test_progress_restarts_the_timeout_up_to_the_total(driver: Driver, scripted: Scripted) -> None:
    """The caller asks for no progress events: the token is sent regardless."""
    client = driver.connect(scripted("stdio").config)
    beat = [["progress", 1], ["sleep", 0.05]]
    working = run(client, ["repeat", 40, beat], ["text", "done"], timeout=1500)
    endless = run(client, ["repeat", None, beat], timeout=1500, maxTotalTimeout=1800)
    assert working.result()["content"][0]["text"] == "done"
    assert endless.failure().details["limit"] == "maxTotalTimeout"
    assert client.events("progress") == []


def test_a_late_reply_is_ignored(driver: Driver, scripted: Scripted) -> None:
    server = scripted("stdio")
    client = driver.connect(server.config)
    gate = server.folder / "gate"
    late = run(
        client,
        ["gate", str(gate)],
        ["progress", 1],
        ["text", "late"],
        ["mark", "sent"],
        timeout=20,
        progress=True,
    )
    assert late.failure().code == "TIMEOUT"
    gate.touch()
    harness.wait_for(lambda: server.events("mark"))
    assert_usable(client)
    assert client.events("progress") == []


def test_cancelling_a_finished_call_does_nothing(each_driver: Driver, scripted: Scripted) -> None:
    server = scripted("stdio")
    client = each_driver.connect(server.config)
    call = run(client, ["text", "done"])
    call.result()
    call.cancel()
    assert_usable(client)
    assert "error" not in call.outcome()
    assert CANCELLED not in server.methods()


def test_a_cancellation_carries_the_calls_headers(driver: Driver, scripted: Scripted) -> None:
    server = scripted("http")
    call = run(driver.connect(server.config), NEVER, headers={"Authorization": "Bearer ada"})
    harness.wait_for(lambda: server.received("tools/call"))
    call.cancel()
    assert harness.wait_for(lambda: headers_of(server, CANCELLED))[0]["authorization"] == "Bearer ada"


def test_cancelling_a_connect_stops_the_server(each_driver: Driver, scripted: Scripted) -> None:
    server = scripted("stdio", on("initialize", starts=[1]))
    client = each_driver.client(name="peer", config=server.config)
    connecting = client.start("connect")
    harness.wait_for(lambda: server.received("initialize"))
    connecting.cancel()
    assert connecting.failure().code == "CANCELLED"
    harness.wait_for(lambda: not harness.alive(server.pids()[0]), "the server to stop")
    assert CANCELLED not in server.methods(), "initialize must never be cancelled"
    client.call("connect")
    assert_usable(client)


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_connecting_has_a_limit_of_its_own(driver: Driver, scripted: Scripted, transport: str) -> None:
    server = scripted(transport, on("initialize"))
    failure = driver.client(name="peer", config=server.config, connectTimeout=100).fail("connect")
    assert failure.code == "TIMEOUT"
    assert "connectTimeout" in failure.message


@each_link
def test_disconnecting_fails_the_calls_in_flight(
    driver: Driver, scripted: Scripted, transport: str, era: str
) -> None:
    server = scripted(transport, era=era)
    client = driver.connect(server.config)
    call = run(client, stall(transport))
    harness.wait_for(lambda: server.received("tools/call"))
    client.call("disconnect")
    assert call.failure().code == "NOT_CONNECTED"
