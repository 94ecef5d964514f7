"""Endpoints, fleets and tool boxes in Python."""

import asyncio
import contextlib
import gc
import json
import pickle
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import pytest
from facade.tokens import Token
from faults.faulty import Faulty, on
from harness import alive, eventually, everything, free_port, serve_typescript_sdk, typescript_sdk
from indusagi import interop
from indusagi.interop import (
    BridgeConfig,
    EndpointPhase,
    ProtocolFault,
    SseServerConfig,
    StdioServerConfig,
    ToolCall,
)

SDK = StdioServerConfig("sdk", **typescript_sdk("2025-11-25"))
MISSING = StdioServerConfig("missing", "/no/such/program")


async def inspect(endpoint: Any) -> Any:
    return json.loads((await endpoint.invoke("inspect", None)).content[0].text)


async def fault_of(work: Any) -> tuple[str, str]:
    with pytest.raises(ProtocolFault) as caught:
        await work
    return caught.value.kind, str(caught.value)


def phases(fleet: Any) -> list[tuple[str, str]]:
    return [(id, status.phase) for id, status in fleet.status().items()]


async def test_an_endpoint_goes_from_idle_to_closed_and_stays_there() -> None:
    endpoint = interop.create_server_endpoint(SDK)
    assert await fault_of(endpoint.invoke("echo", {})) == (
        "not_connected",
        'endpoint "sdk" is idle, not ready',
    )
    opening = asyncio.gather(endpoint.open(), endpoint.connect())
    await eventually(lambda: endpoint.phase is not EndpointPhase.IDLE)
    await opening
    assert interop.is_usable_phase(endpoint.phase) and endpoint.config is SDK
    assert (endpoint.tools(), endpoint.status().tool_count) == ((), 0)

    tools = await endpoint.list_tools()
    assert tools is endpoint.tools() is await endpoint.list_tools()
    assert (
        interop.qualify_tool_name(tools[0].ref) == tools[0].descriptor.name == f"sdk{interop.QUALIFIER}echo"
    )
    [block] = (await endpoint.invoke("echo", {"message": "hi"})).content
    assert (block.type, block.text, block["text"], block.annotations) == ("text", "hi", "hi", None)
    assert (await endpoint.invoke("fail", "not a dict")).is_error is True

    pid = (await inspect(endpoint))["pid"]
    await endpoint.close()
    await endpoint.close()
    assert not alive(pid)
    assert endpoint.status() == interop.EndpointStatus("sdk", EndpointPhase.CLOSED, len(tools))
    assert await fault_of(endpoint.open()) == (
        "not_connected",
        'endpoint "sdk" is closed and cannot reconnect',
    )


@pytest.mark.parametrize("kind", ["spawn_failed", "transport"])
async def test_a_failed_endpoint_keeps_its_fault(kind: str) -> None:
    unreachable = SseServerConfig("missing", f"http://127.0.0.1:{free_port()}/sse")
    endpoint = interop.create_server_endpoint(MISSING if kind == "spawn_failed" else unreachable)
    first = await fault_of(endpoint.open())
    assert first[0] == kind and first[1].startswith('failed to connect to server "missing": ')
    await endpoint.close()
    assert await fault_of(endpoint.open()) == first
    assert endpoint.phase is EndpointPhase.FAULTED and interop.is_terminal_phase(endpoint.phase)
    copy = pickle.loads(pickle.dumps(endpoint.status().fault))
    assert interop.is_protocol_fault(copy) and (copy.kind, copy.message) == first
    assert "CONNECTION_FAILED" in str(copy.__cause__)


async def test_a_refused_or_slow_call_leaves_the_endpoint_ready_and_a_dead_server_faults_it(
    tmp_path: Path,
) -> None:
    with Faulty(tmp_path, "stdio") as server:
        async with interop.create_server_endpoint(
            StdioServerConfig("f", **server.config, timeout=4000)
        ) as endpoint:
            kind, message = await fault_of(
                endpoint.invoke("run", {"steps": [["error", -32000, "out of ink"]]})
            )
            assert (
                kind == "tool_error"
                and message.startswith('tool "run" on server "f" failed')
                and "out of ink" in message
            )
            assert (await fault_of(endpoint.invoke("run", {"steps": []})))[0] == "timeout"
            assert endpoint.status().phase is EndpointPhase.READY
            assert (await fault_of(endpoint.invoke("run", {"steps": [["exit", 3]]})))[0] == "tool_error"
            await eventually(lambda: endpoint.phase is EndpointPhase.FAULTED)
            assert "status 3" in str(endpoint.status().fault)


@pytest.mark.parametrize("transport", ["sse", "http"])
async def test_an_sse_config_reaches_either_http_transport(transport: Any) -> None:
    with serve_typescript_sdk("2025-11-25", transport) as url:
        async with interop.create_server_endpoint(SseServerConfig("web", url, {"x-key": "k"})) as endpoint:
            assert (await inspect(endpoint))["headers"]["x-key"] == "k"


