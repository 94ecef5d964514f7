"""Runs every benchmark on the builds that `make bench` installed, and prints the figures.

With `UPDATE=1` it also puts them, and the chart, in docs/. `ROUNDS` sets how many turns each client takes.
"""

import json
import os
import platform
import re
import subprocess
from pathlib import Path

import comparison
import fleet
import frameworks
import hosting
import report
import startup
from comparison import LANGUAGES
from workers import INSTALLED, PYTHON, ROOT, ROUNDS, python

GENERATED = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)


def output(*command: str) -> str:
    return subprocess.check_output(command, text=True).strip()


def setting() -> str:
    def distribution(interpreter: str, name: str) -> str:
        return output(interpreter, "-c", f"import importlib.metadata as m; print(m.version('{name}'))")

    def package(name: str) -> str:
        manifest = INSTALLED / "node_modules/@modelcontextprotocol" / name / "package.json"
        return f"`@modelcontextprotocol/{name}` {json.loads(manifest.read_text())['version']}"

    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    rmcp = re.findall(r'name = "rmcp"\nversion = "(.*)"', (ROOT / "tests/peers/rmcp/Cargo.lock").read_text())
    return (
        f"Measured on {os.cpu_count()} cores of {processor[0]}, Linux {platform.release().split('-')[0]}, "
        f"{output(PYTHON, '--version')}, Node {output('node', '--version')[1:]}; medians of {ROUNDS} rounds. "
        f"Ours is {distribution(PYTHON, 'indusagi-mcp')}. Peers: `mcp` {distribution(PYTHON, 'mcp')}, "
        f"`fastmcp` {distribution(PYTHON, 'fastmcp')}, "
        f"`indusagi` {distribution(str(INSTALLED / 'original/bin/python'), 'indusagi')}, "
        f"{package('sdk')}, {package('client')}, {package('server')}, `rmcp` {rmcp[0]}."
    )


def scale() -> str:
    figures = json.loads(output(*python("scale.py")))
    pool, small, large = figures["pool"], figures["small"], figures["large"]
    growth = [
        [what, report.time(small[key]), report.time(large[key]), f"{large[key] / small[key]:.1f}"]
        for key, what in (
            ("result", "A result of 1 MB"),
            ("tools", "A list of 1,000 tools"),
            ("calls", "64 calls at once"),
        )
    ]
    return (
        f"100 servers that each take 1 s to start are all ready in {pool['ready']:.2f} s. "
        f"The idle pool then uses {pool['idleCpu']:.3%} of a core, "
        f"and {pool['bytesEach'] / 1000:.0f} kB of our memory for each server.\n\n"
        + report.table(["From Python", "Time", "At ten times the size", "Growth"], growth)
    )


def main() -> None:
    parts = (comparison.stdio, comparison.http, comparison.slow, comparison.crowded, comparison.realistic)
    calls = [
        cell for part in (*parts, startup.first_result) for language in LANGUAGES for cell in part(language)
    ]
    hosted = [cell for language in LANGUAGES for cell in hosting.echo(language)]
    relayed = hosting.gateway()
    sections = [
        setting(),
        "## The client",
        report.cells(calls),
        "## CPU time and the slowest calls",
        report.costs(calls),
        "## How long a large result holds the event loop",
        report.cells([cell for language in LANGUAGES for cell in comparison.stalls(language)]),
        "## Scale",
        scale(),
        "## Starting on demand",
        fleet.figures(),
        "## Tool search",
        output(*python("search.py")),
        "## Frameworks",
        frameworks.table(),
        "## Hosting an echo tool",
        report.cells(hosted, per_second=True),
        f"The gateway adds {report.time(relayed['gateway'] - relayed['direct'])} to a small stdio call, "
        f"which takes {report.time(relayed['direct'])} without it.",
        "## A shared gateway",
        output(*python("team.py")),
    ]
    figures = "\n\n".join(sections) + "\n"
    print(figures)

    folder = ROOT / "docs" if os.environ.get("UPDATE") else INSTALLED
    (folder / "performance.svg").write_text(report.chart(calls))
    print(f"The chart is {folder / 'performance.svg'}")
    if os.environ.get("UPDATE"):
        page = folder / "performance.md"
        page.write_text(GENERATED.sub(lambda _: figures, page.read_text()))


if __name__ == "__main__":
    main()
