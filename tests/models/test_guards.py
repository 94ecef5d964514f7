"""Filters, approval and hooks: no route gets past them. tests/node/tools.test.mjs does the same in Node."""

import asyncio
from pathlib import Path
from typing import Any

import pytest
from faults.faulty import Faulty
from harness import filesystem, serve_typescript_sdk
from indusagi_mcp import (
    MCPClient,
    MCPClientPool,
    MCPError,
    MCPServer,
    MCPServerOptions,
    createMCPToolsMap,
    sync,
)


def files(folder: Path, **options: Any) -> dict[str, Any]:
    return {"servers": [{"name": "fs", "transport": {"kind": "stdio", **filesystem(folder)}, **options}]}


async def test_an_entry_may_give_a_transport_a_namespace_a_label_and_metadata(tmp_path: Path) -> None:
    marker = object()
    with serve_typescript_sdk("2025-11-25") as url:
        transport = {"kind": "http", "url": url, "headers": {"x-team": "blue"}}
        entry = {"name": "internal", "transport": transport, "tools": ["inspect"], "metadata": marker}
        async with MCPClientPool(
            {"servers": [{**entry, "namespace": "in", "displayName": "Internal"}]}
        ) as pool:
            assert (await pool.inspectTools())["routes"] == [
                {
                    "name": "in_inspect",
                    "serverName": "internal",
                    "displayName": "Internal",
                    "toolName": "inspect",
                }
            ]
            assert '"x-team":"blue"' in (await pool.callTool("in_inspect")).content[0]["text"]
            assert pool.getAllClients()[0].options.metadata is marker


@pytest.mark.parametrize(
    "options",
    [
        {"tools": ["list_directory"]},
        {"tools": [{"name": "list_directory"}]},
        {"policy": {"exclude": ["write_file"]}},
        {"policy": {"readOnly": True}},
    ],
    ids=["names", "descriptors", "exclude", "readOnly"],
)
async def test_a_hidden_tool_cannot_be_called_by_guessing(tmp_path: Path, options: dict[str, Any]) -> None:
    arguments = {"path": str(tmp_path / "new.txt"), "content": "x"}
    async with MCPClientPool(files(tmp_path, **options)) as pool:
        names = [tool["name"] for tool in await pool.getTools("anthropic")]
        assert "fs_list_directory" in names and "fs_write_file" not in names
        [client] = pool.getAllClients()
        for caller, name in [(pool, "fs_write_file"), (pool, "write_file"), (client, "write_file")]:
            with pytest.raises(MCPError) as raised:
                await caller.callTool(name, arguments)
            assert raised.value.code == "TOOL_NOT_FOUND"
        assert not (await pool.callTool("fs_list_directory", {"path": str(tmp_path)})).isError
    assert list(tmp_path.iterdir()) == []


async def test_a_descriptor_replaces_what_the_model_reads(tmp_path: Path) -> None:
    async with MCPClientPool(
        files(tmp_path, tools=[{"name": "read_text_file", "description": "Ours."}])
    ) as pool:
        [tool] = await pool.getTools("anthropic")
    assert tool["description"] == "Ours." and "path" in tool["input_schema"]["properties"]


def test_restrict_tools_hides_the_rest_from_the_blocking_pool(tmp_path: Path) -> None:
    with sync.MCPClientPool(files(tmp_path)) as pool:
        assert len(pool.getTools()) > 2
        pool.restrictTools("FS-ListDirectory, write_file")
        assert [tool["name"] for tool in pool.getTools()] == ["fs_list_directory"]
        with pytest.raises(MCPError, match="not found"):
            pool.callTool("fs_write_file", {"path": str(tmp_path / "new.txt"), "content": "x"})
    assert list(tmp_path.iterdir()) == []


async def test_only_true_approves_on_any_route(tmp_path: Path) -> None:
    asked = []

    async def approve(call: dict[str, Any]) -> object:
        asked.append((call["serverName"], call["toolName"], call["tool"]["annotations"]["readOnlyHint"]))
        await asyncio.sleep(0)
        return {"yes": True, "no": False, "truthy": "yes", "nothing": None}[call["arguments"]["content"]]

    async with MCPClientPool(files(tmp_path, policy={"approve": approve})) as pool:
        for content in ["yes", "no", "truthy", "nothing", "raises"]:
            result = await pool.callTool(
                "fs_write_file", {"path": str(tmp_path / content), "content": content}
            )
            assert result.isError == (content != "yes") == ("not approved" in result.content[0]["text"])
        [client] = pool.getAllClients()
        tool = createMCPToolsMap(await client.listTools(), client)["fs_write_file"]
        assert (await tool.execute("1", {"path": str(tmp_path / "no"), "content": "no"}))["isError"]
    assert [path.name for path in tmp_path.iterdir()] == ["yes"]
    assert asked == [("fs", "write_file", False)] * 6


