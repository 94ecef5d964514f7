"""Child processes: starting them, learning why they died, and leaving none behind."""

import os
import shlex
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from faults.calls import MIB, echoes, run, text, wait_until_ended
from faults.faulty import on
from harness import alive, descendants, running, wait_for
from harness.drivers import Driver

STUBBORN = [
    on("start", ["trap", "SIGTERM"], ["spawn", "trap '' TERM HUP; exec sleep 300"]),
    on("eof", ["hang"]),
]


def behind_launcher(server):
    """As `npx` and `uvx` do, a shell stays between the client and the server."""
    return {
        "command": "sh",
        "args": ["-c", '"$@"; :', "launcher", server.config["command"], *server.config["args"]],
    }


def test_disconnect_returns_once_the_launcher_the_server_and_its_children_are_gone(every_host, faulty):
    server = faulty("stdio", on("start", ["spawn", "exec sleep 300"]))
    client = every_host.connect(behind_launcher(server))
    tree = descendants(every_host.pid)
    assert set(server.pids()) < set(tree)
    client.call("disconnect")
    assert not any(map(alive, tree))


def with_strays(faulty, folder):
    """A server, and a function that waits for the ids of its descendants that have left its group.

    One is its child. The other is a daemon: an orphan with no variable or stream of the server's.
    """
    folder.mkdir()
    stray = f"setsid sh -c 'echo $$ >{folder}/new$$; mv {folder}/new$$ {folder}/$$; exec sleep 300'"
    daemon = f"env -i PATH=$PATH {stray} <&- >&- 2>&- &"

    def strays():
        wait_for(lambda: len(list(folder.glob("[0-9]*"))) == 2, "the strays to start")
        return [int(path.name) for path in folder.glob("[0-9]*")]

    return faulty("stdio", on("start", ["spawn", f"exec {stray}"], ["spawn", daemon])), strays


@pytest.mark.linux
def test_children_that_left_the_group_end_with_their_own_server_or_the_host(faulty, tmp_path):
    (first, first_strays), (second, second_strays) = (with_strays(faulty, tmp_path / name) for name in "ab")
    with Driver("python") as driver:
        client, _ = driver.connect(behind_launcher(first)), driver.connect(second.config)
        ending, staying = first_strays(), second_strays()
        assert all(os.getsid(pid) == pid for pid in ending + staying)
        same_variables = run(client, ["describe"]).result()["structuredContent"]["env"]
        with running(["sleep", "300"], env=same_variables) as stranger:
            client.call("disconnect")
            assert not any(map(alive, ending)) and all(map(alive, staying))
            driver.process.kill()
            wait_for(lambda: not any(map(alive, staying)), "the strays to end with the host")
            assert stranger.poll() is None


def test_a_child_with_a_session_of_its_own_ends_with_its_server_on_every_system(host, faulty, tmp_path):
    program = "import os, time; os.setsid(); open(str(os.getpid()), 'w'); time.sleep(300)"
    (folder := tmp_path / "stray").mkdir()
    command = f"cd {shlex.quote(str(folder))} && {shlex.join([sys.executable, '-c', program])}; :"
    client = host.connect(faulty("stdio", on("start", ["spawn", command])).config)
    wait_for(lambda: any(folder.iterdir()), "the child to start")
    stray = int(next(folder.iterdir()).name)
    assert os.getsid(stray) == stray
    client.call("disconnect")
    assert not alive(stray)


def test_a_stubborn_server_gets_end_of_input_then_term_then_kill(host, faulty):
    server = faulty("stdio", *STUBBORN)
    host.connect(server.config).call("disconnect")
    assert [event["event"] for event in server.events("eof", "signal")] == ["eof", "signal"]
    assert not any(map(alive, server.pids()))


def test_a_server_may_finish_its_goodbye_before_any_signal(host, faulty):
    goodbye = on("eof", ["write", ["x", MIB]], ["stderr", ["x", MIB]], ["mark", "saved"])
    server = faulty("stdio", on("start", ["trap", "SIGTERM"]), goodbye)
    host.connect(server.config).call("disconnect")
    assert [event["event"] for event in server.events("mark", "signal")] == ["mark"]


@pytest.mark.parametrize("victim", ["host", "group"])
def test_nothing_survives_a_killed_host_by_five_seconds(faulty, victim):
    with ExitStack() as stack:
        drivers = [stack.enter_context(Driver(language)) for language in ("c", "python", "node")]
        trees = []
        for driver in drivers:
            servers = [faulty("stdio", *STUBBORN) for _ in range(2)]
            driver.connect(servers[0].config)
            run(driver.connect(behind_launcher(servers[1])), ["hang"])
            tree = descendants(driver.pid)
            assert {pid for server in servers for pid in server.pids()} < set(tree)
            trees += tree
        for driver in drivers:
            (os.kill if victim == "host" else os.killpg)(driver.pid, signal.SIGKILL)
        wait_for(lambda: not any(map(alive, trees)), "every descendant to end", 5)


def test_a_watcher_that_someone_killed_is_replaced_at_the_next_start(host, faulty):
    server = faulty("stdio", on("eof", ["hang"]))
    host.connect(server.config)

    def watchers():
        return [pid for pid, command in descendants(host.pid).items() if "indusagi-mcp-watcher" in command]

    [first] = watchers()
    os.kill(first, signal.SIGKILL)
    wait_for(lambda: not alive(first))
    host.connect(server.config)
    assert len(watchers()) == 1
    host.process.kill()
    wait_until_ended(server)


