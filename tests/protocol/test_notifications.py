"""Which log messages and progress reports reach the host."""

from typing import Any

import pytest
from harness.drivers import Driver, Remote
from protocol.vocabulary import META, Scripted, each_era, run


def log(level: str, data: Any) -> list[Any]:
    return ["notify", "notifications/message", {"level": level, "logger": "db", "data": data}]


def server_logs(client: Remote) -> list[tuple[str, Any]]:
    return [
        (event["level"], event["details"]["data"])
        for event in client.events("log")
        if "[SERVER]" in event["message"]
    ]


@each_era
def test_a_log_level_is_asked_for_and_enforced(each_driver: Driver, scripted: Scripted, era: str) -> None:
    server = scripted("stdio", era=era)
    client = each_driver.connect(server.config, handles=["log"], logLevel="warning")
    run(client, log("info", "quiet"), log("error", {"rows": 3}), ["reply"]).result()
    assert server_logs(client) == [("error", {"rows": 3})]
    asked = [message["params"]["level"] for message in server.received("logging/setLevel")]
    per_request = server.received("tools/call")[0]["params"]["_meta"].get(META + "logLevel")
    assert (asked, per_request) == (([], "warning") if era == "stateless" else (["warning"], None))


@each_era
def test_server_logs_can_be_turned_off(each_driver: Driver, scripted: Scripted, era: str) -> None:
    server = scripted("stdio", era=era)
    client = each_driver.connect(server.config, handles=["log"], enableServerLogs=False)
    run(client, log("error", "unwanted"), ["reply"]).result()
    assert client.event("log", {"message": "[peer] Calling tool: run"})["level"] == "debug"
    assert server_logs(client) == []
    assert "logging/setLevel" not in server.methods()
    assert "logLevel" not in str(server.received())


def test_no_level_is_set_on_a_server_that_does_not_log(driver: Driver, scripted: Scripted) -> None:
    server = scripted("stdio", capabilities={"tools": {}})
    run(driver.connect(server.config, logLevel="debug"), ["reply"]).result()
    assert "logging/setLevel" not in server.methods()


@each_era
def test_a_progress_handler_hears_of_every_call(each_driver: Driver, scripted: Scripted, era: str) -> None:
    client = each_driver.connect(scripted("stdio", era=era).config, handles=["progress"])
    run(client, ["progress", 0.5], ["reply"]).result()
    run(client, ["progress", 2], ["reply"]).result()
    first, second = client.events("progress")
    assert (first["progress"], second["progress"]) == (0.5, 2)
    assert first["progressToken"] != second["progressToken"]


def test_a_calls_progress_handler_hears_of_that_call_alone(each_driver: Driver, scripted: Scripted) -> None:
    client = each_driver.connect(scripted("stdio").config)
    calls = [
        run(client, ["progress", number], ["sleep", 0.05], ["reply"], progress=number == 2)
        for number in (1, 2, 3)
    ]
    for call in calls:
        call.result()
    assert [event["progress"] for event in client.events("progress")] == [2]


@pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
def test_an_extensions_notification_is_passed_on(
    each_driver: Driver, scripted: Scripted, transport: str
) -> None:
    client = each_driver.connect(scripted(transport).config)
    run(client, ["notify", "example/tick", {"n": 1}], ["reply"]).result()
    assert client.event("notification") == {"method": "example/tick", "params": {"n": 1}}