def test_approval_sees_what_the_hook_made_of_the_arguments_and_the_result_can_be_replaced(
    tmp_path: Path,
) -> None:
    server, seen = Faulty(tmp_path), []
    entry = {
        "name": "s",
        "config": server.config,
        "policy": {"approve": lambda call: seen.append(call["arguments"]) or True},
        "hooks": {
            "beforeCall": lambda call: {"arguments": {**call["arguments"], "added": 1}},
            "afterCall": lambda call: {
                "result": {"content": [], "structuredContent": {"was": call["result"]["structuredContent"]}}
            },
        },
    }
    with sync.MCPClientPool({"servers": [entry]}) as pool:
        assert pool.callTool("s_echo", {"a": 1}).structuredContent == {"was": {"a": 1, "added": 1}}
    assert seen == [{"a": 1, "added": 1}]


@pytest.mark.parametrize(("hook", "calls"), [("beforeCall", 0), ("afterCall", 1)])
async def test_a_hook_that_raises_lets_nothing_through(tmp_path: Path, hook: str, calls: int) -> None:
    def broken(_call: object) -> None:
        raise ValueError("the hook broke")

    server = Faulty(tmp_path)
    async with MCPClientPool(
        {"servers": [{"name": "s", "config": server.config, "hooks": {hook: broken}}]}
    ) as pool:
        result = await pool.callTool("s_echo", {"private": 1})
    assert (
        result.isError and result.structuredContent is None and "the hook broke" in result.content[0]["text"]
    )
    assert len(server.received("tools/call")) == calls


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": {"readonly": True}}, 'policy has no "readonly"'),
        ({"policy": {"aprove": print}}, 'policy has no "aprove"'),
        ({"hooks": {"before": print}}, 'hooks has no "before"'),
        ({"tools": "echo"}, "tools: expected"),
        ({"policy": {"approve": True}}, "policy.approve must be a function"),
        ({"policy": lambda call: False}, "policy must be an object"),
        ({"hooks": {"afterCall": "log"}}, "hooks.afterCall must be a function"),
        ({"approve": lambda call: False}, "write it as policy.approve"),
        ({"excludeTools": ["echo"]}, "write it as policy.exclude"),
        ({"config": {"command": "unused", "tools": []}}, "write it as tools"),
        ({"handles": ["aproval"]}, "handles: unknown variant"),
    ],
)
def test_a_misspelt_guard_is_not_ignored(tmp_path: Path, options: dict[str, Any], message: str) -> None:
    server = Faulty(tmp_path)
    with sync.MCPClientPool({"servers": [{"name": "s", "config": server.config, **options}]}) as pool:
        failure = pool.getFailures()["s"]
        assert failure.code == "CONFIG_ERROR" and message in failure.message
        with pytest.raises(MCPError):
            pool.callTool("s_echo")
    assert server.received("tools/call") == []


async def test_a_misspelt_guard_is_not_ignored_for_a_server_in_this_process() -> None:
    async with MCPServer(MCPServerOptions("own", [])) as server:
        entry = {"name": "own", "config": await server.startInMemory(), "policy": {"readonly": True}}
        with pytest.raises(MCPError, match='policy has no "readonly"'):
            await MCPClient(entry).connect()


def test_guards_may_be_methods_and_other_unknown_options_are_ignored(tmp_path: Path) -> None:
    class Refuser:
        def approve(self, _call: object) -> bool:
            return False

    class Recorder:
        def __init__(self) -> None:
            self.seen = {object()}

        def beforeCall(self, call: dict[str, Any]) -> None:
            self.seen.add(call["toolName"])

    server, hooks = Faulty(tmp_path), Recorder()
    entry = {"name": "s", "config": server.config, "policy": Refuser(), "hooks": hooks, "note": object()}
    with sync.MCPClientPool({"servers": [entry]}) as pool:
        assert pool.callTool("s_echo").isError
    assert "echo" in hooks.seen and server.received("tools/call") == []


def test_a_guard_on_the_pool_is_not_ignored(tmp_path: Path) -> None:
    with pytest.raises(MCPError, match="write it as policy in a server's entry"):
        MCPClientPool({**files(tmp_path), "policy": {"readOnly": True}})