def test_a_server_has_its_own_session_so_the_terminals_signals_miss_it(host, faulty):
    facts = run(host.connect(faulty().config), ["describe"]).result()["structuredContent"]
    assert facts["session"] == facts["pid"] != os.getsid(host.pid)


def test_a_crash_fails_every_pending_call_with_the_status_and_last_words(every_host, faulty):
    server = faulty()
    client = every_host.connect(server.config, name="db")
    waiting = [run(client, ["hang"]) for _ in range(5)]
    wait_for(lambda: len(server.received("tools/call")) == 5)
    for call in [run(client, ["stderr", "disk is full\n"], ["exit", 3]), *waiting]:
        failure = call.failure()
        assert (failure.code, failure.details["exitCode"], failure.details["outcome"]) == (
            "NOT_CONNECTED",
            3,
            "unknown",
        )
        assert 'server "db" exited with status 3: disk is full' in failure.message
    later = run(client, ["reply"]).failure()
    assert (later.code, later.details["outcome"]) == ("NOT_CONNECTED", "notSent")


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([["kill", "SIGKILL"]], "killed by signal 9"),
        ([["spawn", "exec sleep 300"], ["exit", 4]], "exited with status 4"),
        ([["close", "stdout"]], "closed its stdout"),
        ([["write", '{"jsonrpc":"2.0","resu'], ["exit", 0]], "exited with status 0"),
    ],
    ids=["signal", "a grandchild holds the pipes", "closed stdout", "half a line"],
)
def test_every_kind_of_death_is_named_and_takes_the_tree_with_it(host, faulty, steps, said):
    server = faulty()
    failure = run(host.connect(server.config), *steps).failure()
    assert failure.code == "NOT_CONNECTED" and said in failure.message
    wait_until_ended(server)


def test_a_reply_written_just_before_the_exit_is_delivered(host, faulty):
    call = run(host.connect(faulty().config), ["text", ["x", MIB]], ["exit", 0])
    assert len(text(call)) == MIB


def test_a_server_that_dies_on_starting_says_why(every_host, faulty):
    server = faulty("stdio", on("start", ["stderr", "no such directory /data\n"], ["exit", 1]))
    failure = every_host.client(name="fs", config=server.config).fail("connect")
    assert (failure.code, failure.details["kind"]) == ("CONNECTION_FAILED", "spawn_failed")
    assert "status 1: no such directory /data" in failure.message


def test_stderr_is_drained_from_the_start_even_with_no_newline(every_host, faulty):
    noise = ["stderr", ["x", 2 * MIB]]
    client = every_host.connect(faulty("stdio", on("start", noise)).config)
    assert text(run(client, noise, ["text", "done"])) == "done"


@pytest.mark.parametrize("language", ["c", "python", "node"])
def test_a_child_gets_an_allow_list_except_under_node_and_either_can_be_overridden(faulty, language):
    inherited = {"PRIVATE_TOKEN": "secret", "XDG_CACHE_HOME": "/cache", "LC_TIME": "C", "HOME": "/home"}
    with Driver(language, env=inherited) as driver:

        def environment(**options):
            client = driver.connect(faulty().config | {"env": {"HOME": "/given"}}, **options)
            return run(client, ["describe"]).result()["structuredContent"]["env"]

        default = environment()
        assert (default["XDG_CACHE_HOME"], default["LC_TIME"], default["HOME"]) == ("/cache", "C", "/given")
        assert ("PRIVATE_TOKEN" in default) == (language == "node")
        assert ("PRIVATE_TOKEN" in environment(inheritEnv=language != "node")) == (language != "node")


def test_the_command_is_found_on_the_childs_path_which_a_failure_shows(host, faulty, tmp_path):
    config = faulty().config
    Path(tmp_path, "only-here").symlink_to(os.path.realpath(config["command"]))
    assert echoes(host.connect(config | {"command": "only-here", "env": {"PATH": str(tmp_path)}}))
    failure = host.client(name="lost", config={"command": "sh", "env": {"PATH": str(tmp_path)}}).fail(
        "connect"
    )
    assert failure.code == "CONNECTION_FAILED" and str(tmp_path) in failure.message


@pytest.mark.linux
def test_a_child_inherits_no_descriptor_of_ours_but_its_three(host, faulty):
    host.connect(faulty().config)
    host.connect(faulty("http").config)
    config = {"command": "sh", "args": ["-c", "exec >&2; ls /proc/$$/fd; :"]}
    assert host.client(name="ls", config=config).fail("connect").details["stderr"].split() == ["0", "1", "2"]


def test_a_slow_start_is_bounded_by_connect_timeout_alone(every_host, faulty):
    slow = faulty("stdio", on("start", ["sleep", 0.4]))
    every_host.connect(slow.config, timeout=100, connectTimeout=60_000)
    stuck = faulty("stdio", on("start", ["hang"]))
    failure = every_host.client(name="stuck", config=stuck.config, connectTimeout=300).fail("connect")
    assert failure.code == "TIMEOUT" and "300 ms (connectTimeout)" in failure.message
    wait_for(
        lambda: not any(str(stuck.folder) in command for command in descendants(every_host.pid).values())
    )


def test_a_pool_starts_its_servers_in_parallel(host, faulty, tmp_path):
    servers = [faulty("stdio", on("start", ["gate", str(tmp_path / "go")])) for _ in range(4)]
    pool = host.pool(
        servers=[{"name": f"s{at}", "config": server.config} for at, server in enumerate(servers)]
    )
    connecting = pool.start("connectAll")
    wait_for(lambda: all(server.pids() for server in servers), "all to have started before any answers")
    (tmp_path / "go").touch()
    connecting.result()
    assert [status["connected"] for status in pool.call("getStatus")] == [True] * 4
