"""What the library may and may not do to a Python process. Each program runs in a fresh interpreter."""

import json
import signal
import subprocess
import sys
import textwrap

import pytest
from faults.faulty import on
from harness import alive, run_python, running, wait_for

PRELUDE = """
import asyncio, gc, json, os, signal, sys, threading, time
from indusagi_mcp import MCPClient, MCPClientOptions, MCPError, StdioServerConfig
from harness import alive, descendants, wait_for

OPTIONS = MCPClientOptions("faulty", StdioServerConfig(**json.loads(sys.argv[1])))

async def connected():
    client = MCPClient(OPTIONS)
    await client.connect()
    return client

async def echo(client, value):
    assert (await client.callTool("echo", {"value": value})).structuredContent == {"value": value}

async def server_pid(client):
    return (await client.callTool("run", {"steps": [["describe"]]})).structuredContent["pid"]

def hang(client):
    return client.callTool("run", {"steps": [["hang"]]})
"""


def program(text):
    return PRELUDE + textwrap.dedent(text)


def host(server, text, **options):
    return run_python(program(text), json.dumps(server.config), **options)


def test_a_server_outlives_the_thread_that_started_it(faulty):
    server = faulty()
    host(
        server,
        """
        client = MCPClient(OPTIONS)
        thread = threading.Thread(target=lambda: asyncio.run(client.connect()))
        thread.start()
        thread.join()
        time.sleep(0.5)
        asyncio.run(echo(client, 1))
        """,
    )
    assert len(server.pids()) == 1


def test_one_client_serves_many_runs_and_kinds_of_loop_without_leaking_descriptors(faulty):
    host(
        faulty(),
        """
        import uvloop
        client = asyncio.run(connected())

        def descriptors_after(runs):
            for number in range(runs):
                (uvloop.run if number % 2 else asyncio.run)(echo(client, number))
            gc.collect()
            return len(os.listdir("/dev/fd"))

        before = descriptors_after(4)
        assert descriptors_after(100) <= before + 2
        asyncio.run(client.disconnect())
        """,
    )


def test_threads_with_their_own_loops_share_a_client_and_each_gets_its_own_answers(faulty):
    host(
        faulty(),
        """
        from concurrent.futures import ThreadPoolExecutor
        client = asyncio.run(connected())

        async def work(thread):
            await asyncio.gather(*(echo(client, [thread, number]) for number in range(100)))

        with ThreadPoolExecutor(8) as threads:
            list(threads.map(lambda thread: asyncio.run(work(thread)), range(8)))
        """,
    )


def test_clients_close_from_any_task_or_thread_in_any_order_and_repeatedly(faulty):
    finished = host(
        faulty(),
        """
        async def main():
            first, second, third = [await asyncio.create_task(connected()) for _ in range(3)]
            await asyncio.create_task(first.disconnect())
            await asyncio.to_thread(asyncio.run, third.disconnect())
            await echo(second, 1)
            await asyncio.gather(*(client.disconnect() for client in [second, first, third] * 3))
            assert descendants() == {}
            busy = time.process_time()
            await asyncio.sleep(0.5)
            assert time.process_time() - busy < 0.25, "something spins"

        asyncio.run(main())
        """,
    )
    assert finished.stderr == ""


def test_a_server_starts_when_the_hosts_streams_have_no_descriptors(faulty):
    host(
        faulty("stdio", on("start", ["stderr", "starting\n"])),
        """
        import io
        sys.stdout = sys.stderr = io.StringIO()
        for descriptor in (0, 1, 2):
            os.close(descriptor)

        async def main():
            await echo(await connected(), 1)

        asyncio.run(main())
        """,
    )


