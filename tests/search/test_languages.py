"""Search and budgets from Rust, C, Python and Node. The rules are tested in core/src/pool/search."""

import json
import re
from pathlib import Path

import pytest
from harness import filesystem
from harness.drivers import LANGUAGES, Driver


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_tool_is_found_by_meaning_and_called_and_its_result_read_in_parts(
    language: str, tmp_path: Path
) -> None:
    (notes := tmp_path / "notes.txt").write_text("0123456789" * 30)
    with Driver(language) as driver:
        servers = [{"name": "fs", "config": filesystem(tmp_path)}]
        pool = driver.pool(servers=servers, resultBudget=200, handles=["embed"])
        pool.call("connectAll")

        listed = pool.call("getTools", format="anthropic", search={"always": ["fs_read_text_file"]})
        assert [tool["name"] for tool in listed] == [
            "search_tools",
            "call_tool",
            "fs_read_text_file",
            "read_result",
        ]
        assert pool.call("getTools", format="openai-responses", defer=True)[0] == {"type": "tool_search"}
        assert pool.fail("getTools", format="gemini", defer=True).code == "INVALID_PARAMETERS"
        strict = pool.call("getTools", format="anthropic", search=True, strict=True)
        assert [tool.get("strict") for tool in strict] == [True, None, True]

        search = pool.start("searchTools", query="relocate", limit=1, format="openai")
        for _ in "the query", "the tools":
            request = pool.request("embed")
            texts = request.params["texts"]
            request.respond(
                [[1, 0] if text.startswith(("relocate", "fs move")) else [0, 1] for text in texts]
            )
        assert [tool["function"]["name"] for tool in search.result()] == ["fs_move_file"]

        search = pool.start("callTool", name="search_tools", arguments={"query": "read a text file"})
        pool.request("embed").reject("no model today")
        assert "fs_read_text_file" in [
            tool["name"] for tool in json.loads(search.result()["content"][0]["text"])
        ]
        assert re.search("embed failed.*no model today", pool.event("log", {"level": "warning"})["message"])

        call = {"name": "fs_read_text_file", "arguments": {"path": str(notes)}}
        whole = pool.call("callTool", name="call_tool", arguments=call)
        assert whole["content"][0]["text"] == notes.read_text()
        rest = {"id": whole["_meta"]["indusagi/budget"]["id"], "offset": 200}
        assert pool.call("callTool", name="read_result", arguments=rest)["content"] == [
            {"type": "text", "text": notes.read_text()[200:]}
        ]
