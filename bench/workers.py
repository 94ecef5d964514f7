"""Timed clients, each a process of its own, and the race between them.

A worker prints `ready` once connected. For each line `TOOL IN_FLIGHT CALLS` it makes the calls, and prints
the seconds that they took, the size of what it read from their results and, if it notes each call's time,
the 99th percentile of those.
"""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
INSTALLED = ROOT / "build/bench"
PYTHON = str(INSTALLED / "venv/bin/python")
YARDSTICK = str(INSTALLED / "yardstick")
ROUNDS = int(os.environ.get("ROUNDS", "7"))
ROUND_SECONDS = 0.3

Command = Sequence[str]


def python(script: str, *arguments: str, venv: str = "venv") -> Command:
    return [str(INSTALLED / venv / "bin/python"), str(HERE / script), *arguments]


def node(script: str, *arguments: str) -> Command:
    """Scripts are copied beside the installed package, which is the one that they then import."""
    return ["node", str(INSTALLED / "node" / Path(script).name), *arguments]


def c(server: Command) -> Command:
    is_http = server[0].startswith("http://")
    config = {"url": server[0]} if is_http else {"command": server[0], "args": list(server[1:])}
    return [str(INSTALLED / "client"), json.dumps({"name": "bench", "config": config})]


@contextmanager
def started(
    command: Command, env: Mapping[str, str] | None = None
) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """A program that ends with its input, and the first line that it printed."""
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | dict(env or {})
    ) as process:
        assert process.stdin and process.stdout
        try:
            first = process.stdout.readline().strip()
            if not first:
                raise RuntimeError(f"{command} did not start")
            yield process, first
            process.stdin.close()
            process.wait(15)
        finally:
            process.kill()


@dataclass
class Cost:
    """Seconds per call. `cpu` is of the worker's whole process, without the server's."""

    wall: float
    cpu: float
    p99: float


@dataclass
class Worker:
    process: subprocess.Popen[str]

    def time(self, tool: str, in_flight: int, calls: int, least: int) -> Cost:
        """A client that read less than `least` of each result has skipped work."""
        assert self.process.stdin and self.process.stdout
        before = self.cpu()
        print(tool, in_flight, calls, file=self.process.stdin, flush=True)
        seconds, read, *p99 = self.process.stdout.readline().split()
        if int(read) < least * calls:
            raise RuntimeError(f"{self.process.args!r} read {read} from {calls} results of {tool}")
        return Cost(float(seconds) / calls, (self.cpu() - before) / calls, float(p99[0] if p99 else "nan"))

    def cpu(self) -> float:
        """Seconds so far, on all threads. This is the clock that Linux's `clock_getcpuclockid` names."""
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def resident(self) -> int:
        """Bytes."""
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE")


@contextmanager
def connected(commands: Mapping[str, Command], arguments: object = None) -> Iterator[dict[str, Worker]]:
    env = {"BENCH_ARGUMENTS": json.dumps(arguments or {"message": "hello"})}
    with ExitStack() as stack:
        yield {
            name: Worker(stack.enter_context(started(command, env))[0]) for name, command in commands.items()
        }


def race(workers: Mapping[str, Worker], tool: str, in_flight: int = 1, least: int = 2) -> dict[str, float]:
    """Each worker's median seconds per call."""
    return {name: cost.wall for name, cost in costs(workers, tool, in_flight, least).items()}


def costs(workers: Mapping[str, Worker], tool: str, in_flight: int = 1, least: int = 2) -> dict[str, Cost]:
    """Each worker's medians. They warm up, and then take turns."""
    calls = dict.fromkeys(workers, in_flight)
    for name, worker in workers.items():
        for _ in range(3):
            each = worker.time(tool, in_flight, calls[name], least).wall
            calls[name] = in_flight * max(3, round(ROUND_SECONDS / each / in_flight))
    rounds = [
        {name: worker.time(tool, in_flight, calls[name], least) for name, worker in workers.items()}
        for _ in range(ROUNDS)
    ]
    columns = {name: zip(*(astuple(costs[name]) for costs in rounds), strict=True) for name in workers}
    return {name: Cost(*map(statistics.median, figures)) for name, figures in columns.items()}
