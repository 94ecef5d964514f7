"""Hosted servers with `auth` and `users`, behind a real identity provider."""

import json
import sys
from pathlib import Path

import harness
import pytest
from harness.issuer import serve_issuer
from hosting.wire import call, opened, post, stateless, text
from indusagi_mcp import MCPClient, MCPError, MCPRequestContext, MCPServer, MCPServerOptions

HOSTS = Path(__file__).parent / "hosts"
COMMANDS = {
    "c": lambda folder: [harness.compile_c(HOSTS / "users.c", folder)],
    "hono": lambda _: ["node", HOSTS / "users.mjs"],
    "starlette": lambda _: [sys.executable, HOSTS / "users.py"],
}


@pytest.fixture(scope="module")
def issuer():
    with serve_issuer() as issuer:
        yield issuer


def bearing(token):
    message, headers = stateless(call("who"))
    return message, {**headers, "Authorization": f"Bearer {token}"}


@pytest.mark.parametrize("host", COMMANDS)
async def test_a_tool_learns_who_has_signed_in(host, issuer, tmp_path):
    port = harness.free_port()
    auth = {"issuer": issuer.url, "audience": f"http://127.0.0.1:{port}/mcp", "scopes": ["read"]}
    options = {"name": host, "auth": auth, "users": {"cron": {"token": "tick"}}}
    with harness.listening(
        [*COMMANDS[host](tmp_path), json.dumps(options), json.dumps({"port": port})]
    ) as url:
        async with issuer.our_client(url, "ann") as client:
            ours = (await client.callTool("who", {})).content[0]["text"]
        async with issuer.official_client(url, "bob", "legacy") as client:
            theirs = (await client.call_tool("who")).content[0].text
        named = text(post(url, *bearing("tick"))[1])
        assert post(url, *bearing(issuer.token("https://other.test/mcp")))[0] == 401
        assert post(url, *bearing(issuer.token(url, "write")))[0] == 403
    assert [json.loads(said)["user"] for said in (ours, theirs, named)] == [
        {"name": "ann", "scopes": ["read"]},
        {"name": "bob", "scopes": ["read"]},
        {"name": "cron", "scopes": []},
    ]


def who(context: MCPRequestContext) -> str:
    return f"{context.user.name} {'authorization' in context.headers}"


async def test_keys_rotate_without_a_restart_and_outlive_their_issuer():
    async def asked(token):
        config = {"url": url, "headers": {"Authorization": f"Bearer {token}"}}
        async with MCPClient({"name": "guarded", "config": config}) as client:
            return (await client.callTool("who", {})).content[0]["text"]

    with serve_issuer() as issuer:
        server = MCPServer(MCPServerOptions("guarded", auth={"issuer": issuer.url, "audience": "urn:tools"}))
        server.tool(who)
        url = await server.startHttp()
        assert await asked(issuer.token("urn:tools")) == "robot False"
        assert issuer.rotate() == 1
        assert await asked(issuer.token("urn:tools")) == "robot False"
        unused = issuer.token("urn:tools")
        assert issuer.rotate() == 2
        unknown = issuer.token("urn:tools")
    async with server:
        assert await asked(unused) == "robot False"
        with opened(url, *bearing(unknown)) as refused:
            place = url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp")
            assert (
                refused.status == 401
                and f'resource_metadata="{place}"' in refused.headers["WWW-Authenticate"]
            )
        assert post(place, None, method="GET")[1]["resource"] == url


async def test_options_that_cannot_work_together_are_refused():
    server = MCPServer(MCPServerOptions("s", auth={"issuer": "https://login.test", "audience": "tools"}))
    with pytest.raises(MCPError, match=r"set auth\.resource"):
        server.asgi()
    with pytest.raises(MCPError, match="give it a name in users"):
        await server.startHttp(token="shared")
    with pytest.raises(MCPError, match="given together"):
        await server.startHttp(tlsKey=Path("key.pem"))
    assert "s3cret" not in repr(MCPServerOptions("s", users={"ann": {"token": "s3cret"}}))
