"""Raw messages to a server, with no SDK in between."""

import http.client
import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import urlsplit

import harness

Object = dict[str, Any]

STATELESS = "2026-07-28"


def request(method: str, params: Object | None = None, id: int = 1) -> Object:
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params or {}}


def call(name: str, arguments: Object | None = None, id: int = 1) -> Object:
    return request(
        "tools/call", {"name": name, "arguments": arguments or {}, "_meta": {"progressToken": id}}, id
    )


def initialize(version: str = "2025-11-25") -> Object:
    return request("initialize", {"protocolVersion": version, "capabilities": {"elicitation": {}}})


def stateless(message: Object, **params: object) -> tuple[Object, dict[str, str]]:
    """A request as a stateless client sends it, and its HTTP headers."""
    meta = {
        **message["params"].get("_meta", {}),
        "io.modelcontextprotocol/protocolVersion": STATELESS,
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    }
    headers = {"MCP-Protocol-Version": STATELESS, "Mcp-Method": message["method"]}
    if "name" in message["params"]:
        headers["Mcp-Name"] = message["params"]["name"]
    return {**message, "params": {**message["params"], **params, "_meta": meta}}, headers


def text(response: Object) -> str:
    return str(response["result"]["content"][0]["text"])


class Pipes:
    """A stdio server. Any line that it writes must be JSON."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self.process, self.input, self.output = process, process.stdin, process.stdout

    def send(self, message: Object | bytes) -> None:
        self.input.write((message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n")
        self.input.flush()

    def receive(self) -> Any:
        return json.loads(self.output.readline())

    def ask(self, message: Object | bytes) -> Any:
        self.send(message)
        return self.receive()


@contextmanager
def piped(command: Sequence[str]) -> Iterator[Pipes]:
    with harness.running([*command, "stdio"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Pipes(process)


@contextmanager
def opened(
    url: str,
    body: Object | list[Object] | bytes | None,
    headers: dict[str, str] | None = None,
    method: str = "POST",
) -> Iterator[http.client.HTTPResponse]:
    """An HTTP response whose body is still to be read. Leaving the block hangs up."""
    parts = urlsplit(url)
    usual = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    payload = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    with closing(http.client.HTTPConnection(parts.netloc, timeout=60)) as connection:
        connection.request(method, parts.path, payload, {**usual, **(headers or {})})
        with connection.getresponse() as response:
            yield response


def messages(response: http.client.HTTPResponse) -> Iterator[Any]:
    if response.getheader("Content-Type") == "application/json":
        yield json.load(response)
    else:
        yield from (json.loads(line[5:]) for line in response if line.startswith(b"data:"))


def post(
    url: str,
    body: Object | list[Object] | bytes | None,
    headers: dict[str, str] | None = None,
    method: str = "POST",
) -> tuple[int, Any]:
    """The status, and the last message of the response."""
    with opened(url, body, headers, method) as response:
        return response.status, [None, *messages(response)][-1]


def session(url: str, version: str = "2025-11-25") -> dict[str, str]:
    """Starts a session, and gives the headers of its requests."""
    with opened(url, initialize(version)) as response:
        assert next(messages(response))["result"]["protocolVersion"] == version
        return {"Mcp-Session-Id": response.headers["Mcp-Session-Id"]}
