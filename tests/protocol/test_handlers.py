"""Handlers behave alike whether a server asks with a request or with an `input_required` result."""

import time
from pathlib import Path
from typing import Any

import harness
import pytest
from faults.faulty import Faulty, on
from harness.drivers import Call, Driver, Remote
from protocol.vocabulary import META, Scripted, assert_usable, each_era, each_link, headers_of, run

SCHEMA = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "agreed": {"type": "boolean", "default": True}},
}
FORM = "elicitation/create", {"message": "Who?", "requestedSchema": SCHEMA}
LINK = (
    "elicitation/create",
    {"mode": "url", "message": "Sign in", "url": "https://example.test/", "elicitationId": "e1"},
)
SAMPLE = "sampling/createMessage", {"messages": [], "maxTokens": 5}
SAMPLE_WITH_TOOLS = SAMPLE[0], {**SAMPLE[1], "tools": [{"name": "t", "inputSchema": {"type": "object"}}]}
SAMPLED = {"role": "assistant", "model": "none", "content": {"type": "text", "text": "hi"}}


class Asking:
    """A server whose `echo` first asks one question, in its era's way."""

    def __init__(
        self, scripted: Scripted, era: str, question: tuple[str, Any], transport: str = "stdio"
    ) -> None:
        method, params = question
        if era == "stateless":
            result = {
                "resultType": "input_required",
                "inputRequests": {"q": {"method": method, "params": params}},
            }
            steps = [["result", result]]
        else:
            steps = [["ask", method, params], ["reply"]]
        rule = on("tools/call", *steps, where={"arguments": {"ask": True}, "inputResponses": None})
        self.server: Faulty = scripted(transport, rule, era=era)

    def start(self, client: Remote, **options: Any) -> Call:
        return client.start("callTool", name="echo", arguments={"ask": True}, **options)

    def answers(self) -> list[Any]:
        """The results that the server was given."""
        messages = self.server.received()
        retries = [message.get("params", {}).get("inputResponses") for message in messages]
        return [m["result"] for m in messages if "result" in m] + [retry["q"] for retry in retries if retry]


def declared(server: Faulty) -> dict[str, Any]:
    """The client's latest capabilities, apart from extensions."""
    if opening := server.received("initialize"):
        return dict(opening[-1]["params"]["capabilities"])
    capabilities = server.received()[-1]["params"]["_meta"][META + "clientCapabilities"]
    return {key: value for key, value in capabilities.items() if key != "extensions"}


@each_era
def test_only_what_has_a_handler_is_declared(each_driver: Driver, scripted: Scripted, era: str) -> None:
    server = scripted("stdio", era=era)
    for options, expected in [
        ({}, {}),
        ({"handles": ["elicitation"]}, {"elicitation": {}}),
        ({"handles": ["sampling"]}, {"sampling": {}}),
        ({"roots": []}, {"roots": {"listChanged": True} if era == "handshake" else {}}),
        (
            {"handles": ["elicitation", "urlElicitation", "sampling", "samplingTools"]},
            {"elicitation": {"form": {}, "url": {}}, "sampling": {"tools": {}}},
        ),
    ]:
        assert_usable(each_driver.connect(server.config, **options))
        assert declared(server) == expected


@each_era
@pytest.mark.parametrize(
    ("answer", "sent"),
    [
        ({"action": "accept"}, {"action": "accept", "content": {"agreed": True}}),
        (
            {"action": "accept", "content": {"agreed": False}},
            {"action": "accept", "content": {"agreed": False}},
        ),
        ({"action": "decline", "content": {"name": "Ada"}}, {"action": "decline"}),
        ({"action": "maybe"}, {"action": "cancel"}),
    ],
    ids=["defaults", "a false value", "declined", "nonsense"],
)
def test_an_elicitations_answer_is_made_fit_to_send(
    driver: Driver, scripted: Scripted, era: str, answer: object, sent: object
) -> None:
    asking = Asking(scripted, era, FORM)
    client = driver.connect(asking.server.config, handles=["elicitation"])
    call = asking.start(client)
    client.request("elicitation").respond(answer)
    call.result()
    assert asking.answers() == [sent]


