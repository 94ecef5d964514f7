"""Arrays of messages, which a server of 2025-03-26 may send."""

import json

import harness
import pytest
from harness.drivers import Driver
from protocol.vocabulary import Scripted, run

each_transport = pytest.mark.parametrize("transport", ["stdio", "http", "sse"])


def batch(*messages: dict[str, object]) -> list[str]:
    return [
        "raw",
        json.dumps([{"jsonrpc": "2.0", **message} for message in messages]).replace('"$ID"', "$ID"),
    ]


@each_transport
def test_a_reply_is_found_in_a_batch(driver: Driver, scripted: Scripted, transport: str) -> None:
    client = driver.connect(scripted(transport, version="2025-03-26").config)
    assert run(client, batch({"id": "$ID", "result": {"content": [], "n": 1}})).result()["n"] == 1


@each_transport
def test_every_request_and_notification_of_a_batch_is_handled(
    driver: Driver, scripted: Scripted, transport: str
) -> None:
    server = scripted(transport, version="2025-03-26")
    client = driver.connect(server.config, roots=[{"uri": "file:///a"}])
    messages = batch(
        {"method": "notifications/progress", "params": {"progressToken": "$ID", "progress": 1}},
        {"id": "first", "method": "ping"},
        {"id": "second", "method": "roots/list"},
        {"method": "notifications/prompts/list_changed"},
    )
    run(
        client, ["stream"] if transport == "http" else ["sleep", 0], messages, ["reply"], progress=True
    ).result()
    assert [event["progress"] for event in client.events("progress")] == [1]
    client.event("promptListChanged")

    def answers() -> dict[str, object]:
        return {message["id"]: message["result"] for message in server.received() if "result" in message}

    harness.wait_for(lambda: len(answers()) == 2)
    assert answers() == {"first": {}, "second": {"roots": [{"uri": "file:///a"}]}}


@pytest.mark.parametrize("transport", ["stdio", "sse"])
def test_one_batch_can_answer_two_calls(driver: Driver, scripted: Scripted, transport: str) -> None:
    server = scripted(transport, version="2025-03-26")
    client = driver.connect(server.config)
    first = run(client, ["sleep", 0])
    first_id = harness.wait_for(lambda: server.received("tools/call"))[0]["id"]
    results = (
        {"id": first_id, "result": {"content": [], "n": 1}},
        {"id": "$ID", "result": {"content": [], "n": 2}},
    )
    second = run(client, batch(*results))
    assert (second.result()["n"], first.result()["n"]) == (2, 1)
