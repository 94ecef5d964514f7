"""Sessions, streams, redirects and whatever stands between a client and an HTTP server."""

import shutil
import time

import harness
import pytest
from faults.calls import REPLY_END, REPLY_START, echoes, headers_of, marks, requests, run, text
from faults.faulty import on
from harness import free_port, wait_for
from harness.drivers import Driver

NO_GET = on("GET", ["http", 405])
PRIMING = ["write", "id: e1\nretry: 10\ndata:\n\n"]
REPLY = REPLY_START + "ok" + REPLY_END


def test_a_forgotten_session_is_renewed_once_for_all_callers(every_host, faulty):
    server = faulty("http", NO_GET)
    client = every_host.connect(server.config)
    client.call("subscribeResource", uri="test://note")
    run(client, ["forget"], ["reply"]).result()
    for call in [run(client, ["mark", number], ["reply"]) for number in range(8)]:
        call.result()
    assert sorted(marks(server)) == list(range(8))
    assert len(server.received("initialize")) == 2
    client.event("stateChanged", {"sessionRenewed": True})
    wait_for(lambda: len(server.received("resources/subscribe")) == 2)
    client.call("disconnect")


def test_a_server_that_forgets_every_session_gets_one_retry(host, faulty):
    server = faulty("http", NO_GET, on("tools/call", ["http", 404]))
    assert run(host.connect(server.config)).failure().code == "SESSION_ERROR"
    assert len(server.received("tools/call")) == 2


def test_a_restarted_http_server_is_unreachable_and_then_usable(host, faulty):
    port = free_port()
    server = faulty("http", NO_GET, port=port)
    client = host.connect(server.config)
    server.close()
    wait_for(lambda: run(client).failure().details["outcome"] == "notSent")
    faulty("http", port=port)
    assert echoes(client)


@pytest.mark.parametrize(
    "answer",
    [
        ["http", 400],
        ["http", 404],
        ["http", 405],
        ["http", 406],
        ["http", 500],
        ["http", 200, "<html>"],
        ["hang"],
    ],
    ids=str,
)
def test_a_refused_get_is_not_fatal_and_is_not_asked_again(host, faulty, answer):
    server = faulty("http", on("GET", answer))
    client = host.connect(server.config)
    wait_for(lambda: requests(server, "GET"))
    time.sleep(0.3)
    assert echoes(client)
    assert len(requests(server, "GET")) == len(server.received("initialize")) == 1


def test_a_get_stream_that_keeps_ending_is_reopened_ever_more_slowly(host, faulty):
    server = faulty("http", on("GET", ["write", "retry: 0\n\n"]))
    host.connect(server.config)
    wait_for(lambda: len(requests(server, "GET")) >= 5)
    fourth, fifth = requests(server, "GET")[3:5]
    assert fifth["time"] - fourth["time"] >= 0.39


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([["http", 500, "database is down"]], "500 Internal Server Error: database is down"),
        ([["http", 429, "slow down"]], "429 Too Many Requests: slow down"),
        ([["http", 400, "bad"]], "400 Bad Request: bad"),
        ([["http", 200, "<h1>Sign in</h1>", {"Content-Type": "text/html"}]], "text/html"),
        ([["http", 202]], "202"),
        ([["progress", 1]], "ended without a reply"),
        ([["write", "data: ", REPLY_START], ["drop"]], "lost the connection"),
        ([["drop"]], "lost the connection"),
    ],
    ids=["500", "429", "400", "a web page", "202", "no reply", "cut short", "dropped"],
)
def test_a_post_with_no_reply_fails_now_runs_once_and_keeps_the_session(host, faulty, steps, said):
    server = faulty("http")
    client = host.connect(server.config, reconnect=True)
    failure = run(client, *steps).failure()
    assert failure.code == "TRANSPORT_ERROR" and said in failure.message
    assert len(server.received("tools/call")) == 1
    assert echoes(client) and len(server.received("initialize")) == 1


