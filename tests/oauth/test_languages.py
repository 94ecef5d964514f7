"""Each language's way to sign in and to keep a login."""

import json

import harness
import pytest
from harness.drivers import Driver
from indusagi_mcp import (
    HttpServerConfig,
    MCPClientOptions,
    MCPClientPool,
    MCPClientPoolOptions,
    MCPError,
    sync,
)
from oauth.clients import Person, granted
from oauth.provider import Provider, consent, get


@pytest.mark.parametrize("language", ["c", "rust"])
def test_the_host_is_asked_for_the_store_and_the_sign_in(provider: Provider, language: str) -> None:
    with Driver(language) as driver:
        client = driver.client(
            name="remote",
            config={"url": provider.url},
            oauth={"scopes": ["write"]},
            handles=["signIn", "tokenStore"],
        )
        connecting = client.start("connect")
        for _ in ("before the first request", "after its refusal"):
            read = client.request("tokenStore")
            assert read.params["operation"] == "get"
            read.respond(None)
        asked = client.request("signIn")
        assert get(consent(asked.params["url"]))[0] == 200
        asked.wait_until_withdrawn()
        write = client.request("tokenStore")
        assert (write.params["operation"], write.params["key"]) == ("set", read.params["key"])
        assert json.loads(write.params["value"])["tokens"]["access"] in provider.access
        write.respond(None)
        connecting.result()
        assert client.call("callTool", name="write")["content"][0]["text"] == "write"


def test_node_takes_a_map_as_the_store_and_lets_the_listener_catch_the_redirect(provider: Provider) -> None:
    program = """
        import { MCPClient, MCPClientPool } from "indusagi-mcp";
        const server = { name: "remote", config: { url: process.argv[1] } };
        const tokenStore = new Map();
        const onSignIn = ({ url }) => {
          const launcher = { done: fetch(url) };
          return Object.assign(launcher, { launcher });
        };
        const pool = new MCPClientPool({ servers: [server], tokenStore, onSignIn });
        await pool.connectAll();
        const later = new MCPClient({ ...server, tokenStore });
        await later.connect();
        console.log(tokenStore.size, (await later.callTool("echo")).content[0].text);
        await Promise.all([pool.disconnectAll(), later.disconnect()]);
    """
    assert harness.run_node(program, provider.url).stdout == "1 read\n"
    assert len(provider.requests("/authorize")) == 1


async def test_a_pools_handler_is_told_which_server_asks(provider: Provider) -> None:
    person = Person()
    with Provider() as other:
        urls = {"one": provider.url, "two": other.url}
        servers = [MCPClientOptions(name, HttpServerConfig(url)) for name, url in urls.items()]
        async with MCPClientPool(MCPClientPoolOptions(servers, onSignIn=person)) as pool:
            assert [await granted(client) for client in pool.getAllClients()] == ["read", "read"]
    asked = {request.serverName: request.url.partition("/authorize")[0] for request in person.asked}
    assert asked == {"one": provider.issuer, "two": other.issuer}


def test_the_blocking_client_signs_in_and_a_call_may_bring_its_own_token(provider: Provider) -> None:
    options = MCPClientOptions("remote", HttpServerConfig(provider.url), onSignIn=lambda it: consent(it.url))
    with sync.MCPClient(options) as client:
        assert client.callTool("write").content[0]["text"] == "read write"
        with pytest.raises(MCPError, match="401"):
            client.callTool("echo", headers={"Authorization": "Bearer someone-else"})
    assert (len(provider.requests("/authorize")), provider.refreshes()) == (2, 0)
