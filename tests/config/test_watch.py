"""A pool, and a gateway, that follow their config files."""

import asyncio
import gc
import json
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

import harness
import pytest
from faults.faulty import Faulty, on
from gateway.launch import connect, gateway, said
from harness import alive, eventually, wait_for
from harness.drivers import Driver
from indusagi_mcp import MCPClientPool, MCPError, loadMCPConfig, sync

QUESTION = ["ask", "elicitation/create", {"message": "Go on?", "requestedSchema": {"type": "object"}}]


def text(**servers):
    return json.dumps({"servers": servers})


def living(server):
    return [alive(pid) for pid in server.pids()]


class Watched:
    """A blocking pool, with what it has logged and the edits that it has announced."""

    def __init__(self, servers=(), **defaults):
        self.events, self.errors = [], []
        self.pool = sync.MCPClientPool({"servers": servers, "onEvent": self._hear, **defaults})

    def _hear(self, event):
        if event["type"] == "configChanged":
            self.events.append({key: value for key, value in event["params"].items() if value})
        elif event["type"] == "log" and event["serverName"] == "config":
            self.errors.append(event["params"]["message"])

    def change(self):
        wait_for(lambda: sync.pump(10) or self.events, "an edit to be applied")
        return self.events.pop(0)

    def names(self):
        return [client.serverName for client in self.pool.getAllClients()]


@pytest.fixture
def server(tmp_path):
    return lambda *rules: Faulty(tmp_path, "stdio", *rules)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "config").mkdir()
    return tmp_path / "config/mcp.json"


@pytest.fixture
def watching():
    with ExitStack() as pools:

        def start(paths, servers=(), **defaults):
            watched = Watched(servers, **defaults)
            watched.watch = pools.enter_context(watched.pool.watchConfig(paths))
            pools.enter_context(watched.pool)
            return watched

        yield start


def test_only_the_servers_whose_entry_changed_are_touched(watching, server, file):
    kept, changed, removed, added, own = (server() for _ in range(5))
    file.write_text(text(changed=changed.config, kept=kept.config, removed=removed.config))
    watched = watching(file, [*loadMCPConfig(file), {"name": "own", "config": own.config}])
    edited = {**changed.config, "env": {"MODE": "new"}}
    file.write_text(text(changed=edited, kept=kept.config, added=added.config))
    assert watched.change() == {"added": ["added"], "changed": ["changed"], "removed": ["removed"]}
    assert watched.names() == ["changed", "kept", "own", "added"]
    assert [living(each) for each in (kept, changed, removed, added, own)] == [
        [True],
        [False, True],
        [False],
        [True],
        [True],
    ]
    assert watched.pool.getClient("changed").config.env == {"MODE": "new"}
    assert watched.pool.callTool("added_echo", {"n": 1}).structuredContent == {"n": 1}


@pytest.mark.parametrize(
    ("broken", "why"),
    [('{"servers": {"a": {"comm', "line 1"), ("", "mcp.json"), (None, "cannot be read"), ("{}", "servers")],
)
def test_a_broken_file_keeps_the_last_good_config_and_says_why(watching, server, file, broken, why):
    first = server()
    file.write_text(text(a=first.config))
    watched = watching(file)
    file.unlink() if broken is None else file.write_text(broken)
    change = watched.change()
    assert list(change) == ["errors"] and why in change["errors"][0]
    assert len(watched.errors) == 1 and why in watched.errors[0]
    file.write_text(text(a=first.config, b=server().config))
    assert watched.change() == {"added": ["b"]}
    assert living(first) == [True]


def test_a_connected_pool_starts_what_it_lacks_and_a_restart_keeps_to_the_file(
    watching, server, file, tmp_path
):
    removed = server()
    file.write_text(text(old=removed.config))
    watched = watching(file, loadMCPConfig(file))
    (other := tmp_path / "other.json").write_text(text(other=server().config))
    watched.pool.watchConfig(other)
    assert watched.change() == {"added": ["other"]}
    file.write_text(text(new=server().config))
    assert watched.change() == {"added": ["new"], "removed": ["old"]}
    watched.pool.reload()
    assert (watched.names(), living(removed)) == (["other", "new"], [False])


def test_a_broken_entry_keeps_its_server_and_is_reported_once(watching, server, file):
    first = server()
    file.write_text(text(a=first.config))
    watched = watching(file)
    broken = {**first.config, "args": "not a list"}
    file.write_text(text(a=broken, b=server().config))
    change = watched.change()
    assert change["added"] == ["b"] and "args" in change["errors"][0]
    file.write_text(text(a=broken))
    assert watched.change() == {"removed": ["b"]}
    assert living(first) == [True]


def by_renaming(folder, content):
    (folder / "new").write_text(content)
    (folder / "new").replace(folder / "mcp.json")


