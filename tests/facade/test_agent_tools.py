"""Agent tools, registries, error factories and the client factory in Python."""

import asyncio
import gc
import json
import pickle
import threading
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest
from facade.tokens import Token
from harness import alive, eventually, everything, filesystem, serve_typescript_sdk, typescript_sdk
from indusagi import mcp
from indusagi_mcp import sync
from mcp.types import TextContent

SDK = typescript_sdk("2025-11-25")


class Double:
    serverName = "double"
    connected = True

    def __init__(self, outcome: Any) -> None:
        self.outcome = outcome

    async def callTool(self, name: str, args: Any) -> Any:
        if isinstance(self.outcome, BaseException):
            raise self.outcome
        return await self.outcome.wait() if isinstance(self.outcome, asyncio.Event) else self.outcome


def tool_of(double: Double, **options: Any) -> Any:
    return mcp.createMCPAgentToolFactory(mcp.MCPToolDefinition("t", {}), double, **options)()


def text(result: dict[str, Any]) -> str:
    return "\n".join(block["text"] for block in result["content"])


async def inspect(client: Any) -> Any:
    return json.loads((await client.callTool("inspect", {})).content[0]["text"])


@pytest.fixture
async def client() -> AsyncIterator[Any]:
    async with mcp.MCPClient({"name": "sdk", "config": SDK}) as client:
        yield client


@pytest.mark.parametrize(("output", "lines"), [(None, 4), ("full", 200)])
async def test_the_config_decides_how_much_of_a_file_the_model_sees(
    tmp_path: Path, output: str | None, lines: int
) -> None:
    (tmp_path / "long.txt").write_text("\n".join(["row"] * 200))
    (tmp_path / "mcp.json").write_text(
        json.dumps({"servers": {"fs": {**filesystem(tmp_path), "toolOutput": output}}})
    )
    registry = mcp.ToolRegistry()
    pool, count = await mcp.initializeMCP(registry, str(tmp_path / "mcp.json"))
    async with pool:
        assert count == len(registry.list_metadata()) == len((await pool.listAllTools())["fs"]) > 5
        tool = registry.create("fs_read_text_file")
        result = await tool.execute("1", {"path": str(tmp_path / "long.txt")}, None, None)
    assert (tool.label, tool.category, tool.description[:5]) == ("read_text_file", "mcp", "[fs] ")
    assert tool.parameters["required"] == ["path"] and tool.parameters["additionalProperties"] is True
    assert text(result).count("row") == lines
    assert result["details"].content[0]["text"].count("row") == 200


async def test_images_pass_through_and_links_are_described() -> None:
    async with mcp.MCPClient({"name": "all", "config": everything()}) as client:
        tools = mcp.createMCPToolsMap(await client.listTools(), client)
        image = await tools["all_get-tiny-image"].execute("1", None)
        links = await tools["all_get-resource-links"].execute("2", {"count": 2})
    assert image["content"] == image["details"].content
    assert "image" in [block["type"] for block in image["content"]]
    assert text(links).count("[Resource link: demo://") == 2


async def test_progress_reaches_on_update(client: Any) -> None:
    updates: list[Any] = []
    tool = mcp.createMCPToolsRecord(await client.listTools(), client)["sdk_count"]
    await tool.execute("1", {"steps": 2}, None, updates.append)
    assert [update["details"]["progress"] for update in updates] == [1, 2]
    assert text(updates[0]).startswith("Progress: 1/2")


async def test_a_token_cancelled_from_another_thread_stops_the_call_on_the_server(client: Any) -> None:
    token = Token()
    tool = mcp.createMCPToolsMap(await client.listTools(), client)["sdk_sleep"]
    running = asyncio.create_task(tool.execute("1", {"seconds": 600, "label": "nap"}, token))
    while not (await inspect(client))["sleeps"]:
        await asyncio.sleep(0.02)
    threading.Thread(target=token.cancel).start()
    result = await running
    assert (text(result), result["details"], result["isError"]) == (
        "Tool execution aborted",
        {"error": "Aborted"},
        True,
    )
    while (await inspect(client))["sleeps"] != {"nap": "cancelled"}:
        await asyncio.sleep(0.02)
    assert token.callbacks == []
    assert (await tool.execute("2", {}, token))["details"]["code"] == "TIMEOUT"


