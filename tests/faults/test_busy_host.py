"""A host with several threads, one that is busy, and one that reloads or forks all day."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import run, run_python, wait_for
from harness.paths import ROOT
from indusagi_mcp import sync
from protocol.network import Authority

QUESTION = ["ask", "elicitation/create", {"message": "Go on?", "requestedSchema": {"type": "object"}}]


def declining(asked):
    def answer(_request):
        asked.append(threading.get_ident())
        return {"action": "decline"}

    return answer


@pytest.mark.parametrize("pooled", [False, True])
def test_a_question_reaches_a_thread_that_waits_and_not_the_idle_one_that_called_last(
    faulty, tmp_path, pooled
):
    server, asked, go, done = faulty(), [], tmp_path / "go", tmp_path / "done"
    options = {"name": "s", "config": server.config, "onElicitation": declining(asked)}
    owner = sync.MCPClientPool({"servers": [options]}) if pooled else sync.MCPClient(options)

    def call(*steps):
        return owner.callTool("s_run" if pooled else "run", {"steps": steps})

    with ThreadPoolExecutor(2) as threads, owner:
        asking = threads.submit(call, ["gate", str(go)], QUESTION, ["tell"])
        other = threads.submit(call, ["gate", str(done)], ["reply"])
        wait_for(lambda: len(server.received("tools/call")) == 2)
        call(["reply"])
        go.touch()
        assert asking.result(20).structuredContent["result"] == {"action": "decline"}
        done.touch()
        other.result(20)
    assert len(asked) == 1 and asked != [threading.get_ident()]


def test_a_question_that_waits_for_an_idle_thread_moves_to_one_that_calls(faulty, tmp_path):
    server, asked, go = faulty(), [], tmp_path / "go"
    client = sync.MCPClient({"name": "s", "config": server.config, "onElicitation": declining(asked)})
    with ThreadPoolExecutor(1) as thread, client:
        later = [["gate", str(go)], ["later", [QUESTION, ["spawn", f"touch '{tmp_path / 'answered'}'"]]]]
        # Once the ping is answered, the question before it has been queued.
        later += [["sleep", 0.1], ["ask", "ping"], ["mark", "asked"]]
        client.callTool("run", {"steps": [["later", later], ["reply"]]})
        go.touch()
        wait_for(lambda: server.events("mark"))
        steps = [["gate", str(tmp_path / "answered")], ["reply"]]
        thread.submit(client.callTool, "run", {"steps": steps}).result(20)
    assert len(asked) == 1 and asked != [threading.get_ident()]


@pytest.mark.parametrize(
    ("method", "kind"),
    [("tools/list_changed", "toolListChanged"), ("resources/updated", "resourceUpdated")],
)
def test_repeated_notices_merge_while_the_host_is_busy(faulty, tmp_path, method, kind):
    server, seen, go = faulty(), [], tmp_path / "go"

    def notice(uri):
        return json.dumps({"jsonrpc": "2.0", "method": f"notifications/{method}", "params": {"uri": uri}})

    def heard():
        client.callTool("echo", {})
        return [event["params"].get("uri") for event in seen if event["type"] == kind]

    flood = [["gate", str(go)], ["flood", 12_000, notice("test://a")], ["raw", notice("test://b")]]
    with sync.MCPClient({"name": "s", "config": server.config, "onEvent": seen.append}) as client:
        client.callTool("run", {"steps": [["later", [*flood, ["ask", "ping"], ["mark", "sent"]]], ["reply"]]})
        go.touch()
        wait_for(lambda: server.events("mark") or not client.connected)
        assert heard() == (["test://a", "test://b"] if kind == "resourceUpdated" else [None])
        seen.clear()
        client.callTool("run", {"steps": [["raw", notice("test://a")], ["reply"]]})
        assert len(heard()) == 1


REPLACING_IN_PYTHON = """
import gc, json, sys, weakref
from indusagi_mcp.sync import MCPClientPool

pool, loggers = MCPClientPool({"servers": []}), weakref.WeakSet()

def entry(name):
    logger = lambda message: None
    loggers.add(logger)
    return {"name": name, "config": json.loads(sys.argv[1]), "logger": logger}

for number in range(3):
    pool.addServer(entry(f"added{number}"))
    pool.reload([entry(f"listed{number}")])
    assert len(pool.getAllClients()) == 1
pool.addServer(entry("removed"))
pool.removeServer("removed")
gc.collect()
print(len(loggers))
"""

REPLACING_IN_NODE = """
import { setTimeout as sleep } from "node:timers/promises";
import { MCPClientPool } from "indusagi-mcp";

const [pool, loggers] = [new MCPClientPool({ servers: [] }), []];
function entry(name) {
  const logger = () => {};
  loggers.push(new WeakRef(logger));
  return { name, config: JSON.parse(process.argv[1]), logger };
}
for (const number of [0, 1, 2]) {
  await pool.addServer(entry(`added${number}`));
  await pool.reload([entry(`listed${number}`)]);
  pool.getAllClients();
}
await pool.addServer(entry("removed"));
await pool.removeServer("removed");
await sleep(1);
gc();
console.log(loggers.filter((logger) => logger.deref()).length);
await pool.disconnectAll();
"""


def test_a_pool_keeps_nothing_of_the_servers_that_have_left_it(faulty):
    config = json.dumps(faulty().config)
    node = ["node", "--expose-gc", "--input-type=module", "-e", REPLACING_IN_NODE, config]
    kept = [run_python(REPLACING_IN_PYTHON, config).stdout, run(node, cwd=ROOT).stdout]
    assert kept == ["1\n", "1\n"]


FORKING = """
import os, signal, sys, threading
from indusagi_mcp.sync import MCPClient

options = {"name": "s", "config": {"url": sys.argv[1]}}
threading.Thread(target=MCPClient(options).connect, daemon=True).start()
# The pipe opens when the first connect starts to read the system's certificates, and holds it there.
with open(os.environ["SSL_CERT_FILE"], "w"):
    if (child := os.fork()) == 0:
        signal.alarm(20)
        os.environ["SSL_CERT_FILE"] = sys.argv[2]
        MCPClient(options).connect()
        os._exit(0)
    print(os.waitpid(child, 0)[1], flush=True)
    os._exit(0)
"""


def test_a_fork_during_the_first_https_connect_leaves_the_child_able_to_connect(faulty, tmp_path):
    authority, pipe = Authority(tmp_path / "authority.pem"), tmp_path / "certificates"
    server = faulty("http", certificate=authority.issue("127.0.0.1"))
    os.mkfifo(pipe)
    assert run_python(FORKING, server.url, authority.file, env={"SSL_CERT_FILE": str(pipe)}).stdout == "0\n"
