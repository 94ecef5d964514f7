"""`MCPServer` and the provider host as a Python program sees them."""

import asyncio
import gc
import json
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import harness
import mcp
import pytest
from hosting.wire import call, piped, text
from indusagi_mcp import (
    MCPClient,
    MCPClientOptions,
    MCPClientPool,
    MCPError,
    MCPErrorCode,
    MCPRequestContext,
    MCPServer,
    MCPServerOptions,
    createMCPAgentToolFactory,
)
from indusagi_mcp.interop import ProviderHostInfo, create_provider_host
from mcp.shared.memory import create_client_server_memory_streams

ERAS = ["2025-11-25", "2026-07-28"]
FORM = {"message": "Age?", "requestedSchema": {"type": "object", "properties": {"age": {"type": "integer"}}}}


def server_of(execute: object, **definition: object) -> MCPServer:
    return MCPServer(MCPServerOptions("own", [{"name": "tool", "execute": execute, **definition}]))


@asynccontextmanager
async def client_of(server: MCPServer, **options: Any) -> AsyncIterator[MCPClient]:
    async with server, MCPClient(MCPClientOptions("own", await server.startInMemory(), **options)) as client:
        yield client


async def outcome(execute: object, **definition: object) -> Any:
    async with client_of(server_of(execute, **definition)) as client:
        return await client.callTool("tool", {})


async def test_tools_are_added_replaced_removed_and_run_directly() -> None:
    server = server_of(lambda *_: "old", label="A label", parameters={"required": ["a"]})
    [tool] = server.listTools()
    assert (tool.description, tool.inputSchema) == ("A label", {"type": "object", "required": ["a"]})
    server.addTool(
        SimpleNamespace(name="tool", description="New", parameters=None, execute=lambda *given: given)
    )
    [tool] = server.listTools()
    assert tool.inputSchema == {"type": "object", "properties": {}}
    call_id, *rest = await tool.execute({"a": 1})
    assert call_id.startswith("mcp_") and rest == [{"a": 1}, None, None]
    assert (server.removeTool("tool"), server.removeTool("tool"), server.listTools()) == (True, False, [])


@pytest.mark.parametrize(
    ("definition", "problem"),
    [
        ({"execute": None}, "execute"),
        ({"name": ""}, "needs a name"),
        ({"description": 5}, "description must be a string"),
        ({"parameters": {"type": "string"}}, 'type "object"'),
        ({"parameters": {"properties": {"a": {"$ref": "other.json"}}}}, "input schema"),
        ({"parameters": {"properties": {"a": {"type": "object", "x-mcp-header": "A"}}}}, "x-mcp-header"),
    ],
)
def test_a_faulty_tool_is_refused_with_the_cause(definition: dict[str, object], problem: str) -> None:
    with pytest.raises(MCPError, match=problem) as caught:
        MCPServer(MCPServerOptions("own", [{"name": "tool", "execute": print, **definition}]))
    assert caught.value.code == MCPErrorCode.CONFIG_ERROR


def test_a_short_state_key_is_refused_and_never_shown() -> None:
    options = MCPServerOptions("own", [], stateKey="hunter2")
    with pytest.raises(MCPError, match="stateKey") as caught:
        MCPServer(options)
    assert "hunter2" not in f"{caught.value.toJSON()} {options!r}"


@dataclass
class Image:
    data: str
    mimeType: str
    type: str = "image"


async def test_whatever_a_tool_returns_becomes_a_result() -> None:
    result = await outcome(
        lambda *_: SimpleNamespace(content=(Image("AA==", "image/png"), "b"), details=print)
    )
    assert result.content == [
        {"type": "image", "data": "AA==", "mimeType": "image/png"},
        {"type": "text", "text": "b"},
    ]
    assert (await outcome(lambda *_: {"content": "a"})).content[0]["text"] == '{\n  "content": "a"\n}'
    result = await outcome(lambda *_: print)
    assert result.isError and "JSON" in result.content[0]["text"]


@dataclass
class Page:
    title: str
    content: list[Any]


async def test_a_record_with_a_list_named_content_arrives_whole() -> None:
    record = {"title": "T", "content": [{"id": 1}], "total": 1}
    for value, sent in [
        (record, record),
        (record | {"details": "d"}, record | {"details": "d"}),
        (Page("T", ["a"]), {"title": "T", "content": ["a"]}),
    ]:
        [block] = (await outcome(lambda *_, value=value: value)).content
        assert json.loads(block["text"]) == sent
    said = [{"type": "text", "text": "a"}]
    assert (await outcome(lambda *_: {"content": said, "details": print, "own": 1})).content == said


