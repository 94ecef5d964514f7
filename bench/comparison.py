"""The main table: our client beside the official ones, in each language."""

import os
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass, field

from workers import (
    INSTALLED,
    PYTHON,
    YARDSTICK,
    Command,
    Cost,
    c,
    connected,
    costs,
    node,
    python,
    race,
    started,
)

LANGUAGES = ("Python", "Node", "C")
NO_SPIN = "ours, no spinning"


@dataclass
class Cell:
    """One kind of work in one language. Figures are seconds, or bytes for memory."""

    work: str
    language: str
    target: float | None
    ours: float
    peers: dict[str, float]
    floor: float | None = None
    is_memory: bool = False
    costs: dict[str, Cost] = field(default_factory=dict)
    ratio: float = field(init=False)

    def __post_init__(self) -> None:
        self.ratio = min(self.peers.values()) / self.ours

    @classmethod
    def of(
        cls,
        work: str,
        language: str,
        target: float | None,
        costs: dict[str, Cost],
        floor: float | None = None,
    ) -> "Cell":
        peers = {name: cost.wall for name, cost in costs.items() if name not in ("ours", NO_SPIN)}
        return cls(work, language, target, costs["ours"].wall, peers, floor, costs=costs)


def clients(language: str, server: Command) -> dict[str, Command]:
    found = with_defaults(language, server)
    return found | {NO_SPIN: ["env", "INDUSAGI_MCP_SPIN=0", *found["ours"]]}


def with_defaults(language: str, server: Command) -> dict[str, Command]:
    if language == "Python":
        found = {
            "ours": python("clients/client.py", "ours", *server),
            "mcp 2": python("clients/client.py", "sdk", *server),
        }
        original = {"indusagi": python("clients/client.py", "original", *server, venv="original")}
        # The original cannot speak Streamable HTTP.
        return found if server[0].startswith("http://") else found | original
    if language == "Node":
        kinds = {"ours": "ours", "sdk 1": "sdk1", "client 2": "sdk2"}
        return {name: node("clients/client.mjs", kind, *server) for name, kind in kinds.items()}
    rmcp = str(INSTALLED / "rmcp-bench")
    return {"ours": c(server), "rmcp": [rmcp, "current", *server], "rmcp, threads": [rmcp, "multi", *server]}


# Work, tool, calls in flight, the least size of a result, and the targets for each language.
STDIO = (
    ("stdio, small call, one at a time", "small", 1, 2, (13, 1.8, 1.0)),
    ("stdio, 64 in flight", "small", 64, 2, (30, 3, 3)),
    ("1 MB of text", "text", 1, 1_000_000, (3, 2, 4)),
    ("5,000 structured records", "rows", 1, 5000, (7, 1.1, 6)),
)
HTTP = (
    ("HTTP, one at a time", "small", 1, 2, (25, 15, 1.0)),
    ("HTTP, 64 in flight", "small", 64, 2, (40, 20, 1.2)),
)


def parser(language: str, server: Command) -> Command | None:
    return {
        "Python": python("clients/client.py", "parse", *server),
        "Node": node("clients/client.mjs", "parse", *server),
    }.get(language)


def stdio(language: str) -> list[Cell]:
    floors = {"pipe": [str(INSTALLED / "bare"), YARDSTICK]}
    floors |= {"parse": list(parse)} if (parse := parser(language, [YARDSTICK])) else {}
    cells = []
    with connected(clients(language, [YARDSTICK]) | floors) as workers:
        resident = {
            name: float(worker.resident())
            for name, worker in workers.items()
            if name not in (*floors, NO_SPIN)
        }
        for work, tool, in_flight, least, targets in STDIO:
            # The original drops structured content, so it cannot do that work.
            able = {name: worker for name, worker in workers.items() if (name, tool) != ("indusagi", "rows")}
            spent = costs(able, tool, in_flight, least)
            floor = sum(spent.pop(name).wall for name in floors)
            cells.append(Cell.of(work, language, targets[LANGUAGES.index(language)], spent, floor))
    if target := {"Python": 2, "Node": 1.2}.get(language):
        cells.append(
            Cell(
                "Resident memory, connected", language, target, resident.pop("ours"), resident, is_memory=True
            )
        )
    return cells


def http(language: str) -> list[Cell]:
    cells = []
    with (
        started([YARDSTICK, "--http"]) as (_, url),
        connected(clients(language, [url]) | {"socket": [str(INSTALLED / "bare"), url]}) as workers,
    ):
        for work, tool, in_flight, least, targets in HTTP:
            spent = costs(workers, tool, in_flight, least)
            floor = spent.pop("socket").wall
            cells.append(Cell.of(work, language, targets[LANGUAGES.index(language)], spent, floor))
    return cells


def slow(language: str) -> list[Cell]:
    with connected(clients(language, [YARDSTICK, "--call-ms", "5"])) as workers:
        return [Cell.of("A server that takes 5 ms", language, None, costs(workers, "small"))]


def crowded(language: str) -> list[Cell]:
    with connected(clients(language, [YARDSTICK])) as workers, ExitStack() as stack:
        for _ in range(os.cpu_count() or 1):
            hog = stack.enter_context(subprocess.Popen([PYTHON, "-c", "while True: pass"]))
            stack.callback(hog.kill)
        return [Cell.of("A small call, every core busy", language, None, costs(workers, "small"))]


def stalls(language: str) -> list[Cell]:
    """How long one result of 10 MB holds the host's loop, beside the host's parser on the same reply."""
    cells = []
    for work, tool, scale in (("10 MB of text", "text", "10"), ("10 MB of records", "rows", "27")):
        server = [YARDSTICK, "--scale", scale]
        if parse := parser(language, server):
            commands = {"ours": clients(language, server)["ours"], "its parser": parse}
            with connected(
                {name: ["env", "BENCH_STALLS=1", *each] for name, each in commands.items()}
            ) as workers:
                times = race(workers, tool, least=100_000)
            cells.append(Cell(work, language, 1, times.pop("ours"), times))
    return cells


def realistic(language: str) -> list[Cell]:
    """The reference filesystem server reads a file of 4 kB."""
    (sample := INSTALLED / "sample.txt").write_text(
        "A line of an ordinary source file, 50 bytes long.\n" * 80
    )
    server = [str(INSTALLED / "node_modules/.bin/mcp-server-filesystem"), str(INSTALLED)]
    with connected(clients(language, server), {"path": str(sample)}) as workers:
        spent = costs(workers, "read_text_file", least=4000)
    return [Cell.of("server-filesystem reads a file", language, None, spent)]
