"""Sets of tools for the search benchmarks, and servers that list them.

A tool is `{server, name, description, inputSchema}`.
"""

import itertools
import json
import random
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Tool = dict[str, Any]

VERBS = "get list search create update delete read write move copy send start stop export import".split()
FILLERS = "the a of to for and with in by from".split()


def servers(tools: Iterable[Tool], folder: Path) -> list[dict[str, Any]]:
    """A pool's entry for each server of these tools. Their lists are written into `folder`."""
    lists: dict[str, list[Tool]] = defaultdict(list)
    for tool in tools:
        lists[tool["server"]].append({key: value for key, value in tool.items() if key != "server"})
    entries = []
    for number, (name, listed) in enumerate(lists.items()):
        (file := folder / f"{number}.json").write_text(json.dumps(listed))
        args = ["-S", str(Path(__file__).parent / "servers/listed.py"), str(file)]
        entries.append({"name": name, "config": {"command": sys.executable, "args": args}})
    return entries


class Invented:
    """Tools and queries in made-up words, of which a few are common and most are rare, as real ones are."""

    def __init__(self) -> None:
        self.random = random.Random(1)
        syllables = [a + b for a in "bcdfgklmnprstv" for b in "aeiou"]
        self.words = ["".join(self.random.choices(syllables, k=2 + rank % 3)) for rank in range(50_000)]
        self.weights = list(itertools.accumulate(1 / (rank + 10) for rank in range(len(self.words))))

    def nouns(self, count: int) -> list[str]:
        return self.random.choices(self.words, cum_weights=self.weights, k=count)

    def phrase(self, nouns: int) -> str:
        words = self.nouns(nouns) + self.random.choices(FILLERS, k=nouns // 2)
        self.random.shuffle(words)
        return " ".join([self.random.choice(VERBS), *words])

    def tools(self, count: int, servers: int = 20) -> list[Tool]:
        return [self.tool(f"server{number % servers}", number) for number in range(count)]

    def tool(self, server: str, number: int) -> Tool:
        properties = {name: {"type": "string", "description": self.phrase(4)} for name in self.nouns(3)}
        return {
            "server": server,
            "name": "_".join([self.random.choice(VERBS), *self.nouns(2), str(number)]),
            "description": self.phrase(self.random.randint(5, 35)),
            "inputSchema": {"type": "object", "properties": properties},
        }
