"""Each way to sign in and out, at oidc-provider."""

import asyncio
import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import harness
import pytest
from cli.command import Command
from gateway.launch import needs_nginx
from harness.drivers import Driver
from harness.issuer import Issuer, serve_issuer
from indusagi_mcp import (
    HttpServerConfig,
    MCPClient,
    MCPClientOptions,
    MCPError,
    MCPSignInRequest,
    MCPSignOut,
    sync,
)
from oauth.clients import connected, granted, login_file, refusal
from oauth.resource import Resource
from protocol.fronts import nginx_front

DEVICE = {"grant": "device_code"}


@pytest.fixture(scope="module")
def issuer() -> Iterator[Issuer]:
    with serve_issuer() as issuer:
        yield issuer


@pytest.fixture
def server(issuer: Issuer) -> Iterator[Resource]:
    with Resource(issuer.url) as server:
        yield server


def at_browser(issuer: Issuer) -> Any:
    return lambda request: issuer.browse(request.url, "ann")


def on_phone(issuer: Issuer, button: str = "confirm") -> Any:
    def enter(request: MCPSignInRequest) -> None:
        assert request.userCode and request.redirectUri == ""
        issuer.enter_code(request.url, request.userCode, "ann", button)

    return enter


async def test_a_step_up_gets_more_than_the_first_client_was_registered_for(
    issuer: Issuer, server: Resource
) -> None:
    async with connected(server.url, onSignIn=at_browser(issuer)) as client:
        assert await granted(client, "write") == "read write"


def test_the_device_flow_signs_in_and_its_login_is_refreshed(issuer: Issuer, server: Resource) -> None:
    options = MCPClientOptions(
        "remote", HttpServerConfig(server.url), oauth=DEVICE, onSignIn=on_phone(issuer)
    )
    with sync.MCPClient(options) as client:
        server.expire()
        assert client.callTool("echo").content[0]["text"] == "read"
    assert {claims["sub"] for claims in server.holders} == {"ann"}
    assert [len({claims[name] for claims in server.holders}) for name in ("jti", "client_id")] == [2, 1]


async def test_the_device_flow_ends_when_anyone_says_no_or_nobody_comes(
    issuer: Issuer, server: Resource
) -> None:
    denied, declined, late = await asyncio.gather(
        refusal(server.url, oauth=DEVICE, onSignIn=on_phone(issuer, "abort")),
        refusal(server.url, oauth=DEVICE, onSignIn=lambda _: False),
        refusal(server.url, oauth=DEVICE | {"signInTimeout": 1200}, onSignIn=lambda _: None),
    )
    assert denied.details["oauthError"] == "access_denied"
    assert "declined" in str(declined) and "signInTimeout" in str(late)


def test_node_and_c_are_given_the_code(issuer: Issuer, server: Resource) -> None:
    program = """
        import { MCPClient } from "indusagi-mcp";
        const onSignIn = ({ url, userCode }) => console.log(url, userCode);
        const config = { url: process.argv[1] };
        const client = new MCPClient({ name: "remote", config, oauth: { grant: "device_code" }, onSignIn });
        await client.connect();
        await client.disconnect();
    """
    command = ["node", "--input-type=module", "-e", program, server.url]
    with (
        harness.running(command, cwd=harness.ROOT, stdout=subprocess.PIPE, text=True) as node,
        Driver("c") as c,
    ):
        client = c.client(name="remote", config={"url": server.url}, oauth=DEVICE, handles=["signIn"])
        connecting = client.start("connect")
        asked = client.request("signIn")
        issuer.enter_code(asked.params["url"], asked.params["userCode"], "cy")
        issuer.enter_code(*node.stdout.readline().split(), "nora")
        # Polling does not wait for the handler.
        asked.wait_until_withdrawn()
        connecting.result()
        assert node.wait(60) == 0
    assert {claims["sub"] for claims in server.holders} == {"cy", "nora"}


