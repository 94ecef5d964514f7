"""What the Python adapters share, and what they offer beside the agent loop."""

import asyncio
import copy
import gc

import harness
import pytest
from indusagi_mcp import MCPClientPool, MCPError, sync
from indusagi_mcp._bridge import Bridge


@pytest.fixture(scope="module")
def peer():
    with harness.serve_typescript_sdk("2025-11-25") as url:
        yield {"name": "peer", "config": {"url": url}}


@pytest.mark.parametrize("kind", [MCPClientPool, sync.MCPClientPool])
@pytest.mark.parametrize("blocks", [False, True])
def test_either_kind_of_pool_runs_its_guards_and_outlives_a_bridge(peer, kind, blocks):
    pool = kind({"servers": [peer | {"policy": {"approve": lambda call: call["toolName"] == "echo"}}]})

    async def use(bridge):
        await bridge.ready()
        return [(await bridge.call(name, {"message": "hi"})).text for name in ("peer_echo", "peer_add")]

    for _ in range(2):
        bridge = copy.deepcopy(Bridge(pool, False, False, blocks=blocks))
        assert asyncio.run(use(bridge)) == ["hi", "Error: The call to add was not approved."]
        del bridge
        gc.collect()


async def test_a_rule_that_makes_no_sense_lets_no_call_pass():
    with pytest.raises(MCPError, match='needsApproval must be true, "writes" or a list'):
        await Bridge(MCPClientPool({"servers": []}), False, "write").needs_approval("any", {})


@pytest.mark.parametrize("rule", ["write", lambda *_: True, [1], {"echo": True}])
def test_a_malformed_rule_is_refused_when_the_adapter_is_made(rule):
    pool = MCPClientPool({"servers": []})
    with pytest.raises(MCPError, match='needsApproval must be true, "writes" or a list'):
        Bridge(pool, False, rule)
    for sound in (True, "writes", ["echo"], ("echo",), {"echo"}):
        assert Bridge(pool, False, sound).approval == sound


@pytest.mark.parametrize("search", [False, True])
async def test_a_name_in_a_rule_that_matches_no_tool_is_reported_once(peer, search, capsys):
    async with MCPClientPool({"servers": [peer]}) as pool:
        bridge = Bridge(pool, search, ["Peer-Echo", "add, ehco", "peer_gone"])
        for _ in range(2):
            await bridge.tools()
    assert capsys.readouterr().err.splitlines() == [
        f'[MCP:ERROR] needsApproval names "{name}", which matches no tool' for name in ("ehco", "peer_gone")
    ]


def test_an_openai_agents_server_filters_tools_and_names_prompts_as_the_pool_does(peer):
    program = f"""
import asyncio
from agents import Agent, RunContextWrapper
from indusagi_mcp import MCPClientPool, MCPError
from indusagi_mcp.openai_agents import server

async def adds(context, tool):
    return context.agent.name == "Adder" and tool.name == "my_add"

def raises(context, tool):
    return {{"my_echo": True}}[tool.name]

async def main():
    async with MCPClientPool({{"servers": [{peer | {"namespace": "my"}!r}]}}) as pool:
        names = {{"allowed_tool_names": ["my_echo", "my_add"], "blocked_tool_names": ["my_add"]}}
        for rule in (names, adds, raises):
            agent = Agent("Adder", mcp_servers=[server(pool, tool_filter=rule)])
            print(*(tool.name for tool in await agent.get_mcp_tools(RunContextWrapper(None))))
        print(*(prompt.name for prompt in (await server(pool).list_prompts()).prompts))
        try:
            await server(pool).get_prompt("peer_greet")
        except MCPError as error:
            print(error.code)

asyncio.run(main())
"""
    shown = harness.run_python(program).stdout.split()
    assert shown == ["my_echo", "my_add", "my_echo", "my_greet", "PROMPT_NOT_FOUND"]


def test_an_openai_agents_server_gives_prompts_and_closes_its_pool(peer):
    program = f"""
import asyncio
from indusagi_mcp import MCPClientPool, sync
from indusagi_mcp.openai_agents import server

async def main(pool):
    async with server(pool) as ours:
        [prompt] = (await ours.list_prompts()).prompts
        print(prompt.name, (await ours.get_prompt(prompt.name, {{"name": "Ada"}})).messages[0].content.text)
    assert not pool.getAllClients()

for kind in (MCPClientPool, sync.MCPClientPool):
    asyncio.run(main(kind({{"servers": [{peer!r}]}})))
"""
    first, second = harness.run_python(program).stdout.splitlines()
    assert first == second and first.startswith("peer_greet ") and "Ada" in first
