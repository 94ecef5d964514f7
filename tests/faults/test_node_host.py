"""What the library may and may not do to a Node process."""

import json
import subprocess

import pytest
from faults.faulty import on
from harness import ROOT, alive, run, run_node, running, wait_for

PRELUDE = """
import assert from "node:assert/strict";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { MCPClient } from "indusagi-mcp";

const options = { name: "faulty", config: JSON.parse(process.argv[1]) };
const client = new MCPClient(options);
const run = (...steps) => client.callTool("run", { steps });
"""


def host(server, text, **options):
    return run_node(PRELUDE + text, json.dumps(server.config), **options)


def command(server, text, *flags):
    return ["node", *flags, "--input-type=module", "-e", PRELUDE + text, json.dumps(server.config)]


def all_ended(server):
    return wait_for(lambda: not any(map(alive, server.pids())), "the servers to end")


def test_an_idle_client_lets_the_process_exit_but_a_pending_call_does_not(faulty):
    server = faulty("stdio", on("eof", ["hang"]))
    finished = host(
        server,
        """
        await client.connect();
        run(["sleep", 0.5], ["text", "late"]).then((result) => console.log(result.content[0].text));
        """,
    )
    assert (finished.stdout, finished.stderr) == ("late\n", "")
    assert all_ended(server)


def test_a_subscription_keeps_the_process_alive_until_it_is_dropped(faulty):
    update = ["announce", "notifications/resources/updated", {"uri": "test://note"}]
    server = faulty("stdio", on("resources/subscribe", ["reply"], ["sleep", 0.7], update))
    finished = host(
        server,
        """
        client.setResourceUpdatedHandler(({ uri }) => {
          console.log(uri);
          client.unsubscribeResource(uri);
        });
        await client.connect();
        await client.subscribeResource("test://note");
        """,
    )
    assert finished.stdout == "test://note\n"


def test_exit_with_calls_in_flight_is_clean_and_ends_the_server(faulty):
    server = faulty("stdio", on("eof", ["hang"]))
    finished = host(
        server,
        """
        await client.connect();
        for (let count = 0; count < 20; count++) run(["repeat", null, [["progress", 1]]]);
        await client.callTool("echo", {});
        process.exit(0);
        """,
    )
    assert finished.stderr == ""
    assert all_ended(server)


def test_a_signal_cancels_the_call_and_keeps_its_own_handlers(faulty):
    server = faulty()
    host(
        server,
        """
        import { getEventListeners } from "node:events";
        await client.connect();
        const controller = new AbortController();
        const { signal } = controller;
        let heard = 0;
        signal.onabort = () => heard++;
        const listeners = getEventListeners(signal, "abort").length;
        const call = client.callTool("run", { steps: [["hang"]] }, { signal });
        for (let count = 0; count < 20; count++) await client.callTool("echo", {}, { signal });
        assert.equal(getEventListeners(signal, "abort").length, listeners + 1);
        controller.abort();
        await assert.rejects(call);
        assert.equal(heard, 1);
        await client.callTool("echo", {});
        """,
    )
    [cancelled] = server.received("notifications/cancelled")
    assert cancelled["params"]["requestId"] == server.received("tools/call")[0]["id"]


