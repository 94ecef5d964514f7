"""Calls that a server runs under the tasks extension, and results that ask for more input."""

from typing import Any

import harness
import pytest
from faults.faulty import on
from harness.drivers import Driver
from protocol.vocabulary import META, Scripted, assert_usable, headers_of, run

DONE = {"content": [{"type": "text", "text": "done"}]}
FORM = {
    "method": "elicitation/create",
    "params": {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}},
}
ROOTS = {"method": "roots/list"}


def task(status: str, **more: Any) -> list[Any]:
    times = dict.fromkeys(["createdAt", "lastUpdatedAt"], "2026-01-01T00:00:00Z")
    return [
        "result",
        {"taskId": "t1", "status": status, "ttlMs": None, "pollIntervalMs": 10, **times, **more},
    ]


def needs(**more: Any) -> list[Any]:
    return ["result", {"resultType": "input_required", **more}]


CREATED = task("working", resultType="task")


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_task_is_awaited_for_the_caller(each_driver: Driver, scripted: Scripted, transport: str) -> None:
    polls = on("tasks/get", task("working"), times=2), on("tasks/get", task("completed", result=DONE))
    server = scripted(transport, *polls, era="stateless")
    assert run(each_driver.connect(server.config), CREATED).result()["content"] == DONE["content"]
    assert [message["params"]["taskId"] for message in server.received("tasks/get")] == ["t1"] * 3
    assert "tasks/cancel" not in server.methods()
    for message in server.received("tools/call") + server.received("tasks/get"):
        assert META + "tasks" in message["params"]["_meta"][META + "clientCapabilities"]["extensions"]


def test_polls_carry_the_routing_headers_and_the_callers_own(driver: Driver, scripted: Scripted) -> None:
    server = scripted("http", on("tasks/get", task("completed", result=DONE)), era="stateless")
    run(driver.connect(server.config), CREATED, headers={"X-User": "ada"}).result()
    [headers] = headers_of(server, "tasks/get")
    assert (headers["mcp-method"], headers["mcp-name"], headers["x-user"]) == ("tasks/get", "t1", "ada")


def test_the_poll_interval_is_respected(driver: Driver, scripted: Scripted) -> None:
    server = scripted("stdio", on("tasks/get", task("completed", result=DONE)), era="stateless")
    run(driver.connect(server.config), task("working", resultType="task", pollIntervalMs=700)).result()
    called, polled = (entry["time"] for entry in server.events("message")[-2:])
    assert polled - called >= 0.7


@pytest.mark.parametrize("created", ["working", "failed"])
def test_a_failed_task_gives_the_servers_error(driver: Driver, scripted: Scripted, created: str) -> None:
    error = {"code": -32603, "message": "disk full", "data": {"free": 0}}
    client = driver.connect(
        scripted("stdio", on("tasks/get", task("failed", error=error)), era="stateless").config
    )
    failure = run(client, task(created, resultType="task")).failure()
    assert (failure.code, failure.message, failure.details) == ("SERVER_ERROR", "disk full", error)


def test_a_task_that_the_server_cancels_says_so(driver: Driver, scripted: Scripted) -> None:
    server = scripted(
        "stdio", on("tasks/get", task("cancelled", statusMessage="shutting down")), era="stateless"
    )
    assert "cancelled: shutting down" in run(driver.connect(server.config), CREATED).failure().message


def test_a_tools_own_failure_in_a_task_is_a_result(driver: Driver, scripted: Scripted) -> None:
    server = scripted(
        "stdio", on("tasks/get", task("completed", result={**DONE, "isError": True})), era="stateless"
    )
    assert run(driver.connect(server.config), CREATED).result()["isError"] is True


def test_a_tasks_question_is_asked_once_however_often_it_is_polled(
    driver: Driver, scripted: Scripted
) -> None:
    rules = [
        on("tasks/get", task("input_required", inputRequests={"sure": FORM}), times=3),
        on("tasks/get", task("completed", result=DONE)),
        on("tasks/update", ["result", {}]),
    ]
    server = scripted("stdio", *rules, era="stateless")
    client = driver.connect(server.config, handles=["elicitation"])
    call = run(client, CREATED)
    client.request("elicitation").respond({"action": "decline"})
    assert call.result() == DONE
    [update] = server.received("tasks/update")
    assert update["params"]["inputResponses"] == {"sure": {"action": "decline"}}


@pytest.mark.parametrize("ending", ["CANCELLED", "TIMEOUT"])
def test_a_task_that_nobody_awaits_is_cancelled(driver: Driver, scripted: Scripted, ending: str) -> None:
    server = scripted(
        "stdio", on("tasks/get", task("working")), on("tasks/cancel", ["result", {}]), era="stateless"
    )
    call = run(driver.connect(server.config), CREATED, maxTotalTimeout=1000 if ending == "TIMEOUT" else None)
    if ending == "CANCELLED":
        harness.wait_for(lambda: server.received("tasks/get"))
        call.cancel()
    assert call.failure().code == ending
    assert harness.wait_for(lambda: server.received("tasks/cancel"))[0]["params"]["taskId"] == "t1"


@pytest.mark.parametrize(
    ("operation", "method", "params"),
    [
        ("callTool", "tools/call", {"name": "echo", "arguments": {"n": 1}}),
        ("getPrompt", "prompts/get", {"name": "greet", "arguments": {"n": "1"}}),
        ("readResource", "resources/read", {"uri": "test://note"}),
    ],
)
def test_each_round_repeats_the_request_with_only_the_latest_answers_and_state(
    driver: Driver, scripted: Scripted, operation: str, method: str, params: dict[str, Any]
) -> None:
    rounds = [
        needs(inputRequests={"where": ROOTS, "sure": FORM}, requestState="one"),
        needs(requestState="two"),
        needs(inputRequests={"again": ROOTS}),
    ]
    server = scripted("stdio", *(on(method, answer, times=1) for answer in rounds), era="stateless")
    client = driver.connect(server.config, handles=["elicitation"], roots=[])
    call = client.start(operation, **params)
    client.request("elicitation").respond({"action": "cancel"})
    assert call.result()["resultType"] == "complete"

    sent = server.received(method)
    assert len({message["id"] for message in sent}) == 4
    assert [{k: v for k, v in message["params"].items() if k != "_meta"} for message in sent] == [
        params,
        {
            **params,
            "inputResponses": {"where": {"roots": []}, "sure": {"action": "cancel"}},
            "requestState": "one",
        },
        {**params, "requestState": "two"},
        {**params, "inputResponses": {"again": {"roots": []}}},
    ]


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (needs(inputRequests={"where": ROOTS}), "rounds"),
        (needs(), "asks for nothing"),
        (["result", {"resultType": "example"}], "resultType"),
    ],
    ids=["endless", "empty", "unknown"],
)
def test_a_result_that_leads_nowhere_is_a_protocol_error(
    driver: Driver, scripted: Scripted, answer: list[Any], complaint: str
) -> None:
    client = driver.connect(scripted("stdio", era="stateless").config, roots=[])
    failure = run(client, answer).failure()
    assert failure.code == "PROTOCOL_ERROR"
    assert complaint in failure.message
    assert_usable(client)
