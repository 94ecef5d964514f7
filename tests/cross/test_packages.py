"""The wheels and npm packages, in the other systems' own Python and Node."""

import json
import re
import shutil
import sys

import harness
import pytest
from cross.systems import AARCH64, FILESYSTEM, MUSL, PROGRAMS, WINDOWS
from dist.packages import PLATFORMS
from harness import ROOT

EXPECTED = {"file": "héllo ✓", "echoes": [f"Echo: {n}" for n in range(20)]}
DIST = ROOT / "dist"
PYTHON = {WINDOWS: "python.exe", AARCH64: ROOT / "build/cross/aarch64-python/bin/python3.10"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
CONVERSATION = [
    {"id": 1, "method": "initialize", "params": HELLO},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/call", "params": {"name": "noisy", "arguments": {}}},
]


def install(system, project):
    """Makes `project` a folder in which the programs find both packages."""
    [platform] = [each for each in PLATFORMS if each.rust == system.target]
    shutil.copytree(PROGRAMS, project)
    wheel = [f"--platform={platform.wheel}", "--only-binary=:all:", "--no-index", "-f", DIST, "indusagi-mcp"]
    harness.run([sys.executable, "-m", "pip", "install", "--no-compile", "--target", project, *wheel])
    for name in ("indusagi-mcp", f"indusagi-mcp-{platform.npm}"):
        [tarball] = DIST.glob(f"npm/{name}-[0-9]*.tgz")
        (package := project / "node_modules" / name).mkdir(parents=True)
        harness.run(["tar", "-xzf", tarball, "--strip-components=1", "-C", package])


@pytest.fixture
def project(system, tmp_path):
    install(system, tmp_path / "project")
    return tmp_path / "project"


@pytest.fixture
def config(system, folder, http_server):
    files = {**system.node(FILESYSTEM, folder), "cwd": system.path(folder)}
    return system.config(folder, files=files, web={"url": http_server})


def on(*systems):
    return pytest.mark.parametrize("system", systems, indirect=True)


@on("windows", "aarch64")
def test_python_does_the_main_job_on_its_default_loop_and_with_none(system, project, config):
    done = system.run(PYTHON[system], "-W", "error", "host.py", config, cwd=project)
    more = {
        "loop": "ProactorEventLoop" if system is WINDOWS else "_UnixSelectorEventLoop",
        "busyWhileIdle": False,
        "lazy": ["dormant", "files_read_text_file", "héllo ✓"],
        "watched": [["files", "web"]] * 2,
        "disconnected": True,
        "blocking": "héllo ✓",
    }
    assert (json.loads(done.stdout), done.stderr) == (EXPECTED | more, "")


@on("windows", "aarch64")
def test_the_command_comes_with_the_wheel(system, project, config):
    done = system.run(PYTHON[system], "-m", "indusagi_mcp", "--mcp", config, "status", cwd=project)
    assert done.stdout.count("ready") == 2


@on("windows")
def test_node_does_the_main_job(system, project, config):
    assert json.loads(system.run("node.exe", "host.mjs", config, cwd=project).stdout) == EXPECTED


@on("windows")
def test_the_command_comes_with_the_npm_package(system, project, config):
    command = "node_modules/indusagi-mcp/bindings/node/dist/command.js"
    assert system.run("node.exe", command, "--mcp", config, "status", cwd=project).stdout.count("ready") == 2


@on("windows")
@pytest.mark.parametrize(
    ("host", "strays"),
    [(("python.exe", "-W", "error", "noisy.py"), 3), (("node.exe", "noisy.mjs"), 1)],
    ids=["python", "node"],
)
def test_a_tools_prints_stay_out_of_the_protocol_and_stdout_is_given_back(system, project, host, strays):
    lines = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in CONVERSATION)
    done = system.run(*host, cwd=project, stdin=lines)
    _, reply, last = done.stdout.splitlines()
    assert (json.loads(reply)["result"]["content"][0]["text"], last) == ("done", "given back")
    assert done.stderr.count("stray") == strays


def test_musls_loader_finds_all_that_the_modules_need_but_their_hosts_functions(tmp_path):
    """Neither Debian nor conda-forge has a Python or a Node for musl."""
    install(MUSL, project := tmp_path / "project")
    [python], [node] = project.glob("indusagi_mcp/*.so"), project.glob("node_modules/*/*.node")
    for module, hosts in ((python, "_?Py"), (node, "napi_")):
        listed = harness.run(["/lib/ld-musl-x86_64.so.1", "--list", module], check=False)
        assert "libc." in listed.stdout
        assert [line for line in listed.stderr.splitlines() if not re.search(f": {hosts}", line)] == []
