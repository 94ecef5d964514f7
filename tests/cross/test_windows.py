"""What only Windows has: batch files, its environment and its folders."""

import json
import re
import shutil

import pytest
from cross.systems import FILESYSTEM, PROGRAMS
from harness import wait_for
from oauth.provider import Provider, consent, get

AWKWARD = [
    "",
    "two words",
    "é✓",
    "C:\\ends in a slash\\",
    "a&echo oops>oops",
    "a|b<c>d^e(f)",
    '{"key": "a&b"}',
    '"&echo oops>oops&"',
    "!PATH!",
]
PERCENT = ["%PATH%", "https://example.test/a%20b?c=%40", "100%"]


def given_to(windows, folder, server):
    """What report.cjs was started with."""
    env = {"REPORT": windows.path(folder / "report"), **server.get("env", {})}
    config = windows.config(folder, s={**server, "env": env})
    shown = windows.run(windows.command, "--mcp", config, "status", cwd=folder, env={"SECRET": "x"}, status=1)
    assert "exited with status 3" in shown.stdout
    return json.loads((folder / "report").read_text())


@pytest.fixture
def batch_file(folder):
    """Laid out as npm does it: `report.cmd` passes its arguments on, beside a shell script `report`."""
    shutil.copy(PROGRAMS / "report.cjs", folder)
    (folder / "report.cmd").write_bytes(b'@node "%~dp0report.cjs" %*\r\n')
    (folder / "report").write_text("#!/bin/sh\n")
    return "./report"


def test_npx_starts_a_real_server(windows, folder):
    (programs := folder / "node_modules/.bin").mkdir(parents=True)
    (programs / "files").write_text("#!/bin/sh\n")
    (programs / "files.cmd").write_text(f'@node "{windows.path(FILESYSTEM)}" %*\n')
    quiet = {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
    server = {"command": "npx", "args": ["--no", "files", "."], "cwd": windows.path(folder), "env": quiet}
    words = ["--mcp", windows.config(folder, s=server), "call", "s_read_text_file", "path=hello.txt"]
    assert windows.run(windows.command, "--timeout", "120", *words).stdout.strip() == "héllo ✓"


def test_arguments_reach_a_program_as_they_are(windows, folder):
    args = [*AWKWARD, *PERCENT, "two\nlines"]
    server = windows.node(PROGRAMS / "report.cjs")
    assert given_to(windows, folder, {**server, "args": server["args"] + args})["args"] == args


def test_arguments_stay_text_through_a_batch_file(windows, folder, batch_file):
    """But for `PERCENT`, which Wine's cmd.exe expands twice: see packaging/cross.mk."""
    assert given_to(windows, folder, {"command": batch_file, "args": AWKWARD})["args"] == AWKWARD
    assert not (folder / "oops").exists()


def test_a_line_break_is_refused_for_a_batch_file(windows, folder, batch_file):
    config = windows.config(folder, s={"command": batch_file, "args": ["a\necho oops>oops"]})
    shown = windows.run(windows.command, "--mcp", config, "status", cwd=folder, status=1)
    assert "args[0] holds a line break" in shown.stdout and not (folder / "oops").exists()


def test_a_child_gets_what_windows_needs_and_names_ignore_case(windows, folder):
    server = {**windows.node(PROGRAMS / "report.cjs"), "env": {"username": "someone", "A": "${systemroot}"}}
    env = given_to(windows, folder, server)["env"]
    names = [name.upper() for name in env]
    assert {"SYSTEMROOT", "APPDATA", "LOCALAPPDATA", "USERPROFILE", "PATHEXT", "COMSPEC", "PATH"} <= set(
        names
    )
    assert "SECRET" not in names and names.count("USERNAME") == 1
    assert (env["username"], env["A"].lower()) == ("someone", "c:\\windows")


def test_the_users_config_is_under_appdata(windows, tmp_path):
    (tmp_path / "indusvx").mkdir()
    windows.config(tmp_path / "indusvx", mine={"command": "anything"})
    words = with_variable(windows, tmp_path, "APPDATA")
    assert "mine" in windows.run(*words, "config", cwd=tmp_path).stdout


def test_a_login_is_kept_under_localappdata_for_its_owner_alone(windows, tmp_path):
    words, log = with_variable(windows, tmp_path, "LOCALAPPDATA"), tmp_path / "log"
    with Provider() as provider, open(log, "wb") as output:
        with windows.start(*words, "login", provider.url, "--no-browser", stderr=output) as login:
            get(consent(wait_for(lambda: re.search(r"http://\S+(?=\n)", log.read_text()), "the address")[0]))
            assert login.wait(60) == 0
        # Wine keeps an access list as a mode, in which the group has what the user has.
        [stored] = tmp_path.glob("indusagi-mcp/oauth/*.json")
        assert stored.stat().st_mode & 0o007 == 0
        listed = windows.run(*words, "tools", provider.url)
        assert "echo" in listed.stdout and listed.stderr == ""
        windows.run(*words, "logout", provider.url)
        assert not stored.exists()


def with_variable(windows, folder, name):
    """The command, with a variable that names `folder`. Wine would replace one that it inherited."""
    (folder / "run.cmd").write_text(
        f'@set {name}={windows.path(folder)}\n@"{windows.path(windows.command)}" %*\n'
    )
    return "cmd", "/c", windows.path(folder / "run.cmd")
