"""Long strings reach Python and Node apart from the rest of a result, which must make no difference."""

import gc
import json

import pytest
from faults.faulty import Faulty, on
from harness import run_node, run_python
from indusagi_mcp import sync

LONG = json.dumps('a "line"\\\n\0é😀' * 3000)
RESULT = f"""{{"content":[{{"type":"text","text":{LONG}}}],"structuredContent":{{
    "plain":[1,{{"__proto__":"{"x" * 40_000}"}}],"raw é":"{"é" * 20_000}",
    "twice":"{"y" * 20_000}","twice":{LONG},"replaced":{{"constructor":[{LONG}]}},"replaced":{{}}}}}}"""
RESULT = RESULT.replace("\n    ", "")

PYTHON = """
import json, sys
from indusagi_mcp import sync

with sync.MCPClient({"name": "long", "config": json.loads(sys.argv[1])}) as client:
    result = client.callTool("echo")
    print(json.dumps({"content": result.content, "structuredContent": result.structuredContent}))
"""
NODE = """
import { MCPClient } from "indusagi-mcp";

const client = new MCPClient({ name: "long", config: JSON.parse(process.argv[1]) });
await client.connect();
console.log(JSON.stringify(await client.callTool("echo")));
console.log(await client.callTool("echo", {}, { raw: true }));
await client.disconnect();
"""


@pytest.mark.parametrize(
    ("runner", "program"), [(run_python, PYTHON), (run_node, NODE)], ids=["python", "node"]
)
def test_a_result_is_what_the_hosts_own_parser_would_make(tmp_path, runner, program):
    reply = ["raw", '{"jsonrpc":"2.0","id":$ID,"result":', RESULT, "}"]
    with Faulty(tmp_path, "stdio", on("tools/call", reply)) as server:
        parsed, *raw = runner(program, json.dumps(server.config)).stdout.splitlines()
    assert json.loads(parsed) == json.loads(RESULT)
    assert raw == ([RESULT] if runner is run_node else [])


@pytest.mark.parametrize("collects", [False, True])
def test_a_large_result_leaves_pythons_collector_as_it_was(tmp_path, collects):
    rows = {"rows": [{"id": at} for at in range(5000)]}
    with (
        Faulty(tmp_path, "stdio") as server,
        sync.MCPClient({"name": "a", "config": server.config}) as client,
    ):
        gc.enable() if collects else gc.disable()
        try:
            assert client.callTool("echo", rows).structuredContent == rows
            assert gc.isenabled() == collects
        finally:
            gc.enable()
