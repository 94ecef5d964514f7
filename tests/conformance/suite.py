"""Runs the official conformance suite and reads back the checks that it made."""

import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

HERE = Path(__file__).parent
PACKAGE = HERE.parent / "node_modules/@modelcontextprotocol/conformance"
PROGRAM = ["node", "--import", (HERE / "node20.mjs").as_uri(), str(PACKAGE / "dist/index.js")]
REVISIONS = ("2025-11-25", "2026-07-28")
RUN_LIMIT_S = 280
SCENARIO_LIMIT_MS = 120_000
DRIVERS_AT_ONCE = 3
# It times a reconnection to within 200 ms, so it needs a suite that has nothing else to do.
TIMED = "sse-retry"

Side = Literal["client", "server"]


@dataclass(frozen=True)
class Result:
    """One scenario's checks, and what a client driver printed during it."""

    checks: list[dict[str, Any]]
    stdout: str
    stderr: str

    @property
    def passed(self) -> list[str]:
        """The ids of the checks that succeeded."""
        return [check["id"] for check in self.checks if check["status"] == "SUCCESS"]

    @property
    def failures(self) -> list[str]:
        """A line for each check that failed."""
        return self._describe("FAILURE")

    @property
    def warnings(self) -> list[str]:
        """A line for each recommendation that was not followed."""
        return self._describe("WARNING")

    def _describe(self, status: str) -> list[str]:
        return [
            f"{check['id']}: {check.get('errorMessage') or check.get('description')}"
            for check in self.checks
            if check["status"] == status
        ]


def scored(side: Side, revision: str) -> list[str]:
    """The scenarios that a revision requires of one side."""
    text = (PACKAGE / "requirements" / f"{revision}.yaml").read_text()
    section = re.split(r"^(?=\w)", text.partition(f"\n{side}:\n")[2], maxsplit=1, flags=re.MULTILINE)[0]
    return re.findall(r"^ +- (\S+)", section, flags=re.MULTILINE)


def scenarios(side: Side) -> list[str]:
    """Every scenario that the suite has for one side."""
    listed = subprocess.run([*PROGRAM, "list", f"--{side}"], capture_output=True, text=True, check=True)
    return re.findall(r"^ +- (\S+)", listed.stdout, flags=re.MULTILINE)


def run_client(command: Sequence[str], revision: str, scenario: str | None = None) -> dict[str, Result]:
    """Runs a driver through one scenario, or through all of a revision's but `TIMED`, scored or not."""
    if scenario:
        return _run("client", ["--command", shlex.join(command)], revision, scenario)
    # The suite starts up to 39 drivers at once, and its one process serves all their mocks. Starved among
    # them, it drops connections and answers probes too late. So the drivers take turns.
    with tempfile.TemporaryDirectory() as folder:
        queue = Path(folder, "queue")
        os.mkfifo(queue)
        with queue.open("r+b", buffering=0) as turns:
            turns.write(b"\n" * DRIVERS_AT_ONCE)
            in_turn = ["sh", str(HERE / "in_turn.sh"), str(queue), TIMED, *command]
            results = _run("client", ["--command", shlex.join(in_turn)], revision, None, RUN_LIMIT_S * 1000)
    return {name: result for name, result in results.items() if name != TIMED}


def run_server(url: str, revision: str, scenario: str | None = None) -> dict[str, Result]:
    """Puts a running server through a revision's scenarios, scored or not, or through one of them."""
    return _run("server", ["--url", url], revision, scenario)


def _run(
    side: Side, target: list[str], revision: str, scenario: str | None, limit_ms: int = SCENARIO_LIMIT_MS
) -> dict[str, Result]:
    chosen = ["--requirements", revision]
    if scenario:
        chosen = ["--scenario", scenario, "--spec-version", revision, "--force"]
    with tempfile.TemporaryDirectory() as out:
        command = [*PROGRAM, side, *target, *chosen, "--timeout", str(limit_ms), "-o", out]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, start_new_session=True
        ) as suite:
            try:
                output, _ = suite.communicate(timeout=RUN_LIMIT_S)
            except BaseException:
                os.killpg(suite.pid, signal.SIGKILL)
                raise
        # The exit status says nothing about empty passes, so callers judge the checks instead.
        results = {_name(side, Path(out), path): _read(path) for path in Path(out).rglob("checks.json")}
    if not results:
        raise RuntimeError(f"the conformance suite ran no scenario:\n{output[-3000:]}")
    return results


def _name(side: Side, out: Path, checks: Path) -> str:
    name = re.sub(r"-\d{4}-\d\d-\d\dT[\d-]+Z$", "", checks.parent.relative_to(out).as_posix())
    return name.removeprefix("server-") if side == "server" else name


def _read(checks: Path) -> Result:
    printed = [checks.with_name(name) for name in ("stdout.txt", "stderr.txt")]
    stdout, stderr = (path.read_text() if path.exists() else "" for path in printed)
    return Result(json.loads(checks.read_text()), stdout, stderr)
