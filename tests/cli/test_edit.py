"""`add`, `remove` and `import`. Each shape of file and each host is tested in Rust."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import pytest
from cli.command import Command, after_dashes


def write(file: Path, text: str) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def test_a_server_that_is_added_runs_and_removing_it_restores_the_file(mcp: Command) -> None:
    before = '{\n  // Ours\n  "servers": {\n    "old": { "enabled": false } // For later\n  }\n}\n'
    file = write(mcp.project / ".indusvx/mcp.json", before)
    mcp("add", "files", *after_dashes(harness.filesystem(mcp.project)))
    assert "files_read_text_file" in mcp("tools").stdout
    assert "there already" in mcp("add", "files", "--", "other", status=2).stderr
    assert "Did you mean files?" in mcp("remove", "files", "fils", status=2).stderr
    assert mcp.json("remove", "files") == {"file": str(file), "removed": ["files"]}
    assert (file.read_text(), list(file.parent.iterdir())) == (before, [file])


def test_options_are_written_as_typed_and_to_the_users_file_if_asked(mcp: Command) -> None:
    header, url = "Authorization: Bearer ${NOT_YET}", "https://example.test/mcp"
    added = mcp("add", "web", url, "--user", "-H", header, "--transport", "sse", "--timeout", "2")
    assert "NOT_YET is not set" in added.stderr
    mcp("add", "local", "--user", "-e", "A=b=c", "--cwd", "out", "--", "run", "--json")
    file = mcp.home / ".config/indusvx/mcp.json"
    assert json.loads(file.read_text())["servers"] == {
        "web": {
            "type": "sse",
            "url": url,
            "headers": {"Authorization": "Bearer ${NOT_YET}"},
            "timeout": 2000,
        },
        "local": {"command": "run", "args": ["--json"], "env": {"A": "b=c"}, "cwd": str(mcp.project / "out")},
    }
    assert file.stat().st_mode & 0o777 == 0o600
    assert f"--mcp {file}" in mcp("remove", "web", status=2).stderr


def test_edits_at_the_same_time_are_all_kept(mcp: Command) -> None:
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda name: mcp("add", name, "--", "x"), "abcdefgh"))
    assert sorted(entry["name"] for entry in mcp.json("config")["entries"]) == list("abcdefgh")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["add", "s"], "or -- and a command"),
        (["add", "s", "npx"], "or -- and a command"),
        (["add", "s", "ftp://example.test"], "http://"),
        (["add", "s", "-e", "hunter2", "--", "x"], "NAME=VALUE"),
        (["add", "s", "--tools", "a", "--", "x"], "takes no --tools"),
        (["add", "s", "--mcp", "a.json,b.json", "--", "x"], "only one file"),
        (["add", "s", "--mcp", ".vscode/mcp.json", "--", "x"], "never written"),
        (["add", "s", "--mcp", "link.json", "--", "x"], "never written"),
        (["remove", "theirs", "--mcp", ".vscode/mcp.json"], "never written"),
        (["import", ".vscode/mcp.json", "--mcp", ".cursor/mcp.json"], "never written"),
        (["import"], "found no config"),
        (["import", "curser"], "cursor"),
    ],
)
def test_misuse_writes_nothing(mcp: Command, words: list[str], expected: str) -> None:
    def files() -> dict[Path, bytes]:
        return {file: file.read_bytes() for file in mcp.project.rglob("*") if file.is_file()}

    mcp.configure(".vscode/mcp.json", theirs={"command": "x"})
    (mcp.project / "link.json").symlink_to(".vscode/mcp.json")
    before, finished = files(), mcp(*words, status=2)
    assert expected in finished.stderr and "hunter2" not in finished.stderr
    assert files() == before


def test_import_shows_what_it_finds_and_then_the_servers_run(mcp: Command) -> None:
    files = harness.filesystem(mcp.project)
    web = {"url": "https://example.test/mcp?key=hunter2", "disabled": True}
    (mcp.project / ".git").mkdir()
    projects = {str(mcp.project): {"mcpServers": {"web": web}}}
    table = (
        f"[mcp_servers.files]\ncommand = {json.dumps(files['command'])}\nargs = {json.dumps(files['args'])}"
    )
    theirs = {
        mcp.home / ".claude.json": json.dumps({"projects": projects}),
        mcp.home / "c/config.toml": table,
    }
    for file, text in theirs.items():
        write(file, text)
    mcp.env["CODEX_HOME"] = str(mcp.home / "c")
    mcp.project /= "src"
    mcp.project.mkdir()
    ours = mcp.home / ".config/indusvx/mcp.json"

    shown = mcp("import", "--dry-run").stdout
    assert [line.split()[:2] for line in shown.splitlines()[1:3]] == [
        ["web", "claude-code"],
        ["files", "codex"],
    ]
    assert f"Would copy 2 servers to {ours}" in shown and "hunter2" not in shown and not ours.exists()
    assert [server["name"] for server in mcp.json("import", "codex")["servers"]] == ["files"]
    assert [server["outcome"] for server in mcp.json("import")["servers"]] == ["copied", "present"]
    assert [(row["name"], row["state"]) for row in mcp.json("status")] == [("files", "ready"), ("web", "off")]
    assert {file: file.read_text() for file in theirs} == theirs
