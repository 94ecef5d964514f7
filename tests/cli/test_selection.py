"""Which servers the command works on, `config`, and misuse."""

import json
import os
import subprocess

import harness
import pytest
from cli.command import Command, after_dashes
from faults.faulty import Faulty


def names(mcp: Command, *words: str) -> list[str]:
    return [entry["name"] for entry in mcp.json(*words)["entries"]]


def test_paths_may_be_repeated_joined_and_on_either_side_of_the_subcommand(mcp: Command) -> None:
    mcp.configure(project={"command": "x"})
    for name in "abc":
        mcp.configure(f"{name}.json", **{name: {"command": "x"}})
    assert names(mcp, "config") == ["project"]
    assert names(mcp, "--mcp", "a.json,b.json", "config", "--mcp", "c.json", "--mcp", ".") == [
        *"abc",
        "project",
    ]
    assert names(mcp, "config", "b", "--mcp", "a.json,b.json") == ["b"]


def test_config_says_how_each_entry_was_read_and_shows_no_secret(mcp: Command) -> None:
    servers = {
        "local": {
            "command": "run",
            "args": ["--token", "hunter1", "${DB_PASSWORD}"],
            "env": {"A": "hunter2"},
            "timeout": 30,
        },
        "remote": {"url": "https://example.test/mcp?key=hunter3", "headers": {"X-Key": "hunter4"}},
        "asks": {"url": "https://${input:site}.example.test/"},
        "resting": {"disabled": True},
    }
    (mcp.project / "other.json").write_text(json.dumps({"mcpServers": servers}))
    mcp.env["DB_PASSWORD"] = "hunter5"
    shown = mcp("config", "--mcp", "other.json", status=1)
    for expected in ("other.json", "30 s", "read as 30 seconds", "resting  off", "--input site=VALUE"):
        assert expected in shown.stdout
    as_json = mcp("config", "--mcp", "other.json", "--json", "--input", "site=acme")
    assert json.loads(as_json.stdout)["entries"][2]["masked"]["config"]["url"] == "https://acme.example.test/"
    assert "hunter" not in shown.stdout + shown.stderr + as_json.stdout + as_json.stderr


def test_a_missing_file_starts_none_of_the_users_servers(mcp: Command) -> None:
    server = Faulty(mcp.home)
    mcp.configure("../home/.indusvx/agent/mcp.json", users=server.config)
    assert "typo.json: cannot be read" in mcp("tools", "--mcp", "typo.json", status=2).stderr
    assert server.pids() == []
    assert "users_echo" in mcp("tools").stdout


def test_an_unreadable_file_fails_the_command_but_not_the_other_files(mcp: Command) -> None:
    mcp.configure("good.json", good=Faulty(mcp.home).config)
    (mcp.project / "bad.json").write_text("{")
    finished = mcp("tools", "--mcp", "bad.json,good.json", status=1)
    assert "good_echo" in finished.stdout
    assert "bad.json: line 1" in finished.stderr


def test_a_server_may_be_a_url_with_headers(mcp: Command) -> None:
    with Faulty(mcp.home, "http") as server:
        for words in (["tools", server.url], ["--mcp", server.url, "tools"], ["tools", "--", server.url]):
            assert [tool["name"] for tool in mcp.json("-H", "X-Team: a:b", *words)] == ["echo", "run"]
        assert {event["headers"]["x-team"] for event in server.events("message")} == {"a:b"}


def test_a_command_after_dashes_keeps_its_flags_and_the_shells_environment(mcp: Command) -> None:
    mcp.env["FROM_THE_SHELL"] = "yes"
    described = mcp("call", "run", '{"steps": [["describe"]]}', *after_dashes(Faulty(mcp.home).config))
    assert "FROM_THE_SHELL" in described.stdout


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], "Usage:"),
        (["tools", "--format", "nobody"], "openai-responses"),
        (["status", "--timeout", "soon"], "positive number"),
        (["status", "fils"], "Did you mean files?"),
        (["status", "resting"], "turned off"),
        (["status", "--mcp", ".", "--", "true"], "or one command"),
        (["status", "--"], "must follow --"),
        (["status", "ftp://example.test"], "http://"),
        (["status", "-H", "A: b"], "needs a server given as a URL"),
        (["call", "echo", "{broken"], "not JSON"),
        (["call", "echo", "[1]"], "JSON object"),
        (["call", "echo", "a=1", "hello"], "argument 2 is not key=value"),
    ],
)
def test_misuse_exits_with_2_and_starts_nothing(mcp: Command, words: list[str], expected: str) -> None:
    server = Faulty(mcp.home)
    mcp.configure(files=server.config, resting={"enabled": False})
    finished = mcp(*words, status=2)
    assert expected in finished.stderr
    assert (finished.stdout, server.pids()) == ("", [])


def test_with_no_servers_it_points_to_a_file_nearby(mcp: Command) -> None:
    assert ".indusvx/mcp.json" in mcp("status", status=2).stderr
    mcp.configure(".cursor/mcp.json")
    assert "--mcp .cursor/mcp.json" in mcp("status", status=2).stderr


def test_bash_completes_subcommands_and_options(mcp: Command) -> None:
    def complete(*words: str) -> list[str]:
        line = f"COMP_WORDS=(indusagi-mcp {' '.join(words)}); COMP_CWORD={len(words)}"
        call = '_indusagi__mcp indusagi-mcp "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"'
        return harness.run(
            ["bash"], stdin=f'{script}\n{line}\n{call}\necho "${{COMPREPLY[@]}}"'
        ).stdout.split()

    script = mcp("completions", "bash").stdout
    assert complete("sta") == ["status"]
    assert complete("tools", "--format", "an") == ["anthropic"]
    assert complete("call", "--mc") == ["--mcp"]


def test_a_reader_that_has_gone_is_no_error_to_report() -> None:
    reading, writing = os.pipe()
    os.close(reading)
    finished = subprocess.run([harness.COMMAND, "completions", "zsh"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (finished.returncode, finished.stderr) == (141, b"")


def test_with_json_a_bad_command_line_is_one_line_of_json(mcp: Command) -> None:
    [line] = mcp("--json", "tools", "--format", "opnai", status=2).stderr.splitlines()
    assert json.loads(line)["message"].startswith("invalid value 'opnai'")
    assert "Usage:" in mcp("--json", "--help").stdout
