"""A gateway that many users share: its calls a second, and its memory for each session.

`run.py` runs it, and so can you after `make bench-install`: `build/bench/venv/bin/python bench/team.py`.
"""

import http.client
import json
import os
import resource
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import jwt
import report
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm
from workers import INSTALLED, YARDSTICK, Command, Worker, connected, python, race

CLIENTS = 64
SESSIONS = 10_000
USERS = 200
AUDIENCE = "bench"
KEY = rsa.generate_private_key(65537, 2048)
# Each is checked on every call, but set where this load does not meet it.
LIMITS = {"maxRatePerUser": 1_000_000, "maxSessions": 2 * SESSIONS, "maxConnections": 2 * SESSIONS}


class Issuer(BaseHTTPRequestHandler):
    """Publishes `KEY`. One document serves as both the metadata and the key set."""

    def do_GET(self) -> None:
        url = f"http://{self.headers['Host']}"
        key = RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "bench"}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"issuer": url, "jwks_uri": f"{url}/jwks", "keys": [key]}).encode())

    def log_message(self, *_: object) -> None:
        pass


def credentials(issuer: str, count: int) -> list[dict[str, str]]:
    claims = {"iss": issuer, "aud": AUDIENCE, "scope": "tools", "exp": int(time.time()) + 3600}
    tokens = (jwt.encode(claims | {"sub": f"user{n}"}, KEY, "RS256", {"kid": "bench"}) for n in range(count))
    return [{"Authorization": f"Bearer {token}"} for token in tokens]


@contextmanager
def serving(command: Command) -> Iterator[tuple[Worker, str]]:
    """A server that logs to a file, and its URL."""
    env = os.environ | {"FASTMCP_CHECK_FOR_UPDATES": "off"}
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=env) as process,
    ):
        try:
            assert process.stdout
            if not (url := process.stdout.readline().strip()):
                log.seek(0)
                raise RuntimeError(f"{command} did not start: {log.read()}")
            yield Worker(process), url
        finally:
            process.kill()


@contextmanager
def gateway(issuer: str | None) -> Iterator[tuple[Worker, str]]:
    """With an issuer it also has a rule, a log and metrics. Without one, it has no `gateway` key."""
    config: dict[str, object] = {"servers": {"yardstick": {"command": YARDSTICK, "namespace": ""}}}
    if issuer:
        rules = [{"scopes": ["tools"], "tools": ["*"]}]
        config["gateway"] = {
            "auth": {"issuer": issuer, "audience": AUDIENCE},
            "access": rules,
            "limits": LIMITS,
        }
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "mcp.json")).write_text(json.dumps(config))
        with serving(
            [str(INSTALLED / "prefix/bin/indusagi-mcp"), "serve", "--mcp", str(file), "--http", "0"]
        ) as it:
            yield it


def crowd(url: str, headers: list[dict[str, str]]) -> Command:
    options = ({"name": "bench", "config": {"url": url, "headers": each}} for each in headers)
    return [str(INSTALLED / "crowd"), *map(json.dumps, options)]


def calls(issuer: str) -> str:
    users = credentials(issuer, CLIENTS)
    with (
        gateway(issuer) as (_, ours),
        gateway(None) as (_, bare),
        serving(python("servers/proxy.py", YARDSTICK, issuer, AUDIENCE)) as (_, proxy),
        connected(
            {"ours": crowd(ours, users), "bare": crowd(bare, [{}] * CLIENTS), "proxy": crowd(proxy, users)}
        ) as crowds,
    ):
        rate = {name: 1 / seconds for name, seconds in race(crowds, "small", CLIENTS).items()}

    def compared(label: str, name: str, target: float) -> list[str]:
        ratio = rate["ours"] / rate[name]
        return [
            label,
            f"{rate[name]:,.0f}/s",
            f"**{ratio:.2f}**",
            f"{target:g}" + " (missed)" * (ratio < target),
        ]

    rows = [
        ["Our gateway, with JWTs", f"{rate['ours']:,.0f}/s", "", ""],
        compared("FastMCP's proxy, with JWTs", "proxy", 20),
        compared("Our gateway, with no auth", "bare", 0.85),
    ]
    return report.table([f"{CLIENTS} clients", "Calls", "Ours with JWTs, divided by it", "Target"], rows)


def post(
    connection: http.client.HTTPConnection, headers: dict[str, str], **message: object
) -> dict[str, str]:
    """Gives the headers of the session's next request."""
    body = json.dumps({"jsonrpc": "2.0", **message})
    connection.request("POST", "/mcp", body, {"Content-Type": "application/json", **headers})
    with connection.getresponse() as response:
        if b'"error"' in (answer := response.read()) or response.status >= 300:
            raise RuntimeError(f"HTTP {response.status}: {answer!r}")
        return {"Mcp-Session-Id": response.headers["Mcp-Session-Id"]} | headers


def sessions(issuer: str) -> str:
    users = credentials(issuer, USERS)
    params = {
        "protocolVersion": "2025-11-25",
        "capabilities": {"elicitation": {}, "sampling": {}, "roots": {}},
    }
    with gateway(issuer) as (server, url), ExitStack() as stack:

        def connect() -> http.client.HTTPConnection:
            return stack.enter_context(closing(http.client.HTTPConnection(urlsplit(url).netloc)))

        def begin(user: dict[str, str]) -> dict[str, str]:
            session = post(shared, user, id=0, method="initialize", params=params)
            post(shared, session, method="notifications/initialized")
            return post(shared, session, id=1, method="tools/call", params={"name": "small"})

        shared = connect()
        begin(users[0])
        before = server.resident()
        begun = [begin(users[n % USERS]) for n in range(SESSIONS)]
        idle = server.resident() - before
        streams = []
        for session in begun:
            (connection := connect()).request(
                "GET", "/mcp", headers={"Accept": "text/event-stream", **session}
            )
            streams.append(connection.getresponse())
        listening = server.resident() - before
        if any(stream.status != 200 for stream in streams):
            raise RuntimeError("a session did not last")

    def row(label: str, total: int) -> list[str]:
        return [
            label,
            f"**{total / SESSIONS / 1000:.1f} kB**",
            "20 kB" + " (missed)" * (total >= 20_000 * SESSIONS),
        ]

    rows = [row("With no connection", idle), row("Each with its stream of notifications open", listening)]
    return report.table([f"{SESSIONS:,} idle sessions of {USERS} users", "Memory each", "Target"], rows)


def main() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (SESSIONS + 1000, most))
    with ThreadingHTTPServer(("127.0.0.1", 0), Issuer) as issuer:
        threading.Thread(target=issuer.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{issuer.server_port}"
        print(calls(url), sessions(url), sep="\n\n")


if __name__ == "__main__":
    main()
