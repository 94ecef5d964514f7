"""One way to use the library from any language, through the programs in tests/drivers.

with Driver("node") as driver:
    client = driver.connect(harness.everything(), handles=["sampling"])
    call = client.start("callTool", name="trigger-sampling-request", arguments={"prompt": "Hello"})
    client.request("sampling").respond({...})
    call.result()
"""

import itertools
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, Self, TypeVar

from harness.paths import ROOT, TARGET
from harness.patterns import matches
from harness.peers import Config
from harness.processes import Argument, running
from harness.programs import compile_c
from harness.waiting import PATIENCE

LANGUAGES = ("rust", "c", "python", "node")
DRIVERS = ROOT / "tests" / "drivers"
T = TypeVar("T")


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory()


@cache
def _command(language: str) -> list[Argument]:
    match language:
        case "rust":
            return [TARGET / "scenario-driver"]
        case "c":
            return [compile_c(DRIVERS / "driver.c", Path(_scratch().name))]
        case "python":
            return [sys.executable, DRIVERS / "driver.py"]
        case "node":
            return ["node", DRIVERS / "driver.mjs"]
    raise ValueError(f"there is no driver for {language}")


class Failure(Exception):
    """A call's error. `error` is what `MCPError.toJSON()` gives."""

    def __init__(self, error: dict[str, Any]) -> None:
        super().__init__(json.dumps(error))
        self.error = error
        self.code: str = error["code"]
        self.message: str = error["message"]
        self.details: Any = error.get("details")


@dataclass
class Call:
    """An operation that has been started."""

    driver: "Driver"
    id: int

    def done(self) -> bool:
        return self.id in self.driver.outcomes

    def outcome(self) -> dict[str, Any]:
        """Waits for `{result}` or `{error}`."""
        return self.driver.wait(lambda: self.driver.outcomes.get(self.id), "a call to end")

    def result(self) -> Any:
        """Waits for the result, or raises `Failure`."""
        if "error" in (outcome := self.outcome()):
            raise Failure(outcome["error"])
        return outcome.get("result")

    def failure(self) -> Failure:
        """Waits for the error."""
        outcome = self.outcome()
        assert "error" in outcome, f"the call succeeded: {str(outcome)[:2000]}"
        return Failure(outcome["error"])

    def cancel(self) -> None:
        self.driver.send(self.id, "cancel", None)


@dataclass
class Request:
    """A handler that has been called, and waits to be told what to do."""

    driver: "Driver"
    number: int
    kind: str
    params: Any

    def respond(self, answer: Any) -> None:
        self.driver.send(self.number, "respond", {"result": answer})

    def reject(self, message: str) -> None:
        """Makes the handler fail."""
        self.driver.send(self.number, "respond", {"error": {"message": message}})

    def wait_until_withdrawn(self) -> None:
        self.driver.wait(lambda: self.number in self.driver.withdrawn, "a request to be withdrawn")


@dataclass
class Remote:
    """A client or pool in the driver's process. The events of a pool's clients are the pool's."""

    driver: "Driver"
    number: int

    def start(self, operation: str, /, **params: Any) -> Call:
        return Call(self.driver, self.driver.send(self.number, operation, params))

    def call(self, operation: str, /, **params: Any) -> Any:
        return self.start(operation, **params).result()

    def fail(self, operation: str, /, **params: Any) -> Failure:
        """The error of an operation that must fail."""
        return self.start(operation, **params).failure()

    def member(self, name: str) -> "Remote":
        """A pool's client."""
        client = self.call("getClient", name=name)
        assert client, f"the pool has no client {name}"
        self.driver.owners[client["handle"]] = self.number
        return Remote(self.driver, client["handle"])

    def events(self, kind: str) -> list[Any]:
        """The params of its events of one kind, so far."""
        return list(self.driver.events.get((self.number, kind), []))

    def event(self, kind: str, pattern: Any = {}) -> Any:  # noqa: B006
        """Waits for an event whose params match."""
        what = f"a {kind} event like {pattern}"
        return self.driver.wait(lambda: [p for p in self.events(kind) if matches(p, pattern)], what)[0]

    def forget_events(self) -> None:
        with self.driver.changed:
            self.driver.events = {
                key: seen for key, seen in self.driver.events.items() if key[0] != self.number
            }

    def request(self, kind: str) -> Request:
        """Waits for the next call of a handler."""
        waiting = self.driver.wait(
            lambda: self.driver.requests.get((self.number, kind)), f"{kind} to be asked"
        )
        return waiting.pop(0)


