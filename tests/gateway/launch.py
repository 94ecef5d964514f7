"""Runs the real command as a gateway, and connects the official Python client to it."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import COMMAND, Config, running
from mcp import Client

ERAS = ("legacy", "2026-07-28")


@dataclass
class Gateway:
    url: str
    process: subprocess.Popen[str]
    log: Path


def configure(folder: Path, servers: dict[str, Config], settings: Config | None = None) -> Path:
    file = Path(tempfile.mkdtemp(dir=folder), "mcp.json")
    file.write_text(json.dumps({"servers": servers} | ({} if settings is None else {"gateway": settings})))
    return file


@contextmanager
def gateway(
    folder: Path,
    servers: dict[str, Config],
    *flags: str | Path,
    settings: Config | None = None,
    address: str = "0",
    **env: str,
) -> Iterator[Gateway]:
    """`serve --http`, by default on a free port. `settings` are the config's `gateway` key."""
    config = configure(folder, servers, settings)
    command = [COMMAND, "serve", "--mcp", config, "--http", address, *flags]
    with (
        open(log := config.with_name("log"), "wb") as stderr,
        running(
            command, env={**os.environ, **env}, stdout=subprocess.PIPE, stderr=stderr, text=True
        ) as process,
    ):
        url = process.stdout.readline().strip()
        assert url.startswith(("http://127.0.0.1:", "https://127.0.0.1:")), log.read_text()
        yield Gateway(url, process, log)


def connect(target: Any, era: str, **options: Any) -> Client:
    """The official client. With no cache, every list that it gives is the gateway's."""
    return Client(target, mode=era, cache=None, **options)


async def said(client: Client, tool: str, **arguments: Any) -> str:
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result
    return result.content[0].text
