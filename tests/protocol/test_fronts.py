"""HTTP/2, compression and cookies, with the official SDK's servers behind Node and nginx."""

from collections.abc import Iterator
from pathlib import Path

import harness
import pytest
from gateway.launch import needs_nginx
from harness import wait_for
from harness.drivers import Driver, Remote
from protocol.fronts import nginx_front, node_front
from protocol.vocabulary import STATELESS, inspect


@pytest.fixture(scope="module")
def sdk() -> Iterator[str]:
    with harness.serve_typescript_sdk("2025-11-25") as url:
        yield url


@pytest.fixture(scope="module")
def stateless_sdk() -> Iterator[str]:
    with harness.serve_typescript_sdk(STATELESS) as url:
        yield url


def echo_at_once(client: Remote, count: int) -> None:
    calls = [client.start("callTool", name="echo", arguments={"message": f"m{n}"}) for n in range(count)]
    assert [call.result()["content"][0]["text"] for call in calls] == [f"m{n}" for n in range(count)]


def seen(client: Remote, **options: object) -> tuple[str, int]:
    """The HTTP version, and how many connections the front has ever accepted."""
    headers = inspect(client, **options)["headers"]
    return headers["x-version"], int(headers["x-connections"])


def test_64_calls_share_one_connection_and_open_one_when_there_is_none(
    driver: Driver, sdk: str, tmp_path: Path
) -> None:
    with node_front(tmp_path, sdk) as config:
        client = driver.connect(config)
        echo_at_once(client, 64)
        assert seen(client, headers={"x-go-away": "now"}) == ("2.0", 1)
        echo_at_once(client, 64)
        assert seen(client) == ("2.0", 2)


@pytest.mark.parametrize(
    ("settings", "headers"), [({"http1": True}, {}), ({}, {"Host": "mcp.test"})], ids=str
)
def test_http1_serves_where_http2_is_not_offered_or_the_host_is_set(
    driver: Driver, sdk: str, tmp_path: Path, settings: dict[str, bool], headers: dict[str, str]
) -> None:
    with node_front(tmp_path, sdk, **settings) as config:
        client = driver.connect({**config, "headers": headers})
        echo_at_once(client, 16)
        assert seen(client)[0] == "1.1"


def test_answers_and_cancellations_pass_calls_that_hold_every_stream(
    driver: Driver, sdk: str, tmp_path: Path
) -> None:
    with node_front(tmp_path, sdk, streams=3) as config:
        client, watcher = driver.connect(config, handles=["elicitation"]), driver.connect({"url": sdk})

        def sleep(label: str):
            return client.start("callTool", name="sleep", arguments={"seconds": 100, "label": label})

        # With the GET stream, these two take all three.
        asking = client.start("callTool", name="elicit")
        question, first = client.request("elicitation"), sleep("first")
        wait_for(lambda: inspect(watcher)["sleeps"].get("first"))
        waiting = [sleep("later") for _ in range(5)]
        question.respond({"action": "decline"})
        assert "decline" in asking.result()["content"][0]["text"]
        first.cancel()
        wait_for(lambda: inspect(watcher)["sleeps"]["first"] == "cancelled")
        assert not any(call.done() for call in waiting)


def test_a_connection_that_has_gone_silent_costs_one_call(
    driver: Driver, stateless_sdk: str, tmp_path: Path
) -> None:
    with node_front(tmp_path, stateless_sdk) as config:
        client = driver.connect(config)
        lost = {"name": "echo", "arguments": {"message": "lost"}, "headers": {"x-go-deaf": "now"}}
        assert client.fail("callTool", **lost, timeout=2000).code == "TIMEOUT"
        assert seen(client, timeout=10_000) == ("2.0", 2)


def test_subscriptions_past_one_connections_streams_get_another(
    driver: Driver, stateless_sdk: str, tmp_path: Path
) -> None:
    with node_front(tmp_path, stateless_sdk, streams=100) as config:
        client = driver.connect(config)
        for call in [client.start("subscribeResource", uri=f"note://users/{n}") for n in range(110)]:
            call.result()
        assert seen(client) == ("2.0", 2)


def test_a_refused_stream_is_sent_again_and_in_the_end_fails_unsent(
    driver: Driver, stateless_sdk: str, tmp_path: Path
) -> None:
    with node_front(tmp_path, stateless_sdk, refuse=35) as config:
        client = driver.connect(config)
        failure = client.fail("callTool", name="echo", arguments={"message": "no"})
        assert failure.details["outcome"] == "notSent"
        assert "turned away" in failure.message
        echo_at_once(client, 1)


@pytest.mark.parametrize(("coding", "http1"), [("gzip", True), ("br", False)])
def test_a_compressed_stream_gives_each_event_as_it_comes(
    driver: Driver, sdk: str, tmp_path: Path, coding: str, http1: bool
) -> None:
    with node_front(tmp_path, sdk, coding=coding, http1=http1) as config:
        client = driver.connect(config, handles=["elicitation"], limits={"maxMessageBytes": 100_000})
        assert coding in inspect(client)["headers"]["accept-encoding"]
        # The stream cannot end before its question is answered.
        call = client.start("callTool", name="elicit")
        client.request("elicitation").respond({"action": "decline"})
        assert "decline" in call.result()["content"][0]["text"]
        client.call("callTool", name="change", arguments={"name": coding})
        client.event("toolListChanged")
        assert (
            "maxMessageBytes"
            in client.fail("callTool", name="echo", arguments={"message": "a" * 100_001}).message
        )


@needs_nginx
def test_no_call_is_lost_when_nginx_retires_connections_in_a_burst(
    driver: Driver, sdk: str, tmp_path: Path
) -> None:
    shared = "keepalive_requests 60; gzip on; gzip_types *; gzip_min_length 1;"
    with nginx_front(tmp_path, shared, f"proxy_pass {sdk.removesuffix('/mcp')};") as config:
        echo_at_once(driver.connect(config), 300)
    log = [line.split() for line in (tmp_path / "access.log").read_text().splitlines()]
    assert {protocol for _, protocol, _ in log} == {"HTTP/2.0"}
    assert sum(coding == "gzip" for *_, coding in log) > 250
    assert 5 <= len({connection for connection, *_ in log}) < 20


@needs_nginx
def test_a_load_balancer_finds_each_session_by_its_cookie(driver: Driver, sdk: str, tmp_path: Path) -> None:
    with harness.serve_typescript_sdk("2025-11-25") as other:
        one, two = (url.split("/")[2] for url in (sdk, other))
        shared = f"""
            upstream any {{ server {one}; server {two}; }}
            map $cookie_LB $node {{ {one} {one}; {two} {two}; default any; }}
        """
        location = 'proxy_pass http://$node; add_header Set-Cookie "LB=$upstream_addr; Secure" always;'
        with nginx_front(tmp_path, shared, location) as config:
            clients = [driver.connect(config) for _ in range(2)]
            servers = [{inspect(client)["pid"] for _ in range(4)} for client in clients]
    assert [len(pids) for pids in servers] == [1, 1]
    assert servers[0] != servers[1]
