"""The HTTP endpoint's guards, sessions and stopping. The server runs here, and its clients in threads."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import harness
import pytest
from hosting.wire import call, initialize, messages, opened, post, request, session, stateless, text
from indusagi_mcp import MCPError, MCPRequestContext, MCPServer, MCPServerOptions

LIST = stateless(request("tools/list"))
PING = request("ping")


async def confirm(
    _id: str, _arguments: object, _signal: object, _update: object, context: MCPRequestContext
) -> Any:
    answer = await context.elicit(
        {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}
    )
    return answer["action"]


async def nap(_id: str, arguments: dict[str, float], _signal: object, update: Callable[[str], None]) -> str:
    update("napping")
    await asyncio.sleep(arguments["seconds"])
    return "awake"


@asynccontextmanager
async def serving(http: dict[str, Any] | None = None, **options: Any) -> AsyncIterator[tuple[str, MCPServer]]:
    tools = [{"name": tool.__name__, "execute": tool} for tool in (confirm, nap)]
    async with MCPServer(MCPServerOptions(name="guarded", tools=tools, **options)) as server:
        yield await server.startHttp(**(http or {})), server


async def status(url: str, body: Any, headers: dict[str, str] | None = None, method: str = "POST") -> int:
    return (await asyncio.to_thread(post, url, body, headers, method))[0]


async def test_it_binds_loopback_and_turns_away_foreign_hosts_and_origins() -> None:
    allowed = {"allowedHosts": ["tools.example"], "allowedOrigins": ["https://app.example/"]}
    async with serving(allowed) as (url, _):
        assert url.startswith("http://127.0.0.1:")
        for extra, expected in [
            ({}, 200),
            ({"Host": "localhost:1", "Origin": "http://[::1]:2"}, 200),
            ({"Host": "tools.example:443", "Origin": "https://app.example"}, 200),
            ({"Host": "localhost.other.example"}, 403),
            ({"Origin": "https://other.example"}, 403),
            ({"Origin": "null"}, 403),
        ]:
            assert await status(url, LIST[0], LIST[1] | extra) == expected, extra
        with opened(url, None, {"Origin": "https://app.example"}, "OPTIONS") as preflight:
            assert preflight.headers["Access-Control-Allow-Origin"] == "https://app.example"


async def test_a_token_guards_every_method() -> None:
    async with serving({"token": "open-sesame"}) as (url, _):
        for given in [{}, {"Authorization": "Bearer open-sesam"}, {"Authorization": "Basic open-sesame"}]:
            assert [await status(url, None, given, method) for method in ("POST", "GET", "DELETE")] == [
                401
            ] * 3
        assert await status(url, LIST[0], LIST[1] | {"Authorization": "bearer open-sesame"}) == 200


async def test_a_connection_past_the_limit_waits_until_another_closes() -> None:
    async with serving(limits={"maxConnections": 2}) as (url, _):
        address = urlsplit(url)
        held = [(await asyncio.open_connection(address.hostname, address.port))[1] for _ in range(2)]
        third = asyncio.create_task(status(url, *LIST))
        assert not (await asyncio.wait([third], timeout=0.3))[0]
        held[0].close()
        assert await asyncio.wait_for(third, 5) == 200
        held[1].close()


async def test_unusable_options_are_named() -> None:
    async with serving() as (url, server):
        unusable: list[tuple[dict[str, Any], str]] = [
            ({"port": int(url.split(":")[2].split("/")[0])}, "cannot listen"),
            ({"port": 70000}, "port"),
            ({"path": "mcp"}, "path"),
            ({"token": ""}, "token"),
            ({"allowedOrigins": ["*"]}, "allowedOrigins"),
        ]
        for options, problem in unusable:
            with pytest.raises(MCPError, match=problem):
                await server.startHttp(**options)


async def test_bad_requests_get_their_status_and_the_server_carries_on() -> None:
    async with serving(limits={"maxMessageBytes": 1000}) as (url, _):
        known = session(url)
        for body, headers, expected in [
            (b"{", known, (400, -32700)),
            (b" " * 1001, known, (413, -32600)),
            (PING, known | {"Content-Type": "text/plain"}, (415, -32600)),
            (PING, known | {"Accept": "text/html"}, (406, -32600)),
            (PING, known | {"MCP-Protocol-Version": "1999-01-01"}, (400, -32022)),
            (PING, {}, (400, -32600)),
            (PING, {"Mcp-Session-Id": "unknown"}, (404, -32600)),
            ([PING], known, (400, -32600)),
            (LIST[0], {}, (400, -32020)),
            (request("nothing"), known, (200, -32601)),
        ]:
            code, response = post(url, body, headers)
            assert (code, response["error"]["code"]) == expected, (body, headers)
        assert post(url + "/other", PING, known)[0] == 404
        assert post(url, None, {}, "GET")[0] == 405
        assert post(url, PING, known) == (200, {"jsonrpc": "2.0", "id": 1, "result": {}})
        assert len(post(url, [PING, request("ping", id=2)], session(url, "2025-03-26"))[1]) == 2


async def test_sessions_are_bounded_and_only_an_idle_one_makes_room() -> None:
    async with serving(limits={"maxSessions": 2}) as (url, server):
        busy, idle = session(url), session(url)
        with opened(url, None, busy, "GET") as stream:
            newest = session(url)
            assert post(url, PING, idle)[0] == 404
            with opened(url, None, newest, "GET"):
                code, refusal = post(url, initialize())
            assert code == 503 and "maxSessions" in refusal["error"]["message"]
            assert server.removeTool("nap")
            assert next(messages(stream))["method"] == "notifications/tools/list_changed"


async def test_an_idle_session_expires_and_one_with_a_stream_does_not() -> None:
    async with serving(limits={"sessionTimeout": 1000}) as (url, _):
        listening = session(url)
        with opened(url, None, listening, "GET"):
            idle = session(url)

            def has_expired() -> bool:
                time.sleep(1.5)
                return post(url, PING, idle)[0] == 404

            harness.wait_for(has_expired, "the session to expire")
            assert post(url, PING, listening)[0] == 200


async def test_calls_in_flight_are_bounded() -> None:
    def client(url: str) -> None:
        with opened(url, *stateless(call("nap", {"seconds": 600}))):
            code, refusal = post(url, *LIST)
            assert code == 503 and "maxCalls" in refusal["error"]["message"]
        harness.wait_for(lambda: post(url, *LIST)[0] == 200, "the place to be free")

    async with serving(limits={"maxCalls": 1}) as (url, _):
        await asyncio.to_thread(client, url)


async def test_stop_lets_a_short_call_finish_and_ends_a_long_one() -> None:
    loop = asyncio.get_running_loop()

    def client(url: str, server: MCPServer) -> None:
        with (
            opened(url, *stateless(call("nap", {"seconds": 600}))) as long,
            opened(url, call("nap", {"seconds": 0.5}), session(url)) as short,
        ):
            stopping = asyncio.run_coroutine_threadsafe(server.stop(), loop)
            assert text([*messages(short)][-1]) == "awake"
            assert "stopped" in [*messages(long)][-1]["error"]["message"]
            stopping.result(60)
        with pytest.raises(ConnectionRefusedError):
            post(url, *LIST)

    async with serving(limits={"stopTimeout": 3000}) as (url, server):
        await asyncio.to_thread(client, url, server)


async def test_only_a_replica_with_the_key_continues_a_round_trip() -> None:
    key = "k" * 32
    async with (
        serving(stateKey=key) as (first, _),
        serving(stateKey=key) as (replica, _),
        serving() as (other, _),
    ):
        asked = (await asyncio.to_thread(post, first, *stateless(call("confirm"))))[1]["result"]
        answers = {key: {"action": "decline"} for key in asked["inputRequests"]}
        retry = stateless(call("confirm"), inputResponses=answers, requestState=asked["requestState"])
        assert text((await asyncio.to_thread(post, replica, *retry))[1]) == "decline"
        assert (await asyncio.to_thread(post, other, *retry))[1]["error"]["code"] == -32602


def test_hanging_up_cancels_a_stateless_call_but_not_a_sessions(host_url: str) -> None:
    def cancelled() -> str:
        return text(post(host_url, *stateless(call("cancelled")))[1])

    known = session(host_url)
    with opened(host_url, *stateless(call("wait"))):
        assert cancelled() == "0"
    harness.wait_for(lambda: cancelled() == "1", "the stateless call's signal")
    with opened(host_url, call("wait"), known):
        pass
    assert "still running" in post(host_url, call("wait"), known)[1]["error"]["message"]
    assert post(host_url, None, known, "DELETE")[0] == 200
    harness.wait_for(lambda: cancelled() == "2", "the end of the session to cancel its call")