def test_a_terminated_worker_closes_its_clients_and_no_others(faulty):
    server = faulty()
    text = """
        import { Worker } from "node:worker_threads";
        await client.connect();
        const source = `
          import { parentPort, workerData } from "node:worker_threads";
          const { MCPClient } = await import(workerData.entry);
          const client = new MCPClient(workerData.options);
          await client.connect();
          client.callTool("run", { steps: [["hang"]] });
          parentPort.postMessage("busy");
          for (;;) await client.callTool("echo", {});`;
        const workerData = { options, entry: import.meta.resolve("indusagi-mcp") };
        for (let count = 0; count < 3; count++) {
          const url = new URL(`data:text/javascript,${encodeURIComponent(source)}`);
          const worker = new Worker(url, { workerData });
          await once(worker, "message");
          await worker.terminate();
        }
        console.log("terminated");
        await once(process.stdin.resume(), "end");
        console.log((await run(["text", "mine works"])).content[0].text);
    """
    pipe = subprocess.PIPE
    with running(command(server, text), cwd=ROOT, stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdout.readline() == "terminated\n"
        own, *of_workers = server.pids()
        assert len(of_workers) == 3
        wait_for(lambda: not any(map(alive, of_workers)), "the workers' servers to end")
        assert alive(own)
        assert process.communicate()[0] == "mine works\n"
    assert process.returncode == 0


@pytest.mark.linux
def test_a_client_that_is_merely_forgotten_ends_its_server(faulty):
    text = """
        import { existsSync } from "node:fs";
        const pid = await (async () => {
          const forgotten = new MCPClient(options);
          await forgotten.connect();
          return (await forgotten.callTool("run", { steps: [["describe"]] })).structuredContent.pid;
        })();
        for (let tries = 0; existsSync(`/proc/${pid}`); tries++) {
          assert(tries < 600, "the server still runs");
          gc();
          await sleep(50);
        }
    """
    run(command(faulty(), text, "--expose-gc"), cwd=ROOT)


def test_the_hosts_own_children_and_ours_each_report_their_exit(faulty):
    host(
        faulty(),
        """
        import { spawn } from "node:child_process";
        const own = (status) => once(spawn("sh", ["-c", `sleep 0.2; exit ${status}`]), "exit");
        const before = own(4);
        await client.connect();
        const after = own(5);
        await assert.rejects(run(["exit", 6]), (error) => error.details.exitCode === 6);
        assert.deepEqual([(await before)[0], (await after)[0]], [4, 5]);
        """,
    )


def test_bigints_and_lone_surrogates_in_arguments_arrive_as_valid_json(faulty):
    server = faulty()
    host(
        server,
        """
        await client.connect();
        await client.callTool("echo", { id: 2n ** 64n + 1n, text: "a\\ud800b" });
        """,
    )
    assert server.received("tools/call")[0]["params"]["arguments"] == {"id": 2**64 + 1, "text": "a\ufffdb"}


def test_the_raw_text_of_a_result_keeps_its_large_integers(faulty):
    text = """
        await client.connect();
        console.log(await client.callTool("echo", { id: 2n ** 64n + 1n }, { raw: true }));
    """
    assert json.loads(host(faulty(), text).stdout)["structuredContent"] == {"id": 2**64 + 1}


def test_a_blocked_loop_loses_only_progress(faulty, tmp_path):
    sent = json.dumps(str(tmp_path / "sent"))
    text = f"""
        import {{ existsSync }} from "node:fs";
        const limited = new MCPClient({{ ...options, limits: {{ maxQueuedEvents: 100 }} }});
        await limited.connect();
        let seen = 0;
        const steps = [["repeat", 5000, [["progress", 1]]], ["spawn", "touch " + {sent}], ["text", "done"]];
        const call = limited.callTool("run", {{ steps }}, {{ onProgress: () => seen++ }});
        while (!existsSync({sent})) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
        console.log((await call).content[0].text, seen);
    """
    answer, seen = host(faulty(), text).stdout.split()
    assert answer == "done" and 100 <= int(seen) < 2500


def test_an_endless_flood_for_a_slow_logger_leaves_the_loop_its_turns(faulty):
    host(
        faulty(),
        """
        let logs = 0;
        const logger = () => logs++ + JSON.stringify(Array(2000).fill(logs));
        const flooded = new MCPClient({ ...options, logger, limits: { maxQueuedEvents: 200 } });
        await Promise.all([flooded.connect(), client.connect()]);
        const log = '{"jsonrpc":"2.0","method":"notifications/message","params":{"data":""}}';
        await flooded.callTool("run", { steps: [["reply"], ["flood", null, log]] });
        for (let turn = 0; turn < 10 || logs < 1000; turn++) {
          await sleep(1);
          await client.callTool("echo", {});
        }
        process.exit(0);
        """,
    )


def test_calls_that_end_in_any_way_let_go_of_their_options(faulty):
    text = """
        const quiet = new MCPClient({ ...options, quiet: true });
        await quiet.connect();
        const watched = [];
        async function call(steps, more) {
          const onProgress = () => steps;
          watched.push(new WeakRef(onProgress));
          await quiet.callTool("run", { steps }, { ...more, onProgress }).catch(() => {});
        }
        const lasting = new AbortController().signal;
        await call([["reply"]], { signal: lasting });
        await call([["error", -32603]], { signal: lasting });
        await call([], { timeout: 1, signal: lasting });
        await call([], { signal: AbortSignal.timeout(20) });
        await quiet.callTool("echo", {}, { signal: lasting });
        await sleep(1);
        gc();
        assert.deepEqual(watched.map((reference) => reference.deref()), Array(4).fill(undefined));
    """
    run(command(faulty(), text, "--expose-gc"), cwd=ROOT)


def test_a_hook_sees_the_store_of_its_caller_and_no_other(faulty):
    host(
        faulty(),
        """
        const store = new (await import("node:async_hooks")).AsyncLocalStorage();
        const seen = new Set();
        const beforeCall = (call) => {
          seen.add(`${call.arguments.caller} ${store.getStore()}`);
          store.enterWith("a hook");
        };
        const hooked = new MCPClient({ ...options, hooks: { beforeCall } });
        await hooked.connect();
        const calls = async (caller) => {
          for (let left = 100; left > 0; left--) await hooked.callTool("echo", { caller });
          assert.equal(store.getStore(), caller);
        };
        await Promise.all(["first", "second"].map((caller) => store.run(caller, calls, caller)));
        assert.deepEqual([...seen], ["first first", "second second"]);
        """,
    )
