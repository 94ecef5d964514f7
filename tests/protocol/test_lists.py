"""Paging through a server's lists, and how long they are kept."""

import time
from pathlib import Path
from typing import Any

import harness
import pytest
from faults.faulty import on
from harness.drivers import Driver
from protocol.vocabulary import Scripted, each_era, each_link, names, run, tool

each_list = pytest.mark.parametrize(
    ("operation", "method", "member", "changed"),
    [
        ("listTools", "tools/list", "tools", "tools"),
        ("listResources", "resources/list", "resources", "resources"),
        ("listResourceTemplates", "resources/templates/list", "resourceTemplates", "resources"),
        ("listPrompts", "prompts/list", "prompts", "prompts"),
    ],
)


def item(name: str) -> dict[str, Any]:
    """An entry that suits any of the four lists."""
    return tool(name, uri=f"test://{name}", uriTemplate=f"test://{name}/{{id}}")


@each_era
@each_list
def test_every_page_is_fetched_and_an_empty_cursor_is_a_cursor(
    driver: Driver, scripted: Scripted, era: str, operation: str, method: str, member: str, changed: str
) -> None:
    def page(cursor: str | None, items: list[str], following: str | None) -> dict[str, Any]:
        result = {member: [item(name) for name in items], "nextCursor": following}
        return on(method, ["result", result], where={"cursor": cursor})

    server = scripted("stdio", page(None, ["a", "b"], ""), page("", [], "é"), page("é", ["c"], None), era=era)
    assert names(driver.connect(server.config).call(operation)) == ["a", "b", "c"]
    assert [message["params"].get("cursor") for message in server.received(method)] == [None, "", "é"]


@each_era
@each_list
def test_a_list_is_kept_until_the_server_announces_a_change(
    driver: Driver, scripted: Scripted, era: str, operation: str, method: str, member: str, changed: str
) -> None:
    before, after = (["result", {member: [item(name)]}] for name in ("before", "after"))
    client = driver.connect(scripted("stdio", on(method, before, times=1), on(method, after), era=era).config)
    assert names(client.call(operation)) == names(client.call(operation)) == ["before"]
    run(client, ["announce", f"notifications/{changed}/list_changed"], ["reply"]).result()
    assert names(client.call(operation)) == ["after"]


def test_a_stateless_list_is_fetched_again_once_its_time_is_up(driver: Driver, scripted: Scripted) -> None:
    server = scripted("stdio", era="stateless", ttlMs=50)
    client = driver.connect(server.config)
    client.call("listTools")
    time.sleep(0.1)
    assert server.methods().count("tools/list") == 1, "it is fetched on demand, not on a timer"
    client.call("listTools")
    assert server.methods().count("tools/list") == 2


@pytest.mark.parametrize("ttl", [0, -1, None])
def test_a_stateless_list_without_a_lifetime_is_not_kept(
    driver: Driver, scripted: Scripted, ttl: int | None
) -> None:
    server = scripted("stdio", era="stateless", ttlMs=ttl)
    client = driver.connect(server.config)
    client.call("listPrompts")
    client.call("listPrompts")
    assert server.methods().count("prompts/list") == 2


def test_a_list_lasts_only_as_long_as_its_shortest_page(driver: Driver, scripted: Scripted) -> None:
    first = on("tools/list", ["result", {"tools": [], "nextCursor": "2", "ttlMs": 0}], where={"cursor": None})
    server = scripted("stdio", first, era="stateless")
    client = driver.connect(server.config)
    client.call("listTools")
    client.call("listTools")
    assert server.methods().count("tools/list") == 4


def test_resources_are_not_kept_when_changes_would_go_unannounced(driver: Driver, scripted: Scripted) -> None:
    server = scripted("stdio", capabilities={"resources": {}})
    client = driver.connect(server.config)
    client.call("listResources")
    client.call("listResources")
    assert server.methods().count("resources/list") == 2


