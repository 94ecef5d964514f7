"""Twenty real servers: the time from a new process to the full tool list, and the memory after using two."""

import json
import statistics
import tempfile
import time
from pathlib import Path

import report
from workers import ROOT, ROUNDS, Command, node, python, started

SERVERS = 20
PACKAGES = ROOT / "tests/node_modules/@modelcontextprotocol"
# A peer's round starts every server, which takes seconds and varies little.
PEER_ROUNDS = min(ROUNDS, 2)


def write_config(folder: Path) -> Path:
    def entry(number: int) -> dict[str, object]:
        package, args = ("server-everything", []) if number % 2 else ("server-filesystem", [str(folder)])
        return {"command": "node", "args": [str(PACKAGES / package / "dist/index.js"), *args]}

    config = folder / "mcp.json"
    config.write_text(json.dumps({"mcpServers": {f"s{number}": entry(number) for number in range(SERVERS)}}))
    return config


def tree_memory(pid: int) -> int:
    """Bytes, with each shared page counted once (the proportional set size)."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    own = next(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    return own + sum(tree_memory(int(child)) for task in tasks for child in task.read_text().split())


def one_run(command: Command) -> tuple[float, int]:
    began = time.perf_counter()
    with started(command, {"FASTMCP_CHECK_FOR_UPDATES": "off"}) as (process, tools):
        listed = time.perf_counter() - began
        assert process.stdout and int(tools) >= 12 * SERVERS, f"{command} listed {tools} tools"
        assert process.stdout.readline().strip() == "called"
        return listed, tree_memory(process.pid)


def median(command: Command, rounds: int) -> tuple[float, float]:
    times, sizes = zip(*(one_run(command) for _ in range(rounds)), strict=True)
    return statistics.median(times), statistics.median(sizes)


def figures() -> str:
    rows = []
    for language, program, peers in (
        ("Python", lambda *args: python("clients/fleet.py", *args), ("mcp", "fastmcp")),
        ("Node", lambda *args: node("clients/fleet.mjs", *args), ("sdk1", "sdk2")),
    ):
        with tempfile.TemporaryDirectory() as folder:
            config = str(write_config(Path(folder)))
            one_run(program("ours", config))
            ours = median(program("ours", config), ROUNDS)
            theirs = {peer: median(program(peer, config), PEER_ROUNDS) for peer in peers}
        for at, work, target, shown in (
            (0, "From a new process to the full tool list", 50, report.time),
            (1, "Memory of the process tree after calling two", 5, lambda size: f"{size / 1e6:.0f} MB"),
        ):
            best = min(theirs, key=lambda peer, at=at: theirs[peer][at])
            ratio = theirs[best][at] / ours[at]
            peer, goal = f"{shown(theirs[best][at])} ({best})", f"{target}{' (missed)' * (ratio < target)}"
            rows.append([work, language, shown(ours[at]), peer, f"**{int(ratio * 10) / 10}**", goal])
    return report.table([f"With {SERVERS} servers", "Language", "Ours", "Best peer", "Ratio", "Target"], rows)


if __name__ == "__main__":
    print(figures())