class Driver:
    """A running driver. `env` is as for `run`, and `prefix` wraps the command."""

    def __init__(
        self,
        language: str,
        *,
        env: Mapping[str, str | None] | None = None,
        prefix: Sequence[Argument] = (),
        cwd: Path | None = None,
    ) -> None:
        self.language = language
        self.changed = threading.Condition()
        self.outcomes: dict[int, dict[str, Any]] = {}
        self.events: dict[tuple[int, str], list[Any]] = {}
        self.requests: dict[tuple[int, str], list[Request]] = {}
        self.withdrawn: set[int] = set()
        self.owners: dict[int, int] = {}
        self._ids = itertools.count(1)
        self._ended = False
        self._writing = threading.Lock()
        self._resources = ExitStack()
        self._stderr = self._resources.enter_context(TemporaryFile())
        variables = {
            name: value for name, value in {**os.environ, **(env or {})}.items() if value is not None
        }
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._stderr}
        command = [*prefix, *_command(language)]
        self.process = self._resources.enter_context(running(command, env=variables, cwd=cwd, **streams))
        self.pid = self.process.pid
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def call(self, operation: str, /, **params: Any) -> Any:
        """Runs a function that belongs to no object."""
        return Remote(self, 0).call(operation, **params)

    def client(self, **options: Any) -> Remote:
        return Remote(self, self.call("newClient", **options)["handle"])

    def connect(self, config: Config, **options: Any) -> Remote:
        """A connected client, named "peer" unless the options say otherwise."""
        client = self.client(**{"name": "peer", "config": config, **options})
        client.call("connect")
        return client

    def pool(self, **options: Any) -> Remote:
        return Remote(self, self.call("newPool", **options)["handle"])

    def stderr(self) -> str:
        """All that the driver has written there."""
        descriptor = self._stderr.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def send(self, target: int, operation: str, params: Any) -> int:
        assert self.process.stdin
        with self._writing:
            number = next(self._ids)
            self.process.stdin.write(f"{number} {target} {operation} {json.dumps(params)}\n".encode())
            self.process.stdin.flush()
        return number

    def wait(self, condition: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
        """Returns the first true value of `condition`, which is tried after each line of output."""
        __tracebackhide__ = True
        with self.changed:
            self.changed.wait_for(lambda: condition() or self._ended, timeout)
            value = condition()
        how = "ended" if self._ended else f"went {timeout:g} s"
        assert value, f"the {self.language} driver {how} while we waited for {what}\n{self.stderr()[-4000:]}"
        return value

    def finish(self) -> int:
        """Ends the driver's input, and returns its exit status."""
        assert self.process.stdin
        self.process.stdin.close()
        return self.process.wait(PATIENCE)

    def _read(self) -> None:
        assert self.process.stdout
        try:
            for line in self.process.stdout:
                with self.changed:
                    self._file(json.loads(line))
                    self.changed.notify_all()
        finally:
            with self.changed:
                self._ended = True
                self.changed.notify_all()

    def _file(self, message: dict[str, Any]) -> None:
        match message:
            case {"id": number}:
                self.outcomes[number] = message
            case {"source": source, "told": {"type": kind, "params": params}}:
                self.events.setdefault((self.owners.get(source, source), kind), []).append(params)
            case {"source": source, "request": number, "asked": {"type": kind, "params": params}}:
                waiting = self.requests.setdefault((self.owners.get(source, source), kind), [])
                waiting.append(Request(self, number, kind, params))
            case {"withdrawn": number}:
                self.withdrawn.add(number)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failing: object, *_: object) -> None:
        """A driver that the test has not ended itself must exit cleanly."""
        with self._resources:
            if not failing and not self._ended and self.process.poll() is None:
                status = self.finish()
                assert status == 0, (
                    f"the {self.language} driver exited with {status}\n{self.stderr()[-4000:]}"
                )
            self.process.kill()
            self._reader.join(PATIENCE)
