"""Whose cookies go where. Rust tests cover their attributes and limits."""

from faults.faulty import on
from harness import wait_for
from harness.drivers import Driver
from protocol.vocabulary import Scripted, assert_usable, each_era, headers_of, run


def sets(cookie: str) -> list[object]:
    return ["header", "Set-Cookie", cookie]


@each_era
def test_a_cookie_goes_with_every_request_until_the_connection_ends(
    driver: Driver, scripted: Scripted, era: str
) -> None:
    opening = "initialize" if era == "handshake" else "server/discover"
    server, other = (
        scripted("http", on(opening, sets("LB=node1"), ["reply"], times=1), era=era),
        scripted("http"),
    )
    client = driver.connect({**server.config, "headers": {"Cookie": "mine=1"}})
    assert_usable(client)
    assert_usable(driver.connect(other.config))
    assert_usable(second := driver.connect(server.config))
    second.call("disconnect")
    client.call("disconnect")
    first = [entry for entry in server.events("message", "request") if "cookie" in entry["headers"]]
    cookies = [entry["headers"]["cookie"] for entry in first]
    opened = 2 if era == "handshake" else 1
    assert cookies == ["mine=1"] * opened + ["mine=1; LB=node1"] * (len(first) - opened)
    assert era == "stateless" or {entry["verb"] for entry in first} == {"POST", "GET", "DELETE"}
    client.call("connect")
    assert_usable(client)
    sent = [headers.get("cookie") for headers in headers_of(server, "tools/call")]
    assert sent == ["mine=1; LB=node1", None, "mine=1"]
    assert not any("cookie" in entry["headers"] for entry in other.events("message"))


def test_the_stream_of_legacy_sse_sets_cookies_for_its_posts(driver: Driver, scripted: Scripted) -> None:
    server = scripted("sse", on("GET", sets("LB=node1"), ["reply"]))
    assert_usable(driver.connect({**server.config, "transport": "sse"}))
    assert {entry["headers"]["cookie"] for entry in server.events("message")} == {"LB=node1"}


def test_a_renewed_session_starts_without_the_lost_ones_cookies(driver: Driver, scripted: Scripted) -> None:
    first, later = (["initialize", sets(cookie), ["reply"]] for cookie in ("old=1", "new=1"))
    server = scripted("http", on(*first, times=1), on(*later))
    client = driver.connect(server.config)
    wait_for(lambda: server.events("mark"))
    run(client, ["forget"], ["reply"]).result()
    assert_usable(client)
    assert [headers.get("cookie") for headers in headers_of(server, "initialize")] == [None, None]
    assert [headers["cookie"] for headers in headers_of(server, "tools/call")] == ["old=1", "old=1", "new=1"]


def test_a_cookie_set_for_one_user_does_not_go_out_for_another(driver: Driver, scripted: Scripted) -> None:
    server = scripted("http")
    client = driver.connect(server.config)
    run(client, sets("LB=node1"), ["reply"]).result()
    run(client, sets("user=ada"), ["reply"], headers={"X-Api-Key": "ada"}).result()
    run(client, ["reply"], headers={"X-Api-Key": "alan"}).result()
    assert [headers.get("cookie") for headers in headers_of(server, "tools/call")] == [
        None,
        "LB=node1",
        "LB=node1",
    ]
