"""Handlers that use their own client, and handlers that throw, in the bindings' own terms."""

import asyncio
import json
from typing import Any

import harness
import pytest
from indusagi_mcp import MCPClient, MCPElicitResult, MCPError, sync

each_era = pytest.mark.parametrize("revision", ["2025-11-25", "2026-07-28"])
SAMPLED = {"role": "assistant", "model": "none", "content": {"type": "text", "text": "from the model"}}


def peer(revision: str, **options: Any) -> dict[str, Any]:
    return {"name": "peer", "config": harness.typescript_sdk(revision), **options}


@each_era
async def test_an_async_handler_can_make_a_call_that_needs_another_handler(revision: str) -> None:
    async def on_elicitation(_: object) -> MCPElicitResult:
        return MCPElicitResult("accept", {"name": (await client.callTool("sample")).content[0]["text"]})

    async with MCPClient(
        peer(revision, onElicitation=on_elicitation, onSampling=lambda _: SAMPLED)
    ) as client:
        assert "from the model" in (await client.callTool("elicit")).content[0]["text"]


@each_era
def test_a_blocking_handler_can_make_a_call_that_needs_another_handler(revision: str) -> None:
    def on_elicitation(_: object) -> MCPElicitResult:
        return MCPElicitResult("accept", {"name": client.callTool("sample").content[0]["text"]})

    with sync.MCPClient(peer(revision, onElicitation=on_elicitation, onSampling=lambda _: SAMPLED)) as client:
        assert "from the model" in client.callTool("elicit").content[0]["text"]


@each_era
async def test_a_change_handler_that_lists_sees_the_change(revision: str) -> None:
    seen = asyncio.Queue[list[str]]()

    async def on_change() -> None:
        seen.put_nowait([tool.name for tool in await client.listTools()])

    async with MCPClient(peer(revision)) as client:
        client.setToolListChangedHandler(on_change)
        await client.listTools()
        await client.callTool("change", {"name": "added"})
        assert "added" in await seen.get()


@each_era
async def test_a_handler_can_disconnect_its_own_client(revision: str) -> None:
    async def on_sampling(_: object) -> dict[str, Any]:
        await client.disconnect()
        return SAMPLED

    before = harness.descendants()
    async with MCPClient(peer(revision, onSampling=on_sampling)) as client:
        with pytest.raises(MCPError) as raised:
            await client.callTool("sample")
        assert raised.value.code == "NOT_CONNECTED"
        await harness.eventually(lambda: harness.descendants().keys() <= before.keys(), "the server to stop")


@each_era
async def test_a_listener_that_raises_is_reported_and_hears_the_next_event(
    revision: str, capsys: pytest.CaptureFixture[str]
) -> None:
    def broken(progress: Any) -> None:
        raise ValueError(f"broke at {progress.progress}")

    async with MCPClient(peer(revision)) as client:
        assert (await client.callTool("count", {"steps": 2}, onProgress=broken)).content[0][
            "text"
        ] == "counted"
    printed = capsys.readouterr().err
    assert "broke at 1" in printed
    assert "broke at 2" in printed


NODE = """
import { MCPClient } from "indusagi-mcp";

const [options, sampled] = process.argv.slice(1).map((text) => JSON.parse(text));
const client = new MCPClient(options);
const call = async (...args) => (await client.callTool(...args)).content[0].text;
client.setSamplingHandler(() => sampled);
client.setElicitationHandler(async () => ({ action: "accept", content: { name: await call("sample") } }));
const changed = new Promise((resolve) => client.setToolListChangedHandler(() => resolve(client.listTools())));
await client.connect();

const nested = await call("elicit");
await client.listTools();
await call("change", { name: "added" });
const tools = (await changed).map((tool) => tool.name);
const onProgress = async ({ progress }) => { throw new Error(`broke at ${progress}`); };
const counted = await call("count", { steps: 2 }, { onProgress });
client.setSamplingHandler(() => client.disconnect());
const ended = await call("sample").catch((error) => error.code);
console.log(JSON.stringify({ nested, tools, counted, ended }));
"""


@each_era
def test_nodes_handlers_can_call_list_throw_and_disconnect(revision: str) -> None:
    finished = harness.run_node(NODE, json.dumps(peer(revision)), json.dumps(SAMPLED))
    seen = json.loads(finished.stdout)
    assert "from the model" in seen["nested"]
    assert "added" in seen["tools"]
    assert (seen["counted"], seen["ended"]) == ("counted", "NOT_CONNECTED")
    assert "broke at 1" in finished.stderr
    assert "broke at 2" in finished.stderr