def by_moving_the_old_file_aside(folder, content):
    if (folder / "mcp.json").exists():
        (folder / "mcp.json").replace(folder / "mcp.json~")
    (folder / "mcp.json").write_text(content)


def by_making_the_folder_again(folder, content):
    shutil.rmtree(folder)
    folder.mkdir()
    (folder / "mcp.json").write_text(content)


def by_swapping_a_link_to_a_folder(folder, content):
    """As Kubernetes does, but the old version stays, so that only the link changes."""
    version = Path(folder.parent, f"version{len(list(folder.parent.iterdir()))}")
    version.mkdir()
    (version / "mcp.json").write_text(content)
    (folder / "next").symlink_to(f"../{version.name}")
    (folder / "next").replace(folder / "data")
    if not (folder / "mcp.json").is_symlink():
        (folder / "mcp.json").symlink_to("data/mcp.json")


def by_writing_behind_a_link(folder, content):
    (folder.parent / "elsewhere").mkdir(exist_ok=True)
    by_renaming(folder.parent / "elsewhere", content)
    if not (folder / "mcp.json").is_symlink():
        (folder / "mcp.json").symlink_to(folder.parent / "elsewhere/mcp.json")


@pytest.mark.parametrize(
    "save",
    [
        by_renaming,
        by_moving_the_old_file_aside,
        by_making_the_folder_again,
        by_swapping_a_link_to_a_folder,
        by_writing_behind_a_link,
    ],
)
def test_every_way_of_saving_is_followed_more_than_once(watching, server, file, save):
    config = server().config
    save(file.parent, text())
    watched = watching(file)
    for name in "ab":
        save(file.parent, text(**{name: config}))
        # On a busy machine the file may be read between two steps of a save.
        while "errors" in (change := watched.change()):
            pass
        assert change["added"] == watched.names() == [name]


def test_a_searched_directory_may_get_its_file_later(watching, server, tmp_path, monkeypatch):
    for folder in ("home", "project"):
        (tmp_path / folder).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "project")
    watched = watching(None)
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "project/.indusvx").mkdir()
    by_renaming(folder, text(late=server().config))
    assert watched.change() == {"added": ["late"]}
    shutil.rmtree(folder)
    assert watched.change() == {"removed": ["late"]}


def test_a_loop_of_links_is_reported_and_can_be_mended(watching, server, file, capsys):
    file.symlink_to(file.name)
    watched = watching(file)
    assert "cannot be read" in capsys.readouterr().err
    by_renaming(file.parent, text(a=server().config))
    assert watched.change() == {"added": ["a"]}


def test_an_edit_lifts_no_guard_that_the_program_set(watching, server, file):
    config = server().config
    file.write_text(text(a=config))
    policy = {"exclude": ["run"], "approve": lambda call: call["arguments"] == {"ok": True}}
    watched = watching(file, [{"name": "a", "config": config, "policy": policy}])
    file.write_text(text(a={**config, "env": {"MODE": "new"}, "timeout": 50_000}))
    assert watched.change() == {"changed": ["a"]}
    assert watched.pool.getClient("a").timeout == 50_000
    assert [tool["name"] for tool in watched.pool.getTools()] == ["a_echo"]
    assert watched.pool.callTool("a_echo", {"ok": True}).structuredContent == {"ok": True}
    refused = watched.pool.callTool("a_echo", {"ok": False})
    assert refused.isError and refused.structuredContent is None


def test_a_server_that_hangs_as_it_starts_does_not_hold_up_the_next_edit(watching, server, file):
    hanging = server(on("initialize", ["hang"]))
    file.write_text(text())
    watched = watching(file)
    file.write_text(text(a=hanging.config))
    wait_for(hanging.pids)
    file.write_text(text(a=server().config))
    wait_for(lambda: watched.names() == ["a"])
    assert living(hanging) == [False]


def test_nothing_starts_after_a_disconnect_and_nothing_changes_after_a_close(watching, server, file):
    first, second = server(), server()
    file.write_text(text())
    watched, witness = watching(file), watching(file)
    watched.pool.disconnectAll()
    file.write_text(text(a=first.config))
    assert watched.change() == witness.change() == {"added": ["a"]}
    assert (watched.names(), living(first)) == ([], [True])
    watched.pool.connectAll()
    watched.watch.close()
    file.write_text(text(b=second.config))
    assert witness.change() == {"added": ["b"], "removed": ["a"]}
    assert (watched.names(), living(second)) == (["a"], [True])


