"""Short ways to say what the protocol tests send and expect."""

import json
from collections.abc import Callable
from typing import Any

import pytest
from faults.faulty import Faulty
from harness.drivers import Call, Remote

Scripted = Callable[..., Faulty]

META = "io.modelcontextprotocol/"
STATELESS = "2026-07-28"

each_era = pytest.mark.parametrize("era", ["handshake", "stateless"])
each_link = pytest.mark.parametrize(
    ("transport", "era"),
    [
        ("stdio", "handshake"),
        ("stdio", "stateless"),
        ("http", "handshake"),
        ("http", "stateless"),
        ("sse", "handshake"),
    ],
)


def run(client: Remote, *steps: list[Any], **options: Any) -> Call:
    """Starts a call in which the scripted server takes these steps."""
    return client.start("callTool", name="run", arguments={"steps": steps}, **options)


def assert_usable(client: Remote) -> None:
    assert client.call("callTool", name="echo", arguments={"n": 1})["structuredContent"] == {"n": 1}


def tool(name: str, **more: Any) -> dict[str, Any]:
    return {"name": name, "inputSchema": {"type": "object"}, **more}


def names(items: list[dict[str, Any]]) -> list[str]:
    return [item["name"] for item in items]


def headers_of(server: Faulty, method: str | None) -> list[dict[str, str]]:
    """The HTTP headers of each message with this method. None picks the client's responses."""
    return [
        entry["headers"] for entry in server.events("message") if entry["message"].get("method") == method
    ]


def inspect(client: Remote, **options: Any) -> Any:
    """What one of the SDK peers saw of a call."""
    return json.loads(client.call("callTool", name="inspect", **options)["content"][0]["text"])
