"""The official clients of both eras, through the gateway, to official servers of both."""

import asyncio
import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mcp_types as types
import pytest
from gateway.launch import ERAS, configure, connect, gateway, said
from harness import COMMAND, everything, filesystem, run_node, serve_typescript_sdk, typescript_sdk
from mcp import StdioServerParameters
from mcp.shared.exceptions import MCPError

SERVERS = {"old": typescript_sdk("2025-11-25"), "new": typescript_sdk("2026-07-28")}

eras = pytest.mark.parametrize("era", ERAS)
servers = pytest.mark.parametrize("server", SERVERS)


@pytest.fixture(scope="module")
def url(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    with gateway(tmp_path_factory.mktemp("gateway"), {**SERVERS, "everything": everything()}) as running:
        yield running.url


async def accept(_context: Any, _params: Any) -> types.ElicitResult:
    return types.ElicitResult(action="accept", content={"name": "Ada", "age": 36})


@eras
@servers
async def test_tools_pass_with_their_schemas_results_progress_and_metadata(
    url: str, era: str, server: str
) -> None:
    steps = []

    async def progress(done: float, total: float | None, _message: str | None) -> None:
        steps.append((done, total))

    async with connect(url, era) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert tools[f"{server}_add"].output_schema and "everything_echo" in tools
        assert (await client.call_tool(f"{server}_add", {"a": 1, "b": 2})).structured_content == {"sum": 3}
        assert (await client.call_tool(f"{server}_fail")).is_error
        await client.call_tool(f"{server}_count", {"steps": 3, "pause": 0.02}, progress_callback=progress)
        seen = await client.call_tool(f"{server}_inspect", {"region": "eu"}, meta={"traceparent": "00-abc"})
        with pytest.raises(MCPError, match="Unknown tool: echo") as raised:
            await client.call_tool("echo")
    assert steps == [(1, 3), (2, 3), (3, 3)]
    assert json.loads(seen.content[0].text)["meta"]["traceparent"] == "00-abc"
    assert raised.value.code == -32602


@eras
async def test_resources_prompts_and_completions_find_their_server(url: str, era: str) -> None:
    async with connect(url, era) as client:
        uris = [resource.uri for resource in (await client.list_resources()).resources]
        assert uris.count("note://greeting") == 1 and any(uri.startswith("demo://") for uri in uris)
        templates = [one.uri_template for one in (await client.list_resource_templates()).resource_templates]
        assert "note://users/{name}" in templates
        assert "Ada" in (await client.read_resource("note://users/Ada")).contents[0].text
        link = (await client.call_tool("everything_get-resource-links", {"count": 1})).content[-1]
        assert (await client.read_resource(link.uri)).contents[0].uri == link.uri
        with pytest.raises(MCPError) as raised:
            await client.read_resource("nowhere://at/all")
        assert raised.value.code == (-32002 if era == "legacy" else -32602)

        assert {"old_greet", "new_greet"} <= {prompt.name for prompt in (await client.list_prompts()).prompts}
        assert "Alan" in (await client.get_prompt("new_greet", {"name": "Alan"})).messages[0].content.text
        for reference in (
            types.PromptReference(type="ref/prompt", name="new_greet"),
            types.ResourceTemplateReference(type="ref/resource", uri="note://users/{name}"),
        ):
            assert (await client.complete(reference, {"name": "name", "value": "G"})).completion.values == [
                "Grace"
            ]


@eras
@servers
async def test_a_servers_questions_reach_the_caller(url: str, era: str, server: str) -> None:
    async def sample(_context: Any, _params: Any) -> types.CreateMessageResult:
        return types.CreateMessageResult(
            role="assistant", content=types.TextContent(text="Hi."), model="mock"
        )

    async with connect(url, era, elicitation_callback=accept, sampling_callback=sample) as client:
        assert json.loads(await said(client, f"{server}_elicit"))["content"] == {"name": "Ada", "age": 36}
        assert json.loads(await said(client, f"{server}_sample"))["content"]["text"] == "Hi."


@eras
async def test_over_http_simultaneous_questions_each_reach_their_own_caller(tmp_path: Path, era: str) -> None:
    both_asked = asyncio.Barrier(2)

    async def introduce(url: str, name: str) -> str:
        async def answer(_context: Any, _params: Any) -> types.ElicitResult:
            await asyncio.wait_for(both_asked.wait(), 30)
            return types.ElicitResult(action="accept", content={"name": name})

        async with connect(url, era, elicitation_callback=answer) as client:
            return json.loads(await said(client, "s_elicit"))["content"]["name"]

    with serve_typescript_sdk("2025-11-25") as upstream, gateway(tmp_path, {"s": {"url": upstream}}) as front:
        assert await asyncio.gather(introduce(front.url, "Ada"), introduce(front.url, "Alan")) == [
            "Ada",
            "Alan",
        ]


async def test_the_newest_client_reaches_the_oldest_server_over_legacy_sse(tmp_path: Path) -> None:
    with (
        serve_typescript_sdk("2024-11-05", "sse") as upstream,
        gateway(tmp_path, {"s": {"url": upstream}}) as front,
    ):
        async with connect(front.url, "2026-07-28") as client:
            assert await said(client, "s_echo", message="hi") == "hi"
            assert (await client.read_resource("note://greeting")).contents[0].text == "Hello."


@eras
async def test_a_question_is_declined_for_a_caller_that_cannot_be_asked(url: str, era: str) -> None:
    async with connect(url, era) as client:
        assert json.loads(await said(client, "old_elicit")) == {"action": "decline"}


@eras
@servers
async def test_cancelling_reaches_the_server(url: str, era: str, server: str) -> None:
    async with connect(url, era) as client:

        async def becomes(state: str) -> None:
            async with asyncio.timeout(30):
                while json.loads(await said(client, f"{server}_inspect"))["sleeps"].get(era) != state:
                    await asyncio.sleep(0.02)

        call = asyncio.create_task(client.call_tool(f"{server}_sleep", {"seconds": 600, "label": era}))
        await becomes("running")
        call.cancel()
        await becomes("cancelled")


@eras
@servers
async def test_changes_to_lists_and_resources_are_announced(tmp_path: Path, era: str, server: str) -> None:
    heard: asyncio.Queue[str] = asyncio.Queue()

    async def hear(message: Any) -> None:
        heard.put_nowait(message.method)

    async def provoke(client: Any) -> None:
        await said(client, "s_change", name="fresh")
        await said(client, "s_touch", uri="note://greeting")
        wanted = {f"notifications/{kind}/list_changed" for kind in ("tools", "resources", "prompts")}
        wanted.add("notifications/resources/updated")
        async with asyncio.timeout(30):
            while wanted:
                wanted.discard(await heard.get())
        assert await said(client, "s_fresh")
        assert (await client.get_prompt("s_fresh")).messages

    with gateway(tmp_path, {"s": SERVERS[server]}) as running, warnings.catch_warnings(action="ignore"):
        async with connect(running.url, era, message_handler=hear) as client:
            if era == "legacy":
                await client.subscribe_resource("note://greeting")
                await provoke(client)
            else:
                lists = {f"{kind}_list_changed": True for kind in ("tools", "resources", "prompts")}
                async with client.listen(**lists, resource_subscriptions=["note://greeting"]):
                    await provoke(client)


@eras
async def test_on_stdio_filters_and_policy_apply(tmp_path: Path, era: str) -> None:
    servers = {"fs": {**filesystem(tmp_path), "policy": {"readOnly": True}}, "old": SERVERS["old"]}
    allowed = "fs_write_file,FS-ListDirectory,old_elicit"
    arguments = ["serve", "--mcp", str(configure(tmp_path, servers)), "--tools", allowed]
    command = StdioServerParameters(command=str(COMMAND), args=arguments)
    async with connect(command, era, elicitation_callback=accept) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == [
            "fs_list_directory",
            "old_elicit",
        ]
        assert json.loads(await said(client, "old_elicit"))["action"] == "accept"
        for hidden in ("fs_write_file", "fs_read_text_file"):
            with pytest.raises(MCPError, match="Unknown tool"):
                await client.call_tool(hidden, {"path": str(tmp_path / "new.txt"), "content": "x"})
    assert not (tmp_path / "new.txt").exists()


@pytest.mark.parametrize("revision", ["2025-03-26", "2025-11-25", "2026-07-28"])
def test_the_typescript_clients_call_servers_of_both_eras(url: str, revision: str) -> None:
    seen = json.loads(run_node(Path(__file__).with_name("client.mjs"), revision, url).stdout)
    assert seen == {
        "revision": revision,
        "listed": True,
        "old": "hi",
        "new": "hi",
        "links": revision > "2025-03-26",
    }