@pytest.mark.parametrize("debug", [None, "1"])
def test_logs_go_to_the_stderr_object_and_only_errors_unless_debugging(faulty, debug):
    finished = host(
        faulty("stdio", on("start", ["stderr", "noise\n"])),
        """
        import contextlib, io

        async def main():
            client = await connected()
            with contextlib.suppress(MCPError):
                await client.callTool("run", {"steps": [["error", -32603, "out of order"]]})
            await client.disconnect()

        with contextlib.redirect_stderr(io.StringIO()) as caught:
            asyncio.run(main())
        print(json.dumps(caught.getvalue()))
        """,
        env={"INDUSAGI_DEBUG": debug},
    )
    caught = json.loads(finished.stdout)
    assert finished.stderr == ""
    assert "out of order" in caught
    assert ("Connected to MCP server" in caught) == ("noise" in caught) == bool(debug)


@pytest.mark.parametrize(
    "ending",
    [
        "asyncio.run(start_calls())",
        "asyncio.new_event_loop().run_until_complete(start_calls())",
        "threading.Thread(target=lambda: asyncio.run(chatter()), daemon=True).start(); time.sleep(0.3)",
        "asyncio.new_event_loop().run_until_complete(start_calls()); os._exit(0)",
    ],
    ids=["run returns", "loop left open", "daemon thread", "os._exit"],
)
def test_exit_with_calls_in_flight_is_clean_and_ends_the_server(faulty, ending):
    server = faulty("stdio", on("eof", ["hang"]))
    finished = host(
        server,
        f"""
        client, calls = asyncio.run(connected()), []

        async def start_calls():
            calls.extend(asyncio.ensure_future(hang(client)) for _ in range(20))
            await echo(client, 1)

        async def chatter():
            while True:
                await echo(client, 1)

        {ending}
        """,
    )
    assert (
        "panic" not in finished.stderr
        and "Fatal" not in finished.stderr
        and "Traceback" not in finished.stderr
    )
    wait_for(lambda: not any(map(alive, server.pids())))


def test_a_client_that_is_merely_forgotten_ends_its_server_without_holding_up_the_collector(faulty):
    server = faulty("stdio", on("eof", ["hang"]))
    host(
        server,
        """
        client = asyncio.run(connected())
        pid = asyncio.run(server_pid(client))
        del client
        gc.collect()
        assert alive(pid), "the finaliser waited for the server"
        wait_for(lambda: descendants() == {})
        """,
    )


def test_a_forked_worker_is_refused_the_parents_client_and_can_make_its_own(faulty):
    server = faulty()
    host(
        server,
        """
        import multiprocessing
        client = asyncio.run(connected())

        def work(number):
            global client
            if client:
                try:
                    asyncio.run(echo(client, "from the child"))
                except MCPError as error:
                    assert "fork" in error.message, error
                else:
                    raise AssertionError("the inherited client worked")
                client = None
                gc.collect()

            async def own():
                mine = await connected()
                await echo(mine, number)
                await mine.disconnect()

            asyncio.run(own())

        with multiprocessing.get_context("fork").Pool(2) as workers:
            workers.map(work, range(4))
        if (child := os.fork()) == 0:
            sys.exit(0)
        assert os.waitpid(child, 0)[1] == 0
        asyncio.run(echo(client, "still mine"))
        """,
    )
    values = [call["params"]["arguments"]["value"] for call in server.received("tools/call")]
    assert sorted(values[:-1]) == [0, 1, 2, 3] and values[-1] == "still mine"


def test_a_fork_made_while_other_threads_are_busy_can_still_use_the_library(faulty):
    host(
        faulty(record=False),
        """
        client = asyncio.run(connected())

        async def chatter():
            while True:
                await asyncio.gather(*(echo(client, number) for number in range(20)))

        async def own():
            mine = await connected()
            await echo(mine, 1)
            await mine.disconnect()

        threading.Thread(target=lambda: asyncio.run(chatter()), daemon=True).start()
        for _ in range(10):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                asyncio.run(own())
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
        """,
    )


def test_a_forked_worker_does_not_keep_its_dead_parents_servers_alive(faulty):
    server = faulty("stdio", on("eof", ["hang"]))
    text = """
        client = asyncio.run(connected())
        if os.fork() == 0:
            print(os.getpid(), flush=True)
            sys.stdin.read()
            os._exit(0)
        time.sleep(300)
    """
    command = [sys.executable, "-c", program(text), json.dumps(server.config)]
    with running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        worker = int(parent.stdout.readline())
        parent.kill()
        wait_for(lambda: not alive(server.pids()[0]))
        assert alive(worker) and server.events("eof")