async def test_a_signal_with_no_callbacks_is_polled() -> None:
    class Signal:
        aborted = False

    running = asyncio.create_task(tool_of(Double(asyncio.Event())).execute("1", {}, signal := Signal()))
    await asyncio.sleep(0)
    signal.aborted = True
    assert (await running)["details"] == {"error": "Aborted"}


async def test_cancelling_the_task_is_not_turned_into_a_result() -> None:
    running = asyncio.create_task(tool_of(Double(asyncio.Event())).execute("1", {}, token := Token()))
    await asyncio.sleep(0)
    token.cancel()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running


async def test_a_tool_keeps_its_server_alive_after_the_pool_is_dropped() -> None:
    pool = mcp.MCPClientPool({"servers": [{"name": "sdk", "config": SDK}]})
    await pool.connectAll()
    [client] = pool.getAllClients()
    pid = (await inspect(client))["pid"]
    tool = mcp.createMCPToolsMap(await client.listTools(), client)["sdk_echo"]
    del pool, client
    gc.collect()
    assert text(await tool.execute("1", {"message": "here"})) == "here"
    del tool
    gc.collect()
    await eventually(lambda: not alive(pid))


async def test_a_pool_reads_its_list_again_once_it_is_edited() -> None:
    servers: list[Any] = []
    pool = mcp.MCPClientPool(mcp.MCPClientPoolOptions(servers))
    servers.append({"name": "first", "config": SDK})
    async with pool:
        pid = (await inspect(pool.getClient("first")))["pid"]
        servers.append({"name": "second", "config": SDK})
        await pool.reload()
        assert [client.serverName for client in pool.getAllClients()] == ["first", "second"]
        assert (await inspect(pool.getClient("first")))["pid"] != pid


async def test_a_tool_may_come_from_a_blocking_pool_whose_list_was_edited() -> None:
    servers: list[Any] = []
    pool = sync.MCPClientPool({"servers": servers})
    servers.append({"name": "sdk", "config": SDK})
    with pool:
        [client] = pool.getAllClients()
        tool = mcp.createMCPToolsMap(client.listTools(), client)["sdk_echo"]
        assert text(await tool.execute("1", {"message": "here"})) == "here"


class CancelledByToken(Exception):
    pass


@pytest.mark.parametrize(
    ("outcome", "shown", "is_error"),
    [
        ("plain", "plain", False),
        ({"a": 1}, '{\n  "a": 1\n}', False),
        ({"content": [{"type": "text", "text": "no"}], "isError": True}, "no", True),
        (mcp.MCPToolCallResult([{"type": "text", "text": "x" * 501}]), "x" * 500 + "...", False),
        (mcp.createTimeoutError("wait"), "MCP Error: Operation timed out: wait", True),
        (mcp.MCPToolCallResult([SimpleNamespace(type="text", text="by attribute")]), "by attribute", False),
        (SimpleNamespace(content=[TextContent(type="text", text="a model")]), "a model", False),
        (ValueError("broken"), "Error: broken", True),
        (CancelledByToken(), "Tool execution aborted", True),
    ],
)
async def test_whatever_a_double_gives_becomes_a_result(outcome: Any, shown: str, is_error: bool) -> None:
    result = await tool_of(Double(outcome)).execute("1", None, Token(), print)
    assert (text(result), result["isError"]) == (shown, is_error)
    assert isinstance(outcome, Exception) or result["details"] is outcome


async def test_a_disconnected_client_is_not_called() -> None:
    double = Double(AssertionError())
    double.connected = False
    details = {"error": "MCP server double not connected", "code": "NOT_CONNECTED"}
    assert (await tool_of(double).execute("1", {}))["details"] == {
        **details,
        "serverName": "double",
        "toolName": "t",
    }


