"""`call`, `read` and `prompt`, through pipes."""

import json
import signal
import subprocess

import harness
import pytest
from cli.command import Command, after_dashes
from faults.faulty import Faulty, on


def test_arguments_come_as_json_as_typed_pairs_or_on_stdin(mcp: Command) -> None:
    mcp.configure(files=harness.filesystem(mcp.project))
    path = mcp.project / "2024"
    mcp("call", "files_write_file", f"path={path}", "content=12\n34=56\n")
    assert mcp("call", "read_text_file", f"path={path}", "head=1").stdout == "12\n"
    arguments = json.dumps({"path": str(path)})
    assert mcp("call", "read_text_file", arguments).stdout == "12\n34=56\n"
    assert mcp("call", "read_text_file", stdin=arguments).stdout == "12\n34=56\n"
    assert mcp.json("call", "read_text_file", "-", stdin=arguments)["content"][0]["text"] == "12\n34=56\n"


def test_progress_goes_to_stderr_and_the_result_to_stdout(mcp: Command) -> None:
    words = ["trigger-long-running-operation", "duration=0.2", "steps=2", *after_dashes(harness.everything())]
    finished = mcp("call", *words)
    assert finished.stdout.startswith("Long running operation completed")
    assert finished.stderr.splitlines()[0] == "progress: 1/2"


def test_what_is_not_text_is_described(mcp: Command) -> None:
    assert "[image: image/png, " in mcp("call", "get-tiny-image", *after_dashes(harness.everything())).stdout


def test_a_tool_that_fails_and_a_server_that_dies_exit_with_1(mcp: Command) -> None:
    mcp.configure(peer=harness.typescript_sdk("2025-11-25"))
    failed = mcp("call", "fail", status=1)
    assert failed.stdout == "" and failed.stderr.startswith("error: peer_fail failed: ")
    assert mcp.json("call", "fail", status=1)["isError"] is True
    assert mcp("call", "exit", status=1).stderr.count("exited with status 3") == 1
    assert json.loads(mcp("call", "exit", "--json", status=1).stderr)["code"] == "NOT_CONNECTED"


def test_a_wrong_name_gets_suggestions(mcp: Command) -> None:
    mcp.configure(one=Faulty(mcp.home).config, two=Faulty(mcp.home).config)
    assert "Did you mean one_echo" in mcp("call", "one_ehco", status=2).stderr
    assert "one_echo, two_echo" in mcp("call", "echo", status=2).stderr
    assert "Did you mean greet" in mcp("prompt", "gret", status=2).stderr
    assert "--server: one, two" in mcp("read", "test://note", status=2).stderr
    assert mcp.json("read", "test://note", "--server", "two")["contents"][0]["uri"] == "test://note"


def test_a_full_name_starts_only_its_server_and_a_failed_one_is_blamed(mcp: Command) -> None:
    other = Faulty(mcp.home)
    mcp.configure(good=Faulty(mcp.home).config, other=other.config, broken={"command": "no-such-program"})
    assert mcp.json("call", "good_echo", '{"n": 123456789012345678901}')["structuredContent"] == {
        "n": 123456789012345678901
    }
    assert other.pids() == []
    assert "no-such-program" in mcp("call", "broken_echo", status=1).stderr
    assert "Did you mean good_echo" in mcp("call", "good_ehco", status=1).stderr


def test_a_filtered_tool_cannot_be_called(mcp: Command) -> None:
    server = Faulty(mcp.home)
    mcp.configure(s={**server.config, "excludeTools": ["run"]})
    mcp("call", "s_run", status=2)
    mcp("call", "s_echo", "--tools", "s_run", status=2)
    assert server.received("tools/call") == []


def test_a_misspelt_exclusion_is_pointed_out(mcp: Command) -> None:
    mcp.configure(s={**Faulty(mcp.home).config, "excludeTools": ["Run ", "absent"]})
    assert mcp("tools").stderr == 'warning: [s] excluding "Run " does not exclude the tool run\n'


def test_resources_and_prompts_are_found_among_several_servers(mcp: Command) -> None:
    mcp.configure(notes=harness.typescript_sdk("2026-07-28"), other=Faulty(mcp.home).config)
    assert "Ada" in mcp("read", "note://users/Ada").stdout
    assert mcp("read", "note://bytes").stdout.startswith("[note://bytes: ")
    assert "Did you mean note://greeting" in mcp("read", "note://greting", status=2).stderr
    greeting = mcp("prompt", "notes_greet", "name=007").stdout
    assert greeting.startswith("user: ") and "007" in greeting


def test_raw_writes_the_exact_bytes(mcp: Command) -> None:
    contents = [{"uri": "a:", "blob": "G1sA/w=="}, {"uri": "a:", "text": "\x1b\r\n"}]
    server = Faulty(mcp.home, "stdio", on("resources/read", ["result", {"contents": contents}]))
    command = [harness.COMMAND, "read", "a:", "--raw", *after_dashes(server.config)]
    assert subprocess.run(command, capture_output=True, check=True).stdout == b"\x1b[\x00\xff\x1b\r\n"


def test_with_no_terminal_a_question_is_declined(mcp: Command) -> None:
    finished = mcp("call", "elicit", *after_dashes(harness.typescript_sdk("2025-11-25")))
    assert json.loads(finished.stdout)["action"] == "decline"
    assert "no terminal" in finished.stderr


def test_the_timeout_option_replaces_the_configs(mcp: Command) -> None:
    with Faulty(mcp.home, "http") as server:
        mcp.configure(s={**server.config, "timeout": 600_000})
        failed = mcp("call", "run", '{"steps": [["hang"]]}', "--timeout", "3", "--json", status=1)
    assert json.loads(failed.stderr)["code"] == "TIMEOUT"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_cancels_the_call_and_leaves_no_child(mcp: Command, number: int) -> None:
    server = Faulty(mcp.home)
    steps = json.dumps({"steps": [["spawn", "sleep 600"], ["mark", "working"], ["hang"]]})
    with harness.running([harness.COMMAND, "call", "run", steps, *after_dashes(server.config)]) as process:
        harness.wait_for(lambda: server.events("mark"))
        process.send_signal(number)
        assert process.wait(60) == 128 + number
    assert "notifications/cancelled" in server.methods()
    assert len(server.pids()) == 2 and not any(map(harness.alive, server.pids()))
