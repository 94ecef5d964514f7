"""A first program's ordinary slips, each of which must work or say what is wrong."""

import json
from pathlib import Path
from typing import Any

import harness
import pytest
from indusagi_mcp import MCPClientPool, MCPError, MCPErrorCode
from protocol.vocabulary import Scripted, headers_of

MISSHAPEN = [[{"name": "a"}], {"servers": {"a": {"command": "x"}}}, {"servers": "mcp.json"}]

LOAD = """
#include <indusagi_mcp.h>
#include <stdio.h>

int main(int argc, char **argv) {
    char *reply;
    imcp_status status = imcp_load_config(argv[argc - 1], &reply);
    printf("[%s,%s]", status == IMCP_OK ? "true" : "false", reply);
    imcp_string_free(reply);
}
"""


@pytest.mark.parametrize("options", MISSHAPEN)
def test_pool_options_of_the_wrong_shape_are_a_config_error(options: Any) -> None:
    with pytest.raises(MCPError, match=r"invalid pool options: .*servers") as raised:
        MCPClientPool(options)
    assert raised.value.code is MCPErrorCode.CONFIG_ERROR
    program = """
        import assert from "node:assert/strict";
        import { MCPClientPool } from "indusagi-mcp";
        const expected = { code: "CONFIG_ERROR", message: /invalid pool options: .*servers/ };
        assert.throws(() => new MCPClientPool(JSON.parse(process.argv[1])), expected);
    """
    harness.run_node(program, json.dumps(options))


async def test_a_refused_reload_leaves_the_pool_as_it_was() -> None:
    pool = MCPClientPool({"servers": []})
    with pytest.raises(MCPError, match="expected a list"):
        await pool.reload({"servers": []})  # type: ignore[arg-type]
    await pool.reload()
    program = """
        import assert from "node:assert/strict";
        import { MCPClientPool } from "indusagi-mcp";
        const pool = new MCPClientPool({ servers: [] });
        await assert.rejects(pool.reload({ servers: [] }), /expected a list/);
        await pool.reload();
    """
    harness.run_node(program)


async def test_a_pool_that_was_never_connected_says_so() -> None:
    pool = MCPClientPool({"servers": [{"name": "peer", "config": harness.everything()}]})
    with pytest.raises(MCPError, match="no server of this pool is connected"):
        await pool.callTool("peer_echo")


async def test_a_pool_whose_only_server_failed_gives_the_cause() -> None:
    async with MCPClientPool(
        {"servers": [{"name": "peer", "config": {"command": "no-such-program"}}]}
    ) as pool:
        with pytest.raises(MCPError, match=r"is connected; peer: .*no-such-program"):
            await pool.callTool("peer_echo")


def test_node_sends_headers_given_as_a_headers_object_or_a_map(scripted: Scripted) -> None:
    server = scripted("http")
    program = """
        import { MCPClient } from "indusagi-mcp";
        const config = { url: process.argv[1], headers: new Map([["x-team", "blue"]]) };
        const client = new MCPClient({ name: "peer", config });
        await client.connect();
        await client.callTool("echo", {}, { headers: new Headers({ "x-user": "ada" }) });
        await client.disconnect();
    """
    harness.run_node(program, server.config["url"])
    [sent] = headers_of(server, "tools/call")
    assert (sent["x-team"], sent["x-user"]) == ("blue", "ada")


def test_c_is_told_why_a_config_gave_no_server(tmp_path: Path) -> None:
    (source := tmp_path / "load.c").write_text(LOAD)
    program, config = harness.compile_c(source, tmp_path), tmp_path / "mcp.json"

    def load(text: str) -> Any:
        config.write_text(text)
        return json.loads(harness.run([program, config]).stdout)

    loaded, error = load('{"servers": {"a": ')
    assert (loaded, error["code"]) == (False, "CONFIG_ERROR")
    assert f"{config}: line 1" in error["message"]
    assert load('{"servers": {}}') == [True, []]
    working = {"name": "b", "config": {"command": "b"}}
    assert load('{"servers": {"a": {}, "b": {"command": "b"}}}') == [True, [working]]