async def test_the_factory_takes_and_checks_tool_output() -> None:
    assert text(await tool_of(Double("x" * 600), toolOutput="full").execute("1", {})) == "x" * 600
    with pytest.raises(mcp.MCPError, match=r"toolOutput.*preview"):
        tool_of(Double(""), toolOutput="all")


async def test_a_tool_that_a_registry_refuses_is_reported_and_skipped(
    capsys: pytest.CaptureFixture[str],
) -> None:
    class Picky:
        def register(self, meta: Any, create: Callable[[], Any]) -> None:
            if meta.label == "bad":
                raise ValueError("refused")
            assert meta["name"] == meta.name == create().name

    tools = [mcp.MCPToolDefinition(name, {}) for name in ("bad", "good")]
    assert await mcp.registerMCPToolsInRegistry(Picky(), Double(""), tools) == 1
    output = capsys.readouterr()
    assert output.out == "" and "'bad': refused" in output.err


def test_the_error_factories_word_their_errors() -> None:
    cause, own = OSError("refused"), {"any": {1}}
    errors = [
        (
            mcp.createConnectionError("s", cause),
            "[CONNECTION_FAILED]: Failed to connect to MCP server: s (server: s)",
            {"cause": "refused"},
        ),
        (mcp.createTimeoutError("wait"), "[TIMEOUT]: Operation timed out: wait", {"operation": "wait"}),
        (
            mcp.createToolNotFoundError("t"),
            "[TOOL_NOT_FOUND]: Tool not found: t (tool: t)",
            {"toolName": "t"},
        ),
        (
            mcp.createInvalidParametersError("t", own),
            "[INVALID_PARAMETERS]: Invalid parameters for tool: t (tool: t)",
            own,
        ),
        (mcp.createServerError("no", "s", own), "[SERVER_ERROR]: no (server: s)", own),
        (mcp.createNotConnectedError(), "[NOT_CONNECTED]: Not connected to MCP server", None),
        (mcp.createConfigError("no", own), "[CONFIG_ERROR]: no", own),
        (
            mcp.createSchemaConversionError("t", 0),
            "[SCHEMA_CONVERSION_ERROR]: Failed to convert schema for tool: t (tool: t)",
            0,
        ),
    ]
    assert errors[0][0].__cause__ is cause
    for error, shown, details in errors:
        assert (str(error), error.details) == (f"MCPError {shown}", details)
        assert pickle.loads(pickle.dumps(error)).toJSON() == error.toJSON()


def test_the_schema_functions_take_and_give_plain_dicts() -> None:
    closed = {"type": "object", "properties": {"n": {"type": "integer"}}, "additionalProperties": False}
    opened = {**closed, "additionalProperties": True}
    assert mcp.jsonSchemaToTypeBox({**closed, "$comment": ""}) == closed
    assert (
        mcp.applyPassthrough(closed)
        == mcp.convertMCPInputSchema(closed)
        == mcp.convertMCPOutputSchema(closed)
        == opened
    )
    assert closed["additionalProperties"] is False
    assert [
        mcp.convertMCPOutputSchema(None),
        mcp.convertMCPOutputSchema({}),
        mcp.jsonSchemaToTypeBox(None),
    ] == [None, None, {}]


async def test_a_factory_client_connects_on_first_use_and_again_until_it_is_closed() -> None:
    async with mcp.createMCPClientFactory()({"kind": "stdio", **SDK}) as client:
        tools, first = await asyncio.gather(client.listTools(), inspect(client))
        assert "echo" in [tool.name for tool in tools]
        with pytest.raises(mcp.MCPError):
            await client.callTool({"name": "exit"})
        second = await inspect(client)
        assert second["pid"] != first["pid"]
    assert not alive(second["pid"])
    with pytest.raises(mcp.MCPError, match="NOT_CONNECTED"):
        await client.listTools()


async def test_a_factory_client_sends_its_headers() -> None:
    with serve_typescript_sdk("2025-11-25") as url:
        async with mcp.createMCPClientFactory()(
            {"kind": "http", "url": url, "headers": {"x-key": "k"}}
        ) as client:
            assert (await inspect(client))["headers"]["x-key"] == "k"
