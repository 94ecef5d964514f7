"""`search`, and `serve --search --result-budget`, on the reference servers."""

import json
import re
from pathlib import Path

import pytest
from cli.command import Command
from gateway.launch import ERAS, connect, gateway, said
from harness import everything, filesystem
from mcp.types import ElicitResult


def test_the_command_lists_the_best_tools(tmp_path: Path) -> None:
    mcp = Command(tmp_path)
    mcp.configure(fs=filesystem(tmp_path))
    heading, *rows = mcp("search", "rename", "a", "file", "--limit", "2").stdout.splitlines()
    assert heading.split() == ["TOOL", "ARGUMENTS", "DESCRIPTION"]
    assert len(rows) == 2 and rows[0].split()[:3] == ["fs_move_file", "source", "destination"]
    [tool] = mcp.json("search", "file", "--format", "anthropic", "--tools", "fs_write_file")
    assert (tool["name"], "input_schema" in tool) == ("fs_write_file", True)
    assert mcp("search", "zebra").stderr == "There are no tools that match.\n"


@pytest.mark.parametrize("era", ERAS)
async def test_a_client_searches_calls_is_asked_and_reads_on(era: str, tmp_path: Path) -> None:
    text = "".join(f"line {number} é\n" for number in range(150))
    (notes := tmp_path / "notes.txt").write_text(text)
    servers = {"fs": filesystem(tmp_path) | {"excludeTools": ["write_file"]}, "all": everything()}
    flags = "--search", "--always", "fs_read_text_file", "--result-budget", "700"

    async def decline(*_: object) -> ElicitResult:
        return ElicitResult(action="decline")

    with gateway(tmp_path, servers, *flags) as served:
        async with connect(served.url, era, elicitation_callback=decline) as client:
            listed = [tool.name for tool in (await client.list_tools()).tools]
            assert listed == ["search_tools", "call_tool", "fs_read_text_file", "read_result"]

            found = json.loads(await said(client, "search_tools", query="the sum of two numbers"))
            assert "42" in await said(
                client, "call_tool", name=found[0]["name"], arguments={"a": "2", "b": 40}
            )
            assert "declined" in await said(client, "call_tool", name="all_trigger-elicitation-request")

            wrong = await client.call_tool("call_tool", {"name": "all_get-sum", "arguments": {"a": 2}})
            assert wrong.is_error and '"b" is a required property' in wrong.content[-1].text
            write = {"path": str(notes), "content": ""}
            hidden = await client.call_tool("call_tool", {"name": "fs_write_file", "arguments": write})
            assert hidden.is_error and "There is no tool named" in hidden.content[0].text

            parts = [await client.call_tool("fs_read_text_file", {"path": str(notes)})]
            while len(parts[-1].content) == 2:
                arguments = json.loads(re.search("{.*}", parts[-1].content[1].text)[0])
                parts.append(await client.call_tool("read_result", arguments))
            assert [part.content[0].text for part in parts] == [text[:700], text[700:1400], text[1400:]]


async def test_without_the_flags_a_gateway_has_no_such_tools(tmp_path: Path) -> None:
    with gateway(tmp_path, {"fs": filesystem(tmp_path)}) as served:
        async with connect(served.url, "legacy") as client:
            with pytest.raises(Exception, match="Unknown tool: call_tool"):
                await client.call_tool("call_tool", {"name": "fs_list_allowed_directories"})
