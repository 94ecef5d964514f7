"""The main table: our client beside the official ones, in each language."""

import statistics
import subprocess
from dataclasses import dataclass, field

from workers import INSTALLED, PYTHON, ROUNDS, YARDSTICK, Command, c, connected, node, python, race, started

LANGUAGES = ("Python", "Node", "C")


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
    ratio: float = field(init=False)

    def __post_init__(self) -> None:
        self.ratio = min(self.peers.values()) / self.ours


def clients(language: str, server: Command) -> dict[str, Command]:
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
    ("stdio, small call, one at a time", "small", 1, 2, (7, 1.4, 1.0)),
    ("stdio, 64 in flight", "small", 64, 2, (20, 2, 3)),
    ("1 MB of text", "text", 1, 1_000_000, (1.8, 1.2, 4)),
    ("5,000 structured records", "rows", 1, 5000, (5, 1.0, 6)),
)
HTTP = (
    ("HTTP, one at a time", "small", 1, 2, (8, 5, 1.0)),
    ("HTTP, 64 in flight", "small", 64, 2, (15, 8, 1.2)),
)
PARSERS = {
    "Python": python("clients/client.py", "parse", YARDSTICK),
    "Node": node("clients/client.mjs", "parse", YARDSTICK),
}


def stdio(language: str) -> list[Cell]:
    floors = {"pipe": [str(INSTALLED / "bare"), YARDSTICK]}
    floors |= {"parse": list(PARSERS[language])} if language in PARSERS else {}
    cells = []
    with connected(clients(language, [YARDSTICK]) | floors) as workers:
        resident = {name: float(worker.resident()) for name, worker in workers.items() if name not in floors}
        for work, tool, in_flight, least, targets in STDIO:
            # The original drops structured content, so it cannot do that work.
            able = {name: worker for name, worker in workers.items() if (name, tool) != ("indusagi", "rows")}
            times = race(able, tool, in_flight, least)
            floor = sum(times.pop(name) for name in floors)
            cells.append(
                Cell(work, language, targets[LANGUAGES.index(language)], times.pop("ours"), times, floor)
            )
    if target := {"Python": 2, "Node": 1.2}.get(language):
        cells.append(
            Cell(
                "Resident memory, connected", language, target, resident.pop("ours"), resident, is_memory=True
            )
        )
    return cells


def http(language: str) -> list[Cell]:
    cells = []
    with started([YARDSTICK, "--http"]) as (_, url), connected(clients(language, [url])) as workers:
        for work, tool, in_flight, least, targets in HTTP:
            times = race(workers, tool, in_flight, least)
            cells.append(Cell(work, language, targets[LANGUAGES.index(language)], times.pop("ours"), times))
    return cells


def imports(language: str) -> list[Cell]:
    """Each program times the import of its stdio client."""

    def in_python(interpreter: str, statement: str) -> Command:
        timed = f"t = now(); {statement}; print(now() - t)"
        return [interpreter, "-c", f"from time import perf_counter as now; {timed}"]

    def in_node(*modules: str) -> Command:
        statements = "".join(f"await import('{module}');" for module in modules)
        timed = f"const t = performance.now(); {statements} console.log((performance.now() - t) / 1000)"
        return ["node", "--input-type=module", "-e", timed]

    sdk, client = "@modelcontextprotocol/sdk/client", "@modelcontextprotocol/client"
    pythons = {
        "ours": (PYTHON, "from indusagi_mcp import MCPClient"),
        "mcp 2": (PYTHON, "from mcp import Client"),
        "indusagi": (str(INSTALLED / "original/bin/python"), "from indusagi.mcp import MCPClient"),
    }
    nodes = {
        "ours": in_node("indusagi-mcp"),
        "sdk 1": in_node(f"{sdk}/index.js", f"{sdk}/stdio.js"),
        "client 2": in_node(client, f"{client}/stdio"),
    }

    # The peers import asyncio at once, and we at the first call, with our glue for it. So both are given.
    whole = "import asyncio; from indusagi_mcp import MCPClient, _loop_queue"
    programs = {
        "Python": {
            name: in_python(*program) for name, program in {**pythons, "whole": (PYTHON, whole)}.items()
        },
        "Node": nodes,
    }.get(language)
    if programs is None:
        return []

    def once(program: Command) -> float:
        return float(subprocess.check_output(program, cwd=INSTALLED / "node"))

    rounds = [{name: once(program) for name, program in programs.items()} for _ in range(2 * ROUNDS + 1)][1:]
    times = {name: statistics.median(times[name] for times in rounds) for name in programs}
    ours, with_asyncio = times.pop("ours"), times.pop("whole", None)
    cells = [Cell("Import time", language, 15 if language == "Python" else 8, ours, times)]
    if with_asyncio:
        cells.append(Cell("Import time, with asyncio", language, None, with_asyncio, times))
    return cells


def realistic(language: str) -> list[Cell]:
    """The reference filesystem server reads a file of 4 kB."""
    (sample := INSTALLED / "sample.txt").write_text(
        "A line of an ordinary source file, 50 bytes long.\n" * 80
    )
    server = [str(INSTALLED / "node_modules/.bin/mcp-server-filesystem"), str(INSTALLED)]
    with connected(clients(language, server), {"path": str(sample)}) as workers:
        times = race(workers, "read_text_file", least=4000)
    return [Cell("server-filesystem reads a file", language, None, times.pop("ours"), times)]
