"""Runs the scenario files from every language against every peer. README.md describes them."""

import json
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from string import Template
from typing import Any

import harness
import pytest
from harness import REVISIONS, Config
from harness.drivers import LANGUAGES, Call, Driver, Remote, Request
from harness.patterns import assert_matches, matches

SCENARIOS = [
    each for path in sorted(Path(__file__).parent.glob("*.json")) for each in json.loads(path.read_text())
]


@dataclass(frozen=True)
class Peer:
    name: str
    family: str
    revision: str
    transport: str
    start: Callable[[], Any]
    """Gives a config for stdio, and a context manager for HTTP."""


def peers() -> Iterator[Peer]:
    yield Peer("filesystem", "filesystem", "2025-11-25", "stdio", harness.filesystem)
    yield Peer("everything", "everything", "2025-11-25", "stdio", harness.everything)
    yield Peer("everything", "everything", "2025-11-25", "http", partial(harness.serve_everything, "http"))
    yield Peer("everything", "everything", "2025-11-25", "sse", partial(harness.serve_everything, "sse"))
    yield Peer("python_sdk", "sdk", "2026-07-28", "stdio", harness.python_sdk)
    yield Peer("python_sdk", "sdk", "2026-07-28", "http", harness.serve_python_sdk)
    for revision in REVISIONS:
        peer = partial(Peer, f"typescript_sdk_{revision}", "sdk", revision)
        yield peer("stdio", partial(harness.typescript_sdk, revision))
        if revision >= "2025-03-26":
            yield peer("http", partial(harness.serve_typescript_sdk, revision, "http"))
        if revision in ("2024-11-05", "2025-11-25"):
            yield peer("sse", partial(harness.serve_typescript_sdk, revision, "sse"))


CASES = [
    pytest.param(
        peer,
        language,
        scenario,
        id=f"{peer.name}-{peer.transport}-{language}-{scenario['name']}",
        marks=pytest.mark.xdist_group(f"{peer.name}-{peer.transport}"),
    )
    for peer in peers()
    for language in LANGUAGES
    for scenario in SCENARIOS
    if scenario["peers"] == peer.family and scenario.get("since", "") <= peer.revision
]


class Stage:
    """Starting servers is most of the cost, so a peer's scenarios share one connection per language."""

    def __init__(self, resources: ExitStack, folder: Path) -> None:
        self.folder = folder
        drivers = resources.enter_context(ExitStack())
        self.driver = cache(lambda language: drivers.enter_context(Driver(language)))
        self._of_peer = resources.enter_context(ExitStack())
        self._peer: Peer | None = None
        self._config: Config = {}
        self._clients: dict[str, Remote] = {}

    def client(self, peer: Peer, language: str) -> Remote:
        if peer is not self._peer:
            self._of_peer.close()
            started = peer.start()
            served = isinstance(started, AbstractContextManager)
            self._config = {"url": self._of_peer.enter_context(started)} if served else started
            self._peer, self._clients = peer, {}
            self._of_peer.callback(self._disconnect)
        if language not in self._clients:
            self._clients[language] = self._connect(peer, language)
        self._clients[language].forget_events()
        return self._clients[language]

    def _disconnect(self) -> None:
        for call in [client.start("disconnect") for client in self._clients.values()]:
            call.result()

    def _connect(self, peer: Peer, language: str) -> Remote:
        config = harness.filesystem(self.folder) if peer.family == "filesystem" else self._config
        roots = [{"uri": self.folder.as_uri()}]
        client: Remote = self.driver(language).connect(
            config, roots=roots, handles=["log", "elicitation", "sampling"]
        )
        if language in ("rust", "c"):
            assert client.call("getState")["transport"] == peer.transport
        if peer.family == "everything":
            # It asks for the roots by itself, a moment after the handshake.
            client.event("log", {"message": {"$like": "Roots updated"}})
        return client


@pytest.fixture(scope="module")
def stage(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Stage]:
    with ExitStack() as resources:
        yield Stage(resources, tmp_path_factory.mktemp("files"))


class Run:
    """Takes one scenario's steps."""

    def __init__(self, client: Remote) -> None:
        self.client = client
        self.calls: dict[str, Call] = {}
        self.asked: Request | None = None

    def take(self, step: dict[str, Any]) -> None:
        expected = {key: step[key] for key in ("result", "error") if key in step}
        expected.setdefault("error", None)
        match step:
            case {"start": name}:
                self.calls[name] = self.start(step)
            case {"cancel": name}:
                self.calls[name].cancel()
            case {"finish": name}:
                assert_matches(self.calls[name].outcome(), expected)
            case {"do": operation, "until": True}:
                harness.wait_for(
                    lambda: matches(self.start(step).outcome(), expected), f"{operation}: {expected}"
                )
            case {"do": _}:
                assert_matches(self.start(step).outcome(), expected)
            case {"asked": kind}:
                self.asked = self.client.request(kind)
                assert_matches(self.asked.params, step.get("params", {}))
                self.answer(step)
            case {"respond": _}:
                self.answer(step)
            case {"events": kind, "are": pattern}:
                self.client.driver.wait(
                    lambda: matches(self.client.events(kind), pattern), f"{kind}: {pattern}"
                )
            case _:
                raise ValueError(f"not a step: {step}")

    def start(self, step: dict[str, Any]) -> Call:
        return self.client.start(step["do"], **step.get("with", {}))

    def answer(self, step: dict[str, Any]) -> None:
        assert self.asked
        if "respond" in step:
            self.asked.respond(step["respond"])
        elif "reject" in step:
            self.asked.reject(step["reject"])


@pytest.mark.parametrize(("peer", "language", "scenario"), CASES)
def test_scenario(stage: Stage, peer: Peer, language: str, scenario: dict[str, Any]) -> None:
    values = {"revision": peer.revision, "folder": stage.folder, "unique": f"u{uuid.uuid4().hex[:12]}"}
    run = Run(stage.client(peer, language))
    for step in json.loads(Template(json.dumps(scenario["steps"])).safe_substitute(values)):
        run.take(step)


def test_every_scenario_has_a_peer() -> None:
    assert {case.values[2]["name"] for case in CASES} == {scenario["name"] for scenario in SCENARIOS}
