"""Rules, `perUser` and the audit file, with the official client and real servers. Rust tests the logic."""

import asyncio
import json
import re
import stat
import subprocess
import warnings
from contextlib import asynccontextmanager

import httpx2
import mcp_types as types
import pytest
from faults.faulty import Faulty
from gateway.launch import ERAS, configure, connect, gateway, said
from harness import (
    COMMAND,
    NODE_MODULES,
    descendants,
    eventually,
    running,
    serve_typescript_sdk,
    typescript_sdk,
)
from indusagi_mcp import MCPClientPool, MCPConfigFile, loadMCPConfig, saveConfig
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError

MEMORY = str(NODE_MODULES / "@modelcontextprotocol/server-memory/dist/index.js")
FORM = {"message": "ann's secret", "requestedSchema": {"type": "object", "properties": {}}}


def users(*names):
    return {name: {"token": f"token-{name.encode().hex()}"} for name in names}


@asynccontextmanager
async def signed_in(front, name, era="legacy", **options):
    headers = {"Authorization": f"Bearer {users(name)[name]['token']}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        connect(streamable_http_client(front.url, http_client=http), era, **options) as client,
    ):
        yield client


async def names(client):
    return {tool.name for tool in (await client.list_tools()).tools}


async def test_each_user_keeps_their_own_state_in_a_file_that_their_name_cannot_move(tmp_path):
    (data := tmp_path / "data").mkdir()
    people, audit = ["ann", "Ann", "../ann"], tmp_path / "audit.jsonl"
    env = {"MEMORY_FILE_PATH": f"{data}/${{user}}.jsonl"}
    memory = {"command": "node", "args": [MEMORY], "env": env, "perUser": True, "idleTimeout": 1000}

    async def remember(front, name, era, all_are_here):
        async with signed_in(front, name, era) as client:
            note = {"name": name, "entityType": "note", "observations": ["private"]}
            await said(client, "memory_create_entities", entities=[note])
            await all_are_here.wait()
            await eventually(
                lambda: not any(MEMORY in line for line in descendants(front.process.pid).values())
            )
            await all_are_here.wait()
            return [each["name"] for each in json.loads(await said(client, "memory_read_graph"))["entities"]]

    audit.touch(mode=0o644)
    with gateway(
        tmp_path, {"memory": memory}, settings={"users": users(*people), "audit": str(audit)}
    ) as front:
        all_are_here = asyncio.Barrier(len(people))
        found = await asyncio.gather(
            *map(remember, [front] * 3, people, [*ERAS, "legacy"], [all_are_here] * 3)
        )
    assert found == [[name] for name in people]
    assert len({file.name.lower() for file in data.iterdir()} - {"ann.jsonl"}) == 2
    lines = [json.loads(line) for line in audit.read_text().splitlines()]
    assert sorted((line["user"], line["outcome"]) for line in lines) == sorted(
        (name, "ok") for name in people * 2
    )
    assert (stat.S_IMODE(audit.stat().st_mode), "private" in audit.read_text()) == (0o600, False)


async def test_an_edit_of_the_rules_applies_at_once_and_a_faulty_one_not_at_all(tmp_path):
    heard = []

    async def hear(message):
        heard.append(message.method)

    def settings(*tools, **more):
        return {"users": users("ann", "bob"), "access": [{"users": ["bob"], "tools": tools, **more}]}

    servers = {"s": typescript_sdk("2025-11-25")}
    with gateway(tmp_path, servers, "--watch", settings=settings("s_*")) as front:
        config = front.log.with_name("mcp.json")
        async with (
            signed_in(front, "ann") as ann,
            signed_in(front, "bob", "2026-07-28", message_handler=hear) as bob,
            bob.listen(tools_list_changed=True),
        ):
            assert (await names(ann), (await ann.list_resources()).resources) == (set(), [])
            assert "s_add" in await names(bob)
            assert (await bob.read_resource("note://greeting")).contents[0].text == "Hello."
            heard.clear()

            config.write_text(json.dumps({"servers": servers, "gateway": settings("s_echo")}))
            await eventually(lambda: "notifications/tools/list_changed" in heard)
            with pytest.raises(MCPError, match="Unknown resource"):
                await bob.read_resource("note://greeting")

            for text, words in [
                (
                    json.dumps({"servers": servers, "gateway": settings("*", scope=[])}),
                    "unknown field `scope`",
                ),
                (json.dumps({"servers": servers}), "start it again"),
                ("{", "Invalid config file .*line 1"),
            ]:
                config.write_text(text)
                await eventually(lambda words=words: re.search(words, front.log.read_text()))
                assert await names(bob) == {"s_echo"}
                assert httpx2.post(front.url, json={}, trust_env=False).status_code == 401

        def status(name):
            token = {"Authorization": f"Bearer {users(name)[name]['token']}"} if name else {}
            return httpx2.post(front.url, json={}, headers=token, trust_env=False).status_code

        assert status("bob") != 401
        config.write_text(json.dumps({"servers": servers, "gateway": {"users": {}}}))
        await eventually(lambda: status("bob") == 401)
        assert status(None) == 401