@each_era
def test_a_url_elicitation_reaches_a_handler_that_takes_them(
    each_driver: Driver, scripted: Scripted, era: str
) -> None:
    asking = Asking(scripted, era, LINK)
    client = each_driver.connect(asking.server.config, handles=["elicitation", "urlElicitation"])
    call = asking.start(client)
    request = client.request("elicitation")
    assert (request.params["mode"], request.params["url"]) == ("url", "https://example.test/")
    request.respond({"action": "accept"})
    call.result()
    assert asking.answers() == [{"action": "accept"}]


@each_era
@pytest.mark.parametrize(
    ("question", "handles", "code"),
    [
        (SAMPLE, [], -32601),
        (("roots/list", {}), [], -32601),
        (LINK, ["elicitation"], -32602),
        (SAMPLE_WITH_TOOLS, ["sampling"], -32602),
    ],
    ids=["sampling", "roots", "url mode", "sampling with tools"],
)
def test_what_was_not_declared_is_refused_without_a_handler_being_called(
    driver: Driver, scripted: Scripted, era: str, question: tuple[str, Any], handles: list[str], code: int
) -> None:
    asking = Asking(scripted, era, question)
    client = driver.connect(asking.server.config, handles=handles)
    outcome = asking.start(client).outcome()
    if era == "stateless":
        assert outcome["error"]["code"] == "SERVER_ERROR"
    else:
        assert [message["error"]["code"] for message in asking.server.received() if "error" in message] == [
            code
        ]
    assert driver.requests == {}
    assert_usable(client)


@each_era
def test_a_failing_elicitation_handler_cancels_and_is_logged(
    each_driver: Driver, scripted: Scripted, era: str
) -> None:
    asking = Asking(scripted, era, FORM)
    client = each_driver.connect(asking.server.config, handles=["elicitation", "log"])
    call = asking.start(client)
    client.request("elicitation").reject("the window closed")
    call.result()
    assert asking.answers() == [{"action": "cancel"}]
    client.event("log", {"level": "error", "message": {"$like": "the window closed"}})


@each_era
def test_why_a_sampling_handler_failed_is_not_told_to_the_server(
    each_driver: Driver, scripted: Scripted, era: str
) -> None:
    asking = Asking(scripted, era, SAMPLE)
    client = each_driver.connect(asking.server.config, handles=["sampling", "log"])
    call = asking.start(client)
    client.request("sampling").reject("bad key sk-private")
    call.outcome()
    client.event("log", {"level": "error", "message": {"$like": "bad key"}})
    assert_usable(client)
    assert "sk-private" not in str(asking.server.received())


@each_link
def test_a_slow_handlers_time_is_not_charged_to_the_call(
    driver: Driver, scripted: Scripted, transport: str, era: str
) -> None:
    asking = Asking(scripted, era, SAMPLE, transport)
    client = driver.connect(asking.server.config, handles=["sampling"])
    call = asking.start(client, timeout=1000, maxTotalTimeout=1000)
    request = client.request("sampling")
    assert_usable(client)
    assert run(client, ["sleep", 0], timeout=50).failure().code == "TIMEOUT", "other calls' time runs on"
    time.sleep(1)
    request.respond(SAMPLED)
    call.result()
    assert asking.answers() == [SAMPLED]


@each_era
@pytest.mark.parametrize("cause", ["cancel", "disconnect"])
def test_a_question_is_withdrawn_when_its_call_is_over(
    each_driver: Driver, scripted: Scripted, era: str, cause: str
) -> None:
    asking = Asking(scripted, era, SAMPLE)
    client = each_driver.connect(asking.server.config, handles=["sampling"])
    call = asking.start(client)
    request = client.request("sampling")
    call.cancel() if cause == "cancel" else client.call("disconnect")
    assert call.failure().code == ("CANCELLED" if cause == "cancel" else "NOT_CONNECTED")
    request.wait_until_withdrawn()
    request.respond(SAMPLED)
    client.call("connect")
    assert_usable(client)
    assert asking.answers() == []


@each_link
@pytest.mark.parametrize("other_ends", ["cancelled", "answered"])
def test_a_question_among_several_calls_is_withdrawn_and_timeouts_run_again(
    driver: Driver, scripted: Scripted, tmp_path: Path, transport: str, era: str, other_ends: str
) -> None:
    asking = Asking(scripted, era, SAMPLE, transport)
    client = driver.connect(asking.server.config, handles=["sampling"])
    other = run(client, ["gate", str(gate := tmp_path / "gate")], ["reply"])
    harness.wait_for(lambda: asking.server.received("tools/call"), "the first call to arrive")
    call = asking.start(client)
    request = client.request("sampling")
    call.cancel()
    other.cancel() if other_ends == "cancelled" else gate.touch()
    request.wait_until_withdrawn()
    assert run(client, ["sleep", 0], timeout=50).failure().code == "TIMEOUT"


