"""The command and the C library on each other system, against the reference servers."""

import json
import secrets
import signal
import subprocess

import harness
import pytest
from cross.systems import EVERYTHING, FILESYSTEM, FOR, PROGRAMS, WINDOWS, marked
from harness import INCLUDE, ROOT, wait_for


def call(system, config, *words):
    return json.loads(system.run(system.command, "--mcp", config, "--json", "call", *words).stdout)


def test_a_file_is_read_through_a_stdio_server(system, folder):
    config = system.config(folder, files=system.node(FILESYSTEM, "${workspaceFolder}"))
    result = call(system, config, "files_read_text_file", f"path={system.path(folder / 'hello.txt')}")
    assert result["content"][0]["text"] == "héllo ✓"


def test_a_tool_is_called_over_http(system, folder, http_server):
    config = system.config(folder, web={"url": http_server})
    assert call(system, config, "web_echo", "message=héllo")["content"][0]["text"] == "Echo: héllo"


def test_a_large_result_passes_through_the_command_serving_on_stdio(system, folder, tmp_path):
    (folder / "large.txt").write_text(text := "0123456789" * 150_000)
    inner = system.config(folder, files=system.node(FILESYSTEM, folder))
    runner = [] if system is WINDOWS else system.runner
    command, *args = [*runner, system.path(system.command), "--mcp", inner, "serve"]
    outer = system.config(tmp_path, gateway={"command": command, "args": args})
    result = call(system, outer, "gateway_files_read_text_file", f"path={system.path(folder / 'large.txt')}")
    assert result["content"][0]["text"] == text


def test_a_server_that_dies_is_reported_with_its_status_and_last_words(system, folder):
    server = {**system.node(PROGRAMS / "report.cjs"), "cwd": system.path(folder), "env": {"REPORT": "report"}}
    shown = system.run(system.command, "--mcp", system.config(folder, s=server), "status", status=1)
    assert "exited with status 3" in shown.stdout and "last words" in shown.stdout
    assert json.loads((folder / "report").read_text())["cwd"] == system.path(folder)


@pytest.mark.parametrize(
    ("end", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)], ids=["kill", "ctrl-c"]
)
def test_no_server_outlives_its_host(system, folder, end, status):
    mark = secrets.token_hex(8)
    config = system.config(folder, s=system.node("-r", PROGRAMS / "stubborn.cjs", EVERYTHING, "stdio", mark))
    slow = ["call", "s_trigger-long-running-operation", "duration=250", "steps=2500"]
    with (
        open(log := folder / "log", "wb") as output,
        system.start(
            system.command, "--mcp", config, *slow, stdout=subprocess.DEVNULL, stderr=output
        ) as host,
    ):
        wait_for(lambda: b"progress" in log.read_bytes(), "the call to be under way")
        assert len(marked(mark)) == 2
        host.send_signal(end)
        assert host.wait(60) == status
        wait_for(lambda: not marked(mark), "the server and its child to end", timeout=20)


def test_a_c_program_polls_the_descriptor_of_its_queue(system, tmp_path):
    program = tmp_path / "poll_loop.exe"
    linking = ["-lws2_32"] if system is WINDOWS else [f"-Wl,-rpath,{tmp_path}"]
    if system is WINDOWS:
        (tmp_path / "indusagi_mcp.dll").symlink_to(system.built / "indusagi_mcp.dll")
    else:
        (tmp_path / "libindusagi_mcp.so.0").symlink_to(system.built / "libindusagi_mcp.so")
    compiler = [FOR, system.target, "sh", "-c", '"$TARGET_CC" "$@"', "cc", "-Wall", "-Werror", f"-I{INCLUDE}"]
    source = ROOT / "examples/c/poll_loop.c"
    harness.run([*compiler, source, f"-L{system.built}", "-lindusagi_mcp", *linking, "-o", program])
    options = json.dumps({"name": "everything", "config": system.node(EVERYTHING)})
    assert system.run(program, options).stdout.count("Echo: number") == 64
