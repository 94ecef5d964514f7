"""Many users on two replicas behind nginx, while servers and a replica are killed.

The suite runs a short one, to keep it working; `make soak-gateway` runs it in full.
"""

import asyncio
import itertools
import json
import os
import random
import re
import signal
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from gateway.launch import balancer, gateway, needs_nginx
from harness import descendants, listening
from indusagi_mcp import MCPClient, MCPError

USERS, SECONDS, SHARED = (200, 60, 16) if os.environ.get("FULL_SOAK") else (12, 3, 2)
NAMES = [f"user{number}" for number in range(USERS)]
WITNESS = [sys.executable, "-S", "-E", str(Path(__file__).with_name("witness.py"))]
TAG = re.compile(r"(user\d+)/\d+")


def author(tag):
    return TAG.search(tag)[1]


class Crowd:
    """Every call has a tag with its user's name, which comes back in its question, its log and its result."""

    def __init__(self, url):
        self.url, self.counts, self.wrong, self.answered = url, Counter(), [], Counter()
        self.is_over = False

    def received(self, name, kind, tag):
        self.counts[kind] += 1
        if author(tag) != name:
            self.wrong.append(f"{name} got one of the {kind} of {tag}")

    def client(self, name, revision):
        def answer(question):
            self.received(name, "questions", question.message)
            return {"action": "accept", "content": {"by": name}}

        def log(message):
            if "[SERVER]" in message.message:
                self.received(name, "logs", message.message)

        config = {"url": self.url, "headers": {"Authorization": f"Bearer token-of-{name}"}}
        options = {"protocolVersion": revision, "onElicitation": answer, "logger": log, "reconnect": True}
        return MCPClient({"name": "gateway", "config": config, **options})

    async def call(self, name, client, chance, tag):
        server = chance.choice(["own", "own", "web", f"shared{chance.randrange(SHARED)}"])
        gives_up = chance.random() < 0.1
        delay = chance.uniform(0.3, 0.6) if gives_up else chance.uniform(0, 0.1)
        arguments = {"tag": tag, "delay": delay, "asks": gives_up or chance.random() < 0.5}
        self.counts["calls"] += 1
        try:
            async with asyncio.timeout(0.2 if gives_up else 60):
                result = await client.callTool(f"{server}_work", arguments)
        except TimeoutError:
            self.counts["given up" if gives_up else "hung"] += 1
        except MCPError:
            self.counts["failed"] += 1
        else:
            self.counts["results"] += 1
            self.answered[name] += 1
            if result.content[0]["text"] != tag:
                self.wrong.append(f"{tag} got the result of {result.content}")

    async def work(self, name, client):
        chance, tags = random.Random(name), (f"{name}/{number}" for number in itertools.count())
        while not self.is_over:
            await asyncio.sleep(chance.uniform(0, USERS / 100))
            calls = range(chance.choice([1, 1, 2]))
            await asyncio.gather(*(self.call(name, client, chance, next(tags)) for _ in calls))


async def kill_things(crowd, replicas):
    """A server every quarter of a second, every other time a shared one, and half-way the first replica."""
    chance, half_way = random.Random(0), time.monotonic() + SECONDS / 2
    for kind in itertools.cycle(["stdio user", "stdio shared"]):
        await asyncio.sleep(0.25)
        if time.monotonic() > half_way + SECONDS / 2:
            break
        if time.monotonic() > half_way and len(replicas) == 2:
            replicas.pop(0).process.kill()
            crowd.counts["results before the replica was killed"] = crowd.counts["results"]
        servers = await asyncio.to_thread(descendants, chance.choice(replicas).process.pid)
        with suppress(ProcessLookupError, IndexError):
            os.kill(chance.choice([pid for pid, line in servers.items() if kind in line]), signal.SIGKILL)
            crowd.counts["servers killed"] += 1
    crowd.is_over = True


@needs_nginx
@pytest.mark.timeout(SECONDS + 240)
async def test_nothing_reaches_the_wrong_user_and_no_call_runs_twice(tmp_path):
    ledger = str(tmp_path / "ledger")

    def witness(owner):
        return {"command": WITNESS[0], "args": [*WITNESS[1:], ledger, "stdio", owner]}

    with ExitStack() as stack:
        servers = {f"shared{number}": witness("shared") for number in range(SHARED)}
        servers["own"] = {**witness("${user}"), "perUser": True}
        servers["web"] = {"url": stack.enter_context(listening([*WITNESS, ledger, "http"])), "type": "http"}
        users = {name: {"token": f"token-of-{name}"} for name in NAMES}
        audits = [tmp_path / "one.jsonl", tmp_path / "two.jsonl"]
        settings = [{"users": users, "audit": str(audit), "maxInstances": USERS} for audit in audits]
        replicas = [
            stack.enter_context(gateway(tmp_path, servers, settings=each, INDUSAGI_MCP_STATE_KEY="k" * 32))
            for each in settings
        ]
        logs = [replica.log for replica in replicas]
        # All come from one address, so nginx tells them apart by their tokens.
        crowd = Crowd(
            stack.enter_context(balancer(tmp_path, [each.url for each in replicas], "$http_authorization"))
        )
        revisions = itertools.cycle(["2025-11-25", "2026-07-28"])
        clients = {name: crowd.client(name, next(revisions)) for name in NAMES}
        for client in clients.values():
            await client.connect()
        await asyncio.gather(kill_things(crowd, replicas), *itertools.starmap(crowd.work, clients.items()))
        await asyncio.gather(*(client.disconnect() for client in clients.values()))

    counts, wrong, runs = crowd.counts, crowd.wrong, Counter()
    for event, tag, person in map(json.loads, Path(ledger).read_text().splitlines()):
        runs[tag] += event == "ran"
        counts["answers that reached a server"] += event == "answered" and person is not None
        if person not in (None, "shared", author(tag)):
            wrong.append(f"{tag} {event} with {person}")
    lines = [[json.loads(line) for line in audit.read_text().splitlines()] for audit in audits]
    recorded = Counter(line["user"] for line in itertools.chain(*lines) if line["outcome"] == "ok")
    counts["calls that ran"] = len(runs)
    counts["questions declined"] = sum(log.read_text().count("was declined") for log in logs)
    twice = [tag for tag, times in runs.items() if times > 1]
    print(f"\n{USERS} users for {SECONDS} s: {len(wrong)} misdelivered, {len(twice)} run twice")
    print(*(f"{count:8} {what}" for what, count in sorted(counts.items())), sep="\n")

    assert (wrong, twice, counts["hung"]) == ([], [], 0)
    assert crowd.answered - recorded == Counter(), "a result was given out with no line in an audit file"
    assert all(lines), "a replica got no calls"
    assert all(counts[what] for what in ("questions", "logs", "given up", "servers killed"))
    assert counts["results"] > counts["results before the replica was killed"] > 0
