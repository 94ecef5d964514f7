"""Each host's dialect, from the files in `samples/`, in every language. No server is started."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from harness.drivers import LANGUAGES, Driver
from indusagi_mcp import inspectMCPConfig

SAMPLES = Path(__file__).with_name("samples")
TOKEN, AWKWARD = "sample-token-1", 'q"\\${TEAM}'
ENV = {
    "HOME": "/home/ada",
    "TEAM": "blue",
    "SAMPLE_TOKEN": TOKEN,
    "BLANK": "",
    "AWKWARD": AWKWARD,
    "UNSET": None,
}


def server(name: str, config: dict[str, Any], **options: Any) -> dict[str, Any]:
    return {"name": name, "config": config, **options}


SERVERS = {
    "ours.json": [
        server(
            "atlas",
            {"command": "atlas-server", "args": ["--python", "3.10", "--strict", "true", "${KEPT}"]},
            timeout=500,
            connectTimeout=2000,
            reconnect=True,
            inheritEnv=False,
            toolOutput="full",
            namespace="maps",
            displayName="Atlas for blue",
            tools=["route", {"name": "locate", "description": "Finds a place"}],
            policy={"exclude": ["erase"], "readOnly": True},
            metadata={"template": "${NOT_A_VARIABLE}"},
            limits={"maxPages": 3},
        ),
        server(
            "ledger",
            {"url": "https://ledger.example.test/mcp", "caFile": f"{SAMPLES}/certs/ca.pem"},
            protocolVersion="2025-06-18",
            toolOutput="preview",
            oauth={"clientId": "app-blue", "clientSecret": TOKEN},
        ),
    ],
    "claude.json": [
        server(
            "Photo Library",
            {
                "command": "photo-server",
                "args": ["/home/shared/Our Photos", "$TEAM", "%TEAM%"],
                "env": {"QUOTED": AWKWARD, "MODE": "fast"},
            },
            timeout=120_000,
        ),
        server(
            "billing",
            {
                "url": "https://blue.example.test/mcp?view=a%20b",
                "headers": {"Authorization": f"Bearer {TOKEN}", "X-Retries": "2"},
                "transport": "http",
            },
        ),
        server("alerts", {"url": "https://alerts.example.test/sse", "transport": "sse"}),
    ],
    "cursor.json": [
        server(
            "search",
            {"command": "/home/ada/search/run", "args": [str(SAMPLES), "samples"], "env": {"KEY": TOKEN}},
        )
    ],
    "windsurf.json": [
        server("design", {"url": "https://design.example.test/mcp"}, policy={"exclude": ["publish"]})
    ],
    "vscode.jsonc": [
        server(
            "com.example/reports",
            {
                "command": "reports",
                "args": ["data/**/*.csv", "local"],
                "env": {"TITLE": "Weekly figures", "PRICE": "$5 or less", "WORKERS": "4", "COLOUR": "never"},
                "cwd": f"{SAMPLES}/out",
            },
        )
    ],
    "gemini.json": [
        server("shell", {"command": "shell-server"}, timeout=8000, tools=["ls"], policy={"exclude": ["rm"]}),
        server("feed", {"url": "https://feed.example.test/mcp", "transport": "http"}),
    ],
    "cline.json": [
        server("brief", {"command": "brief-server"}, timeout=45_000),
        server("patient", {"url": "https://slow.example.test/mcp", "transport": "http"}, timeout=3_600_000),
        server("wrapped", {"command": "wrapped-server", "args": ["-v"]}),
    ],
    "zed.jsonc": [
        server("new-style", {"command": "new-server"}, timeout=2_000_000),
        server("old-style", {"command": "old-server", "args": ["run"]}, timeout=20_000),
    ],
    "codex.toml": [
        server(
            "tracker",
            {
                "command": "/home/ada/bin/tracker",
                "args": ["--template", "${title}", "C:\\data", "3.10"],
                "env": {"TEAM": "red", "SAMPLE_TOKEN": TOKEN},
            },
            timeout=120_000,
            connectTimeout=2500,
            tools=["list"],
            policy={"exclude": ["close"]},
        ),
        server(
            "design docs",
            {
                "url": "https://docs.example.test/mcp",
                "headers": {"X-Region": "north", "X-Team": "blue", "Authorization": f"Bearer {TOKEN}"},
                "transport": "http",
            },
            oauth={"clientId": "app", "scopes": ["read"]},
        ),
    ],
    "opencode.jsonc": [
        server(
            "git",
            {
                "command": "git-server",
                "args": ["--team=blue", "${kept}"],
                "env": {"KEY": "sample-file-key", "NOTE": ""},
            },
            connectTimeout=8000,
            policy={"exclude": ["push*", "reset"]},
        ),
        server(
            "wiki",
            {"url": "https://wiki.example.test/mcp", "headers": {"Authorization": f"Bearer {TOKEN}"}},
            tools=["read"],
            oauth={"clientId": "app", "scopes": ["read", "write"]},
        ),
        server("keyless", {"url": "https://open.example.test/mcp"}, oauth={"enabled": False}),
    ],
    "mistakes.json": [
        server("twice", {"command": "second"}),
        server("undecided", {"url": "https://example.test/"}),
    ],
}

PROBLEMS = {
    "vscode.jsonc": ["error intranet url"],
    "gemini.json": ["warning feed url"],
    "cline.json": ["warning brief timeout", "warning patient timeout"],
    "zed.jsonc": ["error extension -"],
    "codex.toml": [
        "warning tracker tools.list.approval_mode",
        "warning design docs oauth_resource",
        "error careless bearer_token",
        "error joined enabled_tools",
    ],
    "opencode.jsonc": ["warning git environment", "warning git permission.git_commit"],
    "mistakes.json": [
        "warning twice -",
        "error nothing -",
        "error joined-args args",
        "error odd-type type",
        "error bare-host url",
        "error unset headers.B",
        "error two-lines headers",
        "error backwards timeout",
        "error text -",
        "warning undecided command",
    ],
}


@pytest.fixture(scope="module", params=LANGUAGES)
def driver(request: pytest.FixtureRequest) -> Iterator[Driver]:
    with Driver(request.param, env=ENV) as driver:
        yield driver


@pytest.fixture
def inspect(monkeypatch: pytest.MonkeyPatch) -> Any:
    for name, value in ENV.items():
        monkeypatch.delenv(name, raising=False) if value is None else monkeypatch.setenv(name, value)
    return inspectMCPConfig


@pytest.mark.parametrize("file", SERVERS)
def test_the_servers_are_understood(driver: Driver, file: str) -> None:
    loaded = driver.call("loadMCPConfig", path=str(SAMPLES / file))
    for options in loaded:
        if "limits" in options:
            options["limits"] = {"maxPages": options["limits"]["maxPages"]}
    assert loaded == SERVERS[file]


@pytest.mark.parametrize("file", SERVERS)
def test_each_problem_names_its_file_entry_and_field_but_no_secret(inspect: Any, file: str) -> None:
    report = inspect(SAMPLES / file)
    found = [f"{problem.severity} {problem.server} {problem.field or '-'}" for problem in report.problems]
    assert found == PROBLEMS.get(file, [])
    assert all(one.message.startswith(f'{SAMPLES / file}: server "{one.server}"') for one in report.problems)
    assert TOKEN not in repr(report)


def test_only_the_inputs_that_an_entry_uses_are_asked_for(inspect: Any) -> None:
    assert inspect(SAMPLES / "vscode.jsonc").entries[1].missingInputs == [
        {"id": "site", "description": "Site name", "password": False},
        {"id": "pin", "password": True},
    ]
    reports, intranet = inspect(
        SAMPLES / "vscode.jsonc", inputs={"site": "hq", "pin": "42", "profile": "live"}
    ).entries
    assert reports.options.config.args[1] == "live"
    assert (intranet.options.config.url, intranet.options.config.headers) == (
        "https://hq.example.test/",
        {"X-Pin": "42"},
    )


def test_a_file_as_windows_saves_it_reads_the_same(inspect: Any, tmp_path: Path) -> None:
    copy = tmp_path / "zed.jsonc"
    copy.write_text((SAMPLES / "zed.jsonc").read_text(), encoding="utf-8-sig", newline="\r\n")
    assert [entry.masked for entry in inspect(copy).entries] == [*SERVERS["zed.jsonc"], None]
