"""Each of our adapters beside its framework's own. After `make bench-install`, this runs alone too."""

import json
import statistics
import subprocess
from contextlib import ExitStack

import report
from comparison import Cell
from workers import INSTALLED, ROUNDS, YARDSTICK, Command, Worker, node, python, race, started

# What the report calls it, its language, the workers' name for it, and the package that has its own adapter.
FRAMEWORKS = (
    ("LangChain", "Python", "langchain", "langchain"),
    ("OpenAI Agents", "Python", "openai_agents", "openai-agents"),
    ("Pydantic AI", "Python", "pydantic_ai", "pydantic-ai-slim"),
    ("LangChain", "Node", "langchain", "@langchain/mcp-adapters"),
    ("OpenAI Agents", "Node", "openai_agents", "@openai/agents"),
    ("Vercel AI SDK", "Node", "ai", "@ai-sdk/mcp"),
)
# Each start imports a framework, which takes seconds.
STARTS = min(ROUNDS, 3)
NO_TELEMETRY = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}


def version(language: str, package: str) -> str:
    if language == "Node":
        return str(json.loads((INSTALLED / "node_modules" / package / "package.json").read_text())["version"])
    program = f"import importlib.metadata as m; print(m.version('{package}'))"
    return subprocess.check_output([INSTALLED / "frameworks/bin/python", "-c", program], text=True).strip()


def compare(title: str, language: str, framework: str, package: str) -> list[Cell]:
    def worker(whose: str) -> Command:
        if language == "Node":
            return node("clients/adapter.mjs", framework, whose, YARDSTICK)
        return python("clients/adapter.py", framework, whose, YARDSTICK, venv="frameworks")

    firsts: dict[str, list[float]] = {"ours": [], "own": []}
    for start in range(STARTS):
        with ExitStack() as stack:
            workers = {}
            for whose, seconds in firsts.items():
                process, first = stack.enter_context(started(worker(whose), NO_TELEMETRY))
                workers[whose] = Worker(process)
                seconds.append(float(first))
            if start == STARTS - 1:
                calls = race(workers, "small")
    lists = {whose: statistics.median(seconds) for whose, seconds in firsts.items()}
    own = f"{package} {version(language, package)}"
    return [
        Cell(f"{title}, {work}", language, 1, times["ours"], {own: times["own"]})
        for work, times in (("first tool list", lists), ("one call", calls))
    ]


def table() -> str:
    return report.cells([cell for framework in FRAMEWORKS for cell in compare(*framework)])


if __name__ == "__main__":
    print(table())
