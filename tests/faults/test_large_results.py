"""Long strings and lists reach the host apart from the rest of a result, which must make no difference."""

import gc
import json

import pytest
from faults.faulty import Faulty, on
from harness import compile_yardstick, run_node, run_python
from indusagi_mcp import sync

LONG = json.dumps('a "line"\\\n\0é😀' * 3000)
ROWS = json.dumps([{"n": at, "said": 'a "]," é' * (at % 3), "in": [[], {}]} for at in range(3000)])
RESULT = f"""{{"content":[{{"type":"text","text":{LONG}}}],"structuredContent":{{
    "plain":[1,{{"__proto__":"{"x" * 40_000}"}}],"raw é":"{"é" * 20_000}",
    "twice":"{"y" * 20_000}","twice":{LONG},"replaced":{{"constructor":[{LONG}]}},"replaced":{{}},
    "rows":{ROWS},"__proto__":{ROWS},"pages":[{{"rows":{ROWS}}},7],"again":{ROWS},"again":null,
    "gone":{LONG},"gone":null}}}}"""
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


TURNS = """
import { MCPClient } from "indusagi-mcp";

const client = new MCPClient({ name: "long", config: { command: process.argv[1], args: ["--scale", "10"] } });
await client.connect();
// Each look at the clock now seems to take 1 ms, so the outcome does not depend on this machine's speed.
let [time, slices, longest] = [0, 0, 0];
performance.now = () => time++;
const { parse } = JSON;
JSON.parse = (text) => {
  if (text.includes("record ")) longest = Math.max(longest, (slices += text.length));
  return parse(text);
};
const turn = () => {
  slices = 0;
  ticking = setImmediate(turn);
};
let ticking = setImmediate(turn);
const order = [];
const calls = ["rows", "small"].map((name) => client.callTool(name).finally(() => order.push(name)));
const { rows } = (await Promise.all(calls))[0].structuredContent;
clearImmediate(ticking);
console.log(JSON.stringify([rows.length, rows.every((row, at) => row.n === at), longest, order]));
await client.disconnect();
"""


def test_node_parses_a_long_list_over_many_turns_of_its_loop(tmp_path):
    printed = run_node(TURNS, compile_yardstick(tmp_path)).stdout
    count, is_in_order, most_bytes_in_a_turn, settled = json.loads(printed)
    assert (count, is_in_order, settled) == (50_000, True, ["rows", "small"])
    assert 0 < most_bytes_in_a_turn < 700_000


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
