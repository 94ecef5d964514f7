"""`server.asgi()` in FastAPI under uvicorn and `server.fetch` in Hono, over real sockets."""

import asyncio
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import mcp
import pytest
from hosting.wire import call, initialize, messages, opened, post, request, session, stateless, text
from indusagi_mcp import MCPServer

HOSTS = Path(__file__).parent / "hosts"
COMMANDS = {"fastapi": [sys.executable, HOSTS / "mounted.py"], "hono": ["node", HOSTS / "mounted.mjs"]}


@pytest.fixture(scope="module", params=COMMANDS)
def url(request):
    with harness.listening(COMMANDS[request.param]) as url:
        yield url


def cancelled(url):
    return text(post(url, *stateless(call("cancelled")))[1]).split()


def test_each_call_sees_its_own_headers_and_its_middlewares_context(url):
    shared = session(url)

    def whoami(number):
        message, headers = stateless(call("whoami")) if number % 2 else (call("whoami", id=number), shared)
        return text(post(url, message, {**headers, "X-User": f"zoë{number}"})[1])

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(whoami, range(16))) == [f"zoë{n} ZOË{n}" for n in range(16)]


def test_progress_arrives_while_the_call_runs_and_hanging_up_cancels_it(url):
    with opened(url, *stateless(call("wait", {"label": "streaming"}))) as response:
        assert next(messages(response))["method"] == "notifications/progress"
        assert "streaming" not in cancelled(url)
    harness.wait_for(lambda: "streaming" in cancelled(url), "the cancellation")


async def test_hanging_up_before_the_response_has_begun_cancels_the_call(url):
    message, headers = stateless(request("tools/call", {"name": "wait", "arguments": {"label": "silent"}}))
    body, address = json.dumps(message), url.split("/")[2]
    headers |= {"Host": address, "Content-Type": "application/json", "Content-Length": len(body)}
    _, writer = await asyncio.open_connection(*address.split(":"))
    lines = ["POST /mcp HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", body]
    writer.write("\r\n".join(lines).encode())
    # By the time that later calls have been answered, this one has started.
    assert all("silent" not in cancelled(url) for _ in range(3))
    writer.close()
    await harness.eventually(lambda: "silent" in cancelled(url), "the cancellation")


def test_a_sessions_call_outlasts_a_hang_up_until_it_is_cancelled(url):
    headers = session(url)
    with opened(url, call("wait", {"label": "dropped"}, id=7), headers) as response:
        next(messages(response))
    # A later hang-up has been noticed, so this one has too.
    with opened(url, *stateless(call("wait", {"label": "later"}))) as response:
        next(messages(response))
    harness.wait_for(lambda: "later" in cancelled(url), "the later cancellation")
    assert "dropped" not in cancelled(url)
    post(url, {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}, headers)
    harness.wait_for(lambda: "dropped" in cancelled(url), "the cancellation")


def test_ending_a_session_cancels_its_call(url):
    headers = session(url)
    with opened(url, call("wait", {"label": "session"}), headers) as response:
        next(messages(response))
        assert post(url, None, headers, "DELETE")[0] == 200
    harness.wait_for(lambda: "session" in cancelled(url), "the cancellation")
    assert post(url, call("cancelled"), headers)[0] == 404


def test_the_engines_checks_and_limits_apply(url):
    assert post(url, initialize(), {"Host": "evil.example"})[0] == 403
    assert post(url, initialize(), {"Origin": "https://evil.example"})[0] == 403
    assert post(url, None, method="GET")[0] == 405
    status, refusal = post(url, b'"' + b"x" * 100_000 + b'"')
    assert status == 413 and "maxMessageBytes" in refusal["error"]["message"]
    status, refusal = post(url, b"{\xff")
    assert (status, refusal["error"]["code"]) == (400, -32700)


def test_a_token_replaces_the_check_of_the_host(url):
    guarded, token = url.replace("/mcp", "/guarded/"), {"Authorization": "Bearer sesame"}
    assert post(guarded, initialize())[0] == 401
    assert post(guarded, initialize(), {**token, "Host": "mcp.example"})[0] == 200
    with opened(guarded, None, {"Origin": "https://app.example"}, "OPTIONS") as response:
        assert (response.status, response.headers["Access-Control-Allow-Origin"]) == (
            204,
            "https://app.example",
        )


async def test_the_official_client_lists_the_tools(url):
    async with mcp.Client(url) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["whoami", "wait", "cancelled"]


def test_the_application_outlives_its_lifespan_and_its_loop():
    from starlette.testclient import TestClient

    server = MCPServer("own")
    server.tool("one")(lambda: "1")
    app = server.asgi(allowedHosts=["*"])
    message, headers = stateless(call("one"))
    for _ in range(2):
        with TestClient(app) as client:
            assert text(client.post("/", json=message, headers=headers).json()) == "1"
            began = client.post("/", json=initialize()).headers["Mcp-Session-Id"]
        assert (
            TestClient(app).post("/", json=call("one"), headers={"Mcp-Session-Id": began}).status_code == 404
        )