def test_the_command_signs_in_with_a_code_and_logout_ends_a_copy_of_the_login(
    issuer: Issuer, server: Resource, tmp_path: Path
) -> None:
    mcp = Command(tmp_path)
    mcp.configure(remote={"url": server.url})
    command = [harness.COMMAND, "login", server.url, "--device"]
    with harness.running(command, env=mcp.variables(), stderr=subprocess.PIPE, text=True) as login:
        said = "".join(login.stderr.readline() for _ in range(5))
        issuer.enter_code(*re.search(r"(http://\S+).*shows it: (\S+)", said, re.DOTALL).groups(), "ann")
        assert login.wait(60) == 0
    assert "echo" in mcp("tools", "remote").stdout

    (file,) = tmp_path.rglob("oauth/*.json")
    copy = file.read_text()
    assert mcp.json("logout", "remote") == {"server": "remote", "removed": True, "revoked": True}
    assert not file.exists()
    file.write_text(copy)
    server.expire()
    assert "indusagi-mcp login" in mcp("tools", "remote", status=1).stderr


@pytest.mark.parametrize("store", ["memory", "file", "own"])
async def test_a_program_signs_out_of_any_store_and_is_asked_again(
    issuer: Issuer, server: Resource, tmp_path: Path, store: str
) -> None:
    values: dict[str, str] = {}
    options = {
        "memory": {},
        "file": {"oauth": {"storeDir": str(tmp_path)}},
        "own": {"tokenStore": SimpleNamespace(get=values.get, set=values.__setitem__)},
    }[store]
    async with connected(server.url, onSignIn=at_browser(issuer), **options) as client:
        copy = dict(values)
        assert await client.signOut() == MCPSignOut(removed=True, revoked=True)
        assert not client.connected and not any(values.values()) and not list(tmp_path.glob("*.json"))
        assert await client.signOut() == MCPSignOut(removed=False)
        await client.connect()
    assert len({claims["client_id"] for claims in server.holders}) == 2
    if store == "own":
        values.update(copy)
        server.expire()
        assert (await refusal(server.url, **options)).details["signInRequired"]


@pytest.mark.parametrize("language", ["node", "c"])
def test_node_and_c_sign_out(issuer: Issuer, server: Resource, tmp_path: Path, language: str) -> None:
    options = {"name": "remote", "config": {"url": server.url}, "oauth": {"storeDir": str(tmp_path)}}
    with sync.MCPClient(options | {"onSignIn": at_browser(issuer)}), Driver(language) as driver:
        client = driver.client(**options)
        assert client.call("signOut") == {"removed": True, "revoked": True}
        assert client.fail("connect").details["signInRequired"]


@needs_nginx
async def test_queued_calls_share_http2_through_a_new_nonce_and_a_refresh(
    issuer: Issuer, server: Resource, tmp_path: Path
) -> None:
    with nginx_front(tmp_path, "gzip on; gzip_types *;", f"proxy_pass {server.origin};") as config:
        server.url = server.resource_metadata["resource"] = config["url"]
        server.scheme = "DPoP"
        options = {"config": config, "limits": {"maxConnections": 8}, "onSignIn": at_browser(issuer)}
        async with MCPClient({"name": "remote", **options}) as client:
            calls = [asyncio.create_task(granted(client)) for _ in range(100)]
            await calls[10]
            server.nonce = "second"
            server.expire()
            assert await asyncio.gather(*calls, granted(client)) == ["read"] * 101
    assert len({claims["jti"] for claims in server.holders}) == 2
    log = [line.split() for line in (tmp_path / "access.log").read_text().splitlines()]
    assert {(connection, protocol) for connection, protocol, _ in log} == {(log[0][0], "HTTP/2.0")}


@pytest.mark.parametrize("asker", ["challenge", "metadata", "user"])
async def test_a_bound_token_serves_through_nonces_a_refresh_and_a_restart(
    issuer: Issuer, server: Resource, tmp_path: Path, asker: str
) -> None:
    server.scheme = "DPoP" if asker == "challenge" else "Bearer"
    server.resource_metadata["dpop_bound_access_tokens_required"] = asker == "metadata"
    oauth = {"storeDir": str(tmp_path), "dpop": asker == "user" or None}
    async with connected(server.url, oauth=oauth, onSignIn=at_browser(issuer)) as client:
        server.nonce = "second"
        assert await asyncio.gather(*(granted(client) for _ in range(5))) == ["read"] * 5
    server.expire()
    async with connected(server.url, oauth=oauth) as client:
        assert await granted(client) == "read"
    assert len({claims["jti"] for claims in server.holders}) == 2
    assert len({claims["cnf"]["jkt"] for claims in server.holders}) == 1
    assert json.loads(login_file(tmp_path, server.url).read_text())["version"] == 1