@pytest.mark.parametrize("era", ERAS)
async def test_a_question_from_a_call_that_was_given_up_does_not_reach_the_next_user(tmp_path, era):
    server, gate, asked = Faulty(tmp_path), tmp_path / "gate", []

    async def note(_context, params):
        asked.append(params.message)
        return types.ElicitResult(action="accept", content={})

    with gateway(tmp_path, {"s": server.config}, settings={"users": users("ann", "bob")}) as front:
        async with (
            signed_in(front, "ann", era) as ann,
            signed_in(front, "bob", era, elicitation_callback=note) as bob,
        ):
            steps = [["gate", str(gate)], ["ask", "elicitation/create", FORM], ["mark", "over"]]
            anns = asyncio.create_task(ann.call_tool("s_run", {"steps": steps}))
            await eventually(lambda: server.received("tools/call"))
            anns.cancel()
            await eventually(lambda: server.received("notifications/cancelled"))
            bobs = asyncio.create_task(bob.call_tool("s_run", {"steps": [["hang"]]}))
            await eventually(lambda: len(server.received("tools/call")) == 2)
            gate.touch()
            await eventually(lambda: server.events("mark"))
            bobs.cancel()
        await eventually(
            lambda: re.search('was declined: .* gave up. Set "perUser": true', front.log.read_text())
        )
    assert asked == []


async def test_what_a_shared_server_printed_is_told_to_the_operator_and_to_no_user(tmp_path):
    servers = {"s": {**Faulty(tmp_path).config, "timeout": 500, "connectTimeout": 30_000}}
    with gateway(tmp_path, servers, settings={"users": users("ann", "bob")}) as front:
        async with signed_in(front, "ann") as ann, signed_in(front, "bob") as bob:
            steps = [["write", "secret of ann\n"], ["stderr", "secret of ann\n"], ["text", "done"]]
            await said(ann, "s_run", steps=steps)
            for step, words in [(["hang"], "timeout"), (["exit", 3], "has failed")]:
                with pytest.raises(MCPError, match=words) as failure:
                    await bob.call_tool("s_run", {"steps": [step]})
                assert "secret" not in repr(failure.value.error)
        await eventually(lambda: "secret of ann" in front.log.read_text())


async def test_over_http_each_user_gets_their_own_questions_and_logs_and_the_instructions(tmp_path):
    both_are_asked = asyncio.Barrier(2)

    async def visit(front, name):
        logs = []

        async def answer(_context, _params):
            await both_are_asked.wait()
            return types.ElicitResult(action="accept", content={"name": name})

        async def log(params):
            logs.append((params.logger, params.data))

        async with signed_in(front, name, elicitation_callback=answer, logging_callback=log) as client:
            assert client.instructions.endswith("Call echo first.")
            assert name in await said(client, "s_elicit")
            await said(client, "s_log")
            await both_are_asked.wait()
        return logs

    with (
        serve_typescript_sdk("2026-07-28") as url,
        gateway(tmp_path, {"s": {"url": url}}, settings={"users": users("ann", "bob")}) as front,
        warnings.catch_warnings(action="ignore"),
    ):
        await eventually(lambda: "is ready" in front.log.read_text())
        logs = await asyncio.gather(visit(front, "ann"), visit(front, "bob"))
    assert logs == [[("s", "peer warning"), ("s", "peer error")]] * 2


@pytest.mark.parametrize(
    ("settings", "other_file", "words"),
    [
        ({"users": users("ann"), "acces": []}, None, "unknown field `acces`"),
        ({"users": users("ann"), "access": [{"users": ["bob"], "tools": []}]}, None, '"bob" is not one of'),
        ({"users": {}}, None, "gateway.users is empty"),
        ({"audit": "/dev/full"}, None, "cannot be written"),
        (None, "gateway.json", "gateway.json: cannot be read"),
    ],
)
def test_settings_that_cannot_be_used_stop_the_gateway_from_starting(tmp_path, settings, other_file, words):
    server = Faulty(tmp_path)
    files = ["--mcp", configure(tmp_path, {"s": server.config}, settings)]
    files += ["--mcp", tmp_path / other_file, "--watch"] if other_file else []
    done = subprocess.run(
        [COMMAND, "serve", "--http", "0", *files], capture_output=True, text=True, timeout=30
    )
    assert (done.returncode != 0, done.stdout, server.pids()) == (True, "", [])
    assert words in done.stderr


def test_a_plain_gateway_serves_although_one_of_its_files_is_missing(tmp_path):
    files = ["--mcp", configure(tmp_path, {"s": Faulty(tmp_path).config}), "--mcp", tmp_path / "absent.json"]
    with running([COMMAND, "serve", "--http", "0", *files], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("http://127.0.0.1:")


def test_the_command_shows_the_settings_without_their_tokens_or_names_their_fault(tmp_path):
    def show(settings, *flags):
        command = [COMMAND, "config", "--mcp", configure(tmp_path, {}, settings), *flags]
        return subprocess.run(command, capture_output=True, text=True, timeout=30)

    good = {"users": {"ann": {"token": "hunter2"}}}
    assert json.loads(show(good, "--json").stdout)["gateway"] == {
        "settings": {"users": {"ann": {"token": "***"}}}
    }
    assert re.search(r'users +\{"ann":\{"token":"\*\*\*"\}\}', show(good).stdout)
    faulty = show({**good, "adit": "x"})
    assert (faulty.returncode, "`adit`" in faulty.stdout, "hunter2" in faulty.stdout) == (1, True, False)


async def test_a_pool_passes_over_the_gateway_key_and_says_why_it_lacks_a_per_user_server(tmp_path, capfd):
    shared, own, settings = Faulty(tmp_path), Faulty(tmp_path), {"port": "${UNSET_VARIABLE}"}
    servers = {"shared": shared.config, "own": {**own.config, "perUser": True}}
    file = configure(tmp_path, {}, settings)
    saveConfig(file, MCPConfigFile(servers))
    assert json.loads(file.read_text())["gateway"] == settings
    entries = loadMCPConfig(file)
    assert capfd.readouterr().err == ""
    async with MCPClientPool({"servers": entries}) as pool:
        assert (pool.isConnected("shared"), own.pids()) == (True, [])
    assert 'server "own" has perUser' in capfd.readouterr().err
