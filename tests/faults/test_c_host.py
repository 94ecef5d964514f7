"""What the library may and may not do to a C process. The checks themselves are in host.c."""

import json
import shutil
from pathlib import Path

import pytest
from faults import calls
from faults.faulty import on
from harness import LIBRARY, compile_c, run
from harness.drivers import Driver

pytestmark = pytest.mark.linux


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_c(Path(__file__).with_name("host.c"), tmp_path_factory.mktemp("host"))


@pytest.fixture(params=["native", "valgrind"])
def c_host(request, program):
    prefix = calls.valgrind() if request.param == "valgrind" else []
    return lambda case, config: run(
        [*prefix, program, case, json.dumps({"name": "faulty", "config": config})]
    )


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_signal_handlers_environment_folder_and_output_are_left_alone(program, faulty, transport, tmp_path):
    server = faulty(transport, on("start", ["stderr", "noise\n"], ["raw", "a banner"]))
    config = server.config | ({"cwd": str(tmp_path), "env": {"EXTRA": "1"}} if transport == "stdio" else {})
    options = json.dumps({"name": "faulty", "config": config})
    finished = run([program, "global_state", options], env={"INDUSAGI_DEBUG": "1"})
    assert (finished.stdout, finished.stderr) == ("", "")


@pytest.mark.parametrize(
    ("transport", "steps"),
    [
        ("stdio", [["close", "stdin"], ["text", "bye"], ["hang"]]),
        ("stdio", [["deafen"], ["text", "bye"], ["sleep", 0.3], ["exit", 0]]),
        ("http", [["text", "bye"], ["sleep", 0.3], ["exit", 0]]),
    ],
    ids=["closed stdin", "exit in mid-write", "http"],
)
def test_a_host_with_the_default_sigpipe_survives_a_dying_server(c_host, faulty, transport, steps):
    server = faulty(transport, on("tools/call", *steps))
    c_host("sigpipe", server.config)
    assert len(server.received("tools/call")) == 1


def test_an_exit_is_noticed_when_the_host_ignores_sigchld_or_reaps_first(c_host, faulty):
    c_host("sigchld", faulty().config)


def test_children_start_with_default_signals_and_an_empty_mask(program):
    config = {"command": "sed", "args": ["-n", r"/^Sig\(Blk\|Ign\)/w /dev/stderr", "/proc/self/status"]}
    run([program, "child_signals", json.dumps({"name": "sed", "config": config})])


def test_the_librarys_threads_take_none_of_the_hosts_signals(program, faulty):
    run([program, "sigwait", json.dumps({"name": "faulty", "config": faulty().config})])


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_forked_child_is_refused_inherited_handles_and_harms_none(program, faulty, transport):
    server = faulty(transport)
    run([program, "fork", json.dumps({"name": "faulty", "config": server.config})])
    assert len(server.received("tools/call")) == len(server.received("initialize")) == 2


def test_closing_a_handle_that_other_threads_are_using_ends_the_server(c_host, faulty):
    c_host("closed_under_callers", faulty().config)


def test_connecting_crashing_and_closing_leave_no_descriptor_thread_or_child(c_host, faulty):
    c_host("cycles", faulty().config)


def test_the_library_cannot_be_unloaded_under_its_own_thread():
    if not shutil.which("readelf"):
        pytest.skip("readelf is not installed")
    assert "NODELETE" in run(["readelf", "-d", LIBRARY]).stdout


def test_a_run_of_faults_on_every_transport_is_clean_under_valgrind(faulty):
    question = ["ask", "elicitation/create", {"message": "?", "requestedSchema": {}}]
    with Driver("c", prefix=calls.valgrind()) as driver:
        for transport in calls.TRANSPORTS:
            options = {"limits": {"maxMessageBytes": 5000}, "handles": ["elicitation", "log", "progress"]}
            client = driver.connect(faulty(transport).config, **options)
            assert calls.text(calls.run(client, ["progress", 1], ["text", "fine"])) == "fine"
            assert calls.run(client, ["hang"], timeout=50).failure().code == "TIMEOUT"
            assert calls.run(client, ["raw", calls.REPLY_START, "\udcff"]).failure().code == "PROTOCOL_ERROR"
            asking = calls.run(client, question)
            request = client.request("elicitation")
            asking.cancel()
            assert asking.failure().code == "CANCELLED"
            request.respond({"action": "cancel"})
            assert calls.run(client, ["text", ["x", 6000]]).failure().code == "PROTOCOL_ERROR"
            assert "error" in calls.run(client, ["exit", 1]).outcome()
            client.call("disconnect")