def test_a_broken_reply_stream_with_an_event_id_is_resumed_not_repeated(host, faulty):
    server = faulty("http", on("GET", ["stream"], ["text", "resumed"], where={"last-event-id": "e1"}))
    assert text(run(host.connect(server.config), PRIMING, ["drop"])) == "resumed"
    assert len(server.received("tools/call")) == 1


@pytest.mark.parametrize("answer", [["http", 404], ["http", 503], ["stream"]], ids=str)
def test_a_stream_that_cannot_be_resumed_has_an_unknown_outcome(host, faulty, answer):
    server = faulty("http", on("GET", answer, where={"last-event-id": "e1"}))
    assert run(host.connect(server.config), PRIMING).failure().details["outcome"] == "unknown"
    assert len(server.received("tools/call")) == 1


@pytest.mark.parametrize(
    "answer", [[204], [200], [200, "null", {"Content-Type": "application/json"}]], ids=str
)
def test_any_success_status_accepts_a_notification(host, faulty, answer):
    assert echoes(host.connect(faulty("http", on("notifications/initialized", ["http", *answer])).config))


@pytest.mark.parametrize(
    "stream",
    [
        f"id: 1\ndata:\n\n: keep-alive\n\ndata: {REPLY}\n\n",
        f"\ufeffevent: message\r\ndata:{REPLY}\r\n\r\n",
        f"event: other\rdata: ignored\r\rdata: {REPLY}\r\r",
        "data: " + REPLY.replace(',"result"', ',\ndata: "result"') + "\n\n",
        f"data: {REPLY}",
    ],
    ids=["priming", "BOM and CRLF", "CR", "several lines", "no terminator"],
)
def test_every_spelling_of_an_event_is_read_a_byte_at_a_time(host, faulty, stream):
    assert text(run(host.connect(faulty("http").config), ["trickle", stream])) == "ok"


def test_a_quiet_legacy_stream_outlasts_every_timeout(host, faulty):
    server = faulty("sse")
    client = host.connect(server.config, timeout=200, connectTimeout=60_000)
    time.sleep(4.5)
    assert text(run(client, ["text", "still here"], timeout=60_000)) == "still here"
    assert len(requests(server, "GET")) == 1


def test_a_new_legacy_stream_gets_a_new_handshake(host, faulty):
    server = faulty("sse")
    client = host.connect(server.config | {"transport": "sse"}, reconnect=True)
    assert run(client, ["cut"]).failure().details["outcome"] == "unknown"
    assert echoes(client)
    assert server.methods() == ["initialize", "notifications/initialized", "tools/call"] * 2


@pytest.mark.parametrize(
    ("event", "said"),
    [
        (": hello\n\n", 'set transport to "http"'),
        ("event: endpoint\ndata: /unprefixed?session=x\n\n", "path prefix"),
        ("event: endpoint\ndata: OTHER\n\n", "another origin"),
    ],
    ids=["none", "unprefixed", "another origin"],
)
def test_a_missing_or_unusable_endpoint_event_is_explained(host, faulty, event, said):
    other = faulty("http")
    server = faulty("sse", on("GET", ["write", event.replace("OTHER", other.url)], ["hang"]))
    failure = host.client(name="old", config=server.config | {"transport": "sse"}).fail("connect")
    assert failure.code == "CONNECTION_FAILED" and said in failure.message
    assert not other.received()


@pytest.mark.parametrize("path", ["/mcp", "/mcp/", "/a%2Fb?key=1"])
def test_the_url_is_used_as_written(host, faulty, path):
    server = faulty("http")
    host.connect({"url": server.url.removesuffix("/mcp") + path}).call("disconnect")
    assert {event["path"] for event in server.events("message", "request")} == {path}


@pytest.mark.parametrize("status", [307, 308])
def test_a_redirect_within_the_origin_keeps_the_headers_and_body(host, faulty, status):
    server = faulty("http", on("POST", ["http", status, "", {"Location": "/mcp/"}], where={"path": "/mcp"}))
    assert echoes(host.connect(server.config | {"headers": {"X-Api-Key": "key"}}))
    assert server.events("message")[-1]["path"] == "/mcp/"
    assert headers_of(server, "tools/call")[-1]["x-api-key"] == "key"


