"""Starts the scriptable faulty server in `server/`, and reads back what it received.

    with Faulty(tmp_path, "http", on("tools/list", ["error", -32603], times=1)) as server:
        options = {"name": "faulty", "config": server.config}
        ...
        assert server.methods().count("tools/list") == 2

Left alone it is a correct server, with a resource `test://note`, a prompt `greet` and two tools.
`echo` returns its arguments as `structuredContent`. `run` takes the steps in its `steps` argument,
so that one call can script its own fault.

A step is a list: its name, then its arguments. TEXT stands for any number of strings and
`[string, count]` pairs, joined; `$ID` in them becomes the request's id, and a surrogate from
U+DC80 up becomes that one raw byte. `{"hex": DIGITS}` in place of a string is those bytes.
Steps that do not answer leave the request waiting.

Answers   reply (the correct one) | result VALUE | text TEXT | error CODE [MESSAGE [DATA]]
          raw TEXT (one framed message) | pages (a list without end) | describe (pid, env, cwd)
Bytes     write TEXT (unframed) | trickle TEXT (a byte at a time) | stderr TEXT
          flood COUNT TEXT (framed; a null COUNT is for ever; `$COUNT` numbers the copies)
Messages  notify METHOD [PARAMS] (on this request's stream) | progress NUMBER
          announce METHOD [PARAMS] (on the GET or listen stream)
          ask METHOD [PARAMS] (waits for the answer) | tell (returns that answer)
Control   sleep SECONDS | gate PATH (waits for a file) | hang | repeat COUNT STEPS | later STEPS
          mark LABEL (goes on the record) | tools LIST (replaces the tools)
Process   exit STATUS | kill SIGNAME | trap SIGNAME (in a `start` rule) | spawn SHELL_COMMAND
stdio     close stdin|stdout | deafen (nothing is read until these steps end)
HTTP      http STATUS [BODY [HEADERS]] | stream [CONTENT_TYPE] (starts a chunked response)
          drop (the connection) | cut (the listening streams) | forget (the sessions)
          header NAME VALUE (for the response that follows)

Settings: era ("stateless"), version (the one to answer with), identity, capabilities, tools, ttlMs,
sessions (False for none), port, certificate (a PEM file with its key), record (False for speed).
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Self

SERVER = Path(__file__).with_name("server")


def on(trigger: str, *steps: list[Any], **conditions: Any) -> dict[str, Any]:
    """A rule for a method, an HTTP verb, or stdio's `start` or `eof`. The first that applies wins.

    Conditions: `where` (equal params; for a verb, `path` and lower-case headers), `skip` and
    `times` (counted in each process), and `starts` (which of the server's starts, from 1).
    """
    return {"on": trigger, "do": list(steps), **conditions}


class Faulty:
    """One server over "stdio", "http" or "sse". `config` is what a client needs to reach it."""

    def __init__(
        self, folder: Path, transport: str = "stdio", *rules: dict[str, Any], **settings: Any
    ) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="faulty-", dir=folder))
        script, self._record = self.folder / "script.json", self.folder / "record.jsonl"
        self.rewrite(*rules, **settings)
        self._record.touch()
        args = ["-S", "-E", str(SERVER), transport, str(script), str(self._record)]
        self.config: dict[str, Any] = {"command": sys.executable, "args": args}
        self.process = None
        if transport != "stdio":
            self.process = subprocess.Popen(
                [sys.executable, *args], stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
            self.url = self.process.stdout.readline().decode().strip()
            self.config = {"url": self.url}

    def rewrite(self, *rules: dict[str, Any], **settings: Any) -> None:
        """Replaces the script, from the server's next start."""
        (self.folder / "script.json").write_text(json.dumps({"rules": rules, **settings}))

    def events(self, *kinds: str) -> list[dict[str, Any]]:
        """The record, in order: start, message, request (GET, DELETE), hangup, eof, signal, child, mark.

        Each has `event`, `pid` and `time`; those that came over HTTP have `verb`, `path` and `headers`.
        """
        entries = map(json.loads, self._record.read_bytes().split(b"\n")[:-1])
        return [entry for entry in entries if not kinds or entry["event"] in kinds]

    def received(self, method: str | None = None) -> list[dict[str, Any]]:
        """The JSON-RPC messages that arrived."""
        messages = (entry["message"] for entry in self.events("message"))
        return [message for message in messages if method is None or message.get("method") == method]

    def methods(self) -> list[str]:
        return [message["method"] for message in self.received() if "method" in message]

    def pids(self) -> list[int]:
        """Each start of the server, and each child that it spawned."""
        return [entry.get("child", entry["pid"]) for entry in self.events("start", "child")]

    def close(self) -> None:
        """Ends an HTTP server. One on stdio belongs to its client."""
        if self.process and self.process.returncode is None:
            self.process.kill()
            self.process.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
