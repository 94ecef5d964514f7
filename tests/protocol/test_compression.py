"""Compressed replies that a test makes itself: zstd, which Node 20 lacks, and all that are faulty."""

import gzip
import json
from collections.abc import Callable

import pytest
import zstandard
from faults.faulty import Faulty
from harness.drivers import Call, Driver, Remote
from oauth.clients import Person, connected, granted, refusal
from oauth.provider import Provider
from protocol.vocabulary import Scripted, assert_usable, run

CODINGS = {"gzip": gzip.compress, "zstd": zstandard.compress}


def answer_with(client: Remote, coding: str, body: bytes, kind: str = "application/json") -> Call:
    text = {"hex": body.hex()}
    return run(client, ["header", "Content-Encoding", coding], ["stream", kind], ["write", text])


def next_reply(client: Remote, server: Faulty, text: str) -> bytes:
    assert_usable(client)
    result = {"content": [{"type": "text", "text": text}]}
    return json.dumps({"jsonrpc": "2.0", "id": server.received()[-1]["id"] + 1, "result": result}).encode()


@pytest.mark.parametrize("coding", CODINGS)
def test_the_limit_applies_to_what_a_reply_expands_to(
    driver: Driver, scripted: Scripted, coding: str
) -> None:
    server, compress = scripted("http"), CODINGS[coding]
    client = driver.connect(server.config, limits={"maxMessageBytes": 200_000})
    fits = compress(next_reply(client, server, "a" * 199_000))
    assert answer_with(client, coding, fits).result()["content"][0]["text"] == "a" * 199_000
    for kind in ("application/json", "text/event-stream"):
        bomb = compress(b"data: ") + compress(b"a" * 2**20) * 100
        assert answer_with(client, coding, bomb, kind).failure().details["limit"] == "maxMessageBytes"
    assert_usable(client)


def test_a_stream_that_expands_to_nothing_for_ever_still_times_out(
    driver: Driver, scripted: Scripted
) -> None:
    client = driver.connect(scripted("http").config)
    comments = {"hex": zstandard.compress((b":" * 1000 + b"\n") * 10_000).hex()}
    steps = [["header", "Content-Encoding", "zstd"], ["write", [comments, 10_000]]]
    assert run(client, *steps, timeout=200).failure().code == "TIMEOUT"
    assert_usable(client)


@pytest.mark.parametrize(
    ("coding", "spoil", "said"),
    [
        ("gzip", lambda body: gzip.compress(body)[:-3], "gzip data is damaged"),
        ("br", lambda body: body, "Brotli data is damaged"),
        ("compress", lambda body: body, "compressed with compress"),
    ],
)
def test_a_reply_that_cannot_be_expanded_fails_alone_and_says_why(
    driver: Driver, scripted: Scripted, coding: str, spoil: Callable[[bytes], bytes], said: str
) -> None:
    server = scripted("http")
    client = driver.connect(server.config)
    failure = answer_with(client, coding, spoil(next_reply(client, server, "hi"))).failure()
    assert said in failure.message
    assert failure.details["outcome"] == "unknown"
    assert_usable(client)


def test_an_errors_body_is_expanded_too(driver: Driver, scripted: Scripted) -> None:
    body = {"hex": gzip.compress(b"the database is down").hex()}
    failure = run(
        driver.connect(scripted("http").config), ["http", 503, [body, 1], {"Content-Encoding": "gzip"}]
    ).failure()
    assert "the database is down" in failure.message


async def test_a_token_endpoint_may_compress_within_its_limit() -> None:
    with Provider() as provider:

        def compress_replies(padding: int) -> None:
            def token(seen):
                status, headers, body = provider._token(seen)
                text = json.dumps(body) + " " * padding
                return status, headers | {"Content-Encoding": "gzip"}, gzip.compress(text.encode())

            provider.faults["/token"] = token

        compress_replies(0)
        async with connected(provider.url, onSignIn=Person()) as client:
            assert await granted(client) == "read"
        compress_replies(2**20)
        assert "more than 1048576 bytes" in str(await refusal(provider.url, onSignIn=Person()))
