"""The Windows wheel and npm packages, in Windows Python and Node."""

import json
import shutil
import sys

import harness
import pytest
from cross.systems import FILESYSTEM, PROGRAMS
from harness import ROOT

EXPECTED = {"file": "héllo ✓", "echoes": [f"Echo: {n}" for n in range(20)]}
PYTHON = "python.exe", "-W", "error"
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
CONVERSATION = [
    {"id": 1, "method": "initialize", "params": HELLO},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/call", "params": {"name": "noisy", "arguments": {}}},
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A folder in which the programs find both packages."""
    project = tmp_path_factory.mktemp("project")
    shutil.copytree(PROGRAMS, project, dirs_exist_ok=True)
    wheel = ["--platform=win_amd64", "--only-binary=:all:", "--no-index", "-f", ROOT / "dist", "indusagi-mcp"]
    harness.run([sys.executable, "-m", "pip", "install", "--target", project, *wheel])
    for name in ("indusagi-mcp", "indusagi-mcp-win32-x64"):
        [tarball] = ROOT.glob(f"dist/npm/{name}-[0-9]*.tgz")
        (package := project / "node_modules" / name).mkdir(parents=True)
        harness.run(["tar", "-xzf", tarball, "--strip-components=1", "-C", package])
    return project


@pytest.fixture
def config(windows, folder, http_server):
    files = {**windows.node(FILESYSTEM, folder), "cwd": windows.path(folder)}
    return windows.config(folder, files=files, web={"url": http_server})


def test_python_does_the_main_job_on_its_default_loop_and_with_none(windows, project, config):
    done = windows.run(*PYTHON, "host.py", config, cwd=project)
    more = {"loop": "ProactorEventLoop", "busyWhileIdle": False, "disconnected": True, "blocking": "héllo ✓"}
    assert (json.loads(done.stdout), done.stderr) == (EXPECTED | more, "")


def test_node_does_the_main_job(windows, project, config):
    assert json.loads(windows.run("node.exe", "host.mjs", config, cwd=project).stdout) == EXPECTED


@pytest.mark.parametrize(
    ("host", "strays"), [((*PYTHON, "noisy.py"), 3), (("node.exe", "noisy.mjs"), 1)], ids=["python", "node"]
)
def test_a_tools_prints_stay_out_of_the_protocol_and_stdout_is_given_back(windows, project, host, strays):
    lines = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in CONVERSATION)
    done = windows.run(*host, cwd=project, stdin=lines)
    _, reply, last = done.stdout.splitlines()
    assert (json.loads(reply)["result"]["content"][0]["text"], last) == ("done", "given back")
    assert done.stderr.count("stray") == strays


@pytest.mark.parametrize(
    "command",
    [
        (*PYTHON, "-m", "indusagi_mcp"),
        ("node.exe", "node_modules/indusagi-mcp/bindings/node/dist/command.js"),
    ],
    ids=["python", "node"],
)
def test_the_command_comes_with_each_package(windows, project, config, command):
    assert windows.run(*command, "--mcp", config, "status", cwd=project).stdout.count("ready") == 2
