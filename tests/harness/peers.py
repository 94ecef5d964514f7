"""Servers that others wrote, or that stand on the official SDKs.

A plain function gives the config of a stdio server. A `serve_*` one runs an HTTP server on a loopback
port for the length of a `with` block, and gives its URL.
"""

import os
import re
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from harness.paths import NODE_MODULES, PEERS
from harness.processes import Argument, running
from harness.waiting import wait_for

Config = dict[str, Any]
Transport = Literal["http", "sse"]

REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28")

_EVERYTHING = NODE_MODULES / "@modelcontextprotocol/server-everything/dist/index.js"
_FILESYSTEM = NODE_MODULES / "@modelcontextprotocol/server-filesystem/dist/index.js"
_PATHS = {"http": "/mcp", "sse": "/sse"}
_NODE_ON_LOOPBACK: list[Argument] = ["node", "--import", PEERS / "loopback.mjs"]


def _stdio(command: str, *args: Argument) -> Config:
    return {"command": command, "args": [str(arg) for arg in args]}


def filesystem(*folders: Argument) -> Config:
    """The reference filesystem server, allowed into `folders`."""
    return _stdio("node", _FILESYSTEM, *folders)


def everything() -> Config:
    """The reference server that has every feature of 2025-11-25."""
    return _stdio("node", _EVERYTHING, "stdio")


def python_sdk() -> Config:
    """peers/python_sdk.py, which speaks both eras."""
    return _stdio(sys.executable, PEERS / "python_sdk.py", "stdio")


def typescript_sdk(revision: str) -> Config:
    """peers/typescript_sdk.mjs, on the release of the SDK whose newest revision is `revision`."""
    return _stdio("node", PEERS / "typescript_sdk.mjs", revision, "stdio")


def serve_everything(transport: Transport = "http") -> AbstractContextManager[str]:
    """`everything` over Streamable HTTP or legacy SSE."""
    mode = "streamableHttp" if transport == "http" else "sse"
    return listening([*_NODE_ON_LOOPBACK, _EVERYTHING, mode], _PATHS[transport])


def serve_python_sdk() -> AbstractContextManager[str]:
    """`python_sdk` over Streamable HTTP."""
    return listening([sys.executable, PEERS / "python_sdk.py", "http"])


def serve_typescript_sdk(revision: str, transport: Transport = "http") -> AbstractContextManager[str]:
    """`typescript_sdk` over Streamable HTTP (from 2025-03-26) or legacy SSE (up to 2025-11-25)."""
    return listening(
        [*_NODE_ON_LOOPBACK, PEERS / "typescript_sdk.mjs", revision, transport], _PATHS[transport]
    )


@contextmanager
def listening(
    command: Sequence[Argument], path: str = "/mcp", env: Mapping[str, str] | None = None
) -> Iterator[str]:
    """Runs a program that prints `http://127.0.0.1:PORT` once it listens, and gives that with `path`."""
    with tempfile.TemporaryDirectory() as folder, open(log := Path(folder, "log"), "wb") as output:
        variables = {**os.environ, **(env or {})}
        with running(command, env=variables, stdin=subprocess.PIPE, stdout=output, stderr=output) as server:

            def origin() -> re.Match[str] | None:
                text = log.read_text(errors="replace")
                assert server.poll() is None, f"{command} exited:\n{text}"
                return re.search(r"http://127\.0\.0\.1:\d+(?=\D)", text)

            yield wait_for(origin, f"{command} to listen")[0] + path


def free_port() -> int:
    """A loopback port that nothing listened on a moment ago.

    It lies below the ports that the system hands out, so a test in another process is not given it.
    """
    while True:
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", 10000 + secrets.randbelow(22000))) as probe,
        ):
            return int(probe.getsockname()[1])
