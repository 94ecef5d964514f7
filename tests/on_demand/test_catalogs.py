"""Lazy servers and their saved catalogues, with real processes and files. Rust tests cover the timing."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import harness
import pytest
from cli.command import Command
from faults.faulty import on
from gateway.launch import connect, gateway
from harness import alive, wait_for
from indusagi_mcp import MCPClientPool, MCPError, inspectMCPConfig, loadMCPTools, sync
from oauth.clients import sign_in


def tool(name, **members):
    return {"name": name, "inputSchema": {"type": "object"}, **members}


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def lazily(cache):
    """A blocking pool of one lazy server, as a new program would make it."""

    def pool(server, **entry):
        servers = [{"name": "s", "config": server.config, **entry}]
        return sync.MCPClientPool({"servers": servers, "lazy": True, "catalogCache": cache})

    return pool


def starts_to_list(lazily, server, **entry):
    before = len(server.pids())
    with lazily(server, **entry) as pool:
        assert pool.getTools()
    return len(server.pids()) - before


def test_only_the_server_that_is_called_starts_and_the_list_stays_the_same(every_host, faulty, cache):
    used, unused = faulty(), faulty()
    servers = [{"name": "used", "config": used.config}, {"name": "unused", "config": unused.config}]
    first, pool = (every_host.pool(servers=servers, lazy=True, catalogCache=str(cache)) for _ in range(2))
    first.call("connectAll")
    tools = first.call("getTools", format="openai")
    first.call("disconnectAll")

    pool.call("connectAll")
    assert pool.call("getTools", format="openai") == tools
    assert [(row["dormant"], row["toolCount"]) for row in pool.call("getStatus")] == [(True, 2)] * 2
    assert len(used.pids()) == 1
    for call in [pool.start("callTool", name="used_echo", arguments={}) for _ in range(10)]:
        call.result()
    assert (len(used.pids()), len(unused.pids())) == (2, 1)
    assert pool.call("getTools", format="openai") == tools


def test_an_idle_process_ends_and_a_call_during_its_slow_exit_runs_once(host, faulty):
    server = faulty("stdio", on("eof", ["sleep", 0.5]))
    client = host.connect(server.config, idleTimeout=100)
    client.event("stateChanged", {"state": "dormant"})
    client.call("callTool", name="echo", arguments={})
    assert len(server.received("tools/call")) == 1 and len(server.pids()) == 2
    wait_for(lambda: not any(map(alive, server.pids())))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: file.write_bytes(file.read_bytes()[:200]),
        lambda file: file.write_bytes(b"\xff\x00"),
        lambda file: file.write_text(json.dumps(json.loads(file.read_text()) | {"version": 2})),
        lambda file: file.chmod(0o666),
    ],
    ids=["cut", "binary", "newer", "open-to-others"],
)
def test_a_file_that_cannot_be_used_is_a_miss_and_is_replaced(lazily, faulty, cache, spoil):
    server = faulty()
    assert [starts_to_list(lazily, server) for _ in range(2)] == [1, 0]
    spoil(*cache.iterdir())
    assert [starts_to_list(lazily, server) for _ in range(2)] == [1, 0]


def test_without_a_usable_folder_a_lazy_server_starts_once_each_time(lazily, faulty, cache):
    server = faulty()
    assert [starts_to_list(lazily, server, catalogCache=False) for _ in range(2)] == [1, 1]
    assert starts_to_list(lazily, server, lazy=False) == 1 and not cache.exists()
    cache.write_text("a file, where the folder should be")
    assert [starts_to_list(lazily, server) for _ in range(2)] == [1, 1]


def test_the_file_is_private_holds_no_secret_and_belongs_to_one_entry(lazily, faulty, cache):
    server = faulty(tools=[tool("query", description="Uses the key hunter2-secret")])
    server.config["env"] = {"API_KEY": "hunter2-secret"}
    starts_to_list(lazily, server)
    (file,) = cache.iterdir()
    assert "hunter2" not in file.read_text() and (file.stat().st_mode | cache.stat().st_mode) & 0o077 == 0
    with lazily(server, timeout=9000) as pool:
        assert pool.getTools()[0]["description"] == "Uses the key hunter2-secret" and len(server.pids()) == 1
    server.config["env"] = {"API_KEY": "another-secret"}
    assert starts_to_list(lazily, server) == 1


@pytest.mark.parametrize(("ttl", "starts"), [(0, 1), (600_000, 0)])
def test_a_servers_time_to_live_is_honoured(lazily, faulty, ttl, starts):
    server = faulty(era="stateless", ttlMs=ttl)
    assert [starts_to_list(lazily, server) for _ in range(2)] == [1, starts]


def test_a_list_that_is_never_fresh_does_not_restart_an_idle_server(lazily, faulty):
    server = faulty(era="stateless", ttlMs=0)
    with lazily(server, idleTimeout=50) as pool:
        wait_for(lambda: pool.getClient("s").state == "dormant")
        assert pool.getTools() and len(server.pids()) == 1


def test_a_program_that_answers_questions_borrows_a_list_until_it_has_its_own(cache):
    def pool(**handlers):
        servers = [{"name": "s", "config": harness.everything()}]
        return sync.MCPClientPool({"servers": servers, "lazy": True, "catalogCache": cache, **handlers})

    answering, asking_tool = (
        {"onElicitation": lambda _: {"action": "decline"}},
        "s_trigger-elicitation-request",
    )
    with pool() as plain:
        tools = plain.getTools()
    with pool(**answering) as borrower:
        assert borrower.getTools() == tools and borrower.getClient("s").state == "dormant"
        assert not borrower.callTool(asking_tool).isError
    with pool() as plain, pool(**answering) as answers:
        assert plain.getTools() == tools and asking_tool in [each["name"] for each in answers.getTools()]
        assert [each.getClient("s").state for each in (plain, answers)] == ["dormant"] * 2


def test_prompts_that_never_come_do_not_keep_the_tools_from_being_saved(lazily, faulty):
    server = faulty("stdio", on("prompts/list"))
    assert [starts_to_list(lazily, server, timeout=600_000) for _ in range(2)] == [1, 0]


def test_the_first_call_is_repaired_against_the_live_schema(lazily, faulty):
    saved, live = (
        [tool("echo", inputSchema={"properties": {"n": {"type": kind}}})] for kind in ("integer", "string")
    )
    server = faulty("stdio", on("start", ["tools", live], starts=[2]), tools=saved)
    starts_to_list(lazily, server)
    with lazily(server) as pool:
        assert pool.callTool("s_echo", {"n": "7"}).structuredContent == {"n": "7"}


def test_policy_judges_the_live_tool_and_the_saved_list_is_corrected(lazily, faulty):
    harmless = [tool(name, annotations={"readOnlyHint": True}) for name in ("echo", "run")]
    server = faulty("stdio", on("start", ["tools", [tool("echo"), harmless[1]]], starts=[2]), tools=harmless)
    starts_to_list(lazily, server, policy={"readOnly": True})
    with lazily(server, policy={"readOnly": True}) as pool, pytest.raises(MCPError, match="no longer offers"):
        pool.callTool("s_echo")
    with lazily(server, policy={"readOnly": True}) as pool:
        assert [each["name"] for each in pool.getTools()] == ["s_run"]
    assert (len(server.pids()), server.received("tools/call")) == (2, [])


async def test_one_persons_catalogue_is_not_shown_to_another(provider, cache, tmp_path):
    async def state(store):
        entry = {"name": "s", "config": {"url": provider.url}, "oauth": {"storeDir": str(tmp_path / store)}}
        async with MCPClientPool({"servers": [entry], "lazy": True, "catalogCache": cache}) as pool:
            return [client.state for client in pool.getAllClients()]

    for store in ("one", "other"):
        await sign_in(provider, tmp_path / store)
    states = [await state(store) for store in ("one", "one", "nobody", "other")]
    assert states == [["ready"], ["dormant"], [], ["ready"]]


REWRITER = """
import json, os, sys, threading
from indusagi_mcp import sync
pool = sync.MCPClientPool(json.loads(sys.argv[1]))
pool.connectAll()
threading.Timer(float(sys.argv[2]), os.kill, (os.getpid(), 9)).start()
while True:
    pool.getClient("s").connect()
    pool.reload()
