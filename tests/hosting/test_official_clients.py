"""The official SDKs' clients list and call tools that are hosted from each language."""

import json
import os
from pathlib import Path
from typing import Any

import harness
import mcp
import pytest

RMCP = harness.TARGET / "rmcp-client"
CALLS: list[dict[str, Any]] = [
    {"name": "echo", "arguments": {"text": "héllo\n😀"}},
    {"name": "echo", "arguments": {"text": 5}},
    {"name": "fail", "arguments": {}},
    {"name": "confirm", "arguments": {}},
]
ERAS = ["handshake", "stateless"]


@pytest.fixture(params=["stdio", "http"])
def target(request: pytest.FixtureRequest, host: list[str], host_url: str) -> list[str]:
    return [*host, "stdio"] if request.param == "stdio" else [host_url]


def check(report: dict[str, Any]) -> None:
    echo = report["tools"][0]
    assert (echo["name"], echo["description"]) == ("echo", "Returns its arguments")
    assert echo["inputSchema"]["required"] == ["text"]
    assert len(report["tools"]) == 7
    echoed, refused, failed, *_ = report["results"]
    assert echoed["structuredContent"] == json.loads(echoed["content"][0]["text"]) == CALLS[0]["arguments"]
    assert refused["isError"] and "text" in refused["content"][0]["text"]
    assert failed["isError"] and failed["content"] == [{"type": "text", "text": "Error: on purpose"}]


def answer(report: dict[str, Any]) -> Any:
    return json.loads(report["results"][3]["content"][0]["text"])["action"]


@pytest.mark.parametrize(("major", "era"), [("1", "handshake"), ("2", "handshake"), ("2", "stateless")])
def test_typescript(target: list[str], major: str, era: str) -> None:
    client = Path(__file__).parent / "clients/typescript.mjs"
    report = json.loads(harness.run_node(client, major, era, json.dumps(CALLS), *target).stdout)
    check(report)
    assert (answer(report), report["errors"]) == ("accept", [])


@pytest.mark.parametrize("era", ERAS)
async def test_python(target: list[str], era: str) -> None:
    async def accept(*_: Any, **__: Any) -> mcp.types.ElicitResult:
        return mcp.types.ElicitResult(action="accept", content={})

    def plain(model: Any) -> Any:
        return model.model_dump(mode="json", by_alias=True, exclude_none=True)

    command = mcp.StdioServerParameters(command=target[0], args=target[1:], env=dict(os.environ))
    server = command if target[1:] else target[0]
    mode = "auto" if era == "stateless" else "legacy"
    async with mcp.Client(server, mode=mode, elicitation_callback=accept) as client:
        assert client.protocol_version == ("2026-07-28" if era == "stateless" else "2025-11-25")
        report = plain(await client.list_tools())
        report["results"] = [plain(await client.call_tool(call["name"], call["arguments"])) for call in CALLS]
    check(report)
    assert answer(report) == "accept"


@pytest.mark.parametrize("era", ERAS)
def test_rust(target: list[str], era: str) -> None:
    assert RMCP.exists(), f"{RMCP} is missing: run `make rmcp`"
    report = json.loads(harness.run([RMCP, era, json.dumps(CALLS[:3]), *target]).stdout)
    check(report)
    assert (report["protocolVersion"] == "2026-07-28") == (era == "stateless")
