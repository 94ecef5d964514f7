"""How a server's unsolicited messages are asked for, in each era."""

import harness
import pytest
from faults.faulty import Faulty, on
from harness.drivers import Driver
from protocol.vocabulary import META, Scripted, assert_usable, each_era, each_link, run

LISTEN = "subscriptions/listen"
URI = "test://note"
UPDATE = ["announce", "notifications/resources/updated", {"uri": URI}]


def filters(server: Faulty) -> list[dict[str, object]]:
    return [message["params"]["notifications"] for message in server.received(LISTEN)]


def subscriptions(server: Faulty) -> int:
    listens = [wanted for wanted in filters(server) if "resourceSubscriptions" in wanted]
    return len(server.received("resources/subscribe")) + len(listens)


def test_only_the_changes_that_a_server_announces_are_listened_for(
    driver: Driver, scripted: Scripted
) -> None:
    capabilities = {"tools": {"listChanged": True}, "prompts": {"listChanged": False}, "resources": {}}
    server = scripted("stdio", era="stateless", capabilities=capabilities)
    assert_usable(driver.connect(server.config))
    assert filters(server) == [{"toolsListChanged": True}]


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_stateless_unsubscribe_ends_its_own_stream(
    driver: Driver, scripted: Scripted, transport: str
) -> None:
    server = scripted(transport, era="stateless", capabilities={"resources": {"subscribe": True}})
    client = driver.connect(server.config)
    client.call("subscribeResource", uri=URI)
    client.call("subscribeResource", uri=URI)
    assert filters(server) == [{"resourceSubscriptions": [URI]}]

    client.call("unsubscribeResource", uri=URI)
    if transport == "stdio":
        [cancelled] = harness.wait_for(lambda: server.received("notifications/cancelled"))
        assert cancelled["params"]["requestId"] == server.received(LISTEN)[0]["id"]
    else:
        assert harness.wait_for(lambda: server.events("hangup"))[0]["method"] == LISTEN
    assert not {"resources/subscribe", "resources/unsubscribe"} & set(server.methods())


def test_an_update_that_crosses_an_unsubscribe_is_dropped(driver: Driver, scripted: Scripted) -> None:
    server = scripted("stdio", era="stateless")
    client = driver.connect(server.config)
    client.call("subscribeResource", uri=URI)
    client.call("unsubscribeResource", uri=URI)
    late = {"uri": URI, "_meta": {META + "subscriptionId": server.received(LISTEN)[-1]["id"]}}
    run(client, ["notify", "notifications/resources/updated", late], ["reply"]).result()
    assert client.events("resourceUpdated") == []
    assert server.methods()[-2:] == ["notifications/cancelled", "tools/call"]


def test_subscribing_twice_at_once_brings_each_update_once(driver: Driver, scripted: Scripted) -> None:
    client = driver.connect(scripted("stdio", era="stateless").config)
    for call in [client.start("subscribeResource", uri=URI) for _ in range(2)]:
        call.result()
    run(client, UPDATE, ["reply"]).result()
    assert client.events("resourceUpdated") == [{"uri": URI}]


@each_era
def test_a_refused_subscription_is_an_error(driver: Driver, scripted: Scripted, era: str) -> None:
    refusal = ["error", -32601, "no subscriptions here"]
    client = driver.connect(
        scripted("stdio", on(LISTEN, refusal), on("resources/subscribe", refusal), era=era).config
    )
    failure = client.fail("subscribeResource", uri=URI)
    assert (failure.code, failure.details["code"]) == ("SERVER_ERROR", -32601)
    assert_usable(client)


def test_an_acknowledgement_that_grants_nothing_is_a_refusal(driver: Driver, scripted: Scripted) -> None:
    params = f'{{"notifications":{{}},"_meta":{{"{META}subscriptionId":$ID}}}}'
    nothing = [
        "raw",
        '{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged","params":',
        params,
        "}",
    ]
    client = driver.connect(scripted("stdio", on(LISTEN, nothing), era="stateless").config)
    assert client.fail("subscribeResource", uri=URI).code == "SERVER_ERROR"
    assert_usable(client)


@pytest.mark.parametrize(
    "ending",
    [
        ["result", {}],
        ["raw", '{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":$ID}}'],
    ],
    ids=["a result", "a cancellation"],
)
def test_a_stream_that_the_server_ends_is_opened_again(
    driver: Driver, scripted: Scripted, ending: list[object]
) -> None:
    server = scripted("stdio", on(LISTEN, ["reply"], ending, times=1), era="stateless")
    driver.connect(server.config)
    harness.wait_for(lambda: len(filters(server)) == 2)
    assert filters(server)[0] == filters(server)[1]


def test_a_stream_outlasts_the_request_timeout(driver: Driver, scripted: Scripted) -> None:
    server = scripted("stdio", era="stateless")
    client = driver.connect(server.config, timeout=20, connectTimeout=60_000)
    client.call("subscribeResource", uri=URI, timeout=60_000)
    run(client, ["sleep", 0.4], UPDATE, ["reply"], timeout=60_000).result()
    assert client.events("resourceUpdated") == [{"uri": URI}]
    assert len(filters(server)) == 2


@each_era
def test_subscriptions_are_made_again_when_a_server_is_restarted(
    driver: Driver, scripted: Scripted, era: str
) -> None:
    server = scripted("stdio", era=era)
    client = driver.connect(server.config, reconnect=True)
    client.call("subscribeResource", uri=URI)
    run(client, ["exit", 1]).failure()
    harness.wait_for(lambda: subscriptions(server) == 2)
    run(client, UPDATE, ["reply"]).result()
    assert client.events("resourceUpdated") == [{"uri": URI}]


@each_link
def test_disconnecting_forgets_subscriptions(
    driver: Driver, scripted: Scripted, transport: str, era: str
) -> None:
    server = scripted(transport, era=era)
    client = driver.connect(server.config)
    client.call("subscribeResource", uri=URI)
    client.call("disconnect")
    client.call("connect")
    assert_usable(client)
    assert subscriptions(server) == 1