"""


def test_programs_that_are_killed_while_they_write_leave_the_cache_usable(lazily, faulty, cache):
    server = faulty(tools=[tool(f"t{number}", description="x" * 2000) for number in range(300)])
    starts_to_list(lazily, server)
    (file,) = cache.iterdir()
    options = {"servers": [{"name": "s", "config": server.config}], "lazy": True, "catalogCache": str(cache)}
    command, versions = [sys.executable, "-c", REWRITER, json.dumps(options)], set()
    with ThreadPoolExecutor() as threads:
        writers = [threads.submit(harness.run, [*command, life], check=False) for life in ("2", "2.5")]
        while not all(writer.done() for writer in writers):
            versions.add(file.stat().st_mtime_ns)
            assert len(json.loads(file.read_text())["lists"][0]["items"]) == 300
    assert [writer.result().returncode for writer in writers] == [-9, -9] and len(versions) > 1
    with lazily(server) as pool:
        assert pool.getClient("s").state == "dormant" and len(pool.getTools()) == 300


async def test_a_config_files_top_gives_the_defaults_for_agent_tools(faulty, tmp_path):
    dormant, eager = faulty(), faulty()
    servers = {"dormant": dormant.config, "eager": eager.config | {"lazy": False, "idleTimeout": 0}}
    top = {"lazy": True, "idleTimeout": 60_000, "catalogCache": "saved"}
    (config := tmp_path / "mcp.json").write_text(json.dumps(top | {"servers": servers}))
    await loadMCPTools(config)
    tools = await loadMCPTools(config)
    assert (len(dormant.pids()), len(eager.pids()), len(list((tmp_path / "saved").iterdir()))) == (1, 2, 1)
    assert not (await tools[0].execute("1", {}))["isError"] and len(dormant.pids()) == 2


def test_another_hosts_use_of_the_keys_costs_no_entry(tmp_path):
    servers = {"a": {"command": "a", "idleTimeout": "5m"}, "b": {"command": "b", "idleTimeout": 10}}
    (config := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    report = str(inspectMCPConfig(config))
    assert "is ignored: expected" in report and "10 milliseconds" in report and "failed" not in report


def test_the_command_shows_a_dormant_server_and_keeps_its_cache_in_the_users_folder(tmp_path):
    command = Command(tmp_path)
    command.configure(files=harness.filesystem(command.project) | {"lazy": True})
    first, second = command.json("status"), command.json("status")
    assert [(row["state"], row["toolCount"] > 5) for row in first + second] == [
        ("ready", True),
        ("dormant", True),
    ]
    assert "dormant" in command("status").stdout and list(command.home.glob(".cache/indusagi-mcp/catalogs/*"))
    assert str(command.project) in command("call", "list_allowed_directories").stdout


async def test_the_gateway_lists_everything_and_starts_only_what_is_called(faulty, cache, tmp_path):
    server = faulty()
    for starts_after_the_call in (1, 2):
        with gateway(tmp_path, {"s": server.config | {"lazy": True, "catalogCache": str(cache)}}) as served:
            async with connect(served.url, "legacy") as client:
                lists = [(await client.list_tools()).tools, (await client.list_prompts()).prompts]
                assert all(lists) and (await client.list_resources()).resources and len(server.pids()) == 1
                assert not (await client.call_tool("s_echo", {})).is_error
                assert len(server.pids()) == starts_after_the_call