def test_a_question_outlives_the_cancelling_of_another_call(driver: Driver, scripted: Scripted) -> None:
    asking = Asking(scripted, "handshake", SAMPLE)
    client = driver.connect(asking.server.config, handles=["sampling"])
    other = run(client, ["sleep", 0])
    harness.wait_for(lambda: asking.server.received("tools/call"), "the first call to arrive")
    call = asking.start(client)
    request = client.request("sampling")
    other.cancel()
    time.sleep(0.3)
    request.respond(SAMPLED)
    call.result()
    assert asking.answers() == [SAMPLED]


@each_era
def test_a_call_fails_when_its_server_dies_during_a_question(
    driver: Driver, scripted: Scripted, era: str
) -> None:
    asking = Asking(scripted, era, SAMPLE)
    client = driver.connect(asking.server.config, handles=["sampling"])
    call = asking.start(client)
    request = client.request("sampling")
    run(client, ["exit", 1])
    assert call.failure().code == "NOT_CONNECTED"
    request.wait_until_withdrawn()


def test_a_server_can_withdraw_its_question(each_driver: Driver, scripted: Scripted) -> None:
    asking = Asking(scripted, "handshake", SAMPLE)
    client = each_driver.connect(asking.server.config, handles=["sampling"])
    asking.start(client)
    request = client.request("sampling")
    run(client, ["notify", "notifications/cancelled", {"requestId": "question-0"}], ["reply"]).result()
    request.wait_until_withdrawn()
    assert_usable(client)
    assert [message for message in asking.server.received() if "method" not in message] == []


@pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
def test_pings_and_unknown_requests_are_answered(driver: Driver, scripted: Scripted, transport: str) -> None:
    client = driver.connect(scripted(transport).config)
    assert run(client, ["ask", "ping"], ["tell"]).result()["structuredContent"]["result"] == {}
    assert (
        run(client, ["ask", "example/absent"], ["tell"]).result()["structuredContent"]["error"]["code"]
        == -32601
    )


@pytest.mark.parametrize("question", [SAMPLE[0], "roots/list"])
def test_an_answer_carries_the_headers_of_the_call_that_it_belongs_to(
    driver: Driver, scripted: Scripted, question: str
) -> None:
    server = scripted("http")
    run(
        driver.connect(server.config, roots=[]),
        ["ask", question],
        ["reply"],
        headers={"Authorization": "Bearer ada"},
    ).result()
    assert [headers.get("authorization") for headers in headers_of(server, None)] == ["Bearer ada"]


@each_era
def test_new_roots_are_announced_only_where_the_era_has_a_way(
    driver: Driver, scripted: Scripted, era: str
) -> None:
    server = scripted("stdio", era=era)
    client = driver.connect(server.config, roots=[])
    client.call("setRoots", roots=[{"uri": "file:///a"}])
    assert_usable(client)
    assert server.methods().count("notifications/roots/list_changed") == (era == "handshake")


def test_roots_first_set_after_a_handshake_apply_from_the_next(driver: Driver, scripted: Scripted) -> None:
    server = scripted("stdio")
    client = driver.connect(server.config)
    client.call("setRoots", roots=[{"uri": "file:///a"}])
    client.event("log", {"level": "warning", "message": {"$like": "next connect"}})
    client.call("setRoots", roots=[{"uri": "file:///b"}])
    client.call("disconnect")
    assert "notifications/roots/list_changed" not in server.methods()
    client.call("connect")
    assert "roots" in declared(server)


def test_the_filesystem_server_follows_the_roots(driver: Driver, tmp_path: Path) -> None:
    client = driver.connect(harness.filesystem(), roots=[{"uri": tmp_path.as_uri()}])

    def allowed() -> str:
        return str(client.call("callTool", name="list_allowed_directories")["content"][0]["text"])

    harness.wait_for(lambda: allowed().endswith(str(tmp_path)))
    (inner := tmp_path / "inner").mkdir()
    client.call("setRoots", roots=[{"uri": inner.as_uri()}])
    harness.wait_for(lambda: allowed().endswith(str(inner)))