@pytest.mark.parametrize(
    ("status", "location", "said"),
    [
        (307, None, "another origin"),
        (302, "/elsewhere", "drop the request's body"),
        (307, "/mcp", "5 redirects"),
    ],
)
def test_other_redirects_are_refused_by_name(host, faulty, status, location, said):
    other = faulty("http")
    server = faulty("http", on("POST", ["http", status, "", {"Location": location or other.url}]))
    config = server.config | {"headers": {"X-Api-Key": "key"}}
    assert said in host.client(name="moved", config=config).fail("connect").message
    assert not other.events("message", "request")


def test_proxy_variables_are_honoured_except_for_loopback(faulty):
    proxy, direct = faulty("http"), faulty("http")
    cleared = dict.fromkeys(["NO_PROXY", "no_proxy", "ALL_PROXY", "all_proxy", "http_proxy"])
    with Driver("c", env=cleared | {"HTTP_PROXY": proxy.url.removesuffix("/mcp")}) as driver:
        assert echoes(driver.connect(direct.config))
        assert not proxy.received()
        # No loopback address, yet a request that missed the proxy would still reach only our own server.
        remote = direct.url.replace("127.0.0.1", "0.0.0.0")
        assert echoes(driver.connect({"url": remote}))
    assert proxy.events("message")[0]["path"] == remote


def test_every_request_names_its_user_agent(host, faulty):
    server = faulty("http")
    client = host.connect(server.config)
    wait_for(lambda: marks(server))
    client.call("disconnect")
    agents = {
        (event["verb"], event["headers"]["user-agent"].split("/")[0])
        for event in server.events("message", "request")
    }
    assert agents == {(verb, "indusagi-mcp") for verb in ("POST", "GET", "DELETE")}


def certificate(path):
    """A self-signed certificate for loopback, in one file with its key."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "-"]
    uses = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"]
    path.write_text(harness.run(["openssl", "req", "-x509", *key, *uses, "-subj", f"/CN={path.stem}"]).stdout)
    return str(path)


def test_an_extra_ca_adds_to_the_systems_roots_which_are_read_at_first_need(faulty, tmp_path):
    public, company, roots = (
        certificate(tmp_path / "public.pem"),
        certificate(tmp_path / "company.pem"),
        tmp_path / "roots",
    )
    outside, inside = faulty("http", certificate=public), faulty("http", certificate=company)
    with Driver("c", env={"SSL_CERT_FILE": str(roots), "SSL_CERT_DIR": None}) as driver:
        assert echoes(driver.connect(faulty("http").config))
        shutil.copy(public, roots)
        assert "certificate" in driver.client(name="untrusted", config=inside.config).fail("connect").message
        for server in (inside, outside):
            assert echoes(driver.connect(server.config | {"caFile": company}))


def test_a_redirect_from_https_to_http_is_refused(host, faulty, tmp_path):
    pem, port = certificate(tmp_path / "own.pem"), free_port()
    downgrade = on("POST", ["http", 307, "", {"Location": f"http://127.0.0.1:{port}/mcp"}])
    config = faulty("http", downgrade, certificate=pem, port=port).config | {"caFile": pem}
    assert "refused a redirect" in host.client(name="down", config=config).fail("connect").message


def test_disconnect_does_not_wait_for_a_server_that_ignores_delete(host, faulty):
    server = faulty("http", on("DELETE", ["hang"]))
    client = host.connect(server.config)
    call = run(client, ["hang"])
    wait_for(lambda: server.received("tools/call"))
    client.call("disconnect")
    assert (call.failure().code, call.failure().details["outcome"]) == ("NOT_CONNECTED", "unknown")
    wait_for(lambda: {event["verb"] for event in server.events("hangup")} >= {"POST", "DELETE"})