def test_a_change_announced_during_a_listing_is_not_lost(driver: Driver, scripted: Scripted) -> None:
    outdated = [["announce", "notifications/tools/list_changed"], ["result", {"tools": [tool("old")]}]]
    client = driver.connect(scripted("stdio", on("tools/list", *outdated, times=1)).config)
    client.call("listTools")
    assert names(client.call("listTools")) == ["echo", "run"]


def test_callers_who_list_together_share_one_request(driver: Driver, scripted: Scripted) -> None:
    server = scripted("stdio", on("tools/list", ["sleep", 0.1], ["reply"]))
    client = driver.connect(server.config)
    assert all(
        names(call.result()) == ["echo", "run"] for call in [client.start("listTools") for _ in range(10)]
    )
    assert server.methods().count("tools/list") == 1


@each_era
def test_one_users_list_is_never_shown_to_another(each_driver: Driver, scripted: Scripted, era: str) -> None:
    private = ["result", {"tools": [tool("private")], "ttlMs": 60_000}]
    server = scripted("http", on("POST", private, where={"authorization": "Bearer ada"}), era=era)
    client = each_driver.connect(server.config)
    for user, expected in [("ada", ["private"]), (None, ["echo", "run"])] * 2 + [("alan", ["echo", "run"])]:
        options = {"headers": {"Authorization": f"Bearer {user}"}} if user else {}
        assert names(client.call("listTools", **options)) == expected


@each_link
def test_nothing_is_kept_from_one_connection_to_the_next(
    driver: Driver, scripted: Scripted, transport: str, era: str
) -> None:
    server = scripted(transport, era=era)
    client = driver.connect(server.config)
    for operation in ("listTools", "disconnect", "connect", "listTools"):
        client.call(operation)
    assert server.methods().count("tools/list") == 2


def test_pydantic_schemas_arrive_intact_and_their_results_validate(each_driver: Driver) -> None:
    client = each_driver.connect(harness.python_sdk(), validateOutput=True)
    [place] = [each for each in client.call("listTools") if each["name"] == "place"]
    assert place["inputSchema"]["properties"]["order"] == {"$ref": "#/$defs/Order"}
    assert place["inputSchema"]["$defs"]["Address"]["properties"]["postcode"]["default"] is None

    order = {"item": "tea", "address": {"city": "Oslo"}}
    assert client.call("callTool", name="place", arguments={"order": order})["structuredContent"] == {
        "item": "tea",
        "quantity": 1,
        "speed": "standard",
        "address": {"city": "Oslo", "postcode": None},
    }
    assert client.call("callTool", name="place", arguments={"order": {**order, "quantity": 0}})["isError"]


def test_results_are_checked_against_the_output_schema_only_on_request(
    driver: Driver, scripted: Scripted
) -> None:
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    config = scripted("stdio", tools=[tool("echo", outputSchema=schema)]).config
    wrong = {"name": "echo", "arguments": {"n": "one"}}
    assert driver.connect(config).call("callTool", **wrong)["structuredContent"] == {"n": "one"}
    failure = driver.connect(config, validateOutput=True).fail("callTool", **wrong)
    assert failure.code == "PROTOCOL_ERROR"
    assert "outputSchema" in failure.message


@each_era
def test_a_change_made_while_the_stream_was_down_is_not_missed(
    driver: Driver, scripted: Scripted, tmp_path: Path, era: str
) -> None:
    reopening = "subscriptions/listen" if era == "stateless" else "GET"
    held = on(reopening, ["mark", "held"], ["gate", str(tmp_path / "gate")], ["reply"], skip=1)
    server = scripted("http", held, era=era)
    client = driver.connect(server.config)
    harness.wait_for(
        lambda: (
            run(client, ["announce", "notifications/tools/list_changed"], ["reply"]).result()
            and client.events("toolListChanged")
        )
    )
    run(client, ["cut"], ["reply"]).result()
    harness.wait_for(lambda: any(mark["label"] == "held" for mark in server.events("mark")))
    assert names(client.call("listTools")) == ["echo", "run"]
    run(client, ["tools", [tool("new")]], ["text", "changed"]).result()
    (tmp_path / "gate").touch()
    harness.wait_for(lambda: names(client.call("listTools")) == ["new"])
