"""Our server beside the official ones, and what the gateway adds. Our C client drives them all."""

from contextlib import ExitStack

from comparison import Cell
from workers import INSTALLED, YARDSTICK, c, connected, node, python, race, started

SERVERS = {
    "Python": (
        {"stdio": 5, "HTTP": 8},
        {"ours": python("servers/echo.py", "ours"), "mcp 2": python("servers/echo.py", "sdk")},
    ),
    "Node": (
        {"stdio": 1.5, "HTTP": 1.5},
        {
            name: node("servers/echo.mjs", kind)
            for name, kind in (("ours", "ours"), ("sdk 1", "sdk1"), ("server 2", "sdk2"))
        },
    ),
}


def echo(language: str) -> list[Cell]:
    if language not in SERVERS:
        return []
    (targets, servers), cells = SERVERS[language], []
    for transport in ("stdio", "HTTP"):
        with ExitStack() as stack:
            reached = {name: [*command, transport.lower()] for name, command in servers.items()}
            if transport == "HTTP":
                reached = {
                    name: [stack.enter_context(started(command))[1]] for name, command in reached.items()
                }
            workers = stack.enter_context(connected({name: c(server) for name, server in reached.items()}))
            for in_flight, pace in ((1, "one at a time"), (64, "64 in flight")):
                times = race(workers, "echo", in_flight)
                cells.append(
                    Cell(f"{transport}, {pace}", language, targets[transport], times.pop("ours"), times)
                )
    return cells


def gateway() -> dict[str, float]:
    """Seconds per small call to the yardstick over stdio, directly and through `indusagi-mcp serve`."""
    command = [str(INSTALLED / "prefix/bin/indusagi-mcp"), "serve", "--", YARDSTICK]
    with connected({"direct": c([YARDSTICK]), "gateway": c(command)}) as workers:
        return race(workers, "small")
