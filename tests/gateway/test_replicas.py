"""Two gateways behind real nginx, with the example's configuration."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mcp_types as types
import pytest
from faults.faulty import Faulty, on
from gateway.launch import Gateway, balancer, connect, gateway, needs_nginx, said
from harness import eventually
from mcp.shared.exceptions import MCPError

NUMBERS = range(24)
FORM = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}

pytestmark = needs_nginx


@dataclass
class Cluster:
    url: str
    replicas: dict[str, Gateway]
    servers: dict[str, Faulty]
    gate: Path


@pytest.fixture
def cluster(tmp_path: Path) -> Iterator[Cluster]:
    """Each replica has its own server, whose tools give the replica's name. `hold*` wait for a gate."""
    gate = tmp_path / "gate"
    cluster = Cluster("", {}, {}, gate)
    tools = [
        {"name": f"{kind}{n}", "inputSchema": {"type": "object"}}
        for kind in ("who", "hold", "ask")
        for n in NUMBERS
    ]
    with ExitStack() as stack:
        for name in ("one", "two"):
            waits = {"hold": ["gate", str(gate)], "ask": ["ask", "elicitation/create", FORM]}
            rules = [
                on("tools/call", wait, ["text", name], where={"name": f"{kind}{n}"})
                for kind, wait in waits.items()
                for n in NUMBERS
            ]
            server = cluster.servers[name] = Faulty(
                tmp_path, "stdio", *rules, on("tools/call", ["text", name]), tools=tools
            )
            replica = stack.enter_context(
                gateway(tmp_path, {"s": server.config}, INDUSAGI_MCP_STATE_KEY="k" * 32)
            )
            cluster.replicas[name] = replica
        cluster.url = stack.enter_context(balancer(tmp_path, [it.url for it in cluster.replicas.values()]))
        yield cluster


async def test_killing_a_replica_fails_only_the_calls_that_it_had_in_flight(cluster: Cluster) -> None:
    def held(name: str) -> list[str]:
        calls = (call["params"]["name"] for call in cluster.servers[name].received("tools/call"))
        return [tool for tool in calls if tool.startswith("hold")]

    async with connect(cluster.url, "2026-07-28", keep_open_on_network_error=True) as client:
        await client.list_tools()
        assert {await said(client, f"s_who{n}") for n in NUMBERS} == {"one", "two"}
        calls = asyncio.gather(*(said(client, f"s_hold{n}") for n in NUMBERS), return_exceptions=True)
        await eventually(lambda: len(held("one") + held("two")) == len(NUMBERS))

        cluster.replicas["one"].process.kill()
        cluster.replicas["one"].process.wait()
        assert {await said(client, f"s_who{n}") for n in NUMBERS} == {"two"}
        cluster.gate.touch()
        outcomes = dict(zip((f"hold{n}" for n in NUMBERS), await calls, strict=True))

    assert (
        {tool for tool, outcome in outcomes.items() if isinstance(outcome, MCPError)}
        == set(held("one"))
        != set()
    )
    assert sorted(tool for tool, outcome in outcomes.items() if outcome == "two") == sorted(held("two")) != []


async def test_a_handshake_era_client_stays_on_one_replica(cluster: Cluster) -> None:
    async with connect(cluster.url, "legacy") as client:
        assert len({await said(client, f"s_who{n}") for n in NUMBERS}) == 1


async def test_the_rounds_of_one_call_stay_together(cluster: Cluster) -> None:
    async def agree(_context: Any, _params: Any) -> types.ElicitResult:
        return types.ElicitResult(action="accept", content={})

    async with connect(cluster.url, "2026-07-28", elicitation_callback=agree) as client:
        assert {await said(client, f"s_ask{n}") for n in NUMBERS} == {"one", "two"}
    assert sum(len(server.received("tools/call")) for server in cluster.servers.values()) == len(NUMBERS)
