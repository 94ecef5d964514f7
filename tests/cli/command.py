"""Runs the real `indusagi-mcp` in a project and a home of its own, through pipes or on a terminal."""

import json
import os
import pty
import re
import select
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import harness
from harness.programs import Finished


class Command:
    def __init__(self, folder: Path) -> None:
        self.project, self.home = folder / "project", folder / "home"
        self.project.mkdir()
        self.home.mkdir()
        ours = ("XDG_", "INDUSAGI_", "NO_COLOR", "CLICOLOR", "BROWSER")
        self.env: dict[str, str | None] = {name: None for name in os.environ if name.startswith(ours)}
        self.env |= {"HOME": str(self.home), "TERM": "xterm-256color"}

    def configure(self, file: str = ".indusvx/mcp.json", /, **servers: Any) -> None:
        path = self.project / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"servers": servers}))

    def __call__(self, *words: str, status: int = 0, stdin: str = "") -> Finished:
        command = [harness.COMMAND, *words]
        finished = harness.run(command, cwd=self.project, env=self.env, stdin=stdin, check=False)
        assert finished.returncode == status, f"{finished.stdout}\n{finished.stderr}"
        return finished

    def json(self, *words: str, status: int = 0, stdin: str = "") -> Any:
        return json.loads(self("--json", *words, status=status, stdin=stdin).stdout)

    def variables(self) -> dict[str, str]:
        return {name: value for name, value in (os.environ | self.env).items() if value is not None}

    @contextmanager
    def on_terminal(self, *words: str) -> Iterator["Terminal"]:
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (40, 120))
        # The first terminal that the leader of a new session opens becomes its controlling one.
        shell = ["sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(theirs), harness.COMMAND, *words]
        try:
            with harness.running(shell, cwd=self.project, env=self.variables()) as process:
                yield Terminal(ours, process)
        finally:
            os.close(ours)
            os.close(theirs)


class Terminal:
    def __init__(self, descriptor: int, process: Any) -> None:
        self.descriptor, self.process, self.raw, self.seen = descriptor, process, b"", 0

    @property
    def text(self) -> str:
        """All that was written, without colours and cursor movements."""
        return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", self.raw.decode(errors="replace"))

    def expect(self, text: str) -> None:
        """Waits for `text` to be written after what was last expected."""
        deadline = time.monotonic() + 60
        while (at := self.text.find(text, self.seen)) < 0:
            assert time.monotonic() < deadline, f"{text!r} never came:\n{self.text}"
            self.read()
        self.seen = at + len(text)

    def answer(self, prompt: str, keys: str) -> None:
        self.expect(prompt)
        os.write(self.descriptor, keys.encode())

    def status(self) -> int:
        harness.wait_for(lambda: not self.read() and self.process.poll() is not None)
        self.read()
        return int(self.process.returncode)

    def read(self) -> bool:
        ready = bool(select.select([self.descriptor], [], [], 0.05)[0])
        self.raw += os.read(self.descriptor, 1 << 16) if ready else b""
        return ready


def after_dashes(config: dict[str, Any]) -> list[str]:
    return ["--", config["command"], *config["args"]]