def test_a_blocking_call_lets_other_threads_run_and_notices_ctrl_c(faulty):
    server = faulty()
    text = """
        from indusagi_mcp.sync import MCPClient as BlockingClient
        signal.signal(signal.SIGINT, signal.default_int_handler)
        client = BlockingClient(OPTIONS)
        client.connect()
        threading.Thread(target=lambda: print(sys.stdin.readline(), end="", flush=True)).start()
        try:
            client.callTool("run", {"steps": [["hang"]]})
        except KeyboardInterrupt:
            print(client.callTool("echo", {"after": "interrupt"}).structuredContent["after"])
    """
    command = [sys.executable, "-c", program(text), json.dumps(server.config)]
    with running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:
        wait_for(lambda: server.received("tools/call"))
        process.stdin.write("another thread ran\n")
        assert process.stdout.readline() == "another thread ran\n"
        process.send_signal(signal.SIGINT)
        assert process.stdout.read() == "interrupt\n"
    assert server.received("notifications/cancelled")


def test_lone_surrogates_in_arguments_are_replaced(faulty):
    server = faulty()
    host(server, """asyncio.run(asyncio.run(connected()).callTool("echo", {"k\\udc80": "a\\ud800b"}))""")
    assert server.received("tools/call")[0]["params"]["arguments"] == {"k\ufffd": "a\ufffdb"}


def test_a_slow_logger_does_not_stall_a_server_that_writes_to_stderr(faulty, tmp_path):
    server = faulty()
    host(
        server,
        f"""
        from pathlib import Path
        from dataclasses import replace
        written = Path({str(tmp_path / "written")!r})

        def logger(message):
            if "stderr" in message.message:
                wait_for(written.exists)

        async def main():
            client = MCPClient(replace(OPTIONS, logger=logger))
            await client.connect()
            noise = ["stderr", ["x" * 1000 + "\\n", 1000]]
            await client.callTool("run", {{"steps": [noise, ["spawn", f"touch '{{written}}'"], ["reply"]]}})

        asyncio.run(main())
        """,
    )
    assert server.events("child")


def test_an_endless_flood_for_a_slow_logger_leaves_the_loop_its_turns(faulty):
    host(
        faulty(),
        """
        from dataclasses import replace
        LOG = '{"jsonrpc":"2.0","method":"notifications/message","params":{"data":""}}'
        logs = []

        def logger(message):
            logs.append(message)
            time.sleep(0.0002)

        async def main():
            quiet = await connected()
            flooded = MCPClient(replace(OPTIONS, logger=logger, limits={"maxQueuedEvents": 200}))
            await flooded.connect()
            await flooded.callTool("run", {"steps": [["reply"], ["flood", None, LOG]]})
            turns = 0
            while (turns := turns + 1) < 10 or len(logs) < 1000:
                await asyncio.sleep(0.001)
                await echo(quiet, turns)

        asyncio.run(main())
        """,
    )


def test_calls_that_end_in_any_way_leave_no_object_behind(faulty):
    host(
        faulty(record=False),
        """
        from dataclasses import replace

        async def objects_after(rounds, client):
            for _ in range(rounds):
                calls = [
                    client.callTool("echo", {}, onProgress=print),
                    client.callTool("run", {"steps": []}, timeout=1),
                    client.callTool("run", {"steps": [["error", -32603]]}),
                    asyncio.wait_for(client.callTool("run", {"steps": []}, onProgress=print), 0.001),
                ]
                await asyncio.gather(*calls, return_exceptions=True)
            await echo(client, 1)
            gc.collect()
            return len(gc.get_objects())

        async def main():
            async with MCPClient(replace(OPTIONS, quiet=True)) as client:
                before = await objects_after(5, client)
                assert await objects_after(200, client) < before + 100

        asyncio.run(main())
        """,
    )