async def test_dpop_is_off_until_someone_wants_it(issuer: Issuer, server: Resource, tmp_path: Path) -> None:
    oauth = {"storeDir": str(tmp_path)}
    async with connected(server.url, oauth=oauth, onSignIn=at_browser(issuer)):
        assert "cnf" not in server.holders[-1]
    assert (await refusal(server.url, oauth=oauth | {"dpop": True})).details["signInRequired"]
    server.scheme = "DPoP"
    async with connected(server.url, oauth=oauth):
        assert "cnf" in server.holders[-1]


async def test_a_proof_follows_a_redirect_and_endless_nonces_end(issuer: Issuer, server: Resource) -> None:
    server.faults["/mcp/old"] = lambda _: (307, {"Location": "/mcp"}, b"")
    oauth = {"grant": "client_credentials", "clientId": "robot", "clientSecret": "beep", "dpop": True}
    async with connected(f"{server.url}/old?team=blue", oauth=oauth) as client:
        assert await granted(client) == "read"
        server.faults["/mcp"] = lambda _: setattr(server, "nonce", server.nonce + "!")
        with pytest.raises(MCPError, match="every DPoP nonce"):
            await granted(client)


async def test_a_workloads_token_is_read_again_each_time(
    issuer: Issuer, server: Resource, tmp_path: Path
) -> None:
    file = tmp_path / "token"
    file.write_bytes(f"\ufeff{issuer.workload_token('first')}\r\n".encode())
    oauth = {"grant": "jwt_bearer", "workloadTokenFile": file, "clientId": "robot", "clientSecret": "beep"}
    async with connected(server.url, oauth=oauth) as client:
        file.write_text(issuer.workload_token("second"))
        assert await granted(client, "write") == "read write"
        assert (server.holders[0]["sub"], server.holders[-1]["sub"]) == ("first", "second")
        file.write_text(issuer.workload_token("third", life=-60))
        server.expire()
        with pytest.raises(MCPError, match="invalid_grant"):
            await granted(client)


async def test_an_id_token_signs_in_its_own_person_though_the_store_is_shared(
    issuer: Issuer, server: Resource, tmp_path: Path
) -> None:
    oauth = {
        "grant": "token_exchange",
        "clientId": "robot",
        "clientSecret": "beep",
        "storeDir": str(tmp_path),
    }
    oauth |= {"idpIssuer": issuer.url, "idpClientId": "desk", "idpClientSecret": "desk secret"}
    for user in ("ann", "cy"):
        async with connected(server.url, oauth=oauth | {"idToken": issuer.id_token(user)}) as client:
            server.expire()
            assert (await granted(client), server.holders[-1]["sub"]) == ("read", user)
    declared = server.requests("/mcp")[0].fields["params"]["_meta"][
        "io.modelcontextprotocol/clientCapabilities"
    ]
    assert "io.modelcontextprotocol/enterprise-managed-authorization" in declared["extensions"]
    error = await refusal(server.url, oauth=oauth | {"idToken": "not-a-token"})
    assert "identity provider refused" in str(error) and "not-a-token" not in str(error)


async def test_configured_endpoints_reach_an_issuer_that_the_server_does_not_name(
    issuer: Issuer, server: Resource
) -> None:
    server.resource_metadata["authorization_servers"] = [server.issuer]
    server.issuer_metadata["registration_endpoint"] = f"{issuer.url}/reg"
    oauth = {"authorizationUrl": f"{issuer.url}/auth", "tokenUrl": f"{issuer.url}/token"}
    async with connected(server.url, oauth=oauth, onSignIn=at_browser(issuer)) as client:
        assert await granted(client) == "read"
    pinned = await refusal(server.url, oauth=oauth | {"issuer": server.issuer}, onSignIn=at_browser(issuer))
    assert "not the issuer" in str(pinned)