async def test_a_fleet_isolates_failures_and_starts_again() -> None:
    with pytest.raises(RuntimeError):
        await interop.ServerFleetImpl().spin_up()
    shadowed = StdioServerConfig("sdk", "/never/started")
    async with await interop.start_server_fleet(BridgeConfig((shadowed, MISSING, SDK))) as fleet:
        assert phases(fleet) == [("sdk", "ready"), ("missing", "faulted")]
        assert [endpoint.config for endpoint in fleet.endpoints()] == [SDK, MISSING]
        assert fleet.endpoint("other") is None
        first = (await inspect(fleet.endpoint("sdk")))["pid"]
        await fleet.spin_up()
        second = (await inspect(fleet.endpoint("sdk")))["pid"]
        assert not alive(first)
    assert phases(fleet) == [("sdk", "closed"), ("missing", "faulted")]
    assert not alive(second)


async def test_tearing_down_a_fleet_that_is_starting_stops_its_servers(tmp_path: Path) -> None:
    with Faulty(tmp_path, "stdio", on("initialize", ["hang"])) as server:
        fleet = interop.ServerFleetImpl()
        starting = asyncio.create_task(
            fleet.start(BridgeConfig((StdioServerConfig("slow", **server.config),)))
        )
        await eventually(lambda: "initialize" in server.methods())
        await fleet.tear_down()
        assert not any(map(alive, server.pids()))
        with pytest.raises(Exception, match="closed or started again"):
            await starting


async def test_a_box_runs_the_tools_of_every_server_that_lists_them(tmp_path: Path) -> None:
    with Faulty(tmp_path, "stdio", on("tools/list", ["error", -32603, "no list"])) as mute:
        servers = (
            SDK,
            MISSING,
            StdioServerConfig("mute", **mute.config),
            StdioServerConfig("all", **everything()),
        )
        mounted = await interop.mount_protocol_bridge(BridgeConfig(servers))
        descriptors = {descriptor.name: descriptor for descriptor in mounted.box.descriptors()}

        async def run(name: str, input: object) -> Any:
            return await mounted.box.runner.run(ToolCall("id", name, input), Token())

        assert {name.partition("__")[0] for name in descriptors} == {"sdk", "all"}
        assert "$schema" not in descriptors["all__echo"].parameters
        assert "no list" in str(mounted.fleet.status()["mute"].fault)
        echoed = await run("sdk__echo", '{"message": "hi"}')
        assert (echoed.id, echoed.output, echoed.is_error) == ("id", "hi", False)
        intro, link = (await run("all__get-resource-links", {"count": 1})).output
        assert (intro.kind, link.kind, link.value.type, link.value.mime_type) == (
            "text",
            "json",
            "resource_link",
            "text/plain",
        )
        assert (await run("sdk__fail", None)).is_error
        assert (await run("nope", None)).output == 'This session exposes no tool called "nope".'
        assert (await run("sdk__echo", "{cut")).output.startswith(
            "sdk__echo did not finish: its input is not JSON"
        )
        await mounted.fleet.tear_down()
        assert (
            await run("sdk__echo", {})
        ).output == 'sdk__echo did not finish: endpoint "sdk" is closed, not ready'


async def test_a_box_outlives_its_fleet_object_and_obeys_the_token() -> None:
    runner = (await interop.mount_protocol_bridge(BridgeConfig((SDK,)))).box.runner
    gc.collect()

    async def sleeps() -> Any:
        return json.loads((await runner.run(ToolCall("2", "sdk__inspect", None), None)).output)["sleeps"]

    nap, token = ToolCall("1", "sdk__sleep", {"seconds": 600, "label": "nap"}), Token()
    running = asyncio.create_task(runner.run(nap, token))
    while not await sleeps():
        await asyncio.sleep(0.02)
    token.cancel()
    assert (await running).output == "sdk__sleep did not finish: cancelled"
    while await sleeps() != {"nap": "cancelled"}:
        await asyncio.sleep(0.02)
    assert (await runner.run(nap, token)).output == "Cancelled before sdk__sleep could begin."


async def test_a_session_of_the_official_sdk_replaces_the_transport() -> None:
    from mcp import ClientSession, StdioServerParameters
    from mcp.client.stdio import stdio_client

    @contextlib.asynccontextmanager
    async def session() -> AsyncIterator[ClientSession]:
        parameters = StdioServerParameters(**typescript_sdk("2025-11-25"))
        async with stdio_client(parameters) as streams, ClientSession(*streams) as session:
            await session.initialize()
            yield session

    async with interop.create_server_endpoint(MISSING, session) as endpoint:
        assert {"echo", "exit"} <= {tool.ref.name for tool in await endpoint.list_tools()}
        assert (await endpoint.invoke("add", {"a": 1, "b": 2})).structured_content == {"sum": 3}
        assert (await endpoint.invoke("fail", {})).is_error
        pid = (await inspect(endpoint))["pid"]
    assert not alive(pid)


async def test_a_session_factory_that_fails_faults_the_endpoint() -> None:
    def refuse() -> Any:
        raise OSError("no session today")

    endpoint = interop.create_server_endpoint(SDK, refuse)
    kind, message = await fault_of(endpoint.open())
    assert kind == "spawn_failed" and "no session today" in message
    await endpoint.close()


async def test_closing_gives_up_a_session_factory_that_hangs() -> None:
    entered = asyncio.Event()

    @contextlib.asynccontextmanager
    async def hang() -> AsyncIterator[None]:
        entered.set()
        await asyncio.Event().wait()
        yield

    endpoint = interop.create_server_endpoint(SDK, hang)
    opening = asyncio.create_task(endpoint.open())
    await entered.wait()
    await endpoint.close()
    assert (await fault_of(opening))[0] == "not_connected"
