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
REVISIONS = ("2025-11-25", "2026-07-28")
RUN_LIMIT_S = 280
SCENARIO_LIMIT_MS = 120_000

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


def run_client(command: Sequence[str], revision: str, scenario: str | None = None) -> dict[str, Result]:
    """Runs a driver through a revision's scenarios, scored or not, or through one of them."""
    return _run("client", ["--command", shlex.join(command)], revision, scenario)


def run_server(url: str, revision: str, scenario: str | None = None) -> dict[str, Result]:
    """Puts a running server through a revision's scenarios, scored or not, or through one of them."""
    return _run("server", ["--url", url], revision, scenario)


def _run(side: Side, target: list[str], revision: str, scenario: str | None) -> dict[str, Result]:
    chosen = ["--requirements", revision]
    if scenario:
        chosen = ["--scenario", scenario, "--spec-version", revision, "--force"]
    program = ["node", "--import", (HERE / "node20.mjs").as_uri(), str(PACKAGE / "dist/index.js")]
    with tempfile.TemporaryDirectory() as out:
        command = [*program, side, *target, *chosen, "--timeout", str(SCENARIO_LIMIT_MS), "-o", out]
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
