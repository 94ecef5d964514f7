"""Runs the real command as a gateway, and connects the official Python client to it."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pytest
from harness import COMMAND, ROOT, Config, free_port, running, wait_for
from mcp import Client

ERAS = ("legacy", "2026-07-28")
NGINX = shutil.which("nginx", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
needs_nginx = pytest.mark.skipif(
    NGINX is None, reason="nginx is not installed (Debian: apt-get install nginx)"
)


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


@contextmanager
def balancer(folder: Path, replicas: list[str], client_key: str = "$remote_addr") -> Iterator[str]:
    """Real nginx with the example's configuration, in front of two URLs. `client_key` picks one."""
    port = free_port()
    config = (ROOT / "examples/nginx/nginx.conf").read_text().replace(":8080;", f":{port};")
    for example_port, url in zip((8081, 8082), replicas, strict=True):
        config = config.replace(f":{example_port} max", f":{urlsplit(url).port} max")
    assert ":808" not in config.partition("daemon off")[2]
    (file := folder / "nginx.conf").write_text(config.replace("$remote_addr", client_key))
    with running([str(NGINX), "-p", folder, "-c", file, "-e", folder / "nginx.log"]) as nginx:

        def listening() -> bool:
            assert nginx.poll() is None, (folder / "nginx.log").read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        wait_for(listening)
        yield f"http://127.0.0.1:{port}/mcp"


def connect(target: Any, era: str, **options: Any) -> Client:
    """The official client. With no cache, every list that it gives is the gateway's."""
    return Client(target, mode=era, cache=None, **options)


async def said(client: Client, tool: str, **arguments: Any) -> str:
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result
    return result.content[0].text
