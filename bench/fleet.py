"""Twenty real servers: the time from a new process to the full tool list, and the memory after using two."""

import json
import math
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
# Node reads a bundle of certificates before its first line if the machine names one. No client here uses TLS.
ENVIRONMENT = {"FASTMCP_CHECK_FOR_UPDATES": "off", "NODE_EXTRA_CA_CERTS": ""}
LISTING = "From a new process to the full tool list"

Medians = dict[str, list[float]]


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
    with started(command, ENVIRONMENT) as (process, tools):
        listed = time.perf_counter() - began
        assert process.stdout and int(tools) >= 12 * SERVERS, f"{command} listed {tools} tools"
        assert process.stdout.readline().strip() == "called"
        return listed, tree_memory(process.pid)


def bare_start(command: Command) -> float:
    began = time.perf_counter()
    with started(command, ENVIRONMENT):
        return time.perf_counter() - began


def race(ours: dict[str, Command], peers: dict[str, Command], bare: Command) -> tuple[Medians, float]:
    """Each one's time and memory, and the floor. They take turns, since the machine's speed drifts."""
    for command in ours.values():
        one_run(command)
    runs: dict[str, list[tuple[float, int]]] = {name: [] for name in ours | peers}
    floors = []
    for peer in [*peers] * PEER_ROUNDS:
        for _ in range(math.ceil(ROUNDS / PEER_ROUNDS / len(peers))):
            floors.append(bare_start(bare))
            for name, command in ours.items():
                runs[name].append(one_run(command))
        runs[peer].append(one_run(peers[peer]))
    medians = {name: [statistics.median(each) for each in zip(*runs[name], strict=True)] for name in runs}
    return medians, statistics.median(floors)


def row(work: str, language: str, ours: float, peers: dict[str, float], floor: str = "") -> list[str]:
    target, shown = (50, report.time) if work == LISTING else (5, lambda size: f"{size / 1e6:.0f} MB")
    best = min(peers, key=peers.__getitem__)
    ratio = peers[best] / ours
    peer, goal = f"{shown(peers[best])} ({best})", f"{target}{' (missed)' * (ratio < target)}"
    return [work, language, shown(ours), peer, f"**{int(ratio * 10) / 10}**", goal, floor]


def figures() -> str:
    rows = []
    for language, program, peers in (
        ("Python", lambda *args: python("clients/fleet.py", *args), ("mcp", "fastmcp")),
        ("Node", lambda *args: node("clients/fleet.mjs", *args), ("sdk1", "sdk2")),
    ):
        with tempfile.TemporaryDirectory() as folder:
            config = str(write_config(Path(folder)))
            ours = {language: program("ours", config)}
            if language == "Python":
                ours["Python, blocking"] = python("clients/fleet_blocking.py", config)
            medians, floor = race(
                ours, {peer: program(peer, config) for peer in peers}, program("bare", config)
            )
        times, sizes = ({peer: medians[peer][at] for peer in peers} for at in (0, 1))
        for name in ours:
            rows.append(row(LISTING, name, medians[name][0], times, report.time(floor) * (name == language)))
        rows.append(
            row("Memory of the process tree after calling two", language, medians[language][1], sizes)
        )
    head = [f"With {SERVERS} servers", "Language", "Ours", "Best peer", "Ratio", "Target", "Floor"]
    return report.table(head, rows)


if __name__ == "__main__":
    print(figures())