def test_a_watch_that_nobody_holds_lives_as_long_as_its_pool(server, file):
    tasks = Path("/proc/self/task")
    # Another test's pool may still be waiting for the garbage collector.
    earlier = set(tasks.iterdir())

    def watchers():
        count = 0
        for task in set(tasks.iterdir()) - earlier:
            with suppress(FileNotFoundError, ProcessLookupError):
                count += (task / "comm").read_text().startswith("notify")
        return count

    file.write_text(text())
    pool, added = sync.MCPClientPool({"servers": []}), server()
    pool.watchConfig(file)
    pool.connectAll()
    gc.collect()
    file.write_text(text(a=added.config))
    wait_for(added.pids)
    assert watchers() == 1
    del pool
    wait_for(lambda: watchers() == 0 and living(added) == [False])


async def test_a_pools_handlers_and_defaults_reach_a_server_that_a_file_adds(server, file):
    async def decline(request):
        return {"action": "decline"} if request.serverName == "a" else None

    file.write_text(text())
    roots = [{"uri": "file:///work"}]
    async with MCPClientPool({"servers": [], "onElicitation": decline, "roots": roots}) as pool:
        with pool.watchConfig([file], inputs={"mode": "given"}):
            file.write_text(text(a={**server().config, "env": {"MODE": "${input:mode}"}}))
            await eventually(lambda: pool.isConnected("a"))
        for target, name in ((pool, "a_run"), (pool.getClient("a"), "run")):
            asked = await target.callTool(name, {"steps": [QUESTION, ["tell"]]})
            assert asked.structuredContent["result"] == {"action": "decline"}
        listed = await pool.callTool("a_run", {"steps": [["ask", "roots/list"], ["tell"]]})
        assert listed.structuredContent["result"] == {"roots": roots}
        described = await pool.callTool("a_run", {"steps": [["describe"]]})
        assert described.structuredContent["env"]["MODE"] == "given"
    with pytest.raises(MCPError, match="paths"):
        pool.watchConfig(5)


NODE = """
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { MCPClientPool } from "indusagi-mcp";

const [file, content, steps] = [process.argv[1], process.argv[2], JSON.parse(process.argv[3])];
let applied;
const onEvent = ({ type, params }) => type === "configChanged" && params.added.length && applied(params);
const pool = new MCPClientPool({ servers: [], onEvent, onElicitation: () => ({ action: "decline" }) });
pool.watchConfig(file).close();
pool.watchConfig(file);
await pool.connectAll();
const awake = setTimeout(() => {}, 60_000);
const change = new Promise((resolve) => (applied = resolve));
writeFileSync(file, content);
assert.deepEqual((await change).added, ["a"]);
clearTimeout(awake);
assert.equal(pool.getClient("a").timeout, 50_000);
for (const [target, name] of [[pool, "a_run"], [pool.getClient("a"), "run"]]) {
  assert.deepEqual((await target.callTool(name, { steps })).structuredContent.result, { action: "decline" });
}
"""


def test_node_follows_a_file_and_exits_with_the_watch_open(server, file):
    file.write_text(text())
    content = text(a={**server().config, "timeout": 50_000})
    harness.run_node(NODE, file, content, json.dumps([QUESTION, ["tell"]]), timeout=50)


def test_c_follows_a_file(server, file):
    file.write_text("{")
    with Driver("c") as driver:
        pool = driver.pool(servers=[])
        pool.call("connectAll")
        assert "line 1" in pool.call("watchConfig", paths=str(file))["errors"][0]
        file.write_text(text(a=server().config))
        pool.event("configChanged", {"added": ["a"]})
        assert pool.call("callTool", name="a_echo", arguments={"n": 1})["structuredContent"] == {"n": 1}


async def test_a_gateway_announces_the_lists_that_an_edit_changed(tmp_path):
    heard = []

    async def hear(message):
        heard.append(getattr(message, "method", None))

    async def after_edit(content):
        heard.clear()
        by_renaming(running.log.parent, content)
        await eventually(lambda: "notifications/tools/list_changed" in heard)
        return [tool.name for tool in (await client.list_tools()).tools]

    with gateway(tmp_path, {}, "--watch") as running:
        async with connect(running.url, "legacy", message_handler=hear) as client:
            assert (await client.list_tools()).tools == []
            await asyncio.sleep(0.2)  # The client opens its stream for notifications in the background.
            assert "real_echo" in await after_edit(text(real=harness.everything()))
            by_renaming(running.log.parent, "{")
            await eventually(lambda: "the last good config stays" in running.log.read_text())
            assert "hi" in await said(client, "real_echo", message="hi")
            assert await after_edit(text()) == []
        await eventually(lambda: 'server "real" was removed' in running.log.read_text())


def test_a_command_has_no_file_to_watch():
    done = harness.run([harness.COMMAND, "serve", "--watch", "--", "true"], check=False)
    assert done.returncode == 2 and "--watch needs config files" in done.stderr
