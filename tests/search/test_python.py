"""What is particular to Python: the blocking pool, kinds of `embed`, agent tools, and the manual's model."""

import array
import asyncio
import json
import re
import runpy
import sys
from pathlib import Path
from typing import Any

import pytest
from harness import ROOT, filesystem, run
from indusagi_mcp import MCPClientPool, MCPError, loadMCPTools, renderToolResults, sync
from models.provider_rules import complaints
from openai.types.responses import ToolParam
from pydantic import TypeAdapter

EXAMPLE = ROOT / "examples/python/embedding.py"
PROVIDERS = ("openai", "openai-responses", "anthropic", "gemini")


def files(folder: Path, **options: Any) -> dict[str, Any]:
    return {"servers": [{"name": "fs", "config": filesystem(folder)}], **options}


def embed(texts: list[str]) -> list[Any]:
    """Arrays, which have `tolist` as NumPy's do."""
    return [
        array.array("f", [1, 0] if text.startswith(("relocate", "fs move")) else [0, 1]) for text in texts
    ]


def test_the_blocking_pool_searches_defers_and_cuts_for_every_provider(tmp_path: Path) -> None:
    (notes := tmp_path / "notes.txt").write_text("a" * 50 + "b" * 50)
    with sync.MCPClientPool(files(tmp_path, embed=embed, resultBudget=50)) as pool:
        assert [tool["name"] for tool in pool.searchTools("relocate")] == ["fs_move_file"]
        result = pool.callTool("fs_read_text_file", {"path": str(notes)})
        assert result.content[0]["text"] == result.structuredContent["content"] == notes.read_text()
        for format in PROVIDERS:
            assert complaints(format, pool.getTools(format, search=True)) == []
            shown = json.dumps(renderToolResults(format, [{"id": "1", "name": "x", "result": result}]))
            assert "a" * 50 in shown and "bb" * 20 not in shown and "read_result" in shown

        deferred = pool.getTools("openai-responses", defer={"always": ["fs_read_file"]})
        described = [{"description": None, **tool} if "name" in tool else tool for tool in deferred]
        assert TypeAdapter(list[ToolParam]).validate_python(described) == described
        assert [tool.get("name") for tool in deferred if "defer_loading" not in tool] == [
            None,
            "fs_read_file",
            "read_result",
        ]
        [loss] = pool.inspectTools(search={"always": ["fs_raed"]})["losses"]
        assert "fs_raed" in loss["message"]


async def test_embed_may_be_async(tmp_path: Path) -> None:
    async with MCPClientPool(files(tmp_path, embed=lambda texts: asyncio.to_thread(embed, texts))) as pool:
        assert [tool["name"] for tool in await pool.searchTools("relocate")] == ["fs_move_file"]


def test_wrong_options_are_named() -> None:
    for options, cause in [({"resultBudget": 0}, "resultBudget"), ({"embed": "a-model"}, "embed")]:
        with pytest.raises(MCPError, match=cause):
            sync.MCPClientPool({"servers": [], **options})
    pool = sync.MCPClientPool({"servers": []})
    for options, cause in [
        ({"search": True, "defer": True}, "not both"),
        ({"search": {"allways": []}}, "search.*allways"),
        ({"search": ["fs_read_file"]}, "search: expected"),
    ]:
        with pytest.raises(MCPError, match=cause):
            pool.getTools("anthropic", **options)
    with pytest.raises(MCPError, match="limit"):
        pool.searchTools("file", limit=-1)


async def test_agent_tools_search_and_keep_to_the_budget(tmp_path: Path) -> None:
    text = "".join(f"line {number}\n" for number in range(20))
    (notes := tmp_path / "notes.txt").write_text(text)
    (config := tmp_path / "mcp.json").write_text(json.dumps({"servers": {"fs": filesystem(tmp_path)}}))
    search, call, read = await loadMCPTools(config, search=True, resultBudget=100)

    found = json.loads((await search.execute("1", {"query": "read_text_file"}))["content"][0]["text"])
    first = await call.execute("2", {"name": found[0]["name"], "arguments": {"path": str(notes)}})
    start, notice = (block["text"] for block in first["content"])
    rest = await read.execute("3", json.loads(re.search("{.*}", notice)[0]))

    assert (start, rest["content"][0]["text"]) == (text[:100], text[100:])
    assert first["details"].content[0]["text"] == text


def test_the_ranking_benchmark_scores_a_set(tmp_path: Path) -> None:
    tools = [
        {"server": "s", "name": name, "inputSchema": {"type": "object"}} for name in ("add", "send_mail")
    ]
    queries = [{"query": query, "relevant": ["s/send_mail"]} for query in ("mail", "letter")]
    (labelled := tmp_path / "set.json").write_text(json.dumps({"tools": tools, "queries": queries}))
    printed = run([sys.executable, ROOT / "bench/ranking.py", labelled]).stdout
    assert re.findall(r"[\d.]+%", printed) == ["50.0%", "50.0%", "100.0%"]


def test_the_manual_shows_the_example_as_it_is() -> None:
    [shown] = re.findall(r"```py\n(.*?)```", (ROOT / "docs/search.md").read_text(), re.DOTALL)
    assert EXAMPLE.read_text().endswith(f'"""\n\n{shown}')


def test_the_examples_model_finds_a_tool_that_shares_no_word(tmp_path: Path) -> None:
    pytest.importorskip("onnxruntime", reason="it needs the packages and the model that the example names")
    with sync.MCPClientPool(files(tmp_path, embed=runpy.run_path(str(EXAMPLE))["embed"])) as pool:
        assert pool.searchTools("make a folder")[0]["name"] == "fs_create_directory"