async def test_an_output_schema_is_kept() -> None:
    schema = {"type": "object", "properties": {"sum": {"type": "integer"}}}
    assert (await outcome(lambda *_: {"sum": 3}, outputSchema=schema)).structuredContent == {"sum": 3}
    result = await outcome(lambda *_: {"sum": "3"}, outputSchema=schema)
    assert result.isError and "sum" in result.content[0]["text"]


async def test_the_context_goes_only_to_a_parameter_that_wants_it() -> None:
    async def by_keyword(*_: object, context: MCPRequestContext) -> str:
        return context.protocolVersion

    assert (await outcome(by_keyword)).content[0]["text"] == "2026-07-28"
    assert (await outcome(lambda a, b, c, d, bound="kept": bound)).content[0]["text"] == "kept"


@pytest.mark.parametrize(("era", "runs"), [(ERAS[0], 1), (ERAS[1], 4)])
async def test_one_tool_asks_either_era_and_acts_once(era: str, runs: int) -> None:
    steps: list[str] = []

    async def interview(*_: object, context: MCPRequestContext) -> object:
        steps.append("start")
        try:
            answers = [
                (await context.elicit(FORM))["content"],
                (await context.sample({"messages": [], "maxTokens": 1}))["model"],
                (await context.listRoots())["roots"],
            ]
        except Exception:
            steps.append("caught")
            raise
        steps.append("act")
        return answers

    async with client_of(
        server_of(interview),
        protocolVersion=era,
        roots=[{"uri": "file:///a"}],
        onElicitation=lambda _: {"action": "accept", "content": {"age": 7}},
        onSampling=lambda _: {"role": "assistant", "content": {"type": "text", "text": ""}, "model": "m"},
    ) as client:
        result = await client.callTool("tool", {})
    assert json.loads(result.content[0]["text"]) == [{"age": 7}, "m", [{"uri": "file:///a"}]]
    assert steps == ["start"] * runs + ["act"]


async def test_a_missing_capability_is_named_unless_the_tool_catches_it() -> None:
    async def insist(*_: object, context: MCPRequestContext) -> object:
        return await context.elicit(FORM)

    async def cope(*_: object, context: MCPRequestContext) -> object:
        try:
            return await context.elicit(FORM)
        except MCPError:
            raise ValueError("nobody to ask") from None

    with pytest.raises(MCPError) as caught:
        await outcome(insist)
    assert caught.value.details["data"] == {"requiredCapabilities": {"elicitation": {"form": {}}}}
    assert (await outcome(cope)).content[0]["text"] == "Error: nobody to ask"
    async with client_of(server_of(insist), protocolVersion=ERAS[0]) as client:
        result = await client.callTool("tool", {})
    assert result.isError and "elicitation" in result.content[0]["text"]


async def test_the_signal_fires_before_the_task_is_cancelled_and_late_reports_are_ignored() -> None:
    seen: list[Any] = []

    async def wait(_id: str, _arguments: object, signal: Any, update: Any) -> None:
        seen.append(update)
        try:
            await asyncio.Event().wait()
        finally:
            seen.append(signal.cancelled)

    async with client_of(server_of(wait)) as client:
        calling = asyncio.create_task(client.callTool("tool", {}))
        await harness.eventually(lambda: seen, "the tool to start")
        calling.cancel()
        await harness.eventually(lambda: seen[1:], "the tool to end")
        await client.listTools()
        seen[0]("too late")
    assert seen[1] is True


