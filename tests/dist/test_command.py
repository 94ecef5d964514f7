"""The command that comes with the wheel and with the npm package acts as the program of its own does."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import harness
import pytest
from dist.packages import C_ARCHIVE, GREETING, TARBALL, VERSION, WHEEL, built
from mcp import Client, StdioServerParameters


@pytest.fixture(scope="module", params=["pip", "npm"])
def command(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "pip":
        harness.run([sys.executable, "-m", "venv", folder])
        harness.run([folder / "bin/pip", "install", "--no-index", built(WHEEL)])
        return folder / "bin/indusagi-mcp"
    harness.run(["npm", "install", "--offline", "--no-audit", "--prefix", folder, built(TARBALL)])
    return folder / "node_modules/.bin/indusagi-mcp"


def test_it_takes_its_arguments_and_gives_its_status(command: Path, project: Path) -> None:
    assert harness.run([command, "--version"]).stdout == f"indusagi-mcp {VERSION}\n"
    call = [command, "--mcp", "examples/mcp.json", "call"]
    assert GREETING in harness.run([*call, "read_text_file", "path=hello.txt"], cwd=project).stdout
    assert "Echo: é -x\n" == harness.run([*call, "echo", "message=é -x"], cwd=project).stdout
    harness.run(["tar", "-xf", built(C_ARCHIVE), "--strip-components=1"], cwd=project)
    for words in (["nonsense"], ["--mcp", "absent.json", "status"]):
        ours, own = (
            harness.run([each, *words], check=False) for each in (command, project / "bin/indusagi-mcp")
        )
        assert (ours.returncode, ours.stderr) == (own.returncode, own.stderr) != (0, "")


async def test_it_serves_over_its_own_streams(command: Path, project: Path) -> None:
    arguments = ["--mcp", str(project / "examples/mcp.json"), "serve"]
    async with Client(StdioServerParameters(command=str(command), args=arguments)) as client:
        result = await client.call_tool("filesystem_read_text_file", {"path": "hello.txt"})
    assert GREETING in result.content[0].text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_ends_it_in_good_order(command: Path, tmp_path: Path, number: int) -> None:
    config = tmp_path / "mcp.json"
    config.write_text(json.dumps({"servers": {"silent": {"command": "sleep", "args": ["600"]}}}))
    with harness.running([command, "--mcp", config, "tools"], stderr=subprocess.PIPE, text=True) as process:
        [server] = harness.wait_for(
            lambda: [
                pid for pid, line in harness.descendants(process.pid).items() if line.endswith("sleep 600")
            ]
        )
        process.send_signal(number)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 128 + number
    harness.wait_for(lambda: not harness.alive(server))


def test_a_gateway_under_nohup_outlives_a_hang_up(command: Path, project: Path) -> None:
    serve = ["nohup", command, "--mcp", project / "examples/mcp.json", "serve", "--http", "0"]
    with harness.running(serve, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        config = project / "gateway.json"
        config.write_text(json.dumps({"servers": {"all": {"url": process.stdout.readline().strip()}}}))
        process.send_signal(signal.SIGHUP)
        assert "read_text_file" in harness.run([command, "--mcp", config, "tools"]).stdout
        assert process.poll() is None