@pytest.mark.parametrize("era", ERAS)
async def test_resources_prompts_and_completion(era: str) -> None:
    server = MCPServer(MCPServerOptions("own", []))
    server.addResource({"uri": "note://bytes"}, lambda *_: b"\0\1")
    server.addResource(
        {"uriTemplate": "note://{name}", "mimeType": "text/plain"},
        lambda _, found: {"a b": "A"}.get(found["name"]),
    )
    server.addPrompt(
        {"name": "greet", "arguments": [{"name": "who", "required": True}]}, "Hi {who}".format_map
    )
    server.setCompletionHandler(lambda request: [f"{request['argument']['value']}{n}" for n in range(150)])
    async with client_of(server, protocolVersion=era) as client:
        assert (await client.readResource("note://bytes"))["contents"] == [
            {"uri": "note://bytes", "blob": "AAE="}
        ]
        [note] = (await client.readResource("note://a%20b"))["contents"]
        assert note == {"uri": "note://a%20b", "mimeType": "text/plain", "text": "A"}
        with pytest.raises(MCPError) as caught:
            await client.readResource("note://absent")
        assert caught.value.code == MCPErrorCode.RESOURCE_NOT_FOUND

        assert (await client.getPrompt("greet", {"who": "you"}))["messages"][0]["content"]["text"] == "Hi you"
        with pytest.raises(MCPError, match="who"):
            await client.getPrompt("greet")
        offered = (
            await client.complete({"type": "ref/prompt", "name": "greet"}, {"name": "who", "value": "x"})
        )["completion"]
        assert (offered["values"][-1], offered["total"], offered["hasMore"]) == ("x99", 150, True)

        updates: list[object] = []
        client.setResourceUpdatedHandler(lambda update: updates.append(update["uri"]))
        await client.subscribeResource("note://bytes")
        server.notifyResourceUpdated("note://other")
        server.notifyResourceUpdated("note://bytes")
        assert await harness.eventually(lambda: updates, "the update") == ["note://bytes"]


async def test_an_agent_tool_of_another_server_can_be_hosted() -> None:
    async with MCPClient(MCPClientOptions("peer", harness.everything())) as upstream:
        [echo] = [tool for tool in await upstream.listTools() if tool.name == "echo"]
        async with client_of(
            MCPServer(MCPServerOptions("own", [createMCPAgentToolFactory(echo, upstream)()]))
        ) as client:
            assert (await client.callTool("peer_echo", {"message": "hi"})).content[0]["text"] == "Echo: hi"


class Box:
    """Returns its input's `output`."""

    def __init__(self) -> None:
        self.runner, self.names = self, ["give"]

    def descriptors(self) -> list[Any]:
        return [
            SimpleNamespace(name=name, description="Gives", parameters={"type": "object"})
            for name in self.names
        ]

    async def run(self, call: Any, cancel: Any) -> Any:
        assert (call.id, call.name, cancel.cancelled) == ("give", "give", False)
        return SimpleNamespace(
            id=call.id, output=call.input.get("output"), is_error="output" not in call.input
        )


@pytest.mark.parametrize("info", [None, ProviderHostInfo("my-host", "1.0.0")])
async def test_the_provider_host_serves_a_box_on_the_sdks_streams(info: ProviderHostInfo | None) -> None:
    box = Box()
    async with create_client_server_memory_streams() as (client_streams, server_streams):
        await create_provider_host(box, info).connect(server_streams)
        gc.collect()
        async with mcp.ClientSession(*client_streams) as session:
            assert (await session.initialize()).server_info.name == (
                "my-host" if info else "indus-provider-host"
            )
            given: list[dict[str, Any]] = [{"output": "text"}, {"output": [{"a": 1}]}, {}]
            results: list[Any] = [await session.call_tool("give", arguments) for arguments in given]
            box.names = ["other"]
            assert [tool.name for tool in (await session.list_tools()).tools] == ["other"]
    projected = [([block.text for block in result.content], result.is_error) for result in results]
    assert projected == [(["text"], False), (['[{"a":1}]'], False), ([""], True)]
    await harness.eventually(lambda: len(asyncio.all_tasks()) == 1, "the relay to end")


def test_the_provider_host_serves_on_the_sdks_stdio() -> None:
    program = """
import asyncio
from indusagi.interop import create_provider_host
from hosting.test_python import Box
from mcp.server.stdio import stdio_server

async def main():
    async with stdio_server() as streams:
        await create_provider_host(Box()).connect(streams)

asyncio.run(main())
"""
    with piped([sys.executable, "-c", program]) as server:
        assert text(server.ask(call("give", {"output": "hello"}))) == "hello"
        server.input.close()
        assert server.process.wait(60) == 0


async def test_a_pool_reaches_a_server_in_memory_and_a_reload_leaves_it_alone() -> None:
    async with server_of(lambda *_: "here") as server:
        config = await server.startInMemory()
        first, second, third = ({"name": name, "config": config} for name in "abc")
        async with MCPClientPool({"servers": [first]}) as pool:
            client = pool.getClient("a")
            await pool.reload([first, second])
            assert await pool.addServer(third)
            assert pool.getClient("a") is client
            for name in "abc":
                assert (await pool.callTool(f"{name}_tool", {})).content[0]["text"] == "here"
